"""The sessions that were signed out. They are kept in the store, so that every replica refuses them."""

import time

from deskhand.storage.store import Store

_FOLDER = "revoked-sessions"
_CLOCK_SKEW_SECONDS = 24 * 3600
"""An entry outlasts its session by this much, since another replica's clock may be behind."""


async def revoke(store: Store, session: str) -> None:
    """Revokes a session whose signature has been checked, and drops the entries that have expired."""
    await store.put(_key(session), b"")
    for name in await store.names(_FOLDER):
        expires = name.partition(".")[0]
        if expires.isdecimal() and int(expires) + _CLOCK_SKEW_SECONDS < time.time():
            await store.delete(f"{_FOLDER}/{name}")


async def is_revoked(store: Store, session: str) -> bool:
    return await store.has(_key(session))


def _key(session: str) -> str:
    """The expiry and the nonce name a session. Its signature is not stored."""
    return f"{_FOLDER}/{session.rpartition('.')[0]}"
