"""Judges `expect_row` and `expect_no_row` on the JSON that a `request` was answered with.

The playbook says where the rows are, so no part of an answer is taken for a record by a guess. The names of
other fields are read only to find reasons for doubt.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import JsonValue

from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.objections import reports_failure, words_refuse
from deskhand.playbooks.error_phrases import suggest
from deskhand.playbooks.steps import RowCheck

Fit = Literal["no", "lacking", "alike", "yes"]
"""How a row compares. It is `lacking` if it has no such field, and `alike` if only a spelling differs."""

_FITS: tuple[Fit, ...] = ("no", "lacking", "alike", "yes")
_NUMBER = re.compile(r"-?\d{1,40}(\.\d{1,40})?", re.ASCII)
_MOST_LISTED = 12
_LONGEST_QUOTE = 60
_DEEPEST = 8
_OTHER_ROWS = re.compile(
    r"\b(next|prev|previous|more|cursor|continuation|continue|after|truncated|partial|incomplete|timed out"
    r"|offset|skip|start|remaining)\b"
)
_THE_END = re.compile(r"\b(last|first|done|complete)\b")
_PAGE_SIZE = re.compile(r"\b(limit|per ?page|page ?size|max results|top|take)\b|^(size|length)$")
_PAGE_NUMBER = re.compile(r"\bpages?\b")
_TOTAL = re.compile(r"\b(total|count)\b")
_NO_COUNT = re.compile(r"\b(id|version|time|timestamp|took|ms|draw)$")
_STATUS = re.compile(r"\b(code|status)$")
_LOGIN = re.compile(r"\b(auth\w*|unauth\w*|(log|sign)(ged|ed)? ?(in|out)|session)\b")


@dataclass(frozen=True)
class JsonAnswer:
    """An answer with a 2xx status whose body is JSON."""

    url: str
    body: JsonValue
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RowVerdict:
    look: Literal["holds", "fails", "cannot_tell", "ambiguous", "broken"]
    why: str = ""
    rests_on_absence: bool = False
    """No row was found, which is also what a visitor who is not signed in may be told."""


def judge_rows(check: RowCheck, answer: JsonAnswer) -> RowVerdict:
    """Says whether the check holds. Its templates have been filled in."""
    if not any(text.strip() for text in check.row.values()):
        return RowVerdict("broken", "Each value that should find the row is empty.")
    *around, place = _way_to(answer.body, check.place)
    if any(map(reports_failure, [*around, place])):
        return RowVerdict("cannot_tell", "The answer reports an error.")
    if check.place and not _leads_to(answer.body, check.place):
        return _misplaced(check.place, place)
    rows = place if isinstance(place, list) else [place]
    if place == {} or not all(isinstance(row, dict) for row in rows):
        look: Literal["broken", "cannot_tell"] = "broken" if rows and rows is place else "cannot_tell"
        return RowVerdict(look, f"{_named(check)} is neither a record nor a list of records.")
    if lack := _field_lacking(check, rows):
        return RowVerdict("broken", lack)
    fits = [_fit(row, check.row) for row in rows]
    found = [row for row, fit in zip(rows, fits, strict=True) if fit == "yes"]
    if any(_may_be_an_echo(row, check, answer.url, alone=rows is not place) for row in found):
        return RowVerdict("broken", f"{_named(check)} may only repeat the query. {_lists_in(answer.body)}")
    if found:
        return _on_rows_found(check, found)
    if rows is not place:
        why = "The answer is one other record, and no list"
    elif "lacking" in fits:
        why = "Some rows lack a field that finds the row"
    elif "alike" in fits and check.kind == "expect_no_row":
        why = "A row has those values in another spelling"
    else:
        why = next(_doubts_about_list(answer, around[0] if around else None, rows), "")
    if why:
        return RowVerdict("cannot_tell", f"Cannot tell that no row has {_pairs(check.row)}. {why}.")
    if check.kind == "expect_no_row":
        return RowVerdict("holds", rests_on_absence=True)
    return RowVerdict("fails", f"No row of the answer has {_pairs(check.row)}.", rests_on_absence=True)


def _on_rows_found(check: RowCheck, found: Sequence[JsonValue]) -> RowVerdict:
    if check.kind == "expect_no_row":
        return RowVerdict("fails", f"Expected no row with {_pairs(check.row)}, but the answer has one.")
    if len(found) > 1:
        advice = "Add another field to expect_row to choose one."
        return RowVerdict("ambiguous", f"{len(found)} rows have {_pairs(check.row)}. {advice}")
    fit = _fit(found[0], check.having)
    if fit == "yes":
        return RowVerdict("holds")
    has = ", ".join(
        f"{name}={json.dumps(each, ensure_ascii=False)}"
        for name in check.having
        for each in [*_values_at(found[0], name)][:_MOST_LISTED]
    )
    why = f"Expected {_pairs(check.having)} in the row with {_pairs(check.row)}, but found {has or 'none'}."
    return RowVerdict("cannot_tell" if fit == "lacking" else "fails", why)


# Finding fields.


def _split(record: Mapping[str, JsonValue], path: str) -> tuple[str, str] | None:
    """The key with which a dotted path begins, and the rest of the path. A key may have dots of its own."""
    parts = path.split(".")
    cuts = ((".".join(parts[:at]), ".".join(parts[at:])) for at in range(len(parts), 0, -1))
    return next((cut for cut in cuts if cut[0] in record), None)


def _way_to(value: JsonValue, path: str) -> list[JsonValue]:
    """The values along a path through objects, as far as the path exists."""
    cut = _split(value, path) if path and isinstance(value, dict) else None
    return [value, *_way_to(value[cut[0]], cut[1])] if cut and isinstance(value, dict) else [value]


def _leads_to(value: JsonValue, path: str) -> bool:
    if path and isinstance(value, dict) and (cut := _split(value, path)):
        return _leads_to(value[cut[0]], cut[1])
    return not path


def _values_at(value: JsonValue, path: str) -> Iterator[JsonValue]:
    """The values of a field. A path that goes through a list gives one for each item."""
    if isinstance(value, list):
        for item in value:
            yield from _values_at(item, path)
    elif not path or value is None:
        yield value
    elif isinstance(value, dict) and (cut := _split(value, path)):
        yield from _values_at(value[cut[0]], cut[1])


def leaves(value: JsonValue, path: str = "", depth: int = _DEEPEST) -> Iterator[tuple[str, JsonValue]]:
    """Each value that is no object, with its dotted path. A list counts as one value."""
    if isinstance(value, dict) and depth:
        for key, each in value.items():
            yield from leaves(each, f"{path}.{key}" if path else key, depth - 1)
    else:
        yield path, value


def _fit(value: JsonValue, wanted: Mapping[str, str]) -> Fit:
    """Compares fields by their paths. Paths through the same list must fit one and the same item of it."""
    if not wanted:
        return "yes"
    if isinstance(value, list):
        return max((_fit(item, wanted) for item in value), key=_FITS.index, default="no")
    fits: list[Fit] = []
    inner: dict[str, dict[str, str]] = defaultdict(dict)
    for path, text in wanted.items():
        if not isinstance(value, dict):
            fits.append(_compare(value, text) if not path or value is None else "lacking")
        elif cut := _split(value, path):
            inner[cut[0]][cut[1]] = text
        else:
            fits.append("lacking")
    if isinstance(value, dict):
        fits += [_fit(value[key], paths) for key, paths in inner.items()]
    return min(fits, key=_FITS.index)


def _compare(value: JsonValue, text: str) -> Fit:
    shown = as_text(value)
    same_number = (number := _number(value)) is not None and number == _number(text)
    if shown == text or (same_number and not isinstance(value, str)):
        return "yes"
    return "alike" if same_number or shown.casefold().split() == text.casefold().split() else "no"


def as_text(value: JsonValue) -> str:
    """The text with which a check names this value."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _number(value: JsonValue) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value) else None
    return Decimal(repr(value)) if isinstance(value, int | float) and not isinstance(value, bool) else None


