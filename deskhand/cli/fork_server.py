"""The process that `serve` keeps for the commands of its home. It forks for each, with the imports done.

The fork takes the caller's arguments, variables, folder and streams, and ends if the caller does. So it
differs from the caller's own process only in speed.
"""

import asyncio
import atexit
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import NoReturn

from deskhand.cli.entry import SOCKET, installation
from deskhand.core.base_model import Model
from deskhand.core.settings import Settings

# Not cli.output, whose consoles learn of their terminal when they are made.
_IMPORTS = (
    *(
        "deskhand.cli.main",
        "deskhand.planning.plans",
        "deskhand.planning.profiles",
        "deskhand.storage.listing",
    ),
    *("deskhand.workers.hosting", "deskhand.storage.recordings", "rich.console", "rich.table"),
)


@contextmanager
def warm_commands(settings: Settings) -> Iterator[None]:
    """The process starts with the first command, so a home that has none spends no memory on it."""
    loop, path = asyncio.get_running_loop(), settings.home / SOCKET
    settings.folder(path.parent.name)
    path.unlink(missing_ok=True)
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))

        def start() -> None:
            loop.remove_reader(listener)
            command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True
            )
            stack.enter_context(process)
            listener.close()

        with suppress(OSError):  # Its path may be too long for a socket. Each command then runs by itself.
            listener.bind(str(path))
            listener.listen(128)
            stack.callback(path.unlink, missing_ok=True)
            loop.add_reader(listener, start)
            stack.callback(lambda: listener.fileno() < 0 or loop.remove_reader(listener))
        yield


def _fork_for_each(listener: socket.socket) -> None:
    ours = installation()
    for name in _IMPORTS:
        import_module(name)
    models = [Model]
    for model in models:
        model.model_rebuild(raise_errors=False)
        models += model.__subclasses__()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as line:
            if not os.fork():
                listener.close()
                try:
                    _stand_in(line, ours)
                finally:
                    os._exit(1)


def _stand_in(line: socket.socket, ours: str) -> None:
    _, streams, _, _ = socket.recv_fds(line, 1, 3)
    lines = line.makefile("rb")
    theirs, arguments, variables, folder, umask, encoding = json.loads(lines.readline())
    if theirs != ours:
        return
    os.chdir(folder)
    line.sendall(b"%d" % os.getpid())
    if lines.readline() != b"go\n":
        return
    threading.Thread(target=_end_with, args=[line], daemon=True).start()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv = arguments
    sys.stdin = os.fdopen(0, encoding=encoding, closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding=encoding, errors="backslashreplace", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, encoding=encoding, errors="backslashreplace", closefd=False)
    code: object = 0
    try:
        import_module("deskhand.cli.main").main()
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException as error:  # noqa: BLE001 (as the interpreter would)
        code = 1
        sys.excepthook(type(error), error, error.__traceback__)
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    line.sendall(b"%d" % (code if isinstance(code, int) else 1))


def _end_with(line: socket.socket) -> NoReturn:
    with suppress(OSError):
        line.recv(1)
    os._exit(1)


if __name__ == "__main__":
    _fork_for_each(socket.socket(fileno=int(sys.argv[1])))
