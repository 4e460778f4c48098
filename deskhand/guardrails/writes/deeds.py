"""Recognises risky deeds (delete, pay, send and others) in a request or a control, by English words.

A deed that is recognised needs the plan's leave. A write in which none is recognised is not safe for that:
see binding.py.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import unquote, urlsplit

from deskhand.core.job_plans import Deed
from deskhand.guardrails.writes.types import Write

MOVES_MONEY: frozenset[Deed] = frozenset({"pay", "refund", "transfer"})

_SIGN_OUT = "(?:log|sign) ?(?:me )?(?:out|off)"
_VERBS: dict[Deed, str] = {
    "delete": "delete|remove|destroy|erase|purge|trash|wipe",
    "pay": "pay|charge|purchase|buy|checkout|check out|payout",
    "send": "send|resend",
    "transfer": "transfer|withdraw|wire",
    "refund": "refund|reimburse",
    "sign_out": _SIGN_OUT,
}
_THINGS: dict[Deed, str] = {
    "delete": "deletion|removal",
    "pay": "payment|payout|charge|purchase",
    "transfer": "transfer|withdrawal",
    "refund": "refund|reimbursement",
}
_PLACES: dict[Deed, str] = {
    "billing": "billing(?! address)|payment methods?|(?:upgrade|change|cancel|manage) (?:plan|subscription)",
    "account": "account settings|(?:my|your|close|manage) account|(?:change|reset|set) password"
    "|password (?:change|reset)|security settings|api (?:keys?|tokens?)|two factor",
}
_MAKES = (
    "make|create|add|issue|give|record|process|send|start|initiate|submit|schedule|do|grant|enter|confirm"
)
_COMMANDS = re.compile(
    r"(?:.* )?(?:action|op|operation|cmd|command|intent|do|method|task|event|submit|commit)"
)
_HARMLESS = r"(?!.*\b(?:filters?|search|columns?|history|log(?! o)|settings)\b)"
_LEADS = r"(?:(?:yes|permanently|confirm|bulk|move to) |.* and )*"


def words_of(name: str) -> str:
    """`refundCreate` and `refund_create` both give `refund create`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:500]))).lower()


def is_command(field: str) -> bool:
    """Whether a field with this name says what a request does, and is no value of a record."""
    return bool(re.fullmatch(r"(?:bulk |batch )?(?:action|op|operation|cmd|command|intent)", words_of(field)))


def control_pattern(deed: Deed) -> str:
    """The names of the controls that do this, in `words_of` form. JavaScript reads the pattern too."""
    if deed in _PLACES:
        return rf"^(?:{_PLACES[deed]})\b"
    made = f"|(?:{_MAKES}|complete) (?:a )?(?:{_THINGS[deed]})" if deed in _THINGS else ""
    return rf"^{_HARMLESS}{_LEADS}(?:{_VERBS[deed]}{made}{'|place order' * (deed == 'pay')})\b"


def deeds_of_controls(names: Iterable[str]) -> set[Deed]:
    deeds: list[Deed] = [*_VERBS, *_PLACES]
    return {deed for name in names for deed in deeds if re.search(control_pattern(deed), words_of(name))}


def deeds_of(write: Write) -> set[Deed]:
    """What a write does, by its method, path, operation and fields, and the control that set it off."""
    found = deeds_of_controls(write.cause.controls if write.cause else ())
    found |= named_in(write.operation or "") | deeds_in_fields(write.fields)
    if write.method == "DELETE":
        found.add("delete")
    # What comes earlier in a path says where a record is kept, not what is done to it.
    *before, last = ["", *segments_of(write.url)]
    if is_id(last) and not any(re.fullmatch(f"{thing}s?", before[-1]) for thing in _things()):
        last = before.pop()
    elif last in ("add", "new", "create"):
        last = f"{before.pop()} {last}"
    tail = f"{before[-1] if before else ''} {last}"
    places = {deed for deed, names in _PLACES.items() if re.search(rf"\b(?:{names})\b", tail)}
    lists = any(re.fullmatch(f"{thing}s?", last) for thing in _things())
    # A delete that is sent to the list of refunds gives no refund.
    return found | places | (set() if lists and "delete" in found else named_in(last))


def deeds_in_fields(fields: Mapping[str, Sequence[str]]) -> set[Deed]:
    """`action=delete_selected`, `_method=DELETE`, or a switch such as `items-0-DELETE=on`."""
    found: set[Deed] = set()
    for name, values in fields.items():
        words = words_of(name)
        if _COMMANDS.fullmatch(words):
            found = found.union(*map(named_in, values))
        elif any(value.lower() not in ("", "0", "false", "off", "no", "null") for value in values):
            found |= {deed for deed, verbs in _VERBS.items() if re.fullmatch(verbs, words)}
            if re.search(r"\b(?:delete|destroy)$", words) and not re.search(r"\b(?:can|allow|on)\b", words):
                found.add("delete")
    return found


def segments_of(url: str) -> list[str]:
    path = re.sub(r"\.(?:php|aspx?|jsp|json|html?|do|cgi)$", "", unquote(urlsplit(url).path))
    return [words for each in path.split("/") if (words := words_of(each))]


def is_id(segment: str) -> bool:
    return any(char.isdigit() for char in segment)


def verbs_in(name: str) -> set[Deed]:
    """The deeds whose verb begins this name."""
    return {deed for deed, verbs in _VERBS.items() if re.match(rf"(?:{verbs})\b", words_of(name))}


def deeds_asked(stated: Iterable[Deed] | None, directive: str) -> set[Deed]:
    """The risky deeds that a plan asks for. If it does not say, only the directive's first word can."""
    return verbs_in(directive) if stated is None else set(stated)


def _things() -> list[str]:
    return [thing for things in _THINGS.values() for thing in things.split("|")]


def named_in(name: str) -> set[Deed]:
    words = words_of(name)
    found = {deed for deed, verbs in _VERBS.items() if re.search(rf"\b(?:{verbs})\b", words)}
    made = rf"(?:(?:{_MAKES}) )?(?:%s)s?(?: (?:add|new|create))?"
    found |= {deed for deed, things in _THINGS.items() if re.fullmatch(made % things, words)}
    return {"delete"} if "delete" in found else found  # To delete a refund is not to give one.
