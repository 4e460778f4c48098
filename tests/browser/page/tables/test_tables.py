# ruff: noqa: E501
import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Locator, Open, ReadTable, Within
from tests.support.pages import fails, target

pytestmark = pytest.mark.integration

HEAD = "<thead><tr><th>Number<th>Status</thead>"


def read_table(*columns, next=None, region=None, **options):
    pager = target(next) if next else ()
    return ReadTable(columns=columns, store_as="rows", next=pager, within=Within(region=region), **options)


def table(numbers):
    return f"<table>{HEAD}<tbody>{''.join(f'<tr><td>{n}<td>Open' for n in numbers)}</table>"


async def numbers(driver, **options):
    return [int(row["Number"]) for row in await driver.act(read_table("Number", **options))]


def paged(pager, count=3, size=2, rows=None):
    """A list whose `pager(page)` is under it. Like most, it shows the last page for any later one."""

    async def handler(request):
        page = min(int(request.query.get("page", 1)), count)
        shown = rows(page) if rows else range((page - 1) * size, page * size)
        return web.Response(text=f"<!doctype html>{table(shown)}{pager(page)}", content_type="text/html")

    return handler


def numbered(page, count=3):
    links = (f"<b>{n}</b>" if n == page else f"<a href='?page={n}'>{n}</a>" for n in range(1, count + 1))
    return f"<p class=paginator>{' '.join(links)} 6 orders</p>"


async def test_rows_are_read_through_spans_icons_row_headers_and_footers(show):
    driver = await show("""<table><thead>
        <tr><th rowspan=2><a href=?o=1>Number</a> ▲<th colspan=2>Money<th rowspan=2 colspan=2>Name<th rowspan=2>Paid
        <tr><th>Net<th>Gross</thead>
        <tr><td colspan=6>January
        <tr><th>007<td rowspan=2>5<td>6<td>Ada<td>O'Neil <button>Edit</button><td><img alt=Yes width=9 height=9>
        <tr><th>008<td><td>Bo<td><td>No
        <tfoot><tr><td>Total<td>10<td>6<td><td><td></table>""")
    assert await driver.act(read_table("number", "Net", "Gross", "Name", "Paid")) == [
        {"number": "007", "Net": "5", "Gross": "6", "Name": "Ada O'Neil", "Paid": "Yes"},
        {"number": "008", "Net": "5", "Gross": "", "Name": "Bo", "Paid": "No"},
    ]
    with fails(Code.AMBIGUOUS_TARGET, '"Money" fits several columns'):
        await driver.act(read_table("Money"))


async def test_a_header_in_a_table_of_its_own_and_a_table_in_a_frame_are_read(show, pages):
    pages.routes["/inner"] = (
        f"<table>{HEAD}</table><div><table><tr><td>1<td>Open<tr><td>1<td>Open</table></div>"
    )
    assert await numbers(await show(f"<iframe src={pages.other}/inner></iframe>")) == [1, 1]


async def test_exactly_one_table_must_fit(show):
    driver = await show(f"<h2>Open</h2>{table([1])}<h2>Closed</h2>{table([2])}")
    with fails(Code.AMBIGUOUS_TARGET, "2 tables", "Number, Status"):
        await numbers(driver)
    assert await numbers(driver, region="Closed") == [2]
    with fails(Code.TARGET_NOT_FOUND, 'The columns are "Number", "Status"'):
        await driver.act(read_table("Number", "Total"))


@pytest.mark.parametrize(
    "page",
    [
        f"<table>{HEAD}<tr><td colspan=2>No results</table>",
        "<h2>Sorry, no orders match “x”</h2>",
        "<p class=paginator>0 orders</p>",
    ],
)
async def test_a_list_that_says_it_is_empty_gives_no_rows(show, page):
    driver = await show(page)
    await driver.act(Open(url="/?q=x"))
    assert await numbers(driver, next="Next") == []


@pytest.mark.parametrize(
    ("page", "code"),
    [
        ("<header>0 items</header><div>Order 1</div><div>Order 2</div>", Code.TARGET_NOT_FOUND),
        (f"<table>{HEAD}<tr><td colspan=2>Could not load the orders</table>", Code.CHECK_FAILED),
        ("<table aria-rowcount=50><tr><th>Number<th>Status<tr><td>1<td>Open</table>", Code.ACTION_FAILED),
    ],
)
async def test_a_redesign_an_error_or_a_part_is_not_taken_for_the_list(show, page, code):
    driver = await show(page)
    await driver.act(Open(url="/?q=x"))
    with fails(code):
        await numbers(driver)


