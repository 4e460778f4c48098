"""Routes each mouse or keyboard gesture to an open popup, a browser shortcut, or the page."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from deskhand.browser.actions.pointer import require_valid
from deskhand.browser.agent import agent_actions
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import element_at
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
    """Performs a model's gestures. `words` describes the last one, and `popup` is the open popup, if any."""

    def __init__(self, session: Session, viewport: Viewport) -> None:
        self.words = ""
        self.popup: Popup | None = None
        self.mouse, self.native_controls = Mouse(session), NativeControls(session, viewport.image)
        self._session, self._view, self._viewport = session, session.driver, viewport
        self._pointer: tuple[float, float] = (0, 0)
        """The pointer's position, in the screenshot's pixels."""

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
        """Offers the action to the open popup, and returns whether the popup consumed it."""
        if popup.modal and not popup.seen:  # The model has not seen this dialog, so it must not answer it.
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
                await give(partial(agent_actions.back, self._view, forward=action.button == "forward"))
            case ClickGesture():
                await self._click(action, at, await self._find_element(at))
            case MouseButton():
                element, down = await self._find_element(at), action.type == "mouse_down"
                await give(lambda: self.mouse.hold(at, element, action.button, down=down))
            case Move():
                await give(lambda: self.mouse.move(at))
            case DragGesture():
                path = [on_page(point.x, point.y) for point in action.path]
                element, self._pointer = (
                    await self._find_element(path[0]),
                    (action.path[-1].x, action.path[-1].y),
                )
                await give(lambda: self.mouse.drag(path, element, action.keys))
            case ScrollGesture():
                scale = self._viewport.width / self._viewport.image[0]
                await give(
                    lambda: self.mouse.scroll(
                        at, (action.scroll_x * scale, action.scroll_y * scale), action.keys
                    )
                )
            case Type():
                await self._find_element(None)
                await type_text(self._session, action.text, secrets)
            case Keypress():
                await self._press(action)

    async def _find_element(self, at: tuple[float, float] | None) -> Found:
        element = await element_at(self._view, at)
        self.words += f" on {element.text}" * bool(element.text)
        return element

    async def _click(self, click: ClickGesture, at: tuple[float, float], element: Found) -> None:
        if element.result["kind"] in _NATIVE and click.button == "left":
            await self._open(element, self._pointer)
            return
        button = click.button if click.button == "left" or click.button == "right" else "middle"
        _report_invalid(
            await self._session.give_input(
                lambda: self.mouse.click(at, element, button, click.clicks, click.keys)
            )
        )
        self._session.login_pages.submitted = True

    async def _open(self, element: Found, near: tuple[float, float] | None) -> None:
        box, scale = element.result["box"], self._viewport.image[0] / self._viewport.width
        left, bottom = box["left"] * scale, box["bottom"] * scale
        if element.frame.parent_frame:  # Its box is in the frame's own coordinates.
            left, bottom = near or self._pointer
        self.popup = await self.native_controls.of_control(
            element, (left + 6, bottom + 8, box["width"] * scale)
        )

    async def _press(self, action: Keypress) -> None:
        keys = gestures.chord(action.keys)
        if shortcut := self._shortcut("+".join(keys).replace("Meta", "Control")):
            await shortcut()
            return
        element = await self._find_element(None)
        if element.result["kind"] == "list" and keys in _OPENS_A_LIST:
            await self._open(element, None)
            return

        async def work() -> None:
            for _ in range(action.repeat):
                _report_invalid(await press(self._session, keys, action.hold / action.repeat))

        await self._session.give_input(work)

    def _shortcut(self, keys: str) -> Callable[[], Awaitable[None]] | None:
        """Returns the handler for a browser shortcut, such as F5. The page would ignore such keys."""
        view, give, pages = self._view, self._session.give_input, self._view.pages
        number = pages.index(view.page)

        async def address() -> None:
            self.popup = self.native_controls.address_bar()

        match keys:
            case "Alt+ArrowLeft" | "Alt+ArrowRight":
                return partial(give, partial(agent_actions.back, view, forward=keys.endswith("Right")))
            case "F5" | "Control+r":
                return partial(agent_actions.refresh, self._session)
            case "Control+l":
                return address
            case "Control+Tab" | "Control+Shift+Tab":
                step = -1 if "Shift" in keys else 1
                return partial(agent_actions.use_tab, view, (number + step) % len(pages) + 1, close=False)
            case "Control+w":
                return partial(agent_actions.use_tab, view, number + 1, close=True)
        return None


def _report_invalid(complaints: list[str]) -> None:
    """Raises with the browser's first validation message, which a screenshot does not show."""
    require_valid(next(iter(complaints), None))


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
