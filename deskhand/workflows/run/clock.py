"""A run's timeout, which counts only while the run has a browser and waits for no one.

Temporal bills each timer, so none is set until the run's next action could last until the timeout.
"""

import asyncio
import math
from datetime import datetime

from temporalio import workflow

from deskhand.core.errors import Code, Error
from deskhand.playbooks.steps import Action, Download, ReadTable
from deskhand.runs.context import RunContext

_LONGEST_PLAIN_STEP = 1200
"""In seconds, with a wait for its worker or for a person's CAPTCHA, and apart from its own timeout."""


class RunClock:
    def __init__(self, run: RunContext) -> None:
        self._run, self._state = run, run.state
        self._since: datetime | None = None
        self._timer: asyncio.Task[None] | None = None
        self._longest_action: float = _LONGEST_PLAIN_STEP

    def start(self) -> None:
        self._since = self._since or workflow.now()
        self._set_timer_if_due()

    def stop(self) -> None:
        self._state.seconds_used, self._since = self._used, None
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def before(self, step: Action | None) -> None:
        """The run is about to perform this step, or with None to do something of any length."""
        unbounded = step is None or isinstance(step, ReadTable | Download)
        longest = _LONGEST_PLAIN_STEP + 3 * (step.timeout or 0) if step and not unbounded else math.inf
        self._longest_action = max(self._longest_action, longest)
        self._set_timer_if_due()

    @property
    def _used(self) -> float:
        return self._state.seconds_used + (
            (workflow.now() - self._since).total_seconds() if self._since else 0
        )

    def _set_timer_if_due(self) -> None:
        limit = self._run.job.request.timeout_seconds

        async def run_out() -> None:
            await workflow.sleep(max(limit - self._used, 0.001), summary="the run's timeout")
            message = f"The run passed its timeout of {limit:g} s."
            self._state.end_early(Error(code=Code.TIMED_OUT, message=message))

        if self._since and not self._timer and limit - self._used < self._longest_action:
            self._timer = asyncio.create_task(run_out())
