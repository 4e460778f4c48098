"""Loads an evaluation suite from YAML. Each error names its line."""

import math
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

from pydantic import JsonValue

from deskhand.authoring.evaluation.suite import (
    Case,
    Command,
    Expectations,
    HandoffRule,
    Mode,
    ScriptCheck,
    Suite,
)
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import LONGEST_SCRIPT
from deskhand.core.results import RunPath
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading.yaml_nodes import Node, read_yaml
from deskhand.playbooks.values import names, render, roots
from deskhand.runs.jobs import RunRequest

MOST_CASES = 5_000
STATUSES = ("succeeded", "failed", "stopped", "previewed", "needs_review", "waiting", "any")
LIMITS = ("max_steps", "max_model_calls", "max_time", "max_cost")
_TEMPLATED = ("directive", "playbook", "site", "start_url", "model", "profile", "instructions")
_SETTINGS = {"agent_mode": "mode"} | {key: key for key in ("scope", "thinking", "max_steps", "max_cost")}
_SHARED = (
    *(*_TEMPLATED, *_SETTINGS, "params", "timeout", "dry_run", "recording", "values"),
    *("mode", "handoff", "trials", "remember", "setup", "teardown", "page_setup", "expect"),
)
_EXPECTS = (
    *("status", "outcome", "error", "verified", "path", "data", "url", "text", "no_text"),
    *("script", "command", *LIMITS),
)
_BUILT_IN = ("trial", "seed", "case", "run", "env", "params", "data")
_OPERATORS = re.compile(r"[|&;<>`]|\$\(")
Fields = Mapping[str, Node]


def load_suite(path: Path, env: Mapping[str, str]) -> Suite:
    known = ("name", "playbooks", "threshold", "max_false_successes", "cases", *_SHARED)
    top = read_yaml(path).fields(known, "in a suite", needs=("cases",))
    shared = {key: node for key, node in top.items() if key in _SHARED}
    cases: dict[str, Case] = {}
    for node in top["cases"].items():
        for case in _cases(node, shared, env):
            if first := cases.get(case.name):
                raise node.fault(f"{first.place} has a case {quoted(case.name)} too. Give each its own name")
            if len(cases) == MOST_CASES:
                raise node.fault(f"the suite has more than {MOST_CASES:,} cases. Split it")
            cases[case.name] = case
    if not cases:
        raise top["cases"].fault("the suite has no case")
    folder = path.absolute().parent
    playbooks = folder / top["playbooks"].text() if "playbooks" in top else None
    if playbooks and not playbooks.is_dir():
        raise top["playbooks"].fault(f"there is no folder {playbooks}")
    try:
        threshold = share(top["threshold"].text()) if "threshold" in top else 1
    except ValueError as error:
        raise top["threshold"].fault(f'"threshold" {error}') from None
    most = int(_amount(top["max_false_successes"])) if "max_false_successes" in top else None
    name = top["name"].text() if "name" in top else path.stem
    return Suite(name, folder, tuple(cases.values()), playbooks, threshold, most)


def share(text: str) -> float:
    found = re.fullmatch(r"(\d{0,3}\.?\d{1,6}) ?(%?)", text.strip())
    if not found or (value := float(found[1]) / (100 if found[2] else 1)) > 1:
        raise ValueError(f"takes a share from 0 to 1, such as 0.9 or 90%, not {quoted(text)}")
    return value


def _amount(node: Node) -> float:
    if not re.fullmatch(r"\$?\d{0,9}\.?\d{1,9}", node.text()):
        raise node.fault(f"{node.label} takes a number such as 0, 12 or 0.05, not {quoted(node.text())}")
    return float(node.text().lstrip("$"))


def _cases(node: Node, shared: Fields, env: Mapping[str, str]) -> Iterator[Case]:
    own = node.fields(("name", "each", *_SHARED), "in a case")
    fields = {**shared, **own}
    for key in {"values", "params", "expect"} & shared.keys() & own.keys():
        fields[key] = replace(own[key], value=shared[key].mapping() | own[key].mapping())
    each = own["each"].mapping() if "each" in own else {}
    if not 0 < math.prod(len(choices.items()) for choices in each.values()) <= MOST_CASES:
        raise own["each"].fault(f'"each" must make from 1 to {MOST_CASES:,} cases')
    given = fields["values"].mapping() if "values" in fields else {}
    for name, value in (given | each).items():
        _require_free(name, value)
    case = _Loader(env, {"trial", "seed", "case", "run", *given, *each}).case(node, fields)
    for picked in product(*(choices.items() for choices in each.values())):
        values = {
            name: _plain(value) for name, value in (given | dict(zip(each, picked, strict=True))).items()
        }
        named = own.get("name") or fields.get("directive") or fields["playbook"]
        template = named.value if isinstance(named.value, str) else "case"
        used = roots(template)
        name = render(template, values) if used <= values.keys() else template
        if unnamed := [key for key in each if key not in used or name == template]:
            name += f" ({', '.join(render('${' + key + '}', values) for key in unnamed)})"
        yield replace(case, name=" ".join(name.split())[:300], values=values)