# Reasons why a check cannot work.


def _misplaced(path: str, reached: JsonValue) -> RowVerdict:
    """An answer with no structure at all may be how the site says that it has nothing, or wants a login."""
    members = reached.values() if isinstance(reached, dict) else ()
    has_data = isinstance(reached, list) or any(isinstance(each, list | dict) for each in members)
    why = f'The answer has no "{path}". {_lists_in(reached)}'
    return RowVerdict("broken" if has_data else "cannot_tell", why)


def _field_lacking(check: RowCheck, rows: Sequence[JsonValue]) -> str | None:
    for name in (*check.row, *check.having) if rows else ():
        if all(_fit(row, {name: ""}) == "lacking" for row in rows):
            known = [path for path, _ in leaves(rows[0])]
            advice = "" if check.place else f" {_lists_in(rows[0])}"
            hint = suggest(name, known) or f" The fields are {_listed(known)}."
            return f'No row of the answer has a field "{name}".{hint}{advice}'
    return None


def _may_be_an_echo(row: JsonValue, check: RowCheck, url: str, *, alone: bool) -> bool:
    """Whether the row shows nothing that the site could not have copied from the query."""
    asked = {
        word for pair in parse_qsl(urlsplit(url).query) for part in pair for word in words_of(part).split()
    }

    def is_asked(texts: Iterable[str]) -> bool:
        return bool(asked) and all(asked.issuperset(words_of(text).split()) for text in texts)

    values = [value for _, value in leaves(row)]
    if not alone:
        return is_asked([*map(as_text, values), *(path for path, _ in leaves(row))])
    wraps_a_list = any(isinstance(value, list) for value in values)
    return is_asked(check.row.values()) and (wraps_a_list or is_asked(check.having.values()))


