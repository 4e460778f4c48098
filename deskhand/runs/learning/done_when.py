"""Proposes `done_when` steps for a learned playbook. A candidate is used only if it holds on the site."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from deskhand.guardrails.writes.deeds import deeds_of
from deskhand.playbooks import steps as s
from deskhand.playbooks.templates import literal, sole_name
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import looks_like_data, slug
from deskhand.runs.learning.shortcuts import search_on
from deskhand.runs.learning.steps import BuiltStep, StepBuilder, since_last_open
from deskhand.runs.learning.targets import remainder
from deskhand.runs.learning.trail import PageSnapshot, RecordedAction
from deskhand.runs.learning.writes import creates, writes_of

Proof = tuple[s.Step, ...]

_SAVES = re.compile(r"\b(save|update|submit|apply|ok|add|create|upload|confirm)\b|^$", re.IGNORECASE)
_A_TIME = re.compile(r"\b(now|ago|today|yesterday|moments?|noon|midnight)\b", re.IGNORECASE)


@dataclass(frozen=True)
class TableProbe:
    """Steps that read a record's current row, for when the trail did not see the row after the write."""

    way: Proof
    """The steps that lead to the table."""
    keys: dict[str, str]
    states: dict[str, str]
    """The row's status-like cells before the job, by column."""

    @property
    def steps(self) -> Proof:
        within = s.Within(row={literal(name): text for name, text in self.keys.items()})
        targets = ((s.Locator(name=literal(name)),) for name in self.states)
        return (
            *self.way,
            *(s.Read(target=t, within=within, store_as=f"cell_{n}") for n, t in enumerate(targets)),
        )

    def proofs(self, data: Mapping[str, JsonValue], directive: str, *, recent: bool) -> list[Proof]:
        """A `done_when` that expects the cells that have changed.

        Unless the job is `recent`, someone else may have changed a cell, so the directive must mention the
        new state.
        """
        now = {name: str(data.get(f"cell_{at}", "")) for at, name in enumerate(self.states)}
        changed = {
            name: literal(text)
            for name, text in now.items()
            if text != self.states[name]
            and is_a_state(text)
            and (recent or text[:5].lower() in directive.lower())
        }
        return [(*self.way, _expect(next(iter(self.keys.values())), self.keys | changed))] if changed else []


def proofs_for(
    built: Sequence[BuiltStep], trail: Sequence[RecordedAction], addresses: Addresses
) -> list[Proof | TableProbe]:
    """Candidates that confirm the last write and find its record by a value, the likeliest first."""
    writers = [at for at, each in enumerate(built) if writes_of(each.source)]
    if not writers or isinstance(built[writers[-1]].step, s.Download):
        return []
    leg = since_last_open(built[: writers[-1] + 1])
    if not isinstance(leg[0].step, s.Open):
        return []
    last = leg[-1].source
    since = next((at for at, each in enumerate(trail) if set(_ids(each)) & set(_ids(last))), len(trail))
    later = [last.after, *(each.after for each in trail[since:])]
    pick = next((at for at, each in enumerate(leg) if each.picks and _row_of(each)), None)
    if pick is not None:
        found = [*_in_its_row(leg, pick, later, addresses), *_in_its_form(leg, addresses)]
    else:
        pages = [*later, *(each.after for each in trail)]
        found = [*_in_its_form(leg, addresses), *_in_a_new_row(leg, pages, addresses)]
    return [proof for at, proof in enumerate(found) if proof not in found[:at]]


def _ids(recorded: RecordedAction) -> list[str]:
    return [sent.write.id for sent in recorded.sent]


def _row_of(built: BuiltStep) -> dict[str, str]:
    control = built.source.control
    return control.row.cells if control and control.row else {}


def _expect(text: str, row: dict[str, str] | None = None) -> s.Expect:
    within = s.Within(row={literal(name): cell for name, cell in (row or {}).items()})
    return s.Expect(checks=(s.Check(kind="expect", text=text, within=within),))


