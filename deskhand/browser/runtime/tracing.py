"""Records a session's Playwright trace in pieces, so that saved pieces survive a lost browser or worker."""

import asyncio
import shutil
import tempfile
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import Error as PlaywrightError

from deskhand.browser.auth.saved_logins import LoginState
from deskhand.browser.page.driver import Driver
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.playwright_private import raw_trace_files
from deskhand.browser.runtime.tracing_scrub import TraceScrubber
from deskhand.guardrails.scrubber import Scrubber

_HUNG_SECONDS = 10
_LOOK_SECONDS = 2


class Tracer:
    """Records the trace of one session. No method raises, because a job must go on without its trace."""

    def __init__(self, driver: Driver, login: LoginState, scrubber: Scrubber) -> None:
        self._driver, self._login, self._tracing = driver, login, driver.context.tracing
        self._scrubber = TraceScrubber(scrubber)
        self._name: str | None = None
        """The name of the piece that is being recorded, or None."""
        self._raw_resources: Path | None = None
        """The folder in which Playwright keeps the unscrubbed bodies, once it is known."""
        self.used = False
        """Whether tracing was ever started.

        Playwright's recorder then stays, so the context is not reused.
        """

    async def begin(self, title: str) -> None:
        """Starts a step's group in the trace, unless the page is a login form or holds a secret."""
        if not (running := self._name) and not await self._is_safe_to_trace():
            return
        async with self._ignoring_failure():
            await self._start()
            await self._tracing.group(title)
        # The check comes after `group` because the trace viewer lists every call.
        if running and not await self._is_safe_to_trace():
            await self.drop()

    async def cut(self) -> bytes | None:
        """Returns the scrubbed piece since the last cut.

        The next piece starts at once, because a page can load between steps.
        """
        if self._name and not await self._is_safe_to_trace():
            await self.drop()
        if not (name := self._name):
            return None
        self._name = None
        with tempfile.TemporaryDirectory(prefix="deskhand-trace-") as folder:
            async with self._ignoring_failure():
                await self._tracing.stop(path=(raw := Path(folder, "raw.zip")))
                self._remove_raw(name)
                state = [await self._driver.context.cookies(), self._login.saved and dict(self._login.saved)]
                await self._start()
                return await asyncio.to_thread(self._scrubber.clean, raw, state)
        return None

    async def drop(self) -> None:
        """Stops recording, and discards everything since the last cut."""
        if name := self._name:
            self._name = None
            async with self._ignoring_failure():
                await self._tracing.stop()
            self._remove_raw(name)

    def delete_raw_files(self) -> None:
        """Deletes the unscrubbed bodies, which Playwright would keep on disk as long as the browser lives."""
        if self._raw_resources:
            shutil.rmtree(self._raw_resources, ignore_errors=True)

    async def _start(self) -> None:
        if not self._name:
            name, self.used = uuid.uuid4().hex, True
            # No filmstrip: its frames are neither masked nor scrubbed.
            await self._tracing.start(name=name, snapshots=True, screenshots=False, sources=False)
            # The name is set last. If `start` fails because an earlier piece did not stop, that piece may
            # hold a login and must not be kept.
            self._name = name

    async def _is_safe_to_trace(self) -> bool:
        with suppress(PlaywrightError, DocumentGone, TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                return not any(unsafe for _, unsafe in await self._driver.call_all("isUnsafeToTrace"))
        return False

    def _remove_raw(self, name: str) -> None:
        with suppress(OSError):
            for path in list(
                self._raw_resources.parent.glob(f"{name}*") if self._raw_resources else raw_trace_files(name)
            ):
                self._raw_resources = path.with_name("resources")
                path.unlink(missing_ok=True)

    @asynccontextmanager
    async def _ignoring_failure(self) -> AsyncIterator[None]:
        with suppress(PlaywrightError, OSError):  # A timeout is an OSError.
            async with asyncio.timeout(_HUNG_SECONDS):
                yield
