"""Scores a page's controls to find the one that replaces a missing control. In doubt, none is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from deskhand.playbooks.steps import Aimed, Fill, Read, Select
from deskhand.playbooks.values import names
from deskhand.runs.healing import meaning
from deskhand.runs.healing.meaning import Likeness, Words, templated, words_in
from deskhand.runs.healing.repairs import LOGIN
from deskhand.runs.healing.signals import SeenControl, Signals, marks_of

_FOR = {"id": 4, "field": 4, "test_id": 4, "href": 4, "items": 4, "route": 2}
_FOR |= dict.fromkeys(("counted id", "counted test_id", "action", "section", "classes"), 1)
_AGAINST = {"id": 2, "action": 3}
_IDENTIFYING = ("id", "field", "test_id", "href", "items")
_DECIDING = ("field", "test_id", "href", "route")
"""A control that differs in one of these is a different control, unless its name is identical."""
_NEEDED = {Likeness.SAME: 2, Likeness.SYNONYM: 3, Likeness.NEAR: 4, Likeness.REWORDED: 5, Likeness.UNKNOWN: 5}
_FOR_A_MENU = 3
"""Opening a menu changes nothing, so a matching name is enough."""
_MARGIN = 4
_CELLS = ("cell", "gridcell", "columnheader", "rowheader")
_MARK_LABELS = {
    "id": "id",
    "field": "field name",
    "test_id": "test id",
    "href": "address",
    "route": "address",
    "action": "form",
    "items": "items",
}


@dataclass(frozen=True)
class BestMatch:
    """A candidate control that has enough points, with the evidence for it."""

    seen: SeenControl
    names: tuple[str, ...]
    """Templates of the control's names that mean the same as the old name, the best first."""
    points: int
    identified: bool
    """Whether a unique attribute matches. Otherwise the evidence is only name and position."""
    leads_alike: bool
    """Whether the control is identified or has the old route, and no deciding attribute differs."""
    same_name: bool
    why: str


def may_heal(step: Aimed) -> bool:
    """Whether the step may be healed. A target that picks a record, or one of several alike, may not."""
    if _types_a_secret(step) and not step.id.startswith(LOGIN):
        return False
    for locator in step.target:
        said = words_in(locator.name or "")
        if locator.nth or (said and set(said) == meaning.values_in(said)):
            return False
        if names((locator.css, locator.test_id)) and not step.within.row:
            return False
    return True


def _types_a_secret(step: Aimed) -> bool:
    return isinstance(step, Fill) and bool(step.secret or step.totp)


def choose(
    step: Aimed, signals: Signals, candidates: Sequence[SeenControl], values: Mapping[str, str], subject: str
) -> BestMatch | None:
    """The one candidate that clearly replaces the step's control, or None.

    `step` still has its templates, and `values` holds the values in its target and its row.
    """
    name = next((locator.name for locator in step.target if locator.name), None)
    old = words_in(name) if name else signals.words
    is_field = isinstance(step, Fill | Select | Read)
    picks_a_row = (
        signals.in_row and not step.within.row and not (name and (is_field or meaning.verbs_in(old)))
    )
    if not may_heal(step) or picks_a_row or (not name and signals.name_varies):
        return None
    scorer = _Scorer(old, signals, values, words_in(subject), is_field, bool(step.within.row), bool(name))
    # Links with the same name and address are one.
    distinct = {(seen.href or at, seen.names, seen.hidden): seen for at, seen in enumerate(candidates)}
    fitting = sorted(filter(None, map(scorer.weigh, distinct.values())), key=lambda each: -each.points)
    shown = [each for each in fitting if not each.seen.hidden]
    if not shown:
        return None
    best = shown[0]
    if _types_a_secret(step) and not best.identified:
        return None
    twins = [seen for seen in distinct.values() if seen.names[:1] == best.seen.names[:1] and not seen.hidden]
    if len(twins) > 1 and best.seen.names and words_in(best.seen.names[0]) != signals.words:
        return None
    for other in fitting:
        # A layout for small screens may hold a hidden copy.
        if other is best or (other.seen.hidden and other.seen.names[:1] == best.seen.names[:1]):
            continue
        alike = other.seen.names[:1] == best.seen.names[:1]
        if alike or other.identified or not best.identified or best.points - other.points < _MARGIN:
            return None
    return best


