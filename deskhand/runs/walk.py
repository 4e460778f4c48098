"""Branches and loops, the same for a job's steps, its `done_when` and a login."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action, Finish, ForEach, Request, Sees, Step, Typed, When
from deskhand.playbooks.values import Values, bind, evaluate, render, stored_names
from deskhand.runs.outcomes import Done, Finished

MOST_PASSES = 10_000
Exit = TypeVar("Exit")


class Later(NamedTuple):
    """A step that has yet to come, or the remaining passes of a loop."""

    key: str
    step: Step
    passes: bool = False


@dataclass(frozen=True)
class Frame:
    """Where a step runs: the values in its reach, its loop pass or `use` call, and what follows it."""

    given: dict[str, JsonValue]
    locale: str | None
    stored: dict[str, JsonValue] = field(default_factory=dict)
    round: str = ""
    rest: Sequence[Step] = ()
    """The steps that follow in the same block."""
    outer: tuple[Later, ...] = ()
    """What follows that block, in this playbook and in those that use it."""
    used: bool = False
    """It is the top of a playbook that another uses."""

    @property
    def values(self) -> dict[str, JsonValue]:
        return self.given | self.stored

    @property
    def later(self) -> tuple[Later, ...]:
        return (*(Later(self.key(step), step) for step in self.rest), *self.outer)

    def key(self, step: Step) -> str:
        return self.round + step.id

    def inside(self) -> "Frame":
        """The frame for a block inside the current step."""
        return replace(self, rest=(), outer=self.later)

    def called_from(self, caller: "Frame") -> "Frame":
        return replace(self, outer=caller.later, used=True)


def worded(step: Action, values: Values) -> str:
    """The step with its values filled in. What it types or sends is left out, as it may be a secret."""
    blank = {"text": ""} if isinstance(step, Typed) else {}
    unsent = {"json_body": None, "form": None} if isinstance(step, Request) else {}
    with suppress(DeskhandError):
        step = bind(step.model_copy(update={"done_when": (), **blank, **unsent}), values)
    return describe(step)


Perform = Callable[[Step, Frame], Awaitable[Done | Exit]]
"""Does one step that is no branch or loop."""


async def walk(steps: Sequence[Step], block: Frame, perform: Perform[Exit]) -> Exit | Finished | None:
    """Gives None where the steps have run to their end."""
    for index, step in enumerate(steps):
        frame = replace(block, rest=steps[index + 1 :])
        match step:
            case When():
                outcome = await _branch(step, frame, perform)
            case ForEach():
                outcome = await _loop(step, frame, perform)
            case Finish():
                later = tuple(each.key for each in frame.later)
                outcome = Finished(render(step.outcome, frame.values), not_tried=later)
            case _:
                if not isinstance(done := await perform(step, frame), Done):
                    return done
                frame.stored.update(dict.fromkeys(stored_names([step]), done.value))
                outcome = None
        if outcome is not None:
            return outcome
    return None


async def _branch(step: When, frame: Frame, perform: Perform[Exit]) -> Exit | Finished | None:
    if isinstance(step.condition, Sees):
        test = step.condition.model_copy(update={"id": step.id})
        branches = replace(frame, rest=(), outer=(Later(frame.key(step), step), *frame.later))
        if not isinstance(seen := await perform(test, branches), Done):
            return seen
        holds = bool(seen.value)
    else:
        try:
            condition = bind(step.condition, frame.values)
            holds = compare(condition.value or "", condition, frame.locale)
        except DeskhandError as error:
            raise DeskhandError(error.code, f"Step {step.id} (when): {error}", step=step.id) from None
    return await walk(step.steps if holds else step.otherwise, frame.inside(), perform)


async def _loop(step: ForEach, frame: Frame, perform: Perform[Exit]) -> Exit | Finished | None:
    items = evaluate(step.items, frame.values)
    if not isinstance(items, list):
        raise DeskhandError(Code.BAD_VALUE, f"Step {step.id} (for_each): {step.items} is not a list.")
    if len(items) > MOST_PASSES:
        message = (
            f"Step {step.id} (for_each): {len(items):,} items are more than the limit of {MOST_PASSES:,}."
        )
        raise DeskhandError(Code.LIMIT_EXCEEDED, message)
    key, given, later, last = frame.key(step), frame.values, frame.later, len(items)
    lists: dict[str, list[JsonValue]] = {name: [] for name in sorted(stored_names(step.steps))}
    frame.stored.update(lists)
    for number, item in enumerate(items, 1):
        remaining = f"{key}[{last}]" if number + 1 == last else f"{key}[{number + 1}-{last}]"
        inner = Frame(
            given=given | {step.item: item},
            locale=frame.locale,
            round=f"{key}[{number}]/",
            outer=(Later(remaining, step, passes=True), *later) if number < last else later,
        )
        if (outcome := await walk(step.steps, inner, perform)) is not None:
            return outcome
        for name, values in lists.items():
            values.append(inner.stored.get(name))
    return None
