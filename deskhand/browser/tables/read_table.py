"""The `read_table` verb: reads the named columns of every row, and proves that the list has ended."""

import time
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Frame
from pydantic import JsonValue

from deskhand.browser.actions.pointer import click_when_ready, retry_look
from deskhand.browser.checks.looks import doubt_about_page, require_conclusive
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import (
    Found,
    FrameReply,
    ambiguous,
    quoted,
    require_place,
    still_loading,
    where,
)
from deskhand.browser.page.view import LOAD_TIMEOUT, NotYet, View
from deskhand.browser.tables.pages_ahead import PagesAhead
from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import ReadTable, Target

MOST_ROWS = 200_000
_ADVICE_WITHOUT_NEXT = (
    " Name the control for more rows in `next`. To read only a part, add `limit`, or `pages: 1`."
)
_ADVICE_WITH_NEXT = " Check that `next` names the control for more rows, or state the end with `until`."


class PagerPosition(Model):
    """The position that a pager shows, counted in pages or in rows, as `unit` says.

    `at` is the current page or first row, and `next` is the `at` of the following page. `more` says that
    pages follow, `past` that the position is beyond the end, and `words` is the pager's text. The
    position is `assumed` if the pager marks no page as the current one.
    """

    unit: str
    at: int
    next: int
    more: bool
    past: bool
    words: str
    assumed: bool = False


@dataclass(frozen=True)
class TablePage:
    """One page of the table."""

    frame: Frame | None = None
    rows: list[list[str]] = field(default_factory=list)
    seen: int = 0
    """The number of rows on the page, including those that hold no record."""
    declared: int = 0
    """The number of rows that the table's `aria-rowcount` declares, perhaps for all pages."""
    total: int = 0
    """The number of rows on all pages, according to the text beside the table."""
    exact: bool = False
    """Whether `total` comes from a range that fits the page's rows, so that it is also an upper bound."""
    grown: bool = False
    """Whether the rows were added below those already read, as by "Load more"."""
    position: PagerPosition | None = None
    whole: str = ""
    """A digest of the rows' whole text, including the columns that were not asked for."""

    @property
    def digests(self) -> set[str]:
        """Digests that identify this page. The second ignores other columns, such as one with "2 s ago"."""
        shown = self.position and not self.position.assumed and self.position.at
        return {self.whole, digest(shown, self.rows)} if shown else {self.whole}


@dataclass
class Reading:
    """What has been read so far."""

    page: TablePage = field(default_factory=TablePage)
    """The latest page."""
    pages: int = 0
    rows: list[list[str]] = field(default_factory=list)
    digests: set[str] = field(default_factory=set)
    seen: int = 0
    total: int = 0
    address: str | None = None
    """The address from which the pager loaded the latest page, if its control named one."""
    follows_links: bool = False
    """Whether the last click on the pager only loaded the address of its link, as a new document."""
    has_pager: bool = False
    """Whether the control that `next` names has been found."""

    def add(self, page: TablePage) -> None:
        self.page, self.pages = page, self.pages + 1
        self.rows += page.rows
        self.digests |= page.digests
        self.seen, self.total = self.seen + page.seen, page.total or self.total


async def read_table(view: View, step: ReadTable) -> JsonValue:
    reading = Reading()
    reading.add(await _read_settled(view, step, reading))
    start = reading.page.position
    if start and start.at > 1 and reading.rows and not (step.pages or step.until):
        raise _incomplete(f'it begins at "{start.words}"', " Open its first page, or add `pages`.")
    async with PagesAhead(view) as ahead:
        view.note = await _read_to_end(view, step, reading, ahead)
    return [dict(zip(step.columns, row, strict=True)) for row in reading.rows[: step.limit]]


