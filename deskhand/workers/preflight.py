"""Checks a worker's settings and its store before the worker joins a fleet."""

import uuid
from collections.abc import Iterator

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.storage.store import Store


def fleet_warnings(settings: Settings) -> Iterator[str]:
    """Yields a warning for each setting that works only if all workers and callers share one home."""
    if settings.uses_service and not settings.store:
        yield (
            "DESKHAND_STORE is not set, so keys, locks and write markers stay in this home. "
            "All workers and callers of one service need the same store."
        )
    if settings.uses_service and not settings.seal_key:
        yield (
            "DESKHAND_SEAL_KEY is not set, so this worker cannot open the credentials, secret answers "
            "and saved logins of another home, and signs webhooks with a secret of its own."
        )


async def require_conditional_writes(store: Store) -> None:
    """Raises if the store ignores `If-None-Match`, as some S3 servers do.

    Keys, locks and markers all depend on it.
    """
    key = f"probe/{uuid.uuid4().hex}"
    await store.put(key, b"first")
    overwrote = await store.create(key, b"second")
    await store.delete(key)
    if overwrote:
        raise DeskhandError(
            Code.INVALID_INPUT,
            "The store overwrote an object on a put with If-None-Match, so it cannot keep a write from being "
            "sent twice. Set DESKHAND_STORE to a store that has conditional writes.",
        )
