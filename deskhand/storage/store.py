"""An atomic object store in a folder or a bucket, with methods for each run's record, files and stop."""

import asyncio
import os
import re
import time
import uuid
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import obstore
from obstore.exceptions import AlreadyExistsError
from obstore.store import LocalStore
from pydantic_core import from_json

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import File, Result
from deskhand.core.settings import Settings
from deskhand.runs.decisions import Stop
from deskhand.runs.jobs import RECORD_FORMAT, Job, Record, RunRequest, key_conflict
from deskhand.storage.buckets import STORE_TROUBLE, StoreFailure, create_in_bucket, open_bucket
from deskhand.storage.faults import DamagedObject, fault_in, log_seldom, parsing
from deskhand.storage.index import RowInRecord, RunRow, catalog_key, countdown, keys_of, live_keys, row_of

_CHUNK_BYTES = 1024 * 1024
_NAMES_AT_ONCE = 200
_PROBE_SECONDS, _PROBE_EVERY_SECONDS = 2, 5
_BATCH_ID = re.compile(r"([a-z0-9-]{1,16}-[0-9a-f]{6})(?:-preview)?")


def safe_name(text: str) -> str:
    """Reduce a text to at most 80 characters that are safe in a file name."""
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII)[-80:].strip(".-") or "unnamed"


def run_folder(run_id: str) -> str:
    # The digest keeps apart ids that differ only in case or in what a file name cannot hold.
    return f"runs/{safe_name(run_id)}-{digest(run_id)[:12]}"


