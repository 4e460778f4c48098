"""`deskhand serve` and `deskhand api`: the long-running servers."""

import signal
import sys
from contextlib import AsyncExitStack
from typing import Annotated

from typer import Option

Port = Annotated[
    int | None,
    Option(metavar="N", min=0, max=65535, help="The port of the HTTP API and the console. By default, 8420."),
]
Host = Annotated[str, Option(metavar="ADDRESS", help="The address to listen on. 0.0.0.0 is every address.")]


def serve(
    port: Port = None,
    host: Host = "127.0.0.1",
    temporal_port: Annotated[
        int | None, Option(metavar="N", help="Temporal's port. By default, a free one.")
    ] = None,
    ui_port: Annotated[
        int | None, Option(metavar="N", help="The port of Temporal's UI. By default, a free one.")
    ] = None,
    slots: Annotated[
        int, Option(metavar="N", min=1, max=256, help="How many runs at once. Each has its own Chromium.")
    ] = 4,
) -> None:
    """Run Temporal, a worker, the HTTP API and the console on this machine."""
    import asyncio

    asyncio.run(_serve(host, port, slots, (temporal_port, ui_port)))


def api(port: Port = None, host: Host = "127.0.0.1") -> None:
    """Serve only the HTTP API and the console, for an existing Temporal service."""
    import asyncio

    asyncio.run(_serve(host, port, 0, (None, None)))


async def _serve(host: str, port: int | None, slots: int, ports: tuple[int | None, int | None]) -> None:
    """Serve until a signal comes. With 0 `slots`, only the API runs, with no worker."""
    import asyncio

    from deskhand.cli.logs import set_up_logging
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.workers.embedded import Embedded, is_served, serving

    settings, ended, loop = Settings(), asyncio.Event(), asyncio.get_running_loop()
    signals = signal.SIGINT, signal.SIGTERM
    for each in signals:
        loop.add_signal_handler(each, ended.set)
    if not (slots or settings.uses_service or is_served(settings)):
        message = "There is no Temporal to serve. Set TEMPORAL_ADDRESS, or use `deskhand serve`."
        raise DeskhandError(Code.TEMPORAL_UNAVAILABLE, message)
    async with AsyncExitStack() as stack:
        embedded, is_home = None, bool(slots) and not settings.uses_service
        if is_home:
            stack.enter_context(serving(settings))
        if not settings.uses_service:  # The server starts while the rest is imported.
            embedded = stack.enter_context(Embedded(settings, port=ports[0], ui_port=ports[1]))

        from deskhand.api.auth.keys import Keys
        from deskhand.api.server import is_local, listen, serving_api, url_of
        from deskhand.api.service import Service
        from deskhand.cli.fork_server import fork_server
        from deskhand.sdk.types import URL_FILE
        from deskhand.storage.store import Store
        from deskhand.workers.preflight import fleet_warnings, require_conditional_writes
        from deskhand.workflows.client.connection import connect
        from deskhand.workflows.client.runs import Runs

        set_up_logging(quiet=False)
        keys, listener = Keys(settings), stack.enter_context(listen(host, port))
        warnings = [*fleet_warnings(settings)]
        if not is_local(listener):
            warnings += [f'The API key "{name}" is short enough to guess.' for name in keys.weak]
        for warning in warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        server = await embedded.ready() if embedded else None
        runs = Runs(await connect(settings, server.address if server else None), Store(settings))
        service = Service(settings, runs, temporal_ui=server.ui_url if server else None, is_worker=is_home)
        # The API ends last, so that callers who wait for a draining run get its result.
        await stack.enter_async_context(serving_api(service, keys, listener))
        facts = {"API, console": url_of(listener), "API key": keys.generated}
        facts["Temporal"] = (
            f"{runs.temporal.service_client.config.target_host} (namespace {runs.temporal.namespace})"
        )
        facts |= {"Temporal UI": service.temporal_ui, "Playbooks": str(settings.playbooks)}
        if slots:
            from deskhand.workers.worker import running_worker

            await require_conditional_writes(runs.store)
            slots = settings.slots(slots)
            settings = settings.model_copy(update={"console_url": settings.console_url or url_of(listener)})
            queue = await stack.enter_async_context(running_worker(settings, runs.temporal, slots=slots))
            facts["Worker"] = f"{queue}, {slots} slot(s)"
            (settings.folder() / URL_FILE).write_text(url_of(listener))
            stack.callback((settings.home / URL_FILE).unlink, missing_ok=True)
        if is_home:
            stack.enter_context(fork_server(settings))
        print(*(f"{name:<13}{fact}" for name, fact in facts.items() if fact), "Ready.", sep="\n", flush=True)
        await ended.wait()
        for each in signals:
            loop.remove_signal_handler(each)
            signal.signal(each, signal.SIG_DFL)
        print("Ending. Runs that hold a browser get a moment to finish." if slots else "Ending.", flush=True)
