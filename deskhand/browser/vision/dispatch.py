"""Takes each action to where it belongs: an open popup, the browser itself, or the page."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from deskhand.browser.agent import moves
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import spot_at
from deskhand.browser.vision.keyboard import press, type_text
from deskhand.browser.vision.mouse import Mouse
from deskhand.browser.vision.native_controls import NativeControls
from deskhand.browser.vision.popups import Popup, PopupChoice
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks import gestures
from deskhand.playbooks.gestures import (
    ClickGesture,
    DragGesture,
    Keypress,
    MouseButton,
    Move,
    ScreenAction,
    ScrollGesture,
    Type,
    Viewport,
)

_NATIVE = ("list", "picker")
_OPENS_A_LIST = (("Space",), ("Enter",), ("Alt", "ArrowDown"), ("Alt", "ArrowUp"), ("F4",))


class GestureDispatcher:
    def __init__(self, session: Session, viewport: Viewport) -> None:
        self.words = ""
        self.popup: Popup | None = None
        self.mouse, self.natives = Mouse(session), NativeControls(session, viewport.image)
        self._session, self._view, self._viewport = session, session.driver, viewport
        self._pointer: tuple[float, float] = (0, 0)
        """In the image's pixels."""

    async def perform(self, action: ScreenAction, secrets: Mapping[str, str]) -> None:
        x, y = getattr(action, "x", None), getattr(action, "y", None)
        at = self._pointer if x is None or y is None else (x, y)
        self.words = _described(action, at)
        if (x is None) != (y is None):
            raise DeskhandError(Code.BAD_VALUE, "Give both x and y, or neither.")
        self._viewport.on_page(*at)
        if isinstance(action, gestures.Wait):
            await asyncio.sleep(action.seconds)
        elif isinstance(
            action, ClickGesture | MouseButton | Move | DragGesture | ScrollGesture | Type | Keypress
        ):
            self._pointer = at
            if not (self.popup and await self._on_popup(self.popup, action)):
                await self.mouse.let_go(buttons=False)
                await self._on_page(action, secrets)

    async def _on_popup(self, popup: Popup, action: ScreenAction) -> bool:
        """Whether the popup took the action."""
        if popup.modal and not popup.seen:  # A key that was meant for the page must not answer it.
            self.words += ", which was not done, since a dialog has opened"
            return True
        inside, reply = popup.covers(*self._pointer), None
        match action:
            case Type() if "${secret." in action.text:
                raise DeskhandError(Code.BAD_VALUE, "A secret is typed only into a field of the page.")
            case Type():
                reply = popup.type(action.text)
            case Keypress():
                for _ in range(action.repeat):
                    reply = reply or popup.press(gestures.chord(action.keys))
            case ClickGesture() | MouseButton(type="mouse_up") if inside:
                reply = popup.click(*self._pointer)
            case ScrollGesture() if popup.options:
                popup.scroll(action.scroll_y)
            case ClickGesture() if popup.options:
                reply = PopupChoice(None)  # As with the browser's own list, the click only closes it.
            case ClickGesture() | DragGesture() | ScrollGesture() if not popup.modal:
                self.popup = None
                return False
        self.words += (
            f" {'in' if inside or isinstance(action, Type | Keypress) else 'beside'} the {popup.name}"
        )
        if reply:
            label = next((f'chose "{it.label}"' for it in popup.options if it.value == reply.value), "OK")
            self.words += f": {'cancelled' if reply.value is None else label}"
            self.popup = None
            await popup.on_reply(reply.value)
        return True

    async def _on_page(self, action: ScreenAction, secrets: Mapping[str, str]) -> None:
        give, on_page = self._session.give_input, self._viewport.on_page
        at = on_page(*self._pointer)
        match action:
            case ClickGesture(button="back" | "forward"):
                await give(partial(moves.back, self._view, forward=action.button == "forward"))
            case ClickGesture():
                await self._click(action, at, await self._spot(at))
            case MouseButton():
                spot, down = await self._spot(at), action.type == "mouse_down"
                await give(lambda: self.mouse.hold(at, spot, action.button, down=down))
            case Move():
                await give(lambda: self.mouse.move(at))
            case DragGesture():
                path = [on_page(point.x, point.y) for point in action.path]
                spot, self._pointer = await self._spot(path[0]), (action.path[-1].x, action.path[-1].y)
                await give(lambda: self.mouse.drag(path, spot, action.keys))
            case ScrollGesture():
                scale = self._viewport.width / self._viewport.image[0]
                await give(
                    lambda: self.mouse.scroll(
                        at, (action.scroll_x * scale, action.scroll_y * scale), action.keys
                    )
                )
            case Type():
                await self._spot(None)
                await type_text(self._session, action.text, secrets)
            case Keypress():
                await self._press(action)

    async def _spot(self, at: tuple[float, float] | None) -> Found:
        spot = await spot_at(self._view, at)
        self.words += f" on {spot.text}" * bool(spot.text)
        return spot

    async def _click(self, click: ClickGesture, at: tuple[float, float], spot: Found) -> None:
        if spot.result["kind"] in _NATIVE and click.button == "left":
            await self._open(spot, self._pointer)
            return
        button = click.button if click.button == "left" or click.button == "right" else "middle"
        self._tell(
            await self._session.give_input(
                lambda: self.mouse.click(at, spot, button, click.clicks, click.keys)
            )
        )
        self._session.login_pages.submitted = True

    async def _open(self, spot: Found, near: tuple[float, float] | None) -> None:
        box, scale = spot.result["box"], self._viewport.image[0] / self._viewport.width
        left, bottom = box["left"] * scale, box["bottom"] * scale
        if spot.frame.parent_frame:  # Its box is in the frame's own coordinates.
            left, bottom = near or self._pointer
        self.popup = await self.natives.of_control(spot, (left + 6, bottom + 8, box["width"] * scale))

    async def _press(self, action: Keypress) -> None:
        keys = gestures.chord(action.keys)
        if shortcut := self._shortcut("+".join(keys).replace("Meta", "Control")):
            await shortcut()
            return
        spot = await self._spot(None)
        if spot.result["kind"] == "list" and keys in _OPENS_A_LIST:
            await self._open(spot, None)
            return

        async def work() -> None:
            for _ in range(action.repeat):
                self._tell(await press(self._session, keys, action.hold / action.repeat))

        await self._session.give_input(work)

    def _shortcut(self, keys: str) -> Callable[[], Awaitable[None]] | None:
        """Keys that are the browser's own. Sent to the page, they would do nothing."""
        view, give, pages = self._view, self._session.give_input, self._view.context.pages
        number = pages.index(view.page)

        async def address() -> None:
            self.popup = self.natives.address_bar()

        match keys:
            case "Alt+ArrowLeft" | "Alt+ArrowRight":
                return partial(give, partial(moves.back, view, forward=keys.endswith("Right")))
            case "F5" | "Control+r":
                return partial(moves.refresh, self._session)
            case "Control+l":
                return address
            case "Control+Tab" | "Control+Shift+Tab":
                step = -1 if "Shift" in keys else 1
                return partial(moves.use_tab, view, (number + step) % len(pages) + 1, close=False)
            case "Control+w":
                return partial(moves.use_tab, view, number + 1, close=True)
        return None

    def _tell(self, complaints: list[str]) -> None:
        """The browser's bubble is not in a screenshot either."""
        if complaints:
            raise DeskhandError(
                Code.ACTION_FAILED, f"The browser would not send the form. It says of {complaints[0]}"
            )


def _described(action: ScreenAction, at: tuple[float, float]) -> str:
    place = f"({at[0]:g}, {at[1]:g})"
    match action:
        case ClickGesture():
            kind = [
                *action.keys,
                action.button * (action.button != "left"),
                ("", "double", "triple")[action.clicks - 1],
            ]
            return " ".join(filter(None, [*kind, "click", place]))
        case DragGesture(path=(start, *_, end)):
            return f"drag ({start.x:g}, {start.y:g}) to ({end.x:g}, {end.y:g})"
        case ScrollGesture():
            return f"scroll {place} by ({action.scroll_x:g}, {action.scroll_y:g})"
        case Type():
            return f'type "{action.text[:200]}"'
        case Keypress():
            return f"press {'+'.join(action.keys)}" + f" {action.repeat} times" * (action.repeat > 1)
        case gestures.Wait():
            return f"wait {action.seconds:g}s"
        case gestures.ScreenshotGesture():
            return "screenshot"
        case gestures.CursorPosition():
            return f"the pointer is at {place}"
    return f"{action.type.replace('_', ' ')} {place}"
