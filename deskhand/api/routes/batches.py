"""The routes that check, start and list batches, and report on their rows."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from deskhand.api.admission import NewRun, with_plan, with_uploads
from deskhand.api.auth.access import Reader, Runner
from deskhand.api.batches.counts import ListedBatch
from deskhand.api.batches.inputs import Input, NewBatch, read_input
from deskhand.api.batches.progress import RowProgress, Tally, tallies
from deskhand.api.errors import error_responses
from deskhand.api.repeats import Repeat, differences, identity_of, repeated_runs
from deskhand.api.routes.runs import Key
from deskhand.api.service import CALL_SECONDS, Api, RunId, Service, run_url
from deskhand.api.spreadsheets import SPREADSHEET, Ending, spreadsheet
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.batches.keys import PREVIEW, SheetRow
from deskhand.planning.batches.pending import RowComparison, compare_rows, gather_in_chunks
from deskhand.planning.batches.report import RowState, denier_of, write_result
from deskhand.planning.batches.starting import BatchRequest
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.sheets.rows import Params, bad_rows
from deskhand.runs.jobs import RunRequest
from deskhand.storage import listing
from deskhand.storage.index import CURSOR, Filter

router = APIRouter(tags=["batches"])


class BatchRow(Model):
    row: int
    run_id: str
    skipped: bool
    """True if the row has run before, or is the same as a row above."""


class StartedBatch(Model):
    batch_id: str
    """Use this as a run's id to read, stream or stop the batch."""
    stream_url: str
    rows: list[BatchRow]


class CheckedRow(Model):
    row: int
    values: Params
    """The row's params, or the text of its cells if it has a fault."""
    fault: str | None = None
    same_as_row: int | None = None
    ran_as: str | None = None
    """The id of the row's run, if an earlier pass ran the row and it will not run again."""
    failed_as: str | None = None
    """The id of the row's run, if that failed in an earlier pass with no write sent. It will run again."""
    denied_by: str | None = None
    """Who denied the run `failed_as`, if that is why it failed."""
    repeats: Repeat | None = None
    """A recent run outside this batch that had the same required params, and wrote or still may."""
    like_row: int | None = None
    """Another row that has the same required params, and differs in an optional one."""
    differs: Params = {}
    """The values in which `like_row` differs."""


class BatchPage(Model):
    runs: list[ListedBatch]
    next: str | None = None
    """The `cursor` of the next page, if there is one."""


class CheckedBatch(Model):
    batch_id: str
    name: str
    is_running: bool
    rows: list[CheckedRow]
    gone: dict[str, str]
    """The rows that were sent before and are no longer in the input, by run id. They need `confirm`."""


class BatchProgress(Model):
    batch: Result
    name: str
    playbook: str
    params: dict[str, Param]
    tallies: dict[RowState, Tally]
    rows: list[RowProgress]


@router.post("/batches", status_code=202, responses=error_responses(409, 413, 429))
async def start_batch(api: Api, caller: Runner, body: NewBatch, key: Key = None) -> StartedBatch:
    """Start a run for each row.

    If any row is invalid and not left out, none runs. If the batch is sent again with the same key, the rows
    that have already written are skipped.
    """
    given = await read_input(api, body, key)
    source = Path(given.sheet.name)
    kept = [line for line in given.sheet.lines if line.number not in body.leave_out]
    if faults := {line.number: line.fault for line in kept if line.fault}:
        raise bad_rows(source, faults)
    if not (rows := [row for row in given.rows if row.number not in body.leave_out]):
        raise DeskhandError(Code.INVALID_INPUT, "Every row is left out.")
    request = (await _plan(api, body, rows[0])).model_copy(update={"started_by": caller.name})
    batch = BatchRequest(given.batch_id, source, rows, request, body.limit, body.parallel, given.sheet)
    comparison = await compare_rows(api.store, given.memory, rows)
    async with asyncio.timeout(CALL_SECONDS):
        is_running = await batch.is_running(await api.runs.describe(batch.workflow_id))
    if not is_running:
        if comparison.gone and not (body.confirm or body.dry_run):
            advice = (
                'Nothing was sent. Set "confirm" to send the new rows, or use a new key to send every row.'
            )
            raise DeskhandError(Code.CONFLICT, f"{batch.describe_edits(comparison)}\n{advice}")
        if comparison.pending or not await api.store.intact_record(batch.workflow_id):
            async with api.backlog.place_for(batch.workflow_id):
                attach = partial(with_uploads, api)
                await batch.start(api.temporal, api.store, api.task_queue, given.memory, comparison, attach)
    ran = {row.run_id for row in comparison.skipped}
    return StartedBatch(
        batch_id=batch.workflow_id,
        stream_url=f"{run_url(batch.workflow_id)}/stream",
        rows=[
            BatchRow(
                row=row.number,
                run_id=row.run_id + PREVIEW * (body.dry_run and row.run_id not in ran),
                skipped=bool(row.repeats) or row.run_id in ran,
            )
            for row in rows
        ],
    )


