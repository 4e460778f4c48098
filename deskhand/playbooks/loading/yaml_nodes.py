"""Parses YAML into nodes that know their line. Scalars stay text, and common YAML mistakes become errors."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted, suggest

MAX_BYTES = 500_000
MAX_NODES = 20_000
MAX_DEPTH = 40
MAX_CHARACTERS = 1_000_000
_EXAMINED = 1000
"""How much of a line is searched for a common mistake."""
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep. Move a part to another playbook"

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# A real comment has a space after its #. `Order #1042`, `Order # 1042` and `Order #` are lost text.
_LOST_TEXT = re.compile(r"\s+#[^\s#]| # (?:\d+\s*$|\$\{)| #$")
_NO_BREAK_SPACE = re.compile(r"[ -]*(\w+:)?\xa0")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = r"^(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)?$"


@dataclass(slots=True)
class Node:
    """A YAML value with its place in the file. Its accessors raise an error that names the line."""

    path: Path
    line: int
    value: "str | list[Node] | dict[str, Node]"
    plain: bool = False
    """The value is a scalar with no quotes."""
    label: str = "the file"
    """What an error message calls this node."""
    key_line: int = 0
    size: int = 1
    height: int = 1
    characters: int = 0

    def fault(self, cause: str) -> DeskhandError:
        return fault(self.path, self.line, cause)

    def key_fault(self, cause: str) -> DeskhandError:
        return fault(self.path, self.key_line or self.line, cause)

    @property
    def is_empty(self) -> bool:
        return self.plain and self.value == ""

    def text(self, *, may_be_blank: bool = False) -> str:
        if not isinstance(self.value, str):
            kind = "a list" if isinstance(self.value, list) else "a mapping"
            raise self.fault(f"{self.label} takes text, not {kind}. If it is text, put it in quotes")
        if self.is_empty or not (may_be_blank or self.value.strip()):
            raise self.fault(f"{self.label} has no value" + '. For empty text, write ""' * may_be_blank)
        return self.value

    def items(self) -> "list[Node]":
        """The items of a list. Anything else counts as a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def mapping(self) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            raise self.fault(f"{self.label} takes name: value pairs, with a space after each colon")
        return self.value

    def fields(self, known: Collection[str], where: str, needs: Collection[str] = ()) -> "dict[str, Node]":
        """Returns the mapping, and raises for an unknown or missing key. `where` ends the error message."""
        fields = self.mapping()
        for key, node in fields.items():
            if key not in known:
                raise node.key_fault(f"unknown option {quoted(key)} {where}.{suggest(key, known)}")
        for key in needs:
            if key not in fields:
                raise self.fault(f'"{key}" is missing {where}')
        return fields

    def word(self, known: Collection[str]) -> str:
        if (word := self.text().lower()) not in known:
            raise self.fault(f"{self.label} cannot be {quoted(self.text())}.{suggest(word, known)}")
        return word

    @property
    def is_flag(self) -> bool:
        return self.plain and str(self.value).lower() in _FLAGS

    def flag(self) -> bool:
        if self.text().lower() not in _FLAGS:
            raise self.fault(f"{self.label} takes true or false, not {quoted(self.text())}")
        return _FLAGS[self.text().lower()]

    def count(self) -> int:
        if not re.fullmatch(r"[1-9][0-9]{0,5}", self.text()):
            raise self.fault(f"{self.label} takes a whole number from 1 to 999999, not {quoted(self.text())}")
        return int(self.text())

    def seconds(self) -> float:
        found = re.fullmatch(DURATION, self.text())
        seconds = float(found[1]) * _SECONDS[found[2] or "s"] if found else 0
        if not found or not 0 < seconds <= 365 * _SECONDS["d"] or (not found[2] and seconds > 600):
            raise self.fault(
                f"{self.label} takes a time up to 365d, such as 500ms, 10s, 5m, 2h or 1d, "
                f"not {quoted(self.text())}"
            )
        return seconds


def fault(path: Path, line: int, cause: str) -> DeskhandError:
    """Builds the error for a fault at this line of a file."""
    ending = "" if cause.endswith((".", "?")) else "."
    return DeskhandError(Code.INVALID_PLAYBOOK, f"{path}:{line}: {cause}{ending}", file=str(path), line=line)


