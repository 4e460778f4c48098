"""Decides how long a run waits for a silent worker, in order to go on in the browser that it has."""

from datetime import datetime, timedelta

from temporalio import workflow

from deskhand.activities.writes import FenceCall, Markers
from deskhand.runs.context import RunContext
from deskhand.workflows.activity_calls import run_local


class WorkerWait:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._deadline: datetime | None = None

    @property
    def has_begun(self) -> bool:
        """Whether the worker has been silent, and has reported no step since."""
        return self._deadline is not None

    def end(self) -> None:
        self._deadline = None

    async def time_left(self, open_attempt: str | None) -> timedelta | None:
        """None if the run should go on elsewhere now. The attempt is not fenced while the run waits."""
        if not self._deadline:
            seconds = self._run.job.request.worker_wait_seconds
            if not (seconds and await self._is_worth_it(open_attempt)):
                return None
            self._deadline = workflow.now() + timedelta(seconds=seconds)
        left = self._deadline - workflow.now()
        return left if left > timedelta() else None

    async def _is_worth_it(self, open_attempt: str | None) -> bool:
        run = self._run
        if run.is_worth_waiting_for_worker():
            return True
        if not open_attempt:
            return False
        call = FenceCall(
            run_id=run.job.run_id, attempt=open_attempt, next_marker=run.state.ledger.next_marker
        )
        return run.is_worth_waiting_for_worker(await run_local(Markers.count_released, call))
