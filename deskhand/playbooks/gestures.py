"""The mouse and keyboard actions of `vision` mode, and their parsing from each provider's format.

Every coordinate is a pixel of the screenshot.
"""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError

NOTCH = 100
"""The pixels that one click of a mouse wheel scrolls."""
# Providers shrink a larger image without saying so, and the model's coordinates would then be off.
_LONGEST_EDGE = 1568
_MOST_PIXELS = 1_150_000

Pixel = Annotated[float, Field(allow_inf_nan=False, ge=-100_000, le=100_000)]
Seconds = Annotated[float, Field(ge=0, le=30)]
Keys = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=60)], ...], Field(max_length=10)]


class Viewport(Model):
    width: int = Field(1280, ge=320, le=3840)
    height: int = Field(800, ge=240, le=2160)

    @property
    def image(self) -> tuple[int, int]:
        """The size of this viewport's screenshots, which are scaled down to what providers accept."""
        longest, area = max(self.width, self.height), self.width * self.height
        scale = min(1, _LONGEST_EDGE / longest, math.sqrt(_MOST_PIXELS / area))
        return int(self.width * scale), int(self.height * scale)

    def on_page(self, x: float, y: float) -> tuple[float, float]:
        """Converts a pixel of the screenshot to the page's coordinates."""
        width, height = self.image
        if not (0 <= x < width and 0 <= y < height):
            message = f"({x:g}, {y:g}) is outside the screenshot, which is {width} by {height}."
            raise DeskhandError(Code.BAD_VALUE, message)
        return (x + 0.5) * self.width / width - 0.5, (y + 0.5) * self.height / height - 0.5


class Point(Model):
    x: Pixel
    y: Pixel


class AtPointer(Model):
    """A gesture at a point. With no x and y, it happens at the pointer's current position."""

    x: Pixel | None = None
    y: Pixel | None = None


class ClickGesture(AtPointer):
    type: Literal["click", "double_click"] = "click"
    button: Literal["left", "right", "middle", "wheel", "back", "forward"] = "left"
    count: int = Field(1, ge=1, le=3)
    keys: Keys = ()
    """The keys that are held down during the click."""

    @property
    def clicks(self) -> int:
        return 2 if self.type == "double_click" else self.count


class MouseButton(AtPointer):
    type: Literal["mouse_down", "mouse_up"]
    button: Literal["left", "right"] = "left"


class Move(Point):
    type: Literal["move"] = "move"


class DragGesture(Model):
    type: Literal["drag"] = "drag"
    path: tuple[Point, ...] = Field(min_length=2, max_length=200)
    keys: Keys = ()


class ScrollGesture(AtPointer):
    type: Literal["scroll"] = "scroll"
    scroll_x: Pixel = 0
    scroll_y: Pixel = 0
    keys: Keys = ()


class Type(Model):
    type: Literal["type"] = "type"
    text: str = Field(min_length=1, max_length=10_000)
    """The text to type, which may hold `${secret.NAME}`."""


class Keypress(Model):
    type: Literal["keypress"] = "keypress"
    keys: Keys = Field(min_length=1)
    """Pressed together: `("CTRL", "a")`, or `("ctrl+a",)`."""
    repeat: int = Field(1, ge=1, le=100)
    hold: Seconds = 0


class Wait(Model):
    type: Literal["wait"] = "wait"
    seconds: Seconds = 1


class ScreenshotGesture(Model):
    type: Literal["screenshot"] = "screenshot"


class Zoom(Point):
    """Makes the next screenshot show this region, enlarged."""

    type: Literal["zoom"] = "zoom"
    width: Pixel = Field(ge=1)
    height: Pixel = Field(ge=1)


class CursorPosition(Model):
    type: Literal["cursor_position"] = "cursor_position"


ScreenAction = Annotated[
    ClickGesture
    | MouseButton
    | Move
    | DragGesture
    | ScrollGesture
    | Type
    | Keypress
    | Wait
    | ScreenshotGesture
    | Zoom
    | CursorPosition,
    Field(discriminator="type"),
]

