"""The commands that change a session's draft without touching the page."""

from collections.abc import Sequence

from pydantic import JsonValue

from deskhand.authoring.workbench.draft import DraftStep, without_place
from deskhand.authoring.workbench.player import Player
from deskhand.core.errors import Code, DeskhandError


def step_named(player: Player, name: str) -> DraftStep:
    """Returns the step with an id such as `3` or `done_when.2`."""
    number = name.removeprefix("done_when.")
    entries = player.draft.steps if number == name else player.draft.done_when
    if not (number.isdecimal() and 0 < int(number) <= len(entries)):
        raise DeskhandError(Code.INVALID_INPUT, f"There is no step {name}. See: steps")
    return entries[int(number) - 1]


def delete(player: Player, entries: Sequence[DraftStep]) -> None:
    """Removes the steps, unless another part of the playbook needs a value that they store."""
    draft = player.draft.copy()
    draft.steps = [each for each in draft.steps if each not in entries]
    draft.done_when = [each for each in draft.done_when if each not in entries]
    draft.load(player.find)
    done = player.draft.steps[: player.position]
    for at, entry in enumerate(done):
        if entry in entries and entry.changed_the_page:
            player.note_missing(entry, after=at + 1)
    player.position -= sum(each in entries for each in player.draft.steps[: player.position])
    player.draft = draft


def set_param(player: Player, name: str, value: JsonValue, kind: str | None = None) -> None:
    """Gives a param its value. Steps that were typed with the first value then use the param instead."""
    draft, given = player.draft, player.given
    player.draft, player.given = draft.copy(), given | {name: value}
    try:
        if kind or name not in draft.params:
            player.draft.declare(name, kind or "text")
            (player.draft.added_params.discard if kind else player.draft.added_params.add)(name)
        player.params()
    except DeskhandError as error:
        player.draft, player.given = draft, given
        raise without_place(error) from None
    if isinstance(value, str) and name not in given:
        for entry in (*draft.steps, *draft.done_when):
            entry.use_params({name: value})


def set_skip_if_done(player: Player, on: bool) -> None:
    if on and not player.draft.done_when:
        message = "skip_if_done needs a done_when. Begin one with: done_when open: PATH"
        raise DeskhandError(Code.INVALID_INPUT, message)
    player.draft.set_skip_if_done(on)


def listing(player: Player) -> str:
    """The params and the numbered steps, with an arrow at the next step."""
    draft, following = player.draft, player.position + 1
    lines = [f"param {name}={player.given.get(name, '')}" for name in draft.params]
    for at, entry in enumerate(draft.steps, 1):
        lines.append(f"{'→' if at == following else ' '} {at}. {entry.one_line}")
    lines += [f"  done_when.{at}. {entry.one_line}" for at, entry in enumerate(draft.done_when, 1)]
    lines += [f"  {line}" for line in draft.sections.get("skip_if_done", ()) if line.startswith("skip")]
    return "\n".join(lines) or "There is no step yet."
