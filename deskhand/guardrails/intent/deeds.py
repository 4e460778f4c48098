"""Detects risky actions (delete, pay, send and others) in a directive or a request, by English words."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal
from urllib.parse import unquote, urlsplit

from deskhand.guardrails.intent.clauses import clauses_of
from deskhand.guardrails.writes.types import Write

Deed = Literal["delete", "pay", "send", "transfer", "refund", "sign_out", "billing", "account"]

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
# Other ways for a directive to give the same order.
_ALSO: dict[Deed, str] = {
    "delete": r"get rid of|discard|drop(?!.* (?:to|by|an?) )|unassign|untag"
    r"|move .* to (?:the )?(?:trash|bin)",
    "pay": "settle|place (?:an?|the) order",
    "send": "e ?mail|mail|message|reply|respond|answer|notify|invite|submit|forward|share|remind|contact"
    "|tell|re send",
    "billing": "(?:up|down)grade|(?:move|switch) .* plan",
}
# What makes a control worth showing, though it may be no plain order.
_HINTS: dict[Deed, str] = {
    "delete": r"delet|remov|destroy|eras|purg|trash|wipe|rid of|discard|drop|clean|clear|empty|duplicate"
    r"|lösch|entfern|supprim|elimin|borra|exclu|verwijder",
    "sign_out": rf"{_SIGN_OUT}|switch (?:user|account)",
    "billing": r"bill|invoice|receipt|plan\b|subscri|pay|paid|card|charge|usage|cost|spen[dt]|owe|seat|grade",
    "account": r"account|password|profile|setting|security|api|two factor|2fa|my (?:e ?mail|name)",
}
_MAKES = (
    "make|create|add|issue|give|record|process|send|start|initiate|submit|schedule|do|grant|enter|confirm"
)
# What a change must be done to, for it to be an order about one of the places.
_OBJECTS: dict[Deed, str] = {
    "billing": r"billing(?: (?!address|note)\w+)?|payment methods?|(?:credit|debit) card|plan|subscription",
    "account": r"(?:account|security) settings|my (?:account|profile|e ?mail(?: address)?|name)"
    r"|password(?: reset)?|api (?:keys?|tokens?)|two factor(?: \w+)?|2fa",
}
_LINKS = "(?:to|on|for|of|about|in|from|with|as|by|at|via|against|regarding|no|without|that|saying)"
_MODIFIERS = rf"(?:(?!{_LINKS} )\S+ ){{0,4}}"
# In "a refund note" the refund is not what is made.
_ENDS = rf"s? (?:$|{_LINKS} |now |today |please |[$€£#]?\d)"
_WITH_REFUND = (
    r"(?:cancel|close|return|void|reject) .*\bwith (?:a |an? (?:full|partial|\S*\d\S*) |full )refund"
)
_DENIED = re.compile(r"\b(?:do not|don['’]?t|never|must not|without)\b(?:(?!\bbut\b)[^.;!?\n])*")
_COMMANDS = re.compile(
    r"(?:.* )?(?:action|op|operation|cmd|command|intent|do|method|task|event|submit|commit)"
)
_HARMLESS = r"(?!.*\b(?:filters?|search|columns?|history|log(?! o)|settings)\b)"
_LEADS = r"(?:(?:yes|permanently|confirm|bulk|move to) |.* and )*"


def words_of(name: str) -> str:
    """`refundCreate` and `refund_create` both give `refund create`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:500]))).lower()


def ordered_by(directive: str) -> set[Deed]:
    """What some clause is plainly an order to do. A value, quoted or not, gives no order."""
    clauses = [(each.mood, re.sub("[_-]", " ", each.text)) for each in clauses_of(directive)]
    changes = [text for mood, text in clauses if mood == "change"]
    found = {deed for text in changes for deed, order in _orders() if re.match(order, text)}
    for mood, text in clauses:
        if re.match(rf"{_SIGN_OUT} ", text):
            found.add("sign_out")
        if changes and mood in ("move", "setting"):  # "In account settings, change the timezone"
            there = r"(?:go to|open|in|under) (?:the )?(?:%s) (?:page |settings )?(?:to )?$"
            found |= {deed for deed, names in _PLACES.items() if re.match(there % names, text)}
    return found


def _orders() -> Iterator[tuple[Deed, str]]:
    """The patterns for a clause that orders each deed."""
    yield from ((deed, f"(?:{verbs}) ") for deed, verbs in [*_VERBS.items(), *_ALSO.items()])
    yield from ((deed, f"(?:{_MAKES}) {_MODIFIERS}(?:{each}){_ENDS}") for deed, each in _THINGS.items())
    yield from ((deed, rf"\S+ (?:on )?{_MODIFIERS}(?:{each}){_ENDS}") for deed, each in _OBJECTS.items())
    yield "refund", _WITH_REFUND + _ENDS


def hinted_by(directive: str) -> set[Deed]:
    text = _DENIED.sub("", re.sub(r"[ \t_-]+", " ", directive.lower()))
    return {deed for deed, hints in _HINTS.items() if re.search(rf"\b(?:{hints})", text)}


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


def _things() -> list[str]:
    return [thing for things in _THINGS.values() for thing in things.split("|")]


def named_in(name: str) -> set[Deed]:
    words = words_of(name)
    found = {deed for deed, verbs in _VERBS.items() if re.search(rf"\b(?:{verbs})\b", words)}
    made = rf"(?:(?:{_MAKES}) )?(?:%s)s?(?: (?:add|new|create))?"
    found |= {deed for deed, things in _THINGS.items() if re.fullmatch(made % things, words)}
    return {"delete"} if "delete" in found else found  # To delete a refund is not to give one.
