"""The route `POST /batches`, which starts a run for each row of an uploaded sheet or of a list."""

import asyncio
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from pydantic import ConfigDict, Field, JsonValue

from deskhand.api.admission import Credentials, NewRun, upload_in, with_plan, with_uploads
from deskhand.api.auth.access import Runner
from deskhand.api.errors import error_responses
from deskhand.api.routes.runs import Key
from deskhand.api.service import CALL_SECONDS, Api, Service, run_url
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.planning.batches.keys import PREVIEW, assign_run_ids, batch_id_for
from deskhand.planning.batches.pending import compare_rows, identify_batch, load_memory
from deskhand.planning.batches.starting import BatchRequest
from deskhand.planning.batches.state import BatchMemory
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.regexes import MATCH_SECONDS, PatternTooSlow, shared_time_limit
from deskhand.playbooks.sheets.limits import within_limits
from deskhand.playbooks.sheets.rows import Params, bad_rows, check_constants, read_params
from deskhand.playbooks.sheets.tables import Table
from deskhand.playbooks.site import Site

router = APIRouter(tags=["batches"])
_Name = Annotated[str, Field(max_length=300)]


class NewBatch(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    playbook: _Name
    file: _Name | None = Field(
        default=None, description="A CSV or xlsx file: the `file` that POST /uploads returned."
    )
    sheet: _Name | None = None
    rows: list[dict[str, JsonValue]] | None = Field(
        default=None,
        min_length=1,
        max_length=10_000,
        description="The params of each row, in place of a file.",
    )
    params: dict[str, str] = Field(default={}, description="Params that apply to every row.")
    limit: int | None = Field(default=None, ge=1, le=10**6)
    parallel: int = Field(default=1, ge=1, le=8)
    send_identical: bool = False
    confirm: bool = Field(
        default=False,
        description="Run the new rows even though rows that were already sent are no longer in the input.",
    )
    dry_run: bool = False
    credentials: Credentials = {}
    webhook: str | None = Field(default=None, description="A URL to which each row's result is posted.")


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


@router.post("/batches", status_code=202, responses=error_responses(409, 413, 429))
async def start_batch(api: Api, _: Runner, body: NewBatch, key: Key = None) -> StartedBatch:
    """Start a run for each row.

    If any row is invalid, none runs. If the batch is sent again with the same key, the rows that have
    already written are skipped.
    """
    library = await api.library()
    playbook = library.playbook(body.playbook)
    site = library.site(playbook.name.partition("/")[0])
    if body.file and body.rows is None:
        async with api.batch_checks:
            table, params = await _from_file(api, body, playbook, site)
        source, batch_id = table.path, await identify_batch(api.store, table, key, playbook, site)
    elif body.rows and not body.file and key:
        source, batch_id = Path("rows"), batch_id_for(key, playbook, site)
        async with api.batch_checks:
            params = await asyncio.to_thread(_from_list, body, playbook, site)
    else:
        raise DeskhandError(Code.INVALID_INPUT, 'Give either "file", or "rows" and an Idempotency-Key.')
    shared = body.model_dump(include={"dry_run", "credentials", "webhook"})
    first = NewRun.model_construct(playbook=playbook.name, params=next(iter(params.values())), **shared)
    request = await with_plan(api, first)
    rows = await asyncio.to_thread(
        assign_run_ids, batch_id, params, playbook, site.locale, send_identical=body.send_identical
    )
    batch = BatchRequest(batch_id, source, rows, request, body.limit, body.parallel)
    memory = await load_memory(api.store, batch_id) or BatchMemory(playbook=playbook.name, url=site.url)
    comparison = await compare_rows(api.store, memory, rows)
    async with asyncio.timeout(CALL_SECONDS):
        is_running = await batch.is_running(await api.runs.describe(batch.workflow_id))
    if not is_running:
        if comparison.gone and not (body.confirm or body.dry_run):
            advice = (
                'Nothing was sent. Set "confirm" to send the new rows, or use a new key to send every row.'
            )
            raise DeskhandError(Code.CONFLICT, f"{batch.describe_edits(comparison)}\n{advice}")
        if comparison.pending or not await api.store.record(batch.workflow_id):
            async with api.backlog.place_for(batch.workflow_id):
                attach = partial(with_uploads, api)
                await batch.start(api.temporal, api.store, api.task_queue, memory, comparison, attach)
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


async def _from_file(
    api: Service, body: NewBatch, playbook: Playbook, site: Site
) -> tuple[Table, dict[int, Params]]:
    upload = upload_in(body.file)
    if not upload or (content := await api.store.get(upload[0])) is None:
        raise DeskhandError(Code.INVALID_INPUT, '"file" is no upload. Send the sheet to POST /uploads first.')
    name = Path(upload[1])

    def read() -> tuple[Table, dict[int, Params]]:
        with tempfile.TemporaryDirectory(prefix="deskhand-sheet-") as folder:
            (folder / name).write_bytes(content)
            work = partial(read_params, folder / name, playbook, body.params, body.sheet, site.locale)
            try:
                table, params = within_limits(work, name, len(content))
            except DeskhandError as fault:
                raise DeskhandError(fault.code, str(fault).replace(f"{folder}/", "")) from None
        return replace(table, path=name), params

    return await asyncio.to_thread(read)


@shared_time_limit(10 * MATCH_SECONDS)
def _from_list(body: NewBatch, playbook: Playbook, site: Site) -> dict[int, Params]:
    check_constants(body.params, len(body.rows or ()))
    params, faults = dict[int, Params](), dict[int, str]()
    for number, given in enumerate(body.rows or (), 1):
        try:
            params[number] = check_params(playbook, {**body.params, **given}, site.locale)
        except DeskhandError as fault:
            faults[number] = str(fault)
            if isinstance(fault, PatternTooSlow):
                break
    if faults:
        raise bad_rows(Path("rows"), faults)
    return params
