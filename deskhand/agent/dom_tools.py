"""The model's tools in `dom` mode: their JSON schemas, and the parsing of tool calls into typed values.

Every schema costs tokens on every turn. So only the common tools have their own schema. The others are listed
in the description of `execute_sequence`, whose actions share a few arguments.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, JsonValue, ValidationError
from pydantic_core import from_json

from deskhand.agent import calls as c
from deskhand.agent.pointing import at_points
from deskhand.core.base_model import DEEPEST, nesting
from deskhand.core.job_plans import Proof
from deskhand.playbooks import steps as s

REF = re.compile(r"[a-z]+\d+")
MOST_ACTIONS = 25
LONGEST_CALL = 50_000
_WAIT_SECONDS = 15
_DIRECTIONS = ("up", "down", "top", "bottom")


class _Arguments(BaseModel):
    """The arguments that all the tools share."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    ref: str = ""
    text: str = Field(default="", validation_alias=AliasChoices("text", "url", "option", "key", "name"))
    confirm: bool = False
    next: str = ""
    pages: int | None = Field(default=None, ge=1)
    limit: int | None = Field(default=None, ge=1)

    @property
    def target(self) -> s.Target:
        return _target(self.ref)


def _target(ref: str) -> s.Target:
    return (s.Locator(ref=ref.strip("[] ")),)


def waiting(kind: Any, text: str) -> s.Expect:
    """Builds the step that waits for a text to appear (`expect`) or to go (`expect_no`)."""
    return s.Expect(checks=(s.Check(kind=kind, text=text),), timeout=_WAIT_SECONDS)


def _request(given: _Arguments) -> s.Request:
    method, url, body = [*given.text.split(maxsplit=2), "", ""][:3]
    if not (url and method.isalpha()):
        raise ValueError('text must be like "GET /path" or "POST /path {JSON}"')
    return s.Request(method=method.upper(), url=url, json_body=from_json(body or "null"), store_as="")


def _read_table(given: _Arguments) -> c.Perform:
    is_ref = REF.fullmatch(given.next.strip("[] "))
    pager = _target(given.next) if is_ref else (s.Locator(name=given.next),) if given.next else ()
    columns = tuple(filter(None, map(str.strip, given.text.split("|"))))
    step = s.ReadTable(columns=columns, next=pager, pages=given.pages, limit=given.limit, store_as="")
    return c.Perform(action=step, table=given.target if given.ref else ())


def _scroll(given: _Arguments) -> s.Scroll:
    if not given.ref and given.text not in _DIRECTIONS:
        raise ValueError(f"give a ref, or as text one of {', '.join(_DIRECTIONS)}")
    if given.text not in _DIRECTIONS:
        return s.Scroll(to=given.target)
    return s.Scroll.model_validate({"to": given.text, "pane": given.target if given.ref else ()})


@dataclass(frozen=True)
class _Tool:
    takes: str
    """The names of the tool's arguments. One that ends in `?` is optional."""
    make: Callable[[_Arguments], s.Action | c.Move | c.Declaration]
    hint: str = ""
    common: bool = False
    needs: Literal["write", "sign_in", "declare", "ask_code", "ask_read"] | None = None


