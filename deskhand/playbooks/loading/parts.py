"""Loads the YAML that steps, playbooks and sites share: targets, conditions, approvals and requests."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from pydantic import JsonValue

from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.scope import Scope
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.numbers import parse_number
from deskhand.playbooks.regexes import check_pattern
from deskhand.playbooks.site import RequestPattern
from deskhand.playbooks.steps import Approval, Condition, Locator, Target
from deskhand.playbooks.values import names, value_in_host

Fields = Mapping[str, Node]
Text = Callable[[Node, str], str]
"""`Scope.resolve` for a template, `Scope.constant` for plain text."""

# A longer number would lose digits as a float, so it stays text.
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,18})|-?(?=.{,16}$)(0|[1-9][0-9]*)\.[0-9]+")


def load_target(node: Node, text: Text) -> Target:
    if not node.items():
        raise node.fault(f"{node.label} has no value")
    return tuple(_locator(each, text) for each in node.items())


def _locator(node: Node, text: Text) -> Locator:
    if not isinstance(node.value, dict):
        return Locator(name=text(node, node.text()))
    fields = node.fields(grammar.LOCATOR, "in a target")
    if not fields.keys() - {"nth"}:
        raise node.fault("a target needs a name, role, css or test_id")
    return Locator.model_validate(
        {key: each.count() if key == "nth" else text(each, each.text()) for key, each in fields.items()}
    )


def load_secret_name(node: Node) -> str:
    """Loads `${secret.NAME}` as NAME. Other text is not quoted back, since it may be the secret itself."""
    if not (found := re.fullmatch(r"\$\{secret\.([^\W\d][\w-]{0,63})\}", node.text().strip())):
        raise node.fault(f"{node.label} takes a secret, such as ${{secret.NAME}}")
    return found[1]


def load_condition(node: Node, scope: Scope, subjects: tuple[str, ...]) -> Condition:
    """Loads a comparison. `subjects` are the keys that may name what is compared: `value` or `field`."""
    fields = node.fields([*subjects, *grammar.TESTS], "in a condition")
    given, tests = [key for key in subjects if key in fields], [key for key in grammar.TESTS if key in fields]
    if len(given) != 1 or len(tests) != 1:
        raise node.fault(
            f"a condition takes one {' or '.join(subjects)} and one of is, is_not, above and below"
        )
    subject, test = scope.template(fields[given[0]]), tests[0]
    if given == ["value"] and not names(subject) and scope.env is None:
        raise node.fault(f'the value {quoted(subject)} never changes. Did you mean "${{{subject}}}"?')
    operand = scope.template(fields[test], may_be_blank=True)
    is_ordered = names(operand) or parse_number(operand, None) or re.fullmatch(r"\d{4}-\d\d-\d\d", operand)
    if test in ("above", "below") and not is_ordered:
        raise fields[test].fault(f'"{test}" takes a number or a date like 2030-01-31, not {quoted(operand)}')
    return Condition.model_validate({given[0]: subject, "test": test, "operand": operand})


def load_approval(fields: Fields, scope: Scope, subjects: tuple[str, ...]) -> Approval:
    given: dict[str, object] = {
        key: load_texts(fields[key], scope.constant) for key in ("by", "ignoring") if key in fields
    }
    if "when" in fields:
        given["when"] = load_condition(fields["when"], scope, subjects)
    if "expires" in fields:
        given["expires"] = fields["expires"].seconds()
    return Approval.model_validate(given)


def load_texts(node: Node, text: Text) -> tuple[str, ...]:
    return tuple(text(each, each.text()) for each in node.items())


def load_regex(node: Node) -> str:
    try:
        check_pattern(node.text())
    except ValueError as error:
        raise node.fault(str(error)) from None
    return node.text()


def load_pattern(node: Node, fields: Fields, text: Text) -> RequestPattern:
    """Loads a request pattern from `POST /x`, or from the `fields` of a mapping that has `request`."""
    line = fields.get("request", node)
    method, url = load_request_line(line, text, (*grammar.METHODS, "WS", "*"), "*")
    if not re.match(r"/|\*|(https?|wss?)://|\$\{[^}]*\}$", url):
        raise line.fault(f'{quoted(url)} must start with / or https://. Did you mean "/{url}"?')
    body, operation = fields.get("body") or fields.get("carrying"), fields.get("operation")
    return RequestPattern(
        method=method,
        url=url,
        operation=text(operation, operation.text()) if operation else None,
        body=dict(_flattened(body, text, "")) if body else {},
        only=load_texts(fields["only"], text) if "only" in fields else None,
        exactly=load_texts(fields["exactly"], text) if "exactly" in fields else None,
        script_only="script_only" in fields and fields["script_only"].flag(),
    )


def request_fields(node: Node, known: grammar.Keys, where: str) -> Fields:
    """Returns the fields of a pattern that is written as a mapping, or none for a one-line pattern."""
    return node.fields(known, where, needs=["request"]) if isinstance(node.value, dict) else {}


def load_request_line(node: Node, text: Text, methods: tuple[str, ...], default: str) -> tuple[str, str]:
    found = re.fullmatch(r"([A-Za-z]+|\*)\s+(\S.*)", line := node.text().strip())
    method, url = (found[1].upper(), found[2]) if found else (default, line)
    if method not in methods:
        raise node.fault(f"unknown method {quoted(method)}.{suggest(method, methods)}")
    if url.upper() in grammar.METHODS:
        raise node.fault(f"{url} needs an address after it, such as {url} /orders")
    return method, checked_url(node, text(node, url))


def checked_url(node: Node, url: str) -> str:
    if re.match(r"(?!https?://|wss?://)[a-z][a-z0-9+.-]*:", url, re.IGNORECASE):
        raise node.fault(
            f"{quoted(url)} is neither a path nor an address that starts with https:// or http://"
        )
    if value_in_host(url):
        raise node.fault(f"a value cannot be part of the host in {quoted(url)}. Put a / before it")
    return url


def _flattened(node: Node, text: Text, prefix: str) -> Iterator[tuple[str, str | tuple[str, ...]]]:
    for key, each in node.mapping().items():
        if isinstance(each.value, dict):
            yield from _flattened(each, text, f"{prefix}{key}.")
        elif isinstance(each.value, list) and each.value:
            values = tuple(text(item, item.text(may_be_blank=True)) for item in each.items())
            yield text(each, prefix + key), values
        else:
            yield text(each, prefix + key), text(each, each.text(may_be_blank=True))


def load_json(node: Node, text: Text, *, typed: bool) -> JsonValue:
    """Loads a node as JSON. With `typed`, an unquoted number, true, false or null keeps its type."""
    if isinstance(node.value, list):
        return [load_json(each, text, typed=typed) for each in node.value]
    if isinstance(node.value, dict):
        return {text(each, key): load_json(each, text, typed=typed) for key, each in node.value.items()}
    if typed and node.plain and _JSON_SCALAR.fullmatch(node.value):
        scalar: JsonValue = json.loads(node.value)
        return scalar
    return text(node, node.text(may_be_blank=True))
