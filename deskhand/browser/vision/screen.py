"""`Screen`, the entry point of vision mode: takes screenshots, and performs actions at their coordinates."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Dialog, Download, FileChooser, Page, ViewportSize
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions import downloads
from deskhand.browser.page.driver import masked_screenshot
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.browser.vision.dispatch import GestureDispatcher
from deskhand.browser.vision.elements import element_at, target_of
from deskhand.browser.vision.marks import centre_of, controls_in_sight
from deskhand.browser.vision.native_controls import LocalCopy
from deskhand.browser.vision.popups import ROW, Popup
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
    """What the picture alone does not show: an open list or dialog, and the other tabs."""


class Screen:
    """A session as a model sees it in vision mode.

    A native dialog stays open until the model answers it, so the click that opened it is never repeated.
    """

    def __init__(self, session: Session, viewport: Viewport) -> None:
        self.viewport = viewport
        self._session, self._view = session, session.driver
        self._dispatcher, self._renderer = (
            GestureDispatcher(session, viewport),
            ScreenshotRenderer(session.driver),
        )
        self._sized: dict[Page, ViewportSize | None] = {}
        """The original size of each tab that has been resized to the run's viewport."""
        self._watched: list[Page] = []
        self._dialog: Dialog | None = None
        self._interrupted = asyncio.Event()
        self._acting = False
        """Whether the last action was a gesture, as opposed to a playbook verb."""
        self._chooser: FileChooser | None = None
        self._transfers: list[Download] = []
        self._picture, self._title = b"", ""
        self._zoom: Region | None = None

    @classmethod
    def of(cls, session: Session, viewport: Viewport = _VIEWPORT) -> "Screen":
        """Returns the session's one screen, which lasts until the page is parked or a playbook takes over."""
        if session not in _screens:
            screen = _screens[session] = cls(session, viewport)
            session.driver.hold_dialog = screen._on_dialog
            session.driver.agent_cleanup.push_async_callback(screen._detach)
            session.context.on("close", screen._on_closed)
            session.context.on("page", screen._watch)
            for page in session.driver.pages:
                screen._watch(page)
        return _screens[session]

    @property
    def words(self) -> str:
        """A description of the last action, with the control that it landed on."""
        return self._session.scrubber.text(self._dispatcher.words)

    @property
    def popup(self) -> Popup | None:
        return self._dispatcher.popup

    @property
    def blocked(self) -> bool:
        """Whether a native dialog is open. The page answers no call until the dialog is closed."""
        return self._dialog is not None

    async def marked(self, png: bytes) -> tuple[bytes, tuple[tuple[int, int], ...]]:
        """Returns the screenshot with its controls numbered, and the point to click for each number."""
        size = self.viewport.width, self.viewport.height
        if self.popup:  # An open list or dialog takes the next click.
            boxes: list[Region] = [(part.left, part.top, part.width, ROW) for part in self.popup.parts]
        else:
            boxes = [] if self.blocked else await controls_in_sight(self._view, size)
        with translated():
            return await self._renderer.draw(png, size, marks=boxes), tuple(map(centre_of, boxes))

    async def perform(
        self,
        action: ScreenAction,
        secrets: Mapping[str, str] | None = None,
        files: Sequence[str] = (),
        local_copy: LocalCopy | None = None,
    ) -> str:
        """Performs the action and returns its description. `files` are the names that a chooser offers."""
        dispatcher, self._acting = self._dispatcher, True
        dispatcher.native_controls.files, dispatcher.native_controls.local_copy = files, local_copy

        async def work() -> None:
            if not self.blocked:
                await self._apply_viewport()
            await dispatcher.perform(action, secrets or {})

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
        """Takes a screenshot, with secrets masked and any open popup drawn on it."""
        view, scrub = self._view, self._session.scrubber.text
        if not self.blocked:
            await self._until_a_dialog(self._take_picture)
        popup, size, region, self._zoom = self._dispatcher.popup, self.viewport.image, self._zoom, None
        png, notes = self._picture, [popup.note] if popup else []
        if popup or region or size != (self.viewport.width, self.viewport.height):
            with translated():
                png = await self._renderer.draw(png, size, popup.parts if popup else (), region)
        if popup:
            popup.seen = True
        if region:
            notes.append("This is an enlargement. Coordinates are still those of the whole screenshot.")
        if len(pages := view.pages) > 1:
            place = f"{pages.index(view.page) + 1} of {len(pages)}"
            notes.append(f"This is tab {place}. Ctrl+Tab shows the next, and Ctrl+W closes this one.")
        return ScreenCapture(png, scrub(view.url), scrub(self._title)[:200], scrub(" ".join(notes)))

    async def target_at(self, x: float, y: float) -> Target:
        await self.clear()
        await self._apply_viewport()
        return target_of(await element_at(self._view, self.viewport.on_page(x, y)))

    async def clear(self) -> None:
        """Cancels any open popup or dialog. Call this before any other use of the page."""
        dialog, self._dispatcher.popup, self._chooser = self._dialog, None, None
        self._dialog, self._acting = None, False
        if dialog:
            with suppress(PlaywrightError):
                await dialog.dismiss()

    async def _until_a_dialog(self, work: Callable[[], Awaitable[None]]) -> None:
        """Runs `work`, and cancels it if a native dialog opens, since the dialog would block it forever."""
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
        await self._apply_viewport()
        await view.settle()
        await view.until(lambda: view.call("pageIsLoaded"), None, dialogs=False)
        if chooser := self._chooser:
            self._chooser, self._dispatcher.popup = (
                None,
                await self._dispatcher.native_controls.of_chooser(chooser),
            )
        while self._transfers:
            await downloads.keep(view, self._transfers.pop(0), None, None, None)
        self._picture = await masked_screenshot(view, scrubber)
        with suppress(DocumentGone):
            self._title = await view.call("pageTitle")

    async def _apply_viewport(self) -> None:
        if (page := self._view.page) not in self._sized:
            self._sized[page] = page.viewport_size
            with translated():
                await page.set_viewport_size({"width": self.viewport.width, "height": self.viewport.height})

    def _on_dialog(self, dialog: Dialog) -> None:
        popup = self._dispatcher.native_controls.of_dialog(dialog)
        answer = popup.on_reply

        async def answered(text: str | None) -> None:
            self._dialog = None
            await answer(text)
            await self._dispatcher.mouse.let_go(buttons=True)

        popup.on_reply = answered
        self._dialog, self._dispatcher.popup = dialog, popup
        self._interrupted.set()

    def _watch(self, page: Page) -> None:
        page.on("filechooser", self._on_chooser)
        page.on("download", self._on_download)
        self._watched.append(page)

    def _on_download(self, transfer: Download) -> None:
        if self._acting:  # Otherwise the file belongs to a `download` step.
            self._transfers.append(transfer)

    def _on_chooser(self, chooser: FileChooser) -> None:
        if self._acting:
            self._chooser = chooser

    async def _on_closed(self, _: object) -> None:
        _screens.pop(self._session, None)
        await self._renderer.close()

    async def _detach(self) -> None:
        self._view.hold_dialog = None
        self._session.context.remove_listener("close", self._on_closed)
        self._session.context.remove_listener("page", self._watch)
        for page in self._watched:
            page.remove_listener("filechooser", self._on_chooser)
            page.remove_listener("download", self._on_download)
        await self.clear()
        await self._on_closed(None)
        await self._dispatcher.mouse.let_go(buttons=True)
        for page, size in self._sized.items():
            if size:
                with suppress(PlaywrightError):
                    await page.set_viewport_size(size)
