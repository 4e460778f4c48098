"""Refunds through a network that fails. The shop's database is the witness."""

import asyncio

import pytest

from deskhand.runs.decisions import Review
from tests.support.faulty_proxy import FaultyProxy
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds, states
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration
LANDS = ["drop_after_commit", "502_after_commit", "504_then_commit", "slow_answer"]


@pytest.fixture(scope="module")
def lasting_proxy(shop):
    with FaultyProxy(shop.port) as proxy:
        yield proxy


@pytest.fixture
def proxy(lasting_proxy):
    """At one address, so that the worker stays signed in."""
    lasting_proxy.reset()
    return lasting_proxy


async def refund_under(fault, rig, proxy, folder, order, **playbook):
    armed = proxy.arm(fault, path=REFUND_PATH, seconds=3 if fault == "slow_answer" else None)
    write_site(folder, refund_order=refund_playbook(**playbook))
    result = await rig.run(folder, proxy.url, f"Refund 5 on order {order}")
    await until(armed.done.is_set)
    assert sum(each.path == REFUND_PATH and each.method == "POST" for each in proxy.log) == 1
    return result


async def resolve(rig, result, landed):
    review = Review(landed=landed, by="ops", number=len(result.decisions))
    return await rig.runs.result(await rig.runs.resolve(result.run_id, review, rig.queue))


@pytest.mark.parametrize("fault", LANDS)
async def test_done_when_finds_a_refund_whose_answer_went_wrong(rig, proxy, shop, tmp_path, order, fault):
    result = await refund_under(fault, rig, proxy, tmp_path, order)
    assert (result.status, result.verified, states(result)) == ("succeeded", True, ["confirmed"])
    assert refunds(shop, order) == [5]


@pytest.mark.parametrize("fault", ["banner_without_commit", "expired_login", "drop_before_commit"])
async def test_a_refund_that_never_landed_is_no_success(rig, proxy, shop, tmp_path, order, fault):
    result = await refund_under(fault, rig, proxy, tmp_path, order, seconds=1)
    assert (result.status, states(result), refunds(shop, order)) == ("needs_review", ["unknown"], [])
    resolved = await resolve(rig, result, landed=False)
    assert (resolved.status, states(resolved)) == ("succeeded", ["rejected", "confirmed"])
    assert refunds(shop, order) == [5]


@pytest.mark.recorded
async def test_needs_review_tells_a_person_what_to_do_and_the_first_verdict_wins(
    rig, proxy, shop, tmp_path, order
):
    more = "  - read: Amount\n    in_row: {Order: 'Order ${order}'}\n    as: listed\n"
    more = "  - open: /admin/shop/refund/?q=${order}\n" + more
    result = await refund_under("502_after_commit", rig, proxy, tmp_path, order, done_when=False, more=more)
    for words in (REFUND_PATH, "amount='5'", "HTTP 502", f"deskhand resolve {result.run_id} --not-landed"):
        assert words in result.error.message
    first, second = await resolve(rig, result, landed=True), await resolve(rig, result, landed=False)
    assert (first.status, first.data["listed"], first.decisions[0].by) == ("succeeded", "5.00", "ops")
    assert (second, refunds(shop, order)) == (first, [5])


@pytest.mark.recorded
async def test_an_earlier_refund_does_not_confirm_this_one(rig, proxy, shop, tmp_path, order):
    vague = (
        refund_playbook(done_when=False)
        + "done_when:\n  - open: /admin/shop/refund/\n  - expect: Order ${order}\n"
    )
    write_site(tmp_path, refund_order=vague)
    assert (await rig.run(tmp_path, proxy.url, f"Refund 4 on order {order}")).status == "succeeded"
    proxy.arm("drop_before_commit", path=REFUND_PATH)
    result = await rig.run(tmp_path, proxy.url, f"Refund 5 on order {order}")
    assert (result.status, refunds(shop, order)) == ("needs_review", [4])


async def test_a_run_in_review_keeps_its_lock(rig, proxy, shop, tmp_path, order):
    doubted = await refund_under("drop_after_commit", rig, proxy, tmp_path, order, done_when=False)
    refused = await rig.run(tmp_path, proxy.url, f"Refund 5 on order {order}")
    assert refused.error.code == "locked" and doubted.run_id in refused.error.message
    await resolve(rig, doubted, landed=True)
    assert (await rig.run(tmp_path, proxy.url, f"Refund 5 on order {order}")).status == "succeeded"
    assert refunds(shop, order) == [5, 5]


@pytest.mark.recorded
async def test_runs_with_one_lock_go_one_at_a_time(rig, shop, tmp_path, order):
    guarded = refund_playbook(done_when=False) + "lock: ${order}\nskip_if_done: true\n"
    write_site(
        tmp_path,
        refund_order=guarded + "done_when:\n  - open: /admin/shop/refund/\n  - expect: Order ${order}\n",
    )
    results = await asyncio.gather(
        *(rig.run(tmp_path, shop.url, f"Refund {n} on order {order}") for n in (1, 2, 3))
    )
    assert sorted(result.outcome or "" for result in results) == ["", "already_done", "already_done"]
    assert len(refunds(shop, order)) == 1


async def test_a_stop_before_the_write_sends_nothing_and_frees_the_key(rig, proxy, shop, playbooks, order):
    armed = proxy.arm("slow_answer", method="GET", path=REFUND_PATH)
    handle = await rig.start(playbooks, proxy.url, f"Refund 5 on order {order}")
    await until(armed.fired.is_set)
    await rig.runs.stop(handle.id)
    assert ((await rig.runs.result(handle)).status, refunds(shop, order)) == ("stopped", [])
    assert (await rig.runs.status(handle.id)).name == "CANCELED"
    again = await rig.run(playbooks, proxy.url, f"Refund 5 on order {order}", key=handle.id)
    assert (again.status, refunds(shop, order)) == ("succeeded", [5])


@pytest.mark.recorded
async def test_a_stop_sees_a_released_write_through_and_lets_no_other_out(rig, proxy, shop, tmp_path, order):
    twice = (
        "params: {order: text}\nsteps:\n"
        + 2 * "  - use: refund_order\n    params: {order: '${order}', amount: 5}\n"
    )
    armed = proxy.arm("slow_answer", path=REFUND_PATH, seconds=2)
    handle = await rig.start(
        write_site(tmp_path, twice=twice), proxy.url, playbook="twice", params={"order": order}
    )
    await until(armed.fired.is_set)
    await rig.runs.stop(handle.id)
    result = await rig.runs.result(handle)
    assert (result.status, states(result), refunds(shop, order)) == ("stopped", ["confirmed"], [5])


@pytest.mark.recorded
async def test_the_runs_timeout_ends_it(rig, proxy, shop, playbooks, order):
    proxy.arm("slow_answer", method="GET", path=REFUND_PATH)
    result = await rig.run(playbooks, proxy.url, f"Refund 5 on order {order}", timeout_seconds=1)
    assert (result.status, result.error.code, refunds(shop, order)) == ("failed", "timed_out", [])
