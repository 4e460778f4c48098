"""Decides during a run when to search for a missing control, and which steps replace a failed step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from deskhand.core.errors import Code
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.patterns import rule_for_route, suggest
from deskhand.guardrails.writes.rulings import Permit
from deskhand.playbooks.playbook import Playbook, WriteRule
from deskhand.playbooks.site import RequestPattern
from deskhand.playbooks.steps import Action, Aimed, Click, Expect, Instruct
from deskhand.playbooks.values import roots, walk
from deskhand.runs.context import RunContext
from deskhand.runs.healing.repairs import (
    INSERTED,
    ControlSearch,
    HealingState,
    PendingHandoff,
    Repair,
    SearchResult,
    Swap,
    fingerprints,
    symptom_of,
)
from deskhand.runs.healing.scoring import may_heal
from deskhand.runs.journal import Mark
from deskhand.runs.reports import StepReport
from deskhand.runs.state import kind_of
from deskhand.runs.walk import Frame

LAST_GOOD_RUN = "what the playbook's last good run wrote"


@dataclass(frozen=True)
class Healed:
    """Signals that other steps now replace the current step."""


class Healer:
    """Applies and records the repairs of one playbook during a run."""

    def __init__(self, run: RunContext, playbook: Playbook) -> None:
        self._run, self.playbook = run, playbook
        self.state = run.state.healing.setdefault(playbook.name, HealingState())

    def bounded(self, permit: Permit) -> Permit:
        """Limits a healed playbook that has no `may_write` to the writes of its last good run.

        After a healed step, the later steps may be on another page than they were written for.
        """
        if permit.rules is not None or not self.state.used:
            return permit
        return replace(permit, rules=self.state.writes or (), source=LAST_GOOD_RUN)

    def look_before(self, step: Action, frame: Frame) -> ControlSearch | None:
        """The search that tells whether the step's remembered repair is needed, if there is one."""
        repair = self._remembered(step, frame)
        return self._search_for(step, frame, spare=repair.spare) if repair and repair.spare else None

    def look_after(
        self, step: Action, frame: Frame, report: StepReport, *, last: bool
    ) -> ControlSearch | Healed | None:
        """Records an attempt.

        Returns `Healed` if its failure has a known repair, or a search if its missing control may be found.
        """
        key, ledger, error = frame.key(step), self._run.state.ledger, report.failure
        if self._stands_in(step, frame) or isinstance(step, Expect):
            return None
        # A step that has written is over. If the run is still proved, its control was the right one.
        if not error or ledger.binding([key]):
            self.state.seen |= {step.id: report.signals} if report.signals else {}
            return None
        if ledger.in_doubt() or (report.checking and ledger.awaiting_check()):
            return None
        repair = self._remembered(step, frame)
        if repair and not repair.spare and (repair.cause, repair.symptom) == (error.code, symptom_of(error)):
            if repair.goes_on and report.checking:
                self._run.state.mark(frame.key(repair.swaps[0].stand_ins[0]), Mark(kind=kind_of(step)))
                self._run.page.on_track = True
            return self._apply(repair, frame)
        lost = error.code == Code.TARGET_NOT_FOUND and not report.acted and step.id in self.state.known
        return (
            self._search_for(step, frame, last=last)
            if lost and isinstance(step, Aimed) and may_heal(step)
            else None
        )

    def apply_search(self, search: ControlSearch, answer: JsonValue, frame: Frame) -> Healed | None:
        """Applies the result of a search, and returns `Healed` if a replacement was found."""
        result, step = SearchResult.model_validate(answer), search.step
        if result.found == "spare":
            return self._apply(self.state.repairs[step.id], frame)
        if result.target:
            assert isinstance(step, Aimed)
            opener = (Click(target=result.opener, within=step.within),) * bool(result.opener)
            swap = Swap(
                print=search.print, was=step, now=(*opener, step.model_copy(update={"target": result.target}))
            )
            if opener:
                self._run.state.mark(frame.key(swap.stand_ins[0]), Mark(kind="act"))
            repair = self.state.repairs[step.id] = repair_for_match(self._run, swap, result)
            self.state.lapsed = [each for each in self.state.lapsed if each != step.id]
            return self._apply(repair, frame)
        return None

    def hand_over(self, todo: Sequence[Action], frame: Frame, report: StepReport) -> None:
        """Records a handoff, so that the agent's actions can become a repair."""
        state, step, error = self.state, todo[0], report.failure
        assert error
        own_id = step.id.partition(INSERTED)[0]
        own, cause, symptom = step, error.code, symptom_of(error)
        done: tuple[Action, ...] = (step,) * report.checking
        if self._stands_in(step, frame):
            having = (r for r in state.repairs.values() if any(s.was.id == own_id for s in r.swaps))
            repair = state.repairs.get(own_id) or next(having)
            state.lapsed += [repair.step.id] * (repair.step.id not in state.lapsed)
            if repair.step.id != own_id:
                return
            stand_ins = state.stand_ins[frame.round + own_id]
            own, cause, symptom = repair.step, repair.cause, repair.symptom
            done = (*stand_ins[: stand_ins.index(step)], *done)
        # A correction of a rejected value is right for that record only.
        if error.code != Code.WRITE_REJECTED and own_id not in state.handovers:
            steps = (own, *(each for each in todo if each.id.partition(INSERTED)[0] != own_id))
            state.handovers[own_id] = PendingHandoff(
                key=frame.key(step),
                steps=steps,
                done=done,
                cause=cause,
                symptom=symptom,
                goes_on=report.checking and own is step,
                values=values_for(steps, frame, *self.playbook.params),
            )

    def conclude(self, wrote: Sequence[Entry], *, verified: bool) -> None:
        """Records how the playbook ended and, if it was verified, rules that describe its writes."""
        if verified or not wrote:
            self.state.ended = "verified" if verified else self.state.ended or "unchecked"
        # What an `agent` step writes may differ each time, so one run sets no bounds for it.
        fixed = not any(isinstance(step, Instruct) for step in walk(self.playbook.steps))
        if wrote and verified and fixed and self.playbook.may_write is None:
            self.state.wrote = self._rules_for(wrote)

    def _remembered(self, step: Action, frame: Frame) -> Repair | None:
        repair = self.state.repairs.get(step.id)
        if self._stands_in(step, frame) or isinstance(step, Expect) or step.id in self.state.lapsed:
            return None
        return (
            None if repair and repair.by == "handoff" and step.on_failure in ("abort", "person") else repair
        )

    def _stands_in(self, step: Action, frame: Frame) -> bool:
        """Whether the step is itself a replacement from a repair."""
        return INSERTED in step.id or frame.key(step) in self.state.stand_ins

    def _search_for(
        self, step: Action, frame: Frame, spare: Action | None = None, last: bool = False
    ) -> ControlSearch:
        return ControlSearch(
            playbook=self.playbook.name,
            print="" if spare else fingerprints(self.playbook)[step.id],
            step=step,
            values=values_for((step, spare), frame),
            spare=spare,
            last=last,
        )

    def _apply(self, repair: Repair, frame: Frame) -> Healed:
        state, run_state = self.state, self._run.state
        if not state.used and self.playbook.may_write is None:
            self._count_writes_so_far(frame)
        state.used += [repair.step.id] * (repair.step.id not in state.used)
        first, *later = repair.swaps
        for swap in (first, *(each for each in later if each.changes)):
            state.stand_ins[frame.key(swap.was)] = swap.stand_ins
        run_state.forget_failures(frame.key(first.was))
        run_state.path = "healed" if run_state.path == "playbook" else run_state.path
        return Healed()

    def _count_writes_so_far(self, frame: Frame) -> None:
        """Counts the writes sent before healing against the `times` of the rules that now apply."""
        origins = site_origins(self._run.site)
        for entry in self._run.state.ledger.binding():
            if entry.actor.round == frame.round and entry.rule is None:
                entry.rule = rule_for_route(self.state.writes, entry.write, origins)

    def _rules_for(self, wrote: Sequence[Entry]) -> tuple[WriteRule, ...]:
        origins = site_origins(self._run.site)
        sent = Counter((e.actor.round, suggest(e.write, origins), e.write.operation) for e in wrote)
        most = {
            (route, operation): n for (_, route, operation), n in sorted(sent.items(), key=lambda i: i[1])
        }
        return tuple(
            WriteRule(
                request=RequestPattern(method=route.split()[0], url=route.split()[1], operation=operation),
                times=count,
            )
            for (route, operation), count in most.items()
        )


def repair_for_match(run: RunContext, swap: Swap, result: SearchResult) -> Repair:
    """The repair for a control that a search has found."""
    return Repair(
        by="healed", run_id=run.job.run_id, cause=Code.TARGET_NOT_FOUND, swaps=(swap,), why=result.why
    )


def values_for(steps: object, frame: Frame, *also: str) -> dict[str, JsonValue]:
    """The frame's values that the steps refer to, and those named in `also`."""
    wanted = {*also, *roots(steps)}
    return {name: value for name, value in frame.values.items() if name in wanted}
