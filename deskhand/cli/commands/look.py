"""`deskhand look`: prints a page for an author, or as the agent would see it."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deskhand.cli.options import given_secrets

if TYPE_CHECKING:
    from deskhand.core.results import Result
    from deskhand.core.settings import Settings
    from deskhand.playbooks.site import Site
    from deskhand.runs.jobs import RunRequest


def look(
    url: Annotated[
        str, Argument(metavar="URL", help="The page. With --site, a path will do.", show_default=False)
    ],
    site: Annotated[str | None, Option(metavar="NAME", help="The site to sign in to.")] = None,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Print the page map of an agent with this scope, such as interact."),
    ] = None,
    credentials: Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for the login.")] = None,
    whole: Annotated[
        bool, Option("--all", help="Do not cut long lists and tables short in the text.")
    ] = False,
) -> None:
    """Print a page's text, each control as a step, and the requests that were blocked. No write is sent."""
    import asyncio

    from deskhand.core.errors import DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.planning.plans import with_secrets
    from deskhand.playbooks.addresses import resolve
    from deskhand.playbooks.library.lookup import Library
    from deskhand.playbooks.playbook import Plan
    from deskhand.runs.jobs import RunRequest

    settings = Settings()
    library = Library(settings.playbooks, os.environ)
    url = resolve(library.site(site).url, url) if site and url.startswith("/") else url
    plan = Plan(site=library.plan(directive="(look)", site=site, start_url=url).site)
    if not scope:
        asyncio.run(_for_an_author(settings, plan.site, url, given_secrets(credentials), whole))
        return
    request = RunRequest.parse({"look": True, "start_url": url, "scope": scope, "plan": plan})
    request = with_secrets(request, settings, given_secrets(credentials), complete=not settings.uses_service)
    result = asyncio.run(_run(settings, request))
    if result.error:
        raise DeskhandError.of(result.error)
    print(result.data["map"])


async def _for_an_author(
    settings: "Settings", site: "Site", url: str, credentials: dict[str, str], whole: bool
) -> None:
    from deskhand.authoring.workbench.looking import look_at
    from deskhand.cli.logs import set_up_logging
    from deskhand.cli.workbench_terminal import ask_in_terminal, print_reply

    set_up_logging(quiet=True)
    print_reply(await look_at(settings, site, url, credentials, ask_in_terminal, whole=whole))


async def _run(settings: "Settings", request: "RunRequest") -> "Result":
    from deskhand.cli.following import follow
    from deskhand.cli.logs import set_up_logging
    from deskhand.runs.jobs import run_id_for
    from deskhand.workers.hosting import hosting

    def tell(result: "Result") -> None:
        if result.waiting:  # A login may ask for a code.
            print(f"{result.waiting.question} Reply with: deskhand answer {run_id} VALUE", file=sys.stderr)

    set_up_logging(quiet=True)
    run_id = run_id_for(request, None)
    async with hosting(settings) as host:
        queue = await host.queue_for(run_id)
        await host.work_on(queue)
        return await follow(host, await host.runs.start(run_id, request, queue), stops=True, tell=tell)