async def _read_to_end(view: View, step: ReadTable, reading: Reading, ahead: PagesAhead) -> str:
    """Reads the following pages, and returns a sentence that says how the end was proved."""
    while not (stated := await _stated_end(step, reading)):
        control = await _next_control(step, reading)
        reading.has_pager |= "named" in control
        if "ref" not in control:
            return _proved_end(step, reading, await _signs_of_more(reading))
        # A control that has turned no page yet may not be the pager's, and the click may replace the page.
        signs = await _signs_of_more(reading, control["ref"]) if reading.pages == 1 else []
        if ahead.foresaw(control) and control.get("addressAfter") and _may_fetch_ahead(step, reading):
            await ahead.fetch(control["address"], control["addressAfter"])
        documents, released = view.tab.documents, view.writes.released
        await _click_next(view, step, reading, control)
        reading.follows_links = (view.url, view.tab.documents, view.writes.released) == (
            control.get("address"),
            documents + 1,
            released,
        )
        following = await _next_page(view, step, reading)
        if following is None:
            return _proved_end(step, reading, signs)
        reading.add(following)
        reading.address = control.get("address")
    return stated


def _may_fetch_ahead(step: ReadTable, reading: Reading) -> bool:
    """Whether the pager has plain links, and the step will read at least two more pages if there are any."""
    wants_pages = not step.pages or reading.pages + 2 <= step.pages
    wants_rows = not step.limit or len(reading.rows) + len(reading.page.rows) < step.limit
    return reading.follows_links and wants_pages and wants_rows and not step.until


async def _stated_end(step: ReadTable, reading: Reading) -> str | None:
    if step.limit and len(reading.rows) >= step.limit:
        return f"It stopped after row {step.limit:,}, as `limit` says."
    if step.pages and reading.pages >= step.pages:
        return f"It stopped after page {reading.pages:,}, as `pages` says."
    frame = reading.page.frame
    if step.until and frame and await in_page.call(frame, "showsLastPage", _locators(step.until)):
        return "The page shows the end that `until` names."
    return None


def _proved_end(step: ReadTable, reading: Reading, signs: list[str]) -> str:
    """Returns how the end of the list is proved, now that no further page can be read, or else raises."""
    page, count, total = reading.page, len(reading.rows), reading.total
    advice = _ADVICE_WITH_NEXT if step.next else _ADVICE_WITHOUT_NEXT
    if step.until and count:
        raise _incomplete(f"after {count:,} rows there is no further page, and `until` does not show")
    if page.position and page.position.more:
        raise _incomplete(f'its pager says "{page.position.words}", and no further page was reached', advice)
    if count < total or (page.exact and count > total):
        raise _incomplete(f"the page says that it has {total:,} rows, and {count:,} were read", advice)
    if reading.seen < page.declared:
        raise _incomplete(f"it says that it has {page.declared:,} rows, and shows {reading.seen:,}", advice)
    if signs and not page.exact:
        cause = f"after {count:,} rows the page still shows {', '.join(signs)}"
        code = Code.TARGET_NOT_FOUND if step.next and not reading.has_pager else Code.ACTION_FAILED
        raise _incomplete(cause, advice, code)
    if not count:
        return "The page shows an empty list."
    if count == total or reading.seen == page.declared:
        return f"The page's own count agrees: {count:,}."
    if page.position or reading.has_pager or reading.pages > 1:
        return f"The pager offers nothing unread after page {reading.pages:,}."
    return "The bottom was reached, and the page came to rest with no sign of more."


async def _signs_of_more(reading: Reading, tried: str | None = None) -> list[str]:
    if not reading.page.frame:
        return []
    counted = reading.total == len(reading.rows)
    state = {
        "page": reading.pages,
        "rows": len(reading.rows),
        "address": reading.address,
        "tried": tried,
        "wary": not counted and not (reading.has_pager and not tried),
    }
    return list(await in_page.call(reading.page.frame, "signsOfMore", state))


