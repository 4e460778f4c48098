"""Releases a write at most once: it is ruled on beside the browser, and leaves once its marker is stored."""

import time
from dataclasses import dataclass

from deskhand.activities.browser.leases import Lease
from deskhand.activities.markers import claim_marker
from deskhand.activities.messages import Seat
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.authority import ENDING, Refusal, Rulings
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.runs.reports import Marker
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.store import Store

RULING_SECONDS = 15
"""A ruling older than this is void: a worker that was frozen must not send when it wakes."""


@dataclass
class WriteAuthorizer:
    """The gate calls it for each write of one action, and releases the write if it gives True."""

    lease: Lease
    store: Store
    seat: Seat
    halted: bool = False

    @property
    def rulings(self) -> Rulings | None:
        """Those of the whole attempt, which for an agent spans many actions."""
        seat, known = self.seat, self.lease.rulings
        if seat.authority and seat.attempt not in known:
            known.clear()
            known[seat.attempt] = Rulings(seat.authority)
        return known.get(seat.attempt)

    async def __call__(self, write: Write) -> bool:
        crash_point("held")
        session = self.lease.session
        late = not session.acted
        if self.lease.superseded:
            return False
        if not (rulings := self.rulings):
            return self._fail(write, Code.WRITE_BLOCKED, "its step may not write")
        rulings.ledger.record_answers(session.answers)
        ruling = rulings.rule(write, late=late)
        if isinstance(ruling, Entry):
            return await self._release(rulings, ruling)
        return self._refuse(write, ruling)

    async def _release(self, rulings: Rulings, entry: Entry) -> bool:
        lease, write, began = self.lease, entry.write, time.monotonic()
        crash_point("accepted")
        marker = Marker.of(entry, self.seat.attempt, tuple(lease.session.answers))
        try:
            claim = await claim_marker(self.store, lease.run_id, entry.marker or 0, marker)
        except STORE_TROUBLE as error:
            why = f"the store did not take its marker ({type(error).__name__})"
            rulings.withdraw(entry, why)
            return self._fail(write, Code.BROWSER_LOST, why)
        if claim != "claimed":
            lease.superseded = claim == "superseded"
            why = "an earlier execution of this run sent it" if lease.superseded else ENDING
            return self._refuse(write, rulings.withdraw(entry, why))
        crash_point("marked")
        if time.monotonic() - began > RULING_SECONDS:
            why = "its ruling came too late"
            lease.session.answers.append(Answer(write_id=write.id, state="blocked", note=why))
            return self._fail(write, Code.BROWSER_LOST, why)
        return True

    def _refuse(self, write: Write, refusal: Refusal) -> bool:
        self.halted |= refusal.halts
        if refusal.fails_step:
            return self._fail(write, Code.WRITE_BLOCKED, refusal.why)
        if write.kind != "beacon":
            self.lease.refusals.append(f"{write.method} {write.url}: {refusal.why}")
        return False

    def _fail(self, write: Write, code: Code, why: str) -> bool:
        self.lease.session.interrupt(DeskhandError(code, f"Blocked {write.method} {write.url}: {why}"))
        return False
