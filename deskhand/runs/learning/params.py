"""Decides which texts of a trail become params, by matching them against the directive."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from deskhand.playbooks.dates import exact_date
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.steps import Download, Fill, Open, Request, Select, Upload
from deskhand.runs.learning.addresses import SEARCH_KEY
from deskhand.runs.learning.directive import (
    SECRET,
    Directive,
    amount_of,
    completes,
    looks_like_data,
    name_from,
    param_for,
    same_text,
    whole_words,
)
from deskhand.runs.learning.trail import Control, RecordedAction

_LABELLED = re.compile(r"([^\W\d]+) #?(\S*\d\S*)")
_FIELD_WORD = re.compile(r"(?:^|[\[.])([a-z]{4,}(?:_[a-z]+)*?)(?:_id)?\]?$")


def find_values(path: Sequence[RecordedAction], directive: Directive) -> None:
    """Adds the params to the directive. The surest matches come first: texts typed whole into a form."""
    typed = [each for each in path if each.text and not (each.searches or isinstance(each.action, Select))]
    downloaded = {each.value for each in path if isinstance(each.action, Download)}
    for each in sorted(typed, key=lambda each: -len(each.text or "")):
        assert each.text
        if isinstance(each.action, Upload) and each.text not in downloaded:
            directive.claim(each.text, "file", entered=True, param=Param(type="file"))
        elif not (isinstance(each.action, Upload) or _is_part_of_next(each, path)):
            filters = directive.is_planned_record(each.text) and _is_in_a_later_row(each, path)
            directive.claim(each.text, label_of(each, directive), entered=not filters)
    for each in typed:
        if whole_words(directive.remark()).search(each.text or ""):
            directive.claim(directive.remark(), label_of(each, directive), entered=True)
    _claim_planned(path, directive)
    fields = (each.control for each in path if each.enters and isinstance(each.action, Fill))
    labels = {way.locator.name for control in fields if control for way in control.ways}
    for each in path:
        if isinstance(each.action, Select) and each.control:
            _claim_option(each.action.option, each.control, directive)
        for text, label in _names_of_record(each.control, directive, labels) if each.control else ():
            directive.claim(_bare(text, directive), label, entered=False)
    for each in path:
        if isinstance(each.action, Select) and each.control and not directive.known(each.action.option):
            _claim_part_of_option(each.action.option, each.control, directive)
    for each in path:
        for text in _searched(each):
            directive.claim(text, "search", entered=False)
    for atom in directive.atoms():
        if any(whole_words(atom).search(text) for each in path for text in _texts(each)):
            directive.claim(atom, "id" if looks_like_data(atom) else "name", entered=False)


def _claim_planned(path: Sequence[RecordedAction], directive: Directive) -> None:
    """Makes a param of each of the plan's records and values that a step uses, also inside a longer text."""
    if not (plan := directive.plan):
        return
    rows = (each.control.row for each in path if each.control and each.control.row)
    used = [
        *(text for each in path for text in _texts(each)),
        *(t for row in rows for t in row.cells.values()),
    ]
    for record in plan.records:
        bare = _LABELLED.fullmatch(record.lstrip("#"))
        # "Article 03" is a name if the site has it so, and "order 12001" is a label and a number.
        text = bare[2] if bare and record not in used else record.lstrip("#")
        if any(whole_words(text).search(each) for each in used):
            directive.claim(text, name_from(_column_with(text, path)) or "record", entered=False)
    entries = [each for each in path if isinstance(each.action, Fill | Open | Request)]
    for value in plan.values:
        with suppress(ValueError):
            value = exact_date(value, directive.locale)
        for each in entries if len(value) > 3 else ():
            if any(whole_words(value).search(text) for text in _texts(each)):
                directive.claim(value, label_of(each, directive), entered=True)


def take_all_entries(path: Sequence[RecordedAction], directive: Directive) -> None:
    """For a job with no directive, makes a param of each typed text and of each picked row's key."""
    for each in path:
        control, text = each.control, each.text
        if isinstance(each.action, Select) and control and control.options:
            continue
        if text and not SECRET.search(text) and not directive.known(text):
            amount = each.enters and amount_of(text) is not None and not text.isdecimal()
            kind = "file" if isinstance(each.action, Upload) else "number" if amount else None
            param = Param.model_validate({"type": kind}) if kind else param_for(text)
            directive.add(
                _column_with(text, path) or label_of(each, directive), text, param, entered=each.enters
            )
        elif control and control.row and not any(map(directive.known, control.row.cells.values())):
            key = next((name for name in control.row.cells if control.row.is_known_by([name])), None)
            if key:
                directive.add(key, control.row.cells[key], param_for(control.row.cells[key]))


def _column_with(text: str, path: Sequence[RecordedAction]) -> str:
    rows = (each.control.row for each in path if each.control and each.control.row)
    return next((name for row in rows for name, cell in row.cells.items() if cell == text), "")


def label_of(recorded: RecordedAction, directive: Directive) -> str:
    control = recorded.control
    return _name_of_field(control, directive) if control and recorded.enters else ""


def _name_of_field(control: Control, directive: Directive) -> str:
    """The label, unless it is a phrase such as "How much?" and the request has a plain word for the field."""
    label, found = control.name, _FIELD_WORD.search(control.field)
    if not (label and found) or directive.says(label):
        return label or control.field
    word = found[1]
    is_alike = any(len(each) > 3 and each in word for each in name_from(label).split("_"))
    return word if directive.says(word) or not (label.isalpha() or is_alike) else label


