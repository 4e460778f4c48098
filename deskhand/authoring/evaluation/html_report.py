"""Renders an evaluation report as one HTML page, which loads nothing and runs no script."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from deskhand.authoring.evaluation import figures
from deskhand.authoring.evaluation.comparing import ScoredReport
from deskhand.authoring.evaluation.markup import tag
from deskhand.authoring.evaluation.report import Figures, Rate, Trial
from deskhand.core.results import RunPath

_VERDICTS = ("passed", "failed", "false success", "error")
_PATHS: tuple[RunPath | None, ...] = ("playbook", "healed", "handoff", "agent", None)
_BINS = 20
_MOST_FAILURES = 500


def page(report: ScoredReport) -> str:
    statistics = report.summary
    about = [f"{report.started_at:%Y-%m-%d %H:%M %Z}", f"{len(report.trials)} trials", f"seed {report.seed}"]
    met = f"It meets the threshold of {figures.percent(report.threshold)}."
    tiles = (
        tag("div", tag("dt", name), tag("dd", value), tag("dd", note, class_="note"))
        for name, value, note in figures.headlines(statistics)
    )
    plots = (
        _figure("Trials by path", _paths(report.trials)),
        _figure("Runs by time", _times([trial for trial in report.trials if trial.run_id], statistics)),
    )
    body = tag(
        "main",
        tag("h1", report.suite),
        tag("p", " · ".join([*about, *report.models]), class_="note"),
        tag(
            "p",
            " ".join(report.shortfalls) or met,
            class_="verdict short" if report.shortfalls else "verdict",
        ),
        tag("dl", *tiles),
        *_comparison(report),
        tag("div", *plots, class_="plots"),
        tag("ul", *(tag("li", each, class_=_style(each)) for each in _VERDICTS), class_="legend"),
        *_cases(report),
        *_failures([trial for trial in report.trials if not trial.passed]),
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; style-src 'unsafe-inline'",
        ),
        tag("title", f"{report.suite}: evaluation"),
        tag("style", files(__package__).joinpath("page.css").read_text("utf-8")),
    )
    root = tag("html", head, tag("body", body), lang="en")
    return f"<!doctype html>\n{tostring(root, 'unicode', method='html')}\n"


def _style(verdict: str) -> str:
    return verdict.replace(" ", "-")


def _table(columns: Sequence[str], rows: Iterable[Sequence[Element | str]], style: str) -> Element:
    head = tag("thead", tag("tr", *(tag("th", each) for each in columns)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=style), class_="wide")


def _comparison(report: ScoredReport) -> Iterator[Element]:
    if comparison := report.comparison:
        yield tag("h2", "Against the baseline")
        table = _table(("", "Before", "Now"), figures.compared_rows(comparison), "figures")
        lines = tag("ul", *(tag("li", line) for line in figures.compared_lines(comparison)))
        yield tag("div", table, lines, class_="plots")


def _cases(report: ScoredReport) -> Iterator[Element]:
    yield tag("h2", "Cases")
    columns, rows = figures.CASE_COLUMNS, list[Sequence[Element | str]]()
    for name, statistics in sorted(report.cases.items(), key=lambda case: case[1].passed.rate or 0):
        row = figures.case_row(name, statistics)
        rows.append([*row[:2], _interval(statistics.passed, report.threshold), *row[2:]])
    yield _table((*columns[:2], "Rate and threshold", *columns[2:]), rows, "figures")


def _failures(trials: Sequence[Trial]) -> Iterator[Element]:
    if trials:
        yield tag("h2", "Trials that did not pass")
        rows = (
            (
                f"{trial.case} [{trial.number}]",
                tag("b", trial.verdict, class_=_style(trial.verdict)),
                trial.reasons,
                tag("code", trial.run_id or "no run"),
            )
            for trial in sorted(trials, key=lambda trial: not trial.false_success)[:_MOST_FAILURES]
        )
        yield _table(("Trial", "Verdict", "Why", "Run"), rows, "reasons")
    if len(trials) > _MOST_FAILURES:
        yield tag("p", f"The JSON report has {len(trials) - _MOST_FAILURES:,} more.", class_="note")


def _figure(title: str, parts: Iterable[Element]) -> Element:
    plot = tag("svg", *parts, viewBox="0 0 480 190", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), plot)


def _bar(x: float, y: float, width: float, height: float, verdict: str, count: int) -> Element:
    box = {"x": x, "y": y, "width": width, "height": height}
    sizes = {name: f"{value:.1f}" for name, value in box.items()}
    return tag("rect", tag("title", f"{count} {verdict}"), **sizes, class_=_style(verdict))


def _paths(trials: Sequence[Trial]) -> Iterator[Element]:
    counts, totals = Counter((t.path, t.verdict) for t in trials), Counter(t.path for t in trials)
    for row, path in enumerate(_PATHS):
        x, y = 80.0, 12 + 34 * row
        yield tag("text", path or "no run", x=72, y=y + 15, text_anchor="end")
        for verdict in _VERDICTS:
            if count := counts[path, verdict]:
                yield _bar(x, y, width := 350 * count / max(totals.values()), 22, verdict, count)
                x += width
        yield tag("text", str(totals[path]), x=f"{x + 6:.1f}", y=y + 15)


def _times(trials: Sequence[Trial], statistics: Figures) -> Iterator[Element]:
    longest = max((trial.duration_ms for trial in trials), default=0) + 1
    scale = 10 ** math.floor(math.log10(longest))
    end = next(step * scale for step in (1.2, 1.6, 2, 3, 4, 6, 8, 10) if step * scale >= longest)
    counts = Counter((int(trial.duration_ms * _BINS / end), trial.verdict) for trial in trials)
    tallest = max(sum(counts[at, verdict] for verdict in _VERDICTS) for at in range(_BINS)) or 1
    for at in range(_BINS):
        y = 165.0
        for verdict in _VERDICTS:
            if count := counts[at, verdict]:
                y -= (height := 130 * count / tallest)
                yield _bar(41 + 21 * at, y, 19, height, verdict, count)
    yield tag("line", x1=40, x2=460, y1=165, y2=165, class_="axis")
    yield from (tag("text", str(n), x=32, y=y, text_anchor="end") for n, y in ((0, 168), (tallest, 40)))
    for tick in range(5):
        yield tag("text", f"{end * tick / 4000:g} s", x=40 + 105 * tick, y=182, text_anchor="middle")
    for name, value, top in (("p50", statistics.p50_ms, 14), ("p95", statistics.p95_ms, 28)):
        if value is not None:
            x = f"{40 + 420 * value / end:.1f}"
            yield tag("line", x1=x, x2=x, y1=top + 3, y2=165, class_="mark")
            yield tag("text", name, x=x, y=top, text_anchor="middle")


def _interval(rate: Rate, threshold: float) -> Element:
    low, middle, high, bar = (
        f"{6 + 148 * (x or 0):.1f}" for x in (rate.low, rate.rate, rate.high, threshold)
    )
    style = "passed" if (rate.rate or 0) >= threshold else "failed"
    return tag(
        "svg",
        tag("line", x1=6, x2=154, y1=8, y2=8, class_="axis"),
        tag("line", x1=low, x2=high, y1=8, y2=8, class_=f"span {style}"),
        tag("line", x1=bar, x2=bar, y1=0, y2=16, class_="mark"),
        tag("circle", cx=middle, cy=8, r=4.5, class_=style),
        width=160,
        height=16,
        role="img",
        aria_label=figures.percent(rate.rate),
    )
