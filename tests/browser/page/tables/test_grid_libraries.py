# ruff: noqa: E501
import re

import pytest
from aiohttp import web

from deskhand.core.errors import Code
from tests.browser.page.tables.test_tables import HEAD, numbers, read_table
from tests.support.pages import click, fails, read

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("widgets")]

DATA = "Array.from({length: 23}, (_, n) => ({n, status: 'Open', sum: n * 2}))"


async def test_element_ui_draws_a_fixed_column_twice_and_it_counts_once(show):
    driver = await show("""<link rel=stylesheet href=/lib/element-ui/lib/theme-chalk/index.css>
    <script src=/lib/vue2/dist/vue.min.js></script><script src=/lib/element-ui/lib/index.js></script>
    <div id=app><el-table :data=rows show-summary style="width:600px">
    <el-table-column fixed prop=o label=Order width=250></el-table-column><el-table-column prop=c label=Customer width=250></el-table-column>
    <el-table-column prop=t label=Total width=250></el-table-column>
    <el-table-column fixed=right label=Action width=120><template slot-scope=s><el-button @click="ship(s.row.o)">Ship</el-button></template></el-table-column></el-table></div>
    <script>new Vue({el: '#app', data: {rows: [{o: 'A-1', c: 'Acme', t: 10}, {o: 'A-2', c: 'Birch', t: 20}]}, methods: {ship: (o) => document.title = o}})</script>""")
    rows = await driver.act(read_table("Order", "Total"))
    assert rows == [{"Order": "A-1", "Total": "10"}, {"Order": "A-2", "Total": "20"}]
    await driver.act(click("Ship", row={"Order": "A-2", "Customer": "Birch"}))
    assert await driver.page.title() == "A-2"
    lines = (await driver.call("drawMap", {}))["lines"]
    assert re.search(r"2 rows: .*Order.*Customer.*Total.*Action", lines[0])
    assert "".join(lines).count("Ship") == 2


async def test_datatables_with_a_scrolling_body_is_read_in_another_language(show):
    driver = await show(f"""<script src=/lib/jquery/dist/jquery.min.js></script><script src=/lib/datatables.net/js/dataTables.min.js></script>
    <table id=orders></table><script>new DataTable(orders, {{data: {DATA}, scrollY: 150, columns: [{{title: "Number", data: "n"}}, {{title: "Status", data: "status"}}],
      language: {{info: "_START_ bis _END_ von _TOTAL_ Einträgen", paginate: {{next: "Nächste"}}}}}})</script>""")
    with fails(Code.ACTION_FAILED, "1–10 of 23"):
        await numbers(driver)
    assert await numbers(driver, next="Nächste") == list(range(23))
    assert "count agrees" in driver.note


@pytest.mark.parametrize(
    ("options", "pager"), [("height: 250", None), ("pagination: true, paginationSize: 4", "Next")]
)
async def test_tabulator_is_read_through_column_groups_and_totals(show, options, pager):
    driver = await show(f"""<link rel=stylesheet href=/lib/tabulator-tables/dist/css/tabulator.min.css><script src=/lib/tabulator-tables/dist/js/tabulator.min.js></script>
    <div id=orders></div><script>new Tabulator(orders, {{data: {DATA}, {options}, columns: [{{title: "Number", field: "n", frozen: true}},
      {{title: "Plan", columns: [{{title: "Status", field: "status"}}, {{title: "Sum", field: "n"}}]}},
      {{title: "Actual", columns: [{{title: "Sum", field: "sum", bottomCalc: "sum", topCalc: "sum"}}]}}]}})</script>""")
    rows = await driver.act(read_table("Number", "Actual Sum", next=pager))
    assert rows == [{"Number": str(n), "Actual Sum": str(n * 2)} for n in range(23)]
    assert await driver.act(read("Actual Sum", row={"Number": "21"})) == "42"


@pytest.mark.parametrize("trigger", ["revealed", "intersect once", "click"])
async def test_htmx_loads_every_row(show, pages, trigger):
    def rows(start):
        more = f"hx-get='/rows?delay=60&at={start + 30}' hx-trigger='{trigger}' hx-target='closest tr' hx-swap=outerHTML"
        last = f"<tr><td colspan=2><button {more}>Pakia</button>" if start < 60 else ""
        return "".join(f"<tr style=height:40px><td>{n}<td>Open" for n in range(start, start + 30)) + last

    async def handler(request):
        return web.Response(text=rows(int(request.query["at"])), content_type="text/html")

    pages.routes["/rows"] = handler
    driver = await show(
        f"<script src=/lib/htmx.org/dist/htmx.min.js></script><table>{HEAD}<tbody>{rows(0)}</table>"
    )
    if trigger == "click":
        with fails(Code.ACTION_FAILED, "after 30 rows", "Pakia"):
            await numbers(driver)
    assert await numbers(driver, next="Pakia" if trigger == "click" else None) == list(range(90))
