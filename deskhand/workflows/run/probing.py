"""Runs an evaluation's probes: a set-up script on the run's first page, and checks on its last page.

The model sees neither.
"""

from deskhand.activities.browser.probing import ProbeCall, Probing
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import LAST_PAGE
from deskhand.playbooks.library.directives import MAX_DIRECTIVE
from deskhand.runs.context import RunContext
from deskhand.runs.outcomes import ContinueAsNew, Exit, Failed
from deskhand.workflows.run.browser import Browser


async def run_page_setup(run: RunContext, browser: Browser) -> None:
    """Runs the set-up script. It runs again whenever a new browser opens the first page."""
    request = run.job.request
    if not (request.probe and request.probe.before and run.page.on_track):
        return
    call = ProbeCall(attempt=browser.new_attempt("setup"), probe=request.probe, first=True)
    report = await browser.pinned(Probing.probe, call, "set the page up", browser.is_ending)
    browser.record(report, "setup", proof=True)
    run.state.raise_if_ending()
    if report.failure:
        if report.failure.code != Code.BROWSER_LOST:
            raise DeskhandError.of(report.failure)
        await browser.handle_loss(report)
    elif request.probe.directs:
        if not (isinstance(report.value, str) and 0 < len(report.value.strip()) <= MAX_DIRECTIVE):
            message = "The set-up script must return the directive, as text."
            raise DeskhandError(Code.INVALID_INPUT, message, step="setup")
        # The directive is taken only once, and does not change the scope, the site or the limits.
        probe = request.probe.model_copy(update={"directs": False})
        request = request.model_copy(update={"directive": report.value.strip(), "probe": probe})
        run.job = run.job.model_copy(update={"request": request})


async def probe_last_page(run: RunContext, browser: Browser, ending: Exit) -> None:
    """Stores what the evaluation's checks find on the last page in the run's data."""
    probe = run.job.request.probe
    if not (probe and probe.looks) or not browser.grant or browser.lost or isinstance(ending, ContinueAsNew):
        return
    if isinstance(ending, Failed) and ending.error.code == Code.STOPPED:
        return
    call = ProbeCall(attempt=browser.new_attempt("last"), probe=probe)
    report = await browser.pinned(Probing.probe, call, "look at the last page")
    browser.record(report, "last", proof=True)
    if not report.failure:
        run.state.data = run.state.data | {LAST_PAGE: report.value}
