"""Counts the rows of the listed batches by their state, as each batch's own page does."""

import asyncio
from collections import Counter, OrderedDict
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from deskhand.api.batches.progress import Sheets
from deskhand.core.errors import DeskhandError
from deskhand.planning.batches.report import RowState
from deskhand.storage.index import RunRow
from deskhand.workflows.client.runs import Runs

_KEPT = 1000
_PATIENCE_SECONDS = 2
_READ_SECONDS = 15
_OPEN = ("waiting", "running", "needs_review")


class ListedBatch(RunRow):
    name: str | None = None
    """The name of the batch's file."""
    rows: dict[RowState, int] | None = None
    """How many rows are in each state. None while they are being counted, or if they are not stored."""


class _Counted(NamedTuple):
    name: str
    rows: dict[RowState, int]
    is_final: bool


class BatchCounts:
    """Counting reads every row's record, so it goes on in the background, and final counts are kept."""

    def __init__(self, runs: Runs, sheets: Sheets) -> None:
        self._runs, self._sheets = runs, sheets
        self._counted: OrderedDict[tuple[str, datetime, str], _Counted] = OrderedDict()
        self._counting: asyncio.Task[None] | None = None

    async def added_to(self, batches: list[RunRow]) -> list[ListedBatch]:
        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(self._count(batches))
        await asyncio.wait([self._counting], timeout=_PATIENCE_SECONDS)
        return [
            ListedBatch(**dict(batch), name=found.name, rows=found.rows)
            if (found := self._counted.get(_key(batch)))
            else ListedBatch(**dict(batch))
            for batch in batches
        ]

    async def _count(self, batches: list[RunRow]) -> None:
        for batch in batches:
            if (known := self._counted.get(_key(batch))) and known.is_final:
                continue
            with suppress(DeskhandError, TimeoutError):  # A batch of an older release has stored no sheet.
                result = await asyncio.wait_for(self._runs.get(batch.run_id), _READ_SECONDS)
                sheet, rows = await self._sheets.progress(result)
                counts = Counter(row.state for row in rows)
                is_final = result.ended and not any(state in _OPEN for state in counts)
                self._counted[_key(batch)] = _Counted(sheet.name, dict(counts), is_final)
            while len(self._counted) > _KEPT:
                self._counted.popitem(last=False)


def _key(batch: RunRow) -> tuple[str, datetime, str]:
    return batch.run_id, batch.started_at, batch.status
