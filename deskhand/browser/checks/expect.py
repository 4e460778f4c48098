"""The checks `expect`, `expect_no` and `expect_url`, and `sees`. They tell new text from older text."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from deskhand.browser.actions.pointer import retry_look
from deskhand.browser.checks.looks import adding_verdict, judge, require_conclusive
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import (
    FrameReply,
    quoted,
    require_one_row,
    require_place,
    require_ready,
    still_loading,
    where,
)
from deskhand.browser.page.view import NotYet, ScanInProgress, View
from deskhand.core.encodings import UTF8, codec_of, encoding_of
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.regexes import wildcard
from deskhand.playbooks.steps import Check, Sees, Within

_UNCLEAR = {"negated", "inside"}

Objected = Callable[[], Awaitable[bool]]
"""Says whether the site has objected to the write being checked, in which case the checks stop waiting."""


async def check(
    view: View, checks: Sequence[Check], timeout: float | None, *, patient: bool, objected: Objected | None
) -> None:
    """Raises CHECK_FAILED unless all checks hold. Unless `patient`, a loaded page is looked at only once."""

    async def look() -> None:
        await view.writes.settled()
        loaded = patient or await view.is_loaded()
        try:
            for one in checks:
                await _TESTS[one.kind](view, one)
            for one in checks:
                await _require_typed_case(view, one)
        except NotYet as reason:
            if objected and await objected():
                raise DeskhandError.of(reason.error) from None
            if patient or reason.code == Code.TIMED_OUT:
                raise
            raise (DeskhandError.of(reason.error) if loaded else still_loading()) from None

    try:
        await retry_look(view, look, timeout)
    except DeskhandError as error:
        if error.code in (Code.UNEXPECTED_DIALOG, Code.BROWSER_LOST):
            raise
        message = str(error) + ("" if view.tab.navigating else await _page_says(view, str(error)))
        details = {**error.error.details, "cause": error.code.value, "url": view.url}
        raise DeskhandError(Code.CHECK_FAILED, message, **details) from None


async def sees(view: View, step: Sees) -> bool:
    """Whether the text is visible. Raises CHECK_FAILED if the page cannot tell."""

    async def look() -> bool:
        looks = await _look_for(view, step.text, step.within, absence=True)
        _require_loaded(view, looks)
        if step.within.row:
            require_one_row(looks, step.within)
        if any(_text_states(looks)):
            _require_list_loaded(view, looks, step.text)
            return True
        if _flaws(looks) & _UNCLEAR and not view.signing_in:
            raise _unclear(f'Cannot tell whether "{step.text}" is visible{where(step.within)}:', looks)
        if judge(view, looks).look != "fails" and not view.signing_in:
            with adding_verdict(view, looks):
                require_place(looks, step.within)
        require_conclusive(view, looks, f'"{step.text}" is absent{where(step.within)}')
        return False

    try:
        return await retry_look(view, look, step.timeout)
    except DeskhandError as error:
        if error.code not in (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND):
            raise
        message = f'Cannot tell whether "{step.text}" is visible{where(step.within)}. {error}'
        raise DeskhandError(Code.CHECK_FAILED, message, **error.error.details) from None


def says(whole: str, text: str) -> bool:
    """Whether `whole`, the text of a native dialog or a message, contains `text` as whole words."""
    words = r"\s+".join(map(re.escape, text.split()))
    return bool(words and re.search(rf"(?<!\w)(?<!\d[.,]){words}(?!\w|[.,]\d)", whole, re.IGNORECASE))


def url_fits(pattern: str, url: str, page_encoding: str = UTF8) -> bool:
    """Whether the URL matches an `expect_url` pattern, in which `*` matches anything.

    A pattern that starts with `/` or a scheme must match from there to the end of the path, query or
    fragment. Any other pattern must occur in the URL as whole words.
    """

    def decoded(address: str) -> str:
        path, mark, query = address.partition("?")
        return unquote(path) + mark + unquote(query, codec_of(encoding_of(query, page_encoding)))

    body = wildcard(decoded(pattern).rstrip("/").split("*"))
    if not re.match(r"/|https?://", pattern):
        return bool(re.search(rf"(?<![^\W_])(?:{body})(?![^\W_])|^(?:{body})$", decoded(url)))
    parts = urlsplit(url)
    rest = url.removeprefix(f"{parts.scheme}://{parts.netloc}") if pattern.startswith("/") else url
    return bool(re.match(rf"{body}/?($|[?&#])", decoded(rest)))


async def _expect(view: View, check: Check) -> None:
    for dialog in view.history.dialogs if check.within == Within() else ():
        if says(dialog, check.text) and await view.call("affirms", dialog, check.text):
            return
    # A page may confirm a write and then navigate away before it has settled.
    seen_at = view.history.seen_after_write.get(check.model_dump_json())
    if seen_at not in (None, (view.url, view.tab.documents)):
        return
    looks = await _look_for(view, check.text, check.within, whole=not check.contains)
    for spelling in check.spellings:
        if not any(_text_states(looks)):
            others = await _look_for(view, spelling, check.within, whole=not check.contains)
            looks = others if any(_text_states(others)) else looks
    with adding_verdict(view, looks):
        await _require_shown(view, check, looks)
    if check.entered_in:
        await _require_in_its_column(view, check)


async def _require_in_its_column(view: View, check: Check) -> None:
    """A value may equal another cell by chance. A column named like its field then leaves that in doubt."""
    query = check.text, check.within.model_dump(), check.entered_in
    for _, column in await view.call_all("columnLacking", *query):
        if column:
            message = (
                f'"{check.text}" is{where(check.within)}, but not in the column "{column}". '
                "Add the column that is meant to in_row, with this value."
            )
            raise NotYet(Code.CHECK_FAILED, message, look="cannot_tell")


async def _require_typed_case(view: View, check: Check) -> None:
    """Raises if a check that holds has found a typed text only in another case."""
    if not check.typed:
        return
    query = {**check.model_dump(), "contains": check.contains, "fields": check.entered_in}
    for _, text in await view.call_all("inOtherCase", query, not view.history.entries):
        if text:
            message = (
                f'The page has "{text}"{where(check.within)} only with other upper and lower case, so the '
                "job may or may not be done. Give the value as the site shows it, or remove skip_if_done."
            )
            raise NotYet(Code.CHECK_FAILED, message, look="cannot_tell")


async def _require_shown(view: View, check: Check, looks: Sequence[FrameReply]) -> None:
    history = view.history
    require_place(looks, check.within)
    if check.within.row:
        require_one_row(looks, check.within)
    states = _text_states(looks)
    if "fresh" in states:
        _require_list_loaded(view, looks, check.text)
        return
    expected = f'Expected "{check.text}"{where(check.within)}'
    if "settling" in states and not check.within.row:
        history.seen_after_write[check.model_dump_json()] = (view.url, view.tab.documents)
    if "settling" in states or "optimistic" in states:
        raise await _still_settling(view)
    if not any(states):
        raise _not_shown(expected, looks)
    # Old text counts only once the input has had its effect, which may be a write or a new page.
    _require_loaded(view, looks)
    await view.writes.settled()
    wrote = view.writes.released > history.released
    if (wrote and history.checks_follow_input) or ("old" not in states and not view.signing_in):
        message = f"{expected}, but it is only there from before the action."
        raise NotYet(Code.CHECK_FAILED, message, look="cannot_tell")
    _require_list_loaded(view, looks, check.text)


async def _still_settling(view: View) -> ScanInProgress:
    """Waits briefly, and returns an error that restarts the step's timeout. The page limits this wait."""
    await view.call("nextActivity", 25)
    return ScanInProgress(Code.TIMED_OUT, "The page has not come to rest after the write.")


