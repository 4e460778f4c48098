"""Playwright's driver takes half a second to start, which a command can spend on its own imports."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

from playwright.async_api import Playwright, async_playwright

Starting = Awaitable[Playwright]
_SPAWN_SECONDS = 0.005


@asynccontextmanager
async def head_start() -> AsyncIterator[Starting]:
    starting = asyncio.create_task(async_playwright().start())
    try:
        await asyncio.wait([starting], timeout=_SPAWN_SECONDS)  # Imports will block the loop that spawns it.
        yield starting
    finally:
        await (await starting).stop()
