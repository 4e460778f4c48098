"""Helpers for starting activities from workflows, with their timeouts, retry policies and UI summaries."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import exceptions, workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.steps import LocalProofSteps
from deskhand.activities.failures import error_in
from deskhand.activities.messages import LeaseCall, LeaseGrant, StepCall
from deskhand.activities.scheduling.waiting import LONGEST_ROUND, Round
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.runs.reports import StepReport

A = TypeVar("A")
T = TypeVar("T")
R = TypeVar("R", bound=Round)
Method = Callable[[Any, A], Awaitable[T]]
"""An activity, as the method of its class."""
ONCE = RetryPolicy(maximum_attempts=1)
UNTIL_IT_WORKS = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=2))
HEARTBEAT = timedelta(seconds=4)
"""A worker that is silent for this long has lost its browsers."""
STORE_CALL = timedelta(seconds=30)
LONGEST_ACTION = timedelta(hours=2)
LONGEST_LEASE = timedelta(days=31)
_LONGEST_SUMMARY = 200
_FIRST_ROUND = 8
_LAST_LOOK = timedelta(seconds=12)


async def run_local(activity: Method[A, T], argument: A) -> T:
    """Runs a short local activity, such as a store call, with retries.

    Raises its error as a DeskhandError.
    """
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
    """Asks for a browser. `patience` limits how long the request may wait for a worker."""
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


def start_keeping(
    grant: LeaseGrant, patience: timedelta | None, summary: str
) -> workflow.ActivityHandle[None]:
    """Asks a worker to go on with its lease. With no `patience`, nothing checks that the worker lives."""
    return workflow.start_activity_method(
        Leases.keep,
        grant.lease,
        activity_id=f"{grant.activity}/{workflow.uuid4().hex[:8]}",
        task_queue=grant.queue,
        schedule_to_start_timeout=patience,
        start_to_close_timeout=LONGEST_LEASE,
        heartbeat_timeout=patience and HEARTBEAT,
        retry_policy=ONCE,
        summary=summary,
    )


def timed_out(handle: workflow.ActivityHandle[Any]) -> bool:
    failed = handle.done() and not handle.cancelled() and handle.exception()
    return bool(failed and isinstance(failed.__cause__, exceptions.TimeoutError))


async def wait_in_rounds(
    activity: Method[R, T | None], argument: R, summary: str, give_up: Callable[[], bool]
) -> T | None:
    """Runs an activity that waits until it gives a value. Returns None as soon as `give_up` returns true.

    The rounds get longer, so a long wait costs little, and a dead worker delays a short wait little. Raises
    the activity's error as a DeskhandError.
    """
    seconds = _FIRST_ROUND
    while True:
        waiting = workflow.start_activity_method(
            activity,
            argument.model_copy(update={"seconds": seconds}),
            start_to_close_timeout=timedelta(seconds=seconds) + _LAST_LOOK,
            retry_policy=UNTIL_IT_WORKS,
            summary=summary,
        )
        try:
            await workflow.wait_condition(lambda: waiting.done() or give_up())  # noqa: B023 (it is awaited here)
        finally:
            if not waiting.done():
                abandon(waiting)
        if not waiting.done():
            return None
        if failed := waiting.exception():
            raise cause_of(failed)
        if (found := waiting.result()) is not None:
            return found
        seconds = min(3 * seconds, LONGEST_ROUND)


def start_pinned(
    activity: Method[A, StepReport], argument: A, queue: str, summary: str
) -> workflow.ActivityHandle[StepReport]:
    """Starts an activity on the worker that holds the browser.

    Temporal never retries it, because only the ledger knows whether a second attempt is safe.
    """
    show_details(summary)
    return workflow.start_activity_method(
        activity,
        argument,
        task_queue=queue,
        start_to_close_timeout=LONGEST_ACTION,
        heartbeat_timeout=HEARTBEAT,
        retry_policy=ONCE,
        summary=one_line(summary),
    )


def start_local_proof(call: StepCall) -> workflow.ActivityHandle[StepReport | None]:
    """Starts a step of `done_when` as a local activity. Its result is None if the browser is elsewhere."""
    show_details(call.attempt.summary)
    return workflow.start_local_activity_method(
        LocalProofSteps.proof_step,
        call,
        start_to_close_timeout=LONGEST_ACTION,
        retry_policy=ONCE,
        summary=one_line(call.attempt.summary),
    )


def report_of(handle: workflow.ActivityHandle[T]) -> T | StepReport:
    """Returns a pinned activity's report.

    With no report, assumes that it acted and that the browser is lost.
    """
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
    """Cancels an activity and ignores how it ends."""
    handle.cancel()
    handle.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


def cause_of(failed: BaseException) -> DeskhandError:
    """Converts the failure of an activity or a child workflow to a DeskhandError."""
    error = error_in(failed)
    return DeskhandError.of(error) if error else DeskhandError(Code.INTERNAL, str(failed.__cause__ or failed))


def one_line(text: str, most_bytes: int = _LONGEST_SUMMARY) -> str:
    """Collapses whitespace and truncates the text, for a summary in the Temporal UI."""
    return " ".join(text.split()).encode(errors="replace")[:most_bytes].decode(errors="ignore")


def show_details(text: str) -> None:
    """Sets "Current Details" in the Temporal UI, which adds no event.

    A code span stops Markdown rendering.
    """
    workflow.set_current_details(f"`` {one_line(text, 1_000).replace('`', chr(39))} ``")
