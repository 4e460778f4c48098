"""A marker in the store for each write, so that no other execution of the run can send it again."""

from deskhand.activities.messages import Marker
from deskhand.store import Store, run_folder


def _key(run_id: str, number: int) -> str:
    return f"{run_folder(run_id)}/writes/{number:08}"


async def claim_marker(store: Store, run_id: str, number: int, marker: Marker) -> bool:
    """False where an execution that this one knows nothing of has come this far already."""
    key, content = _key(run_id, number), marker.model_dump_json().encode()
    # A put whose answer was lost is sent again, and meets itself. No other has this write's id.
    if not await store.create(key, content) and await store.get(key) != content:
        return False
    # A worker that died may have left a number unused, and a reset workflow would find it free.
    while number > 0 and await store.create(_key(run_id, number - 1), b""):
        number -= 1
    return True


async def marker_count(store: Store, run_id: str) -> int:
    return max(map(int, await store.names(f"{run_folder(run_id)}/writes")), default=-1) + 1


async def markers(store: Store, run_id: str, numbers: list[int]) -> dict[int, Marker]:
    stored = {number: await store.get(_key(run_id, number)) for number in numbers}
    return {number: Marker.model_validate_json(content) for number, content in stored.items() if content}
