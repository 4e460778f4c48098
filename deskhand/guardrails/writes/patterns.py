"""Matches a write against the request patterns of `may_write` and `site.yaml`, and suggests patterns.

Patterns arrive with their values filled in, and a `*` that came from a value is written `%2A`.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Literal
from urllib.parse import parse_qs, quote, unquote, unquote_plus, urlsplit

from deskhand.core.base_model import digest
from deskhand.core.encodings import UTF8, codec_of, encoding_of
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.writes.selectors import Selector, constant_in, narrowed, own_names, selector_of
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.playbook import WriteRule
from deskhand.playbooks.regexes import wildcard
from deskhand.playbooks.site import RequestPattern

MAX_VALUE = 300

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_ID = re.compile(r"\d+|[0-9a-fA-F-]{16,}|(?=.*\d{3}).+|(?=.*\d).{12,}|.*\$\{secret\..*")


def fits(pattern: RequestPattern, write: Write, origins: Collection[str]) -> bool:
    """Whether the write matches the pattern's method, URL, operation and fields."""
    if pattern.script_only and write.kind == "page":
        return False
    return fits_route(pattern, write, origins) and not differences(pattern, write)


def fits_route(pattern: RequestPattern, write: Write, origins: Collection[str]) -> bool:
    """Whether the method, the URL and the operation fit, whatever the body carries."""
    return pattern.operation in (None, write.operation) and fits_url(
        pattern, write.method, write.url, origins, write.query_encoding
    )


def rule_for_route(rules: Sequence[WriteRule] | None, write: Write, origins: Collection[str]) -> int | None:
    """The index of the first rule whose route fits."""
    return next((at for at, rule in enumerate(rules or ()) if fits_route(rule.request, write, origins)), None)


def fits_url(
    pattern: RequestPattern, method: str, url: str, origins: Collection[str], encoding: str = UTF8
) -> bool:
    """Whether the method and the URL match. A pattern with only a path matches on any of `origins`."""
    if pattern.method not in ("*", method):
        return False
    wanted, sent, origin = urlsplit(pattern.url), urlsplit(url), origin_of(url)
    if wanted.netloc:
        hosts = wildcard(origin_of(pattern.url).split("*"), "[^/:]")
        on_origin = bool(origin and re.fullmatch(hosts, origin))
    else:
        on_origin = origin in origins
    return (
        on_origin
        and _path_fits(wanted.path or "/", sent.path or "/")
        and _query_fits(wanted.query, sent.query, encoding)
    )


def _path_fits(wanted: str, sent: str) -> bool:
    shape = wildcard(map(_canonical, wanted.split("*")), "[^/]")
    return bool(re.fullmatch(f"(?>{shape}).*" if wanted.endswith("*") else shape, _canonical(sent)))


def _canonical(path: str) -> str:
    return "/".join(quote(unquote(segment), safe="") for segment in path.split("/"))


def _query_fits(wanted: str, sent: str, encoding: str) -> bool:
    def decoded(piece: str) -> str:
        return unquote_plus(piece, codec_of(encoding_of(piece, encoding)))

    fields = parse_qs(sent, keep_blank_values=True, encoding=codec_of(encoding))
    for pair in filter(None, wanted.split("&")):
        name, _, value = pair.partition("=")
        shape = wildcard(map(decoded, value.split("*")))
        values = fields.get(decoded(name))
        if not values or not all(re.fullmatch(shape, each, re.DOTALL) for each in values):
            return False
    return True


def differences(pattern: RequestPattern, write: Write) -> list[str]:
    """Returns a phrase for each field in which the write differs from the pattern."""
    found = []
    for name, wanted in pattern.body.items():
        values = values_of(name, write.fields)
        if not values:
            found.append(f"{name} is missing, and should be {_quoted(wanted)}")
        elif not _all_equal(values, wanted):
            shown = values if isinstance(wanted, tuple) else dict.fromkeys(values)
            found.append(f"{name} is {' and '.join(map(_quoted, shown))}, not {_quoted(wanted)}")
    return found


def _all_equal(values: list[str], wanted: str | tuple[str, ...]) -> bool:
    """One wanted value must equal every value of the field. A list must equal them one by one."""
    expected = [wanted] * len(values) if isinstance(wanted, str) else wanted
    return len(expected) == len(values) and all(map(_equal, values, map(shortened, expected)))


def has_only_listed_fields(pattern: RequestPattern, method: str, url: str, names: Iterable[str]) -> bool:
    """Whether the pattern names each of these fields, and they include all those of its `exactly`."""
    if pattern.only is None and pattern.exactly is None:
        return True
    exact = {*map(dotted, [*pattern.body, *parse_qs(urlsplit(pattern.url).query)])}
    sent = set(map(dotted, own_names(method, url, names)))

    def matching(listed: str) -> set[str]:
        if "*" not in listed:
            return {dotted(listed)} & sent
        shape = wildcard(dotted(listed).split("*"))
        return {name for name in sent if re.fullmatch(shape, name)}

    required = [matching(each) for each in pattern.exactly or ()]
    return all(required) and sent <= exact.union(*required, *map(matching, pattern.only or ()))


