"""The rules of evidence: which writes a check or a `done_when` confirms. See docs/reference/writes.md."""

from collections.abc import Sequence
from typing import Literal

from deskhand.core.base_model import Model
from deskhand.guardrails.writes.ledger import Entry, Ledger
from deskhand.runs.journal import Journal

Verdict = Literal["holds", "fails", "cannot_tell", "missing", "broken"]
"""`missing` is a look that cannot tell because its page does not exist. A `broken` one can never hold."""


class Look(Model):
    """What a `done_when` said at one point of a run."""

    verdict: Verdict
    before: int
    """The marker of the next write. All writes with a lower marker had gone out."""
    ahead: bool = True
    """It was made ahead of a step that might write, and not to prove the steps before it."""


def came_to_hold(looks: Sequence[Look]) -> bool:
    """Whether a `done_when` holds, after it had failed or found no page for its record."""
    return any(look.verdict in ("fails", "missing") for look in looks) and looks[-1].verdict == "holds"


def confirmed_by_check(ledger: Ledger, round: str) -> list[Entry]:
    """A check confirms the last action that wrote, if that was in the check's own round or inside it."""
    return [
        entry
        for entry in ledger.of_last_action()
        if entry.state == "answered" and not entry.objected and entry.actor.round.startswith(round)
    ]


def confirmed_by_done_when(writes: Sequence[Entry], looks: Sequence[Look]) -> list[Entry]:
    """Those that were answered with no objection, unless it may have held before they were sent."""
    return [
        entry
        for entry in writes
        if (entry.evidence == "check" or (entry.state == "answered" and not entry.objected))
        and not _may_have_held_before(entry, looks)
    ]


def _may_have_held_before(entry: Entry, looks: Sequence[Look]) -> bool:
    earlier = [look.verdict for look in looks if look.before <= (entry.marker or 0)]
    told = [verdict for verdict in earlier if verdict != "cannot_tell"]
    return told[-1] == "holds" if told else bool(earlier)


def held_from_the_start(looks: Sequence[Look], writes: Sequence[Entry], ledger: Ledger) -> bool:
    """Whether a `done_when` held before the first of the `writes` that it speaks of."""
    first = min((entry.marker or 0 for entry in writes), default=ledger.next_marker)
    earlier = [look for look in looks if look.before <= first and look.ahead]
    return bool(earlier) and earlier[-1].verdict == "holds"


def why_it_cannot_settle(doubted: Sequence[Entry], looks: Sequence[Look], ledger: Ledger) -> str | None:
    """A `done_when` settles a write in doubt only if it was seen to fail after the write before that one."""
    first = doubted[0].marker or 0
    earlier = [look for look in looks if look.before <= first]
    if any(look.verdict == "holds" for look in earlier[-1:]):
        return "done_when held before this write was sent, so it proves nothing about it."
    # A look that waited in vain for an earlier write says nothing, since that write may have shown since.
    failed = [look.before for look in earlier if look.verdict == "fails" and look.ahead]
    if not failed:
        return "done_when was not seen to fail before this write, so it proves nothing about it."
    between = [e for e in ledger.since(failed[-1]) if e.marker is not None and e.marker < first]
    if any(entry.counts for entry in between) or sum(entry.in_doubt for entry in doubted) > 1:
        return (
            "done_when may hold because of another write, so it cannot confirm this one. "
            "Give each step that writes its own done_when."
        )
    return None


def is_verified(ledger: Ledger, journal: Journal, round: str = "") -> bool:
    """Checks confirmed every write. With no write, a check held after the last input."""
    if writes := ledger.under(round):
        return all(entry.evidence in ("check", "done_when") for entry in writes)
    for mark in journal.newest_first():
        if mark.checked or mark.kind in ("open", "enter", "act"):
            return mark.checked
    return False


def entered_in_vain(journal: Journal) -> bool:
    """Whether values were entered, and then nothing was sent, loaded, read or checked."""
    for mark in journal.newest_first():
        if mark.checked or mark.loaded or mark.kind in ("open", "read", "settled"):
            return False
        if mark.kind == "enter":
            return True
    return False
