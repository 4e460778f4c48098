"""Turns at a site: to sign in, to use one of an account's `sessions`, or to begin within its `rate`.

A turn is a lock that an activity holds, not a run. It lapses when that activity ends or its worker falls
silent, so neither a crash nor a wait for an approval keeps it.
"""

import asyncio
import json
import time
from collections.abc import Sequence

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import final_errors
from deskhand.activities.messages import LockCall
from deskhand.activities.scheduling.locks import Locks, still_waiting
from deskhand.core.base_model import Model
from deskhand.storage.store import Store

_NO_ONE = ""
_WORTH_A_SLOT = 1
"""A wait of fewer seconds than this is spent in the lease."""


class Pace(Model):
    name: str
    gap: float
    """The least seconds between two runs' beginnings."""


class AwaitedTurn(Model):
    """What a run waits for outside its lease. With neither, it is only a store that answers."""

    sessions: tuple[str, ...] = ()
    pace: Pace | None = None


def this_activity() -> str:
    info = activity.info()
    return json.dumps([info.workflow_id, info.workflow_run_id, info.activity_id])


class Paced(Locks):
    """A lock whose claims are times. Each lapses one gap later."""

    def __init__(self, client: Client, store: Store, pace: Pace) -> None:
        super().__init__(client, store)
        self._pace = pace

    async def take(self) -> float:
        """Gives 0, or the seconds until the turn can next be taken."""
        holder = await self.try_lock(LockCall(run_id=_NO_ONE, name=self._pace.name))
        return 0 if holder is None else max(self._left(holder), 0.001)

    async def next_in(self) -> float:
        claims = await self._store.names(folder := f"locks/{self._pace.name}")
        claim = claims and await self._store.get(f"{folder}/{claims[-1]}")
        return self._left(claim.decode()) if claim else 0

    def _left(self, claim: str) -> float:
        return float(claim) + self._pace.gap - time.time()

    def _claim(self, run_id: str) -> str:
        return repr(time.time())

    async def _holds(self, run_id: str) -> bool:
        return self._left(run_id) > 0


class SiteLimits(Locks):
    async def take(self, names: Sequence[str], holder: str) -> bool:
        """Takes the first of these that is free."""
        for name in names:
            if await self.try_lock(LockCall(run_id=holder, name=name)) is None:
                return True
        return False

    async def keep_pace(self, pace: Pace) -> bool:
        """Takes the next turn to begin, if it comes soon."""
        latest = time.monotonic() + _WORTH_A_SLOT
        while seconds := await Paced(self._client, self._store, pace).take():
            if time.monotonic() + seconds > latest:
                return False
            await asyncio.sleep(seconds)
        return True

    async def give_back(self, name: str, holder: str) -> None:
        for claim in await self._store.names(f"locks/{name}"):
            if await self._store.get(f"locks/{name}/{claim}") == holder.encode():
                await self._store.put(f"locks/{name}/{claim}", _NO_ONE.encode())

    async def reach_store(self) -> None:
        await self._store.get("probe/none")

    @activity.defn
    @final_errors
    async def wait_for_turn(self, wanted: AwaitedTurn) -> None:
        """Fails for as long as the turn is taken. Temporal's retries add nothing to the history."""
        if wanted.sessions and not await self.take(wanted.sessions, _NO_ONE):
            raise still_waiting("All of the account's sessions are in use.")
        if pace := wanted.pace:
            # Those who wait are let go at the same pace, or all would rush for each turn.
            line = Pace(name=f"{pace.name}-line", gap=pace.gap)
            early = await Paced(self._client, self._store, pace).next_in() - _WORTH_A_SLOT / 2
            if seconds := max(early, 0) or await Paced(self._client, self._store, line).take():
                raise still_waiting("The site's rate allows no run yet.", seconds)
        elif not wanted.sessions:
            await self.reach_store()

    async def _holds(self, run_id: str) -> bool:
        if run_id == _NO_ONE:
            return False
        workflow_id, execution, activity_id = json.loads(run_id)
        try:
            described = await self._client.get_workflow_handle(workflow_id, run_id=execution).describe()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
        pending = {each.activity_id for each in described.raw_description.pending_activities}
        return described.status == WorkflowExecutionStatus.RUNNING and activity_id in pending