_TOOLS = {
    "click": _Tool(
        "ref confirm?",
        lambda a: s.Click(target=a.target, confirm=a.confirm, answer=a.text or None),
        "confirm accepts a native dialog",
        common=True,
    ),
    "fill": _Tool("ref text", lambda a: s.Fill(target=a.target, text=a.text), common=True),
    "select": _Tool(
        "ref text", lambda a: s.Select(target=a.target, option=a.text), "Also type-ahead lists", common=True
    ),
    "open": _Tool("url", lambda a: s.Open(url=a.text), common=True),
    "find": _Tool("text", lambda a: c.Find(text=a.text), "Search this page, folded parts too", common=True),
    "extract": _Tool(
        "ref? text?",
        lambda a: c.Extract.model_validate({"ref": a.ref or None, "part": a.text or 1}),
        "Unfold a table, list or the page",
        common=True,
    ),
    "read": _Tool("ref text", lambda a: s.Read(target=a.target, store_as=a.text), "name in data"),
    "check": _Tool("ref", lambda a: s.Tick(verb="check", target=a.target)),
    "uncheck": _Tool("ref", lambda a: s.Tick(verb="uncheck", target=a.target)),
    "press": _Tool("text", lambda a: s.Press(key=a.text, confirm=a.confirm), "key"),
    "hover": _Tool("ref", lambda a: s.Hover(target=a.target)),
    "double_click": _Tool("ref", lambda a: s.Click(verb="double_click", target=a.target, confirm=a.confirm)),
    "right_click": _Tool("ref", lambda a: s.Click(verb="right_click", target=a.target)),
    "scroll": _Tool("ref? text?", _scroll, "up|down|bottom"),
    "drag": _Tool("ref text", lambda a: s.Drag(target=a.target, to=_target(a.text)), "ref", needs="write"),
    "download": _Tool("ref", lambda a: s.Download(target=a.target, confirm=a.confirm)),
    "upload": _Tool("ref text", lambda a: s.Upload(target=a.target, file=a.text), "file name", needs="write"),
    "read_table": _Tool("ref? next? pages? limit? text", _read_table, "col|col; next is the pager"),
    "request": _Tool("text", _request, "GET /path"),
    "sign_in": _Tool(
        "ref", lambda a: c.SignInCall(target=a.target), "Click the login button", True, "sign_in"
    ),
    "wait_for": _Tool("text", lambda a: waiting("expect", a.text)),
    "wait_gone": _Tool("text", lambda a: waiting("expect_no", a.text)),
    "back": _Tool("", lambda _: c.Back()),
    "new_tab": _Tool("text", lambda a: c.Perform(action=s.Open(url=a.text), new_tab=True), "url"),
    "switch_tab": _Tool("text", lambda a: c.UseTab.model_validate({"kind": "switch_tab", "number": a.text})),
    "close_tab": _Tool("text", lambda a: c.UseTab.model_validate({"kind": "close_tab", "number": a.text})),
    "look": _Tool("", lambda _: c.LookCall()),
    "screenshot": _Tool("", lambda _: c.ScreenshotCall()),
    "click_at": _Tool("text", lambda a: at_points("click", a.text), "x,y", needs="write"),
    "hover_at": _Tool("text", lambda a: at_points("move", a.text)),
    "drag_at": _Tool("text", lambda a: at_points("drag", a.text), "x,y x,y…", needs="write"),
    "type": _Tool("text", lambda a: c.Gesture(action={"type": "type", "text": a.text})),
    "name_record": _Tool("text", lambda a: c.Declaration(record=a.text), needs="declare"),
    "ask_person": _Tool("", lambda _: c.Declaration(ask_person=True), needs="declare"),
    "ask_code": _Tool("text", lambda a: c.Declaration(ask_code=a.text), "which", needs="ask_code"),
    "allow_read": _Tool("text", lambda a: c.Declaration(allow_read=a.text), "url", needs="ask_read"),
    "refresh": _Tool("", lambda _: c.Refresh(), needs="ask_read"),
}

_TYPES = {"confirm": "boolean", "success": "boolean", "data": "object", "params": "object", "row": "object"}
_TYPES |= dict.fromkeys(("x", "y", "scroll_x", "scroll_y", "pages", "limit"), "integer")
Schema = tuple[str, str, dict[str, Any]]
"""A tool's name, description and JSON schema."""


def _offered(capabilities: c.Capabilities) -> dict[str, _Tool]:
    return {
        name: tool for name, tool in _TOOLS.items() if not tool.needs or getattr(capabilities, tool.needs)
    }


def object_of(takes: str) -> dict[str, Any]:
    """Builds the JSON schema for arguments that are written as in `_Tool.takes`."""
    names = [name.rstrip("?") for name in takes.split()]
    schema: dict[str, Any] = {"type": "object"}
    schema["properties"] = {name: {"type": _TYPES.get(name, "string")} for name in names}
    required = [name for name in takes.split() if not name.endswith("?")]
    return schema | {"required": required} if required else schema


def schemas(capabilities: c.Capabilities) -> list[Schema]:
    """Returns the tools to offer to the model for a job with these capabilities."""
    tools = _offered(capabilities)
    others = " ".join(
        f"{name}({tool.takes.replace(' ', ',')}{'=' * bool(tool.hint)}{tool.hint})"
        for name, tool in tools.items()
        if not tool.common
    )
    actions = {"type": "array", "items": object_of("tool ref? text? next? pages? limit? confirm?")}
    return [
        *((name, tool.hint, object_of(tool.takes)) for name, tool in tools.items() if tool.common),
        (
            "execute_sequence",
            f"Do actions in order, until a surprise. tool: one of the above, or {others}",
            {"type": "object", "properties": {"actions": actions}, "required": ["actions"]},
        ),
        *proof_tool(capabilities),
        *endings(capabilities),
    ]


