"""The Batch workflow's activities: reading a row, watching a row's run, and deleting the stored rows."""

from datetime import timedelta

from pydantic_core import from_json
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import final_errors
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.batches.state import PAGE_ROWS, RowStatus, Task, TaskCall, WatchCall, page_key
from deskhand.storage.store import Store, run_folder


class Batches:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store

    @activity.defn
    @final_errors
    async def batch_task(self, call: TaskCall) -> Task:
        """Reads one row, and clears any earlier record of its run that must not block a rerun."""
        if (page := await self._store.get(page_key(call.pages, call.index))) is None:
            message = "Its rows are not in the worker's store. Callers and workers must share DESKHAND_STORE."
            raise DeskhandError(Code.INVALID_INPUT, message)
        task = Task.model_validate(from_json(page)[call.index % PAGE_ROWS])
        if not (record := await self._store.record(task.run_id)):
            return task
        # The same row may be spelled differently (12.5, 12.50, a new default), which Run would treat as
        # different input.
        if record.frees_its_key or (record.result.ended and record.job.request.dry_run):
            key = f"{run_folder(task.run_id)}/record.json"
            if any(decision.verdict == "denied" for decision in record.result.decisions):
                # With no plan the record claims no key, and the new run still finds the denial in it.
                request = record.job.request.model_copy(update={"plan": None})
                unplanned = record.model_copy(
                    update={"job": record.job.model_copy(update={"request": request})}
                )
                await self._store.put(key, unplanned.model_dump_json().encode())
            else:
                await self._store.delete(key)
            return task
        return task.model_copy(update={"params": record.job.plan.params})

    @activity.defn
    @final_errors
    async def watch_row(self, call: WatchCall) -> RowStatus:
        """Returns once the row's run has ended or, if asked, waits.

        Until then the activity fails and Temporal retries it, which adds nothing to the history.
        """
        handle = self._client.get_workflow_handle(call.run_id)
        try:
            running = (await handle.describe()).status == WorkflowExecutionStatus.RUNNING
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            running = False
        record = await self._store.record(call.run_id)
        if not running:
            ended = record and record.result.ended
            return RowStatus.of(record.result) if record and ended else RowStatus(status="needs_review")
        if call.or_waiting and record and record.result.waiting:
            return RowStatus.of(record.result)
        if call.or_locked:
            live = await handle.query("result", 0, result_type=Result, rpc_timeout=timedelta(seconds=3))
            if live.status == "queued" and "lock" in live.summary:
                return RowStatus.of(live)
        raise ApplicationError(
            "The row is running.", type="running", category=ApplicationErrorCategory.BENIGN
        )

    @activity.defn
    @final_errors
    async def drop_tasks(self, pages: str) -> None:
        """Deletes the stored rows of a batch that has ended."""
        for name in await self._store.names(pages):
            await self._store.delete(f"{pages}/{name}")
