"""The browser as the workflow sees it: a lease on one worker, and the calls that are pinned to it."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypedDict, TypeVar, Unpack

from temporalio import workflow

from deskhand.activities.failures import error_in
from deskhand.activities.messages import Grant, LeaseCall, Mode, Report, Seat, StepCall
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.writes import Route
from deskhand.healing.repairs import Seek
from deskhand.jobs import Job, Progress
from deskhand.playbooks.steps import Action, Upload
from deskhand.playbooks.values import Values, roots, secret_names
from deskhand.telemetry.recordings import Take
from deskhand.workflows.calls import (
    HEARTBEAT,
    abandon,
    report_of,
    start_pinned,
    start_proof_here,
    start_turn_wait,
)
from deskhand.workflows.clerk import Account, Clerk
from deskhand.workflows.line import Line
from deskhand.workflows.visibility import worded

T = TypeVar("T")
LEASES_IN_VAIN = 5
_NO_SLOT = "Waiting for a free browser."


class How(TypedDict, total=False):
    """The fields of a StepCall that its caller chooses."""

    mode: Mode
    reload: bool
    drain: bool
    patient: bool
    picture: bool
    aside: bool
    as_loaded: bool
    last: bool
    seek: Seek


class Next(NamedTuple):
    """The step that is sure to follow one that goes plainly."""

    step: Action
    key: str
    last: bool


class Browser:
    def __init__(self, job: Job, progress: Progress, clerk: Clerk) -> None:
        self._job, self._progress, self._clerk = job, progress, clerk
        self._lease: workflow.ActivityHandle[None] | None = None
        self._wanted: str | None = None
        self._clock: tuple[asyncio.Task[None], datetime] | None = None
        self.grant: Grant | None = None
        self.signed_in = False
        self.expired = False
        """The site has ended this browser's login, and the worker has yet to look for a newer one."""
        self.home: str | None = None
        self.on_track = False
        """The page is the one that the steps done so far led to."""
        self.must_close = False
        """The page may yet send a write that is no longer wanted."""
        self.at_rest = False
        """The last step left nothing to drain."""
        self.waits_for = _NO_SLOT
        self._ending_lease: str | None = None
        self._elsewhere: str | None = None
        """The lease that is known to be on another worker than the workflow."""

    @property
    def should_move(self) -> bool:
        """Its worker is draining."""
        return self.grant is not None and self.grant.lease == self._ending_lease

    def worker_drains(self, lease: str) -> None:
        self._ending_lease = lease

    @property
    def lost(self) -> bool:
        return self._lease is None or self._lease.done()

    def granted(self, grant: Grant) -> None:
        if grant.lease == self._wanted:
            self.grant, self.signed_in, self.home = grant, grant.signed_in, grant.home

    def is_ending(self, *, acts: bool = False) -> bool:
        """Whether to drop what is under way. Once a write is out, a stop waits to learn what became of it."""
        if self._clerk.ending is None:
            return False
        ledger = self._progress.ledger
        return not ((ledger.unknown() or ledger.unconfirmed()) if acts else ledger.released())

    async def acquire(self) -> None:
        in_vain, again = 0, self._progress.attempts > 0
        line = Line(self._job.plan.site.pool, again=again)
        while in_vain < LEASES_IN_VAIN:
            if self.grant and not self.lost:
                return
            self._drop()
            self._wanted = str(workflow.uuid4())
            request, plan = self._job.request, self._job.plan
            secrets = tuple(sorted(secret_names(plan)))
            lease = self._lease = line.ask(
                LeaseCall(
                    again=again,
                    id=self._wanted,
                    run_id=self._job.run_id,
                    site=plan.site,
                    secrets=secrets,
                    sealed=request.sealed,
                    guardrails=request.guardrails,
                )
            )
            await workflow.wait_condition(lambda: bool(self.grant) or self.lost or self.is_ending())
            if self._clerk.ending and self.is_ending():
                raise self._clerk.ending
            if await line.went_unserved(lease):
                continue
            if lease.done() and (failed := lease.exception()) and (error := error_in(failed)):
                if error.code == Code.LOCKED:
                    self.waits_for = error.message
                    await self._wait_for_turn(error.details["turns"])
                    self.waits_for = _NO_SLOT
                    continue
                if error.code != Code.BROWSER_LOST:
                    raise DeskhandError.of(error)
            in_vain += 1
            self.start_clock()
        if self.lost:
            raise DeskhandError(
                Code.BROWSER_LOST, "No worker could keep a browser up. See the workers' logs."
            )

    async def _wait_for_turn(self, turns: object) -> None:
        waiting = start_turn_wait(turns)
        await workflow.wait_condition(lambda: waiting.done() or self.is_ending())
        abandon(waiting)
        if self._clerk.ending and self.is_ending():
            raise self._clerk.ending

    def seat(self, step: str, key: str = "", action: str = "") -> Seat:
        self._progress.attempts += 1
        self.at_rest = False
        return self._seat(self._progress.attempts, step, key, action)

    def _seat(self, number: int, step: str, key: str, action: str) -> Seat:
        assert self.grant
        return Seat(
            queue=self.grant.queue,
            lease=self.grant.lease,
            attempt=f"{self.grant.lease}/{number}",
            label=f"step-{step}-{number}",
            step=key,
            action=action,
            take=Take.of(self._job),
        )

    async def perform(
        self,
        step: Action,
        values: Values,
        account: Account | None = None,
        activity: str = "step",
        then: Next | None = None,
        **how: Unpack[How],
    ) -> Report:
        """One attempt at a step. Its writes are accepted only while it lasts, and only on an account."""
        action = (worded(step, values) or activity.replace("_", " ")) if step.id else "drain writes"
        seat = self.seat(
            step.id, account.actor.key if account and step.id not in ("", "0") else step.id, action
        )
        call = self._call(seat, step, values, how)
        is_ending = partial(self.is_ending, acts=call.mode == "job" and not call.drain)
        if call.close_page:
            self.must_close = False
            self._clerk.forget_page()
        if then:
            its_seat = self._seat(
                self._progress.attempts + 1, then.step.id, then.key, worded(then.step, values)
            )
            call = call.model_copy(
                update={"then": self._call(its_seat, then.step, values, How(last=then.last))}
            )
        if account:
            self._clerk.open(seat.attempt, account)
        try:
            report = await self._prove_here(call, is_ending) if call.mode == "proof" else None
            report = report or await self.pinned(activity, call, seat.summary, is_ending)
            self._clerk.absorb(report, step.id, proof=call.mode == "proof")
        finally:
            self._clerk.close()
        self.at_rest = report.at_rest
        if report.lease_ended:
            await workflow.wait_condition(lambda: self.lost)
            self._drop()
        if self._clerk.ending and is_ending():
            raise self._clerk.ending
        await self.heed(report)
        return report

    def _call(self, seat: Seat, step: Action, values: Values, how: How) -> StepCall:
        wanted = roots(step)
        if self._job.request.probe:  # It looks at the page after the last step.
            how = how | How(last=False)
        return StepCall(
            seat=seat,
            step=step,
            values={name: value for name, value in values.items() if name in wanted},
            sealed=self._progress.sealed,
            files=self._job.request.files if isinstance(step, Upload) else {},
            close_page=self.must_close and not how.get("aside"),
            spent=self._spent() if how.get("mode") == "login" else (),
            **how,
        )

    def _spent(self) -> tuple[Route, ...]:
        return tuple(dict.fromkeys(entry.write.route for entry in self._progress.ledger.released()))

    async def heed(self, report: Report) -> None:
        code = report.failure.code if report.failure else None
        if code == Code.BROWSER_LOST:
            await self.release()
        elif code == Code.SIGNED_OUT:
            self.expired |= self.signed_in
            self.signed_in = self.on_track = False

    async def release(self) -> None:
        """Gives the slot back. The worker first shuts the gate and waits for any write under way."""
        self._clerk.close()
        if self.grant and not self.lost:
            report = await self.pinned("release", self.grant.lease, "give the browser back", None)
            self._clerk.absorb(report, "")
            if not report.failure:
                await workflow.wait_condition(lambda: self.lost)
        self._drop()

    async def pinned(
        self, name: str, argument: object, summary: str, give_up: Callable[[], bool] | None
    ) -> Report:
        assert self.grant
        return await self._race(start_pinned(name, argument, self.grant.queue, summary), give_up)

    async def _prove_here(self, call: StepCall, give_up: Callable[[], bool]) -> Report | None:
        """A worker that dies in a local activity is missed only when its workflow task times out."""
        if self._elsewhere == call.seat.lease or workflow.info().task_timeout > HEARTBEAT:
            return None
        if not (report := await self._race(start_proof_here(call), give_up)):
            self._elsewhere = call.seat.lease
        return report

    async def _race(
        self, handle: workflow.ActivityHandle[T], give_up: Callable[[], bool] | None
    ) -> T | Report:
        lease = self._lease
        assert lease

        def worker_gone() -> bool:
            # A lease that ends without an error has a live worker, whose report is on its way.
            return lease.done() and lease.exception() is not None

        await workflow.wait_condition(lambda: handle.done() or worker_gone() or bool(give_up and give_up()))
        return report_of(handle)

    def _drop(self) -> None:
        self.stop_clock()
        if self._lease:
            abandon(self._lease)
        self._lease = self.grant = self._wanted = None
        self.signed_in = self.expired = self.on_track = self.must_close = False
        self._clerk.forget_page()

    def start_clock(self) -> None:
        """The run's timeout counts only the time in which it has a browser and waits for no one."""

        async def run_out() -> None:
            limit = self._job.request.timeout_seconds
            await workflow.sleep(max(limit - self._progress.seconds_used, 0.001), summary="the run's timeout")
            timed_out = DeskhandError(Code.TIMED_OUT, f"The run passed its timeout of {limit:g} s.")
            self._clerk.ending = self._clerk.ending or timed_out

        if self.grant and not self._clock:
            self._clock = asyncio.create_task(run_out()), workflow.now()

    def stop_clock(self) -> None:
        if self._clock:
            (timer, since), self._clock = self._clock, None
            timer.cancel()
            self._progress.seconds_used += (workflow.now() - since).total_seconds()
