# ruff: noqa: E501
"""A look holds, fails or cannot tell, and only a page that can tell shows an absence."""

import pytest
from aiohttp import web

from deskhand.browser.checks.looks import leads_to
from deskhand.browser.checks.page_errors import with_page_error
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Open, ReadTable, Sees, Within
from tests.support.pages import click, expect, fails, perform, read, seen

pytestmark = pytest.mark.integration

HEAD = "<tr><th>Ref<th>State"
LIST = f"<table>{HEAD}<tr><td>R-2<td>Open</table>"
TOTALS = "<table><tr><th>Month<th>Sum<tr><td>May<td>12</table>"
ROW = {"Ref": "R-1"}
AT_ONCE = 0.01


def answer(text, status=200, **headers):
    async def handle(_):
        return web.Response(text=text, status=status, content_type="text/html", headers=headers)

    return handle


async def visit(driver, pages, page, path="/list"):
    pages.routes[path.partition("?")[0]] = f"<meta charset=utf-8>{page}" if isinstance(page, str) else page
    driver.forget_opened_page()
    await driver.act(Open(url=path))


async def look(driver, text, kind="expect", **within):
    try:
        await driver.check(seen(text, kind, **within), None, patient=False)
    except DeskhandError as error:
        assert error.code == Code.CHECK_FAILED
        return error.error.details["look"]
    return "holds"


async def test_a_missing_row_is_absent_only_from_a_list(show, pages):
    driver = await show("Home")
    for page, verdict in [
        (LIST, "fails"),
        (f"<table>{HEAD}</table>", "fails"),
        ("<p class=paginator>0 refunds</p>", "fails"),
        ("<h1>Bestellungen</h1><p>0 Bestellungen</p>", "fails"),
        ("<h1>Commandes</h1><p>Aucun résultat</p>", "fails"),
        ("<p>共 0 条</p>", "fails"),
        ("<div class=empty-state>Ei tilauksia</div>", "fails"),
        (f"{TOTALS}<p>No refunds found</p>", "fails"),
        ("<h1>Refunds</h1><p>You have no refunds yet.</p>", "fails"),
        ("<p>No access</p>", "cannot_tell"),
        ("<article><p>Refund R-1</p><p>No attachments</p><p>0 tags</p></article>", "cannot_tell"),
        (f"{TOTALS}<h1>Refunds</h1>", "cannot_tell"),
        ("<table><tr><th>Who<th>Role<tr><td>Ada<td>Owner</table><p>Add your first refund</p>", "cannot_tell"),
        (f"<aside>{TOTALS}</aside><h1>Refunds</h1>", "cannot_tell"),
        ("<h1>Down for maintenance</h1><p>0 jobs running</p>", "cannot_tell"),
        ("<h1>Palaamme pian</h1>", "cannot_tell"),
        ("<header>0 items</header><h1>Welcome</h1>", "cannot_tell"),
        ("<div><p>R-1</p><p>Paid</p></div><p>No notes yet</p>", "cannot_tell"),
        (f"<table>{HEAD}<tr><td colspan=2>Could not load the refunds</table>", "cannot_tell"),
        ("", "cannot_tell"),
        (answer(LIST, 403), "cannot_tell"),
        ("<table><tr><th>Number<th>State<tr><td>R-2<td>Open</table>", "broken"),
        ("<table><tr><th>Number<th>State<tr><td colspan=2>No results</table>", "broken"),
        ("<table><tr><th>Number<th>State<tr><td>R-1<td>Paid</table><p>No notes yet</p>", "broken"),
    ]:
        await visit(driver, pages, page)
        assert await look(driver, "Paid", row=ROW) == verdict, page


async def test_a_broken_look_names_the_columns(show):
    driver = await show(LIST)
    row = {"Number": "R-1"}
    for step in (
        expect("Paid", row=row, timeout=AT_ONCE),
        Sees(text="Paid", within=Within(row=row), timeout=AT_ONCE),
        read("State", row=row, timeout=AT_ONCE),
    ):
        with pytest.raises(DeskhandError, match=r'column "Number".*"Ref", "State"') as caught:
            await perform(driver, step)
        assert caught.value.error.details["look"] == "broken"