def no_row(key: str, row: Mapping[str, str]) -> s.Expect:
    """A check that the row is gone. Unlike a bare `expect_no`, it holds beside a row with a longer name."""
    return s.Expect(checks=(s.Check(kind="expect_no", text=key, within=s.Within(row=dict(row))),))


def _entries(leg: Sequence[BuiltStep], addresses: Addresses) -> dict[str, str]:
    """The entered texts that a page would show unchanged, by field. Numbers and files are left out."""
    numbers = {value.name for value in addresses.directive.values if value.kind in ("number", "file")}
    found = {}
    for each in leg:
        match each.step:
            case s.Fill(text=text, secret=False, format=None) | s.Select(option=text) if each.source.enters:
                found[slug(each.source.name)] = text if not names(text) & numbers else ""
            case s.Tick(verb=verb) if not _row_of(each):
                found[slug(each.source.name)] = str(verb == "check").lower()
    return {name: text for name, text in found.items() if name and text.strip()}


def _merely_saves(leg: Sequence[BuiltStep]) -> bool:
    """Whether the only write is a plain save.

    Otherwise a page could show the entered values, as a draft, although the last step was not done.
    """
    last = leg[-1]
    name = last.source.name if isinstance(last.step, s.Click) else ""
    return bool(_SAVES.search(name)) and not any(writes_of(each.source) for each in leg[:-1])


def _in_its_row(
    leg: Sequence[BuiltStep], pick: int, later: Sequence[PageSnapshot], addresses: Addresses
) -> Iterator[Proof | TableProbe]:
    """Candidates that check the record's row in the list from which it was picked."""
    directive, way, cells = addresses.directive, leg[:pick], _row_of(leg[pick])
    steps: Proof = tuple(each.step for each in way if not isinstance(each.step, s.Read))
    page, finders = way[-1].source.after, names(leg[pick].step)
    templates = {name: directive.template(text, finds=True) for name, text in cells.items()}
    keys = {name: text for name, text in templates.items() if names(text) and names(text) <= finders}
    # On a list that no value has narrowed, a row may be missing only because it is on another page.
    if not (keys and names(steps) & finders) or any(writes_of(each.source) for each in way):
        return
    key = next(iter(keys.values()))
    if any("delete" in deeds_of(sent.write) for sent in writes_of(leg[-1].source)):
        titles = [text for text in page.headings[1:] if not (looks_like_data(text) or directive.says(text))]
        gone = s.Expect(checks=(s.Check(kind="expect_no", text=key),))
        yield (*steps, no_row(key, {literal(name): text for name, text in keys.items()}))
        # An empty list may show neither its columns nor words that are known to mean "no results".
        yield from [(*steps, _expect(literal(title)), gone) for title in titles[-1:]]
        return
    columns = [name for table in page.tables for name in table.columns if name] or [*cells]
    entries = _entries(leg[pick:], addresses)
    entered = {name: entries[slug(name)] for name in columns if slug(name) in entries}
    # A field that held the record's name is that column's, whatever its label is.
    for each in leg[pick:]:
        control, text = each.source.control, entries.get(slug(each.source.name))
        if control and text and isinstance(each.step, s.Fill):
            entered |= {name: text for name in keys if cells[name] == control.value}
    states = {name: text for name, text in cells.items() if name not in keys and is_a_state(text)}
    after = row_in(later, {name: cells[name] for name in keys})
    changed = {
        name: literal(after[name])
        for name, text in states.items()
        if after.get(name, text) != text and is_a_state(after[name]) and not directive.known(after[name])
    }
    if renamed := next((entered[name] for name in keys if name in entered), None):
        search = StepBuilder(addresses).make(search_on(page, "\0", later, addresses))
        searched = tuple(_searching_for(each.step, renamed) for each in search)
        steps, key = searched or _filtering_by(steps, key, renamed), renamed
    expected = changed | entered if changed or _merely_saves(leg) else {}
    if expected and steps:
        yield (*steps, _expect(key, keys | expected))
    # A state that follows from a param would be another with another value.
    elif states and not after and not renamed and not any(map(names, entries.values())):
        yield TableProbe(steps, keys, states)


