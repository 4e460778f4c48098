"""Validates every row of a batch's table, and converts each row to the playbook's params."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.dates import exact_date
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.numbers import latin_digits, parse_number, unmistakable
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Param, Playbook
from deskhand.playbooks.regexes import PatternTooSlow
from deskhand.playbooks.sheets.cells import Cell, Unusable, shown
from deskhand.playbooks.sheets.files import MAX_FILE_BYTES
from deskhand.playbooks.sheets.tables import Table, read_table
from deskhand.playbooks.sheets.totals import total_rows

MOST_LISTED = 20
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+[1-9]\d")
_ERROR = re.compile(r"#(?:N/A|NV|NAME\?|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|WERT|BEZUG)!)|#{4,}")
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4})")

Params = dict[str, JsonValue]


def listed(lines: Sequence[str]) -> str:
    """Formats lines as an indented list for an error message, cut off after MOST_LISTED."""
    more = [f"and {len(lines) - MOST_LISTED:,} more"] if len(lines) > MOST_LISTED else []
    return "".join(f"\n  {line}" for line in [*lines[:MOST_LISTED], *more])


def bad_rows(path: Path, faults: Mapping[int, str]) -> DeskhandError:
    count = "1 row is" if len(faults) == 1 else f"{len(faults):,} rows are"
    lines = listed([f"row {number}: {fault}" for number, fault in faults.items()])
    return DeskhandError(Code.INVALID_PARAM, f"{path}: {count} bad, so nothing was sent.{lines}")


def check_constants(constants: Mapping[str, str], rows: int) -> None:
    """Each row gets its own copy of the params that apply to all, so their size counts for each."""
    if rows * sum(len(name) + len(value) + 100 for name, value in constants.items()) > MAX_FILE_BYTES:
        message = (
            f"The params for all rows, times {rows:,} rows, are over the limit of 100 MB. Split the batch."
        )
        raise DeskhandError(Code.INVALID_INPUT, message)


def checked_rows(
    table: Table, playbook: Playbook, constants: Mapping[str, str], locale: str | None
) -> dict[int, Params]:
    """Returns the params of each row, by row number. Raises if any row is invalid."""
    rows, faults = rows_and_faults(table, playbook, constants, locale)
    if faults:
        raise bad_rows(table.path, faults)
    return rows


def rows_and_faults(
    table: Table, playbook: Playbook, constants: Mapping[str, str], locale: str | None
) -> tuple[dict[int, Params], dict[int, str]]:
    """Returns the params of each valid row, and the fault of each other row, by row number."""
    check_constants(constants, len(table.rows))
    fixed = {name: param for name, param in playbook.params.items() if name not in table.columns}
    rest = playbook.model_copy(update={"params": fixed})
    check_params(rest, constants, locale)
    file_format, totals = _file_format(table, playbook, locale), total_rows(table, playbook, locale)
    rows, faults = dict[int, Params](), dict[int, str]()
    for number, cells in table.rows.items():
        try:
            _check_shape(table, number, totals.get(number))
            given = {
                name: _value(name, playbook.params[name], cells[at], file_format)
                for name, at in table.columns.items()
            }
            rows[number] = check_params(playbook, {**constants, **given}, locale)
        except (ValueError, DeskhandError) as fault:
            faults[number] = str(fault).replace(f" of {playbook.name}:", ":", 1)
            if isinstance(fault, PatternTooSlow):
                raise bad_rows(table.path, faults) from None
    return rows, faults


def read_params(
    path: Path, playbook: Playbook, constants: Mapping[str, str], sheet: str | None, locale: str | None
) -> tuple[Table, tuple[dict[int, Params], dict[int, str]]]:
    """Reads a file and gives its `rows_and_faults`. The table keeps only the columns that have a title."""
    table = read_table(path, playbook, constants, sheet)
    checked = rows_and_faults(table, playbook, constants, locale)
    kept = [at for at, title in enumerate(table.header) if title]
    narrowed = replace(
        table,
        header=[table.header[at] for at in kept],
        columns={name: kept.index(at) for name, at in table.columns.items()},
        rows={number: [cells[at] for at in kept] for number, cells in table.rows.items()},
    )
    return narrowed, checked


def _check_shape(table: Table, number: int, why_total: str | None) -> None:
    cells = [shown(cell) for cell in table.rows[number]]
    values = [cells[at] for at in table.columns.values()]
    first = next(filter(None, cells), "")
    if number in table.hidden:
        raise ValueError("it is hidden or filtered out. Show it to have it sent, or else delete it.")
    if why_total:
        raise ValueError(
            f"it looks like a row of totals: {why_total}. Delete it. If it is a real row, "
            "move it up, or run it by itself."
        )
    if table.delimiter and any(cells[len(table.header) :]):
        raise ValueError(
            f"it has more cells than the header. Quote a value that has {table.delimiter!r} in it."
        )
    if not any(values):
        raise ValueError(f"it has {quoted(first)}, and no value for any param. Fill it in or delete it.")


@dataclass(frozen=True)
class _FileFormat:
    """How the file's numbers and dates compare with the site's locale."""

    locale: str | None
    foreign: bool
    """The file uses another decimal mark than the site, so the site's locale cannot resolve an ambiguity."""
    foreign_dates: bool
    """One of the file's dates has the day where the site has the month, so the others may too."""