class Store:
    """An object store on a disk or in a bucket. Every put is atomic, so no reader sees half an object."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.store or str(settings.folder("store"))
        self._cleanups: set[asyncio.Task[None]] = set()
        self._probe: tuple[float, asyncio.Task[str | None]] | None = None
        self.has_failed = False
        """A write has failed, and no probe has succeeded since."""
        if "://" in self._root:
            self._objects = open_bucket(self._root)
        else:
            folder = Path(self._root).expanduser().absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._root, self._objects = str(folder), LocalStore(folder)

    async def get(self, key: str) -> bytes | None:
        try:
            return bytes(await (await obstore.get_async(self._objects, key)).bytes_async())
        except FileNotFoundError:
            return None

    async def stream(self, key: str) -> tuple[int, AsyncIterator[bytes]] | None:
        """Return an object's size and its content in chunks, or None if there is no such object."""
        try:
            found = await obstore.get_async(self._objects, key)
        except FileNotFoundError:
            return None
        return found.meta["size"], (bytes(chunk) async for chunk in found.stream(_CHUNK_BYTES))

    async def has(self, key: str) -> bool:
        try:
            await obstore.head_async(self._objects, key)
        except FileNotFoundError:
            return False
        return True

    def location_of(self, key: str) -> str:
        return f"{self._root.rstrip('/')}/{key}"

    async def put(self, key: str, content: bytes | Path) -> None:
        with self._writing():
            await obstore.put_async(self._objects, key, content)

    async def create(self, key: str, content: bytes) -> bool:
        """Puts an object only where there is none. Of several callers, exactly one gets True."""
        with self._writing():
            if not isinstance(self._objects, LocalStore):
                return await create_in_bucket(self._objects, key, content)
            with suppress(AlreadyExistsError):
                await obstore.put_async(self._objects, key, content, mode="create")
                return True
            return False

    async def delete(self, key: str) -> None:
        with self._writing(), suppress(FileNotFoundError):
            await obstore.delete_async(self._objects, key)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Logs a failed write, and raises it as a `StoreFailure`, which activities retry for ever."""
        try:
            yield
        except FileNotFoundError:  # The file to store or the bucket is missing, so waiting will not help.
            raise
        except STORE_TROUBLE as error:
            if not self.has_failed:
                self.has_failed, self._probe = True, None
            fault, cause = fault_in(error), str(error).partition("\n")[0][:300]
            log_seldom(fault + self._root, f"{fault} Runs wait until {self._root} takes writes. {cause}")
            raise StoreFailure(str(error)) from error

    async def write_fault(self) -> str | None:
        """Says why the store takes no writes, or returns None if it does. One probe serves for 5 s."""
        if not self._probe or time.monotonic() - self._probe[0] > _PROBE_EVERY_SECONDS:
            self._probe = time.monotonic(), asyncio.create_task(self._try_a_write())
        return await asyncio.shield(self._probe[1])

    async def _try_a_write(self) -> str | None:
        key = f"probe/{uuid.uuid4().hex}"
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.put(key, b"A full disk still takes an empty file.")
                await self.delete(key)
        except STORE_TROUBLE as error:
            return fault_in(error)
        self.has_failed = False
        return None

    async def prune(self, folder: str) -> None:
        """Removes the empty folders that deleting leaves on a disk."""
        if isinstance(self._objects, LocalStore):
            for path, _, _ in os.walk(f"{self._root}/{folder}", topdown=False):
                with suppress(OSError):
                    Path(path).rmdir()

    async def names(self, folder: str) -> list[str]:
        """Return the sorted keys under the folder, relative to that folder."""
        listed = await obstore.list(self._objects, f"{folder}/").collect_async()
        return sorted(item["path"].removeprefix(f"{folder}/") for item in listed)

    async def children(self, folder: str) -> list[str]:
        """Return the names of the objects and the folders directly in the folder, in any order."""
        if isinstance(self._objects, LocalStore):
            return [name for name in _listed(f"{self._objects.prefix or ''}/{folder}") if "#" not in name]
        listed = await obstore.list_with_delimiter_async(self._objects, f"{folder}/")
        paths = [*listed["common_prefixes"], *(item["path"] for item in listed["objects"])]
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    async def listing(self, folder: str) -> AsyncIterator[tuple[str, datetime]]:
        """Every key under the folder, in any order, with the time of its last change."""
        async for items in obstore.list(self._objects, f"{folder}/"):
            for item in items:
                yield item["path"], item["last_modified"]

    async def in_order(self, folder: str, after: str) -> AsyncIterator[list[str]]:
        """Lazily yield the sorted names that come after `after`. Each name has the form `part/rest`."""
        if isinstance(self._objects, LocalStore):  # LocalStore's listing is unordered, and stats every file.
            for names in _in_order(str(self._objects.prefix or "") + f"/{folder}", after):
                yield names
            return
        offset = f"{folder}/{after}" if after else None
        async for items in obstore.list(
            self._objects, f"{folder}/", offset=offset, chunk_size=_NAMES_AT_ONCE
        ):
            yield [item["path"].removeprefix(f"{folder}/") for item in items]

    async def add_file(self, run_id: str, name: str, content: bytes | Path) -> File:
        key = f"{run_folder(run_id)}/files/{safe_name(name)}"
        await self.put(key, content)
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        return File(name=safe_name(name), location=self.location_of(key), size=size)

    async def file(self, run_id: str, name: str) -> bytes | None:
        return await self.get(f"{run_folder(run_id)}/files/{safe_name(name)}")

    async def record(self, run_id: str) -> Record | None:
        """Returns None if the run has no record, and raises `DamagedObject` if it cannot be read."""
        return await self.record_in(run_folder(run_id))

    async def intact_record(self, run_id: str) -> Record | None:
        """Returns None for a damaged record too. Never use it to decide that a key or a lock is free."""
        with suppress(DamagedObject):
            return await self.record(run_id)
        return None

    async def is_batch(self, run_id: str) -> bool:
        """Whether the id is a batch's.

        A batch's record looks like that of a run of its first row, and must never be used as one.
        """
        batch_id = _BATCH_ID.fullmatch(run_id)
        return bool(batch_id and await self.has(f"batches/{batch_id[1]}/memory.json"))

    async def result_for(self, run_id: str, request: RunRequest) -> Result | None:
        """Return the final result that this key already has, if any. Raise if its input was different."""
        record = await self.record_for(run_id, request)
        return record.result if record and record.result.ended and not record.frees_its_key else None

    async def record_for(self, run_id: str, request: RunRequest) -> Record | None:
        """Return the record of an earlier run with this key, if any. Raise if its input was different."""
        if await self.is_batch(run_id):
            message = f'"{run_id}" is the id of a batch. To go on with it, send its rows as a batch.'
            raise DeskhandError(Code.KEY_CONFLICT, message)
        record = await self.record(run_id)
        if not (record and record.job.request.plan) or record.result.status == "previewed":
            return None
        if not record.job.request.same_job(request):
            raise key_conflict(run_id)
        return record

    async def save(self, record: Record) -> None:
        """Store the record and its index entries concurrently, so that the index adds no wait."""
        folder, row = run_folder(record.job.run_id), _row_of(record)
        await asyncio.gather(
            self.put(f"{folder}/record.json", record.model_dump_json().encode()),
            *(self.put(key, b"") for key in keys_of(row, folder)),
        )
        if record.result.ended:
            cleanup = asyncio.create_task(self._delete_stale(live_keys(row, folder)))
            self._cleanups.add(cleanup)
            cleanup.add_done_callback(self._cleanups.discard)

    async def save_first(self, record: Record) -> bool:
        """Like `save` for a run that is beginning, but returns False if the run has a record already."""
        folder = run_folder(record.job.run_id)
        entries = keys_of(_row_of(record), folder)
        is_first, _ = await asyncio.gather(
            self.create(f"{folder}/record.json", record.model_dump_json().encode()),
            asyncio.gather(*(self.put(key, b"") for key in entries)),
        )
        if not is_first:
            await self._delete_stale(entries)
        return is_first

    async def note_stop(self, job: Job, stop: Stop) -> None:
        """Store a request to stop, which a run in review reads when it goes on. The first one stands."""
        await self.create(_stop_key(job), stop.model_dump_json().encode())

    async def stop_of(self, job: Job) -> Stop | None:
        stored = await self.get(_stop_key(job))
        with suppress(ValueError):
            return None if stored is None else Stop.model_validate_json(stored)
        return Stop(by=None, at=job.started_at)  # A damaged request to stop still stops the run.

    async def _delete_stale(self, keys: list[str]) -> None:
        with suppress(StoreFailure, OSError):  # On a failure, the next listing of runs deletes them.
            await asyncio.gather(*map(self.delete, keys))

    async def unindex(self, record: Record) -> None:
        """Takes the run out of every list."""
        folder, row = run_folder(record.job.run_id), _row_of(record)
        keys = {*live_keys(row, folder), *keys_of(row, folder)}
        keys.add(catalog_key(countdown(row.started_at).partition("/")[0]))
        if any(decision.ends_a_review for decision in record.result.decisions):
            for path in {"playbook", row.path}:
                keys.update(keys_of(row.model_copy(update={"status": "needs_review", "path": path}), folder))
        await asyncio.gather(*map(self.delete, keys))

    async def row_in(self, folder: str) -> RunRow | None:
        """Read a run's row for a list. This is faster than `record_in`, as it skips the plan and steps."""
        if not (stored := await self.listed_in(folder)):
            return None
        row = stored.row()
        return (
            row.model_copy(update={"batch": True, "params": {}}) if await self.is_batch(row.run_id) else row
        )

    async def listed_in(self, folder: str) -> RowInRecord | None:
        stored = await self._record_text(folder)
        with parsing(self.location_of(f"{folder}/record.json")):
            return None if stored is None else RowInRecord.model_validate_json(stored)

    async def record_in(self, folder: str) -> Record | None:
        if (stored := await self._record_text(folder)) is None:
            return None
        with parsing(self.location_of(f"{folder}/record.json")):
            fields = from_json(stored)
            if fields["format"] > RECORD_FORMAT:
                message = f"{self._root}/{folder} was written by a newer Deskhand. Upgrade to read it."
                raise DeskhandError(Code.INVALID_INPUT, message)
            return Record.model_validate(fields)

    async def _record_text(self, folder: str) -> bytes | None:
        if not isinstance(self._objects, LocalStore):
            return await self.get(f"{folder}/record.json")
        # Reading a small file takes less than the two trips to obstore's threads, and a page reads 50.
        with suppress(FileNotFoundError, NotADirectoryError):
            return Path(self._objects.prefix or "", folder, "record.json").read_bytes()
        return None


def _stop_key(job: Job) -> str:
    """The name includes the start time, so that a stop does not apply to a later run with the same key."""
    return f"{run_folder(job.run_id)}/stop-{job.started_at:%Y%m%dT%H%M%S%f}.json"


def _row_of(record: Record) -> RunRow:
    plan = record.job.request.plan
    return row_of(record.result, record.job.started_at, plan.site.name if plan else None)


def _listed(path: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(path)  # noqa: PTH208 (a Path for each name triples the time)
    return []


def _in_order(folder: str, after: str) -> Iterator[list[str]]:
    first_part, _, rest = after.partition("/")
    for part in sorted(_listed(folder)):
        if part >= first_part:
            names = sorted(_listed(f"{folder}/{part}"))
            first = bisect_right(names, rest) if part == first_part else 0
            for start in range(first, len(names), _NAMES_AT_ONCE):
                # A name with a # is the temporary file of a put that is under way.
                yield [f"{part}/{name}" for name in names[start : start + _NAMES_AT_ONCE] if "#" not in name]
