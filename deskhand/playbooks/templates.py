"""Parses and writes `${name}` templates. Before a brace, `$$` stands for `$`, so `$${` is a literal `${`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.core.errors import Code, DeskhandError

_OPENING = re.compile(r"(?<!\$)(\$+)\{")


@dataclass(frozen=True)
class Name:
    """One `${path}` in a template."""

    path: str


def split(template: str) -> list[str | Name]:
    """Splits a template into its literal texts and names, in order. Texts are never empty or adjacent."""
    parts: list[str | Name] = []
    text, position = "", 0
    while opening := _OPENING.search(template, position):
        dollars, is_name = divmod(len(opening[1]), 2)
        text += template[position : opening.start()] + "$" * dollars
        position = opening.end()
        if not is_name:
            text += "{"
            continue
        end = template.find("}", position)
        if end < 0:
            raise DeskhandError(Code.BAD_VALUE, "a ${ is never closed with }. For the text itself, write $${")
        parts += [text, Name(template[position:end].strip())]
        text, position = "", end + 1
    return [part for part in (*parts, text + template[position:]) if part]


def join(parts: Iterable[str | Name]) -> str:
    """The template that has these parts."""
    template, text = "", ""
    for part in parts:
        if isinstance(part, Name):
            template += literal(text + "{")[:-1] + "${" + part.path + "}"
            text = ""
        else:
            text += part
    return template + literal(text)


def literal(text: str) -> str:
    """The template that renders as this text."""
    return _OPENING.sub(r"\1\1{", text)


def sole_name(template: str) -> str | None:
    """Returns the name if the template is exactly one `${name}`, or else None."""
    match split(template):
        case [Name(path)]:
            return path
    return None
