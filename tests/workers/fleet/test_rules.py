"""What needs neither a server nor a browser."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import SecretStr
from temporalio.api.common.v1 import Payload

from deskhand.activities.logins.accounts import Account
from deskhand.activities.scheduling.newcomers import stands_out
from deskhand.core.errors import DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.library.lookup import Library
from deskhand.storage.encryption import Encryption
from deskhand.storage.secrets import Vault, names_another_account
from deskhand.storage.store import Store
from deskhand.workers.preflight import fleet_warnings, require_conditional_writes
from deskhand.workflows.client.connection import LARGEST_PAYLOAD, Codec
from tests.support.rig import CREDENTIALS, example, write_site

OLD, NEW = "o" * 32, "n" * 32
PLAIN = Payload(metadata={"encoding": b"json/plain"}, data=b'"order 12001"')


def site_with(folder, line=""):
    return Library(write_site(folder, example("site") + line), {"SHOP_URL": "https://shop.test"}).site("shop")


@pytest.mark.parametrize(("text", "rate"), [("30/min", 0.5), ("2/s", 2), ("360 per hour", 0.1)])
def test_a_site_names_its_pool_and_its_rate(tmp_path, text, rate):
    site = site_with(tmp_path, f"pool: eu-office\nrate: {text}\n")
    assert (site.pool, site.rate) == ("eu-office", rate)


@pytest.mark.parametrize("line", ["rate: 30", "rate: 0/s", "rate: 5/week", 'pool: a" or "b', "pool: Office"])
def test_a_bad_pool_or_rate_names_its_line(tmp_path, line):
    with pytest.raises(DeskhandError, match=r"site\.yaml:\d+: .* takes .*, not "):
        site_with(tmp_path, f"{line}\n")


def test_a_run_stands_out_when_it_is_the_last_or_came_alone():
    def at(seconds):
        return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)

    crowd = [at(number / 10) for number in range(8)]
    assert [stands_out(each, crowd) for each in crowd] == [False] * 7 + [True]
    assert stands_out(at(10), [*crowd[2:], at(10), at(10.1)])
    assert not stands_out(at(-60), crowd)


async def test_a_key_can_be_rotated_and_an_altered_payload_is_refused(caplog):
    old, both, new = (Encryption(SecretStr(keys)) for keys in (OLD, f"{NEW}, {OLD}", NEW))
    before, after = await old.encode([PLAIN]), await both.encode([PLAIN])
    assert b"12001" not in before[0].SerializeToString() + after[0].SerializeToString()
    assert await both.decode([*before, *after, PLAIN]) == [PLAIN] * 3
    assert await new.decode(after) == [PLAIN]
    for lacking in (new, Encryption(None)):
        with pytest.raises(DeskhandError, match="not in DESKHAND_PAYLOAD_KEYS"):
            await lacking.decode(before)
    assert caplog.text.count("not in DESKHAND_PAYLOAD_KEYS") == 2
    with pytest.raises(DeskhandError, match="changed after"):
        await new.decode([Payload(metadata=after[0].metadata, data=after[0].data[:-1])])
    with pytest.raises(DeskhandError, match="at least 32 characters"):
        Encryption(SecretStr(f"{NEW},short"))


async def test_a_fleet_can_read_a_key_before_it_encrypts_with_it():
    ready, on = Encryption(SecretStr(f"none,{NEW}")), Encryption(SecretStr(NEW))
    assert await ready.encode([PLAIN]) == [PLAIN] == await ready.decode(await on.encode([PLAIN]))
    with pytest.raises(DeskhandError, match="at least 32 characters"):
        Encryption(SecretStr(f"{NEW},none"))


async def test_a_large_payload_is_encrypted_in_the_store_too(tmp_path):
    settings = Settings(home=tmp_path, store=None, payload_keys=NEW)
    codec = Codec(settings, store := Store(settings))
    large = Payload(data=b"order 12001" + random.randbytes(LARGEST_PAYLOAD))
    (claim,) = await codec.encode([large])
    assert b"12001" not in await store.get(claim.data.decode())
    assert await codec.decode([claim]) == [large]
    with pytest.raises(DeskhandError, match="no stored payload"):
        await codec.decode([Payload(metadata=claim.metadata, data=b"runs/a/record.json")])


async def test_homes_with_other_seal_keys_agree_on_an_account(tmp_path):
    site, store = site_with(tmp_path), Store(Settings(home=tmp_path, store=None))
    here, there = (Vault(Settings(home=tmp_path / name, seal_key=None)) for name in "ab")
    await Account(store, here, site, CREDENTIALS).mark_rejected()
    with pytest.raises(DeskhandError, match="rejected this password"):
        await Account(store, there, site, CREDENTIALS).require_not_rejected()
    await Account(store, there, site, CREDENTIALS | {"password": "another"}).require_not_rejected()

    sealed = here.seal_all(site, CREDENTIALS)
    assert (here.open_all(site, sealed), there.open_all(site, sealed)) == (CREDENTIALS, {})
    assert not names_another_account(sealed, CREDENTIALS)
    assert names_another_account(sealed, CREDENTIALS | {"username": "root"})


async def test_a_worker_checks_what_it_shares(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", "127.0.0.1:1")
    alone = Settings(home=tmp_path, store=None, seal_key=None)
    assert [each.split()[0] for each in fleet_warnings(alone)] == ["DESKHAND_STORE", "DESKHAND_SEAL_KEY"]
    store = Store(alone)
    await require_conditional_writes(store)
    monkeypatch.setattr(store, "create", lambda *_: asyncio.sleep(0, True))
    with pytest.raises(DeskhandError, match="conditional writes"):
        await require_conditional_writes(store)
    assert await store.names("probe") == []
