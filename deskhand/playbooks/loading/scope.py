"""Checks, as a file is loaded, that each `${name}` in it is defined at that place."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import JsonValue

from deskhand.core.errors import DeskhandError
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.templates import Name, join, split

_NAME = re.compile(r"[^\W\d][\w-]{0,63}")
_BUILT_IN = ("secret", "run", "date", "env")
_SOUNDS_SECRET = re.compile("PASSW|SECRET|TOKEN", re.IGNORECASE)


class UnsetVariableError(DeskhandError):
    """The file uses an environment variable that is not set. The file itself may be correct."""


@dataclass(frozen=True)
class Shape:
    """What is known about a value before the run: its fields, its items, and whether it is secret."""

    fields: tuple[str, ...] | None = None
    """The names that may follow a dot. None allows any name."""
    item: "Shape | None" = None
    secret: bool = False
    link: bool = False
    """It is a link from an email, which `open` may take although it is secret."""


TEXT = Shape(fields=())
UNKNOWN = Shape()


def _paths(value: JsonValue, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _paths(each, f"{path}.{key}")
    else:
        yield path


_ALWAYS = ("run.id", *_paths(date_values(datetime(2000, 1, 1, tzinfo=UTC), None), "date"))


@dataclass
class Scope:
    """The names that a template may use at one place in a file."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    env: Mapping[str, str] | None = None
    """The environment variables. None outside site.yaml, where `${env.*}` is not allowed."""
    params: frozenset[str] = frozenset()
    loop_items: dict[str, Shape] = field(default_factory=dict)
    """The item names of the loops that have ended, which `may_write` may still use."""

    def declare(self, node: Node, name: str, shape: Shape) -> str:
        """Adds a name for a param, a stored value or a loop's item. Raises if the name cannot be used."""
        if name in _BUILT_IN:
            raise node.key_fault(
                f'"{name}" is taken by ${{{name}.*}}. Choose another name, such as the_{name}'
            )
        if not _NAME.fullmatch(name):
            raise node.key_fault(
                f"{quoted(name)} cannot be a name. Use letters, digits and _, such as due_date"
            )
        if name in self.params:
            raise node.fault(f'"{name}" is a param already. Choose another name')
        self.shapes[name] = shape
        return name

    def is_link(self, node: Node) -> bool:
        """Whether the text is nothing but the name of a link from an email."""
        return any(node.text().strip() == f"${{{name}}}" for name, shape in self.shapes.items() if shape.link)

    def template(self, node: Node, *, secrets: bool = False, may_be_blank: bool = False) -> str:
        return self.resolve(node, node.text(may_be_blank=may_be_blank), secrets=secrets)

    def resolve(self, node: Node, text: str, *, secrets: bool = False) -> str:
        """Checks a template's names, fills in `${env.*}`, and moves secret answers under `secret`."""
        return join(
            self._name(node, part.path, secrets) if isinstance(part, Name) else part
            for part in parts_of(node, text)
        )

    def constant(self, node: Node, text: str) -> str:
        """Loads a text that is the same in every run. It may use only `${env.*}`."""
        found = ""
        for part in parts_of(node, text):
            if isinstance(part, Name) and not part.path.startswith("env."):
                raise node.fault(
                    f"${{{part.path}}} cannot be used here, since {node.label} is the same in every run"
                )
            found += self._variable(node, part.path) if isinstance(part, Name) else part
        return found

    def _name(self, node: Node, path: str, secrets: bool) -> str | Name:
        root, _, rest = path.partition(".")
        shape = self.shapes.get(root)
        if root == "env":
            if secrets and _SOUNDS_SECRET.search(rest):
                raise node.fault(f"${{{path}}} would be kept in each run's history. Use ${{secret.NAME}}")
            return self._variable(node, path)
        if (root == "secret" and _NAME.fullmatch(rest)) or (shape and shape.secret and not rest):
            if not secrets:
                raise node.fault(
                    f"${{{path}}} is a secret. It may only be in a fill's with or totp, "
                    "a request's json or form, login.http, tls or proxy"
                )
            return Name(f"secret.{rest or root}")
        if path in _ALWAYS or (shape and (not rest or shape.fields is None or rest in shape.fields)):
            return Name(path)
        known = [*self.shapes, *(f"{n}.{f}" for n, s in self.shapes.items() for f in s.fields or ())]
        known += [each for each in _ALWAYS if root != "" and each[0] == root[0]]
        if root in ("secrets", "credentials") or path in ("username", "password"):
            known = [f"secret.{rest or root}"]
        hint = suggest(path, known)
        raise node.fault(f"${{{path}}} is not a param, a loop's item or stored by an earlier step.{hint}")

    def _variable(self, node: Node, path: str) -> str:
        name = path.removeprefix("env.")
        if self.env is None:
            raise node.fault(f"${{{path}}} can only be used in site.yaml. Use a param here")
        if not self.env.get(name):
            raise UnsetVariableError.of(node.fault(f"the variable {name} is not set. Export it").error)
        return self.env[name]


def parts_of(node: Node, text: str) -> list[str | Name]:
    try:
        return split(text)
    except DeskhandError as error:
        raise node.fault(error.error.message) from None