def fits_in_full(pattern: RequestPattern, write: Write, origins: Collection[str]) -> bool:
    """Like `fits`, but also tests `only` and `exactly`, on the fields that the write's record has."""
    return fits(pattern, write, origins) and has_only_listed_fields(
        pattern, write.method, write.url, write.fields
    )


def values_of(name: str, fields: Mapping[str, list[str]]) -> list[str]:
    """Returns the values of the field with this name, or else of all nested fields that end with it."""
    if name in fields:
        return fields[name]
    ending = f".{dotted(name)}"
    return [value for key, values in fields.items() if f".{dotted(key)}".endswith(ending) for value in values]


def dotted(name: str) -> str:
    """Turns a form's nested name, such as `order[number]`, into `order.number`."""
    return name.replace("[]", "").replace("[", ".").replace("]", "")


def shortened(value: str) -> str:
    """Shortens a long value for the ledger. A digest at its end keeps different values different."""
    value = value.replace("\r\n", "\n")  # A form sends each line break as CRLF.
    return value if len(value) <= MAX_VALUE else f"{value[: MAX_VALUE - 33]}…{digest(value)}"


def _equal(sent: str, wanted: str) -> bool:
    if _NUMBER.fullmatch(sent) and _NUMBER.fullmatch(wanted):
        return Decimal(sent) == Decimal(wanted)
    return sent == wanted


def _quoted(value: str | tuple[str, ...]) -> str:
    return json.dumps(value, ensure_ascii=False)


def suggest(write: Write, origins: Collection[str]) -> str:
    """Returns the pattern that would allow this write, with `*` for each part that looks like an id."""
    origin = origin_of(write.url)
    segments = (urlsplit(write.url).path or "/").split("/")
    path = "/".join("*" if _ID.fullmatch(each) else each.replace("*", "%2A") for each in segments)
    return f"{write.method} {'' if origin in origins else origin}{path}"


def line_for(
    write: Write,
    origins: Collection[str],
    selector: Selector | None = None,
    key: Literal["body", "carrying"] = "body",
) -> str:
    """Returns the narrowest YAML list item that would match this write.

    `key` is `body` for a rule of site.yaml, and `carrying` for one of `may_write`.
    """
    selector = selector or selector_of(write)
    if key == "body":
        return rule_line(pattern_for(write, origins, selector))
    body, only = selector.body, selector.only
    if len(only) == 1 and not write.carries_input:
        # `may_write` has no `only`, so the one field that tells the write apart is given with its value.
        body = body | {name: value for name in only if (value := constant_in(write.fields[name]))}
    method, _, url = suggest(write, origins).partition(" ")
    return rule_line(RequestPattern(method=method, url=url, operation=write.operation, body=dict(body)), key)


def pattern_for(write: Write, origins: Collection[str], selector: Selector) -> RequestPattern:
    """Returns the `reads` or `noise` rule for requests like this one. All advised rules come from here."""
    body, names, exact, script_only = narrowed(write, selector)
    return RequestPattern(
        method=write.method,
        url=suggest(write, origins).partition(" ")[2],
        operation=write.operation,
        body=dict(body),
        only=None if exact else names or None,
        exactly=names if exact else None,
        script_only=script_only,
    )


def rule_line(pattern: RequestPattern, key: Literal["body", "carrying"] = "body") -> str:
    """Writes a pattern as a YAML list item."""

    def shown(value: str | tuple[str, ...]) -> str:
        return _yaml(value) if isinstance(value, str) else f"[{', '.join(map(_yaml, value))}]"

    pairs = ", ".join(f"{_yaml(name)}: {shown(value)}" for name, value in pattern.body.items())
    lists = {"only": pattern.only, "exactly": pattern.exactly}
    parts = [
        *([f"operation: {pattern.operation}"] if pattern.operation else []),
        *([f"{key}: {{{pairs}}}"] if pairs else []),
        *(f"{name}: {shown(names)}" for name, names in lists.items() if names is not None),
        *(["script_only: true"] if pattern.script_only else []),
    ]
    line = f"{pattern.method} {pattern.url}"
    return f"{{request: {_yaml(line)}, {', '.join(parts)}}}" if parts else line


def _yaml(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Z]+ [\w/*.%-]+|\w[\w.$-]*", text) and text.lower() != "null"
    return text if is_plain else _quoted(text)


def advice_to_list(write: Write, origins: Collection[str], selector: Selector | None = None) -> str:
    """Returns the part of an error message that says how to list this request as a read."""
    selector = narrowed(write, selector or selector_of(write))
    told = " and ".join(f"{name} is {_quoted(value)}" for name, value in selector.body.items())
    if selector.only:
        told = f"{told}, and " * bool(told) + "it has only the fields that the rule below lists"
    if told:
        cause = f"What tells it from other requests to this address: {told}.\n"
    elif write.kind == "socket" and not write.operation:
        cause = "Nothing that Deskhand can read tells this frame from others, so a rule covers them all.\n"
    else:
        cause = ""
    return (
        f"{cause}If it changes nothing, add to site.yaml (or under noise, to drop it):\n"
        f"  requests:\n    reads:\n      - {line_for(write, origins, selector)}"
    )
