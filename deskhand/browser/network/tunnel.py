"""One SOCKS5 connection from Chromium, relayed without being decrypted."""

import asyncio
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Protocol, cast

from deskhand.browser.network.resend_guard import SMALLEST_REQUEST, Side

Check = Callable[[], Awaitable[bool]]

_NO_AUTHENTICATION = b"\x05\x00"
# Chromium always gives the host as a name, so that the proxy resolves it.
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)
_REFUSED = b"\x05\x02\x00\x01" + bytes(6)
_TLS_HANDSHAKE = b"\x16\x03"


class Owner(Protocol):
    tunnels: set["Tunnel"]

    async def connect(self, host: str, port: int) -> socket.socket | None: ...
    def check_for(self, tunnel: "Tunnel", data: bytes) -> Check | None: ...
    def admits_socket(self, endpoint: tuple[str, int]) -> bool: ...


class Tunnel(asyncio.Protocol):
    def __init__(self, owner: Owner) -> None:
        self.endpoint = ("", 0)
        self.heard_at: float | None = None
        self.is_websocket: bool | None = None
        self._owner = owner
        self._browser: asyncio.Transport
        self._server: asyncio.Transport | None = None
        self._greeted = False
        self._needs_ticket = False
        self._hello = b""
        self._waiting: deque[tuple[bytes, Check | None]] = deque()
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._browser = cast(asyncio.Transport, transport)
        self._owner.tunnels.add(self)

    def data_received(self, data: bytes) -> None:
        if self._server is None:
            self._negotiate(data)
            return
        if self.is_websocket is None:
            self.is_websocket = self._needs_ticket = _opens_websocket(data)
        # A TLS hello, or the alert before Chromium tries a certificate again, uses up no ticket.
        is_hello = self.heard_at is None and data.startswith(_TLS_HANDSHAKE)
        if self._needs_ticket and not is_hello and len(data) > SMALLEST_REQUEST:
            if not self._owner.admits_socket(self.endpoint):
                self.cut()
                return
            self._needs_ticket = False
        check = self._owner.check_for(self, data)
        if check is None and not self._waiting:
            self._server.write(data)
            return
        self._waiting.append((data, check))
        if len(self._waiting) == 1:
            self._task = asyncio.create_task(self._forward_checked(self._server))

    async def _forward_checked(self, server: asyncio.Transport) -> None:
        while self._waiting:
            data, check = self._waiting[0]
            if (check and not await check()) or server.is_closing():
                self.cut()
                return
            server.write(data)
            self._waiting.popleft()

    def _negotiate(self, data: bytes) -> None:
        hello = self._hello = self._hello + data
        if hello[0] != 5 or self._task:
            self.cut()
        elif not self._greeted:
            if len(hello) > 1 and len(hello) >= 2 + hello[1]:
                self._greeted, self._hello = True, b""
                self._browser.write(_NO_AUTHENTICATION)
        elif not _CONNECT_BY_NAME.startswith(hello[:4]):
            self.cut()
        elif len(hello) > 4 and len(hello) >= 7 + hello[4]:
            self.endpoint = hello[5:-2].decode(errors="replace"), int.from_bytes(hello[-2:])
            self._task = asyncio.create_task(self._connect())

    async def _connect(self) -> None:
        connected = await self._owner.connect(*self.endpoint)
        if connected is None:
            self._browser.write(_REFUSED)
            self._browser.close()
            return
        self._server, _ = await asyncio.get_running_loop().create_connection(
            lambda: _Upstream(self, self._browser), sock=connected
        )
        self._browser.write(_CONNECTED)

    def pause_writing(self) -> None:
        if self._server:
            self._server.pause_reading()

    def resume_writing(self) -> None:
        if self._server:
            self._server.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.tunnels.discard(self)
        if self._task:
            self._task.cancel()
        if self._server:
            self._server.close()

    def cut(self) -> None:
        self._browser.abort()
        if self._server:
            self._server.abort()

    def browser_side(self) -> Side:
        return _peek(self._browser)

    def server_side(self) -> Side:
        return _peek(self._server) if self._server else "quiet"


class _Upstream(asyncio.Protocol):
    def __init__(self, tunnel: Tunnel, browser: asyncio.Transport) -> None:
        self._tunnel = tunnel
        self._browser = browser
        self._now = asyncio.get_running_loop().time

    def data_received(self, data: bytes) -> None:
        self._tunnel.heard_at = self._now()
        if not self._browser.is_closing():
            self._browser.write(data)

    def pause_writing(self) -> None:
        self._browser.pause_reading()

    def resume_writing(self) -> None:
        self._browser.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._browser.close()


def _peek(transport: asyncio.Transport) -> Side:
    """The socket's state right now, which the event loop may not have seen yet."""
    if transport.is_closing():
        return "closed"
    with transport.get_extra_info("socket").dup() as copy:
        try:
            return "unread" if copy.recv(1, socket.MSG_PEEK) else "closed"
        except BlockingIOError:
            return "quiet"
        except OSError:
            return "closed"


def _opens_websocket(first: bytes) -> bool:
    if first.startswith(_TLS_HANDSHAKE):
        # In its TLS hello, Chromium offers HTTP/1.1 alone (ALPN) for a WebSocket, and h2 too for the rest.
        return b"\x00\x10\x00\x0b\x00\x09\x08http/1.1" in first
    return b"\r\nUpgrade: websocket\r\n" in first.partition(b"\r\n\r\n")[0] + b"\r\n"
