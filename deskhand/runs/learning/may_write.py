"""Derives a learned playbook's `may_write` rules from the writes in its trail."""

import re
from collections.abc import Sequence
from itertools import count
from urllib.parse import unquote, urlsplit

from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.naming import key_of
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.playbook import Playbook, WriteRule
from deskhand.playbooks.site import RequestPattern
from deskhand.playbooks.steps import Click, Download, Select, Tick
from deskhand.playbooks.templates import literal
from deskhand.playbooks.values import names, stored_names
from deskhand.runs.learning.addresses import SEARCH_KEY, Addresses
from deskhand.runs.learning.directive import Directive, Value, amount_of, looks_like_data, slug
from deskhand.runs.learning.steps import BuiltStep
from deskhand.runs.learning.trail import Sent
from deskhand.runs.learning.writes import writes_of

OFTEN = 20
"""The `times` for a write that a page sends by itself, whose count depends on the page's timers."""
_COMMAND = re.compile(r"(?:.* )?(?:action|op|operation|cmd|command|intent|method)")


def pattern_of(sent: Sent, addresses: Addresses) -> RequestPattern:
    write = sent.write
    operation = write.operation and literal(write.operation)
    return RequestPattern(method=write.method, url=_for_the_record(write.url, addresses), operation=operation)


def url_for_any_value(write: Write, addresses: Addresses) -> str:
    """The URL's pattern for `may_write`. A param replaces its value, even one that does not look like an id.

    A word that is entered may be a fixed word of the path by chance, as in `POST /notes/save`. It counts only
    where the method says that the path ends in the record's name.
    """
    pattern = _for_the_record(write.url, addresses).split("/")
    segments = [*map(unquote, reversed(urlsplit(write.url).path.split("/")))]
    last = next((at for at, segment in enumerate(segments) if segment), 0)
    for value in sorted(addresses.directive.values, key=lambda value: value.entered):
        folded = [segment.casefold() for segment in segments]
        if not (value.param and value.text and value.text.casefold() in folded):
            continue
        at = folded.index(value.text.casefold())
        names_it = write.method in ("PUT", "PATCH", "DELETE") and at == last
        is_fixed = pattern[-at - 1] != "*" and not names(pattern[-at - 1])
        if is_fixed and (not value.entered or names_it or not value.text.isalpha()):
            pattern[-at - 1] = f"${{{value.name}}}" if segments[at] == value.text else "*"
    return "/".join(pattern)


def _rule_pattern(sent: Sent, addresses: Addresses) -> RequestPattern:
    return pattern_of(sent, addresses).model_copy(update={"url": url_for_any_value(sent.write, addresses)})


def _for_the_record(url: str, addresses: Addresses) -> str:
    """The URL's pattern. Where its path has the plan's record, the rule allows only that record."""
    directive, pattern = addresses.directive, addresses.pattern(url).split("/")
    records = {key_of(each) for each in directive.plan.records} if directive.plan else set()
    params = {each.text: each.name for each in directive.values if each.param and each.text in records}
    for at, segment in enumerate(reversed(urlsplit(url).path.split("/")), 1):
        if segment in params and pattern[-at] == "*":
            pattern[-at] = f"${{{params[segment]}}}"
    return "/".join(pattern)


def rules_for(
    built: Sequence[BuiltStep], dropped: Sequence[Sent], addresses: Addresses
) -> tuple[WriteRule, ...]:
    """The rules for the steps' writes.

    `dropped` holds the writes that pages sent by themselves during dropped actions, which may be sent again.
    """
    counted: list[WriteRule] = []
    own = [_rule_pattern(sent, addresses) for sent in dropped]
    for at, each in enumerate(built):
        for sent in each.source.sent:
            request = _rule_pattern(sent, addresses)
            if sent in writes_of(each.source):
                body = _carrying(sent, built[: at + 1], addresses.directive)
                body = _chosen_records(sent, built[:at], body, addresses) | body
                request = request.model_copy(update={"body": body})
                same = next((rule for rule in counted if rule.request == request), None)
                counted = [rule for rule in counted if rule is not same]
                counted.append(WriteRule(request=request, times=same.times + 1 if same else 1))
            elif sent.landed and sent.write.kind not in ("beacon", "page"):
                own.append(request)
    finders = {value.name for value in addresses.directive.values if not value.entered}
    finders |= stored_names(each.step for each in built if isinstance(each.step, Select))
    for request in own:
        main = next((rule.request for rule in counted if rule.request.url == request.url), None)
        identity = {k: text for k, text in main.body.items() if names(text) & finders} if main else {}
        rule = WriteRule(request=request.model_copy(update={"body": identity}), times=OFTEN)
        counted += [rule] if rule not in counted else []
    return tuple(counted)


