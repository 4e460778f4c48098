# ruff: noqa: E501
import asyncio
import socket
from contextlib import nullcontext

import pytest
from aiohttp import web

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Proof
from deskhand.playbooks.site import Login
from deskhand.playbooks.steps import Open, Sees
from deskhand.runs.planned_job import steps_of
from tests.support.pages import click, expect, fails, fill, perform, seen, select

pytestmark = pytest.mark.integration

POST = "fetch('/save', {method: 'POST'})"
ROWS = """<table><tr><th>Number<th>Status<tr><td>1<td>Open<tr><td>2<td>Cancelled
    <tr><td>3<td>Cancelled<tr><td>3<td>Open</table>"""


async def holds(driver, text, kind="expect", **within):
    try:
        await driver.check(seen(text, kind, **within), None, patient=False)
    except DeskhandError as error:
        assert error.code == Code.CHECK_FAILED
        return False
    return True


async def test_only_visible_whole_words_count(show):
    driver = await show("""<p>Unpaid: <b>112</b>.50 or 1,012</p><p>Order  <i>SENT</i>.</p><p hidden>Gone</p>
        <p style="opacity:0">Faded</p><select><option>Open<option>Closed</select><details>Folded</details>""")
    for text in ("unpaid", "112.50", "Order sent", "Open"):
        assert await holds(driver, text), text
    for text in ("Paid", "12.5", "112", "012", "Gone", "Faded", "Closed", "Folded"):
        assert not await holds(driver, text), text


async def test_what_we_entered_proves_nothing(show, pages):
    pages.routes["/again"] = "<input value=Refunded>"
    driver = await show("""<form action=/again method=post><input title=A><div contenteditable title=B>x</div>
        <select title=C><option>Open<option>Refunded</select><button>Go</button></form>""")
    await perform(driver, fill("A", "Refunded"), fill("B", "Refunded"), select("C", "Refunded"))
    assert not await holds(driver, "Refunded")
    await driver.act(click("Go"))
    assert not await holds(driver, "Refunded")
    for query in ("q=Refunded", "filters=(name:'Refunded')", 'f={"name":"Refunded"}', "f=(a:Refunded,b:1)"):
        await driver.act(Open(url=f"/again?{query}"))
        assert not await holds(driver, "Refunded")
    await driver.act(Open(url="/again?next=/Refunded/list"))
    assert await holds(driver, "Refunded")


async def test_an_agents_amount_may_show_in_another_format(show):
    driver = await show("""<table><tr><th>Id<th>Sum<tr><td>a<td>1:45<tr><td>b<td>1,75 €<tr><td>c<td>17.5
        <tr><td>d<td>11.75<tr><td>e<td>1,750</table>""")
    for deeds, expected in ((set(), "ab"), ({"refund"}, "b")):
        for row in "abcde":
            checks = steps_of(Proof(url="/", row={"Id": row}, expect=("1.75",)), deeds)[1].checks
            with nullcontext() if row in expected else pytest.raises(DeskhandError):
                await driver.check(checks, None, patient=False)


async def test_a_check_in_a_row_needs_that_one_row(show):
    driver = await show(ROWS)
    for kind, expected in ("expect", [False, True, False, False]), ("expect_no", [True, False, False, False]):
        assert [await holds(driver, "Cancelled", kind, row={"Number": n}) for n in "1234"] == expected


async def test_the_banner_from_before_a_write_does_not_pass(show):
    driver = await show(f'<h1>Orders</h1><p class=toast>Saved</p><button onclick="{POST}">Save</button>')
    await driver.act(click("Save"))
    assert not await holds(driver, "Saved")
    assert not await holds(driver, "Orders")
    with fails(Code.CHECK_FAILED, "from before the action"):
        await perform(driver, expect("Saved"))
    await perform(driver, expect("Orders"))


@pytest.mark.parametrize(
    ("before", "after"),
    [("", "m.innerHTML = 'Saved'"), ("m.hidden = true", "m.hidden = false"), ("", "location.reload()")],
)
async def test_the_same_banner_shown_again_passes(show, pages, before, after):
    driver = await show(
        f'<p id=m role=status>Saved</p><button onclick="{before}; {POST}.then(() => {{{after}}})">Save</button>'
    )
    await perform(driver, click("Save", checks=seen("Saved")))
    assert pages.released == 1


async def test_an_old_banner_does_not_pass_while_a_debounced_write_is_to_come(show):
    driver = await show(f'<p>Saved</p><button onclick="setTimeout(() => {POST}, 400)">Save</button>')
    with fails(Code.CHECK_FAILED, "from before the action"):
        await perform(driver, click("Save", checks=seen("Saved")))


@pytest.mark.parametrize("later", ["fetch('/?delay=700').then(add)", "setTimeout(add, 700)"])
async def test_absence_is_judged_only_once_the_data_has_loaded(show, later):
    driver = await show(f"<body><script>const add = () => document.body.append('Overdue'); {later}</script>")
    assert not await holds(driver, "Overdue", "expect_no")
    driver.forget_opened_page()
    assert await perform(driver, Open(url="/"), Sees(text="Overdue")) is True
    assert await driver.act(Sees(text="Paid")) is False


async def test_a_page_that_polls_and_ticks_for_ever_still_counts_as_loaded(show):
    driver = await show("""<p id=p></p><button>Go</button><script>setInterval(() => fetch('/?delay=300'), 100);
        (function tick() { p.textContent = Date.now(); setTimeout(tick, 100) })();
        (async () => { for (;;) { await fetch('/?delay=20'); await new Promise(r => setTimeout(r, 100)) } })()</script>""")
    await driver.act(click("Go"))
    await driver.settle()
    assert await holds(driver, "Error", "expect_no")


