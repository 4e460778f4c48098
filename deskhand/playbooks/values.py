"""Fills values into templates. Each value is escaped for its place (URL, CSS), and never expanded again."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.query_texts import as_query_text
from deskhand.playbooks.steps import (
    Ask,
    Check,
    ForEach,
    Instruct,
    Locator,
    Read,
    ReadTable,
    Request,
    Select,
    Step,
    When,
)
from deskhand.playbooks.templates import Name, literal, sole_name, split

__all__ = [
    "Values",
    "bind",
    "evaluate",
    "literal",
    "names",
    "render",
    "secret_names",
    "stored_names",
    "value_in_host",
    "walk",
]

Values = Mapping[str, JsonValue]
"""The values by root name: the params, what `as` stored, `run`, `date`, and in the worker `secret`."""

_Bound = TypeVar("_Bound", bound=Model)
_NOT_TEMPLATES = frozenset(
    {"id", "ref", "store_as", "choices", "pattern", "description", "directives", "default", "by", "ignoring"}
    | {"label", "example", "aliases"}
)
_OPEN_HOST = re.compile(r"\s*(?:[a-z][a-z0-9+.-]*:[/\\]*|[/\\]{2,})[^/?#]*", re.IGNORECASE)


def render(template: str, values: Values) -> str:
    return _fill(template, values, lambda value, _: value)


def evaluate(template: JsonValue, values: Values) -> JsonValue:
    """Renders each text in a JSON value. A text that is exactly `${name}` keeps its list or object."""
    if isinstance(template, str):
        name = sole_name(template)
        return render(template, values) if name is None else _look_up(name, values)
    if isinstance(template, list):
        return [evaluate(each, values) for each in template]
    if isinstance(template, dict):
        return {render(key, values): evaluate(each, values) for key, each in template.items()}
    return template


def bind(thing: _Bound, values: Values) -> _Bound:
    """Returns a copy of an action, check, request pattern or condition with its templates filled in."""
    bound = {
        field: _bind_field(thing, field, values)
        for field, value in vars(thing).items()
        if value or value == ""
    }
    return thing.model_copy(update=bound)


def names(thing: object) -> set[str]:
    """The dotted names in a template, or in all the templates of steps, patterns or JSON."""
    match thing:
        case str():
            return {part.path for part in split(thing) if isinstance(part, Name)}
        case Model():
            return names(
                [value for field, value in vars(thing).items() if value and field not in _NOT_TEMPLATES]
            )
        case dict():
            return names([*thing, *thing.values()])
        case list() | tuple():
            return set().union(*map(names, thing))
    return set()


def roots(thing: object) -> set[str]:
    """Returns the first part of each dotted name in the templates: `row` for `${row.Number}`."""
    return {name.partition(".")[0] for name in names(thing)}


def secret_names(plan: Plan) -> set[str]:
    """The secrets that must exist before the run starts. The answer to a secret `ask` is not one."""
    needed = {
        n.removeprefix("secret.") for n in names((plan.site.tls, plan.site.proxy)) if n.startswith("secret.")
    }
    for part in (plan.site.login, plan.playbook, *plan.used.values()):
        if part:
            asked = {step.store_as for step in walk(part.steps) if isinstance(step, Ask) and step.secret}
            needed |= {n.removeprefix("secret.") for n in names(part) if n.startswith("secret.")} - asked
    return needed


def stored_names(steps: Iterable[Step]) -> set[str]:
    """Returns the names that `as` stores in the run's data, except the answers to a secret `ask`."""
    return {
        step.store_as
        for step in walk(steps)
        if isinstance(step, Read | ReadTable | Request | Instruct | Select)
        or (isinstance(step, Ask) and not step.secret)
        if step.store_as
    }


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Yields each step, followed by the steps nested inside it."""
    for step in steps:
        yield step
        if isinstance(step, When | ForEach):
            yield from walk(step.steps)
        if isinstance(step, When):
            yield from walk(step.otherwise)


def value_in_host(url: str) -> bool:
    """Whether a value in this template would be part of the host's name."""
    match split(url):
        case [str(start), Name(), *_]:
            return bool(_OPEN_HOST.fullmatch(start))
    return False


