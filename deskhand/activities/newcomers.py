"""Telling the newest run in a long line from the many before it.

What a worker has seen is only a hint. If it is lost or shared among workers, a few more runs go first.
"""

import asyncio
from contextlib import suppress
from datetime import datetime

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.model import Model
from deskhand.queues import look_at

LONG_LINE = 8
_QUIET_SECONDS = 0.3


class Newcomer(Model):
    queue: str
    came: datetime


class Newcomers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._newest: dict[str, tuple[datetime, asyncio.Event]] = {}

    @activity.defn
    async def is_newest(self, run: Newcomer) -> bool:
        """Whether the line is long, and no later run has joined it."""
        if before := self._newest.get(run.queue):
            if before[0] > run.came:
                return False
            before[1].set()
        overtaken = asyncio.Event()
        self._newest[run.queue] = run.came, overtaken
        with suppress(TimeoutError):
            await asyncio.wait_for(overtaken.wait(), _QUIET_SECONDS)
        with suppress(RPCError):
            return not overtaken.is_set() and (await look_at(self._client, run.queue)).backlog >= LONG_LINE
        return False
