"""Finds a `done_when` that asks for the JSON which a list loads, in place of one that loads the list.

Names and likeness only suggest a form. It is used if it says what the page says, both of the job's record
and of one for which the job is not done.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from pydantic import JsonValue

from deskhand.guardrails.writes.deeds import words_of
from deskhand.playbooks import steps as s
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.query_texts import rison_text
from deskhand.playbooks.templates import literal, sole_name
from deskhand.playbooks.values import names, render
from deskhand.runs.learning.done_when import Proof
from deskhand.runs.proof.evidence import Verdict
from deskhand.runs.proof.json_rows import as_text, is_list_of_records, leaves

USED = "done_when asks for the JSON that the list loads, so it needs no page. It said what the page said."
_MOST_ADDRESSES = 3
_KEPT_IN_A_QUERY = "!'()*,/:@"
_OF_ONE_MOMENT = re.compile(r"\d{5,}|\d{4}-\d\d|0\.\d{4}|[0-9a-f]{16,}|\$\{secret", re.IGNORECASE)

Texts = Mapping[str, str]
Fields = dict[str, JsonValue]
"""A record's values by their dotted paths."""


@dataclass(frozen=True)
class Trial:
    """What came of running some steps with writes blocked."""

    verdict: Verdict
    data: Mapping[str, JsonValue] = field(default_factory=dict)
    fetched: Sequence[str] = ()
    """The addresses that the last page's scripts asked for with GET, the oldest first."""


Prove = Callable[[Proof, Texts], Awaitable[Trial]]
"""Runs steps on the site with these values for the params."""


@dataclass(frozen=True)
class _PageCheck:
    """What a page's `done_when` says of one row."""

    cells: list[tuple[str, str]]
    """Each column with the template of its text. The column is empty for a text that may be in any cell."""
    gone: bool


async def json_form(page: Proof, values: Texts, site_url: str, prove: Prove) -> Proof | None:
    """The same `done_when` with no page, or None. `values` are those of the job that was done."""
    check = _page_check(page)
    if not check or not names(page) <= values.keys():
        return None
    if (seen := await prove(page, values)).verdict != "holds":
        return None
    finders = {name: values[name] for name in names([text for _, text in check.cells])}
    opened = {part for step in page if isinstance(step, s.Open) for part in step.url.split("/")}
    urls = {
        url.partition("?")[0]: url
        for each in seen.fetched
        if (url := _template(each, finders, site_url, opened))
    }
    forms = []
    for url in urls.values() if len(urls) <= _MOST_ADDRESSES else ():
        forms += await _forms_at(url, check, values, prove)
    if len(forms) != 1:
        return None
    [(step, not_done)] = forms
    if names(step) != names(page) or (await prove((step,), values)).verdict != "holds":
        return None
    for steps in ((step,), page):
        if (await prove(steps, not_done)).verdict != "fails":
            return None
    return (step,)


def _page_check(page: Proof) -> _PageCheck | None:
    """None unless the only checks are in the last step, and are about whole cells of one row."""
    *way, last = page
    if not isinstance(last, s.Expect) or any(
        not isinstance(one, s.PageStep) or one.has_checks for one in way
    ):
        return None
    first, row = last.checks[0], last.checks[0].within.row
    if not row or any(each.within != s.Within(row=row) or each.contains for each in last.checks):
        return None
    if len(last.checks) == 1 and first.denies_its_row:
        return _PageCheck([*row.items()], gone=True)
    texts = [("", each.text) for each in last.checks if each.text not in row.values()]
    expects = all(each.kind == "expect" for each in last.checks)
    return _PageCheck([*row.items(), *texts], gone=False) if expects else None


async def _forms_at(
    url: str, check: _PageCheck, values: Texts, prove: Prove
) -> list[tuple[s.Request, Texts]]:
    """The steps that could check the row at this address, each with the values of a job that is not done."""

    async def lists_at(address: str) -> dict[str, list[Fields]]:
        trial = await prove((s.Request(method="GET", url=address, store_as="answer"),), values)
        return _lists_in(trial.data.get("answer"))

    key = min(names(url))
    unfiltered = url.replace(f"${{{key}}}", "")
    lists = await lists_at(unfiltered if check.gone else url)
    forms = []
    for place, records in lists.items():
        if check.gone:
            row_check = _absence(check, records, url)
        else:
            row_check = next(filter(None, (_presence(check, each, values, url) for each in records)), None)
        if not row_check:
            continue
        not_done: Texts | None = {**values, key: values[key] + values[key][-1] * 2}
        if check.gone or row_check.having:
            others = records if check.gone else (await lists_at(unfiltered)).get(place, [])
            not_done = _not_done(row_check, others, values)
        if not_done:
            row_check = row_check.model_copy(update={"place": literal(place)})
            forms.append((s.Request(method="GET", url=url, row_check=row_check), not_done))
    return forms


