"""A list that has not drawn its rows yet shows no absence."""

import pytest

from deskhand.core.errors import Code
from deskhand.playbooks.steps import ReadTable, Sees, Within
from tests.support.pages import expect, fails, perform, seen

pytestmark = pytest.mark.integration

ROW = {"Ref": "R-1"}
AT_ONCE = 0.01
BAR = "<div style='height:16px;background:#ddd'></div>"
SKELETON = f"<tr><td>{BAR}<td>{BAR}" * 3
READ = ReadTable(columns=("Ref", "State"), store_as="rows", timeout=AT_ONCE)


def listing(rows):
    return f"<h1>Refunds</h1><table><thead><tr><th>Ref<th>State<tbody id=rows>{rows}</table>"


@pytest.mark.parametrize("row", [ROW, {}])
async def test_a_late_answer_is_drawn_before_a_row_counts_as_gone(show, pages, row):
    pages.routes["/data"] = "<tr><td>R-1<td>Open"
    script = """<script>fetch('/data?delay=3100').then((answer) => answer.text())
        .then((html) => setTimeout(() => (rows.innerHTML = html), 400))</script>"""
    driver = await show(listing("") + script)
    with fails(Code.CHECK_FAILED, "but it is there"):
        await driver.check(seen("R-1", "expect_no", row=row), None, patient=False)


@pytest.mark.parametrize(
    "rows", [SKELETON, f"<tr><td><input type=checkbox aria-label=Choose><td>{BAR}", "<tr><td>Loading...<td>"]
)
async def test_rows_with_no_text_show_no_absence(show, rows):
    driver = await show(listing(rows))
    for step in (
        expect("R-1", "expect_no", AT_ONCE, row=ROW),
        expect("R-1", "expect_no", AT_ONCE),
        Sees(text="R-1", timeout=AT_ONCE),
        Sees(text="Open", within=Within(row=ROW), timeout=AT_ONCE),
        READ,
    ):
        with fails(Code.CHECK_FAILED) as caught:
            await perform(driver, step)
        assert caught.value.error.details["look"] == "cannot_tell"


@pytest.mark.parametrize(
    "page",
    [
        listing(""),
        listing(f"<tr><td>R-2<td>Open{SKELETON}"),
        listing(f"<tr><td colspan=2>Ei tilauksia{SKELETON}"),
        listing("<tr style='height:0'><td style='padding:0'><td style='padding:0'>"),
        listing(SKELETON) + "<p>No rows found</p>",
    ],
)
async def test_rows_that_only_pad_a_list_do_not_hide_an_absence(show, page):
    driver = await show(page)
    await perform(driver, expect("R-1", "expect_no", row=ROW), expect("R-1", "expect_no"))


async def test_an_unfilled_list_says_nothing_about_another_part_of_the_page(show):
    driver = await show(f"<section aria-label=Notes>Call back</section>{listing(SKELETON)}")
    await perform(driver, expect("R-1", "expect_no", region="Notes"))
