import asyncio
import socket
import uuid

import pytest
from temporalio.client import WorkflowFailureError

from tests.support.faulty_proxy import FaultyProxy
from tests.support.refunds import refunds, states
from tests.support.rig import CREDENTIALS, example, write_site

pytestmark = pytest.mark.integration


def orders(shop):
    return {
        number: rest for number, *rest in shop.query("select number, status, note, total from shop_order")
    }


@pytest.mark.recorded
async def test_cancel_changes_that_order_and_no_other(rig, django_shop, playbooks, order):
    before = orders(django_shop)
    result = await rig.run(playbooks, django_shop.url, f"cancel order #{order} because it is late.")
    assert (result.status, result.verified, result.path) == ("succeeded", True, "playbook")
    assert (result.usage.model_calls, result.data, states(result)) == (0, {"status": "Open"}, ["confirmed"])
    assert orders(django_shop) == before | {order: ["cancelled", "it is late", before[order][2]]}


async def test_a_shipped_order_ends_as_already_shipped_with_nothing_written(rig, proxy, playbooks):
    result = await rig.run(playbooks, proxy.url, "Cancel order 12004")
    assert (result.status, result.outcome, result.writes) == ("succeeded", "already_shipped", ())
    assert [each.path for each in proxy.log if each.method == "POST"] == ["/admin/login/"]


async def test_an_order_that_does_not_exist_fails_and_says_so(rig, django_shop, playbooks):
    result = await rig.run(playbooks, django_shop.url, "Cancel order 99999")
    assert (result.status, result.error.code) == ("failed", "row_not_found")
    assert "99999" in result.error.message and result.files[0].location in result.error.message
    assert (await rig.runs.store.file(result.run_id, result.files[0].name)).startswith(b"\x89PNG")


async def test_a_link_to_a_record_that_does_not_exist_is_said_plainly(rig, shop, tmp_path):
    job = """{directives: ['Show ${order}'], params: {order: text},
        steps: [{open: /admin/shop/order/}, {click: '${order}'}]}"""
    result = await rig.run(write_site(tmp_path, show=job), shop.url, "Show 99999")
    assert result.error.code == "target_not_found" and "A model" not in result.error.message
    assert 'The page has no "99999". Check the value that the job was given.' in result.error.message


async def test_a_broken_step_is_tried_twice_and_names_the_way_out(rig, shop, tmp_path, order):
    broken = write_site(tmp_path, cancel_order=example("cancel_order").replace("click: Save", "click: Store"))
    result = await rig.run(broken, shop.url, f"Cancel order {order}")
    assert result.error.code == "target_not_found" and "A model could take over" in result.error.message
    assert [action.action for action in result.actions].count("click Store") == 2


async def test_a_warm_slot_does_not_sign_in_again_but_other_credentials_must(rig, proxy, playbooks):
    for _ in range(2):
        assert (await rig.run(playbooks, proxy.url, "Cancel order 12004")).status == "succeeded"
    assert sum(each.method == "POST" for each in proxy.log) == 1
    wrong = await rig.run(
        playbooks, proxy.url, "Cancel order 12004", credentials=CREDENTIALS | {"password": "no"}
    )
    assert wrong.error.code == "login_failed" and "correct username and password" in wrong.error.message
    assert sum(each.method == "POST" for each in proxy.log) == 2


@pytest.mark.recorded
async def test_a_login_that_expired_between_runs_is_renewed(rig, proxy, shop, playbooks, order):
    await rig.run(playbooks, proxy.url, "Cancel order 12004")
    proxy.login_expired = True
    result = await rig.run(playbooks, proxy.url, f"Refund 5 on order {order}")
    assert (result.status, refunds(shop, order)) == ("succeeded", [5])


async def test_a_site_that_is_down_says_so(rig, playbooks):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = await rig.run(playbooks, f"http://127.0.0.1:{unused.getsockname()[1]}", "Cancel order 12001")
    assert result.error.code == "site_unreachable" and "refused" in result.error.message


async def test_a_rejected_form_fails_and_quotes_the_site(rig, django_shop, playbooks, order):
    result = await rig.run(playbooks, django_shop.url, f"Refund 123456789012 on order {order}")
    assert (result.status, result.error.code, states(result)) == ("failed", "write_rejected", ["rejected"])
    assert "Please correct the error" in result.error.message and refunds(django_shop, order) == []


async def test_the_wrong_record_is_blocked_before_it_is_sent(rig, django_shop, tmp_path, order):
    wrong = example("cancel_order").replace("  - click: ${order}", "  - open: /admin/shop/order/500/change/")
    before = orders(django_shop)
    result = await rig.run(write_site(tmp_path, cancel_order=wrong), django_shop.url, f"Cancel order {order}")
    assert (result.status, result.error.code, states(result)) == ("failed", "write_blocked", ["blocked"])
    assert f'number is "12500", not "{order}"' in result.error.message and orders(django_shop) == before


