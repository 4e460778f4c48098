"""Whose write is whose, in a job with no playbook: the agent's, a playbook's that it ran, or the page's."""

import re
from collections.abc import Iterable

from deskhand.core.results import ActionResult
from deskhand.guardrails.intent.deeds import deeds_of
from deskhand.guardrails.writes.ledger import Actor, Entry, Ledger
from deskhand.guardrails.writes.permit import Refuse
from deskhand.guardrails.writes.types import Write

BY_HAND = "agent"
"""The key of the agent's own actions. A playbook that it runs has keys such as `agent.2/7`."""
# The page's own words come only after a quotation mark.
_ON_A_DRAWING = re.compile(r'(?!move|scroll)[^"]* on (?:canvas|drawing)\b')


def meant(ledger: Ledger) -> list[Entry]:
    """The writes that an action set off. A ping that falls into a click is known by its like elsewhere."""
    own = {_shape(entry.write) for entry in ledger.entries if entry.unprompted}
    return [
        entry
        for entry in ledger.binding()
        if entry.rule is not None or not (_shape(entry.write) in own or _is_a_login(entry.write))
    ]


def only_drew(actions: Iterable[ActionResult], ledger: Ledger) -> bool:
    """Whether it worked a canvas or a drawing that tried no write, so that the work lives in the page."""
    drew = any(each.outcome == "ok" and _ON_A_DRAWING.match(each.action) for each in actions)
    return drew and all(entry.incidental for entry in ledger.entries)


def _is_a_login(write: Write) -> bool:
    return "${secret." in str(write.fields) and "account" not in deeds_of(write)


def repeated(write: Write, actor: Actor, ledger: Ledger) -> Refuse | None:
    """The agent and the playbooks that it runs count their writes apart, so none may do another's again."""
    if not (party := _party(actor)):
        return None
    deliberate = meant(ledger)
    # A playbook's late save looks like a ping. A ping that is refused must not fail an action, though.
    for entry in (*deliberate, *(ledger.binding() if party == BY_HAND else ())):
        other = _party(entry.actor)
        if other == party or entry.write.route != write.route:
            continue
        # Playbooks take one route for many records. By hand, no one can tell which record is meant.
        if BY_HAND in (party, other) or entry.write.digest == write.digest:
            why = f"step {entry.actor.step} has sent such a request already"
            return Refuse(why, fails_step=entry in deliberate and write.kind != "beacon")
    return None


def _party(actor: Actor) -> str | None:
    return actor.key.partition("/")[0] if actor.key.startswith(BY_HAND) else None


def _shape(write: Write) -> object:
    return write.route, write.kind, frozenset(write.fields)
