"""The activities that use a leased browser. They run on the private queue of the worker that holds it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

from pydantic import JsonValue
from temporalio import activity

from deskhand.activities.browser.authorizer import WriteAuthorizer
from deskhand.activities.browser.files import keep_downloads, local_copy
from deskhand.activities.browser.healing import SignalCapture, seek
from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.browser.recordings import AttemptRecorder
from deskhand.activities.failures import failure, heartbeating
from deskhand.activities.logins.one_time_codes import with_unused_code
from deskhand.activities.messages import Seat, StepCall
from deskhand.browser.auth.captchas import PERSON_SECONDS
from deskhand.browser.session import ANSWER_SECONDS, Session
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.results import File
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.steps import LOOKS, Download, Fill, ReadTable, Upload
from deskhand.playbooks.values import bind
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.store import Store

Work = Callable[[Lease], Awaitable[JsonValue]]
_HUNG_SECONDS = 3 * ANSWER_SECONDS
_LONGEST_READ_SECONDS = 3600
_LOST_PLACE = StepReport(failure=Error(code=Code.BROWSER_LOST, message="The browser has lost its place."))


class Steps:
    def __init__(self, leases: Leases, store: Store) -> None:
        self._leases, self._store = leases, store

    @activity.defn
    async def step(self, call: StepCall) -> StepReport:
        return reported(await self.perform(call))

    async def perform(self, call: StepCall) -> StepReport:
        try:
            lease = self.lease(call.seat)
        except DeskhandError as error:
            return StepReport(failure=error.error)

        async def prepare(session: Session) -> None:
            if call.mode == "proof":
                crash_point("proving")
            if call.step.verb != "expect":  # What comes during a check is still the agent's doing.
                session.gate.watch.blinders, session.gate.reach.hushed = None, False
            await session.driver.lent.aclose()
            session.gate.spent = set(call.spent) or session.gate.spent
            if call.close_page:
                await (session.sign_out() if call.mode == "login" else session.close_page())
            await session.go_aside(call.aside)
            if call.reload:
                session.driver.forget()
            elif call.as_loaded:
                session.take_page_as_opened()

        sighting = SignalCapture(call, self._store)

        async def perform(lease: Lease) -> JsonValue:
            if call.seek:
                return await seek(self._store, lease.session, call.seek)
            step = bind(call.step, {**call.values, "secret": dict(self.secrets(lease, call.sealed))})
            if isinstance(step, Upload):
                path = await local_copy(self._store, lease, step.file, call.files)
                step = step.model_copy(update={"file": path})
            if isinstance(step, Fill) and step.totp:
                step = await with_unused_code(self._store, step)
            async with lease.sign_in.minding_rejection(call.step) if call.mode == "login" else nullcontext():
                with sighting.during(lease, step):
                    return await lease.session.perform(step, drain=call.drain, patient=call.patient)

        patience = _LONGEST_READ_SECONDS if isinstance(call.step, ReadTable | Download) else call.step.timeout
        report = await self.attempt(call.seat, call.mode, perform, patience, prepare, call.picture)
        return _rested(lease, call, sighting.added_to(report))

    def lease(self, seat: Seat) -> Lease:
        return self._leases[seat.lease]

    def secrets(self, lease: Lease, sealed: dict[str, str]) -> dict[str, str]:
        answers = self._leases.vault.open_all(lease.session.site, sealed)
        for name, value in answers.items():
            lease.session.scrubber.add(name, value)
        return lease.secrets | answers

    async def attempt(
        self,
        seat: Seat,
        mode: Mode,
        work: Work,
        timeout: float | None = None,
        prepare: Callable[[Session], Awaitable[None]] | None = None,
        picture: bool = False,
        opens: bool | None = None,
    ) -> StepReport:
        """Does the work with the gate open for this attempt alone. Nothing in the report holds a secret.

        `opens` is given for an agent's action, and says whether that only opens or looks at a page.
        """
        began, value, trouble = time.monotonic(), None, None
        try:
            lease = self._leases[seat.lease]
        except DeskhandError as error:
            return StepReport(failure=error.error)
        session, authorizer = lease.session, WriteAuthorizer(lease, self._store, seat)
        recorder = AttemptRecorder(self._store, lease, seat, mode)

        async def refuse(write: Write) -> bool:
            session.dropped.append(write)
            return False

        async with heartbeating(), lease.turn:
            try:
                async with asyncio.timeout(
                    3 * (timeout or 0) + _HUNG_SECONDS + session.headed * PERSON_SECONDS
                ):
                    session.reset()
                    if prepare:
                        await prepare(session)
                    await recorder.begin()
                    if opens is not None and authorizer.rulings:
                        authorizer.rulings.begin_action(seat.step, opens=opens)
                    session.begin(
                        authorizer if mode == "job" else refuse if mode == "proof" else None, timeout
                    )
                    value = await session.guarded(lambda: work(lease))
            except DeskhandError as error:
                trouble = error
            except TimeoutError:
                trouble = DeskhandError(Code.BROWSER_LOST, "The page has stopped responding.")
            finally:
                if mode != "login":  # A login's last request may come after its step.
                    trouble = await session.end() or trouble
            if trouble and trouble.code in (Code.BROWSER_LOST, Code.SIGNED_OUT):
                session.signed_in = False
            screenshot = (
                await self._screenshot(lease, seat) if picture or (trouble and mode != "proof") else None
            )
            rulings, place = authorizer.rulings, (session.driver.url, session.driver.tab.documents)
            if rulings:
                rulings.end_action(session.answers, acted=session.acted)
            report = StepReport(
                failure=trouble.error if trouble else None,
                acted=session.acted,
                checking=session.checking,
                halted=authorizer.halted,
                superseded=lease.superseded,
                value=value,
                url=session.driver.url,
                loaded=mode == "job" and place != lease.place,
                entries=rulings.report() if rulings else (),
                held=rulings.held if rulings and authorizer.halted else None,
                answers=tuple(session.answers),
                dropped=tuple(session.dropped),
                files=await keep_downloads(self._store, lease),
                screenshot=screenshot,
                duration_ms=round((time.monotonic() - began) * 1000),
            )
            lease.place = place if mode == "job" else lease.place
            session.answers.clear()
            session.dropped.clear()
            report = _scrubbed(report, session)
            lease.last_answers = report.answers or lease.last_answers
            await recorder.end(report)
        return report

    async def _screenshot(self, lease: Lease, seat: Seat) -> File | None:
        image = await lease.session.screenshot()
        return await self._store.add_file(lease.run_id, f"{seat.label}.png", image) if image else None


class LocalProofSteps:
    """A step of `done_when` sends no write, so where Run and its browser share a worker, it can be local."""

    def __init__(self, steps: Steps | None) -> None:
        self._steps = steps

    @activity.defn
    async def proof_step(self, call: StepCall) -> StepReport | None:
        """None where the browser is not here."""
        if not self._steps:
            return None
        try:
            lease = self._steps.lease(call.seat)
        except DeskhandError:
            return None
        if call.seat.attempt in lease.local_attempts:
            return _LOST_PLACE  # Its workflow task was lost, and the page has moved on.
        lease.local_attempts.add(call.seat.attempt)
        return await self._steps.perform(call)


def _rested(lease: Lease, call: StepCall, report: StepReport) -> StepReport:
    """Spares the run the round trips of a drain and of a release."""
    looked = not report.failure and (call.step.checks or isinstance(call.step, LOOKS))
    if not looked or lease.closing or lease.over.is_set() or not lease.session.is_at_rest():
        return report
    if call.last:
        lease.session.gate.shut()
        lease.over.set()
    return report.model_copy(update={"at_rest": True, "lease_ended": call.last})


def _scrubbed(report: StepReport, session: Session) -> StepReport:
    """Only what came from the page is scrubbed: a secret may happen to equal a code or part of an id."""
    scrub = session.scrubber
    error = report.failure and report.failure.model_copy(
        update={"message": scrub.text(report.failure.message), "details": scrub.value(report.failure.details)}
    )
    answers = tuple(
        answer.model_copy(update=scrub.value(answer.model_dump(include={"note", "location"})))  # type: ignore[arg-type]
        for answer in report.answers
    )
    clean = {
        "failure": error,
        "answers": answers,
        "value": scrub.value(report.value),
        "url": scrub.text(report.url),
    }
    return report.model_copy(update=clean)


def reported(report: StepReport) -> StepReport:
    """A step that failed shows as failed in Temporal."""
    if report.failure:
        raise failure(report.failure, report)
    return report
