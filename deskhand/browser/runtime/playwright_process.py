"""Starting Playwright's driver, which is a Node process."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import Playwright, async_playwright

Starting = Awaitable[Playwright]
_SPAWN_SECONDS = 0.005
_PRELOAD = json.dumps(str(Path(__file__).with_name("lean_driver.standalone.js")), ensure_ascii=False)
_LEAN = f"--max-semi-space-size=4 --require={_PRELOAD}"


async def _start() -> Playwright:
    """The variables are the only way to give Node options."""
    theirs = os.environ.get("NODE_OPTIONS", "").removeprefix(_LEAN).strip()
    os.environ["NODE_OPTIONS"] = f"{_LEAN} {theirs}"
    try:
        return await async_playwright().start()
    finally:
        os.environ["NODE_OPTIONS"] = theirs


@asynccontextmanager
async def head_start() -> AsyncIterator[Starting]:
    """The driver takes half a second to start, which a command can spend on its own imports."""
    starting = asyncio.create_task(_start())
    try:
        await asyncio.wait([starting], timeout=_SPAWN_SECONDS)  # Imports will block the loop that spawns it.
        yield starting
    finally:
        await (await starting).stop()


@asynccontextmanager
async def start_playwright() -> AsyncIterator[Playwright]:
    async with head_start() as starting:
        yield await starting
