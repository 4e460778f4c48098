"""The record of every write that a run was asked to release, and of what is known about each."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from deskhand.core.base_model import Model
from deskhand.core.results import Evidence, WriteResult, WriteState
from deskhand.guardrails.writes.types import Answer, Write

_LOOP_PASSES = re.compile(r"(?:[^/]*\[\d+\]/)*$")


class Actor(Model):
    """The step that a write is attributed to."""

    step: str
    key: str
    """The step's instance: its id, inside the loop passes and `use` calls that led to it."""
    round: str = ""
    """The loop pass or `use` call that `may_write` counts in."""
    attempt: str = ""
    action: str = ""
    """Tells apart the actions of an agent, which all share one key."""
    opens: bool = False
    """The action only opened a page."""
    repeatable: bool = False
    handoff: bool = False

    @property
    def playbook_round(self) -> str:
        """The round in which its own playbook began: that of the `use` call, or "" for the run's playbook."""
        return _LOOP_PASSES.sub("", self.round, count=1)


class Entry(BaseModel):
    write: Write
    actor: Actor
    state: WriteState
    evidence: Evidence | Literal["repeated"] | None = None
    """What settled it. `repeated` means that its repeatable step was done again, so it no longer matters."""
    rule: int | None = None
    """The entry of its playbook's `may_write` that let it through."""
    marker: int | None = None
    """The number of its marker in the store, where it was accepted."""
    approved: bool = False
    """It used up a person's approval."""
    http_status: int | None = None
    location: str | None = None
    note: str | None = None
    """On an `answered` write, the site's objection."""
    unprompted: bool = False
    """No input was under way when it came, so the page may have made it by itself."""
    advice: str | None = None
    """Set where it was blocked after the job's last write without failing its step: the full refusal."""

    @property
    def may_have_landed(self) -> bool:
        return self.state in ("answered", "confirmed", "unknown")

    @property
    def counts(self) -> bool:
        """It may have changed something, so the status needs evidence for it."""
        return self.may_have_landed and not self.incidental and self.evidence != "repeated"

    @property
    def binding(self) -> bool:
        """It may have changed something, and the steps that sent it must not run again."""
        return self.counts and not self.actor.repeatable

    @property
    def incidental(self) -> bool:
        """A beacon that no rule names. A page cannot read its answer, so nothing shown rests on it."""
        return self.write.kind == "beacon" and self.rule is None

    @property
    def on_load(self) -> bool:
        """A page's script sent it as the page opened, and no rule names it."""
        return self.actor.opens and self.write.kind != "page" and self.rule is None

    @property
    def objected(self) -> bool:
        return self.state == "answered" and bool(self.note) and not (self.incidental or self.on_load)

    @property
    def in_doubt(self) -> bool:
        """No other write may go out until it is settled. A repeatable write may just be sent again."""
        return (self.state == "unknown" and not self.actor.repeatable) or self.objected

    def result(self) -> WriteResult:
        return WriteResult(
            step=self.actor.step,
            state=self.state,
            evidence=None if self.evidence == "repeated" else self.evidence,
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

    def accept(self, write: Write, actor: Actor, rule: int | None, *, approved: bool = False) -> Entry:
        """Records a write as about to leave. It is `unknown` until its answer is reported."""
        marker = self.next_marker
        return self.add(
            Entry(write=write, actor=actor, state="unknown", rule=rule, marker=marker, approved=approved)
        )

    def block(self, write: Write, actor: Actor, why: str) -> Entry:
        return self.add(Entry(write=write, actor=actor, state="blocked", note=why))

    def add(self, entry: Entry) -> Entry:
        """Adds an entry, unless the ledger has it already. Gives the one that the ledger holds."""
        write, refused = entry.write, entry.marker is None
        if refused or (entry.marker or 0) < self.next_marker:
            for known in reversed(self.entries):
                # A page that polls would otherwise fill the ledger with one refusal.
                same_refusal = refused and known.marker is None and known.note == entry.note
                if known.write.id == write.id or (same_refusal and known.write.digest == write.digest):
                    return known
        self.entries.append(entry)
        if entry.marker is not None:
            self.next_marker = max(self.next_marker, entry.marker + 1)
        if entry.approved:
            used = entry.actor.key, write.route
            self.approved = [each for each in self.approved if (each.key, each.write.route) != used]
        return entry

    def record_answers(self, answers: Iterable[Answer]) -> None:
        """An objection that comes after a check has held outranks that check."""
        news = {answer.write_id: answer for answer in answers}
        for entry in reversed(self.entries):
            if not news:
                break
            if not (answer := news.pop(entry.write.id, None)):
                continue
            outranks = entry.evidence == "check" and (answer.note or answer.state == "rejected")
            adds_nothing = entry.state == answer.state == "answered" and not answer.note
            if outranks or (entry.state in ("unknown", "answered") and not adds_nothing):
                entry.state, entry.note, entry.evidence = answer.state, answer.note, None
                entry.http_status, entry.location = answer.http_status, answer.location

    def in_state(self, *states: WriteState) -> list[Entry]:
        return [entry for entry in self.entries if entry.state in states]

    def landed_beside(self, actor: Actor) -> list[Entry]:
        """What may have landed for this step or in its round. No other write can make one a repeat."""
        key, round = actor.key, actor.round
        return [
            e for e in self.entries if (e.actor.round == round or e.actor.key == key) and e.may_have_landed
        ]

    def in_doubt(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.in_doubt]

    def binding(self, keys: Collection[str] | None = None) -> list[Entry]:
        return [e for e in self.entries if (keys is None or e.actor.key in keys) and e.binding]

    def under(self, round: str) -> list[Entry]:
        """The writes that count and that were sent in this round, or in the loops and playbooks inside it."""
        return [entry for entry in self.entries if entry.actor.key.startswith(round) and entry.counts]

    def released(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.state != "blocked"]

    def of_last_action(self) -> list[Entry]:
        """The released writes of the last action that wrote, and what pages have sent on loading since."""
        action: tuple[str, str, str] | None = None

        def belongs(entry: Entry) -> bool:
            nonlocal action
            its = entry.actor.key, entry.actor.attempt, entry.actor.action
            if action is None and not (entry.on_load or entry.incidental):
                action = its
            return action in (None, its)

        newest_first = (entry for entry in reversed(self.entries) if entry.state != "blocked")
        return list(takewhile(belongs, newest_first))[::-1]

    def awaiting_check(self) -> list[Entry]:
        """The writes that a check could still confirm, and that must not be sent again."""
        return [entry for entry in self.of_last_action() if entry.state == "answered" and entry.binding]
