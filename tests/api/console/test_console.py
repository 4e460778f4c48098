"""The console in a real browser, worked by keyboard, on real runs."""

import pytest
from playwright.async_api import expect

from tests.support.api import KEYS
from tests.support.refunds import refunds
from tests.support.rig import until, write_site
from tests.support.till import open_till

pytestmark = pytest.mark.integration
HOSTILE = "<img src=x onerror=alert(1)><b>x</b>"
EVERY_TYPE = """
params:
  note: text
  amount: {type: number, min: 1, max: 5000, label: Sum to pay}
  invoice: {pattern: '[A-Z]{2}-\\d{4}'}
  due: date
  urgent: boolean
  status: {type: choice, choices: [open, shipped]}
  tags: list
  sizes: {type: list, choices: [S, M]}
  scan: file
  extra: {type: text, default: usual}
steps:
  - ask: What now for ${note}?
    as: reply
    pattern: '\\d{3}'
  - ask: And then?
    as: next
    choices: [Pay, Hold]
"""


async def test_from_signing_in_to_one_recorded_refund(person, api, shop, order):
    page = person.page
    await person.sign_in("wrong")
    await person.sees("not one of this server's")
    await person.enter("admin-key-0123456789")
    await person.is_at("Runs")
    await person.press("link", "New run")
    await person.is_at("Playbooks")
    await person.press("link", "Refund order")
    await person.is_at("Refund order")
    await person.type("Order", order)
    await person.type("Amount", "a lot\n")
    await expect(page.get_by_label("Amount")).to_have_attribute("aria-invalid", "true")
    await page.keyboard.press("ControlOrMeta+a")
    await page.keyboard.type("12.50")
    await person.type("Record each step", " ")
    await person.tab_to(page.get_by_role("button", name="Run", exact=True))
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await person.sees("Succeeded", within=".timeline")
    await person.sees("click Save", within=".timeline")
    await person.sees("Confirmed")
    assert refunds(shop, order) == [12.5]
    listed = (await api.http.get("/runs", params={"playbook": "shop/refund_order"})).json()["runs"]
    [run_id] = [run["run_id"] for run in listed if run["params"].get("order") == order]

    link = page.get_by_role("main").get_by_role("link", name="Temporal UI")
    await expect(link).to_have_attribute(
        "href", f"https://temporal.example/namespaces/default/workflows/{run_id}"
    )
    await person.press("button", "after step 5")
    await expect(page.get_by_role("dialog").get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
    await page.keyboard.press("Escape")
    assert (await person.download("trace.zip"))[:2] == b"PK"

    await person.press("link", "Run again")
    await expect(page.get_by_label("Amount", exact=True)).to_have_value("12.50")
    await person.press("button", "Dry run")
    await person.sees("nothing was sent")
    assert refunds(shop, order) == [12.5]

    other_tab = await page.context.new_page()
    await other_tab.goto(api.url)
    await other_tab.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("API key")).to_be_visible()
    assert await page.evaluate("sessionStorage.length + localStorage.length") == 0


