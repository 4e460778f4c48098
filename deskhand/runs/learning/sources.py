"""Inserts `read` actions for values that came from a page, so that each run reads its own values."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from deskhand.playbooks.steps import Fill, Locator, Read, ReadTable, Select
from deskhand.runs.learning.directive import (
    SECRET,
    Directive,
    amount_of,
    looks_like_data,
    same_text,
    slug,
    whole_words,
)
from deskhand.runs.learning.trail import (
    CheckedTarget,
    Control,
    PageSnapshot,
    RecordedAction,
    TableRow,
    TableSnapshot,
)


def rows_named(page: PageSnapshot, directive: Directive) -> Iterator[tuple[TableSnapshot, TableRow]]:
    """Yields the table rows that the directive's values identify uniquely."""
    for table in page.tables:
        for at, texts in enumerate(table.rows):
            cells = {name: text for name, text in zip(table.columns, texts, strict=False) if name and text}
            others = [dict(zip(table.columns, each, strict=False)) for each in table.rows]
            twins = tuple(
                tuple(name for name in cells if other.get(name) == cells[name])
                for other in (*others[:at], *others[at + 1 :])
            )
            row = TableRow(cells=cells, twins=twins)
            if row.is_known_by([name for name, text in cells.items() if names_record(text, directive)]):
                yield table, row


def names_record(text: str, directive: Directive) -> bool:
    """Whether the text is, or contains, a value of the directive that could identify a record."""
    if looks_like_data(text) and not directive.says(text):
        return any(len(atom) > 3 and whole_words(atom).search(text) for atom in directive.atoms())
    return directive.says(text) and (looks_like_data(text) or " " in text or text[:1].isupper())


def _shown(page: PageSnapshot, directive: Directive) -> Iterator[tuple[str, str, Control]]:
    """Yields the name, text and control of each value on the page that a `read` could find again."""
    for name, text in page.values.items():
        yield name, text, Control(key=name, name=name, ways=(CheckedTarget(locator=Locator(name=name)),))
    for _, row in rows_named(page, directive):
        for name, text in row.cells.items():
            aimed = row.model_copy(update={"locators": (Locator(name=name),)})
            yield name, text, Control(key=name, name=name, row=aimed)


def _equal(wanted: str, shown: str) -> bool:
    amount = amount_of(wanted)
    return same_text(wanted, shown) or (amount is not None and amount == amount_of(shown))


def _reading(page: PageSnapshot, control: Control, name: str, text: str) -> RecordedAction:
    return RecordedAction(
        action=Read(target=(), store_as=name), control=control, before=page, after=page, value=text
    )


def _insert_read(actions: list[RecordedAction], end: int, text: str, name: str, directive: Directive) -> bool:
    """Inserts a read after the latest action before `end` whose page showed the text.

    A caption that resembles `name` is preferred. Returns whether a read was inserted.
    """
    found = [
        (slug(label) in slug(name) or slug(name) in slug(label), at, label, shown, control)
        for at in range(end)
        for label, shown, control in _shown(actions[at].after, directive)
        if shown and _equal(text, shown) and not _was_entered(actions[: at + 1], shown)
    ]
    if not found:
        return False
    named, at, label, shown, control = max(found, key=lambda each: each[:2])
    if not named and name and len(text) < 4:  # A count of 1 is not the 1 in some field.
        return False
    actions.insert(at + 1, _reading(actions[at].after, control, name or slug(label) or "value", shown))
    return True


def _was_entered(actions: Sequence[RecordedAction], text: str) -> bool:
    return any(each.text == text and each.after.document == actions[-1].after.document for each in actions)


def with_reads_for_entries(actions: Sequence[RecordedAction], directive: Directive) -> list[RecordedAction]:
    """Adds a read for each entered text that was copied from a page."""
    found = list(actions)
    for each in actions:
        text, control = each.text, each.control
        if not (text and control and isinstance(each.action, Fill | Select)) or directive.says(text):
            continue
        at = next(at for at, other in enumerate(found) if other is each)
        if SECRET.search(text) or any(one.value and _equal(text, one.value) for one in found[:at]):
            continue
        if same_text(control.value, text) or control.options:
            continue
        if (
            isinstance(each.action, Fill)
            and len(control.value) > 3
            and whole_words(control.value).search(text)
        ):
            found.insert(
                at, _reading(each.before, control, f"old_{slug(control.name) or 'text'}", control.value)
            )
        elif len(text) > 3 and (looks_like_data(text) or " " in text):
            _insert_read(found, at, text, "", directive)
    return found


def with_reads_for_answer(
    actions: Sequence[RecordedAction], data: Mapping[str, JsonValue], summary: str, directive: Directive
) -> tuple[list[RecordedAction], list[str]]:
    """Adds reads for the agent's answer, and also returns the names in `data` that no page showed."""
    found, missing = list(actions), []
    read = {each.action.store_as for each in actions if isinstance(each.action, Read)}
    for key, value in data.items():
        name = key if re.fullmatch(r"[^\W\d][\w-]{0,63}", key) else slug(key) or "value"
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if key in read or value is None or (not isinstance(value, list) and names_record(text, directive)):
            continue
        if isinstance(value, list):
            shown = _name_table(found, value, name)
        else:
            shown = not isinstance(value, dict) and _insert_read(found, len(found), text, name, directive)
        missing += [] if shown else [key]
    if not any(isinstance(each.action, Read) for each in found) and found and not missing:
        _read_what_is_asked(found, summary, directive)
    return found, missing


def _name_table(actions: list[RecordedAction], rows: list[JsonValue], name: str) -> bool:
    """Stores a table under `name` if one matches the answer's rows, and returns whether one did."""
    for at, each in reversed([*enumerate(actions)]):
        if isinstance(each.action, ReadTable) and not each.action.store_as:
            if each.value not in (None, str(len(rows))):
                return False  # The model has chosen among the rows.
            actions[at] = each.doing(each.action.model_copy(update={"store_as": name}))
            return True
    page = actions[-1].after if actions else PageSnapshot()
    for table in page.tables:
        first = rows[0] if rows and table.count == len(rows) and table.rows else None
        wanted = [str(each) for each in (first.values() if isinstance(first, dict) else [first])]
        cells = dict(zip(table.columns, table.rows[0] if table.rows else (), strict=False))
        columns = [next((key for key in cells if key and _equal(text, cells[key])), "") for text in wanted]
        if first is not None and all(columns):
            step = ReadTable(columns=tuple(dict.fromkeys(columns)), store_as=name)
            actions.append(RecordedAction(action=step, before=page, after=page))
            return True
    return False


def _read_what_is_asked(actions: list[RecordedAction], summary: str, directive: Directive) -> None:
    """Adds reads for the values that the summary quotes and whose captions the directive mentions."""
    asked: dict[str, str] = {}
    for each in actions:
        for label, text, _ in _shown(each.after, directive):
            quoted = text and whole_words(text).search(summary) and not directive.says(text)
            if quoted and any(directive.says(word) for word in slug(label).split("_") if len(word) > 2):
                asked[slug(label)] = text
    for name, text in asked.items():
        _insert_read(actions, len(actions), text, name, directive)
