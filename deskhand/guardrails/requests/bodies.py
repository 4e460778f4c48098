"""Parses a request's query and body into named fields, and recognises CSRF tokens and timestamps."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from urllib.parse import parse_qsl

from pydantic import JsonValue

from deskhand.core.encodings import UTF8, codec_of
from deskhand.guardrails.writes.patterns import dotted, shortened

MAX_FIELDS_SIZE = 20_000
MAX_DEPTH = 32

Pair = tuple[str, JsonValue]

_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_PART_NAME = re.compile(rb'[; ]name="([^"]*)"')
_FILE_NAME = re.compile(rb'[; ]filename="([^"]*)"')
_FORM = re.compile(r"[\w.%\[\]-]+=[^&\s]*(&[\w.%\[\]-]+=[^&\s]*)*")
_ANTI_FORGERY = re.compile(
    r"csrf|xsrf|anti[_-]?forgery|request[_-]?verification[_-]?token"
    # A token counts if its name ties it to the form or the request. A plain `token` may be a job's value.
    r"|^_*(form|request|authenticity|synchronizer|atl)[_-]?token$|^_+form[_-]?(key|nonce)$"
    r"|^_+(token|nonce)$|^_(wpnonce|ajax_nonce)|^(form_key|sesskey)$",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"([12]\d{9})(?:\d{3}|\.\d+)")
_ISO = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+\S*")
# A page's clock may be in any time zone.
_MOST_SECONDS_OFF = 15 * 3600


def is_timestamp(value: str, now: float | None) -> bool:
    """Whether the value is a time finer than a second. It must be near `now`, or it could be an id."""
    try:
        if epoch := _EPOCH.fullmatch(value):
            seconds = float(epoch[1])
        elif iso := _ISO.fullmatch(value):
            seconds = datetime.fromisoformat(iso[1]).replace(tzinfo=UTC).timestamp()
        else:
            return False
    except ValueError:
        return False
    return now is None or abs(seconds - now) <= _MOST_SECONDS_OFF


def is_anti_forgery(name: str) -> bool:
    """Whether a field with this name holds a CSRF token."""
    return bool(_ANTI_FORGERY.search(_leaf(name)))


def _leaf(name: str) -> str:
    return dotted(name).rpartition(".")[2]


def read_json(text: str | bytes) -> JsonValue:
    """Returns the JSON object or list in this text, or None. Numbers are kept as text."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def read_form(text: str, encoding: str = UTF8) -> list[Pair]:
    return [*parse_qsl(text, keep_blank_values=True, encoding=codec_of(encoding), errors="backslashreplace")]


def read_body(content_type: str, body: bytes, encoding: str = UTF8) -> list[Pair]:
    """Parses a body into (name, value) pairs.

    A JSON body gives one pair with an empty name. A body with no fields gives one pair named `body`.
    """
    if not body:
        return []
    kind, boundary = content_type.lower(), _BOUNDARY.search(content_type)
    if kind.startswith("multipart/") and boundary:
        return list(_parts(body, boundary[1].encode(), encoding))
    # Pages send JSON under any content type, since a beacon cannot choose one.
    if (document := read_json(body)) is not None:
        return [("", document)]
    text = _text(body, encoding)
    if kind.startswith("application/graphql"):
        return [("query", text)]
    if "x-www-form-urlencoded" in kind or _FORM.fullmatch(text):
        return read_form(text, encoding)
    return [("body", text)]


def _parts(body: bytes, boundary: bytes, encoding: str) -> Iterator[Pair]:
    for part in body.split(b"--" + boundary)[1:-1]:
        head, _, content = part.removesuffix(b"\r\n").partition(b"\r\n\r\n")
        name, file = _PART_NAME.search(head), _FILE_NAME.search(head)
        field = _text(name[1], encoding) if name else "body"
        yield field, _text(file[1] if file else content, encoding)
        if file and content:
            yield f"{field}.sha256", hashlib.sha256(content).hexdigest()


def _text(raw: bytes, encoding: str) -> str:
    return raw.decode(codec_of(encoding), errors="backslashreplace")


def flattened(pairs: Iterable[Pair], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yields each nested value as (`a.b`, text), without CSRF tokens. A list's items share its name."""
    for name, value in pairs:
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") and (document := read_json(value)):
            # A field that holds JSON is yielded both whole and by its parts.
            yield from flattened([(name, document)], depth + 1)
        if isinstance(value, dict | list) and depth >= MAX_DEPTH:
            yield name, json.dumps(value)
        elif isinstance(value, dict) and value:
            inner = ((f"{name}.{key}" if name else key, each) for key, each in value.items())
            yield from flattened(inner, depth + 1)
        elif isinstance(value, list) and value:
            yield from flattened(((name, each) for each in value), depth + 1)
        elif not is_anti_forgery(name):
            yield name or "body", value if isinstance(value, str) else json.dumps(value)


def capped(leaves: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Groups the values by field name, up to MAX_FIELDS_SIZE.

    The largest fields are left out, so they match no pattern.
    """
    fields: dict[str, list[str]] = {}
    for name, value in leaves:
        fields.setdefault(name, []).append(shortened(value))
    # Fields with the same last name are kept or dropped together. Otherwise the remaining ones could match a
    # pattern that a dropped one contradicts.
    sizes: dict[str, int] = {}
    for name, values in fields.items():
        size = len(name.encode()) + sum(len(value.encode()) + 4 for value in values)
        sizes[_leaf(name)] = sizes.get(_leaf(name), 0) + size
    room, kept = MAX_FIELDS_SIZE, set()
    for leaf in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[leaf]
        if room >= 0:
            kept.add(leaf)
    return {name: values for name, values in fields.items() if _leaf(name) in kept}
