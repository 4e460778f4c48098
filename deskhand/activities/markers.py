"""Markers: each write's write-ahead record in the store. Whoever cannot create the next one may not send.

A run's markers are numbered with no gap. The run fences a worker by taking the next number itself.
"""

from typing import Literal

from pydantic_core import from_json, to_json
from temporalio import activity

from deskhand.activities.failures import final_errors
from deskhand.core.base_model import Model
from deskhand.runs.reports import Fence, Marker
from deskhand.storage.store import Store, run_folder


class FenceCall(Model):
    run_id: str
    attempt: str
    next_marker: int


def _key(run_id: str, number: int) -> str:
    return f"{run_folder(run_id)}/writes/{number:08}"


def _fence_for(attempt: str) -> bytes:
    return to_json({"fences": attempt})


def _marker_in(content: bytes | None) -> Marker | None:
    """None for a fence, and for the empty object with which format 1 filled a gap."""
    return Marker.model_validate_json(content) if content and "write" in from_json(content) else None


async def _take(store: Store, key: str, content: bytes) -> bytes:
    """Creates the object unless there is one, and gives what it then holds."""
    # A put whose answer was lost is sent again, and meets itself. One that meets another may find nothing.
    while not await store.create(key, content):
        if (found := await store.get(key)) is not None:
            return found
    return content


async def claim_marker(
    store: Store, run_id: str, number: int, marker: Marker
) -> Literal["claimed", "fenced", "superseded"]:
    """`superseded` means that an execution which this one knows nothing of has come this far already."""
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
        """Once this has returned, the attempt can release no further write."""
        ours, number, found = _fence_for(call.attempt), call.next_marker, {}
        while (content := await _take(self._store, _key(call.run_id, number), ours)) != ours:
            if marker := _marker_in(content):
                found[number] = marker
            number += 1
        return Fence(markers=found, next_marker=number + 1)


async def marker_count(store: Store, run_id: str) -> int:
    return max(map(int, await store.names(f"{run_folder(run_id)}/writes")), default=-1) + 1


async def markers(store: Store, run_id: str, numbers: list[int]) -> dict[int, Marker]:
    stored = {number: _marker_in(await store.get(_key(run_id, number))) for number in numbers}
    return {number: marker for number, marker in stored.items() if marker}


async def has_written(store: Store, run_id: str, first_marker: int) -> bool:
    for number in range(first_marker, await marker_count(store, run_id)):
        if _marker_in(await store.get(_key(run_id, number))):
            return True
    return False
