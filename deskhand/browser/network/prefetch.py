"""Keeps the pages that a spare tab has fetched ahead, until the job's tab asks for the same address.

A real navigation fetches the page, so the site answers as it would to a click. Each answer is used once.
"""

import asyncio
from typing import NamedTuple


class FetchedPage(NamedTuple):
    headers: list[dict[str, str]]
    body: bytes


class Prefetches:
    def __init__(self) -> None:
        self.frame: str | None = None
        """The frame that fetches ahead. It shows none of its answers."""
        self.has_missed = False
        """Whether a page was of no use, or could be. No further one is fetched during that read."""
        self._pages: dict[str, asyncio.Future[FetchedPage | None]] = {}

    def __contains__(self, url: str) -> bool:
        return url in self._pages

    def expect(self, urls: list[str]) -> None:
        self._pages |= {url: asyncio.Future() for url in urls}

    def put(self, url: str, page: FetchedPage | None) -> None:
        """With None, the job's tab will send its own request."""
        if (expected := self._pages.get(url)) and not expected.done():
            expected.set_result(page)
            self.has_missed |= page is None

    async def take(self, url: str) -> FetchedPage | None:
        """Waits for the page if it is being fetched."""
        page = await self._pages[url] if url in self._pages else None
        if page is None:
            self.discard()
        self._pages.pop(url, None)
        return page

    def discard(self) -> None:
        """Drops the pages that have not been used, since the site might now answer otherwise."""
        for url in self._pages:
            self.put(url, None)
        self.has_missed |= bool(self._pages)
        self._pages = {}

    def give_up(self) -> None:
        """Drops the pages that have not been used, and fetches no more during this read."""
        self.discard()
        self.has_missed = True

    def clear(self) -> None:
        self.discard()
        self.frame, self.has_missed = None, False
