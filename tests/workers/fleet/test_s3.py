import asyncio

import pytest

from deskhand.core.settings import Settings
from deskhand.storage.store import Store
from deskhand.workers.preflight import require_conditional_writes
from tests.support.seaweed import Seaweed

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not Seaweed.program, reason="needs `weed` on PATH: conda-forge's seaweedfs"),
]


async def test_one_of_many_hosts_wins_a_key_and_a_call_waits_out_a_restart(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("s3")
    async with Seaweed(folder) as s3:
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        stores = [Store(Settings(home=folder / str(number))) for number in range(3)]
        await require_conditional_writes(stores[0])
        for key in map(str, range(2)):
            won = await asyncio.gather(*(store.create(f"keys/{key}", b"mine") for store in stores))
            assert won.count(True) == 1
        s3.kill()
        kept, _ = await asyncio.gather(stores[1].get("keys/1"), s3.start())
        assert kept == b"mine" and len(await stores[2].names("keys")) == 2