def read_yaml(path: Path) -> Node:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Node:
    """Parses a file's text. `path` only names the file in errors."""
    lines = _LINE_BREAK.split(text)
    for number, each in enumerate(lines, 1):
        if _NO_BREAK_SPACE.match(each):
            raise fault(path, number, "the line has a no-break space, as copied text does. Retype its spaces")
    try:
        return _Tree(path, lines, yaml.parse(text, _Loader)).document()
    except yaml.MarkedYAMLError as error:
        # An open quote or bracket is noticed only later, so the fault is where it began.
        began = error.context_mark if re.search("quoted|flow|simple key", error.context or "") else None
        mark = began or error.problem_mark
        line = min(mark.line if mark else 0, len(lines) - 1)
        raise fault(path, line + 1, _explain(lines[line][:_EXAMINED], error.problem or "")) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0))
        raise fault(path, line + 1, "the line has a control character. Remove it") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise fault(path, 1, f"the file cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise fault(path, 1, f"the file is larger than {MAX_BYTES:,} bytes. Split it, and join it with use")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise fault(path, line, "the file is not UTF-8. Save it as UTF-8") from None


def _explain(line: str, problem: str) -> str:
    if "nesting depth" in problem:
        return _TOO_DEEP
    if re.match(r"[ -]*\t", line):
        return "the line is indented with a tab. YAML takes only spaces"
    if line.startswith("```"):
        return "this is a Markdown fence. Remove it, and the one at the end"
    bare = re.sub(r"\"[^\"]*\"|'[^']*'", "", line)
    if found := re.search(r"(?<!\$)[{\[].*?(\$\{[^}]*\})", bare):
        return f'inside {{ }} or [ ], a text with {found[1]} needs quotes round it: "{found[1]}"'
    if "mapping values" in problem:
        return (
            'a colon is out of place. Put text that has ": " in quotes, and line an option up with its verb'
        )
    if "escape" in problem or "hexdecimal" in problem:
        return "a backslash in double quotes starts an escape. Use single quotes"
    return (
        f"this is not valid YAML ({problem}). Check the indentation, and quote text that starts with a sign"
    )


class _Tree:
    """Builds the nodes from the parser's events, since libyaml's own composer recurses without a limit."""

    def __init__(self, path: Path, lines: list[str], events: Iterator[yaml.Event]) -> None:
        self.path, self.lines, self.events = path, lines, events
        self.anchors: dict[str | None, Node] = {}

    def document(self) -> Node:
        documents = (self._node(event, 1) for event in self.events if isinstance(event, yaml.NodeEvent))
        roots = [*islice((root for root in documents if not root.is_empty), 2)]
        if len(roots) > 1:
            raise roots[1].fault("a second document starts here. Give it a file of its own")
        if not roots:
            raise fault(self.path, 1, "the file is empty")
        return roots[0]

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        node = Node(self.path, event.start_mark.line + 1 if event.start_mark else 1, "")
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise node.fault("text that starts with ! needs quotes round it")
        if isinstance(event, yaml.AliasEvent):
            if not (first := self.anchors.get(event.anchor)):
                raise node.fault(f"*{event.anchor} names no anchor. If it is text, put it in quotes")
            node.value, node.plain = first.value, first.plain
            node.size, node.height, node.characters = first.size, first.height, first.characters
        elif isinstance(event, yaml.ScalarEvent):
            node.value, node.plain, node.characters = event.value, not event.style, len(event.value)
            self._refuse_lost_text(node, event)
        elif depth <= MAX_DEPTH:
            children = self._children(node, depth)
            node.value = _pairs(children) if isinstance(event, yaml.MappingStartEvent) else children
        if depth + node.height - 1 > MAX_DEPTH:
            raise node.fault(_TOO_DEEP)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _children(self, parent: Node, depth: int) -> list[Node]:
        children = []
        while isinstance(event := next(self.events), yaml.NodeEvent):
            children.append(child := self._node(event, depth + 1))
            child.label = "this item"
            parent.size += child.size
            parent.height = max(parent.height, child.height + 1)
            if parent.size > MAX_NODES:
                raise child.fault(f"the file has more than {MAX_NODES:,} values, counting each alias in full")
            parent.characters += child.characters
            if parent.characters > MAX_CHARACTERS:
                raise child.fault(
                    f"the file has over {MAX_CHARACTERS:,} characters, counting each alias in full"
                )
        return children

    def _refuse_lost_text(self, node: Node, event: yaml.ScalarEvent) -> None:
        end = event.end_mark
        if node.plain and end and end.line < len(self.lines):
            rest = self.lines[end.line][end.column : end.column + _EXAMINED].rstrip()
            if _LOST_TEXT.match(rest):
                raise node.fault(
                    f"YAML drops {quoted(rest.strip())} as a comment. "
                    f"Write {quoted((event.value + rest).strip())} with the quotes, "
                    'or start a real comment with "  # "'
                )


def _pairs(children: list[Node]) -> dict[str, Node]:
    pairs: dict[str, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.fault("a name must be text. A value is written ${name}, not {{name}}")
        if key.value in pairs:
            raise key.fault(
                f"{quoted(key.value)} is here twice (also on line {pairs[key.value].key_line}). "
                'Use a list, or start a new step with "- "'
            )
        node.label, node.key_line = quoted(key.value), key.line
        pairs[key.value] = node
    merged = pairs.pop("<<").items() if "<<" in pairs else []
    return {key: node for each in reversed(merged) for key, node in each.mapping().items()} | pairs
