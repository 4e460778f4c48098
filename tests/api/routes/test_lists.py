"""The list of runs and the list of playbooks."""

import itertools
import os
import random
from datetime import timedelta
from functools import partial

import pytest

from deskhand.core.settings import Settings
from deskhand.playbooks.library import cache, lookup
from deskhand.runs.jobs import RunRequest
from deskhand.storage.catalog import Catalog, finder
from deskhand.storage.index import Filter
from deskhand.storage.listing import page
from deskhand.storage.store import Store
from deskhand.workflows.client.runs import Runs
from tests.support.records import FIRST, stored_run
from tests.support.rig import example, write_site


@pytest.fixture
def store(tmp_path):
    return Store(Settings(home=tmp_path, store=None))


async def listed(store, limit=7, source=None, oldest_first=False, **wanted):
    found, cursor = [], None
    while True:
        got = await page(
            store, Filter(**wanted, cursor=cursor), limit, source=source, oldest_first=oldest_first
        )
        assert got.runs or not cursor
        found += [row.run_id for row in got.runs]
        if not (cursor := got.next):
            return found


async def test_every_filter_gives_exactly_its_runs_newest_first(store):
    pick = random.Random(1).choice
    statuses = ["succeeded"] * 4 + ["failed", "needs_review", "waiting", "running"]
    runs = [
        (
            f"run/{n}",
            n // 2 * 5,
            pick(statuses),
            pick("ab"),
            pick(["one", "two", None]),
            pick(["playbook", "agent"]),
        )
        for n in range(40)
    ]
    for run in runs:
        await store.save(stored_run(*run[:2], "running", *run[3:5]))
        await store.save(stored_run(*run))
    hours = {run[0]: run[1] for run in runs}
    for status, site, playbook, path, span in itertools.product(
        [set(), {"succeeded"}, {"waiting", "needs_review"}, {"running", "succeeded"}],
        [None, "a"],
        [None, "a/one"],
        [None, "playbook", "agent"],
        [None, (25, 70)],
    ):
        since, until = (FIRST + timedelta(hours=each) for each in span) if span else (None, None)
        found = await listed(
            store, status=frozenset(status), site=site, playbook=playbook, path=path, since=since, until=until
        )
        assert sorted(found) == sorted(
            run[0]
            for run in runs
            if (not status or run[2] in status)
            and site in (None, run[3])
            and playbook in (None, f"{run[3]}/{run[4]}")
            and path in (None, run[5])
            and (not span or span[0] <= run[1] < span[1])
        )
        assert found == sorted(found, key=hours.get, reverse=True)


async def test_a_run_is_listed_once_as_it_stands_and_stale_entries_go(store):
    for run in [("again", 1, "failed"), ("resolved", 2, "needs_review"), ("resolved", 2, "succeeded")]:
        await store.save(stored_run(*run))
    await store.save(last := stored_run("again", 3, "succeeded"))
    assert await listed(store) == ["again", "resolved"]
    assert await listed(store, status=frozenset({"failed", "needs_review"})) == []
    assert await store.names("index/status-failed") == await store.names("index/status-needs_review") == []
    await store.unindex(last)
    assert await listed(store) == ["resolved"]


async def test_a_search_finds_any_param_or_id_and_follows_runs_that_change(store, monkeypatch):
    for n in range(30):
        params = {"order": f"{12000 + n % 3}", "lines": [{"name": f"Große {n}x"}]}
        await store.save(stored_run(f"run/{n}", n * 9, "failed" if n % 2 else "succeeded", params=params))
    await store.save(stored_run("late", 1, "waiting", params={"order": "77"}))
    catalog = Catalog(store)

    def find(words, **options):
        return listed(store, 4, partial(catalog.search, query=words), **options)

    every = [f"run/{n}" for n in range(2, 30, 3)]
    assert await find("12002") == every[::-1]
    assert await find("12002", oldest_first=True) == every
    assert await find("12002", status=frozenset({"failed"}), until=FIRST + timedelta(hours=100)) == [
        "run/11",
        "run/5",
    ]
    assert await find("GROSSE  29x") == await find("run/29") == ["run/29"]
    assert await find("77", status=frozenset({"waiting"})) == ["late"]
    await store.save(stored_run("late", 1, "succeeded", params={"order": "77"}))
    assert await find("77", status=frozenset({"succeeded"})) == ["late"]

    catalog = Catalog(store)  # Another process reads no record that it does not list.
    monkeypatch.setattr(store, "listed_in", None)
    assert await find("nothing") == []


@pytest.mark.parametrize(
    ("word", "found", "missed"),
    [
        ("150.50", ["a 150.5 b", "150.500"], ["150.55", "1150.5", "150"]),
        ("150.00", ["a 150", "150.0"], ["1500", "150.5", "12150", "0.150"]),
        ("1,234.50", ["1234.5"], ["234.5"]),
        ("12,50", ["12.5"], ["1250"]),
    ],
)
def test_a_search_finds_a_number_however_it_is_written(word, found, missed):
    assert [*filter(finder(word), found + missed)] == found


async def test_a_run_that_was_ended_from_outside_is_listed_as_needing_review(rig, store, idle_queue):
    await store.save(record := stored_run(idle_queue, 1, "running"))
    runs, [row] = Runs(rig.runs.temporal, store), (await page(store, Filter(), 1)).runs
    handle = await runs.start(idle_queue, RunRequest(directive="Cancel order 1"), idle_queue)
    assert (await runs.refreshed(row)).status == "running"
    await handle.terminate()
    for before in (row, record.result):
        after = await runs.refreshed(before)
        assert (type(after), after.status, after.playbook) == (type(before), "needs_review", before.playbook)


def test_a_playbook_is_read_again_only_when_it_has_changed(tmp_path, monkeypatch):
    read, real = [], lookup.read_yaml
    monkeypatch.setattr(lookup, "read_yaml", lambda path: read.append(path.stem) or real(path))
    books = cache.LibraryCache(write_site(tmp_path), {"SHOP_URL": "https://shop.invalid"})
    path = tmp_path / "shop/cancel_order.yaml"

    def plan(directive):
        read.clear()
        return (playbook := books.library().plan(directive=directive).playbook) and playbook.name

    assert (
        plan("Cancel order 1") == plan("Cancel order 1") == "shop/cancel_order" and read
    )  # Too fresh to trust.
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    assert plan("Cancel order 1") == plan("Cancel order 2") and not read
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text(example("cancel_order").replace("Cancel order", "Revoke order"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert plan("Revoke order 1") == "shop/cancel_order" and set(read) == {"cancel_order", "site"}
    path.rename(path.with_stem("revoke"))
    assert plan("Revoke order 1") == "shop/revoke"
    path.with_stem("revoke").unlink()
    assert plan("Revoke order 1") is None


async def test_playbooks_are_listed_with_their_params_and_a_broken_one_with_its_fault(api, playbooks):
    (playbooks / "shop/broken.yaml").write_text("steps: [{clik: Save}]")
    found = (await api.http.get("/playbooks")).json()
    [cancel] = [each for each in found["playbooks"] if each["name"] == "shop/cancel_order"]
    assert [each["required"] for each in cancel["params"].values()] == [True, False] and cancel["writes"]
    assert found["errors"][0]["message"].startswith("playbooks/shop/broken.yaml:1")
    assert (await api.http.get("/playbooks/shop/cancel_order")).json() == cancel
    assert (await api.http.get("/playbooks/nothing")).status_code == 404