@dataclass(frozen=True)
class _Scorer:
    """Scores candidates against the remembered name and signals of the missing control."""

    old: Words
    signals: Signals
    values: Mapping[str, str]
    subject: Words
    is_field: bool
    has_row: bool
    named: bool

    def weigh(self, seen: SeenControl) -> BestMatch | None:
        before, now = self.signals.marks, marks_of(seen, self.values)
        same = {name for name in before if before[name] == now.get(name)}
        differing = before.keys() & now.keys() - same
        if seen.opens and seen.items and self.signals.items:
            shared = {*seen.items} & {*self.signals.items}
            if not shared and not same.intersection(_IDENTIFYING):
                return None
            same |= {"items"} if len(shared) > 1 else set()
        identified = bool(same.intersection(_IDENTIFYING))
        by_name = self._names(seen, "href" in same, identified)
        if self._are_menus(seen):
            by_name = {templated(seen.names[0], self.values): Likeness.SYNONYM} | {
                name: each for name, each in by_name.items() if each > Likeness.SYNONYM
            }
        likeness = max(by_name.values(), default=self._nameless)
        # A name in the playbook fitted one control, so any twin was hidden, and may be told by its address.
        distinctive = identified or (self.named and "route" in same)
        if likeness == Likeness.OTHER or self._was_beside_it(seen, likeness, distinctive):
            return None
        if not self._is_of_its_kind(seen, identified):
            return None
        if likeness < Likeness.SAME and differing.intersection(_DECIDING):
            return None
        if not identified and (likeness < Likeness.NEAR or "page" in differing):
            return None
        if likeness == Likeness.UNKNOWN and self.old and not (self.is_field or "href" in same):
            return None  # A button's name is all that says what it does.
        points = sum(_FOR.get(name, 0) for name in same) - sum(_AGAINST.get(name, 0) for name in differing)
        points += (seen.role == self.signals.role) + (seen.submits and self.signals.submits)
        points += self.has_row
        points += _FOR_A_MENU * self._are_menus(seen)
        points -= sum(name in before and name not in now for name in _IDENTIFYING)
        grave = likeness < Likeness.SAME and meaning.is_grave(self.old) and not self.is_field
        if points < _NEEDED[likeness] + grave:
            return None
        evidence = [*dict.fromkeys(words for name, words in _MARK_LABELS.items() if name in same)] or [
            "place"
        ]
        evidence += ["name"] * (likeness == Likeness.SAME) + ["meaning"] * (
            Likeness.NEAR <= likeness < Likeness.SAME
        )
        # In a row, words that the old name lacked may be that record's own.
        lasting = likeness >= Likeness.NEAR or not seen.in_row or seen.role in _CELLS
        good = (name for name in by_name if by_name[name] == likeness and lasting)
        alike = (identified or "route" in same) and not differing.intersection(_DECIDING)
        why = f"it has the same {', '.join(evidence)}"
        return BestMatch(seen, tuple(good), points, identified, alike, likeness == Likeness.SAME, why)

    def _are_menus(self, seen: SeenControl) -> bool:
        new = words_in(templated(seen.names[0], self.values)) if seen.opens and seen.names else ()
        same_record = meaning.values_in(self.old) <= {*new}
        return same_record and all(map(meaning.only_opens_a_menu, (self.old, new)))

    @property
    def _nameless(self) -> Likeness:
        needs_a_name = meaning.values_in(self.old) or (self.old and not self.is_field)
        return Likeness.OTHER if needs_a_name else Likeness.UNKNOWN

    def _names(self, seen: SeenControl, same_address: bool, identified: bool) -> dict[str, Likeness]:
        """The likeness of each name. If the visible name conflicts, a matching tooltip does not count."""
        found: dict[str, Likeness] = {}
        said = [templated(name, self.values) for name in seen.names]
        own = self._own_names(said, identified)
        for name in said:
            if not (new := words_in(name)):
                continue
            likeness = self._likeness(new, own, same_address)
            if not found and likeness < (Likeness.UNKNOWN if self.is_field else Likeness.REWORDED):
                found = {name: likeness}
                break
            found[name] = likeness
        wanted = meaning.values_in(self.old)
        return {name: each for name, each in found.items() if wanted <= set(words_in(name))}

    def _own_names(self, said: Sequence[str], identified: bool) -> list[Words]:
        """The old control's other usable names. "Edit" cannot replace "Edit Ann" if it might edit Bob."""
        signals, particulars = self.signals, meaning.particulars
        everything = particulars((*self.old, *words_in(" ".join(said))))
        return [
            words
            for words in (signals.words, *signals.aliases)
            if words
            and not signals.name_varies
            and (identified or everything <= particulars((*words, *self.subject)))
        ]

    def _likeness(self, new: Words, own: Sequence[Words], same_address: bool) -> Likeness:
        if same_address and self.named and meaning.only_points(self.old) and not self.signals.aliases:
            return Likeness.UNKNOWN
        if not self.old:
            return Likeness.OTHER if meaning.is_grave(new) else Likeness.UNKNOWN
        if self.is_field:
            likeness = meaning.of_fields(self.old, new)
        else:
            likeness = meaning.of_actions(self.old, new, self.subject)
        alike = not self.is_field and any(meaning.of_actions(w, new, ()) >= Likeness.SYNONYM for w in own)
        if alike or new in own:
            likeness = max(likeness, Likeness.SYNONYM)
        if meaning.values_in(self.old) and not self.has_row and likeness < Likeness.NEAR:
            return Likeness.OTHER  # The words that it has gained may be part of another record's name.
        if same_address and not meaning.is_grave((*self.old, *new)):
            return max(likeness, Likeness.UNKNOWN)
        return Likeness.OTHER if likeness == Likeness.UNKNOWN and not self.is_field else likeness

    def _was_beside_it(self, seen: SeenControl, likeness: Likeness, distinctive: bool) -> bool:
        """Whether the candidate was on the page together with the old control, and so is another one."""
        known = {name for name, key in seen.keys.items() if key in self.signals.rivals}
        return bool(known) and not (likeness == Likeness.SAME and distinctive)

    def _is_of_its_kind(self, seen: SeenControl, identified: bool) -> bool:
        signals = self.signals
        if (seen.type == "password") != (signals.type == "password"):
            return False
        if {seen.menu_part, signals.menu_part} == {"button", "item"}:
            return False
        if seen.in_row and not signals.in_row and not self.is_field:
            return False
        return identified or (seen.in_dialog, seen.in_row) == (signals.in_dialog, signals.in_row)
