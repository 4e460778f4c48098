"""Where the `deskhand` command begins. Where a `serve` is up, a process with all its imports done runs it.

Importing takes longer than a job does. So this module needs only the standard library, and `warm.py`
has the other end.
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
WARM_COMMANDS = ("run", "show", "runs", "check", "look", "watch", "stop", "approve", "deny", "resolve")
_LASTING = ("serve", "api", "worker", "mcp", "batch", "eval")
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def installation() -> str:
    """Only the same code may stand in for a command."""
    return f"{sys.prefix} {__file__} {os.stat(__file__).st_mtime_ns}"


def main() -> None:
    # A process substitution names a descriptor that only this process has.
    portable = not any("/dev/fd/" in each or "/proc/self/" in each for each in sys.argv)
    if portable and sys.argv[1:2] and sys.argv[1] in WARM_COMMANDS:
        with socket.socket(socket.AF_UNIX) as line:
            if stand_in := _hand_over(line):
                _wait_for(line, stand_in)
    _spare_the_collector()
    from deskhand.cli.main import main

    main()


def _spare_the_collector() -> None:
    """Nearly all that a short command allocates is imports, and the search for garbage there finds none."""
    if not set(sys.argv[1:2]).intersection(_LASTING):
        gc.set_threshold(100_000, 2, 2)
    atexit.register(gc.freeze)  # Python would go through it all several times on its way out.


def _hand_over(line: socket.socket) -> int | None:
    """The id of the process that is ready to run the command. It does nothing until it is told to go."""
    path = os.path.join(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"), SOCKET)
    with suppress(OSError, ValueError):
        if os.stat(path).st_uid != os.geteuid():  # The variables hold secrets.
            return None
        line.settimeout(10)
        line.connect(path)
        socket.send_fds(line, [b"\n"], [0, 1, 2])
        os.umask(umask := os.umask(0))
        command = [installation(), sys.argv, dict(os.environ), os.getcwd(), umask, sys.stdout.encoding]
        line.sendall(json.dumps(command).encode() + b"\n")
        return int(line.recv(32))
    return None


def _wait_for(line: socket.socket, stand_in: int) -> None:
    last_signal = signal.SIGKILL

    def forward(number: int, _: object) -> None:
        nonlocal last_signal
        last_signal = signal.Signals(number)
        with suppress(ProcessLookupError):
            os.kill(stand_in, number)

    for each in _FORWARDED:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # As under nohup.
            signal.signal(each, forward)
    line.settimeout(None)
    line.sendall(b"go\n")
    if code := line.recv(32):
        os._exit(int(code))
    for each in _FORWARDED:
        signal.signal(each, signal.SIG_DFL)
    signal.raise_signal(last_signal)
