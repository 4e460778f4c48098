"""Runs an evaluation suite's set-up and grading scripts in the page, and reads the run's last page.

The operator writes these scripts, so they are trusted and run without the limits on a model's scripts.
"""

import asyncio
import json

from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import is_lost, translated
from deskhand.core.base_model import DEEPEST, nesting
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import LastPage, Probe, Script, ScriptResult

SCRIPT_SECONDS = 30
LARGEST_ANSWER = 100_000
_FUNCTION = "async (given) => JSON.stringify(await (async (values) => {\n%s\n})(JSON.parse(given))) ?? 'null'"


async def run_script(view: View, script: Script) -> ScriptResult:
    with translated():
        try:
            async with asyncio.timeout(SCRIPT_SECONDS):
                answer = await view.page.evaluate(_FUNCTION % script.source, json.dumps(script.values))
        except TimeoutError:
            return ScriptResult(error=f"It did not end within {SCRIPT_SECONDS} s.")
        except PlaywrightError as error:
            if is_lost(error):
                raise
            return ScriptResult(error=error.message.partition("\n")[0].removeprefix("Page.evaluate: ")[:500])
    try:
        if len(answer) <= LARGEST_ANSWER and nesting(value := json.loads(answer)) <= DEEPEST - 10:
            return ScriptResult(value=value)
    except (TypeError, ValueError, RecursionError):
        pass  # The page has replaced JSON.stringify.
    return ScriptResult(error=f"What it returned is not JSON of up to {LARGEST_ANSWER:,} characters.")


async def set_up(view: View, script: Script) -> ScriptResult:
    """Runs a set-up script once the page has loaded, and raises if the script fails."""
    with translated():
        await view.page.wait_for_load_state("load")
    said = await run_script(view, script)
    if said.error:
        raise DeskhandError(Code.INVALID_INPUT, f"The set-up script failed: {said.error}", step="setup")
    return said


async def last_page(view: View, probe: Probe) -> LastPage:
    """Returns the page's URL, which of the probe's texts it shows, and the results of the probe's scripts."""
    with translated():
        answers = await view.until(lambda: view.call_all("showing", probe.texts), None, dialogs=False)
    shown = tuple(any(text in texts for _, texts in answers) for text in probe.texts)
    said = tuple([await run_script(view, script) for script in probe.after])
    fetched = await fetched_addresses(view) if probe.fetches else ()
    return LastPage(url=view.url, shown=shown, said=said, fetched=fetched)


async def fetched_addresses(view: View) -> tuple[str, ...]:
    """The latest addresses that the page's scripts asked for with GET, the oldest first."""
    with translated():
        answers = await view.until(lambda: view.call_all("fetchedAddresses"), None, dialogs=False)
    return tuple(url for _, urls in answers for url in urls)
