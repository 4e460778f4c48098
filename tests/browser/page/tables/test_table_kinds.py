# ruff: noqa: E501
import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open, ReadTable
from tests.browser.page.tables.test_tables import HEAD, numbered, numbers, paged, read_table, table
from tests.support.pages import click, expect, fails, perform, read, target

pytestmark = pytest.mark.integration

INVOICES = (
    "<table border=1><tr><th>Invoice<th>Customer<th>Amount<tr><td>I-1<td>Acme<td>10<tr><td>I-2<td>Acme<td>20"
)


async def reopen(driver, pages, html):
    path = f"/{len(pages.routes)}"
    pages.routes[path] = html
    await driver.act(Open(url=path))


async def column(driver, name, **options):
    return [row[name] for row in await driver.act(read_table(name, **options))]


async def test_a_column_under_a_group_is_named_by_both_headings(show):
    driver = await show("""<table border=1><thead><tr><th rowspan=2>Region<th colspan=2>Budget<th colspan=2>Actual<tr><th>Units<th>Amount<th>Units<th>Amount</thead>
        <tbody><tr><td>North<td>1<td>100<td>2<td>222<tr><td>South<td>3<td>300<td>4<td>444</table>""")
    assert await column(driver, "Actual Amount") == ["222", "444"]
    assert await driver.act(read("Budget Units", row={"Actual Amount": "444"})) == "3"
    with fails(Code.AMBIGUOUS_TARGET, "Budget Amount, Actual Units"):
        await column(driver, "Amount")
    title = (await driver.call("drawMap", {}))["lines"][0]
    assert title.endswith("2 rows: Region | Budget Units | Budget Amount | Actual Units | Actual Amount")


async def test_a_header_table_and_a_body_table_in_a_grid_are_one_table(show):
    driver = await show("""<div role=table><div role=presentation><table role=presentation><thead><tr><th role="columnheader button">id<th role="columnheader button">region</thead></table></div>
        <div role=presentation style="overflow:auto;height:100px"><table role=presentation><tr role=row><td role=cell>1<td role=cell>South<tr role=row><td role=cell>2<td role=cell>East</table></div></div>""")
    assert await column(driver, "region") == ["South", "East"]


async def test_locked_columns_beside_the_others_belong_to_the_same_rows(show):
    def halves(left, right):
        return (
            f"<div style=display:flex><table width=200>{left}</table><table width=200>{right}</table></div>"
        )

    driver = await show(
        halves("<tr><th>Number", "<tr><th>Status") + halves("<tr><td>1<tr><td>2", "<tr><td>Open<tr><td>Paid")
    )
    assert await driver.act(read("Status", row={"Number": "2"})) == "Paid"


async def test_totals_are_told_from_records_by_their_structure(show, pages):
    driver = await show("")
    for rows, more in {
        "<tr class=subtotal><th colspan=2>Subtotal Acme<td>30<tr><td>I-3<td>Birch<td>5<tr class=total><td colspan=2><b>Total</b><td><b>35</b>": ["I-3"],
        "<tr><td colspan=2>Gesamtergebnis<td>30,00 €": [],
        "<tr style=font-weight:bold><td>Jumla<td><td>30": [],
        "<tr><td><td>Yhteensä<td>30": [],
        "<tr><td>I-3<td>Birch<td>30": ["I-3"],
        "<tr style=font-weight:bold><td>I-3<td>Birch<td>30": ["I-3"],
        "<tr><td>I-3<td><td>7": ["I-3"],
        "<tr><td>I-3<td colspan=2>Cancelled": ["I-3"],
        "<tr style=font-weight:bold><td>I-3<td><td>30": ["I-3"],
    }.items():  # fmt: skip
        await reopen(driver, pages, f"{INVOICES}{rows}</table>")
        assert await column(driver, "Invoice") == ["I-1", "I-2", *more], rows
    sums = "<table><tr><th>Invoice<th>Amount<tr><td>Acme<td>10<tr><td>Birch<td>20<tr><td>Cedar<td>30"
    for html, row in {
        f"{INVOICES}<tr><td colspan=2>Versand<td>4": "Versand 4",
        f"{sums}<tr><td>Gesamtergebnis<td>60": "Gesamtergebnis 60",
        f"{sums}<tr><td><b>Kaikki sivut</b><td><b>900</b>": "Kaikki sivut 900",
        "<table><tr><th>Customer<th>Invoice<th>Amount<tr><td>Acme<td>Rent<td>10<tr><td><td>Power<td>10": "Power 10",
    }.items():
        await reopen(driver, pages, html)
        with fails(Code.ACTION_FAILED, f'"{row}" is a record'):
            await column(driver, "Invoice")


