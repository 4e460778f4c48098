"""Telling a single run from the crowd that it waits behind.

What a worker has seen is only a hint. If it is lost or shared among workers, a few more runs go first.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.activities.failures import final_errors
from deskhand.activities.scheduling.queues import LONG_LINE, look_at
from deskhand.core.base_model import Model

_TOGETHER = timedelta(seconds=2)
_QUIET_SECONDS = 0.3


class Newcomer(Model):
    queue: str
    came: datetime


def stands_out(came: datetime, latest: Collection[datetime]) -> bool:
    """It is the very last, or few have come with it or since."""
    return came >= max(latest) or sum(other > came - _TOGETHER for other in latest) < LONG_LINE


class Newcomers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._latest: dict[str, list[datetime]] = {}
        self._news = asyncio.Condition()

    @activity.defn
    @final_errors
    async def goes_ahead(self, run: Newcomer) -> bool:
        """Whether the run stands out, in a line that is long."""
        quiet = 0 if run.came in self._latest.get(run.queue, ()) else _QUIET_SECONDS
        self._latest[run.queue] = sorted({*self._latest.get(run.queue, ()), run.came})[-LONG_LINE:]
        with suppress(TimeoutError):
            async with asyncio.timeout(quiet), self._news:
                self._news.notify_all()
                await self._news.wait_for(lambda: not stands_out(run.came, self._latest[run.queue]))
                return False
        with suppress(RPCError):
            return (await look_at(self._client, run.queue)).backlog >= LONG_LINE
        return False
