"""Tries the machine's browsers as a run would start them, sandbox included, and chooses one that works."""

import asyncio
from pathlib import Path

from playwright.async_api import Error, async_playwright

from deskhand.browser.runtime.chromium import Chromium
from deskhand.core import programs
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

START_SECONDS = 60


def working_browser(settings: Settings, *, install: bool) -> Path:
    """Returns the browser that a run would use, once it has started and shown a page. Otherwise raises.

    With `install`, a missing browser is installed. If the first choice does not start but another does,
    that one is made the first choice.
    """
    first = programs.install_browser(settings) if install else programs.find_browser(settings)
    if not (fault := _fault_of(first)):
        return first
    others = [] if settings.browser else [each for each in programs.existing_browsers() if each != first]
    if not (working := next((each for each in others if not _fault_of(each)), None)):
        raise DeskhandError(Code.NO_BROWSER, fault)
    if not install:
        message = f"{first} does not start, but {working} does. To use it, run: deskhand doctor --install"
        raise DeskhandError(Code.NO_BROWSER, message)
    programs.prefer_browser(working)
    return working


def _fault_of(executable: Path) -> str | None:
    try:
        asyncio.run(asyncio.wait_for(_show_a_page(executable), START_SECONDS))
    except DeskhandError as error:
        return str(error)
    except (Error, TimeoutError) as error:
        why = str(error).partition("\n")[0] or f"no answer in {START_SECONDS} s"
        return f"Chromium at {executable} shows no page: {why}. Install it again, or set DESKHAND_BROWSER."
    return None


async def _show_a_page(executable: Path) -> None:
    async with async_playwright() as playwright:
        chromium = await Chromium.launch(playwright, executable)
        try:
            # The page stays blank, so nothing is asked of this address.
            context, _ = await chromium.new_context(
                Site(name="trial", url="http://trial.invalid"), Scrubber({})
            )
            await (await context.new_page()).evaluate("1")
        finally:
            await chromium.close()
