"""Looking for a step's control, or for the one that has taken its place. The page gets no input."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from deskhand.browser.inpage import DocumentGone
from deskhand.browser.pointer import patiently
from deskhand.browser.targets import Kind, find, still_loading
from deskhand.browser.view import NotYet, View
from deskhand.errors import Code, DeskhandError
from deskhand.healing.repairs import Sought
from deskhand.healing.scoring import Winner, choose
from deskhand.healing.signals import Seen, Signals
from deskhand.playbooks.steps import Aimed, Locator, Upload
from deskhand.playbooks.values import Values, bind, literal, names, render

_KINDS: dict[str, Kind] = {
    "click": "click",
    "download": "click",
    "fill": "fill",
    "select": "select",
    "check": "toggle",
    "uncheck": "toggle",
    "upload": "file",
    "read": "read",
}
_WAITED_IN_VAIN = (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND, Code.AMBIGUOUS_TARGET, Code.TIMED_OUT)
_TEXTS = ("id", "field", "test_id", "href", "action", "section", "page")


def identity_of(step: Aimed, values: Values) -> dict[str, str]:
    """The values by which the step names its control or its row."""
    return {name: render(f"${{{name}}}", values) for name in sorted(names((step.target, step.within)))}


def scrubbed(said: Mapping[str, Any], scrub: Callable[[str], str]) -> Seen:
    clean = {name: scrub(said[name]) for name in _TEXTS}
    return Seen.model_validate({**said, **clean, "names": [scrub(name) for name in said["names"]]})


async def own_or_spare(view: View, own: Aimed, spare: Aimed) -> Sought:
    """The spare is taken as soon as the page has loaded without the step's own control."""

    async def look() -> Sought:
        loaded = await _is_loaded(view)
        if await _shows(view, own):
            return Sought(found="own")
        if not loaded:
            raise still_loading()
        await find(view, spare.target, kind_of(spare), spare.within)
        return Sought(found="spare")

    try:
        return await patiently(view, look, own.timeout)
    except DeskhandError as error:
        if error.code not in _WAITED_IN_VAIN:
            raise
        return Sought(found="nothing")


async def heal(
    view: View, step: Aimed, values: Values, signals: Signals, scrub: Callable[[str], str], *, last: bool
) -> Sought:
    """`step` has its templates, and has waited for its control in vain."""
    bound = aim(step, values)
    with suppress(NotYet, DocumentGone):
        loaded = await _is_loaded(view)
        if await _shows(view, bound):
            return Sought(found="own")
        answers = await view.call_all("candidatesFor", kind_of(step), bound.within.model_dump())
        looks = [look for _, look in answers]
        if not loaded or any(look.get("tooMany") for look in looks):
            return Sought(found="nothing")
        candidates = [scrubbed(each, scrub) for look in looks for each in look["candidates"]]
        winner = choose(step, signals, candidates, identity_of(step, values), looks[0]["subject"])
        # What is only like the old control may be beside it on a page that has yet to draw that one.
        pending = any(look["requesting"] or (look["timing"] and not last) for look in looks)
        if winner and (winner.identified or not pending):
            for locator in _locators(winner):
                healed = step.model_copy(update={"target": (locator,)})
                if await _finds(view, aim(healed, values), winner.seen.ref):
                    return Sought(found="healed", target=healed.target, why=winner.why)
    return Sought(found="nothing")


def aim(step: Aimed, values: Values) -> Aimed:
    """With its target and its place filled in. What it would type, perhaps a secret, is not needed."""
    target = tuple(bind(locator, values) for locator in step.target)
    return step.model_copy(update={"target": target, "within": bind(step.within, values)})


def _locators(winner: Winner) -> Iterator[Locator]:
    """The ways to name it in a playbook, the most readable first."""
    seen = winner.seen
    said = [name.rstrip(" :*") or name for name in winner.names]
    yield from (Locator(name=name) for name in said)
    yield from (Locator(role=seen.role, name=name) for name in said[:1])
    name, _, value = seen.field.partition("=")
    if seen.test_id and not (seen.in_row and re.search(r"\d", seen.test_id)):
        yield Locator(test_id=literal(seen.test_id))
    if re.fullmatch(r"[A-Za-z_][A-Za-z_-]*", seen.id):
        yield Locator(css=f"#{seen.id}")
    if re.fullmatch(r"[\w.\[\]-]+", name) and not (seen.in_row and re.search(r"\d", name)):
        valued = f"[value={json.dumps(value)}]" if re.fullmatch(r"[\w-]+", value) and not seen.in_row else ""
        yield Locator(css=f"[name={json.dumps(name, ensure_ascii=False)}]{valued}")


async def _finds(view: View, step: Aimed, ref: str) -> bool:
    try:
        return (await find(view, step.target, kind_of(step), step.within)).ref == ref
    except NotYet:
        return False


async def _shows(view: View, step: Aimed) -> bool:
    """Raises NotYet where its row is missing or it fits several, as neither is a changed page."""
    kinds: tuple[Kind, ...] = (kind_of(step), "any") if isinstance(step, Upload) else (kind_of(step),)
    for kind in kinds:
        try:
            await find(view, step.target, kind, step.within)
        except NotYet as missing:
            if missing.code != Code.TARGET_NOT_FOUND:
                raise
        else:
            return True
    return False


async def _is_loaded(view: View) -> bool:
    return all(loaded for _, loaded in await view.call_all("isLoaded"))


def kind_of(step: Aimed) -> Kind:
    return _KINDS.get(step.verb, "any")
