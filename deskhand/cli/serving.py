"""`deskhand serve` and `deskhand worker`."""

import signal
from contextlib import AsyncExitStack
from typing import Annotated

from typer import Option

Slots = Annotated[
    int, Option(metavar="N", min=1, max=256, help="The most runs at once; each has a Chromium.")
]


def serve(
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="A port for /healthz, on loopback.")
    ] = None,
    temporal_port: Annotated[
        int | None, Option(metavar="N", help="Temporal's port. By default, a free one.")
    ] = None,
    ui_port: Annotated[int | None, Option(metavar="N", help="The port of Temporal's UI.")] = None,
    slots: Slots = 4,
) -> None:
    """Keep Temporal, its UI and a warm worker up on this machine. `run` then uses them."""
    import asyncio

    asyncio.run(_serve(slots, embed=True, port=port, ports=(temporal_port, ui_port)))


def worker(slots: Slots = 4) -> None:
    """Work for an existing Temporal service, or for the `serve` of this home."""
    import asyncio

    asyncio.run(_serve(slots, embed=False))


async def _serve(
    slots: int, *, embed: bool, port: int | None = None, ports: tuple[int | None, int | None] = (None, None)
) -> None:
    import asyncio

    from deskhand.cli.logs import set_up_logging
    from deskhand.connection import connect
    from deskhand.errors import Code, DeskhandError
    from deskhand.settings import Settings
    from deskhand.workers.embedded import embedded_server, is_served, serving
    from deskhand.workers.health import health_endpoint
    from deskhand.workers.worker import running_worker

    settings, ended = Settings(), asyncio.Event()
    set_up_logging(quiet=False)
    if not (embed or settings.uses_service or is_served(settings)):
        message = "There is no Temporal to work for. Set TEMPORAL_ADDRESS, or use `deskhand serve`."
        raise DeskhandError(Code.TEMPORAL_UNAVAILABLE, message)
    async with AsyncExitStack() as stack:
        server = None
        if not settings.uses_service:
            if embed:
                stack.enter_context(serving(settings))
            server = await stack.enter_async_context(
                embedded_server(settings, port=ports[0], ui_port=ports[1])
            )
        client = await connect(settings, server.address if server else None)
        slots = settings.slots(slots)
        queue = await stack.enter_async_context(running_worker(settings, client, slots=slots))
        if port:
            stack.enter_context(health_endpoint(port, server.ui_url if server else None))
            print(f"Health       http://127.0.0.1:{port}/healthz")
        print(f"Temporal     {client.service_client.config.target_host} (namespace {client.namespace})")
        if server:
            print(f"Temporal UI  {server.ui_url}")
        print(f"Playbooks    {settings.playbooks}\nWorker       {queue}, {slots} slot(s)\nReady.", flush=True)
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, ended.set)
        await ended.wait()
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().remove_signal_handler(each)
            signal.signal(each, signal.SIG_DFL)
        print("Ending. Runs that hold a browser get a moment to finish.", flush=True)
