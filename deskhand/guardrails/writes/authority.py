"""Ruling on the writes of one attempt, beside the browser, from what the run knew when the attempt began."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.core.base_model import Model
from deskhand.guardrails.writes.attribution import BY_HAND, repeated
from deskhand.guardrails.writes.ledger import Actor, Entry, Ledger
from deskhand.guardrails.writes.permit import Allow, NeedsApproval, Permit, Preview, Refuse, judge
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.steps import Approval

ENDING = "the run is ending"


class Permission(Model):
    """The step that a write is attributed to, and the rules that authorize it."""

    actor: Actor
    permit: Permit


class Authority(Model):
    """All that a worker needs to rule on the writes of one attempt."""

    current: Permission
    previous: Permission | None = None
    """That of the page's last action. A write that comes before this attempt acts is attributed to it."""
    ledger: Ledger
    """Only the entries that can bear on a ruling."""
    ending: bool = False
    """The run was stopped, and is only checking what it has written. No write may go out."""

    @classmethod
    def of(
        cls, current: Permission, previous: Permission | None, ledger: Ledger, *, ending: bool
    ) -> "Authority":
        actors = [each.actor for each in (current, previous) if each]
        keys, rounds = {actor.key for actor in actors}, {actor.round for actor in actors}
        # An agent's writes are compared with all others of the run.
        everything = any(actor.handoff or actor.key.startswith(BY_HAND) for actor in actors)
        bearing = [
            entry.model_copy()
            for entry in ledger.entries
            if everything or entry.actor.round in rounds or entry.actor.key in keys or entry.in_doubt
            if entry.may_have_landed
        ]
        excerpt = Ledger(entries=bearing, approved=[*ledger.approved], next_marker=ledger.next_marker)
        return cls(current=current, previous=previous, ledger=excerpt, ending=ending)


class HeldWrite(Model):
    """A write that was held back for a person, or with no `approval` for a dry run."""

    entry: Entry
    approval: Approval | None


@dataclass(frozen=True)
class Refusal:
    why: str
    fails_step: bool
    halts: bool = False
    """The run takes over from here: for an approval, a dry run or a stop."""


class Rulings:
    """The rulings of one attempt. The run records them as they are, and never works them out again."""

    def __init__(self, authority: Authority) -> None:
        self._current, self._previous = authority.current, authority.previous
        self._permitted = authority.current
        self._unreported: list[Entry] = []
        self.ledger = authority.ledger
        self._ending = authority.ending
        self.held: HeldWrite | None = None

    def begin_action(self, action: str, *, opens: bool) -> None:
        """An agent does many actions in one attempt."""
        actor = self._permitted.actor.model_copy(update={"action": action, "opens": opens})
        self._current = self._permitted.model_copy(update={"actor": actor})

    def end_action(self, answers: Iterable[Answer], *, acted: bool) -> None:
        self.ledger.record_answers(answers)
        if acted:
            self._previous = self._current

    def rule(self, write: Write, *, late: bool) -> Entry | Refusal:
        """An entry that is returned may go out, once its marker is in the store."""
        permission = (late and self._previous) or self._current
        actor, ledger = permission.actor, self.ledger
        if self._ending or self.held:
            why = ENDING if self._ending else "an earlier write is held back"
            self._note(ledger.block(write, actor, why))
            return Refusal(why, fails_step=write.kind != "beacon", halts=True)
        match repeated(write, actor, ledger) or judge(write, actor, ledger, permission.permit):
            case Allow(rule, approved):
                entry = self._note(ledger.accept(write, actor, rule, approved=bool(approved)))
                entry.unprompted = late or entry.on_load
                return entry
            case Refuse(why, fails_step, after_the_job):
                entry = self._note(ledger.block(write, actor, why.partition("\n")[0]))
                entry.advice = why if after_the_job else None
                return Refusal(why, fails_step)
            case NeedsApproval(approval):
                return self._hold(write, actor, "held back for approval", approval)
            case Preview():
                return self._hold(write, actor, "held back by the dry run", None)

    def withdraw(self, entry: Entry, why: str) -> Refusal:
        """The marker of this accepted write could not be stored, so neither it nor a later one is sent."""
        entry.state, entry.marker, entry.note, entry.approved = "blocked", None, why, False
        self._ending = True
        return Refusal(why, fails_step=True, halts=True)

    def report(self) -> tuple[Entry, ...]:
        """The entries that were made since the last report."""
        entries, self._unreported = self._unreported, []
        return tuple(entry.model_copy() for entry in entries)

    def _hold(self, write: Write, actor: Actor, why: str, approval: Approval | None) -> Refusal:
        self.held = HeldWrite(entry=self._note(self.ledger.block(write, actor, why)), approval=approval)
        return Refusal(why, fails_step=True, halts=True)

    def _note(self, entry: Entry) -> Entry:
        if not any(entry is each for each in self._unreported):
            self._unreported.append(entry)
        return entry
