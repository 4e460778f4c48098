"""One Temporal server, one warm worker and one shop serve the whole suite."""

import itertools

import pytest

from deskhand.client import Runs
from deskhand.connection import connect
from deskhand.settings import Settings
from deskhand.store import Store
from deskhand.workers.embedded import embedded_server
from deskhand.workers.worker import running_worker
from tests.support.faulty_proxy import FaultyProxy
from tests.support.rig import Command, Rig, write_site
from tests.support.shop import Shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture(scope="session")
def open_orders(shop):
    return itertools.chain(*shop.query("select number from shop_order where status = 'open' order by id"))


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
    home = tmp_path_factory.mktemp("home")
    settings = Settings(home=home, playbooks=home / "none", model=None, store=None)
    async with embedded_server(settings) as server:
        client = await connect(settings, server.address)
        async with running_worker(settings, client, task_queue="tests", slots=2):
            yield Rig(settings, Runs(client, Store(settings)), server.address, "tests")
