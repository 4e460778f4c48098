"""The browser as the workflow sees it: a lease on one worker, and the calls that are pinned to it."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TypeVar, Unpack

from temporalio import workflow

from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.steps import Steps
from deskhand.activities.failures import error_in
from deskhand.activities.markers import FenceCall, Markers
from deskhand.activities.messages import LeaseCall, LeaseGrant, Seat, StepCall
from deskhand.activities.scheduling.site_limits import AwaitedTurn, SiteLimits
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.guardrails.writes.authority import Authority, Permission
from deskhand.guardrails.writes.types import Route
from deskhand.playbooks.steps import Action, Upload
from deskhand.playbooks.values import Values, roots, secret_names
from deskhand.runs.context import RunContext, StepOptions
from deskhand.runs.jobs import Job
from deskhand.runs.reports import StepReport
from deskhand.runs.walk import worded
from deskhand.storage.recordings import RecordingOptions
from deskhand.workflows.activity_calls import (
    HEARTBEAT,
    Method,
    abandon,
    in_store,
    report_of,
    start_pinned,
    start_proof_here,
    start_waiting,
)
from deskhand.workflows.run.lease_priority import LeaseQueue

A = TypeVar("A")
T = TypeVar("T")
LEASES_IN_VAIN = 5
_NO_SLOT = "Waiting for a free browser."


class Browser:
    def __init__(self, run: RunContext) -> None:
        self._run, self._state, self._page = run, run.state, run.page
        self._lease: workflow.ActivityHandle[None] | None = None
        self._wanted: str | None = None
        self._clock: tuple[asyncio.Task[None], datetime] | None = None
        self._open: tuple[str, Permission] | None = None
        """The attempt that may be releasing writes which the run has not heard of."""
        self._last_to_act: Permission | None = None
        self.grant: LeaseGrant | None = None
        self.signed_in = False
        self.expired = False
        """The site has ended this browser's login, and the worker has yet to look for a newer one."""
        self.waits_for = _NO_SLOT
        self._ending_lease: str | None = None
        self._elsewhere: str | None = None
        """The lease that is known to be on another worker than the workflow."""

    @property
    def _job(self) -> Job:
        return self._run.job

    @property
    def should_move(self) -> bool:
        """Its worker is draining."""
        return self.grant is not None and self.grant.lease == self._ending_lease

    def worker_drains(self, lease: str) -> None:
        self._ending_lease = lease

    @property
    def lost(self) -> bool:
        return self._lease is None or self._lease.done()

    def granted(self, grant: LeaseGrant) -> None:
        if grant.lease == self._wanted:
            self.grant, self.signed_in, self._page.home = grant, grant.signed_in, grant.home

    def is_ending(self, *, acts: bool = False) -> bool:
        """Whether to drop what is under way. Once a write is out, a stop waits to learn what became of it."""
        if self._state.ending is None:
            return False
        ledger = self._state.ledger
        return not ((ledger.in_doubt() or ledger.awaiting_check()) if acts else ledger.released())

    async def acquire(self) -> None:
        in_vain, again = 0, self._state.attempts > 0
        line = LeaseQueue(self._job.plan.site.pool, again=again)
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
            if self.is_ending():
                self._state.raise_if_ending()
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
        waiting = start_waiting(
            SiteLimits.wait_for_turn, AwaitedTurn.model_validate(turns), "wait for a turn at the site"
        )
        await workflow.wait_condition(lambda: waiting.done() or self.is_ending())
        abandon(waiting)
        if self.is_ending():
            self._state.raise_if_ending()

    def seat(self, step: str, key: str = "", action: str = "", permission: Permission | None = None) -> Seat:
        """With a permission, the attempt is open for writes until it is closed or fenced."""
        state = self._state
        state.attempts += 1
        self._page.at_rest = False
        assert self.grant
        seat = Seat(
            queue=self.grant.queue,
            lease=self.grant.lease,
            attempt=f"{self.grant.lease}/{state.attempts}",
            label=f"step-{step}-{state.attempts}",
            step=key,
            action=action,
            take=RecordingOptions.of(self._job),
        )
        if not permission:
            return seat
        self._open = seat.attempt, permission
        authority = Authority.of(permission, self._last_to_act, state.ledger, ending=bool(state.ending))
        return seat.model_copy(update={"authority": authority})

    async def perform(
        self,
        step: Action,
        values: Values,
        permission: Permission | None = None,
        activity: Method[StepCall, StepReport] = Steps.step,
        **options: Unpack[StepOptions],
    ) -> StepReport:
        """One attempt at a step. Its writes go out only while it lasts, and only with a permission."""
        action = (worded(step, values) or activity.__name__.replace("_", " ")) if step.id else "drain writes"
        key = permission.actor.key if permission and step.id not in ("", "0") else step.id
        closes_page = self._page.must_close and not options.get("aside")
        if closes_page:
            self._page.must_close, self._last_to_act = False, None
        seat = self.seat(step.id, key, action, permission)
        call = self._call(seat, step, values, options).model_copy(update={"close_page": closes_page})
        is_ending = partial(self.is_ending, acts=call.mode == "job" and not call.drain)
        report = await self._prove_here(call, is_ending) if call.mode == "proof" else None
        report = report or await self.pinned(activity, call, seat.summary, is_ending)
        self.record(report, step.id, proof=call.mode == "proof")
        if report.failure and report.failure.code == Code.BROWSER_LOST:
            await self.fence()
        self.close_attempt()
        self._page.at_rest = report.at_rest
        if report.lease_ended:
            await workflow.wait_condition(lambda: self.lost)
            self._drop()
        if is_ending():
            self._state.raise_if_ending()
        await self.heed(report)
        return report

    def record(self, report: StepReport, step: str, *, proof: bool = False) -> None:
        self._state.record_report(report, step, proof=proof)
        if report.acted and self._open:
            self._last_to_act = self._open[1]

    @property
    def has_open_attempt(self) -> bool:
        return self._open is not None

    def close_attempt(self) -> None:
        """All that the open attempt did has been reported."""
        self._open = None

    async def fence(self) -> None:
        """Ends the open attempt without its worker's help, and learns which writes it has released."""
        if self._open and not self._job.request.dry_run:
            attempt, ledger = self._open[0], self._state.ledger
            call = FenceCall(run_id=self._job.run_id, attempt=attempt, next_marker=ledger.next_marker)
            self._state.record_fence(await in_store(Markers.fence, call), attempt)
        self.close_attempt()

    def _call(self, seat: Seat, step: Action, values: Values, options: StepOptions) -> StepCall:
        step = step.model_copy(update={"done_when": ()}) if step.done_when else step
        wanted = roots(step)
        if self._job.request.probe:  # It looks at the page after the last step.
            options = options | StepOptions(last=False)
        return StepCall(
            seat=seat,
            step=step,
            values={name: value for name, value in values.items() if name in wanted},
            sealed=self._state.sealed,
            files=self._job.request.files if isinstance(step, Upload) else {},
            spent=self._spent() if options.get("mode") == "login" else (),
            **options,
        )

    def _spent(self) -> tuple[Route, ...]:
        return tuple(dict.fromkeys(entry.write.route for entry in self._state.ledger.released()))

    async def heed(self, report: StepReport) -> None:
        code = report.failure.code if report.failure else None
        if code == Code.BROWSER_LOST:
            await self.release()
        elif code == Code.SIGNED_OUT:
            self.expired |= self.signed_in
            self.signed_in = self._page.on_track = False

    async def release(self) -> None:
        """Gives the slot back. The worker first shuts the gate and waits for any write under way."""
        try:
            await self.fence()
        finally:
            if self.grant and not self.lost:
                release = start_pinned(
                    Leases.release, self.grant.lease, self.grant.queue, "give the browser back"
                )
                report = await self._race(release, None)
                self._state.record_report(report, "")
                if not report.failure:
                    await workflow.wait_condition(lambda: self.lost)
            self._drop()

    async def pinned(
        self,
        activity: Method[A, StepReport],
        argument: A,
        summary: str,
        give_up: Callable[[], bool] | None = None,
    ) -> StepReport:
        assert self.grant
        return await self._race(start_pinned(activity, argument, self.grant.queue, summary), give_up)

    async def _prove_here(self, call: StepCall, give_up: Callable[[], bool]) -> StepReport | None:
        """A worker that dies in a local activity is missed only when its workflow task times out."""
        if self._elsewhere == call.seat.lease or workflow.info().task_timeout > HEARTBEAT:
            return None
        if not (report := await self._race(start_proof_here(call), give_up)):
            self._elsewhere = call.seat.lease
        return report

    async def _race(
        self, handle: workflow.ActivityHandle[T], give_up: Callable[[], bool] | None
    ) -> T | StepReport:
        lease = self._lease
        assert lease

        def worker_gone() -> bool:
            # A lease that ends without an error has a live worker, whose report is on its way.
            return lease.done() and lease.exception() is not None

        if give_up and self._open:
            await workflow.wait_condition(lambda: handle.done() or worker_gone() or bool(self._state.ending))
            if self._state.ending and not handle.done():
                await self.fence()  # No further write goes out, and the ledger learns of one that is out.
        await workflow.wait_condition(lambda: handle.done() or worker_gone() or bool(give_up and give_up()))
        return report_of(handle)

    def _drop(self) -> None:
        self.stop_clock()
        if self._lease:
            abandon(self._lease)
        self._lease = self.grant = self._wanted = None
        self.signed_in = self.expired = self._page.on_track = self._page.must_close = False
        self._last_to_act = None

    def start_clock(self) -> None:
        """The run's timeout counts only the time in which it has a browser and waits for no one."""

        async def run_out() -> None:
            limit = self._job.request.timeout_seconds
            await workflow.sleep(max(limit - self._state.seconds_used, 0.001), summary="the run's timeout")
            message = f"The run passed its timeout of {limit:g} s."
            self._state.end_early(Error(code=Code.TIMED_OUT, message=message))

        if self.grant and not self._clock:
            self._clock = asyncio.create_task(run_out()), workflow.now()

    def stop_clock(self) -> None:
        if self._clock:
            (timer, since), self._clock = self._clock, None
            timer.cancel()
            self._state.seconds_used += (workflow.now() - since).total_seconds()
