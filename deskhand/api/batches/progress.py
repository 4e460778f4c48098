"""Reports how each row of a batch stands, from its stored sheet and the records of its rows."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass, field
from decimal import Decimal

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.batches.keys import PREVIEW, SheetRow
from deskhand.planning.batches.pending import gather_in_chunks
from deskhand.planning.batches.report import ReportRow, RowState, denier_of, report_row, state_of
from deskhand.planning.batches.sheet import Line, Sheet, current_sheet_key
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.sheets.rows import Params
from deskhand.runs.jobs import Record
from deskhand.storage.faults import DamagedObject
from deskhand.storage.store import Store

_SHEETS_KEPT = 4
_MOST_AT_ONCE = 8


class RowProgress(Model):
    row: int
    state: RowState
    """`failed`, `denied` and `ended_early` rows wrote nothing. A `partly_done` row failed after a write."""
    values: Params
    run_id: str | None = None
    note: str = ""
    ran_before: bool = False


class Tally(Model):
    rows: int = 0
    totals: dict[str, Decimal] = {}
    """The sum of each `number` param over these rows."""


@dataclass
class _Pass:
    sheet: Sheet
    settled: dict[int, RowProgress] = field(default_factory=dict)
    """The rows whose runs cannot change any more, and so are not read again."""


class Sheets:
    """Reads the stored sheets, and keeps the last few, since the console asks every two seconds."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._passes: OrderedDict[str, _Pass] = OrderedDict()

    async def of(self, batch_id: str) -> Sheet:
        return (await self._pass_of(batch_id)).sheet

    async def _pass_of(self, batch_id: str) -> _Pass:
        key = await current_sheet_key(self._store, batch_id) or ""
        if not (found := self._passes.pop(key, None)):
            if not (stored := key and await self._store.get(key)):
                message = f"There is no batch {quoted(batch_id)} whose rows are still stored."
                raise DeskhandError(Code.NOT_FOUND, message)
            found = _Pass(await asyncio.to_thread(Sheet.model_validate_json, stored))
        self._passes[key] = found
        while len(self._passes) > _SHEETS_KEPT:
            self._passes.popitem(last=False)
        return found

    async def progress(self, batch: Result) -> tuple[Sheet, list[RowProgress]]:
        current = await self._pass_of(batch.run_id)
        sheet, done, waiting = current.sheet, batch.data.get("done"), batch.data.get("waiting")
        # Rows start in order, so those far behind the ones that have ended need no reading.
        begun = done + len(waiting) if isinstance(done, int) and isinstance(waiting, list) else 0

        async def of_line(line: Line) -> RowProgress:
            row = RowProgress(row=line.number, state="not_run", values=sheet.values_of(line))
            if not line.run_id:
                return row.model_copy(update={"state": "left_out", "note": line.fault or ""})
            if line.repeats:
                return row.model_copy(
                    update={"state": "duplicate", "note": f"The same as row {line.repeats}."}
                )
            is_due = line.turn is not None and not batch.ended
            if is_due and (line.turn or 0) > begun + _MOST_AT_ONCE:
                return row
            previews = batch.run_id.endswith(PREVIEW) and not line.ran_before
            try:
                record = await self._store.record(line.run_id + PREVIEW * previews)
            except DamagedObject as damaged:
                return row.model_copy(update={"state": "needs_review", "note": str(damaged)})
            if not record or (is_due and _is_to_be_replaced(record, batch)):
                return row
            result = record.result
            facts = {"state": state_of(result), "run_id": result.run_id, "note": _note_of(result)}
            row = row.model_copy(update={**facts, "ran_before": line.ran_before})
            if result.ended and result.status != "needs_review" and not record.frees_its_key:
                current.settled[line.number] = row
            return row

        rows = dict(current.settled)
        async for row in gather_in_chunks(of_line(line) for line in sheet.lines if line.number not in rows):
            rows[row.row] = row
        return sheet, [rows[line.number] for line in sheet.lines]

    async def report(self, batch: Result) -> tuple[Sheet, list[ReportRow]]:
        """The lines of the batch's result file."""
        sheet, dry_run = await self.of(batch.run_id), batch.run_id.endswith(PREVIEW)

        async def of_line(line: Line) -> ReportRow:
            if not line.run_id:
                why = f"It was left out. {line.fault or ''}".strip()
                return ReportRow(row=line.number, status="not_run", run_id="", error=why, state="left_out")
            row = SheetRow(line.number, line.run_id, {}, line.repeats)
            return await report_row(
                self._store, row, skipped=line.ran_before, dry_run=dry_run, live=not batch.ended
            )

        return sheet, [row async for row in gather_in_chunks(map(of_line, sheet.lines))]


def _is_to_be_replaced(record: Record, batch: Result) -> bool:
    """Whether the record is that of an earlier pass's try, which this pass has yet to repeat."""
    return record.frees_its_key and (not batch.started_at or record.job.started_at < batch.started_at)


def _note_of(result: Result) -> str:
    last = result.decisions[-1] if result.decisions else None
    if waiting := result.waiting:
        return "It needs an approval." if waiting.write else waiting.question[:300]
    if denier := denier_of(result):
        return f"Denied by {denier}."
    if result.status == "previewed":
        return ""
    approval = f" {last.by} approved it." if last and last.verdict == "approved" else ""
    return result.summary[:300] + approval


def tallies(sheet: Sheet, rows: list[RowProgress]) -> dict[RowState, Tally]:
    """How many rows are in each state. A state that has a row with a fault has no totals."""
    numbers = [name for name, param in sheet.playbook.params.items() if param.type == "number"]
    groups: dict[RowState, list[Params]] = {}
    for line, row in zip(sheet.lines, rows, strict=True):
        groups.setdefault(row.state, []).append(line.params or {})
    return {
        state: Tally(
            rows=len(group), totals={name: _sum(group, name) for name in numbers} if all(group) else {}
        )
        for state, group in groups.items()
    }


def _sum(rows: list[Params], name: str) -> Decimal:
    return sum((Decimal(str(row.get(name) or 0)) for row in rows), Decimal(0))
