"""The ledger: every write that a run's pages tried to send, and what is known about each."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from deskhand.core.base_model import Model
from deskhand.core.job_plans import Bound
from deskhand.core.results import Evidence, WriteResult, WriteState
from deskhand.guardrails.writes.deeds import deeds_of
from deskhand.guardrails.writes.types import Answer, Write

AGENT_KEY = "agent"
"""The step key of the agent's own actions. A playbook that the agent runs has keys such as `agent.2/7`."""
_LOOP_PASSES = re.compile(r"(?:[^/]*\[\d+\]/)*$")


class Actor(Model):
    """The step that a write is attributed to."""

    step: str
    key: str
    """Identifies one execution of the step: its id, after the loop passes and `use` calls that led to it."""
    round: str = ""
    """The loop pass or `use` call within which the `times` of `may_write` are counted."""
    attempt: str = ""
    action: str = ""
    """Tells apart the actions of an agent, which all share one key."""
    opens: bool = False
    """The action only opened a page."""
    repeatable: bool = False
    handoff: bool = False
    by: str | None = None
    """The person who had taken over the browser."""

    @property
    def playbook_round(self) -> str:
        """The round in which the step's playbook began: that of its `use` call, or "" at the top."""
        return _LOOP_PASSES.sub("", self.round, count=1)

    @property
    def sender(self) -> str | None:
        """AGENT_KEY for the agent itself, `agent.2` for a playbook that it runs, and otherwise None."""
        return self.key.partition("/")[0] if self.key.startswith(AGENT_KEY) else None


class Entry(BaseModel):
    """One write in the ledger, with the step that caused it and its current state."""

    write: Write
    actor: Actor
    state: WriteState
    evidence: Evidence | Literal["repeated"] | None = None
    """What settled the write. `repeated` means that its repeatable step ran again, which superseded it."""
    rule: int | None = None
    """The index of the `may_write` rule that allowed the write."""
    marker: int | None = None
    """The number of the write's marker in the store. None if the write was not accepted."""
    approved: bool = False
    """The write used up a person's approval."""
    http_status: int | None = None
    location: str | None = None
    note: str | None = None
    """On an `answered` write, the site's objection."""
    retried_after_401: bool = False
    unprompted: bool = False
    """No input was under way when the write came, so the page may have sent it by itself."""
    advice: str | None = None
    """The full refusal, if the write was blocked after the job's last write without failing its step."""
    bound: Bound | None = None
    """For a write of the agent's own, what ties it to the plan."""
    unlisted: Literal["failed", "passed", "allowed", "late"] | None = None
    """In a dry run, set if no rule covers the request.

    It has `failed` its step, or was `passed` although a run would fail there. A run would have `allowed` it
    for want of `may_write`, or it came too `late` to tell, after the held write.
    """
    by_action: bool = False
    """For an `unlisted` request: a step's input seems to have set it off."""

    @property
    def may_have_landed(self) -> bool:
        return self.state in ("answered", "confirmed", "unknown")

    @property
    def counts(self) -> bool:
        """Whether the write may have changed something, so that the run's status needs evidence for it."""
        return self.may_have_landed and not self.incidental and self.evidence != "repeated"

    @property
    def binding(self) -> bool:
        """Whether the write may have changed something, and the step that sent it must not run again."""
        return self.counts and not self.actor.repeatable

    @property
    def incidental(self) -> bool:
        """Whether this is a beacon that no rule names. A page cannot read the answer to a beacon."""
        return self.write.kind == "beacon" and self.rule is None

    @property
    def on_load(self) -> bool:
        """Whether a script sent the write while the page was opening, and no rule names it."""
        return self.actor.opens and self.write.kind != "page" and self.rule is None

    @property
    def objected(self) -> bool:
        """Whether the site accepted the request but objected to it, in the body or on the page."""
        return self.state == "answered" and bool(self.note) and not (self.incidental or self.on_load)

    @property
    def in_doubt(self) -> bool:
        """Whether the write must be settled before any other write may go out.

        An unknown write of a repeatable step is not in doubt, since it can be sent again.
        """
        return (self.state == "unknown" and not self.actor.repeatable) or self.objected

    def result(self) -> WriteResult:
        return WriteResult(
            step=self.actor.step,
            state=self.state,
            evidence=None if self.evidence == "repeated" else self.evidence,
            http_status=self.http_status,
            note=self.note,
            by=self.actor.by,
            retried_after_401=self.retried_after_401,
            bound=self.bound,
            **self.write.model_dump(include={"method", "url", "operation", "fields"}),
        )


