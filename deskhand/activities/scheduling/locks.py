"""Locks as numbered claims in the store, which make runs with the same lock go one at a time.

A lock is a folder of numbered claims, and the highest holds it. A lock is never released: a claim lapses
when its run's record says that it has ended, so no crash can leave a lock behind.
"""

import math
import time
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import final_errors
from deskhand.activities.messages import LockCall
from deskhand.activities.scheduling.waiting import Lines, Round, is_wanted
from deskhand.activities.writes import has_written
from deskhand.core.errors import Code, DeskhandError
from deskhand.runs.jobs import is_own_queue
from deskhand.storage.faults import DamagedObject
from deskhand.storage.store import Store

_WORKER_ANSWERS_WITHIN = timedelta(seconds=10)
_ASK_HOLDER_EVERY = 5


class AwaitedLock(Round, LockCall):
    pass


class Locks:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store, self._lines = client, store, Lines()

    @activity.defn
    @final_errors
    async def try_lock(self, call: LockCall) -> str | None:
        """Takes the lock and returns None, or returns the id of the run that holds it."""
        folder = f"locks/{call.name}"
        while True:
            claims = await self._store.names(folder)
            if claims:
                if (claim := await self._store.get(f"{folder}/{claims[-1]}")) is None:
                    continue
                if (holder := claim.decode(errors="replace")) != call.run_id and await self._keeps(
                    holder, folder
                ):
                    return holder
            mine = f"{int(claims[-1]) + 1 if claims else 0:012}"
            # A deleted number can be created again, so a claim wins only if it is the highest.
            created = await self._store.create(f"{folder}/{mine}", self._claim(call.run_id).encode())
            if created and (await self._store.names(folder))[-1] == mine:
                for lapsed in claims:
                    await self._store.delete(f"{folder}/{lapsed}")
                return None

    @activity.defn
    @final_errors
    async def wait_for_lock(self, call: AwaitedLock) -> bool | None:
        """Returns True once it has taken the lock."""
        asked_at = -math.inf

        async def take() -> bool | None:
            nonlocal asked_at
            if not await is_wanted(self._client):
                return False
            if not (holder := await self.try_lock(call)):
                return True
            if time.monotonic() - asked_at > _ASK_HOLDER_EVERY:
                await self._refuse_if_abandoned(holder)
                asked_at = time.monotonic()
            return None

        return await self._lines.wait(call.name, call, take)

    def _claim(self, run_id: str) -> str:
        return run_id

    async def _keeps(self, holder: str, folder: str) -> bool:
        """Like `_holds`, but it asks Temporal and the markers about a holder whose record is damaged."""
        try:
            return await self._holds(holder)
        except DamagedObject as damaged:
            status = await self._status_of(holder)
            if status == WorkflowExecutionStatus.RUNNING:
                return True
            if status == WorkflowExecutionStatus.COMPLETED or not await has_written(self._store, holder, 0):
                return False
            raise _locked(
                holder,
                f"may have a write in doubt: {damaged.location} is damaged. Restore that file. Or look at "
                f"the site, and then free the lock by deleting {self._store.location_of(folder)}.",
            ) from None

    async def _holds(self, run_id: str) -> bool:
        """Whether this run's claim is still in force. Raises if the run has a write that needs review."""
        record = await self._store.record(run_id)
        if record and not record.result.ended:
            if await self._is_running(run_id):
                return True
            record = await self._store.record(run_id)  # It may have ended meanwhile.
        if record is None:
            return False
        cut_off = not record.result.ended and await has_written(self._store, run_id, record.job.first_marker)
        if record.result.status == "needs_review" or cut_off:
            raise _locked(run_id, f"needs review. Settle it first: deskhand show {run_id}")
        return False

    async def _is_running(self, run_id: str) -> bool:
        return await self._status_of(run_id) == WorkflowExecutionStatus.RUNNING

    async def _status_of(self, run_id: str) -> WorkflowExecutionStatus | None:
        try:
            return (await self._client.get_workflow_handle(run_id).describe()).status
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return None
            raise

    async def _refuse_if_abandoned(self, run_id: str) -> None:
        """Raises if the holder's command was killed, since that run would hold the lock forever."""
        record = await self._store.intact_record(run_id)
        if not record or not is_own_queue(record.job.task_queue):
            return
        try:
            await self._client.get_workflow_handle(run_id).query("result", rpc_timeout=_WORKER_ANSWERS_WITHIN)
        except RPCError:
            if await self._is_running(run_id):
                advice = f"Let it go on with: deskhand watch {run_id}. Or end it with: deskhand stop {run_id}"
                raise _locked(run_id, f"was cut off. {advice}") from None


def _locked(holder: str, why: str) -> DeskhandError:
    return DeskhandError(Code.LOCKED, f"The run {holder} has the same lock, and {why}", run_id=holder)
