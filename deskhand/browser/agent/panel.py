"""Demo mode's live log panel in the page. The driver hides the panel whenever a model reads the page."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Literal

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Page

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.session import Session
from deskhand.guardrails.origins import origin_of

Kind = Literal["info", "action", "error", "done"]
_MOST_ENTRIES = 30
_LONGEST_ENTRY = 400
_panels: dict[Session, "_Panel"] = {}


def log(session: Session, text: str, kind: Kind = "info") -> None:
    """Adds a line without waiting for the page. The panel stays until the page is parked."""
    panel = _panels[session] = _panels.get(session) or _Panel(session)
    text = session.scrubber.text(text)
    panel.entries.append((kind, text[:_LONGEST_ENTRY] + "…" * (len(text) > _LONGEST_ENTRY)))
    panel.stale.set()


class _Panel:
    def __init__(self, session: Session) -> None:
        self.entries: deque[tuple[Kind, str]] = deque(maxlen=_MOST_ENTRIES)
        self.stale = asyncio.Event()
        self._session, self._view = session, session.driver
        self._pages: set[Page] = set()
        self._drawing = asyncio.create_task(self._keep_drawn())
        session.driver.agent_cleanup.push_async_callback(self._remove)
        session.context.on("close", self._stop)

    async def _keep_drawn(self) -> None:
        while await self.stale.wait():
            async with self._view.capture_lock:
                self.stale.clear()
                if (page := self._view.page) not in self._pages:
                    self._pages.add(page)
                    page.on("domcontentloaded", self._on_loaded)
                # The log describes the job, and another site's script must not read it.
                if origin_of(page.url) in self._session.gate.origins:
                    await _draw(page, list(self.entries))

    def _on_loaded(self, _: Page) -> None:
        self.stale.set()

    def _stop(self, _: object) -> None:
        _panels.pop(self._session, None)
        self._drawing.cancel()

    async def _remove(self) -> None:
        self._stop(None)
        self._session.context.remove_listener("close", self._stop)
        for page in self._pages:
            page.remove_listener("domcontentloaded", self._on_loaded)
            with suppress(TimeoutError):  # A dialog may be holding the page.
                await asyncio.wait_for(_draw(page, []), 1)


async def _draw(page: Page, entries: list[tuple[Kind, str]]) -> None:
    with suppress(DocumentGone, PlaywrightError):
        await in_page.call(page.main_frame, "drawPanel", entries)