async def test_the_inbox_approves_denies_and_resolves(person, api, rig, playbooks, pages):
    rule = "{when: {field: amount, above: 100}}"
    refunded, order = open_till(playbooks, pages, approve=rule, doubted=[5]), 7
    doubted, wanted, unwanted = [
        (await api.start(f"Refund {amount} on order {order} because {HOSTILE}", wait=120))["run_id"]
        for amount in (5, 200, 300)
    ]

    def card(run_id):
        return person.page.get_by_role("article").filter(has_text=run_id)

    await person.sign_in("viewer", at="inbox")
    await expect(card(wanted)).to_contain_text("needs a key with the approve role")
    await person.press("button", "Sign out")
    await person.sign_in("dana", at="inbox")
    await expect(card(wanted).get_by_role("definition").filter(has_text=HOSTILE)).to_be_visible()
    await person.is_accessible("inbox")
    await person.press("button", "It landed", card(doubted))
    await expect(person.page.get_by_role("button", name="Cancel", exact=True)).to_be_focused()
    await person.press("button", "Yes, go on")
    await expect(card(doubted).get_by_role("link", name="Follow the run")).to_be_focused()
    await person.press("button", "Approve", card(wanted))
    await expect(card(wanted)).to_contain_text("You approved it")
    await person.press("button", "Deny", card(unwanted))
    await expect(card(unwanted)).to_contain_text("You denied it")

    results = [await rig.runs.result(rig.runs.handle(each)) for each in (doubted, wanted, unwanted)]
    assert [(each.status, each.decisions[0].verdict, each.decisions[0].by) for each in results] == [
        ("succeeded", "landed", "dana"),
        ("succeeded", "approved", "dana"),
        ("failed", "denied", "dana"),
    ]
    assert refunded == [5, 200]

    await person.page.route(
        "**/runs?*limit=25",
        lambda route: route.continue_(url=route.request.url.replace("limit=25", "limit=2")),
    )
    await person.press("link", "Runs")
    await person.sees(wanted)
    await person.press("button", "Older")
    await person.sees(doubted)
    await person.press("button", "Newer")
    await person.sees(wanted)
    await person.type("Find a run", f"{wanted[-6:]} refund 200")
    await expect(person.page.locator("tbody tr")).to_have_count(1)
    await person.sees(wanted)
    await person.is_accessible("runs")
    await person.page.get_by_label("Find a run").clear()
    await person.type("Status", "Failed")
    await expect(person.page.get_by_role("table")).not_to_contain_text(wanted)
    await person.page.reload()
    await person.press("link", f"Refund 300 on order {order} because {HOSTILE}")
    await person.sees("Denied by dana. Nothing was written.")
    await expect(person.page.get_by_role("main")).not_to_contain_text("approval_denied")
    await person.is_accessible("denied")
    assert await person.page.locator("main img[src='x'], main b:text-is('x')").count() == 0


async def test_a_form_takes_every_type_and_a_live_run_takes_an_answer(person, api, playbooks, tmp_path):
    write_site(playbooks, every=EVERY_TYPE)
    (tmp_path / "scan #1.txt").write_text("scanned")
    await person.sign_in("admin", at="playbooks/shop%2Fevery")
    page, note = person.page, f"{HOSTILE}\u202e001"
    await person.type("Sum to pay", "5001")
    await person.type("Invoice", "12\n")
    await person.sees('From 1 to 5000. "5001" is more than 5000')
    await person.sees('"12" is not in the right form. It looks like AB-1234.')
    await expect(page.locator("[aria-invalid]")).to_have_count(8)
    await person.is_accessible("form")
    typed = {"Note": note, "Sum to pay": "1,234.50", "Invoice": " XY-0001 ", "Due": "01312030"}
    typed |= {"Urgent": "No", "Status": "sh"}
    for label, text in (typed | {"Tags": "a, b\nc", "M": " "}).items():
        await person.type(label, text)
    await person.press("link", "Inbox")
    await person.is_at("Inbox")
    await page.context.clear_cookies()  # The session is lost.
    await expect(page.get_by_label("API key")).to_be_focused()
    await person.enter(KEYS["admin"])
    await person.is_at("Inbox")
    await page.go_back()
    await person.is_at("Every")
    await page.get_by_label("Scan").set_input_files(tmp_path / "scan #1.txt")
    await person.type("Extra", "\n")

    await person.sees(f"What now for {HOSTILE}\ufffd001?", within=".decision")
    await person.type("Answer", "go on\n")
    await person.sees("The answer was not taken, and the run still waits. It looks like 123.")
    await page.keyboard.press("ControlOrMeta+a")
    await person.enter(" 042 ")
    await expect(page.get_by_role("option", name="Hold")).to_be_attached()
    await person.is_accessible("answer")
    await person.press("button", "Decline…")
    await person.press("button", "Decline", page.get_by_role("dialog"))
    await person.sees("Denied by admin. Nothing was written.")
    record = await api.service.store.record(person.page.url.rpartition("/")[2])
    params = dict(record.job.plan.params)
    assert await api.service.store.get(record.job.request.files[params.pop("scan")]) == b"scanned"
    assert record.result.data == {"reply": "042"}
    assert params == {
        "note": note,
        "amount": "1234.50",
        "invoice": "XY-0001",
        "due": "2030-01-31",
        "urgent": "false",
        "status": "shipped",
        "tags": ["a, b", "c"],
        "sizes": ["M"],
        "extra": "usual",
    }


