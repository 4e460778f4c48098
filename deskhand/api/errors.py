"""Turns exceptions into HTTP error responses, all of the shape `{"error": {code, message, details}}`."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from temporalio.service import RPCError

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.settings import Settings
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.faults import fault_in

_STATUSES = {
    Code.UNAUTHORIZED: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.RUN_NOT_FOUND: 404,
    Code.SCHEDULE_NOT_FOUND: 404,
    Code.CONFLICT: 409,
    Code.KEY_CONFLICT: 409,
    Code.LOCKED: 409,
    Code.STORE_DAMAGED: 409,
    Code.TOO_LARGE: 413,
    Code.TOO_MANY_RUNS: 429,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.TEMPORAL_UNAVAILABLE: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}
_MOST_FAULTS = 10
# Error messages are written for the command line, so its options are reworded as the API's fields.
_WORDING = (
    (re.compile(r"Add --param \S+=VALUE"), 'Add it to "params"'),
    (re.compile(r"--start-url\b"), '"start_url"'),
    (re.compile(r"(?<= )--(playbook|site|model|credentials|sheet)\b(?: NAME)?"), r'"\1"'),
    (re.compile(r" `deskhand runs` lists them\."), ""),
)


class Problem(Model):
    """The body of every error response."""

    error: Error


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Declare these error statuses in a route's `responses`."""
    return {status: {"model": Problem} for status in statuses}


def error_response(
    error: Error, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """Build the response for an error, by default with the HTTP status that fits its code."""
    status = status or _STATUSES.get(error.code, 422)
    body = Problem(error=error).model_dump_json()
    return Response(body, status, {**_HEADERS.get(status, {}), **(headers or {})}, "application/json")


def handle_errors(app: FastAPI, settings: Settings) -> None:
    @app.exception_handler(DeskhandError)
    async def refused(_: Request, failure: DeskhandError) -> Response:
        message = failure.error.message
        for folder in (settings.playbooks, settings.profiles):
            message = message.replace(str(folder), folder.name)
        for pattern, words in _WORDING:
            message = pattern.sub(words, message)
        return error_response(failure.error.model_copy(update={"message": message}))

    @app.exception_handler(RequestValidationError)
    async def invalid_request(_: Request, failure: RequestValidationError) -> Response:
        # The input is not quoted, as it may hold credentials.
        faults = [
            f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))[:100]}: {fault['msg']}"
            for fault in failure.errors()[:_MOST_FAULTS]
        ]
        return error_response(Error(code=Code.INVALID_INPUT, message=f"Bad input. {'; '.join(faults)}."))

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, failure: HTTPException) -> Response:
        code = Code.NOT_FOUND if failure.status_code == 404 else Code.INVALID_INPUT
        error = Error(code=code, message=f"{failure.detail}. /openapi.json lists the routes.")
        return error_response(error, failure.status_code, failure.headers)

    @app.exception_handler(RPCError)
    @app.exception_handler(TimeoutError)
    async def no_temporal(_: Request, failure: Exception) -> Response:
        why = (
            f"Temporal failed: {failure}"
            if str(failure)
            else "Temporal or its workers did not answer in time"
        )
        message = f"{why}. The request may still take effect: read the run before you send it again."
        return error_response(Error(code=Code.TEMPORAL_UNAVAILABLE, message=message))

    @app.exception_handler(StoreFailure)
    async def no_store(_: Request, failure: Exception) -> Response:
        return error_response(Error(code=Code.UNAVAILABLE, message=f"{fault_in(failure)} Try again."))