class Approved(Model):
    """A write that a person has approved for the step with this key."""

    key: str
    write: Write
    ignoring: tuple[str, ...] = ()


class _Index:
    """The positions of a ledger's entries, so that a step's lookups take no longer in a long ledger."""

    def __init__(self) -> None:
        self.size = 0
        self.by_id: dict[str, int] = {}
        self.by_key: defaultdict[str, list[int]] = defaultdict(list)
        self.by_round: defaultdict[str, list[int]] = defaultdict(list)
        self.by_prefix: defaultdict[str, list[int]] = defaultdict(list)
        """By each loop pass and `use` call that encloses the entry's step."""
        self.by_marker: defaultdict[int, list[int]] = defaultdict(list)
        self.markers_end = 0
        self.refusals: dict[tuple[str | None, str], int] = {}
        """The latest entry that was not accepted, by its note and its write's digest."""
        self.unsettled: set[int] = set()
        """Every entry that is unknown or in doubt, and perhaps some that have been settled since."""

    def add(self, entry: Entry) -> None:
        at, key = self.size, entry.actor.key
        self.size += 1
        self.by_id[entry.write.id] = at
        self.by_key[key].append(at)
        self.by_round[entry.actor.round].append(at)
        for slash in re.finditer("/", key):
            self.by_prefix[key[: slash.end()]].append(at)
        self.by_marker[entry.marker or 0].append(at)
        self.markers_end = max(self.markers_end, (entry.marker or 0) + 1)
        if entry.marker is None:
            self.refusals[entry.note, entry.write.digest] = at
        self.unsettled.add(at)


