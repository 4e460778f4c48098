"""Lets a lease and its steps outlive their activities, which Temporal ends when the worker is silent.

A run that wants its browser back schedules `keep_lease` on the worker's private queue, and sends the step
that was under way again. A run that goes elsewhere fences that step, so that it can send nothing more.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus, WorkflowHandle
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import StepCall
from deskhand.activities.scheduling.waiting import is_cancelled, keeps_lease
from deskhand.core.errors import Code, Error
from deskhand.runs.reports import StepReport

_MARGIN_SECONDS = 15
_ANSWER = timedelta(seconds=3)
_REMEMBERED_STEPS = 32
_LOST_PLACE = StepReport(failure=Error(code=Code.BROWSER_LOST, message="The browser has lost its place."))


async def until_lease_ends(
    run: WorkflowHandle[object, object], ended: asyncio.Event, patience: float
) -> None:
    """Waits in the lease's activity. Once that is cancelled, it waits only while the run may want the lease.

    The activity then still counts against the worker's slots. `patience` is how long the run waits for it.
    """
    try:
        await ended.wait()
    except asyncio.CancelledError:
        if not activity.cancellation_details():  # The worker itself is ending the lease.
            raise
        if task := asyncio.current_task():
            task.uncancel()
        wanted_at = time.monotonic()
        while not ended.is_set() and (kept := await _is_kept(run)) is not False:
            if kept:
                wanted_at = time.monotonic()
            elif time.monotonic() - wanted_at > patience + _MARGIN_SECONDS:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), 1 if kept else 0.2)
        raise


async def _is_kept(run: WorkflowHandle[object, object]) -> bool | None:
    """Whether the run has asked to keep the current activity's lease. None if it may yet do so."""
    try:
        described = await run.describe(rpc_timeout=_ANSWER)
    except RPCError as error:
        return False if error.status == RPCStatusCode.NOT_FOUND else None
    if described.status != WorkflowExecutionStatus.RUNNING:
        return False
    ours, raw = activity.info().activity_id, described.raw_description
    if any(keeps_lease(each, ours) for each in raw.pending_activities):
        return True
    leases = [e for e in raw.pending_activities if e.activity_type.name == "lease" and not is_cancelled(e)]
    undecided = leases[0].activity_id == ours if leases else raw.HasField("pending_workflow_task")
    return None if undecided else False


class PerformedSteps:
    """The attempts of one lease. Each is made once, however often its activity is sent."""

    def __init__(self) -> None:
        self._begun: set[str] = set()
        self._latest: dict[str, tuple[StepCall, asyncio.Task[StepReport]]] = {}

    async def once(
        self, call: StepCall, perform: Callable[[], Coroutine[None, None, StepReport]]
    ) -> StepReport:
        """Returns the attempt's report. Only a run that has cancelled its activity cuts the attempt short."""
        name = call.attempt.id
        if not (again := name in self._begun):
            self._begun.add(name)
            self._latest[name] = call, asyncio.create_task(perform())
            if len(self._latest) > _REMEMBERED_STEPS:
                del self._latest[next(iter(self._latest))]
        first, task = self._latest.get(name, (None, None))
        # A workflow task that is retried may take another way than the one that ran its local activities.
        if not (first and task) or (again and _work_of(first) != _work_of(call)):
            return _LOST_PLACE
        try:
            async with heartbeating() if again else nullcontext():
                await asyncio.wait([task])
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if not (activity.info().is_local or (why and (why.timed_out or why.not_found))):
                task.cancel()
            raise
        return _LOST_PLACE if task.cancelled() else task.result()

    def end(self) -> None:
        for _, task in self._latest.values():
            task.cancel()


def _work_of(call: StepCall) -> object:
    return call.step, call.values, call.mode, call.preparation
