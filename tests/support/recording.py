"""`scripts/test -m recorded --record NAME` keeps the histories and records of the tests with that mark."""

import gzip
import re
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest

from deskhand.storage.store import run_folder

UPGRADES = Path(__file__).parents[1] / "upgrades"


def pytest_addoption(parser):
    parser.addoption("--record", metavar="NAME", help="keep histories for the upgrade tests under this name")


def pytest_configure(config):
    if config.getoption("--record"):
        socket.gethostname = lambda: "worker"


def pytest_collection_modifyitems(config, items):
    for item in items:
        if config.getoption("--record") and item.get_closest_marker("recorded"):
            item.fixturenames.append("recording")


@pytest.fixture
async def recording(request, rig):
    began = datetime.now(UTC)
    yield
    test = re.sub(r"\W+", "_", request.node.name.removeprefix("test_"))[:70].strip("_")
    client = rig.runs.temporal
    listed = [each async for each in client.list_workflows() if each.start_time >= began]
    for number, each in enumerate(sorted(listed, key=lambda each: each.start_time), 1):
        name = f"{request.config.getoption('--record')}-{test}-{number}.json.gz"
        history = await client.get_workflow_handle(each.id, run_id=each.run_id).fetch_history()
        portable = history.to_json().replace(f"{UPGRADES.parents[1]}/", "")  # Stack traces name the clone.
        _keep(UPGRADES / "histories" / name, portable.encode())
        if number == 1 and (record := await rig.runs.store.get(f"{run_folder(each.id)}/record.json")):
            _keep(UPGRADES / "records" / name, record)


def _keep(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0))
