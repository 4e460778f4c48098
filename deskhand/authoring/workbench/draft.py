"""`Draft`: the playbook that a session is writing, kept as YAML to preserve the author's text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote_plus

from deskhand.authoring.yaml_edits import (
    Item,
    block_lines,
    flow_text,
    indented,
    items_in,
    list_lines,
    pairs_in,
    with_texts,
)
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.loading.playbook import load_playbook
from deskhand.playbooks.loading.yaml_nodes import Node, parse_yaml, read_text
from deskhand.playbooks.playbook import Playbook
from deskhand.runs.learning.directive import whole_words
from deskhand.runs.learning.trail import RecordedAction

_ORDER = ("description", "directives", "params", "steps", "may_write", "done_when", "skip_if_done")
_NO_DATA = ("as", "item", "timeout", "nth", "role", "css", "test_id", "press", "format", "use", "on_failure")
_PLACEHOLDER = Item.parse(["- expect: nothing"])
_LONG_ENOUGH = 4
"""A shorter value may be in a longer text by chance, so it is replaced only where it is the whole text."""


@dataclass(eq=False)
class DraftStep:
    """A step of the draft, and what happened when it was last done."""

    item: Item
    typed: bool = True
    """The author added it in this session. The steps of an opened file are never changed."""
    performed: list[tuple[RecordedAction, list[int]]] = field(default_factory=list)
    """Each action of the step, with the numbers of the requests that came during it."""
    rests_on: str | None = None
    """A step that the draft lacks, and that had changed the page on which this one was last done."""

    @property
    def changed_the_page(self) -> bool:
        return any(each.moved or each.before.state != each.after.state for each, _ in self.performed)

    @property
    def requests(self) -> list[int]:
        return [number for _, numbers in self.performed for number in numbers]

    @property
    def one_line(self) -> str:
        return flow_text(self.item.node)[1:-1]

    def with_options(self, options: Mapping[str, Node | None]) -> "DraftStep":
        """A copy with these options added. None removes an option."""
        fields = {key: node for key, node in {**self.item.node.mapping(), **options}.items() if node}
        return replace(self, item=Item.of(replace(self.item.node, value=fields)))

    def use_params(self, values: Mapping[str, str]) -> None:
        """Replaces each param's value in the step with the param's name."""
        node = self.item.node
        for name, value in values.items():
            if self.typed and value.strip() and f"${{{name}}}" not in flow_text(node):
                node = with_texts(node, _replacing(name, value, [*values.values()].count(value) > 1))
        self.item = self.item if node is self.item.node else Item.of(node)


def _replacing(name: str, value: str, is_ambiguous: bool) -> Callable[[str, str], str]:
    placeholder = f"${{{name}}}"

    def change(key: str, text: str) -> str:
        if key in _NO_DATA or is_ambiguous or (key in ("in_dialog", "confirm") and text == "true"):
            return text
        if key in ("open", "request", "expect_url"):
            parts = re.split(r"([/?&=#])", text)
            found = [at for at, part in enumerate(parts) if unquote_plus(part) == value]
            return "".join(placeholder if [at] == found else part for at, part in enumerate(parts))
        if text == value:
            return placeholder
        if "$" in text or not (len(value) >= _LONG_ENOUGH or value.isdecimal()):
            return text
        return whole_words(value).sub(lambda found: placeholder if found[0] == value else found[0], text)

    return change


@dataclass
class Draft:
    name: str
    """The full name, such as `shop/cancel_order`. A new playbook has none after the slash."""
    path: Path | None = None
    sections: dict[str, list[str]] = field(default_factory=dict)
    """The lines of each top-level key, in the file's order."""
    params: dict[str, Node] = field(default_factory=dict)
    added_params: set[str] = field(default_factory=set)
    """The params that this session has declared with no type. `save` chooses their types."""
    steps: list[DraftStep] = field(default_factory=list)
    done_when: list[DraftStep] = field(default_factory=list)
    may_write: list[Item] | None = None

    @classmethod
    def open(cls, name: str, path: Path) -> Self:
        return cls.parse(name, path, read_text(path), path)

    @classmethod
    def parse(cls, name: str, path: Path | None, text: str, source: Path = Path("input")) -> Self:
        """`source` names the text in errors."""
        lines = text.splitlines()
        root = parse_yaml("\n".join(lines), source)
        sections, fields = pairs_in(root, lines, len(lines)), root.mapping()

        def items(key: str) -> list[Item]:
            return items_in(fields[key], lines, sections[key][1]) if key in fields else []

        has_params = "params" in fields and not fields["params"].is_empty
        return cls(
            name,
            path,
            {key: text for key, (text, _) in sections.items()},
            dict(fields["params"].mapping()) if has_params else {},
            steps=[DraftStep(item, typed=False) for item in items("steps")],
            done_when=[DraftStep(item, typed=False) for item in items("done_when")],
            may_write=items("may_write") if "may_write" in fields else None,
        )

    def copy(self) -> "Draft":
        """A copy whose parts can be changed without changing this draft."""
        return replace(
            self,
            sections=dict(self.sections),
            params=dict(self.params),
            added_params=set(self.added_params),
            steps=[*self.steps],
            done_when=[*self.done_when],
        )

    def declare(self, name: str, declaration: str) -> None:
        """Adds a param, or replaces its declaration."""
        node = parse_yaml(declaration, Path("input"))
        self.params[name] = node
        self.set_section("params", ["params:", *indented(block_lines(replace(node, value=self.params)))])

    def forget(self, name: str) -> None:
        node = self.params.pop(name)
        lines = indented(block_lines(replace(node, value=self.params)))
        self.set_section("params", ["params:", *lines] if lines else [])

    def set_skip_if_done(self, on: bool) -> None:
        """`false` is written out, so that `save` leaves the author's choice alone."""
        self.set_section("skip_if_done", [f"skip_if_done: {str(on).lower()}"])

    def text(self) -> str:
        draft = self.copy()
        draft.set_section("steps", list_lines("steps", [each.item for each in self.steps]))
        draft.set_section(
            "may_write", [] if self.may_write is None else list_lines("may_write", self.may_write)
        )
        proof = [each.item for each in self.done_when]
        draft.set_section("done_when", list_lines("done_when", proof) if proof else [])
        return "\n".join(line for lines in draft.sections.values() for line in lines) + "\n"

    def set_section(self, key: str, lines: list[str]) -> None:
        """Replaces a section and keeps the comment above it. A new one goes in its usual place."""
        if key in self.sections:
            old = self.sections[key]
            first = next((at for at, line in enumerate(old) if line[:1] not in ("#", "")), len(old))
            self.sections[key] = [*old[:first], *lines]
        elif lines:
            pairs, later = [*self.sections.items()], _ORDER[_ORDER.index(key) :]
            at = next((at for at, (other, _) in enumerate(pairs) if other in later), len(pairs))
            self.sections = dict([*pairs[:at], (key, lines), *pairs[at:]])

    def load(self, find: Callable[[Node], Playbook], *, whole: bool = False) -> Playbook:
        """Loads the draft. Unless it must be `whole`, it may still lack steps, or a check in done_when."""
        draft, last = self.copy(), [] if whole else [DraftStep(_PLACEHOLDER)]
        draft.steps += last
        draft.done_when += last
        try:
            playbook = load_playbook(parse_yaml(draft.text(), Path("input")), self.name, find)
        except DeskhandError as error:
            raise without_place(error) from None
        if whole:
            return playbook
        return playbook.model_copy(
            update={"steps": playbook.steps[:-1], "done_when": playbook.done_when[:-1]}
        )


def without_place(error: DeskhandError) -> DeskhandError:
    """Removes the file and line from the error of a text that is in no file."""
    message, found = re.subn(r"^input:\d+: (.)", lambda first: first[1].upper(), error.error.message)
    return DeskhandError(error.code, message) if found else error
