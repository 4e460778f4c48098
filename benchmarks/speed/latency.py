"""`python -m benchmarks.speed.latency PORT MS`: a loopback relay that adds MS to each round trip."""

import asyncio
import os
import sys
from contextlib import suppress


async def relay(port, delay):
    loop = asyncio.get_running_loop()

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                loop.call_later(delay / 2, writer.write, data)
        loop.call_later(delay / 2, writer.close)

    async def connected(reader, writer):
        await asyncio.sleep(delay)  # The handshake.
        from_site, to_site = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, to_site), pump(from_site, writer))

    server = await asyncio.start_server(connected, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(relay(int(sys.argv[1]), int(sys.argv[2]) / 1000))
