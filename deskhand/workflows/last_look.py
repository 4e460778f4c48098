"""A run that fails leaves a picture of its page, also where no step failed."""

from deskhand.errors import Code, DeskhandError
from deskhand.workflows.endings import Doubt
from deskhand.workflows.running import Running


async def take_last_look(run: Running, ending: object) -> None:
    browser, error = run.browser, ending.cause if isinstance(ending, Doubt) else ending
    if not isinstance(ending, DeskhandError | Doubt) or not browser.grant or browser.lost:
        return
    if isinstance(error, DeskhandError) and (
        error.code == Code.STOPPED or "screenshot" in error.error.details
    ):
        return
    report = await browser.pinned("last_screenshot", browser.seat("last"), "take the last screenshot", None)
    run.progress.files += filter(None, [report.screenshot])
