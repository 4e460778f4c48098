"""Raises the Temporal priority of two kinds of run while workflow tasks are backed up.

One is the newest run, which would otherwise wait behind a burst of starts. The other is a run that holds a
browser, which is idle while the run waits. A run cannot do this itself, because it needs a workflow task to
act. On a server too old to change a priority, the order stays as it is.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from google.protobuf.field_mask_pb2 import FieldMask
from temporalio.api.common.v1 import Priority, WorkflowExecution
from temporalio.api.workflow.v1 import WorkflowExecutionOptions
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionOptionsRequest
from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.activities.scheduling.queues import LONG_BACKLOG, describe_queue
from deskhand.runs.jobs import PriorityKey

Execution = tuple[str, str | None]
"""A workflow id and a Temporal run id."""
_POLL_SECONDS = 1
_QUIET_SECONDS = 0.25
_RPC_TIMEOUT = timedelta(seconds=3)


async def promote_newest_run(client: Client, task_queue: str) -> NoReturn:
    """During a backlog, promotes the newest run once no other has started for a moment."""
    query = f"WorkflowType = 'Run' AND TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
    newest = promoted = None
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(RPCError):
            while await _is_backed_up(client, task_queue):
                async for run in client.list_workflows(query, limit=1, page_size=1, rpc_timeout=_RPC_TIMEOUT):
                    # Only a run that is the newest twice in a row came after the burst.
                    if run.run_id == newest != promoted:
                        described = await client.get_workflow_handle(run.id, run_id=newest).describe()
                        if not described.raw_info.priority.priority_key:  # A caller's own priority is kept.
                            await _promote(client, (run.id, newest), PriorityKey.ALONE)
                        promoted = newest
                    newest = run.run_id
                await asyncio.sleep(_QUIET_SECONDS)


async def promote_lease_holders(
    client: Client, task_queue: str, holders: Callable[[], set[Execution]]
) -> NoReturn:
    """During a backlog, promotes each run that has held a browser here from one poll to the next."""
    promoted: set[Execution] = set()
    while True:
        before = holders()
        await asyncio.sleep(_POLL_SECONDS)
        holding = before & holders()
        promoted &= holding
        with suppress(RPCError):
            if holding - promoted and await _is_backed_up(client, task_queue):
                due, promoted = holding - promoted, holding
                await asyncio.gather(*(_promote(client, run, PriorityKey.FIRST) for run in due))


async def _is_backed_up(client: Client, task_queue: str) -> bool:
    return (await describe_queue(client, task_queue, workflows=True)).backlog >= LONG_BACKLOG


async def _promote(client: Client, run: Execution, priority: PriorityKey) -> None:
    request = UpdateWorkflowExecutionOptionsRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=run[0], run_id=run[1] or ""),
        workflow_execution_options=WorkflowExecutionOptions(priority=Priority(priority_key=priority)),
        update_mask=FieldMask(paths=["priority.priority_key"]),
    )
    with suppress(RPCError):  # The run may have ended.
        await client.workflow_service.update_workflow_execution_options(request, timeout=_RPC_TIMEOUT)
