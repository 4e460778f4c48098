"""Releases each write at most once: the authorizer that the gate calls, and the markers in the store.

The gate holds a write and calls WriteAuthorizer, which rules on it and then creates its marker. A marker is
the write's write-ahead record, and a worker that cannot create it may not send the write.

A run's markers are numbered with no gap. The run fences a worker by taking the next number itself, so that
the worker's next claim fails.
"""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic_core import from_json, to_json
from temporalio import activity

from deskhand.activities.failures import final_errors
from deskhand.activities.messages import Attempt
from deskhand.core.base_model import Model
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.rulings import ENDING, Refusal, Rulings
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.runs.reports import Fence, Marker
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.faults import DamagedObject, fault_in, parsing
from deskhand.storage.store import Store, run_folder

if TYPE_CHECKING:
    from deskhand.activities.browser.leases import Lease

RULING_SECONDS = 15
"""A ruling older than this is void, so that a worker that was frozen does not send when it wakes."""


@dataclass
class WriteAuthorizer:
    """The gate calls this for each write of one action, and releases the write only if it returns True."""

    lease: "Lease"
    store: Store
    attempt: Attempt
    halted: bool = False
    """A write was held back, for an approval or by a dry run."""

    @property
    def rulings(self) -> Rulings | None:
        """The rulings of the whole attempt, which may span many actions. None if it may not write."""
        attempt, known = self.attempt, self.lease.rulings
        if attempt.authority and attempt.id not in known:
            known.clear()
            known[attempt.id] = Rulings(attempt.authority)
        return known.get(attempt.id)

    async def __call__(self, write: Write) -> bool:
        crash_point("held")
        session = self.lease.session
        late = not session.acted
        if self.lease.superseded:
            return False
        if not (rulings := self.rulings):
            return self._fail(write, Code.WRITE_BLOCKED, "its step may not write")
        rulings.ledger.record_answers(session.answers)
        ruling = rulings.rule(write, late=late, by_action=session.follows_input)
        if isinstance(ruling, Entry):
            return await self._release(rulings, ruling)
        return self._refuse(write, ruling)

    async def _release(self, rulings: Rulings, entry: Entry) -> bool:
        """Stores the marker of an allowed write, and returns whether the write may now be sent."""
        lease, write, began = self.lease, entry.write, time.monotonic()
        crash_point("accepted")
        marker = Marker.of(entry, self.attempt.id, tuple(lease.session.answers))
        try:
            claim = await claim_marker(self.store, lease.run_id, entry.marker or 0, marker)
        except STORE_TROUBLE as error:
            why = f"the store did not take its marker. {fault_in(error)}"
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
        if refusal.fails_step and (refusal.halts or not self.lease.is_looking):
            return self._fail(write, Code.WRITE_BLOCKED, refusal.why)
        if write.kind != "beacon":
            self.lease.refusals.append(f"{write.method} {write.url}: {refusal.why}")
        return False

    def _fail(self, write: Write, code: Code, why: str) -> bool:
        self.lease.session.interrupt(DeskhandError(code, f"Blocked {write.method} {write.url}: {why}"))
        return False


class FenceCall(Model):
    run_id: str
    attempt: str
    next_marker: int


def _key(run_id: str, number: int) -> str:
    return f"{run_folder(run_id)}/writes/{number:08}"


def _fence_for(attempt: str) -> bytes:
    return to_json({"fences": attempt})


async def _read_marker(store: Store, run_id: str, number: int) -> Marker | None:
    """Returns the marker with this number, or None for a fence, a gap filler or an unused number."""
    key = _key(run_id, number)
    content = await store.get(key)
    if content is None or (not content and await _is_gap_filler(store, run_id, number)):
        return None
    with parsing(store.location_of(key)):
        return Marker.model_validate_json(content) if "write" in from_json(content) else None


async def _is_gap_filler(store: Store, run_id: str, number: int) -> bool:
    """Whether this empty object lies below a marker of format 1, which filled unused numbers that way.

    Any other empty object has lost its content, as a new file can in a power failure.
    """
    while (above := await store.get(key := _key(run_id, number))) == b"":
        number += 1
    with parsing(store.location_of(key)):
        return above is not None and set(from_json(above)) == {"actor", "write"}


async def _take(store: Store, key: str, content: bytes) -> bytes:
    """Creates the object unless it exists, and returns the content that is then stored."""
    # A retried activity meets the object of its own first try, so callers compare the content.
    while not await store.create(key, content):
        if (found := await store.get(key)) is not None:
            return found
    return content


async def claim_marker(
    store: Store, run_id: str, number: int, marker: Marker
) -> Literal["claimed", "fenced", "superseded"]:
    """Tries to store the marker under `number`.

    The result is "fenced" if the run has ended this attempt, and "superseded" if another execution of the run
    has already used the number.
    """
    content = marker.model_dump_json().encode()
    found = await _take(store, _key(run_id, number), content)
    return (
        "claimed" if found == content else "fenced" if found == _fence_for(marker.attempt) else "superseded"
    )


class Markers:
    def __init__(self, store: Store) -> None:
        self._store = store

    @activity.defn
    @final_errors
    async def fence(self, call: FenceCall) -> Fence:
        """Takes the next marker number, so that the attempt can release no further write.

        Returns the markers that were found on the way.
        """
        ours, number, found = _fence_for(call.attempt), call.next_marker, {}
        while await _take(self._store, _key(call.run_id, number), ours) != ours:
            if marker := await _read_marker(self._store, call.run_id, number):
                found[number] = marker
            number += 1
        return Fence(markers=found, next_marker=number + 1)

    @activity.defn
    @final_errors
    async def count_released(self, call: FenceCall) -> int:
        """Returns how many writes the attempt has released. Unlike a fence, this lets it go on."""
        count = 0
        while await _read_marker(self._store, call.run_id, call.next_marker + count):
            count += 1
        return count


async def marker_count(store: Store, run_id: str) -> int:
    """Returns how many numbers the run's markers and fences have used."""
    return max(map(int, await store.names(f"{run_folder(run_id)}/writes")), default=-1) + 1


async def read_markers(store: Store, run_id: str, numbers: list[int]) -> dict[int, Marker]:
    stored = {number: await _read_marker(store, run_id, number) for number in numbers}
    return {number: marker for number, marker in stored.items() if marker}


async def has_written(store: Store, run_id: str, first_marker: int) -> bool:
    """Whether the run has a marker, and not only fences, from `first_marker` on."""
    for number in range(first_marker, await marker_count(store, run_id)):
        try:
            if await _read_marker(store, run_id, number):
                return True
        except DamagedObject:
            return True
    return False
