"""Builds the `Popup` for a native list, picker, dialog or file chooser, or for the address bar."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Dialog, FileChooser
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions import entered_values
from deskhand.browser.actions.uploads import is_accepted, note_file
from deskhand.browser.agent.guards import guard_action, note_answer
from deskhand.browser.page import in_page
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import giving_input, target_of
from deskhand.browser.vision.popups import Popup, PopupOption
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Fill, Locator, Open, Select, Upload

LocalCopy = Callable[[str], Awaitable[str]]
_OK = ("Cancel", "OK")
_FORMATS = {
    "date": ("YYYY-MM-DD", r"\d{4}-\d\d-\d\d"),
    "time": ("HH:MM, by the 24-hour clock", r"\d\d:\d\d(:\d\d)?"),
    "datetime-local": ("YYYY-MM-DDTHH:MM", r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d)?"),
    "month": ("YYYY-MM", r"\d{4}-\d\d"),
    "week": ("YYYY-Www, such as 2030-W07", r"\d{4}-W\d\d"),
    "color": ("#rrggbb", r"#[0-9a-f]{6}"),
}


@dataclass
class NativeControls:
    """Builds the `Popup` for each native control. `files` are the names that a file chooser offers."""

    session: Session
    screen: tuple[int, int]
    files: Sequence[str] = ()
    local_copy: LocalCopy | None = None

    async def of_control(self, element: Found, under: tuple[float, float, float] | None) -> Popup | None:
        """Returns the popup for a native list or picker, or None if the page opens its own popup instead."""
        view, opens = self.session.driver, False

        async def press() -> None:
            nonlocal opens
            async with giving_input(view):
                opens = await element.call("pressWithoutPopup")
            await view.settle()  # A list may fetch its options only now.

        await self.session.give_input(press)
        if not opens or element.frame.is_detached():
            return None
        return (
            await self._list(element, under)
            if element.result["kind"] == "list"
            else self._picker(element, under)
        )

    async def _list(self, element: Found, under: tuple[float, float, float] | None) -> Popup | None:
        session, found = self.session, await element.call("optionsOfList")
        labels = {each["ref"]: each["label"] for each in found}

        async def choose(ref: str | None) -> None:
            async def work() -> None:
                async with giving_input(session.driver):
                    if (await in_page.call(element.frame, "chooseNative", ref)).keys() == {"shown"}:
                        raise DeskhandError(Code.ACTION_FAILED, "The list has changed. Open it again.")
                await entered_values.adopt(session.driver, element.frame, element.ref)

            if ref is not None:
                await guard_action(
                    session, Select(target=target_of(element), option=labels[ref]), element, {}
                )
                await session.give_input(work)

        options = [
            PopupOption(
                session.scrubber.text(": ".join(filter(None, [it["group"], it["label"]])))[:200],
                it["ref"],
                it["enabled"],
            )
            for it in found
        ]
        current = next((at for at, each in enumerate(found) if each["selected"]), 0)
        popup = Popup(
            f"list of {element.text}", self.screen, choose, options=options, under=under, current=current
        )
        return popup if options else None

    def _picker(self, element: Found, under: tuple[float, float, float] | None) -> Popup:
        async def enter(text: str | None) -> None:
            if text is not None:
                await self.session.perform(
                    await guard_action(self.session, Fill(target=target_of(element), text=text), element, {})
                )

        words, pattern = _FORMATS[element.result["type"]]
        message = f"Type the value as {words}"
        return Popup(
            f"picker of {element.text}",
            self.screen,
            enter,
            message,
            text="",
            complete=pattern,
            buttons=_OK,
            under=under,
        )

    def of_dialog(self, dialog: Dialog) -> Popup:
        session, asks = self.session, dialog.type == "prompt"

        async def answer(text: str | None) -> None:
            async def work() -> None:
                view, frames = session.driver, session.driver.frames
                view.begin_input()
                view.history.dialogs.append(dialog.message)
                with suppress(PlaywrightError):  # Its page may have closed meanwhile.
                    await (dialog.dismiss() if text is None else dialog.accept(text))
                with suppress(in_page.DocumentGone):
                    await in_page.call_each(frames, "afterInput")
                await view.end_input()

            if asks and text:  # The dialog blocks the page, so its scripts' hosts cannot be read.
                session.gate.allowed_hosts.note_words(text, ())
                session.gate.close_refused_connections()
                note_answer(session, text)
            await session.give_input(work)

        message = session.scrubber.text(dialog.message)[:2000] or "Leave this page? Changes may not be saved."
        text = session.scrubber.text(dialog.default_value) if asks else None
        buttons = ("OK",) if dialog.type == "alert" else _OK
        return Popup("page's dialog", self.screen, answer, message, text=text, buttons=buttons, modal=True)

    async def of_chooser(self, chooser: FileChooser) -> Popup:
        session, field = self.session, chooser.element
        frame = await field.owner_frame() or chooser.page.main_frame
        traits = await in_page.call(frame, "traitsOfElement", element=field)
        accept = await field.get_attribute("accept") or ""

        async def choose(name: str | None) -> None:
            async def work() -> None:
                async with giving_input(session.driver):
                    note_file(session.driver, Path(path))
                    await chooser.set_files(path)

            if name and self.local_copy:
                path = await self.local_copy(name)
                await guard_action(
                    session, Upload(target=(Locator(),), file=name), Found(frame, "", "", traits), {}
                )
                await session.give_input(work)

        options = [PopupOption(name, name, is_accepted(name, accept)) for name in self.files]
        message = "Choose a file" if options else "This run has no files to choose from."
        return Popup("file chooser", self.screen, choose, message, options, buttons=("Cancel",))

    def address_bar(self) -> Popup:
        async def go(url: str | None) -> None:
            if url:
                scheme = self.session.site.url.partition(":")[0]
                url = url if url.startswith("/") or "://" in url else f"{scheme}://{url}"
                await self.session.perform(await guard_action(self.session, Open(url=url), None, {}))

        return Popup("address bar", self.screen, go, "Address", text="", buttons=_OK)