async def test_a_schedule_is_added_paused_and_removed(person, api):
    await person.sign_in("backend", at="schedules")
    await person.press("link", "New schedule")
    await person.press("link", "Export orders")
    await person.type("Repeat", "By")
    await person.type("Cron", "30 25 1 1 *\n")
    await person.sees("the hour must be from 0 to 23", within="[data-about='fields.cron']")
    await person.sees("This is needed.", within="[data-about='params.status']")
    await person.is_accessible("schedule-form")
    await person.type("Status", "open")
    await expect(person.page.get_by_text("This is needed.")).to_have_count(0)
    await person.type("Schedule name", "export orders!")
    await person.type("Cron", "30 0 1 1 *\n")
    await person.press("button", "Add the schedule")
    await person.is_at("Schedules")
    await person.page.get_by_role("button", name="Pause: export-orders").dblclick(delay=100)
    await expect(person.page.get_by_role("button", name="Resume: export-orders")).to_be_enabled()
    await expect(person.page.get_by_role("button", name="Resume: export-orders")).to_be_focused()
    await person.is_accessible("schedules")
    assert (await api.http.get("/schedules/export-orders")).json()["note"] == "Paused by backend"
    await person.press("button", "Remove: export-orders")
    await person.press("button", "Remove", person.page.get_by_role("dialog"))

    async def gone():
        return (await api.http.get("/schedules/export-orders")).status_code == 404

    await until(gone)
    await person.press("link", "Repairs")
    await person.is_at("Repairs")


async def test_a_schedule_that_writes_is_confirmed_with_its_next_times(person, api):
    await person.sign_in("backend", at="playbooks/shop%2Frefund_order?schedule")
    await person.type("Order", "7")
    await person.type("Amount", "5")
    await person.type("Repeat", "Every m")
    await person.type("Day of the month", "15")
    await person.is_accessible("schedule-choices")
    await person.press("button", "Add schedule")
    await person.sees("Day 15 of each month at 09:00", within="dialog")
    await person.sees("the same values every time:Order: 7Amount: 5The next times", within="dialog")
    await person.is_accessible("schedule-confirm")
    await person.press("button", "Cancel")
    name = "refund_order-day-15-of-each-month-at-09-00"
    await person.sees(name)
    assert (await api.http.get(f"/schedules/{name}")).status_code == 404

    body = {"name": name, "cron": "5 9-17/4 1,15 JAN-MAR 1-5", "timezone": "Europe/Berlin"}
    body |= {"playbook": "refund_order", "params": {"order": "7", "amount": "5"}}
    foretold = (await api.http.post("/schedules/check", json=body)).json()["next_times"]
    added = (await api.http.post("/schedules", json=body)).json()
    await api.http.delete(f"/schedules/{name}")
    assert foretold == added["next_times"][:3]


async def test_only_the_page_and_its_own_files_are_open(api):
    page = await api.http.get("/", headers={"Authorization": ""})
    assert "script-src 'self';" in page.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    for path in ("/repairs", "/schedules"):
        assert (await api.http.get(path, headers={"Authorization": ""})).status_code == 401
    for name in ("assets.py", "..%2Fassets.py", "%2e%2e"):
        assert (await api.http.get(f"/console/{name}")).status_code == 404
