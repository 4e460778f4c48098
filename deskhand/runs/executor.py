"""Runs the steps of one playbook, and handles a step that fails. See docs/reference/writes.md."""

from dataclasses import replace

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.rulings import HeldWrite, needs_approval
from deskhand.playbooks import steps as s
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import evaluate, render
from deskhand.runs import takeover
from deskhand.runs.attempts import Attempts
from deskhand.runs.context import RunContext
from deskhand.runs.handoff import Handback, hand_off, instruct, may_hand_off
from deskhand.runs.healing.healer import Healed
from deskhand.runs.journal import Mark
from deskhand.runs.missing_records import as_missing_record
from deskhand.runs.outcomes import ContinueAsNew, Done, Ending, Exit, Failed, Finished, GoBack, Previewed
from deskhand.runs.proof import completion
from deskhand.runs.proof.evidence import is_verified
from deskhand.runs.proof.prover import Prover
from deskhand.runs.recovery import Recovery
from deskhand.runs.reports import StepReport
from deskhand.runs.state import GiveUp, Reload, Settle, TryAgain, WaitForSite
from deskhand.runs.steps import NEEDS_NO_PAGE, is_positive_check
from deskhand.runs.walk import Frame, walk

_MOST_IDLE_WALKS = 20
"""A workflow that loops without an await would hang, and no stop could reach it."""


async def follow(
    run: RunContext, playbook: Playbook, params: dict[str, JsonValue], round: str = ""
) -> Ending | ContinueAsNew:
    """Runs a playbook to its end. The values that its steps store become the run's data."""
    idle_walks = 0
    while idle_walks < _MOST_IDLE_WALKS:
        top, attempts = run.frame(params, round), run.state.attempts
        run.state.data = top.stored
        try:
            outcome = await PlaybookExecutor(run, playbook, top).execute()
        except DeskhandError as error:
            return Failed(error.error)
        if not isinstance(outcome, GoBack):
            return outcome
        idle_walks = idle_walks + 1 if run.state.attempts == attempts else 0
    return Failed.of(Code.INTERNAL, "The run kept going back over its steps without performing one.")


