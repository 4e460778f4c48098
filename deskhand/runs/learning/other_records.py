"""Finds param values with which a draft can be tested, besides those of the job that was done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product, takewhile, zip_longest

from pydantic import JsonValue

from deskhand.playbooks import steps as s
from deskhand.playbooks.templates import literal
from deskhand.playbooks.values import names
from deskhand.runs.learning.directive import Directive, Value
from deskhand.runs.learning.done_when import is_a_state
from deskhand.runs.learning.steps import BuiltStep, since_last_open
from deskhand.runs.learning.trail import RecordedAction
from deskhand.runs.learning.writes import writes_of

_ROWS = "listed_rows"


@dataclass(frozen=True)
class RecordList:
    """The table from which the job picked its record."""

    way: Sequence[BuiltStep]
    """The steps that led to the table."""
    cells: dict[str, str]
    """The record's row before the job."""
    column: str
    key: Value
    """The param that picked the row by its cell in `column`."""
    given: dict[str, str]
    entered: frozenset[str]

    @property
    def steps(self) -> tuple[s.Step, ...]:
        """Steps that read the first page of the table without the param's filter, if there are such."""
        if not (self.way and isinstance(first := self.way[0].step, s.Open)):
            return ()
        page, _, query = first.url.partition("?")
        kept = "&".join(field for field in query.split("&") if self.key.name not in names(field))
        if self.key.name in names(page) or any(writes_of(each.source) for each in self.way):
            return ()
        rest = takewhile(lambda step: self.key.name not in names(step), (each.step for each in self.way[1:]))
        read = s.ReadTable(columns=tuple(map(literal, self.cells)), store_as=_ROWS, pages=1)
        return (s.Open(url=page + f"?{kept}" * bool(kept)), *rest, read)

    def others_read(self, data: Mapping[str, JsonValue]) -> list[dict[str, str]]:
        """Param values for other records, from the data of a run of `steps`."""
        rows = data.get(_ROWS)
        found = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
        return self.others_in([{name: str(text or "") for name, text in row.items()} for row in found])

    def others_in(self, rows: Sequence[dict[str, str]]) -> list[dict[str, str]]:
        """Param values for up to two other records among the rows."""
        cell = self.cells[self.column]
        head, _, tail = cell.partition(self.key.text)
        texts = (row.get(self.column, "") for row in sorted(rows, key=self._distance))
        alike = (t.removeprefix(head).removesuffix(tail) for t in texts if t.startswith(head) and t != cell)
        others = [text for text in dict.fromkeys(alike) if text and text not in self.entered]
        return [self.given | {self.key.name: text} for text in others[:2]]

    def _distance(self, row: dict[str, str]) -> tuple[int, int]:
        """A job that cannot be begun twice needs a record in the state that its own was in."""
        differing = [text for name, text in self.cells.items() if row.get(name, text) != text]
        return sum(map(is_a_state, differing)), len(differing)


def record_list(built: Sequence[BuiltStep], given: dict[str, str], directive: Directive) -> RecordList | None:
    """The first table in which a param picked a row."""
    rows = (
        (at, each.source.control.row) for at, each in enumerate(built) if each.picks and each.source.control
    )
    pick, cells = next(((at, row.cells) for at, row in rows if row), (0, {}))
    entered = frozenset(value.text for value in directive.values if value.entered)
    for value in directive.values:
        for column, cell in cells.items():
            if value.name in given and not value.entered and value.text in cell:
                return RecordList(since_last_open(built[:pick]), cells, column, value, given, entered)
    return None


def other_records(listed: RecordList | None, trail: Sequence[RecordedAction]) -> list[dict[str, str]]:
    """Param values for up to two other records of the list that the trail has seen."""
    if not listed:
        return []
    tables = (table for each in trail for table in each.after.tables if listed.column in table.columns)
    return listed.others_in([dict(zip(t.columns, row, strict=False)) for t in tables for row in t.rows])


def linked_records(
    built: Sequence[BuiltStep], given: dict[str, str], trail: Sequence[RecordedAction]
) -> list[dict[str, str]]:
    """For a record that was opened by its address, param values for up to two others that lists link to.

    A link counts if it differs from a page of the job's record only in that record's number.
    """
    opened = names([each.step.url.partition("?")[0] for each in built if isinstance(each.step, s.Open)])
    pages = dict.fromkeys(each.after.url.partition("?")[0] for each in trail)
    links = [url for each in reversed(trail) for table in each.after.tables for url in table.links]
    found: dict[tuple[str, str], None] = {}
    for link, page, name in product(links, pages, sorted(opened & {*given})):
        parts = zip_longest(page.split("/"), link.partition("?")[0].split("/"), fillvalue="")
        match [(own, other) for own, other in parts if own != other]:
            case [(own, other)] if own == given[name] and own.isdecimal() and other.isdecimal():
                found[name, other] = None
    return [given | {name: text} for name, text in found][:2]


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