_RENAMED: dict[str, dict[str, object]] = {
    "left_click": {"type": "click"},
    "right_click": {"type": "click", "button": "right"},
    "middle_click": {"type": "click", "button": "middle"},
    "triple_click": {"type": "click", "count": 3},
    "mouse_move": {"type": "move"},
    "left_click_drag": {"type": "drag"},
    "left_mouse_down": {"type": "mouse_down"},
    "left_mouse_up": {"type": "mouse_up"},
    "type_text": {"type": "type"},
    **{name: {"type": "keypress"} for name in ("key", "press_keys", "hold_key", "hold_keys")},
}
_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def parse_action(raw: Mapping[str, Any]) -> ScreenAction:
    """Parses an action in the format of OpenAI's, Anthropic's or Pydantic AI's computer tool."""
    if "unsupported_fields" in raw:
        # Pydantic AI has dropped the action's arguments, so a click would land wherever the pointer is.
        named = f" ({str(raw['unsupported_fields'])[:200]})" if raw["unsupported_fields"] else ""
        message = f"Not done: this action, or a field of it, is not supported{named}. Ask for it another way."
        raise DeskhandError(Code.BAD_VALUE, message)
    try:
        return _adapter().validate_python(_normalised({k: v for k, v in raw.items() if v is not None}))
    except ValidationError as error:
        first = error.errors()[0]
        why = ": ".join([*map(str, first["loc"]), first["msg"]])
    except (TypeError, ValueError, KeyError):
        why = "its coordinates, direction or amount are missing or malformed"
    raise DeskhandError(Code.BAD_VALUE, f"That is not a valid action: {why[:300]}.")


@cache
def _adapter() -> TypeAdapter[ScreenAction]:
    return TypeAdapter(ScreenAction)


def _normalised(raw: dict[str, Any]) -> dict[str, Any]:
    name = raw.get("action") or raw.get("type", "")
    action = raw | {"type": name} | _RENAMED.get(name, {})
    if "coordinate" in raw:
        action |= _point(raw["coordinate"])
    if action["type"] != "type" and (keys := raw.get("keys") or raw.get("modifiers") or raw.get("text")):
        action["keys"] = [keys] if isinstance(keys, str) else keys
    if action["type"] == "drag":
        action["path"] = [
            _point(each) for each in raw.get("path") or (raw["start_coordinate"], raw["coordinate"])
        ]
    if direction := raw.get("scroll_direction") or raw.get("direction"):
        distance = float(raw.get("scroll_amount") or raw.get("amount") or 3) * NOTCH
        action["scroll_x"], action["scroll_y"] = (distance * each for each in _DIRECTIONS[direction])
    if seconds := raw.get("duration") or raw.get("seconds") or raw.get("ms", 0) / 1000:
        action["seconds"] = action["hold"] = seconds
    if region := raw.get("region"):
        sides = ("left", "top", "right", "bottom")
        left, top, right, bottom = [region[side] for side in sides] if isinstance(region, dict) else region
        action |= {"x": left, "y": top, "width": right - left, "height": bottom - top}
    return action


def _point(given: Any) -> dict[str, Any]:
    return given if isinstance(given, dict) else dict(zip("xy", given, strict=True))


_KEYS = {
    "Control": "ctrl control",
    "Alt": "alt option",
    "Shift": "shift",
    "Meta": "meta cmd command super win windows",
    "Enter": "enter return kpenter",
    "Escape": "esc escape",
    "Delete": "del delete",
    "PageUp": "pageup pgup prior",
    "PageDown": "pagedown pgdn next",
    "ContextMenu": "menu contextmenu",
    **{
        f"Arrow{direction.title()}": f"{direction} arrow{direction} {direction}arrow"
        for direction in _DIRECTIONS
    },
    **{name: name.lower() for name in ("Tab", "Backspace", "Insert", "Home", "End", "CapsLock", "Space")},
    **{f"F{number}": f"f{number}" for number in range(1, 13)},
    **{str(digit): f"kp{digit} digit{digit} numpad{digit}" for digit in range(10)},
    **{"+": "plus", "-": "minus", "=": "equal", ",": "comma", ".": "period", "/": "slash", "\\": "backslash"},
    **{";": "semicolon", "'": "apostrophe", "`": "grave", "[": "bracketleft", "]": "bracketright"},
}
_KEY_OF = {spelling: key for key, spellings in _KEYS.items() for spelling in spellings.split()}
_KEY_OF |= {" ": "Space", "\n": "Enter", "\t": "Tab"}
MODIFIERS = ("Control", "Alt", "Shift", "Meta")


def chord(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the keys by the browser's names for them, with the modifiers first."""
    names = [_key(part) for each in keys for part in re.split(r"(?<=[^+])\+(?=.)", each)]
    held = [name for name in MODIFIERS if name in names]
    others = [name for name in names if name not in MODIFIERS]
    if held:  # In "CTRL+A", the A names the key and does not imply Shift.
        case = str.upper if held == ["Shift"] else str.lower
        others = [case(name) if len(name) == 1 else name for name in others]
    return (*held, *others)


def _key(spelling: str) -> str:
    word = re.sub(r"_[lr]$|[-_ ]", "", spelling.lower()) if len(spelling) > 1 else spelling
    if word in _KEY_OF:
        return _KEY_OF[word]
    if len(spelling) == 1 and spelling.isascii() and spelling.isprintable():
        return spelling
    raise DeskhandError(Code.BAD_VALUE, f'There is no key "{spelling}". To enter text, type it.')
