"""Finds the recent runs that did the same job as a new one, so that a person can be warned first."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pydantic import JsonValue

from deskhand.api.service import Service
from deskhand.runs.jobs import RunRequest
from deskhand.storage.catalog import job_digest
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import Filter, RunRow
from deskhand.storage.listing import damaged_row

RECENT = timedelta(days=7)
_Key = TypeVar("_Key")


async def repeated_runs(
    api: Service, request: RunRequest, params: Mapping[_Key, Mapping[str, JsonValue]]
) -> dict[_Key, RunRow]:
    """For each set of params, the newest recent run of the request's job that wrote, or still may."""
    plan = request.plan
    assert plan
    playbook = plan.playbook.name if plan.playbook else None
    jobs = {
        key: job_digest(plan.site.name, playbook, request.directive, each) for key, each in params.items()
    }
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
    return {key: found[job] for key, job in jobs.items() if job in found}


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
