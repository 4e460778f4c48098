"""Writes a batch's result file: the input's columns, and how each row's run ended."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.planning.batches.keys import PREVIEW, SheetRow
from deskhand.planning.batches.state import RowStatus
from deskhand.playbooks.numbers import unmistakable
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.cells import Cell, shown
from deskhand.playbooks.sheets.files import refused
from deskhand.playbooks.sheets.tables import FORMULA, RESULT_COLUMNS, Table, squeezed
from deskhand.storage.faults import DamagedObject
from deskhand.storage.store import Store

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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
    if not (result.ended or live):
        status, error = "needs_review", "Its run has not ended. Run the batch again to learn how it stands."
    return ReportRow(
        row=row.number,
        run_id=run_id,
        status=status,
        skipped=skipped,
        outcome=result.summary if status == "previewed" else result.outcome,
        error=error,
        data=result.data,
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
    yield [*table.header, *(f"run {n}" if n in taken else n for n in RESULT_COLUMNS)]
    numbers = [at for name, at in table.columns.items() if playbook.params[name].type == "number"]
    for line in lines:
        cells = table.rows[line.row][: len(table.header)]
        for at in numbers:
            if isinstance(cells[at], Decimal):  # In a CSV file, 1.234 would have two meanings.
                cells[at] = Decimal(unmistakable(shown(cells[at]), None))
        data = json.dumps(line.data, ensure_ascii=False) if line.data else ""
        data = data if len(data) < 32_000 else f"Too long for a cell: deskhand show {line.run_id} --json"
        yield [*cells, line.status, line.outcome or "", line.run_id, line.error or "", data]


def _write_workbook(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Result")

    def typed(cell: Cell) -> object:
        if isinstance(cell, Decimal):
            return cell
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", shown(cell)))
        text.data_type, text.number_format = "s", "@"
        return text

    for row in rows:
        sheet.append([typed(cell) for cell in row])
    book.save(path)
