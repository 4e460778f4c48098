"""The `read_table` verb: reads the named columns of every row on every page, or fails if rows are missed."""

import time
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Frame
from pydantic import JsonValue

from deskhand.browser.actions.pointer import click_when_ready, retry_look
from deskhand.browser.checks.looks import require_conclusive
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
from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import ReadTable

MOST_ROWS = 200_000


class PagerPosition(Model):
    """The position that a pager shows, counted in pages or in rows, as `unit` says.

    `at` is the current page or first row, and `next` is the `at` of the following page. `more` says that
    pages follow, `past` that the position is beyond the end, and `words` is the pager's text.
    """

    unit: str
    at: int
    next: int
    more: bool
    past: bool
    words: str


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
    grown: bool = False
    """Whether the rows were added below those already read, as by "Load more"."""
    position: PagerPosition | None = None
    whole: str = ""
    """A digest of the rows' whole text, including the columns that were not asked for."""

    @property
    def digests(self) -> set[str]:
        """Digests that identify this page. The second ignores other columns, such as one with "2 s ago"."""
        return {self.whole, digest(self.position.at, self.rows)} if self.position else {self.whole}


async def read_table(view: View, step: ReadTable) -> JsonValue:
    page = await _read_settled(view, step, set(), MOST_ROWS)
    rows, digests, seen, declared = list(page.rows), page.digests, page.seen, page.declared
    first, total = True, page.total
    while step.next and page.rows and await _click_next(view, step, page, first):
        following = await _next_page(view, step, page, digests, MOST_ROWS - len(rows))
        if following is None:
            break
        page, first = following, False
        rows += page.rows
        digests |= page.digests
        seen, declared, total = seen + page.seen, page.declared, page.total or total
    if step.next and page.position and page.position.more:
        raise _incomplete(f'its pager says "{page.position.words}", and `next` leads no further')
    if step.next and len(rows) < total:
        raise _incomplete(f"the page says that it has {total:,} rows, and `next` leads to {len(rows):,}")
    if seen < declared:
        advice = "" if step.next else " If it has a pager, name that in `next`."
        raise _incomplete(f"it says that it has {declared:,} rows, and shows {seen:,}", advice)
    return [dict(zip(step.columns, row, strict=True)) for row in rows]


async def _next_page(
    view: View, step: ReadTable, last: TablePage, digests: set[str], most: int
) -> TablePage | None:
    """Returns the page that the click on the pager loaded, or None if no new page came."""
    page = await _read_settled(view, step, digests, most)
    before, position = last.position, page.position
    comparable = before and position and before.unit == position.unit and not page.grown
    follows = before and position and comparable and position.at == before.next and not position.past
    if not page.rows or page.digests & digests:
        await _require_answered(view)
        # Only the pager can tell a page of identical rows from the same page again.
        return page if page.rows and follows else None
    if before and position and comparable and position.at > before.next:
        raise _incomplete(f'`next` went from "{before.words}" to "{position.words}"')
    if before and position and comparable and position.at < before.at:
        return None
    return page


async def _read_settled(view: View, step: ReadTable, digests: set[str], most: int) -> TablePage:
    """Reads the current page. No rows, or rows already read, are accepted only once the page has settled."""
    end = time.monotonic() + (step.timeout or LOAD_TIMEOUT)
    while True:
        page = await _read(view, step, most, continues=bool(digests))
        if (page.rows and not page.digests & digests) or not await _tables_change(view):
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


