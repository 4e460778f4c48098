"""Splits a model's Markdown answer into blocks: Python to run, text for a variable, and prose."""

import keyword
import re
import textwrap
from typing import Literal

from deskhand.core.base_model import Model

_OPENING = re.compile(r"(?P<before>[^`]*?)(?P<fence>`{3,}|(?<![^ ])~{3,})(?P<info>[^`]*)")
_PYTHON = ("", "python", "python3", "py", "ipython")
_VARIABLES = {"js": "js", "javascript": "js", "bash": "bash", "sh": "bash", "shell": "bash"}
_LONGEST_OPENING = 1000


class Block(Model):
    kind: Literal["python", "variable", "prose"]
    text: str
    name: str = ""
    """The name of a variable: the word after the block's language, or else the language."""


def parse_answer(text: str) -> tuple[Block, ...]:
    """Returns the answer's blocks. An unclosed code block stays prose, since half a program could do harm."""
    lines, at = re.split(r"\r?\n", text), 0
    blocks: list[Block] = []
    prose: list[str] = []

    def end_prose() -> None:
        if joined := "\n".join(prose).strip():
            blocks.append(Block(kind="prose", text=joined))
        prose.clear()

    while at < len(lines):
        opening = _OPENING.fullmatch(lines[at]) if len(lines[at]) < _LONGEST_OPENING else None
        # A fence that follows text on its line opens a block only if it names a language.
        if not opening or (opening["before"].strip() and len(opening["info"].split()) != 1):
            prose.append(lines[at])
            at += 1
            continue
        end = _closing(lines, at, opening["fence"])
        block = None if end is None else _block(opening["info"], lines[at + 1 : end])
        after = len(lines) if end is None else end + 1
        if block is None:
            prose += lines[at:after]
        else:
            prose.append(opening["before"])
            end_prose()
            blocks += [block] if block.text or block.name else []
        at = after
    end_prose()
    return tuple(blocks)


def _closing(lines: list[str], start: int, fence: str) -> int | None:
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        if line.startswith(fence) and not line.strip(fence[0]):
            return at
    return None


def _block(info: str, lines: list[str]) -> Block | None:
    language, name, *_ = [*info.split(), "", ""]
    text = textwrap.dedent("\n".join(lines)).strip("\n")
    if language.lower() in _PYTHON:
        return Block(kind="python", text=text)
    named = name.isidentifier() and not keyword.iskeyword(name)
    name = name if named else _VARIABLES.get(language.lower(), "")
    return Block(kind="variable", text=text, name=name) if name else None
