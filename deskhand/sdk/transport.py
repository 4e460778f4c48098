"""The HTTP connection of `Client`: finds the server and key, raises its errors, and retries in an outage."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.telemetry.context import caller_context
from deskhand.sdk.types import KEY_FILE, URL_FILE

_SILENCE_SECONDS = 45
"""The read timeout, added to any `wait` of the request. An event stream sends a comment every 15 s."""
_PAUSE_SECONDS = 0.25


class Outage(Exception):
    """The server, or a proxy in front of it, gave no answer. The server may still have got the request."""


def _read_home_file(name: str) -> str | None:
    with suppress(OSError):
        return (
            (Path(os.environ.get("DESKHAND_HOME") or "~/.deskhand").expanduser() / name).read_text().strip()
        )
    return None


class Transport:
    def __init__(self, url: str | None, api_key: str | None, patience: float) -> None:
        local = _read_home_file(URL_FILE)
        url = (url or os.environ.get("DESKHAND_URL") or local or "").rstrip("/")
        if not url.startswith(("http://", "https://")):
            message = (
                "Start `deskhand serve`, or give the API's address as url or DESKHAND_URL: https://host."
            )
            raise DeskhandError(Code.INVALID_INPUT, message)
        # The key in the home folder is sent only to the server of that folder.
        is_local = url.replace("//localhost:", "//127.0.0.1:") == local
        api_key = (
            api_key or os.environ.get("DESKHAND_API_KEY") or (_read_home_file(KEY_FILE) if is_local else None)
        )
        if not api_key or not (api_key.isascii() and api_key.strip().isprintable()):
            raise DeskhandError(Code.UNAUTHORIZED, f"Give a key for {url}, as api_key or DESKHAND_API_KEY.")
        self.url, self._key, self._patience = url, api_key.strip(), patience
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}
        self._was_reached = False

    @property
    def _http(self) -> httpx.AsyncClient:
        """The HTTP client of the running event loop. A connection cannot be shared between loops."""
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            self._clients = {each: http for each, http in self._clients.items() if not each.is_closed()}
            self._clients[loop] = httpx.AsyncClient(
                base_url=self.url,
                headers={"Authorization": f"Bearer {self._key}"},
                limits=httpx.Limits(max_connections=None, keepalive_expiry=30),
                trust_env=httpx.URL(self.url).host not in ("localhost", "127.0.0.1", "::1"),
            )
        return self._clients[loop]

    async def close(self) -> None:
        if http := self._clients.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    async def open(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        headers: dict[str, str] | None = None,
        content: Any = None,
    ) -> httpx.Response:
        """Returns a successful response with its body unread. Raises DeskhandError or Outage otherwise."""
        request = self._http.build_request(
            method,
            path,
            params={name: value for name, value in query.items() if value is not None},
            headers=caller_context() | (headers or {}),
            content=content,
            timeout=httpx.Timeout(_SILENCE_SECONDS + (query.get("wait") or 0), connect=10),
        )
        try:
            response = await self._http.send(request, stream=True)
        except httpx.TransportError as error:
            if isinstance(error, httpx.ConnectError) and not self._was_reached:
                raise DeskhandError(Code.UNAVAILABLE, f"Cannot connect to {self.url}: {error}.") from None
            self._was_reached = True
            raise Outage(str(error) or type(error).__name__) from None
        self._was_reached = True
        if response.is_success:
            return response
        await read(response)
        try:
            refusal = Error.model_validate(response.json()["error"])
        except (ValueError, LookupError, TypeError):
            refusal = Error(code=Code.UNAVAILABLE, message=f"{self.url} answered {response.status_code}.")
        raise (
            Outage(refusal.message) if response.status_code in (502, 503, 504) else DeskhandError.of(refusal)
        )

    async def wait_to_retry(self, outage: Outage, since: float, **details: str) -> None:
        """Pauses before a retry, or raises if the outage has lasted too long. `since` is monotonic time."""
        if time.monotonic() - since >= self._patience:
            raise self.unanswered(outage, **details) from None
        await asyncio.sleep(_PAUSE_SECONDS)

    def unanswered(self, outage: Outage, **details: str) -> DeskhandError:
        advice = f' The run "{details["run_id"]}" may go on: read it later.' if details else ""
        return DeskhandError(
            Code.UNAVAILABLE, f"No answer from {self.url}: {str(outage).rstrip('.')}.{advice}", **details
        )


async def read(response: httpx.Response) -> bytes:
    try:
        return await response.aread()
    except httpx.TransportError as error:
        raise Outage(str(error) or type(error).__name__) from None
    finally:
        await response.aclose()


async def data_lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Yields the data of each complete server-sent event.

    httpx's own line splitting is not used, because it also splits at characters that JSON may hold.
    """
    pending = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        yield bytes(line[5:])
    except httpx.TransportError as error:
        raise Outage(str(error) or type(error).__name__) from None
