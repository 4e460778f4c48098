"""What the Run workflow does while a person has its browser: it stops its clock, and passes on a stop."""

import asyncio
from collections.abc import Awaitable

from temporalio import workflow

from deskhand.activities.live.takeover import Takeovers
from deskhand.runs.context import RunContext
from deskhand.runs.reports import StepReport
from deskhand.workflows.run.browser import Browser


async def during_turn(run: RunContext, browser: Browser, turn: Awaitable[StepReport]) -> StepReport:
    async def pass_on_stop() -> None:
        await workflow.wait_condition(lambda: run.state.ending is not None)
        if browser.grant and not browser.lost:
            await browser.pinned(Takeovers.end_turn, browser.grant.lease, "take the browser back")

    browser.clock.stop()
    stopping = asyncio.create_task(pass_on_stop())
    try:
        return await turn
    finally:
        stopping.cancel()
        browser.start_clock()
