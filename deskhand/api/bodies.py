"""Reads a request's JSON body, within limits that keep the server responsive."""

import asyncio
import time

from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive

from deskhand.core.errors import Code, DeskhandError

LARGEST_BODY = 1024 * 1024
DEEPEST_BODY = 32
MOST_VALUES = 100_000
MOST_CONTAINERS = 20_000
MOST_ITEMS = 10_000
MOST_FIELDS = 1000
_LARGEST_PAYLOADS = 16 * 1024 * 1024
_SMALL_BODY = 2048
_PAUSE_SECONDS = 0.005
_COSTLY_SECONDS = 0.02


def too_large(what: str, limit: int) -> DeskhandError:
    return DeskhandError(Code.TOO_LARGE, f"{what} is larger than the limit of {limit:,} bytes.")


class BodyReader:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._all_in_turn_until = 0.0

    def note_refusal(self, processor_seconds: float) -> None:
        """A small body can be costly too. After such a one, all bodies are taken in turn for a second."""
        if processor_seconds > _COSTLY_SECONDS:
            self._all_in_turn_until = time.monotonic() + 1

    async def read(self, request: Request) -> Receive:
        """Reads and checks the body, and gives it to the route as JSON, whatever its header said."""
        limit = _LARGEST_PAYLOADS if request.scope["path"].startswith("/codec/") else LARGEST_BODY
        declared, chunks = request.headers.get("content-length", ""), bytearray()
        if declared.isdecimal() and int(declared) > limit:
            raise too_large("The body", limit)
        async for chunk in request.stream():
            chunks += chunk
            if len(chunks) > limit:
                raise too_large("The body", limit)
        if len(body := bytes(chunks)) > _SMALL_BODY or time.monotonic() < self._all_in_turn_until:
            # These bodies go on one at a time, and other requests are answered in the pauses between them.
            async with self._turn:
                await asyncio.sleep(_PAUSE_SECONDS)
        if body:
            _check(body)
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        return receive


def _check(body: bytes) -> None:
    _check_count(body)
    try:
        value = from_json(body, allow_inf_nan=False)
    except ValueError as fault:
        raise DeskhandError(Code.INVALID_INPUT, f"The body is not JSON: {fault}.") from None
    _check_shape(value, 1)


def _check_shape(value: object, depth: int) -> None:
    """Validation builds an error for each wrong item or field, so their number is limited before it."""
    if not isinstance(value, list | dict):
        return
    if depth > DEEPEST_BODY:
        raise DeskhandError(Code.INVALID_INPUT, f"The body is nested more than {DEEPEST_BODY} deep.")
    if isinstance(value, list) and len(value) > MOST_ITEMS:
        raise DeskhandError(Code.INVALID_INPUT, f"A list in the body has more than {MOST_ITEMS:,} items.")
    if isinstance(value, dict) and len(value) > MOST_FIELDS:
        raise DeskhandError(Code.INVALID_INPUT, f"An object in the body has over {MOST_FIELDS:,} fields.")
    for each in value.values() if isinstance(value, dict) else value:
        _check_shape(each, depth + 1)


def _check_count(body: bytes) -> None:
    """Counts the values by the punctuation outside strings, which is far quicker than parsing them."""
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MOST_VALUES)
    signs = b"".join(pieces[::2])
    if signs.count(b",") >= MOST_VALUES or signs.count(b"[") + signs.count(b"{") > MOST_CONTAINERS:
        raise DeskhandError(
            Code.TOO_LARGE,
            f"The body has more than {MOST_VALUES:,} values, or {MOST_CONTAINERS:,} lists and objects. "
            "Split the job, or upload the rows as a file.",
        )
