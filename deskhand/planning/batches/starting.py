"""Starts the `Batch` workflow for a sheet's pending rows."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.batches.keys import PREVIEW, SheetRow
from deskhand.planning.batches.pending import Attach, RowComparison, describe_row, save_memory, store_tasks
from deskhand.planning.batches.sheet import Line, Sheet, sheet_key
from deskhand.planning.batches.state import BatchMemory, BatchState
from deskhand.playbooks.sheets.rows import listed
from deskhand.runs.jobs import Job, Record, RunRequest
from deskhand.storage.store import Store

_TASK_TIMEOUT = timedelta(seconds=10)


@dataclass(frozen=True)
class BatchRequest:
    """A request to run a playbook for each of a sheet's rows."""

    batch_id: str
    source: Path
    rows: Sequence[SheetRow]
    request: RunRequest
    limit: int | None
    parallel: int
    sheet: Sheet
    """The whole input, with the rows that are left out."""

    @property
    def workflow_id(self) -> str:
        return self.batch_id + PREVIEW * self.request.dry_run

    @property
    def fingerprint(self) -> str:
        return digest(sorted({row.run_id for row in self.rows}), self.limit)

    async def is_running(self, described: WorkflowExecutionDescription | None) -> bool:
        """Whether this batch is running already. Raise if it is running with other rows or another limit."""
        if not described or described.status != WorkflowExecutionStatus.RUNNING:
            return False
        if await described.memo_value("fingerprint", None) != self.fingerprint:
            raise DeskhandError(
                Code.KEY_CONFLICT,
                f"The batch {self.workflow_id} has not ended, and it began with other rows or another limit. "
                f"End it with `deskhand stop {self.workflow_id}`, or let it finish with "
                f"`deskhand watch {self.workflow_id}`. Then run this again.",
            )
        return True

    def describe_edits(self, found: RowComparison) -> str:
        """Describe the sent rows that are gone and the rows that are new, for a person to confirm."""
        gone = listed([f"{words} ({run_id})" for run_id, words in found.gone.items()])
        new = listed([f"row {row.number}: {describe_row(row)}" for row in found.new])
        return (
            f"These rows were sent before, and are gone from {self.source}:{gone}\n"
            f"These are new:{new}\nIf a new row is an edit of one that was sent, its job would be done twice."
        )

    def _sheet_to_store(self, found: RowComparison) -> bytes:
        rows, ran = {row.number: row for row in self.rows}, {row.number for row in found.skipped}
        turns = {row.number: turn for turn, row in enumerate(found.pending[: self.limit])}

        def planned(line: Line) -> Line:
            if not (row := rows.get(line.number)):
                return line
            place = {"ran_before": row.number in ran, "turn": turns.get(row.number)}
            return line.model_copy(update={"run_id": row.run_id, "repeats": row.repeats, **place})

        sheet = self.sheet.model_copy(update={"lines": [*map(planned, self.sheet.lines)]})
        return sheet.model_dump_json().encode()

    async def start(
        self,
        temporal: Client,
        store: Store,
        queue: str,
        memory: BatchMemory,
        found: RowComparison,
        attach: Attach,
    ) -> None:
        rows, request = found.pending[: self.limit], self.request
        pages = f"batches/{self.batch_id}/{secrets.token_hex(8)}"
        await store_tasks(store, pages, request, rows, found, self.source, attach)
        sending = () if request.dry_run else self.rows
        await save_memory(
            store, self.batch_id, memory, sending, RowComparison() if request.dry_run else found
        )
        job = Job(
            run_id=self.workflow_id,
            request=request,
            scope="interact",
            started_at=datetime.now(UTC),
            task_queue=queue,
        )
        stored = await asyncio.to_thread(self._sheet_to_store, found)
        await store.put(sheet_key(self.workflow_id, job.started_at), stored)
        # The result of the batch's last pass must not be read as that of this one.
        if (earlier := await store.intact_record(self.workflow_id)) and earlier.result.ended:
            queued = Result(run_id=self.workflow_id, status="queued", playbook=request.playbook)
            await store.save(Record(job=earlier.job, result=queued))
        try:
            await temporal.start_workflow(
                "Batch",
                BatchState(job=job, pages=pages, total=len(rows), parallel=self.parallel),
                id=self.workflow_id,
                task_queue=queue,
                task_timeout=_TASK_TIMEOUT,
                memo={"fingerprint": self.fingerprint},
                static_summary=f"{request.playbook} for {self.source.name}"[:200],
            )
        except WorkflowAlreadyStartedError:
            # Another caller started the batch first. If the rows are the same, both follow it.
            await self.is_running(await temporal.get_workflow_handle(self.workflow_id).describe())
