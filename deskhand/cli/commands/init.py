"""`deskhand init`: makes a site's folder from its address."""

from typing import Annotated

from typer import Argument, Option

from deskhand.cli.options import AsJson, given_secrets


def init(
    url: Annotated[
        str, Argument(metavar="URL", help="The site's address, or its login page.", show_default=False)
    ],
    site: Annotated[
        str | None, Option(metavar="NAME", help="The site's name. By default, the first part of its host.")
    ] = None,
    origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A further origin that the site uses. Repeatable.")
    ] = None,
    credentials: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="The username and password to try the login with.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a site's folder, try its login, and say what to do next."""
    import asyncio
    import sys

    from deskhand.authoring.new_site import make_site
    from deskhand.cli.logs import set_up_logging
    from deskhand.cli.output import out, plain
    from deskhand.cli.workbench_terminal import ask_in_terminal
    from deskhand.core.settings import Settings

    set_up_logging(quiet=True)
    ask = ask_in_terminal if sys.stdin.isatty() else None
    made = asyncio.run(make_site(Settings(), url, site, origin or [], given_secrets(credentials), ask))
    if as_json:
        print(made.model_dump_json(indent=2))
    else:
        out.print(plain("\n".join([f"Wrote {made.file}:\n", made.text, *made.notes])))
    sys.exit(int(made.login == "failed"))
