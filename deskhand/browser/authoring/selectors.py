"""Asks a browser which CSS selectors it cannot parse. No other parser accepts exactly the same ones."""

from collections.abc import Sequence
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.errors import translated
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

_IS_SELECTOR = "css => { try { document.querySelector(css); return true } catch { return false } }"


async def invalid_selectors(executable: Path, selectors: Sequence[str]) -> set[str]:
    async with async_playwright() as playwright:
        chromium = await Chromium.launch(playwright, executable)
        try:
            with translated():
                # The page stays blank, so nothing is asked of this address.
                blank = Site(name="check", url="http://check.invalid")
                context, _ = await chromium.new_context(blank, Scrubber({}))
                page = await context.new_page()
                return {css for css in selectors if not await page.evaluate(_IS_SELECTOR, css)}
        finally:
            await chromium.close()
