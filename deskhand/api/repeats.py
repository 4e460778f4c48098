"""Finds the recent runs that did the same job as a new one, so that a person can be warned first.

A playbook's required params identify its job. An optional one, such as a note, does not make it another job.
"""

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
from deskhand.playbooks.playbook import Playbook
from deskhand.runs.jobs import RunRequest
from deskhand.storage import listing
from deskhand.storage.catalog import Marks, job_digest, marks_of, plain
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import Filter, RunRow
from deskhand.storage.listing import damaged_row

RECENT = timedelta(days=35)
_MOST_BATCHES = 200
_Key = TypeVar("_Key")
_Params = Mapping[str, JsonValue]


class Repeat(RunRow):
    """A recent run of the same job."""

    differs: dict[str, JsonValue] = {}
    """That run's value of each optional param in which it differs from the new job."""


def identity_of(playbook: Playbook | None, params: _Params) -> Marks:
    """Equal for two sets of params that are the same job. Where none is required, all of them count."""
    declared = playbook.params if playbook else {}
    required = {name: params.get(name) for name, param in declared.items() if param.default is None}
    return marks_of(required or params)


def differences(theirs: _Params, ours: _Params) -> dict[str, JsonValue]:
    return {
        name: value for name, value in theirs.items() if name in ours and plain(value) != plain(ours[name])
    }


async def repeated_runs(
    api: Service, request: RunRequest, params: Mapping[_Key, _Params]
) -> dict[_Key, Repeat]:
    """For each set of params, the newest recent run of the request's job that wrote, or still may.

    For a row that a running batch has yet to start, that is the batch.
    """
    plan = request.plan
    assert plan
    job = job_digest(plan.site.name, plan.playbook.name if plan.playbook else None, request.directive)
    sought = await asyncio.to_thread(
        lambda: {key: identity_of(plan.playbook, each) for key, each in params.items()}
    )
    # A batch's row may start at any moment, so the batches are read before the runs.
    due = await _due_in_batches(api, plan.playbook) if plan.playbook else {}
    found: dict[Marks, tuple[RunRow, _Params]] = {}
    recent = Filter(since=datetime.now(UTC) - RECENT)
    async for marks, entries in api.catalog.with_marks(recent, job, {*sought.values()}):
        if marks not in found:
            try:
                record = await api.store.record_in(entries[0].folder)
            except DamagedObject as damaged:
                found[marks] = damaged_row(entries[0], damaged), {}
                continue
            if record and record.may_have_written and (row := await api.store.row_in(entries[0].folder)):
                found[marks] = row, (record.job.request.plan or record.job.request).params
    return {
        key: Repeat(**dict(same[0]), differs=differences(same[1], params[key]))
        for key, marks in sought.items()
        if (same := found.get(marks) or due.get(marks))
    }


async def _due_in_batches(api: Service, playbook: Playbook) -> dict[Marks, tuple[RunRow, _Params]]:
    """The running batches of the playbook, by each job that they were started with, and that job's params."""
    wanted = Filter(frozenset(LIVE), playbook=playbook.name, since=datetime.now(UTC) - RECENT)
    running = await listing.page(
        api.store, wanted, _MOST_BATCHES, api.runs.refreshed, source=api.catalog.batches
    )

    def jobs_in(batch: RunRow, sheet: Sheet) -> dict[Marks, tuple[RunRow, _Params]]:
        rows = (line.params or {} for line in sheet.lines if line.turn is not None)
        return {identity_of(playbook, params): (batch, params) for params in rows}

    due: dict[Marks, tuple[RunRow, _Params]] = {}
    for batch in (each for each in running.runs if not each.dry_run):
        with suppress(DeskhandError):  # A batch that an older release began has stored no sheet.
            due |= await asyncio.to_thread(jobs_in, batch, await api.sheets.of(batch.run_id))
    return due


async def repeated_run(api: Service, request: RunRequest) -> Repeat | None:
    """Like `repeated_runs` for one job. It also finds an identical run that no worker has begun."""
    assert request.plan

    async def is_same(row: RunRow) -> bool:
        described = None if row.dry_run else await api.runs.describe(row.run_id)
        theirs: list[str] = await described.memo_value("job", []) if described else []
        return theirs[1:] == request.fingerprints()[1:]

    # A queued run may get its record at any moment, so the queue is read before the records.
    queued = [] if api.is_worker else await api.queued_runs.rows()
    for row, same in zip(queued, await asyncio.gather(*map(is_same, queued)), strict=True):
        if same:
            return Repeat(**dict(row))
    return (await repeated_runs(api, request, {0: request.plan.params})).get(0)
