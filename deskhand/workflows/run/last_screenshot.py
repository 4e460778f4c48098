"""A run that fails leaves a picture of its page, also where no step failed."""

from deskhand.activities.browser.recordings import LastScreenshot
from deskhand.core.errors import Code
from deskhand.runs.outcomes import Exit, Failed, InDoubt
from deskhand.workflows.run.context import WorkflowContext


async def take_last_screenshot(run: WorkflowContext, ending: Exit) -> None:
    browser = run.browser
    if not isinstance(ending, Failed | InDoubt) or not browser.grant or browser.lost:
        return
    error = ending.error if isinstance(ending, Failed) else ending.cause
    if error and (error.code == Code.STOPPED or "screenshot" in error.details):
        return
    report = await browser.pinned(
        LastScreenshot.last_screenshot, browser.seat("last"), "take the last screenshot"
    )
    run.state.files += filter(None, [report.screenshot])
