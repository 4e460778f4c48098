"""Makes a run wait for any other run that holds the same lock."""

import asyncio

from pydantic import JsonValue

from deskhand.activities.messages import LockCall
from deskhand.activities.scheduling.locks import AwaitedLock, Locks
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import render
from deskhand.workflows.activity_calls import run_local, wait_in_rounds
from deskhand.workflows.run.context import WorkflowContext

_SECOND_LOCK_SECONDS = 120
"""The wait for a second lock is limited, since two runs could otherwise deadlock."""


class RunLock:
    def __init__(self, run: WorkflowContext) -> None:
        self._run = run
        self.holder: str | None = None
        """The id of the run that this one is waiting for."""

    async def take(self, playbook: Playbook | None, params: dict[str, JsonValue]) -> None:
        """Waits until the run holds the lock for this playbook and these params.

        A read-only run takes none.
        """
        run, job, state = self._run, self._run.job, self._run.state
        if job.request.dry_run or job.request.look or run.scope in ("read", "navigate"):
            return
        if playbook and playbook.lock:
            subject: object = render(playbook.lock, run.frame(params).values)
        else:
            subject = playbook.name if playbook else job.request.directive, sorted(params.items())
        call = LockCall(run_id=job.run_id, name=digest(run.site.url, subject))
        if not (holder := await run_local(Locks.try_lock, call)):
            return
        self.holder = holder
        await run.browser.release()  # The lock's holder may be waiting for this browser.
        waiting = wait_in_rounds(
            Locks.wait_for_lock,
            AwaitedLock(**dict(call)),
            "wait for the run that holds the lock",
            lambda: bool(state.ending),
        )
        try:
            await asyncio.wait_for(waiting, _SECOND_LOCK_SECONDS if len(state.calls) > 1 else None)
        except TimeoutError:
            message = f"The run {holder} has the same lock. Do the rest of the job when it has ended."
            raise DeskhandError(Code.LOCKED, message, run_id=holder) from None
        finally:
            self.holder = None
        state.raise_if_ending()
