"""The worker's half of the ledger: it asks Run about each write, and releases it at most once."""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta

from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError

from deskhand.activities.ahead import Ahead
from deskhand.activities.leases import Lease
from deskhand.activities.markers import claim_marker
from deskhand.activities.messages import Claim, Marker, Ruling
from deskhand.buckets import STORE_TROUBLE
from deskhand.crashpoints import crash_point
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.writes import Answer, Write
from deskhand.store import Store

RULING_SECONDS = 15
"""A ruling older than this is void: a worker that was frozen must not send when it wakes."""


@dataclass
class Referee:
    lease: Lease
    store: Store
    attempt: str
    ahead: Ahead | None = None
    halted: bool = False

    async def __call__(self, write: Write) -> bool:
        crash_point("held")
        late = not self.lease.session.acted
        if self.lease.superseded or (self.ahead and not await self.ahead.wanted()):
            return False
        asked = time.monotonic()
        if not (ruling := await self._ask(write, late)):
            return self._hold_back(write, Code.BROWSER_LOST, "the run gave no ruling on it")
        if ruling.marker is None or ruling.actor is None:
            self.halted |= ruling.halts
            if ruling.fails_step:
                self._fail(write, Code.WRITE_BLOCKED, ruling.refusal or "")
            elif write.kind != "beacon":
                self.lease.refusals.append(f"{write.method} {write.url}: {ruling.refusal}")
            return False
        crash_point("accepted")
        marker = Marker(actor=ruling.actor, write=write)
        try:
            claimed = await claim_marker(self.store, self.lease.run_id, ruling.marker, marker)
        except STORE_TROUBLE as error:
            why = f"the store did not take its marker ({type(error).__name__})"
            return self._hold_back(write, Code.BROWSER_LOST, why)
        if not claimed:
            self.lease.superseded = self.halted = True
            return self._hold_back(write, Code.WRITE_BLOCKED, "an earlier execution of this run sent it")
        crash_point("marked")
        if time.monotonic() - asked > RULING_SECONDS:
            return self._hold_back(write, Code.BROWSER_LOST, "its ruling came too late")
        return True

    async def _ask(self, write: Write, late: bool) -> Ruling | None:
        claim = Claim(attempt=self.attempt, write=write, late=late, answers=tuple(self.lease.session.answers))
        try:
            async with asyncio.timeout(RULING_SECONDS):
                ruling: Ruling = await self.lease.run.execute_update(
                    "write",
                    claim,
                    id=write.id,
                    result_type=Ruling,
                    rpc_timeout=timedelta(seconds=RULING_SECONDS),
                )
        except (RPCError, WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError, TimeoutError):
            return None
        return ruling

    def _hold_back(self, write: Write, code: Code, why: str) -> bool:
        """Run may have recorded the write, so it is told that the write never left."""
        self.lease.session.answers.append(Answer(write_id=write.id, state="blocked", note=why))
        self._fail(write, code, why)
        return False

    def _fail(self, write: Write, code: Code, why: str) -> None:
        self.lease.session.interrupt(DeskhandError(code, f"Blocked {write.method} {write.url}: {why}"))
