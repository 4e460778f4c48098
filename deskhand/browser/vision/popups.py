"""Simulated popups for the browser's own lists, pickers and dialogs, which a screenshot leaves out.

They are drawn on the screenshot and never on the page, so a page can neither see nor operate them.
"""

import re
import textwrap
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

ROW = 26
_MARGIN = 8
_MOST_ROWS = 20
_MOST_LINES = 12
_LETTER = 8.5
_DIALOG_WIDTH = 460


@dataclass(frozen=True)
class PopupOption:
    label: str
    value: str
    enabled: bool = True


@dataclass(frozen=True)
class PopupPart:
    """One row or button of a popup, positioned in the screenshot's pixels."""

    role: Literal["words", "field", "option", "current", "disabled", "more", "button"]
    label: str
    left: float
    top: float
    width: float
    index: int = 0
    """An option's index, or the number of rows that a `more` row scrolls by."""

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.left + self.width and self.top <= y < self.top + ROW


@dataclass(frozen=True)
class PopupChoice:
    """The answer with which a popup closes."""

    value: str | None
    """The option's value or the typed text. None means that the popup was cancelled."""


@dataclass
class Popup:
    """The state and layout of one simulated popup. Its input methods return a choice when it should close."""

    name: str
    """The popup's name in messages, such as `list of select "Status"`."""
    screen: tuple[int, int]
    on_reply: Callable[[str | None], Awaitable[object]]
    message: str = ""
    options: Sequence[PopupOption] = ()
    text: str | None = None
    """The content of the popup's text field, or None if it has no field."""
    complete: str | None = None
    """A pattern that the text must match. A matching text is accepted without a click on OK."""
    buttons: Sequence[str] = ()
    modal: bool = False
    """Whether the popup blocks the page, so that a click beside the popup does nothing."""
    under: tuple[float, float, float] | None = None
    """The left, bottom and width of the control under which the popup opens."""
    current: int = 0
    seen: bool = False
    """Whether the popup has been shown in a screenshot."""
    _first: int = field(default=0, init=False)
    _typed: str = field(default="", init=False)
    _replacing: bool = field(default=True, init=False)

    def __post_init__(self) -> None:
        self._go_to(self.current)

    @property
    def parts(self) -> list[PopupPart]:
        """The rows and buttons, for drawing and for hit testing."""
        width, height = self.screen
        wanted = max((len(each.label) for each in self.options), default=0) * _LETTER + 30
        wide = min(
            max(wanted, self.under[2], 160) if self.under and self.options else _DIALOG_WIDTH,
            600,
            width - 2 * _MARGIN,
        )
        lines = [
            line for each in self.message.splitlines() for line in textwrap.wrap(each, int(wide / _LETTER))
        ]
        most = min(_MOST_LINES, height // ROW - 4)
        lines = lines if len(lines) <= most else [*lines[: most - 1], "…"]
        rows = [PopupPart("words", line, 0, 0, wide) for line in lines] + self._rows(wide)
        tall = (len(rows) + bool(self.buttons)) * ROW + _MARGIN * bool(self.buttons)
        left, top = self.under[:2] if self.under else ((width - wide) / 2, height / 6)
        left, top = (
            int(max(min(left, width - wide - _MARGIN), _MARGIN)),
            int(max(min(top, height - tall - _MARGIN), _MARGIN)),
        )
        parts = [
            PopupPart(row.role, row.label, left, top + at * ROW, wide, row.index)
            for at, row in enumerate(rows)
        ]
        for at, label in enumerate(reversed(self.buttons), 1):
            parts.append(PopupPart("button", label, left + wide - at * 100 + 10, top + tall - ROW, 90))
        return parts

    def _rows(self, wide: float) -> list[PopupPart]:
        if self.text is not None:
            return [PopupPart("field", self.text[-int(wide / _LETTER) :], 0, 0, wide)]
        first, end, rows = self._first, min(self._first + self._room, len(self.options)), []
        for at, option in enumerate(self.options[first:end], first):
            shown: Literal["current", "option"] = "current" if at == self.current else "option"
            rows.append(PopupPart(shown if option.enabled else "disabled", option.label, 0, 0, wide, at))
        if len(self.options) <= self._room:
            return rows
        above = PopupPart("more", f"{first} more above", 0, 0, wide, -self._room)
        return [
            above,
            *rows,
            PopupPart("more", f"{len(self.options) - end} more below", 0, 0, wide, self._room),
        ]

    @property
    def _room(self) -> int:
        return max(min(_MOST_ROWS, self.screen[1] // ROW - 6), 2)

    @property
    def note(self) -> str:
        """The sentences that tell the model that the popup is open and how to use it."""
        how = "Click an option, or type its first letters and press Enter." if self.options else ""
        how = "Type the text, then press Enter." if self.text is not None else how
        buttons = [
            f"{part.label} is at ({part.left + part.width / 2:.0f}, {part.top + ROW / 2:.0f})."
            for part in self.parts
            if part.role == "button"
        ]
        said = f' It says: "{self.message[:500]}"' if self.message else ""
        return " ".join(filter(None, [f"The {self.name} is open.{said}", how, *buttons]))

    def covers(self, x: float, y: float) -> bool:
        parts = self.parts
        left, right = min(part.left for part in parts), max(part.left + part.width for part in parts)
        return left <= x < right and parts[0].top <= y < parts[-1].top + ROW

    def click(self, x: float, y: float) -> PopupChoice | None:
        match next((part for part in self.parts if part.holds(x, y)), None):
            case PopupPart(role="button", label=label):
                return PopupChoice(None) if label == "Cancel" else self._accept()
            case PopupPart(role="option" | "current", index=index):
                return PopupChoice(self.options[index].value)
            case PopupPart(role="more", index=rows):
                self.scroll(rows * ROW)
        return None

    def scroll(self, pixels: float) -> None:
        rows = int(pixels / ROW) or (pixels > 0) - (pixels < 0)
        self._first = max(min(self._first + rows, len(self.options) - self._room), 0)

    def type(self, text: str) -> PopupChoice | None:
        text, enter, _ = text.partition("\n")
        if self.text is not None and text:
            self._replacing |= bool(self.complete and re.fullmatch(self.complete, text))
            self.text, self._replacing = ("" if self._replacing else self.text) + text, False
        elif text and not self._seek(text):
            return None  # Enter would choose what was not asked for.
        return self._accept() if enter or (self.complete and self.text) else None

    def press(self, chord: Sequence[str]) -> PopupChoice | None:
        key, far = chord[-1], len(self.options)
        steps = {
            "ArrowDown": 1,
            "ArrowUp": -1,
            "PageDown": self._room,
            "PageUp": -self._room,
            "End": far,
            "Home": -far,
        }
        if key == "Escape":
            return PopupChoice(None)
        if key == "Enter" or (key == "Tab" and self.options):
            return self._accept()
        if key in steps:
            self._go_to(self.current + steps[key])
        elif key in ("Backspace", "Delete") and self.text is not None:
            self.text = "" if self._replacing else self.text[:-1]
        elif key == "a" and len(chord) > 1:
            self._replacing = True
        elif len(chord) == 1 and (len(key) == 1 or key == "Space"):
            return self.type(" " if key == "Space" else key)
        return None

    def _accept(self) -> PopupChoice | None:
        if self.options:
            option = self.options[self.current]
            return PopupChoice(option.value) if option.enabled else None
        if self.complete and self.text and not re.fullmatch(self.complete, self.text):
            return None
        return PopupChoice(self.text or "")

    def _seek(self, text: str) -> bool:
        """Moves to the option that matches the text, which may continue what was typed before."""
        labels = [each.label.casefold() if each.enabled else "" for each in self.options]
        for wanted in (self._typed + text.casefold(), text.casefold()):
            for fits in (str.__eq__, str.startswith, str.__contains__):
                if (
                    at := next((at for at, label in enumerate(labels) if fits(label, wanted)), None)
                ) is not None:
                    self._typed = wanted
                    self._go_to(at)
                    return True
        return False

    def _go_to(self, index: int) -> None:
        self.current = max(min(index, len(self.options) - 1), 0)
        self._first = max(min(self._first, self.current), self.current - self._room + 1)
