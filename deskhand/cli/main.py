"""Builds the `deskhand` Typer application from the subcommands, and reports their errors."""

import os
import sys
from typing import Annotated

import typer

from deskhand.cli.commands import (
    batch,
    check,
    decide,
    doctor,
    init,
    learn,
    login,
    look,
    mcp,
    record,
    rules,
    run,
    schedule,
    serve,
    show,
    worker,
)
from deskhand.cli.commands.eval import evaluate
from deskhand.cli.commands.workbench import try_steps
from deskhand.cli.help import use_plain_help

_NAMES = {"evaluate": "eval", "try_steps": "try"}

app = typer.Typer(
    help="Does the jobs that people do by hand in web dashboards with no API.",
    epilog="Begin with `deskhand doctor`, and then `deskhand init URL` for a new site. "
    "Playbooks are read from ./playbooks, or from DESKHAND_PLAYBOOKS.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    batch.batch,
    show.show,
    show.runs,
    decide.watch,
    decide.stop,
    decide.approve,
    decide.deny,
    decide.answer,
    decide.resolve,
    check.check,
    init.init,
    try_steps,
    rules.rules,
    record.record,
    learn.learn,
    login.login,
    look.look,
    serve.serve,
    serve.api,
    worker.worker,
    mcp.mcp,
    doctor.doctor,
    evaluate,
):
    # Typer would cut a first sentence off at the end of its line.
    summary = " ".join((command.__doc__ or "").split()).partition(". ")[0].removesuffix(".") + "."
    app.command(_NAMES.get(command.__name__, command.__name__), short_help=summary)(command)
app.add_typer(schedule.app, name="schedule")
use_plain_help(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"deskhand {version('deskhand')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def main() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    # Pydantic's search for plugins reads every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        app(prog_name="deskhand")
    except Exception as error:
        if os.environ.get("DESKHAND_DEBUG"):
            raise
        from deskhand.cli.output import exit_with

        exit_with(error, as_json="--json" in sys.argv)
