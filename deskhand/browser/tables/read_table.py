"""`read_table`: the named columns of every row, on every page."""

import time
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Frame
from pydantic import JsonValue

from deskhand.browser.actions.pointer import click_when_ready, patiently
from deskhand.browser.checks.looks import require_telling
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


class Position(Model):
    """What the pager says of the page, counted in pages or in rows."""

    unit: str
    at: int
    next: int
    more: bool
    past: bool
    words: str


@dataclass(frozen=True)
class Sheet:
    """One page of the table."""

    frame: Frame | None = None
    rows: list[list[str]] = field(default_factory=list)
    seen: int = 0
    """Its rows, with those that hold no record."""
    declared: int = 0
    """How many rows the table says that it has, perhaps on all pages."""
    total: int = 0
    """How many rows the text beside the table says that all pages have."""
    grown: bool = False
    """The rows were added below those already read."""
    position: Position | None = None
    whole: str = ""
    """A digest of all that its rows say, also in the columns that were not asked for."""

    @property
    def marks(self) -> set[str]:
        """A page that shares one of these is the same. The second outlasts a column such as "2 s ago"."""
        return {self.whole, digest(self.position.at, self.rows)} if self.position else {self.whole}


async def read_table(view: View, step: ReadTable) -> JsonValue:
    sheet = await _read_at_rest(view, step, set(), MOST_ROWS)
    rows, marks, seen, declared = list(sheet.rows), sheet.marks, sheet.seen, sheet.declared
    first, total = True, sheet.total
    while step.next and sheet.rows and await _turn(view, step, sheet, first):
        following = await _next_sheet(view, step, sheet, marks, MOST_ROWS - len(rows))
        if following is None:
            break
        sheet, first = following, False
        rows += sheet.rows
        marks |= sheet.marks
        seen, declared, total = seen + sheet.seen, sheet.declared, sheet.total or total
    if step.next and sheet.position and sheet.position.more:
        raise _incomplete(f'its pager says "{sheet.position.words}", and `next` leads no further')
    if step.next and len(rows) < total:
        raise _incomplete(f"the page says that it has {total:,} rows, and `next` leads to {len(rows):,}")
    if seen < declared:
        advice = "" if step.next else " If it has a pager, name that in `next`."
        raise _incomplete(f"it says that it has {declared:,} rows, and shows {seen:,}", advice)
    return [dict(zip(step.columns, row, strict=True)) for row in rows]


async def _next_sheet(view: View, step: ReadTable, last: Sheet, marks: set[str], most: int) -> Sheet | None:
    """The page that the click brought, or None if it brought no new one."""
    sheet = await _read_at_rest(view, step, marks, most)
    before, position = last.position, sheet.position
    comparable = before and position and before.unit == position.unit and not sheet.grown
    follows = before and position and comparable and position.at == before.next and not position.past
    if not sheet.rows or sheet.marks & marks:
        await _require_answered(view)
        # Only the pager can tell a page of identical rows from the same page again.
        return sheet if sheet.rows and follows else None
    if before and position and comparable and position.at > before.next:
        raise _incomplete(f'`next` went from "{before.words}" to "{position.words}"')
    if before and position and comparable and position.at < before.at:
        return None
    return sheet


async def _read_at_rest(view: View, step: ReadTable, marks: set[str], most: int) -> Sheet:
    """No rows, or rows that have been read, may mean "not yet". So they count only once the page rests."""
    end = time.monotonic() + (step.timeout or LOAD_TIMEOUT)
    while True:
        sheet = await _read(view, step, most, continues=bool(marks))
        if (sheet.rows and not sheet.marks & marks) or not await _tables_change(view):
            return sheet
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
    for _, trouble in await view.call_all("pagerTrouble"):
        if trouble["waiting"]:
            raise still_loading()
        if trouble["failure"]:
            raise DeskhandError(Code.SITE_ERROR, f"The next page did not come: {trouble['failure']}.")


async def _turn(view: View, step: ReadTable, sheet: Sheet, first: bool) -> bool:
    """Clicks the pager's control, if there is one that is enabled."""
    assert sheet.frame
    frame = sheet.frame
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


async def _read(view: View, step: ReadTable, most: int, *, continues: bool) -> Sheet:
    frame = await patiently(view, lambda: _find(view, step, continues=continues), step.timeout)
    if frame is None:
        return Sheet()
    read = await _finish(frame, await in_page.call(frame, "readTable", most, continues), step.timeout)
    if len(read["rows"]) > most or read["seen"] > MOST_ROWS:
        message = f"The table has more than {MOST_ROWS:,} rows. Filter it first, or download an export."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message, limit=MOST_ROWS)
    position = read["position"] and Position(**read["position"])
    counts = read["seen"], read["declared"], read["total"]
    return Sheet(frame, read["rows"], *counts, read["grown"], position, digest(read["print"]))


async def _find(view: View, step: ReadTable, *, continues: bool) -> Frame | None:
    """The frame of the one table that fits, or None where the page has none and says that it is empty."""
    query = {
        "columns": step.columns,
        "within": step.within.model_dump(),
        "searched": bool(view.trail.entries),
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
            require_telling(view, looks, "the list is empty")
        return frame
    if (status := (await view.call("arrival"))["status"]) >= 400:
        message = f"The site answered {view.url} with HTTP {status}."
        raise DeskhandError(Code.SITE_ERROR, message, url=view.url, status=status)
    require_place(looks, step.within)
    others = [names for look in looks for names in look["others"]]
    signed_out = any(shows for _, shows in await view.call_all("showsPasswordField"))
    if not others and not signed_out and any(look["notice"] for look in looks):
        if not continues:
            require_telling(view, looks, "the list is empty")
        return None
    there = "; ".join(", ".join(f'"{name}"' for name in names) for names in others)
    advice = (
        f"The columns are {there}." if others else "The page has no table, and does not say that it is empty."
    )
    message = f"No table{where(step.within)} has the columns {quoted(step.columns)}. {advice}"
    raise NotYet(Code.TARGET_NOT_FOUND, message, near=[name for names in others for name in names])


async def _finish(frame: Frame, answer: FrameReply, timeout: float | None) -> Any:
    """The result of the work that the page has begun. It may take long, as long as it gets on."""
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
