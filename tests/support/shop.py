"""The demo shop in a process of its own, with its database as the witness of what a run did."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Shop:
    """`with Shop(folder) as shop:` serves `shop.url`, which has no path; the admin is at /admin/."""

    username = "admin"
    password = "correct-horse-7"

    def __init__(self, folder, orders=500, page_size=100, port=0):
        self.database = Path(folder).absolute() / "shop.db"
        options = [f"--orders={orders}", f"--page-size={page_size}", "--end-with-stdin"]
        self._command = [sys.executable, "-m", "examples.shop", str(port), str(self.database), *options]

    def __enter__(self):
        self._process = subprocess.Popen(
            self._command,
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self._process.stdout.readline().strip()
        if not self.url:
            self.__exit__()
            raise RuntimeError("The shop did not start; its reason is on stderr.")
        self.port = int(self.url.rpartition(":")[2])
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def query(self, sql, *args):
        with closing(sqlite3.connect(self.database, timeout=30)) as database, database:
            return database.execute(sql, args).fetchall()
