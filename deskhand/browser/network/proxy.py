"""The SOCKS5 proxy that carries all of a context's traffic, and enforces address rules and resend guards."""

import asyncio
import base64
import errno
import os
import re
import socket
import ssl
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, cast

from deskhand.browser.network.resend_guard import SMALLEST_REQUEST, ResendGuard, Side
from deskhand.browser.network.tls import TlsBridge
from deskhand.guardrails.origins import address_refusal, endpoint_of, is_listed
from deskhand.playbooks.site import Upstream

# Chromium gives up on a proxy's reply after 30 s, and by then the reason must be known.
CONNECT_TIMEOUT = 20
TIMEOUT_BEFORE_NEXT_ADDRESS = 3
TICKET_SECONDS = 30

AsyncCheck = Callable[[], Awaitable[bool]]

_NO_AUTHENTICATION = b"\x05\x00"
# Chromium always gives the host as a name, so that the proxy resolves it.
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)
_REFUSED = b"\x05\x02\x00\x01" + bytes(6)
_TLS_HANDSHAKE = b"\x16\x03"

_SERVER_IS_DOWN = (errno.ECONNREFUSED, errno.ECONNABORTED, errno.EHOSTUNREACH, errno.ENETUNREACH)
_LONGEST_HEAD = 16_384


class ConnectionFailure(NamedTuple):
    reason: str
    may_pass: bool
    """The server is down or out of reach. A wrong name, certificate or address does not pass with time."""


class Proxy:
    """The proxy of one browser context.

    `still_intercepting` tells whether Chromium's requests are still being paused. `upstream` is the site's
    own HTTP proxy, and `bridge` handles the site's private CA or client certificate.
    """

    def __init__(
        self,
        origins: Collection[str],
        still_intercepting: AsyncCheck,
        upstream: Upstream | None = None,
        bridge: TlsBridge | None = None,
    ) -> None:
        self.tunnels: set[Tunnel] = set()
        self.resend_guards: set[ResendGuard] = set()
        """The guards of the writes that are in flight."""
        self.refusal: Callable[[str, int], str | None] = lambda host, port: None
        """Returns why the run may not contact a host and port, or None. It is called before DNS is asked."""
        self._origins = origins
        self._still_intercepting = still_intercepting
        self._upstream, self._bridge = upstream, bridge
        self._secure = {endpoint_of(origin) for origin in origins if origin.startswith("https:")}
        self._held = 0
        self._failures: dict[tuple[str, int], ConnectionFailure] = {}
        self._tickets: list[tuple[tuple[str, int], float]] = []
        self._loop = asyncio.get_running_loop()
        self._listener: asyncio.Server | None = None

    async def start(self) -> str:
        """Starts listening, and returns the proxy address for Chromium."""
        self._listener = await self._loop.create_server(lambda: Tunnel(self), "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        for tunnel in list(self.tunnels):
            tunnel.cut()

    def cut_refused(self) -> None:
        """Closes the open tunnels to hosts that `refusal` now refuses."""
        for tunnel in list(self.tunnels):
            if tunnel.endpoint[0] and self.refusal(*tunnel.endpoint):
                tunnel.cut()

    @contextmanager
    def holding_a_write(self) -> Iterator[None]:
        """Inside the block, bytes are forwarded only after checking that interception is still on.

        Chromium sends every paused request when its CDP client disconnects, which would release the write.
        """
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1

    def check_for(self, tunnel: "Tunnel", data: bytes) -> AsyncCheck | None:
        """The check that these bytes must pass before they are forwarded, or None if they need none."""
        if tunnel.is_websocket or not (self._held or self.resend_guards):
            return None
        held, resend_guards = self._held, list(self.resend_guards)

        async def check() -> bool:
            if held and not await self._still_intercepting():
                return False
            return all([await guard.admits(tunnel, data) for guard in resend_guards])

        return check

    def expect_socket(self, url: str) -> None:
        """Issues a ticket for one WebSocket.

        A worker's socket gets none, as the gate cannot see its frames.
        """
        self._tickets.append((endpoint_of(url), self._loop.time() + TICKET_SECONDS))

    def admits_socket(self, endpoint: tuple[str, int]) -> bool:
        """Uses up a ticket for this endpoint. Returns False if there is none."""
        self._tickets = [ticket for ticket in self._tickets if ticket[1] > self._loop.time()]
        ticket = next((each for each in self._tickets if each[0] == endpoint), None)
        if ticket:
            self._tickets.remove(ticket)
        return ticket is not None

    def connection_failure(self, url: str) -> ConnectionFailure | None:
        return self._failures.get(endpoint_of(url))

    async def connect(self, host: str, port: int) -> socket.socket | None:
        """Connects to the server. On failure, returns None and keeps the reason for `connection_failure`."""
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                connected = await self._dial(host, port)
                if self._bridge and (host, port) in self._secure:
                    connected = await self._bridge.secure(connected, host)
        except (OSError, UnicodeError) as error:
            self._failures[host, port] = ConnectionFailure(_failure_reason(error, host), _may_pass(error))
            return None
        self._failures.pop((host, port), None)
        return connected

    async def _dial(self, host: str, port: int) -> socket.socket:
        """Resolves the name once and connects to the checked address, which defeats DNS rebinding."""
        if why := self.refusal(host, port):
            raise PermissionError(why)
        listed = is_listed(host, port, self._origins)
        if not self._upstream:
            return await self._open_first(await self._allowed_addresses(host, port, listed=listed))
        if listed:
            with suppress(socket.gaierror):  # Only the upstream proxy may know the site's name.
                await self._allowed_addresses(host, port, listed=True)
        else:
            host = str((await self._allowed_addresses(host, port, listed=False))[0][4][0])
        server = self._upstream.server
        try:
            opened = await self._open_first(await self._allowed_addresses(*endpoint_of(server), listed=True))
        except OSError as error:
            raise ConnectionError(
                f"the proxy {server}: {_failure_reason(error, endpoint_of(server)[0])}"
            ) from None
        with ExitStack() as unless_connected:
            unless_connected.enter_context(opened)
            await _connect_through(opened, self._upstream, host, port)
            unless_connected.pop_all()
        return opened

    async def _allowed_addresses(self, host: str, port: int, *, listed: bool) -> list[Any]:
        name = "localhost" if host.endswith(".localhost") else host
        found = await self._loop.getaddrinfo(name, port, type=socket.SOCK_STREAM)
        refusals = [address_refusal(str(each[4][0]), listed=listed) for each in found]
        allowed = [each for each, refusal in zip(found, refusals, strict=True) if refusal is None]
        if not allowed:
            raise PermissionError(f"address not allowed: {refusals[0]}")
        return allowed

    async def _open_first(self, allowed: list[Any]) -> socket.socket:
        for family, *_, address in allowed[:-1]:
            try:
                return await asyncio.wait_for(self._open(family, address), TIMEOUT_BEFORE_NEXT_ADDRESS)
            except OSError:
                continue
        return await self._open(allowed[-1][0], allowed[-1][4])

    async def _open(self, family: int, address: tuple[object, ...]) -> socket.socket:
        # asyncio turns Nagle's delay off only where the protocol is named.
        opened = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        opened.setblocking(False)
        try:
            await self._loop.sock_connect(opened, address)
        except (OSError, asyncio.CancelledError):
            opened.close()
            raise
        return opened


def _may_pass(error: OSError | UnicodeError) -> bool:
    if isinstance(error, socket.gaierror | ssl.SSLError | UnicodeError):
        return False
    return isinstance(error, TimeoutError | ConnectionResetError) or error.errno in _SERVER_IS_DOWN


def _failure_reason(error: OSError | UnicodeError, host: str) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return f"name not found: {host}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Check tls.ca in site.yaml"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}). Check tls in site.yaml"
    if isinstance(error, TimeoutError):
        return "connection timed out"
    return os.strerror(error.errno).lower() if error.errno else str(error)


