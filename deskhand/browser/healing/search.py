"""Searches the page, and its menus and tabs, for the control that replaced a step's missing target."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from deskhand.browser.actions.pointer import retry_look
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import KINDS, Kind, find, still_loading
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Aimed, Click, Locator, Target, Upload
from deskhand.playbooks.templates import join, split
from deskhand.playbooks.values import Values, bind, literal, names, render
from deskhand.runs.healing.meaning import Words, is_grave, only_opens_a_menu, templated, words_in
from deskhand.runs.healing.repairs import SearchResult
from deskhand.runs.healing.scoring import BestMatch, choose
from deskhand.runs.healing.signals import SeenControl, Signals

_NOT_FOUND = (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND, Code.AMBIGUOUS_TARGET, Code.TIMED_OUT)
_MOST_OPENED = 3
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z_-]*")
_LOOSE_ENDS = re.compile(r"""^[ '"“”‘’]+|(?: to)?[ '"“”‘’]+$""")
"""Matches the quotes and "to" that remain of "Add a note to '${order}'" once its value is removed."""
_Step = TypeVar("_Step", bound=Aimed)
_TEXTS = ("id", "field", "test_id", "href", "action", "section", "page")


@dataclass(frozen=True)
class _PageSurvey:
    """The controls of a page that could be the replacement, and whether requests or timers are pending."""

    candidates: list[SeenControl]
    openers: list[SeenControl]
    subject: str
    requesting: bool
    timing: bool


def identity_of(step: Aimed, values: Values) -> dict[str, str]:
    """Returns the values that the step uses to name its control or its row."""
    return {name: render(f"${{{name}}}", values) for name in sorted(names((step.target, step.within)))}


def scrubbed(said: Mapping[str, Any], scrub: Callable[[str], str]) -> SeenControl:
    """Parses a control as signals.js describes it, with secrets removed from its texts."""
    clean = {name: scrub(said[name]) for name in _TEXTS}
    return SeenControl.model_validate({**said, **clean, "names": [scrub(name) for name in said["names"]]})


async def own_or_spare(view: View, own: Aimed, spare: Aimed) -> SearchResult:
    """Reports which control the page has: the step's `own`, or the `spare` from an earlier repair.

    The spare is taken as soon as the page has loaded without the step's own control.
    """

    async def look() -> SearchResult:
        loaded = await is_loaded(view)
        if await _shows(view, own):
            return SearchResult(found="own")
        if not loaded:
            raise still_loading()
        await find(view, spare.target, kind_of(spare), spare.within)
        return SearchResult(found="spare")

    try:
        return await retry_look(view, look, own.timeout)
    except DeskhandError as error:
        if error.code not in _NOT_FOUND:
            raise
        return SearchResult(found="nothing")


