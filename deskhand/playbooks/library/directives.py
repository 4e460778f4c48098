"""Matches a directive to the `directives` patterns of playbooks, with no model."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.dates import DATE_SHAPE
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.library.hosts import mentions_in
from deskhand.playbooks.loading.playbook import Heading
from deskhand.playbooks.numbers import parse_number
from deskhand.playbooks.params import canonical
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.regexes import shared_time_limit
from deskhand.playbooks.templates import Name, split

MAX_DIRECTIVE = 20_000
_MAX_TRIES = 500
"""The most splits that are tried for one pattern. Each takes linear time, so a whole match does too."""

_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "„": "“", "«": "»", "`": "`"}
_SAME_LENGTH = str.maketrans({"İ": "i", "’": "'"})
# A value with one of these words probably holds a second instruction, which the playbook would ignore.
_CLAUSE = re.compile(
    r"(?:^| )(?:and|or|but|then|also|if|unless|except|because|not|don't|never|please)(?: |$)|; |\d[,.] "
)
_HOST_SIGN = re.compile(r"\w[.:][\w/]|localhost")
_NEXT_JOB = re.compile(r"(?: and|[,;.]) (?:then|also) ")
_BEFORE_REMARK = re.compile(r"(?:because|reason|note|saying|comment|message|:) $")


@dataclass(frozen=True)
class Match:
    """A playbook that a directive matches, with the params that were taken from the directive."""

    playbook: str
    params: dict[str, str]
    literal_length: int


@shared_time_limit()
def best_match(directive: str, headings: Iterable[Heading]) -> Match | None:
    """Returns the match whose pattern has the most literal text. Raises if that is ambiguous."""
    text = _trimmed(directive)
    folded = _fold(text)
    matches = [
        match
        for heading in headings
        for pattern in heading.directives
        for match in _matches(text, folded, pattern, heading)
    ]
    most = max((match.literal_length for match in matches), default=0)
    best = [match for match in matches if match.literal_length == most]
    if len(playbooks := sorted({match.playbook for match in best})) > 1:
        raise DeskhandError(
            Code.AMBIGUOUS_DIRECTIVE,
            f"{quoted(directive)} fits {' and '.join(playbooks)}. Choose one with --playbook.",
            playbooks=[*playbooks],
        )
    if other := next((match for match in best if match.params != best[0].params), None):
        ways = (", ".join(f"{k}={quoted(v)}" for k, v in each.params.items()) for each in (best[0], other))
        raise DeskhandError(
            Code.AMBIGUOUS_DIRECTIVE,
            f"{quoted(directive)} fits {other.playbook} with {' and with '.join(ways)}. "
            "Put quotes round each value.",
        )
    return best[0] if best else None


def near_misses(directive: str, headings: Iterable[Heading]) -> list[str]:
    """Returns up to three similar patterns, each as `Cancel order ${order} (shop/cancel_order)`."""
    matcher = SequenceMatcher(b=_fold(_trimmed(directive))[:200], autojunk=False)
    scored = []
    for heading in headings:
        for pattern in heading.directives or [heading.name.rpartition("/")[2].replace("_", " ")]:
            matcher.set_seq1(words := "".join(_pieces(pattern)[0]))
            shared = sum(block.size for block in matcher.get_matching_blocks() if block.size > 2)
            if shared > len(words) / 2:
                scored.append((-shared * shared / len(words), f"{pattern} ({heading.name})"))
    return [line for _, line in sorted(scored)[:3]]


def _trimmed(text: str) -> str:
    text = " ".join(text.split())
    text = text[7:] if text[:7].lower() == "please " else text
    return text[:-1].rstrip() if text.endswith((*".!?。！？",)) else text


def _fold(text: str) -> str:
    return text.translate(_SAME_LENGTH).lower()


@lru_cache(maxsize=20_000)
def _pieces(pattern: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Splits a pattern into its literal texts and the names of the params between them."""
    texts, names = [""], []
    for part in split(_trimmed(pattern)):
        if isinstance(part, Name):
            names.append(part.path)
            texts.append("")
        else:
            texts[-1] = part
    for n in range(len(names)):
        texts[n] = texts[n].removesuffix("#")
        if (closing := _QUOTES.get(texts[n][-1:])) and texts[n + 1].startswith(closing):
            texts[n], texts[n + 1] = texts[n][:-1], texts[n + 1][1:]
    return tuple(map(_fold, texts)), tuple(names)


def _matches(text: str, folded: str, pattern: str, heading: Heading) -> Iterator[Match]:
    texts, names = _pieces(pattern)
    if not (folded.startswith(texts[0]) and folded.endswith(texts[-1])):
        return
    pending: list[tuple[int, dict[str, str]]] = [(len(texts[0]), {})]
    tries = 0
    while pending:
        start, values = pending.pop()
        if (n := len(values)) == len(names):
            if start == len(text):
                yield Match(heading.name, values, len("".join(texts).replace(" ", "")))
            continue
        is_last, param = n == len(names) - 1, heading.params[names[n]]
        is_remark = is_last and bool(_BEFORE_REMARK.search(texts[n]))
        for end in [len(text) - len(texts[-1])] if is_last else _places(folded, texts[n + 1], start):
            if (tries := tries + 1) > _MAX_TRIES:
                raise DeskhandError(
                    Code.AMBIGUOUS_DIRECTIVE,
                    f"The directive can be split in too many ways for {heading.name}. "
                    "Use --playbook and --param.",
                )
            if value := _value(text[start:end].strip(), param, is_remark):
                pending.append((end + len(texts[n + 1]), values | {names[n]: value}))


def _places(text: str, wanted: str, start: int) -> Iterator[int]:
    while (start := text.find(wanted, start + 1)) >= 0:
        yield start


def _value(text: str, param: Param, is_remark: bool) -> str | None:
    """Returns the param's value from these words, or None if they cannot be a value of the param."""
    text = text.removesuffix(",")
    if closing := _QUOTES.get(text[:1]):
        inner = text[1:-1]
        if text.endswith(closing) and f"{closing} " not in inner:
            return inner if inner.strip() and _has_type(inner, param) else None
        if not is_remark:
            return None
    is_open = param.type in ("text", "list", "file") and not (param.pattern or param.choices)
    if is_open and _has_more_instructions(_fold(text), param, is_remark):
        return None
    spellings = [text] if is_remark else [text.removeprefix("#").strip(), text]
    if param.type == "list":
        spellings = [re.sub(r"(^|, ?)#", r"\1", text)]
    return next((each for each in spellings if _has_type(each, param)), None)


def _has_more_instructions(folded: str, param: Param, is_remark: bool) -> bool:
    if is_remark:
        return bool(_NEXT_JOB.search(folded))
    if _CLAUSE.search(folded.replace(", ", " ") if param.type == "list" else folded):
        return True
    # "12001 on staging.acme.ca" says where to do the job, which the playbook would ignore.
    return bool(_HOST_SIGN.search(folded)) and any(each.is_place for each in mentions_in(folded))


def _has_type(text: str, param: Param) -> bool:
    # Ambiguous values such as `1,234` and `03/04/2027` match, and so do numbers out of bounds, so that the
    # user gets the error about them and the job does not go to the agent.
    if param.type == "date":
        return bool(DATE_SHAPE.fullmatch(text))
    if param.type == "number" and not param.pattern:
        return parse_number(text, None) is not None
    try:
        canonical(param.model_copy(update={"min": None, "max": None}), text, None)
    except ValueError:
        return False
    return True
