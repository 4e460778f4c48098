"""Lets two kinds of run pass a backlog of workflow tasks, such as thousands of starts at once leave.

One is the newest run, which no worker has seen yet. The other holds a browser, which is idle while it waits.
Neither can ask for itself, and an older server, which cannot change a priority, keeps the order.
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

from deskhand.activities.scheduling.queues import LONG_LINE, look_at
from deskhand.runs.jobs import PriorityKey

Execution = tuple[str, str | None]
"""A workflow's id and its run's."""
LOOK_SECONDS = 1
_QUIET_SECONDS = 0.25
_ANSWER = timedelta(seconds=3)


async def usher_newest(client: Client, task_queue: str) -> NoReturn:
    query = f"WorkflowType = 'Run' AND TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
    last = done = None
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(RPCError):
            while await _is_backed_up(client, task_queue):
                async for run in client.list_workflows(query, limit=1, page_size=1, rpc_timeout=_ANSWER):
                    # While starts keep coming, each is the newest for a moment.
                    if run.run_id == last != done:
                        described = await client.get_workflow_handle(run.id, run_id=last).describe()
                        if not described.raw_info.priority.priority_key:  # Otherwise its caller has chosen.
                            await _promote(client, (run.id, last), PriorityKey.ALONE)
                        done = last
                    last = run.run_id
                await asyncio.sleep(_QUIET_SECONDS)


async def usher_holders(client: Client, task_queue: str, holders: Callable[[], set[Execution]]) -> NoReturn:
    promoted: set[Execution] = set()
    while True:
        before = holders()
        await asyncio.sleep(LOOK_SECONDS)
        lasting = before & holders()
        promoted &= lasting
        with suppress(RPCError):
            if lasting - promoted and await _is_backed_up(client, task_queue):
                due, promoted = lasting - promoted, lasting
                await asyncio.gather(*(_promote(client, run, PriorityKey.FIRST) for run in due))


async def _is_backed_up(client: Client, task_queue: str) -> bool:
    return (await look_at(client, task_queue, workflows=True)).backlog >= LONG_LINE


async def _promote(client: Client, run: Execution, rank: PriorityKey) -> None:
    request = UpdateWorkflowExecutionOptionsRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=run[0], run_id=run[1] or ""),
        workflow_execution_options=WorkflowExecutionOptions(priority=Priority(priority_key=rank)),
        update_mask=FieldMask(paths=["priority.priority_key"]),
    )
    with suppress(RPCError):  # It may have ended.
        await client.workflow_service.update_workflow_execution_options(request, timeout=_ANSWER)
