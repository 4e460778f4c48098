"""Loads YAML steps into the types of `playbooks/steps.py`, and expands all their shorthand."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, get_args

from pydantic import TypeAdapter

from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.mailbox import load_email
from deskhand.playbooks.loading.parts import (
    Fields,
    checked_url,
    load_approval,
    load_condition,
    load_json,
    load_regex,
    load_request_line,
    load_target,
    load_texts,
)
from deskhand.playbooks.loading.scope import TEXT, UNKNOWN, Scope, Shape
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Check, Open, PageStep, Request, RowCheck, Sees, Step, Within
from deskhand.playbooks.templates import sole_name
from deskhand.playbooks.values import names, stored_names, walk

Built = dict[str, Any]
"""The fields that have been collected for a step, before they are validated."""

_READING = grammar.VERBS.keys() - {"finish", "ask", "approve", "use", "agent", "upload", "download", "drag"}
_EMAIL_SECONDS = 5 * 60
_OTHER_WORDS = {
    "goto": "open",
    "navigate": "open",
    "visit": "open",
    "dblclick": "double_click",
    "context_click": "right_click",
    "choose": "select",
    "wait": "expect",
    "wait_for": "expect",
    "sleep": "expect",
    "assert": "expect",
    "if": "when",
    "extract": "read",
}


@dataclass(frozen=True)
class Context:
    """What the loading of a step depends on: the names in scope, the defaults and the allowed verbs."""

    scope: Scope
    inherited: Built = field(default_factory=dict)
    """The `timeout` and `on_failure` of the enclosing step or playbook."""
    verbs: Collection[str] = tuple(grammar.VERBS)
    section: str = "steps"
    find: Callable[[Node], Playbook] | None = None
    """Gives the playbook that a `use` names."""


def load_steps(node: Node, prefix: str, context: Context) -> tuple[Step, ...]:
    if not isinstance(node.value, list) or not node.value:
        raise node.fault(f'{node.label} takes a list of one or more steps, each starting with "- "')
    return tuple(_step(each, f"{prefix}{n}", context) for n, each in enumerate(node.value, 1))


def load_done_when(node: Node, prefix: str, context: Context) -> tuple[Step, ...]:
    steps = load_steps(node, f"{prefix}done_when.", replace(context, verbs=_READING, section="done_when"))
    if not any(isinstance(step, PageStep) and step.has_checks for step in walk(steps)):
        raise node.key_fault("done_when has no check, so it proves nothing. Add an expect step")
    return steps


def _own_done_when(node: Node, step_id: str, context: Context) -> tuple[Step, ...]:
    if context.section != "steps":
        raise node.key_fault(f"a step of {context.section} cannot have its own done_when")
    scope = replace(context.scope, shapes=dict(context.scope.shapes))  # Its stored values are local to it.
    steps = load_done_when(node, f"{step_id}.", replace(context, scope=scope))
    if not isinstance(steps[0], Open | Request):
        raise node.key_fault(
            "a step's done_when runs in another tab, so it must begin with open or request. "
            "To check the step's own page, use expect"
        )
    return steps


def load_failure(fields: Fields) -> Built:
    """Loads `timeout` and `on_failure`."""
    built: Built = {}
    if "timeout" in fields:
        built["timeout"] = fields["timeout"].seconds()
    if "on_failure" in fields:
        built["on_failure"] = fields["on_failure"].word(("agent", "person", "abort"))
    return built


@cache
def _adapter() -> TypeAdapter[Step]:
    for kind in get_args(get_args(Step)[0]):
        kind.model_rebuild()  # Otherwise each type that holds steps would build them all anew.
    return TypeAdapter(Step)


def _step(node: Node, step_id: str, context: Context) -> Step:
    verb = _verb(node)
    spec, scope = grammar.VERBS[verb], context.scope
    if verb == "type" and "with" in node.mapping():
        raise node.fault('"type" takes the text itself. To name a field and its text, use "fill" and "with"')
    article = "an" if verb[0] in "aeiou" and verb != "use" else "a"
    fields = node.fields([verb, *spec.options], f"on {article} {verb} step", spec.needs)
    if verb not in context.verbs:
        raise node.fault(
            f"{context.section} cannot have {article} {verb} step. Move it to a playbook's steps"
        )
    outer, context = context, replace(context, inherited=context.inherited | load_failure(fields))
    built: Built = {"verb": verb, "id": step_id, "line": node.line} | context.inherited
    within = _within(fields, scope)
    if verb in grammar.CHECKS:
        built |= {"verb": "expect", "checks": _checks(fields, scope, within)}
    elif "expect" in spec.options:
        built |= _action(verb, fields, context)
        built |= {"within": Within() if "row_check" in built else within}
        built |= {"checks": _checks(fields, scope, Within())}
        built["repeatable"] = _flag(fields, "repeatable")
        built |= _store(built, fields, scope)
        if "done_when" in fields:
            built["done_when"] = _own_done_when(fields["done_when"], step_id, outer)
    elif verb == "when":
        built |= _when(node, step_id, within, context)
    else:
        built |= _flow(verb, fields, step_id, context)
    return _adapter().validate_python(built)


def _verb(node: Node) -> str:
    if not isinstance(node.value, dict) or not node.value:
        raise node.fault('a step is a verb, a colon, a space and a value, such as "- click: Save"')
    verbs = [key for key in node.value if key in grammar.VERBS]
    actions = [verb for verb in verbs if verb not in grammar.CHECKS]
    if "approve" in actions and "when" in actions:
        actions.remove("when")
    if len(actions) > 1:
        raise node.value[actions[1]].key_fault(
            f'a step has one verb, and this has "{actions[0]}" and "{actions[1]}". Start each with "- "'
        )
    first = next(iter(node.value))
    is_option = any(first in verb.options for verb in grammar.VERBS.values())
    if actions or (verbs and is_option):
        return (actions or verbs)[0]
    if is_option:
        raise node.fault(f'"{first}" is an option, and this step has no verb. Remove the "- " before it')
    raise node.fault(f"unknown verb {quoted(first)}.{suggest(_OTHER_WORDS.get(first, first), grammar.VERBS)}")


def _flag(fields: Fields, key: str) -> bool:
    return key in fields and fields[key].flag()


def _optional(fields: Fields, key: str, scope: Scope) -> str | None:
    return scope.template(fields[key]) if key in fields else None


def _within(fields: Fields, scope: Scope) -> Within:
    cells = fields["in_row"].mapping() if "in_row" in fields else {}
    if "in_row" in fields and not cells:
        raise fields["in_row"].fault('"in_row" needs a column and its value, such as {Number: "12001"}')
    row = {scope.resolve(cell, key): scope.template(cell, may_be_blank=True) for key, cell in cells.items()}
    return Within(row=row, dialog=_flag(fields, "in_dialog"), region=_optional(fields, "in", scope))


def _checks(fields: Fields, scope: Scope, within: Within) -> list[Check]:
    checks = []
    for kind, node in fields.items():
        if kind in grammar.CHECKS:
            if not node.items():
                raise node.fault(f"{node.label} has no value")
            checks += [_check(kind, each, scope, within) for each in node.items()]
    return checks


def _check(kind: str, node: Node, scope: Scope, within: Within) -> Check:
    contains = isinstance(node.value, dict) and "contains" in node.value
    if contains and kind != "expect":
        raise node.fault(f'{kind} already looks for a part. Give it the text, without "contains"')
    if contains:
        node = node.fields(grammar.PART, "in an expect")["contains"]
    text = scope.resolve(node, node.text())
    return Check.model_validate({"kind": kind, "text": text, "within": within, "contains": contains})


def _action(verb: str, fields: Fields, context: Context) -> Built:
    node, scope = fields[verb], context.scope
    match verb:
        case "open":
            return {"url": checked_url(node, scope.template(node, secrets=scope.is_link(node)).strip())}
        case "agent":
            return {"instruction": scope.template(node)}
        case "press":
            return {"key": scope.template(node), "confirm": _flag(fields, "confirm")}
        case "type":
            text = scope.template(node, secrets=True)
            return {"text": text, "secret": _has_secret(text)}
        case "scroll":
            is_way = str(node.value).lower() in ("up", "down", "top", "bottom")
            return {"to": node.text().lower() if is_way else load_target(node, scope.resolve)}
        case "read_table":
            return _read_table(fields, scope)
        case "request":
            return _request(fields, context)
    built: Built = {"target": load_target(node, scope.resolve)}
    built |= {key: scope.template(fields[key]) for key in ("option", "file", "format") if key in fields}
    if verb == "fill":
        built |= _fill(fields, scope)
    if "to" in fields:
        built["to"] = load_target(fields["to"], scope.resolve)
    if confirm := fields.get("confirm"):
        if confirm.is_flag or verb == "download":
            built["confirm"] = confirm.flag()
        else:
            built |= {"confirm": True, "answer": scope.template(confirm, may_be_blank=True)}
    return built


def _has_secret(template: str) -> bool:
    return any(name.startswith("secret.") for name in names(template))


def _fill(fields: Fields, scope: Scope) -> Built:
    source = fields.get("totp")
    totp = source is not None
    if source and source.is_flag:
        totp, source = source.flag(), None
    if (source is None) == ("with" not in fields):
        raise fields["fill"].fault('a fill step takes either "with" (the text) or "totp" (a secret seed)')
    text = scope.template(source or fields["with"], secrets=True, may_be_blank=True)
    secret = _has_secret(text)
    if totp and not secret:
        raise fields["totp"].fault('"totp" takes a secret, such as ${secret.seed}')
    return {"text": text, "totp": totp, "secret": secret}


def _read_table(fields: Fields, scope: Scope) -> Built:
    node = fields["read_table"]
    if not (columns := load_texts(node, scope.resolve)):
        raise node.fault('"read_table" needs the names of one or more columns')
    built: Built = {"columns": columns}
    built |= {key: load_target(fields[key], scope.resolve) for key in ("next", "until") if key in fields}
    counts = {key: fields[key].count() for key in ("limit", "pages", "nth") if key in fields}
    if counts.get("pages", 1) > 1 and "next" not in fields:
        raise fields["pages"].fault('to read several pages, name the control for the next one in "next"')
    if "css" in fields:
        built["css"] = scope.template(fields["css"])
    if cells := fields.get("cells"):
        selectors = {name: scope.constant(each, each.text()) for name, each in cells.mapping().items()}
        if "css" not in fields:
            raise cells.fault('"cells" needs "css", the selector of the rows')
        if selectors.keys() != set(columns):
            raise cells.fault(f'"cells" needs one selector for each column: {", ".join(columns)}')
        built["cells"] = selectors
    return built | counts


def _request(fields: Fields, context: Context) -> Built:
    node, scope = fields["request"], context.scope
    method, url = load_request_line(node, scope.resolve, grammar.METHODS, "GET")
    bodies = fields.keys() & {"json", "form"}
    if context.section == "done_when" and method != "GET":
        raise node.fault(f"done_when only reads, so its request must be a GET, not a {method}")
    if len(bodies) > 1:
        raise node.fault('a request takes "json" or "form", not both')
    if bodies and method in ("GET", "HEAD"):
        raise node.fault(f'a {method} has no body. Did you mean "POST {url}"?')
    built: Built = {"method": method, "url": url}
    if "json" in fields:
        built["json_body"] = load_json(fields["json"], partial(scope.resolve, secrets=True), typed=True)
    if "form" in fields:
        built["form"] = {
            scope.resolve(each, key): scope.template(each, secrets=True, may_be_blank=True)
            for key, each in fields["form"].mapping().items()
        }
    if fields.keys() & grammar.ROW_CHECK.keys():
        built["row_check"] = _row_check(fields, method, scope)
    return built


def _row_check(fields: Fields, method: str, scope: Scope) -> RowCheck:
    def pairs(key: str) -> dict[str, str]:
        if key in fields and not fields[key].mapping():
            raise fields[key].fault(f'"{key}" needs a field and its value, such as {{number: "12001"}}')
        cells = fields[key].mapping() if key in fields else {}
        return {
            scope.resolve(cell, name): scope.template(cell, may_be_blank=True) for name, cell in cells.items()
        }

    if "having" in fields and "expect_row" not in fields:
        raise fields["having"].key_fault('"having" needs "expect_row", which finds the row')
    kind = "expect_row" if "expect_row" in fields else "expect_no_row"
    if method != "GET":
        raise fields[kind].key_fault(
            f"{kind} needs a GET, since the answer to a {method} may repeat what was sent"
        )
    for key in ("expect_no_row", "in_row", "in_dialog", *grammar.CHECKS):
        if key in fields and key != kind:
            raise fields[key].key_fault(
                f'a request with "{kind}" cannot also have "{key}". Give it a step of its own'
            )
    place = _optional(fields, "in", scope) or ""
    return RowCheck.model_validate(
        {"kind": kind, "row": pairs(kind), "having": pairs("having"), "place": place}
    )


def _store(built: Built, fields: Fields, scope: Scope) -> Built:
    if "as" not in fields:
        return {}
    shape = TEXT if built["verb"] in ("read", "select") else UNKNOWN
    if "columns" in built and not names(built["columns"]):
        shape = Shape(item=Shape(fields=built["columns"]))
    return {"store_as": scope.declare(fields["as"], fields["as"].text(), shape)}


def _when(step: Node, step_id: str, within: Within, context: Context) -> Built:
    fields, scope = step.mapping(), context.scope
    node = fields["when"]
    built: Built = {}
    if "visible" in node.fields(grammar.CONDITION, "in a condition"):
        text = scope.template(node.fields(["visible"], 'beside "visible"')["visible"])
        built["condition"] = Sees(
            id=step_id, line=step.line, text=text, within=within, **load_failure(fields)
        )
    elif within != Within():
        raise step.fault('in_row, in_dialog and in only narrow a when step that tests "visible"')
    else:
        built["condition"] = load_condition(node, scope, ("value",))
    if not fields.keys() & {"steps", "else"}:
        raise step.fault('"steps" is missing on a when step')
    stored: dict[str, Shape] = {}
    for key, name, prefix in (("steps", "steps", f"{step_id}."), ("else", "otherwise", f"{step_id}.else.")):
        if key in fields:
            branch = replace(scope, shapes=dict(scope.shapes))
            built[name] = load_steps(fields[key], prefix, replace(context, scope=branch))
            stored |= {n: shape for n, shape in branch.shapes.items() if scope.shapes.get(n) != shape}
    scope.shapes |= stored
    return built


def _flow(verb: str, fields: Fields, step_id: str, context: Context) -> Built:
    node, scope = fields[verb], context.scope
    match verb:
        case "for_each":
            return _for_each(fields, step_id, context)
        case "use" if context.find:
            return _use(fields, context.find(node), scope)
        case "finish":
            return {"outcome": scope.template(node)}
        case "approve":
            return {"question": scope.template(node), "approval": load_approval(fields, scope, ("value",))}
    built: Built = {"question": scope.template(node), "secret": _flag(fields, "secret")}
    if "expires" in fields:
        built["expires"] = fields["expires"].seconds()
    if "pattern" in fields:
        built["pattern"] = load_regex(fields["pattern"])
    if "choices" in fields:
        built["choices"] = tuple(each.text() for each in fields["choices"].items())
    if email := load_email(fields, scope) if "email" in fields else None:
        built = {"expires": _EMAIL_SECONDS} | built | {"email": email, "secret": True}
    shape = replace(TEXT, secret=built["secret"], link=bool(email and email.link))
    return built | {"store_as": scope.declare(fields["as"], fields["as"].text(), shape)}


def _for_each(fields: Fields, step_id: str, context: Context) -> Built:
    node, scope = fields["for_each"], context.scope
    items = scope.template(node)
    if (source := sole_name(items)) is None:
        raise node.fault('"for_each" takes one list, such as ${rows}, from a param or an earlier step')
    shape = scope.shapes.get(source, UNKNOWN)
    if shape.fields is not None:
        raise node.fault(f"{items} is not a list. Give the param type: list, or store it with read_table")
    item = fields["item"].text() if "item" in fields else "item"
    if item in scope.shapes:
        raise fields.get("item", node).fault(f'"{item}" is in use already. Give this loop another "item"')
    inner = replace(scope, shapes=dict(scope.shapes))
    inner.declare(fields.get("item", node), item, shape.item or UNKNOWN)
    steps = load_steps(fields["steps"], f"{step_id}.", replace(context, scope=inner))
    scope.loop_items[item] = UNKNOWN
    scope.shapes |= dict.fromkeys(stored_names(steps), UNKNOWN)
    return {"items": items, "item": item, "steps": steps}


def _use(fields: Fields, used: Playbook, scope: Scope) -> Built:
    given = fields["params"].mapping() if "params" in fields else {}
    for name, node in given.items():
        if name not in used.params:
            raise node.key_fault(f"{used.name} has no param {quoted(name)}.{suggest(name, used.params)}")
    for name, param in used.params.items():
        if param.default is None and name not in given:
            raise fields["use"].fault(f'{used.name} needs the param "{name}". Add it under "params"')
    params = {name: load_json(node, scope.resolve, typed=False) for name, node in given.items()}
    return {"playbook": used.name, "params": params}
