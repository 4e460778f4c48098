# ruff: noqa: E501
"""A list that Deskhand does not recognize, or that draws only some rows, proves no absence."""

import pytest

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open, ReadTable
from tests.support.pages import click, fails, perform, read, seen, tick

pytestmark = pytest.mark.integration

AT_ONCE = 0.01
CELL = "<div style=width:150px>"
HEADER = f"""<div style="display:flex;position:sticky;top:0;height:30px">{CELL}<div><div><div><div><span>Ref</span> <small>str</small></div></div></div></div></div>{CELL}State</div>{CELL}</div><div style=flex:1></div></div>"""
PLACINGS = {
    "absolute": "`<div style=height:${count * 30}px;position:relative>${rows((n) => `position:absolute;width:100%;top:${n * 30}px`)}</div>`",
    "padding": "`<div style='padding:${first * 30}px 0 ${(count - first - 9) * 30}px'>${rows(() => '')}</div>`",
    "moved": "`<div style=height:${count * 30}px><div style=translate:0+${first * 30}px>${rows(() => '')}</div></div>`",
}


def boxes(placing="absolute", count=30, header=""):
    """A list of plain boxes that draws nine rows. Rows 20 and 28 have the same button."""
    return f"""<div id=pane style="height:180px;overflow:auto;overflow-anchor:none">{header}<div id=list></div></div>
    <script>var count = {count}; (pane.onscroll = () => {{
      const first = Math.min(count - 9, Math.max(0, Math.floor(pane.scrollTop / 30) - 1));
      const row = (n, style) => `<div style="display:flex;height:30px;${{style}}">{CELL}R-${{n}}</div>{CELL}${{n == 1 ? "Paid" : "Open"}}</div>
        {CELL}<button onclick="document.title = ${{n}}">${{n == 20 || n == 28 ? "Retry" : `Pick ${{n}}`}}</button></div></div>`;
      const rows = (style) => Array.from({{length: 9}}, (_, at) => row(first + at, style(first + at))).join("");
      list.innerHTML = {PLACINGS[placing]};
    }})()</script>"""


async def test_a_notice_beside_other_content_does_not_empty_the_list(show, pages):
    driver = await show("Home")
    rows = "".join(f"<div><p>R-{n}</p><p>Open</p></div>" for n in range(3))
    for page in [
        "<p>Predictions: 0</p>",
        "<p>0 predictions</p><p>Tasks: 130 / 130</p>",
        "<p>0 predictions</p><div><p>Order 1</p><p>Order 2</p></div>",
        f"<div>{rows}</div><p>No predictions yet</p>",
        f"{boxes()}<div class=empty-state>Ei ennusteita</div>",
    ]:
        pages.routes["/list"] = page
        driver.forget_opened_page()
        await driver.act(Open(url="/list"))
        with fails(Code.TARGET_NOT_FOUND):
            await driver.act(ReadTable(columns=("Banana",), store_as="rows", timeout=AT_ONCE))
    assert await (await show("<h1>Orders (0)</h1>")).act(ReadTable(columns=("Ref",), store_as="rows")) == []


async def test_a_virtualised_grid_of_plain_boxes_is_read_and_searched(show):
    driver = await show(boxes(count=12, header=HEADER))
    assert await driver.act(read("State", row={"Ref": "R-11"})) == "Open"
    rows = await driver.act(ReadTable(columns=("Ref",), store_as="rows"))
    assert rows == [{"Ref": f"R-{n}"} for n in range(12)]


@pytest.mark.parametrize("placing", PLACINGS)
async def test_a_text_is_sought_in_the_undrawn_rows_of_any_box(show, placing):
    driver = await show(boxes(placing, 11))
    await driver.check(seen("R-99", "expect_no"), None)
    with fails(Code.CHECK_FAILED, "it is there"):
        await driver.check(seen("R-10", "expect_no"), None, patient=False)


async def test_a_box_that_stays_blank_cannot_tell_and_a_blank_page_end_can(show):
    blank = "<p>R-1</p><div style=height:3000px></div>"
    await (await show(blank)).check(seen("R-9", "expect_no"), None)
    driver = await show(f"<div style=height:200px;overflow:auto>{blank}</div>")
    with fails(Code.CHECK_FAILED, "Cannot tell", "stays blank"):
        await driver.check(seen("R-9", "expect_no"), None, patient=False)


async def test_undrawn_rows_are_searched_after_a_write_and_are_not_new_text(gated, pages):
    pages.routes["/delete"] = "ok"
    driver = await gated(
        f"""<button onclick="fetch('/delete', {{method: 'POST'}})">Delete</button>{boxes(count=14)}"""
    )
    await driver.act(click("Delete"))
    with fails(Code.CHECK_FAILED, "from before the action"):
        await driver.check(seen("R-99", "expect_no") + seen("Paid"), None)
    with fails(Code.CHECK_FAILED, "it is there"):
        await driver.check(seen("R-13", "expect_no"), None, patient=False)


async def test_a_target_in_an_undrawn_row_is_found_only_if_no_other_row_has_it(show):
    driver = await show(boxes())
    with fails(Code.TARGET_NOT_FOUND, "several of its rows"):
        await driver.act(click("Retry"))
    await driver.act(click("Pick 25"))
    assert await driver.page.title() == "25"


async def test_a_box_that_the_page_ticks_by_script_or_draws_again_is_judged_by_what_it_shows(show):
    driver = await show("""<input type=checkbox aria-checked=false aria-label="Select 5" onclick="event.preventDefault();
        const on = this.ariaChecked != 'true'; this.ariaChecked = on; this.ariaLabel = on ? 'Unselect 5' : 'Select 5'">
      <p><input type=checkbox aria-label=Locked onclick="parentNode.innerHTML += ''"></p>""")
    await perform(driver, tick("Select 5"), tick("Unselect 5"), tick("Unselect 5", "uncheck"))
    assert await driver.page.get_attribute("input", "aria-label") == "Select 5"
    with fails(Code.ACTION_FAILED, "still unchecked"):
        await driver.act(tick("Locked"))
