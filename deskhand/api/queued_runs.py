"""Lists the runs that no worker has begun, which have no record yet and are known only to Temporal."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import WorkflowExecution
from temporalio.service import RPCError

from deskhand.storage.index import RunRow
from deskhand.storage.store import run_folder
from deskhand.workflows.client.runs import Runs

MOST_LISTED = 200
_FIRST_PAGE = 10
_CACHE_SECONDS = 1
"""Temporal allows a namespace only a few such lists a second."""
_TIMEOUT_SECONDS = 1


class QueuedRuns:
    def __init__(self, runs: Runs, task_queue: str) -> None:
        self._runs = runs
        self._query = f"WorkflowType = 'Run' AND TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
        self._rows: list[RunRow] = []
        self._fetched_at, self._lock = float("-inf"), asyncio.Lock()

    async def rows(self) -> list[RunRow]:
        """Return the newest queued runs. While Temporal does not answer, its last answer is used."""
        async with self._lock:
            if time.monotonic() - self._fetched_at > _CACHE_SECONDS:
                with suppress(RPCError, TimeoutError):
                    self._rows = await asyncio.wait_for(self._newest(), _TIMEOUT_SECONDS)
                self._fetched_at = time.monotonic()
        return await self._without_record(self._rows)

    async def _newest(self) -> list[RunRow]:
        async def fetch(count: int) -> list[RunRow]:
            running = self._runs.temporal.list_workflows(self._query, limit=count, page_size=count)
            return await self._without_record([await _row_of(each) async for each in running])

        # Workers begin the oldest runs first, so if few of the newest are queued, no older run is.
        rows = await fetch(_FIRST_PAGE)
        return await fetch(MOST_LISTED) if len(rows) > _FIRST_PAGE // 2 else rows

    async def _without_record(self, rows: list[RunRow]) -> list[RunRow]:
        keys = (f"{run_folder(row.run_id)}/record.json" for row in rows)
        begun = await asyncio.gather(*map(self._runs.store.has, keys))
        return [row for row, has_begun in zip(rows, begun, strict=True) if not has_begun]


async def _row_of(run: WorkflowExecution) -> RunRow:
    memo: dict[str, object] = await run.memo_value("listed_as", {})
    facts = {"run_id": run.id, "status": "queued", "started_at": run.start_time}
    return RunRow.model_validate({**memo, **facts, "summary": "No worker has begun it."})
