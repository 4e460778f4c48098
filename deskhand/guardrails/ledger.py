"""The record of every write that a run was asked to release."""

from collections.abc import Collection, Iterable

from pydantic import BaseModel

from deskhand.guardrails.writes import Answer, Write
from deskhand.model import Model
from deskhand.results import WriteResult, WriteState


class Actor(Model):
    """The step on whose account a write goes out."""

    step: str
    key: str
    """The step's instance: its id, inside the loop passes and `use` calls that led to it."""
    round: str = ""
    """The loop pass or `use` call that `may_write` counts in."""
    attempt: str = ""
    repeatable: bool = False
    handoff: bool = False


class Entry(BaseModel):
    write: Write
    actor: Actor
    state: WriteState
    rule: int | None = None
    """The entry of `may_write` that let it through."""
    marker: int | None = None
    """The number of its marker in the store, where it was accepted."""
    http_status: int | None = None
    location: str | None = None
    note: str | None = None
    unprompted: bool = False
    """No input was under way when it came, so the page may have made it by itself."""

    @property
    def may_have_landed(self) -> bool:
        return self.state in ("answered", "confirmed", "unknown")

    @property
    def binding(self) -> bool:
        """It may have changed something, and the steps that sent it must not run again."""
        return self.may_have_landed and not self.actor.repeatable and not self.incidental

    @property
    def incidental(self) -> bool:
        """A beacon that no rule names. A page cannot read its answer, so nothing shown rests on it."""
        return self.write.kind == "beacon" and self.rule is None

    def result(self) -> WriteResult:
        return WriteResult(
            step=self.actor.step,
            state=self.state,
            http_status=self.http_status,
            note=self.note,
            **self.write.model_dump(include={"method", "url", "operation", "fields"}),
        )


class Approved(Model):
    key: str
    write: Write
    ignoring: tuple[str, ...] = ()


class Ledger(BaseModel):
    entries: list[Entry] = []
    approved: list[Approved] = []
    """Writes that a person has approved, and that have not gone out yet."""
    next_marker: int = 0

    def accept(self, write: Write, actor: Actor, rule: int | None) -> Entry:
        """Records a write as about to leave. It is `unknown` until its answer is reported."""
        entry = Entry(write=write, actor=actor, state="unknown", rule=rule, marker=self.next_marker)
        self.next_marker += 1
        self.entries.append(entry)
        return entry

    def block(self, write: Write, actor: Actor, why: str) -> Entry:
        for entry in self.in_state("blocked"):
            # A page that polls would otherwise fill the ledger with one refusal.
            if (entry.write.digest, entry.note) == (write.digest, why):
                return entry
        self.entries.append(Entry(write=write, actor=actor, state="blocked", note=why))
        return self.entries[-1]

    def settle(self, answers: Iterable[Answer]) -> None:
        news = {answer.write_id: answer for answer in answers}
        for entry in reversed(self.entries):
            if not news:
                break
            if (answer := news.pop(entry.write.id, None)) and entry.state in ("unknown", "answered"):
                entry.state, entry.note = answer.state, answer.note
                entry.http_status, entry.location = answer.http_status, answer.location

    def confirm(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            entry.state = "confirmed"

    def supersede(self, key: str) -> None:
        """A repeatable step has now gone through, so it no longer matters whether its first try did."""
        for entry in self.in_state("unknown"):
            if entry.actor.key == key and entry.actor.repeatable:
                entry.state, entry.note = "confirmed", "it got no clear answer, and its step was repeated"

    def in_state(self, *states: WriteState) -> list[Entry]:
        return [entry for entry in self.entries if entry.state in states]

    def landed_beside(self, actor: Actor) -> list[Entry]:
        """What may have landed for this step or in its round. No other write can make one a repeat."""
        key, round = actor.key, actor.round
        return [
            e for e in self.entries if (e.actor.round == round or e.actor.key == key) and e.may_have_landed
        ]

    def objected(self) -> list[Entry]:
        """The last step's writes that the site seemed to say no to, and that no check has confirmed."""
        found = [entry for entry in self.unconfirmed() if entry.note]
        return [entry for entry in found if entry.actor.key == found[-1].actor.key]

    def unknown(self) -> list[Entry]:
        return [entry for entry in self.in_state("unknown") if not entry.actor.repeatable]

    def unconfirmed(self) -> list[Entry]:
        return [entry for entry in self.in_state("answered") if entry.binding]

    def binding(self, keys: Collection[str] | None = None) -> list[Entry]:
        return [e for e in self.entries if e.binding and (keys is None or e.actor.key in keys)]

    def released(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.state != "blocked"]

    def in_doubt(self) -> list[Entry]:
        """The writes that a review is about: those with no answer, or else the last step's."""
        if unknown := self.in_state("unknown"):
            last = unknown[-1].actor.key
            return self.unknown() or [entry for entry in unknown if entry.actor.key == last]
        landed = self.unconfirmed() or self.binding() or self.in_state("answered", "confirmed")
        return [entry for entry in landed if entry.actor.key == landed[-1].actor.key]