async def test_an_error_page_shows_no_absence_and_says_when_to_look_again(show, pages):
    driver = await show("Home")
    with pytest.raises(DeskhandError, match="HTTP 429"):
        await visit(driver, pages, answer("<h1>Slow down</h1>", 429, **{"Retry-After": "7"}))
    for step in (
        Sees(text="R-1", timeout=AT_ONCE),
        expect("R-1", "expect_no", timeout=AT_ONCE),
        expect("/other", "expect_url", timeout=AT_ONCE),
        click("Pay", timeout=AT_ONCE),
    ):
        with pytest.raises(DeskhandError, match="HTTP 429") as caught:
            await perform(driver, step)
        assert caught.value.error.details.items() >= {"look": "cannot_tell", "retry_after": 7}.items()


@pytest.mark.parametrize(
    "load", ["fetch('/rows')", "x = new XMLHttpRequest(); x.open('GET', '/rows'); x.send()"]
)
async def test_a_list_whose_data_failed_to_come_is_not_empty(show, pages, load):
    pages.routes["/rows"] = answer("", 503, **{"Retry-After": "2"})
    driver = await show(
        f'<table>{HEAD}<tr><td colspan=2>No data</table><button onclick="{load}">Again</button><script>{load}</script>'
    )
    assert await look(driver, "Paid", row=ROW) == "cannot_tell"
    assert await look(driver, "No data") == "cannot_tell"
    rows = ReadTable(columns=("Ref",), store_as="rows", timeout=AT_ONCE)
    for step in (rows, Sees(text="R-1", timeout=AT_ONCE)):
        with fails(Code.CHECK_FAILED, "/rows", "HTTP 503") as caught:
            await driver.act(step)
        assert caught.value.error.details.items() >= {"look": "cannot_tell", "retry_after": 2}.items()
    pages.routes["/rows"] = "[]"
    await driver.act(click("Again"))
    assert await look(driver, "Paid", row=ROW) == "fails"
    assert await driver.act(Sees(text="R-1")) is False


async def test_a_list_whose_data_was_an_error_under_http_200_is_not_empty(show, pages):
    driver = await show("Home")
    page = f"<table>{HEAD}</table><script>fetch('/rows').then(r => r.json()).catch(() => [])</script>"
    for body, verdict in [
        ("<h1>Back soon</h1>", "cannot_tell"),
        ('{"errors": ["busy"]}', "cannot_tell"),
        ("[]", "fails"),
    ]:
        pages.routes["/rows"] = answer(body)
        await visit(driver, pages, page)
        assert await look(driver, "Paid", row=ROW) == verdict, body


async def test_a_failed_request_casts_no_doubt_on_rows_that_came_with_the_document(show):
    driver = await show(f"{LIST}<script>fetch('/notifications')</script>")
    assert await look(driver, "Paid", row=ROW) == "fails"


async def test_only_a_dialog_in_sight_shows_what_it_lacks(show, pages):
    backdrop = "<div style='position:fixed;inset:0;z-index:1;background:#000'></div>"
    box = "style='position:absolute;top:200px;left:100px;z-index:2'><p>Too late</p><button>OK</button></div>"
    driver = await show("Home")
    for page, verdicts in [
        (f"<p>List</p><div role=dialog {box}{backdrop}", ["fails", "holds"]),
        (f"<p>List</p><div {box}{backdrop}", ["fails", "holds"]),
        (f"<p>List</p>{backdrop}", ["cannot_tell", "cannot_tell"]),
        ("<p>List</p>", ["cannot_tell", "cannot_tell"]),
    ]:
        await visit(driver, pages, page)
        assert [
            await look(driver, text, "expect_no", dialog=True) for text in ("Too late", "List")
        ] == verdicts
    with fails(Code.CHECK_FAILED, "No dialog is open"):
        await driver.act(Sees(text="Too late", within=Within(dialog=True), timeout=AT_ONCE))


