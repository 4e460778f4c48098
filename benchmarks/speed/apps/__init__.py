"""Redmine and Superset. Each is installed on first use, and seeded once under ~/.cache/targets."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.support.shop import Shop


def end_group(process):
    """Ends a process that was started in a session of its own, and all that it has started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class Installed(Shop):
    """An app that the shell script of its name installs and serves."""

    def __init__(self, folder):
        self.database = Path(folder) / self.name / "app.db"
        self.database.parent.mkdir()

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, log = f"http://127.0.0.1:{self.port}", self.database.with_name("log")
        command = ["bash", Path(__file__).with_name(f"{self.name}.sh"), str(self.port), self.database]
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._process = subprocess.Popen(command, start_new_session=True, **streams)
        try:
            while not self._answers():
                if self._process.poll() is not None:
                    raise RuntimeError(f"{self.name} did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.1)
            self.seed()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        end_group(self._process)
        self._process.wait()

    def _answers(self):
        """An open port is not enough, since gunicorn listens before it has loaded the app."""
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=5) as line:
            line.sendall(b"GET /robots.txt HTTP/1.0\r\n\r\n")
            return bool(line.makefile("rb").read())
        return False

    def seed(self):
        """Adds the records that the cached database lacks."""


class Redmine(Installed):
    name = "redmine"


class Superset(Installed):
    name = "superset"

    def seed(self):
        """The list's first page is full from the start, so that it costs the same in every round."""
        for number in range(30):
            self.query(
                "insert into annotation_layer (name, descr, created_on, changed_on) "
                "values (?, 'An earlier release', datetime('now'), datetime('now'))",
                f"Release {number:02}",
            )