class Ledger(BaseModel):
    """All the writes of one run, oldest first."""

    entries: list[Entry] = []
    """Append to it freely, but use `remove` to take an entry out, and `cast_doubt` to make one unknown."""
    approved: list[Approved] = []
    """Writes that a person has approved, and that have not gone out yet."""
    next_marker: int = 0

    @cached_property
    def _index_so_far(self) -> _Index:
        return _Index()

    @property
    def _index(self) -> _Index:
        index = self._index_so_far
        for entry in self.entries[index.size :]:
            index.add(entry)
        return index

    def _at(self, *positions: Iterable[int]) -> list[Entry]:
        return [self.entries[at] for at in sorted(set().union(*positions))]

    def accept(self, write: Write, actor: Actor, rule: int | None, *, approved: bool = False) -> Entry:
        """Records a write that is about to be sent. Its state is `unknown` until its answer is recorded."""
        marker = self.next_marker
        return self.add(
            Entry(write=write, actor=actor, state="unknown", rule=rule, marker=marker, approved=approved)
        )

    def block(self, write: Write, actor: Actor, why: str) -> Entry:
        return self.add(Entry(write=write, actor=actor, state="blocked", note=why))

    def add(self, entry: Entry) -> Entry:
        """Adds an entry, unless the ledger has it already. Returns the entry that the ledger holds."""
        write, refused, index = entry.write, entry.marker is None, self._index
        if refused or (entry.marker or 0) < self.next_marker:
            # A page that polls would otherwise fill the ledger with one refusal.
            same_refusal = index.refusals.get((entry.note, write.digest), -1) if refused else -1
            if (known := max(index.by_id.get(write.id, -1), same_refusal)) >= 0:
                return self.entries[known]
        self.entries.append(entry)
        if entry.marker is not None:
            self.next_marker = max(self.next_marker, entry.marker + 1)
        if entry.approved:
            used = entry.actor.key, write.route
            self.approved = [each for each in self.approved if (each.key, each.write.route) != used]
        return entry

    def remove(self, write: Write) -> None:
        self.entries = [entry for entry in self.entries if entry.write.id != write.id]
        self.__dict__.pop("_index_so_far", None)

    def cast_doubt(self, entry: Entry) -> None:
        """Withdraws the evidence for one of the ledger's entries."""
        entry.state, entry.evidence = "unknown", None
        self._index.unsettled.update(self._index.by_key[entry.actor.key])

    def record_answers(self, answers: Iterable[Answer]) -> None:
        """Updates the entries from their answers. A late objection outranks a check that has passed."""
        index = self._index
        for answer in {answer.write_id: answer for answer in answers}.values():
            if (at := index.by_id.get(answer.write_id)) is None:
                continue
            entry = self.entries[at]
            index.unsettled.add(at)
            outranks = entry.evidence == "check" and (answer.note or answer.state == "rejected")
            adds_nothing = entry.state == answer.state == "answered" and not answer.note
            if outranks or (entry.state in ("unknown", "answered") and not adds_nothing):
                entry.state, entry.note, entry.evidence = answer.state, answer.note, None
                entry.http_status, entry.location = answer.http_status, answer.location
                entry.retried_after_401 |= answer.retried_after_401

    def in_state(self, *states: WriteState) -> list[Entry]:
        return [entry for entry in self.entries if entry.state in states]

    def landed_beside(self, actor: Actor) -> list[Entry]:
        """Returns the writes that may have landed for the actor's step or in the actor's round."""
        return [entry for entry in self.beside(actor) if entry.may_have_landed]

    def beside(self, *actors: Actor, with_doubts: bool = False) -> list[Entry]:
        """Returns the entries of the actors' steps and rounds, and optionally all that are in doubt."""
        index = self._index
        return self._at(
            *(index.by_key.get(actor.key, ()) for actor in actors),
            *(index.by_round.get(actor.round, ()) for actor in actors),
            (at for at in self._unsettled() if with_doubts and self.entries[at].in_doubt),
        )

    def since(self, marker: int) -> list[Entry]:
        """Returns the entries with this marker or a later one. An entry with no marker counts as 0."""
        index = self._index
        return self._at(*(index.by_marker.get(each, ()) for each in range(marker, index.markers_end)))

    def _unsettled(self) -> set[int]:
        index, entries = self._index, self.entries
        index.unsettled = {
            at for at in index.unsettled if entries[at].state == "unknown" or entries[at].objected
        }
        return index.unsettled

    def unknown(self) -> list[Entry]:
        return [entry for entry in self._at(self._unsettled()) if entry.state == "unknown"]

    @property
    def has_passed_a_request(self) -> bool:
        """Whether a dry run has gone on past a request at which a run fails. Its pages may lack data."""
        return any(entry.unlisted == "passed" for entry in self.entries)

    def in_doubt(self) -> list[Entry]:
        return [entry for entry in self._at(self._unsettled()) if entry.in_doubt]

    def binding(self, keys: Collection[str] | None = None) -> list[Entry]:
        """Returns the writes whose steps must not run again, optionally only those of these step keys."""
        entries = self.entries if keys is None else self._at(*(self._index.by_key.get(k, ()) for k in keys))
        return [entry for entry in entries if entry.binding]

    def last_binding(self) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.binding), None)

    def under(self, round: str) -> list[Entry]:
        """Returns the writes that need evidence in this round, including its inner loops and playbooks."""
        entries = self._at(self._index.by_prefix.get(round, ())) if round.endswith("/") else self.entries
        return [entry for entry in entries if entry.actor.key.startswith(round) and entry.counts]

    def released(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.state != "blocked"]

    @property
    def has_released(self) -> bool:
        return any(entry.state != "blocked" for entry in reversed(self.entries))

    def of_last_action(self) -> list[Entry]:
        """Returns the released writes of the last action that wrote, and later writes of page loads."""
        action: tuple[str, str, str] | None = None

        def belongs(entry: Entry) -> bool:
            nonlocal action
            its_action = entry.actor.key, entry.actor.attempt, entry.actor.action
            if action is None and not (entry.on_load or entry.incidental):
                action = its_action
            return action in (None, its_action)

        newest_first = (entry for entry in reversed(self.entries) if entry.state != "blocked")
        return list(takewhile(belongs, newest_first))[::-1]

    def awaiting_check(self) -> list[Entry]:
        """Returns the writes that a check could still confirm, and that must not be sent again."""
        return [entry for entry in self.of_last_action() if entry.state == "answered" and entry.binding]


def intended_writes(ledger: Ledger) -> list[Entry]:
    """Returns the binding writes that an action caused, without logins and the page's own pings.

    A ping can happen to come during a click. It is recognised by a similar write that came with no input.
    """
    pings = _pings(ledger)
    return [
        entry
        for entry in ledger.binding()
        if entry.rule is not None or not (_shape(entry.write) in pings or _is_a_login(entry.write))
    ]


def is_ping(write: Write, ledger: Ledger) -> bool:
    """Whether the page has sent such a write before, with no input."""
    return _shape(write) in _pings(ledger)


def _pings(ledger: Ledger) -> set[object]:
    return {_shape(entry.write) for entry in ledger.entries if entry.unprompted}


def _is_a_login(write: Write) -> bool:
    return "${secret." in str(write.fields) and "account" not in deeds_of(write)


def _shape(write: Write) -> object:
    return write.route, write.kind, frozenset(write.fields)