def is_a_state(text: str) -> bool:
    return not (looks_like_data(text) or _A_TIME.search(text)) and 0 < len(text.split()) < 4


def row_in(pages: Sequence[PageSnapshot], keys: dict[str, str]) -> dict[str, str]:
    tables = (table for page in reversed(pages) for table in page.tables)
    rows = (dict(zip(table.columns, row, strict=False)) for table in tables for row in table.rows)
    return next((row for row in rows if keys.items() <= row.items()), {})


def _searching_for(step: s.Action, template: str) -> s.Action:
    if isinstance(step, s.Open):
        return s.Open(url=step.url.replace("%00", template))
    return step.model_copy(update={"text": template}) if isinstance(step, s.Fill) else step


def _filtering_by(way: Proof, old: str, new: str) -> Proof:
    """The job's own way to the list, with the record's new name in place of its old one."""
    steps = tuple(
        step.model_copy(update={"url": step.url.replace(old, new)})
        if isinstance(step, s.Open)
        else step.model_copy(update={"text": step.text.replace(old, new)})
        if isinstance(step, s.Fill)
        else step
        for step in way
        if not isinstance(step, s.Hover)
    )
    return steps if sole_name(new) and not names(steps) & names(old) else ()


def _in_its_form(leg: Sequence[BuiltStep], addresses: Addresses) -> Iterator[Proof]:
    """A candidate that reopens the record's form and expects the entered values."""
    first = next((at for at, each in enumerate(leg) if each.source.enters), 0)
    way, form = leg[:first], leg[first:]
    typed = [each for each in form if isinstance(each.step, s.Fill)]
    texts = [text for text in _entries(typed, addresses).values() if sole_name(text)]
    finders = {
        value.text for value in addresses.directive.values if value.name in names([m.step for m in way])
    }
    renames = any(each.source.control and each.source.control.value in finders for each in typed)
    edits = not any(map(creates, writes_of(leg[-1].source)))
    if texts and edits and not renames and any(each.picks for each in way) and _merely_saves(leg):
        checks = tuple(s.Check(kind="expect", text=text) for text in texts)
        yield (*(each.step for each in way if not isinstance(each.step, s.Read)), s.Expect(checks=checks))


def _in_a_new_row(
    leg: Sequence[BuiltStep], pages: Sequence[PageSnapshot], addresses: Addresses
) -> Iterator[Proof]:
    """Candidates that search a list for the row that the job created."""
    entries = _entries(leg, addresses)
    given = {
        value.name for value in addresses.directive.values if value.param and value.param.default is None
    }
    typed = {slug(each.source.name) for each in leg if isinstance(each.step, s.Fill)}
    for page in pages if _merely_saves(leg) else ():
        for table in page.tables:
            row = {name: entries[slug(name)] for name in table.columns if slug(name) in entries}
            keys = [name for name, text in row.items() if names(text) & given]
            search = [
                each.step for each in StepBuilder(addresses).make(search_on(page, "\0", pages, addresses))
            ]
            texts = [row[name] for name in keys if slug(name) in typed]
            if not (search and texts):
                continue
            key = keys[0]
            steps = tuple(_searching_for(step, f"${{{min(names(row[key]))}}}") for step in search)
            # Under one order, say, there may be several rows alike, and `in_row` takes only one.
            yield (*steps, _expect(row[key], row) if slug(key) in typed else _expect(texts[0]))
            if remainder(row[key]) == "" and texts[1:] and slug(key) in typed:
                yield (*steps, _expect(row[key], {key: row[key]}))
