"""A session as a model with only pixels has it: screenshots, and actions at their coordinates."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Dialog, Download, FileChooser, Page, ViewportSize
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions import downloads
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.browser.runtime.masking import masked_screenshot
from deskhand.browser.session import Session
from deskhand.browser.vision.dispatch import GestureDispatcher
from deskhand.browser.vision.elements import spot_at, target_of
from deskhand.browser.vision.native_controls import LocalCopy
from deskhand.browser.vision.popups import Popup
from deskhand.browser.vision.rendering import Region, ScreenshotRenderer
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.gestures import ScreenAction, Viewport, Zoom
from deskhand.playbooks.steps import Target

_screens: dict[Session, "Screen"] = {}
_VIEWPORT = Viewport()


@dataclass(frozen=True)
class ScreenCapture:
    png: bytes
    url: str
    title: str
    note: str
    """What the picture alone does not tell: an open list or dialog, and the other tabs."""


class Screen:
    """A native dialog is really held open, so that no click has to be made twice to answer it."""

    def __init__(self, session: Session, viewport: Viewport) -> None:
        self.viewport = viewport
        self._session, self._view = session, session.driver
        self._hands, self._easel = GestureDispatcher(session, viewport), ScreenshotRenderer(session.driver)
        self._sized: dict[Page, ViewportSize | None] = {}
        """The tabs that have the run's viewport, each with its own."""
        self._watched: list[Page] = []
        self._dialog: Dialog | None = None
        self._interrupted = asyncio.Event()
        self._acting = False
        """The last action was one of its own, and no named one."""
        self._chooser: FileChooser | None = None
        self._transfers: list[Download] = []
        self._picture, self._title = b"", ""
        self._zoom: Region | None = None

    @classmethod
    def of(cls, session: Session, viewport: Viewport = _VIEWPORT) -> "Screen":
        """The session's one screen. It lasts until the page is parked, or a playbook takes over."""
        if session not in _screens:
            screen = _screens[session] = cls(session, viewport)
            session.driver.hold_dialog = screen._on_dialog
            session.driver.lent.push_async_callback(screen._give_back)
            session.context.on("close", screen._on_closed)
            session.context.on("page", screen._watch)
            for page in session.context.pages:
                screen._watch(page)
        return _screens[session]

    @property
    def words(self) -> str:
        """The last action, with the control that it landed on."""
        return self._session.scrubber.text(self._hands.words)

    @property
    def popup(self) -> Popup | None:
        return self._hands.popup

    @property
    def blocked(self) -> bool:
        """A dialog is open, and the page answers nothing until it is closed."""
        return self._dialog is not None

    async def perform(
        self,
        action: ScreenAction,
        secrets: Mapping[str, str] | None = None,
        files: Sequence[str] = (),
        local_copy: LocalCopy | None = None,
    ) -> str:
        """Gives `words`. `files` are the names that a file chooser offers."""
        hands, self._acting = self._hands, True
        hands.natives.files, hands.natives.local_copy = files, local_copy

        async def work() -> None:
            if not self.blocked:
                await self._fit()
            await hands.perform(action, secrets or {})

        await self._until_a_dialog(work)
        if isinstance(action, Zoom):
            width, height = self.viewport.image
            self._zoom = (
                action.x,
                action.y,
                min(action.width, width - action.x),
                min(action.height, height - action.y),
            )
        return self.words

    async def look(self) -> ScreenCapture:
        view, scrub = self._view, self._session.scrubber.text
        if not self.blocked:
            await self._until_a_dialog(self._take_picture)
        popup, size, region, self._zoom = self._hands.popup, self.viewport.image, self._zoom, None
        png, notes = self._picture, [popup.note] if popup else []
        if popup or region or size != (self.viewport.width, self.viewport.height):
            with translated():
                png = await self._easel.draw(png, size, popup.parts if popup else (), region)
        if popup:
            popup.seen = True
        if region:
            notes.append("This is an enlargement. Coordinates are still those of the whole screenshot.")
        if len(pages := view.context.pages) > 1:
            place = f"{pages.index(view.page) + 1} of {len(pages)}"
            notes.append(f"This is tab {place}. Ctrl+Tab shows the next, and Ctrl+W closes this one.")
        return ScreenCapture(png, scrub(view.url), scrub(self._title)[:200], scrub(" ".join(notes)))

    async def target_at(self, x: float, y: float) -> Target:
        await self.clear()
        await self._fit()
        return target_of(await spot_at(self._view, self.viewport.on_page(x, y)))

    async def clear(self) -> None:
        """Cancels what is open. It must come before anything else is asked of the page."""
        dialog, self._hands.popup, self._chooser = self._dialog, None, None
        self._dialog, self._acting = None, False
        if dialog:
            with suppress(PlaywrightError):
                await dialog.dismiss()

    async def _until_a_dialog(self, work: Callable[[], Awaitable[None]]) -> None:
        """A dialog stops the page, and with it whatever is waiting for the page."""
        self._interrupted.clear()
        tasks: list[asyncio.Future[Any]] = [
            asyncio.ensure_future(each) for each in (work(), self._interrupted.wait())
        ]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if not tasks[0].cancelled():
            try:
                with translated():
                    tasks[0].result()
            except DocumentGone:
                raise DeskhandError(Code.ACTION_FAILED, "The page was replaced meanwhile.") from None

    async def _take_picture(self) -> None:
        view, scrubber = self._view, self._session.scrubber
        await self._fit()
        await view.settle()
        await view.until(lambda: view.call("pageIsLoaded"), None, dialogs=False)
        if chooser := self._chooser:
            self._chooser, self._hands.popup = None, await self._hands.natives.of_chooser(chooser)
        while self._transfers:
            await downloads.keep(view, self._transfers.pop(0), None, None, None)
        self._picture = await masked_screenshot(view, scrubber)
        with suppress(DocumentGone):
            self._title = await view.call("pageTitle")

    async def _fit(self) -> None:
        if (page := self._view.page) not in self._sized:
            self._sized[page] = page.viewport_size
            with translated():
                await page.set_viewport_size({"width": self.viewport.width, "height": self.viewport.height})

    def _on_dialog(self, dialog: Dialog) -> None:
        popup = self._hands.natives.of_dialog(dialog)
        answer = popup.on_reply

        async def answered(text: str | None) -> None:
            self._dialog = None
            await answer(text)
            await self._hands.mouse.let_go(buttons=True)

        popup.on_reply = answered
        self._dialog, self._hands.popup = dialog, popup
        self._interrupted.set()

    def _watch(self, page: Page) -> None:
        page.on("filechooser", self._on_chooser)
        page.on("download", self._on_download)
        self._watched.append(page)

    def _on_download(self, transfer: Download) -> None:
        if self._acting:  # Otherwise it is a `download` step's.
            self._transfers.append(transfer)

    def _on_chooser(self, chooser: FileChooser) -> None:
        if self._acting:
            self._chooser = chooser

    async def _on_closed(self, _: object) -> None:
        _screens.pop(self._session, None)
        await self._easel.close()

    async def _give_back(self) -> None:
        self._view.hold_dialog = None
        self._session.context.remove_listener("close", self._on_closed)
        self._session.context.remove_listener("page", self._watch)
        for page in self._watched:
            page.remove_listener("filechooser", self._on_chooser)
            page.remove_listener("download", self._on_download)
        await self.clear()
        await self._on_closed(None)
        await self._hands.mouse.let_go(buttons=True)
        for page, size in self._sized.items():
            if size:
                with suppress(PlaywrightError):
                    await page.set_viewport_size(size)
