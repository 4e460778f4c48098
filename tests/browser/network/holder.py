"""A process that holds three writes at its gate, and reports what becomes of its browser."""

import asyncio
import signal
import sys
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.browser.runtime.chromium import Chromium
from tests.browser.network.rig import Rig


async def main(executable, url):
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    async with async_playwright() as playwright:
        chromium = await Chromium.launch(playwright, Path(executable))
        chromium.on_lost(lambda: print("lost", flush=True))
        rig = await Rig.start(chromium, url)
        rig.gate.hold()
        await rig.page.evaluate("navigator.sendBeacon('/write', 'now')")
        await rig.page.evaluate("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'bye'))")
        await rig.start_post()
        print("holding", flush=True)
        await interrupted.wait()
        if chromium.alive:
            print(await rig.page.evaluate("fetch('/read').then(r => r.status)"), flush=True)
        await chromium.close()


asyncio.run(main(*sys.argv[1:]))
