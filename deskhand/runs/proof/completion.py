"""The steps have ended without a failure. These are the cases in which that is still no success."""

import re

from deskhand.core.errors import Code, Error
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.rulings import DROPPED, NO_FORM
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Download, ForEach, Step, Use, When
from deskhand.playbooks.values import stored_names, walk
from deskhand.runs.journal import UNFINISHED
from deskhand.runs.proof.evidence import entered_in_vain, is_verified
from deskhand.runs.state import RunState
from deskhand.runs.steps import gives_input
from deskhand.runs.walk import Frame

_PASS_NUMBERS = re.compile(r"\[\d+\]")


def unsent_rules(playbook: Playbook, state: RunState, top: str, round: str) -> list[str]:
    """The entries of `may_write` under which nothing has landed, for a step that runs in `round`.

    What another pass of the same loop has sent does not count, and nor do the rules of a used playbook.
    """
    loop = _PASS_NUMBERS.sub("", round)
    used = {
        entry.rule
        for entry in state.ledger.under(top)
        if entry.actor.playbook_round == top
        and (entry.actor.round == round or _PASS_NUMBERS.sub("", entry.actor.round) != loop)
    }
    rules = enumerate(playbook.may_write or ())
    return [f"{rule.request.method} {rule.request.url}" for index, rule in rules if index not in used]


def left_undone(playbook: Playbook, state: RunState, top: str) -> dict[str, str]:
    """By step, a write that the job may still need, where a person has settled a step that was cut short."""
    own = [entry for entry in state.ledger.under(top) if entry.actor.playbook_round == top]
    found = ((e.actor.key, _lacking(playbook, state, top, e)) for e in own if e.evidence == "person")
    return {key: lack for key, lack in found if lack}


def _lacking(playbook: Playbook, state: RunState, top: str, entry: Entry) -> str | None:
    for each in _not_through(state, entry.actor.key):
        return f"{each.write.method} {each.write.url} did not go through"
    # A page sends nothing after a form, so with branches the other rules may be for other cases.
    branches = any(isinstance(step, When | ForEach) for step in walk(playbook.steps))
    if not (branches and entry.write.kind == "page"):
        for rule in unsent_rules(playbook, state, top, entry.actor.round):
            return f"{rule} was never sent"
    for key, mark in state.journal.marks.items() if entry.actor.handoff else ():
        if mark.skipped == UNFINISHED and key.startswith(entry.actor.round):
            return f"step {key} {mark.skipped}"
    return None


def _not_through(state: RunState, key: str) -> list[Entry]:
    """The step's writes that were blocked or rejected, and that did not land on a later try."""
    its = [entry for entry in state.ledger.entries if entry.actor.key == key and entry.actor.attempt]
    its = [entry for entry in its if entry.note != DROPPED]
    landed = {entry.write.route for entry in its if entry.may_have_landed}
    return [e for e in its if e.write.route not in landed and not (e.incidental or e.on_load or e.advice)]


def why_no_success(playbook: Playbook, state: RunState, top: Frame) -> Error | None:
    round, wrote = top.round, state.ledger.under(top.round)
    if f"{round}proved" in state.journal:
        return None
    if (again := state.to_send_again) and again.startswith(round):
        return _not_proven("The write that did not land came from no step, so it could not be sent again.")
    if any(entry.state == "answered" for entry in wrote):
        for entry in (e for e in state.ledger.entries if e.advice and e.actor.key.startswith(round)):
            blocked = (
                f"Blocked {entry.write.method} {entry.write.url}, and no check shows that the job is done"
            )
            return Error(code=Code.WRITE_BLOCKED, message=f"{blocked}: {entry.advice}")
    if not wrote and (error := _why_nothing_was_written(playbook, state, round)):
        return error
    if not top.used and entered_in_vain(state.journal):  # The playbook that uses this one may save them.
        return _not_proven(
            "Values were entered, and then nothing was sent, loaded, read or checked. "
            "Add the step that saves them, or an expect for what they should bring about."
        )
    return None


def _why_nothing_was_written(playbook: Playbook, state: RunState, top: str) -> Error | None:
    verified = is_verified(state.ledger, state.journal, top)
    if any(entry.note == NO_FORM and entry.actor.key.startswith(top) for entry in state.ledger.entries):
        return _not_proven(
            "No form was sent, and form_only dropped a script's request. If that is the job, remove it."
        )
    branches = any(isinstance(step, When | ForEach | Use) for step in playbook.steps)
    helped = f"{top}helped" in state.journal
    # A page may show success for a request that was dropped.
    dropped = any(entry.note == DROPPED and entry.actor.key.startswith(top) for entry in state.ledger.entries)
    if playbook.may_write and not branches and (helped or dropped or not verified):
        return _not_proven("The steps ended, but no write of may_write was sent.")
    # A job that only reads ends with what it reads. Input after that is meant to change something.
    last = [step for step in walk(playbook.steps) if gives_input(step) or _fetches(step)][-1:]
    if helped and not verified and (playbook.may_write or not any(map(_fetches, last))):
        return _not_proven("A step needed help, and no write or check shows that the job is done.")
    return None


def _fetches(step: Step) -> bool:
    return isinstance(step, Download) or bool(stored_names([step]))


def _not_proven(message: str) -> Error:
    return Error(code=Code.NOT_PROVEN, message=message)
