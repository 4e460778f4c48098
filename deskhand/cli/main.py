"""The `deskhand` command. Each subcommand imports what it needs when it is called, so that all start fast."""

import os
import sys

import typer

from deskhand.cli import (
    batch,
    check,
    deciding,
    doctor,
    inspecting,
    learn,
    login,
    look,
    mcp,
    record,
    running,
    schedule,
    serving,
    working,
)
from deskhand.cli.eval import evaluate

app = typer.Typer(
    help="Does the jobs that people do by hand in web dashboards with no API.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    running.run,
    batch.batch,
    inspecting.show,
    inspecting.runs,
    deciding.watch,
    deciding.stop,
    deciding.approve,
    deciding.deny,
    deciding.answer,
    deciding.resolve,
    check.check,
    record.record,
    learn.learn,
    login.login,
    look.look,
    serving.serve,
    serving.api,
    working.worker,
    mcp.mcp,
    doctor.doctor,
):
    app.command()(command)
app.command("eval")(evaluate)
app.add_typer(schedule.app, name="schedule")


def main() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    try:
        app(prog_name="deskhand")
    except Exception as error:
        if os.environ.get("DESKHAND_DEBUG"):
            raise
        from deskhand.cli.output import exit_with

        exit_with(error, as_json="--json" in sys.argv)
