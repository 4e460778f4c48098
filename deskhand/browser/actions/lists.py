"""The `select` verb: chooses an option in a native list, a radio group, or a custom or type-ahead list."""

import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from deskhand.browser.actions import entered_values
from deskhand.browser.actions.fields import may_navigate, remember
from deskhand.browser.actions.pointer import click_on, confirm_ticked, note_tick, retry_look
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found, find, still_loading, suggest, usable
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Select

_MOST_SCROLLS = 1000


async def select(view: View, step: Select) -> str | None:
    """Chooses the step's option. If the step has `as`, returns the value that the form sends for it."""

    async def look() -> Found:
        found = await find(view, step.target, "select", step.within, "startSelect", step.option)
        if found.result.get("count", 1) != 1:
            raise _no_single_option(found, step.option, found.result)
        return found

    await entered_values.read_again(view)
    box = await retry_look(view, look, step.timeout)
    if box.result["how"] == "radio":
        note_tick(view, box, box.result, True)
    else:
        values = [step.option, *filter(None, [box.result.get("value")])]
        entered_values.note(view, box.frame, box.result["field"], step.option, values=values)
    match box.result["how"]:
        case "native":
            await view.call_others(box.frame, "mark")
            view.begin_input()
            with may_navigate(view):
                _require_chosen(
                    view, box, step, await in_page.call(box.frame, "chooseNative", box.result["option"])
                )
        case "radio":
            radio = Found(box.frame, box.result["option"], f'option "{step.option}"')
            await retry_look(view, lambda: click_on(view, radio), step.timeout)
            await confirm_ticked(view, radio, True, step.timeout)
        case "custom":
            await _choose_custom(view, box, step)
    sent = await _sent_value(box, step) if step.store_as else None
    await view.end_input(step.timeout)
    return sent


async def _sent_value(box: Found, step: Select) -> str:
    # A native list's value was read before the choice, which may redraw the list or submit its form.
    sent = box.result.get("value")
    if box.result["how"] in ("custom", "chosen"):
        sent = await in_page.call(box.frame, "sentValue", box.ref, step.option)
    if not isinstance(sent, str):
        message = (
            f'The {box.text} is no field of a form, so "as" has no value to store. Take it off this step.'
        )
        raise DeskhandError(Code.BAD_VALUE, message)
    return sent


async def _choose_custom(view: View, box: Found, step: Select) -> None:
    if not box.result["open"]:
        await retry_look(view, lambda: click_on(view, box), step.timeout)
    try:
        await _reveal(view, box, step)
    except DeskhandError:
        # An open list would cover the page for the next step or the agent.
        if await in_page.call(box.frame, "listIsOpen"):
            await view.page.keyboard.press("Escape")
        raise

    async def pick() -> None:
        offer = await _offer(box, step)
        if offer["count"] != 1:
            raise _no_single_option(box, step.option, offer)
        if not offer["ticked"]:
            await click_on(view, Found(box.frame, offer["option"], f'option "{step.option}"'))

    async def read_back() -> None:
        with suppress(DocumentGone):
            _require_chosen(view, box, step, await in_page.call(box.frame, "readChoice", step.option))

    await view.until(pick, step.timeout)
    await view.until(read_back, step.timeout)


async def _reveal(view: View, box: Found, step: Select) -> None:
    """Brings the option into the open list, by searching for it and by scrolling."""

    async def look(*, may_search: bool = False) -> dict[str, Any]:
        offer = await _offer(box, step)
        if may_search and offer["searches"] and not offer["count"]:
            return offer
        if not offer["loaded"]:
            raise still_loading()
        if not offer["offered"] and not offer["searches"]:
            raise NotYet(Code.ACTION_FAILED, f"The {box.text} showed no options when it was clicked.")
        return offer

    offer = await view.until(lambda: look(may_search=True), step.timeout)
    # A list that searches also shows notices among its entries.
    listed = "choices" if offer["searches"] else "offered"
    seen = list(offer[listed])
    scrolls = 0
    for term in _search_terms(step.option) if offer["searches"] else [None]:
        if not offer["count"] and term is not None and await in_page.call(box.frame, "startSearch"):
            view.begin_input()
            await view.page.keyboard.insert_text(term[:-1])
            await view.page.keyboard.type(term[-1])
            offer = await view.until(look, step.timeout)
        while (
            not offer["count"] and scrolls < _MOST_SCROLLS and await in_page.call(box.frame, "scrollOptions")
        ):
            scrolls += 1
            seen += offer[listed]
            offer = await view.until(look, step.timeout)
        if offer["count"]:
            return
        seen += offer[listed]
    raise _no_single_option(box, step.option, {"count": 0, "offered": seen, "searches": listed == "choices"})


async def _offer(box: Found, step: Select) -> dict[str, Any]:
    offer: dict[str, Any] = usable(box, await in_page.call(box.frame, "findOption", step.option))
    return offer


def _search_terms(option: str) -> list[str]:
    """Returns the texts to search for, in order. A type-ahead may find "Order 12042" only by "12042"."""
    words = sorted(re.findall(r"\w[\w@.'-]*", option), key=lambda word: (word.isalpha(), -len(word)))
    return [term for term in dict.fromkeys([" ".join(option.split()), *words[:3]]) if term]


def _no_single_option(box: Found, option: str, offer: dict[str, Any]) -> NotYet:
    if count := offer["count"]:
        return NotYet(Code.AMBIGUOUS_TARGET, f'The {box.text} has {count} options named "{option}".')
    # What a search shows is only a sample of the records, so only a near miss is worth naming.
    offered = (
        get_close_matches(option, offer["offered"], cutoff=0.8) if offer.get("searches") else offer["offered"]
    )
    message = f'The {box.text} has no option "{option}".{suggest(option, offered)}'
    return NotYet(Code.TARGET_NOT_FOUND, message, option=option)


def _require_chosen(view: View, box: Found, step: Select, result: dict[str, Any]) -> None:
    remember(view, result)
    # A list of bulk actions returns to its prompt after it has sent the chosen action.
    if result["shown"] is not None and view.writes.released == view.history.released:
        message = (
            f'The {box.text} shows "{result["shown"]}", not "{step.option}". The page refused the choice.'
        )
        raise NotYet(Code.ACTION_FAILED, message)
