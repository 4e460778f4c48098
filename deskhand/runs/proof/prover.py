"""Gathering the evidence for one playbook's writes: when each `done_when` runs, and what follows from it."""

import re
from dataclasses import replace
from itertools import dropwhile, takewhile

from deskhand.core.errors import Code, Error
from deskhand.guardrails.writes.ledger import Entry
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import names, walk
from deskhand.runs.attempts import DRAIN, Attempts
from deskhand.runs.context import RunContext
from deskhand.runs.journal import Mark
from deskhand.runs.outcomes import Exit, Failed, Finished, GoBack, InDoubt
from deskhand.runs.proof.completion import left_undone
from deskhand.runs.proof.done_when import DoneWhen
from deskhand.runs.reports import StepReport
from deskhand.runs.state import ATTEMPTS, LOOKS, LOSSES, LOST
from deskhand.runs.steps import NEEDS_NO_PAGE, gives_input, input_in, is_positive_check, own_step
from deskhand.runs.walk import Frame, Later

_PAGE_STANDS = (None, Code.CHECK_FAILED, Code.WRITE_BLOCKED, Code.WRITE_REJECTED)
_WORD_OF_A_TEMPLATE = re.compile(r"(?:\$\{[^}]*\}|\S)+")


class Prover:
    def __init__(self, run: RunContext, playbook: Playbook, top: Frame, attempts: Attempts) -> None:
        self._run, self._state, self._playbook, self._top = run, run.state, playbook, top
        self._attempts = attempts
        self.done_when = DoneWhen(
            run, playbook.done_when, top, ends_the_run=run.job.plan.playbook is playbook
        )

    def _own(self, step: s.Step, frame: Frame) -> DoneWhen:
        steps = step.done_when if isinstance(step, s.PageStep) else ()
        return DoneWhen(self._run, steps, frame, frame.key(step))

    def _able_to_settle(self, step: s.Step, frame: Frame, doubted: tuple[Entry, ...]) -> DoneWhen:
        """The step's own `done_when` if it has one for these writes, and otherwise the playbook's."""
        own = self._own(step, frame)
        return own if own.steps and own_step(doubted[0].actor.key) == own.step_key else self.done_when

    # Before a write.

    async def look_first(self) -> Exit | None:
        """Runs `done_when` before the first step, where it can be."""
        state, playbook, top = self._state, self._playbook, self._top
        key, opens, done = f"{top.round}start", isinstance(playbook.steps[0], s.Open), False
        if key not in state.journal:
            state.arrive(each.key for each in replace(top, rest=playbook.steps).later)
            if self.done_when.can_be_asked() and not state.place_lost:
                state.raise_if_ending()
                aside = not opens or (playbook.skip_if_done and top.used)
                if isinstance(ended := await self._ask(self.done_when, aside=aside), Failed):
                    return ended
                done = ended is not None
            # After an approval the run goes back to here, so that skip_if_done is judged again.
            state.mark(key, Mark(kind="open" if opens and not done else "note", value=done, checked=done))
        start = state.journal.get(key)
        return Finished("already_done") if start and start.value else None

    async def look_before(self, step: s.Step, frame: Frame) -> Exit | None:
        """Runs each `done_when` that has to be seen to fail before this step may write."""
        own = self._own(step, frame)
        due = [own] * (own.can_be_asked() and own.last_verdict is None)
        due += [self.done_when] * self._is_look_due(step, frame)
        for done_when in due:
            if ended := await self.drain(frame) or await self._ask(done_when, aside=True):
                if isinstance(ended, Finished):
                    self._state.mark(f"{self._top.round}proved", Mark(checked=True))
                return ended
        lost_its_page = due and not self._run.page.on_track and not isinstance(step, NEEDS_NO_PAGE)
        return GoBack() if lost_its_page else None

    async def _ask(self, done_when: DoneWhen, *, aside: bool) -> Failed | Finished | None:
        """No write goes out where `done_when` cannot work, or where `skip_if_done` rests on it in vain."""
        skips = self._playbook.skip_if_done and done_when is self.done_when and not done_when.writes()
        if skips:
            done_when = replace(done_when, steps=_strict(self._playbook))
        found = await done_when.ask(aside=aside, tries=LOOKS if skips else ATTEMPTS)
        if found.verdict == "broken" or (skips and found.verdict not in ("holds", "fails")):
            return Failed.of(Code.CHECK_FAILED, f"The run stopped before its write, since {found}")
        return Finished("already_done") if skips and found.verdict == "holds" else None

    def _is_look_due(self, step: s.Step, frame: Frame) -> bool:
        """The playbook's `done_when` can settle a write only if it was seen to fail after the one before."""
        done_when = self.done_when
        if not (gives_input(step) and done_when.can_be_asked()):
            return False
        if not done_when.looks:
            return True
        last = next((look for look in reversed(done_when.looks) if look.ahead), done_when.looks[0])
        if done_when.looks[-1].verdict == "holds" or any(each.passes for each in self._attempts.later(frame)):
            return False
        since = [
            e for e in self._state.ledger.of_last_action() if e.counts and (e.marker or 0) >= last.before
        ]
        meant = any(entry.rule is not None or not entry.unprompted for entry in since)
        return meant and self._attempts.may_still_write(step, frame)

    async def look_before_sending_again(self, step: s.Step, frame: Frame) -> GoBack:
        """A person found that a write did not land. It may only have been slow to show."""
        state = self._state
        withdrawn = tuple(state.withdrawn_by_person())
        done_when = self._able_to_settle(step, frame, withdrawn)
        able = len(withdrawn) == 1 and not done_when.why_it_cannot_settle(withdrawn)
        if able and (await done_when.ask(aside=True, tries=ATTEMPTS)).verdict == "holds":
            state.overrule_verdict(withdrawn[0])
        else:
            state.go_back_to_send_again()
        return GoBack()

    # After a write.

    async def drain(self, frame: Frame) -> Exit | None:
        return await self.after_drain(frame, await self._attempts.drain(frame))

    async def after_drain(self, frame: Frame, report: StepReport) -> Exit | None:
        state = self._state
        if state.held:
            return await self._run.approve_write(state.held, report.screenshot) or GoBack()
        if doubted := state.doubted_after_drain(report):
            return await self.settle(DRAIN, frame, report, doubted)
        if not report.failure:
            return None
        if report.failure.code not in LOST:
            state.raise_if_ending()
            return Failed(self._run.error_of(DRAIN, frame, report))
        # The page went with the browser, and with it any save that it had yet to send.
        last = next((mark for mark in state.journal.newest_first() if mark.kind != "note"), Mark())
        key = f"{frame.round}end"
        again = not last.checked and state.count_failure(key, LOSSES) and state.rewind(key)
        return GoBack() if again else None

    async def settle(
        self, step: s.Action, frame: Frame, report: StepReport, doubted: tuple[Entry, ...]
    ) -> Exit | None:
        """A write is out, and its answer or its check went wrong. Only looks are tried."""
        run, state, key = self._run, self._state, frame.key(step)
        code = report.failure.code if report.failure else None
        if code == Code.CHECK_FAILED and step.checks and not state.ledger.in_doubt() and run.has_browser():
            check = s.Expect(id=step.id, checks=step.checks, timeout=step.timeout)
            if not ((await self._attempts.make(check, frame)).failure or state.ledger.in_doubt()):
                held = report.model_copy(update={"failure": None})
                state.complete(step, key, held, confirms=is_positive_check(step))
                return None
            doubted = tuple(state.ledger.in_doubt()) or doubted
        if code not in _PAGE_STANDS or any(entry.state == "unknown" for entry in doubted):
            run.page.abandon()
        # A step that has written is over, whatever is found. One that has not is done again afterwards.
        if step.id and (state.ledger.binding([key]) or not report.failure):
            state.complete(step, key, report, confirms=is_positive_check(step))
        cause = run.error_of(step, frame, report) if report.failure else None
        return await self.prove_or_doubt(step, frame, doubted, cause) or GoBack()

    async def prove_or_doubt(
        self, step: s.Step, frame: Frame, doubted: tuple[Entry, ...], cause: Error | None
    ) -> InDoubt | None:
        done_when = self._able_to_settle(step, frame, doubted)
        if unfit := done_when.why_it_cannot_settle(doubted):
            return InDoubt(doubted, unfit, cause)
        if (found := await done_when.poll(aside=True, decides=True)).verdict != "holds":
            return InDoubt(doubted, str(found), cause)
        self._state.settle_by_done_when(doubted)
        return None

    async def overrules_rejection(self, step: s.Action, frame: Frame, report: StepReport) -> bool:
        """A gateway that sent the write twice passes on the site's no to the second copy."""
        state, key = self._state, frame.key(step)
        last = state.ledger.of_last_action()
        rejected = tuple(entry for entry in last if (entry.state, entry.actor.key) == ("rejected", key))[-1:]
        if not rejected or (done_when := self._able_to_settle(step, frame, rejected)).why_it_cannot_settle(
            rejected
        ):
            return False
        if (await done_when.ask(aside=True, tries=1)).verdict != "holds":
            return False
        state.complete(step, key, report)
        state.settle_by_done_when(rejected)
        return True

    def is_check_of_a_settled_write(self, step: s.Step, frame: Frame) -> bool:
        """Its banner is gone, and the write needs it no more. A check that may guard a later write is run."""
        if not is_positive_check(step):
            return False
        before = dropwhile(lambda mark: mark.kind in ("check", "note"), self._state.journal.newest_first())
        if next(before, Mark()).kind != "settled":
            return False
        last_input = next((mark for mark in before if mark.kind in ("open", "act", "enter")), Mark())
        on_another_page = last_input.kind == "open"
        return not input_in(frame.later if on_another_page else takewhile(_needs_this_page, frame.later))

    async def prove_step(self, step: s.Step, frame: Frame) -> Exit | None:
        """A step's own `done_when` must hold after it."""
        if not (isinstance(step, s.PageStep) and step.done_when):
            return None
        state, key, done_when = self._state, f"{frame.key(step)} proved", self._own(step, frame)
        if key in state.journal:
            return None
        reviewed = any(entry.evidence == "person" for entry in done_when.writes())
        lacking = left_undone(self._playbook, state, self._top.round) if reviewed else {}
        undone = frame.key(step) in map(own_step, lacking)
        if ended := await self.drain(frame) or await self._require(done_when, aside=True, in_any_case=undone):
            return ended
        state.mark(key, Mark(checked=done_when.has_come_to_hold, confirms=True))
        return None

    async def holds_before_next_page(self) -> bool:
        """Asks `done_when` once while the page after the last write is held back. It overrules that page."""
        state, done_when = self._state, self.done_when
        if not state.has_unread_page or done_when.why_it_cannot_settle(tuple(state.ledger.of_last_action())):
            return False
        return done_when.last_verdict == "holds" or await done_when.holds_now()

    async def prove_job(self) -> Exit | None:
        """The playbook's `done_when` must hold after its last step."""
        top, done_when = self._top, self.done_when
        undone = left_undone(self._playbook, self._state, top.round)
        if ended := await self._require(done_when, aside=bool(top.round), in_any_case=bool(undone)):
            return ended
        for key, lack in undone.items():
            if not self._shows_step_complete(key):
                return Failed.of(
                    Code.NOT_PROVEN, f"The reviewed write landed, but {lack}. Do the rest by hand."
                )
        if done_when.has_come_to_hold:
            self._state.mark(f"{top.round}proved", Mark(checked=True))
        return None

    def _shows_step_complete(self, key: str) -> bool:
        """Whether a `done_when` has come to hold because of this step, and of no other."""
        if (own := self._state.journal.get(f"{own_step(key)} proved")) and own.checked:
            return True
        done_when, writes = self.done_when, self.done_when.writes()
        its = tuple(entry for entry in writes if entry.actor.key == key)
        return (
            done_when.has_come_to_hold and writes[-1] is its[-1] and not done_when.why_it_cannot_settle(its)
        )

    async def _require(self, done_when: DoneWhen, *, aside: bool, in_any_case: bool = False) -> Exit | None:
        """Polls a `done_when` that has to hold now. Where it does not, its writes are in doubt."""
        if not done_when.steps or done_when.held_from_the_start or done_when.last_verdict == "holds":
            return None
        writes = done_when.writes()
        on_a_persons_word = bool(writes) and all(e.evidence == "person" for e in writes) and not in_any_case
        # A script that got no answer may have had more to send. Only may_write shows that it had not.
        may_be_cut_short = any(e.rule is None and e.write.kind != "page" for e in writes)
        if on_a_persons_word and not may_be_cut_short:
            return None
        found = await done_when.poll(aside=aside)
        if found.verdict == "holds":
            return None
        if unsettled := tuple(entry for entry in writes if entry.evidence in (None, "check")):
            return InDoubt(unsettled, str(found))
        written = (
            "Each write that was sent has landed, but" if writes else f"{self._state.nothing_written}, and"
        )
        return Failed.of(Code.NOT_PROVEN, f"{written} {found}")