def _require_free(name: str, node: Node) -> None:
    if name in _BUILT_IN or not name.isidentifier():
        raise node.key_fault(
            f"{quoted(name)} cannot name a value. Use a word other than {', '.join(_BUILT_IN)}"
        )


def _plain(node: Node) -> JsonValue:
    if isinstance(node.value, dict):
        return {key: _plain(each) for key, each in node.value.items()}
    return [_plain(each) for each in node.value] if isinstance(node.value, list) else node.value


@dataclass
class _Loader:
    env: Mapping[str, str]
    known: set[str]
    """The names that have a value at this point of the case."""

    def case(self, node: Node, fields: Fields) -> Case:
        params = fields["params"].mapping() if "params" in fields else {}
        self.known |= params.keys()
        given: dict[str, Any] = {"setup": self._commands(fields.get("setup"), ("as",))}
        request: dict[str, JsonValue] = {}
        if params:
            request["params"] = self._checked(fields["params"])
        if "page_setup" in fields:
            given["page_setup"] = _script(fields["page_setup"])
        directive = fields.get("directive")
        if from_page := bool(directive and isinstance(directive.value, dict)):
            assert directive
            directive.fields(("from",), "in a directive", needs=("from",))["from"].word(("page_setup",))
            if "page_setup" not in fields or "scope" not in fields or "playbook" in fields:
                raise directive.fault("a directive from the page needs page_setup and scope, and no playbook")
        elif not (directive or "playbook" in fields):
            raise node.fault("a case needs a directive or a playbook")
        for key in fields.keys() & set(_TEMPLATED) - ({"directive"} if from_page else set()):
            request[key] = self._text(fields[key])
        request.update(_settings(fields))
        self.known |= {"params", "data"}
        given["teardown"] = self._commands(fields.get("teardown"), ())
        readers: dict[str, Any] = {
            "mode": lambda each: each.word(get_args(Mode)),
            "handoff": lambda each: each.word(get_args(HandoffRule)),
            "trials": Node.count,
            "remember": Node.flag,
            "expect": self._expect,
        }
        given |= {key: read(fields[key]) for key, read in readers.items() if key in fields}
        case = Case("", f"{node.path}:{node.line}", request, directive_from_page=from_page, **given)
        stated = fields["expect"].mapping() if "expect" in fields else {}
        if request.get("dry_run") and stated.keys().isdisjoint(("status", "error")):
            case = replace(case, expect=replace(case.expect, status=("previewed", "succeeded")))
        if case.handoff == "require" and case.mode != "hybrid":
            raise fields["handoff"].fault(f"the mode {case.mode} never hands off. Use the mode hybrid")
        return case

    def _text(self, node: Node, *, may_be_blank: bool = False) -> str:
        text = node.text(may_be_blank=may_be_blank)
        self._checked(node)
        return text

    def _checked(self, node: Node) -> JsonValue:
        if not isinstance(node.value, str):
            for each in node.value.values() if isinstance(node.value, dict) else node.value:
                self._checked(each)
            return _plain(node)
        try:
            used = names(node.value)
        except DeskhandError as error:
            raise node.fault(str(error)) from None
        for name in sorted(used):
            root, _, rest = name.partition(".")
            if root == "env" and rest not in self.env:
                raise node.fault(f"the variable {rest} is not set")
            if root != "env" and root not in self.known:
                raise node.fault(f"${{{name}}} has no value here.{suggest(root, sorted(self.known))}")
        return node.value

    def _commands(self, node: Node | None, options: tuple[str, ...]) -> tuple[Command, ...]:
        if node and (stray := _stray_word(node)):
            raise node.fault(
                f"a list here is several commands, and {quoted(stray)} is no program. "
                "For the words of one command, write {run: [...]}"
            )
        return tuple(self._command(each, options) for each in node.items()) if node else ()

    def _command(self, node: Node, options: tuple[str, ...]) -> Command:
        fields = {"run": node}
        if isinstance(node.value, dict):
            fields = node.fields(("run", "timeout", *options), "in a command", needs=("run",))
        run = fields["run"]
        if isinstance(run.value, list):
            words = [self._text(each, may_be_blank=True) for each in run.value]
        else:
            words = _words(run, self._text(run))
        if not words or any(not name.startswith("env.") for name in names(words[0])):
            raise run.fault("a command starts with its program, which no value but ${env.NAME} may name")
        prints = self._text(fields["prints"], may_be_blank=True) if "prints" in fields else None
        if store_as := fields["as"].text() if "as" in fields else None:
            _require_free(store_as, fields["as"])
            self.known.add(store_as)
        command = Command(tuple(words), prints, store_as)
        return replace(command, timeout=fields["timeout"].seconds()) if "timeout" in fields else command

    def _expect(self, node: Node) -> Expectations:
        fields = node.fields(_EXPECTS, "in expect")

        def each_of(key: str) -> list[Node]:
            return fields[key].items() if key in fields else []

        statuses = tuple(each.word(STATUSES) for each in each_of("status"))
        statuses = statuses or (("failed",) if "error" in fields else ("succeeded",))
        readers: dict[str, Any] = {
            "outcome": self._text,
            "error": lambda each: each.word([code.value for code in Code]),
            "verified": lambda each: str(each.flag()).lower(),
            "path": lambda each: each.word(get_args(RunPath)),
        }
        for each in (*each_of("text"), *each_of("no_text")):
            if any(name.partition(".")[0] == "data" for name in names(self._text(each))):
                raise each.fault("a text is fixed before the run, so it cannot use ${data}")
        data = fields["data"].mapping() if "data" in fields else {}
        return Expectations(
            status=() if "any" in statuses else statuses,
            fields={key: read(fields[key]) for key, read in readers.items() if key in fields},
            data={name: self._checked(value) for name, value in data.items()},
            url=self._text(fields["url"]) if "url" in fields else None,
            text=tuple(map(self._text, each_of("text"))),
            no_text=tuple(map(self._text, each_of("no_text"))),
            scripts=tuple(map(self._script_check, each_of("script"))),
            commands=self._commands(fields.get("command"), ("prints",)),
            limits={
                key: fields[key].seconds() if key == "max_time" else _amount(fields[key])
                for key in LIMITS
                if key in fields
            },
        )

    def _script_check(self, node: Node) -> ScriptCheck:
        if not isinstance(node.value, dict):
            return ScriptCheck(_script(node))
        fields = node.fields(("run", "returns"), "in a script", needs=("run", "returns"))
        return ScriptCheck(_script(fields["run"]), self._checked(fields["returns"]))