def _is_in_a_later_row(typed: RecordedAction, path: Sequence[RecordedAction]) -> bool:
    """Whether a later action is in a row that shows the typed text, as it is after a list's filter."""
    rows = (each.control.row for each in path[path.index(typed) + 1 :] if each.control)
    return any(
        whole_words(typed.text or "").search(cell) for row in rows if row for cell in row.cells.values()
    )


def _is_part_of_next(typed: RecordedAction, path: Sequence[RecordedAction]) -> bool:
    """Whether the typed text is part of a suggestion that the next action clicked."""
    after = path[path.index(typed) + 1 :][:1]
    return bool(after and not after[0].enters and completes(typed.text or "", after[0].name))


def _claim_option(option: str, control: Control, directive: Directive) -> None:
    label = _name_of_field(control, directive)
    if control.options and not looks_like_data(option):
        choice = Param(type="choice", choices=tuple(dict.fromkeys(control.options)))
        directive.claim(option, label, entered=True, param=choice)
    elif not directive.claim(_bare(option, directive), label, entered=False):
        directive.claim(re.sub(r"\s*[(<].*", "", option), label, entered=False)


def _claim_part_of_option(option: str, control: Control, directive: Directive) -> None:
    """Makes a choice of a list whose option the plan names by a part, as `High` names `2. High`."""
    said = [
        found
        for text in (directive.plan.values if directive.plan else ())
        if not directive.known(text) and (found := whole_words(text).search(option))
    ]
    if len(said) != 1:
        return
    labels = tuple(dict.fromkeys((*(control.labels or control.options), option)))
    aliases = _aliases(labels, option[: said[0].start()], option[said[0].end() :]) | {said[0][0]: option}
    choice = Param(type="choice", choices=labels, aliases=aliases)
    if value := directive.claim(said[0][0], _name_of_field(control, directive), entered=True, param=choice):
        value.text = option


def _aliases(labels: Sequence[str], head: str, tail: str) -> dict[str, str]:
    """The part of each label between texts like `head` and `tail`, where it names no other label.

    Words before the part must be the same, since another word there, such as "Not", may reverse it.
    """
    before = re.sub(r"\d+", r"\\d+", re.escape(head))
    after = r"\w+".join(map(re.escape, re.split(r"\w+", tail)))
    parts = {label: found[1] for label in labels if (found := re.fullmatch(f"{before}(.+){after}", label))}
    drops_words = any(map(str.isalpha, tail))

    def fits(part: str, label: str) -> bool:
        if label in parts and not drops_words:
            return same_text(part, parts[label])
        return bool(whole_words(part).search(label))

    return {part: own for own, part in parts.items() if sum(fits(part, each) for each in labels) == 1}


def _bare(text: str, directive: Directive) -> str:
    """Strips the label from a name: `Order 12001` gives `12001` for the directive `Cancel order 12001`."""
    labelled = _LABELLED.fullmatch(text)
    return labelled[2] if labelled and text not in directive.text else text


def _may_name_a_record(region: str, directive: Directive, labels: Collection[str | None]) -> bool:
    """Whether a region is named after a record, and not after a field or a part of the form."""
    if not (plan := directive.plan):
        return region not in labels
    planned = (*plan.records, *plan.values)
    return any(whole_words(region).search(each) or whole_words(each).search(region) for each in planned)


def _names_of_record(
    control: Control, directive: Directive, labels: Collection[str | None]
) -> Iterator[tuple[str, str]]:
    if control.menu:
        yield from [(control.name, "name")] * (control.name in directive.text and control.name[:1].isupper())
        return
    if row := control.row:
        for column, text in sorted(row.cells.items(), key=lambda cell: -len(cell[1])):
            named = looks_like_data(text) or " " in text or column == next(iter(row.cells))
            if named or (row.twins and row.is_known_by([column]) and text in directive.text):
                yield text, column
    regions = {way.within.region for way in control.ways}
    for text in control.item:
        if text in regions and text != control.name and _may_name_a_record(text, directive, labels):
            yield text, "name"
    filters = dict(parse_qsl(urlsplit(control.href or "").query))
    for key, text in filters.items():
        if text.casefold() == control.name.casefold():
            yield control.name, key.partition("__")[0]
    if (
        control.ids
        or control.option
        or (control.role in ("link", "text") and looks_like_data(control.name))
        or (control.role in ("link", "text") and " " in control.name and control.name in directive.text)
    ):
        yield control.name, "name"


def _searched(recorded: RecordedAction) -> Iterator[str]:
    action = recorded.action
    if isinstance(action, Fill) and action.text:
        yield action.text
    if isinstance(action, Open):
        yield from (text for key, text in parse_qsl(urlsplit(action.url).query) if SEARCH_KEY.fullmatch(key))


def _texts(recorded: RecordedAction) -> list[str]:
    action, control = recorded.action, recorded.control
    texts = [recorded.text or "", recorded.name, *(control.item if control else ())]
    if isinstance(action, Open | Request):
        texts.append(unquote(urlsplit(action.url)._replace(scheme="", netloc="").geturl()))
    if isinstance(action, Request):
        texts.append(str(action.json_body))
    return texts
