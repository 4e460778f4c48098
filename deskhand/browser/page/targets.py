"""Resolves a step's target to exactly one element, or raises an error that says why it cannot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from playwright.async_api import Frame

from deskhand.browser.checks.looks import FrameReply as FrameReply
from deskhand.browser.checks.looks import adding_verdict
from deskhand.browser.page import in_page
from deskhand.browser.page.view import NotYet, ScanInProgress, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Locator, Target, Within

Kind = Literal["click", "fill", "select", "toggle", "file", "read", "any"]

KINDS: dict[str, Kind] = {
    "click": "click",
    "download": "click",
    "fill": "fill",
    "select": "select",
    "check": "toggle",
    "uncheck": "toggle",
    "upload": "file",
    "read": "read",
}
"""The kind of control that each verb acts on."""
_NOUNS: dict[Kind, str] = {
    "click": "button or link",
    "fill": "field",
    "select": "list",
    "toggle": "box to tick",
    "file": "file field",
    "read": "field, column or caption",
    "any": "control or text",
}
_MOST_LISTED = 10
# A match by loose text is trusted only on a loaded page, where the real control cannot still be coming.
_LOOSE_RANK = 2


@dataclass(frozen=True)
class Found:
    """An element that was found, by its frame and its in-page reference."""

    frame: Frame
    ref: str
    text: str
    """The element's description for messages, such as `button "Save"`."""
    result: Any = None
    """The result of the in-page function that `find` was given as `then`."""

    async def call(self, function: str, *args: object) -> Any:
        """Calls an in-page function with the element's reference as its first argument."""
        return usable(self, await in_page.call(self.frame, function, self.ref, *args))


def usable(found: Found, result: Any) -> Any:
    """Returns an in-page function's result, or raises if the result has a `problem`.

    The error is `NotYet`, unless the result also has `final`.
    """
    if isinstance(result, dict) and (problem := result.get("problem")):
        failure = DeskhandError if result.get("final") else NotYet
        raise failure(Code.ACTION_FAILED, f"The {found.text} {problem}.")
    return result


async def find(
    view: View,
    target: Target,
    kind: Kind,
    within: Within,
    then: str | None = None,
    *args: object,
    near: str | None = None,
    scrolls: bool = True,
    is_second_look: bool = False,
) -> Found:
    """Looks once for the target, and raises `NotYet` if it is missing. Call it inside `view.until`.

    `then` names an in-page function to call with the element's reference and `args`. On a page with one
    frame, that takes no second round trip. `near` keeps only the elements closest to that text.
    With `scrolls`, a missing target is also sought in the rows that a list has not drawn.
    """
    query = {
        "target": [locator.model_dump(exclude_none=True) for locator in target],
        "kind": kind,
        "within": within.model_dump(),
        "near": near,
        "then": then if len(view.frames) == 1 else None,
        "args": args,
        "watched": target is view.watched,
        "searched": bool(view.history.entries),
    }
    answers: list[tuple[Frame, FrameReply]] = await view.call_all("find", query)
    looks = [answer for _, answer in answers]
    require_ready(looks)
    if css := next((look["badSelector"] for look in looks if "badSelector" in look), None):
        raise DeskhandError(Code.BAD_VALUE, f'"{css}" is not a valid CSS selector.')
    with adding_verdict(view, looks):
        require_place(looks, within)
        if within.row:
            require_one_row(looks, within)
        found = _choose(target, within, answers)
        if found is None:
            if scrolls and not near:
                started = await view.call_all("startTargetSearch", query["target"], kind, query["within"])
                require_ready([{"ready": True, "underway": underway} for _, underway in started])
            offered = await _offered_names(view, target, kind, within)
            # The control may have been drawn between the search and the listing of the names.
            if is_second_look or _sought(target).casefold() not in map(str.casefold, offered):
                raise await _not_found(view, target, kind, within, offered)
    if found is None:
        return await find(
            view, target, kind, within, then, *args, near=near, scrolls=scrolls, is_second_look=True
        )
    if "standing" in looks[0]:
        view.history.earlier_messages = [text for look in looks for text in look["standing"]]
    if query["watched"]:
        matches = (match for look in looks for fit in look["fits"] for match in fit["matches"])
        view.watched_signals = next(
            (match.get("seen") for match in matches if match["ref"] == found.ref), None
        )
        view.watched = None
    if "applied" in looks[0]:
        return Found(found.frame, found.ref, found.text, usable(found, looks[0]["applied"]))
    return Found(found.frame, found.ref, found.text, await found.call(then, *args) if then else None)


