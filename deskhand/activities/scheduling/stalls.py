"""A short-lived note in the store, which says that waiting runs hold all of a worker's browsers."""

import time

from pydantic import ValidationError

from deskhand.core.base_model import Model, digest
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store

_LASTS_SECONDS = 10
_NAMED = 3


class Stall(Model):
    holders: tuple[str, ...]
    at: float
    """The worker renews the note while the stall lasts, so one that has died leaves no false note."""

    @property
    def reason(self) -> str:
        more = f" and {len(self.holders) - _NAMED} more" if len(self.holders) > _NAMED else ""
        named = ", ".join(self.holders[:_NAMED]) + more
        return f"Runs that wait for a person hold all of a worker's browsers. Answer or stop one: {named}."


def _key(queue: str) -> str:
    return f"stalls/{digest(queue)}.json"


async def note_stall(store: Store, queue: str, holders: tuple[str, ...]) -> Stall:
    stall = Stall(holders=holders, at=time.time())
    await store.put(_key(queue), stall.model_dump_json().encode())
    return stall


async def current_stall(store: Store, queue: str) -> Stall | None:
    try:
        stall = Stall.model_validate_json(await store.get(_key(queue)) or b"")
    except (ValidationError, StoreFailure):
        return None
    return stall if time.time() - stall.at < _LASTS_SECONDS else None