def _lists_in(value: JsonValue) -> str:
    lists = [path for path, each in leaves(value) if path and is_list_of_records(each)]
    return f"Say with in where the rows are{f': {_listed(lists)}' if lists else ''}."


def is_list_of_records(value: JsonValue) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


# Reasons why a list may not be whole.


def _doubts_about_list(answer: JsonAnswer, envelope: JsonValue, rows: Sequence[JsonValue]) -> Iterator[str]:
    beside = [(path, value) for path, value in leaves(envelope) if value is not rows]
    for path, value in beside:
        if _shows_a_refusal(words_of(path), value):
            yield f'The answer has "{path}", which may report an error or ask for a login'
    headers = [(name, text) for name, text in answer.headers.items() if name.lower() != "link"]
    facts = [*beside, *((name, text) for name, text in headers if _is_about_paging(name))]
    counted = any(_is_total(words_of(name)) and _number(value) == len(rows) for name, value in facts)
    for name, value in facts:
        if _shows_other_rows(words_of(name), value, len(rows), counted=counted):
            text = json.dumps(value, ensure_ascii=False)
            # The scrubber recognizes a truncated secret only if an ellipsis follows it.
            start = text[:_LONGEST_QUOTE] + "…" * (len(text) > _LONGEST_QUOTE)
            yield f'The list may be partial, since the answer has "{name}": {start}'
    for name, text in answer.headers.items():
        links_on = name.lower() == "link" and re.search(r"rel=[^,;]*\b(next|prev)", text, re.IGNORECASE)
        if links_on or (name.lower() == "content-range" and not text.endswith(f"/{len(rows)}")):
            yield f"The list may be partial, by the answer's {name} header"
    query = "&".join(f"{name}={text}" for name, text in parse_qsl(urlsplit(answer.url).query))
    # The pairs may be nested in one parameter, as in `q=(page:2)` or `page[size]=20`.
    for name, text in re.findall(r"([\w\[\]]{1,60})\"?[=:]\s*([^&,(){}\s]+)", query):
        paging = not counted and _is_about_paging(name) and not _is_total(words_of(name))
        if paging and _shows_other_rows(words_of(name), text, len(rows), counted=False):
            yield f"The list may be partial, since the address has {name}={text}"


def _is_about_paging(name: str) -> bool:
    return "rate" not in name.lower() and any(
        kind.search(words_of(name)) for kind in (_OTHER_ROWS, _PAGE_SIZE, _PAGE_NUMBER, _TOTAL)
    )


def _is_total(words: str) -> bool:
    return bool(_TOTAL.search(words)) and not _PAGE_NUMBER.search(words)


def _shows_a_refusal(words: str, value: JsonValue) -> bool:
    if _STATUS.search(words) and (code := _number(value)) is not None:
        return code not in (0, 1) and not 200 <= code < 300
    if isinstance(value, str) and re.search(r"\b(message|msg|detail|status|reason)$", words):
        return words_refuse(value) or bool(_LOGIN.search(words_of(value)))
    return value is False and bool(_LOGIN.search(words))


def _shows_other_rows(words: str, value: JsonValue, shown: int, *, counted: bool) -> bool:
    """Whether a field beside a list of `shown` rows allows for more. `counted` says that a total agrees."""
    number = _number(value)
    if isinstance(value, list):
        links = (text for item in value for _, text in leaves(item) if isinstance(text, str))
        return bool(value and _OTHER_ROWS.search(words)) or (
            words.endswith("links") and any(_OTHER_ROWS.search(words_of(text)) for text in links)
        )
    if value is False and _THE_END.search(words):
        return True
    if _OTHER_ROWS.search(words):
        return bool(value) and number != 0 and value != "false"
    if number is None or _STATUS.search(words) or _NO_COUNT.search(words):
        return False
    if _PAGE_SIZE.search(words) or words.endswith("page size"):
        return 0 < number <= shown and not counted
    if _PAGE_NUMBER.search(words):
        return number > 1
    # A number whose meaning is not known may be the total.
    return number > shown and (_is_total(words) or not counted)


def _named(check: RowCheck) -> str:
    return f'"{check.place}" in the answer' if check.place else "The answer"


def _pairs(fields: Mapping[str, str]) -> str:
    return " and ".join(f'{name} "{text}"' for name, text in fields.items())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