def _chosen_records(
    sent: Sent, built: Sequence[BuiltStep], named: dict[str, str], addresses: Addresses
) -> dict[str, str]:
    """Makes each `select` of a record store the id that it sends, and returns those fields for the rule."""
    taken = {value.name for value in addresses.directive.values} | stored_names(each.step for each in built)
    body: dict[str, str] = {}
    for each in reversed(built):
        step, control = each.step, each.source.control
        if each.source.moved:
            break
        # A short list of words is no list of records, and a text box with suggestions sends its text.
        if (
            not (isinstance(step, Select) and names(step.option) and control)
            or control.options
            or control.type
        ):
            continue
        key, texts = literal(control.field), sent.write.fields.get(control.field, [])
        if len(texts) != 1 or key in named | body or writes_of(each.source):
            continue
        stem = f"{slug(control.field).removesuffix('_id') or 'record'}_id"
        name = step.store_as or next(
            n for at in count(1) if (n := f"{stem}_{at}" if at > 1 else stem) not in taken
        )
        taken.add(name)
        each.step, body[key] = step.model_copy(update={"store_as": name}), f"${{{name}}}"
    return body


def _carrying(sent: Sent, built: Sequence[BuiltStep], directive: Directive) -> dict[str, str]:
    """The rule's `carrying`: the fields that hold the job's values or that name the operation."""
    fields = {name: texts[0] for name, texts in sent.write.fields.items() if len(set(texts)) == 1}
    fields = {name: text for name, text in fields.items() if not SEARCH_KEY.fullmatch(name)}
    used = names([each.step for each in built])
    body: dict[str, str] = {}
    for value in sorted(directive.values, key=lambda value: value.entered):
        if value.name in used and (name := _field_for(value, fields, built)):
            body.setdefault(literal(name), f"${{{value.name}}}")
    for name, text in _fixed_choices(built, fields, directive).items():
        body.setdefault(literal(name), literal(text))
    # One address often serves several actions, Delete among them.
    chosen = [each.source.control for each in built if isinstance(each.step, Select) and not names(each.step)]
    button = built[-1].source.control if isinstance(built[-1].step, Click | Download) else None
    fixed = {control.field for control in (*chosen, button) if control}
    for name, text in fields.items():
        is_label = bool(button and text == button.name)
        plain = re.fullmatch(r"[\w-]{2,40}", text) and not looks_like_data(text) and not is_label
        if plain and (name in fixed or _COMMAND.fullmatch(words_of(name))) and not directive.known(text):
            body.setdefault(literal(name), text)
    # A toggle sends the state that it sets. On a record in the other state it would undo the job.
    if len(fields) == 1 and {*fields.values()} <= {"true", "false"} and not body:
        return {literal(name): text for name, text in fields.items()}
    return body


def _fixed_choices(
    built: Sequence[BuiltStep], fields: dict[str, str], directive: Directive
) -> dict[str, str]:
    """The fields that carry the form's fixed choices, each with the value that was sent for it."""
    start = max((at + 1 for at, each in enumerate(built[:-1]) if each.source.moved), default=0)
    last = {c.field or c.key: each for each in built[start:] if (c := each.source.control)}
    found: dict[str, str] = {}
    for field, each in last.items():
        step = each.step
        if not isinstance(step, Select | Tick) or names(step):
            continue
        if isinstance(step, Tick):
            # A box in a row stands for a record. After `uncheck`, the field has only other boxes' values.
            is_choice = step.verb == "check" and not (each.source.control and each.source.control.row)
            holding = [field] if is_choice and field in fields and not directive.known(fields[field]) else []
        elif field in fields:
            holding = [field]
        else:  # A script sends the choice under a name of its own.
            holding = [name for name, text in fields.items() if text.casefold() == step.option.casefold()]
        found |= {name: fields[name] for name in holding if len(holding) == 1}
    return found


def untied_record(playbook: Playbook) -> str | None:
    """A note for a playbook whose `may_write` names none of the params that find its record."""
    finders = names([s for s in playbook.steps if s.verb in ("open", "click", "check")]) & {*playbook.params}
    if not (finders and playbook.may_write) or finders & names(playbook.may_write):
        return None
    return (
        f"No entry of may_write names {' or '.join(sorted(finders))}, so it does not tie the write to the "
        "job's record. The steps alone choose which. With on_failure: abort, no model can choose another."
    )


def _field_for(value: Value, fields: dict[str, str], built: Sequence[BuiltStep]) -> str | None:
    """The field that carries the value. A short value may match by chance, so its field must be related."""
    if value.kind == "file" or (value.param and value.param.default is not None):
        return None
    amount = amount_of(value.text) if value.kind == "number" else None
    holding = [
        name
        for name, text in fields.items()
        if text == value.text
        or (amount is not None and re.fullmatch(r"[\d.]+", text) and amount == amount_of(text))
    ]
    typed = [each.source.control for each in built if each.source.enters and value.name in names(each.step)]
    own = {control.field for control in typed if control}
    if any(
        control and control.role == "textbox" and not (control.type or control.field) for control in typed
    ):
        # An editor sends a longer text in pieces. A field with the box's own name holds the whole text.
        labels = {slug(control.name) for control in typed if control} - {""}
        return next((name for name in holding if slug(name) in labels), None)
    alike = [name for name in holding if set(slug(name).split("_")) & set(value.name.split("_"))]
    sure = holding if len(value.text) > 3 and not (own - {""}) and amount is None else []
    if value.kind == "choice":  # Its other options may be sent under other names than they show.
        return None
    return next(iter([name for name in holding if name in own] or alike or sure), None)
