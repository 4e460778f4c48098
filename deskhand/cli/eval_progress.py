"""Runs an evaluation suite for `deskhand eval`, and prints and saves its report."""

import asyncio
import json
import os
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.table import Table

from deskhand.authoring.evaluation import figures
from deskhand.authoring.evaluation.comparing import ScoredReport, scored
from deskhand.authoring.evaluation.html_report import page
from deskhand.authoring.evaluation.junit import junit
from deskhand.authoring.evaluation.loading import load_suite, share
from deskhand.authoring.evaluation.report import SuiteReport, Trial
from deskhand.authoring.evaluation.requests import Planner
from deskhand.authoring.evaluation.suite import CaseSelection, Suite, chosen
from deskhand.cli.output import err, out, plain
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings

_SAVE_EVERY_SECONDS = 10
_MOST_FAILURES = 30
_WIDEST = 400
_STYLES = {"passed": "green", "failed": "red", "false success": "bold red", "error": "yellow"}


def share_in(option: str, text: str | None) -> float | None:
    try:
        return None if text is None else share(text)
    except ValueError as error:
        raise DeskhandError(Code.INVALID_INPUT, f"{option} {error}.") from None


def shard_in(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise DeskhandError(Code.INVALID_INPUT, "--shard takes I/N with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


@dataclass(frozen=True)
class ReportOptions:
    """The thresholds that a report must meet, and the files that it is written to."""

    threshold: float | None
    max_false_successes: int | None
    baseline: SuiteReport | None
    max_drop: float | None
    out: Path | None
    junit: Path | None
    html: Path | None

    def prepare(self, cases: Collection[str]) -> None:
        """Check the baseline and the output folders now, so that they cannot fail after the last trial."""
        if self.baseline and self.baseline.cases.keys().isdisjoint(cases):
            raise DeskhandError(Code.INVALID_INPUT, "The baseline has none of these cases to compare with.")
        for folder in filter(None, [self.out, *(file.parent for file in (self.junit, self.html) if file)]):
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise DeskhandError(Code.INVALID_INPUT, f"Cannot write in {folder}.")

    def save(self, report: SuiteReport) -> ScoredReport:
        limits = {"threshold": self.threshold, "max_false_successes": self.max_false_successes}
        report = report.model_copy(update={name: each for name, each in limits.items() if each is not None})
        final = scored(report, self.baseline, self.max_drop)
        for name, own, text in (
            ("report.json", None, _json),
            ("junit.xml", self.junit, junit),
            ("report.html", self.html, page),
        ):
            for path in filter(None, [self.out and self.out / name, own]):
                path.write_text(text(final), "utf-8")
        return final

    def deliver(self, report: SuiteReport, *, as_json: bool) -> int:
        """Save and print the report, and return the exit code."""
        final = self.save(report)
        if as_json:
            print(_json(final), end="")
        else:
            _print(final)
        for shortfall in final.shortfalls:
            err.print(plain(shortfall, "red"))
        if shown := self.html or (self.out and self.out / "report.html"):
            err.print(plain(f"Report: {shown}", "dim"))
        return int(bool(final.shortfalls))


def run_suite(
    path: Path,
    choice: CaseSelection,
    credentials: dict[str, str],
    parallel: int,
    report_options: ReportOptions,
) -> SuiteReport:
    from deskhand.core.programs import find_browser
    from deskhand.workers.embedded import is_served

    suite, settings = chosen(load_suite(path, os.environ), choice), Settings()
    if suite.playbooks:
        settings = settings.model_copy(update={"playbooks": suite.playbooks})
    is_only_worker = not (settings.uses_service or is_served(settings))
    planner = Planner(settings, dict(os.environ), choice.seed, credentials, needs_model=is_only_worker)
    for case in suite.cases:
        planner.validate(case)
    if is_only_worker and not settings.browser_url:
        find_browser(settings)
    report_options.prepare([case.name for case in suite.cases])
    return asyncio.run(_run(suite, planner, min(parallel, len(suite.cases)), report_options))


async def _run(suite: Suite, planner: Planner, parallel: int, report_options: ReportOptions) -> SuiteReport:
    from deskhand.authoring.evaluation.trials import Evaluation
    from deskhand.cli.following import on_interrupt
    from deskhand.cli.logs import set_up_logging
    from deskhand.workers.hosting import hosting

    began, saved, explained = datetime.now(UTC), 0.0, set[str]()

    def report() -> SuiteReport:
        return SuiteReport(
            suite=suite.name,
            started_at=began,
            seed=planner.seed,
            models=tuple(planner.models),
            planned=sum(case.trials for case in suite.cases),
            threshold=suite.threshold,
            max_false_successes=suite.max_false_successes,
            trials=evaluation.trials,
        )

    def on_trial(trial: Trial) -> None:
        nonlocal saved
        now = report()
        line = f"{len(now.trials)}/{now.planned}  {trial.case} [{trial.number}]: {trial.verdict}"
        err.print(plain(f"{line}  {figures.seconds(trial.duration_ms)}", _STYLES[trial.verdict]))
        if time.monotonic() - saved > _SAVE_EVERY_SECONDS:  # A suite that is killed keeps what it has found.
            report_options.save(now)
            saved = time.monotonic()

    def explain(update: Result) -> None:
        if (
            update.status == "queued"
            and "free browser" not in update.summary
            and update.summary not in {"", *explained}
        ):
            explained.add(update.summary)
            err.print(plain(update.summary, "yellow"))

    set_up_logging(quiet=True)
    async with hosting(planner.settings) as host:
        queue = await host.queue_for(f"eval-{os.getpid()}-{began.timestamp()}")
        await host.work_on(queue, slots=parallel)
        evaluation = Evaluation(suite, planner, host.runs, queue, on_trial, explain)
        on_interrupt(evaluation.stop)
        await evaluation.run(parallel)
    return report()


def _json(report: ScoredReport) -> str:
    return json.dumps(report.model_dump(mode="json"), indent=2) + "\n"


def _table(columns: Collection[str], rows: Collection[tuple[str, ...]], *, numbers: bool = True) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(columns))
    for at, name in enumerate(columns):
        table.add_column(name, justify="right" if at and numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print()
    Console(width=None if out.is_terminal else _WIDEST, highlight=False).print(table)


def _print(report: ScoredReport) -> None:
    _table(figures.CASE_COLUMNS, [figures.case_row(*case) for case in report.cases.items()])
    failed = sorted((t for t in report.trials if not t.passed), key=lambda trial: not trial.false_success)
    for trial in failed[:_MOST_FAILURES]:
        run = f"  (deskhand show {trial.run_id})" * bool(trial.run_id)
        out.print(plain(f"\n{trial.case} [{trial.number}]: {trial.verdict}{run}", _STYLES[trial.verdict]))
        out.print(plain("  " + trial.reasons.replace("\n", "\n  ")))
    if len(failed) > _MOST_FAILURES:
        out.print(f"\n{len(failed) - _MOST_FAILURES:,} more did not pass. --json lists them all.")
    _table(("", "", ""), figures.headlines(report.summary), numbers=False)
    if report.comparison:
        _table(("Against the baseline", "Before", "Now"), figures.compared_rows(report.comparison))
        out.print(plain("\n".join(figures.compared_lines(report.comparison))))
