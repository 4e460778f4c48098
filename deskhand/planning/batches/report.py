"""Writes a batch's result file: the input's columns, and how each row's run ended."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Code
from deskhand.core.results import Result
from deskhand.planning.batches.keys import PREVIEW, SheetRow
from deskhand.planning.batches.state import RowStatus
from deskhand.playbooks.numbers import unmistakable
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.cells import Cell, shown
from deskhand.playbooks.sheets.files import refused
from deskhand.playbooks.sheets.tables import FORMULA, READERS_COLUMNS, RESULT_COLUMNS, Table, squeezed
from deskhand.storage.faults import DamagedObject
from deskhand.storage.store import Store

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROWS_MEASURED = 1000
_WIDEST = 60

RowState = Literal[
    "done",
    "ended_early",
    "previewed",
    "waiting",
    "running",
    "needs_review",
    "partly_done",
    "failed",
    "denied",
    "not_run",
    "left_out",
    "duplicate",
]
_STATE_WORDS = {"previewed": "Would be sent", "not_run": "Not started"}
"""The console's words for the states whose names do not say the same."""


class ReportRow(Model):
    """How one row ended, for the result file and for `--json`."""

    row: int
    status: str
    """The status of the row's run, or `not_run`, or `duplicate`."""
    run_id: str
    skipped: bool = False
    """True if the row's run had ended before this command began."""
    outcome: str | None = None
    error: str | None = None
    data: dict[str, JsonValue] = {}
    state: RowState | None = None
    """How the console shows the row, where its run has a record or it was left out."""
    approved_by: tuple[str, ...] = ()
    ended_at: datetime | None = None


def denier_of(result: Result) -> str | None:
    """The person whose denial ended the run."""
    if not (result.error and result.error.code == Code.APPROVAL_DENIED):
        return None
    return next((each.by for each in reversed(result.decisions) if each.verdict == "denied"), None)


def state_of(result: Result) -> RowState:
    wrote = any(write.state not in ("blocked", "rejected") for write in result.writes)
    match result.status:
        case "succeeded":
            return "ended_early" if result.outcome and not wrote else "done"
        case "failed" | "stopped":
            return "partly_done" if wrote else "denied" if denier_of(result) else "failed"
        case "queued":
            return "running"
        case status:
            return status


