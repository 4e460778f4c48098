"""The entry point of the `deskhand` command, which hands short commands to the fork server if one is up.

Deskhand's imports take longer than a typical job, so this module imports only the standard library.
`fork_server.py` is the server side.
"""

import atexit
import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress

SOCKET = "commands/socket"
FORKED_COMMANDS = ("run", "show", "runs", "check", "look", "watch", "stop", "approve", "deny", "resolve")
_LONG_RUNNING = ("serve", "api", "worker", "mcp", "batch", "eval", "try")
_FORWARDED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def installation_id() -> str:
    """Identifies this copy of Deskhand. The fork server runs commands only for the same copy."""
    return f"{sys.prefix} {__file__} {os.stat(__file__).st_mtime_ns}"


def main() -> None:
    # A process substitution names a descriptor that only this process has.
    portable = not any("/dev/fd/" in each or "/proc/self/" in each for each in sys.argv)
    if portable and sys.argv[1:2] and sys.argv[1] in FORKED_COMMANDS:
        with socket.socket(socket.AF_UNIX) as connection:
            if fork_pid := _request_fork(connection):
                _run_in_fork(connection, fork_pid)
    _reduce_garbage_collection()
    from deskhand.cli.main import main

    main()


def _reduce_garbage_collection() -> None:
    """A short command allocates little but its imports, so collecting garbage only costs it time."""
    if not set(sys.argv[1:2]).intersection(_LONG_RUNNING):
        gc.set_threshold(100_000, 2, 2)
    atexit.register(gc.freeze)  # Otherwise Python scans every object several times at exit.


def _request_fork(connection: socket.socket) -> int | None:
    """Sends the command to the fork server. Returns the fork's process id, or None if there is no fork.

    The fork waits for "go", so after a failure here the command can safely run in this process.
    """
    path = os.path.join(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"), SOCKET)
    with suppress(OSError, ValueError):
        if (
            os.stat(path).st_uid != os.geteuid()
        ):  # The environment holds secrets, so only this user may get it.
            return None
        connection.settimeout(10)
        connection.connect(path)
        socket.send_fds(connection, [b"\n"], [0, 1, 2])
        os.umask(umask := os.umask(0))
        command = [installation_id(), sys.argv, dict(os.environ), os.getcwd(), umask, sys.stdout.encoding]
        connection.sendall(json.dumps(command).encode() + b"\n")
        return int(connection.recv(32))
    return None


def _run_in_fork(connection: socket.socket, fork_pid: int) -> None:
    """Starts the command in the fork, forwards signals to the fork, and exits as the fork does."""
    last_signal = signal.SIGKILL

    def forward(number: int, _: object) -> None:
        nonlocal last_signal
        last_signal = signal.Signals(number)
        with suppress(ProcessLookupError):
            os.kill(fork_pid, number)

    for each in _FORWARDED_SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # As under nohup.
            signal.signal(each, forward)
    connection.settimeout(None)
    connection.sendall(b"go\n")
    if code := connection.recv(32):
        os._exit(int(code))
    for each in _FORWARDED_SIGNALS:
        signal.signal(each, signal.SIG_DFL)
    signal.raise_signal(last_signal)
