"""`deskhand try`: a workbench session in the terminal."""

from typing import Annotated

from typer import Argument, Option

from deskhand.cli.options import given_secrets, pairs


def try_steps(
    playbook: Annotated[
        str | None,
        Argument(metavar="PLAYBOOK", help="A playbook to step through or change.", show_default=False),
    ] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="The site of a new playbook.")] = None,
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A param and its value. Repeatable.")
    ] = None,
    credentials: Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for the login.")] = None,
    idle: Annotated[
        float, Option(metavar="SECONDS", min=1, help="Close the browser after this long with no command.")
    ] = 1800,
    as_json: Annotated[bool, Option("--json", help="Print each reply as one line of JSON.")] = False,
) -> None:
    """Write or test a playbook on the live page, one step at a time. Writes are held until you send them.

    Reads steps and commands from a prompt, or from stdin. With stdin, it exits with 1 if any of them failed.
    """
    import sys

    from deskhand.authoring.workbench.session import Author, Workbench
    from deskhand.cli.logs import set_up_logging
    from deskhand.cli.workbench_terminal import Terminal, ask_in_terminal
    from deskhand.core.settings import Settings

    set_up_logging(quiet=True)
    terminal, params = Terminal(Settings(), as_json=as_json), pairs(param or [])
    author = Author(ask=ask_in_terminal, credentials=given_secrets(credentials), idle_seconds=idle)
    sys.exit(terminal.run(Workbench.on(Settings(), site, playbook, author), params))