async def _click_next(view: View, step: ReadTable, page: TablePage, first: bool) -> bool:
    """Clicks the control for the next page. Returns False if there is none, or it is disabled."""
    assert page.frame
    frame = page.frame
    query = [locator.model_dump(exclude_none=True) for locator in step.next], step.within.model_dump()
    control: FrameReply = await in_page.call(frame, "pagerControl", *query)
    if css := control.get("badSelector"):
        raise DeskhandError(Code.BAD_VALUE, f'"{css}" is not a valid CSS selector.')
    if several := control.get("several"):
        raise ambiguous(
            f"`next` fits {len(several)} controls", several, len(several), "Add nth to choose one."
        )
    if first and control.get("unknown"):
        raise DeskhandError(
            Code.TARGET_NOT_FOUND,
            f"Nothing fits `next`, but the table has a pager: {', '.join(control['unknown'])}. "
            "Name its control for the next page.",
        )
    if "ref" not in control:
        return False

    async def aim() -> Found:
        nonlocal control
        known, control = control, {}
        known = known or await in_page.call(frame, "pagerControl", *query)
        if "ref" not in known:
            raise NotYet(Code.TARGET_NOT_FOUND, "The pager's control has left the page.")
        found = Found(frame, known["ref"], known["text"])
        return Found(frame, found.ref, found.text, await found.call("aimAtPager", not view.acted))

    await click_when_ready(view, aim, step.timeout)
    return True


async def _read(view: View, step: ReadTable, most: int, *, continues: bool) -> TablePage:
    frame = await retry_look(view, lambda: _find(view, step, continues=continues), step.timeout)
    if frame is None:
        return TablePage()
    read = await _finish(frame, await in_page.call(frame, "readTable", most, continues), step.timeout)
    if len(read["rows"]) > most or read["seen"] > MOST_ROWS:
        message = f"The table has more than {MOST_ROWS:,} rows. Filter it first, or download an export."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message, limit=MOST_ROWS)
    position = read["position"] and PagerPosition(**read["position"])
    counts = read["seen"], read["declared"], read["total"]
    return TablePage(frame, read["rows"], *counts, read["grown"], position, digest(read["print"]))


async def _find(view: View, step: ReadTable, *, continues: bool) -> Frame | None:
    """Returns the frame of the one matching table, or None if the page says that its list is empty."""
    query = {
        "columns": step.columns,
        "within": step.within.model_dump(),
        "searched": bool(view.history.entries),
    }
    started = await view.call_all("findTable", query)
    surveys = [(frame, await _finish(frame, answer, step.timeout)) for frame, answer in started]
    looks = [survey for _, survey in surveys]
    if view.tab.navigating or not all(look.get("ready", True) for look in looks):
        raise still_loading()
    fits = [(frame, survey, names) for frame, survey in surveys for names in survey["fits"]]
    if len(fits) > 1:
        tables = [f"table with {', '.join(names)}" for _, _, names in fits]
        advice = "Add another column, or name the table's part of the page with `in`."
        raise ambiguous(f"{len(fits)} tables have {quoted(step.columns)}", tables, len(fits), advice)
    if fits:
        frame, survey, names = fits[0]
        if survey["twice"]:
            message = f"{quoted(survey['twice'])} fits several columns. The columns are {', '.join(names)}."
            raise DeskhandError(Code.AMBIGUOUS_TARGET, message, candidates=names)
        if "page" in survey and not continues:
            require_conclusive(view, looks, "the list is empty")
        return frame
    if (status := (await view.call("arrival"))["status"]) >= 400:
        message = f"The site answered {view.url} with HTTP {status}."
        raise DeskhandError(Code.SITE_ERROR, message, url=view.url, status=status)
    require_place(looks, step.within)
    others = [names for look in looks for names in look["others"]]
    signed_out = any(shows for _, shows in await view.call_all("showsPasswordField"))
    if not others and not signed_out and any(look["notice"] for look in looks):
        if not continues:
            require_conclusive(view, looks, "the list is empty")
        return None
    there = "; ".join(", ".join(f'"{name}"' for name in names) for names in others)
    advice = (
        f"The columns are {there}." if others else "The page has no table, and does not say that it is empty."
    )
    message = f"No table{where(step.within)} has the columns {quoted(step.columns)}. {advice}"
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


def _incomplete(cause: str, advice: str = "") -> DeskhandError:
    return DeskhandError(Code.ACTION_FAILED, f"Could not read the whole table: {cause}.{advice}")
