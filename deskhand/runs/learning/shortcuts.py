"""Shortens a trail's navigation: opens a URL in place of clicks, and searches in place of paging."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlsplit

from deskhand.playbooks.steps import Click, Fill, Hover, Locator, Open, Press, Tick
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import SEARCH_KEY, Addresses
from deskhand.runs.learning.directive import Directive, looks_like_data, same_text, slug, whole_words
from deskhand.runs.learning.sources import names_record
from deskhand.runs.learning.trail import (
    CheckedTarget,
    Control,
    PageSnapshot,
    RecordedAction,
    TableRow,
    opening,
)
from deskhand.runs.learning.writes import has_effect

_COUNTED = re.compile(r"(\d[\d,.]*) \D+|\D+ \((\d[\d,.]*)\)")


def legs(path: Sequence[RecordedAction]) -> list[list[RecordedAction]]:
    """Splits the path after each action that has an effect. Actions after the last of those are dropped."""
    found: list[list[RecordedAction]] = [[]]
    for each in path:
        found[-1].append(each)
        if has_effect(each):
            found.append([])
    return found[:-1]


def with_earlier_ways(actions: Sequence[RecordedAction], addresses: Addresses) -> list[RecordedAction]:
    """Replaces an `open` of a record's own address with the clicks that had led to that address before."""
    directive = addresses.directive
    unaided = replace(addresses, directive=Directive(directive.text))
    found: list[RecordedAction] = []
    for each in actions:
        ids = unaided.of(each.after.url).ids if isinstance(each.action, Open) else ()
        by_id = ids and not (has_effect(each) or any(map(directive.gives_id, ids)))
        found += (_way_before(found, each) if by_id else None) or [each]
    return found


def _way_before(earlier: Sequence[RecordedAction], opened: RecordedAction) -> list[RecordedAction] | None:
    for end, click in reversed([*enumerate(earlier)]):
        goals = (click.after.url, click.control and click.control.href)
        leads_there = opened.after.url in goals and click.before.url != opened.after.url
        if not (isinstance(click.action, Click) and leads_there) or has_effect(click):
            continue
        start = end
        while start and not (isinstance(earlier[start].action, Open) or has_effect(earlier[start - 1])):
            start -= 1
        way = [*earlier[start:end], click.model_copy(update={"after": opened.after})]
        way = way if isinstance(way[0].action, Open) else [opening(way[0].before), *way]
        # The model may have come back in another browser.
        return [_in_tab(each, opened.after.tab) for each in way]
    return None


def _in_tab(recorded: RecordedAction, tab: int) -> RecordedAction:
    pages = {name: getattr(recorded, name).model_copy(update={"tab": tab}) for name in ("before", "after")}
    return recorded.model_copy(update=pages)


def with_row_hovers(leg: Sequence[RecordedAction]) -> list[RecordedAction]:
    """Hovers over the row of a control that shows only under the pointer, in place of any other hover."""
    found: list[RecordedAction] = []
    for each in leg:
        if (handle := each.control and each.control.revealed_by) and (handle.ways or handle.row):
            while found and isinstance(found[-1].action, Hover) and not has_effect(found[-1]):
                found.pop()
            page = each.before
            found.append(RecordedAction(action=Hover(target=()), control=handle, before=page, after=page))
        found.append(each)
    return found


def is_counter(control: Control | None, directive: Directive) -> bool:
    """Whether the control is a link to a list whose name has a count, such as "31 Pages" or "Open (4)"."""
    if not (control and control.href) or (control.row and not control.menu):
        return False
    found = _COUNTED.fullmatch(control.name)
    count = found and (found[1] or found[2])
    return bool(count and not directive.says(count))


def record_ids(trail: Sequence[RecordedAction], directive: Directive) -> set[str]:
    """The URL parts that identify a record, from the rows whose links were clicked or opened by address."""
    found: set[str] = set()
    for control in (each.control for each in trail if each.control):
        # A table's only row has no other to differ from, so it counts only if the job names it.
        cells = control.row.cells.values() if control.row and not control.row.twins else ()
        is_named = not cells or any(directive.says(text) or names_record(text, directive) for text in cells)
        found.update(control.ids if is_named and not is_counter(control, directive) else ())
    opened = [each.after.url for each in trail if isinstance(each.action, Open)]
    for table in (table for each in trail for table in each.after.tables):
        for href, ids in table.ids.items():
            if any(url.startswith(href.partition("?")[0]) for url in opened):
                found.update(part for part in ids if any(part in re.split("[/?&=#]", url) for url in opened))
    return found


