"""The help of every command is in plain words."""

import re
from enum import Enum
from pathlib import Path
from typing import Annotated

import pytest
from typer import Option, Typer
from typer.main import get_command
from typer.testing import CliRunner

from deskhand.cli.help import use_plain_help
from deskhand.cli.main import app

# A JSON example and a template also have braces, but no bare name in them.
NOTATION = re.compile(r"<[^>]*>|[<>]=|(?<!\$)\{[\w .|]+\}|\[(default|required)")


def paths(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from paths(each, (*path, name))


def help_lines(app, *path):
    shown = CliRunner().invoke(app, [*path, "--help"], prog_name="deskhand", terminal_width=200)
    assert shown.exit_code == 0, shown.output
    return [" ".join(line.split()) for line in shown.output.splitlines() if line]


@pytest.mark.parametrize("path", list(paths(get_command(app))), ids=" ".join)
def test_no_help_shows_the_notation_of_types(path):
    assert [line for line in help_lines(app, *path) if NOTATION.search(line)] == []


def test_a_usage_error_has_the_plain_usage_line():
    shown = CliRunner().invoke(app, ["schedule", "add"], prog_name="deskhand")
    assert "Usage: deskhand schedule add [OPTIONS] --cron WHEN NAME [DIRECTIVE]..." in shown.output


class Format(Enum):
    CSV = "csv"
    XLSX = "xlsx"


def test_a_new_command_gets_plain_help_without_asking_for_it():
    root, group = Typer(add_completion=False, rich_markup_mode=None), Typer(rich_markup_mode=None)
    root.add_typer(group, name="sheets")

    @group.command()
    def export(
        sheet_files: list[Path],
        to: Annotated[str, Option()],
        page_size: Annotated[int, Option(min=1, max=50, help="Rows on a page.")] = 10,
        pause: Annotated[float | None, Option(gt=0, max=9)] = None,
        format: Format = Format.CSV,
        source: Annotated[Format | None, Option(help="Read csv or xlsx.")] = None,
        header: bool = True,
        secret: Annotated[str, Option(hidden=True)] = "",
    ): ...

    use_plain_help(root)
    assert help_lines(root, "sheets", "export") == [
        "Usage: deskhand sheets export [OPTIONS] --to TO SHEET_FILES...",
        "Arguments:",
        "SHEET_FILES",
        "Options:",
        "--to TO Required.",
        "--page-size PAGE_SIZE Rows on a page. From 1 to 50. By default, 10.",
        "--pause PAUSE More than 0 and at most 9.",
        "--format FORMAT One of csv, xlsx. By default, csv.",
        "--source SOURCE Read csv or xlsx.",
        "--header / --no-header On by default.",
        "--help Show this message and exit.",
    ]
