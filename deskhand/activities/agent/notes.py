"""Stores the agent's turns, calls and results as numbered notes, which the SDK's agent classes read."""

from temporalio import activity

from deskhand.activities.agent.messages import Note
from deskhand.activities.failures import final_errors
from deskhand.storage.store import Store, run_folder


class Notes:
    def __init__(self, store: Store) -> None:
        self._store = store

    @activity.defn
    @final_errors
    async def note(self, note: Note) -> None:
        await self._store.put(_key(note.run_id, note.number), note.model_dump_json().encode())

    async def read(self, run_id: str, number: int) -> Note | None:
        stored = await self._store.get(_key(run_id, number))
        return Note.model_validate_json(stored) if stored else None

    async def clear(self, run_id: str) -> None:
        for name in await self._store.names(f"{run_folder(run_id)}/notes"):
            await self._store.delete(f"{run_folder(run_id)}/notes/{name}")


def _key(run_id: str, number: int) -> str:
    return f"{run_folder(run_id)}/notes/{number:05}.json"
