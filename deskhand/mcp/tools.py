"""The MCP tool definitions: one for each playbook, plus `run_directive`, `get_run` and `stop_run`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from mcp.types import Tool, ToolAnnotations

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.playbook import Param, Playbook
from deskhand.playbooks.steps import Use
from deskhand.playbooks.values import walk

WAIT_SECONDS = 45
"""How long a call waits for its run. Most clients give up on a call after a minute."""
_LONGEST_NAME = 64

Schema = dict[str, Any]

_CONTROLS: dict[str, Schema] = {
    "dry_run": {"type": "boolean", "description": "Stop at the first write and show it. Nothing is changed."},
    "again_after": {
        "type": "string",
        "description": (
            "Only if the user wants the very same job done once more: the run_id of the last time. "
            "Never set it to retry."
        ),
    },
}
_RUN_ID = {"type": "string", "minLength": 1, "maxLength": 300}
_WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True)
_READS = ToolAnnotations(read_only_hint=True)


def _object(properties: dict[str, Schema], required: Iterable[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


RUN_DIRECTIVE = Tool(
    name="run_directive",
    description=(
        "Do a job in one of the operator's web dashboards, described in a sentence. "
        "Prefer a playbook's own tool where one fits. To retry, use exactly the same words."
    ),
    input_schema=_object(
        {
            "directive": {"type": "string", "description": "Such as: Cancel order 12001"},
            "site": {"type": "string", "description": "The site's name, where there are several."},
        }
        | _CONTROLS,
        ["directive"],
    ),
    annotations=_WRITES,
)
GET_RUN = Tool(
    name="get_run",
    description="Read a run: its status, data and writes. It can wait for the run to end.",
    input_schema=_object(
        {"run_id": _RUN_ID, "wait_seconds": {"type": "number", "minimum": 0, "maximum": WAIT_SECONDS}},
        ["run_id"],
    ),
    annotations=_READS,
)
STOP_RUN = Tool(
    name="stop_run",
    description="Stop a run that an assistant started. A write that is under way is seen through.",
    input_schema=_object({"run_id": _RUN_ID}, ["run_id"]),
    annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True),
)
OWN = {tool.name: tool for tool in (RUN_DIRECTIVE, GET_RUN, STOP_RUN)}


# A param's pattern is matched when the job is planned, under a time limit.
_Validator = extend(Draft202012Validator, {"pattern": lambda *_: None})  # type: ignore[no-untyped-call]


def check_arguments(tool: Tool, arguments: dict[str, Any]) -> None:
    if fault := best_match(_Validator(tool.input_schema).iter_errors(arguments)):
        place = "".join(f"{part}: " for part in fault.path)
        raise DeskhandError(Code.INVALID_INPUT, f"Bad arguments. {place}{fault.message[:300]}.")


def by_tool_name(playbooks: list[Playbook]) -> dict[str, Playbook]:
    """Maps tool names to playbooks: `shop/cancel_order` becomes `shop_cancel_order`.

    A name that is too long or not unique ends in a digest.
    """
    plain = {each.name: re.sub(r"[^A-Za-z0-9_-]", "_", each.name) for each in playbooks}
    uses = Counter([*plain.values(), *OWN])

    def unique(name: str) -> str:
        fits = uses[plain[name]] == 1 and len(plain[name]) <= _LONGEST_NAME
        return plain[name] if fits else f"{plain[name][: _LONGEST_NAME - 9]}_{digest(name)[:8]}"

    return {unique(each.name): each for each in playbooks}


def controls_of(playbook: Playbook) -> dict[str, str]:
    """Maps the tool's names for `dry_run` and `again_after` to those options.

    If the playbook has a param of the same name, the option gets the prefix `deskhand_`.
    """
    return {f"deskhand_{name}" if name in playbook.params else name: name for name in _CONTROLS}


def only_reads(playbook: Playbook) -> bool:
    """Whether the playbook has an empty `may_write` and uses no other playbook."""
    return playbook.may_write == () and not any(isinstance(step, Use) for step in walk(playbook.steps))


def tool_for(name: str, playbook: Playbook) -> Tool:
    properties = {key: _schema(param) for key, param in playbook.params.items()}
    if not only_reads(playbook):
        properties |= {key: _CONTROLS[control] for key, control in controls_of(playbook).items()}
    required = (key for key, param in playbook.params.items() if param.default is None)
    return Tool(
        name=name,
        title=playbook.name,
        description=playbook.description or next(iter(playbook.directives), playbook.name),
        input_schema=_object(properties, required),
        annotations=_READS if only_reads(playbook) else _WRITES,
    )


def _schema(param: Param) -> Schema:
    text: Schema = {"type": "string"}
    if param.choices:
        text["enum"] = [*param.choices]
    if param.pattern:
        text["pattern"] = f"^(?:{param.pattern})$"
    bounds = {"minimum": param.min, "maximum": param.max}
    schemas: dict[str, Schema] = {
        "number": {"type": "number"} | {key: float(bound) for key, bound in bounds.items() if bound},
        "boolean": {"type": "boolean"},
        "date": text | {"format": "date"},
        "list": {"type": "array", "items": text if len(text) > 1 else {"type": ["string", "object"]}},
    }
    notes = [
        param.description,
        "The name of a file in the operator's folder for uploads." if param.type == "file" else None,
        f"Example: {param.example}" if param.example else None,
        f"Default: {param.default}" if param.default else None,
    ]
    description = " ".join(filter(None, notes))
    return schemas.get(param.type, text) | ({"description": description} if description else {})