def _not_shown(expected: str, looks: Sequence[FrameReply]) -> NotYet:
    flaws = _flaws(looks)
    if rows := [name for look in looks for name in look["placeNames"]]:
        advice = " To accept a part of a cell, write expect: {contains: ...}." if "part" in flaws else ""
        details = {"look": "cannot_tell"} if flaws & _UNCLEAR else {}
        return NotYet(Code.CHECK_FAILED, f"{expected}, but found {rows[0]}.{advice}", **details)
    if flaws & _UNCLEAR:
        return _unclear(f"{expected}, but", looks)
    outcome = "the page says the opposite" if flaws else "it is not there"
    return NotYet(Code.CHECK_FAILED, f"{expected}, but {outcome}.")


def _unclear(opening: str, looks: Sequence[FrameReply]) -> NotYet:
    """Returns the error for a text that is neither present nor absent."""
    place = "inside a longer word" if _flaws(looks) == {"inside"} else "beside a negation"
    message = f"{opening} it shows only {place}. Give more of its sentence, or narrow the look."
    return NotYet(Code.CHECK_FAILED, message, look="cannot_tell")


def _require_list_loaded(view: View, looks: Sequence[FrameReply], text: str) -> None:
    """Accepts a text such as "No data" only if the list has loaded, since a loading list shows it too."""
    if any(look["early"] for look in looks):
        _require_loaded(view, looks)
        require_conclusive(view, looks, f'"{text}" is true')


