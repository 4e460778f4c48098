"""Keeps a slot for work while runs that wait for a person hold all of a worker's browsers.

It acts only when another run wants a browser. It first asks the holders whose page can be loaded again to
give theirs back, and then opens a spare slot.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from temporalio.client import Client
from temporalio.service import RPCError, ServiceClient
from temporalio.worker import Worker

from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.scheduling.queues import describe_queue
from deskhand.activities.scheduling.stalls import note_stall
from deskhand.browser.runtime.slots import Slots
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Waiting
from deskhand.runs.decisions import outlasts_its_page
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store, run_folder

_LOOK_SECONDS = 1
log = logging.getLogger(__name__)


class SpareSlots:
    def __init__(
        self,
        client: Client,
        store: Store,
        leases: Leases,
        pool: Slots,
        queue: str,
        lease_worker: Callable[[Client], Worker],
        most: int,
    ) -> None:
        """`lease_worker` makes a worker that takes one lease at a time. `most` limits the spare slots."""
        self._client, self._store, self._leases, self._pool = client, store, leases, pool
        self._queue, self._lease_worker, self._most, self._slots = queue, lease_worker, most, pool.count
        self._spares: dict[asyncio.Task[None], asyncio.Event] = {}
        self._asked: dict[str, Waiting] = {}
        """By lease, the question during which its run was asked for the browser."""
        self._stalled: tuple[str, ...] = ()

    async def watch(self) -> NoReturn:
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                with suppress(RPCError, RuntimeError, OSError, StoreFailure, DeskhandError):
                    await self._look()
        finally:
            self._retire()

    async def closed(self) -> None:
        """Waits until the spare slots have ended their leases. Cancel `watch` first."""
        await asyncio.gather(*self._spares, return_exceptions=True)

    async def _look(self) -> None:
        waiting = await self._waiting()
        self._asked = {lease_id: each for lease_id, each in self._asked.items() if lease_id in waiting}
        if len(waiting) < self._slots:
            self._retire()
        if len(waiting) < self._slots + len(self._spares):
            return
        if not (await describe_queue(self._client, self._queue)).backlog:
            return
        for lease_id, question in waiting.items():
            if outlasts_its_page(question) and self._asked.get(lease_id) != question:
                await self._leases[lease_id].run.signal("browser_wanted", lease_id)
                self._asked[lease_id] = question
                return
        if len(self._spares) < self._most:
            await self._open_spare()
            return
        holders = tuple(self._leases[lease_id].run_id for lease_id in waiting)
        stall = await note_stall(self._store, self._queue, holders)
        if holders != self._stalled:
            log.warning("%s", stall.reason)
        self._stalled = holders

    async def _waiting(self) -> dict[str, Waiting]:
        """The question of each lease's run, oldest lease first. It is empty if too few leases are idle."""

        async def question_of(lease: Lease) -> Waiting | None:
            row = await self._store.row_in(run_folder(lease.run_id))
            return row.waiting if row else None

        if len(idle := self._leases.idle()) < self._slots:
            return {}
        questions = await asyncio.gather(*map(question_of, idle.values()))
        return {lease_id: each for lease_id, each in zip(idle, questions, strict=True) if each}

    async def _open_spare(self) -> None:
        # The SDK allows only one worker for a queue on each connection.
        connection = await ServiceClient.connect(self._client.service_client.config)
        config = self._client.config()
        config["service_client"] = connection
        worker, retired = self._lease_worker(Client(**config)), asyncio.Event()

        async def serve() -> None:
            async with self._pool.spare(), worker:  # A worker ends only once its lease has.
                await retired.wait()

        log.info("A spare slot is opened, as runs that wait for a person hold all the others.")
        self._spares[spare := asyncio.create_task(serve())] = retired
        spare.add_done_callback(self._spares.pop)

    def _retire(self) -> None:
        for retired in self._spares.values():
            retired.set()
