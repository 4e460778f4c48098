"""Reads the state of Temporal's task queues, to explain why a run is waiting."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import (
    PendingActivityState,
    PendingWorkflowTaskState,
    TaskQueueType,
    WorkerStatus,
)
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, ListWorkersRequest
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.common import Priority
from temporalio.service import RPCError

from deskhand.activities.scheduling.stalls import current_stall
from deskhand.core.results import Result, Status
from deskhand.runs.jobs import PriorityKey, is_own_queue, lease_queue, model_queue
from deskhand.storage.store import Store

LONG_BACKLOG = 8
NO_SLOT = "Waiting for a free browser."
_SILENCE = timedelta(seconds=75)
"""A worker counts as gone after this. An idle worker polls, and a full one reports, once a minute."""
_ANSWER = timedelta(seconds=3)
_BURST_SECONDS = 1
_SCHEDULED = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
_TASK_SCHEDULED = PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
_EVENTS_OF_A_START = 2
_OVERDUE = timedelta(seconds=15)
"""A workflow task that has waited this long is not merely between two steps."""
_UNKNOWN = "Neither a worker nor Temporal said in time how the run stands."
_UNTAKEN = "No worker has it yet: they are busy, or have just gone."
_FAILING = (
    "A worker failed at it, and it is tried again. If this lasts, see the workers' logs: "
    "one may lack a key of DESKHAND_PAYLOAD_KEYS, or run an older version."
)
_last_start = float("-inf")


@dataclass(frozen=True)
class QueueStats:
    backlog: int
    """The server's estimate of the number of waiting tasks."""
    pollers: frozenset[str]


async def describe_queue(client: Client, name: str, *, workflows: bool = False) -> QueueStats:
    kind = TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW if workflows else TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=name), task_queue_type=kind, report_stats=True
    )
    described = await client.workflow_service.describe_task_queue(request, timeout=_ANSWER)
    pollers = (
        each.identity for each in described.pollers if _is_recent(each.last_access_time.ToDatetime(UTC))
    )
    return QueueStats(described.stats.approximate_backlog_count, frozenset(pollers))


def _is_recent(moment: datetime) -> bool:
    return datetime.now(UTC) - moment < _SILENCE


async def _has_worker(client: Client, name: str, pollers: frozenset[str]) -> bool:
    """Whether a live worker serves the queue.

    Pollers alone mislead: a full worker does not poll, and one that has ended stays listed for minutes.
    Worker heartbeats, which newer servers have, correct both.
    """
    request = ListWorkersRequest(namespace=client.namespace, query=f'TaskQueue="{name}"')
    with suppress(RPCError):
        listed = await client.workflow_service.list_workers(request, timeout=_ANSWER)
        for beat in (each.worker_heartbeat for each in listed.workers_info):
            if beat.status != WorkerStatus.WORKER_STATUS_RUNNING:
                pollers -= {beat.worker_identity}
            elif _is_recent(beat.heartbeat_time.ToDatetime(UTC)):
                return True
    return bool(pollers)


def status_of(run: WorkflowExecutionDescription) -> Status:
    """Returns "queued" or "running" for an open run that waits for no person.

    Its record cannot tell which.
    """
    in_line = any(
        each.activity_type.name in ("wait_for_lock", "wait_for_turn")
        or (each.activity_type.name, each.state) == ("lease", _SCHEDULED)
        for each in run.raw_description.pending_activities
    )
    return "queued" if in_line else "running"


def priority_of_start() -> Priority:
    """Gives a start a higher priority unless this process started another run just before it."""
    global _last_start
    pause, _last_start = time.monotonic() - _last_start, time.monotonic()
    return Priority(int(PriorityKey.ALONE)) if pause > _BURST_SECONDS else Priority.default


async def with_waiting_reason(
    client: Client, run_id: str, answer: object, stored: Result | None = None, store: Store | None = None
) -> Result:
    """Returns an open run's result, as `queued` with the reason if it is waiting for a worker.

    `answer` is the result of querying the run's workflow, if a worker answered the query.
    """
    live = answer if isinstance(answer, Result) else None
    result = live or stored or Result(run_id=run_id, status="queued", summary=_UNKNOWN)
    if result.status in ("queued", "running"):
        with suppress(RPCError):
            run = await client.get_workflow_handle(run_id).describe(rpc_timeout=_ANSWER)
            result = live or stored or _unanswered(run)
            why = None if live else await _for_workflow(client, run)
            if why := why or await _for_activity(client, run, store):
                return result.model_copy(update={"status": "queued", "summary": why})
    return result


def _unanswered(run: WorkflowExecutionDescription) -> Result:
    """What Temporal alone shows of a run. A query goes unanswered also when the run's worker is only slow."""
    task = run.raw_description.pending_workflow_task
    waited = datetime.now(UTC) - task.scheduled_time.ToDatetime(UTC)
    is_new = run.history_length <= _EVENTS_OF_A_START
    if task.state == _TASK_SCHEDULED and (is_new or waited > _OVERDUE):
        return Result(run_id=run.id, status="queued", summary=_UNTAKEN)
    if status_of(run) == "queued":
        return Result(
            run_id=run.id, status="queued", summary="Waiting for a free browser, a lock or its turn."
        )
    return Result(run_id=run.id, status="running", summary="Its worker is slow to say how far it has come.")


async def _for_workflow(client: Client, run: WorkflowExecutionDescription) -> str | None:
    name = run.task_queue
    if run.close_time:
        return None
    if await _has_worker(client, name, (await describe_queue(client, name, workflows=True)).pollers):
        # A task also times out on a busy worker, but seldom twice.
        return _FAILING if run.raw_description.pending_workflow_task.attempt > 2 else None
    if is_own_queue(name):
        return f"No worker has it. Let it go on with: deskhand watch {run.id}"
    return f'No worker polls the task queue "{name}". Start one with: deskhand worker'


async def _for_activity(client: Client, run: WorkflowExecutionDescription, store: Store | None) -> str | None:
    browsers = lease_queue(run.task_queue)
    for pending in run.raw_description.pending_activities:
        name = pending.activity_options.task_queue.name
        if pending.state != _SCHEDULED or is_own_queue(name):
            continue
        if name == model_queue(run.task_queue):
            who, options = "with the role models", " --role models"
        elif name == browsers:
            who, options = "with browsers", ""
        elif name.startswith(f"{browsers}-"):
            pool = name.removeprefix(f"{browsers}-")
            who, options = f'of the pool "{pool}"', f" --pool {pool}"
        else:
            continue
        queue = await describe_queue(client, name)
        if not await _has_worker(client, name, queue.pollers):
            return f"No worker {who} is up. Start one with: deskhand worker{options}"
        if store and (stall := await current_stall(store, name)):
            return f"{NO_SLOT} {stall.reason}"
        if name.startswith(browsers) and queue.backlog > 1:
            return f"Waiting for a free browser, as are about {queue.backlog - 1:,} other runs."
    return None
