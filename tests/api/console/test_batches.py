"""A sheet is checked, dry-run, run, followed, run again and downloaded, with no terminal."""

import asyncio
import csv
from decimal import Decimal

import pytest
from openpyxl import load_workbook
from playwright.async_api import expect

from tests.support.api import api_for, bearer
from tests.support.refunds import refund_playbook, refunds
from tests.support.rig import write_site
from tests.support.till import open_till

pytestmark = pytest.mark.integration
SMALL = [Decimal("0.10"), Decimal("0.20")]
DROP = """(zone, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(Object.assign(new Event("drop", {bubbles: true}), {dataTransfer}));
}"""


async def test_a_sheet_with_bad_rows_and_approvals_says_what_was_paid(
    person, api, rig, playbooks, shop, order, tmp_path
):
    write_site(playbooks, refund_order=refund_playbook(approve="{when: {field: amount, above: 100}}"))
    page, sheet = person.page, tmp_path / f"refunds {order}.csv"
    lines = [f"{order},{amount},=late" for amount in (150, 160, -5, *SMALL)] + ["A7,1,"]
    sheet.write_text("\n".join(["Order,Amount,Reason", *lines]))
    good, paid = len(lines) - 2, [*map(float, SMALL), 150]

    def row_of(state):
        return page.get_by_role("table", name="How the rows stand").get_by_role("row").filter(has_text=state)

    async def run_the_good_rows(count):
        await person.type("Leave out the bad rows", " ")
        await person.press("button", "Run…")
        await person.sees(f"Run {count} for real?", within="dialog")

    await person.sign_in("admin", at="batches")
    await person.press("link", "Run a sheet")
    await person.press("link", "Refund order")
    await page.get_by_label("Sheet", exact=True).set_input_files(sheet)
    await person.sees('Amount: "-5" is less than 0.01')
    await person.sees('Order: "A7" is not in the right form. Digits only')
    await person.sees(f"{good} rows will be sent. Amount adds up to 310.30. Rows may wait in the inbox")
    await person.press("button", "Dry run")
    await person.sees("First correct the sheet, or tick the box above.")
    await person.is_accessible("sheet")
    await page.keyboard.press("Space")
    await person.press("button", "Dry run")
    await person.sees(f"nothing was sent. {good} of {len(lines)} rows would be sent.")
    assert refunds(shop, order) == []

    await person.press("link", "Run for real")
    await run_the_good_rows(f"{good} rows")
    await person.sees(f"Amount adds up to {sum(SMALL) + 310}. 2 rows will not be sent.", within="dialog")
    await person.press("button", "Run them")
    await person.sees("2 rows cannot go on without a person")
    await expect(page.get_by_role("progressbar")).to_be_visible()
    await person.is_accessible("batch-waiting")
    batch = page.url.rpartition("/")[2]
    await person.press("link", "Open row 2")
    await person.press("button", "Approve")
    await person.sees("You approved it. The run succeeded.")
    await person.press("link", "Its batch")
    async with api_for(rig, playbooks, shop.url) as replica:
        [second] = (await replica.http.get(f"/batches/{batch}?state=waiting")).json()["rows"]
        await replica.http.post(f"/runs/{second['run_id']}/deny", headers=bearer("dana"))
    await person.sees(f"{len(paid)} of {len(lines)} rows done.")
    await person.sees("Denied by dana.")
    await expect(row_of("The job was done")).to_contain_text(f"{sum(SMALL) + 150}{len(paid)} rows")
    await expect(row_of("Denied")).to_contain_text("Nothing was written160.001 row")
    await person.is_accessible("batch-ended")
    assert sorted(refunds(shop, order)) == paid

    results = await person.download("Results as CSV")
    rows = list(csv.DictReader(results.decode("utf-8-sig").splitlines()))
    assert [row["status"] for row in rows[:4]] == ["succeeded", "failed", "not_run", "succeeded"]
    assert rows[0]["Reason"] == "'=late" and "is less than 0.01" in rows[2]["error"]
    assert [row["result"] for row in rows[:4]] == ["Done", "Denied", "Left out", "Done"]
    assert [row["approved by"] for row in rows[:2]] == ["admin", ""] and rows[0]["ended at"].endswith("UTC")
    await person.press("link", "Batches", page.get_by_role("main"))
    await person.sees(f"Refund order · {len(paid)} of {len(lines)} rows done, 1 denied, 2 left out")
    await person.page.get_by_role("link", name=sheet.name, exact=True).click()

    await person.press("link", "Run the rest again")
    await expect(page.locator("tbody tr").first).to_contain_text("dana denied it before. It is tried again")
    await expect(page.get_by_label("Sheet", exact=True)).to_be_visible()
    await person.is_accessible("again")
    await run_the_good_rows("1 row")
    await person.press("button", "Run them")
    await person.press("link", "1 row cannot go on without a person")
    await person.press("button", "Approve")
    await person.sees("The run succeeded.")
    await person.press("link", "Batches")
    await person.sees("Dry run")
    await person.is_accessible("batches")
    await person.page.goto(f"{api.url}/#/runs/{batch}")
    await person.sees(f"{good} of {len(lines)} rows done.")

    await page.goto(f"{api.url}/#/playbooks/shop%2Frefund_order?sheet")
    await page.locator(".drop").evaluate(DROP, ["a copy.csv", sheet.read_text().replace("=late", "Lost")])
    await person.sees(f"For {good} rows, a recent run had the same Order and Amount. They are left out.")
    await person.sees("There, Reason was “=late”.")
    await person.is_accessible("copy")
    await person.type("Leave out the bad rows", " ")
    await person.press("button", "Run…")
    await person.sees("There is no row to send.")
    assert sorted(refunds(shop, order)) == [*paid, 160]


