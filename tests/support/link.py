"""A TCP link to a server, which can stall in both directions as a network does."""

import asyncio
from contextlib import suppress


class Link:
    """`async with Link("127.0.0.1:7233") as link:` relays `link.address` while `link.open` is set."""

    def __init__(self, target):
        self._host, _, self._port = target.rpartition(":")
        self.open, self._relays = asyncio.Event(), set()
        self.open.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for relay in self._relays:
            relay.cancel()

    async def _relay(self, reader, writer):
        self._relays.add(asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(self._host, self._port)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        try:
            while data := await reader.read(65_536):
                await self.open.wait()
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()
