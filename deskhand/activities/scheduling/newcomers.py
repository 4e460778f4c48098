"""The activity that decides whether a single new run may pass a long backlog of runs started in bulk.

It uses only the start times that this worker has seen. If some are missing, a few more runs go first.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.activities.failures import final_errors
from deskhand.activities.scheduling.queues import LONG_BACKLOG, describe_queue
from deskhand.core.base_model import Model

_TOGETHER = timedelta(seconds=2)
_QUIET_SECONDS = 0.3


class Newcomer(Model):
    """A run that waits for a browser on `queue`, and the time when it was started."""

    queue: str
    came: datetime


def stands_out(came: datetime, latest: Collection[datetime]) -> bool:
    """Whether the run is the newest, or only a few runs were started at about the same time or later."""
    return came >= max(latest) or sum(other > came - _TOGETHER for other in latest) < LONG_BACKLOG


class Newcomers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._latest: dict[str, list[datetime]] = {}
        self._arrival = asyncio.Condition()

    @activity.defn
    @final_errors
    async def goes_ahead(self, run: Newcomer) -> bool:
        """Whether the backlog is long and the run was not started as part of a burst."""
        quiet = 0 if run.came in self._latest.get(run.queue, ()) else _QUIET_SECONDS
        self._latest[run.queue] = sorted({*self._latest.get(run.queue, ()), run.came})[-LONG_BACKLOG:]
        with suppress(TimeoutError):
            async with asyncio.timeout(quiet), self._arrival:
                self._arrival.notify_all()
                await self._arrival.wait_for(lambda: not stands_out(run.came, self._latest[run.queue]))
                return False
        with suppress(RPCError):
            return (await describe_queue(self._client, run.queue)).backlog >= LONG_BACKLOG
        return False
