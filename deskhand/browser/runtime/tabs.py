"""A tab, and the navigations that are under way in it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Page

# A page can ask for a navigation that never starts, such as to a mailto: address.
_START_GRACE = 0.3
_STUCK = 8.0


class Tab:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.documents = 0
        """How many documents its main frame has had."""
        self.arrived_at = 0.0
        """When the last of them came."""
        self.parsed = -1
        """The last of them that is known to have been parsed."""
        self.failed_url: str | None = None
        """The address whose error page it shows."""
        self.opening = False
        """It has asked for a new tab, which has not appeared yet."""
        self.asked_at = 0.0
        """When the page last asked for a navigation."""
        self.changed = asyncio.Event()
        self.cdp: CDPSession | None = None
        self._main = ""
        self._asked: dict[str, float] = {}
        self._loading: dict[str, float] = {}
        page.on("close", lambda _: self.changed.set())
        page.on("crash", lambda _: self._loading.clear())
        # A tab that opens only to download something may never appear.
        page.on("download", lambda _: self.stop_opening())

    async def watch(self) -> CDPSession:
        """Follows navigations by CDP's few page events, since request events are costly in Python."""
        if self.cdp is None:
            cdp = await self.page.context.new_cdp_session(self.page)
            cdp.on("Page.frameRequestedNavigation", self._on_asked)
            cdp.on("Page.frameStartedNavigating", self._on_started)
            cdp.on("Page.frameNavigated", self._on_committed)
            cdp.on("Page.windowOpen", self._on_window)
            for event in ("frameStoppedLoading", "frameDetached", "navigatedWithinDocument"):
                cdp.on(f"Page.{event}", lambda params: self._end(params["frameId"]))
            await cdp.send("Page.enable")
            tree = await cdp.send("Page.getFrameTree")
            self._main, self.cdp = tree["frameTree"]["frame"]["id"], cdp
            self.failed_url = tree["frameTree"]["frame"].get("unreachableUrl")
        return self.cdp

    def same_document(self) -> Callable[[], bool]:
        """A test of whether it still shows the document that it shows now."""
        documents = self.documents
        return lambda: self.documents == documents and not self.page.is_closed()

    @property
    def navigating(self) -> bool:
        return self._main in self._loading

    @property
    def loading(self) -> bool:
        """Whether any of its frames is waiting for a new document, and not stuck at it."""
        return self.navigating or any(time.monotonic() - at < _STUCK for at in self._loading.values())

    async def landed(self, since: float) -> None:
        """Waits for the navigations that began after `since`, and for a tab that was asked for."""
        while not self.page.is_closed():
            self.changed.clear()
            now = time.monotonic()
            asked = any(now - at < _START_GRACE for at in self._asked.values())
            inner = any(since <= at > now - _STUCK for at in self._loading.values())
            if not (asked or inner or self.navigating or self.opening):
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), _START_GRACE)

    def stop_opening(self) -> None:
        self.opening = False
        self.changed.set()

    def _on_asked(self, params: dict[str, Any]) -> None:
        if params["disposition"] == "currentTab":
            self._asked[params["frameId"]] = self.asked_at = time.monotonic()

    def _on_started(self, params: dict[str, Any]) -> None:
        if "ameDocument" not in params["navigationType"]:
            self._loading[params["frameId"]] = time.monotonic()

    def _on_committed(self, params: dict[str, Any]) -> None:
        frame = params["frame"]
        if "parentId" not in frame:
            self._main, self.failed_url = frame["id"], frame.get("unreachableUrl")
            self.documents += 1
            self.arrived_at = time.monotonic()
            self._asked.clear()
            self._loading.clear()
        self._end(frame["id"])

    def _on_window(self, params: dict[str, Any]) -> None:
        self.opening = params["url"].partition(":")[0] in ("", "http", "https", "about")

    def _end(self, frame_id: str) -> None:
        self._asked.pop(frame_id, None)
        self._loading.pop(frame_id, None)
        self.changed.set()
