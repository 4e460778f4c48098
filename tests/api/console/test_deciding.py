"""No click does what its person did not read, and a decision is put in that person's words."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.api import api_for, bearer
from tests.support.records import stored_run
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import until, write_site
from tests.support.till import open_till

pytestmark = pytest.mark.integration
ABOVE_100 = "{when: {field: amount, above: 100}}"


async def test_a_double_click_approves_only_the_question_that_was_read(person, api, playbooks, shop, order):
    book = refund_playbook(approve=ABOVE_100).replace("steps:\n", "steps:\n  - approve: Look at the order?\n")
    write_site(playbooks, refund_order=book)
    page, run_id = person.page, (await api.start(f"Refund 150 on order {order}", wait=120))["run_id"]
    await person.sign_in("dana", at=f"runs/{run_id}")
    approve = page.get_by_role("button", name="Approve")
    await approve.click()
    await person.sees("If you approve, Deskhand presses “Save” with these values.")
    await approve.evaluate("button => button.ariaDisabled && button.click()")  # A press as it appears.
    await approve.hover()
    await expect(approve).to_be_enabled()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)

    await person.sees("You approved it. The run now asks something else.")
    [(code,)] = shop.query("select id from shop_order where number = ?", order)
    await person.sees(f"Order{order} (sent as {code}, the site's own code for it)", within=".decision")
    await person.sees("Amount150ReasonCustomer request", within=".decision")
    await person.sees("Approval is needed when Amount is above 100.Started byadmin", within=".decision")
    await expect(page.locator(".decision").get_by_text("_save")).to_be_hidden()
    await person.is_accessible("approval")
    assert (len((await api.http.get(f"/runs/{run_id}")).json()["decisions"]), refunds(shop, order)) == (1, [])
    shop.query("delete from django_session")  # The run loses its login while it waits.
    await person.press("button", "Approve")
    await person.sees("You approved it. The run succeeded.")
    assert refunds(shop, order) == [150]


async def test_a_deny_that_lost_to_another_replica_says_who_won(person, api, rig, playbooks, shop, order):
    write_site(playbooks, refund_order=refund_playbook(approve=ABOVE_100))
    run_id = (await api.start(f"Refund 160 on order {order}", wait=120))["run_id"]
    await person.sign_in("admin", at="inbox")
    async with api_for(rig, playbooks, shop.url) as replica:

        async def after_a_colleague(route):
            await replica.http.post(f"/runs/{run_id}/approve", headers=bearer("dana"))
            await route.continue_()

        await person.page.route("**/deny", after_a_colleague)
        await person.press("button", "Deny")
        await person.sees("Your “Deny” came too late, and changed nothing. dana approved it first.")
    await person.sees("The run succeeded.")
    assert await person.page.locator(".settled .icon-check").count() == 0
    await person.is_accessible("lost-deny")
    assert refunds(shop, order) == [160]


async def test_a_lost_answer_leads_to_the_first_run_and_a_repeat_is_warned_of(person, api, shop, order):
    page = person.page

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await person.sign_in("admin", at="playbooks/shop%2Frefund_order")
    await page.route("**/runs?rerun=false", lose_the_answer, times=1)
    await page.route("**/runs/refund_order-*", lambda route: route.abort(), times=1)
    await person.type("Order", order)
    await person.type("Amount", "12.50\n")
    await person.sees("the run may have started", within="form")
    await person.press("button", "Dry run")
    await person.sees("Succeeded", within=".timeline")
    first = page.url

    await person.press("link", "Run again")
    await person.type("Reason", "Another note")
    await person.type("Amount", "12.5\n")
    await person.sees("The only difference: Reason was “Customer request”.", within="dialog")
    await person.sees("by admin. Its status is “Succeeded”", within="dialog")
    await person.is_accessible("repeat")
    await person.press("link", "See that run")
    await expect(page).to_have_url(first)
    assert refunds(shop, order) == [12.5]


async def test_a_stop_shows_while_the_write_under_way_is_finished(person, api, playbooks, pages):
    refunded, arrived, released = open_till(playbooks, pages), asyncio.Event(), asyncio.Event()
    refund = pages.routes["/refund"]

    async def slowly(request):
        arrived.set()
        await released.wait()
        return await refund(request)

    pages.routes["/refund"] = slowly
    await person.sign_in("backend")
    await person.is_at("Runs")
    run_id = (await api.start("Refund 5 on order 7"))["run_id"]
    await arrived.wait()
    await person.page.goto(f"{api.url}/#/runs/{run_id}")
    await person.press("button", "Stop")
    await person.press("button", "Stop the run")
    await person.sees("backend asked for a stop.")
    await person.page.reload()
    await expect(person.page.get_by_role("button", name="Stopping…")).to_be_disabled()
    released.set()
    await person.sees("backend stopped the run")
    assert await until(lambda: refunded) == [5]


async def test_a_run_that_no_worker_has_begun_counts_as_a_repeat(rig, playbooks, pages):
    async with api_for(rig, playbooks, pages.url, queue="console-idle") as idle:
        run_id = (await idle.start("Cancel order 1"))["run_id"]

        async def repeated(order="1"):
            body = {"playbook": "cancel_order", "params": {"order": order}}
            return (await idle.http.post("/runs/check", json=body)).json()["repeats"]

        assert (await until(repeated))["run_id"] == run_id
        assert await repeated("2") is None
    await rig.runs.handle(run_id).terminate()


async def test_a_write_in_doubt_links_to_the_place_to_look(person, rig, playbooks, shop, proxy, order):
    write_site(playbooks, refund_order=refund_playbook(seconds=1))
    proxy.arm("drop_before_commit", path=REFUND_PATH)
    run = await rig.run(playbooks, proxy.url, f"Refund 42 on order {order}")
    await person.sign_in("dana", at="inbox")
    await person.sees("Amount42")
    link = person.page.get_by_role("link", name="Look for it in the site")
    await expect(link).to_have_attribute("href", f"{proxy.url}/admin/shop/refund/?q={run.run_id}")
    await person.is_accessible("doubt")
    await person.press("button", "It did not land")
    await person.press("button", "Send it again")
    await person.sees("You found that it did not land. The run succeeded.")
    assert refunds(shop, order) == [42]


async def test_the_inbox_begins_with_the_oldest_and_has_pages(person, api):
    for number in range(23):
        record = stored_run(f"doubt-{number:02}", number, "needs_review")
        await api.service.store.save(record)
    await person.sign_in("dana", at="inbox")
    ids = person.page.locator("article .mono")
    await expect(ids).to_have_text([f"doubt-{number:02}" for number in range(20)])
    await person.page.get_by_role("button", name="Newer").click()
    await expect(ids).to_have_text(["doubt-20", "doubt-21", "doubt-22"])
