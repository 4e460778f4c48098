"""Workers with roles and pools, on queues of their own."""

import asyncio
import itertools
import logging
import time
import uuid
from dataclasses import replace
from functools import partial

import httpx
import pytest
from aiohttp import web
from pydantic import SecretStr
from temporalio import activity
from temporalio.worker import Worker

from deskhand.activities.failures import failure
from deskhand.activities.messages import LeaseCall
from deskhand.activities.scheduling.queues import with_waiting_reason
from deskhand.activities.scheduling.site_limits import Pace, SiteLimits
from deskhand.core.errors import Code, Error
from deskhand.runs.jobs import PriorityKey, lease_queue
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store
from deskhand.workers.dispatch import dispatch
from deskhand.workers.worker import WorkerRoles, running_worker
from deskhand.workflows.client.connection import connect
from deskhand.workflows.client.runs import Runs
from tests.support.refunds import REFUND_PATH, refunds, states
from tests.support.rig import Command, until, write_site

pytestmark = pytest.mark.integration
RUNS, BROWSERS = WorkerRoles(browsers=False, models=False), WorkerRoles(runs=False, models=False)
LOOK = "params: {n: text}\nsteps:\n  - open: /?n=${n}\n  - expect: Hello\n    timeout: 300ms\n"


@pytest.fixture
def own(rig):
    return replace(rig, queue=uuid.uuid4().hex)


def worker(rig, roles, slots=1, on_done=lambda: None, **settings):
    settings = rig.settings.model_copy(update=settings)
    options = {"task_queue": rig.queue, "slots": slots, "roles": roles, "on_done": on_done}
    return running_worker(settings, rig.runs.temporal, warm=False, **options)


def looking(rig, folder, pages, site=""):
    pages.routes["/"] = "<p>Hello</p>"
    folder = write_site(folder, f"url: {pages.url}\n{site}", look=LOOK)
    return lambda n: rig.start(folder, pages.url, playbook="look", params={"n": str(n)})


async def says(rig, handle, words):
    async def has_said():
        result = await rig.runs.get(handle.id)
        return result.status == "queued" and words in result.summary

    await until(has_said)


async def leases_of(rig, run_id):
    scheduled = (event.activity_task_scheduled_event_attributes for event in await rig.events(run_id))
    return [each for each in scheduled if each.activity_type.name == "lease"]


@pytest.mark.recorded
async def test_a_run_waits_for_its_pool_and_its_rate_and_says_so(own, pages, tmp_path):
    start = looking(own, tmp_path, pages, "pool: office\nrate: 1/h\n")
    first = await start(1)
    assert "No worker polls" in (await with_waiting_reason(own.runs.temporal, first.id, None)).summary
    async with worker(own, WorkerRoles()):
        await says(own, first, 'No worker of the pool "office" is up')
        assert not pages.gets
        command = Command.at(own.settings.home, tmp_path, pages.url)
        listed = (await asyncio.to_thread(command, "runs", "--json")).json
        assert [each["status"] for each in listed if each["run_id"] == first.id] == ["queued"]
        async with worker(own, replace(BROWSERS, pool="office")):
            assert (await own.runs.result(first)).status == "succeeded"
            second = await start(2)
            await says(own, second, 'the rate of "shop" is one run in 3600 s')
            await own.runs.stop(second.id)
            assert (await own.runs.result(second)).status == "stopped"
    assert "/?n=2" not in pages.gets


async def test_workers_that_share_a_store_keep_one_pace(rig):
    pace, turns = Pace(name=uuid.uuid4().hex, gap=0.1), []

    async def begin():
        ours = SiteLimits(rig.runs.temporal, rig.runs.store)
        while not await ours.keep_pace(pace):
            pass
        turns.append(time.monotonic())

    began = time.monotonic()
    await asyncio.gather(*(begin() for _ in range(6)))
    assert all(moment - began >= number * 0.099 for number, moment in enumerate(sorted(turns)))


async def test_a_single_run_goes_before_the_crowd_that_it_came_behind(own, pages, tmp_path):
    start, served = looking(own, tmp_path, pages), []

    @activity.defn
    async def lease(call: LeaseCall) -> None:
        served.append(call.run_id)
        raise failure(Error(code=Code.NO_BROWSER, message="This worker only notes the order."))

    crowd = [await start(number) for number in range(18)]
    async with worker(own, RUNS):

        async def rank(handle):
            leases = await leases_of(own, handle.id)
            return leases and leases[-1].priority.priority_key

        async def is_placed():
            ranks = [await rank(each) for each in crowd]
            return ranks.count(PriorityKey.IN_LINE) >= 8 and all(
                each in (PriorityKey.IN_LINE, PriorityKey.ALONE) for each in ranks
            )

        await until(is_placed)
        single = await start("single")

        async def is_ahead():
            return await rank(single) == PriorityKey.ALONE

        await until(is_ahead)
        behind = [each.id for each in crowd if await rank(each) == PriorityKey.IN_LINE]
        options = {"task_queue": lease_queue(own.queue), "max_concurrent_activities": 1}
        async with Worker(own.runs.temporal, activities=[lease], **options):
            await asyncio.gather(*map(own.runs.result, (*crowd, single)))
    assert len(served) == 19
    assert sum(name in behind for name in served[served.index(single.id) :]) >= len(behind) // 2


