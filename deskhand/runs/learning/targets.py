"""Chooses the target for a recorded control that will also work for other records."""

import re
from collections.abc import Set
from dataclasses import dataclass, field

from deskhand.playbooks.steps import Action, Locator, Target, Within
from deskhand.playbooks.templates import literal, split
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import Directive, looks_like_data, whole_words
from deskhand.runs.learning.trail import CheckedTarget, Control, TableRow


@dataclass(frozen=True)
class ChosenTarget:
    target: Target
    within: Within = field(default_factory=Within)
    picks: bool = False
    """Whether a value of the job selects the record."""
    fixed: str | None = None
    """The record that the target would select in every run, if there is one."""


def remainder(template: str) -> str:
    """The literal text of a template, without its names."""
    return " ".join(part for part in split(template) if isinstance(part, str))


def choose_target(
    control: Control,
    addresses: Addresses,
    *,
    searched: bool,
    chosen: bool = False,
    picked: Set[str] = frozenset(),
) -> ChosenTarget | None:
    """Chooses the control's target, or returns None if no locator matches it alone.

    `searched` means that a value has narrowed the page's list. `chosen` means that the control is on the
    page, or in the menu, of a record that a value has picked. `picked` names the values that led to the
    record's own page.
    """
    directive, row = addresses.directive, control.row
    ways = [(way, _templated(way, control, directive)) for way in control.ways]
    ways = ways if row else _for_any_record(ways, control, directive, picked)
    others = [*row.cells.values()] if row else [text for text in control.item if looks_like_data(text)]
    others = [] if control.menu else others
    steady = [
        choice for _, choice in ways if _is_steady(choice.target[0], others if row or control.ids else ())
    ]
    by_value = [choice for choice in steady if names([choice.target, choice.within])]
    # There the name on show is enough, and it outlasts one that is written for screen readers.
    if chosen and by_value and steady[0] is ways[0][1] and steady[0] not in by_value:
        return steady[0]
    if control.menu and steady and not by_value:
        return steady[0]
    cells = [directive.template(text, finds=True) for text in row.cells.values()] if row else []
    # A menu that has opened inside the row's cell is part of its text, and only that row has one open.
    if steady and not by_value and any(names(each) and len(remainder(each).split()) > 4 for each in cells):
        return steady[0]
    if row and row.cells and (found := _in_row(control, row, directive, by_value, searched)):
        return ChosenTarget(found.target, found.within) if control.menu and found.fixed else found
    if by_value:
        return ChosenTarget(by_value[0].target, by_value[0].within, picks=True)
    if not ways:
        return None
    way, choice = ways[0]
    is_record = control.ids or (looks_like_data(control.name) and addresses.of(control.href or "").ids)
    if is_record or way.within.region in control.item or (row and row.cells):
        return ChosenTarget(
            choice.target, choice.within, fixed=way.within.region or next(iter(others), control.name)
        )
    if not steady or steady[0] is choice:
        return choice
    # `Select all 429 orders` will have another count, unless the digits are part of its name.
    same_place = steady[0].within == choice.within and not steady[0].target[0].name
    return ChosenTarget(choice.target + steady[0].target, choice.within) if same_place else steady[0]


def has_the_records_words(name: str | None, directive: Directive) -> bool:
    """Whether a name has a param and words that may go with its value, as "Bug #${issue}" has."""
    words = re.findall(r"\w+", remainder(name or ""))
    return bool(names(name or "")) and not all(map(directive.says, words))


def _for_any_record(
    ways: list[tuple[CheckedTarget, ChosenTarget]], control: Control, directive: Directive, picked: Set[str]
) -> list[tuple[CheckedTarget, ChosenTarget]]:
    """Leaves out the ways that repeat the picked record with words of its own, if another way will do."""

    def repeats(choice: ChosenTarget) -> bool:
        texts = [choice.target[0].name, choice.within.region]
        return names(texts) <= picked and any(has_the_records_words(each, directive) for each in texts)

    def will_do(way: CheckedTarget, choice: ChosenTarget) -> bool:
        texts = (choice.target[0].name, choice.target[0].css, choice.within.region)
        has_data = any(looks_like_data(remainder(each or "")) for each in texts)
        return not (repeats(choice) or has_data or way.within.region in control.item)

    if not any(repeats(choice) for _, choice in ways):
        return ways
    return [each for each in ways if will_do(*each)] or ways