PAGERS = {
    "absent": lambda page: f"<a href='?page={page + 1}'>Next</a>" * (page < 3),
    "disabled": lambda page: (
        f"<li class={'disabled' if page == 3 else 'on'}><a href='?page={page + 1}'>Next ›</a>"
    ),
    "stays a link": lambda page: f"<a href='?page={page + 1}'>Next</a>",
    "wraps round": lambda page: f"<a href='?page={page % 3 + 1}'>Next</a>",
    "only numbers": numbered,
}


@pytest.mark.parametrize("kind", PAGERS)
async def test_every_page_is_read_once_however_the_pager_ends(show, kind):
    assert await numbers(await show(paged(PAGERS[kind])), next="Next") == list(range(6))


async def test_5000_rows_on_50_pages_are_each_fetched_and_read_once(show, pages):
    driver = await show(paged(lambda page: numbered(page, 50), count=50, size=100))
    assert await numbers(driver, next={"css": ".paginator b + a"}) == list(range(5000))
    assert [path for path in pages.gets if "page" in path] == [f"/?page={n}" for n in range(2, 51)]


async def test_pages_of_identical_rows_are_kept_when_the_pager_counts_them(show):
    pager = lambda page: f"Page {page} of 3 <a href='?page={page + 1}'>Next</a>"  # noqa: E731
    assert await numbers(await show(paged(pager, rows=lambda page: [7, 7])), next="Next") == [7] * 6


@pytest.mark.parametrize(
    ("pager", "code", "words"),
    [
        (lambda page: "<a href='?page=2'>›</a>", Code.TARGET_NOT_FOUND, 'link "›"'),
        (lambda page: "Showing 1–2 of 6", Code.ACTION_FAILED, "1–2 of 6"),
        (lambda page: f"Page {page} of 3 <a href='?page=3'>Next</a>", Code.ACTION_FAILED, "Page 3 of 3"),
        (lambda page: "<a href='/missing'>Next</a>", Code.SITE_ERROR, "404"),
    ],
)
async def test_a_pager_that_is_missed_skips_or_breaks_fails_the_step(show, pager, code, words):
    with fails(code, words):
        await numbers(await show(paged(pager)), next="Next")


def fetching(draw):
    return f"""<button onclick=load()>Next</button>{table([])}<button onclick=load()>Next</button><script>
        let page = 0; const body = document.querySelector("tbody");
        async function load() {{
          const answer = await fetch(`/rows?delay=80&page=${{page + 1}}`);
          if (!answer.ok) return;
          const html = (await answer.json()).map((n) => `<tr><td>${{n}}<td>Open`).join("");
          if (html) {{ page++; {draw} }}
        }}
        load()</script>"""


def rows_api(failing=None):
    async def handler(request):
        page = int(request.query["page"])
        return web.json_response([page, page] if page <= 3 else [], status=500 if page == failing else 200)

    return handler


@pytest.mark.parametrize("draw", ["body.innerHTML = html", "body.insertAdjacentHTML('beforeend', html)"])
async def test_a_pager_that_fetches_or_appends_keeps_identical_rows_and_repeats_none(show, pages, draw):
    pages.routes["/rows"] = rows_api()
    assert await numbers(await show(fetching(draw)), next="Next") == [1, 1, 2, 2, 3, 3]


async def test_a_page_that_fails_to_come_is_not_taken_for_the_end(show, pages):
    pages.routes["/rows"] = rows_api(failing=3)
    with fails(Code.SITE_ERROR, "HTTP 500"):
        await numbers(await show(fetching("body.innerHTML = html")), next="Next")


async def test_more_rows_than_the_limit_are_refused(show, monkeypatch):
    monkeypatch.setattr("deskhand.browser.tables.read_table.MOST_ROWS", 5)
    with fails(Code.LIMIT_EXCEEDED, "more than 5 rows"):
        await numbers(await show(paged(numbered)), next="Next")


