"""Follows a run from a command until it ends, and then prints its result and copies its files."""

import asyncio
import getpass
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import NoReturn

from deskhand.cli.logs import set_up_logging
from deskhand.cli.output import ProgressPrinter, err, exit_code, plain, print_result
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.storage.recordings import copy_recording
from deskhand.storage.store import Store
from deskhand.workers.embedded import inheritable_claim
from deskhand.workers.hosting import Host, hosting
from deskhand.workflows.client.runs import Handle


def run_and_exit(
    settings: Settings, work: Callable[[Host], Awaitable[Result]], as_json: bool, out: Path | None = None
) -> NoReturn:
    """Connect to Temporal, do the work, print its result, and exit with the result's exit code."""

    async def hosted() -> Result:
        async with hosting(settings) as host:
            result = await work(host)
            # The result is printed before the worker shuts down, which takes a moment.
            await output_result(settings, result, as_json, out)
            return result

    set_up_logging(quiet=True)
    sys.exit(exit_code(asyncio.run(hosted())))


async def output_result(settings: Settings, result: Result, as_json: bool, out: Path | None) -> None:
    """Print the result, and copy the run's files and recording into `out`."""
    print_result(result, as_json=as_json)
    sys.stdout.flush()
    for file in result.files if out else ():
        assert out
        if (content := await Store(settings).file(result.run_id, file.name)) is None:
            err.print(plain(f"{file.name} is in the worker's store only: {file.location}", "yellow"))
        else:
            (out / file.name).write_bytes(content)
    if out and await copy_recording(Store(settings), result.run_id, out / "recording"):
        err.print(plain(f"Recording: {out / 'recording'}", "dim"))


async def follow(
    host: Host,
    handle: Handle,
    *,
    stops: bool,
    leave_at_wait: bool = False,
    tell: Callable[[Result], None] | None = None,
) -> Result:
    """Print a run's progress until it ends. With `stops`, Ctrl-C stops the run and waits for its result."""
    if stops:
        on_interrupt(lambda: host.runs.stop(handle.id, getpass.getuser()))
    return await host.runs.follow(handle, tell or ProgressPrinter(), leave_at_wait=leave_at_wait)


def on_interrupt(stop: Callable[[], Coroutine[None, None, None]]) -> None:
    """Call `stop` at the first Ctrl-C or SIGTERM. A second one ends the process at once."""
    loop, stopping = asyncio.get_running_loop(), set[asyncio.Task[None]]()

    def interrupted() -> None:
        err.print(plain("Stopping. A write that is under way is allowed to finish.", "yellow"))
        stopping.add(loop.create_task(stop()))
        for each in (signal.SIGINT, signal.SIGTERM):
            loop.remove_signal_handler(each)
            signal.signal(each, signal.SIG_DFL)

    for each in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(each, interrupted)


def leave_to_background(host: Host, run_id: str, task_queue: str) -> None:
    """If no worker serves the queue, start a background process that works until the run ends."""
    if not host.is_served(task_queue):
        with (
            (host.settings.folder() / "detached.log").open("a") as log,
            inheritable_claim(host.settings) as claim,
        ):
            subprocess.Popen(
                [sys.executable, "-m", "deskhand", "watch", "--", run_id],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[claim],
                start_new_session=True,
            )