def _file_format(table: Table, playbook: Playbook, locale: str | None) -> _FileFormat:
    columns = [at for name, at in table.columns.items() if playbook.params[name].type == "number"]
    marks = set[str]()
    for cell in (row[at] for row in table.rows.values() for at in columns):
        number = parse_number(cell, None) if isinstance(cell, str) else None
        if number and len(number.readings) == 1 and "." in number.readings[0]:
            marks.update(re.findall(r"[.,](?=\d)", latin_digits(shown(cell)))[-1:])
    if not marks and table.delimiter == ";":
        marks = {","}
    comma = parse_number("1,234", locale)
    foreign = bool(marks - {"," if comma and comma.readings == ("1.234",) else "."})
    dated = [at for name, at in table.columns.items() if playbook.params[name].type == "date"]
    dates = {shown(row[at]) for row in table.rows.values() for at in dated}
    return _FileFormat(locale, foreign, any(_is_date(d, None) and not _is_date(d, locale) for d in dates))


def _is_date(text: str, locale: str | None) -> bool:
    try:
        return bool(exact_date(text, locale))
    except ValueError:
        return False


def _value(name: str, param: Param, cell: Cell, file_format: _FileFormat) -> str:
    text = shown(cell)
    if isinstance(cell, Unusable):
        raise ValueError(f'"{name}": {cell.why}.')
    if _ERROR.fullmatch(text):
        raise ValueError(f'"{name}": the cell shows the error {text}.')
    if not text and param.default is None:
        raise ValueError(f'"{name}" is empty.')
    if abs(cell) >= 10**15 if isinstance(cell, Decimal) else _ROUNDED.fullmatch(text):
        raise ValueError(
            f'"{name}": the spreadsheet has rounded {text}. Format the column as text, and retype it.'
        )
    if isinstance(cell, Decimal):
        return unmistakable(text, None) if param.type == "number" else text
    if readings := _ambiguous_readings(param, text, file_format):
        raise ValueError(
            f'"{name}": {quoted(text)} could be {" or ".join(readings)}, since the file is not written '
            f"as the site is ({file_format.locale}). Write it so that it has one meaning."
        )
    return text


def _ambiguous_readings(param: Param, text: str, file_format: _FileFormat) -> Sequence[str]:
    """Returns the possible values of an ambiguous cell, if the file's format differs from the site's."""
    if not file_format.locale:
        return ()
    if param.type == "number" and file_format.foreign:
        number = parse_number(text, None)
        if number and len(number.readings) > 1:
            return [unmistakable(each, None) for each in number.readings]
    found = _NUMERIC_DATE.match(latin_digits(text)) if param.type == "date" else None
    if found and (file_format.foreign or file_format.foreign_dates or found[2] == "."):
        first, second = int(found[1]), int(found[3])
        day_first, month_first = f"{found[4]}-{second:02}-{first:02}", f"{found[4]}-{first:02}-{second:02}"
        if first != second and max(first, second) <= 12:
            # Dots always mean day first, wherever they are in use.
            agreed = found[2] == "." and exact_date(text, file_format.locale) == day_first
            return () if agreed else (month_first, day_first)
    return ()
