"""A step that the worker begins while Temporal is still scheduling its activity.

It is the step that Run has said comes next. No write of it is put to Run until that activity has come, so the
ledger sees what it would have seen without the head start.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Self

from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import Report, StepCall


class Ahead:
    def __init__(self, call: StepCall, perform: Callable[[StepCall, Self], Coroutine[None, None, Report]]):
        self._call = call
        self._wanted: asyncio.Future[bool] = asyncio.Future()
        self._work = asyncio.create_task(perform(call, self))

    def is_for(self, call: StepCall) -> bool:
        return self._call == call.model_copy(update={"then": None})

    async def wanted(self) -> bool:
        """Waits until its activity has come, or it is called off."""
        return await asyncio.shield(self._wanted)

    async def report(self) -> Report:
        self._wanted.set_result(True)
        async with heartbeating():
            return await self._work

    def call_off(self) -> None:
        self._wanted.set_result(False)
        self._work.cancel()


def went_plainly(report: Report) -> bool:
    """After any other report, Run may go another way."""
    troubled = report.failure or report.halted or report.superseded
    return not troubled and all(answer.state == "answered" for answer in report.answers)
