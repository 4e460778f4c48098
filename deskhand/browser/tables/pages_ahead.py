"""Fetches the page after the next one, while `read_table` loads and reads the next one."""

import asyncio
from contextlib import suppress
from typing import Self

from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.tab import Tab, make_blank
from deskhand.browser.page.targets import FrameReply
from deskhand.browser.page.view import View
from deskhand.guardrails.origins import origin_of, site_origins


class PagesAhead:
    """The site is asked for the same pages in the same order as by the clicks alone, until one is missed."""

    def __init__(self, view: View) -> None:
        self._view, self._prefetches = view, view.writes.prefetches
        self._fetching: asyncio.Task[None] | None = None
        self._foreseen: tuple[str | None, str] | None = None
        self._resources: set[str] = set()

    async def __aenter__(self) -> Self:
        self._prefetches.clear()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._fetching:
                self._fetching.cancel()
                await asyncio.gather(self._fetching, return_exceptions=True)
        finally:
            self._prefetches.clear()

    def foresaw(self, control: FrameReply) -> bool:
        """Notes each page's control, and returns whether the page before would have sent the same request.

        A link may carry a token that works once, and a script may keep the list's position in a cookie.
        An image or a script at an address that no earlier page has loaded may tell the site that position.
        """
        new = set(control["resources"]) - self._resources
        self._resources |= new
        may_have_told = not site_origins(self._view.site).isdisjoint(map(origin_of, new))
        foreseen, self._foreseen = self._foreseen, (control.get("addressAfter"), control["cookies"])
        is_same = not may_have_told and foreseen == (control.get("address"), control["cookies"])
        if not is_same:
            self._prefetches.discard()
        return is_same

    async def fetch(self, following: str, after_that: str) -> None:
        """Begins to fetch the two pages, of which the first has usually been fetched already."""
        view, before = self._view, self._fetching
        urls = [url for url in (following, after_that) if url not in self._prefetches]
        if any(origin_of(url) != origin_of(view.url) or "#" in url for url in urls):
            return
        if not self._prefetches.has_missed and (tab := await view.spare_tab()):
            self._prefetches.frame = tab.main_frame
            self._prefetches.expect(urls)
            self._fetching = asyncio.create_task(self._load(tab, urls, view.url, before))

    async def _load(
        self, tab: Tab, urls: list[str], referrer: str, before: asyncio.Task[None] | None
    ) -> None:
        if before:
            await before
        for url in urls:
            if self._prefetches.has_missed:
                self._prefetches.put(url, None)
                continue
            with suppress(PlaywrightError):
                cdp = await tab.watch()
                try:
                    ended = await cdp.send("Page.navigate", {"url": url, "referrer": referrer})
                except asyncio.CancelledError:
                    await cdp.send("Page.stopLoading")
                    raise
                if "errorText" not in ended:  # A service worker has answered, so the tab shows the page.
                    await make_blank(tab)
            self._prefetches.put(url, None)
