"""The model's tools in `vision` mode: their JSON schemas, and the parsing of an answer's items into calls."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue
from pydantic_core import from_json, to_json

from deskhand.agent import calls as c
from deskhand.agent import dom_tools, prompts, vision_items
from deskhand.core.agent_modes import ModeOptions
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.gestures import ClickGesture, parse_action
from deskhand.playbooks.steps import Read

COMPUTER = "computer"
NOT_FOUND = "not_found"
"""The key under which an item has the element that could not be aimed at."""
_DECLARING = ("done_when", "name_record", "ask_person", "ask_code", "allow_read")
RESERVED = (COMPUTER, "open", "back", "sign_in", "read", "done", "give_up", "run_playbook", *_DECLARING)
_ACTIONS = (
    "Do actions in order. type: click(x,y,button?) double_click(x,y) move(x,y) drag(path) "
    "scroll(x,y,scroll_x?,scroll_y in pixels) type(text) keypress(keys, pressed together) wait screenshot"
)


class _Point(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    x: int
    y: int
    name: str = ""


def schemas(capabilities: c.Capabilities, options: ModeOptions) -> list[dom_tools.Schema]:
    """Returns the tools to offer to the model, including the caller's functions."""
    action = dom_tools.object_of("type x? y? button? scroll_x? scroll_y? text?")
    action["properties"]["keys"] = {"type": "array", "items": {"type": "string"}}
    action["properties"]["path"] = {"type": "array", "items": dom_tools.object_of("x y")}
    actions = {"type": "object", "properties": {"actions": {"type": "array", "items": action}}}
    return [
        (COMPUTER, _ACTIONS, actions | {"required": ["actions"]}),
        ("open", "Go to an address of the site", dom_tools.object_of("url")),
        ("back", "", dom_tools.object_of("")),
        *[("sign_in", "Click the login button", dom_tools.object_of("x y"))] * capabilities.sign_in,
        *[("read", "Put the value at a point in data", dom_tools.object_of("x y name"))] * capabilities.point,
        *dom_tools.proof_tool(capabilities),
        *[("name_record", "", dom_tools.object_of("text")), ("ask_person", "", dom_tools.object_of(""))]
        * capabilities.declare,
        *[("ask_code", "Ask a person for a one-time code", dom_tools.object_of("text"))]
        * capabilities.ask_code,
        *[("allow_read", "", dom_tools.object_of("url"))] * capabilities.ask_read,
        *(
            (each.name, each.about, each.parameters)
            for each in (options.caller.functions if options.caller else ())
        ),
        *(
            [("give_up", "", dom_tools.object_of("reason"))]
            if options.chat
            else dom_tools.endings(capabilities)
        ),
    ]


def without_coordinates(tool: dom_tools.Schema) -> dom_tools.Schema:
    """Returns the tool for a model that cannot aim, with `element` in place of `x` and `y`."""
    name, about, _ = tool
    if name == COMPUTER:
        action = dom_tools.object_of("type element? to? button? scroll_x? scroll_y? text?")
        action["properties"]["keys"] = {"type": "array", "items": {"type": "string"}}
        actions = {"type": "object", "properties": {"actions": {"type": "array", "items": action}}}
        about = about.replace("x,y", "element").replace("path", "element,to")
        return name, about, actions | {"required": ["actions"]}
    takes = {"sign_in": "element", "read": "element name"}.get(name)
    return (name, about, dom_tools.object_of(takes)) if takes else tool


