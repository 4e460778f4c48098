"""The keeper: a detached process that runs the embedded Temporal server for as long as anyone uses it.

It runs as a script with the standard library alone, so that the server starts at once. All that it
knows of other processes comes from file locks, which the kernel releases however their holder ends:

    users.lock    shared by every user; the keeper gets it only when the last one has gone
    keeper.lock   held by the keeper and inherited by its server, so that a database has one server
    server.json   the address; true only while it is locked
"""

import fcntl
import json
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

HOST = "127.0.0.1"
USERS, KEEPER, ADDRESS, LOG = "users.lock", "keeper.lock", "server.json", "server.log"
DATABASE, UNFINISHED = "temporal.db", "temporal.db.unfinished"
# Below the range from which the kernel gives ports to outgoing connections.
PORTS = range(20000, 32000)
ATTEMPTS = 3
GAVE_UP = 1
POLL_SECONDS = 0.01
PROBE = b"GET /api/v1/namespaces/default/workflows/no%20such%20run HTTP/1.0\r\nHost: keeper:0\r\n\r\n"

DYNAMIC_CONFIG: dict[str, int | str | list[str]] = {
    # One partition and a fast transfer queue hand a task to its worker at once.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "history.transferProcessorMaxPollRPS": 2000,
    "history.timerProcessorMaxPollRPS": 2000,
    "history.visibilityProcessorMaxPollRPS": 2000,
    # No timer can be shorter than this shift.
    "history.timerProcessorMaxTimeShift": "50ms",
    # Finished tasks are cleared only this often, and each new server would go through the rest again.
    "history.transferProcessorUpdateAckInterval": "250ms",
    "history.timerProcessorUpdateAckInterval": "250ms",
    "history.visibilityProcessorUpdateAckInterval": "250ms",
    # The scanner of Temporal 1.31 deletes a queue that has been idle for two days, even if it holds tasks
    # with a priority other than the default, as a batch's rows have.
    "worker.taskQueueScannerEnabled": False,
    "system.enableEagerWorkflowStart": True,
    "system.enableActivityEagerExecution": True,
    "frontend.enableServerVersionCheck": False,
    # The HTTP API serves only the probe. No web page can send this name as its Host.
    "frontend.httpAllowedHosts": ["keeper:0"],
}

_publishing = threading.Lock()


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def keep(program: str, lock: int, port: int, ui_port: int) -> None:
    """Runs and restarts the server, in the current folder. A port of 0 means any free port."""
    # Ends this process group, and so the server, when the keeper dies and its end of the pipe closes.
    lifeline, _ = os.pipe()
    subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=lifeline)
    threading.Thread(target=_end_with_the_last_user, daemon=True).start()
    failures = 0
    while failures < ATTEMPTS:
        spare = filter(is_free, random.sample(PORTS, 100))
        ports, http_port = (port or next(spare), ui_port or next(spare)), next(spare)
        server = _start(program, lock, *ports, http_port)
        if _becomes_ready(server, http_port):
            failures, (port, ui_port) = 0, ports
            Path(UNFINISHED).unlink(missing_ok=True)
            _publish_while_alive(server, port, ui_port)
        else:
            failures += 1
    sys.exit(GAVE_UP)


def _end_with_the_last_user() -> None:
    with Path(USERS).open() as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        with _publishing:
            # A dying process drops its locks one by one, and the next user must not find this address.
            Path(ADDRESS).unlink(missing_ok=True)
            # All that the server acknowledged is on disk, so a graceful stop would only delay the next user.
            os.killpg(0, signal.SIGKILL)


def _start(program: str, lock: int, port: int, ui_port: int, http_port: int) -> subprocess.Popen[bytes]:
    _prepare_database()
    options = [
        f"--ip={HOST}",
        f"--port={port}",
        f"--ui-port={ui_port}",
        f"--http-port={http_port}",
        f"--db-filename={Path(DATABASE).absolute()}",
        "--sqlite-pragma=journal_mode=WAL",
        # The ledger of writes must outlast a power cut.
        "--sqlite-pragma=synchronous=FULL",
        "--log-level=error",
        *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in DYNAMIC_CONFIG.items()),
    ]
    command = [program, "server", "start-dev", *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, pass_fds=[lock])


def _prepare_database() -> None:
    if Path(UNFINISHED).exists() or not Path(DATABASE).exists():
        # Temporal makes its tables only in a new file, and never completes a set-up that was cut short.
        Path(UNFINISHED).touch()
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(DATABASE + suffix).unlink(missing_ok=True)
        return
    # A new server would spend seconds trying to join the members that the last one left behind.
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute("DELETE FROM cluster_membership")


def _becomes_ready(server: subprocess.Popen[bytes], http_port: int) -> bool:
    """Polls until the server accepts workflows, which is most of a second before it prints its banner."""
    while server.poll() is None:
        with suppress(OSError), socket.create_connection((HOST, http_port), timeout=5) as probe:
            probe.sendall(PROBE)
            status, _, rest = probe.makefile("rb").read().lower().partition(b"\n")
            # Only a history service that holds its shard can say that a workflow does not exist.
            if b" 404 " in status and b"namespace" not in rest:
                return True
        time.sleep(POLL_SECONDS)
    return False


def _publish_while_alive(server: subprocess.Popen[bytes], port: int, ui_port: int) -> None:
    draft = Path(ADDRESS + ".new")
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump({"port": port, "ui_port": ui_port, "pid": server.pid}, file)
        file.flush()
        with _publishing:
            draft.replace(ADDRESS)
        server.wait()


if __name__ == "__main__":
    keep(sys.argv[1], *map(int, sys.argv[2:]))