async def _next_page(view: View, step: ReadTable, reading: Reading) -> TablePage | None:
    """Returns the page that the click on the pager loaded, or None if no new page came."""
    page = await _read_settled(view, step, reading)
    before, position = reading.page.position, page.position
    is_new = page.rows and not page.digests & reading.digests
    if not is_new:
        await _require_answered(view)
    if not (before and position) or before.unit != position.unit or page.grown or position.assumed:
        return page if is_new else None
    if not is_new:
        # Only the pager can tell a page of identical rows from the same page again.
        return page if page.rows and position.at == before.next and not position.past else None
    if position.at > before.next:
        raise _incomplete(f'`next` went from "{before.words}" to "{position.words}"')
    return None if position.at < before.at else page


async def _read_settled(view: View, step: ReadTable, reading: Reading) -> TablePage:
    """Reads the current page. No rows, or rows already read, are accepted only once the page has settled."""
    end = time.monotonic() + (step.timeout or LOAD_TIMEOUT)
    while True:
        page = await _read(view, step, reading)
        if (page.rows and not page.digests & reading.digests) or not await _tables_change(view):
            return page
        if time.monotonic() > end:
            raise still_loading()


async def _tables_change(view: View) -> bool:
    async def look() -> None:
        if not any(changed for _, changed in await view.call_all("tablesChanged")):
            raise NotYet(Code.CHECK_FAILED, "The tables have not changed.")

    try:
        await view.until(look, None)
    except DeskhandError as error:
        if error.code != Code.CHECK_FAILED:
            raise
        return False
    return True


async def _require_answered(view: View) -> None:
    for _, trouble in await view.call_all("pagerRequests"):
        if trouble["waiting"]:
            raise still_loading()
        if trouble["failure"]:
            raise DeskhandError(Code.SITE_ERROR, f"The next page did not come: {trouble['failure']}.")


def _locators(target: Target) -> list[dict[str, Any]]:
    return [locator.model_dump(exclude_none=True) for locator in target]


def _require_valid_selector(reply: FrameReply) -> None:
    if css := reply.get("badSelector"):
        raise DeskhandError(Code.BAD_VALUE, f'"{css}" is not a valid CSS selector.')


async def _next_control(step: ReadTable, reading: Reading) -> FrameReply:
    """Finds the control for the next page. The reply has no `ref` if there is none, or it is disabled."""
    if not (step.next and reading.page.rows and reading.page.frame):
        return {}
    query = _locators(step.next), step.within.model_dump(), reading.pages
    control: FrameReply = await in_page.call(reading.page.frame, "pagerControl", *query)
    _require_valid_selector(control)
    if several := control.get("several"):
        raise ambiguous(
            f"`next` fits {len(several)} controls", several, len(several), "Add nth to choose one."
        )
    return control


async def _click_next(view: View, step: ReadTable, reading: Reading, control: FrameReply) -> None:
    assert reading.page.frame
    frame = reading.page.frame

    async def aim() -> Found:
        nonlocal control
        known, control = control, {}
        known = known or await _next_control(step, reading)
        if "ref" not in known:
            raise NotYet(Code.TARGET_NOT_FOUND, "The pager's control has left the page.")
        found = Found(frame, known["ref"], known["text"])
        return Found(frame, found.ref, found.text, await found.call("aimAtPager", not view.acted))

    await click_when_ready(view, aim, step.timeout)


async def _read(view: View, step: ReadTable, reading: Reading) -> TablePage:
    found = await retry_look(view, lambda: _find(view, step, continues=reading.pages > 0), step.timeout)
    if found is None:
        return TablePage()
    frame, index = found
    if await in_page.call(frame, "pointerMayChangeRows", index):
        await view.page.mouse.move(-1, -1)
    before = {"pages": reading.pages, "rows": len(reading.rows)}
    most = min(step.limit or MOST_ROWS, MOST_ROWS) - len(reading.rows)
    read = await _finish(frame, await in_page.call(frame, "readTable", index, most, before), step.timeout)
    if len(read["rows"]) > most and (step.limit or MOST_ROWS + 1) > MOST_ROWS:
        message = f"The table has more than {MOST_ROWS:,} rows. Filter it first, or download an export."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message, limit=MOST_ROWS)
    position, whole = read.pop("position"), digest(read.pop("print"))
    return TablePage(frame, position=position and PagerPosition(**position), whole=whole, **read)


