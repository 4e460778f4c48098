"""Opens the API's port, and runs uvicorn in the event loop of `deskhand serve` or `deskhand api`."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from ipaddress import ip_address

import uvicorn

from deskhand.api.app import create_app
from deskhand.api.auth.keys import Keys
from deskhand.api.service import Service
from deskhand.core.errors import Code, DeskhandError

DEFAULT_PORT = 8420
_SHUTDOWN_SECONDS = 5
_IDLE_SECONDS = 75
"""Longer than a load balancer's usual minute, so that it is the balancer that closes a connection."""


def listen(host: str, port: int | None) -> socket.socket:
    """Open the listening socket.

    With no port given, this uses the default port. If that is taken and the host is a loopback address, it
    uses any free port.
    """
    try:
        family, *_, address = socket.getaddrinfo(host, port or DEFAULT_PORT, type=socket.SOCK_STREAM)[0]
        try:
            return socket.create_server(
                (str(address[0]), DEFAULT_PORT if port is None else port), family=family, backlog=2048
            )
        except OSError as error:
            if port or error.errno != errno.EADDRINUSE or not ip_address(address[0]).is_loopback:
                raise
            return socket.create_server((str(address[0]), 0), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (")[0]
        message = (
            f"Cannot listen on {host}, port {port or DEFAULT_PORT}: {why}. Choose another --host or --port."
        )
        raise DeskhandError(Code.INVALID_INPUT, message) from None


def is_local(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    """Return the URL at which a caller on this machine reaches the socket."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command handles signals itself, because it must also end its worker.


@asynccontextmanager
async def serving_api(service: Service, keys: Keys, listener: socket.socket) -> AsyncIterator[None]:
    """Serve the API on the socket for as long as the block lasts."""
    named = {name.strip().lower() for name in service.settings.api_hosts.split(",")} - {""}
    config = uvicorn.Config(
        create_app(service, keys, named if named or is_local(listener) else None),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    # The event loop sets this only on sockets of its own making. Without it, an answer's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    await asyncio.gather(service.library(), service.backlog.count())
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        service.closing.set()
        service.feeds.close()
        await service.workbenches.close()
        await serving
