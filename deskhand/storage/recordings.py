"""Reads a run's recording from the store: a screenshot and a piece of Playwright trace per step."""

import asyncio
import io
import zipfile
from datetime import datetime
from pathlib import Path
from typing import IO, Self
from urllib.parse import quote

from deskhand.core.base_model import Model
from deskhand.runs.jobs import Job, Record, Recording
from deskhand.storage.store import Store, run_folder, safe_name

MOST_STEPS = 1_000
MOST_BYTES = 200 * 2**20
_READS_AT_ONCE = 50


class RecordingOptions(Model):
    """What to record of a run, and where."""

    id: str
    """Derived from the start time, so a run whose key is used again gets a new recording."""
    wanted: Recording

    @classmethod
    def of(cls, job: Job) -> Self | None:
        asked = job.request.recording
        wanted = Recording(screenshots=asked, trace=asked) if isinstance(asked, bool) else asked
        if not (wanted.screenshots or wanted.trace):
            return None
        return cls(id=f"{int(job.started_at.timestamp() * 1000):x}", wanted=wanted)

    def folder(self, run_id: str) -> str:
        return f"{run_folder(run_id)}/recording/{self.id}"


class RecordedStep(Model):
    """One step in a recording's manifest."""

    number: int
    step: str
    action: str
    outcome: str
    """`ok`, or an error code."""
    url: str
    at: datetime
    duration_ms: int
    browser: int = 1
    """Which of the run's browsers did the step. A run gets a new one after a loss or an approval."""
    screenshot: str | None = None
    """The name of a file of the run."""
    traced: bool = False


class RecordingEntry(RecordedStep):
    """A recorded step as it is stored, with its lease and sizes."""

    lease: str
    trace_bytes: int
    total_bytes: int
    """The size of the whole recording up to and including this step."""

    @property
    def name(self) -> str:
        # A worker that has lost its lease may still record a step with the same number as the next worker, so
        # the name includes the lease.
        return f"{self.number:04}-{self.lease[:8]}"

    @property
    def is_last(self) -> bool:
        return self.number >= MOST_STEPS or self.total_bytes >= MOST_BYTES


class TraceFile(Model):
    url: str
    size: int
    """An upper bound on the size, in bytes."""


class Manifest(Model):
    """The list of a recording's steps, and the address of its trace."""

    run_id: str
    complete: bool
    """True if the run has ended."""
    truncated: bool
    """The recording met a limit, and later steps are not in it."""
    trace: TraceFile | None
    steps: tuple[RecordedStep, ...]


async def read_entries(store: Store, folder: str, *, only_last: bool = False) -> list[RecordingEntry]:
    names = [name for name in await store.names(folder) if name.endswith(".json")]
    names, stored = names[-1:] if only_last else names, list[bytes | None]()
    for start in range(0, len(names), _READS_AT_ONCE):
        stored += await asyncio.gather(
            *(store.get(f"{folder}/{name}") for name in names[start : start + _READS_AT_ONCE])
        )
    return [RecordingEntry.model_validate_json(content) for content in stored if content]


async def read_manifest(store: Store, record: Record) -> Manifest | None:
    """Return the steps recorded so far, or None if the run has no recording."""
    run_id = record.job.run_id
    if not (options := RecordingOptions.of(record.job)):
        return None
    entries = await read_entries(store, options.folder(run_id))
    leases = list(dict.fromkeys(entry.lease for entry in entries))
    size = sum(entry.trace_bytes for entry in entries)
    return Manifest(
        run_id=run_id,
        complete=record.result.ended,
        truncated=any(entry.is_last for entry in entries),
        trace=TraceFile(url=f"/runs/{quote(run_id, safe='')}/recording/trace", size=size) if size else None,
        steps=tuple(
            RecordedStep.model_validate(dict(entry) | {"browser": leases.index(entry.lease) + 1})
            for entry in entries
        ),
    )


async def read_trace(store: Store, record: Record, into: IO[bytes]) -> bool:
    """Writes the whole run as one file for Playwright's viewer. False where there is no trace."""
    options = RecordingOptions.of(record.job)
    folder = options.folder(record.job.run_id) if options else None
    pieces = [name for name in await store.names(folder) if name.endswith(".zip")] if folder else []
    if not pieces:
        return False
    with zipfile.ZipFile(into, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as whole:
        for name in pieces:
            if piece := await store.get(f"{folder}/{name}"):
                await asyncio.to_thread(_append, whole, name.removesuffix(".zip"), piece)
    return True


async def copy_recording(store: Store, run_id: str, folder: Path) -> bool:
    """Writes the manifest, the screenshots and the trace into a folder. False where the run has none."""
    record = await store.record(run_id)
    manifest = record and await read_manifest(store, record)
    if not (record and manifest and manifest.steps):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    for name in filter(None, (step.screenshot for step in manifest.steps)):
        (folder / safe_name(name)).write_bytes(await store.file(run_id, name) or b"")
    if manifest.trace:
        with (folder / "trace.zip").open("wb") as file:
            await read_trace(store, record, file)
    return True


def _append(whole: zipfile.ZipFile, name: str, content: bytes) -> None:
    """Add one step's trace to the zip.

    Playwright's viewer puts all the logs in a zip on one timeline, and they share its resources.
    """
    taken = set(whole.namelist())
    with zipfile.ZipFile(io.BytesIO(content)) as piece:
        for member in piece.namelist():
            target = f"{name}-{member}" if member.startswith("trace.") else member
            if target not in taken:
                whole.writestr(target, piece.read(member))