async def test_in_row_takes_a_total_only_by_its_label(show):
    driver = await show(f"{INVOICES}<tr><th colspan=2>Summe<td>30</table>")
    assert await driver.act(read("Amount", row={"Invoice": "Summe"})) == "30"
    with fails(Code.ROW_NOT_FOUND):
        await driver.act(read("Invoice", row={"Amount": "30"}))


async def test_cards_are_rows_for_read_table_and_in_row(show):
    def card(n):
        return f"<div class=card><h3>Order {n}</h3><p><b>Status:</b> {'Paid' * (n - 1)}<p><button onclick='document.title={n}'>Ship</button></div>"

    driver = await show(f"<label>Status <input></label><div>{card(1)}{card(2)}</div>")
    rows = await driver.act(read_table("Title", "Status"))
    assert rows == [{"Title": "Order 1", "Status": ""}, {"Title": "Order 2", "Status": "Paid"}]
    await driver.act(click("Ship", row={"Status": "Paid"}))
    assert await driver.page.title() == "2"


async def test_a_table_is_chosen_by_css_or_nth_and_rows_by_selectors(show):
    driver = await show(
        f"{table([1])}<div id=second>{table([2])}</div><ul><li><i>3</i> x<li><i>4</i> <u>y</u><u>z</u></ul>"
    )
    assert await numbers(driver, nth=2) == await numbers(driver, css="#second") == [2]
    assert await numbers(driver, css="li", cells={"Number": "i"}) == [3, 4]
    with fails(Code.ACTION_FAILED, '"u" fits 2 elements'):
        await numbers(driver, css="li", cells={"Number": "u"})
    with fails(Code.TARGET_NOT_FOUND, "`nth` is 3"):
        await numbers(driver, nth=3)
    with fails(Code.BAD_VALUE, "not a valid CSS selector"):
        await numbers(driver, css="[")


async def test_an_observer_whose_mark_never_leaves_the_view_loads_every_row(show, pages):
    async def more(request):
        page = int(request.query["p"])
        return web.Response(text="".join(f"<tr><td>{page * 40 + n}<td>Open" for n in range(40)) * (page < 4))

    pages.routes["/more"] = more
    driver = await show(f"""<table style=font-size:4px>{HEAD}<tbody id=b></table><div id=s style=height:1px></div><script>let p = 0, busy;
        async function more() {{ if (busy) return; busy = true; b.insertAdjacentHTML('beforeend', await (await fetch('/more?delay=50&p=' + p++)).text()); busy = false }}
        more(); new IntersectionObserver((e) => e[0].isIntersecting && more()).observe(s)</script>""")
    assert await numbers(driver, limit=50) == list(range(50))
    assert "/more?delay=50&p=3" not in pages.gets
    assert await numbers(driver) == list(range(160))
    assert "bottom was reached" in driver.note


async def test_page_sizes_beside_a_pager_are_no_page_numbers(show):
    def pager(page):
        links = "<li class=current><span>1</span><li><a href=?page=2>2</a><li class=next><a href=?page=2>Next »</a>"
        last = "<li><a href=?page=1>1</a><li class=current><span>2</span><li class=next><span>Next »</span>"
        sizes = "Per page: <span>1</span>, <a href=?per_page=50>50</a>, <a href=?per_page=100>100</a>"
        return f"<span class=pagination><ul>{links if page == 1 else last}</ul><span><span>({page}-{page}/2)</span> <span>{sizes}</span></span></span>"

    assert await numbers(await show(paged(pager, count=2, size=1)), next="Next »") == [0, 1]


