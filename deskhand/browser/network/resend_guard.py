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
# How long bytes wait for an answer that would show them to be no second copy.
GRACE = 0.5
# Servers close a connection that has idled for 2 s or more, perhaps just as the write is on its way.
STALE_AFTER = 1.0

Side = Literal["quiet", "unread", "closed"]


class GuardedTunnel(Protocol):
    """A tunnel of the proxy."""

    endpoint: tuple[str, int]
    heard_at: float | None
    """When the server last sent anything, on the event loop's clock."""

    def browser_side(self) -> Side: ...
    def server_side(self) -> Side: ...


class Signature(NamedTuple):
    """What the proxy can see of a request. Two requests that share it cannot be told apart."""

    endpoint: tuple[str, int]
    request_line: bytes
    """Empty under TLS."""

    @classmethod
    def of(cls, method: str, url: str) -> "Signature":
        line = f"{method} {urlsplit(url).path}" if url.startswith("http:") else ""
        return cls(endpoint_of(url), line.encode())


class ResendGuard:
    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._loop = asyncio.get_running_loop()
        self._carriers: set[GuardedTunnel] = set()
        self._sent: Counter[GuardedTunnel] = Counter()
        self._sealed = False
        self._cut_at: float | None = None
        self._answered: asyncio.Future[bool] = self._loop.create_future()

    @property
    def touched(self) -> bool:
        """False proves that no byte of the write has left."""
        return bool(self._carriers)

    @property
    def tripped(self) -> bool:
        return any(line.browser_side() == "closed" for line in self._carriers)

    def seal(self) -> None:
        """The write left long ago, so tunnels used from now on do not carry it."""
        self._sealed = self.touched

    def disarm(self, *, answered: bool) -> None:
        self._answered.set_result(answered)

    async def admits(self, line: GuardedTunnel, data: bytes) -> bool:
        """Whether these bytes from the browser may go on. If not, the tunnel must be cut."""
        endpoint, request_line = self._signature
        if line.endpoint != endpoint or request_line not in data:
            return True
        # Chromium closes the carrier before it resends, but the close may lie behind unread bytes.
        while any(other.browser_side() == "unread" for other in self._carriers - {line}):
            await asyncio.sleep(0.002)
        if self.tripped:
            self._cut_at = self._cut_at or self._loop.time() + GRACE
            await asyncio.wait([self._answered], timeout=max(0, self._cut_at - self._loop.time()))
            return self._answered.done() and self._answered.result()
        if self._sealed or line in self._carriers or (not request_line and line.heard_at is None):
            return True
        if self._is_dying(line):
            return False  # Nothing has left, so Chromium may safely try another connection.
        self._sent[line] += len(data)
        if request_line or self._sent[line] > SMALLEST_REQUEST:
            self._carriers.add(line)
        return True

    def _is_dying(self, line: GuardedTunnel) -> bool:
        if line.server_side() == "closed":
            return True
        # Under TLS a tunnel that looks idle may hold the page's other HTTP/2 streams.
        plain = bool(self._signature.request_line)
        return plain and line.heard_at is not None and self._loop.time() - line.heard_at > STALE_AFTER
