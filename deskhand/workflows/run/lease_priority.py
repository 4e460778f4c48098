"""Who gets the next free browser.

Runs wait in the order in which they came, with three exceptions. A run that has had a browser goes first.
A batch's rows and a caller's own priority keep their place. And the newest run, or one that came alone, goes
to the head of a long line, so that it is served at once however many were started before it.
"""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import TimeoutError, TimeoutType

from deskhand.activities.messages import LeaseCall
from deskhand.activities.scheduling.newcomers import Newcomer, Newcomers
from deskhand.runs.jobs import PriorityKey, is_own_queue, lease_queue
from deskhand.workflows.activity_calls import in_store, start_lease

_FIRST_TRY = timedelta(seconds=1)
_LONGEST_TRY = timedelta(hours=1)


class LeaseQueue:
    """One run's place. While browsers are free it costs nothing: the first try is served."""

    def __init__(self, pool: str | None, *, again: bool) -> None:
        info = workflow.info()
        self._queue = lease_queue(info.task_queue, pool)
        self._rank: int = PriorityKey.FIRST if again else info.priority.priority_key or PriorityKey.USUAL
        settled = self._rank not in (PriorityKey.ALONE, PriorityKey.USUAL) or is_own_queue(info.task_queue)
        self._patience = None if settled else _FIRST_TRY
        if not settled:
            self._rank = PriorityKey.USUAL

    def ask(self, call: LeaseCall) -> workflow.ActivityHandle[None]:
        # Where the server has fairness on, the batches and sites in the line take turns.
        share = workflow.info().priority.fairness_key or call.site.name.encode()[:64].decode(errors="ignore")
        return start_lease(call, self._queue, Priority(int(self._rank), share), self._patience)

    async def went_unserved(self, lease: workflow.ActivityHandle[None]) -> bool:
        """Whether no worker took the lease in time. The next one then asks from the run's new place."""
        cause = lease.done() and (failed := lease.exception()) and failed.__cause__
        if not (self._patience and isinstance(cause, TimeoutError)):
            return False
        if cause.type != TimeoutType.SCHEDULE_TO_START:
            return False
        newcomer = Newcomer(queue=self._queue, came=workflow.info().workflow_start_time)
        if await in_store(Newcomers.goes_ahead, newcomer):
            self._rank, self._patience = PriorityKey.ALONE, min(3 * self._patience, _LONGEST_TRY)
        else:
            self._rank, self._patience = PriorityKey.IN_LINE, None
        return True