async def test_a_window_of_page_numbers_in_the_tables_last_row_is_followed(show):
    async def grid(request):
        page = int((await request.post()).get("page", 1))
        first = (page - 1) // 10 * 10 + 1
        link = "<td><a href='javascript:turn({})'>{}</a>".format
        window = "".join(
            f"<td><span>{n}</span>" if n == page else link(n, n) for n in range(first, min(first + 10, 14))
        )
        pager = link(first - 1, "...") * (first > 1) + window + link(first + 10, "...") * (first + 10 < 14)
        text = f"""<!doctype html><form method=post id=f><input type=hidden name=page><script>function turn(to) {{ f.page.value = to; f.submit() }}</script>
            <table><tr><th>Number<th>Status<tr><td>{page * 2 - 2}<td>Open<tr><td>{page * 2 - 1}<td>Open<tr><td colspan=2><table><tr>{pager}</table></table></form>"""
        return web.Response(text=text, content_type="text/html")

    driver = await show(grid)
    assert await numbers(driver, next="Next") == list(range(26))
    assert driver.note == "The pager offers nothing unread after page 13."


async def test_limit_pages_and_until_state_the_end(show, pages):
    driver = await show(paged(lambda page: numbered(page) + "<p>Ende" * (page == 2)))
    for options, count in [
        ({"limit": 3}, 3),
        ({"pages": 2}, 4),
        ({"until": target("Ende")}, 4),
        ({"limit": 9}, 6),
    ]:
        await driver.act(Open(url=f"/?{len(pages.gets)}"))
        assert await numbers(driver, next="Next", **options) == list(range(count))
    with fails(Code.ACTION_FAILED, 'begins at "page 3 of 3"'):
        await numbers(driver, next="Next")
    with fails(Code.ACTION_FAILED, "`until` does not show"):
        await numbers(driver, next="Next", until=target({"css": "#end"}))


async def test_a_sign_of_more_rows_fails_the_step_and_other_controls_do_not(show, pages):
    driver = await show("")
    for sign in [
        "<a href=?ukurasa=2>Mbele</a>",
        "<a href=?after=xyz>Mbele</a>",
        "<button>Pakia 4</button>",
        "<button>Mehr anzeigen</button>",
        "<div><button disabled>Nyuma</button><button>Mbele</button></div>",
        "<div><button disabled>⏮</button><button disabled></button> 1 <button><svg/></button><button>⏭</button></div>",
        "<div onclick=more()>Show more</div>",
        "<select><option>Ukurasa 1<option>Ukurasa 2</select>",
        "<p>160 results",
        "<p>3 kati 9",
        "<p>Seite 1 von 4",
    ]:
        await reopen(driver, pages, table([1, 2, 3]) + sign)
        with fails(Code.ACTION_FAILED, "whole table"):
            await numbers(driver)
    for other in [
        "",
        "<button>Speichern</button>",
        "<div class=pagination><span>1</span> <span>Next</span> <span>10</span>, <a href=?n=50>50</a></div>",
        "<p>3 results <select><option>10<option>25</select> <p>Total: 1,200",
        "<button>Export 3 rows</button>",
        "<button disabled>Delete</button><button>Add</button>",
        "<a href=/help>Learn more</a> <a href=/orders/new?customer=2>Neu</a>",
        "<p>1 - 3 March 2027, 12:30. Sum 1,200.50",
        "<p>1-3 of 3 <a href=?per_page=50>50</a> <a href=?per_page=100>100</a>",
    ]:
        await reopen(driver, pages, table([1, 2, 3]) + other)
        assert await numbers(driver) == [1, 2, 3], other


@pytest.mark.parametrize(
    "form",
    [
        "<div class=card><form><p><label>Name:</label><input><p><label>Code:</label><input value=A1></form></div>",
        "<div style='display:grid;grid-template-columns:200px 200px'><b>Name</b><b>Code</b><input><input value=A1></div>",
    ],
)
async def test_a_search_form_above_an_empty_list_is_no_row(show, form):
    driver = await show(f"{form}<table><tr><td>No vouchers found.</table>")
    assert await driver.act(ReadTable(columns=("Name", "Code"), store_as="rows")) == []
    await perform(driver, expect("A1", "expect_no", row={"Code": "A1"}))
