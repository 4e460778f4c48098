"""Options that several commands share, and the parsers of their values."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.", show_default=False)]
InConsole = Annotated[
    bool,
    typer.Option("--console", help="Show the browser in the console. This is the default with no display."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document; progress goes to stderr.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and leave the run going.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Copy the run's files here.", file_okay=False)]

LARGEST_JSON = 1024 * 1024


def json_object(option: str, given: str | None, *, typed: bool = False) -> dict[str, Any]:
    """Parse an option given as `{"a": 1}` or `@file`.

    Numbers stay text unless `typed`. An error never quotes the value, which may be a secret.
    """
    from deskhand.core.errors import Code, DeskhandError

    if given is None:
        return {}
    try:
        text = Path(given[1:]).expanduser().read_bytes() if given.startswith("@") else given
        if len(text) > LARGEST_JSON:
            raise DeskhandError(Code.INVALID_INPUT, f"{option} is larger than the limit of 1 MiB.")
        value = json.loads(text) if typed else json.loads(text, parse_float=str, parse_int=str)
    except OSError as error:
        raise DeskhandError(
            Code.INVALID_INPUT, f"{option}: cannot read {given[1:]}: {error.strerror}."
        ) from None
    except json.JSONDecodeError as error:
        message = f"{option} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        raise DeskhandError(Code.INVALID_INPUT, message) from None
    except (UnicodeError, RecursionError):
        raise DeskhandError(Code.INVALID_INPUT, f"{option} is not JSON text of a usual depth.") from None
    if not isinstance(value, dict):
        raise DeskhandError(
            Code.INVALID_INPUT, f'{option} must be a JSON object, such as {{"name": "value"}}.'
        )
    return value


def given_secrets(credentials: str | None) -> dict[str, str]:
    """Parse `--credentials`."""
    from deskhand.core.errors import Code, DeskhandError

    secrets = json_object("--credentials", credentials)
    if bad := [name for name, value in secrets.items() if not isinstance(value, str)]:
        raise DeskhandError(Code.INVALID_INPUT, f'--credentials: "{bad[0]}" must be a text.')
    return secrets


def pairs(given: list[str]) -> dict[str, str]:
    """Parse the values of `--param KEY=VALUE`."""
    from deskhand.core.errors import Code, DeskhandError

    found: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise DeskhandError(Code.INVALID_INPUT, f'--param takes KEY=VALUE, not "{pair}".')
        if found.setdefault(name, value) != value:
            raise DeskhandError(Code.INVALID_INPUT, f"--param {name} is given twice, with different values.")
    return found
