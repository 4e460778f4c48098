"""A worker: workflows and model turns from the shared queue, leases, and the steps pinned to its browsers."""

import socket
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from deskhand.activities.agent import AgentActions
from deskhand.activities.batches import Batches
from deskhand.activities.failures import HEARTBEAT_SECONDS
from deskhand.activities.leases import Leases
from deskhand.activities.locks import Locks
from deskhand.activities.logins import Logins
from deskhand.activities.model import ModelTurns, check_output
from deskhand.activities.records import Records
from deskhand.activities.steps import Steps
from deskhand.browser.by_hand import windowed_browser
from deskhand.browser.slots import open_slots
from deskhand.jobs import TASK_QUEUE, lease_queue
from deskhand.programs import find_browser
from deskhand.settings import Settings
from deskhand.store import Store
from deskhand.workflows.agent import Agent
from deskhand.workflows.batch import Batch
from deskhand.workflows.run import Run

WORKFLOWS = (Run, Agent, Batch)
DRAIN = timedelta(seconds=30)
"""How long the runs that hold a browser get to finish when the worker is told to end."""
# Without this, the workflows of a killed worker wait ten seconds for it.
_STICKY = timedelta(seconds=1)


@asynccontextmanager
async def running_worker(
    settings: Settings, client: Client, *, task_queue: str = TASK_QUEUE, slots: int = 1, warm: bool = True
) -> AsyncIterator[str]:
    """Gives the name of the worker's private queue."""
    store = Store(settings)
    private_queue = f"{TASK_QUEUE}-{socket.gethostname()}-{uuid.uuid4().hex[:8]}"

    def worker(queue: str, **options: Any) -> Worker:
        beat = timedelta(seconds=HEARTBEAT_SECONDS / 2)
        return Worker(client, task_queue=queue, max_heartbeat_throttle_interval=beat, **options)

    source = settings.browser_url or (windowed_browser if settings.headed else find_browser)(settings)
    slots = settings.slots(slots)
    async with (
        open_slots(source, slots, warm=warm, headed=settings.headed) as browsers,
        AsyncExitStack() as stack,
    ):
        records, locks = Records(settings, store), Locks(client, store)
        leases = Leases(settings, client, store, browsers, private_queue)
        steps = Steps(leases, store)
        shared = [records.begin, records.save, records.finish, records.remember_writes, records.recall_writes]
        shared += [check_output, locks.try_lock, locks.wait_for_lock, ModelTurns(settings, store).model_turn]
        shared += [leases.turns.wait_for_turn]
        logins = Logins(leases, steps)
        batches = Batches(client, store)
        shared += [batches.batch_task, batches.watch_row, batches.drop_tasks]
        pinned: list[Callable[..., Any]] = [logins.renew_login, logins.confirm_login]
        pinned += [steps.step, leases.release, AgentActions(steps, store).agent_action]
        # They end in the opposite order: no new leases first, while the runs that hold one go on.
        for each in (
            worker(
                task_queue,
                workflows=WORKFLOWS,
                activities=shared,
                # The import rules and the replay tests do the sandbox's job, at no cost to each run.
                workflow_runner=UnsandboxedWorkflowRunner(),
                sticky_queue_schedule_to_start_timeout=_STICKY,
            ),
            worker(private_queue, activities=pinned),
            worker(
                lease_queue(task_queue),
                activities=[leases.hold],
                max_concurrent_activities=slots,
                graceful_shutdown_timeout=DRAIN,
            ),
        ):
            await stack.enter_async_context(each)
        yield private_queue
