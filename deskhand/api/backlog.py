"""Enforces DESKHAND_MAX_QUEUED, the limit on the number of runs that are queued or running."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from temporalio.service import RPCError

from deskhand.core.errors import Code, DeskhandError
from deskhand.storage.buckets import StoreFailure
from deskhand.workflows.client.runs import Runs

_LAG = timedelta(seconds=3)
"""A run that is younger than this may be missing from Temporal's count."""
_STALE = timedelta(seconds=10)


@dataclass
class _Start:
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    under_way: int = 0


class Backlog:
    """Estimates the number of live runs: Temporal's last count, plus this process's starts since then."""

    def __init__(self, runs: Runs, task_queue: str, limit: int) -> None:
        self._runs, self._task_queue, self._limit = runs, task_queue, limit
        self._older_runs, self._counted_at = 0, datetime.now(UTC) - _STALE
        self._recent_starts: dict[str, _Start] = {}
        self._counting: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def place_for(self, run_id: str) -> AsyncIterator[None]:
        """Reserve room for a run while it is started, or raise. Joining an existing run needs no room."""
        if self._is_full(run_id):
            await asyncio.shield(self.count())
            if self._is_full(run_id) and not await self._runs.queue_of(run_id) and self._is_full(run_id):
                message = (
                    f"{self._limit:,} runs are queued or running (DESKHAND_MAX_QUEUED). Try again later."
                )
                raise DeskhandError(Code.TOO_MANY_RUNS, message)
        elif datetime.now(UTC) - self._counted_at > _STALE:
            self.count()
        start = self._recent_starts.setdefault(run_id, _Start())
        start.under_way += 1
        try:
            yield
        finally:
            start.under_way -= 1

    def _is_full(self, run_id: str) -> bool:
        return self._older_runs + len(self._recent_starts) - (run_id in self._recent_starts) >= self._limit

    def count(self) -> asyncio.Task[None]:
        """Start a new count in the background, unless one is under way, and return its task."""
        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(self._count())
        return self._counting

    async def _count(self) -> None:
        self._counted_at = datetime.now(UTC)
        before = self._counted_at - _LAG
        query = (
            f"WorkflowType = 'Run' AND TaskQueue = '{self._task_queue}' AND ExecutionStatus = 'Running' "
            f"AND StartTime < '{before.isoformat()}'"
        )
        with suppress(RPCError, StoreFailure):  # The last count stands. A start reports the outage.
            running = (await self._runs.temporal.count_workflows(query)).count
            waiting = await self._runs.store.names("index/waiting") if running else []
            self._older_runs = max(running - len(waiting), 0)
            self._recent_starts = {
                name: each
                for name, each in self._recent_starts.items()
                if each.at >= before or each.under_way
            }
            if self._older_runs < self._limit <= self._older_runs + len(self._recent_starts):
                await asyncio.gather(*map(self._forget_if_ended, [*self._recent_starts]))

    async def _forget_if_ended(self, run_id: str) -> None:
        start = self._recent_starts[run_id]
        if not (start.under_way or await self._runs.queue_of(run_id) or start.under_way):
            self._recent_starts.pop(run_id, None)
