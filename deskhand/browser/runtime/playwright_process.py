"""Starting Playwright's driver, which is a Node process."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import Playwright, async_playwright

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
async def start_playwright() -> AsyncIterator[Playwright]:
    playwright = await _start()
    try:
        yield playwright
    finally:
        await playwright.stop()
