"""Following one playbook: its steps, and what is done when one fails. docs/writes.md has the table."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.messages import Report
from deskhand.errors import Code, DeskhandError, Error
from deskhand.guardrails.permit import needs_approval
from deskhand.jobs import Mark
from deskhand.playbooks import steps as s
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import evaluate, literal, render, roots, stored_names
from deskhand.workflows.attempts import ATTEMPTS, NEEDS_NO_PAGE, Attempts
from deskhand.workflows.closing import refuse_false_success, unsent_rules
from deskhand.workflows.done_when import DoneWhen
from deskhand.workflows.endings import HistoryFull
from deskhand.workflows.handoff import hand_off, instruct, may_hand_off
from deskhand.workflows.journal import Replay, can_go_back, rewind, rewind_to_redirect
from deskhand.workflows.login import LOSSES, get_ready
from deskhand.workflows.mending import Mended, Mender
from deskhand.workflows.running import Running
from deskhand.workflows.walk import Finished, Frame, walk

LONG_HISTORY = 2_000
MOST_EVENTS = 20_000
MOST_RULINGS = 1_900
_LOST = (Code.BROWSER_LOST, Code.SIGNED_OUT)
_FINAL = (
    Code.WRITE_BLOCKED,
    Code.WRITE_REJECTED,
    Code.ORIGIN_BLOCKED,
    Code.BAD_VALUE,
    Code.LIMIT_EXCEEDED,
    Code.CAPTCHA,
)
_PAGE_STANDS = (Code.CHECK_FAILED, Code.WRITE_BLOCKED, Code.WRITE_REJECTED)


class _PageGone(Exception):
    """A step's page is lost for good, and done_when holds."""


def is_positive_check(step: s.Step) -> bool:
    """A check that may be about the last write's banner. One for an absence is a guard."""
    return isinstance(step, s.Expect) and all(check.kind != "expect_no" for check in step.checks)


