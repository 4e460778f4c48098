"""The activities that perform a playbook's steps and the sign-in steps in a leased browser.

They run on the private task queue of the worker that holds the browser. A step goes from `Steps.step` through
`Steps.run_attempt`, which opens the gate, to `Session.perform`.
"""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path, PurePosixPath
from weakref import finalize

from pydantic import JsonValue
from temporalio import activity

from deskhand.activities.browser.healing import SignalCapture, search_for_control
from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.browser.recordings import AttemptRecorder
from deskhand.activities.failures import failure, heartbeating
from deskhand.activities.live.takeover import LONGEST_TURN_SECONDS, Turn
from deskhand.activities.logins.one_time_codes import with_unused_code
from deskhand.activities.messages import Attempt, StepCall
from deskhand.activities.writes import WriteAuthorizer
from deskhand.browser.agent.guards import guard_proof
from deskhand.browser.auth.captchas import PERSON_SECONDS
from deskhand.browser.authoring.waits import wait_until_loaded
from deskhand.browser.last_write import perform_last_write
from deskhand.browser.session import ANSWER_SECONDS, Session
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import File
from deskhand.guardrails.secret_links import secret_parts
from deskhand.guardrails.writes.rulings import job_writes
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.steps import LOOKS, Click, Download, Fill, Press, ReadTable, Upload
from deskhand.playbooks.values import bind
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store, run_folder, safe_name

Work = Callable[[Lease], Awaitable[JsonValue]]
_HUNG_SECONDS = 3 * ANSWER_SECONDS
_LONGEST_READ_SECONDS = 3600


