"""Tells a follower when a workflow is worth querying again.

Temporal bills each query, but no long poll of the history. An answer changes only with a workflow task.
"""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from temporalio.client import WorkflowExecutionDescription, WorkflowHandle
from temporalio.service import RPCError

from deskhand.core.results import Result

_RECONNECT_SECONDS = 1
_MOST_KEPT = 1000
_FIRST_RETRY, _SLOWEST_RETRY = 0.25, 600


class Progress:
    def __init__(self) -> None:
        self._due_at, self._retry = -math.inf, _FIRST_RETRY

    def take(self) -> bool:
        """Whether to query now. If so, it is not due again until the workflow has moved."""
        if due := time.monotonic() >= self._due_at:
            self._due_at = math.inf
        return due

    def note_change(self) -> None:
        self._due_at, self._retry = -math.inf, _FIRST_RETRY

    def note_no_answer(self) -> None:
        self._due_at = min(self._due_at, time.monotonic() + self._retry)
        self._retry = min(2 * self._retry, _SLOWEST_RETRY)


@contextmanager
def progress_of(handle: WorkflowHandle[Any, Any]) -> Iterator[Progress]:
    """Follows the latest execution of the handle's workflow, and any that comes after it."""
    progress = Progress()

    async def watch() -> None:
        while True:
            with suppress(RPCError):
                async for event in handle.fetch_history_events(wait_new_event=True):
                    if event.HasField("workflow_task_completed_event_attributes"):
                        progress.note_change()
            await asyncio.sleep(_RECONNECT_SECONDS)

    watching = asyncio.create_task(watch())
    try:
        yield progress
    finally:
        watching.cancel()


class IdleResults:
    """The results of runs that wait, each of which is good until its run's history grows."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[int, Result]] = {}

    def get(self, run: WorkflowExecutionDescription | None) -> Result | None:
        if not (run and _is_idle(run)):
            return None
        length, result = self._kept.get(run.run_id, (0, None))
        return result if length == run.history_length else None

    def keep(self, run: WorkflowExecutionDescription | None, result: Result) -> Result:
        """`run` must have been described before `result` was queried."""
        if run and _is_idle(run) and result.status in ("waiting", "queued"):
            self._kept[run.run_id] = run.history_length, result
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return result


def _is_idle(run: WorkflowExecutionDescription) -> bool:
    return not (run.close_time or run.raw_description.HasField("pending_workflow_task"))
