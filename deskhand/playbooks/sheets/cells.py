"""The kinds of cell in a sheet, and the value that a cell with a number format gives to a param."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.numbers import parse_number, unmistakable


@dataclass(frozen=True)
class Unusable:
    """A cell with no reliable value. It is an error only if a param is read from it."""

    shown: str
    why: str


@dataclass(frozen=True)
class Formatted:
    """A number, or a date in ISO form, that the spreadsheet shows in another way."""

    value: Decimal | str
    text: str | None
    """What the spreadsheet shows, or None if that is not known."""
    is_portable: bool = True
    """False if the text depends on the language of the computer that shows it."""


Cell = str | Decimal | Unusable | Formatted


@dataclass(frozen=True)
class Grid:
    """The cells of one sheet or CSV file."""

    rows: list[list[Cell]]
    """Row 1 comes first, and empty rows keep their place."""
    name: str = ""
    delimiter: str | None = None
    """None for a workbook."""
    hidden: set[int] = field(default_factory=set)
    sums: set[int] = field(default_factory=set)
    """The rows with a formula that adds up other rows."""


def shown(cell: Cell) -> str:
    """Returns the cell's text as a spreadsheet shows it."""
    match cell:
        case Unusable():
            return cell.shown
        case Formatted():
            return cell.text or shown(cell.value)
        case Decimal():
            return format(cell, "f")
    return cell


def for_param(cell: Cell, kind: str | None) -> Cell:
    """Chooses between a formatted cell's value and its text, by the type of its column's param, if any."""
    if not isinstance(cell, Formatted):
        return cell
    value, text = cell.value, cell.text
    if kind is None:
        return text if text and cell.is_portable and not re.fullmatch(r"-?\d+\.\d+", text) else value
    if kind == "number" and isinstance(value, Decimal):
        return _as_number(value, text or "")
    if kind in ("number", "date"):
        return value
    if text is None or not cell.is_portable or (isinstance(value, Decimal) and abs(value) >= 10**15):
        other = "number" if isinstance(value, Decimal) else "date"
        return Unusable(
            shown(value),
            f"the cell holds the {other} {shown(value)}, in a format whose text Deskhand cannot be sure of. "
            f"Format the column as text and retype it, or make the param a {other}",
        )
    return text


def _as_number(value: Decimal, text: str) -> Cell:
    is_percent = "%" in text
    value = (value * 100).normalize() if is_percent else value
    digits = re.search(r"[.,]?\d(?:.*\d)?", text)
    number = parse_number(digits[0], None) if digits else None
    if number and abs(value) not in map(Decimal, number.readings):
        return Unusable(
            text, f"the cell shows {quoted(text)} but holds {shown(value)}. Round it, or show all its digits"
        )
    return f"{unmistakable(shown(value), None)}%" if is_percent else value