class Steps:
    def __init__(self, leases: Leases, store: Store) -> None:
        self._leases, self._store = leases, store

    @activity.defn
    async def step(self, call: StepCall) -> StepReport:
        """Makes one attempt at a step.

        The activity fails, with the report as its details, if the step fails.
        """
        return raise_if_failed(await self.perform(call))

    async def perform(self, call: StepCall) -> StepReport:
        """Makes one attempt at a step, and returns a failure in the report."""
        try:
            lease = self.lease(call.attempt)
        except DeskhandError as error:
            return StepReport(failure=error.error)
        return await lease.steps.once(call, lambda: self._perform(lease, call))

    async def _perform(self, lease: Lease, call: StepCall) -> StepReport:
        preparation = call.preparation

        async def prepare(session: Session) -> None:
            if call.mode == "proof":
                crash_point("proving")
            if preparation.by_agent:
                session.gate.agent_history.restrictions = preparation.by_agent
            elif call.step.verb != "expect":  # Requests during a check still count as the agent's.
                session.gate.agent_history.restrictions = None
                session.gate.allowed_hosts.holds_model_text = False
            await session.driver.agent_cleanup.aclose()
            session.gate.written_routes = set(preparation.written_routes) or session.gate.written_routes
            if preparation.close_page:
                await (session.sign_out() if call.mode == "login" else session.close_page())
            await session.use_scratch_tab(preparation.scratch_tab)
            await session.close_tabs_of_proof(call.step, proving=call.mode == "proof")
            if preparation.reload:
                session.driver.forget_opened_page()
            elif preparation.as_loaded:
                session.take_page_as_opened()

        signals = SignalCapture(call, self._store)

        async def perform(lease: Lease) -> JsonValue:
            if call.person:
                rulings = WriteAuthorizer(lease, self._store, call.attempt).rulings
                return await Turn(lease, self._leases.screens[call.attempt.lease], call, rulings).take()
            if call.seek:
                return await search_for_control(self._store, lease.session, call.seek)
            step = bind(call.step, {**call.values, "secret": dict(self.secrets(lease, call.sealed))})
            if preparation.by_agent:
                step = await guard_proof(lease.session, step)
            if isinstance(step, Upload):
                path = await local_copy(self._store, lease, step.file, call.files)
                step = step.model_copy(update={"file": path})
            if isinstance(step, Fill) and step.totp:
                step = await with_unused_code(self._store, step)
            async with (
                lease.sign_in.detecting_rejection(call.step) if call.mode == "login" else nullcontext()
            ):
                with signals.during(lease, step):
                    if call.completion.holds_next_page and isinstance(step, Click | Press):
                        await perform_last_write(lease.session, step)
                        return None
                    return await lease.session.perform(step, drain=preparation.drain, patient=call.patient)

        patience = _LONGEST_READ_SECONDS if isinstance(call.step, ReadTable | Download) else call.step.timeout
        report = await self.run_attempt(
            call.attempt,
            call.mode,
            perform,
            patience,
            prepare,
            call.completion.screenshot,
            by_hand=bool(call.person),
        )
        return _finish_if_idle(lease, call, signals.added_to(report))

    @activity.defn
    async def renew_login(self, call: StepCall) -> StepReport:
        """Replaces an expired login. The report's value is the home page if a newer saved login was found."""
        try:
            lease = self._leases[call.attempt.lease]
            session = lease.session
            async with heartbeating(), lease.in_use:
                session.signed_in = False
                await session.close_page()
                await lease.sign_in.prepare()
        except DeskhandError as error:
            return raise_if_failed(StepReport(failure=error.error))
        return StepReport(value=session.scrubber.value(session.home) if session.signed_in else None)

    @activity.defn
    async def confirm_login(self, call: StepCall) -> StepReport:
        """Ends a sign-in: checks that it worked, and saves the login for later runs."""

        async def confirm(lease: Lease) -> JsonValue:
            session = lease.session
            async with lease.sign_in.detecting_rejection(call.step):
                await lease.sign_in.require_signed_in(call.step)
            await lease.sign_in.finish()
            await session.close_page()
            return session.home

        return raise_if_failed(await self.run_attempt(call.attempt, "login", confirm, call.step.timeout))

    def lease(self, attempt: Attempt) -> Lease:
        return self._leases[attempt.lease]

    def secrets(self, lease: Lease, sealed: dict[str, str]) -> dict[str, str]:
        """Returns the lease's secrets plus the sealed answers, and adds the answers to the scrubber."""
        answers = self._leases.vault.open_all(lease.session.site, sealed)
        for name, value in answers.items():
            for part in secret_parts(value, lease.session.site):
                lease.session.scrubber.add(name, part)
        return lease.secrets | answers

    async def run_attempt(
        self,
        attempt: Attempt,
        mode: Mode,
        work: Work,
        timeout: float | None = None,
        prepare: Callable[[Session], Awaitable[None]] | None = None,
        always_screenshot: bool = False,
        opens: bool | None = None,
        by_hand: bool = False,
    ) -> StepReport:
        """Runs `work` with the gate open for this attempt only, and returns a report with no secret in it.

        In "job" mode a WriteAuthorizer rules on each write, and in "proof" mode every write is dropped.
        `opens` is given for an agent's action, and says whether the action only opens or looks at a page.
        """
        began, value, failed = time.monotonic(), None, None
        try:
            lease = self._leases[attempt.lease]
        except DeskhandError as error:
            return StepReport(failure=error.error)
        session, authorizer = lease.session, WriteAuthorizer(lease, self._store, attempt)
        recorder = AttemptRecorder(self._store, lease, attempt, mode)

        async def refuse(write: Write) -> bool:
            session.dropped.append(write)
            return False

        async with heartbeating(), lease.in_use:
            try:
                async with asyncio.timeout(
                    3 * (timeout or 0)
                    + _HUNG_SECONDS
                    + session.chromium.headed * PERSON_SECONDS
                    + by_hand * LONGEST_TURN_SECONDS
                ):
                    session.reset()
                    if attempt.reads:
                        session.gate.allow_reads(attempt.reads)
                    async with session.chromium.until_lost():
                        if prepare:
                            await prepare(session)
                        await recorder.begin()
                    if opens is not None and authorizer.rulings:
                        authorizer.rulings.begin_action(attempt.step, opens=opens)
                    if attempt.authority:
                        session.gate.expect_writes(job_writes(attempt.authority))
                    session.begin(
                        authorizer if mode == "job" else refuse if mode == "proof" else None, timeout
                    )
                    value = await session.guarded(lambda: work(lease))
            except DeskhandError as error:
                failed = error
                if authorizer.rulings and authorizer.rulings.has_previewed:
                    await wait_until_loaded(
                        session
                    )  # A dry run also lists the requests that are yet to come.
            except TimeoutError:
                failed = DeskhandError(Code.BROWSER_LOST, "The page has stopped responding.")
            finally:
                if mode != "login":  # A login's last request may come after its step.
                    failed = await session.end() or failed
            if failed and mode == "job":
                session.gate.next_page.release(show=True)
            if failed and failed.code in (Code.BROWSER_LOST, Code.SIGNED_OUT):
                session.signed_in = False
            screenshot = (
                await self._screenshot(lease, attempt)
                if always_screenshot or (failed and mode != "proof")
                else None
            )
            rulings, page = authorizer.rulings, (session.driver.url, session.driver.tab.documents)
            if rulings:
                rulings.end_action(session.answers, acted=session.acted)
            report = StepReport(
                failure=failed.error if failed else None,
                acted=session.acted,
                checking=session.checking,
                holds_next_page=mode == "job" and session.gate.next_page.held.is_set(),
                halted=authorizer.halted,
                superseded=lease.superseded,
                value=value,
                note="" if failed or value is None else session.driver.note,
                url=session.driver.url,
                loaded=mode == "job" and page != lease.last_page,
                entries=rulings.report() if rulings else (),
                held=rulings.held if rulings and authorizer.halted else None,
                answers=tuple(session.answers),
                dropped=tuple(session.dropped),
                exemptions=session.gate.take_exemptions(),
                files=await keep_downloads(self._store, lease),
                screenshot=screenshot,
                duration_ms=round((time.monotonic() - began) * 1000),
            )
            lease.last_page = page if mode == "job" else lease.last_page
            session.answers.clear()
            session.dropped.clear()
            report = _scrubbed(report, session)
            lease.last_answers = report.answers or lease.last_answers
            await recorder.end(report)
        return report

    async def _screenshot(self, lease: Lease, attempt: Attempt) -> File | None:
        image = await lease.session.screenshot()
        with suppress(StoreFailure):  # The step's report matters more than its picture.
            return await self._store.add_file(lease.run_id, f"{attempt.label}.png", image) if image else None
        return None


