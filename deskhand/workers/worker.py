"""A worker: workflows, model turns, and leases with the steps pinned to its browsers. Each is a role."""

import asyncio
import os
import socket
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.model_turns import ModelTurns, Outputs
from deskhand.activities.agent.notes import Notes
from deskhand.activities.batches import Batches
from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.probing import Probing
from deskhand.activities.browser.recordings import LastScreenshot
from deskhand.activities.browser.steps import LocalProofSteps, Steps
from deskhand.activities.failures import HEARTBEAT_SECONDS
from deskhand.activities.logins.renewal import Logins
from deskhand.activities.markers import Markers
from deskhand.activities.records import Records
from deskhand.activities.scheduling.locks import Locks
from deskhand.activities.scheduling.newcomers import Newcomers
from deskhand.activities.scheduling.site_limits import SiteLimits
from deskhand.activities.webhooks import Webhooks
from deskhand.browser.auth.manual_login import windowed_browser
from deskhand.browser.runtime.recycling import Lifespan
from deskhand.browser.runtime.slots import open_slots
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.runs.jobs import TASK_QUEUE, is_own_queue, lease_queue, model_queue
from deskhand.storage.store import Store
from deskhand.workers.background import watching
from deskhand.workers.priorities import promote_lease_holders, promote_newest_run
from deskhand.workers.upgrades import Upgrades
from deskhand.workflows.activity_calls import LONGEST_LEASE
from deskhand.workflows.agent.workflow import Agent
from deskhand.workflows.batch import Batch
from deskhand.workflows.run.workflow import Run
from deskhand.workflows.webhooks import Webhook

WORKFLOWS = (Run, Agent, Webhook, Batch)
ONCE_WAITS_SECONDS = 60
# Without this, the workflows of a killed worker wait ten seconds for it.
_STICKY = timedelta(seconds=1)
Activities = list[Callable[..., Any]]


@dataclass(frozen=True)
class WorkerRoles:
    runs: bool = True
    browsers: bool = True
    models: bool = True
    pool: str | None = None
    once: bool = False
    """It holds one browser for one run, and is then done."""


ALL_ROLES = WorkerRoles()


@asynccontextmanager
async def running_worker(
    settings: Settings,
    client: Client,
    *,
    task_queue: str = TASK_QUEUE,
    slots: int = 1,
    warm: bool = True,
    duties: WorkerRoles = ALL_ROLES,
    on_done: Callable[[], None] = lambda: None,
) -> AsyncIterator[str]:
    """Gives the name of the worker's private queue. Leaving the block drains the worker."""
    store, slots = Store(settings), settings.slots(slots)
    private_queue = f"{TASK_QUEUE}-{socket.gethostname()}-{uuid.uuid4().hex[:8]}"

    upgrades = Upgrades(client, store)

    def worker(queue: str, **options: Any) -> Worker:
        beat = timedelta(seconds=HEARTBEAT_SECONDS / 2)
        return Worker(
            client,
            task_queue=queue,
            max_heartbeat_throttle_interval=beat,
            interceptors=[*watch.interceptors, upgrades],
            identity=f"{os.getpid()}@{private_queue}",  # One process may have several.
            **options,
        )

    # They end in the opposite order: no new leases first, while the runs that hold one go on.
    async with AsyncExitStack() as stack:
        watch = await stack.enter_async_context(
            watching(settings, client, store, private_queue, slots * duties.browsers, runs=duties.runs)
        )
        leases = None
        if duties.browsers:
            source = settings.browser_url or (windowed_browser if settings.headed else find_browser)(settings)
            lifespan = Lifespan(settings.browser_max_minutes, settings.browser_max_mb)
            opening = open_slots(source, slots, lifespan, warm=warm, headed=settings.headed)
            leases = Leases(settings, client, store, await stack.enter_async_context(opening), private_queue)
        proofs = LocalProofSteps(Steps(leases, store) if leases else None)
        turns: Activities = [ModelTurns(settings, store).model_turn]
        turns_apart = model_queue(task_queue) != task_queue
        if duties.runs:
            runs = worker(
                task_queue,
                workflows=WORKFLOWS,
                activities=_shared(settings, client, store, watch.searchable) + turns + [proofs.proof_step],
                # The import rules and the replay tests do the sandbox's job, at no cost to each run.
                workflow_runner=UnsandboxedWorkflowRunner(),
                sticky_queue_schedule_to_start_timeout=_STICKY,
                # More tasks would only wait here, where no priority counts, until they time out.
                max_concurrent_workflow_tasks=12 + slots if duties.browsers else 32,
                # A run that drops out is replayed when it next moves, so a long line costs no more memory.
                max_cached_workflows=40 + 4 * slots if duties.browsers else 500,
            )
            await stack.enter_async_context(runs)
            if not is_own_queue(task_queue):
                stack.callback(asyncio.create_task(promote_newest_run(client, task_queue)).cancel)
        if duties.models and turns_apart:
            grace = timedelta(seconds=0 if duties.browsers else settings.drain_seconds)
            models = worker(model_queue(task_queue), activities=turns, graceful_shutdown_timeout=grace)
            await stack.enter_async_context(models)
        if leases:
            await stack.enter_async_context(
                worker(private_queue, activities=_pinned(settings, leases, store))
            )
            lessor = worker(
                lease_queue(task_queue, duties.pool),
                activities=[leases.hold],
                max_concurrent_activities=slots,
                graceful_shutdown_timeout=LONGEST_LEASE,  # `Leases.drain` keeps the time.
            )
            await stack.enter_async_context(lessor)
            if not is_own_queue(task_queue):
                stack.callback(
                    asyncio.create_task(promote_lease_holders(client, task_queue, leases.runs)).cancel
                )
            stack.push_async_callback(_drain, lessor, leases, settings.drain_seconds)
            if duties.once:
                serving = asyncio.create_task(_serve_once(lessor, leases))
                serving.add_done_callback(lambda _: on_done())
                stack.callback(serving.cancel)
        yield private_queue


def _shared(settings: Settings, client: Client, store: Store, searchable: bool) -> Activities:
    records = Records(settings, store, searchable=searchable)
    locks, batches = Locks(client, store), Batches(client, store)
    shared: Activities = [records.begin, records.save, records.finish, Markers(store).fence]
    shared += [Notes(store).note, Outputs().check_output]
    shared += [locks.try_lock, locks.wait_for_lock, SiteLimits(client, store).wait_for_turn]
    shared += [batches.batch_task, batches.watch_row, batches.drop_tasks, Newcomers(client).goes_ahead]
    shared += [Webhooks(settings).deliver_webhook]
    return shared


def _pinned(settings: Settings, leases: Leases, store: Store) -> Activities:
    steps = Steps(leases, store)
    logins = Logins(leases, steps)
    pinned: Activities = [
        logins.renew_login,
        logins.confirm_login,
        LastScreenshot(leases, store).last_screenshot,
    ]
    pinned += [steps.step, leases.release, AgentActions(steps, store).agent_action, Probing(steps).probe]
    return pinned


async def _drain(lessor: Worker, leases: Leases, seconds: float) -> None:
    await asyncio.gather(lessor.shutdown(), leases.drain(seconds))


async def _serve_once(lessor: Worker, leases: Leases) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(leases.used.wait(), ONCE_WAITS_SECONDS)
    await lessor.shutdown()
