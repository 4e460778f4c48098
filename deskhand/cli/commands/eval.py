"""`deskhand eval`: runs a suite of test cases, or merges saved reports."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from deskhand.cli.options import AsJson


def evaluate(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE",
            help="A suite (.yaml) to run, or saved reports (.json) to merge.",
            exists=True,
            dir_okay=False,
        ),
    ],
    case: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only this case. * is a wildcard. Repeatable.")
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", min=1, help="Run only N cases, chosen at random by --seed.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The random seed, for --sample and ${seed}.")] = 1,
    shard: Annotated[
        str, Option(metavar="I/N", help="Split the cases into N parts, and run part I.")
    ] = "1/1",
    trials: Annotated[int | None, Option(metavar="N", min=1, help="How many times to run each case.")] = None,
    mode: Annotated[
        Literal["playbook_only", "agent_only", "hybrid"] | None,
        Option(metavar="NAME", help="What every case may use: playbook_only, agent_only or hybrid (both)."),
    ] = None,
    model: Annotated[str | None, Option(metavar="PROVIDER:NAME", help="The model for every case.")] = None,
    agent_mode: Annotated[
        Literal["dom", "code", "vision"] | None,
        Option(metavar="NAME", help="The agent's tools: dom, code or vision."),
    ] = None,
    credentials: Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for every run.")] = None,
    parallel: Annotated[int, Option(metavar="N", min=1, max=64, help="How many cases run at once.")] = 1,
    threshold: Annotated[
        str | None, Option(metavar="SHARE", help="Exit with 1 below this pass rate: 0.9 or 90%.")
    ] = None,
    max_false_successes: Annotated[
        int | None, Option(metavar="N", min=0, help="Exit with 1 if more than N runs wrongly report success.")
    ] = None,
    compare: Annotated[
        Path | None,
        Option(metavar="REPORT.json", exists=True, dir_okay=False, help="An earlier report to compare with."),
    ] = None,
    max_drop: Annotated[
        str | None,
        Option(metavar="SHARE", help="Exit with 1 if the pass rate falls by more than this from --compare."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Write report.json, junit.xml and report.html here."),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Write JUnit XML.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write the report as HTML.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a suite of cases, and report how well the jobs were done."""
    import sys

    from deskhand.authoring.evaluation.report import merged, read_report
    from deskhand.authoring.evaluation.suite import CaseSelection
    from deskhand.cli import eval_progress
    from deskhand.cli.options import given_secrets
    from deskhand.core.errors import Code, DeskhandError

    if max_drop and not compare:
        raise DeskhandError(Code.INVALID_INPUT, "--max-drop needs --compare.")
    report_options = eval_progress.ReportOptions(
        threshold=eval_progress.share_in("--threshold", threshold),
        max_false_successes=max_false_successes,
        baseline=read_report(compare) if compare else None,
        max_drop=eval_progress.share_in("--max-drop", max_drop),
        out=out,
        junit=junit,
        html=html,
    )
    request = {name: value for name, value in (("model", model), ("mode", agent_mode)) if value}
    choice = CaseSelection(
        tuple(case or ()), sample, seed, eval_progress.shard_in(shard), trials, mode, {**request}
    )
    if all(file.suffix.lower() == ".json" for file in files):
        if choice != CaseSelection():
            raise DeskhandError(
                Code.INVALID_INPUT, "A saved report runs nothing. Those options need a suite."
            )
        report = merged([read_report(file) for file in files])
        report_options.prepare(report.cases)
    elif len(files) == 1:
        secrets = given_secrets(credentials)
        report = eval_progress.run_suite(files[0], choice, secrets, parallel, report_options)
    else:
        raise DeskhandError(
            Code.INVALID_INPUT, "Give one suite, or only reports. For a baseline, use --compare."
        )
    sys.exit(report_options.deliver(report, as_json=as_json))