def still_loading() -> NotYet:
    return NotYet(Code.TIMED_OUT, "The page did not finish loading. If it is slow, give the step a timeout.")


def require_ready(looks: Sequence[FrameReply]) -> None:
    """Raises `NotYet` unless every frame has loaded and has finished its search."""
    if any(look.get("underway") for look in looks):
        raise ScanInProgress(
            Code.TIMED_OUT, "The table is too long to search. Filter it, or give the step a timeout."
        )
    if not all(look["ready"] for look in looks):
        raise still_loading()


def require_place(looks: Sequence[FrameReply], within: Within) -> None:
    """Fails unless some frame has the dialog, region and row that the step is narrowed to."""
    if any(look["places"] for look in looks):
        return
    lacks = {look["lack"] for look in looks}
    near = [name for look in looks for name in look.get("near") or () if name]
    causes = {look["page"]["missingList"] for look in looks if look.get("page")}
    if "row" not in lacks and ("other columns" in causes or ("column" in lacks and "empty" not in causes)):
        known = {name.casefold() for name in near}
        missing = [name for name in within.row if name.casefold() not in known] or within.row
        message = f"No table has a column {quoted(missing, ' and ')}. The columns are {quoted(near)}."
        raise NotYet(Code.TARGET_NOT_FOUND, message, near=list(near))
    if lacks & {"row", "table", "column"}:
        longer = (
            f" A cell must have just that text. There is the {near[0]}." if lacks == {"row"} and near else ""
        )
        raise NotYet(Code.ROW_NOT_FOUND, f"No row has {_row(within)}.{longer}", row=dict(within.row))
    if "region" in lacks:
        message = f'No part of the page is named "{within.region}".{suggest(within.region or "", near)}'
        raise NotYet(Code.TARGET_NOT_FOUND, message)
    raise NotYet(Code.TARGET_NOT_FOUND, "No dialog is open.")


def require_one_row(looks: Sequence[FrameReply], within: Within) -> None:
    """Raises AMBIGUOUS_TARGET if more than one row matches the step's `in_row`."""
    if (count := sum(look["places"] for look in looks)) > 1:
        rows = [name for look in looks for name in look.get("placeNames", ())]
        advice = "Add another column to in_row to choose one."
        raise ambiguous(f"{count} rows have {_row(within)}", rows, count, advice)


def ambiguous(headline: str, candidates: Sequence[str], count: int, advice: str) -> NotYet:
    """An AMBIGUOUS_TARGET error that lists the first few candidates."""
    listed = candidates[:_MOST_LISTED]
    more = [f"and {count - len(listed)} more"] if count > len(listed) else []
    lines = "".join(f"  {line}\n" for line in (*listed, *more))
    return NotYet(Code.AMBIGUOUS_TARGET, f"{headline}:\n{lines}{advice}", candidates=list(listed))


def quoted(names: Iterable[str], separator: str = ", ") -> str:
    unique = list(dict.fromkeys(names))
    return separator.join(f'"{name}"' for name in unique[:_MOST_LISTED]) + (
        ", …" * (len(unique) > _MOST_LISTED)
    )


def similar(name: str, offered: Iterable[str]) -> list[str]:
    """Up to five of the offered names that resemble `name`."""
    by_key = {other.casefold(): other for other in offered if other}
    key = name.casefold()
    containing = [other for other in by_key if key in other or (len(other) > 2 and other in key)]
    keys = [*get_close_matches(key, by_key, n=3), *sorted(containing, key=len)]
    return [by_key[other] for other in dict.fromkeys(keys)][:5]


