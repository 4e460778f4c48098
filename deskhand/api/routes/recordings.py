"""The routes that return a run's recording: its list of steps, and its Playwright trace."""

import tempfile
from collections.abc import Iterator
from typing import IO

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from deskhand.api.auth.access import Reader
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, RunId, Service
from deskhand.core.errors import Code, DeskhandError
from deskhand.runs.jobs import Record
from deskhand.storage.recordings import Manifest, read_manifest, read_trace
from deskhand.storage.store import safe_name

router = APIRouter(tags=["recordings"])
_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
_CHUNK_BYTES = 2**20


@router.get("/runs/{run_id}/recording/manifest", responses=error_responses(404))
async def recording_manifest(api: Api, _: Reader, run_id: RunId) -> Manifest:
    """List the steps recorded so far. Each `screenshot` names a file under `/runs/{run_id}/files/`."""
    if not (manifest := await read_manifest(api.store, await _record(api, run_id))):
        raise _not_found("recording")
    return manifest


@router.get(
    "/runs/{run_id}/recording/trace",
    response_class=Response,
    responses={200: {"content": _ZIP}, **error_responses(404)},
)
async def recording_trace(api: Api, _: Reader, run_id: RunId) -> Response:
    """Return the run's trace as a zip file, for `playwright show-trace`."""
    record, spool = await _record(api, run_id), tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    if not await read_trace(api.store, record, spool):
        spool.close()
        raise _not_found("trace")
    headers = {
        "Content-Length": str(spool.tell()),
        "Content-Disposition": f'attachment; filename="{safe_name(run_id)}-trace.zip"',
    }
    return StreamingResponse(_chunks(spool), headers=headers, media_type="application/zip")


async def _record(api: Service, run_id: str) -> Record:
    if not (record := await api.store.record(run_id)):
        await api.runs.get(run_id)  # This raises if there is no such run.
        raise _not_found("recording yet")
    return record


def _chunks(spool: IO[bytes]) -> Iterator[bytes]:
    with spool:
        spool.seek(0)
        yield from iter(lambda: spool.read(_CHUNK_BYTES), b"")


def _not_found(what: str) -> DeskhandError:
    message = f'The run has no {what}. Start a run with "recording": true, and read it before it expires.'
    return DeskhandError(Code.NOT_FOUND, message)
