"""Takes the frames that a page sends on a WebSocket through the gate."""

import asyncio
from collections.abc import Callable, Coroutine

from playwright.async_api import WebSocketRoute

from deskhand.browser.network.gate import Gate, QueuedWrite
from deskhand.browser.network.proxy import Proxy
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.types import Answer

Spawn = Callable[[Coroutine[object, object, None]], asyncio.Task[None]]


class GatedSocket:
    """Relays one WebSocket between the page and the server, and holds each frame that is a write."""

    def __init__(self, page_side: WebSocketRoute, gate: Gate, proxy: Proxy, spawn: Spawn) -> None:
        self._page_side = page_side
        self._gate = gate
        self._spawn = spawn
        self._is_open = True
        self._last_write: asyncio.Task[None] | None = None
        gate.prefetches.give_up()
        proxy.expect_socket(page_side.url)
        self._server = page_side.connect_to_server()
        page_side.on_message(self._on_frame)
        page_side.on_close(self._on_page_close)
        self._server.on_close(self._on_server_close)

    def _on_frame(self, frame: str | bytes) -> None:
        body = frame if isinstance(frame, bytes) else frame.encode(errors="replace")
        held = self._gate.screen(BrowserRequest("WS", self._page_side.url, "socket", body=body))
        if isinstance(held, QueuedWrite):
            task = self._spawn(self._send_if_released(held, frame))
            if not held.verdict.done():
                self._last_write = task
        elif held == "pass":
            self._gate.prefetches.give_up()
            # Reads overtake a held write, or the server would close the socket for lack of a heartbeat.
            self._server.send(frame)

    async def _send_if_released(self, held: QueuedWrite, frame: str | bytes) -> None:
        if not await held.verdict or held.finished:
            return
        if self._is_open:
            self._server.send(frame)
            self._gate.finish(held, Answer(write_id=held.write.id, state="answered"))
        else:
            self._gate.finish(held, held.lost("blocked", "The socket closed before it was sent."))

    def _on_page_close(self, code: int | None, reason: str | None) -> None:
        async def close_after_writes() -> None:
            if self._last_write:
                await self._last_write
            self._is_open = False
            await self._server.close(code=code, reason=reason)

        self._spawn(close_after_writes())

    def _on_server_close(self, code: int | None, reason: str | None) -> None:
        self._is_open = False
        self._spawn(self._page_side.close(code=code, reason=reason))
