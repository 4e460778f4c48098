"""Records a job that a person does in a browser window, and learns draft playbooks from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urljoin, urlsplit

from deskhand.activities.logins.accounts import Account
from deskhand.authoring.drafts import known_site
from deskhand.authoring.from_run import LearnedJob, learn_job
from deskhand.browser.live.workplace import Workplace
from deskhand.browser.recording.recorder import Recorder
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.addresses import fit, origin_of
from deskhand.playbooks.library.hosts import addresses_in
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from deskhand.playbooks.values import names, render, secret_names
from deskhand.runs.learning.compiler import Demonstration
from deskhand.storage.secrets import Vault
from deskhand.storage.store import Store


@dataclass(frozen=True)
class RecordingSite:
    """The site and start URL of a recording. `is_new` means that the site has no `site.yaml`."""

    site: Site
    start_url: str | None
    is_new: bool


def recording_site_for(
    settings: Settings, directive: str, name: str | None, start_url: str | None, origins: Sequence[str]
) -> RecordingSite:
    """Resolves the command's options to a known site or a new one."""
    start = start_url or next(iter(addresses_in(directive, [])), None)
    site = known_site(settings, name) if name else None
    start = urljoin(site.url, start) if site and start and start.startswith("/") else start
    if bad := [each for each in (*filter(None, [start]), *origins) if not origin_of(each)]:
        raise DeskhandError(Code.INVALID_INPUT, f'"{bad[0]}" must begin with http:// or https://.')
    if not name:
        library = Library(settings.playbooks, os.environ)
        if start or len(library.sites()) == 1:
            found = library.plan(directive="(record)", start_url=start).site
            site, name = known_site(settings, found.name), found.name
    if site and start and not fit(site, start):
        message = (
            f'The site "{site.name}" is at {site.url}, not {origin_of(start)}. Give --site another name.'
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    if site and (unlisted := {*map(origin_of, origins)} - {*site.origins, origin_of(site.url)}):
        raise DeskhandError(
            Code.INVALID_INPUT, f"Add {unlisted.pop()} to origins in the site.yaml of {site.name}."
        )
    if site:
        return RecordingSite(site, start, is_new=False)
    if not start:
        message = (
            "Say where the job begins, with --start-url, or with --site for a site that has a site.yaml."
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    listed = tuple(filter(None, map(origin_of, origins)))
    site = Site(name=name or urlsplit(start).hostname or "", url=origin_of(start) or "", origins=listed)
    return RecordingSite(site, start, is_new=True)


def _account(settings: Settings, site: Site, given: Mapping[str, str]) -> Account | None:
    """The site's account, or None if a secret that identifies the login is missing."""
    vault, needed = Vault(settings), secret_names(Plan(site=site))
    secrets = vault.find_all(site.name, needed) | dict(given)
    return None if needed - secrets.keys() else Account(Store(settings), vault, site, secrets)


async def record_job(
    settings: Settings,
    recording_site: RecordingSite,
    recorder: Recorder,
    params: Mapping[str, str],
    credentials: Mapping[str, str],
    seconds: float,
    workplace: Workplace,
) -> tuple[LearnedJob, dict[str, str]]:
    """Records and learns the job. Also returns the typed secrets, which only the dry run receives."""
    site = recording_site.site
    account = _account(settings, site, credentials)
    saved = await account.saved() if account and site.login else None
    recorder.site = account.site_for_browser() if account else site
    first = next(iter(site.login.steps), None) if site.login else None
    login_url = render(first.url, {}) if isinstance(first, Open) and not names(first.url) else site.url
    recording = await recorder.record(
        workplace, recording_site.start_url or (saved.home if saved else login_url), saved, seconds
    )
    demo = Demonstration(recording.trail, site, datetime.now(UTC), recorder.directive, params)
    learned_job = learn_job(demo, is_new=recording_site.is_new)
    typed = {**learned_job.typed, **recording.passwords}
    held = Vault(settings).find_all(site.name, typed) if not recording_site.is_new else {}
    secrets = {name: text for name, text in typed.items() if name not in held} | dict(credentials)
    # With the saved login, the dry run needs no second sign-in or one-time code.
    if (
        recording.login
        and recording_site.is_new
        and (account := _account(settings, learned_job.site, secrets))
    ):
        await account.save(recording.login)
    return learned_job, secrets
