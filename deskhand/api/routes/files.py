"""The routes that download a run's files and accept callers' uploads."""

import asyncio
import hashlib
import mimetypes
import tempfile
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from deskhand.api.admission import LONGEST_FILE_NAME, upload_in
from deskhand.api.auth.access import Reader, Runner
from deskhand.api.bodies import too_large
from deskhand.api.errors import error_responses
from deskhand.api.service import CALL_SECONDS, Api, RunId, Service
from deskhand.api.spreadsheets import SPREADSHEET, Ending, rows_of, spreadsheet
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.planning.batches.report import write_rows
from deskhand.planning.plans import LARGEST_UPLOAD
from deskhand.playbooks.error_phrases import quoted
from deskhand.storage.store import run_folder, safe_name

router = APIRouter(tags=["files"])
_INLINE_TYPES = ("image/png", "image/jpeg")
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Uploaded(Model):
    file: str
    """The value for a `file` param."""
    size: int


@router.get(
    "/runs/{run_id}/files/{name}",
    response_class=Response,
    responses={200: {"content": _BYTES}, **error_responses(404)},
)
async def read_file(api: Api, _: Reader, run_id: RunId, name: str) -> Response:
    """Return a download or a screenshot, by its `name` in the run's result."""
    if name != safe_name(name):
        raise _missing(name)
    return await download(api, f"{run_folder(run_id)}/files/{name}", name)


@router.get("/runs/{run_id}/data/{name}.{ending}", response_class=Response, responses=SPREADSHEET)
async def read_data(api: Api, _: Reader, run_id: RunId, name: str, ending: Ending) -> Response:
    """Return a list in the run's `data` as a CSV file or a workbook."""
    async with asyncio.timeout(CALL_SECONDS):
        items = (await api.runs.get(run_id)).data.get(name := unquote(name))
    if not isinstance(items, list):
        raise DeskhandError(Code.NOT_FOUND, f"The run's data has no list {quoted(name)}.")
    return await spreadsheet(f"{name}.{ending}", lambda path: write_rows(path, rows_of(name, items)))


async def download(api: Service, key: str, name: str) -> Response:
    """Stream a stored file. A site wrote its content, so a browser may display it only if it is a picture."""
    if not (found := await api.store.stream(key)):
        raise _missing(name)
    kind = mimetypes.guess_type(name)[0] or ""
    is_inert = kind in (*_INLINE_TYPES, "text/csv", "text/plain", "application/pdf", "application/zip")
    disposition = "inline" if kind in _INLINE_TYPES else "attachment"
    headers = {
        "Content-Type": kind if is_inert else "application/octet-stream",
        "Content-Length": str(found[0]),
        "Content-Disposition": f'{disposition}; filename="{safe_name(name)}"',
    }
    return StreamingResponse(found[1], headers=headers)


def _missing(name: str) -> DeskhandError:
    return DeskhandError(Code.NOT_FOUND, f"The run has no file {quoted(name)}.")


async def _refuse_multipart(request: Request, _: Runner) -> None:
    """Refuse a multipart form. This runs before `name` is checked, since such a caller omits it."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        message = 'Send the file itself as the body: curl "…/uploads?name=NAME" --data-binary @FILE.'
        raise DeskhandError(Code.INVALID_INPUT, message)


@router.post(
    "/uploads",
    status_code=201,
    dependencies=[Depends(_refuse_multipart)],
    responses=error_responses(413),
    openapi_extra={"requestBody": {"content": _BYTES}},
)
async def upload(
    api: Api,
    request: Request,
    name: Annotated[str, Query(description="The file name that the site will see.")],
) -> Uploaded:
    """Store the request's body as a file, for a `file` param or a batch."""
    if not upload_in(f"uploads/{'0' * 64}/{name}"):
        message = f"name must be that of a file, with no folder, in at most {LONGEST_FILE_NAME} bytes."
        raise DeskhandError(Code.INVALID_INPUT, message)
    if int(request.headers.get("content-length", 0)) > LARGEST_UPLOAD:
        raise too_large("The file", LARGEST_UPLOAD)
    digest, size = hashlib.sha256(), 0
    with tempfile.NamedTemporaryFile(prefix="deskhand-upload-") as spool:
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > LARGEST_UPLOAD:
                    raise too_large("The file", LARGEST_UPLOAD)
                digest.update(chunk)
                await asyncio.to_thread(spool.write, chunk)
        except ClientDisconnect:
            raise DeskhandError(Code.INVALID_INPUT, "The upload broke off.") from None
        spool.flush()
        key = f"uploads/{digest.hexdigest()}"
        await api.store.put(key, Path(spool.name))
    return Uploaded(file=f"{key}/{name}", size=size)
