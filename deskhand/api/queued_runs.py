"""The runs that no worker has begun. They have no record yet, so only Temporal can list them."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import WorkflowExecution
from temporalio.service import RPCError

from deskhand.storage.index import RunRow
from deskhand.storage.store import run_folder
from deskhand.workflows.client.runs import Runs

MOST = 200
_FIRST_LOOK = 10
_FRESH_SECONDS = 1
"""Temporal allows a namespace only a few such lists a second."""
_GLANCE_SECONDS = 1


class QueuedRuns:
    def __init__(self, runs: Runs, task_queue: str) -> None:
        self._runs = runs
        self._query = f"WorkflowType = 'Run' AND TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
        self._rows: list[RunRow] = []
        self._asked, self._asking = float("-inf"), asyncio.Lock()

    async def rows(self) -> list[RunRow]:
        """The newest of them. While Temporal does not answer, those that it last named."""
        async with self._asking:
            if time.monotonic() - self._asked > _FRESH_SECONDS:
                with suppress(RPCError, TimeoutError):
                    self._rows = await asyncio.wait_for(self._newest(), _GLANCE_SECONDS)
                self._asked = time.monotonic()
        return await self._without_record(self._rows)

    async def _newest(self) -> list[RunRow]:
        async def look(count: int) -> list[RunRow]:
            running = self._runs.temporal.list_workflows(self._query, limit=count, page_size=count)
            return await self._without_record([await _row_of(each) async for each in running])

        # Workers begin the oldest first, so a long queue of runs that have begun is not read through.
        rows = await look(_FIRST_LOOK)
        return await look(MOST) if len(rows) > _FIRST_LOOK // 2 else rows

    async def _without_record(self, rows: list[RunRow]) -> list[RunRow]:
        keys = (f"{run_folder(row.run_id)}/record.json" for row in rows)
        begun = await asyncio.gather(*map(self._runs.store.has, keys))
        return [row for row, has_begun in zip(rows, begun, strict=True) if not has_begun]


async def _row_of(run: WorkflowExecution) -> RunRow:
    about: dict[str, str] = await run.memo_value("listed_as", {})
    facts = {"run_id": run.id, "status": "queued", "started_at": run.start_time}
    return RunRow.model_validate({**about, **facts, "summary": "No worker has begun it."})
