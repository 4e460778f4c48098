"""Clearing old runs from the store. What stops a second write stays for ever: markers, and a key's record."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError
from temporalio.api.workflowservice.v1 import DescribeScheduleRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from deskhand.core.errors import DeskhandError
from deskhand.runs.jobs import Record
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store

log = logging.getLogger(__name__)
EXPIRED = "expired"
"""An empty object in the folder of a run of which only the markers are left."""
_RECORD = "record.json"
_SHORTEST_PERIOD, _LONGEST_PERIOD = timedelta(seconds=2), timedelta(hours=6)
_FIRST_SWEEP_SECONDS = 1
_HEAD_START = timedelta(hours=1)
"""A workflow's input is stored before the workflow starts, and by another clock."""
_SHARED = re.compile(rb"(?:uploads|payloads)/[0-9a-f]{64}")
_BATCH_PAGE = re.compile(r"batches/[^/]+/[^/]+/\d+\.json")
_RUNNING = "ExecutionStatus = 'Running' AND WorkflowType IN ('Run', 'Agent', 'Batch', 'Webhook')"


async def keep_sweeping(store: Store, client: Client, keep: timedelta) -> None:
    """Of all the workers of a store, one sweeps in each period."""
    period = min(max(keep / 2, _SHORTEST_PERIOD), _LONGEST_PERIOD).total_seconds()
    await asyncio.sleep(_FIRST_SWEEP_SECONDS)
    while True:
        now = datetime.now(UTC)
        try:
            await _take_turn(store, client, f"{int(now.timestamp() // period * period):012}", now - keep)
        except (StoreFailure, OSError, RPCError, DeskhandError) as error:
            log.warning("Old runs were not cleared from the store: %s", error)
        await asyncio.sleep(period - datetime.now(UTC).timestamp() % period)


async def _take_turn(store: Store, client: Client, turn: str, before: datetime) -> None:
    if not await store.create(f"sweeps/{turn}", b""):
        return
    try:
        runs, shared = await Sweep(store, client).clear(before)
    except asyncio.CancelledError:
        await store.delete(f"sweeps/{turn}")  # A command's worker is short-lived, and the next goes on.
        raise
    for earlier in await store.names("sweeps"):
        if earlier < turn:
            await store.delete(f"sweeps/{earlier}")
    if runs or shared:
        log.info("Cleared %d old run(s) and %d unused upload(s) and payload(s).", runs, shared)


class Sweep:
    """It may be cut off at any point, or run twice at once."""

    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._client = store, client

    async def clear(self, before: datetime) -> tuple[int, int]:
        """Clears what has not changed since `before`. Gives the number of runs, and of shared objects."""
        oldest_workflow, oldest_batch = datetime.now(UTC), datetime.max.replace(tzinfo=UTC)
        async for running in self._client.list_workflows(_RUNNING):
            began = running.start_time
            # A batch reports on all its rows at its end, and is older than its present execution.
            if running.workflow_type == "Batch" and (batch := await self._store.record(running.id)):
                began = batch.job.started_at
                oldest_batch = min(oldest_batch, began)
            oldest_workflow = min(oldest_workflow, began)
        cleared, kept = 0, list[str]()
        for folder, changed in (await self._unexpired()).items():
            if changed < min(before, oldest_batch - _HEAD_START) and await self._expire(folder):
                cleared += 1
            else:
                kept.append(f"{folder}/{_RECORD}")
        return cleared, await self._clear_shared(min(before, oldest_workflow - _HEAD_START), kept)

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
        except (DeskhandError, ValidationError, ValueError):
            return False  # A newer Deskhand's, perhaps.
        # One that has not ended may be waiting, or was cut off with a write in doubt.
        if record and (not record.result.ended or record.result.status == "needs_review"):
            return False
        if record and await self._is_running(record):
            return False
        for name in names:
            if name != _RECORD and not name.startswith("writes/"):
                await store.delete(f"{folder}/{name}")
        if record:
            await store.unindex(record)
            await (self._forget if record.frees_its_key else self._trim)(folder, record)
        await store.prune(folder)
        return True

    async def _trim(self, folder: str, record: Record) -> None:
        """The key goes on standing for this result."""
        result, request = record.result, record.job.request
        job = record.job.model_copy(
            update={"request": request.model_copy(update={"files": {}, "recording": False})}
        )
        note = "Its data, files and steps have expired."
        brief = {
            "summary": f"{result.summary.removesuffix(note).strip()} {note}".strip(),
            "writes": tuple(write.model_copy(update={"fields": {}}) for write in result.writes),
            "data": {},
            "files": (),
            "actions": (),
        }
        trimmed = Record(job=job, result=result.model_copy(update=brief))
        await self._store.put(f"{folder}/{_RECORD}", trimmed.model_dump_json().encode())
        await self._store.put(f"{folder}/{EXPIRED}", b"")

    async def _forget(self, folder: str, record: Record) -> None:
        """The key was free already, as its run released no write. So it may be starting again just now."""
        if await self._store.record_in(folder) != record:
            return
        await self._store.delete(f"{folder}/{_RECORD}")
        if await self._is_running(record):
            # Its markers count only while a record says that it has not ended.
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
        """Uploads and payloads are named by their content, so any number of runs may share one."""
        pages = {
            key: changed
            async for key, changed in self._store.listing("batches")
            if _BATCH_PAGE.fullmatch(key)
        }
        for key, changed in pages.items():
            if changed < before:  # Those of a batch that was terminated.
                await self._store.delete(key)
        if not (unused := await self._old_shared(before)):
            return 0
        async for content in self._contents([*holders, *pages]):
            unused -= {key.decode() for key in _SHARED.findall(content)}
        unused &= await self._old_shared(before)  # One that a new run has stored again is young again.
        for key in unused:
            await self._store.delete(key)
        return len(unused)

    async def _old_shared(self, before: datetime) -> set[str]:
        listings = map(self._store.listing, ("uploads", "payloads"))
        return {key for listing in listings async for key, changed in listing if changed < before}

    async def _contents(self, keys: list[str]) -> AsyncIterator[bytes]:
        """Those of these objects, and the requests of all schedules."""
        for key in keys:
            yield await self._store.get(key) or b""
        client, codec = self._client, self._client.data_converter.payload_codec
        async for schedule in await client.list_schedules():
            asking = DescribeScheduleRequest(namespace=client.namespace, schedule_id=schedule.id)
            start = (await client.workflow_service.describe_schedule(asking)).schedule.action.start_workflow
            if start.workflow_type.name in ("Run", "Batch"):
                stored = list(start.input.payloads)
                for payload in [*stored, *(await codec.decode(stored) if codec else ())]:
                    yield payload.data
