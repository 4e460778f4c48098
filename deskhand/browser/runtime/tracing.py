"""A Playwright trace of one session, in pieces. A piece that is kept outlives its browser and its worker."""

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
from deskhand.browser.runtime.tracing_scrub import TraceScrubber
from deskhand.guardrails.scrubber import Scrubber

_HUNG_SECONDS = 10
_LOOK_SECONDS = 2


class Tracer:
    """Nothing here raises: a job goes on without its trace."""

    def __init__(self, driver: Driver, login: LoginState, scrubber: Scrubber) -> None:
        self._driver, self._login, self._tracing = driver, login, driver.context.tracing
        self._scrubber = TraceScrubber(scrubber)
        self._name: str | None = None
        """That of the piece being recorded."""
        self._raw: Path | None = None
        self.used = False
        """Playwright's recorder stays in a context for good, so this one must serve no other run."""

    async def begin(self, title: str) -> None:
        """What follows is one step, unless the page is a login form or holds a secret."""
        if not (running := self._name) and not await self._page_is_fit():
            return
        async with self._trying():
            await self._start()
            await self._tracing.group(title)
        if running and not await self._page_is_fit():  # Inside the group, as the viewer lists each call.
            await self.drop()

    async def cut(self) -> bytes | None:
        """The piece since the last cut, scrubbed. The next begins at once, as a page loads between steps."""
        if self._name and not await self._page_is_fit():
            await self.drop()
        if not (name := self._name):
            return None
        self._name = None
        with tempfile.TemporaryDirectory(prefix="deskhand-trace-") as folder:
            async with self._trying():
                await self._tracing.stop(path=(raw := Path(folder, "raw.zip")))
                self._remove_raw(name)
                state = [await self._driver.context.cookies(), self._login.saved and dict(self._login.saved)]
                await self._start()
                return await asyncio.to_thread(self._scrubber.clean, raw, state)
        return None

    async def drop(self) -> None:
        """Stops, and throws away all since the last cut."""
        if name := self._name:
            self._name = None
            async with self._trying():
                await self._tracing.stop()
            self._remove_raw(name)

    def clear_away(self) -> None:
        """Playwright would keep the unscrubbed bodies on disk for as long as its browser lives."""
        if self._raw:
            shutil.rmtree(self._raw, ignore_errors=True)

    async def _start(self) -> None:
        if not self._name:
            name, self.used = uuid.uuid4().hex, True
            # No filmstrip: its frames are neither masked nor scrubbed.
            await self._tracing.start(name=name, snapshots=True, screenshots=False, sources=False)
            self._name = name  # Only now: a piece that would not stop may hold a login, and is never kept.

    async def _page_is_fit(self) -> bool:
        with suppress(PlaywrightError, DocumentGone, TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                return not any(unfit for _, unfit in await self._driver.call_all("unfitForTrace"))
        return False

    def _remove_raw(self, name: str) -> None:
        # No public call tells where Playwright writes.
        found = Path(tempfile.gettempdir()).glob(f"playwright-artifacts-*/**/{name}*")
        with suppress(OSError):
            for path in list(self._raw.parent.glob(f"{name}*") if self._raw else found):
                self._raw = path.with_name("resources")
                path.unlink(missing_ok=True)

    @asynccontextmanager
    async def _trying(self) -> AsyncIterator[None]:
        with suppress(PlaywrightError, OSError):  # A timeout is an OSError.
            async with asyncio.timeout(_HUNG_SECONDS):
                yield
