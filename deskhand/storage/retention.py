"""Deletes old runs from the store, but keeps the markers and records that prevent a second write."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from temporalio.api.workflowservice.v1 import DescribeScheduleRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.core.errors import DeskhandError
from deskhand.runs.jobs import Record
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store

log = logging.getLogger(__name__)
EXPIRED = "expired"
"""The name of an empty object that marks a run whose files are gone and whose record is trimmed."""
_RECORD = "record.json"
_SHORTEST_PERIOD, _LONGEST_PERIOD = timedelta(seconds=2), timedelta(hours=6)
_FIRST_SWEEP_SECONDS = 1
_SAFETY_MARGIN = timedelta(hours=1)
"""A workflow's input is stored before the workflow starts, and is timed by another clock."""
_SHARED = re.compile(rb"(?:uploads|payloads)/[0-9a-f]{64}")
_BATCH_PAGE = re.compile(r"batches/[^/]+/[^/]+/\d+\.json")
_RUNNING = (
    "ExecutionStatus = 'Running' AND WorkflowType IN ('Run', 'Agent', 'Batch', 'Webhook', 'Notification')"
)


async def keep_sweeping(store: Store, client: Client, keep: timedelta) -> None:
    """Sweep the store periodically, for ever. In each period only one of the store's workers sweeps."""
    period = min(max(keep / 2, _SHORTEST_PERIOD), _LONGEST_PERIOD).total_seconds()
    await asyncio.sleep(_FIRST_SWEEP_SECONDS)
    while True:
        now = datetime.now(UTC)
        try:
            await _sweep_once(store, client, f"{int(now.timestamp() // period * period):012}", now - keep)
        except (StoreFailure, OSError, RPCError, DeskhandError) as error:
            log.warning("Old runs were not cleared from the store: %s", error)
        await asyncio.sleep(period - datetime.now(UTC).timestamp() % period)


async def _sweep_once(store: Store, client: Client, period_id: str, before: datetime) -> None:
    if not await store.create(f"sweeps/{period_id}", b""):
        return
    try:
        runs, shared = await Sweep(store, client).clear(before)
    except asyncio.CancelledError:
        # A command's worker is short-lived, so the next worker may take over this period's sweep.
        await store.delete(f"sweeps/{period_id}")
        raise
    for earlier in await store.names("sweeps"):
        if earlier < period_id:
            await store.delete(f"sweeps/{earlier}")
    if runs or shared:
        log.info("Cleared %d old run(s) and %d unused upload(s) and payload(s).", runs, shared)


