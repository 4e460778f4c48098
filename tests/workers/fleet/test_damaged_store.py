"""A store with a damaged object, and one that takes no writes."""

import asyncio
import json
import uuid
from pathlib import Path

import httpx
import obstore
import pytest
from obstore.exceptions import GenericError

from deskhand.activities.writes import has_written, read_markers
from deskhand.core.errors import DeskhandError
from deskhand.runs.jobs import RunRequest
from deskhand.storage import listing
from deskhand.storage.index import Filter
from deskhand.storage.store import run_folder
from deskhand.workers.health import Probes
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration
SAVE = "steps:\n  - open: /\n  - click: Save\n    expect: Saved\n"


@pytest.fixture
def start(rig, pages, tmp_path):
    pages.routes |= {"/": "<form method=post action=/save><button>Save</button></form>", "/save": "Saved"}

    def start(playbook=SAVE, **fields):
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n", job=playbook)
        return rig.start(folder, pages.url, playbook="job", **fields)

    return start


@pytest.fixture
def record_of(rig):
    """Gives the path of a record, which is restored afterwards, since other tests share the store."""
    originals = {}

    def record_of(run_id):
        path = Path(rig.runs.store.location_of(f"{run_folder(run_id)}/record.json"))
        originals[path] = path.read_bytes()
        return path

    yield record_of
    for path, content in originals.items():
        path.write_bytes(content)


async def test_a_damaged_record_is_named_keeps_its_key_and_stops_no_other_run(rig, run, pages, record_of):
    key, store = f"damaged-{uuid.uuid4().hex[:6]}", rig.runs.store
    assert (await run(key=key)).status == "succeeded"
    path = record_of(key)
    for content in (path.read_bytes()[:200], b"[]", b'{"format": 2}', b"\0" * 50, b""):
        path.write_bytes(content)
        row = next(each for each in (await listing.page(store, Filter(), 50)).runs if each.run_id == key)
        assert (row.status, row.error.code, str(path) in row.summary) == (
            "needs_review",
            "store_damaged",
            True,
        )
        for call in (rig.runs.get(key), store.result_for(key, RunRequest())):
            with pytest.raises(DeskhandError, match=r"record\.json is damaged"):
                await call
    # This run has the same lock.
    assert ((await run()).status, len(pages.posts)) == ("succeeded", 2)
    assert ((await run(key=key)).error.code, len(pages.posts), path.read_bytes()) == ("store_damaged", 2, b"")


async def test_a_damaged_run_that_may_be_in_doubt_keeps_its_lock(run, pages, record_of):
    async def drop(request):
        request.transport.abort()
        await asyncio.Future()

    pages.routes["/save"] = drop
    doubtful = await run()
    assert doubtful.status == "needs_review"
    record_of(doubtful.run_id).write_bytes(b"{")
    error = (await run()).error
    assert (error.code, "record.json is damaged" in error.message, len(pages.posts)) == ("locked", True, 1)


async def test_a_full_store_is_named_and_the_run_goes_on_when_it_is_back(
    rig, start, pages, monkeypatch, caplog
):
    put, is_full = obstore.put_async, []

    async def put_until_full(objects, key, content, **options):
        if "/writes/" in key and not is_full:
            is_full.append(True)
        if is_full == [True] and content:
            raise GenericError("Generic LocalFileSystem error: No space left on device (os error 28)")
        return await put(objects, key, content, **options)

    async def is_named():
        return "The store is full" in (await rig.runs.get(handle.id)).summary

    monkeypatch.setattr(obstore, "put_async", put_until_full)
    monkeypatch.setattr("deskhand.storage.store._PROBE_EVERY_SECONDS", 0.1)
    handle = await start()
    await until(is_named)
    async with (
        Probes(rig.runs.temporal, rig.runs.store, "working").listening("127.0.0.1", 0) as port,
        httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        ready = await http.get("/readyz")
    assert (ready.status_code, ready.json()["store_fault"], pages.posts) == (503, "The store is full.", [])
    assert "The store is full" in caplog.text
    is_full.append(False)
    assert ((await rig.runs.result(handle)).status, len(pages.posts)) == ("succeeded", 1)


async def test_an_emptied_marker_is_damage_and_not_an_unused_number(rig, run):
    store, run_id = rig.runs.store, (await run()).run_id
    first, second = (f"{run_folder(run_id)}/writes/{number:08}" for number in range(2))
    marker = json.loads(await store.get(first))
    await store.put(first, b"")
    with pytest.raises(DeskhandError, match="writes/00000000 is damaged"):
        await read_markers(store, run_id, [0])
    assert await has_written(store, run_id, 0)

    # Release 0.1 filled the unused numbers below a marker with empty objects.
    await store.put(second, json.dumps({name: marker[name] for name in ("actor", "write")}).encode())
    assert list(await read_markers(store, run_id, [0, 1])) == [1]