class Following:
    def __init__(self, run: Running, playbook: Playbook, top: Frame) -> None:
        self._run, self._playbook, self._top = run, playbook, top
        self._progress, self._ledger, self._browser = run.progress, run.ledger, run.browser
        self._done_when, self._mender = DoneWhen(run, playbook, top), Mender(run, playbook)
        self._attempts = Attempts(run, playbook, self._mender)

    async def follow(self) -> str | None:
        """Gives the outcome."""
        if self._done_when.before is None:
            await self._done_when.ask_before()
        if self._done_when.before == "holds" and self._playbook.skip_if_done:
            self._progress.verified = True
            return "already_done"
        try:
            await walk(self._playbook.steps, self._top, self._leaf)
            outcome = None
        except Finished as finished:
            outcome = finished.outcome
        if (end := f"{self._top.round}end") not in self._progress.journal:
            await self._conclude(end, outcome)
            self._progress.journal[end] = Mark()
        return outcome

    async def _leaf(self, step: s.Step, frame: Frame, rest: Sequence[s.Step]) -> JsonValue:
        journal, key = self._progress.journal, frame.key(step)
        match step:
            case s.Use():
                await self._use(step, frame)
            case s.Approve() if key not in journal:
                await self._approve(step, frame)
                journal[key] = Mark()
            case s.Ask() if key not in journal:
                journal[key] = Mark(value=await self._run.people.ask(step, frame.values))
            case s.Instruct() | s.PageStep() if key not in journal:
                try:
                    await self._do(step, frame, rest)
                except _PageGone:
                    self._skip(step, frame)
        return journal[key].value if key in journal else None

    async def _do(self, step: s.Action | s.Instruct, frame: Frame, rest: Sequence[s.Step]) -> None:
        if isinstance(step, s.Instruct):
            return await self._instruct(step, frame)
        key, journal, stand_ins = frame.key(step), self._progress.journal, self._mender.state.stand_ins
        if key not in stand_ins:
            with suppress(Mended):
                return await self._take(step, frame, rest)
        journal[f"{self._top.round}helped"] = Mark()
        for index, each in enumerate(stand_ins[key]):
            if frame.key(each) not in journal:
                await self._take(each, frame, (*stand_ins[key][index + 1 :], *rest))
        journal.setdefault(key, Mark())
        return None

    async def _take(self, step: s.Action, frame: Frame, rest: Sequence[s.Step]) -> None:
        confirms = is_positive_check(step) and bool(self._ledger.unconfirmed() or self._progress.skip_checks)
        value = await self._perform(step, frame, rest)
        mark = Mark(value=value, opens=isinstance(step, s.Open), confirms=confirms)
        self._progress.journal.setdefault(frame.key(step), mark)

    def _skip(self, step: s.Action | s.Instruct, frame: Frame) -> None:
        """The job is proved and the step's page is gone. The rest goes on, unless it rests on this step."""
        self._progress.skipped.append(frame.key(step))
        self._progress.journal[frame.key(step)] = Mark()
        guards = isinstance(step, s.Sees | s.Expect) and not is_positive_check(step)
        if guards or stored_names([step]) & roots(self._playbook.steps):
            raise Finished(None)

    async def _use(self, step: s.Use, frame: Frame) -> None:
        playbook, key = self._run.job.plan.used[step.playbook], frame.key(step)
        given = {name: evaluate(value, frame.values) for name, value in step.params.items()}
        inner = self._run.frame(check_params(playbook, given, frame.locale), f"{key}/")
        if f"{key}/before" not in self._progress.journal:
            await self._drain(frame)
        await Following(self._run, playbook, inner).follow()

    async def _instruct(self, step: s.Instruct, frame: Frame) -> None:
        run = self._run
        run.raise_if_ending()
        await get_ready(run)
        if not self._browser.on_track:
            await self._regain_page(s.Expect(id=step.id), frame)
        if check := await instruct(run, self._playbook, step, frame, self._attempts.permit(frame)):
            await self._perform(check, frame)

    async def _approve(self, step: s.Approve, frame: Frame) -> None:
        run, key, question = self._run, frame.key(step), render(step.question, frame.values)
        asked = f"{key} {question}"  # A replay that finds other values asks again.
        if asked in self._progress.approved or run.job.request.dry_run:
            return
        if needs_approval(step.approval, self._attempts.permit(frame)):
            screenshot = (await self._drain(frame, picture=True)).screenshot
            keep = not can_go_back(self._progress, key)
            await run.people.approve(key, question, step.approval, screenshot=screenshot, keep_page=keep)
            self._progress.approved.append(asked)
            if rewind(self._progress, key, far=True):
                raise Replay

    async def _perform(self, step: s.Action, frame: Frame, rest: Sequence[s.Step] = ()) -> JsonValue:
        """Returns once the step is done, by whatever means."""
        run, key = self._run, frame.key(step)
        if self._progress.skip_checks and is_positive_check(step):
            return None
        await self._mind_history(step, frame)
        while True:
            if not (isinstance(step, s.Expect) and self._ledger.unconfirmed()):
                run.raise_if_ending()
            await get_ready(run)
            if not self._browser.on_track and not isinstance(step, NEEDS_NO_PAGE):
                await self._regain_page(step, frame)
                continue
            report = await self._attempts.make_or_mend(step, frame, rest)
            if not report.failure and not self._ledger.unknown():
                return report.value
            if not report.failure or self._casts_doubt(step, key, report.failure, report.checking):
                await self._settle_doubt(step, frame, report)
                return None
            run.raise_if_ending()
            if not self._tries_again(step, key, report.failure, report.acted):
                await self._give_up(step, frame, rest, report)
                return None

    def _casts_doubt(self, step: s.Action, key: str, error: Error, checking: bool) -> bool:
        if self._ledger.unknown():
            return True
        after_a_write = (checking or isinstance(step, s.Expect)) and self._ledger.unconfirmed()
        return bool((after_a_write and error.code != Code.WRITE_REJECTED) or self._ledger.binding([key]))

    async def _settle_doubt(self, step: s.Action, frame: Frame, report: Report) -> None:
        """A write is out and its check did not pass. Only checks are tried; nothing is sent again."""
        browser, code = self._browser, report.failure.code if report.failure else None
        if code == Code.CHECK_FAILED and step.checks and not self._ledger.unknown() and not browser.lost:
            check = s.Expect(id=step.id, checks=step.checks, timeout=step.timeout)
            if not (await self._attempts.make(check, frame)).failure:
                return
        browser.on_track &= code in _PAGE_STANDS and not self._ledger.unknown()
        browser.must_close |= not browser.on_track
        await self._done_when.settle(frame, self._run.failed(step, frame, report) if report.failure else None)
        if (
            not isinstance(step, s.Expect)
            and not report.checking
            and not self._ledger.binding([frame.key(step)])
        ):
            raise Replay  # The write was an earlier step's, and this one is still to do.

    def _tries_again(self, step: s.Action, key: str, error: Error, acted: bool) -> bool:
        lost = error.code in _LOST
        if error.code in _FINAL or not (
            self._counts(f"{key} lost", LOSSES) if lost else self._counts(key, ATTEMPTS)
        ):
            return False
        if lost or not acted or isinstance(step, (s.Request, *s.LOOKS)):
            return True
        # A write may be on its way, so the page is closed with the gate shut, and built up again.
        if not isinstance(step, s.Open) and not rewind(self._progress, key):
            return False
        self._browser.on_track, self._browser.must_close = False, True
        raise Replay

    def _counts(self, failure: str, limit: int) -> bool:
        """Counts a failure, and says whether another try is left."""
        count = self._progress.failures[failure] = self._progress.failures.get(failure, 0) + 1
        return count < limit

    async def _give_up(self, step: s.Action, frame: Frame, rest: Sequence[s.Step], report: Report) -> None:
        run = self._run
        assert report.failure
        rejected = report.failure.code == Code.WRITE_REJECTED
        barred = not (may_hand_off(step, report.failure) and run.job.request.hand_off)
        if barred or (rejected and not run.job.request.model):
            # A gateway that sent the write twice passes on the site's no to the second copy.
            asks = (
                rejected and self._done_when.awaits_first_write and workflow.patched("proof-after-rejection")
            )
            if asks and await self._done_when.overrules_rejection(frame, frame.key(step)):
                return
            raise run.failed(step, frame, report)
        if not run.job.request.model:
            advice = "A model could take over from here: set DESKHAND_MODEL or pass --model."
            raise run.failed(step, frame, report, advice)
        if rejected and await self._done_when.overrules_rejection(frame, frame.key(step)):
            return
        self._progress.journal[f"{self._top.round}helped"] = Mark()
        check = await hand_off(run, self._mender, step, frame, rest, report, self._attempts.permit(frame))
        if check and frame.key(check) in self._progress.journal:  # One that stands alone comes next anyway.
            await self._perform(check, frame)

    async def _regain_page(self, step: s.Action, frame: Frame) -> None:
        """The step needs a page that is gone. It is built up again, unless that would repeat a write."""
        progress = self._progress
        if not any(mark.opens for mark in progress.journal.values()):
            # No step has opened a page, so the run starts where a person would.
            await self._perform(s.Open(id="0", url=literal(self._browser.home or self._run.site.url)), frame)
            progress.journal[f"{frame.round}0"] = Mark(opens=True)
            return
        if rewind(progress, frame.key(step)):
            raise Replay
        if progress.after_person and (url := rewind_to_redirect(progress)):
            await self._perform(s.Open(id="0", url=literal(url)), frame)
            raise Replay
        lost = f"The page was lost before step {frame.key(step)}, and only a write leads to it."
        if progress.after_person and self._done_when.before != "proved":
            raise DeskhandError(Code.BROWSER_LOST, f"{lost} The steps from there on are left to do by hand.")
        await self._done_when.settle(frame, DeskhandError(Code.BROWSER_LOST, lost))
        raise _PageGone

    async def _drain(self, frame: Frame, *, picture: bool = False) -> Report:
        """Lets the page send what its last input set off, such as a debounced save."""
        if self._browser.lost or not self._browser.on_track or (self._browser.at_rest and not picture):
            return Report()
        report = await self._attempts.make(s.Expect(), frame, drain=True, picture=picture)
        if self._ledger.unknown():
            await self._settle_doubt(s.Expect(), frame, report)
        elif report.failure and report.failure.code not in _LOST:
            self._run.raise_if_ending()
            raise self._run.failed(s.Expect(), frame, report)
        return report

    async def _conclude(self, end: str, outcome: str | None) -> None:
        progress, playbook = self._progress, self._playbook
        drained = await self._drain(self._top)
        if drained.failure and not progress.verified and self._counts(end, LOSSES) and rewind(progress, end):
            raise Replay  # The page went with the browser, and with it any save that it had yet to send.
        wrote = [entry for entry in self._done_when.writes() if not entry.incidental]
        if outcome is not None and not wrote:
            self._mender.conclude(wrote)
            return
        unsent = unsent_rules(playbook, wrote)
        await self._done_when.ask_after(wrote, unsent)
        refuse_false_success(self._run, playbook, self._top, wrote, unsent)
        self._mender.conclude(wrote)
        progress.proved = progress.vouched = progress.skip_checks = False

    async def _mind_history(self, step: s.Action, frame: Frame) -> None:
        """A long loop goes on as a new execution, at a step that needs no page."""
        info = workflow.info()
        full = info.get_current_history_length() > MOST_EVENTS or self._run.clerk.rulings > MOST_RULINGS
        loses_nothing = isinstance(step, s.Open) or not self._browser.on_track
        long = info.get_current_history_length() > LONG_HISTORY or info.is_continue_as_new_suggested()
        due = full or (loses_nothing and (long or self._browser.should_move))
        if due and frame.round and isinstance(step, NEEDS_NO_PAGE):
            await self._drain(frame)
            raise HistoryFull
        if full:
            message = "The run is too long for one page. Begin each pass of its loop with an `open`."
            raise DeskhandError(Code.LIMIT_EXCEEDED, message)