class Sweep:
    """One pass of deleting old data. It is safe to interrupt a sweep, or to run two at once."""

    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._client = store, client

    async def clear(self, before: datetime) -> tuple[int, int]:
        """Delete what has not changed since `before`. Return how many runs and shared objects went."""
        oldest_workflow, oldest_batch = datetime.now(UTC), datetime.max.replace(tzinfo=UTC)
        async for running in self._client.list_workflows(_RUNNING):
            began = running.start_time
            # A batch reads all its rows' records when it ends, and may have begun before its current
            # execution.
            if running.workflow_type == "Batch" and (batch := await self._store.intact_record(running.id)):
                began = batch.job.started_at
                oldest_batch = min(oldest_batch, began)
            oldest_workflow = min(oldest_workflow, began)
        cleared, kept = 0, list[str]()
        for folder, changed in (await self._unexpired()).items():
            if changed < min(before, oldest_batch - _SAFETY_MARGIN) and await self._expire(folder):
                cleared += 1
            else:
                kept.append(f"{folder}/{_RECORD}")
        return cleared, await self._clear_shared(min(before, oldest_workflow - _SAFETY_MARGIN), kept)

    async def _unexpired(self) -> dict[str, datetime]:
        """The folders of runs, with the time of their last change."""
        newest, expired = dict[str, datetime](), set[str]()
        async for key, changed in self._store.listing("runs"):
            name, _, rest = key.removeprefix("runs/").partition("/")
            if rest == EXPIRED:
                expired.add(name)
            elif not rest.startswith("writes/"):
                newest[name] = max(changed, newest.get(name, changed))
        return {f"runs/{name}": changed for name, changed in newest.items() if name not in expired}

    async def _expire(self, folder: str) -> bool:
        store = self._store
        names = await store.names(folder)
        try:
            record = await store.record_in(folder)
        except DeskhandError:
            return False  # The record is damaged, or a newer Deskhand has written it.
        # A run that has not ended may be waiting, or may have been cut off with a write in doubt.
        if record and (not record.result.ended or record.result.status == "needs_review"):
            return False
        if record and await self._is_running(record):
            return False
        for name in names:
            if name != _RECORD and not name.startswith("writes/"):
                await store.delete(f"{folder}/{name}")
        if record:
            await store.unindex(record)
            await (self._delete_record if record.frees_its_key else self._trim)(folder, record)
        await store.prune(folder)
        return True

    async def _trim(self, folder: str, record: Record) -> None:
        """Keep only the request, status and writes, so that the run's key still returns this result."""
        result, request = record.result, record.job.request
        job = record.job.model_copy(
            update={"request": request.model_copy(update={"files": {}, "recording": False})}
        )
        note = "Its data, files and steps have expired."
        trimmed_fields = {
            "summary": f"{result.summary.removesuffix(note).strip()} {note}".strip(),
            "writes": tuple(write.model_copy(update={"fields": {}}) for write in result.writes),
            "data": {},
            "files": (),
            "actions": (),
        }
        trimmed = Record(job=job, result=result.model_copy(update=trimmed_fields))
        await self._store.put(f"{folder}/{_RECORD}", trimmed.model_dump_json().encode())
        await self._store.put(f"{folder}/{EXPIRED}", b"")

    async def _delete_record(self, folder: str, record: Record) -> None:
        """Delete the record of a run that sent no write.

        Its key is free, so a new run may be starting under the same key at this moment.
        """
        if await self._store.record_in(folder) != record:
            return
        await self._store.delete(f"{folder}/{_RECORD}")
        if await self._is_running(record):
            # The new run's markers count only while a record says that the run has not ended.
            running = record.model_copy(
                update={"result": record.result.model_copy(update={"status": "running"})}
            )
            await self._store.create(f"{folder}/{_RECORD}", running.model_dump_json().encode())

    async def _is_running(self, record: Record) -> bool:
        try:
            described = await self._client.get_workflow_handle(record.job.run_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return described.status == WorkflowExecutionStatus.RUNNING

    async def _clear_shared(self, before: datetime, holders: list[str]) -> int:
        """Delete the old uploads and payloads that nothing refers to.

        They are named by their content, so any number of runs may share one.
        """
        pages = {
            key: changed
            async for key, changed in self._store.listing("batches")
            if _BATCH_PAGE.fullmatch(key)
        }
        for key, changed in pages.items():
            if changed < before:  # Only a batch that was terminated leaves old pages behind.
                await self._store.delete(key)
        if not (unused := await self._old_shared(before)):
            return 0
        async for content in self._contents([*holders, *pages]):
            unused -= {key.decode() for key in _SHARED.findall(content)}
        unused &= await self._old_shared(before)  # A new run may have stored one of them again meanwhile.
        for key in unused:
            await self._store.delete(key)
        return len(unused)

    async def _old_shared(self, before: datetime) -> set[str]:
        listings = map(self._store.listing, ("uploads", "payloads"))
        return {key for listing in listings async for key, changed in listing if changed < before}

    async def _contents(self, keys: list[str]) -> AsyncIterator[bytes]:
        """Yield the contents of these objects, and then the requests of all schedules."""
        for key in keys:
            yield await self._store.get(key) or b""
        client, codec = self._client, self._client.data_converter.payload_codec
        async for schedule in await client.list_schedules():
            request = DescribeScheduleRequest(namespace=client.namespace, schedule_id=schedule.id)
            start = (await client.workflow_service.describe_schedule(request)).schedule.action.start_workflow
            if start.workflow_type.name in ("Run", "Batch"):
                stored = list(start.input.payloads)
                for payload in [*stored, *(await codec.decode(stored) if codec else ())]:
                    yield payload.data
