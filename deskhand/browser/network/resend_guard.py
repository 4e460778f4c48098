"""Stops Chromium's own second copy of a write.

When a reused connection drops before the answer, Chromium sends the request again, below any
interception. So once a tunnel that may have carried the write has closed, bytes that may be the write
wait. If the answer still comes they were something else, and go on; if not, their tunnel is cut.
"""

import asyncio
from collections import Counter
from typing import Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

from deskhand.guardrails.origins import endpoint_of

# Under TLS an alert or a ping is smaller than this, and every request is larger.
SMALLEST_REQUEST = 40
# How long suspect bytes wait for the write's answer, which would show that they are not a second copy.
GRACE_SECONDS = 0.5
# A connection that has been idle this long is not used for a write. Servers close idle connections after as
# little as 2 s, perhaps just as the write is on its way.
STALE_SECONDS = 1.0

Side = Literal["quiet", "unread", "closed"]


class GuardedTunnel(Protocol):
    """What the guard needs of the proxy's `Tunnel`."""

    endpoint: tuple[str, int]
    last_received_at: float | None
    """When the server last sent anything, on the event loop's clock."""

    def browser_side(self) -> Side: ...
    def server_side(self) -> Side: ...


class Signature(NamedTuple):
    """What the proxy can see of a request. Two requests that share it cannot be told apart."""

    endpoint: tuple[str, int]
    request_line: bytes
    """The method and path. It is empty under TLS, where the proxy cannot read them."""

    @classmethod
    def of(cls, method: str, url: str) -> "Signature":
        line = f"{method} {urlsplit(url).path}" if url.startswith("http:") else ""
        return cls(endpoint_of(url), line.encode())


class ResendGuard:
    """Watches the proxy's tunnels while one write is in flight."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._loop = asyncio.get_running_loop()
        self._carriers: set[GuardedTunnel] = set()
        """The tunnels that may have carried the write."""
        self._sent: Counter[GuardedTunnel] = Counter()
        self._sealed = False
        self._cut_at: float | None = None
        self._answered: asyncio.Future[bool] = self._loop.create_future()

    @property
    def touched(self) -> bool:
        """Whether any byte of the write may have left. False proves that none has."""
        return bool(self._carriers)

    @property
    def tripped(self) -> bool:
        """Whether a tunnel that may have carried the write has closed, so that Chromium may resend it."""
        return any(tunnel.browser_side() == "closed" for tunnel in self._carriers)

    def seal(self) -> None:
        """Stops counting further tunnels as carriers, because the write left long ago."""
        self._sealed = self.touched

    def disarm(self, *, answered: bool) -> None:
        """Ends the watch. Bytes that are waiting are forwarded only if the write was `answered`."""
        self._answered.set_result(answered)

    async def admits(self, tunnel: GuardedTunnel, data: bytes) -> bool:
        """Whether these bytes from the browser may go on. If not, the tunnel must be cut."""
        endpoint, request_line = self._signature
        if tunnel.endpoint != endpoint or request_line not in data:
            return True
        # Chromium closes the carrier before it resends, but the close may lie behind unread bytes.
        while any(other.browser_side() == "unread" for other in self._carriers - {tunnel}):
            await asyncio.sleep(0.002)
        if self.tripped:
            self._cut_at = self._cut_at or self._loop.time() + GRACE_SECONDS
            await asyncio.wait([self._answered], timeout=max(0, self._cut_at - self._loop.time()))
            return self._answered.done() and self._answered.result()
        if self._sealed or tunnel in self._carriers or (not request_line and tunnel.last_received_at is None):
            return True
        if self._is_dying(tunnel):
            return False  # Nothing has left, so Chromium may safely try another connection.
        self._sent[tunnel] += len(data)
        if request_line or self._sent[tunnel] > SMALLEST_REQUEST:
            self._carriers.add(tunnel)
        return True

    def _is_dying(self, tunnel: GuardedTunnel) -> bool:
        if tunnel.server_side() == "closed":
            return True
        # Under TLS a tunnel that looks idle may hold the page's other HTTP/2 streams.
        if not self._signature.request_line or tunnel.last_received_at is None:
            return False
        return self._loop.time() - tunnel.last_received_at > STALE_SECONDS
