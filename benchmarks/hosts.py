"""`deskhand worker` processes that stand for hosts: each has a home and a temporary folder of its own."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.forks import INSTALLED
from tests.support.rig import Command, until


class Hosts:
    def __init__(self, folder, rig, playbooks, url, **variables):
        self._folder, self._playbooks, self._url = folder, playbooks, url
        self._variables = {"TEMPORAL_ADDRESS": rig.address, **variables}
        self.all = []

    @classmethod
    def sharing_a_folder(cls, folder, rig, playbooks, url):
        """Their store is the rig's."""
        shared = {"DESKHAND_STORE": rig.settings.folder("store"), "DESKHAND_SEAL_KEY": "for this trial"}
        return cls(folder, rig, playbooks, url, **shared)

    def caller(self):
        return Command.at(self._folder / "caller", self._playbooks, self._url, **self._variables)

    def add(self, *options):
        home = self._folder / f"host-{len(self.all)}"
        (home / "tmp").mkdir(parents=True)
        env = Command.at(home, self._playbooks, self._url, TMPDIR=home / "tmp", **self._variables).env
        with (home / "log").open("w") as log:
            command = [INSTALLED, "worker", *map(str, options)]
            worker = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        worker.home = home
        self.all.append(worker)
        return worker

    async def ready(self, worker):
        def is_ready():
            log = (worker.home / "log").read_text()
            assert worker.poll() is None, log
            return "Ready." in log

        await until(is_ready)
        return worker

    async def drain(self, worker):
        """Gives whether it ended well."""
        worker.terminate()
        await until(lambda: worker.poll() is not None)
        return worker.returncode == 0

    @contextmanager
    def ending(self):
        try:
            yield self
        finally:
            for worker in self.all:
                worker.kill()
                worker.wait()


def verdict(claims):
    """Prints each claim with whether it holds, and gives whether all do."""
    for claim, holds in claims.items():
        print(f"{'PASS' if holds else 'FAIL'}  {claim}")
    return all(claims.values())


def main(trial, doc, add_options):
    parser = argparse.ArgumentParser(description=doc.partition("\n")[0])
    add_options(parser)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work here, and keep the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sys.exit(not asyncio.run(trial(options, (options.keep or Path(folder)).absolute())))
