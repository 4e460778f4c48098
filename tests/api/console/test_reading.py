"""Results, repairs and the overview can be read by someone who does not know the playbook."""

import csv
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from tests.support.records import FIRST, stored_run
from tests.support.rig import example, write_site
from tests.support.scripted_model import click, done, in_turn

pytestmark = pytest.mark.integration
LEDGER = """
steps:
  - open: /
  - when: {visible: Closed for the day}
    steps: [{finish: closed}]
  - read_table: [Code, Memo]
    as: entries
  - finish: nothing_to_pay
"""
ONE = """
params: {code: text}
steps:
  - when: {value: "${code}", is: paid}
    steps: [{finish: already_paid}]
  - open: /${code}
"""
SEVERAL = """
params: {codes: list}
steps:
  - for_each: ${codes}
    item: code
    steps:
      - use: one
        params: {code: "${code}"}
"""


async def test_a_long_table_a_finish_and_a_loop_say_what_happened(person, api, playbooks, pages):
    cells = "".join(f"<tr><td>{number:04}<td>={number}+1" for number in range(1, 529))
    pages.routes |= {"/": f"<table><thead><tr><th>Code<th>Memo<tbody>{cells}</table>", "/good": "Good"}
    write_site(playbooks, "url: ${env.SHOP_URL}", ledger=LEDGER, one=ONE, several=SEVERAL)
    page = person.page

    async def open_run(playbook, **params):
        run = await api.start(playbook=playbook, params=params, wait=120)
        await page.goto(f"{api.url}/#/runs/{run['run_id']}")

    await person.sign_in("viewer")
    await open_run("ledger")
    await person.sees("Ended as “nothing to pay”. Nothing was written.")
    condition = page.locator(".timeline li").filter(has_text="Closed for the day")
    await expect(condition).to_contain_text("not visible")
    assert await condition.locator(".icon-check").count() == 0
    await person.press("button", "Next")
    await person.sees("Rows 501 to 528 of 528")
    await person.is_accessible("table")
    rows = list(csv.reader((await person.download("Entries as CSV")).decode("utf-8-sig").splitlines()))
    assert (len(rows), rows[0], rows[-1]) == (529, ["Code", "Memo"], ["0528", "'=528+1"])

    await open_run("several", codes=["good", "paid"])
    await person.sees("Done, with 1 skipped.")
    await person.sees("Skipped: step 1.1 (item 2) (shop/one with code=paid) ended as already paid.")
    await open_run("several", codes=["good", "paid", "missing", "good", "good"])
    await person.sees("left at item 3 of 5. Items 1 to 2 were gone through. Items 4 to 5 were never tried.")
    await person.sees("Failed", within=".timeline")
    await expect(page.get_by_role("main")).not_to_contain_text("]/")
    await person.is_accessible("loop")


async def test_a_handoff_is_shown_and_its_repair_appears_by_itself(
    person, api, playbooks, shop, order, model
):
    broken = example("cancel_order").replace("click: Save", "click: Keep it\n    timeout: 1s")
    write_site(playbooks, cancel_order=broken)
    model.script = in_turn(click("Save"), done())
    await person.sign_in("viewer", at="repairs")
    await person.sees("No repairs are proposed")
    run = await api.start(f"Cancel order {order}", model=model.name, wait=120)
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]
    await person.sees("click Keep it is now click Save")
    await person.is_accessible("repairs")
    await person.press("link", run["run_id"])
    await person.sees("Handed to the agent", within=".timeline")
    await person.sees("Succeeded", within=".timeline")
    await person.is_accessible("handoff")
    await person.press("link", "Overview")
    await person.sees("1 run · 100% succeeded")
    await person.sees("0 healed, 1 handoff")


async def test_the_overview_puts_what_has_begun_to_fail_first(person, api):
    async def save(playbook, days_ago, status, run_id=None, **more):
        hours = (now - timedelta(days=days_ago) - FIRST) / timedelta(hours=1)
        record = stored_run(run_id or f"{playbook}-{days_ago}", hours, status, playbook=playbook, **more)
        result = record.result.model_copy(update={"duration_ms": 2000 + 100 * round(days_ago)})
        await api.service.store.save(record.model_copy(update={"result": result}))

    now = datetime.now(UTC)
    for day in range(1, 21):
        await save(
            "slipping", day, "failed" if day <= 3 else "succeeded", path="healed" if day < 6 else "playbook"
        )
        await save("broken", day, "failed")
        await save("steady", day, "failed" if day == 2 else "succeeded")
        await save("steady", day + 0.1, "stopped" if day == 1 else "succeeded")
    await save("steady", 40, "failed")
    for status in ("needs_review", "succeeded"):
        await save("steady", 0.5, status, "reviewed")

    await person.sign_in("viewer", at="overview")
    cards = person.page.get_by_role("article")
    await expect(cards.get_by_role("heading")).to_have_text(["Slipping a", "Broken a", "Steady a"])
    await expect(cards.first).to_contain_text("Has begun to fail")
    await expect(cards.first).to_contain_text("3 of its last 5 runs failed, against 0 of the 15 before.")
    await expect(cards.first).to_contain_text("5 healed, 0 handoffs")
    await expect(cards.last).to_contain_text("41 runs · 98% succeeded")
    await expect(cards.last).not_to_contain_text("Failing")
    await person.is_accessible("overview")
    await person.type("Period", "Last 12")
    await expect(cards.last).to_contain_text("42 runs · 95% succeeded")
    await person.press("link", "See the failures", cards.first)
    await expect(person.page.locator("tbody tr")).to_have_count(3)
    await person.press("link", "Inbox")
    await person.is_at("Inbox")
    await person.press("link", "Runs")
    await expect(person.page.get_by_label("Playbook", exact=True)).to_have_value("a/slipping")
    assert (await api.http.get("/overview?timezone=Mars")).status_code == 422
