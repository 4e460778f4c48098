"""An evaluation's script for the first page. It runs again where a new browser starts from there."""

from deskhand.activities.browser.probing import ProbeCall, Probing
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.library.directives import MAX_DIRECTIVE
from deskhand.runs.context import RunContext
from deskhand.workflows.run.browser import Browser


async def run_page_setup(run: RunContext, browser: Browser) -> None:
    request = run.job.request
    if not (request.probe and request.probe.before and run.page.on_track):
        return
    call = ProbeCall(seat=browser.seat("setup"), probe=request.probe, first=True)
    report = await browser.pinned(Probing.probe, call, "set the page up", browser.is_ending)
    browser.record(report, "setup", proof=True)
    run.state.raise_if_ending()
    if report.failure:
        if report.failure.code != Code.BROWSER_LOST:
            raise DeskhandError.of(report.failure)
        await browser.heed(report)
    elif request.probe.directs:
        if not (isinstance(report.value, str) and 0 < len(report.value.strip()) <= MAX_DIRECTIVE):
            message = "The set-up script must return the directive, as text."
            raise DeskhandError(Code.INVALID_INPUT, message, step="setup")
        # It is taken once. The scope, the site and the limits stay as they were fixed.
        probe = request.probe.model_copy(update={"directs": False})
        request = request.model_copy(update={"directive": report.value.strip(), "probe": probe})
        run.job = run.job.model_copy(update={"request": request})