def _look_up(path: str, values: Values) -> JsonValue:
    found: JsonValue = dict(values)
    rest = path.split(".")
    while rest:
        if isinstance(found, list) and rest[0].isdecimal() and int(rest[0]) < len(found):
            found, rest = found[int(rest[0])], rest[1:]
            continue
        fields = found if isinstance(found, dict) else {}
        # A column's name may have dots of its own: `${row.Order no.}`.
        length = next((n for n in range(len(rest), 0, -1) if ".".join(rest[:n]) in fields), 0)
        if not length:
            hint = f" The list has {len(found)} items." if isinstance(found, list) else ""
            raise DeskhandError(
                Code.BAD_VALUE, f"${{{path}}} has no value.{hint}{suggest('.'.join(rest), fields)}", name=path
            )
        found, rest = fields[".".join(rest[:length])], rest[length:]
    return found


def _as_text(value: JsonValue) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and not any(isinstance(each, list | dict) for each in value):
        return ", ".join(map(_as_text, value))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _fill(template: str, values: Values, encode: Callable[[str, str], str]) -> str:
    """`encode` gets a value and the text before it."""
    text = ""
    for part in split(template):
        text += encode(_as_text(_look_up(part.path, values)), text) if isinstance(part, Name) else part
    return text


def _bind_field(owner: Model, field: str, values: Values) -> Any:
    value = getattr(owner, field)
    if field in _NOT_TEMPLATES or value is None:
        return value
    if field == "json_body":
        return evaluate(value, values)
    if field == "css":
        return _fill(value, values, _escape_css)
    if isinstance(owner, Check | Locator) and isinstance(value, str) and not render(value, values).strip():
        # Empty text is on every page, so a check for it would prove nothing.
        raise DeskhandError(Code.BAD_VALUE, f"{quoted(value)} is empty, so there is nothing to look for.")
    if field == "url":
        proves = isinstance(owner, Request) and owner.row_check is not None
        return _bind_url(value, values, is_pattern=not hasattr(owner, "verb"), proves=proves)
    if field == "text" and isinstance(owner, Check) and owner.kind == "expect_url":
        return _bind_url(value, values, is_pattern=True)
    return _bind_value(value, values)


def _bind_value(value: Any, values: Values) -> Any:
    match value:
        case str():
            return render(value, values)
        case Model():
            return bind(value, values)
        case tuple():
            return tuple(_bind_value(each, values) for each in value)
        case dict():
            return {render(key, values): _bind_value(each, values) for key, each in value.items()}
    return value


def _bind_url(template: str, values: Values, *, is_pattern: bool, proves: bool = False) -> str:
    if sole_name(template) is not None:
        address = render(template, values)
        return address.replace("*", "%2A") if is_pattern else address
    if value_in_host(template):
        raise DeskhandError(Code.BAD_VALUE, f"{quoted(template)} has a value in its host. Put a / before it.")
    # In a proof, a value that changed the query's meaning could make a row seem to be absent.
    escape = partial(_escape_url, strict=proves)
    url = _fill(template, values, (lambda value, _: quote(value, safe="")) if is_pattern else escape)
    shape = _fill(template, values, lambda value, _: "x")
    for segment, written in zip(_segments(url), _segments(shape), strict=True):
        # Browsers resolve these even when they are percent-encoded, and `//` starts a host.
        if segment != written and segment in ("", ".", ".."):
            raise DeskhandError(
                Code.BAD_VALUE, f"{quoted(segment)} cannot be a part of the path in {quoted(template)}."
            )
    return url


def _escape_url(value: str, before: str, *, strict: bool) -> str:
    """In a query, only ASCII is escaped. The browser's worker encodes the rest as the site needs it."""
    value = as_query_text(value, before, strict=strict)
    if "?" in before and "#" not in before:
        return re.sub(r"[\x00-\x7f]+", lambda found: quote(found[0], safe=""), value)
    return quote(value, safe="")


def _segments(url: str) -> list[str]:
    return re.split(r"[/\\#]", url.partition("?")[0])


def _escape_css(value: str, before: str) -> str:
    if before.endswith("(") and value.isascii() and value.isdecimal():
        return value  # `:nth-child(2)` takes no escapes.
    return re.sub(r"^[\d-]|[^\w-]", lambda found: f"\\{ord(found[0]):x} ", value)