def _settings(fields: Fields) -> Iterator[tuple[str, JsonValue]]:
    for key, node in fields.items():
        name, value = _SETTINGS.get(key), _plain(node) if key in _SETTINGS else None
        if key == "timeout":
            name, value = "timeout_seconds", node.seconds()
        elif key in ("dry_run", "recording"):
            name, value = key, node.flag()
        if name:
            try:
                yield name, getattr(RunRequest.parse({name: value}), name)
            except DeskhandError as error:
                raise node.fault(str(error).replace(f"Bad input. {name}", key)) from None


def _script(node: Node) -> str:
    if len(source := node.text()) > LONGEST_SCRIPT:
        raise node.fault(f"the script is longer than {LONGEST_SCRIPT:,} characters")
    return source


def _stray_word(node: Node) -> str | None:
    """Detects one command written as a list, such as `[test, -f, x]`, and returns its non-program word."""
    lines = [each.value.split() for each in node.items() if isinstance(each.value, str)]
    if len(lines) < max(len(node.items()), 2) or len(lines[0]) != 1 or not all(lines):
        return None
    programs = (words[0].strip("'\"") for words in lines[1:] if "${env." not in words[0])
    folder = Path(node.path).absolute().parent
    return next((each for each in programs if not shutil.which(folder / each if "/" in each else each)), None)


def _words(node: Node, line: str) -> list[str]:
    """Splits a command line before values are inserted, so that no value can add an argument."""
    if found := _OPERATORS.search(re.sub(r"\"(?:\\.|[^\"\\])*\"|'[^']*'|\\.", "", line)):
        raise node.fault(f"a command runs with no shell, so {found[0]} would be plain text. Use sh -c '...'")
    try:
        return shlex.split(line)
    except ValueError as error:
        raise node.fault(f"the command cannot be split into words: {str(error).lower()}") from None