class PlaybookExecutor:
    """A method that gives `Exit | None` gives None where the walk over the steps goes on."""

    def __init__(self, run: RunContext, playbook: Playbook, top: Frame) -> None:
        self._run, self._state, self._playbook, self._top = run, run.state, playbook, top
        self._attempts = Attempts(run, playbook, top)
        self._prover = Prover(run, playbook, top, self._attempts)
        self._recovery = Recovery(run, playbook, top, self._attempts, self._prover)

    async def execute(self) -> Exit:
        if ended := await self._prover.look_first():
            return ended
        try:
            ended = await walk(self._playbook.steps, self._top, self._step) or Finished()
        except DeskhandError:
            if not self._state.place_lost:
                raise
            ended = Finished()  # A branch or a loop rests on a value that was lost with the place.
        if self._state.place_lost and self._top.used:
            return ended  # The earlier execution came past the whole of this used playbook.
        if self._state.place_lost:
            ended = self._recovery.end_without_place()
        return await self._conclude(ended) if isinstance(ended, Finished) else ended

    async def _step(self, step: s.Step, frame: Frame) -> Done | Exit:
        """Does a step, unless the journal has it."""
        state, key = self._state, frame.key(step)
        if isinstance(step, s.Use):
            return await self._use(step, frame)
        if state.place_lost:
            if ended := self._recovery.pass_over(step, frame):
                return ended
        elif state.is_to_be_sent_again(key):
            return await self._prover.look_before_sending_again(step, frame)
        elif key not in state.journal:
            state.arrive([key, *(each.key for each in frame.later)])
            if ended := await self._do(step, frame):
                return ended
        ended = await self._prover.prove_step(step, frame) or self._recovery.after_skip(step, frame)
        return ended or Done((state.journal.get(key) or Mark()).value)

    async def _do(self, step: s.Step, frame: Frame) -> Exit | None:
        run, key = self._run, frame.key(step)
        await run.before_step(step)
        match step:
            case s.Approve():
                return await self._approve(step, frame)
            case s.Ask():
                memo = f"{key} {render(step.question, frame.values)}"
                run.state.mark(key, Mark(value=await run.ask(step, frame, memo)))
                return None
            case s.Instruct():
                return await self._instruct(step, frame)
        assert isinstance(step, s.PageStep)
        stand_ins = self._attempts.healer.state.stand_ins
        if key not in stand_ins and not isinstance(ended := await self._perform_or_heal(step, frame), Healed):
            return ended
        run.state.mark(f"{self._top.round}helped")
        for index, each in enumerate(stand_ins[key]):
            its = replace(frame, rest=(*stand_ins[key][index + 1 :], *frame.rest))
            if frame.key(each) not in run.state.journal and (ended := await self._perform(each, its)):
                return ended
        run.state.mark(key)
        return None

    async def _perform(self, step: s.Action, frame: Frame) -> Exit | None:
        """For a step that is not the playbook's own, and so is never healed."""
        ended = await self._perform_or_heal(step, frame)
        assert not isinstance(ended, Healed)
        return ended

    async def _perform_or_heal(self, step: s.Action, frame: Frame) -> Exit | Healed | None:
        run, state, key = self._run, self._state, frame.key(step)
        if self._prover.is_check_of_a_settled_write(step, frame):
            state.mark(key, Mark(kind="check", confirms=True))
            return None
        if ended := await self._mind_history(step, frame):
            return ended
        while True:
            # A stop lets the check of a write that is out run to its end.
            checks_a_write = isinstance(step, s.Expect) and bool(state.ledger.awaiting_check())
            if not checks_a_write:
                state.raise_if_ending()
            await run.get_ready()
            if not run.page.on_track and not isinstance(step, NEEDS_NO_PAGE):
                return await self._regain_page(step, frame)
            if ended := await self._prover.look_before(step, frame):
                return ended
            if isinstance(report := await self._attempts.make_or_heal(step, frame), Healed):
                return report
            match state.next_after(step, key, report, may_wait=run.patience() > 0):
                case Done():
                    state.complete(step, key, report, confirms=checks_a_write and is_positive_check(step))
                    return None
                case HeldWrite() as held:
                    return await run.approve_write(held, report.screenshot) or GoBack()
                case Settle(writes):
                    return await self._prover.settle(step, frame, report, writes)
                case GiveUp():
                    state.raise_if_ending()
                    return await self._give_up(step, frame, report)
                case Reload(pause):
                    run.page.abandon()
                    await run.sleep(pause)
                    return GoBack()
                case WaitForSite(error, keep_page):
                    if not keep_page:
                        run.page.abandon()
                    await run.wait_out(key, error, keep_page=keep_page)
                    return GoBack()
                case TryAgain():
                    continue

    async def _use(self, step: s.Use, frame: Frame) -> Done | Exit:
        run, state, round = self._run, self._state, f"{frame.key(step)}/"
        if f"{round}end" in state.journal and not (state.to_send_again or "").startswith(round):
            return Done()
        playbook = run.job.plan.used[step.playbook]
        given = {name: evaluate(value, frame.values) for name, value in step.params.items()}
        inner = run.frame(check_params(playbook, given, frame.locale), round)
        if f"{round}start" not in state.journal and (ended := await self._prover.drain(frame)):
            return ended
        ended = await PlaybookExecutor(run, playbook, inner.called_from(frame)).execute()
        if not isinstance(ended, Finished):
            return ended
        named = ", ".join(f"{name}={value}"[:60] for name, value in given.items())
        why = f"({step.playbook}{' with ' * bool(named)}{named}) ended as {ended.outcome}"
        state.mark(f"{round}end", Mark(skipped=why if ended.outcome and not state.place_lost else None))
        return Done()

    async def _instruct(self, step: s.Instruct, frame: Frame) -> Exit | None:
        self._state.raise_if_ending()
        await self._run.get_ready()
        if not self._run.page.on_track:
            return await self._regain_page(step, frame)
        if ended := await self._prover.look_before(step, frame):
            return ended
        return await self._take_back(await instruct(self._run, self._attempts, step, frame), step, frame)

    async def _approve(self, step: s.Approve, frame: Frame) -> Exit | None:
        run, key, question = self._run, frame.key(step), render(step.question, frame.values)
        memo = f"{key} {question}"  # A replay that finds other values asks again.
        permit = replace(self._attempts.permit(frame), values=frame.values)
        if memo in run.state.replies or run.job.request.dry_run or not needs_approval(step.approval, permit):
            run.state.mark(key)
            return None
        report = await self._attempts.drain(frame, picture=True)
        if ended := await self._prover.after_drain(frame, report):
            return ended
        await run.approve_step(key, question, memo, step.approval, report.screenshot)
        return GoBack()

    async def _give_up(self, step: s.Action, frame: Frame, report: StepReport) -> Exit | None:
        run, state, request = self._run, self._state, self._run.job.request
        assert report.failure
        rejected = report.failure.code == Code.WRITE_REJECTED
        if rejected and await self._prover.overrules_rejection(step, frame, report):
            return GoBack()
        wrote = state.ledger.binding([frame.key(step)])
        if not wrote and takeover.needs_a_person(step, report.failure):
            if takeover.may_ask(run, frame.key(step)):
                return await self._hand_to_person(step, frame, report)
            return Failed(run.error_of(step, frame, report, takeover.why_nobody(run)))
        could_hand_off = may_hand_off(step, report.failure, acted=report.acted) and request.hand_off
        missing = None if wrote else as_missing_record(step, report.failure, frame.values)
        if missing and not (could_hand_off and request.model):
            return Failed(run.error_of(step, frame, report.model_copy(update={"failure": missing})))
        if wrote or state.ledger.has_passed_a_request or not could_hand_off:
            return Failed(run.error_of(step, frame, report))
        if not request.model:
            advice = "A model could take over from here: set DESKHAND_MODEL or pass --model."
            return Failed(run.error_of(step, frame, report, "" if rejected else advice))
        state.mark(f"{self._top.round}helped")
        return await self._take_back(await hand_off(run, self._attempts, step, frame, report), step, frame)

    async def _hand_to_person(self, step: s.Action, frame: Frame, failed: StepReport) -> Exit | None:
        """What the person wrote needs the same evidence as a step's own writes."""
        run, state, key, error = self._run, self._state, frame.key(step), failed.failure
        assert error
        permission = takeover.permission_for(self._attempts, step, frame, error)
        request = takeover.request_for(step, frame.values, error)
        turn = await takeover.hand_to_person(run, key, request, failed, permission)
        if state.held:
            return await run.approve_write(state.held, turn.screenshot) or GoBack()
        if turn.failure and not state.ledger.binding([key]):
            state.raise_if_ending()
            return GoBack()
        run.page.on_track |= isinstance(step, s.Open) and not turn.failure
        check = takeover.take_back(run, self._attempts, step, frame, error)
        if key not in state.journal and not state.ledger.in_doubt():
            return (
                None
                if await takeover.has_gone_through(run, self._attempts, step, frame, failed)
                else GoBack()
            )
        state.mark(f"{self._top.round}helped")
        return await self._take_back(check, step, frame)

    async def _take_back(self, handback: Handback, step: s.Step, frame: Frame) -> Exit | None:
        """The agent has ended. What it wrote needs the same evidence as a step's own writes."""
        if isinstance(handback, Failed | Previewed):
            return handback
        if doubted := tuple(self._state.ledger.in_doubt()):
            return await self._prover.prove_or_doubt(step, frame, doubted, None) or GoBack()
        # A check that is a step of its own comes next anyway.
        if handback and frame.key(handback) in self._state.journal:
            return await self._perform(handback, frame)
        return None

    async def _regain_page(self, step: s.Action | s.Instruct, frame: Frame) -> Exit | None:
        way = await self._recovery.way_back(step, frame)
        return await self._perform(way, frame) or GoBack() if isinstance(way, s.Open) else way

    async def _conclude(self, finished: Finished) -> Exit:
        """The steps have ended. The evidence decides whether that is a success."""
        state, playbook, top = self._state, self._playbook, self._top
        state.arrive(finished.not_tried or (each.key for each in top.outer))
        if not await self._prover.holds_before_next_page() and (ended := await self._prover.drain(top)):
            return ended
        if finished.outcome is None or state.ledger.under(top.round):
            if ended := await self._prover.prove_job():
                return ended
            if error := completion.why_no_success(playbook, state, top):
                return Failed(error)
        if state.ledger.has_passed_a_request:
            return finished  # The result says that it failed, and nothing is learned from such pages.
        verified = is_verified(state.ledger, state.journal, top.round)
        self._attempts.healer.conclude(state.ledger.under(top.round), verified=verified)
        return finished

    async def _mind_history(self, step: s.Action, frame: Frame) -> Exit | None:
        """A long loop goes on as a new execution, at a step that needs no page."""
        history = self._run.history()
        loses_nothing = isinstance(step, s.Open) or not self._run.page.on_track
        due = history == "full" or (history == "long" and loses_nothing)
        if due and frame.round and isinstance(step, NEEDS_NO_PAGE):
            return await self._prover.drain(frame) or ContinueAsNew()
        if history == "full":
            message = "The run is too long for one page. Begin each pass of its loop with an `open`."
            return Failed.of(Code.LIMIT_EXCEEDED, message)
        return None