@pytest.mark.recorded
async def test_a_dry_run_shows_the_first_write_and_sends_nothing(rig, django_shop, playbooks, order):
    result = await rig.run(playbooks, django_shop.url, f"Refund 7.50 on order {order}", dry_run=True)
    assert (result.status, result.writes[0].fields["amount"]) == ("previewed", ["7.50"])
    assert "csrfmiddlewaretoken" not in result.writes[0].fields and refunds(django_shop, order) == []


async def test_skip_if_done_ends_without_a_write(rig, shop, tmp_path, order):
    skipping = write_site(tmp_path, cancel_order=example("cancel_order") + "skip_if_done: true\n")
    first, second = [await rig.run(skipping, shop.url, f"Cancel order {order}") for _ in range(2)]
    assert (first.outcome, second.outcome, second.writes) == (None, "already_done", ())


@pytest.mark.recorded
async def test_a_loop_uses_another_playbook_with_its_own_writes_and_proof(rig, shop, tmp_path, open_orders):
    numbers = [next(open_orders), "12004", next(open_orders)]
    looping = """
        params: {orders: list}
        may_write: []
        steps:
          - for_each: ${orders}
            item: order
            steps:
              - use: cancel_order
                params: {order: "${order}"}
              - open: /admin/shop/order/?q=${order}
              - read: Status
                in_row: {Number: "${order}"}
                as: after
    """
    folder = write_site(tmp_path, many=looping)
    result = await rig.run(folder, shop.url, playbook="many", params={"orders": numbers})
    assert result.data == {"after": ["Cancelled", "Shipped", "Cancelled"]}
    assert (result.status, states(result)) == ("succeeded", ["confirmed"] * 2)


@pytest.mark.parametrize("text", ['O\'Neil "x" & y/../z', "${secret.password}", "=1+1"])
async def test_a_param_stays_plain_text(rig, shop, playbooks, order, text):
    result = await rig.run(
        playbooks, shop.url, playbook="cancel_order", params={"order": order, "reason": text}
    )
    assert (result.status, orders(shop)[order][1]) == ("succeeded", text)


async def test_any_temporal_client_starts_a_run_with_plain_json(rig, shop, playbooks, order):
    queue, client = uuid.uuid4().hex, rig.runs.temporal
    secrets = {f"DESKHAND_SECRET_SHOP_{name.upper()}": value for name, value in CREDENTIALS.items()}

    def run(**fields):
        return client.execute_workflow("Run", fields, id=uuid.uuid4().hex, task_queue=queue)

    with rig.worker(queue, DESKHAND_PLAYBOOKS=playbooks, SHOP_URL=shop.url, **secrets):
        assert (await run(directive=f"Cancel order {order}"))["status"] == "succeeded"
        for fields, code in (
            ({"directive": "Cancel order 1"}, "row_not_found"),
            ({"dryrun": 1}, "invalid_input"),
        ):
            with pytest.raises(WorkflowFailureError) as failed:
                await run(**fields)
            cause = failed.value.cause
            assert (cause.type, cause.non_retryable, cause.details[0]["status"]) == (code, True, "failed")
        # The worker's own secrets never follow a caller's site.yaml to another address.
        elsewhere = rig.request(playbooks, "http://127.0.0.1:9", "Cancel order 1").model_copy(
            update={"sealed": {}}
        )
        result = await rig.runs.result(await rig.runs.start(uuid.uuid4().hex, elsewhere, queue))
        assert result.error.code == "missing_secret"


async def test_with_two_workers_every_step_reaches_the_one_that_holds_the_browser(
    rig, shop, playbooks, open_orders
):
    queue = uuid.uuid4().hex
    with rig.worker(queue) as one, rig.worker(queue) as two:
        pids = {(await asyncio.to_thread(each.stdout.readline)).strip(): each.pid for each in (one, two)}
        directives = [f"Cancel order {next(open_orders)}" for _ in range(4)]
        results = await asyncio.gather(
            *(rig.run(playbooks, shop.url, each, queue=queue) for each in directives)
        )
    used = set()
    for result in results:
        events = {event.event_id: event for event in await rig.events(result.run_id)}
        started = [e.activity_task_started_event_attributes for e in events.values()]
        ran = [
            (events[s.scheduled_event_id].activity_task_scheduled_event_attributes, s)
            for s in started
            if s.identity
        ]
        [(private_queue, identity)] = {
            (a.task_queue.name, s.identity) for a, s in ran if a.activity_type.name == "step"
        }
        assert {s.identity for a, s in ran if a.activity_type.name == "lease"} == {identity}
        assert result.status == "succeeded" and identity == f"{pids[private_queue]}@{private_queue}"
        used.add(private_queue)
    assert len(used) == 2


async def test_a_session_is_made_anew_after_many_runs_with_no_new_sign_in(
    rig, django_shop, playbooks, monkeypatch
):
    monkeypatch.setattr("deskhand.browser.runtime.slots.RUNS_PER_SESSION", 1)
    with FaultyProxy(django_shop.port) as proxy:
        for _ in range(2):
            assert (await rig.run(playbooks, proxy.url, "Cancel order 12004")).outcome == "already_shipped"
    paths = [each.path for each in proxy.log]
    assert (paths.count("/admin/login/"), paths.count("/static/admin/css/base.css")) == (2, 2)
