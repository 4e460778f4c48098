"""Runs activities in the Python program that started the run: its callbacks, functions and own model."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutError, TimeoutType

from deskhand.activities.failures import error_in
from deskhand.core.agent_modes import Caller
from deskhand.core.errors import Code, DeskhandError
from deskhand.workflows.activity_calls import HEARTBEAT, ONCE

FUNCTION_SECONDS = 300
_PICKUP = timedelta(seconds=30)
# The first wait may have timed out while the program and its embedded server were both down.
_WAITS = 2


async def call_caller(
    caller: Caller,
    name: str,
    argument: object,
    result_type: Any,
    summary: str,
    seconds: float = FUNCTION_SECONDS,
    retries: RetryPolicy = ONCE,
) -> Any:
    """Runs an activity on the caller's queue. One that was never picked up is safely scheduled again."""
    for _ in range(_WAITS):
        try:
            return await workflow.execute_activity(
                name,
                argument,
                result_type=result_type,
                task_queue=caller.queue,
                schedule_to_start_timeout=_PICKUP,
                start_to_close_timeout=timedelta(seconds=seconds),
                heartbeat_timeout=2 * HEARTBEAT,
                retry_policy=retries,
                summary=summary[:200],
            )
        except ActivityError as failed:
            if workflow.cancellation_reason() is not None:
                raise
            if error := error_in(failed):
                raise DeskhandError.of(error) from None
            if not (
                isinstance(failed.cause, TimeoutError) and failed.cause.type == TimeoutType.SCHEDULE_TO_START
            ):
                message = f"The program that started the run did not finish {summary}. It may have done part."
                raise DeskhandError(Code.TIMED_OUT, message) from None
    raise DeskhandError(
        Code.STOPPED, f"The program that started the run has gone, and is needed for {summary}."
    )
