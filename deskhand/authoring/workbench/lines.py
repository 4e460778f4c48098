"""Parses what an author types: a command, or a step in YAML."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from deskhand.authoring.workbench.commands import BY_NAME, Command, DoneWhen, DoStep
from deskhand.authoring.yaml_edits import Item
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.yaml_nodes import parse_yaml

ARGUMENTS = {
    "show": "[TEXT]",
    "text": "[all]",
    "param": "NAME[:TYPE]=VALUE",
    "send": "[again]",
    "reads": "[N...]",
    "noise": "[N...]",
    "hold": "N...",
    "run": "[STEP]",
    "back": "[STEP]",
    "delete": "STEP...",
    "done_when": "[YAML]",
    "skip_if_done": "[true|false]",
    "save": "[--replace] [NAME [DIRECTIVE]]",
}
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
# A quote opens a text only at the start of a value, as in YAML. A plain text cannot contain ": ".
_TOKEN = re.compile(
    rf"(?<=[:,\[{{]) *(?:{_QUOTED})"
    r"|(?:^|(?<=[:,\[{])) *[\[{]|\$\{[^}]*\}|[\]}]"
    r"|, *(?=\w+: )"
)


def parse_line(line: str) -> Command:
    """Turns a line, or the lines of one step, into a command."""
    line = line.strip()
    if re.match(r'\{\s*"command"', line):
        return _validated(line, "The line is no valid command")
    if found := re.match(r"done_when\b:?(.*)", line, re.DOTALL):
        return DoneWhen(yaml=found[1].strip(" "))
    line = re.sub(r"^skip_if_done ?:", "skip_if_done ", line)
    if re.match(r"[-{]|\w+ ?:", line):
        return DoStep(yaml=line)
    name, _, rest = line.partition(" ")
    if name in grammar.VERBS:
        raise _invalid(f"A step has a colon after its verb: {name}: {rest or '...'}")
    if name not in BY_NAME or name == "step":
        raise _invalid(f"There is no command {quoted(name)}.{suggest(name, BY_NAME)} Type help for the list.")
    usage = f"Usage: {name} {ARGUMENTS.get(name, '')}".rstrip()
    if (fields := _fields(name, rest.strip())) is None:
        raise _invalid(usage)
    return _validated({"command": name, **fields}, usage)


def _fields(name: str, rest: str) -> dict[str, object] | None:
    """The command's fields, or None if the text does not fit its usage."""
    words = rest.replace(",", " ").split()
    match name:
        case "show":
            return {"text": _unquoted(rest)}
        case "param" if found := re.fullmatch(r"([^\s:=]+)(?::(\w+))? ?= ?(.*)", rest):
            return {"name": found[1], "type": found[2], "value": _unquoted(found[3])}
        case "send" if rest == "again":
            return {"again": True}
        case "text" if rest == "all":
            return {"all": True}
        case "skip_if_done" if rest:
            return {"on": rest}
        case "reads" | "noise" | "hold" if words:
            return {"numbers": words}
        case "delete" if words:
            return {"steps": words}
        case "run" | "back" if rest:
            return {"to": rest}
        case "save":
            others, replaces = re.subn(r"(^| )--replace(?= |$)", "", rest)
            first, _, directive = others.strip().partition(" ")
            return {"name": first, "directive": _unquoted(directive.strip()), "replace": bool(replaces)}
    return None if rest else {}


def _unquoted(text: str) -> str:
    return found[2] if (found := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text)) else text


def _validated(given: str | dict[str, object], usage: str) -> Command:
    adapter: TypeAdapter[Command] = TypeAdapter(Command)
    try:
        return adapter.validate_json(given) if isinstance(given, str) else adapter.validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise _invalid(
            f"{usage}. {''.join(f'{part}: ' for part in fault['loc'][1:2])}{fault['msg']}."
        ) from None


def _invalid(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message)


def parse_step(text: str) -> Item:
    """Parses one step. On one line, commas may stand for the line breaks between its options."""
    text = text.strip("\n").rstrip()
    if "\n" not in text:
        text = text.strip().removeprefix("- ")
        text = text[1:-1] if text[:1] == "{" and text[-1:] == "}" else text
        text = "\n".join(_options(text))
    node = parse_yaml(text, Path("input"))
    if len(node.items()) != 1:
        raise _invalid("Give one step at a time.")
    return Item.of(node.items()[0])


def _options(line: str) -> Iterator[str]:
    depth = start = 0
    for token in _TOKEN.finditer(line):
        sign = token[0].strip()
        if sign in ("[", "{"):
            depth += 1
        elif sign in ("]", "}"):
            depth = max(depth - 1, 0)
        elif sign == "," and not depth:
            yield line[start : token.start()].strip()
            start = token.end()
    yield line[start:].strip()
