"""A worker's `/healthz` and `/readyz` HTTP endpoints.

They are served on the worker's own event loop, so a stuck worker answers neither.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Literal

from temporalio.client import Client
from temporalio.service import RPCError

from deskhand.core.errors import Code, DeskhandError
from deskhand.storage.store import Store

_ANSWER_SECONDS = 2
_LONGEST_REQUEST = 8192


@dataclass
class Probes:
    """The liveness and readiness checks of one worker."""

    client: Client
    store: Store
    state: Literal["starting", "working", "draining"] = "starting"

    async def _temporal_answers(self) -> bool:
        with suppress(RPCError):
            return await self.client.service_client.check_health(timeout=timedelta(seconds=_ANSWER_SECONDS))
        return False

    async def _answer(self, path: str) -> tuple[HTTPStatus, dict[str, object]]:
        if path == "/healthz":
            return HTTPStatus.OK, {"status": "ok"}
        if path != "/readyz":
            return HTTPStatus.NOT_FOUND, {"paths": ["/healthz", "/readyz"]}
        temporal, fault = await asyncio.gather(self._temporal_answers(), self.store.write_fault())
        checks = {"working": self.state == "working", "temporal": temporal, "store": not fault}
        status = HTTPStatus.OK if all(checks.values()) else HTTPStatus.SERVICE_UNAVAILABLE
        return status, {"status": self.state, **checks, **({"store_fault": fault} if fault else {})}

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5 * _ANSWER_SECONDS)
            method, target, _ = head.decode("latin-1").split(" ", 2)
            status, fields = await self._answer(target.partition("?")[0])
            body = json.dumps(fields)
            answer = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
            answer += f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            writer.write((answer if method == "HEAD" else answer + body).encode())
            await writer.drain()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Serves the endpoints during the block, and yields the port. Port 0 chooses a free one."""
        try:
            server = await asyncio.start_server(self._serve, host, port, limit=_LONGEST_REQUEST)
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            message = f"Cannot listen on {host}:{port}: {why}. Choose another --host or --port."
            raise DeskhandError(Code.INVALID_INPUT, message) from None
        with closing(server):
            yield server.sockets[0].getsockname()[1]