async def test_a_page_that_an_open_was_sent_to_instead_shows_no_absence(show, pages):
    pages.routes |= {"/home": LIST, "/en/paid/": LIST}
    driver = await show("Home")
    await visit(driver, pages, answer("", 302, Location="/home"), "/paid")
    assert await look(driver, "R-1", "expect_no") == "cannot_tell"
    await visit(driver, pages, answer("", 302, Location="/en/paid/"), "/paid")
    assert await look(driver, "R-1", "expect_no") == "holds"


@pytest.mark.parametrize(
    ("asked", "landed", "kept"),
    [
        ("/", "/dashboard", True),
        ("/orders/index.php", "/orders/", True),
        ("/orders?q=a+b", "/orders/?q=a%20b&page=1", True),
        ("/orders?state=paid", "/orders?e=1", False),
        ("/orders", "/login?next=/orders", False),
        ("/orders/12", "/orders", False),
        ("/#/orders", "/#/login", False),
    ],
)
def test_a_redirect_must_keep_what_the_address_named(asked, landed, kept):
    assert leads_to(f"http://a{asked}", f"http://a{landed}", with_query=True) == kept


async def test_a_post_that_got_no_answer_may_need_a_reads_rule(show):
    driver = await show("""<p>Runs</p><script>
        fetch("/search", {method: "POST", signal: AbortSignal.timeout(0)}).catch(() => {})</script>""")
    with pytest.raises(DeskhandError, match=r"only reads, list it under requests\.reads"):
        await driver.check(seen("trial", "expect_no"), None, patient=False)


async def test_a_row_is_gone_although_a_longer_name_stays_and_only_if_the_list_can_tell(show):
    gone = expect("R-1", "expect_no", AT_ONCE, row=ROW)
    driver = await show(f"<table>{HEAD}<tr><td>R-1 copy<td>Open</table>")
    await perform(driver, gone)
    with fails(Code.CHECK_FAILED, 'part of the cell "R-1 copy"', "add in_row"):
        await perform(driver, expect("R-1", "expect_no", AT_ONCE))
    with fails(Code.CHECK_FAILED, "No row has"):
        await perform(driver, expect("Open", "expect_no", AT_ONCE, row=ROW))
    for page in (f"<table>{HEAD}<tr><td>R-1<td>Open</table>", TOTALS, "<h1>Orders</h1>"):
        with fails(Code.CHECK_FAILED):
            await perform(await show(page), gone)


async def test_a_missing_record_that_the_address_names_is_not_called_noise(show, pages):
    pages.routes["/api/projects/999"] = pages.routes["/api/tips"] = answer("", 404)
    driver = await show("Home")
    for request, advice in [("/api/projects/999", 'no record "999"'), ("/api/tips", "requests.noise")]:
        await visit(driver, pages, f"Hooks<script>fetch('{request}')</script>", "/projects/999/hooks")
        with fails(Code.CHECK_FAILED, advice):
            await driver.check(seen("Gone", "expect_no"), None, patient=False)


async def test_a_part_of_a_word_in_a_script_with_no_spaces_is_neither_present_nor_absent(show):
    driver = await show("<meta charset=utf-8><p>佐藤太郎</p><p>設定を保存しました</p><p>数据保存成功</p>")
    await perform(driver, *map(expect, ("佐藤太郎", "保存しました", "保存成功")), expect("鈴木", "expect_no"))
    for text, kind in (("佐藤太", "expect"), ("藤太郎", "expect"), ("佐藤太", "expect_no")):
        with fails(Code.CHECK_FAILED, "inside a longer word"):
            await perform(driver, expect(text, kind, AT_ONCE))


