"""Lists runs from the index, one page at a time, with no state kept between pages."""

import asyncio
import heapq
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime

from deskhand.core.results import LIVE
from deskhand.runs.jobs import Record
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import Filter, IndexEntry, RunPage, RunRow, countdown, keys_of, time_of
from deskhand.storage.store import Store, run_folder

Refresh = Callable[[RunRow], Awaitable[RunRow]]
Source = Callable[[Filter], AsyncGenerator[list[IndexEntry]]]
"""Yields the index entries of each run that may match, newest run first."""
_FEWEST_READ = 10


async def entries(store: Store, wanted: Filter) -> AsyncGenerator[list[IndexEntry]]:
    """Yield the index entries of each run that may match, newest run first."""
    lists = [_listed(store, name, wanted) for name in wanted.lists()]
    firsts = await asyncio.gather(*(anext(each, None) for each in lists))
    heads = sorted((entry.position, number, entry) for number, entry in enumerate(firsts) if entry)
    while heads:
        position, found = heads[0][0], []
        while heads and heads[0][0] == position:
            _, number, entry = heapq.heappop(heads)
            found.append(entry)
            if following := await anext(lists[number], None):
                heapq.heappush(heads, (following.position, number, following))
        yield found


async def _listed(store: Store, name: str, wanted: Filter) -> AsyncIterator[IndexEntry]:
    async for names in store.in_order(f"index/{name}", wanted.after):
        for rest in names:
            if rest.count("!") != 5:
                continue
            entry = IndexEntry.of(name, rest)
            if entry.countdown > wanted.last:
                return
            if wanted.may_fit(entry):
                yield entry


async def page(
    store: Store,
    wanted: Filter,
    limit: int,
    refresh: Refresh | None = None,
    unstored: Sequence[RunRow] = (),
    *,
    source: Source | None = None,
    oldest_first: bool = False,
) -> RunPage:
    """Return one page of matching runs.

    `refresh` brings the row of a live run up to date. `unstored` are runs that have no record yet, and they
    are merged into the page. `source` gives the runs to choose from, which by default are all.
    """
    cursor = wanted.cursor
    if oldest_first:
        wanted = replace(wanted, cursor=None)
    newest_first = source(wanted) if source else entries(store, wanted)

    async def row_for(found: list[IndexEntry]) -> tuple[str, RunRow] | None:
        row = await _row(store, found)
        if row and refresh and row.status in LIVE:
            row = await refresh(row)
        return (found[0].position, row) if row and wanted.fits(row) else None

    rows: list[tuple[str, RunRow]] = []
    async with aclosing(_reversed(newest_first, cursor) if oldest_first else newest_first) as candidates:
        more = True
        while more and len(rows) <= limit:
            some, count = list[list[IndexEntry]](), max(limit + 1 - len(rows), _FEWEST_READ)
            while len(some) < count and (found := await anext(candidates, None)):
                some.append(found)
            more = len(some) == count
            rows += filter(None, await asyncio.gather(*map(row_for, some)))
    stored = {row.run_id for _, row in rows}
    for row in unstored:
        began = countdown(row.started_at)
        position = f"{began}!{run_folder(row.run_id).removeprefix('runs/')}"
        was_listed = row.run_id in stored or (oldest_first and cursor and position >= cursor)
        if not was_listed and wanted.fits(row) and wanted.after < position and began <= wanted.last:
            rows.append((position, row))
    rows.sort(key=lambda each: each[0], reverse=oldest_first)
    return RunPage(runs=[row for _, row in rows[:limit]], next=rows[limit - 1][0] if rows[limit:] else None)


async def _reversed(
    newest_first: AsyncIterator[list[IndexEntry]], cursor: str | None
) -> AsyncGenerator[list[IndexEntry]]:
    """Yield the runs that are newer than the cursor, oldest first. The index can only be read forwards."""
    for found in reversed([each async for each in newest_first]):
        if not cursor or found[0].position < cursor:
            yield found


async def newest(store: Store, limit: int) -> list[Record]:
    """Return the records of the newest runs."""
    records = [await store.intact_record(row.run_id) for row in (await page(store, Filter(), limit)).runs]
    return [record for record in records if record]


async def _row(store: Store, found: list[IndexEntry]) -> RunRow | None:
    """Read the row of the run that the entries point to, and delete the entries that are obsolete."""
    folder = found[0].folder
    try:
        row = await store.row_in(folder)
    except DamagedObject as damaged:
        return damaged_row(found[0], damaged)
    if not row:
        return None
    started = countdown(row.started_at)
    if started < found[0].countdown:  # The key has been used for a later run.
        await asyncio.gather(*(store.delete(entry.key) for entry in found))
    elif started == found[0].countdown and row.status not in (*LIVE, "needs_review"):
        right = keys_of(row, folder)
        if stale := {entry.key for entry in found}.difference(right):
            await asyncio.gather(*(store.put(key, b"") for key in right))
            await asyncio.gather(*map(store.delete, stale))
    return row if started == found[0].countdown else None


def damaged_row(entry: IndexEntry, damaged: DamagedObject) -> RunRow:
    """Lists a run by its index entry alone. The folder's name has the id, as far as a file name can."""
    return RunRow(
        run_id=entry.name.rpartition("-")[0],
        status="needs_review",
        summary=str(damaged),
        error=damaged.error,
        started_at=datetime.fromtimestamp(time_of(entry.countdown), UTC),
    )
