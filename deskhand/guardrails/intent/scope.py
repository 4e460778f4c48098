"""Derives the scope of a job with no playbook (read, navigate, fill_form, interact) from its directive."""

import re
from typing import Literal

from deskhand.guardrails.intent import verbs
from deskhand.guardrails.intent.clauses import Clause, clauses_of

Scope = Literal["read", "navigate", "fill_form", "interact"]

_KEEP = (
    r"(?:(?:save|write|store|put|dump) (?:\S+ )*(?:to|in|into|as) (?:(?!of )\S+ ){0,3}|save the "
    r"|(?:save|write|create|make|generate|produce|build) (?:an? (?:(?!of )\S+ ){0,2})?)"
)
_FORMAT = r"(?:csv|tsv|json|\S+\.(?:csv|tsv|json|jsonl|txt|md|xlsx))"
_ENDS_IN_A_FILE = re.compile(rf"{_KEEP}{_FORMAT}(?: file)? $")
_MAY_BE_A_FILE = re.compile(
    rf"{_KEEP}(?:{_FORMAT}|files?|spreadsheet) "
    r"|(?:save|write|store) (?:(?:\S+ )*(?:to|in|into|as) …|them|the (?:results?|rows|list|totals?)) $"
)
_OF_A_DRAWING = "move|place|put|drop|mark|fill|clear|erase|turn|link|complete"


def asks_for_change(directive: str) -> bool:
    """Whether some clause is an order that is no look and no mere navigation. False if it cannot be told."""
    return any(clause.mood == "change" for clause in clauses_of(directive))


def lacks(directive: str, *, made_a_file: bool, drew: bool) -> Literal["write", "file"] | None:
    """What a job that sent no write still needs. `drew` says that it gave input to a canvas or a drawing."""
    for clause in clauses_of(directive):
        if _MAY_BE_A_FILE.match(clause.text):
            if not made_a_file:
                return "file"
        elif clause.mood == "change" and not (drew and _may_stay_in_the_page(clause)):
            return "write"
    return None


def _may_stay_in_the_page(clause: Clause) -> bool:
    """To drag or to draw may need no request. To save, to cancel or to pay does."""
    verb = clause.text.partition(" ")[0]
    on_a_record = re.fullmatch(rf"(?:re-?|un)?(?:{verbs.CHANGES}|{verbs.NOUN_LIKE})", verb)
    return not on_a_record or bool(re.fullmatch(_OF_A_DRAWING, verb))


def scope_of(directive: str) -> Scope:
    clauses = [clause for clause in clauses_of(directive) if clause.mood != "setting"]
    if any(clause.mood == "look" for clause in clauses):  # What was looked up is kept in a file of the run.
        clauses = [each for each in clauses if each.mood == "look" or not _ENDS_IN_A_FILE.match(each.text)]
    moods = [clause.mood for clause in clauses]
    if "change" in moods:
        return "interact"
    looks = "look" in moods or moods[:1] == ["move"] or directive.rstrip().endswith("?")
    return "read" if looks else "interact"
