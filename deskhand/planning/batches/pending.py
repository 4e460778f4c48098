"""Finds which of a sheet's rows have yet to run, and stores them for the `Batch` workflow."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pydantic_core import to_json

from deskhand.core.base_model import digest
from deskhand.core.errors import DeskhandError
from deskhand.planning.batches.keys import PREVIEW, SheetRow, batch_id_for, batches_named
from deskhand.planning.batches.state import PAGE_ROWS, BatchMemory, Task, memory_key, page_key
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.files import refused
from deskhand.playbooks.sheets.rows import bad_rows
from deskhand.playbooks.sheets.tables import Table
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Upload
from deskhand.playbooks.values import names, walk
from deskhand.runs.jobs import Record, RunRequest, run_id_for
from deskhand.storage.faults import DamagedObject
from deskhand.storage.store import Store

T = TypeVar("T")
_READS_AT_ONCE = 16
Attach = Callable[[RunRequest], Awaitable[RunRequest]]
"""A function that adds to a request the files that its params name."""


@dataclass
class RowComparison:
    """A sheet's rows, sorted by what earlier passes of the batch did with them."""

    pending: list[SheetRow] = field(default_factory=list)
    skipped: list[SheetRow] = field(default_factory=list)
    failed_before: set[str] = field(default_factory=set)
    unfinished: list[str] = field(default_factory=list)
    new: list[SheetRow] = field(default_factory=list)
    gone: dict[str, str] = field(default_factory=dict)
    """The rows that wrote, or still may, and are no longer in the file: descriptions by run id."""


def describe_row(row: SheetRow) -> str:
    return ", ".join(f"{name}={str(value)[:60]}" for name, value in row.params.items())[:200]


async def load_memory(store: Store, batch_id: str) -> BatchMemory | None:
    stored = await store.get(memory_key(batch_id))
    return BatchMemory.model_validate_json(stored) if stored else None


async def identify_batch(store: Store, table: Table, key: str | None, playbook: Playbook, site: Site) -> str:
    """Return the batch's id. A result file belongs to the batch that wrote it, whatever the file's name."""
    if key is not None:
        return batch_id_for(run_id_for(RunRequest(), key), playbook, site)
    ours = []
    for batch_id in sorted(batches_named(table.run_ids)):
        if not (memory := await load_memory(store, batch_id)):
            why = f"it is a result of the batch {batch_id}, of which this store knows nothing."
            raise refused(table.path, f"{why} Use that batch's store, or pass --id KEY to send every row.")
        ours += [batch_id] if (memory.playbook, memory.url) == (playbook.name, site.url) else []
    if len(ours) > 1:
        raise refused(table.path, f"it mixes the results of the batches {' and '.join(ours)}. Split it.")
    return ours[0] if ours else batch_id_for(table.path.stem.casefold(), playbook, site)


async def gather_in_chunks(reads: Iterator[Awaitable[T]]) -> AsyncIterator[T]:
    """Await the reads a few at a time, and yield their results in order.

    A bucket is too slow to read one by one, and all the records may not fit in memory at once.
    """
    while some := [*islice(reads, _READS_AT_ONCE)]:
        for result in await asyncio.gather(*some):
            yield result


async def compare_rows(store: Store, memory: BatchMemory, rows: Sequence[SheetRow]) -> RowComparison:
    """Compare the rows with their runs' records and with the rows that the batch has seen before."""
    found = RowComparison()
    distinct = [row for row in rows if not row.repeats]
    records = gather_in_chunks(_record_of(store, row.run_id) for row in distinct)
    for row in distinct:
        record = await anext(records)
        if isinstance(record, DamagedObject) or (record and record.result.ended and not record.frees_its_key):
            found.skipped.append(row)
            continue
        found.pending.append(row)
        if record and record.result.status == "failed":
            found.failed_before.add(row.run_id)
        elif record and not record.result.ended:
            found.unfinished.append(row.run_id)
        if row.run_id not in memory.rows:
            found.new.append(row)
    present = {row.run_id for row in rows}
    for run_id, description in memory.rows.items() if found.new else ():
        record = None if run_id in present else await _record_of(store, run_id)
        if isinstance(record, DamagedObject) or (record and record.may_have_written):
            found.gone[run_id] = description
    return found


async def _record_of(store: Store, run_id: str) -> Record | DamagedObject | None:
    try:
        return await store.record(run_id)
    except DamagedObject as damaged:
        return damaged


async def save_memory(
    store: Store, batch_id: str, memory: BatchMemory, rows: Sequence[SheetRow], found: RowComparison
) -> None:
    """Add the rows to the batch's memory, and drop the rows whose removal a person has confirmed."""
    known = {run_id: description for run_id, description in memory.rows.items() if run_id not in found.gone}
    known |= {row.run_id: describe_row(row) for row in rows}
    await store.put(memory_key(batch_id), to_json(memory.model_copy(update={"rows": known})))


async def store_tasks(
    store: Store,
    pages: str,
    template: RunRequest,
    rows: Sequence[SheetRow],
    found: RowComparison,
    sheet: Path,
    attach: Attach,
) -> None:
    """Stores the rows in pages, with the files that they upload."""
    assert template.plan and template.plan.playbook
    playbook = template.plan.playbook
    file_params = {name for name, param in playbook.params.items() if param.type == "file"}
    file_params |= {
        name for step in walk(playbook.steps) if isinstance(step, Upload) for name in names(step.file)
    }
    files, faults = dict[str, dict[str, str]](), dict[int, str]()
    for start in range(0, len(rows), PAGE_ROWS):
        page = []
        for row in rows[start : start + PAGE_ROWS]:
            task = Task(
                number=row.number,
                run_id=row.run_id + PREVIEW * template.dry_run,
                params=row.params,
                failed_before=row.run_id in found.failed_before,
            )
            same = digest([row.params.get(name) for name in sorted(file_params)])
            try:
                if same not in files:
                    request = await attach(task.request(template))
                    files[same] = request.files
                page.append(task.model_copy(update={"files": files[same]}))
            except DeskhandError as fault:
                faults[row.number] = str(fault)
        await store.put(page_key(pages, start), to_json(page))
    if faults:
        raise bad_rows(sheet, faults)