def _strict(playbook: Playbook) -> tuple[s.Step, ...]:
    """Returns the steps of `done_when`, with `typed` and `entered_in` set on their checks."""
    typed = [step.text for step in walk(playbook.steps) if isinstance(step, s.Typed) and not step.secret]
    typed_names, fixed = names(typed), [text for text in typed if text.strip() and not names(text)]
    entries = [
        (step.text if isinstance(step, s.Fill) else step.option, locator.name)
        for step in walk(playbook.steps)
        if isinstance(step, s.Fill | s.Select)
        for locator in step.target
        if locator.name
    ]

    def checked(check: s.Check) -> s.Check:
        if check.kind == "expect":
            texts = (check.text, *check.within.row.values())
            words = (word for text in texts for word in _WORD_OF_A_TEMPLATE.findall(text))
            parts = [word for word in words if names(word) & typed_names]
            parts += [part for part in fixed if any(part.casefold() in text.casefold() for text in texts)]
            check = check.model_copy(update={"typed": tuple(dict.fromkeys(parts))})
        if not check.within.row or check.text in check.within.row.values():
            return check
        fields = tuple(name for text, name in entries if text == check.text)
        return check.model_copy(update={"entered_in": fields})

    def marked(step: s.Step) -> s.Step:
        if isinstance(step, s.PageStep):
            return step.model_copy(update={"checks": tuple(map(checked, step.checks))})
        blocks = vars(step).keys() & {"steps", "otherwise"}
        return step.model_copy(update={name: tuple(map(marked, getattr(step, name))) for name in blocks})

    return tuple(map(marked, playbook.done_when))


def _needs_this_page(later: Later) -> bool:
    return not (later.passes or isinstance(later.step, (s.Open, s.Use)))
