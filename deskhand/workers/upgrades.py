"""Carries over a run that an older release of Deskhand began, by resetting its workflow.

Its history cannot be replayed, since no older workflow code is kept. So the execution is reset to its
start, under the same id, and `Run` then goes on from the stored record and the markers.
"""

import asyncio
import logging
from datetime import UTC, datetime
from typing import Any

from temporalio import worker, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import ResetReapplyExcludeType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError

from deskhand.runs.decisions import Stop, stopped_by
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.store import Store
from deskhand.workflows.run.workflow import OutdatedExecution

_log = logging.getLogger(__name__)
_NOT_REAPPLIED = (
    ResetReapplyExcludeType.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL,
    ResetReapplyExcludeType.RESET_REAPPLY_EXCLUDE_TYPE_UPDATE,
)


def _is_not_outdated(record: logging.LogRecord) -> bool:
    """An outdated execution fails its task on purpose, and `Upgrades` logs what becomes of the run."""
    return not (record.exc_info and isinstance(record.exc_info[1], OutdatedExecution))


class Upgrades(worker.Interceptor):
    """A worker interceptor that resets an outdated execution when it next gets a task or a query."""

    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store, self._loop = client, store, asyncio.get_running_loop()
        self._under_way: dict[str, asyncio.Task[None]] = {}
        # Temporal logs a failed workflow task from the module that defines `WorkflowInstance`.
        logging.getLogger(worker.WorkflowInstance.__module__).addFilter(_is_not_outdated)

    def workflow_interceptor_class(self, input: object) -> type[worker.WorkflowInboundInterceptor]:
        upgrades = self

        class Inbound(worker.WorkflowInboundInterceptor):
            async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
                try:
                    return await super().execute_workflow(input)
                except OutdatedExecution:
                    info = workflow.info()
                    upgrades._loop.call_soon_threadsafe(upgrades._start, info.workflow_id, info.run_id)
                    raise

        return Inbound

    def _start(self, run_id: str, execution: str) -> None:
        if execution not in self._under_way:
            task = self._under_way[execution] = asyncio.create_task(self._try(run_id, execution))
            task.add_done_callback(lambda _: self._under_way.pop(execution))

    async def _try(self, run_id: str, execution: str) -> None:
        try:
            await self._carry_over(run_id, execution)
        except (RPCError, *STORE_TROUBLE) as error:  # The workflow task fails again, which retries this.
            _log.warning("The run %s could not be carried over from an older release yet: %s", run_id, error)

    async def _carry_over(self, run_id: str, execution: str) -> None:
        handle = self._client.get_workflow_handle(run_id, run_id=execution)
        if (await handle.describe()).status != WorkflowExecutionStatus.RUNNING:
            return
        first_task, cancel = 0, None
        async for event in handle.fetch_history_events():
            if event.HasField("workflow_task_completed_event_attributes"):
                first_task = first_task or event.event_id
            elif event.HasField("workflow_execution_cancel_requested_event_attributes"):
                cancel = event.workflow_execution_cancel_requested_event_attributes.cause
        if cancel is not None and (record := await self._store.intact_record(run_id)):
            await self._store.note_stop(record.job, Stop(by=stopped_by(cancel), at=datetime.now(UTC)))
        reset = ResetWorkflowExecutionRequest(
            namespace=self._client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=run_id, run_id=execution),
            reason="An older release of Deskhand began it.",
            workflow_task_finish_event_id=first_task,
            request_id=execution,  # With this id, two workers reset the same execution only once.
            reset_reapply_exclude_types=_NOT_REAPPLIED,
        )
        await self._client.workflow_service.reset_workflow_execution(reset)
        if cancel is not None:
            await self._client.get_workflow_handle(run_id).cancel(reason=cancel)
        _log.info("The run %s was carried over from an older release.", run_id)
