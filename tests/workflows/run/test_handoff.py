"""The Save button is renamed, and a scripted model takes over."""

import pytest

from deskhand.runs.decisions import Reply
from tests.support.refunds import refund_playbook, refunds, states
from tests.support.rig import CREDENTIALS, example, write_site
from tests.support.scripted_model import call, click, done, in_turn

pytestmark = pytest.mark.integration


@pytest.fixture
def renamed(tmp_path):
    playbooks = {name: example(name) for name in ("cancel_order", "refund_order")}
    return write_site(tmp_path, **{k: v.replace("click: Save", "click: Store") for k, v in playbooks.items()})


def status(shop, order):
    return shop.query("select status from shop_order where number = ?", order)[0][0]


@pytest.mark.recorded
async def test_two_failed_attempts_then_the_child_workflow_finishes_the_job(rig, shop, renamed, model, order):
    model.script = in_turn(click("Save"), done())
    result = await rig.run(renamed, shop.url, f"Cancel order {order}", model=model.name)
    assert (result.status, result.verified, result.path) == ("succeeded", True, "handoff")
    assert (result.usage.model_calls, states(result), status(shop, order)) == (2, ["confirmed"], "cancelled")
    events = await rig.events(result.run_id)
    story = [
        "child" if event.HasField("child_workflow_execution_started_event_attributes") else failure.type
        for event in events
        if (failure := event.activity_task_failed_event_attributes.failure.application_failure_info).type
        or event.HasField("child_workflow_execution_started_event_attributes")
    ]
    assert story[-3:] == ["target_not_found", "target_not_found", "child"]


async def test_a_model_that_only_claims_success_gives_no_success(rig, shop, renamed, model, order):
    model.script = in_turn(done("I cancelled it."))
    result = await rig.run(renamed, shop.url, f"Cancel order {order}", model=model.name)
    assert (result.status, result.error.code, status(shop, order)) == ("failed", "check_failed", "open")
    bare = await rig.run(renamed, shop.url, f"Please cancel the order numbered {order}", model=model.name)
    assert (bare.status, bare.error.code) == ("failed", "not_proven")


async def test_the_check_decides_even_where_the_model_says_that_it_failed(rig, shop, renamed, model, order):
    model.script = in_turn(click("Save"), done("I could not.", success=False))
    assert (await rig.run(renamed, shop.url, f"Cancel order {order}", model=model.name)).status == "succeeded"


async def test_the_agent_cannot_refund_twice_even_with_no_may_write(rig, django_shop, tmp_path, model, order):
    unbounded = (
        refund_playbook(done_when=False).partition("may_write:")[0].replace("click: Save", "click: Store")
    )
    model.script = in_turn(
        click("Save and add another"),
        lambda request: call("select", ref=request.ref("Order", on_line="select"), option=f"Order {order}"),
        lambda request: call("fill", ref=request.ref("Amount"), text="5"),
        lambda request: call("fill", ref=request.ref("Reason"), text="Again"),
        click("Save"),
        done(),
    )
    folder = write_site(tmp_path, refund_order=unbounded)
    result = await rig.run(folder, django_shop.url, f"Refund 5 on order {order}", model=model.name)
    assert (refunds(django_shop, order), states(result)[1]) == ([5], "blocked")


async def test_the_agents_write_waits_for_the_playbooks_approval(rig, shop, tmp_path, model, order):
    asking = example("cancel_order").replace("done_when:", "    approve: true\ndone_when:")
    folder = write_site(tmp_path, cancel_order=asking.replace("click: Save", "click: Store"))
    model.script = in_turn(click("Save"), done(success=False))
    handle = await rig.start(folder, shop.url, f"Cancel order {order}", model=model.name)
    assert (await rig.waiting(handle)).write.fields["number"] == [order]
    await rig.runs.reply(handle.id, Reply(by="lead", approved=False))
    assert ((await rig.runs.result(handle)).error.code, status(shop, order)) == ("approval_denied", "open")


async def test_the_password_is_in_no_history_result_or_model_request(rig, proxy, renamed, model, order):
    model.script = in_turn(click("Save"), done())
    result = await rig.run(renamed, proxy.url, f"Cancel order {order}", model=model.name)
    events = await rig.events(result.run_id)
    for event in list(events):
        if child := event.child_workflow_execution_started_event_attributes.workflow_execution.workflow_id:
            events += await rig.events(child)
    stored = [path.read_bytes() for path in rig.settings.home.rglob("*") if path.is_file()]
    told = [request.raw.encode() for request in model.requests]
    everything = [*stored, *told, result.model_dump_json().encode(), *(e.SerializeToString() for e in events)]
    assert "login.3" in [action.step for action in result.actions] and result.status == "succeeded"
    assert not any(CREDENTIALS["password"].encode() in each for each in everything)
