"""`deskhand login`: saves a login that a person makes by hand, or clears saved and rejected ones."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deskhand.cli.options import InConsole, given_secrets

if TYPE_CHECKING:
    from deskhand.core.settings import Settings
    from deskhand.playbooks.site import Site


def login(
    name: Annotated[str, Argument(metavar="SITE", help="The site's name.", show_default=False)],
    retry: Annotated[bool, Option("--retry", help="Let runs try a rejected password again.")] = False,
    forget: Annotated[bool, Option("--forget", help="Delete the site's saved logins.")] = False,
    credentials: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="The secrets of the runs that will use the login.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=1, help="How long to wait for you.")] = 600,
    console: InConsole = False,
) -> None:
    """Sign in to a site by hand, and save the login for its runs."""
    import asyncio

    from deskhand.activities.logins.accounts import rejected_folder, saved_folder
    from deskhand.core.settings import Settings
    from deskhand.playbooks.library.lookup import Library

    settings = Settings()
    site = Library(settings.playbooks, os.environ).site(name)
    if retry:
        cleared = asyncio.run(_clear(settings, rejected_folder(site)))
        print("The next run tries the password again." if cleared else f"No password of {name} was rejected.")
    if forget:
        print(f"Dropped {asyncio.run(_clear(settings, saved_folder(site)))} saved login(s) of {name}.")
    if not (retry or forget):
        asyncio.run(_by_hand(settings, site, given_secrets(credentials), timeout, console))
        print(f"Saved the login of {name}.")


async def _clear(settings: "Settings", folder: str) -> int:
    from deskhand.storage.store import Store

    store = Store(settings)
    names = await store.names(folder)
    for name in names:
        await store.delete(f"{folder}/{name}")
    return len(names)


async def _by_hand(
    settings: "Settings", site: "Site", given: dict[str, str], seconds: float, console: bool
) -> None:
    from deskhand.activities.logins.accounts import Account
    from deskhand.browser.auth.manual_login import sign_in_by_hand
    from deskhand.cli.by_hand import workplace_for
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.playbooks.playbook import Plan
    from deskhand.playbooks.steps import Open
    from deskhand.playbooks.values import names, render, secret_names
    from deskhand.storage.secrets import Vault, missing_secrets
    from deskhand.storage.store import Store

    if not (site.login and site.login.signed_in_when):
        message = f'Add login.signed_in_when to the site "{site.name}": text that shows only once signed in.'
        raise DeskhandError(Code.INVALID_INPUT, message)
    vault, needed = Vault(settings), secret_names(Plan(site=site))
    secrets = vault.find_all(site.name, needed) | given
    if missing := needed - secrets.keys():  # The secrets say which account the login is saved for.
        raise missing_secrets(site.name, missing)
    account, say = Account(Store(settings), vault, site, secrets), partial(print, file=sys.stderr, flush=True)
    instruction = f'Sign in. The browser closes once it shows "{site.login.signed_in_when}".'
    workplace = workplace_for(settings, f"Sign in to {site.name}", instruction, say, console=console)
    first = next(iter(site.login.steps), None)
    start = render(first.url, {}) if isinstance(first, Open) and not names(first.url) else site.url
    if not workplace.offer:
        say(instruction)
    await account.save(await sign_in_by_hand(workplace, account.site_for_browser(), start, seconds))
