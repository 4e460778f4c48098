"""Splits an English directive into clauses, and labels each as a change, a read or a navigation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from deskhand.guardrails.intent import verbs

Mood = Literal["change", "look", "move", "setting", "untold"]

# Only the start of a clause is read, which keeps the work linear.
_MAX_WORDS = 40
_QUOTED = re.compile(r"\"[^\"]*\"|“[^“”]*”|‘[^‘’]*’|`[^`]*`|(?<!\w)'(?:[^']|(?<=\w)'(?=\w))*'(?!\w)")
_ADDRESS = re.compile(r"https?://\S*[^\s.,;]")
_WORD = re.compile(r"[$€£#]?\w+(?:(?:[-'.@/]|(?<=\d)[,:](?=\d))\w+)*|[…,:&]|(?<= )[-–](?= )|—")
_SENTENCE_END = re.compile(r"[.;!?](?=\s|$)|\n")
_JOINS = {",", ":", "&", "-", "–", "—", "and", "or", "then", "but", "so"}
_ASKING = r"please|pls|kindly|(?:can|could|would|will) (?:you|u|we)|let's|(?:want|need|like) you to"
_LEAD = re.compile(
    rf"(?:(?:{_ASKING}|(?:i|we|you)(?:'d| would)?(?= (?:want|need|like|have|must|should))|must|should|\d+"
    r"|(?:want|need|like|have|sure|remember|try|forget) to|(?:be|make)(?= sure to)|don't(?= forget)|help me"
    r"|also|now|just|first|next|otherwise|hi|hey|hello|ok|go ahead|if (?:so|not)"
    r"|(?!(?:rep|app|supp|tal)ly )\w+ly|bulk) )*"
)
_DENIES = re.compile(r"^(?:never|not)\b|(?<!that )(?<!who )(?<!which )\b(?:don'?t|(?:do|must) not) (?!have)")
_QUESTION = re.compile(
    r"(?:what|which|who|whose|when|where|why|how)(?:'?s)?\b|(?:is|are|was|were|does|did|has|have) "
    r"|(?:do|can|could|should) (?:i|we|you|they|any) "
)
_SETTING = re.compile(r"(?:for|in|on|at|from|under|as|using|if|once|after|before|within|via|with)\b")
_THING = r"(?:the|this|these|those|all|every|each|both|it|him|her|them|his|their|its|my|our|everyone)"
_RECORD = r"(?:order|user|customer|invoice|account|subscription|payment|shipment|product|member)"
_OBJECT = re.compile(
    rf"(?:{_THING}|an?|me|us|that|…|\S+@\S+|[$€£#]\S+|\d+\.\d+|\d+ (?:to|from|on)|to \S+|\S+ #?\S*\d\S*"
    r"|(?:user|customer) \S+) "
)
_ATTRIBUTE = re.compile(
    r"(?:of|is|was|has|(?:date|time|total|amount|count|number|id|status|reason|history|rate|limit|type|name"
    r"|method|address|addresse|detail|volume|fee|policy|note)s?) "
)
_NO_VERB = re.compile(
    rf"{_THING}|an?|of|to|by|about|that|not|only|over|per|than|between|among|across|except|plus|whether|while"
    r"|because|since|until|unless|during|without|i|we|you|he|she|they|maybe|half|last|new|old|sorry|ideally"
    r"|\w+(?:ed|ing|est|[^s]s)|.*[^a-z-].*"
)
_PASSIVE = re.compile(r"(?:\S+ ){1,4}(?:needs? to|must|has to) be (?!list|check|review|export|count)\w+ed ")
_TEXT = r"(?:note|comment|text|message|reason|description|title|subject|body|memo|label|name)s?"
_VALUE = re.compile(
    rf"\b(?:saying|says|stating|reading|titled|called|named|because|that(?<!\bof that)(?= \w+ (?:\w+ )?is )"
    rf"|with (?:the |a )?{_TEXT}|{_TEXT} that)\b|^(?:set|change|update|edit) (?:\S+ ){{0,3}}{_TEXT} .*?\bto\b"
)
# Phrases whose first word alone would mislead. The first that fits counts.
_PHRASES: list[tuple[str, Mood]] = [
    (r"let (?:me|us) know|(?:make|create|write|put together) (?:me )?a (?:list|summary|table) of", "look"),
    (r"confirm (?:that|if|whether)|add up|write down|(?:answer|reply|respond) (?:only|yes|in)", "look"),
    (r"return (?:the|its|their|only|all)|(?:run|save) .*\b(?:report|search|pdf|csv)|copy (?!.* to )", "look"),
    (r"(?:log|sign) (?:me )?(?:in|into|on)|switch to|start (?:at|from|on)", "move"),
    (r"open an? (?:new )?(?:browser|tab|window)|close the (?:dialog|popup|banner|tab)", "move"),
    (r"(?:want|need|like) (?:an?|the) (?:list|count|summary|total|number)", "look"),
    (r"(?:log|sign) (?:me )?(?:out|off)|(?:want|need|like) (?:an?|the)|go(?= $)", "untold"),
    (r"make sure|do (?:this|the following|nothing)|(?:change|edit) nothing|make no", "untold"),
    (r"(?:give|tell) (?:me|us|what|which|how|if|whether)", "look"),
    (r"give (?:the|an?) (?!\S+ (?:\S+ )?(?:an?|access|[$€£]\S+) )", "look"),
    (r"give \S+|tell (?!the (?!customer|user))\S+|get rid of|open (?:an?|new)|report .* as spam", "change"),
    (
        r"check (?:off|.*\b(?:box|checkbox)|out .*\b(?:cart|basket))|take .*\b(?:down|off|offline|out)",
        "change",
    ),
    (r"(?:leave|enter) an?|(?:order|invoice) (?:an?|the|more)", "change"),
]


@dataclass(frozen=True)
class Clause:
    mood: Mood
    text: str
    """In lower case, from the verb on, with `…` for a value."""


def clauses_of(directive: str) -> list[Clause]:
    text = _QUOTED.sub(" … ", _ADDRESS.sub("…", directive)).replace("’", "'")
    return [clause for sentence in _SENTENCE_END.split(text) for clause in _read(_WORD.findall(sentence))]


def _parts(words: list[str]) -> Iterator[tuple[set[str], list[str]]]:
    """The runs of words between joins, each with the joins before it."""
    joins: set[str] = set()
    part: list[str] = []
    for word in words:
        if word.lower() not in _JOINS:
            part.append(word)
            continue
        if part:
            yield joins, part
            joins, part = set(), []
        joins.add(word.lower())
    if part:
        yield joins, part


def _read(sentence: list[str]) -> Iterator[Clause]:
    last: Mood | None = None
    muted = denied = questioned = False
    for joins, words in _parts(sentence):
        whole = " ".join(words[:_MAX_WORDS]).lower() + " "
        text = _LEAD.sub("", whole, count=1)
        lead = whole.removesuffix(text)
        asked = bool(re.search(_ASKING, lead))
        if ":" in joins and last in ("change", "look"):
            return
        denied = denied and "but" not in joins
        muted = muted and "then" not in joins
        if denied or muted or not text:
            continue
        if denial := _DENIES.search(text):
            denied, text = True, text[: denial.start()]
        words = words[len(lead.split()) :][: len(text.split())]
        fresh = asked or "then" in joins or "if " in lead
        if not words or (questioned and not fresh):
            continue
        for clause in _in_part(words, listed=last in ("change", "look") and not fresh, asked=asked):
            value = _VALUE.search(clause.text) if clause.mood == "change" else None
            muted = bool(value)
            yield Clause("change", clause.text[: value.end()] + " … ") if value else clause
            questioned = questioned or (last is None and bool(_QUESTION.match(clause.text)))
            last = clause.mood if clause.mood in ("change", "look") else last


def _in_part(words: list[str], *, listed: bool, asked: bool) -> Iterator[Clause]:
    """A second clause may follow with no join: "For order 7 refund 20", "Go to order 7 to refund it"."""
    mood = _mood(words, listed=listed, asked=asked)
    for at in range(2, len(words) - 1) if mood in ("setting", "move", "untold") else ():
        before, rest = words[at - 1].lower(), words[at:]
        named = any(char.isdigit() for char in before) or before == "…" or words[at - 1].istitle()
        named = named or (_is("if", words[0]) and _is("is|are|was|were", words[at - 2]))
        opens = before in ("please", "pls") or (before == "to" if mood == "move" else named)
        if opens and _is(f"{verbs.CHANGES}|{verbs.NOUN_LIKE}|{verbs.LOOKS}", rest[0]):
            inner = _mood(rest, listed=not rest[1].isdigit(), asked=False)
            if inner in ("change", "look") and (mood != "untold" or before in ("please", "pls")):
                yield from (Clause(mood, _text(words[:at])), Clause(inner, _text(rest)))
                return
    if mood == "untold" and _is("click|press|tap|hit", words[0]):
        label = [word for word in words[1:] if not _is("on|the", word)]
        if label and _mood(label, listed=False, asked=False) == "change":
            mood, words = "change", label
    yield Clause(mood, _text(words))


def _mood(words: list[str], *, listed: bool, asked: bool) -> Mood:
    """`listed` says that this may be one more item of the clause before, and no clause at all."""
    text, verb, rest = _text(words), words[0].lower(), _text(words[1:])
    if _QUESTION.match(text):
        return "look"
    if _SETTING.match(text):
        return "setting"
    for phrase, mood in _PHRASES:
        if re.match(rf"(?:{phrase})(?:(?<= )|(?= ))", text):
            return mood
    plain: dict[str, Mood] = {verbs.LOOKS: "look", verbs.MOVES: "move", verbs.VAGUE: "untold"}
    for pattern, mood in plain.items():
        if _is(pattern, verb):
            return mood
    if not listed and _PASSIVE.match(text):
        return "change"
    attribute = bool(_ATTRIBUTE.match(rest))
    if _is(rf"(?:re-?|un)?(?:{verbs.CHANGES})|(?:re-?|un)(?:{verbs.NOUN_LIKE})", verb):
        return "untold" if listed and attribute else "change"
    if _is(verbs.NOUN_LIKE, verb):
        if listed:
            named = len(words) > 1 and words[1].istitle()
            is_order = not attribute and not words[0].istitle() and bool(named or _OBJECT.match(rest))
        else:
            is_order = asked or not attribute or bool(re.search(r" (?:to|as|…) ", rest))
    else:
        # "A" and "an" are words of other languages too.
        takes = rf"{_THING} |an? .*\b(?:for|to|of|the|with) |{_RECORD} #?\S*\d|user \S+ $"
        is_order = not _NO_VERB.fullmatch(verb) and (asked or bool(re.match(takes, rest)))
        is_order = is_order and not _is(_RECORD, verb) and not (listed and words[0].istitle())
    return "change" if is_order else "untold"


def _is(pattern: str, word: str) -> bool:
    return bool(re.fullmatch(pattern, word.lower()))


def _text(words: list[str]) -> str:
    return "".join(f"{word.lower()} " for word in words)
