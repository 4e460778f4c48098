# ruff: noqa: E501
import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Sees
from tests.browser.page.tables.test_tables import HEAD, numbers, read_table
from tests.support.pages import click, expect, fails, perform, read, seen

pytestmark = pytest.mark.integration

ROWS = 120


def ag_grid(options="rowData"):
    return f"""<div id=grid style="height:600px;width:700px"></div>
    <script src=/lib/ag-grid-community/dist/ag-grid-community.min.js></script><script>
    const rowData = Array.from({{length: {ROWS}}}, (_, n) => ({{number: n, twin: n % 119, total: `$${{n}}`}}));
    const filler = (from) => Array.from({{length: 4}}, (_, n) => ({{headerName: `C${{from + n}}`, valueGetter: () => "-"}}));
    const button = ({{data}}) => `<button onclick="document.title = ${{data?.number}}">Refund</button>`;
    const datasource = {{getRows: ({{startRow, endRow, successCallback}}) => fetch(`/?delay=50&from=${{startRow}}`).then(() =>
      successCallback(rowData.slice(startRow, endRow), endRow >= rowData.length ? rowData.length : -1))}};
    const columnDefs = [{{field: "number"}}, {{field: "twin"}}, ...filler(0), {{field: "total"}}, ...filler(8),
      {{headerName: "Actions", cellRenderer: button}}];
    agGrid.createGrid(grid, {{columnDefs, {options}}});
    </script>"""


async def test_every_row_and_a_far_column_of_a_virtualised_grid_are_read(show, widgets):
    driver = await show(ag_grid())
    rows = await driver.act(read_table("Total", "Number"))
    assert rows == [{"Total": f"${n}", "Number": str(n)} for n in range(ROWS)]


@pytest.mark.parametrize(
    ("options", "pager"),
    [
        ("rowModelType: 'infinite', datasource", None),
        ("rowData, pagination: true, defaultColDef: {floatingFilter: true, filter: true}", "Next Page"),
    ],
)
async def test_a_virtualised_grid_that_fetches_or_pages_is_read_whole(show, widgets, options, pager):
    assert await numbers(await show(ag_grid(options)), next=pager) == list(range(ROWS))


async def test_in_row_scrolls_to_a_row_and_a_column_that_are_not_drawn(show, widgets):
    driver = await show(ag_grid())
    assert await driver.act(read("Total", row={"Number": "110"})) == "$110"
    await perform(driver, click("Refund", row={"Total": "$70"}), expect("$12", row={"Number": "12"}))
    assert await driver.page.title() == "70"


async def test_in_row_refuses_two_rows_though_only_one_is_drawn(show, widgets):
    driver = await show(ag_grid())
    with fails(Code.AMBIGUOUS_TARGET, "2 rows", "row 119"):
        await driver.act(click("Refund", row={"Twin": "0"}))
    with fails(Code.ROW_NOT_FOUND):
        await driver.act(click("Refund", row={"Number": "120"}))
    assert not driver.acted


def scroller(skipped=-1):
    """A table with no row numbers, which draws 12 rows between two spacers. Its rows come in equal pairs."""
    return f"""<div id=pane style="height:300px;overflow:auto"><table style="border-spacing:0">{HEAD}<tbody id=body></table></div>
    <script>(pane.onscroll = () => {{
      const first = Math.min(188, Math.max(0, Math.floor(pane.scrollTop / 30) - 1));
      const row = (n) => n === {skipped} ? "<tr style=height:30px>" : `<tr style=height:30px><td>${{n >> 1}}<td>${{n}}`;
      const rows = Array.from({{length: 12}}, (_, n) => row(first + n)).join("");
      body.innerHTML = `<tr style=height:${{first * 30}}px><td colspan=2 style=padding:0>${{rows}}<tr style=height:${{(188 - first) * 30}}px>`;
    }})(); pane.style.overflowAnchor = "none"</script>"""


async def test_a_plain_virtual_scroller_is_read_whole_and_searched(show):
    driver = await show(scroller())
    assert await driver.act(read("Number", row={"Status": "151"})) == "75"
    assert await numbers(driver) == [n // 2 for n in range(200)]


async def test_a_text_in_a_row_that_is_not_drawn_is_not_absent(show, widgets):
    for page, there, gone in [(scroller(), "151", "251"), (ag_grid(), "110", "251")]:
        driver = await show(page)
        await driver.check(seen(gone, "expect_no"), None)
        assert await driver.page.evaluate("[...document.all].every((each) => !each.scrollTop)")
        with fails(Code.CHECK_FAILED, "it is there"):
            await driver.check(seen(there, "expect_no"), None, patient=False)
    assert await (await show(scroller())).act(Sees(text="199")) is True


async def test_a_table_too_long_to_search_cannot_tell_that_a_text_is_absent(show):
    tall = scroller().replace("188", "4000").replace("length: 12", "length: 420").replace("300px", "12000px")
    with fails(Code.CHECK_FAILED, "Cannot tell", "more than 2000 rows"):
        await (await show(tall)).check(seen("Gone", "expect_no"), None, patient=False)


async def test_a_row_that_is_never_drawn_fails_the_step(show):
    with fails(Code.ACTION_FAILED, "whole table", "row 90"):
        await numbers(await show(scroller(skipped=90)))


ENDLESS = f"""<table>{HEAD}<tbody id=body></table><p id=end>.</p><footer style=height:2000px></footer><script>
    new IntersectionObserver(async ([{{isIntersecting}}]) => {{
      if (!isIntersecting) return;
      const rows = await (await fetch(`/rows?delay=60&from=${{body.rows.length}}`)).json();
      body.insertAdjacentHTML("beforeend", rows.map((n) => `<tr><td>${{n}}<td>Open`).join(""));
    }}).observe(end)</script>"""


def batches(failing=None):
    async def handler(request):
        start = int(request.query["from"])
        return (
            web.json_response(list(range(start, min(start + 50, 230))), status=200)
            if start != failing
            else web.Response(status=503)
        )

    return handler


async def test_an_infinite_scroll_is_followed_to_its_end(show, pages):
    pages.routes["/rows"] = batches()
    assert await numbers(await show(ENDLESS)) == list(range(230))


async def test_an_infinite_scroll_that_breaks_off_fails_the_step(show, pages):
    pages.routes["/rows"] = batches(failing=100)
    with fails(Code.ACTION_FAILED, "HTTP 503"):
        await numbers(await show(ENDLESS))
