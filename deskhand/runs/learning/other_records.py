"""Finds param values with which a draft can be tested, besides those of the job that was done."""

from collections.abc import Sequence

from deskhand.runs.learning.directive import Directive, looks_like_data
from deskhand.runs.learning.steps import BuiltStep
from deskhand.runs.learning.trail import RecordedAction


def other_records(
    built: Sequence[BuiltStep], trail: Sequence[RecordedAction], given: dict[str, str], directive: Directive
) -> list[dict[str, str]]:
    """Param values for up to two other rows of the table from which the job picked its record."""
    rows = (each.source.control.row for each in built if each.picks and each.source.control)
    cells = next((row.cells for row in rows if row), {})

    def distance(row: dict[str, str]) -> tuple[int, int]:
        """A job that cannot be begun twice needs a record in the state that its own was in."""
        differing = [text for name, text in cells.items() if row.get(name, text) != text]
        return sum(not looks_like_data(text) for text in differing), len(differing)

    entered = {value.text for value in directive.values if value.entered}
    for value in directive.values:
        for column, cell in cells.items():
            if value.name not in given or value.entered or value.text not in cell:
                continue
            head, _, tail = cell.partition(value.text)
            tables = (table for each in trail for table in each.after.tables if column in table.columns)
            seen = [dict(zip(table.columns, row, strict=False)) for table in tables for row in table.rows]
            texts = (row.get(column, "") for row in sorted(seen, key=distance))
            alike = (
                t.removeprefix(head).removesuffix(tail) for t in texts if t.startswith(head) and t != cell
            )
            others = [text for text in dict.fromkeys(alike) if text and text not in entered]
            return [given | {value.name: text} for text in others[:2]]
    return []


def renamed_record(
    built: Sequence[BuiltStep], given: dict[str, str], directive: Directive
) -> dict[str, str] | None:
    """Param values with the record's new name in place of its old one, if the job typed over that name."""
    finders = {each.text: each.name for each in directive.values if each.name in given and not each.entered}
    for each in built:
        control = each.source.control
        if control and each.source.enters and each.source.text and control.value in finders:
            return given | {finders[control.value]: each.source.text}
    return None
