"""How each kind of activity is called. Timeouts and retry policies are named here, once."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.steps import LocalProofSteps
from deskhand.activities.failures import error_in
from deskhand.activities.messages import LeaseCall, StepCall
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.runs.reports import StepReport
from deskhand.workflows.summaries import one_line, show

A = TypeVar("A")
T = TypeVar("T")
Method = Callable[[Any, A], Awaitable[T]]
"""An activity, as the method of its class."""
ONCE = RetryPolicy(maximum_attempts=1)
UNTIL_IT_WORKS = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=2))
HEARTBEAT = timedelta(seconds=4)
"""A worker that is silent for this long has lost its browsers."""
STORE_CALL = timedelta(seconds=30)
LONGEST_ACTION = timedelta(hours=2)
LONGEST_LEASE = timedelta(days=31)


async def in_store(activity: Method[A, T], argument: A) -> T:
    """A short call to the store. It is a local activity, so it costs no trip to the server."""
    try:
        return await workflow.execute_local_activity_method(
            activity,
            argument,
            start_to_close_timeout=STORE_CALL,
            retry_policy=UNTIL_IT_WORKS,
            summary=activity.__name__.replace("_", " "),
        )
    except (ActivityError, ApplicationError) as failed:
        raise cause_of(failed) from None


def start_lease(
    call: LeaseCall, queue: str, priority: Priority, patience: timedelta | None
) -> workflow.ActivityHandle[None]:
    return workflow.start_activity_method(
        Leases.hold,
        call,
        task_queue=queue,
        priority=priority,
        schedule_to_start_timeout=patience,
        start_to_close_timeout=LONGEST_LEASE,
        heartbeat_timeout=HEARTBEAT,
        retry_policy=ONCE,
        summary=f"hold a browser for {call.site.name}",
    )


def start_waiting(activity: Method[A, T], argument: A, summary: str) -> workflow.ActivityHandle[T]:
    """For an activity that fails until what it waits for has come."""
    return workflow.start_activity_method(
        activity, argument, start_to_close_timeout=STORE_CALL, retry_policy=UNTIL_IT_WORKS, summary=summary
    )


def start_pinned(
    activity: Method[A, StepReport], argument: A, queue: str, summary: str
) -> workflow.ActivityHandle[StepReport]:
    """One attempt, on the worker that holds the browser. Only the ledger knows whether a second is safe."""
    show(summary)
    return workflow.start_activity_method(
        activity,
        argument,
        task_queue=queue,
        start_to_close_timeout=LONGEST_ACTION,
        heartbeat_timeout=HEARTBEAT,
        retry_policy=ONCE,
        summary=one_line(summary),
    )


def start_proof_here(call: StepCall) -> workflow.ActivityHandle[StepReport | None]:
    show(call.seat.summary)
    return workflow.start_local_activity_method(
        LocalProofSteps.proof_step,
        call,
        start_to_close_timeout=LONGEST_ACTION,
        retry_policy=ONCE,
        summary=one_line(call.seat.summary),
    )


def report_of(handle: workflow.ActivityHandle[T]) -> T | StepReport:
    """What a pinned activity reported. Where it did not, it may have acted, and its browser is given up."""
    why = "The worker that held the browser stopped answering."
    if not handle.done():
        abandon(handle)
    elif not (failed := handle.exception()):
        return handle.result()
    elif isinstance(cause := failed.__cause__, ApplicationError):
        if error_in(failed):
            return StepReport.model_validate(cause.details[0])
        why = f"The worker failed: {cause.type}. See its log."
    return StepReport(failure=Error(code=Code.BROWSER_LOST, message=why), acted=True)


def abandon(handle: workflow.ActivityHandle[Any]) -> None:
    handle.cancel()
    handle.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


def cause_of(failed: BaseException) -> DeskhandError:
    error = error_in(failed)
    return DeskhandError.of(error) if error else DeskhandError(Code.INTERNAL, str(failed.__cause__ or failed))