def with_counters_opened(leg: Sequence[RecordedAction], directive: Directive) -> list[RecordedAction]:
    """Replaces each click on a counter link with an `open` of its URL, because the count will change."""

    def only_leads_to_a_list(each: RecordedAction) -> bool:
        follows = isinstance(each.action, Click) and each.before.url != each.after.url
        return follows and not has_effect(each) and is_counter(each.control, directive)

    found: list[RecordedAction] = []
    for each in leg:
        if only_leads_to_a_list(each):
            found = [] if all(map(_picks_no_record, found)) else found
            each = opening(each.after)
        found.append(each)
    return found


def _picks_no_record(recorded: RecordedAction) -> bool:
    """Whether the action navigated without picking a record, so that the next URL does not depend on it."""
    control = recorded.control
    if isinstance(recorded.action, Open):
        return not looks_like_data(urlsplit(recorded.after.url)._replace(netloc="").geturl())
    return isinstance(recorded.action, Click | Hover) and not (control and (control.ids or _cells(recorded)))


def with_shortcuts(leg: Sequence[RecordedAction], addresses: Addresses) -> list[RecordedAction]:
    """Opens the last page whose URL works for any record, in place of the clicks that led there."""
    for at in reversed(range(len(leg) - 1)):
        each = leg[at]
        address = addresses.of(each.after.url)
        if each.before.url == each.after.url or not address.is_portable:
            continue
        needed = names([addresses.directive.template(text, finds=True) for text in _said_in(leg[: at + 1])])
        later = names([addresses.directive.template(text, finds=True) for text in _said_in(leg[at + 1 :])])
        if all(map(_only_leads_on, leg[: at + 1])) and needed <= names(address.template) | later:
            # The address that was asked for may lead on to one with a token in it.
            return [each if isinstance(each.action, Open) else opening(each.after), *leg[at + 1 :]]
    return list(leg)


def _said_in(steps: Sequence[RecordedAction]) -> list[str]:
    return [text for each in steps for text in (each.text or "", each.name, *_cells(each))]


def _cells(recorded: RecordedAction) -> list[str]:
    control = recorded.control
    return [*control.row.cells.values()] if control and control.row and not control.menu else []


def _only_leads_on(recorded: RecordedAction) -> bool:
    if isinstance(recorded.action, Fill) and recorded.action.text:
        return recorded.searches
    return recorded.kind == "unnamed" or isinstance(recorded.action, Open | Click | Press | Hover | Fill)


def search_on(
    page: PageSnapshot, text: str, pages: Sequence[PageSnapshot], addresses: Addresses
) -> list[RecordedAction]:
    """The actions that search the page's list for the text. Empty if the page has no search."""
    path = urlsplit(page.url)._replace(query="", fragment="")
    seen = (
        f"{path.geturl()}?{key}="
        for each in pages
        if urlsplit(each.url)[:3] == path[:3]
        for key, _ in parse_qsl(urlsplit(each.url).query)
        if SEARCH_KEY.fullmatch(key)
    )
    action, _, field = (page.search or "").partition("?")
    # A form that a script sends may name an address under the page's, which gives only the rows.
    own = f"{path.geturl()}?{field}" if action.startswith(path.geturl()) and path.path != "/" else page.search
    address = next(seen, own)
    if address and addresses.of(address).is_portable:
        return [opening(page.model_copy(update={"url": address + quote(text)}))]
    if not (page.search_box and addresses.of(path.geturl()).is_portable):
        return []
    page = page.model_copy(update={"url": path.geturl()})
    return [opening(page), *_typed_search(page, text)]


def _typed_search(page: PageSnapshot, text: str) -> list[RecordedAction]:
    box = Control(key="search", searches=True, ways=(CheckedTarget(locator=Locator(name=page.search_box)),))
    actions = Fill(target=(), text=text), Press(key="Enter")
    return [RecordedAction(action=each, control=box, before=page, after=page) for each in actions]


