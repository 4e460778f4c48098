"""Whole jobs on the shop, with its database as the witness."""

import pytest

from tests.support.rig import example, write_site
from tests.support.scripted_model import call, done, in_turn, plan, sequence

pytestmark = pytest.mark.integration


def status_of(shop, order):
    return shop.query("select status from shop_order where number = ?", order)[0][0]


def cancelling(order):
    """The turns of a careful model, which searches for the order as a person would."""
    proof = call("done_when", url=f"/admin/shop/order/?q={order}", row={"Number": order}, expect="Cancelled")
    return [
        lambda r: call("click", ref=r.ref("Orders", "link")),
        lambda r: sequence(
            call("fill", ref=r.ref("Search", "textbox"), text=order), call("press", text="Enter")
        ),
        lambda r: call("click", ref=r.ref(order, "link")),
        lambda r: [
            proof,
            call("select", ref=r.ref("Status"), text="Cancelled"),
            call("click", ref=r.ref("Save")),
        ],
    ]


async def test_order_is_cancelled_with_no_playbook_on_a_small_prompt(rig, playbooks, shop, order, model):
    model.plan = plan(records=[order], values=["Cancelled"], deeds=[])
    model.script = in_turn(*cancelling(order), done("Cancelled."))
    result = await rig.run(playbooks, shop.url, f"Set order {order} to Cancelled", model=model.name)

    assert (result.status, result.path, result.verified) == ("succeeded", "agent", True), result.summary
    assert status_of(shop, order) == "cancelled"
    assert [(write.evidence, write.bound.records) for write in result.writes] == [("done_when", (order,))]
    assert (result.plan.values, result.done_when[0].expect) == (("Cancelled",), ("Cancelled",))
    assert result.usage.model_calls == 6 and "<page>" not in model.plans[0].text
    assert any('click button "Save"' in each.action for each in result.actions)
    assert "/change/ HTTP 302)" in model.requests[-1].news
    assert "was changed successfully" in model.requests[-1].news
    assert sum(len(request.raw) for request in (*model.plans, *model.requests)) <= 39_000
    assert not any(shop.password in request.raw or "image_url" in request.raw for request in model.requests)


async def test_question_is_answered_from_a_folded_list_and_nothing_that_writes_is_shown(
    rig, playbooks, shop, model
):
    def answer(request):
        row = next(line for line in request.news.splitlines() if '"12407"' in line and " | " in line)
        return done("Found it.", total=row.split(" | ")[-1])

    model.script = in_turn(call("open", url="/admin/shop/order/"), call("find", text="12407"), answer)
    result = await rig.run(playbooks, shop.url, "What is the total of order 12407?", model=model.name)

    assert (
        float(result.data["total"]) == shop.query("select total from shop_order where number = '12407'")[0][0]
    )
    listed = model.requests[1]
    assert "100 rows" in listed.news and len(listed.news) < 3000
    assert not any(word in listed.raw for word in ("Add order", "Log out", "upload("))


def drifted(tmp_path, *changes):
    text = example("cancel_order")
    for old, new in changes:
        text = text.replace(old, new)
    return write_site(tmp_path / "drifted", cancel_order=text)


async def test_handoff_does_the_broken_step_and_the_playbook_proves_it(rig, tmp_path, shop, order, model):
    model.script = in_turn(lambda r: call("click", ref=r.ref("Save")), done())
    playbooks = drifted(tmp_path, ("click: Save", "click: Store"))
    result = await rig.run(playbooks, shop.url, f"Cancel order {order}", model=model.name)

    assert (result.status, result.path, result.verified) == ("succeeded", "handoff", True), result.summary
    assert status_of(shop, order) == "cancelled"
    assert (
        "- click Store" in model.requests[0].text and "Never act on another record" in model.requests[0].text
    )


async def test_handoff_takes_a_value_from_the_page_and_not_from_the_model(rig, tmp_path, shop, model):
    ((order,),) = shop.query("select number from shop_order where status = 'shipped' limit 1")
    model.script = in_turn(
        done(status="Open"),
        lambda r: call("read", ref=r.ref("Shipped", "text"), text="status"),
        done(status="Open"),
    )
    playbooks = drifted(tmp_path, ("read: Status", "read: State"))
    result = await rig.run(playbooks, shop.url, f"Cancel order {order}", model=model.name)

    assert "data must hold status" in model.requests[1].news
    assert (result.outcome, result.data["status"], result.writes) == ("already_shipped", "Shipped", ())


async def test_a_proof_whose_row_is_not_on_its_page_is_refused(rig, playbooks, shop, order, model):
    model.plan = plan(records=[order], values=["Cancelled"], deeds=[])
    lost = call("done_when", url="/admin/shop/order/?q=99999", row={"Number": order}, expect="Cancelled")
    model.script = in_turn(lost, call("done", success=False, summary="No."))
    result = await rig.run(playbooks, shop.url, f"Set order {order} to Cancelled", model=model.name)

    assert "no such row now" in model.requests[1].news and result.done_when == ()