async def test_settle_waits_for_a_debounced_save(show, pages):
    driver = await show(f'<input title=Note oninput="setTimeout(() => {POST}, 800)">')
    await driver.act(fill("Note", "x"))
    await driver.settle()
    assert pages.released == 1


async def test_settle_waits_for_a_save_that_awaits_the_validation_of_an_earlier_input(show, pages):
    driver = await show(f"""<input title=Name oninput="window.valid = new Promise((ok) => setTimeout(ok, 1500))">
        <button onclick="valid.then(() => {POST})">Create</button>""")
    await perform(driver, fill("Name", "x"), click("Create"))
    await driver.settle()
    assert pages.released == 1


async def test_a_failed_check_quotes_the_pages_alert(show):
    driver = await show("<p role=alert>Card declined</p>")
    with fails(Code.CHECK_FAILED, 'Expected "Paid"', '"Card declined"'):
        await perform(driver, expect("Paid"))


async def test_a_rejection_is_only_what_the_site_newly_says(show, pages):
    pages.routes["/no"] = "<p>Please correct the error below.</p>"
    driver = await show(
        f"""<p>Please correct the error</p><button onclick="{POST}">Ping</button>
        <form method=post action=/no><button>Save</button></form>""",
        rejected_when=["Please correct the error"],
    )
    await driver.act(click("Ping"))
    assert await driver.rejection() is None
    await driver.act(click("Save"))
    assert await driver.rejection() == "Please correct the error below."


@pytest.mark.parametrize(("kept", "words"), [("999", 'textbox "Amount": Too much'), ("", None)])
async def test_an_invalid_field_is_a_rejection_only_while_it_holds_what_was_sent(show, pages, kept, words):
    pages.routes["/no"] = (
        f"<input name=a title=Amount value='{kept}' aria-invalid=true aria-describedby=e><p id=e>Too much"
    )
    driver = await show(
        "<form method=post action=/no><input name=a title=Amount><button>Save</button></form>"
    )
    await perform(driver, fill("Amount", "999"), click("Save"))
    assert await driver.rejection() == words


async def test_a_rejection_quotes_the_fields_error_and_not_its_help_text(show, pages):
    pages.routes["/no"] = """<div><input name=a title=Seats value=999 aria-invalid=true aria-describedby=h>
      <p class=invalid-feedback>Too many</p><small id=h>How many fit?</small></div>"""
    driver = await show("<form method=post action=/no><input name=a title=Seats><button>Save</button></form>")
    await perform(driver, fill("Seats", "999"), click("Save"))
    assert await driver.rejection() == 'textbox "Seats": Too many'


async def test_a_password_field_means_signed_out_unless_the_site_says_otherwise(show, pages):
    pages.routes |= {"/account": "<input type=password> Log out", "/home": "<input type=password hidden>"}
    driver = await show("<input type=password>", login=Login(signed_in_when="Log out"))
    assert await driver.shows_login()
    for path in ("/account", "/home"):
        await driver.act(Open(url=path))
        assert not await driver.shows_login()


async def test_open_says_why_a_page_did_not_load_and_can_then_open_another(show, pages):
    async def broken(_):
        return web.Response(status=503, text="Down")

    pages.routes["/broken"] = broken
    driver = await show("Home")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        with fails(Code.SITE_UNREACHABLE, "REFUSED") as caught:
            await driver.act(Open(url=url))
    assert caught.value.error.details["url"] == url
    for step, code, words in [
        (Open(url="/broken"), Code.SITE_ERROR, "503"),
        (Open(url="/missing"), Code.SITE_ERROR, "404"),
        (Open(url="/?delay=60000", timeout=0.2), Code.SITE_UNREACHABLE, "no answer"),
        (Open(url="javascript:alert(1)"), Code.ORIGIN_BLOCKED, "http"),
    ]:
        with fails(code, words):
            await driver.act(step)
    await perform(driver, Open(url="/"), expect("Home"), expect("/", "expect_url"))


async def test_open_loads_again_after_an_input_or_forget(show, pages):
    driver = await show("<button>Go</button>")
    driver.forget_opened_page()
    await perform(driver, Open(url="/"), click("Go"), Open(url="/"), Open(url="/#part"))
    assert pages.gets.count("/") == 4


async def test_aside_leaves_the_page_as_it_was(show, pages):
    pages.routes["/list"] = "List"
    driver = await show("<input title=Note>")
    await driver.act(fill("Note", "draft"))
    async with driver.scratch_tab():
        await perform(driver, Open(url="/list"), expect("List"))
    assert (len(driver.pages), await driver.page.input_value("input")) == (1, "draft")


async def test_a_closed_page_is_a_lost_browser_even_during_a_wait(show):
    driver = await show("Home")
    waiting = asyncio.create_task(driver.check(seen("Never"), 60))
    await driver.page.close()
    with fails(Code.BROWSER_LOST):
        await waiting
    with fails(Code.BROWSER_LOST):
        await driver.act(click("Go"))


async def test_absence_is_not_judged_before_a_slow_frame_has_come(show, pages):
    pages.routes["/report"] = "Overdue"
    driver = await show("Report <iframe src='/report?delay=900'></iframe>")
    assert not await holds(driver, "Overdue", "expect_no")
