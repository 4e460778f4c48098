"""Reads the rows of a new batch from an upload, a list or an earlier pass, and checks each."""

import asyncio
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, JsonValue

from deskhand.api.admission import Credentials, upload_in
from deskhand.api.service import Service
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.planning.batches.keys import PREVIEW, SheetRow, assign_run_ids, batch_id_for
from deskhand.planning.batches.pending import identify_batch, load_memory
from deskhand.planning.batches.sheet import Sheet
from deskhand.planning.batches.state import BatchMemory
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.regexes import MATCH_SECONDS, PatternTooSlow, shared_time_limit
from deskhand.playbooks.sheets.cells import Cell
from deskhand.playbooks.sheets.limits import within_limits
from deskhand.playbooks.sheets.rows import Params, bad_rows, check_constants, read_params
from deskhand.playbooks.sheets.tables import Table
from deskhand.playbooks.site import Site

_Name = Annotated[str, Field(max_length=300)]
_Checked = tuple[dict[int, Params], dict[int, str]]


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
    again: _Name | None = Field(
        default=None, description="The id of a batch or of its dry run, whose rows take the place of a file."
    )
    params: dict[str, str] = Field(default={}, description="Params that apply to every row.")
    leave_out: set[int] = Field(default=set(), description="The numbers of rows that are not to be sent.")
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


@dataclass(frozen=True)
class Input:
    batch_id: str
    sheet: Sheet
    rows: list[SheetRow]
    """The rows that have no fault."""
    memory: BatchMemory


async def read_input(api: Service, body: NewBatch, key: str | None) -> Input:
    async with api.batch_checks:
        return await _read_input(api, body, key)


async def _read_input(api: Service, body: NewBatch, key: str | None) -> Input:
    library = await api.library()
    playbook = library.playbook(body.playbook)
    site = library.site(playbook.name.partition("/")[0])
    sources = sum(source is not None for source in (body.file, body.rows, body.again))
    send_identical = body.send_identical
    if sources == 1 and body.file:
        table, (params, faults) = await _from_file(api, body, playbook, site)
        batch_id = await identify_batch(api.store, table, key, playbook, site)
    elif sources == 1 and body.rows and key:
        check_constants(body.params, len(body.rows))
        table, batch_id = (
            await asyncio.to_thread(_as_table, body.rows, playbook),
            batch_id_for(key, playbook, site),
        )
        given = dict(enumerate(body.rows, 1))
        params, faults = await asyncio.to_thread(_check_each, given, body.params, playbook, site)
    elif sources == 1 and body.again and not (key or body.params):
        earlier, batch_id = await api.sheets.of(body.again), body.again.removesuffix(PREVIEW)
        table, send_identical = earlier.table(), earlier.send_identical
        good = {line.number: line.params for line in earlier.lines if line.params is not None}
        params, faults = await asyncio.to_thread(_check_each, good, {}, playbook, site)
        faults |= {line.number: line.fault for line in earlier.lines if line.fault}
    else:
        message = 'Give either "file", or "rows" and an Idempotency-Key, or "again" with no key or params.'
        raise DeskhandError(Code.INVALID_INPUT, message)
    memory = await load_memory(api.store, batch_id) or BatchMemory(playbook=playbook.name, url=site.url)
    if body.again and (memory.playbook, memory.url) != (playbook.name, site.url):
        raise DeskhandError(Code.KEY_CONFLICT, f"That batch ran {memory.playbook} at {memory.url}.")

    def build() -> Input:
        sheet = Sheet.of(table, playbook, params, faults, send_identical=send_identical)
        rows = assign_run_ids(batch_id, params, playbook, site.locale, send_identical=send_identical)
        return Input(batch_id, sheet, rows, memory)

    return await asyncio.to_thread(build)


async def _from_file(api: Service, body: NewBatch, playbook: Playbook, site: Site) -> tuple[Table, _Checked]:
    upload = upload_in(body.file)
    if not upload or (content := await api.store.get(upload[0])) is None:
        raise DeskhandError(Code.INVALID_INPUT, '"file" is no upload. Send the sheet to POST /uploads first.')
    name = Path(upload[1])

    def read() -> tuple[Table, _Checked]:
        with tempfile.TemporaryDirectory(prefix="deskhand-sheet-") as folder:
            (folder / name).write_bytes(content)
            work = partial(read_params, folder / name, playbook, body.params, body.sheet, site.locale)
            try:
                table, checked = within_limits(work, name, len(content))
            except DeskhandError as fault:
                raise DeskhandError(fault.code, str(fault).replace(f"{folder}/", "")) from None
        return replace(table, path=name), checked

    return await asyncio.to_thread(read)


def _as_table(rows: list[Params], playbook: Playbook) -> Table:
    def cell(value: JsonValue) -> Cell:
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    header = [name for name in playbook.params if any(name in row for row in rows)]
    cells = {number: [cell(row.get(name)) for name in header] for number, row in enumerate(rows, 1)}
    return Table(
        Path("rows"), header, {name: at for at, name in enumerate(header)}, cells, set(), ",", [], set()
    )


@shared_time_limit(10 * MATCH_SECONDS)
def _check_each(
    rows: Mapping[int, Params], constants: Mapping[str, str], playbook: Playbook, site: Site
) -> _Checked:
    params, faults = dict[int, Params](), dict[int, str]()
    for number, given in rows.items():
        try:
            params[number] = check_params(playbook, {**constants, **given}, site.locale)
        except DeskhandError as fault:
            faults[number] = str(fault)
            if isinstance(fault, PatternTooSlow):
                raise bad_rows(Path("rows"), faults) from None
    return params, faults
