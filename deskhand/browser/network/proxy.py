"""The SOCKS5 proxy that carries all of a context's traffic: address rules, and the fuses."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from deskhand.browser.network.resend_guard import ResendGuard
from deskhand.browser.network.tunnel import Check, Tunnel
from deskhand.browser.network.upstream import connect_through
from deskhand.browser.runtime.tls import TlsBridge
from deskhand.guardrails.origins import address_refusal, endpoint_of, is_listed
from deskhand.playbooks.site import Upstream

# Chromium gives up on a proxy's reply after 30 s, and by then the reason must be known.
CONNECT_TIMEOUT = 20
TIMEOUT_BEFORE_NEXT_ADDRESS = 3
TICKET_LIFE = 30


class Proxy:
    def __init__(
        self,
        origins: Collection[str],
        still_intercepting: Check,
        upstream: Upstream | None = None,
        bridge: TlsBridge | None = None,
    ) -> None:
        self.tunnels: set[Tunnel] = set()
        self.fuses: set[ResendGuard] = set()
        self.refusal: Callable[[str, int], str | None] = lambda host, port: None
        """Why the run may not contact a host, if it may not. It is asked before the name is resolved."""
        self._origins = origins
        self._still_intercepting = still_intercepting
        self._upstream, self._bridge = upstream, bridge
        self._secure = {endpoint_of(origin) for origin in origins if origin.startswith("https:")}
        self._held = 0
        self._failures: dict[tuple[str, int], str] = {}
        self._tickets: list[tuple[tuple[str, int], float]] = []
        self._loop = asyncio.get_running_loop()
        self._listener: asyncio.Server | None = None

    async def start(self) -> str:
        """Listen, and return the address to give Chromium."""
        self._listener = await self._loop.create_server(lambda: Tunnel(self), "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        for tunnel in list(self.tunnels):
            tunnel.cut()

    def cut_refused(self) -> None:
        for tunnel in list(self.tunnels):
            if tunnel.endpoint[0] and self.refusal(*tunnel.endpoint):
                tunnel.cut()

    @contextmanager
    def holding_a_write(self) -> Iterator[None]:
        """Chromium sends whatever is held when its controller goes away.

        So meanwhile, bytes go on only once the interception is seen to have outlived them.
        """
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1

    def check_for(self, tunnel: Tunnel, data: bytes) -> Check | None:
        if tunnel.is_websocket or not (self._held or self.fuses):
            return None
        held, fuses = self._held, list(self.fuses)

        async def check() -> bool:
            if held and not await self._still_intercepting():
                return False
            return all([await fuse.admits(tunnel, data) for fuse in fuses])

        return check

    def expect_socket(self, url: str) -> None:
        """Let one WebSocket connect. Those of workers, whose frames the gate cannot see, get no ticket."""
        self._tickets.append((endpoint_of(url), self._loop.time() + TICKET_LIFE))

    def admits_socket(self, endpoint: tuple[str, int]) -> bool:
        self._tickets = [ticket for ticket in self._tickets if ticket[1] > self._loop.time()]
        ticket = next((each for each in self._tickets if each[0] == endpoint), None)
        if ticket:
            self._tickets.remove(ticket)
        return ticket is not None

    def why_unreachable(self, url: str) -> str | None:
        return self._failures.get(endpoint_of(url))

    async def connect(self, host: str, port: int) -> socket.socket | None:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                connected = await self._dial(host, port)
                if self._bridge and (host, port) in self._secure:
                    connected = await self._bridge.secure(connected, host)
        except (OSError, UnicodeError) as error:
            self._failures[host, port] = _reason(error, host)
            return None
        self._failures.pop((host, port), None)
        return connected

    async def _dial(self, host: str, port: int) -> socket.socket:
        """Resolves once and connects to what was checked, so that a name cannot change in between."""
        if why := self.refusal(host, port):
            raise PermissionError(why)
        listed = is_listed(host, port, self._origins)
        if not self._upstream:
            return await self._open_first(await self._allowed(host, port, listed=listed))
        if listed:
            with suppress(socket.gaierror):  # Only the upstream proxy may know the site's name.
                await self._allowed(host, port, listed=True)
        else:
            host = str((await self._allowed(host, port, listed=False))[0][4][0])
        server = self._upstream.server
        try:
            opened = await self._open_first(await self._allowed(*endpoint_of(server), listed=True))
        except OSError as error:
            raise ConnectionError(f"the proxy {server}: {_reason(error, endpoint_of(server)[0])}") from None
        with ExitStack() as unless_connected:
            unless_connected.enter_context(opened)
            await connect_through(opened, self._upstream, host, port)
            unless_connected.pop_all()
        return opened

    async def _allowed(self, host: str, port: int, *, listed: bool) -> list[Any]:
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


def _reason(error: OSError | UnicodeError, host: str) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return f"name not found: {host}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Check tls.ca in site.yaml"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}). Check tls in site.yaml"
    if isinstance(error, TimeoutError):
        return "connection timed out"
    return os.strerror(error.errno).lower() if error.errno else str(error)
