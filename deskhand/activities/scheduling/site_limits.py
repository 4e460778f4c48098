"""Enforces a site's limits with turns: to sign in, to use one of its `sessions`, and to start at its `rate`.

A turn is a lock whose holder is an activity rather than a run. It lapses when that activity ends or its
worker stops heartbeating, so a run that has crashed or waits for an approval holds no turn.
"""

import asyncio
import json
import time
from collections.abc import Sequence
from functools import partial

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import final_errors
from deskhand.activities.messages import LockCall
from deskhand.activities.scheduling.locks import Locks
from deskhand.activities.scheduling.outages import SECONDS_BETWEEN_TRIES, Outages, SiteDown
from deskhand.activities.scheduling.waiting import Round, is_wanted, keeps_lease
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store, run_folder

_NO_ONE = ""
_TIME_TO_LEASE = 0.2
_WORTH_A_SLOT = 1
"""A wait of fewer seconds than this is spent inside the lease activity."""


class Pace(Model):
    """A rate limit."""

    name: str
    gap: float
    """The minimum number of seconds between the starts of two runs."""


class AwaitedTurn(Round):
    """What a run waits for before it asks for a lease again. With no field, it waits for the store."""

    sessions: tuple[str, ...] = ()
    pace: Pace | None = None
    outage: str | None = None
    has_browser: bool = False
    """The run will ask for no lease, so the wait itself takes the turn to try a site that is down."""


def must_wait(why: str, wanted: AwaitedTurn) -> DeskhandError:
    """The error that tells Run which turn to wait for before it asks for a lease again."""
    return DeskhandError(Code.LOCKED, why, turns=wanted.model_dump(mode="json"))


def this_activity() -> str:
    """Returns the name under which the current activity holds turns."""
    info = activity.info()
    return json.dumps([info.workflow_id, info.workflow_run_id, info.activity_id])


class PaceLock(Locks):
    """A lock whose claims are timestamps. Each claim lapses one gap after it was made."""

    def __init__(self, client: Client, store: Store, pace: Pace) -> None:
        super().__init__(client, store)
        self._pace = pace

    async def take(self) -> float:
        """Takes the turn and returns 0, or returns the seconds until it can be taken."""
        holder = await self.try_lock(LockCall(run_id=_NO_ONE, name=self._pace.name))
        return 0 if holder is None else max(self._left(holder), 0.001)

    async def next_in(self) -> float:
        claims = await self._store.names(folder := f"locks/{self._pace.name}")
        claim = claims and await self._store.get(f"{folder}/{claims[-1]}")
        return self._left(claim.decode(errors="replace")) if claim else 0

    def _left(self, claim: str) -> float:
        try:
            return float(claim) + self._pace.gap - time.time()
        except ValueError:  # A damaged claim has lapsed, or it would stop every run of the site.
            return 0

    def _claim(self, run_id: str) -> str:
        return repr(time.time())

    async def _holds(self, run_id: str) -> bool:
        return self._left(run_id) > 0


class SiteLimits(Locks):
    def __init__(self, client: Client, store: Store) -> None:
        super().__init__(client, store)
        self.outages = Outages(store)

    async def take(self, names: Sequence[str], holder: str) -> bool:
        """Takes the first free turn among `names`, and returns whether there was one."""
        for name in names:
            if await self.try_lock(LockCall(run_id=holder, name=name)) is None:
                return True
        return False

    async def holder_that_waits(self, name: str, taker: str) -> str | None:
        """The id of the run that has this turn, if that run is waiting for a person."""
        if not (holder := await self.try_lock(LockCall(run_id=taker, name=name))):
            return None
        row = await self._store.row_in(run_folder(json.loads(holder)[0]))
        return row.run_id if row and row.waiting else None

    async def keep_pace(self, pace: Pace) -> bool:
        """Takes the next turn under the rate limit, or returns False if that would mean a long wait."""
        latest = time.monotonic() + _WORTH_A_SLOT
        while seconds := await PaceLock(self._client, self._store, pace).take():
            if time.monotonic() + seconds > latest:
                return False
            await asyncio.sleep(seconds)
        return True

    async def give_back(self, name: str, holder: str) -> None:
        for claim in await self._store.names(f"locks/{name}"):
            if await self._store.get(f"locks/{name}/{claim}") == holder.encode():
                await self._store.put(f"locks/{name}/{claim}", _NO_ONE.encode())

    async def reach_store(self) -> None:
        """Raises if the store takes no writes."""
        if fault := await self._store.write_fault():
            raise StoreFailure(fault)

    async def may_try(self, outage: str, down: SiteDown) -> bool:
        """Takes the next turn to try a site that is down, and returns whether it was free."""
        pace = Pace(name=outage, gap=SECONDS_BETWEEN_TRIES)
        return time.time() >= down.not_before and not await PaceLock(self._client, self._store, pace).take()

    @activity.defn
    @final_errors
    async def wait_for_turn(self, wanted: AwaitedTurn) -> bool | None:
        """Returns True once the turn is free."""
        if wanted.outage:
            return await self._lines.wait(wanted.outage, wanted, partial(self._look_at_outage, wanted))
        if wanted.pace:
            return await self._lines.wait(wanted.pace.name, wanted, partial(self._look_at_pace, wanted.pace))
        if wanted.sessions:
            return await self._lines.wait(wanted.sessions[0], wanted, partial(self._look_at_sessions, wanted))
        await self.reach_store()
        return True

    async def _look_at_outage(self, wanted: AwaitedTurn) -> bool | None:
        assert wanted.outage
        if not (down := await self.outages.current(wanted.outage)):
            return True
        if wanted.has_browser:
            return await self.may_try(wanted.outage, down) or None
        pace = Pace(name=wanted.outage, gap=SECONDS_BETWEEN_TRIES)
        return await self._look_at_pace(pace, lead=0) if time.time() >= down.not_before else None

    async def _look_at_pace(self, pace: Pace, lead: float = _WORTH_A_SLOT / 2) -> bool | None:
        """Waiting runs are released at the same rate, so that they do not all compete for each turn."""
        turns = PaceLock(self._client, self._store, pace)
        waiters = PaceLock(self._client, self._store, Pace(name=f"{pace.name}-line", gap=pace.gap))
        if (seconds := max(await turns.next_in() - lead, await waiters.next_in())) > _WORTH_A_SLOT:
            return None
        await asyncio.sleep(seconds)
        if not await is_wanted(self._client):
            return False
        return None if await waiters.take() else True

    async def _look_at_sessions(self, wanted: AwaitedTurn) -> bool | None:
        # The run that was released last needs this long to take its session.
        await asyncio.sleep(_TIME_TO_LEASE)
        return await self.take(wanted.sessions, _NO_ONE) or None

    async def _holds(self, run_id: str) -> bool:
        if run_id == _NO_ONE:
            return False
        try:
            workflow_id, execution, activity_id = json.loads(run_id)
        except ValueError:  # The claim is damaged.
            return False
        try:
            described = await self._client.get_workflow_handle(workflow_id, run_id=execution).describe()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
        return described.status == WorkflowExecutionStatus.RUNNING and any(
            each.activity_id == activity_id or keeps_lease(each, activity_id)
            for each in described.raw_description.pending_activities
        )
