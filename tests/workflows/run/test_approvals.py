import pytest

from deskhand.core.errors import DeskhandError
from deskhand.runs.decisions import Reply
from tests.support.refunds import refund_playbook, refunds, states
from tests.support.rig import example, write_site

pytestmark = pytest.mark.integration
YES = Reply(by="lead", approved=True)


@pytest.fixture
def guarded(tmp_path):
    rule = "{when: {field: amount, above: 100}, by: lead}"
    return write_site(tmp_path / "guarded", refund_order=refund_playbook(approve=rule))


@pytest.mark.recorded
async def test_only_a_refund_above_the_limit_waits_and_only_for_the_named_person(rig, shop, guarded, order):
    assert (await rig.run(guarded, shop.url, f"Refund 100 on order {order}")).decisions == ()
    handle = await rig.start(guarded, shop.url, f"Refund 250 on order {order}")
    waiting = await rig.waiting(handle)
    assert waiting.write.fields["amount"] == ["250"] and waiting.screenshot and refunds(shop, order) == [100]
    with pytest.raises(DeskhandError, match="Only lead"):
        await rig.runs.reply(handle.id, Reply(by="intern", approved=True))
    await rig.runs.reply(handle.id, YES)
    result = await rig.runs.result(handle)
    assert (result.status, states(result), refunds(shop, order)) == ("succeeded", ["confirmed"], [100, 250])
    assert [(each.verdict, each.by) for each in result.decisions] == [("approved", "lead")]


async def test_a_denied_or_expired_write_is_never_sent(rig, shop, guarded, tmp_path, order):
    handle = await rig.start(guarded, shop.url, f"Refund 250 on order {order}")
    await rig.waiting(handle)
    await rig.runs.reply(handle.id, Reply(by="lead", approved=False))
    assert (await rig.runs.result(handle)).error.code == "approval_denied"
    site = example("site") + "approve:\n  - {request: POST /admin/shop/refund/*, expires: 1s}\n"
    expired = await rig.run(write_site(tmp_path / "all", site), shop.url, f"Refund 1 on order {order}")
    assert (expired.status, expired.error.code, refunds(shop, order)) == ("failed", "wait_expired", [])


async def test_a_page_that_sends_another_amount_after_the_approval_is_blocked(rig, shop, tmp_path, order):
    in_full = """
        params: {order: text}
        steps:
          - open: /admin/shop/order/?q=${order}
          - read: Total
            in_row: {Number: "${order}"}
            as: total
          - open: /admin/shop/refund/add/
          - select: Order
            option: Order ${order}
          - fill: Amount
            with: ${total}
          - fill: Reason
            with: In full
          - click: Save
        may_write: [{request: POST /admin/shop/refund/add/, approve: true}]
    """
    folder = write_site(tmp_path, in_full=in_full)
    handle = await rig.start(folder, shop.url, playbook="in_full", params={"order": order})
    await rig.waiting(handle)
    shop.query("update shop_order set total = 9999 where number = ?", order)
    await rig.runs.reply(handle.id, YES)
    result = await rig.runs.result(handle)
    assert (result.error.code, refunds(shop, order)) == ("write_blocked", [])
    assert "amount is 9999.00" in result.error.message


@pytest.mark.recorded
async def test_guards_are_judged_again_after_an_approve_step(rig, shop, tmp_path, order):
    asking = example("cancel_order").replace(
        "  - click: Save", "  - approve: Cancel ${order}?\n  - click: Save"
    )
    handle = await rig.start(write_site(tmp_path, cancel_order=asking), shop.url, f"Cancel order {order}")
    assert (await rig.waiting(handle)).question == f"Cancel {order}?"
    shop.query("update shop_order set status = 'shipped' where number = ?", order)
    await rig.runs.reply(handle.id, YES)
    result = await rig.runs.result(handle)
    assert (result.outcome, result.writes) == ("already_shipped", ())


@pytest.mark.recorded
async def test_an_answer_goes_into_the_page_that_was_waiting(rig, shop, tmp_path, order):
    asking = example("cancel_order").replace("  - fill: Note", "  - ask: Why?\n    as: why\n  - fill: Note")
    folder = write_site(tmp_path, cancel_order=asking.replace("with: ${reason}", "with: ${why}"))
    handle = await rig.start(folder, shop.url, f"Cancel order {order}")
    await rig.waiting(handle)
    await rig.runs.reply(handle.id, Reply(by="ops", answer="Fraud"))
    result = await rig.runs.result(handle)
    assert shop.query("select note from shop_order where number = ?", order) == [("Fraud",)]
    assert [action.step for action in result.actions].count("1") == 1
