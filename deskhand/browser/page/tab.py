"""`Tab`: follows the navigations of one tab."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from playwright.async_api import CDPSession, Page
from playwright.async_api import Error as PlaywrightError
from playwright.async_api import TimeoutError as PlaywrightTimeout

from deskhand.browser.runtime.errors import is_aborted, is_crossed
from deskhand.core.encodings import UTF8
from deskhand.guardrails.origins import origin_of

# A page can ask for a navigation that never starts, such as to a mailto: address.
_START_GRACE_SECONDS = 0.3
# An inner frame that has been loading for this long is no longer waited for.
_STUCK_SECONDS = 8.0
_TRIES_TO_LEAVE = 10
# Chromium may lose a navigation, with no error, if a page of another site arrives just as it begins.
_SECONDS_TO_LEAVE = 2


class Tab:
    """A Playwright page, and the navigations that are under way in it."""

    def __init__(self, page: Page, on_navigation_end: Callable[[str], None]) -> None:
        self.page = page
        self._on_navigation_end = on_navigation_end
        self.documents = 0
        """How many documents the main frame has had. The count also identifies the current document."""
        self.arrived_at = 0.0
        """When the current document was committed, by the monotonic clock."""
        self.parsed = -1
        """The number of the last document that is known to have been parsed."""
        self.encoding = UTF8
        """The encoding in which that document sends its forms."""
        self.failed_url: str | None = None
        """The URL that failed to load, if the tab shows Chromium's error page."""
        self.stand_in: str | None = None
        """The address of an empty page that was put in place of `about:blank`, to send requests from."""
        self.is_scratch = False
        """Whether Deskhand opened the tab for a look beside the job's page."""
        self.origins: set[str | None] = set()
        """The origins that its frames have shown. The tab has a session storage for each."""
        self.has_stored = False
        """Whether the page has put something into its local or session storage during `watching_storage`."""
        self.opening = False
        """Whether the page has asked for a new tab that has not appeared yet."""
        self.asked_at = 0.0
        """When the page last asked for a navigation."""
        self.changed = asyncio.Event()
        self.cdp: CDPSession | None = None
        self.main_frame = ""
        """The main frame's CDP id, once the tab is watched."""
        self._unwatching: asyncio.Future[Any] | None = None
        self._requested: dict[str, float] = {}
        self._loading: dict[str, float] = {}
        page.on("close", lambda _: self.changed.set())
        page.on("crash", lambda _: self._loading.clear())
        # A tab that opens only to download something may never appear.
        page.on("download", lambda _: self.stop_opening())

    async def watch(self) -> CDPSession:
        """Starts following navigations, and returns the tab's CDP session.

        It uses CDP's few page events, since Playwright's request events are costly in Python.
        """
        if self.cdp is None:
            cdp = await self.page.context.new_cdp_session(self.page)
            cdp.on("Page.frameRequestedNavigation", self._on_requested)
            cdp.on("Page.frameStartedNavigating", self._on_started)
            cdp.on("Page.frameNavigated", self._on_committed)
            cdp.on("Page.windowOpen", self._on_window)
            for event in ("frameStoppedLoading", "frameDetached", "navigatedWithinDocument"):
                cdp.on(f"Page.{event}", lambda params: self._end(params["frameId"]))
            for event in ("Added", "Updated"):
                cdp.on(f"DOMStorage.domStorageItem{event}", lambda _: setattr(self, "has_stored", True))
            await cdp.send("Page.enable")
            tree = await cdp.send("Page.getFrameTree")
            self.main_frame, self.cdp = tree["frameTree"]["frame"]["id"], cdp
            self.failed_url = tree["frameTree"]["frame"].get("unreachableUrl")
        return self.cdp

    @asynccontextmanager
    async def watching_storage(self) -> AsyncIterator[None]:
        cdp, self.has_stored = await self.watch(), False
        await cdp.send("DOMStorage.enable")
        try:
            yield
        finally:
            # A tab that waits for a page does not answer until that page shows.
            self._unwatching = asyncio.gather(cdp.send("DOMStorage.disable"), return_exceptions=True)

    def same_document(self) -> Callable[[], bool]:
        """Returns a function that tells whether the tab still shows the document that it shows now."""
        documents = self.documents
        return lambda: self.documents == documents and not self.page.is_closed()

    @property
    def navigating(self) -> bool:
        """Whether the main frame is waiting for a new document."""
        return self.main_frame in self._loading

    @property
    def loading(self) -> bool:
        """Whether any frame is waiting for a new document. An inner frame that is stuck does not count."""
        return self.navigating or any(time.monotonic() - at < _STUCK_SECONDS for at in self._loading.values())

    async def landed(self, since: float) -> None:
        """Waits for the navigations that began after `since`, and for a tab that was asked for."""
        while not self.page.is_closed():
            self.changed.clear()
            now = time.monotonic()
            asked = any(now - at < _START_GRACE_SECONDS for at in self._requested.values())
            inner = any(since <= at > now - _STUCK_SECONDS for at in self._loading.values())
            if not (asked or inner or self.navigating or self.opening):
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), _START_GRACE_SECONDS)

    def stop_opening(self) -> None:
        self.opening = False
        self.changed.set()

    def _on_requested(self, params: dict[str, Any]) -> None:
        if params["disposition"] == "currentTab":
            self._requested[params["frameId"]] = self.asked_at = time.monotonic()

    def _on_started(self, params: dict[str, Any]) -> None:
        if "ameDocument" not in params["navigationType"]:
            self._loading[params["frameId"]] = time.monotonic()

    def _on_committed(self, params: dict[str, Any]) -> None:
        frame = params["frame"]
        self.origins.add(origin_of(frame["url"]))
        if "parentId" not in frame:
            self.main_frame, self.failed_url = frame["id"], frame.get("unreachableUrl")
            self.documents += 1
            self.arrived_at = time.monotonic()
            self._requested.clear()
            self._loading.clear()
        self._end(frame["id"])

    def _on_window(self, params: dict[str, Any]) -> None:
        self.opening = params["url"].partition(":")[0] in ("", "http", "https", "about")

    def _end(self, frame_id: str) -> None:
        self._requested.pop(frame_id, None)
        self._loading.pop(frame_id, None)
        self._on_navigation_end(frame_id)
        self.changed.set()


async def make_blank(tab: Tab) -> None:
    """Shows `about:blank`, also if the page or an interrupted step has a navigation under way."""
    tab.stop_opening()
    for tries_left in reversed(range(_TRIES_TO_LEAVE)):
        try:
            await tab.page.goto("about:blank", wait_until="commit", timeout=_SECONDS_TO_LEAVE * 1000)
            break
        except PlaywrightError as error:
            if is_crossed(error):  # The blank page is still on its way, and would cross the next try.
                with suppress(PlaywrightError):
                    await tab.page.wait_for_url("about:blank", wait_until="commit", timeout=1000)
                    break
            may_pass = is_crossed(error) or is_aborted(error) or isinstance(error, PlaywrightTimeout)
            if not (tries_left and may_pass):
                raise
    # A pointer left in place would reveal some row's hover buttons on the next page.
    await tab.page.mouse.move(-1, -1)
