"""Checks: whether the page says something, and says it now rather than from before the action."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from deskhand.browser.inpage import DocumentGone
from deskhand.browser.looks import judge, judged, require_telling
from deskhand.browser.pointer import patiently
from deskhand.browser.targets import (
    Answer,
    quoted,
    require_one_row,
    require_place,
    require_ready,
    still_loading,
    where,
)
from deskhand.browser.view import NotYet, View
from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.steps import Check, Sees, Within


async def check(view: View, checks: Sequence[Check], timeout: float | None, *, patient: bool) -> None:
    async def look() -> None:
        await view.writes.settled()
        loaded = patient or (all(dict(await view.call_all("isLoaded")).values()) and not view.tab.loading)
        try:
            for one in checks:
                await _TESTS[one.kind](view, one)
        except NotYet as reason:
            if await _has_said_no(view):
                raise DeskhandError.of(reason.error) from None
            if patient or reason.code == Code.TIMED_OUT:
                raise
            raise (DeskhandError.of(reason.error) if loaded else still_loading()) from None

    try:
        await patiently(view, look, timeout)
    except DeskhandError as error:
        if error.code in (Code.UNEXPECTED_DIALOG, Code.BROWSER_LOST):
            raise
        message = str(error) + ("" if view.tab.navigating else await _page_says(view, str(error)))
        details = {**error.error.details, "cause": error.code.value, "url": view.url}
        raise DeskhandError(Code.CHECK_FAILED, message, **details) from None


async def _has_said_no(view: View) -> bool:
    """A toast that refuses the write would be gone by the time that the check gives up."""
    texts, trail = view.site.rejected_when, view.trail
    if not (texts and trail.beside and view.writes.released > trail.released):
        return False
    return any(said for _, said in await view.call_all("hasAdded", texts))


async def sees(view: View, step: Sees) -> bool:
    async def look() -> bool:
        looks = await _look_for(view, step.text, step.within, absence=True)
        _require_loaded(view, looks)
        if step.within.row:
            require_one_row(looks, step.within)
        if any(_sightings(looks)):
            _require_its_data(view, looks, step.text)
            return True
        if judge(view, looks).look != "fails" and not view.signing_in:
            with judged(view, looks):
                require_place(looks, step.within)
        require_telling(view, looks, f'"{step.text}" is absent{where(step.within)}')
        return False

    try:
        return await patiently(view, look, step.timeout)
    except DeskhandError as error:
        if error.code not in (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND):
            raise
        message = f'Cannot tell whether "{step.text}" is visible{where(step.within)}. {error}'
        raise DeskhandError(Code.CHECK_FAILED, message, **error.error.details) from None


def says(whole: str, text: str) -> bool:
    """Whether a native dialog's text has these words."""
    words = r"\s+".join(map(re.escape, text.split()))
    return bool(words and re.search(rf"(?<!\w)(?<!\d[.,]){words}(?!\w|[.,]\d)", whole, re.IGNORECASE))


def url_fits(pattern: str, url: str) -> bool:
    """A `*` fits anything. A pattern that starts with `/` or a scheme must fit from there to the end of
    the path, query or fragment; any other must be in the URL as whole words."""
    body = ".*".join(map(re.escape, unquote(pattern).rstrip("/").split("*")))
    if not re.match(r"/|https?://", pattern):
        return bool(re.search(rf"(?<![^\W_])(?:{body})(?![^\W_])|^(?:{body})$", unquote(url)))
    parts = urlsplit(url)
    rest = url.removeprefix(f"{parts.scheme}://{parts.netloc}") if pattern.startswith("/") else url
    return bool(re.match(rf"{body}/?($|[?&#])", unquote(rest)))


async def _expect(view: View, check: Check) -> None:
    trail = view.trail
    if check.within == Within() and any(says(dialog, check.text) for dialog in trail.dialogs):
        return
    looks = await _look_for(view, check.text, check.within)
    with judged(view, looks):
        await _require_shown(view, check, looks)


async def _require_shown(view: View, check: Check, looks: Sequence[Answer]) -> None:
    trail = view.trail
    require_place(looks, check.within)
    if check.within.row:
        require_one_row(looks, check.within)
    sightings = _sightings(looks)
    if "fresh" in sightings:
        _require_its_data(view, looks, check.text)
        return
    expected = f'Expected "{check.text}"{where(check.within)}'
    if not any(sightings):
        rows = [name for look in looks for name in look["placeNames"]]
        raise NotYet(
            Code.CHECK_FAILED, f"{expected}, but " + (f"found {rows[0]}." if rows else "it is not there.")
        )
    # Old text counts only once the input has had its effect, which may be a write or a new page.
    _require_loaded(view, looks)
    await view.writes.settled()
    if view.writes.released > trail.released and (trail.beside or "old" not in sightings):
        raise NotYet(Code.CHECK_FAILED, f"{expected}, but it is only there from before the action.")


def _require_its_data(view: View, looks: Sequence[Answer], text: str) -> None:
    """A list also says "No data" before its rows have come, and when they failed to come."""
    if any(look["early"] for look in looks):
        _require_loaded(view, looks)
        require_telling(view, looks, f'"{text}" is true')


async def _expect_no(view: View, check: Check) -> None:
    looks = await _look_for(view, check.text, check.within, absence=True)
    with judged(view, looks):
        if any(_sightings(looks)):
            message = f'Expected no "{check.text}"{where(check.within)}, but it is there.'
            raise NotYet(Code.CHECK_FAILED, message)
        _require_loaded(view, looks)
        # A row, region or dialog that is missing proves nothing about what it says.
        require_place(looks, check.within)
    require_telling(view, looks, f'"{check.text}" is gone')


async def _expect_url(view: View, check: Check) -> None:
    await view.call("arrival")
    base = urlsplit(view.site.url).path.rstrip("/")
    patterns = [check.text, base + check.text] if check.text.startswith("/") else [check.text]
    if view.tab.failed_url or view.tab.navigating or not any(url_fits(one, view.url) for one in patterns):
        message = f'Expected the address to fit "{check.text}", but it is {view.url}.'
        with judged(
            view, [] if view.tab.navigating else [await view.call("stateOfPage", Within().model_dump())]
        ):
            raise NotYet(Code.CHECK_FAILED, message)


_TESTS = {"expect": _expect, "expect_no": _expect_no, "expect_url": _expect_url}


async def _look_for(view: View, text: str, within: Within, *, absence: bool = False) -> list[Answer]:
    answers = await view.call_all("lookFor", text, within.model_dump(), not view.trail.entries, absence)
    looks = [look for _, look in answers]
    require_ready(looks)
    if view.tab.navigating:
        raise still_loading()
    return looks


def _sightings(looks: Sequence[Answer]) -> list[str | None]:
    return [sighting for look in looks for sighting in look["sightings"]]


def _require_loaded(view: View, looks: Sequence[Answer]) -> None:
    if view.tab.loading or not all(look["loaded"] for look in looks):
        raise still_loading()


async def _page_says(view: View, message: str) -> str:
    """The page's alerts, without those that the message has quoted."""
    with suppress(DeskhandError, DocumentGone):
        shown = await view.until(lambda: view.call_all("alertsShown"), 0)
        if alerts := [text for _, texts in shown for text in texts if f'says "{text}"' not in message]:
            return f" The page says: {quoted(alerts, ' ')}"
    return ""
