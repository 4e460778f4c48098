"""Splits a YAML file into parts that can be changed, so that the other parts keep their text and comments."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from deskhand.playbooks.loading.yaml_nodes import Node, parse_yaml
from deskhand.runs.learning.yaml_writer import scalar

_STEP_LISTS = ("steps", "else", "done_when")
_BARE = re.compile(r"\w[\w.-]*")
_TYPED = re.compile(r"-?[\d.]+|true|false|null", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    """An item of a list, with its lines. The first line that is no comment starts with the dash."""

    node: Node
    lines: tuple[str, ...]

    @classmethod
    def of(cls, node: Node) -> "Item":
        first, *rest = block_lines(node) if isinstance(node.value, dict) else [flow_text(node)]
        return cls(node, (f"- {first}", *indented(rest)))

    @classmethod
    def parse(cls, lines: Sequence[str]) -> "Item":
        return cls(parse_yaml("\n".join(lines), Path("input")).items()[0], tuple(lines))


def indented(lines: Sequence[str], indent: str = "  ") -> list[str]:
    return [line and indent + line for line in lines]


def flow_text(node: Node, *, bracketed: bool = False) -> str:
    """Writes a node on one line."""
    if isinstance(node.value, list):
        return f"[{', '.join(flow_text(each, bracketed=True) for each in node.value)}]"
    if isinstance(node.value, dict):
        pairs = ((scalar(k, bracketed=True), flow_text(v, bracketed=True)) for k, v in node.value.items())
        return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
    # In `json` and `confirm`, quotes decide whether `true` and `5` are text.
    if node.is_empty or (node.plain and (_BARE.fullmatch(node.value) or _TYPED.fullmatch(node.value))):
        return node.value
    return f'"{node.value}"' if _TYPED.fullmatch(node.value) else scalar(node.value, bracketed=bracketed)


def block_lines(node: Node) -> list[str]:
    """Writes a mapping with one key on each line, and one step on each line of a list of steps."""
    lines = []
    for key, value in node.mapping().items():
        if key in _STEP_LISTS and isinstance(value.value, list):
            lines += list_lines(key, [Item.of(each) for each in value.value])
        else:
            lines.append(f"{scalar(key)}: {flow_text(value)}".rstrip())
    return lines


def list_lines(key: str, items: Sequence[Item]) -> list[str]:
    return (
        [f"{key}:", *indented([line for item in items for line in item.lines])] if items else [f"{key}: []"]
    )


def with_texts(node: Node, change: Callable[[str, str], str], key: str = "") -> Node:
    """Returns a copy in which each text is replaced by `change(key, text)`. `key` is the nearest key."""
    if isinstance(node.value, list):
        return replace(node, value=[with_texts(each, change, key) for each in node.value])
    if isinstance(node.value, dict):
        return replace(node, value={k: with_texts(each, change, k) for k, each in node.value.items()})
    return replace(node, value=change(key, node.value))


def pairs_in(node: Node, lines: Sequence[str], end: int) -> dict[str, tuple[list[str], int]]:
    """For each key of a mapping that ends before index `end`: its lines, and the index after them.

    A mapping that is written in braces is laid out anew, and then has no index.
    """
    fields = node.mapping()
    starts = [each.key_line - 1 for each in fields.values()]
    begins = (lines[at].lstrip(" \"'").startswith(key) for at, key in zip(starts, fields, strict=True))
    if not all(begins) or starts != sorted(set(starts)) or "{" in lines[node.line - 1].partition(":")[0]:
        return {key: (block_lines(replace(node, value={key: each})), 0) for key, each in fields.items()}
    return dict(zip(fields, _cut(lines, starts, end), strict=True))


def items_in(node: Node, lines: Sequence[str], end: int) -> list[Item]:
    """The items of a list that ends before index `end`. Those in brackets are laid out anew."""
    nodes = [] if node.is_empty else node.items()
    starts = [each.line - 1 for each in nodes]
    if not (end and starts == sorted(set(starts)) and all(lines[at].lstrip()[:2] == "- " for at in starts)):
        return [Item.of(each) for each in nodes]
    return [Item(each, tuple(text)) for each, (text, _) in zip(nodes, _cut(lines, starts, end), strict=True)]


def _cut(lines: Sequence[str], starts: Sequence[int], end: int) -> list[tuple[list[str], int]]:
    """Cuts the lines at `starts`, and unindents each part. A comment goes with the part that follows it."""

    def above_comments(at: int) -> int:
        while at and lines[at - 1].lstrip()[:1] in ("#", ""):
            at -= 1
        return at

    bounds, parts = [*map(above_comments, starts), end], []
    for start, first, last in zip(starts, bounds, bounds[1:], strict=False):
        indent = len(lines[start]) - len(lines[start].lstrip())
        parts.append(([re.sub(rf"^ {{0,{indent}}}", "", line) for line in lines[first:last]], last))
    return parts
