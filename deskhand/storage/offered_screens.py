"""Tells the API where a command's browser is, while the command offers it in the console."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from deskhand.core.base_model import Model
from deskhand.core.screens import ScreenAddress
from deskhand.storage.store import Store, safe_name


class OfferedScreen(Model):
    address: ScreenAddress
    title: str
    instruction: str


def _key(name: str) -> str:
    return f"screens/{safe_name(name)}.json"


@asynccontextmanager
async def offering(store: Store, screen: OfferedScreen) -> AsyncIterator[None]:
    await store.put(key := _key(screen.address.name), screen.model_dump_json().encode())
    try:
        yield
    finally:
        await store.delete(key)


async def offered_screen(store: Store, name: str) -> OfferedScreen | None:
    content = await store.get(_key(name))
    return OfferedScreen.model_validate_json(content) if content else None
