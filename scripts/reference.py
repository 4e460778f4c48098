"""Rewrites the tables in the manual that are generated from the code: `python -m scripts.reference`.

A table stands between `<!-- generated: NAME -->` and `<!-- end generated -->`. Where the code has no text for
a row, as for a YAML key, a route or an error code, the last column is written by hand in the page, and this
script keeps it. The script reports a row that has no such text.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import Mock

from fastapi.routing import iter_route_contexts
from typer.main import get_command

from deskhand.api.app import create_app
from deskhand.api.auth import access
from deskhand.cli.help import help_rows
from deskhand.cli.main import app
from deskhand.core.errors import BAD_INPUT, Code
from deskhand.core.settings import Settings
from deskhand.playbooks.loading import grammar

FOLDER = Path(__file__).parents[1] / "docs"
REGION = re.compile(r"(<!-- generated: (\S+) -->\n)(.*?)(<!-- end generated -->)", re.DOTALL)
MISSING = "NOT DESCRIBED"

Row = Sequence[str]

# How the manual describes each kind of value in the grammar. The other kinds are mappings.
KINDS = {
    "text": "text",
    "texts": "text or list",
    "expectations": "text or list",
    "flag": "`true` or `false`",
    "count": "number",
    "duration": "duration",
    "any": "anything",
    "target": "target",
    "condition": "condition",
    "comparison": "condition",
    "steps": "steps",
    "on_failure": "`agent`, `person` or `abort`",
    "param_type": "text",
    "approval": "`true` or mapping",
    **dict.fromkeys(("write_rules", "patterns", "approval_rules", "dismissals"), "list"),
    "rejections": "text, mapping or list",
    "recipients": "text or list",
}
PAGE_OPTIONS = grammar.VERBS["open"].options


def table(header: Row, rows: Iterable[Row]) -> str:
    lines = [
        " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in (header, *rows)
    ]
    head, *body = (f"| {line} |\n" for line in lines)
    return "".join([head, "|---" * len(header) + "|\n", *body])


def described_by_hand(header: Row, rows: Iterable[Row], current: str) -> str:
    """A table whose last column is taken from the `current` table, matched by the first column."""
    texts = dict(re.findall(r"^\| (`.+?`) \|(?:.* \|)? (.+) \|$", current, re.MULTILINE))
    return table(header, ([*row, texts.get(row[0], MISSING)] for row in rows))


def key_table(keys: grammar.Keys, current: str) -> str:
    rows = ([f"`{key}`", KINDS.get(kind, "mapping")] for key, kind in keys.items())
    return described_by_hand(["key", "takes", "meaning"], rows, current)


def verb_table(_: str) -> str:
    rows = []
    for name, verb in grammar.VERBS.items():
        common = PAGE_OPTIONS.keys() if verb.options.keys() >= PAGE_OPTIONS.keys() else set()
        own = [key for key in verb.options if key not in common and key != name]
        options = [f"**`{key}`**" if key in verb.needs else f"`{key}`" for key in own]
        if common:
            options.append("common options")
        rows.append([f"`{name}`", KINDS[verb.kind], ", ".join(options), verb.summary])
    return table(["verb", "takes", "options (required ones in bold)", "what it does"], rows)


def verb_option_table(current: str) -> str:
    verbs: dict[str, list[str]] = {}
    for name, verb in grammar.VERBS.items():
        for key in verb.options:
            if key not in PAGE_OPTIONS:
                verbs.setdefault(key, []).append(f"`{name}`")
    rows = ([f"`{key}`", ", ".join(names)] for key, names in verbs.items())
    return described_by_hand(["option", "on", "meaning"], rows, current)


def setting_table(_: str) -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, "") else f"`{field.default}`"
        rows.append([f"`DESKHAND_{name.upper()}`", default.lower(), field.description or MISSING])
    return table(["variable", "default", "meaning"], rows)


def error_table(current: str) -> str:
    rows = ([f"`{code}`", "yes" if code in BAD_INPUT else ""] for code in Code)
    return described_by_hand(["code", "exit code 2", "cause"], rows, current)


def dependencies(dependant: Any) -> Iterator[Any]:
    for each in dependant.dependencies:
        yield each.call
        yield from dependencies(each)


def route_table(current: str) -> str:
    """The routes of the OpenAPI document, each with the role that its dependencies demand."""
    api = create_app(Mock(settings=Settings()), Mock())
    roles = {
        annotation.__metadata__[0].dependency: role
        for role, annotation in (
            ("read", access.Reader),
            ("run", access.Runner),
            ("approve", access.Approver),
            ("author", access.Author),
        )
    }
    rows = []
    for route in iter_route_contexts(api.routes):
        if route.include_in_schema:
            needed = [roles[call] for call in dependencies(route.dependant) if call in roles]
            for method in sorted(route.methods):
                rows.append([f"`{method} {route.path_format}`", ", ".join(dict.fromkeys(needed)) or "none"])
    return described_by_hand(["route", "role", "what it does"], rows, current)


def commands(group: Any, prefix: str = "deskhand") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        elif not command.hidden:
            yield f"{prefix} {name}", command


def command_sections(_: str) -> str:
    """A section for each command, with the lines that its `--help` prints."""
    sections = []
    for name, command in commands(get_command(app)):
        context = command.context_class(command, **command.context_settings)
        rows = [[f"`{spelling}`", meaning] for spelling, meaning in help_rows(command, context)]
        options = "\n" + table(["argument or option", "meaning"], rows) if rows else ""
        sections.append(f"## `{name}`\n\n{' '.join((command.help or MISSING).split())}\n{options}")
    return "\n".join(sections)


# Each function takes the region's current text and returns its new text.
GENERATORS: dict[str, Callable[[str], str]] = {
    "playbook-keys": partial(key_table, grammar.PLAYBOOK),
    "site-keys": partial(key_table, grammar.SITE),
    "param-keys": partial(key_table, grammar.PARAM),
    "write-rule-keys": partial(key_table, grammar.WRITE_RULE),
    "approval-keys": partial(key_table, grammar.APPROVAL),
    "common-options": partial(key_table, PAGE_OPTIONS),
    "verbs": verb_table,
    "verb-options": verb_option_table,
    "settings": setting_table,
    "error-codes": error_table,
    "routes": route_table,
    "commands": command_sections,
}


def regenerate(page: str) -> str:
    return REGION.sub(lambda found: f"{found[1]}\n{GENERATORS[found[2]](found[3])}\n{found[4]}", page)


def main() -> None:
    undescribed = []
    for path in sorted(FOLDER.rglob("*.md")):
        text = regenerate(path.read_text(encoding="utf-8"))
        path.write_text(text, encoding="utf-8")
        undescribed += [f"{path.name}: {line}" for line in text.splitlines() if MISSING in line]
    if undescribed:
        sys.exit("\n".join(["These rows need a description:", *undescribed]))


if __name__ == "__main__":
    main()