async def _expect_no(view: View, check: Check) -> None:
    looks = await _look_for(view, check.text, check.within, absence=True)
    with adding_verdict(view, looks):
        if sign := next(filter(None, (look.get("pagedBeside") for look in looks)), None):
            message = (
                f"{_still_there(check, looks)} The list shows {sign}, and one page of several could not "
                "prove that the row is gone. Filter the list down to one page."
            )
            raise NotYet(Code.CHECK_FAILED, message, look="broken")
        if any(_text_states(looks)):
            raise NotYet(Code.CHECK_FAILED, _still_there(check, looks))
        if _flaws(looks):
            raise _unclear(f'Expected no "{check.text}"{where(check.within)}, but', looks)
        if any(look["mayReturn"] for look in looks):
            raise await _still_settling(view)
        _require_loaded(view, looks)
        # If the row, region or dialog is missing, nothing is known about its text.
        if not (check.denies_its_row and judge(view, looks).look == "fails"):
            require_place(looks, check.within)
    require_conclusive(view, looks, f'"{check.text}" is gone')


def _still_there(check: Check, looks: Sequence[FrameReply]) -> str:
    message = f'Expected no "{check.text}"{where(check.within)}, but it is there.'
    cell = next(filter(None, (look["longerCell"] for look in looks)), None)
    if cell and not check.within.row:
        message += f' It is part of the cell "{cell}". To say that just its own row is gone, add in_row.'
    return message


async def _expect_url(view: View, check: Check) -> None:
    await view.call("arrival")
    base = urlsplit(view.site.url).path.rstrip("/")
    patterns = [check.text, base + check.text] if check.text.startswith("/") else [check.text]
    if (
        view.tab.failed_url
        or view.tab.navigating
        or not any(url_fits(one, view.url, view.tab.encoding) for one in patterns)
    ):
        message = f'Expected the address to fit "{check.text}", but it is {view.url}.'
        with adding_verdict(
            view, [] if view.tab.navigating else [await view.call("stateOfPage", Within().model_dump())]
        ):
            raise NotYet(Code.CHECK_FAILED, message)


_TESTS = {"expect": _expect, "expect_no": _expect_no, "expect_url": _expect_url}


async def _look_for(
    view: View, text: str, within: Within, *, absence: bool = False, whole: bool = False
) -> list[FrameReply]:
    wrote = view.writes.released > view.history.released
    options = {"stored": not view.history.entries, "absence": absence, "whole": whole, "wrote": wrote}
    answers = await view.call_all("lookFor", text, within.model_dump(), options)
    looks = [look for _, look in answers]
    require_ready(looks)
    if view.tab.navigating:
        raise still_loading()
    return looks


def _text_states(looks: Sequence[FrameReply]) -> list[str | None]:
    return [state for look in looks for state in look["textStates"]]


def _flaws(looks: Sequence[FrameReply]) -> set[str]:
    """Returns why occurrences of the text did not count: `opposite`, `negated`, `inside` or `part`."""
    return {flaw for look in looks for flaw in look["flaws"]}


def _require_loaded(view: View, looks: Sequence[FrameReply]) -> None:
    if view.tab.loading or not all(look["loaded"] for look in looks):
        raise still_loading()


async def _page_says(view: View, message: str) -> str:
    """Returns a sentence that quotes the page's alerts, except those that `message` already quotes."""
    with suppress(DeskhandError, DocumentGone):
        shown = await view.until(lambda: view.call_all("alertsShown"), 0)
        if alerts := [text for _, texts in shown for text in texts if f'says "{text}"' not in message]:
            return f" The page says: {quoted(alerts, ' ')}"
    return ""
