"""Chooses the priority of a run's request for a browser.

Runs wait in the order in which they started, with three exceptions. A run that has already had a browser goes
first. A batch's rows, and runs with a caller's own priority, keep that priority. The newest run, or one that
was started alone, goes to the front of a long backlog, so that it is served at once.
"""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import TimeoutError, TimeoutType

from deskhand.activities.messages import LeaseCall
from deskhand.activities.scheduling.newcomers import Newcomer, Newcomers
from deskhand.runs.jobs import PriorityKey, is_own_queue, lease_queue
from deskhand.workflows.activity_calls import run_local, start_lease

_FIRST_TRY = timedelta(seconds=1)
_LONGEST_TRY = timedelta(hours=1)


class LeaseQueue:
    """One run's position in the queue for browsers. While browsers are free, its first request is served."""

    def __init__(self, pool: str | None, *, again: bool) -> None:
        info = workflow.info()
        self._queue = lease_queue(info.task_queue, pool)
        self._rank: int = PriorityKey.FIRST if again else info.priority.priority_key or PriorityKey.USUAL
        settled = self._rank not in (PriorityKey.ALONE, PriorityKey.USUAL) or is_own_queue(info.task_queue)
        self._patience = None if settled else _FIRST_TRY
        if not settled:
            self._rank = PriorityKey.USUAL

    def ask(self, call: LeaseCall) -> workflow.ActivityHandle[None]:
        # If the server has fairness enabled, waiting batches and sites take turns.
        share = workflow.info().priority.fairness_key or call.site.name.encode()[:64].decode(errors="ignore")
        return start_lease(call, self._queue, Priority(int(self._rank), share), self._patience)

    async def went_unserved(self, lease: workflow.ActivityHandle[None]) -> bool:
        """Whether no worker took the lease in time. If so, the next request gets a new priority."""
        cause = lease.done() and (failed := lease.exception()) and failed.__cause__
        if not (self._patience and isinstance(cause, TimeoutError)):
            return False
        if cause.type != TimeoutType.SCHEDULE_TO_START:
            return False
        newcomer = Newcomer(queue=self._queue, came=workflow.info().workflow_start_time)
        if await run_local(Newcomers.goes_ahead, newcomer):
            self._rank, self._patience = PriorityKey.ALONE, min(3 * self._patience, _LONGEST_TRY)
        else:
            self._rank, self._patience = PriorityKey.IN_LINE, None
        return True