def literal_texts(step: Action) -> list[str]:
    """The literal texts by which the step finds its controls. A position in a CSS selector is not one."""
    locators: Target = (*getattr(step, "target", ()), *getattr(step, "to", ()))
    selectors = (re.sub(r":nth-[\w-]+\(\d+\)", "", each.css or "") for each in locators)
    texts = [*(each.name for each in locators), *selectors, step.within.region, *step.within.row.values()]
    return [remainder(text) for text in texts if text]


def _templated(way: CheckedTarget, control: Control, directive: Directive) -> ChosenTarget:
    region = way.within.region and directive.template(way.within.region, finds=True)
    is_field = bool(control.field) and not control.row and control.role != "checkbox"
    locator = _locator(way.locator, directive, is_data=not is_field)
    return ChosenTarget((locator,), Within(dialog=way.within.dialog, region=region))


def _locator(locator: Locator, directive: Directive, *, is_data: bool) -> Locator:
    name = locator.name and (
        directive.template(locator.name, finds=True)
        if is_data or looks_like_data(locator.name)
        else literal(locator.name)
    )
    return locator.model_copy(update={"name": name, "css": locator.css and literal(locator.css)})


def _is_steady(locator: Locator, record: list[str] | tuple[()]) -> bool:
    """Whether the locator's literal name is free of data and of the record's own texts."""
    rest = remainder(locator.name or "")
    return not (looks_like_data(rest) or any(len(t) > 2 and whole_words(t).search(rest) for t in record))


def _in_row(
    control: Control, row: TableRow, directive: Directive, by_value: list[ChosenTarget], searched: bool
) -> ChosenTarget | None:
    cells = {name: directive.template(text, finds=True) for name, text in row.cells.items()}
    entered = {value.name for value in directive.values if value.entered}
    valued = {
        name: text for name, text in cells.items() if names(text) and not re.search(r"\d", remainder(text))
    }
    # A value that was entered may be in the row by chance, so it counts only where nothing else does.
    keys = {name: text for name, text in valued.items() if not names(text) & entered}
    keys = keys or ({} if directive.plan and directive.plan.records else valued)
    # The user name "cleo" picks the record. The first name "Cleo" equals it only for this one.
    spelt = {value.text for value in directive.values}
    exact = {name: text for name, text in keys.items() if row.cells[name] in spelt}
    if row.is_known_by(exact) and names([*exact.values()]) == names([*keys.values()]):
        keys = exact
    # A tick box may borrow its name from the record. Its own name can heal, and the record's cannot.
    own = (each.name for each in row.locators if each.name and each.name not in row.cells)
    box = next((name for name in own if not names(directive.template(name, finds=True))), None)
    if control.role == "checkbox" and by_value and box and not looks_like_data(box) and row.is_known_by(keys):
        by_value, row = [], row.model_copy(update={"locators": (Locator(name=box),)})
    if by_value and names([*keys.values()]) <= names([by_value[0].target, by_value[0].within]):
        return ChosenTarget(by_value[0].target, by_value[0].within, picks=True)
    columns = [Locator(name=literal(each.name)) for each in row.locators if each.name in row.cells]
    locators = [_locator(each, directive, is_data=each.name not in row.cells) for each in row.locators]
    steady = [each for each in locators if each in columns or _is_steady(each, [*row.cells.values()])]
    if not locators:
        return None
    # A cell that holds only the control has its name as its text. Other rows show that it is no data.
    shared = {row.cells.get(name) for twin in row.twins for name in twin}
    if control.name in shared and not looks_like_data(control.name) and not any(each.name for each in steady):
        steady = [each for each in locators if each.name == literal(control.name)] + steady
    target, dialog = (steady or locators)[:1], any(way.within.dialog for way in control.ways)
    if not row.is_known_by(keys):
        keys |= {
            name: literal(text) for name, text in row.cells.items() if directive.may_identify(text)
        } | keys
    if row.is_known_by(keys):
        picks = bool(names([*keys.values()]))
        return ChosenTarget(tuple(target), _within(keys, dialog), picks=picks)
    if row.sole and searched:
        return ChosenTarget((Locator(css=row.sole),))
    key = next((name for name in cells if row.is_known_by([name])), None)
    fixed = {key: cells[key]} if key else cells
    label = row.cells[key or next(iter(cells))]
    if control.name == label and any(way.locator.name == label for way in control.ways):
        return ChosenTarget((Locator(name=literal(label)),), fixed=label)
    return ChosenTarget(tuple(target), _within(fixed, dialog), fixed=label)


def _within(cells: dict[str, str], dialog: bool) -> Within:
    return Within(row={literal(name): text for name, text in cells.items()}, dialog=dialog)