async def test_a_batch_is_not_shown_or_taken_as_a_run_of_its_first_row(
    person, api, playbooks, pages, tmp_path
):
    refunded = open_till(playbooks, pages, doubted=[6])
    rows = [{"order": "007", "amount": "5"}, {"order": "second-row", "amount": "6"}]
    body, key = {"playbook": "refund_order", "rows": [*rows, rows[0], {}]}, {"Idempotency-Key": "two rows"}
    assert "row 4" in (await api.http.post("/batches", json=body, headers=key)).json()["error"]["message"]
    started = await api.http.post("/batches", json=body | {"leave_out": [4]}, headers=key)
    batch = started.json()["batch_id"]
    assert (await api.http.get(f"/runs/{batch}?wait=120")).json()["status"] == "failed"

    await person.sign_in("admin", at=f"runs/{batch}")
    await person.is_at("Batch: Refund order")
    states = person.page.get_by_role("table", name="Rows", exact=True).locator(".pill")
    await expect(states).to_have_text(["Done", "Needs review", "Duplicate", "Left out"])
    (tmp_path / "result.xlsx").write_bytes(await person.download("Results as Excel"))
    assert [cell.value for cell in load_workbook(tmp_path / "result.xlsx").active[2][:3]] == [
        "007",
        "5",
        "succeeded",
    ]
    await person.page.goto(f"{api.url}/#/playbooks/shop%2Frefund_order?like={batch}")
    await expect(person.page.get_by_label("Order", exact=True)).to_have_value("")

    listed = {run["run_id"]: run for run in (await api.http.get("/runs")).json()["runs"]}
    assert (listed[batch]["batch"], listed[batch]["params"]) == (True, {})
    assert not listed[started.json()["rows"][0]["run_id"]]["batch"]
    first = {"playbook": "refund_order", "params": rows[0]}
    again = await api.http.post("/runs?wait=120", json=first, headers={"Idempotency-Key": batch})
    assert (again.status_code, refunded) == (409, [5, 6])

    edited = {"playbook": "refund_order", "rows": [rows[0], {"order": "second-row", "amount": "7"}]}
    checked = (await api.http.post("/batches/check", json=edited, headers=key)).json()
    assert [bool(row["ran_as"]) for row in checked["rows"]] == [True, False]
    assert [*checked["gone"].values()] == ["order=second-row, amount=6, reason=none"]

    new = {"order": "new", "amount": "1"}
    alike = {
        "playbook": "refund_order",
        "rows": [rows[0] | {"reason": "Lost"}, rows[0], new, new | {"reason": "x"}],
    }
    checked = (await api.http.post("/batches/check", json=alike, headers=key)).json()
    assert [row["like_row"] for row in checked["rows"]] == [2, None, None, 3]
    assert checked["rows"][3]["differs"] == {"reason": "none"}


async def test_a_copy_of_a_running_batch_is_warned_of_and_a_stop_leaves_the_rest(
    person, api, playbooks, pages
):
    refunded, arrived, released = open_till(playbooks, pages), asyncio.Event(), asyncio.Event()
    refund = pages.routes["/refund"]

    async def slowly(request):
        arrived.set()
        await released.wait()
        return await refund(request)

    pages.routes["/refund"] = slowly
    body = {"playbook": "refund_order", "rows": [{"order": "held", "amount": amount} for amount in "123"]}
    await person.sign_in("backend")
    await person.is_at("Runs")
    started = await api.http.post("/batches", json=body, headers={"Idempotency-Key": "held"})
    batch = started.json()["batch_id"]
    await arrived.wait()
    copy = await api.http.post("/batches/check", json=body, headers={"Idempotency-Key": "held (1)"})
    assert [row["repeats"]["run_id"] == batch for row in copy.json()["rows"]] == [False, True, True]

    await person.page.goto(f"{api.url}/#/batches/{batch}")
    await person.press("button", "Stop")
    await person.press("button", "Stop the batch")
    await person.sees("backend asked for a stop.")
    released.set()
    await expect(person.page.get_by_role("link", name="Run the rest again")).to_be_visible()
    await person.press("button", "2 rows: Not started")
    rows = person.page.get_by_role("table", name="Rows", exact=True).locator("tbody tr")
    await expect(rows).to_have_count(2)
    await person.is_accessible("batch-stopped")
    assert refunded == [1]
