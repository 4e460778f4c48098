"""Generates one-time codes (TOTP). A site accepts a code once, so each time window goes to one step."""

import asyncio
import time
from urllib.parse import parse_qs

from deskhand.browser.actions.formats import one_time_code
from deskhand.core.base_model import digest
from deskhand.playbooks.steps import Fill
from deskhand.storage.store import Store

_TIME_TO_SEND = 4


async def with_unused_code(store: Store, step: Fill) -> Fill:
    """Returns the step with a code in place of its seed. Waits if this window is taken or nearly over."""
    one_time_code(step.text)  # A bad seed fails before it claims anything.
    period = int(parse_qs(step.text.partition("?")[2]).get("period", ["30"])[0])
    folder = f"codes/{digest(step.text)}"
    while True:
        window, passed = divmod(time.time(), period)
        code, name = one_time_code(step.text), f"{int(window):012}"
        if period - passed > min(_TIME_TO_SEND, period / 2) and await store.create(f"{folder}/{name}", b""):
            for old in await store.names(folder):
                if int(old) < window - 2:  # Another worker's clock may be a little behind.
                    await store.delete(f"{folder}/{old}")
            return step.model_copy(update={"text": code, "totp": False, "secret": True})
        await asyncio.sleep((window + 1) * period - time.time())
