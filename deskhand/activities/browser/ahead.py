"""A step that the worker begins while Temporal is still scheduling its activity.

It is the step that Run has said comes next. No write of it is ruled on until that activity has come,
since only the activity brings the authority for it.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Self

from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import StepCall
from deskhand.runs.reports import StepReport
from deskhand.runs.steps import gives_input


class Ahead:
    def __init__(
        self, call: StepCall, perform: Callable[[StepCall, Self], Coroutine[None, None, StepReport]]
    ):
        self._call, self.seat = call, call.seat
        self._wanted: asyncio.Future[bool] = asyncio.Future()
        self._work = asyncio.create_task(perform(call, self))

    def is_for(self, call: StepCall) -> bool:
        seat = call.seat.model_copy(update={"authority": None})
        return self._call == call.model_copy(update={"then": None, "seat": seat})

    async def wanted(self) -> bool:
        """Waits until its activity has come, or it is called off."""
        return await asyncio.shield(self._wanted)

    async def report(self, call: StepCall) -> StepReport:
        self.seat = call.seat
        self._wanted.set_result(True)
        async with heartbeating():
            return await self._work

    def call_off(self) -> None:
        self._wanted.set_result(False)
        self._work.cancel()


def is_sure_to_follow(then: StepCall, report: StepReport) -> bool:
    """After trouble Run may go another way, and after a write it may run `done_when` before more input."""
    troubled = report.failure or report.halted or report.superseded
    answered = all(answer.state == "answered" and not answer.note for answer in report.answers)
    return not troubled and answered and not (report.sent_a_write and gives_input(then.step))
