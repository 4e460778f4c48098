"""What a job with no playbook may do, decided from its directive before any page is seen."""

from typing import Literal

from deskhand.guardrails.clauses import clauses_of

Scope = Literal["read", "navigate", "fill_form", "interact"]


def asks_for_change(directive: str) -> bool:
    """Whether some clause is an order that is no look and no mere navigation. False if it cannot be told."""
    return any(clause.mood == "change" for clause in clauses_of(directive))


def scope_of(directive: str) -> Scope:
    moods = [clause.mood for clause in clauses_of(directive) if clause.mood != "setting"]
    if "change" in moods:
        return "interact"
    looks = "look" in moods or moods[:1] == ["move"] or directive.rstrip().endswith("?")
    return "read" if looks else "interact"
