"""Compares an evaluation report with a baseline, and checks it against the suite's thresholds."""

import math
from collections.abc import Sequence
from typing import Literal

from deskhand.authoring.evaluation.report import Figures, Rate, SuiteReport, wilson
from deskhand.core.base_model import Model

_ROUNDING = 1e-9


class CaseChange(Model):
    case: str
    before: Rate
    after: Rate


class Comparison(Model):
    """A comparison over the cases in both reports, so that a new, easy case cannot look like progress."""

    before: Figures
    after: Figures
    change: float
    reweighted: bool = False
    """Whether the trial counts differ, so that `change` weights the cases as the new report does."""
    low: float
    high: float
    """Newcombe's interval for the change in the pass rate, at 95%."""
    verdict: Literal["better", "worse", "no clear change"]
    worse: tuple[CaseChange, ...]
    better: tuple[CaseChange, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def compare(old: SuiteReport, new: SuiteReport) -> Comparison:
    olds, news = old.cases, new.cases
    shifts = [CaseChange(case=n, before=olds[n].passed, after=news[n].passed) for n in news if n in olds]
    before = Figures.of([trial for trial in old.trials if trial.case in news])
    after = Figures.of([trial for trial in new.trials if trial.case in olds])
    was, was_below, was_above = _spread([(each.before, each.after.of) for each in shifts])
    now, now_below, now_above = _spread([(each.after, each.after.of) for each in shifts])
    low, high = now - was - math.hypot(now_below, was_above), now - was + math.hypot(now_above, was_below)
    return Comparison(
        before=before,
        after=after,
        change=now - was,
        reweighted=any(s.before.of * after.passed.of != s.after.of * before.passed.of for s in shifts),
        low=low,
        high=high,
        verdict="better" if low > 0 else "worse" if high < 0 else "no clear change",
        worse=tuple(each for each in shifts if (each.after.rate or 0) < (each.before.rate or 0)),
        better=tuple(each for each in shifts if (each.after.rate or 0) > (each.before.rate or 0)),
        added=tuple(name for name in news if name not in olds),
        removed=tuple(name for name in olds if name not in news),
    )


def _spread(cases: Sequence[tuple[Rate, int]]) -> tuple[float, float, float]:
    """The pass rate with each case at its weight, and how far its interval reaches down and up."""
    whole = sum(weight for _, weight in cases)
    rate = sum(passed.count * weight / passed.of for passed, weight in cases) / whole
    # Kish's effective size: trials of unequal weight tell less than their number.
    low, high = wilson(rate, whole**2 / sum(weight**2 / passed.of for passed, weight in cases))
    return rate, rate - low, high - rate


class ScoredReport(SuiteReport):
    """A report with its comparison and shortfalls, as printed. Its JSON loads as a `SuiteReport`."""

    comparison: Comparison | None = None
    shortfalls: tuple[str, ...] = ()
    """The reasons why the command exits with 1."""


def scored(
    report: SuiteReport, baseline: SuiteReport | None = None, max_drop: float | None = None
) -> ScoredReport:
    figures, shortfalls = report.summary, []
    comparison = compare(baseline, report) if baseline and baseline.cases.keys() & report.cases else None
    if len(report.trials) < report.planned:
        shortfalls.append(f"Only {len(report.trials)} of {report.planned} trials were run.")
    if (rate := figures.passed.rate or 0) < report.threshold - _ROUNDING:
        shortfalls.append(f"The pass rate of {rate:.1%} is below the threshold of {report.threshold:.1%}.")
    if (most := report.max_false_successes) is not None and figures.false_successes > most:
        shortfalls.append(f"There are {figures.false_successes} false success(es), and the limit is {most}.")
    if comparison and max_drop is not None and -comparison.change > max_drop + _ROUNDING:
        fell = f"The pass rate fell by {-comparison.change * 100:.1f} points"
        shortfalls.append(f"{fell}, and the limit is {max_drop * 100:g}.")
    return ScoredReport(**dict(report), comparison=comparison, shortfalls=tuple(shortfalls))