async def _find(view: View, step: ReadTable, *, continues: bool) -> tuple[Frame, int] | None:
    """Returns the table's frame and its index there, or None if the page says that its list is empty."""
    query = {
        "columns": step.columns,
        "within": step.within.model_dump(),
        "searched": bool(view.history.entries),
        "css": step.css,
        "cells": step.cells,
        "until": _locators(step.until),
    }
    started = await view.call_all("findTable", query)
    surveys = [(frame, await _finish(frame, answer, step.timeout)) for frame, answer in started]
    looks = [survey for _, survey in surveys]
    _require_valid_selector(looks[0])
    if view.tab.navigating or not all(look.get("ready", True) for look in looks):
        raise still_loading()
    fits = [(frame, at, table) for frame, survey in surveys for at, table in enumerate(survey["fits"])]
    if len(fits) > 1 and not step.nth:
        tables = [f"table with {', '.join(table['names'])}" for _, _, table in fits]
        advice = "Add another column, or choose the table with `in`, `css` or `nth`."
        raise ambiguous(f"{len(fits)} tables have {quoted(step.columns)}", tables, len(fits), advice)
    if step.nth and 0 < len(fits) < step.nth:
        message = f"`nth` is {step.nth}, and the number of tables with {quoted(step.columns)} is {len(fits)}."
        raise NotYet(Code.TARGET_NOT_FOUND, message)
    if fits:
        frame, index, table = fits[(step.nth or 1) - 1]
        if table["twice"]:
            names = table["names"]
            message = f"{quoted(table['twice'])} fits several columns. The columns are {', '.join(names)}."
            raise DeskhandError(Code.AMBIGUOUS_TARGET, message, candidates=names)
        if table["unfilled"] or (table["empty"] and not continues):
            require_conclusive(view, looks, "the list is empty")
        return frame, index
    if (status := (await view.call("arrival"))["status"]) >= 400:
        message = f"The site answered {view.url} with HTTP {status}."
        raise DeskhandError(Code.SITE_ERROR, message, url=view.url, status=status)
    require_place(looks, step.within)
    others = [names for look in looks for names in look["others"]]
    signed_out = any(shows for _, shows in await view.call_all("showsPasswordField"))
    if not others and not signed_out and any(look.get("notice") for look in looks):
        if not continues:
            require_conclusive(view, looks, "the list is empty")
        return None
    there = "; ".join(", ".join(f'"{name}"' for name in names) for names in others)
    advice = (
        f"The columns are {there}." if others else "The page has no table, and does not say that it is empty."
    )
    selected = f' that fits "{step.css}"' if step.css else ""
    if all(look.get("page") for look in looks) and (doubt := doubt_about_page(view, looks)):
        advice += f" {doubt.why}"
    elif not (others or step.css):
        advice += " If the list is built otherwise, select its rows with `css` and `cells`."
    message = f"No table{where(step.within)}{selected} has the columns {quoted(step.columns)}. {advice}"
    raise NotYet(Code.TARGET_NOT_FOUND, message, near=[name for names in others for name in names])


async def _finish(frame: Frame, answer: FrameReply, timeout: float | None) -> Any:
    """Resumes the page's table work until it has a result.

    The timeout restarts whenever it makes progress.
    """
    progress, since = None, time.monotonic()
    while "value" not in answer:
        if answer.get("gone"):
            raise DocumentGone
        if "unsure" in answer:
            raise _incomplete(answer["unsure"])
        if answer["progress"] != progress:
            progress, since = answer["progress"], time.monotonic()
        elif time.monotonic() - since > (timeout or LOAD_TIMEOUT):
            raise DeskhandError.of(still_loading().error)
        answer = await in_page.call(frame, "continueTable")
    return answer["value"]


def _incomplete(cause: str, advice: str = "", code: Code = Code.ACTION_FAILED) -> DeskhandError:
    return DeskhandError(code, f"Could not read the whole table: {cause}.{advice}")
