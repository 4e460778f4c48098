"""One attempt at a step of a playbook: what it may write, and the search for a control that has changed."""

from dataclasses import replace
from typing import Unpack

from deskhand.guardrails.writes.ledger import Actor
from deskhand.guardrails.writes.rulings import Permission, Permit, writes_left
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import roots, walk
from deskhand.runs.context import RunContext, StepOptions
from deskhand.runs.healing.healer import Healed, Healer
from deskhand.runs.healing.repairs import ControlSearch
from deskhand.runs.page_needs import PageNeed
from deskhand.runs.reports import StepReport
from deskhand.runs.state import ATTEMPTS
from deskhand.runs.steps import input_in, remaining_after
from deskhand.runs.walk import Frame, Later

DRAIN = s.Expect()


class Attempts:
    def __init__(self, run: RunContext, playbook: Playbook, top: Frame) -> None:
        self._run, self._state, self._playbook, self._top = run, run.state, playbook, top
        self.healer = Healer(run, playbook)
        self._ruled_by = roots((playbook.may_write, run.site.approve))

    async def make_or_heal(self, step: s.Action, frame: Frame) -> StepReport | Healed:
        """`Healed` says that a repair is to be used: one that is remembered, or one found just now."""
        healer, last = self.healer, self._state.failures.get(frame.key(step), 0) >= ATTEMPTS - 1
        if diverted := await self._seek(healer.look_before(step, frame), frame):
            return diverted
        report = await self.make(step, frame)
        if self._state.held:
            return report
        return await self._seek(healer.look_after(step, frame, report, last=last), frame) or report

    async def make(self, step: s.Action, frame: Frame, **options: Unpack[StepOptions]) -> StepReport:
        run, state, key = self._run, self._state, frame.key(step)
        actor = self.actor(step, frame).model_copy(
            update={"repeatable": step.repeatable, "opens": isinstance(step, s.Open)}
        )
        permit = replace(self.permit(frame), remaining=remaining_after(step, self.later(frame)))
        if "seek" in options:
            permit = replace(permit, rules=(), source="what a look for a lost control may write")
        options["last"] = self._is_last(step)
        need = run.page.need = self._need(step, frame) if step.id else run.page.need
        options["holds_next_page"] = bool(need and need.provable) and self._is_last_write(step, frame)
        report = await run.perform(step, frame.values, Permission(actor=actor, permit=permit), **options)
        if step.id:
            run.log(step, frame, report, state.held.entry.note if state.held else None)
        if not (report.failure or state.held):
            run.page.on_track |= isinstance(step, s.Open)
            run.page.need = replace(need, step=None) if need and step.id else need
            state.record_success(step, key, frame.round)
            saw_data = step.has_checks or report.value is not None or report.sent_a_write
            await run.note_answer(key, conclusive=saw_data)
        return report

    async def drain(self, frame: Frame, *, picture: bool = False) -> StepReport:
        """Lets the page send what its last input set off, such as a debounced save."""
        page = self._run.page
        if not (self._run.has_browser() and page.on_track) or (page.at_rest and not picture):
            return StepReport()
        report = await self.make(DRAIN, frame, drain=True, picture=picture)
        self._state.record_drain(report)
        return report

    def may_still_write(self, step: s.Step, frame: Frame) -> bool:
        """False where `may_write` allows no further write in this round."""
        rules, actor = self._playbook.may_write, self.actor(step, frame)
        return rules is None or writes_left(rules, actor, self._state.ledger.landed_beside(actor)) > 0

    def actor(self, step: s.Step, frame: Frame) -> Actor:
        key = frame.key(step)
        return Actor(step=key, key=key, round=frame.round, attempt=str(self._state.attempts))

    def permit(self, frame: Frame) -> Permit:
        job = self._run.job
        values = {name: value for name, value in frame.values.items() if name in self._ruled_by}
        permit = Permit(job.plan.site, self._playbook.may_write, values, self._run.scope, job.request.dry_run)
        permit = self.healer.bounded(replace(permit, drop=self._playbook.drop))
        round, state = self._top.round, self._state
        if self._playbook.skip_if_done and round not in state.looks and not state.ledger.under(round):
            source = "what may go out before done_when has been asked, which skip_if_done needs"
            permit = replace(permit, rules=(), source=source)
        if job.plan.playbook:
            return permit
        binding = self._run.binding
        return replace(permit, guessed=True, ordered=tuple(sorted(binding.deeds)) if binding else ())

    def later(self, frame: Frame) -> tuple[Later, ...]:
        """What follows in this playbook alone."""
        later = frame.later
        return later[: len(later) - len(self._top.outer)]

    async def _seek(self, seek: ControlSearch | Healed | None, frame: Frame) -> StepReport | Healed | None:
        """Gives a report only where the look went wrong, as when the page sent a write meanwhile."""
        if not isinstance(seek, ControlSearch):
            return seek
        report = await self.make(s.Expect(), frame, seek=seek)
        return report if report.failure else self.healer.apply_search(seek, report.value, frame)

    def _need(self, step: s.Action, frame: Frame) -> PageNeed:
        looks = self._state.looks.get(frame.key(step) if step.done_when else self._top.round)
        last, written = looks[-1] if looks else None, self._state.ledger.of_last_action()
        seen_to_fail = bool(last and last.verdict == "fails" and last.ahead)
        if last and not isinstance(step, s.Expect):  # A check is about the write before it.
            seen_to_fail &= all((entry.marker or 0) < last.before for entry in written)
        provable = seen_to_fail and (bool(step.done_when) or not input_in(self.later(frame)))
        rest = (*(each.step for each in frame.later), *self._playbook.done_when)
        return PageNeed(rest, self._run.job.plan.used, provable, step)

    def _is_last_write(self, step: s.Action, frame: Frame) -> bool:
        """Whether only the playbook's `done_when` follows the step, and no write can follow its own."""
        playbook, actor = self._playbook, self.actor(step, frame)
        if step is not playbook.steps[-1] or self._top.round or step.checks or step.done_when:
            return False
        # A text under rejected_when makes the run fail, where any other objection only leaves a doubt.
        if self._run.site.rejected_when or self._run.site.rejected_elements or playbook.may_write is None:
            return False
        if any(map(_could_find_a_message, walk(playbook.done_when))):
            return False
        return writes_left(playbook.may_write, actor, self._state.ledger.landed_beside(actor)) == 1

    def _is_last(self, step: s.Action) -> bool:
        playbook = self._playbook
        proofs = playbook.done_when or step.done_when
        return self._run.job.plan.playbook is playbook and not proofs and step is playbook.steps[-1]


def _could_find_a_message(step: s.Step) -> bool:
    """A message that the app keeps for its next page shows on any page that is loaded first."""
    if isinstance(step, s.When):
        return isinstance(step.condition, s.Sees)
    checks = step.checks if isinstance(step, s.PageStep) else ()
    return any(check.kind == "expect" and not check.expects_in_row for check in checks)
