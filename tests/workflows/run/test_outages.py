"""A run waits for a site that is down, and then does its job once."""

import asyncio
import shutil
import socket
import time

import pytest
from aiohttp import web

from deskhand.activities.scheduling.outages import SECONDS_BETWEEN_TRIES
from tests.support.refunds import REFUND_PATH, refunds
from tests.support.rig import Command, until, write_site
from tests.workflows.run.test_page_writes import job, sent

__all__ = ["job"]
pytestmark = pytest.mark.integration
PAY = "<button onclick='save()'>Pay</button>"


@pytest.fixture(autouse=True)
def _no_outage_is_left(rig):
    """Another test's server may get the same port."""
    yield
    shutil.rmtree(rig.settings.folder("store") / "outages", ignore_errors=True)


async def waits_for_site(rig, handle):
    async def look():
        result = await rig.runs.get(handle.id)
        assert not result.ended, result.summary
        return "is unavailable" in result.summary and result

    return await until(look)


async def test_a_503_is_waited_out_for_as_long_as_the_site_asks(job, pages, rig):
    asked = []

    async def down_at_first(_):
        asked.append(time.monotonic())
        if len(asked) == 1:
            return web.Response(status=503, text="Try again later", headers={"Retry-After": "2"})
        return web.Response(text=pages.routes["/"], content_type="text/html")

    pages.routes["/pay"] = down_at_first
    result = await job(PAY, "steps: [{open: /pay}, {click: Pay, expect: Saved}]", outage_minutes=1)
    assert (result.status, result.verified, sent(pages)) == ("succeeded", True, ["/save"])
    assert len(asked) == 2 and asked[1] - asked[0] >= 2
    assert [event.type for event in (await rig.runs.store.record(result.run_id)).timeline].count(
        "outage"
    ) == 1


async def test_runs_share_an_outage_that_began_before_their_sign_in(rig, proxy, shop, playbooks, open_orders):
    async def start(order):
        return await rig.start(playbooks, proxy.url, f"Refund 5 on order {order}", outage_minutes=2)

    proxy.down, orders = 503, [next(open_orders) for _ in range(4)]
    handles = [await start(orders[0])]
    assert (await waits_for_site(rig, handles[0])).status == "queued"
    handles += [await start(order) for order in orders[1:]]
    for handle in handles:  # The rig has two browsers, so none of them holds one.
        await waits_for_site(rig, handle)
    tries = [each.at for each in proxy.log if each.path == "/admin/login/"]
    assert len(tries) <= 3 + (tries[-1] - tries[0]) / SECONDS_BETWEEN_TRIES
    await rig.runs.stop(handles[-1].id)
    assert (await rig.runs.result(handles.pop())).status == "stopped"
    proxy.down = None
    assert [(await rig.runs.result(handle)).status for handle in handles] == ["succeeded"] * 3
    assert [refunds(shop, order) for order in orders] == [[5], [5], [5], []]


async def test_a_write_in_doubt_waits_for_the_site_to_return(rig, proxy, shop, playbooks, order):
    proxy.arm("502_after_commit", path=REFUND_PATH, after=lambda: setattr(proxy, "down", "drop"))
    handle = await rig.start(playbooks, proxy.url, f"Refund 5 on order {order}", outage_minutes=1)
    assert "the connection dropped" in (await waits_for_site(rig, handle)).summary
    proxy.down = None
    result = await rig.runs.result(handle)
    assert (result.verified, result.writes[0].evidence, refunds(shop, order)) == (True, "done_when", [5])


async def test_the_command_shows_the_wait_and_gives_up_after_the_time_that_is_set(rig, tmp_path):
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", job="steps: [{open: /}, {click: Pay}]")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        command = Command.at(rig.settings.home, folder, f"http://127.0.0.1:{closed.getsockname()[1]}")
        printed = await asyncio.to_thread(command, "run", "--playbook", "job", DESKHAND_OUTAGE_MINUTES=0.05)
    assert printed.code == 1 and "Waiting up to 0.05 min for http://127.0.0.1" in printed.stderr
    assert "DESKHAND_OUTAGE_MINUTES" in printed.stdout + printed.stderr