@pytest.mark.recorded
async def test_a_loop_moves_off_a_draining_worker_and_writes_each_item_once(own, pages, tmp_path):
    told, passes = asyncio.Event(), itertools.count(1)

    async def form(request):
        if request.method == "GET" and next(passes) == 2:
            await told.wait()
        page = f"<form method=post><input type=hidden name=n value={request.query['n']}><button>Send</button>"
        return web.Response(text="Sent" if request.method == "POST" else page, content_type="text/html")

    pages.routes["/form"] = form
    playbook = """
        params: {items: list}
        steps:
          - for_each: ${items}
            item: n
            steps: [{open: "/form?n=${n}"}, {click: Send, expect: Sent}]
        may_write: POST /form
    """
    folder = write_site(tmp_path, f"url: {pages.url}", send=playbook)

    async def tell():
        async def has_heard():
            signals = (
                each.workflow_execution_signaled_event_attributes for each in await own.events(handle.id)
            )
            return any(each.signal_name == "worker_drains" for each in signals)

        await until(has_heard)
        told.set()

    async with worker(own, RUNS):
        async with worker(own, BROWSERS, drain_seconds=120):
            handle = await own.start(folder, pages.url, playbook="send", params={"items": ["1", "2", "3"]})
            await until(lambda: "/form?n=2" in pages.gets)
            telling = asyncio.create_task(tell())
        await telling
        assert len(pages.posts) == 2
        async with worker(own, BROWSERS):
            result = await own.runs.result(handle)
    assert (result.status, [post["n"] for post in pages.posts]) == ("succeeded", ["1", "2", "3"])


async def test_a_worn_browser_is_replaced_and_nothing_of_the_runs_is_in_the_clear(
    own, pages, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "deskhand.browser.runtime.slots")
    keyed = own.settings.model_copy(update={"payload_keys": SecretStr("k" * 32)})
    secretive = replace(own, runs=Runs(await connect(keyed, own.address), own.runs.store))
    start = looking(secretive, tmp_path, pages)
    async with worker(secretive, WorkerRoles(), browser_max_mb=1):
        good = await secretive.runs.result(await start("private-order"))
        pages.routes["/"] = "<p>Goodbye</p>"
        bad = await secretive.runs.result(await start("private-order"))
    assert (good.status, bad.error.code) == ("succeeded", Code.CHECK_FAILED) and "Hello" in bad.error.message
    assert "A browser is replaced, as it uses" in caplog.text
    for result in (good, bad):
        history = b"".join(event.SerializeToString() for event in await own.events(result.run_id))
        assert b"binary/encrypted" in history
        assert not [word for word in (b"private-order", b"Hello", pages.url.encode()) if word in history]


async def test_each_run_can_have_a_worker_of_its_own(own, pages, tmp_path):
    start, queues = looking(own, tmp_path, pages), []

    async def launch(ready):
        done = asyncio.Event()
        async with worker(own, replace(BROWSERS, once=True), on_done=done.set) as queue:
            ready()
            await done.wait()
        queues.append(queue)

    async with worker(own, RUNS):
        handles = [await start(number) for number in range(2)]
        dispatching = asyncio.create_task(dispatch(own.runs.temporal, lease_queue(own.queue), launch, most=1))
        try:
            assert [(await own.runs.result(each)).status for each in handles] == ["succeeded"] * 2
            await until(lambda: len(queues) == 2)
        finally:
            dispatching.cancel()
    used = [
        {
            event.activity_task_scheduled_event_attributes.task_queue.name
            for event in await own.events(each.id)
        }
        for each in handles
    ]
    assert sorted(name for names in used for name in names if name in queues) == sorted(queues)


async def test_a_store_that_fails_at_the_write_costs_only_time(rig, shop, playbooks, order, monkeypatch):
    faults, create = ["down", "answer lost"], Store.create

    async def faulty(store, key, content):
        if not ("/writes/" in key and content and faults):
            return await create(store, key, content)
        if faults.pop(0) == "down":
            raise StoreFailure("The connection was refused.")
        await create(store, key, content)
        return await create(store, key, content)

    monkeypatch.setattr(Store, "create", faulty)
    result = await rig.run(playbooks, shop.url, f"Refund 5 on order {order}")
    assert (result.status, states(result), refunds(shop, order)) == (
        "succeeded",
        ["blocked", "confirmed"],
        [5],
    )
    assert not faults


async def test_the_command_answers_probes_and_ends_on_sigterm(rig, deskhand):
    options = "--role", "models", "--port", 0
    serving = partial(deskhand.serving, *options, command="worker", TEMPORAL_ADDRESS=rig.address)
    with serving() as process:
        url = process.banner.split()[1].removesuffix("/healthz")
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=30) as http:

            async def is_ready():
                return (await http.get("/readyz")).json() == {
                    "status": "working",
                    "working": True,
                    "temporal": True,
                    "store": True,
                }

            await until(is_ready)
            assert [(await http.get(path)).status_code for path in ("/healthz", "/other")] == [200, 404]
        process.terminate()
        await until(lambda: process.poll() is not None)
        assert process.returncode == 0


async def test_a_write_that_is_out_when_the_time_to_drain_ends_is_seen_through(
    own, proxy, shop, playbooks, order
):
    slow = proxy.arm("slow_answer", path=REFUND_PATH, seconds=1)
    async with worker(own, RUNS):
        async with worker(own, BROWSERS, drain_seconds=0):
            handle = await own.start(playbooks, proxy.url, f"Refund 5 on order {order}")
            await until(slow.fired.is_set)
        async with worker(own, BROWSERS):
            result = await own.runs.result(handle)
    assert (result.status, refunds(shop, order)) == ("succeeded", [5])
    assert [write.http_status for write in result.writes] == [302]
