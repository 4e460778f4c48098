"""The types of an evaluation suite, and the selection of its cases. Texts in a case are templates."""

import random
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted, suggest

Mode = Literal["playbook_only", "agent_only", "hybrid"]
HandoffRule = Literal["allow", "require", "forbid"]
MOST_TRIALS = 20_000


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    prints: str | None = None
    store_as: str | None = None
    timeout: float = 60


@dataclass(frozen=True)
class ScriptCheck:
    source: str
    returns: JsonValue = "true"


@dataclass(frozen=True)
class Expectations:
    status: tuple[str, ...] = ("succeeded",)
    """The accepted statuses. Empty if any status is accepted."""
    fields: dict[str, str] = field(default_factory=dict)
    """The expected fields of the result: `outcome`, `error`, `verified` and `path`."""
    data: dict[str, JsonValue] = field(default_factory=dict)
    url: str | None = None
    text: tuple[str, ...] = ()
    no_text: tuple[str, ...] = ()
    scripts: tuple[ScriptCheck, ...] = ()
    commands: tuple[Command, ...] = ()
    limits: dict[str, float] = field(default_factory=dict)

    @property
    def needs_page(self) -> bool:
        return bool(self.url or self.text or self.no_text or self.scripts)


@dataclass(frozen=True)
class Case:
    name: str
    place: str
    """The case's file and line."""
    request: dict[str, JsonValue]
    """Fields of the run's request."""
    values: dict[str, JsonValue] = field(default_factory=dict)
    mode: Mode = "hybrid"
    handoff: HandoffRule = "allow"
    trials: int = 1
    remember: bool = False
    setup: tuple[Command, ...] = ()
    teardown: tuple[Command, ...] = ()
    page_setup: str | None = None
    directive_from_page: bool = False
    expect: Expectations = Expectations()


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Path
    cases: tuple[Case, ...]
    playbooks: Path | None = None
    threshold: float = 1
    max_false_successes: int | None = None


@dataclass(frozen=True)
class CaseSelection:
    """Which cases to run, and what to change in them."""

    names: tuple[str, ...] = ()
    sample: int | None = None
    seed: int = 1
    shard: tuple[int, int] = (1, 1)
    trials: int | None = None
    mode: Mode | None = None
    request: dict[str, JsonValue] = field(default_factory=dict)


def chosen(suite: Suite, choice: CaseSelection) -> Suite:
    """Filters the cases by name, then samples, then shards. The cases keep the file's order."""

    def fits(case: Case, pattern: str) -> bool:
        return case.name == pattern or fnmatchcase(case.name, pattern)

    for pattern in choice.names:
        if not any(fits(case, pattern) for case in suite.cases):
            hint = suggest(pattern, [case.name for case in suite.cases])
            raise DeskhandError(Code.INVALID_INPUT, f"The suite has no case {quoted(pattern)}.{hint}")
    cases = [case for case in suite.cases if not choice.names or any(fits(case, n) for n in choice.names)]
    if choice.sample:
        if choice.sample > len(cases):
            raise DeskhandError(Code.INVALID_INPUT, f"--sample is more than the {len(cases)} case(s).")
        drawn = random.Random(choice.seed).sample(sorted(case.name for case in cases), choice.sample)
        cases = [case for case in cases if case.name in drawn]
    if not (cases := cases[choice.shard[0] - 1 :: choice.shard[1]]):
        raise DeskhandError(Code.INVALID_INPUT, "That shard has no case. Use fewer shards.")
    cases = [
        replace(
            case,
            trials=choice.trials or case.trials,
            mode=choice.mode or case.mode,
            request=case.request | choice.request,
        )
        for case in cases
    ]
    if sum(case.trials for case in cases) > MOST_TRIALS:
        raise DeskhandError(Code.INVALID_INPUT, f"That is over {MOST_TRIALS:,} trials. Run it in shards.")
    return replace(suite, cases=tuple(cases))
