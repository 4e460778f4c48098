"""`deskhand worker`: runs a Temporal worker until it gets a signal."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from deskhand.core.settings import Settings
    from deskhand.workers.worker import WorkerRoles


class Role(StrEnum):
    RUNS = "runs"
    BROWSERS = "browsers"
    MODELS = "models"


def worker(
    slots: Annotated[
        int, Option(metavar="N", min=1, max=256, help="How many runs at once. Each has its own Chromium.")
    ] = 4,
    role: Annotated[
        list[Role] | None,
        Option(metavar="NAME", help="Take only this role: runs, browsers or models. Repeatable."),
    ] = None,
    pool: Annotated[
        str | None,
        Option(metavar="NAME", help="Run browsers only for the sites whose site.yaml names this pool."),
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="A port for /healthz and /readyz.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address that --port listens on.")] = "127.0.0.1",
    once: Annotated[
        bool, Option("--once", help="Serve one run's browser and exit. Exit too if no run comes in a minute.")
    ] = False,
) -> None:
    """Run a worker for an existing Temporal service, or for the `deskhand serve` on this machine."""
    import asyncio

    from deskhand.cli.logs import set_up_logging
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.playbooks.site import POOL_NAME, POOL_RULE
    from deskhand.workers.embedded import is_served
    from deskhand.workers.worker import WorkerRoles

    settings = Settings()
    roles = set(role or ([Role.BROWSERS] if once else Role))
    if pool is not None and not POOL_NAME.fullmatch(pool):
        raise DeskhandError(Code.INVALID_INPUT, f"--pool takes {POOL_RULE}.")
    if (pool or once) and Role.BROWSERS not in roles:
        raise DeskhandError(Code.INVALID_INPUT, "--pool and --once need the role browsers.")
    if not (settings.uses_service or is_served(settings)):
        message = "There is no Temporal to work for. Set TEMPORAL_ADDRESS, or use `deskhand serve`."
        raise DeskhandError(Code.TEMPORAL_UNAVAILABLE, message)
    set_up_logging(quiet=False)
    duties = WorkerRoles(**{each.value: each in roles for each in Role}, pool=pool, once=once)
    asyncio.run(_work(settings, duties, 1 if once else settings.slots(slots), host, port))


async def _work(settings: "Settings", duties: "WorkerRoles", slots: int, host: str, port: int | None) -> None:
    import asyncio
    import signal
    import sys
    from contextlib import AsyncExitStack

    from deskhand.workers.health import Probes
    from deskhand.workers.hosting import hosting
    from deskhand.workers.preflight import fleet_warnings, require_conditional_writes
    from deskhand.workers.worker import running_worker

    ended, loop, signals = asyncio.Event(), asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)
    # The handlers are set first, since a signal with no handler never reaches a container's PID 1.
    for each in signals:
        loop.add_signal_handler(each, ended.set)
    async with AsyncExitStack() as stack:
        runs = (await stack.enter_async_context(hosting(settings))).runs
        client, probes = runs.temporal, Probes(runs.temporal, runs.store)
        if port is not None:
            port = await stack.enter_async_context(probes.listening(host, port))
            print(f"Health       http://{host}:{port}/healthz and /readyz")
        for warning in fleet_warnings(settings):
            print(f"Warning: {warning}", file=sys.stderr)
        await require_conditional_writes(runs.store)
        queue = await stack.enter_async_context(
            running_worker(settings, client, slots=slots, roles=duties, on_done=ended.set)
        )
        probes.state = "working"
        roles = ", ".join(each for each in Role if getattr(duties, each))
        print(f"Temporal     {client.service_client.config.target_host} (namespace {client.namespace})")
        print(f"Playbooks    {settings.playbooks}\nRoles        {roles}")
        if duties.browsers:
            print(f"Worker       {queue}, {slots} slot(s){f', pool {duties.pool}' * bool(duties.pool)}")
        print("Ready.", flush=True)
        await ended.wait()
        probes.state = "draining"
        for each in signals:
            loop.remove_signal_handler(each)
            signal.signal(each, signal.SIG_DFL)
        work = "Runs that hold a browser get" if duties.browsers else "Work under way gets up to"
        print(f"Ending. {work} {settings.drain_seconds:g} s to finish.", flush=True)
