"""Describes playbooks to the agent, and validates the agent's `run_playbook` calls."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from pydantic import JsonValue

from deskhand.agent.calls import Mistake, RunPlaybook
from deskhand.core.base_model import digest
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.error_phrases import normalised
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Param, Playbook

_LONGEST_LINE = 400


def heading(playbook: Playbook) -> Playbook:
    """Returns the playbook without its steps, which only the `Run` workflow needs."""
    return playbook.model_copy(update={"steps": (), "done_when": (), "may_write": None})


def line(playbook: Playbook) -> str:
    """Returns the playbook's name, params and description as one line of the prompt."""
    params = ", ".join(_param(name, param) for name, param in playbook.params.items())
    about = playbook.description or next(iter(playbook.directives), "")
    return f"{_short(playbook)}({params}) {' '.join(about.split())}"[:_LONGEST_LINE]


def _param(name: str, param: Param) -> str:
    kind = "|".join(param.choices) or ("" if param.type == "text" else param.type)
    about = " ".join(filter(None, [kind, param.description and f"({param.description})"]))
    return f"{name}{'?' * (param.default is not None)}{about and ': '}{about}"


def _short(playbook: Playbook) -> str:
    return playbook.name.partition("/")[2]


def admit(
    call: RunPlaybook, offered: Sequence[Playbook], written: Sequence[str], locale: str | None
) -> RunPlaybook | Mistake:
    """Returns the call with the playbook's full name and checked params, or else a `Mistake`.

    `written` has the `subject` of each earlier call that wrote. Such a call is not run again.
    """
    playbook = next((each for each in offered if call.name in (each.name, _short(each))), None)
    if not playbook:
        return Mistake(why=f"There is no such playbook. You have {', '.join(map(_short, offered))}.")
    try:
        params = check_params(playbook, call.params, locale)
    except DeskhandError as error:
        return Mistake(why=f"Not run. {str(error).partition(' Add --param')[0][:400]}")
    if subject(playbook, params) in written:
        return Mistake(why="Not run: it has done this already, and a write is never repeated.")
    return RunPlaybook(name=playbook.name, params=params)


def subject(playbook: Playbook, params: Mapping[str, JsonValue]) -> str:
    """Returns a digest of the playbook and its required params, which identifies a repeated call.

    Optional params are left out: a refund with a new reason is still the same refund.
    """
    values: list[object] = []
    for name, param in playbook.params.items():
        if param.default is None:
            value = params[name]
            items = value if isinstance(value, list) else [value]
            texts = sorted(normalised(str(each)) for each in items)
            values.append(Decimal(str(value)).normalize() if param.type == "number" else texts)
    return digest(playbook.name, values)
