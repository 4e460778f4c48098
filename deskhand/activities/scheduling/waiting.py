"""Waits inside an activity, where waiting costs Temporal nothing: it bills each retry, timer and heartbeat.

A wait is a series of rounds, each one activity with no heartbeat. If a worker dies, the end of the round
moves its waits to another worker.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from deskhand.core.base_model import Model

T = TypeVar("T")
LONGEST_ROUND = 600
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 1


class Round(Model):
    """The base of the argument of an activity that waits."""

    seconds: float = 0
    """How long the activity waits before it returns None."""


class Lines:
    """The waits of one worker. Of those for the same thing only the first looks, so thousands can wait."""

    def __init__(self) -> None:
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def wait(self, name: str, round: Round, look: Callable[[], Awaitable[T | None]]) -> T | None:
        """Returns the first value that `look` gives, or None at the end of the round."""
        line, end = self._lines.setdefault(name, asyncio.Lock()), time.monotonic() + round.seconds
        try:
            async with asyncio.timeout(round.seconds):
                await line.acquire()
        except TimeoutError:
            return _end_of(round)
        try:
            pause = _FIRST_PAUSE
            while (found := await look()) is None:
                if time.monotonic() >= end:
                    return _end_of(round)
                await asyncio.sleep(pause)
                pause = min(pause * 1.1, _LONGEST_PAUSE)
            return found
        finally:
            line.release()


async def is_wanted(client: Client) -> bool:
    """Whether the current activity's run still waits for it. With no heartbeat, no cancellation arrives."""
    info = activity.info()
    assert info.workflow_id
    described = await client.get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id).describe()
    return described.status == WorkflowExecutionStatus.RUNNING and any(
        each.activity_id == info.activity_id and not is_cancelled(each)
        for each in described.raw_description.pending_activities
    )


def is_cancelled(pending: PendingActivityInfo) -> bool:
    return pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED


def keeps_lease(pending: PendingActivityInfo, lease_activity: str) -> bool:
    """Whether the pending activity has taken the place of the lease's own."""
    return pending.activity_id.startswith(f"{lease_activity}/") and not is_cancelled(pending)


def _end_of(round: Round) -> T | None:
    """A round of the longest kind fails, since Temporal's retry adds nothing to the history."""
    if round.seconds < LONGEST_ROUND:
        return None
    raise ApplicationError("The wait goes on.", type="waiting", category=ApplicationErrorCategory.BENIGN)
