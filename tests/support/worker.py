"""`python -m tests.support.worker ADDRESS QUEUE`: a worker for one queue. It prints its private queue."""

import asyncio
import os
import sys

from deskhand.cli.logs import set_up_logging
from deskhand.core.settings import Settings
from deskhand.workers.worker import running_worker
from deskhand.workflows.client.connection import connect


async def work(address, queue):
    settings, parent = Settings(), os.getppid()
    async with running_worker(settings, await connect(settings, address), task_queue=queue) as private_queue:
        print(private_queue, flush=True)
        while os.getppid() == parent:
            await asyncio.sleep(1)


if __name__ == "__main__":
    set_up_logging(quiet=True)
    asyncio.run(work(*sys.argv[1:]))