@dataclass
class HealingSearch:
    """One search for the replacement of a control that a step did not find.

    `step` still has its `${...}` templates, and `signals` describe the control as it was last seen.
    """

    view: View
    step: Aimed
    values: Values
    signals: Signals
    scrub: Callable[[str], str]
    press: Callable[[Click], Awaitable[object]]

    async def heal(self, *, last: bool) -> SearchResult:
        """Looks once for the control or its replacement. On the `last` look, no menu or tab is opened."""
        with suppress(NotYet, DocumentGone):
            if last:  # This is the last look, so wait for any request that happens to be in flight.
                await self.view.call_all("whenRequestsDone")
            loaded = await is_loaded(self.view)
            if await _shows(self.view, bind_target(self.step, self.values)):
                return SearchResult(found="own")
            if not loaded or not (page := await self._survey()):
                return SearchResult(found="nothing")
            # A merely similar control is not taken while the page may still draw the original.
            pending = page.requesting or (page.timing and not last)
            if winner := self._choose(page.candidates, page):
                if (winner.identified or not pending) and (target := await self._target(winner)):
                    return SearchResult(found="healed", target=target, why=winner.why)
            elif not last and not page.requesting:
                return await self._behind_openers(page)
        return SearchResult(found="nothing")

    async def finds_renamed(self) -> bool:
        """Whether the same control is on the page under another name. A merely similar one does not count."""
        with suppress(NotYet, DocumentGone):
            if await _shows(self.view, bind_target(self.step, self.values)) or not (
                page := await self._survey()
            ):
                return False
            winner = self._choose(page.candidates, page)
            return bool(winner and winner.identified and not (page.requesting or page.timing))
        return False

    async def _behind_openers(self, page: _PageSurvey) -> SearchResult:
        """Opens the tabs or menus that may hold the control. Some menus have no items until they open."""
        hidden = [seen.model_copy(update={"hidden": False}) for seen in page.candidates if seen.hidden]
        likely = {seen.ref for seen in hidden if self._choose([seen], page)}
        showing = {seen.ref for seen in page.candidates if not seen.hidden}
        holders = [
            seen for seen in page.openers if likely & {*seen.reveals} and not is_grave(self._words(seen))
        ]
        menus = [seen for seen in page.openers if only_opens_a_menu(self._words(seen))]
        openers = holders or (menus if kind_of(self.step) == "click" else [])
        for opener in openers if len(openers) <= _MOST_OPENED else ():
            if not (click := await self._click_on(opener)):
                continue
            await self.press(bind_target(click, self.values))
            await self.view.call_all("whenStill")
            now = await self._survey()
            search, winner = self, now and self._choose(now.candidates, now)
            by_name = holders or (winner and len(menus) == 1 and self._has_moved_into(opener, winner))
            if now and not winner and self._is_record_menu(opener):
                search, by_name = self._without_values(), False
                winner = search._choose(now.candidates, now)
            sure = winner and winner.seen.ref not in showing and (winner.leads_alike or by_name)
            if winner and sure and (target := await search._target(winner)):
                return SearchResult(found="healed", target=target, opener=click.target, why=winner.why)
            if not holders and await _finds(self.view, bind_target(click, self.values), opener.ref):
                await self.press(bind_target(click, self.values))
        return SearchResult(found="nothing")

    def _is_record_menu(self, menu: SeenControl) -> bool:
        """Whether the menu names the record, as "More options for ${order}" does for "Edit ${order}"."""
        wanted = names([locator.name for locator in self.step.target])
        return bool(wanted) and wanted <= names(self._name(menu)) and only_opens_a_menu(self._words(menu))

    def _without_values(self) -> "HealingSearch":
        """Returns this search without the values in its target, since a record's menu items may omit them."""
        said = (locator.name for locator in self.step.target if locator.name)
        rests = (join(part for part in split(name) if isinstance(part, str)) for name in said)
        target = tuple(Locator(name=_LOOSE_ENDS.sub("", rest) or rest) for rest in rests if rest)
        return replace(self, step=self.step.model_copy(update={"target": target}))

    def _has_moved_into(self, menu: SeenControl, winner: BestMatch) -> bool:
        """Whether a harmless control of the same name is in a new menu.

        A menu that existed before may always have had such an item, for another record.
        """
        is_new = not {*menu.keys.values()} & {*self.signals.rivals}
        harmless = not (winner.seen.submits or is_grave(self._words(winner.seen)))
        return is_new and harmless and winner.same_name

    async def _survey(self) -> _PageSurvey | None:
        within = bind(self.step.within, self.values).model_dump()
        looks = [look for _, look in await self.view.call_all("candidatesFor", kind_of(self.step), within)]
        if any(look.get("tooMany") for look in looks):
            return None
        return _PageSurvey(
            candidates=[scrubbed(each, self.scrub) for look in looks for each in look["candidates"]],
            openers=[scrubbed(each, self.scrub) for look in looks for each in look["openers"]],
            subject=looks[0]["subject"],
            requesting=any(look["requesting"] for look in looks),
            timing=any(look["timing"] for look in looks),
        )

    def _choose(self, candidates: list[SeenControl], page: _PageSurvey) -> BestMatch | None:
        return choose(self.step, self.signals, candidates, identity_of(self.step, self.values), page.subject)

    def _name(self, seen: SeenControl) -> str:
        return templated(seen.names[0], identity_of(self.step, self.values)) if seen.names else ""

    def _words(self, seen: SeenControl) -> Words:
        return words_in(self._name(seen))

    async def _click_on(self, opener: SeenControl) -> Click | None:
        if not opener.names or (opener.in_row and not (self.step.within.row or self._is_record_menu(opener))):
            return None
        click = Click(target=(Locator(name=self._name(opener)),), within=self.step.within)
        return click if await _finds(self.view, bind_target(click, self.values), opener.ref) else None

    async def _target(self, winner: BestMatch) -> Target:
        """Returns a target that matches only the winner, or an empty one. The step's own is preferred."""
        for target in (self.step.target, *((locator,) for locator in self._locators(winner))):
            healed = self.step.model_copy(update={"target": target})
            if await _finds(self.view, bind_target(healed, self.values), winner.seen.ref):
                return target
        return ()

    def _locators(self, winner: BestMatch) -> Iterator[Locator]:
        """Yields the locators by which a playbook could name the winner, the most readable first."""
        seen, values = winner.seen, identity_of(self.step, self.values)
        old = {word for locator in self.step.target for word in words_in(locator.name or "")}
        # A text that the control always showed, and that the playbook avoided, may be the user's name.
        avoided = [
            name
            for name in winner.names
            if old and words_in(name) == self.signals.words and not old & {*self.signals.words}
        ]
        yield from _by_name(seen, [name for name in winner.names if name not in avoided])
        yield from _by_attribute(seen)
        for name in seen.classes.split() if avoided else ():
            if _PLAIN.fullmatch(name) and old & {*words_in(name)}:
                yield Locator(css=f".{name}")
        yield from _by_name(seen, avoided)
        if winner.identified and not seen.in_row:  # Its text may be that of other controls too.
            yield from _by_name(seen, [templated(name, values) for name in seen.names[1:]])


def bind_target(step: _Step, values: Values) -> _Step:
    """Fills in the templates of the step's target and scope only. The step's text may hold a secret."""
    target = tuple(bind(locator, values) for locator in step.target)
    return cast(_Step, step.model_copy(update={"target": target, "within": bind(step.within, values)}))


def _by_name(seen: SeenControl, templates: list[str]) -> Iterator[Locator]:
    said = [name.rstrip(" :*") or name for name in templates]
    yield from (Locator(name=name) for name in said)
    yield from (Locator(role=seen.role, name=name) for name in said[:1])


def _by_attribute(seen: SeenControl) -> Iterator[Locator]:
    name, _, value = seen.field.partition("=")
    if seen.test_id and not (seen.in_row and re.search(r"\d", seen.test_id)):
        yield Locator(test_id=literal(seen.test_id))
    if _PLAIN.fullmatch(seen.id):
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
    """Whether the step's control is on the page.

    Raises NotYet if the row is missing or several controls match, since healing repairs neither.
    """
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


async def is_loaded(view: View) -> bool:
    return all(loaded for _, loaded in await view.call_all("isLoaded"))


def kind_of(step: Aimed) -> Kind:
    """Returns the kind of control that the step's verb acts on."""
    return KINDS.get(step.verb, "any")