class Tunnel(asyncio.Protocol):
    """One SOCKS5 connection from Chromium, relayed to the server without being decrypted."""

    def __init__(self, proxy: Proxy) -> None:
        self.endpoint = ("", 0)
        self.last_received_at: float | None = None
        self.is_websocket: bool | None = None
        self._proxy = proxy
        self._browser: asyncio.Transport
        self._server: asyncio.Transport | None = None
        self._greeted = False
        self._needs_ticket = False
        self._hello = b""
        self._waiting: deque[tuple[bytes, AsyncCheck | None]] = deque()
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._browser = cast(asyncio.Transport, transport)
        self._proxy.tunnels.add(self)

    def data_received(self, data: bytes) -> None:
        if self._server is None:
            self._negotiate(data)
            return
        if self.is_websocket is None:
            self.is_websocket = self._needs_ticket = _opens_websocket(data)
        # A TLS hello, or the alert before Chromium tries a certificate again, uses up no ticket.
        is_hello = self.last_received_at is None and data.startswith(_TLS_HANDSHAKE)
        if self._needs_ticket and not is_hello and len(data) > SMALLEST_REQUEST:
            if not self._proxy.admits_socket(self.endpoint):
                self.cut()
                return
            self._needs_ticket = False
        check = self._proxy.check_for(self, data)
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
        connected = await self._proxy.connect(*self.endpoint)
        if connected is None:
            self._browser.write(_REFUSED)
            self._browser.close()
            return
        self._server, _ = await asyncio.get_running_loop().create_connection(
            lambda: _ServerSide(self, self._browser), sock=connected
        )
        self._browser.write(_CONNECTED)

    def pause_writing(self) -> None:
        if self._server:
            self._server.pause_reading()

    def resume_writing(self) -> None:
        if self._server:
            self._server.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._proxy.tunnels.discard(self)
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


class _ServerSide(asyncio.Protocol):
    """The server's end of a tunnel, which relays what the server sends to the browser."""

    def __init__(self, tunnel: Tunnel, browser: asyncio.Transport) -> None:
        self._tunnel = tunnel
        self._browser = browser
        self._now = asyncio.get_running_loop().time

    def data_received(self, data: bytes) -> None:
        self._tunnel.last_received_at = self._now()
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


async def _connect_through(opened: socket.socket, upstream: Upstream, host: str, port: int) -> None:
    """Opens a CONNECT tunnel through an HTTP proxy. Such a proxy only relays bytes, so it resends nothing."""
    if not re.fullmatch(r"[\w.:-]+", host, re.ASCII):
        raise ConnectionError("the host's name is not valid")
    loop, target = asyncio.get_running_loop(), f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if upstream.username:
        token = base64.b64encode(f"{upstream.username}:{upstream.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {token}")
    await loop.sock_sendall(opened, "\r\n".join([*lines, "", ""]).encode())
    head = b""
    while b"\r\n\r\n" not in head and len(head) < _LONGEST_HEAD:
        if not (more := await loop.sock_recv(opened, _LONGEST_HEAD)):
            break
        head += more
    if not (status := re.match(rb"HTTP/1\.\d (\d{3})", head)):
        raise ConnectionError(f"{upstream.server} did not answer as an HTTP proxy")
    if not status[1].startswith(b"2"):
        advice = ". Check proxy.username and proxy.password" if status[1] == b"407" else ""
        raise ConnectionError(f"the proxy {upstream.server} answered HTTP {status[1].decode()}{advice}")