def suggest(name: str, offered: Sequence[str]) -> str:
    """A "Did you mean" sentence for an error message, or else a list of the offered names."""
    if name in offered:
        return " The page has that name, but on nothing that fits the rest of the step."
    if near := similar(name, offered):
        return f" Did you mean {quoted(near, ' or ')}?"
    named = [other for other in offered if other and other.strip()]
    return f" There is {quoted(named)}." if named else ""


def where(within: Within) -> str:
    """The row, region and dialog that a step is narrowed to, as a phrase for an error message."""
    return (
        (f" in the row with {_row(within)}" if within.row else "")
        + (f' in "{within.region}"' if within.region else "")
        + (" in the dialog" if within.dialog else "")
    )


def _choose(target: Target, within: Within, answers: Sequence[tuple[Frame, FrameReply]]) -> Found | None:
    """The element of the first locator that matches exactly one, or None if no locator matches any."""
    loaded = all(answer["loaded"] for _, answer in answers)
    ambiguity = None
    for index, locator in enumerate(target):
        fits = [(frame, fit) for frame, a in answers for fit in a["fits"][index : index + 1] if fit["count"]]
        rank = min((fit["rank"] for _, fit in fits), default=0)
        fits = [(frame, fit) for frame, fit in fits if fit["rank"] == rank]
        matches = [Found(frame, m["ref"], m["text"]) for frame, fit in fits for m in fit["matches"]]
        count = sum(fit["count"] for _, fit in fits)
        if locator.nth is not None:
            matches = matches[locator.nth - 1 : locator.nth]
        if len(matches) == 1:
            if not loaded and (index or rank >= _LOOSE_RANK):
                raise still_loading()
            return matches[0]
        if matches and ambiguity is None:
            texts = _distinct_descriptions([match for _, fit in fits for match in fit["matches"]])
            in_rows = all(" in row " in text for text in texts)
            advice = f"Add {'in_row: {Column: value}' if in_rows else 'in, in_dialog or nth'} to choose one."
            if within.row:
                advice = "Add nth to choose one, or give its column's name as the target."
            ambiguity = ambiguous(f"{_name(locator)} fits {count} controls", texts, count, advice)
    if ambiguity:
        raise ambiguity
    return None


def _distinct_descriptions(matches: Sequence[FrameReply]) -> list[str]:
    """The matches' descriptions. Where two are the same, each gets its element's id."""
    texts = [match["text"] for match in matches]
    return [
        f"{text} (css: #{match['id']})" if texts.count(text) > 1 and 0 < len(match["id"]) < 80 else text
        for text, match in zip(texts, matches, strict=True)
    ]


def _sought(target: Target) -> str:
    return next((locator.name for locator in target if locator.name), "")


async def _offered_names(view: View, target: Target, kind: Kind, within: Within) -> list[str]:
    answers = [] if target[0].ref else await view.call_all("availableNames", kind, within.model_dump())
    return [name for _, names in answers for name in names if name]


async def _not_found(
    view: View, target: Target, kind: Kind, within: Within, offered: Sequence[str]
) -> DeskhandError:
    if ref := target[0].ref:
        message = f"The element {ref} is no longer on the page. Look at the page again."
        return DeskhandError(Code.TARGET_NOT_FOUND, message)
    name = _sought(target)
    message = f"No visible {_NOUNS[kind]} fits {' or '.join(map(_name, target))}{where(within)}."
    advice = suggest(name, offered) if name else ""
    if kind == "click" and name and len(view.frames) == 1 and not similar(name, offered):
        nameless = await view.call("namelessControls", within.model_dump())
        advice += f" With no name: {', '.join(nameless[:_MOST_LISTED])}." if nameless else ""
    near = similar(name, offered) if name else []
    return NotYet(Code.TARGET_NOT_FOUND, message + advice, near=list(near), sought=name)


def _name(locator: Locator) -> str:
    given = locator.model_dump(exclude_none=True)
    if set(given) == {"name"}:
        return f'"{locator.name}"'
    return "{" + ", ".join(f"{key}: {value}" for key, value in given.items()) + "}"


def _row(within: Within) -> str:
    return " and ".join(f'{column} "{value}"' for column, value in within.row.items())
