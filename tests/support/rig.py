"""Deskhand as its users meet it: a home, playbooks on disk, and runs by the command or by Temporal."""

import asyncio
import json
import os
import subprocess
import textwrap
import uuid
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.planning.plans import planned, with_files, with_secrets
from deskhand.runs.jobs import TASK_QUEUE, RunRequest
from deskhand.storage.store import Store
from deskhand.workers.embedded import embedded_server
from deskhand.workflows.client.connection import connect
from deskhand.workflows.client.runs import Runs
from tests.support.forks import start_module
from tests.support.shop import Shop

ROOT = Path(__file__).parents[2]
CREDENTIALS = {"username": Shop.username, "password": Shop.password}
NO_WAITS = {
    "DESKHAND_OUTAGE_MINUTES": "0",
    "DESKHAND_TAKEOVER_MINUTES": "0",
    "DESKHAND_WORKER_WAIT_SECONDS": "0",
}
"""The suite's settings. A test of a wait turns it on, and the benchmarks keep the defaults."""


def clean_env(**variables):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("DESKHAND_", "TEMPORAL_", "OPENAI_"))
    }
    kept = {
        k: v for k, v in os.environ.items() if k in ("DESKHAND_BROWSER", "DESKHAND_TEMPORAL_CLI", *NO_WAITS)
    }
    return inherited | kept | {name: str(value) for name, value in variables.items()}


def write_site(folder, site=None, **playbooks):
    """A folder of playbooks with the site `shop`: the example's files, and these beside or over them."""
    shop = Path(folder) / "shop"
    shop.mkdir(parents=True, exist_ok=True)
    for example in (ROOT / "playbooks/shop").glob("*.yaml"):
        (shop / example.name).write_text(example.read_text())
    for name, text in {"site": site, **playbooks}.items():
        if text is not None:
            (shop / f"{name}.yaml").write_text(textwrap.dedent(text))
    return Path(folder)


def example(name):
    return (ROOT / f"playbooks/shop/{name}.yaml").read_text()


async def until(condition, seconds=120):
    """Gives the first true value of a plain or an async function."""
    pause = 0.05
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            asks = asyncio.iscoroutine(value)
            if value := await value if asks else value:
                return value
            await asyncio.sleep(pause)
            if asks:  # Each question to a workflow takes processor time from the run that is waited for.
                pause = min(pause + 0.05, 0.25)


@dataclass
class Rig:
    """A Temporal server and a store. Runs go to `queue` unless they name another."""

    settings: Settings
    runs: Runs
    address: str
    queue: str

    def request(self, playbooks, url, directive=None, credentials=CREDENTIALS, **fields):
        settings = self.settings.model_copy(update={"playbooks": playbooks})
        request = planned(RunRequest(directive=directive, **fields), settings, {"SHOP_URL": url})
        return with_secrets(request, settings, credentials, complete=True)

    async def start(self, playbooks, url, directive=None, *, key=None, queue=None, **fields):
        request = self.request(playbooks, url, directive, **fields)
        request = await with_files(
            request, self.settings.model_copy(update={"playbooks": playbooks}), folder=ROOT
        )
        return await self.runs.start(key or f"test-{uuid.uuid4().hex[:10]}", request, queue or self.queue)

    async def run(self, *arguments, **fields):
        return await self.runs.result(await self.start(*arguments, **fields))

    async def waiting(self, handle):
        async def look():
            result = await self.runs.get(handle.id)
            assert not result.ended, result.summary
            return result.waiting

        return await until(look)

    async def events(self, run_id):
        return [event async for event in self.runs.handle(run_id).fetch_history_events()]

    @contextmanager
    def worker(self, queue, module="tests.support.worker", **variables):
        """A worker in a process of its own, which a test may kill or freeze."""
        env = clean_env(DESKHAND_HOME=self.settings.home, **variables)
        process = start_module(module, self.address, queue, env=env, cwd=ROOT)
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            process.stdout.close()


@asynccontextmanager
async def rig_at(home, queue=TASK_QUEUE, **settings):
    settings = Settings(home=home, playbooks=home / "none", model=None, store=None, **settings)
    async with embedded_server(settings) as server:
        runs = Runs(await connect(settings, server.address), Store(settings))
        yield Rig(settings, runs, server.address, queue)


@dataclass
class Command:
    """The `deskhand` command, in a home of its own."""

    home: Path
    env: dict
    cold: bool = False
    """It does its own imports, as a `serve` always does. Otherwise it is a fork in the suite."""

    @classmethod
    def at(cls, home, playbooks, url, **variables):
        secrets = {f"DESKHAND_SECRET_SHOP_{name.upper()}": value for name, value in CREDENTIALS.items()}
        fixed = {"DESKHAND_HOME": home, "DESKHAND_PLAYBOOKS": playbooks, "SHOP_URL": url}
        return cls(home, clean_env(**fixed | secrets | variables))

    def start(self, *arguments, **variables):
        env = self.env | {name: str(value) for name, value in variables.items()}
        cold = self.cold or arguments[:1] == ("serve",)
        return start_module("deskhand", *arguments, env=env, stderr=subprocess.PIPE, cold=cold)

    def __call__(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

    async def result(self, *arguments, **variables):
        """Of a command that prints a run's result. Other tasks go on meanwhile."""
        return await self.result_of(self.start(*arguments, "--json", **variables))

    async def result_of(self, process):
        printed = await asyncio.to_thread(self.finish, process)
        assert printed.code in (0, 1, 3), printed
        return Result.model_validate_json(printed.stdout)

    @staticmethod
    def finish(process):
        try:
            stdout, stderr = process.communicate(timeout=150)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        return Printed(process.returncode, stdout, stderr)

    @contextmanager
    def serving(self, *arguments, command="serve", **variables):
        process = self.start(command, *arguments, **variables)
        try:
            process.banner = "".join(iter(lambda: process.stdout.readline() or "Ready.\n", "Ready.\n"))
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()
            process.communicate()


@dataclass
class Printed:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)
