"""Going on after the page, or the run's place in its steps, was lost. No way back crosses a write."""

from deskhand.core.errors import Code, Error
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import literal, roots, stored_names, walk
from deskhand.runs.attempts import Attempts
from deskhand.runs.context import RunContext
from deskhand.runs.journal import PAGE_LOST, VALUE_LOST, Mark
from deskhand.runs.outcomes import Exit, Failed, Finished, GoBack
from deskhand.runs.proof.completion import unsent_rules
from deskhand.runs.proof.prover import Prover
from deskhand.runs.state import kind_of
from deskhand.runs.steps import gives_input, input_in
from deskhand.runs.walk import Frame

_NOT_KEPT = "ran before the run was cut off, and what it read was not kept"


class Recovery:
    def __init__(
        self, run: RunContext, playbook: Playbook, top: Frame, attempts: Attempts, prover: Prover
    ) -> None:
        self._run, self._state, self._playbook, self._top = run, run.state, playbook, top
        self._attempts, self._prover = attempts, prover

    async def way_back(self, step: s.Action | s.Instruct, frame: Frame) -> s.Open | Exit | None:
        """The step needs a page that is gone. Gives a page to open first, or None to skip the step."""
        state, key = self._state, frame.key(step)
        if not state.journal.has_opened:
            # No step has opened a page, so the run starts where a person would.
            return _open(self._run.page.home or self._run.site.url)
        if state.rewind(key):
            return GoBack()
        awaiting = tuple(state.ledger.awaiting_check())
        if not (awaiting and isinstance(step, s.Expect)) and (url := state.rewind_to_redirect()):
            return _open(url)
        lost = f"The page was lost before step {key}, and only a write leads to it."
        if awaiting:
            cause = Error(code=Code.BROWSER_LOST, message=lost)
            return await self._prover.prove_or_doubt(step, frame, awaiting, cause) or GoBack()
        if await self._may_skip(step, frame):
            state.mark(key, Mark(skipped=PAGE_LOST))
            return None
        for rule in unsent_rules(self._playbook, state, self._top.round, frame.round)[:1]:
            lost += f" {rule} was never sent."
        return Failed.of(Code.BROWSER_LOST, f"{lost} The steps from there on are left to do by hand.")

    async def _may_skip(self, step: s.Action | s.Instruct, frame: Frame) -> bool:
        """Only where `done_when` shows that the job is done, and the step could not have added to it."""
        done_when = self._prover.done_when
        if isinstance(step, s.Download) or (
            gives_input(step) and self._attempts.may_still_write(step, frame)
        ):
            return False
        if not done_when.can_be_asked() or done_when.held_from_the_start:
            return False
        return done_when.last_verdict == "holds" or (await done_when.poll(aside=True)).verdict == "holds"

    def after_skip(self, step: s.Step, frame: Frame) -> Exit | None:
        """Where a step did not run, or lost its value, the rest goes on unless it rests on that step."""
        mark = self._state.journal.get(frame.key(step))
        if not (mark and mark.skipped in (PAGE_LOST, VALUE_LOST)):
            return None
        later = frame.later
        needed = stored_names([step]) & roots([each.step for each in later])
        if not (needed or isinstance(step, s.Sees) or (isinstance(step, s.Expect) and input_in(later))):
            return None
        self._state.arrive(each.key for each in later)
        if not input_in(later):
            return Finished(not_tried=self._state.upcoming)
        message = (
            f"The later steps rest on step {frame.key(step)}, which {mark.skipped}. Do the rest by hand."
        )
        return Failed.of(Code.BROWSER_LOST, message)

    def pass_over(self, step: s.Step, frame: Frame) -> Exit | None:
        """An earlier execution came past every step up to that of its last write, so none is done again."""
        state, key, plan = self._state, frame.key(step), self._run.job.plan
        if not isinstance(step, s.Open) and not state.journal.has_opened:
            state.mark("0", Mark(kind="open"))
        reads = stored_names([step]) or isinstance(step, s.Sees)
        kind = kind_of(step) if isinstance(step, s.PageStep) else "note"
        state.mark(key, Mark(kind=kind, loaded=True, skipped=_NOT_KEPT if reads else None))
        if key == state.step_of_last_write():
            state.find_place()
            later = frame.later
            state.arrive(each.key for each in later)
            stored = stored_names(s for p in (self._playbook, plan.playbook) if p for s in p.steps)
            lacks = any(mark.skipped == _NOT_KEPT for mark in state.journal.newest_first())
            if lacks and stored & roots([each.step for each in later]):
                return self._left_to_do() if input_in(later) else Finished(not_tried=state.upcoming)
        elif isinstance(step, s.PageStep) and step.done_when:
            state.mark(f"{key} proved", Mark(confirms=True))
        return None

    def end_without_place(self) -> Finished | Failed:
        """The walk missed the step of the last write. The job is done only if no input follows that."""
        inputs = [step.id for step in walk(self._playbook.steps) if gives_input(step)]
        if inputs[-1:] != [self._state.step_of_last_write()]:
            return self._left_to_do()
        self._state.find_place()
        return Finished()

    def _left_to_do(self) -> Failed:
        return place_lost(self._state.step_of_last_write())


def place_lost(step: str) -> Failed:
    message = f"The write of step {step} landed, but the run lost its place. The rest is left to do by hand."
    return Failed.of(Code.BROWSER_LOST, message)


def _open(url: str) -> s.Open:
    return s.Open(id="0", url=literal(url))
