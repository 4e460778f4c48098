"""The embedded Temporal server on SQLite, which a home's processes share for as long as any needs it.

`server_process.py` is the keeper: the detached process that starts and stops the server.

with Embedded(settings) as embedded:    # returns at once; the server starts meanwhile
    ...                                 # slow imports
    server = await embedded.ready()
"""

import asyncio
import fcntl
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import find_temporal
from deskhand.core.settings import Settings
from deskhand.workers import server_process

FOLDER = "temporal"
START_SECONDS = 90
POLL_SECONDS = 0.01
WATCH_SECONDS = 0.5
HANDOVER_SECONDS = 2
# The server outlives the process that starts it, so it gets none of that one's secrets.
PASSED_ON = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH")
_FEWER_COLLECTIONS = {"GOGC": "300"}


@dataclass(frozen=True)
class Server:
    port: int
    ui_port: int
    pid: int

    @property
    def address(self) -> str:
        return f"{server_process.HOST}:{self.port}"

    @property
    def ui_url(self) -> str:
        return f"http://{server_process.HOST}:{self.ui_port}"


class Embedded:
    """A claim that keeps the home's server up. Entering starts the server if needed, and does not wait."""

    def __init__(self, settings: Settings, *, port: int | None = None, ui_port: int | None = None) -> None:
        for given in (port, ui_port):
            if given is not None and not 0 < given < 65536:
                raise DeskhandError(Code.INVALID_INPUT, f"{given} is not a port. Give one from 1 to 65535.")
        if port and port == ui_port:
            raise DeskhandError(Code.INVALID_INPUT, f"Temporal and its UI cannot share port {port}.")
        self._settings = settings
        self._folder = settings.home / FOLDER
        self._ports = (port or 0, ui_port or 0)
        self._keeper: subprocess.Popen[bytes] | None = None
        self._left = threading.Event()
        self._watcher: threading.Thread | None = None

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            self._claim = on_failure.enter_context(_lock_file(self._settings, server_process.USERS))
            fcntl.flock(self._claim, fcntl.LOCK_SH)
            self._ensure_keeper()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        if self._watcher:
            self._watcher.join()
        self._claim.close()

    async def ready(self) -> Server:
        """Waits until the server accepts workflows, and returns its address."""
        began = time.monotonic()
        while not (server := running_server(self._settings)) or not self._fits(server):
            waited = time.monotonic() - began
            if server:
                await self._step_aside(server, waited)
            elif self._keeper and self._keeper.poll() == server_process.GAVE_UP:
                raise self._failure("did not start")
            elif waited > START_SECONDS:
                raise self._failure(f"did not start in {START_SECONDS} s")
            else:
                self._ensure_keeper()
                await asyncio.sleep(POLL_SECONDS)
        if not self._watcher:
            self._ports = (server.port, server.ui_port)
            self._watcher = threading.Thread(target=self._watch, name="temporal-keeper", daemon=True)
            self._watcher.start()
        return server

    def _fits(self, server: Server) -> bool:
        return self._ports[0] in (0, server.port) and self._ports[1] in (0, server.ui_port)

    async def _step_aside(self, server: Server, waited: float) -> None:
        """Drops this claim briefly, so that a server on other ports can end if no one else uses it."""
        if waited > HANDOVER_SECONDS:
            raise _unavailable(
                f"The Temporal server of {self._settings.home} is already in use at {server.address} "
                f"(UI {server.ui_url}). Leave out the port to share it, or wait until its users are done."
            )
        fcntl.flock(self._claim, fcntl.LOCK_UN)
        await asyncio.sleep(POLL_SECONDS)
        fcntl.flock(self._claim, fcntl.LOCK_SH)

    def _watch(self) -> None:
        """Restarts a keeper that was killed, on the same ports, so that this process's clients reconnect."""
        while not self._left.wait(WATCH_SECONDS):
            try:
                self._ensure_keeper()
            except DeskhandError:
                continue  # Clients report the outage; a port that is taken now may be free next time.

    def _ensure_keeper(self) -> None:
        with _lock_file(self._settings, server_process.KEEPER) as lock:
            if not _try_lock(lock, fcntl.LOCK_EX):
                return
            for port in filter(None, self._ports):
                if not server_process.is_free(port):
                    raise _unavailable(f"Port {port} is taken or not allowed. Choose another, or give none.")
            program = find_temporal(self._settings)
            arguments = map(str, (program, lock.fileno(), *self._ports))
            with (self._folder / server_process.LOG).open("w") as log:
                self._keeper = subprocess.Popen(
                    [sys.executable, "-I", "-S", server_process.__file__, *arguments],
                    cwd=self._folder,
                    env={name: os.environ[name] for name in PASSED_ON if name in os.environ}
                    | _FEWER_COLLECTIONS,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
        threading.Thread(target=self._keeper.wait, name="temporal-reaper", daemon=True).start()

    def _failure(self, what: str) -> DeskhandError:
        if fault := database_fault(self._settings):
            return _unavailable(f"The embedded Temporal server {what}: {fault}")
        log = self._folder / server_process.LOG
        last = log.read_text(errors="replace").strip().rpartition("\n")[2][:500]
        return _unavailable(
            f"The embedded Temporal server {what}: {last or 'it gave no reason'}\n"
            f"See {log}, or set TEMPORAL_ADDRESS to use another service."
        )


@asynccontextmanager
async def embedded_server(
    settings: Settings, *, port: int | None = None, ui_port: int | None = None
) -> AsyncIterator[Server]:
    """`Embedded` in one step, for a caller with nothing to do while the server starts."""
    with Embedded(settings, port=port, ui_port=ui_port) as embedded:
        yield await embedded.ready()


def running_server(settings: Settings) -> Server | None:
    """Returns the home's server if it is up, without starting it or keeping it up."""
    published = _read_if_held(settings.home / FOLDER / server_process.ADDRESS)
    return Server(**json.loads(published)) if published else None


def database_fault(settings: Settings) -> str | None:
    """Says what is wrong with the embedded server's database and what to do, or returns None."""
    path = (settings.home / FOLDER / server_process.DATABASE).absolute()
    if not path.exists() or path.with_name(server_process.UNFINISHED).exists():
        return None  # The next server makes a new one.
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            database.execute("SELECT 1 FROM cluster_membership LIMIT 1")
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF not in (
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_NOTADB,
            sqlite3.SQLITE_ERROR,
        ):
            return f"Temporal's database {path} cannot be opened: {error}. Check its disk and its owner."
        verdict = str(error)
    if verdict == "ok":
        return None
    return (
        f"Temporal's database {path} is damaged: {verdict.splitlines()[-1]}. Stop Deskhand, and restore that "
        "file or move it away. Results and keys stay in the store. Without the file, add the schedules "
        "again, and start each unfinished run again with its --id."
    )


@contextmanager
def inheritable_claim(settings: Settings) -> Iterator[int]:
    """Yields a claim on the server as a file descriptor. A child that inherits it keeps the server up."""
    with _lock_file(settings, server_process.USERS) as claim:
        fcntl.flock(claim, fcntl.LOCK_SH)
        yield claim.fileno()


@contextmanager
def serving(settings: Settings) -> Iterator[None]:
    """Marks this process as the home's only `deskhand serve`."""
    # There are two locks so that a process that is calling `is_served` is never mistaken for a second server.
    with _lock_file(settings, "serve.lock") as turn, _lock_file(settings, "served.lock") as sign:
        if not _try_lock(turn, fcntl.LOCK_EX):
            raise DeskhandError(
                Code.INVALID_INPUT,
                f"Another `deskhand serve` is running in {settings.home}. "
                "Use it, stop it, or set DESKHAND_HOME to another folder.",
            )
        fcntl.flock(sign, fcntl.LOCK_EX)
        yield


def is_served(settings: Settings) -> bool:
    """Whether a `deskhand serve` is running in this home."""
    return _read_if_held(settings.home / FOLDER / "served.lock") is not None


def _lock_file(settings: Settings, name: str) -> IO[str]:
    try:
        return (settings.folder(FOLDER) / name).open("a")
    except OSError as error:
        raise DeskhandError(
            Code.INVALID_INPUT,
            f"Cannot write in {settings.home}: {error.strerror}. Set DESKHAND_HOME to a folder of yours.",
        ) from None


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _read_if_held(path: Path) -> str | None:
    """Returns the file's text if a live process has it locked, and otherwise None."""
    try:
        with path.open() as file:
            return None if _try_lock(file, fcntl.LOCK_SH) else file.read()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def _unavailable(message: str) -> DeskhandError:
    return DeskhandError(Code.TEMPORAL_UNAVAILABLE, message)