def result_path(table: Table, out: Path | None, *, dry_run: bool) -> Path:
    """Choose the result file's path, and check before any row runs that it can be written."""
    ending = ".csv" if table.delimiter else ".xlsx"
    path = out or table.path.with_name(f"{table.path.stem}.{'preview' if dry_run else 'result'}{ending}")
    if path.suffix.lower() not in (".csv", ".xlsx") or path.is_dir():
        raise refused(path, "--out must name a file that ends in .csv or .xlsx.")
    if path.exists() and path.samefile(table.path):
        raise refused(path, "the result would overwrite the input. Name another file with --out.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise refused(path, "its folder is missing or cannot be written to. Name another file with --out.")
    return path


async def report_row(
    store: Store, row: SheetRow, *, skipped: bool, dry_run: bool, live: bool = False
) -> ReportRow:
    """`live` says that the batch has not ended, so that a row which has not is no cause for doubt."""
    run_id = row.run_id + PREVIEW * (dry_run and not skipped)
    if row.repeats:
        return ReportRow(
            row=row.number, run_id=run_id, status="duplicate", error=f"The same as row {row.repeats}."
        )
    try:
        record = await store.record(run_id)
    except DamagedObject as damaged:
        return ReportRow(
            row=row.number, run_id=run_id, status="needs_review", skipped=skipped, error=str(damaged)
        )
    if not record:
        return ReportRow(row=row.number, run_id=run_id, status="not_run")
    result = record.result
    status, error = result.status, RowStatus.of(result).note if result.error else None
    state = state_of(result)
    if denier := denier_of(result):
        error = f"Denied by {denier}."
    if not (result.ended or live):
        state = "needs_review"
        status, error = "needs_review", "Its run has not ended. Run the batch again to learn how it stands."
    return ReportRow(
        row=row.number,
        run_id=run_id,
        status=status,
        skipped=skipped,
        outcome=result.summary if status == "previewed" else result.outcome,
        error=error,
        data=result.data,
        state=state,
        approved_by=tuple(dict.fromkeys(each.by for each in result.decisions if each.verdict == "approved")),
        ended_at=record.job.started_at + timedelta(milliseconds=result.duration_ms) if result.ended else None,
    )


def write_result(path: Path, table: Table, playbook: Playbook, lines: Iterable[ReportRow]) -> None:
    write_rows(path, _rows(table, playbook, lines), table.delimiter or ",")


def write_rows(path: Path, rows: Iterable[Sequence[Cell]], delimiter: str = ",") -> None:
    """Write the file atomically, as CSV or as a workbook. No text becomes a formula."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".deskhand-") as folder:
        draft = Path(folder) / "draft"
        if path.suffix.lower() == ".xlsx":
            _write_workbook(draft, rows)
        else:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file, delimiter=delimiter)
                writer.writerows([_no_formula(shown(cell)) for cell in row] for row in rows)
        draft.replace(path)


def _no_formula(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def _rows(table: Table, playbook: Playbook, lines: Iterable[ReportRow]) -> Iterator[Sequence[Cell]]:
    taken = {squeezed(title) for title in table.header}
    taken.discard("runid")
    added = (*RESULT_COLUMNS, *READERS_COLUMNS)
    yield [*table.header, *(f"run {name}" if squeezed(name) in taken else name for name in added)]
    numbers = [at for name, at in table.columns.items() if playbook.params[name].type == "number"]
    for line in lines:
        cells = table.rows[line.row][: len(table.header)]
        for at in numbers:
            if isinstance(cells[at], Decimal):  # In a CSV file, 1.234 would have two meanings.
                cells[at] = Decimal(unmistakable(shown(cells[at]), None))
        data = json.dumps(line.data, ensure_ascii=False) if line.data else ""
        data = data if len(data) < 32_000 else f"Too long for a cell: deskhand show {line.run_id} --json"
        state = line.state or line.status
        words = _STATE_WORDS.get(state) or state.replace("_", " ").capitalize()
        ended = f"{line.ended_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if line.ended_at else ""
        told = [words, ", ".join(line.approved_by), ended]
        yield [*cells, line.status, line.outcome or "", line.run_id, line.error or "", data, *told]


def _places(cell: Cell) -> int:
    return len(shown(cell).partition(".")[2]) if isinstance(cell, Decimal) else 0


def _write_workbook(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Result")
    # The widths must be set before the first row is written, so only the first rows are measured.
    rest = iter(rows)
    first = [*islice(rest, _ROWS_MEASURED)]
    places = dict[int, int]()
    for at, column in enumerate(zip_longest(*first, fillvalue="")):
        places[at] = max(map(_places, column))
        width = max(len(shown(cell)) - _places(cell) for cell in column) + places[at]
        sheet.column_dimensions[get_column_letter(at + 1)].width = min(width + 3, _WIDEST)
    sheet.freeze_panes = "A2"

    def typed(at: int, cell: Cell, *, is_title: bool) -> object:
        made = WriteOnlyCell(sheet)
        if isinstance(cell, Decimal):
            made.value = cell
            if digits := max(places.get(at, 0), _places(cell)):
                made.number_format = f"0.{'0' * min(digits, 30)}"
        else:
            made.value = _NOT_IN_XML.sub("\ufffd", shown(cell))
            made.data_type, made.number_format = "s", "@"
        if is_title:
            made.font = Font(bold=True)
        return made

    for number, row in enumerate(chain(first, rest)):
        sheet.append([typed(at, cell, is_title=not number) for at, cell in enumerate(row)])
    book.save(path)
