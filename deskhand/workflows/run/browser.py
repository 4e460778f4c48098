"""The Run workflow's handle on its browser: it gets the lease, and sends each step to the lease's worker."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TypeVar, Unpack

from temporalio import workflow

from deskhand.activities.browser.leases import Leases
from deskhand.activities.browser.recordings import LastScreenshot
from deskhand.activities.browser.steps import Steps
from deskhand.activities.failures import error_in
from deskhand.activities.messages import (
    Attempt,
    LeaseCall,
    LeaseGrant,
    StepCall,
)
from deskhand.activities.scheduling.queues import NO_SLOT
from deskhand.activities.scheduling.site_limits import AwaitedTurn, SiteLimits
from deskhand.activities.writes import FenceCall, Markers
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.writes.rulings import Authority, Permission
from deskhand.playbooks.steps import Action
from deskhand.playbooks.values import Values, secret_names
from deskhand.runs.context import RunContext, StepOptions
from deskhand.runs.jobs import Job
from deskhand.runs.outcomes import Exit, Failed, InDoubt
from deskhand.runs.reports import StepReport
from deskhand.runs.walk import worded
from deskhand.storage.recordings import RecordingOptions
from deskhand.workflows.activity_calls import (
    HEARTBEAT,
    Method,
    abandon,
    report_of,
    run_local,
    start_keeping,
    start_local_proof,
    start_pinned,
    timed_out,
    wait_in_rounds,
)
from deskhand.workflows.run.clock import RunClock
from deskhand.workflows.run.lease_priority import LeaseQueue
from deskhand.workflows.run.outages import SiteWait
from deskhand.workflows.run.step_calls import step_call
from deskhand.workflows.run.worker_wait import WorkerWait

A = TypeVar("A")
T = TypeVar("T")
MOST_FAILED_LEASES = 5


class Browser:
    """The lease and the open attempt of one run."""

    def __init__(self, run: RunContext) -> None:
        self._run, self._state, self._page = run, run.state, run.page
        self._lease: workflow.ActivityHandle[None] | None = None
        self._ended_lease: workflow.ActivityHandle[None] | None = None
        """A lease that the last step has ended. The run stores its result while the worker frees the slot."""
        self._wanted: str | None = None
        self.clock = RunClock(run)
        self._open: tuple[str, Permission] | None = None
        """The open attempt's id and permission.

        It may be releasing writes that the run does not know about.
        """
        self._last_to_act: Permission | None = None
        self.grant: LeaseGrant | None = None
        self.restrictions = AgentRestrictions()
        """Those of the agent that last worked in this run."""
        self.signed_in = False
        self.expired = False
        """The site has ended this browser's login, and the worker has yet to look for a newer one."""
        self._turn: str | None = None
        self.wanted_back: str | None = None
        """The id of a lease whose worker has asked for the browser, because other runs have none."""
        self.site_wait, self._worker_wait = SiteWait(run), WorkerWait(run)
        self._ending_lease: str | None = None
        self._elsewhere: str | None = None
        """The id of the lease, if it is known to be on a different worker from the workflow."""

    @property
    def _job(self) -> Job:
        return self._run.job

    @property
    def should_move(self) -> bool:
        """Whether the browser's worker is draining."""
        return self.grant is not None and self.grant.lease == self._ending_lease

    @property
    def waits_for(self) -> str | None:
        """Why the run has no browser, if it has asked for one or has yet to begin."""
        if self.grant or not (self._turn or self._wanted or not self._state.actions):
            return None
        return self._turn or NO_SLOT

    def worker_drains(self, lease: str) -> None:
        self._ending_lease = lease

    @property
    def lost(self) -> bool:
        return self._lease is None or self._lease.done()

    @property
    def _is_in_reach(self) -> bool:
        return bool(self.grant) and not (self.lost or self._worker_wait.has_begun)

    def granted(self, grant: LeaseGrant) -> None:
        if grant.lease == self._wanted:
            self.grant, self.signed_in, self._page.home = grant, grant.signed_in, grant.home
            if grant.outage:
                self._state.meet_outage(grant.outage, workflow.now())

    def is_ending(self, *, acts: bool = False) -> bool:
        """Whether a stop or a timeout should interrupt the current call.

        After a write has been released, the run first finds out what became of it. `acts` says that the call
        may give input to the page.
        """
        if self._state.ending is None:
            return False
        ledger = self._state.ledger
        return not ((ledger.in_doubt() or ledger.awaiting_check()) if acts else ledger.has_released)

    async def acquire(self) -> None:
        """Returns once the run has a lease, and waits for a free slot and the site's limits if it must."""
        await self.until_slot_is_free()
        if self.grant and self._lease and timed_out(self._lease):
            await self._wait_for_worker()
        failures, again = 0, self._state.attempts > 0
        queue = LeaseQueue(self._run.site.pool, again=again)
        while failures < MOST_FAILED_LEASES:
            if self.grant and not self.lost:
                return
            self._drop()
            self._wanted = str(workflow.uuid4())
            request, browses = self._job.request, self._run.browses
            secrets = () if browses else tuple(sorted(secret_names(self._job.plan)))
            lease = self._lease = queue.ask(
                LeaseCall(
                    again=again,
                    waits_for_site=self._run.patience() > 0,
                    worker_wait_seconds=request.worker_wait_seconds or 0,
                    asks_to_sign_in=self._run.can_be_taken_over(),
                    id=self._wanted,
                    run_id=self._job.run_id,
                    site=self._run.site,
                    secrets=secrets,
                    sealed={} if browses else request.sealed,
                    guardrails=request.guardrails,
                )
            )
            await workflow.wait_condition(lambda: bool(self.grant) or self.lost or self.is_ending())
            if self.is_ending():
                self._state.raise_if_ending()
            if await queue.went_unserved(lease):
                continue
            if lease.done() and (failed := lease.exception()) and (error := error_in(failed)):
                if error.code == Code.LOCKED:
                    await self.wait_for_turn(error)
                    continue
                if error.code != Code.BROWSER_LOST:
                    raise DeskhandError.of(error)
            failures += 1
            self.start_clock()
        if self.lost:
            raise DeskhandError(
                Code.BROWSER_LOST, "No worker could keep a browser up. See the workers' logs."
            )

    async def wait_for_turn(self, locked: Error) -> None:
        """Waits, with no browser, for the turn that the error names."""
        wanted, why = AwaitedTurn.model_validate(locked.details["turns"]), locked.message
        if wanted.outage:
            await self.site_wait.wait_in_line(why)
            return
        self._turn = why
        await wait_in_rounds(SiteLimits.wait_for_turn, wanted, "wait for a turn at the site", self.is_ending)
        self._turn = None
        if self.is_ending():
            self._state.raise_if_ending()

    def new_attempt(
        self, step: str, key: str = "", action: str = "", permission: Permission | None = None
    ) -> Attempt:
        """Starts an attempt. With a permission, it may write until it is closed or fenced."""
        state = self._state
        state.attempts += 1
        self._page.at_rest = False
        assert self.grant
        attempt = Attempt(
            queue=self.grant.queue,
            lease=self.grant.lease,
            id=f"{self.grant.lease}/{state.attempts}",
            label=f"step-{step}-{state.attempts}",
            step=key,
            action=action,
            recording=RecordingOptions.of(self._job),
            reads=tuple(each.pattern for each in state.allowed_reads),
        )
        if not permission:
            return attempt
        self._open = attempt.id, permission
        authority = Authority.of(permission, self._last_to_act, state.ledger, ending=bool(state.ending))
        return attempt.model_copy(update={"authority": authority})

    async def perform(
        self,
        step: Action,
        values: Values,
        permission: Permission | None = None,
        activity: Method[StepCall, StepReport] = Steps.step,
        **options: Unpack[StepOptions],
    ) -> StepReport:
        """Makes one attempt at a step and records its report. Only a step with a permission may write."""
        action = (worded(step, values) or activity.__name__.replace("_", " ")) if step.id else "drain writes"
        action = "a person has the browser" if "person" in options else action
        key = permission.actor.key if permission and step.id not in ("", "0") else step.id
        self.clock.before(step)
        closes_page = self._page.must_close and not options.get("aside")
        if closes_page:
            self._page.must_close, self._last_to_act = False, None
        attempt = self.new_attempt(step.id, key, action, permission)
        call = step_call(self._run, attempt, step, values, options, self.restrictions, close_page=closes_page)
        is_ending = partial(self.is_ending, acts=call.mode == "job" and not call.preparation.drain)
        report = await self._prove_locally(call, is_ending) if call.mode == "proof" else None
        start = partial(start_pinned, activity, call, attempt.queue, attempt.summary)
        report = report or await self._race(start, is_ending, waits=call.mode != "login")
        self.record(report, step.id, proof=call.mode == "proof")
        if report.failure and report.failure.code == Code.BROWSER_LOST:
            await self.fence()
        self.close_attempt()
        self._page.at_rest = report.at_rest
        if report.lease_ended:
            self._ended_lease, self._lease = self._lease, None
            self._drop()
        if is_ending():
            self._state.raise_if_ending()
        await self.handle_loss(report)
        return report

    def record(self, report: StepReport, step: str, *, proof: bool = False) -> None:
        self._state.record_report(report, step, proof=proof)
        if report.acted and self._open:
            self._last_to_act = self._open[1]

    @property
    def has_open_attempt(self) -> bool:
        return self._open is not None

    def close_attempt(self) -> None:
        """Closes the open attempt without a fence. Call this only once all its writes have been reported."""
        self._open = None

    async def fence(self) -> None:
        """Ends the open attempt without its worker's help, and learns which writes it has released."""
        if self._open and not self._job.request.dry_run:
            attempt, ledger = self._open[0], self._state.ledger
            call = FenceCall(run_id=self._job.run_id, attempt=attempt, next_marker=ledger.next_marker)
            self._state.record_fence(await run_local(Markers.fence, call), attempt)
        self.close_attempt()

    async def handle_loss(self, report: StepReport) -> None:
        """Releases a lost browser, or notes an expired login, if the report shows either."""
        code = report.failure.code if report.failure else None
        if code == Code.BROWSER_LOST:
            await self.release()
        elif code == Code.SIGNED_OUT:
            self.expired |= self.signed_in
            self.signed_in = self._page.on_track = False

    async def take_last_screenshot(self, ending: Exit) -> None:
        """Keeps a screenshot for a run that ends badly, unless its error has one or a person stopped it."""
        if not isinstance(ending, Failed | InDoubt) or not self._is_in_reach:
            return
        error = ending.error if isinstance(ending, Failed) else ending.cause
        if error and (error.code == Code.STOPPED or "screenshot" in error.details):
            return
        report = await self.pinned(
            LastScreenshot.last_screenshot, self.new_attempt("last"), "take the last screenshot"
        )
        self._state.files += filter(None, [report.screenshot])

    async def release(self) -> None:
        """Ends the lease. The worker first shuts the gate and waits for any write in flight."""
        try:
            await self.fence()
        finally:
            if self.grant and self._is_in_reach:
                report = await self.pinned(Leases.release, self.grant.lease, "give the browser back")
                self._state.record_report(report, "")
                if not report.failure:
                    await workflow.wait_condition(lambda: self.lost)
            self._drop()

    async def until_slot_is_free(self) -> None:
        if lease := self._ended_lease:
            await workflow.wait_condition(lease.done)
            abandon(lease)
            self._ended_lease = None

    async def pinned(
        self,
        activity: Method[A, StepReport],
        argument: A,
        summary: str,
        give_up: Callable[[], bool] | None = None,
    ) -> StepReport:
        """Runs an activity on the browser's worker. It is abandoned as soon as `give_up` returns true."""
        assert self.grant
        return await self._race(partial(start_pinned, activity, argument, self.grant.queue, summary), give_up)

    async def _prove_locally(self, call: StepCall, give_up: Callable[[], bool]) -> StepReport | None:
        """Runs a step of `done_when` as a local activity, or returns None if that is not possible.

        The workflow task timeout must be short, since only that detects a worker that dies in a local
        activity.
        """
        if self._elsewhere == call.attempt.lease or workflow.info().task_timeout > HEARTBEAT:
            return None
        if not (report := await self._race(partial(start_local_proof, call), give_up, waits=True)):
            self._elsewhere = call.attempt.lease
        return report

    async def _race(
        self,
        start: Callable[[], workflow.ActivityHandle[T]],
        give_up: Callable[[], bool] | None,
        *,
        waits: bool = False,
    ) -> T | StepReport:
        """Waits for the activity, the loss of its worker or `give_up`, whichever comes first.

        A step `waits` for a silent worker where that is worth it, and is then sent again for its report.
        """
        handle = start()

        def is_over() -> bool:
            # A lease that ends without an error has a live worker, whose report is on its way.
            assert self._lease
            return handle.done() or (self._lease.done() and self._lease.exception() is not None)

        while True:
            if give_up and self._open:
                await workflow.wait_condition(lambda: is_over() or bool(self._state.ending))
                if self._state.ending and not handle.done():
                    await self.fence()  # This stops further writes, and records any that was released.
            await workflow.wait_condition(lambda: is_over() or bool(give_up and give_up()))
            if handle.done() and not timed_out(handle):
                if handle.exception() or handle.result():  # A local proof may have found no browser.
                    self._worker_wait.end()
                return report_of(handle)
            if not waits or (give_up and give_up()) or not await self._wait_for_worker():
                return report_of(handle)
            if timed_out(handle):
                handle = start()

    async def _wait_for_worker(self) -> bool:
        """Asks a silent worker to keep the lease if the run needs its page, and returns whether it does."""
        assert self.grant and self._lease
        if self.lost and not timed_out(self._lease):
            return False
        if not (left := await self._worker_wait.time_left(self._open[0] if self._open else None)):
            return False
        if self.lost:
            self._lease = start_keeping(self.grant, left, "wait for the worker that has the page")
        return True

    def _drop(self) -> None:
        self.clock.stop()
        self._worker_wait.end()
        if self._lease:
            abandon(self._lease)
        self._lease = self.grant = self._wanted = None
        self.signed_in = self.expired = self._page.on_track = self._page.must_close = False
        self._last_to_act = None

    def rest(self) -> None:
        """The run begins to wait. Its timeout stands still, and a kept browser costs no heartbeats."""
        self.clock.stop()
        self._keep(None, "keep the page")

    def wake(self) -> None:
        self._keep(HEARTBEAT, "go on in the same browser")
        self.start_clock()

    def start_clock(self) -> None:
        if self.grant:
            self.clock.start()

    def _keep(self, patience: timedelta | None, summary: str) -> None:
        if self.grant and self._lease and not self.lost:
            abandon(self._lease)
            self._lease = start_keeping(self.grant, patience, summary)
