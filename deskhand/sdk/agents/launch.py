"""Starts, follows and stops one run of a CodeAgent or ComputerAgent.

The Temporal client, and the worker if there is no other, run in their own thread. So a caller that blocks its
event loop does not lose its browser.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.worker import Worker

from deskhand.activities.agent.messages import Note
from deskhand.activities.agent.notes import Notes
from deskhand.activities.failures import HEARTBEAT_SECONDS
from deskhand.core.base_model import digest
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.runs.jobs import TASK_QUEUE, RunRequest
from deskhand.storage.store import Store
from deskhand.workers.background import worker_services
from deskhand.workers.hosting import Host, hosting
from deskhand.workflows.client.runs import Handle

POLL_SECONDS = 0.05
STOP_SECONDS = 120
"""How long to wait for a run that was told to stop. The run first finishes a write that is under way."""
log = logging.getLogger(__name__)


def caller_queue(run_id: str) -> str:
    """Returns the task queue for the caller's activities.

    The name depends only on the run's id, so a restarted program resumes its run.
    """
    return f"{TASK_QUEUE}-caller-{digest(run_id)[:16]}"


@cache
def _silence_temporal_logs() -> None:
    """Stops Temporal's core from printing routine retries, unless the program has its own runtime."""
    with suppress(RuntimeError):
        Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off"))))


class Launch:
    """One run in a background thread, with a worker for the caller's activities."""

    def __init__(
        self, settings: Settings, run_id: str, request: RunRequest, activities: Sequence[Callable[..., Any]]
    ) -> None:
        self._settings, self._run_id, self._request, self._activities = settings, run_id, request, activities
        self._notes = Notes(Store(settings))
        self._stop: Future[None] = Future()
        self._started = False
        self.url = ""
        """The address of the agent's page, as of the last note that was read."""
        self._last_question: str | None = None
        self._task = asyncio.create_task(self._in_thread())

    @property
    def ending(self) -> bool:
        return self._task.done() or self._stop.done()

    async def notes(self) -> AsyncIterator[Note]:
        """Yields the agent's progress notes from the store, in order, until the run ends."""
        number = 1
        while True:
            ended = self._task.done()
            while self._started and (note := await self._notes.read(self._run_id, number)):
                number, self.url = number + 1, note.url or self.url
                yield note
            if ended:
                return
            await asyncio.wait([self._task], timeout=POLL_SECONDS)

    async def result(self) -> Result:
        return await asyncio.shield(self._task)

    async def close(self) -> Result | None:
        """Stops the run, unless it has ended, and waits for its thread to finish."""
        if not self._stop.done():
            self._stop.set_result(None)
        await asyncio.wait([self._task])
        return None if self._task.cancelled() or self._task.exception() else self._task.result()

    async def _in_thread(self) -> Result:
        thread = ThreadPoolExecutor(1, thread_name_prefix="deskhand")
        ended = asyncio.wrap_future(thread.submit(contextvars.copy_context().run, asyncio.run, self._drive()))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(ended)
        except asyncio.CancelledError:  # The program is ending.
            if not self._stop.done():
                self._stop.set_result(None)
            await asyncio.wait([ended])
            raise

    async def _drive(self) -> Result:
        _silence_temporal_logs()
        async with hosting(self._settings) as host:
            runs, run_id = host.runs, self._run_id
            if recorded := await runs.store.result_for(run_id, self._request):
                self._started = True
                return recorded
            if not await runs.queue_of(run_id):
                await self._notes.clear(run_id)  # A run with this key may have failed before it wrote.
            queue = await host.queue_for(run_id)
            await host.work_on(queue)
            watched = worker_services(
                self._settings, runs.temporal, runs.store, caller_queue(run_id), 0, runs=False
            )
            watch = await host.stack.enter_async_context(watched)
            async with Worker(
                runs.temporal,
                task_queue=caller_queue(run_id),
                activities=self._activities,
                interceptors=watch.interceptors,
                max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS / 2),
            ):
                if self._stop.done():
                    return Result(run_id=run_id, status="stopped", summary="It was stopped before it began.")
                handle = await runs.start(run_id, self._request, queue)
                self._started = True
                return await self._follow(host, handle)

    async def _follow(self, host: Host, handle: Handle) -> Result:
        following = asyncio.create_task(host.runs.follow(handle, self._log_question))
        either: list[asyncio.Future[Any]] = [following, asyncio.wrap_future(self._stop)]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not following.done():
            await host.runs.stop(handle.id)
        return await asyncio.wait_for(following, STOP_SECONDS)

    def _log_question(self, result: Result) -> None:
        question = result.waiting.question if result.waiting else None
        if question and question != self._last_question:
            log.warning("%s Answer with: deskhand approve %s (or deny)", question, result.run_id)
        self._last_question = question
