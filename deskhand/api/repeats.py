"""Finds the recent runs that did the same job as a new one, so that a person can be warned first."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pydantic import JsonValue

from deskhand.api.service import Service
from deskhand.core.errors import DeskhandError
from deskhand.core.results import LIVE
from deskhand.planning.batches.sheet import Sheet
from deskhand.runs.jobs import RunRequest
from deskhand.storage import listing
from deskhand.storage.catalog import job_digest
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import Filter, RunRow
from deskhand.storage.listing import damaged_row

RECENT = timedelta(days=7)
_MOST_BATCHES = 200
_Key = TypeVar("_Key")


async def repeated_runs(
    api: Service, request: RunRequest, params: Mapping[_Key, Mapping[str, JsonValue]]
) -> dict[_Key, RunRow]:
    """For each set of params, the newest recent run of the request's job that wrote, or still may.

    For a row that a running batch has yet to start, that is the batch.
    """
    plan = request.plan
    assert plan
    playbook = plan.playbook.name if plan.playbook else None
    jobs = {
        key: job_digest(plan.site.name, playbook, request.directive, each) for key, each in params.items()
    }
    # A batch's row may start at any moment, so the batches are read before the runs.
    due = await _due_in_batches(api, plan.site.name, playbook) if playbook else {}
    found: dict[str, RunRow] = {}
    async for job, entries in api.catalog.with_jobs(
        Filter(since=datetime.now(UTC) - RECENT), {*jobs.values()}
    ):
        if job not in found:
            try:
                record = await api.store.record_in(entries[0].folder)
            except DamagedObject as damaged:
                found[job] = damaged_row(entries[0], damaged)
                continue
            if record and record.may_have_written and (row := await api.store.row_in(entries[0].folder)):
                found[job] = row
    return {key: row for key, job in jobs.items() if (row := found.get(job) or due.get(job))}


async def _due_in_batches(api: Service, site: str, playbook: str) -> dict[str, RunRow]:
    """The running batches of the playbook, by the digest of each job that they were started with."""
    wanted = Filter(frozenset(LIVE), playbook=playbook, since=datetime.now(UTC) - RECENT)
    running = await listing.page(
        api.store, wanted, _MOST_BATCHES, api.runs.refreshed, source=api.catalog.batches
    )

    def jobs_in(sheet: Sheet) -> list[str]:
        return [
            job_digest(site, playbook, None, line.params) for line in sheet.lines if line.turn is not None
        ]

    due: dict[str, RunRow] = {}
    for batch in (each for each in running.runs if not each.dry_run):
        with suppress(DeskhandError):  # A batch that an older release began has stored no sheet.
            due |= dict.fromkeys(await asyncio.to_thread(jobs_in, await api.sheets.of(batch.run_id)), batch)
    return due


async def repeated_run(api: Service, request: RunRequest) -> RunRow | None:
    """Like `repeated_runs` for one job. It also finds a run that no worker has begun."""
    assert request.plan

    async def is_same(row: RunRow) -> bool:
        described = None if row.dry_run else await api.runs.describe(row.run_id)
        theirs: list[str] = await described.memo_value("job", []) if described else []
        return theirs[1:] == request.fingerprints()[1:]

    # A queued run may get its record at any moment, so the queue is read before the records.
    queued = [] if api.is_worker else await api.queued_runs.rows()
    for row, same in zip(queued, await asyncio.gather(*map(is_same, queued)), strict=True):
        if same:
            return row
    return (await repeated_runs(api, request, {0: request.plan.params})).get(0)