async def _plan(api: Service, body: NewBatch, first: SheetRow) -> RunRequest:
    shared = body.model_dump(include={"playbook", "dry_run", "credentials", "webhook"})
    shared["playbook"] = (await api.library()).playbook(body.playbook).name
    return await with_plan(api, NewRun.model_construct(params=first.params, **shared))


@router.post("/batches/check", responses=error_responses(409, 413))
async def check_batch(api: Api, _: Runner, body: NewBatch, key: Key = None) -> CheckedBatch:
    """Say what `POST /batches` would do with each row. Nothing is started."""
    given = await read_input(api, body, key)
    comparison = await compare_rows(api.store, given.memory, given.rows)
    pending = {
        row.number: row.params for row in comparison.pending if row.run_id not in comparison.unfinished
    }
    repeats = await repeated_runs(api, await _plan(api, body, given.rows[0]), pending) if given.rows else {}
    deniers = await _deniers(api, comparison.failed_before)
    async with asyncio.timeout(CALL_SECONDS):
        is_running = bool(await api.runs.queue_of(given.batch_id))
    return CheckedBatch(
        batch_id=given.batch_id,
        name=given.sheet.name,
        is_running=is_running,
        rows=await asyncio.to_thread(_checked_rows, given, comparison, repeats, deniers),
        gone=comparison.gone,
    )


async def _deniers(api: Service, run_ids: set[str]) -> dict[str, str | None]:
    records = gather_in_chunks(map(api.store.intact_record, run_ids))
    return {record.result.run_id: denier_of(record.result) async for record in records if record}


def _alike(given: Input, found: RowComparison) -> dict[int, tuple[int, Params]]:
    """For each row to be sent whose job another row does too, that row's number and what differs there."""
    first, alike = dict[object, SheetRow](), dict[int, tuple[int, Params]]()
    for row in (*found.skipped, *found.pending):
        other = first.setdefault(identity_of(given.sheet.playbook, row.params), row)
        if differs := differences(other.params, row.params):
            alike[row.number] = other.number, differs
    return {row.number: alike[row.number] for row in found.pending if row.number in alike}


def _checked_rows(
    given: Input, found: RowComparison, repeats: dict[int, Repeat], deniers: dict[str, str | None]
) -> list[CheckedRow]:
    alike = _alike(given, found)
    ran = {row.number: row.run_id for row in found.skipped}
    failed = {row.number: row.run_id for row in found.pending if row.run_id in found.failed_before}
    same = {row.number: row.repeats for row in given.rows}
    ours = {given.batch_id, *(row.run_id for row in given.rows)}
    others = {number: run for number, run in repeats.items() if run.run_id not in ours}
    return [
        CheckedRow(
            row=line.number,
            values=given.sheet.values_of(line),
            fault=line.fault,
            same_as_row=same.get(line.number),
            ran_as=ran.get(line.number),
            failed_as=failed.get(line.number),
            denied_by=deniers.get(failed.get(line.number, "")),
            repeats=others.get(line.number),
            like_row=alike[line.number][0] if line.number in alike else None,
            differs=alike[line.number][1] if line.number in alike else {},
        )
        for line in given.sheet.lines
    ]


@router.get("/batches")
async def list_batches(
    api: Api,
    _: Reader,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[str | None, Query(pattern=CURSOR, description="The `next` of the page before.")] = None,
) -> BatchPage:
    """List the batches that a worker has begun, newest first."""
    wanted = Filter(cursor=cursor)
    page = await listing.page(api.store, wanted, limit, api.runs.refreshed, source=api.catalog.batches)
    return BatchPage(runs=await api.batch_counts.added_to(page.runs), next=page.next)


@router.get("/batches/{run_id}", responses=error_responses(404))
async def read_batch(
    api: Api,
    _: Reader,
    run_id: RunId,
    state: RowState | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> BatchProgress:
    """Return how many of the batch's rows are in each state, and a page of the rows."""
    batch = await _batch(api, run_id)
    sheet, rows = await api.sheets.progress(batch)
    return BatchProgress(
        batch=batch,
        name=sheet.name,
        playbook=sheet.playbook.name,
        params=sheet.playbook.params,
        tallies=tallies(sheet, rows),
        rows=[row for row in rows if state in (None, row.state)][offset : offset + limit],
    )


@router.get("/batches/{run_id}/results.{ending}", response_class=Response, responses=SPREADSHEET)
async def read_results(api: Api, _: Reader, run_id: RunId, ending: Ending) -> Response:
    """Return the batch's result file, as its rows stand now."""
    sheet, lines = await api.sheets.report(await _batch(api, run_id))
    name = f"{Path(sheet.name).stem}.{'preview' if run_id.endswith(PREVIEW) else 'result'}.{ending}"
    return await spreadsheet(name, lambda path: write_result(path, sheet.table(), sheet.playbook, lines))


async def _batch(api: Service, run_id: str) -> Result:
    async with asyncio.timeout(CALL_SECONDS):
        return await api.runs.get(run_id)