def _lists_in(answer: JsonValue) -> dict[str, list[Fields]]:
    return {
        place: [{path: each for path, each in leaves(row) if not isinstance(each, list)} for row in rows]
        for place, rows in leaves(answer)
        if isinstance(rows, list) and rows and is_list_of_records(rows)
    }


# From columns to fields.


def _presence(check: _PageCheck, record: Fields, values: Texts, url: str) -> s.RowCheck | None:
    """The check that this record passes, if each of the page's cells is plainly one of its fields."""
    row: dict[str, str] = {}
    having: dict[str, str] = {}
    for column, template in check.cells:
        text, is_state = render(template, values), not names(template)
        equal = [
            path
            for path, value in record.items()
            if as_text(value) == text or (is_state and words_of(as_text(value)) == words_of(text) != "")
        ]
        # A cell that says "Published" may be drawn from `published: true`.
        flags = [path for path, value in record.items() if value is True and words_of(path) == words_of(text)]
        if not (path := _one_of(equal or flags * is_state, column, url)):
            return None
        (having if is_state else row)[literal(path)] = (
            literal(as_text(record[path])) if is_state else template
        )
    return s.RowCheck(kind="expect_row", row=row, having=having) if row else None


def _absence(check: _PageCheck, others: Sequence[Fields], url: str) -> s.RowCheck | None:
    """The record is gone, so only the name of a field can suggest that it is the column's."""
    [(column, template), *more] = check.cells
    path = _named(list(others[0]), column, url)
    return s.RowCheck(kind="expect_no_row", row={literal(path): template}) if path and not more else None


def _one_of(paths: Sequence[str], column: str, url: str) -> str | None:
    return paths[0] if len(paths) == 1 else _named(paths, column, url)


def _named(paths: Sequence[str], column: str, url: str) -> str | None:
    """The one field with the column's name, or else the last that the address names before a value."""
    if len(same := [path for path in paths if words_of(path) == words_of(column)]) == 1:
        return same[0]
    words = re.findall(r"[\w.]+", unquote(url.partition("${")[0].partition("?")[2].rpartition("&")[2]))
    return next((word for word in reversed(words) if word in paths), None)


def _not_done(check: s.RowCheck, records: Sequence[Fields], values: Texts) -> Texts | None:
    """The params for another record that is there, and that lacks what the check wants it to have."""
    params = {path: name for path, template in check.row.items() if (name := sole_name(template))}
    for record in records if params.keys() == check.row.keys() else ():
        own = {name: as_text(record.get(path)) for path, name in params.items()}
        is_done = check.having and all(
            as_text(record.get(path)) == text for path, text in check.having.items()
        )
        if all(own.values()) and not is_done and not own.items() <= values.items():
            return {**values, **own}
    return None


# From an address to its template.


def _template(url: str, finders: Texts, site_url: str, opened: set[str]) -> str | None:
    """The address with params for its values. None if it has none, or may fit only this record or moment."""
    parts = urlsplit(url)
    by_text = {text: f"${{{name}}}" for name, text in finders.items()}
    segments = [by_text.get(unquote(each), literal(each)) for each in parts.path.split("/")]
    if any(each.isdecimal() and each not in opened for each in segments):
        return None
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    query = "&".join(literal(name) + mark + _parameter(text, finders) for name, mark, text in pairs)
    template = "/".join(segments) + f"?{query}" * bool(query)
    if not names(template) or _OF_ONE_MOMENT.search(unquote(template)):
        return None
    origin = f"{parts.scheme}://{parts.netloc}"
    return template if resolve(site_url, parts.path) == origin + parts.path else origin + template


def _parameter(encoded: str, finders: Texts) -> str:
    text = unquote_plus(encoded)
    for name, value in finders.items():
        for pattern, mark in _spellings(value, text):
            if len(around := re.split(pattern, text)) == 2:
                before, after = (quote(each, _KEPT_IN_A_QUERY) for each in around)
                return f"{before}{mark}${{{name}}}{mark}{after}"
    return literal(encoded)


def _spellings(value: str, text: str) -> Iterator[tuple[str, str]]:
    """The patterns for a value in a parameter, each with the quote that its template needs round it."""
    if text.startswith(("(", "!(")):
        yield f"(?<='){re.escape(rison_text(value))}(?=')", ""
        # Rison leaves the quotes out for a plain word, and the next value may be none.
        yield rf"(?<=:){re.escape(value)}(?=[,)])", "'"
    else:
        spelt = json.dumps(value, ensure_ascii=False)[1:-1] if text.startswith(("{", "[")) else value
        yield rf"(?<!\w){re.escape(spelt)}(?!\w)", ""