def items_of(call_id: str, name: str, arguments: str, flagged: str | None = None) -> list[c.Item]:
    """Converts one tool call to items. Each action of a batch becomes an item of its own."""
    actions = _actions_in(arguments) if name == COMPUTER else []
    if not actions:
        return [{"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}]
    checks: list[JsonValue] = [{"message": flagged}] if flagged else []
    ids = [f"{call_id}--{number}" if number else call_id for number in range(len(actions))]
    return [
        {
            "type": "computer_call",
            "call_id": each,
            "action": _normalised(action),
            "pending_safety_checks": checks,
        }
        for each, action in zip(ids, actions, strict=True)
    ]


def _actions_in(arguments: str) -> list[dict[str, Any]]:
    try:
        given = from_json(arguments) if len(arguments) <= dom_tools.LONGEST_CALL else None
    except ValueError:
        return []
    if not isinstance(given, dict):
        return []
    sole = given["action"] if isinstance(given.get("action"), dict) else given
    actions = given.get("actions", [sole] if sole.keys() & {"type", "action"} else [])
    fits = isinstance(actions, list) and len(actions) <= dom_tools.MOST_ACTIONS
    return actions if fits and all(isinstance(each, dict) for each in actions) else []


def _normalised(given: c.Item) -> c.Item:
    """Rewrites a provider's action in the form that items use.

    An invalid action is returned unchanged, and fails when it is performed.
    """
    if "element" in given:  # It has yet to be aimed.
        return given
    try:
        action = parse_action(given)
    except DeskhandError:
        return given
    if isinstance(action, ClickGesture) and (action.type, action.count) == ("click", 2):
        action = action.model_copy(update={"type": "double_click"})
    fields = action.model_dump(mode="json", exclude_defaults=True)
    always = action.model_dump(mode="json", include={"type", "button", "scroll_x", "scroll_y"})
    whole: c.Item = json.loads(to_json(always | fields), parse_float=_number)
    return whole


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def calls_in(answer: Sequence[c.Item], capabilities: c.Capabilities, options: ModeOptions) -> list[c.Call]:
    """Returns the calls in an answer. In a chat, an answer with no call ends the job."""
    if calls := [
        call_of(item, capabilities, options) for item in answer if item.get("type") in vision_items.CALLS
    ]:
        return calls
    text = vision_items.said_in(answer).strip()
    if not options.chat:
        return [c.Call(id=None, wish=c.Mistake(why=prompts.BARE_TEXT))]
    # An empty answer is no sign that the job is done.
    return [c.Call(id=None, wish=c.DoneCall(success=bool(text), summary=text or "The model said nothing."))]


def call_of(item: c.Item, capabilities: c.Capabilities, options: ModeOptions) -> c.Call:
    """Parses one call item. An invalid item gives a call that holds a `Mistake`."""
    request: c.ModelRequest
    if item.get("pending_safety_checks"):
        request = c.Mistake(why="Not done: the model's provider wants a person to confirm this action.")
    elif missed := item.get(NOT_FOUND):
        request = c.Mistake(why=f'Not done: "{str(missed)[:200]}" was not found in the last screenshot.')
    elif item["type"] == "computer_call":
        (request,) = dom_tools.parse_arguments(
            as_json(item.get("action")), lambda given: [c.Gesture(action=_normalised(given))]
        )
    else:
        name = str(item.get("name"))
        (request,) = dom_tools.parse_arguments(
            as_json(item.get("arguments")), lambda a: [_function_request(name, a, capabilities, options)]
        )
    return c.Call(id=str(item["call_id"]), wish=request, item=item)


def as_json(arguments: JsonValue) -> str:
    return arguments if isinstance(arguments, str) else to_json(arguments or {}).decode()


def _function_request(
    name: str, given: dict[str, JsonValue], capabilities: c.Capabilities, options: ModeOptions
) -> c.ModelRequest:
    offered = [schema[0] for schema in schemas(capabilities, options)]
    if name not in offered:
        raise ValueError(f'"{name[:40]}" is not a tool. The tools are {", ".join(offered)}')
    match name:
        case "computer":
            raise ValueError(f"actions must be a list of 1 to {dom_tools.MOST_ACTIONS} objects")
        case "give_up":
            return c.DoneCall(success=False, summary=str(given.get("reason") or "The model gave up."))
        case "sign_in":
            point = _Point.model_validate(given)
            return c.SignInCall(target=(), at=(point.x, point.y))
        case "read":
            point = _Point.model_validate(given)
            return c.Perform(action=Read(target=(), store_as=point.name), at=(point.x, point.y))
    return (
        dom_tools.requests_for(name, given, capabilities)[0]
        if name in RESERVED
        else c.CallFunction(name=name, named=given)
    )
