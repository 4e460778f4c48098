"""Aligns the agent's actions in a handoff with the playbook's steps, to derive the smallest repair."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from pydantic import JsonValue

from deskhand.core.errors import DeskhandError
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import Values, names, render
from deskhand.runs.healing.repairs import PendingHandoff, Repair, Swap

MOST_STEPS = 30
_TYPED = "typed by the playbook"
_FOUND = "the agent did so in a verified run"
_FOR_REVIEW = "the agent did so once, and left a value out or chose one itself: see that it fits every record"
_CARRY_A_VALUE = (s.Fill, s.Select, s.Tick, s.Upload, s.Read, s.Download)


def values_for(handoff: PendingHandoff) -> dict[str, JsonValue]:
    """The handoff's values, plus the texts that the playbook types, which the agent did not invent."""
    typed: dict[str, JsonValue] = {}
    for name, template in _typed(handoff).items():
        with suppress(DeskhandError):  # It is a secret, or has yet to be read.
            typed[name] = render(template, handoff.values)
    return {**handoff.values, _TYPED: typed}


def _typed(handoff: PendingHandoff) -> dict[str, str]:
    return {str(at): step.text for at, step in enumerate(handoff.steps) if isinstance(step, s.Typed)}


def _with_playbook_templates(step: s.Action, handoff: PendingHandoff) -> s.Action:
    """Replaces the names that `values_for` added with the playbook's own templates."""
    text = step.model_dump_json()
    for name, template in _typed(handoff).items():
        text = text.replace(f"${{{_TYPED}.{name}}}", json.dumps(template)[1:-1])
    return type(step).model_validate_json(text)


def repair_from(
    handoff: PendingHandoff, did: Sequence[s.Action], prints: dict[str, str], run_id: str
) -> Repair | None:
    """The repair for a handoff, or None if the agent did nothing new that steps could repeat."""
    was, values = handoff.steps, handoff.values
    did = [_with_playbook_templates(step, handoff) for step in did]
    anew = bool(did) and (
        isinstance(did[0], s.Open) or any(_score(e, did[0], values) > 3 for e in handoff.done[-1:])
    )
    did = [*(() if anew else handoff.done), *did]
    if not did or len(did) > MOST_STEPS:
        return None
    pairs = dict(_pairs(was, did, values))
    kept = [
        step for at, step in enumerate(was) if at and at not in pairs and isinstance(step, _CARRY_A_VALUE)
    ]
    extra = [
        at
        for at, step in enumerate(did)
        if at not in pairs.values() and not any(_score(each, step, values) > 3 for each in kept)
    ]
    automatic = not any(map(_invents, (did[at] for at in extra)))
    swaps = []
    for at, step in enumerate(was):
        upto = min((partner for own, partner in pairs.items() if own >= at), default=len(did))
        now = [did[each] for each in extra if each < upto]
        extra = extra[len(now) :]
        if at in pairs:
            now.append(_adopted(step, did[pairs[at]], alone=not now))
        elif step in kept:
            now.append(step)
        elif isinstance(step, _CARRY_A_VALUE):
            automatic = False
        if at == len(was) - 1:
            now += [did[each] for each in extra]
        if isinstance(step, s.Read) and not (now and isinstance(now[-1], s.Read)):
            return None
        swaps.append(Swap(print=prints[step.id], was=step, now=tuple(now)))
    while swaps and not swaps[-1].changes:
        swaps.pop()
    if not swaps:
        return None
    automatic &= names([each.was for each in swaps]) <= names([each.stand_ins for each in swaps])
    return Repair(
        by="handoff",
        run_id=run_id,
        cause=handoff.cause,
        symptom=handoff.symptom,
        swaps=tuple(swaps),
        why=_FOUND if automatic else _FOR_REVIEW,
        goes_on=handoff.goes_on and not anew,
        automatic=automatic,
    )


def _pairs(was: Sequence[s.Action], did: Sequence[s.Action], values: Values) -> tuple[tuple[int, int], ...]:
    """The index pairs of corresponding steps, in order. If two new steps match equally, the later wins."""

    @cache
    def best(old: int, new: int) -> tuple[int, tuple[tuple[int, int], ...]]:
        if old < 0 or new < 0:
            return 0, ()
        ways = [best(old, new - 1), best(old - 1, new)]
        if score := _score(was[old], did[new], values):
            total, pairs = best(old - 1, new - 1)
            ways.insert(0, (total + score, (*pairs, (old, new))))
        return max(ways, key=lambda way: way[0])

    return best(len(was) - 1, len(did) - 1)[1]


def _score(was: s.Action, now: s.Action, values: Values) -> int:
    """How well a new step matches an old one: over 3 for the same step, 0 if it cannot replace it."""
    if was.verb != now.verb:
        return 0
    same_value = _value(was, values) == _value(now, values)
    if isinstance(was, s.Aimed) and isinstance(now, s.Aimed):
        same_place = _same_name(was.target, now.target)
        if isinstance(was, s.Select) and same_place and not names((was.option, getattr(now, "option", ""))):
            return 3 + same_value  # The option has a new name.
        return same_value * (1 + 3 * same_place)
    return 1 + 3 * same_value


def _value(step: s.Action, values: Values) -> object:
    match step:
        case (
            s.Fill(text=text)
            | s.TypeKeys(text=text)
            | s.Select(option=text)
            | s.Upload(file=text)
            | s.Open(url=text)
            | s.Press(key=text)
        ):
            with suppress(DeskhandError):  # A secret is known by its name.
                text = render(text, values)
            return text.casefold() if isinstance(step, s.Select) else text
        case s.Read():
            return step.store_as
    return None


def _same_name(was: s.Target, now: s.Target) -> bool:
    def said(target: s.Target) -> set[str]:
        return {locator.name.casefold().strip(" :*") for locator in target if locator.name}

    return was == now or bool(said(was) & said(now))


def _adopted(was: s.Action, now: s.Action, *, alone: bool) -> s.Action:
    """The playbook's step, with only what the agent had to do differently."""
    if not (isinstance(was, s.Aimed) and isinstance(now, s.Aimed)):
        return now.model_copy(update={"repeatable": was.repeatable})
    changes: dict[str, object] = {}
    if not _same_name(was.target, now.target):
        changes["target"] = now.target
    # A row that the agent did not need to name, as the list had no other, may be needed next time.
    row = now.within.row or (was.within.row if alone else {})
    if changes or not alone or not row.keys() <= was.within.row.keys():
        changes["within"] = now.within.model_copy(update={"row": row})
    if getattr(now, "confirm", False):
        changes["confirm"] = True
    if isinstance(was, s.Select) and isinstance(now, s.Select) and not names(was.option):
        same = was.option.casefold() == now.option.casefold() or names(now.option)
        changes["option"] = was.option if same else now.option
    return was.model_copy(update=changes)


def _invents(step: s.Action) -> bool:
    """Whether the step enters a literal value, which may be right for this record only."""
    match step:
        case s.Fill(text=text) | s.Select(option=text) | s.Upload(file=text):
            return not names(text)
    return False
