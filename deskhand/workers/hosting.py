"""Connects a command to Temporal, and starts a worker inside the command if no other serves its run."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from deskhand.core.settings import Settings
from deskhand.runs.jobs import TASK_QUEUE, is_own_queue, own_queue
from deskhand.storage.store import Store
from deskhand.workers.embedded import embedded_server, is_served
from deskhand.workflows.client.connection import connect
from deskhand.workflows.client.runs import POLL_SECONDS, SLOWEST_POLL_SECONDS, Runs


@dataclass(frozen=True)
class Host:
    """A command's connection to Temporal. `stack` closes what the command has started."""

    settings: Settings
    runs: Runs
    stack: AsyncExitStack

    @property
    def has_workers(self) -> bool:
        return self.settings.uses_service or is_served(self.settings)

    async def queue_for(self, run_id: str) -> str:
        """Returns the task queue that the run is on, or should be started on.

        With no worker up, a run gets a queue of its own. So two commands never take each other's runs, and a
        run whose command was killed continues only when someone asks for it.
        """
        return await self.runs.queue_of(run_id) or (TASK_QUEUE if self.has_workers else own_queue(run_id))

    def is_served(self, task_queue: str) -> bool:
        return self.has_workers and not is_own_queue(task_queue)

    async def work_on(self, task_queue: str, *, slots: int = 1) -> None:
        """Starts a worker for the queue until the command ends, unless another process serves it."""
        if not self.is_served(task_queue):
            from deskhand.workers.worker import running_worker

            worker = running_worker(
                self.settings, self.runs.temporal, task_queue=task_queue, slots=slots, warm=False
            )
            await self.stack.enter_async_context(worker)


@asynccontextmanager
async def hosting(settings: Settings) -> AsyncIterator[Host]:
    """Connects to the configured Temporal service, or else to the embedded server, for the block."""
    async with AsyncExitStack() as stack:
        server = None if settings.uses_service else await stack.enter_async_context(embedded_server(settings))
        temporal = await connect(settings, server.address if server else None)
        pause = SLOWEST_POLL_SECONDS if settings.uses_service else POLL_SECONDS  # A service may bill queries.
        yield Host(settings, Runs(temporal, Store(settings), pause), stack)