def with_search(
    leg: Sequence[RecordedAction], pages: Sequence[PageSnapshot], addresses: Addresses
) -> list[RecordedAction]:
    """Reaches the record by a search, if the trail found it by paging or by chance, or opened it by id."""
    directive = addresses.directive
    for at, each in enumerate(leg):
        if not all(map(_only_leads_on, leg[:at])):
            break
        page = leg[at - 1].after if at else each.before
        key = next((text for text in _cells(each) if names_record(text, directive)), None)
        if key and (not at or _has_searched(leg[:at], key)):
            break
        rest = [one for text in _said_in(leg[:at]) for one in directive.atoms() if one in text]
        if key and not rest and (search := search_on(page, _term(key, directive), pages, addresses)):
            return [*search, *leg[at:]]
        if key and not rest and page.search_box:  # The list lies in a folder, which the clicks still lead to.
            paths = [urlsplit(one.after.url).path for one in leg[:at]]
            return [
                *leg[: paths.index(paths[-1]) + 1],
                *_typed_search(page, _term(key, directive)),
                *leg[at:],
            ]
        elsewhere = replace(addresses, directive=Directive(directive.text))
        arrives = not key and each.moved and not has_effect(each) and elsewhere.of(each.after.url).ids
        if arrives and not any(map(directive.gives_id, arrives)):
            for found in _ways_to(each.after, pages, addresses):
                return [*found, *leg[at + 1 :]]
    return list(leg)


def _term(cell: str, directive: Directive) -> str:
    """The search term: `12001`, if the cell says `Order 12001` and the directive says `order 12001`."""
    atoms = (atom for atom in directive.atoms() if whole_words(atom).search(cell))
    return cell if cell in directive.text else next(atoms, cell)


def _has_searched(steps: Sequence[RecordedAction], key: str) -> bool:
    asked = [
        text for key, text in parse_qsl(urlsplit(steps[-1].after.url).query) if SEARCH_KEY.fullmatch(key)
    ]
    typed = [each.text for each in steps if each.searches and each.text]
    filters = (text for _, text in parse_qsl(urlsplit(steps[-1].after.url).query) if text != key)
    return any(map(whole_words(key).search, filters)) or any(
        text.casefold() in key.casefold() and looks_like_data(text) == looks_like_data(key)
        for text in (*asked, *typed)
    )


def _ways_to(
    record: PageSnapshot, pages: Sequence[PageSnapshot], addresses: Addresses
) -> Iterator[list[RecordedAction]]:
    """Yields ways to reach the record by searching a list in the trail whose rows link to such pages."""
    keys = {
        slug(name): text for name, text in record.values.items() if names_record(text, addresses.directive)
    }
    for page in pages:
        for table in page.tables:
            column = next((name for name in table.columns if slug(name) in keys), None)
            like = (
                n
                for href, n in table.links.items()
                if addresses.pattern(href) == addresses.pattern(record.url)
            )
            if not (column and (link := next(like, None))):
                continue
            key, first = keys[slug(column)], dict(zip(table.columns, table.rows[0], strict=False))
            own = next((name for name, text in first.items() if same_text(link, text)), link)
            control = Control(
                key="link",
                ways=(CheckedTarget(locator=Locator(name=key)),) if own == column else (),
                row=TableRow(cells={column: key}, locators=(Locator(name=own),)),
            )
            if search := search_on(page, key, pages, addresses):
                click = RecordedAction(action=Click(target=()), control=control, before=page, after=record)
                yield [*search, click]


def with_own_box(leg: Sequence[RecordedAction], directive: Directive) -> list[RecordedAction]:
    """Replaces `Select all` over a single search result with the row's own checkbox.

    Another search may have several results, and `Select all` would then include other records.
    """
    found = list(leg)
    for at, each in enumerate(leg[1:], 1):
        tables = [table for table in leg[at - 1].after.tables if table.count == 1 and table.rows]
        ticks_all = isinstance(each.action, Tick) and whole_words("all").search(each.name)
        if ticks_all and tables and each.control and not each.control.row:
            cells = dict(zip(tables[0].columns, tables[0].rows[0], strict=False))
            if keys := {name: text for name, text in cells.items() if name and names_record(text, directive)}:
                row = TableRow(cells=keys, locators=(Locator(role="checkbox"),))
                found[at] = each.model_copy(update={"control": Control(key="box", row=row)})
    return found
