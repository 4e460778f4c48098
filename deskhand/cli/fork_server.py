"""The fork server: a child of `serve` that imports Deskhand once, and forks to run each CLI command.

A fork takes the caller's arguments, environment, working directory and standard streams, and exits if the
caller does. The command therefore behaves as it would in the caller's process. `entry.py` is the client side.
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

from deskhand.cli.entry import SOCKET, installation_id
from deskhand.core.base_model import Model
from deskhand.core.settings import Settings

# cli.output is left out, because its consoles detect the terminal when they are created.
_IMPORTS = (
    "deskhand.cli.main",
    "deskhand.planning.plans",
    "deskhand.planning.profiles",
    "deskhand.storage.listing",
    "deskhand.storage.recordings",
    "deskhand.workers.hosting",
    "rich.console",
    "rich.table",
)


@contextmanager
def fork_server(settings: Settings) -> Iterator[None]:
    """Listens on the home's socket. The server's process starts with the first command, to save memory."""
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

        with suppress(OSError):  # If the path is too long for a socket, commands run without the server.
            listener.bind(str(path))
            listener.listen(128)
            stack.callback(path.unlink, missing_ok=True)
            loop.add_reader(listener, start)
            stack.callback(lambda: listener.fileno() < 0 or loop.remove_reader(listener))
        yield


def _serve(listener: socket.socket) -> None:
    """Forks for each connection, until `serve` exits and so closes this process's standard input."""
    installation = installation_id()
    for name in _IMPORTS:
        import_module(name)
    models = [Model]
    for model in models:
        model.model_rebuild(raise_errors=False)
        models += model.__subclasses__()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                try:
                    _run_command(connection, installation)
                finally:
                    os._exit(1)


def _run_command(connection: socket.socket, installation: str) -> None:
    """In the fork: takes over the caller's context, runs the command, and sends back the exit code."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    lines = connection.makefile("rb")
    caller_installation, arguments, variables, folder, umask, encoding = json.loads(lines.readline())
    if caller_installation != installation:
        return
    os.chdir(folder)
    connection.sendall(b"%d" % os.getpid())
    if lines.readline() != b"go\n":
        return
    threading.Thread(target=_exit_with_caller, args=[connection], daemon=True).start()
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
    connection.sendall(b"%d" % (code if isinstance(code, int) else 1))


def _exit_with_caller(connection: socket.socket) -> NoReturn:
    with suppress(OSError):
        connection.recv(1)
    os._exit(1)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
