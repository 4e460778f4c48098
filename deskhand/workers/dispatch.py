"""Launches a one-run worker for each run that waits for a browser, so that each run gets its own machine."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.activities.scheduling.queues import describe_queue

Launch = Callable[[Callable[[], None]], Awaitable[object]]
"""Runs `deskhand worker --once` somewhere until it ends, and calls back when that has printed `Ready.`."""
LOOK_SECONDS = 1
BACKLOG_AGE_SECONDS = 5
"""The server caches a queue's backlog count for this long."""
AFTER_A_FAILURE_SECONDS = 15
log = logging.getLogger(__name__)


async def dispatch(client: Client, queue: str, launch: Launch, most: int) -> NoReturn:
    """Polls the queue's backlog forever, and keeps at most `most` launched workers alive."""
    alive: set[asyncio.Task[None]] = set()
    starting: set[object] = set()

    async def work(worker: object) -> None:
        began = False

        def ready() -> None:
            nonlocal began
            began = True
            # The backlog still counts the run until its worker has taken it and the count is renewed.
            asyncio.get_running_loop().call_later(
                BACKLOG_AGE_SECONDS + 2 * LOOK_SECONDS, starting.discard, worker
            )

        (outcome,) = await asyncio.gather(launch(ready), return_exceptions=True)
        if not began:
            log.warning("A worker did not start: %r", outcome)
            await asyncio.sleep(AFTER_A_FAILURE_SECONDS)
            starting.discard(worker)

    while True:
        covered = len(starting)  # A count that is slow to come is as old as the question.
        try:
            waiting = (await describe_queue(client, queue)).backlog
        except RPCError as error:
            log.warning("Temporal does not tell the backlog: %s", error)
            waiting = 0
        for _ in range(min(waiting - covered, most - len(alive))):
            starting.add(worker := object())
            alive.add(task := asyncio.create_task(work(worker)))
            task.add_done_callback(alive.discard)
        await asyncio.sleep(LOOK_SECONDS)
