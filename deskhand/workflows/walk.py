"""Branches and loops, the same for a job's steps, its `done_when` and a login."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.steps import Finish, ForEach, Sees, Step, When
from deskhand.playbooks.values import bind, evaluate, render, stored_names

MOST_PASSES = 10_000


class Finished(Exception):
    """The playbook ends here, as a success."""

    def __init__(self, outcome: str | None) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class Frame:
    """The values in reach of a step, and the loop pass or `use` call that it runs in."""

    given: dict[str, JsonValue]
    locale: str | None
    stored: dict[str, JsonValue] = field(default_factory=dict)
    round: str = ""
    more_passes: bool = False

    @property
    def values(self) -> dict[str, JsonValue]:
        return self.given | self.stored

    def key(self, step: Step) -> str:
        return self.round + step.id


Leaf = Callable[[Step, Frame, Sequence[Step]], Awaitable[JsonValue]]
"""Does one step, given those that follow it in its block, and gives its value."""


async def walk(steps: Sequence[Step], frame: Frame, leaf: Leaf) -> None:
    for index, step in enumerate(steps):
        match step:
            case When():
                await walk(step.steps if await _holds(step, frame, leaf) else step.otherwise, frame, leaf)
            case ForEach():
                await _loop(step, frame, leaf)
            case Finish():
                raise Finished(render(step.outcome, frame.values))
            case _:
                value = await leaf(step, frame, steps[index + 1 :])
                frame.stored.update(dict.fromkeys(stored_names([step]), value))


async def _holds(step: When, frame: Frame, leaf: Leaf) -> bool:
    if isinstance(step.condition, Sees):
        return bool(await leaf(step.condition.model_copy(update={"id": step.id}), frame, ()))
    try:
        condition = bind(step.condition, frame.values)
        return compare(condition.value or "", condition, frame.locale)
    except DeskhandError as error:
        raise DeskhandError(error.code, f"Step {step.id} (when): {error}", step=step.id) from None


async def _loop(step: ForEach, frame: Frame, leaf: Leaf) -> None:
    items = evaluate(step.items, frame.values)
    if not isinstance(items, list):
        raise DeskhandError(Code.BAD_VALUE, f"Step {step.id} (for_each): {step.items} is not a list.")
    if len(items) > MOST_PASSES:
        message = (
            f"Step {step.id} (for_each): {len(items):,} items are more than the limit of {MOST_PASSES:,}."
        )
        raise DeskhandError(Code.LIMIT_EXCEEDED, message)
    outer = frame.values
    lists: dict[str, list[JsonValue]] = {name: [] for name in sorted(stored_names(step.steps))}
    frame.stored.update(lists)
    for number, item in enumerate(items, 1):
        inner = replace(
            frame,
            given=outer | {step.item: item},
            stored={},
            round=f"{frame.key(step)}[{number}]/",
            more_passes=frame.more_passes or number < len(items),
        )
        await walk(step.steps, inner, leaf)
        for name, values in lists.items():
            values.append(inner.stored.get(name))
