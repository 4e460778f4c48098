"""The models of an evaluation report: its trials, and the statistics computed from them."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, computed_field

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import RunPath, Status, Usage

LARGEST_REPORT = 100_000_000
_Z = 1.959964


class Failure(Model):
    """An expectation that a trial did not meet."""

    check: str
    message: str
    kind: Literal["run", "witness", "error"] = "run"
    """`run`: the result shows it. `witness`: an independent check disagrees. `error`: a check broke."""


class Trial(Model):
    """One run of one case, with its failures."""

    case: str
    number: int
    run_id: str | None = None
    """None where no run started."""
    status: Status | None = None
    error: str | None = None
    directive: str | None = None
    summary: str = ""
    playbook: str | None = None
    path: RunPath | None = None
    seeks_playbook: bool = True
    steps: int = 0
    duration_ms: int = Field(default=0, ge=0)
    usage: Usage = Usage()
    failures: tuple[Failure, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.failures

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_success(self) -> bool:
        return self.status == "succeeded" and any(each.kind == "witness" for each in self.failures)

    @property
    def is_error(self) -> bool:
        return bool(self.failures) and all(each.kind == "error" for each in self.failures)

    @property
    def verdict(self) -> str:
        if self.passed or self.false_success:
            return "passed" if self.passed else "false success"
        return "error" if self.is_error else "failed"

    @property
    def reasons(self) -> str:
        return "\n".join(f"{each.check}: {each.message}" for each in self.failures)


class Rate(Model):
    count: int
    of: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    """Wilson's interval, at 95%."""

    @classmethod
    def among(cls, flags: Sequence[bool]) -> Self:
        count, of = sum(flags), len(flags)
        if not of:
            return cls(count=0, of=0)
        low, high = wilson(count / of, of)
        return cls(count=count, of=of, rate=count / of, low=low, high=high)


def wilson(rate: float, trials: float) -> tuple[float, float]:
    middle = (rate * trials + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(trials * rate * (1 - rate) + _Z**2 / 4) / (trials + _Z**2)
    return middle - reach if rate else 0, middle + reach if rate < 1 else 1


class Figures(Model):
    """The statistics of a set of trials."""

    passed: Rate
    false_successes: int
    errors: int
    p50_ms: int | None
    p95_ms: int | None
    cost: float
    unpriced: bool
    """A model with no known price was called, so the cost is too low."""
    model_calls: int
    total_tokens: int
    playbook_hit: Rate
    handoff: Rate
    rescue: Rate

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        times = sorted(trial.duration_ms for trial in trials if trial.run_id)
        usage = sum((trial.usage for trial in trials), Usage())
        handed = [trial for trial in trials if trial.path == "handoff"]
        return cls(
            passed=Rate.among([trial.passed for trial in trials]),
            false_successes=sum(trial.false_success for trial in trials),
            errors=sum(trial.is_error for trial in trials),
            p50_ms=_percentile(times, 50),
            p95_ms=_percentile(times, 95),
            cost=usage.cost,
            unpriced=any(trial.usage.model_calls and not trial.usage.cost for trial in trials),
            model_calls=usage.model_calls,
            total_tokens=usage.total_tokens,
            playbook_hit=Rate.among([bool(t.playbook) for t in trials if t.status and t.seeks_playbook]),
            handoff=Rate.among([trial.path == "handoff" for trial in trials if trial.playbook]),
            rescue=Rate.among([t.status == "succeeded" and not t.false_success for t in handed]),
        )


def _percentile(ordered: Sequence[int], percent: int) -> int | None:
    """The nearest-rank percentile, which is always a time that some run took."""
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else None


class SuiteReport(Model):
    format: Literal[1] = 1
    suite: str
    started_at: datetime
    seed: int = 1
    models: tuple[str, ...] = ()
    planned: int
    """The number of trials in a complete run of the suite."""
    threshold: float = Field(default=1, ge=0, le=1)
    max_false_successes: int | None = None
    trials: tuple[Trial, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> Figures:
        return Figures.of(self.trials)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cases(self) -> dict[str, Figures]:
        return {name: Figures.of(trials) for name, trials in self.by_case().items()}

    def by_case(self) -> dict[str, list[Trial]]:
        cases: dict[str, list[Trial]] = {}
        for trial in self.trials:
            cases.setdefault(trial.case, []).append(trial)
        return cases


def read_report(path: Path) -> SuiteReport:
    if path.stat().st_size > LARGEST_REPORT:
        raise DeskhandError(Code.INVALID_INPUT, f"{path} is larger than the limit of 100 MB for a report.")
    try:
        return SuiteReport.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        message = f"{path} is not a report of `deskhand eval --json` ({place}: {fault['msg']})."
        raise DeskhandError(Code.INVALID_INPUT, message) from None


def merged(reports: Sequence[SuiteReport]) -> SuiteReport:
    """Merges the reports of a suite's shards, or of several runs of the suite."""
    first, trials = reports[0], tuple(trial for report in reports for trial in report.trials)
    if other := next((report for report in reports if report.suite != first.suite), None):
        raise DeskhandError(Code.INVALID_INPUT, f'"{first.suite}" and "{other.suite}" are different suites.')
    runs = [trial.run_id for trial in trials if trial.run_id]
    if len(set(runs)) < len(runs):
        raise DeskhandError(Code.INVALID_INPUT, "Two of the reports hold the same run. Give each once.")
    joined = {
        "trials": trials,
        "planned": sum(report.planned for report in reports),
        "models": tuple(dict.fromkeys(model for report in reports for model in report.models)),
        "started_at": min(report.started_at for report in reports),
    }
    return first.model_copy(update=joined)