def proof_tool(capabilities: c.Capabilities) -> list[Schema]:
    """Returns the schema of `done_when`, if the job's writes are bound to a plan."""
    about = (
        "What url will show (expect) or lack (absent) only after the write, in row {column: cell} if given. "
        "Name the record. Use only the job's values and texts that you have seen, never a guessed wording. "
        "It is checked in another tab, so you keep your page."
    )
    return [("done_when", about, object_of("url row? expect? absent?"))] * capabilities.declare


def declared_proof(given: Mapping[str, object]) -> c.Declaration:
    """Builds the call for a `done_when`, whose `expect` and `absent` may each be one text or several."""
    texts = {name: [] if (each := given.get(name)) in (None, "") else each for name in ("expect", "absent")}
    lists = {name: [*map(str, each if isinstance(each, list) else [each])] for name, each in texts.items()}
    row = given.get("row") or {}
    cells = {str(name): str(text) for name, text in row.items()} if isinstance(row, dict) else row
    return c.Declaration(proof=Proof.model_validate({"url": given.get("url"), "row": cells, **lists}))


def endings(capabilities: c.Capabilities) -> list[Schema]:
    """Returns the schemas of `done` and, if the job has playbooks, `run_playbook`."""
    playbooks = [("run_playbook", "", object_of("name params?"))] if capabilities.playbooks else []
    return [*playbooks, ("done", "", object_of("success summary data?"))]


def parse(call_id: str, name: str, arguments: str, capabilities: c.Capabilities) -> list[c.Call]:
    """Parses one tool call. A sequence that has any invalid action gives only a `Mistake`."""
    requests = parse_arguments(arguments, lambda given: requests_for(name, given, capabilities))
    return [c.Call(id=call_id, wish=request) for request in requests]


def parse_arguments(
    arguments: str, read: Callable[[dict[str, JsonValue]], Sequence[c.ModelRequest]]
) -> Sequence[c.ModelRequest]:
    """Parses a call's JSON arguments with `read`. Invalid arguments give one `Mistake` instead."""
    try:
        if len(arguments) > LONGEST_CALL:
            raise ValueError(f"the arguments are over {LONGEST_CALL} characters")
        given = _fields(from_json(arguments or "{}"))
        if nesting(given) > DEEPEST:
            raise ValueError(f"the arguments are nested over {DEEPEST} deep")
        return read(given)
    except ValidationError as invalid:
        why = faults_of(invalid)
    except ValueError as invalid:
        why = str(invalid)
    return [c.Mistake(why=f"Bad call, nothing was done: {why[:400]}.")]


def faults_of(invalid: ValidationError) -> str:
    """Returns a validation error's messages on one line."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in invalid.errors())


def requests_for(
    name: str, given: dict[str, JsonValue], capabilities: c.Capabilities
) -> Sequence[c.ModelRequest]:
    """Returns what a call of the named tool asks for. Raises ValueError if the call is invalid."""
    if name == "done":
        return [c.DoneCall.model_validate(given | {"kind": "done"})]
    if name == "run_playbook" and capabilities.playbooks:
        return [c.RunPlaybook.model_validate(given | {"kind": name})]
    if name != "execute_sequence":
        return [_move(name, given, capabilities)]
    actions = given.get("actions")
    if not isinstance(actions, list) or not 0 < len(actions) <= MOST_ACTIONS:
        raise ValueError(f"actions must be a list of 1 to {MOST_ACTIONS} objects")
    return [_move(str(each.pop("tool", "")), each, capabilities) for each in map(_fields, actions)]


def _fields(given: JsonValue) -> dict[str, JsonValue]:
    if not isinstance(given, dict):
        raise ValueError("arguments must be a JSON object")
    return {name: value for name, value in given.items() if value is not None}


def _move(name: str, fields: dict[str, JsonValue], capabilities: c.Capabilities) -> c.Move | c.Declaration:
    if name == "done_when" and capabilities.declare:
        return declared_proof(fields)
    tools = _offered(capabilities)
    if name not in tools:
        raise ValueError(f'"{name[:40]}" is not an action. The actions are {", ".join(tools)}')
    given = _Arguments.model_validate(fields)
    for needed in tools[name].takes.replace("url", "text").split():
        clears = (name, needed) == ("fill", "text") and needed in given.model_fields_set
        if not (needed.endswith("?") or clears or getattr(given, needed).strip("[] ")):
            raise ValueError(f"{name} needs {needed}")
    if given.ref and name in ("press", "type"):
        raise ValueError(
            f"{name} takes no ref. Its keys go to the control with the focus, so click that first"
        )
    made = tools[name].make(given)
    if isinstance(made, s.Request) and made.method != "GET" and not capabilities.write:
        raise ValueError("this job only reads, so a request must be a GET")
    return c.Perform(action=made) if isinstance(made, s.PageStep) else made
