"""Gives cells some pure parts of the standard library that Monty lacks: urllib.parse, html and string."""

import codecs
import html
import string
from collections.abc import Callable
from functools import cache, wraps
from importlib.resources import files
from typing import Any
from urllib import parse

from pydantic_monty import ExternalModule

from deskhand.agent.cells.limits import MIB

_PARSE = "quote quote_plus unquote unquote_plus urlencode urljoin urlparse urlsplit parse_qs parse_qsl"
_STRING = "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits punctuation printable whitespace"
_CODECS = ("utf-", "ascii", "iso8859", "cp", "mac-", "shift_jis", "euc_", "gb", "big5", "koi8")


@cache
def source_of(name: str) -> str:
    """Returns the source of a module in the `library` folder."""
    return files(__package__).joinpath("library", f"{name}.monty").read_text("utf-8")


def modules() -> dict[str, ExternalModule]:
    def module(origin: object, names: str) -> ExternalModule:
        found = {name: getattr(origin, name) for name in names.split()}
        return ExternalModule({name: _bounded(it) if callable(it) else it for name, it in found.items()})

    return {
        "urllib": ExternalModule({"parse": module(parse, _PARSE)}),
        "html": module(html, "escape unescape"),
        "string": module(string, _STRING),
    }


def decode(content: bytes, encoding: str, errors: str) -> str:
    # Some codecs, such as punycode, would take minutes of the worker's time.
    if not codecs.lookup(encoding).name.startswith(_CODECS):
        raise ValueError(f"Files cannot be read as {encoding}.")
    return content.decode(encoding, errors)


def _bounded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Limits the size of a function's arguments, since the function runs on the worker's event loop."""

    @wraps(function)
    def bounded(*args: object, **options: object) -> Any:
        room, waiting = MIB, [*args, *options.values()]
        while waiting and room > 0:
            part = waiting.pop()
            room -= 10 + (len(part) if isinstance(part, str | bytes | list | tuple | dict | range) else 0)
            if room > 0 and isinstance(part, list | tuple | dict):
                waiting += part.items() if isinstance(part, dict) else part
        if room <= 0:
            raise ValueError(f"{function.__name__} takes at most 1 MiB at a time.")
        return function(*args, **options)

    return bounded