@pytest.mark.parametrize(
    "only", ["<a href=?p=1 aria-current=page>1</a>", "<b class=active><a href=?p=1>1</a></b>"]
)
async def test_a_pager_that_links_only_to_the_page_on_show_is_the_end(show, only):
    driver = await show(f"{table([1, 2])}<nav class=pagination><a>Previous</a> {only} <a>Next</a></nav>")
    assert await numbers(driver, next="Next") == [1, 2]


async def test_a_checkbox_or_a_nameless_tick_or_cross_reads_as_true_or_false(show):
    cells = {
        "<i class='fa fa-check text-success'></i>": "true",
        "<span><i class='bi bi-x-circle-fill'></i></span>": "false",
        "<svg><use href=#icon-check /></svg>": "true",
        "<i class='fa fa-money-check-dollar'></i>": "",
        "<a href=/delete><i class='fa fa-times'></i></a>": "",
        "<div title='Show it'><input type=checkbox checked></div>": "true",
        "<label title='Show it' for=a><i></i></label><input id=a type=checkbox hidden>": "false",
        "<label><b style='position: absolute; left: -9999px'>Show it</b><input type=checkbox>": "false",
        "<i title=Locked></i><div hidden><input type=checkbox></div>": "Locked",
    }
    rows = "".join(f"<tr><td>{number}<td>{cell}" for number, cell in enumerate(cells))
    style = "<style>i, svg {display: inline-block; width: 9px; height: 9px}</style>"
    driver = await show(f"{style}<table>{HEAD}{rows}</table>")
    assert [row["Status"] for row in await driver.act(read_table("Number", "Status"))] == [*cells.values()]


def icon_pager(page, count=3):
    def arrow(way, to):
        off = "" if 1 <= to <= count else "disabled"
        icon = f"<svg class='fa-{way}' width=9 height=9></svg>"
        return f"<li><a class='{off}' href='?page={to}'>{icon}</a>"

    middle = f"<li><input value={page}><li>of {count}"
    ends = arrow("angle-right", page + 1) + arrow("angle-double-right", count)
    return f"<ul id=pagination>{arrow('angle-left', page - 1)}{middle}{ends}</ul>"


async def test_a_nameless_arrow_in_a_pager_is_followed(show):
    assert await numbers(await show(paged(icon_pager)), next="Next") == list(range(6))


@pytest.mark.parametrize(
    ("pager", "words"),
    [
        ("<p>Showing 2 of 6", "it has 6 rows"),
        ("<p>2 of 1,200 results", "it has 1,200 rows"),
        ("<div><span><input value=1></span><span>of 3</span></div>", "page 1 of 3"),
        ("<div><select><option>1<option>2</select> / 2</div>", "page 1 of 2"),
    ],
)
async def test_one_page_is_not_taken_for_the_whole_where_the_page_counts_more(show, pager, words):
    driver = await show(table([1, 2]) + pager)
    with fails(Code.ACTION_FAILED, words):
        await numbers(driver, next="Next")
    with fails(Code.ACTION_FAILED, words, "`next`", "`limit`"):
        await numbers(driver)
    assert await numbers(driver, pages=1) == [1, 2]


async def test_counts_and_arrows_that_are_not_the_pagers_are_passed_over(show):
    driver = await show(f"""<p>Step 2 of 5<p>2 of 9 records selected</p>{table([1, 2])}<p>Showing 2 of 2
        <a href=/missing><svg class=arrow-right width=9 height=9></svg></a>""")
    assert await numbers(driver, next="Next") == [1, 2]


async def test_a_table_among_others_finds_its_pager_whose_twin_is_above_it(show, pages):
    def listing(name, pager):
        table = f"<div><table><tr><th>Alias<th>To<tr><td>{name}<td>Ada</table></div>"
        return f"{pager}{table}{pager}<div><table><tr><th>Box<th>Quota<tr><td>ada<td>1</table></div>"

    pages.routes["/second"] = listing("sales", "")
    driver = await show(listing("info", "<p><a href=/second>Onward</a></p>"))
    step = ReadTable(columns=("Alias",), store_as="rows", next=(Locator(name="Onward"),))
    assert await driver.act(step) == [{"Alias": "info"}, {"Alias": "sales"}]
