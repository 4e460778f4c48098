"""The Batch workflow's activities: reading a row, watching a row's run, and deleting the stored rows."""

from datetime import timedelta
from functools import partial

from pydantic_core import from_json
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import final_errors
from deskhand.activities.scheduling.outages import Outages, outage_name, waiting_for
from deskhand.activities.scheduling.waiting import Lines, Round
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.batches.state import PAGE_ROWS, RowStatus, Task, TaskCall, page_key
from deskhand.storage.store import Store


class WatchCall(Round):
    """The input of the activity that waits for a row's run to end."""

    run_id: str
    or_waiting: bool
    """True if the activity also returns when the run waits for a person, or its site goes down or up."""
    or_locked: bool = False
    site_is_down: bool = False
    """What the batch knows of the site."""


class Batches:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store, self._lines = client, store, Lines()

    @activity.defn
    @final_errors
    async def batch_task(self, call: TaskCall) -> Task:
        """Reads one row. A row that an earlier run still stands for gets that run's params."""
        if (page := await self._store.get(page_key(call.pages, call.index))) is None:
            message = "Its rows are not in the worker's store. Callers and workers must share DESKHAND_STORE."
            raise DeskhandError(Code.INVALID_INPUT, message)
        task = Task.model_validate(from_json(page)[call.index % PAGE_ROWS])
        record = await self._store.intact_record(task.run_id)
        if not record or record.frees_its_row:
            return task
        # The same row may be spelled differently (12.5, 12.50, a new default), which Run would treat as
        # different input.
        return task.model_copy(update={"params": record.job.plan.params})

    @activity.defn
    @final_errors
    async def watch_row(self, call: WatchCall) -> RowStatus | None:
        """Returns once the row's run has ended or, if asked, waits or has found its site down or up."""
        return await self._lines.wait(call.run_id, call, partial(self._look_at_row, call))

    async def _look_at_row(self, call: WatchCall) -> RowStatus | None:
        handle = self._client.get_workflow_handle(call.run_id)
        try:
            described = await handle.describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            described = None
        record = await self._store.intact_record(call.run_id)
        if not described or described.status != WorkflowExecutionStatus.RUNNING:
            ended = record and record.result.ended
            return RowStatus.of(record.result) if record and ended else RowStatus(status="needs_review")
        if call.or_waiting and record and record.result.waiting:
            return RowStatus.of(record.result)
        pending = (each.activity_type.name for each in described.raw_description.pending_activities)
        if call.or_locked and "wait_for_lock" in pending:
            live = await handle.query("result", 0, result_type=Result, rpc_timeout=timedelta(seconds=3))
            if live.status == "queued":
                return RowStatus.of(live)
        if call.or_waiting and record and record.job.request.outage_minutes and record.job.request.plan:
            down = await Outages(self._store).current(outage_name(record.job.plan.site))
            if down and not call.site_is_down:
                note = waiting_for(record.job, down.cause)
                return RowStatus(status="running", note=note, waits_for_site=True)
            if call.site_is_down and not down:
                return RowStatus(status="running")
        return None

    @activity.defn
    @final_errors
    async def drop_tasks(self, pages: str) -> None:
        """Deletes the stored rows of a batch that has ended."""
        for name in await self._store.names(pages):
            await self._store.delete(f"{pages}/{name}")