class LocalProofSteps:
    """Runs steps of `done_when` as local activities, which is safe because they send no write."""

    def __init__(self, steps: Steps | None) -> None:
        self._steps = steps

    @activity.defn
    async def proof_step(self, call: StepCall) -> StepReport | None:
        """Performs the step, or returns None if another worker holds the browser."""
        if not self._steps:
            return None
        try:
            self._steps.lease(call.attempt)
        except DeskhandError:
            return None
        return await self._steps.perform(call)


async def local_copy(store: Store, lease: Lease, name: str, given: Mapping[str, str]) -> str:
    """Copies a file from the store to a temporary path for an upload.

    `name` is a file that the caller gave or the run kept, and is never read as a path on this machine.
    """
    key = given.get(name, "")
    content = await (store.get(key) if key.startswith("uploads/") else store.file(lease.run_id, name))
    if content is None:
        message = f'This run has no file "{name}". Give it as a param of type file, or download it first.'
        raise DeskhandError(Code.BAD_VALUE, message)
    folder = Path(tempfile.mkdtemp(prefix="deskhand-upload-"))
    finalize(lease, shutil.rmtree, folder, ignore_errors=True)  # The browser reads it when the form is sent.
    path = folder / (Path(name).name if key else safe_name(name))
    await asyncio.to_thread(path.write_bytes, content)
    return str(path)


async def keep_downloads(store: Store, lease: Lease) -> tuple[File, ...]:
    """Moves the browser's downloads to the store. A name that is taken gets a number."""
    downloads, kept = lease.session.driver.downloads, []
    while downloads:
        name, path = downloads.pop(0)
        taken, wanted = await store.names(f"{run_folder(lease.run_id)}/files"), PurePosixPath(safe_name(name))
        numbered = (safe_name(f"{wanted.stem}-{number}{wanted.suffix}") for number in count(2))
        free = next(each for each in numbered if each not in taken) if wanted.name in taken else wanted.name
        kept.append(await store.add_file(lease.run_id, free, path))
        path.unlink()
    return tuple(kept)


def _finish_if_idle(lease: Lease, call: StepCall, report: StepReport) -> StepReport:
    """Marks the report if nothing is left to drain, and ends the lease if the call asked for that.

    This saves the run the separate activities for the drain and the release.
    """
    looked = not report.failure and (call.step.has_checks or isinstance(call.step, LOOKS))
    if not looked or lease.closing or lease.ended_event.is_set() or not lease.session.is_at_rest():
        return report
    if call.completion.ends_lease:
        lease.session.gate.shut()
        lease.ended_event.set()
    return report.model_copy(update={"at_rest": True, "lease_ended": call.completion.ends_lease})


def _scrubbed(report: StepReport, session: Session) -> StepReport:
    """Scrubs only the fields that came from the page, since a secret may equal an error code or part of an
    id.
    """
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


def raise_if_failed(report: StepReport) -> StepReport:
    """Raises for a failed step, so that the activity shows as failed in Temporal."""
    if report.failure:
        raise failure(report.failure, report)
    return report
