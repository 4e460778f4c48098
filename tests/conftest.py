"""One Temporal server, one warm worker and one shop serve the whole suite."""

import gc
import itertools
import os
import shutil
import signal
import subprocess

import pytest
from pydantic import SecretStr

from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.workers.worker import running_worker
from tests.support.faulty_proxy import FaultyProxy
from tests.support.forks import forking
from tests.support.kiosk import Kiosk
from tests.support.pages import Pages
from tests.support.rig import NO_WAITS, ROOT, Command, clean_env, rig_at, write_site
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Shop
from tests.support.thrift import thrifty_temporal

# Their files are short, so all processes have work until the end.
LAST = ("page", "network", "workers", "mcp", "schedules", "upgrades", "cells", "playbooks")


def pytest_configure():
    gc.set_threshold(50_000, 20, 20)  # Or the collector goes through the imported modules again and again.
    os.environ.update(NO_WAITS)
    # Each worker starts Playwright's driver anew.
    os.environ.setdefault("NODE_COMPILE_CACHE", str(ROOT / ".cache/node-compiled"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LAST.index(folder) if (folder := item.path.parent.name) in LAST else -1)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _forks():
    with forking(clean_env()):
        yield


@pytest.fixture(scope="session")
def django_shop(tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture(scope="session")
def kiosk(django_shop):
    with Kiosk(django_shop) as kiosk:
        yield kiosk


@pytest.fixture(scope="session")
def shop(django_shop):
    """A folder or a module whose tests are not about real pages puts the `kiosk` in its place."""
    return django_shop


@pytest.fixture(scope="session")
def open_orders(django_shop):
    return itertools.chain(
        *django_shop.query("select number from shop_order where status = 'open' order by id")
    )


@pytest.fixture
def order(open_orders):
    """The number of an open order that no other test uses."""
    return next(open_orders)


@pytest.fixture
def proxy(shop):
    with FaultyProxy(shop.port) as proxy:
        yield proxy


@pytest.fixture
def playbooks(tmp_path):
    return write_site(tmp_path / "playbooks")


@pytest.fixture
def deskhand(tmp_path, playbooks, shop):
    return Command.at(tmp_path / "home", playbooks, shop.url)


@pytest.fixture(scope="session")
async def rig(tmp_path_factory):
    temporal = thrifty_temporal(tmp_path_factory.mktemp("temporal"))
    async with (
        rig_at(tmp_path_factory.mktemp("home"), "tests", temporal_cli=temporal) as rig,
        running_worker(rig.settings, rig.runs.temporal, task_queue=rig.queue, slots=2),
    ):
        yield rig


@pytest.fixture
def run(rig, start):
    """Runs to its end what the `start` fixture of the module or folder begins."""

    async def run(*arguments, **fields):
        return await rig.runs.result(await start(*arguments, **fields))

    return run


@pytest.fixture
def housemate(rig, playbooks, shop):
    """The command in the rig's home. It is its own worker, but has no Temporal to start."""
    return Command.at(rig.settings.home, playbooks, shop.url)


@pytest.fixture(autouse=True)
def _no_memory_of_earlier_tests(tmp_path_factory):
    """A repair that one test's run left in the rig's store would mend the next test's broken playbook."""
    for folder in tmp_path_factory.getbasetemp().glob("home*/store/playbooks"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def model(monkeypatch):
    """The model that the worker in this process reaches. Set its `script`."""
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
async def pages():
    async with Pages() as pages:
        yield pages


@pytest.fixture(scope="module")
def browser_url(tmp_path_factory):
    """The CDP URL of a Chromium on loopback that Deskhand did not launch."""
    executable = find_browser(Settings())
    profile = tmp_path_factory.mktemp("profile")
    flags = ["--headless", "--no-sandbox", "--remote-debugging-port=0", "--disable-background-networking"]
    flags += [f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    command = [executable, *flags, "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield SecretStr(next(line for line in process.stderr if "ws://" in line).split()[-1])
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # The executable may be a script that starts it.
