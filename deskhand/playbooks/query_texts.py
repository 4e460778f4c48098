"""Keeps a value as text where a parameter of an address has a syntax of its own: JSON, Rison or OData.

The server undoes percent-encoding before it parses such a parameter, so that encoding alone is not enough.
"""

import json
import re
from urllib.parse import unquote

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted

_OPEN_JSON = re.compile(r'[\[{](?:[^"]|"(?:[^"\\]|\\.)*")*"(?:[^"\\]|\\.)*', re.DOTALL)
_OPEN_RISON = re.compile(r"!?\((?:[^']|'(?:[^'!]|!.)*')*'(?:[^'!]|!.)*", re.DOTALL)
_CLEARLY_RISON = re.compile(r"!\(|\([\w.-]+:")
"""Other query languages begin with a parenthesis too, and a `!` must not be doubled in them."""
_STRUCTURED = re.compile(r"[\[{]|!?\(")
_PLAIN = re.compile(r"[\w.-]+")


def rison_text(value: str) -> str:
    """The value as it is written between Rison's quotes."""
    return re.sub(r"[!']", r"!\g<0>", value)


def as_query_text(value: str, before: str, *, strict: bool) -> str:
    """Escapes a value for its place in an address that begins with `before`. It is not percent-encoded.

    With `strict`, a value is refused if it could change the meaning of a syntax that has no known escape.
    """
    if "?" not in before:
        return value
    name, _, start = map(unquote, before.partition("?")[2].rpartition("&")[2].partition("="))
    if _OPEN_JSON.fullmatch(start):
        return json.dumps(value, ensure_ascii=False)[1:-1]
    if _OPEN_RISON.fullmatch(start) and not name.startswith("$") and (strict or _CLEARLY_RISON.match(start)):
        return rison_text(value)
    mark = next((mark for mark in "'\"" if start.count(mark) % 2), None)
    if mark == "'" and name.startswith("$"):
        return value.replace("'", "''")
    if not strict:
        return value
    if mark and (mark in value or "\\" in value):
        raise DeskhandError(Code.BAD_VALUE, f'{quoted(value)} could end the quotes round it in "{name}".')
    if (
        not mark
        and (_STRUCTURED.match(start) or (start and name == "$filter"))
        and not _PLAIN.fullmatch(value)
    ):
        message = f'{quoted(value)} could change the meaning of "{name}". Put quotes round it in the address.'
        raise DeskhandError(Code.BAD_VALUE, message)
    return value
