"""Converts between Deskhand's errors and Temporal's failures, and sends activity heartbeats."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, ParamSpec, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.faults import fault_in, log_seldom

P = ParamSpec("P")
T = TypeVar("T")
HEARTBEAT_SECONDS = 1
_TRIES_AT_A_FAULT = 8


class StoreOutage(ApplicationError):
    """A failure of the store, which Temporal retries. It is logged once a minute, and not at each try."""

    def __init__(self, cause: BaseException) -> None:
        fault, detail = fault_in(cause), str(cause).partition("\n")[0][:300]
        super().__init__(fault, type="store_outage", category=ApplicationErrorCategory.BENIGN)
        log_seldom(fault, f"{fault} Runs wait until it is back. {detail}")


def failure(error: Error, details: Model | None = None) -> ApplicationError:
    """A failure that Temporal does not retry. Only the workflow knows whether a retry is safe."""
    return ApplicationError(
        error.message,
        details or error,
        type=error.code.value,
        non_retryable=True,
        category=ApplicationErrorCategory.BENIGN,
    )


def error_in(failed: BaseException) -> Error | None:
    """Returns the Deskhand error that an activity failed with, or None for a timeout or a bug."""
    cause = failed if isinstance(failed, ApplicationError) else failed.__cause__
    if isinstance(cause, ApplicationError) and cause.type in list(Code) and cause.details:
        return Error.model_validate(cause.details[0].get("failure") or cause.details[0])
    return None


def final_errors(function: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Decorates an activity so that a DeskhandError is not retried.

    An outage of the store or of Temporal is retried without limit, and any other exception a few times.
    """

    @functools.wraps(function)
    async def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await function(*args, **kwargs)
        except DeskhandError as error:
            raise failure(error.error) from None
        except StoreFailure as error:
            raise StoreOutage(error) from None
        except (ApplicationError, RPCError):
            raise
        except Exception as fault:
            if activity.info().attempt < _TRIES_AT_A_FAULT:
                raise
            # The exception's message may quote stored values, so it goes only to the log.
            activity.logger.exception("An activity keeps failing.")
            doing = activity.info().activity_type
            message = (
                f'The activity "{doing}" keeps failing with {type(fault).__name__}. See the worker\'s log.'
            )
            raise failure(Error(code=Code.INTERNAL, message=message)) from None

    return wrapped


@asynccontextmanager
async def heartbeating() -> AsyncIterator[None]:
    """Sends heartbeats for the current activity while the block runs."""

    async def beat() -> None:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        while not (activity.info().is_local or activity.is_cancelled()):
            activity.heartbeat()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    task = asyncio.create_task(beat())
    try:
        yield
    finally:
        task.cancel()
