"""Edits a playbook's YAML text to apply repairs, and leaves every other line unchanged."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Action
from deskhand.runs.healing.repairs import Swap

Fields = dict[str, str]
"""A step's keys, each with its value as YAML on one line."""


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    text: str


def patched(text: str, swaps: Iterable[Swap], fields_of: Callable[[Action], Fields]) -> str:
    source = _Source(text)
    edits = [edit for swap in swaps if swap.changes for edit in source.edits_for(swap, fields_of)]
    # The sort is stable, so what goes in at one place stays in order.
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]:
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


class _Source:
    """A playbook's text with its YAML nodes, which give the positions to edit."""

    def __init__(self, text: str) -> None:
        self.text, self.newline = text, "\r\n" if "\r\n" in text else "\n"
        self.root: Any = yaml.compose(text, yaml.BaseLoader)
        events = yaml.parse(text, yaml.BaseLoader)
        self.shared = [e.start_mark.index for e in events if e.start_mark and getattr(e, "anchor", None)]
        """Where the anchors and aliases are."""

    def edits_for(self, swap: Swap, fields_of: Callable[[Action], Fields]) -> Iterator[_Edit]:
        block, node = self._locate(swap.was.id)
        start, end = node.start_mark.index, self._end(node)
        entries = [each.start_mark.index for each in block.value]
        if any(start <= at <= end for at in self.shared) or entries != sorted(set(entries)):
            raise _by_hand(swap, "it shares its text with others through a YAML anchor")
        old, new = fields_of(swap.was), [fields_of(each) for each in swap.stand_ins]
        # The step's own lines go to the stand-in that is most like it.
        verb, action = next(iter(old)), {pair for pair in old.items() if not pair[0].startswith("expect")}
        kin = [(len(action & each.items()), at) for at, each in enumerate(new) if next(iter(each)) == verb]
        own = max(kin)[1] if kin else None
        before, after = (new, []) if own is None else (new[:own], new[own + 1 :])
        if block.flow_style:
            yield from self._in_brackets(node, old, before, None if own is None else new[own], after)
            return
        dash = self.text.rindex("-", 0, start)
        first, indent = self._line_start(dash), " " * (dash - self._line_start(dash))
        if own is None:
            yield _Edit(first, self._line_end(end), self._entries(new, indent)[: -len(self.newline)])
            if not new:
                yield _Edit(self._line_end(end), self._line_end(end) + len(self.newline), "")
            return
        above = self._above_comments(first)
        yield _Edit(above, above, self._entries(before, indent))
        yield from self._changes(node, old, new[own])
        last = self._line_end(end)
        yield _Edit(last, last, (self.newline + self._entries(after, indent))[: -len(self.newline)])

    def _changes(self, node: Any, old: Fields, new: Fields) -> Iterator[_Edit]:
        written = {key.value: (key, value) for key, value in node.value}
        if node.flow_style:
            yield _Edit(node.start_mark.index, self._end(node), self._flow(node, old, new))
            return
        last, indent = self._line_end(self._end(node)), " " * node.value[0][0].start_mark.column
        for name in old | new:
            if old.get(name) == new.get(name):
                continue
            if name not in written:
                yield _Edit(last, last, f"{self.newline}{indent}{name}: {new[name]}")
                continue
            key, value = written[name]
            if name in new:
                same_line = key.start_mark.line == value.start_mark.line
                start = value.start_mark.index if same_line else key.end_mark.index
                yield _Edit(start, self._end(value), new[name] if same_line else f": {new[name]}")
            elif key is node.value[0][0]:
                yield _Edit(key.start_mark.index, node.value[1][0].start_mark.index, "")
            else:
                start = self._line_start(key.start_mark.index) - len(self.newline)
                yield _Edit(start, self._line_end(self._end(value)), "")

    def _in_brackets(
        self, node: Any, old: Fields, before: Sequence[Fields], own: Fields | None, after: Sequence[Fields]
    ) -> Iterator[_Edit]:
        middle = [] if own is None else [self._flow(node, old, own)]
        entries = [*map(_braced, before), *middle, *map(_braced, after)]
        end = self._end(node)
        comma = None if entries else re.match(r"\s*,\s*", self.text[end:])
        yield _Edit(node.start_mark.index, end + (comma.end() if comma else 0), ", ".join(entries))

    def _flow(self, node: Any, old: Fields, new: Fields) -> str:
        pairs = {key.value: self.text[value.start_mark.index : self._end(value)] for key, value in node.value}
        pairs |= {name: _bracketed(text) for name, text in new.items() if text != old.get(name)}
        kept = (f"{name}: {text}" for name, text in pairs.items() if name in new or name not in old)
        return "{" + ", ".join(kept) + "}"

    def _locate(self, step_id: str) -> tuple[Any, Any]:
        """The list that has the step, and the step."""
        node, key = self.root, "steps"
        for part in step_id.split("."):
            if part == "else":
                key = part
                continue
            if part == "login":
                node = next(value for name, value in node.value if name.value == part)
                continue
            block = next((value for name, value in node.value if name.value == key), None)
            if block is None or block.start_mark.index in self.shared:
                message = f"Step {step_id} is in a list that a YAML anchor shares. Change it by hand."
                raise DeskhandError(Code.INVALID_PLAYBOOK, message)
            node, key = block.value[int(part) - 1], "steps"
        return block, node

    def _end(self, node: Any) -> int:
        """A block's own end mark lies past the comments and blank lines that follow it."""
        if isinstance(node, yaml.ScalarNode) or node.flow_style:
            return len(self.text[: node.end_mark.index].rstrip())
        return self._end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])

    def _entries(self, entries: Iterable[Fields], indent: str) -> str:
        return "".join(
            f"{indent}{' ' if at else '-'} {name}: {text}{self.newline}"
            for fields in entries
            for at, (name, text) in enumerate(fields.items())
        )

    def _line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def _line_end(self, index: int) -> int:
        return index + len(re.split(r"\r?\n", self.text[index:], maxsplit=1)[0])

    def _above_comments(self, start: int) -> int:
        while start and self.text[self._line_start(start - 1) : start].lstrip().startswith("#"):
            start = self._line_start(start - 1)
        return start


def _bracketed(value: str) -> str:
    is_plain = value[0] not in "\"'{["
    return json.dumps(value, ensure_ascii=False) if is_plain and re.search(r"[,\[\]{}:?]", value) else value


def _braced(fields: Fields) -> str:
    return "{" + ", ".join(f"{name}: {_bracketed(text)}" for name, text in fields.items()) + "}"


def _by_hand(swap: Swap, why: str) -> DeskhandError:
    return DeskhandError(
        Code.INVALID_PLAYBOOK, f"Step {swap.was.id} cannot be patched: {why}. Change it by hand."
    )
