"""Starts a worker: it registers the workflows and activities of each of its roles on their task queues."""

import asyncio
import os
import socket
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.model_turns import ModelTurns, OutputChecks
from deskhand.activities.agent.notes import Notes
from deskhand.activities.batches import Batches
from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.probing import Probing
from deskhand.activities.browser.recordings import LastScreenshot
from deskhand.activities.browser.steps import LocalProofSteps, Steps
from deskhand.activities.failures import HEARTBEAT_SECONDS
from deskhand.activities.live.takeover import Takeovers
from deskhand.activities.mail.mailboxes import Mailboxes
from deskhand.activities.mail.notifications import Notifications
from deskhand.activities.records import Records
from deskhand.activities.scheduling.locks import Locks
from deskhand.activities.scheduling.newcomers import Newcomers
from deskhand.activities.scheduling.outages import Outages
from deskhand.activities.scheduling.site_limits import SiteLimits
from deskhand.activities.webhooks import Webhooks
from deskhand.activities.writes import Markers
from deskhand.browser.auth.manual_login import windowed_browser
from deskhand.browser.runtime.recycling import Lifespan
from deskhand.browser.runtime.slots import open_slots
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.runs.jobs import TASK_QUEUE, is_own_queue, lease_queue, model_queue
from deskhand.storage.store import Store
from deskhand.workers.background import worker_services
from deskhand.workers.priorities import promote_lease_holders, promote_newest_run
from deskhand.workers.spare_slots import SpareSlots
from deskhand.workers.upgrades import Upgrades
from deskhand.workflows.activity_calls import LONGEST_LEASE
from deskhand.workflows.agent.workflow import Agent
from deskhand.workflows.batch import Batch
from deskhand.workflows.notifications import Notification
from deskhand.workflows.run.workflow import Run
from deskhand.workflows.webhooks import Webhook

WORKFLOWS = (Run, Agent, Webhook, Notification, Batch)
ONCE_WAITS_SECONDS = 60
# Without this, the workflows of a killed worker wait ten seconds for it.
_STICKY = timedelta(seconds=1)
_MOST_WAITS = 20_000
"""Each run that waits for a lock or a turn has an activity, which is idle."""
Activities = list[Callable[..., Any]]


@dataclass(frozen=True)
class WorkerRoles:
    """What a worker takes: workflows (`runs`), leases and steps (`browsers`), model turns (`models`)."""

    runs: bool = True
    browsers: bool = True
    models: bool = True
    pool: str | None = None
    once: bool = False
    """The worker serves one lease and then ends."""


ALL_ROLES = WorkerRoles()