async def test_a_row_that_is_missing_from_one_page_of_several_is_not_absent(show, pages):
    driver = await show("Home")
    for pager, verdict in [
        ("<a href='?page=2'>Next</a>", "cannot_tell"),
        ("<p>Page 1 of 3</p>", "cannot_tell"),
        ("<p>Page 3 of 3</p>", "cannot_tell"),
        ("<p>Page 1 of 1</p><button disabled>Next</button>", "fails"),
    ]:
        await visit(driver, pages, LIST + pager)
        assert await look(driver, "R-1", row=ROW) == verdict, pager
        assert await look(driver, "R-1", "expect_no", row=ROW) == verdict.replace("fails", "holds"), pager
        assert await look(driver, "Paid", row={"Ref": "R-2", "State": "Paid"}) == "fails", pager


async def test_a_table_with_only_a_title_is_neither_empty_nor_the_playbooks_fault(show):
    driver = await show("<table><thead><tr><th colspan=9>Refunds</thead></table>")
    assert await look(driver, "R-1", row=ROW) == "cannot_tell"
    with fails(Code.TARGET_NOT_FOUND, "does not say that it is empty"):
        await driver.act(ReadTable(columns=("Ref",), store_as="rows", timeout=AT_ONCE))


async def test_a_title_is_not_listed_as_a_column(show):
    driver = await show(f"<table><tr><th colspan=4>Refunds{HEAD}<th><tr><td>R-2<td>Open<td></table>")
    with fails(Code.TARGET_NOT_FOUND, 'The columns are "Ref", "State".'):
        await driver.act(ReadTable(columns=("Sum",), store_as="rows", timeout=AT_ONCE))


async def test_of_rows_that_differ_only_in_case_the_exact_one_is_taken(show):
    driver = await show(f"<table>{HEAD}<tr><td>bob<td>Paid<tr><td>Bob<td>Open</table>")
    assert await look(driver, "Open", row={"Ref": "Bob"}) == "holds"
    assert await look(driver, "Paid", row={"Ref": "bob"}) == "holds"
    assert await look(driver, "Paid", row={"Ref": "Bob", "State": "Paid"}) == "fails"
    assert await look(driver, "Bob", "expect_no", row={"Ref": "Bob", "State": "Paid"}) == "fails"


async def test_a_failed_check_quotes_the_note_of_an_invalid_field(show):
    driver = await show("<input aria-invalid=true aria-describedby=note><p id=note>Must be 0 or greater</p>")
    with fails(Code.CHECK_FAILED, "Must be 0 or greater"):
        await perform(driver, expect("Saved", "expect", AT_ONCE))


async def test_a_refused_request_for_the_pages_data_is_named_as_the_cause(show, pages):
    pages.routes |= {"/api/work_pools/etl": answer("", 404), "/api/runs": answer("", 422)}
    driver = await show("Home")
    for request, advice in [("/api/work_pools/etl", 'no record "etl"'), ("/api/runs", "Check the values")]:
        await visit(driver, pages, f"Queues<script>fetch('{request}')</script>", "/work-pool/etl")
        with fails(Code.CHECK_FAILED, advice):
            await driver.check(seen("Gone", "expect_no"), None, patient=False)
        with fails(Code.TARGET_NOT_FOUND, advice):
            await driver.act(ReadTable(columns=("Ref",), store_as="rows", timeout=AT_ONCE))


async def test_the_text_under_a_heading_that_reports_a_failure_is_quoted(show):
    driver = await show("<div><h2>Something went wrong</h2><p>Invalid limit</p></div>")
    error = await with_page_error(driver, DeskhandError(Code.TARGET_NOT_FOUND, "No table."))
    assert "Something went wrong Invalid limit" in str(error)


async def test_a_check_that_a_row_is_gone_cannot_work_on_one_page_of_several(show, pages):
    table = f"<table>{HEAD}<tr><td>R-1<td>Open<tr><td>R-2<td>Open</table>"
    driver = await show(f"{table}<p class=pagination><b>1</b> <a href=?page=2>2</a></p>")
    assert await look(driver, "R-1", "expect_no", row={"Ref": "R-1"}) == "broken"
    assert await look(driver, "Open", "expect_no", row={"Ref": "R-1"}) == "fails"
    await visit(driver, pages, table, "/one")
    assert await look(driver, "R-1", "expect_no", row={"Ref": "R-1"}) == "fails"
