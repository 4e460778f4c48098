"""Lets the newest run pass a backlog of workflow tasks, such as thousands of starts at once leave.

The run cannot ask for that itself, since no worker has seen it yet.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from google.protobuf.field_mask_pb2 import FieldMask
from temporalio.api.common.v1 import Priority, WorkflowExecution
from temporalio.api.workflow.v1 import WorkflowExecutionOptions
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionOptionsRequest
from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.jobs import Rank
from deskhand.queues import LONG_LINE, look_at

LOOK_SECONDS = 1
_ANSWER = timedelta(seconds=3)


async def usher(client: Client, task_queue: str) -> NoReturn:
    query = f"WorkflowType = 'Run' AND TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
    seen = None
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(RPCError):  # An older server cannot change a priority, and keeps the order.
            if (await look_at(client, task_queue, workflows=True)).backlog < LONG_LINE:
                continue
            async for run in client.list_workflows(query, limit=1, page_size=1, rpc_timeout=_ANSWER):
                if run.run_id != seen and not run.parent_id:
                    seen = run.run_id
                    await _let_pass(client, WorkflowExecution(workflow_id=run.id, run_id=run.run_id))


async def _let_pass(client: Client, run: WorkflowExecution) -> None:
    described = await client.get_workflow_handle(run.workflow_id, run_id=run.run_id).describe()
    if described.raw_description.workflow_execution_info.priority.priority_key:
        return  # Its caller has chosen.
    request = UpdateWorkflowExecutionOptionsRequest(
        namespace=client.namespace,
        workflow_execution=run,
        workflow_execution_options=WorkflowExecutionOptions(priority=Priority(priority_key=Rank.ALONE)),
        update_mask=FieldMask(paths=["priority.priority_key"]),
    )
    await client.workflow_service.update_workflow_execution_options(request, timeout=_ANSWER)
