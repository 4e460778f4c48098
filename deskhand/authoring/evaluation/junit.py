"""Renders an evaluation report as JUnit XML, with a test case for each trial."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, indent, tostring

from deskhand.authoring.evaluation.comparing import ScoredReport
from deskhand.authoring.evaluation.figures import headlines
from deskhand.authoring.evaluation.markup import tag
from deskhand.authoring.evaluation.report import Trial


def junit(report: ScoredReport) -> str:
    figures, cases, unfinished = report.summary, report.by_case(), [*_unfinished(report)]
    counts = {
        "name": report.suite,
        "tests": figures.passed.of + len(unfinished),
        "failures": figures.passed.of - figures.passed.count - figures.errors,
        "errors": figures.errors + len(unfinished),
        "time": sum(trial.duration_ms for trial in report.trials) / 1000,
    }
    properties = (tag("property", name=name, value=value) for name, value, _ in headlines(figures))
    tests = (
        _test(report.suite, trial, name if len(trials) == 1 else f"{name} [{number}]")
        for name, trials in cases.items()
        for number, trial in enumerate(trials, 1)
    )
    began = f"{report.started_at:%Y-%m-%dT%H:%M:%S}"
    suite = tag(
        "testsuite", tag("properties", *properties), *tests, *unfinished, **counts, skipped=0, timestamp=began
    )
    indent(root := tag("testsuites", suite, **counts))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _unfinished(report: ScoredReport) -> Iterator[Element]:
    """Yields an error case if the suite was interrupted, so that a partial run does not pass."""
    if len(report.trials) < report.planned:
        error = tag("error", message=report.shortfalls[0], type="interrupted")
        yield tag("testcase", error, classname=report.suite, name="(the rest of the suite)", time=0)


def _test(suite: str, trial: Trial, name: str) -> Element:
    test = tag("testcase", classname=suite, name=name, time=trial.duration_ms / 1000)
    if not trial.passed:
        kind, message = "error" if trial.is_error else "failure", trial.reasons.partition("\n")[0]
        test.append(tag(kind, trial.reasons, message=message, type=trial.verdict))
    if trial.run_id:
        test.append(tag("system-out", f"Run {trial.run_id}: {trial.status}. {trial.summary}"))
    return test
