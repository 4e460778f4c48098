"""`Controls`: gives a person's mouse and keys to a session's current tab."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from playwright.async_api import Dialog
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import element_at
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import Command, Input, Key, Pointer, Prompt, PromptReply, Text, Wheel

Press = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]
"""Runs the first half of a click or of a key that may send something. It may raise to refuse it."""
_INPUT_SECONDS = 10
_MOST_NOTICES = 3
_SHORTEST_PASSWORD = 4


class Controls:
    """One person's turn at a browser. With no `person`, it goes to the first who gives input."""

    def __init__(self, session: Session, person: str | None = None, press: Press | None = None) -> None:
        """A run gives `press`. Its writes are recorded, so passwords that the person types are scrubbed."""
        self.person = person
        self.prompt: Prompt | None = None
        self.notices: tuple[str, ...] = ()
        self.handed_back = asyncio.Event()
        self.used_at = time.monotonic()
        self._session, self._view, self._press = session, session.driver, press
        self._answer: Callable[[PromptReply], Awaitable[None]] | None = None
        self._dialog_opened = asyncio.Event()
        self._in_order = asyncio.Lock()
        self._buttons: list[Pointer] = []
        self._view.hold_dialog = self._on_dialog
        self._view.history.accepts = lambda _: False

    @property
    def is_blocked(self) -> bool:
        """Whether a dialog is open. The page answers no call until the dialog is closed."""
        return self._dialog_opened.is_set()

    def tell(self, notice: str) -> None:
        notice = self._session.scrubber.text(notice)[:2000]
        self.notices = (*(each for each in self.notices if each != notice), notice)[-_MOST_NOTICES:]

    async def give(self, person: str, events: Sequence[Input]) -> None:
        if (self.person or person) != person:
            raise DeskhandError(Code.CONFLICT, f"{self.person} has the mouse and keys.")
        self.person, self.used_at = person, time.monotonic()
        async with self._in_order:
            for event in events:
                if self.handed_back.is_set():
                    raise DeskhandError(Code.CONFLICT, "The browser has been handed back.")
                if isinstance(event, Command) and event.type == "hand_back":
                    self.handed_back.set()
                elif isinstance(event, PromptReply):
                    await self._close_prompt(event)
                elif not self.prompt:
                    await self._until_a_dialog(partial(self._on_page, event))

    async def close(self) -> None:
        """Ends the turn. An open dialog is cancelled, and a button that is down is let go beside the page."""
        self.handed_back.set()
        async with self._in_order:
            await self._close_prompt(PromptReply(type="reply"))
            self._view.hold_dialog = None
            await self._until_a_dialog(self._let_go)

    async def _let_go(self) -> None:
        await self._note_passwords()
        while self._buttons:
            await self._view.page.mouse.move(-1, -1)
            await self._view.page.mouse.up(button=self._buttons.pop().button)

    async def _until_a_dialog(self, work: Callable[[], Awaitable[None]]) -> None:
        """Runs `work`, but stops waiting if it opens a dialog, which blocks it until the person answers."""
        doing = asyncio.ensure_future(work())
        either = [doing, asyncio.ensure_future(self._dialog_opened.wait())]
        try:
            await asyncio.wait(either, timeout=_INPUT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in either:
                each.cancel()
            await asyncio.gather(*either, return_exceptions=True)
        try:
            if not doing.cancelled():
                # As at any browser, input to a page that is being left, or an unknown key, does nothing.
                with suppress(DocumentGone, PlaywrightError):
                    doing.result()
        except DeskhandError as error:
            self.tell(str(error))

    async def _on_page(self, event: Input) -> None:
        page = self._view.page
        if isinstance(event, Pointer | Wheel):
            await page.mouse.move(event.x, event.y)
        match event:
            case Pointer(type="down"):
                await self._commit(partial(self._button_down, event))
            case Pointer(type="up") if down := [e for e in self._buttons if e.button == event.button]:
                self._buttons.remove(down[0])
                self._view.begin_input()
                await page.mouse.up(button=event.button, click_count=down[0].clicks)
            case Wheel():
                await page.mouse.wheel(event.right, event.down)
            case Key():
                await self._key(event)
            case Text():
                self._view.begin_input()
                await page.keyboard.insert_text(event.text)
            case Command(type="back"):
                await self._commit(lambda: page.evaluate("history.back()"))

    async def _commit(self, give: Callable[[], Awaitable[None]]) -> None:
        """Marks the page first, so that a later check can tell what this input has led to."""

        async def marked() -> None:
            with suppress(DocumentGone):
                await self._note_passwords()
                await self._view.call_all("mark")
            self._view.begin_input()
            await give()

        await (self._press(marked) if self._press else marked())

    async def _note_passwords(self) -> None:
        for _, values in await self._view.call_all("typedPasswords"):
            for value in values:
                if self._press and len(value) >= _SHORTEST_PASSWORD:
                    self._session.scrubber.add("typed_password", value)

    async def _button_down(self, event: Pointer) -> None:
        element = await element_at(self._view, (event.x, event.y))
        if element.result["kind"] == "list" and await element.call("pressWithoutPopup"):
            await self._open_list(element)
            return
        self._buttons.append(event)
        await self._view.page.mouse.down(button=event.button, click_count=event.clicks)

    async def _key(self, event: Key) -> None:
        keyboard, key = self._view.page.keyboard, event.key
        # The worker's clipboard is shared by its runs, and a copy could move a secret out of its field.
        if "ControlOrMeta" in event.modifiers and key.lower() in ("c", "x", "v"):
            return
        if key == "Insert" or (key == "Delete" and "Shift" in event.modifiers):
            return
        is_letter = len(key) == 1 and not set(event.modifiers) - {"Shift"}
        chord = "+".join([*event.modifiers, key])
        give = partial(keyboard.type, key) if is_letter else partial(keyboard.press, chord)
        if (
            key == "Enter"
            or (not is_letter and len(key) == 1)
            or (key == " " and (await element_at(self._view, None)).result["kind"] != "field")
        ):
            await self._commit(give)
        else:
            self._view.begin_input()
            await give()

    async def _open_list(self, element: Found) -> None:
        options = [each for each in await element.call("optionsOfList") if each["enabled"]]

        async def choose(reply: PromptReply) -> None:
            if reply.option is not None and reply.option < len(options):
                ref = options[reply.option]["ref"]
                await self._commit(lambda: in_page.call(element.frame, "chooseByHand", ref))

        scrub = self._session.scrubber.text
        labels = (scrub(": ".join(filter(None, [it["group"], it["label"]])))[:200] for it in options)
        self.prompt = Prompt(kind="list", message=scrub(element.text), options=tuple(labels))
        self._answer = choose

    def _on_dialog(self, dialog: Dialog) -> None:
        async def answer(reply: PromptReply) -> None:
            self._view.begin_input()
            self._view.history.dialogs.append(dialog.message)
            await (dialog.dismiss() if reply.text is None else dialog.accept(reply.text))

        scrub = self._session.scrubber.text
        shown = {"message": scrub(dialog.message)[:2000], "text": scrub(dialog.default_value)}
        self.prompt, self._answer = Prompt.model_validate({"kind": dialog.type, **shown}), answer
        self._dialog_opened.set()

    async def _close_prompt(self, reply: PromptReply) -> None:
        answer, self._answer, self.prompt = self._answer, None, None
        self._dialog_opened.clear()
        if answer:
            await self._until_a_dialog(partial(answer, reply))
