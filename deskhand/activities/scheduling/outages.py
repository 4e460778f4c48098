"""The view of a site's outage that all its runs share, kept in the store.

While a site has an entry, its runs take turns to try it. The first run that gets through removes the entry.
"""

import time
from contextlib import suppress

from temporalio import activity

from deskhand.activities.failures import final_errors
from deskhand.core.base_model import Model, digest
from deskhand.guardrails.origins import origin_of
from deskhand.playbooks.site import Site
from deskhand.runs.jobs import Job
from deskhand.storage.store import Store

SECONDS_BETWEEN_TRIES = 3
"""Over all of a site's runs. One try may take a few requests, as when a redirect leads to the error."""


class SiteDown(Model):
    cause: str
    not_before: float = 0
    """The Unix time that the site's Retry-After has named."""


class OutageReport(Model):
    name: str
    cause: str
    retry_after: float = 0


def outage_name(site: Site) -> str:
    return f"outage-{digest(site.name, origin_of(site.url))}"


def waiting_for(job: Job, cause: str) -> str:
    """What a run says while it waits."""
    minutes, site = job.request.outage_minutes, origin_of(job.plan.site.url)
    advice = "" if cause.startswith("HTTP") else " If the address is wrong, stop the run."
    return f"Waiting up to {minutes:g} min for {site}, which is unavailable: {cause}.{advice}"


class Outages:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def current(self, name: str) -> SiteDown | None:
        stored = await self._store.get(_key(name))
        with suppress(ValueError):  # A damaged note is replaced when a run next finds the site down.
            return SiteDown.model_validate_json(stored) if stored else None
        return None

    @activity.defn
    @final_errors
    async def site_is_down(self, report: OutageReport) -> None:
        known, asked = await self.current(report.name), time.time() + report.retry_after
        down = SiteDown(cause=report.cause, not_before=max(asked, known.not_before if known else 0))
        await self._store.put(_key(report.name), down.model_dump_json().encode())

    @activity.defn
    @final_errors
    async def site_is_up(self, name: str) -> None:
        await self._store.delete(_key(name))


def _key(name: str) -> str:
    return f"outages/{name}.json"
