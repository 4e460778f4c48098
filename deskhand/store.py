"""The store: run records, markers, locks and files, in a folder or a bucket."""

import re
from pathlib import Path

import obstore
from obstore.exceptions import AlreadyExistsError
from obstore.store import LocalStore
from pydantic_core import from_json

from deskhand.buckets import open_bucket
from deskhand.errors import Code, DeskhandError
from deskhand.jobs import RECORD_FORMAT, Record, RunRequest, key_conflict
from deskhand.model import digest
from deskhand.results import File, Result
from deskhand.settings import Settings

_END_OF_TIME_MS = 10**14


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII)[-80:].strip(".-") or "unnamed"


def run_folder(run_id: str) -> str:
    # The digest keeps apart ids that differ only in case or in what a file name cannot hold.
    return f"runs/{safe_name(run_id)}-{digest(run_id)[:12]}"


class Store:
    """Every write is atomic: a reader sees all of an object or none of it."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.store or str(settings.folder("store"))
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

    async def put(self, key: str, content: bytes | Path) -> None:
        await obstore.put_async(self._objects, key, content)

    async def create(self, key: str, content: bytes) -> bool:
        """Puts an object only where there is none. Of several callers, exactly one gets True."""
        try:
            await obstore.put_async(self._objects, key, content, mode="create")
        except AlreadyExistsError:
            return False
        return True

    async def delete(self, key: str) -> None:
        try:
            await obstore.delete_async(self._objects, key)
        except FileNotFoundError:
            return

    async def names(self, folder: str) -> list[str]:
        listed = await obstore.list(self._objects, f"{folder}/").collect_async()
        return sorted(item["path"].removeprefix(f"{folder}/") for item in listed)

    async def add_file(self, run_id: str, name: str, content: bytes | Path) -> File:
        key = f"{run_folder(run_id)}/files/{safe_name(name)}"
        await self.put(key, content)
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        return File(name=safe_name(name), location=f"{self._root.rstrip('/')}/{key}", size=size)

    async def file(self, run_id: str, name: str) -> bytes | None:
        return await self.get(f"{run_folder(run_id)}/files/{safe_name(name)}")

    async def record(self, run_id: str) -> Record | None:
        return await self._record_in(run_folder(run_id))

    async def result_for(self, run_id: str, request: RunRequest) -> Result | None:
        """The result that a key stands for already. A key that was used with other input is an error."""
        record = await self.record(run_id)
        if not record or record.result.status == "previewed":
            return None
        if not record.job.request.same_job(request):
            raise key_conflict(run_id)
        return record.result if record.result.ended and not record.frees_its_key else None

    async def save(self, record: Record) -> None:
        await self.put(f"{run_folder(record.job.run_id)}/record.json", record.model_dump_json().encode())

    async def index(self, record: Record) -> None:
        countdown = _END_OF_TIME_MS - int(record.job.started_at.timestamp() * 1000)
        await self.put(f"index/{countdown}-{run_folder(record.job.run_id).removeprefix('runs/')}", b"")

    async def newest(self, limit: int) -> list[Record]:
        folders = dict.fromkeys(name.partition("-")[2] for name in await self.names("index"))
        records = [await self._record_in(f"runs/{folder}") for folder in list(folders)[:limit]]
        return [record for record in records if record]

    async def _record_in(self, folder: str) -> Record | None:
        if (stored := await self.get(f"{folder}/record.json")) is None:
            return None
        fields = from_json(stored)
        if fields["format"] > RECORD_FORMAT:
            message = f"{self._root}/{folder} was written by a newer Deskhand. Upgrade to read it."
            raise DeskhandError(Code.INVALID_INPUT, message)
        return Record.model_validate(fields)
