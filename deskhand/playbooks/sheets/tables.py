"""Finds the table in a file: its sheet, its header, and the column of each param."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets import files
from deskhand.playbooks.sheets.cells import Cell, Grid, for_param, shown
from deskhand.playbooks.sheets.files import refused

RESULT_COLUMNS = ("status", "outcome", "run id", "error", "data")
READERS_COLUMNS = ("result", "approved by", "ended at")
"""These follow the `RESULT_COLUMNS`, except in a result file of an older release."""
FORMULA = re.compile(r"'*(?!-[\d.,]+$)[-=+@]")
"""A spreadsheet would take such a CSV cell for a formula, so a result file puts a `'` before it."""


@dataclass(frozen=True)
class Table:
    """The rows of a batch's input file, with the column for each param."""

    path: Path
    header: list[str]
    columns: dict[str, int]
    """The index of each param's column."""
    rows: dict[int, list[Cell]]
    """The rows, by the number that a spreadsheet shows."""
    hidden: set[int]
    delimiter: str | None
    run_ids: list[str]
    """The run ids in the file, if the file is the result of an earlier batch."""
    sums: set[int]
    """The rows with a formula that adds up other rows."""


def squeezed(name: str) -> str:
    """Normalises a name, so that `Order ID`, `order_id` and ` OrderId ` are equal."""
    return re.sub(r"[\W_]+", "", name).casefold()


def read_table(path: Path, playbook: Playbook, constants: Collection[str], sheet: str | None = None) -> Table:
    """Reads the file's table. `constants` are the params that are given outside the file."""
    grid = _grid(path, playbook, constants, sheet)
    top = _header_row(grid.rows, playbook)
    header = [shown(cell) for cell in grid.rows[top]] if grid.rows else []
    if len(header) * len(grid.rows) > files.MAX_CELLS:
        raise files.too_many_cells(path)
    rows = {
        number: row + [""] * (len(header) - len(row))
        for number, row in enumerate(grid.rows[top + 1 :], top + 2)
        if any(map(shown, row)) and row != grid.rows[top]
    }
    if len(rows) > files.MAX_ROWS:
        raise files.too_many_rows(path)
    run_ids = _take_results(header, rows.values(), escaped=grid.delimiter is not None)
    columns = _columns(path, header, playbook, constants)
    if not rows:
        raise refused(path, f"there are no rows below the header in row {top + 1}.")
    kinds = {at: playbook.params[name].type for name, at in columns.items()}
    for row in rows.values() if grid.delimiter is None else ():
        row[:] = [for_param(cell, kinds.get(at)) for at, cell in enumerate(row)]
    return Table(path, header, columns, rows, grid.hidden, grid.delimiter, run_ids, grid.sums)


def _grid(path: Path, playbook: Playbook, constants: Collection[str], sheet: str | None) -> Grid:
    def fit(rows: list[list[Cell]]) -> tuple[int, int]:
        header = rows[_header_row(rows, playbook)] if rows else []
        return len(_named(header, playbook)), len(header)

    content = files.content_of(path)
    if isinstance(content, str):
        if sheet:
            raise refused(path, "a CSV file has no sheets. Leave --sheet out.")
        declared, text = files.declared_delimiter(content)
        delimiter = max(declared or files.DELIMITERS, key=lambda each: fit(files.csv_top(text, each)))
        return files.csv_grid(path, text, delimiter)
    grids = [grid for grid in files.workbook_grids(path, content, sheet) if grid.rows]
    needed = {name for name, param in playbook.params.items() if param.default is None} - {*constants}
    named = [(grid, _named(grid.rows[_header_row(grid.rows, playbook)], playbook)) for grid in grids]
    fitting = [grid for grid, names in named if names and needed <= names]
    if len(fitting) > 1:
        names = " and ".join(quoted(grid.name) for grid in fitting)
        raise refused(path, f"the sheets {names} have the columns. Choose one with --sheet NAME.")
    return max(fitting or grids, key=lambda grid: fit(grid.rows), default=Grid([]))


def _named(row: Sequence[Cell], playbook: Playbook) -> set[str]:
    names = {squeezed(shown(cell)) for cell in row}
    return {param for param in playbook.params if squeezed(param) in names}


def _header_row(rows: list[list[Cell]], playbook: Playbook) -> int:
    """Returns the index of the first row that names the most params, or else of the first fullest row."""
    top = rows[: files.HEADER_WITHIN]
    scores = [len(_named(row, playbook)) for row in top]
    scores = scores if any(scores) else [sum(cell != "" for cell in row) for row in top]
    return scores.index(max(scores)) if scores else 0


def _take_results(header: list[str], rows: Collection[list[Cell]], *, escaped: bool) -> list[str]:
    """Removes the columns that an earlier batch added as its results, and returns their run ids."""
    names = [squeezed(name).removeprefix("run") for name in header]
    wanted = [squeezed(name).removeprefix("run") for name in RESULT_COLUMNS]
    start = next((at for at in range(len(names)) if names[at : at + len(wanted)] == wanted), None)
    if start is None:
        return [shown(row[at]) for at, name in enumerate(header) if squeezed(name) == "runid" for row in rows]
    run_ids = [shown(row[start + RESULT_COLUMNS.index("run id")]) for row in rows]
    end = start + len(wanted)
    if names[end : end + len(READERS_COLUMNS)] == [*map(squeezed, READERS_COLUMNS)]:
        end += len(READERS_COLUMNS)
    del header[start:end]
    for row in rows:
        del row[start:end]
        if escaped:
            row[:] = [text.removeprefix("'") if FORMULA.match(text) else text for text in map(shown, row)]
    return run_ids


def _columns(path: Path, header: list[str], playbook: Playbook, constants: Collection[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for name in playbook.params:
        found = [at for at, title in enumerate(header) if squeezed(title) == squeezed(name)]
        if len(found) > 1:
            raise refused(path, f'{len(found)} columns are named "{name}". Rename all but one.')
        if found and name in constants:
            raise refused(path, f'"{name}" is a column and a --param. Give it once.')
        if found:
            columns[name] = found[0]
    spare = [title for at, title in enumerate(header) if title and at not in columns.values()]
    for name, param in playbook.params.items():
        if name in columns or name in constants:
            continue
        if near := next((title for title in spare if _resembles(squeezed(title), squeezed(name))), None):
            other = "VALUE" if param.default is None else " to keep its default"
            advice = f"If it is, rename the column. If not, add --param {name}={other}."
            raise refused(path, f'is the column {quoted(near)} the param "{name}"? {advice}')
        if param.default is None:
            has = ", ".join(map(quoted, [*filter(None, header)][:20])) or "nothing"
            advice = f"Name a column so, or add --param {name}=VALUE."
            raise refused(path, f'{playbook.name} needs a column "{name}". The header has {has}. {advice}')
    if not columns:
        params = ", ".join(playbook.params) or "it has none"
        raise refused(path, f"no column is named for a param of {playbook.name} ({params}).")
    return columns


def _resembles(title: str, name: str) -> bool:
    within = min(len(title), len(name)) > 3 and (name in title or title in name)
    return within or SequenceMatcher(None, title[:100], name).ratio() >= 0.8
