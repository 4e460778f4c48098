"""Loads a playbook's YAML file into a `Playbook`: its params, directives, steps and `may_write`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.notifications import load_recipients
from deskhand.playbooks.loading.parts import (
    load_approval,
    load_json,
    load_pattern,
    load_regex,
    request_fields,
)
from deskhand.playbooks.loading.scope import TEXT, UNKNOWN, Scope, parts_of
from deskhand.playbooks.loading.steps import Context, load_done_when, load_failure, load_steps
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.params import canonical
from deskhand.playbooks.playbook import Param, Playbook, WriteRule
from deskhand.playbooks.regexes import PatternTooSlow, shared_time_limit
from deskhand.playbooks.steps import Approval
from deskhand.playbooks.templates import Name

_TYPE_WORDS = {"string": "text", "str": "text", "int": "number", "integer": "number", "float": "number"}


@dataclass(frozen=True)
class Heading:
    """The part of a playbook that matching a directive needs. It loads faster than the steps."""

    name: str
    directives: tuple[str, ...]
    params: dict[str, Param]
    description: str = ""


def load_heading(root: Node, name: str) -> Heading:
    fields = root.fields(grammar.PLAYBOOK, "in a playbook", needs=["steps"])
    declared = fields["params"].mapping() if "params" in fields and not fields["params"].is_empty else {}
    scope = Scope()
    params = {scope.declare(node, key, TEXT): _param(node) for key, node in declared.items()}
    directives = fields["directives"].items() if "directives" in fields else []
    description = fields["description"].text(may_be_blank=True).strip() if "description" in fields else ""
    return Heading(name, tuple(_directive(node, params) for node in directives), params, description)


def load_playbook(root: Node, name: str, find: Callable[[Node], Playbook]) -> Playbook:
    """Loads a whole playbook. `find` returns the playbook that a `use` step names."""
    heading, fields = load_heading(root, name), root.mapping()
    shapes = {key: UNKNOWN if param.type == "list" else TEXT for key, param in heading.params.items()}
    scope = Scope(shapes, params=frozenset(shapes))
    lock = scope.template(fields["lock"]) if "lock" in fields else None
    context = Context(scope, load_failure(fields), find=find)
    steps = load_steps(fields["steps"], "", context)
    may_write = None
    if "may_write" in fields:
        anywhere = replace(scope, shapes=scope.shapes | scope.loop_items)
        may_write = tuple(_write_rule(node, anywhere) for node in fields["may_write"].items())
    drop = tuple(
        load_pattern(node, request_fields(node, grammar.REQUEST_RULE, "in drop"), scope.constant)
        for node in (fields["drop"].items() if "drop" in fields else ())
    )
    done_when = load_done_when(fields["done_when"], "", context) if "done_when" in fields else ()
    skip_if_done = "skip_if_done" in fields and fields["skip_if_done"].flag()
    if skip_if_done and not done_when:
        raise fields["skip_if_done"].fault('"skip_if_done" needs "done_when", which tells if the job is done')
    return Playbook(
        name=name,
        description=heading.description,
        directives=heading.directives,
        params=heading.params,
        steps=steps,
        may_write=may_write,
        drop=drop,
        done_when=done_when,
        skip_if_done=skip_if_done,
        lock=lock,
        notify=load_recipients(fields["notify"]) if "notify" in fields else None,
    )


def _param(node: Node) -> Param:
    if node.is_empty:
        return Param()
    fields = {"type": node} if isinstance(node.value, str) else node.fields(grammar.PARAM, "on a param")
    listed = fields.get("choices") or fields.get("options")
    choices = tuple(each.text() for each in listed.items()) if listed else ()
    kind = fields["type"].text().lower() if "type" in fields else "choice" if choices else "text"
    if kind not in grammar.PARAM_TYPES:
        hint = suggest(_TYPE_WORDS.get(kind, kind), grammar.PARAM_TYPES)
        raise fields["type"].fault(f"unknown param type {quoted(kind)}.{hint}")
    if kind == "choice" and not choices:
        raise node.fault("a choice needs its choices, such as {type: choice, choices: [Open, Closed]}")
    texts = {key: fields[key].text() for key in ("description", "label", "example") if key in fields}
    pattern = load_regex(fields["pattern"]) if "pattern" in fields else None
    bounds = {key: _bound(fields[key], key, kind) for key in ("min", "max") if key in fields}
    if len(bounds) == 2 and Decimal(bounds["min"]) > Decimal(bounds["max"]):
        raise fields["max"].fault('"max" is less than "min", so no value would fit')
    aliases = fields["aliases"].mapping() if "aliases" in fields else {}
    for each in aliases.values():
        if each.text() not in choices:
            raise each.fault(f"{quoted(each.text())} is not one of the param's choices")
    allowed = {"choices": choices, "aliases": {name: each.text() for name, each in aliases.items()}}
    param = Param.model_validate({"type": kind, "pattern": pattern, **allowed, **texts, **bounds})
    if param.example:
        try:
            canonical(param, param.example, "en")
        except (ValueError, PatternTooSlow) as cause:
            raise fields["example"].fault(f"the example does not fit: {cause}") from None
    return _with_default(param, fields["default"]) if "default" in fields else param


def _bound(node: Node, key: str, kind: str) -> str:
    if kind != "number":
        raise node.fault(f'"{key}" is only for a param with type: number')
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", node.text()):
        raise node.fault(f'"{key}" takes a plain number, such as 0.01 or 5000')
    return node.text()


@shared_time_limit()
def _with_default(param: Param, node: Node) -> Param:
    default = load_json(node, Scope().constant, typed=False)
    try:
        # Any locale is enough to find a fault here. The site's locale decides the meaning when a run starts.
        canonical(param, default, "en" if param.type == "number" else None)
    except PatternTooSlow as slow:
        raise node.fault(str(slow)) from None
    except ValueError as cause:
        hint = "write a date as year-month-day, such as 2030-01-31" if param.type == "date" else cause
        raise node.fault(f"the default does not fit: {hint}") from None
    return param.model_copy(update={"default": default})


def _directive(node: Node, params: dict[str, Param]) -> str:
    parts = parts_of(node, node.text())
    used = [part.path for part in parts if isinstance(part, Name)]
    texts = "".join(part for part in parts if isinstance(part, str))
    for name in used:
        if name not in params:
            raise node.fault(f"${{{name}}} is not under params.{suggest(name, params)}")
        if used.count(name) > 1:
            raise node.fault(f"${{{name}}} is in this directive twice. Keep one")
    if found := re.search(r"\$?\{+\s*(\w+)\s*\}+", texts):
        raise node.fault(f'{found[0]} here is plain text, not a param. Did you mean "${{{found[1]}}}"?')
    if not any(char.isalpha() for char in texts):
        raise node.fault("a directive needs a word of its own, or it would fit everything")
    if any(isinstance(first, Name) and isinstance(second, Name) for first, second in pairwise(parts)):
        raise node.fault("two params need a space or a word between them")
    return node.text()


def _write_rule(node: Node, scope: Scope) -> WriteRule:
    fields = request_fields(node, grammar.WRITE_RULE, "in may_write")
    approval = None
    if approve := fields.get("approve"):
        if isinstance(approve.value, dict):
            approval = load_approval(
                approve.fields(grammar.APPROVAL, "in approve"), scope, ("field", "value")
            )
        elif approve.flag():
            approval = Approval()
    times = fields["times"].count() if "times" in fields else 1
    form_only = "form_only" in fields and fields["form_only"].flag()
    request = load_pattern(node, fields, scope.resolve)
    return WriteRule(request=request, times=times, approve=approval, form_only=form_only)
