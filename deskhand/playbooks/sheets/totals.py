"""Finds the rows of a table that total other rows.

A sum alone proves nothing, since a real row may happen to equal it. The row's key must stand out too.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.numbers import parse_number
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.cells import Cell, shown
from deskhand.playbooks.sheets.tables import Table

# Where the keys are names, structure cannot tell a label from one more name. These words only add refusals.
_LABEL = re.compile(
    r"(?:grand |sub-?|sous-)?(?:totals?|totale|totaal|totalt|total général|totale complessivo|eindtotaal"
    r"|sum|summe|summa|suma|soma|gesamt(?:summe|ergebnis|betrag)?|insgesamt|zwischensumme|razem|celkem|i alt"
    r"|yhteensä|összesen|(?:genel )?toplam|jumlah|tổng cộng|σύνολο|итого?|общий итог|всего|разом"
    r"|[合総总總小][計计]|합계|총합계|المجموع|الإجمالي|סה.כ|कुल|รวม) ?:?",
    re.IGNORECASE,
)
_NO_COINCIDENCE = 5
"""A last row with only a name and the sum of this many different amounts is taken for a total."""


@dataclass(frozen=True)
class _Row:
    number: int
    texts: list[str]
    amounts: list[Decimal]

    @property
    def is_bare(self) -> bool:
        """Whether the row has nothing but amounts and at most one label."""
        return sum(map(bool, self.texts)) - sum(map(bool, self.amounts)) <= 1


def total_rows(table: Table, playbook: Playbook, locale: str | None) -> dict[int, str]:
    """Returns the evidence against each row that looks like a total or a subtotal, by row number."""
    found = dict.fromkeys(table.sums & table.rows.keys(), "a formula in it adds up other rows")
    named = sorted(at for name, at in table.columns.items() if playbook.params[name].type != "number")
    amounts = {at for name, at in table.columns.items() if playbook.params[name].type == "number"}
    keys = sorted({0, *named[:1]} - amounts)
    cells = list(table.rows.values())
    summed = [
        at for at in range(len(table.header)) if any(_amount(r[at], locale) for r in cells[:2] + cells[-2:])
    ]
    rows = [
        _Row(number, [*map(shown, row[: len(table.header)])], [_amount(row[at], locale) for at in summed])
        for number, row in table.rows.items()
    ]
    for row in rows:
        first = next(filter(None, row.texts), "")
        is_incomplete = not all(row.texts[at] for at in table.columns.values())
        if _LABEL.fullmatch(first) and (row is rows[-1] or is_incomplete):
            found.setdefault(row.number, f"it begins with {quoted(first)}")
    for row in _sums(rows, keys):
        found.setdefault(row.number, "it has the sum of other rows, and is not filled in as they are")
    first_row, *others = rows
    others = [row for row in others if row.number not in found]
    if len(others) > 1 and _equal(first_row, _added(others), 2) and _stands_out(first_row, others, keys):
        found.setdefault(
            first_row.number, "it has the sum of the rows below, and is not filled in as they are"
        )
    *others, last = rows
    others = [row for row in others if row.number not in found]
    for at in keys if len(others) > 2 and last.is_bare else ():
        if not _is_id(last.texts[at]) and at in named and all(_is_id(row.texts[at]) for row in others):
            found.setdefault(
                last.number, f"it is last, and {quoted(last.texts[at])} is no id like those above"
            )
    return found


def _sums(rows: Sequence[_Row], keys: Sequence[int]) -> Iterator[_Row]:
    """Yields each row that stands out, and has the sum of all rows above or of those since a subtotal."""
    real: list[_Row] = []
    start = 0
    whole = part = zero = [Decimal(0)] * len(rows[0].amounts)
    for row in rows:
        # Only the latest rows are compared, so that the time stays linear.
        groups = ((part, real[max(start, len(real) - 50) :]), (whole, real[-50:]))
        if any(
            group and _equal(row, sums, len(group)) and _stands_out(row, group, keys, at_end=row is rows[-1])
            for sums, group in groups
        ):
            yield row
            start, part = len(real), zero
        else:
            real.append(row)
            whole, part = ([a + b for a, b in zip(sums, row.amounts, strict=True)] for sums in (whole, part))


def _added(rows: Sequence[_Row]) -> list[Decimal]:
    return [sum(column, Decimal(0)) for column in zip(*(row.amounts for row in rows), strict=True)]


def _equal(row: _Row, sums: Sequence[Decimal], count: int) -> bool:
    """Whether one of the row's amounts is its column's sum. The amounts may have been rounded to cents."""
    slack = Decimal("0.005") * count
    return any(
        amount and abs(amount - total) <= slack for amount, total in zip(row.amounts, sums, strict=True)
    )


def _stands_out(row: _Row, group: Sequence[_Row], keys: Sequence[int], *, at_end: bool = False) -> bool:
    has_ids = False
    for at in keys:
        key, others = row.texts[at], [each.texts[at] for each in group]
        if _LABEL.fullmatch(key) or (all(others) and (not key or key.endswith(":"))):
            return True
        if all(map(_is_id, others)):
            if not _is_id(key) or len(key.split()) > max(len(each.split()) for each in others):
                return True
            has_ids = True
    if has_ids or len(group) < 2:
        return False
    if any(not text and all(each.texts[at] for each in group) for at, text in enumerate(row.texts)):
        return True
    if not (at_end and row.is_bare):
        return False
    for at in keys:
        shapes = {_shape(each.texts[at]) for each in group}
        if len(shapes) == 1 and _shape(row.texts[at]) not in shapes:
            return True
    return len({tuple(each.amounts) for each in group}) >= _NO_COINCIDENCE


def _is_id(text: str) -> bool:
    return bool(re.search(r"[\d@]", text))


def _shape(name: str) -> tuple[str, bool]:
    """The script of a name, and whether it is in capitals."""
    return unicodedata.name(name[:1] or " ", "").partition(" ")[0], name.isupper()


def _amount(cell: Cell, locale: str | None) -> Decimal:
    if isinstance(cell, Decimal):
        return cell
    number = parse_number(shown(cell), locale)
    return max(map(Decimal, number.readings), key=abs) if number else Decimal(0)