@asynccontextmanager
async def running_worker(
    settings: Settings,
    client: Client,
    *,
    task_queue: str = TASK_QUEUE,
    slots: int = 1,
    warm: bool = True,
    roles: WorkerRoles = ALL_ROLES,
    on_done: Callable[[], None] = lambda: None,
) -> AsyncIterator[str]:
    """Runs a worker, and yields the name of its private queue. Leaving the block drains the worker."""
    store, slots = Store(settings), settings.slots(slots)
    private_queue = f"{TASK_QUEUE}-{socket.gethostname()}-{uuid.uuid4().hex[:8]}"

    upgrades = Upgrades(client, store)

    def worker(queue: str, client: Client = client, name: str | None = None, **options: Any) -> Worker:
        beat = timedelta(seconds=HEARTBEAT_SECONDS / 2)
        return Worker(
            client,
            task_queue=queue,
            max_heartbeat_throttle_interval=beat,
            interceptors=[*services.interceptors, upgrades],
            identity=f"{name or os.getpid()}@{private_queue}",  # One process may have several.
            **options,
        )

    # The parts stop in reverse order, so new leases stop first while current runs continue.
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(
            worker_services(settings, client, store, private_queue, slots * roles.browsers, runs=roles.runs)
        )
        leases = None
        if roles.browsers:
            source = settings.browser_url or (windowed_browser if settings.headed else find_browser)(settings)
            lifespan = Lifespan(settings.browser_max_minutes, settings.browser_max_mb)
            opening = open_slots(source, slots, lifespan, warm=warm, headed=settings.headed)
            pool = await stack.enter_async_context(opening)
            leases = Leases(settings, client, store, pool, private_queue)
            await stack.enter_async_context(leases.screens.listening())
        proofs = LocalProofSteps(Steps(leases, store) if leases else None)
        turns: Activities = [ModelTurns(settings, store).model_turn]
        turns_apart = model_queue(task_queue) != task_queue
        if roles.runs:
            runs = worker(
                task_queue,
                workflows=WORKFLOWS,
                activities=_shared(settings, client, store, services.searchable)
                + turns
                + [proofs.proof_step],
                # The import rules and the replay tests do the sandbox's job, at no cost to each run.
                workflow_runner=UnsandboxedWorkflowRunner(),
                sticky_queue_schedule_to_start_timeout=_STICKY,
                # Further tasks would only queue inside this worker, where priorities do not apply, and time
                # out.
                max_concurrent_workflow_tasks=12 + slots if roles.browsers else 32,
                max_concurrent_activities=_MOST_WAITS,
                # An evicted run is replayed on its next task, so a long backlog costs no more memory.
                max_cached_workflows=40 + 4 * slots if roles.browsers else 500,
            )
            await stack.enter_async_context(runs)
            if not is_own_queue(task_queue):
                stack.callback(asyncio.create_task(promote_newest_run(client, task_queue)).cancel)
        if roles.models and turns_apart:
            grace = timedelta(seconds=0 if roles.browsers else settings.drain_seconds)
            models = worker(model_queue(task_queue), activities=turns, graceful_shutdown_timeout=grace)
            await stack.enter_async_context(models)
        if leases:
            await stack.enter_async_context(
                worker(private_queue, activities=_pinned(settings, leases, store))
            )
            takes_leases = partial(
                worker,
                browsers := lease_queue(task_queue, roles.pool),
                activities=[leases.hold],
                graceful_shutdown_timeout=LONGEST_LEASE,  # `Leases.drain` enforces the real limit.
            )
            lease_worker = await stack.enter_async_context(takes_leases(max_concurrent_activities=slots))
            # A spare has another identity, or its end would be taken for that of this whole worker.
            takes_one = partial(takes_leases, max_concurrent_activities=1, name="spare")
            spares = SpareSlots(
                client, store, leases, pool, browsers, takes_one, 0 if settings.browser_url else slots
            )
            stack.push_async_callback(spares.closed)
            if not is_own_queue(task_queue):
                stack.callback(
                    asyncio.create_task(promote_lease_holders(client, task_queue, leases.runs)).cancel
                )
            stack.push_async_callback(_drain, lease_worker, leases, settings.drain_seconds)
            if roles.once:
                serving = asyncio.create_task(_serve_once(lease_worker, leases))
                serving.add_done_callback(lambda _: on_done())
                stack.callback(serving.cancel)
            else:
                stack.callback(asyncio.create_task(spares.watch()).cancel)
        yield private_queue


def _shared(settings: Settings, client: Client, store: Store, searchable: bool) -> Activities:
    """Returns the activities that need no browser, which any worker with the `runs` role can take."""
    records = Records(settings, store, searchable=searchable)
    locks, batches = Locks(client, store), Batches(client, store)
    shared: Activities = [records.begin, records.save, records.finish, Markers(store).fence]
    shared += [Markers(store).count_released, Notes(store).note, OutputChecks().check_output]
    shared += [locks.try_lock, locks.wait_for_lock, SiteLimits(client, store).wait_for_turn]
    shared += [Outages(store).site_is_down, Outages(store).site_is_up]
    shared += [batches.batch_task, batches.watch_row, batches.drop_tasks, Newcomers(client).goes_ahead]
    shared += [Webhooks(settings).deliver_webhook, Notifications(settings, store).send_notice]
    mailboxes = Mailboxes(settings, client, store)
    shared += [mailboxes.mark_mailbox, mailboxes.wait_for_email]
    return shared


def _pinned(settings: Settings, leases: Leases, store: Store) -> Activities:
    """Returns the activities that use a leased browser, for the worker's private queue."""
    steps = Steps(leases, store)
    pinned: Activities = [
        steps.renew_login,
        steps.confirm_login,
        LastScreenshot(leases, store).last_screenshot,
    ]
    pinned += [steps.step, leases.release, AgentActions(steps, store).agent_action, Probing(steps).probe]
    pinned += [leases.keep]
    return [*pinned, Takeovers(leases).end_turn]


async def _drain(lease_worker: Worker, leases: Leases, seconds: float) -> None:
    await asyncio.gather(lease_worker.shutdown(), leases.drain(seconds))


async def _serve_once(lease_worker: Worker, leases: Leases) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(leases.used.wait(), ONCE_WAITS_SECONDS)
    await lease_worker.shutdown()
