"""What a check counts after an action, and when the page objects to a write."""

import pytest
from aiohttp import web

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Check, Expect, Open, Sees, Within
from tests.support.pages import click, expect, fails, fill, perform, seen
from tests.support.sessions import seated

pytestmark = pytest.mark.integration

POST = "fetch('/save', {method: 'POST'})"
AT_ONCE = 0.01


async def look(driver, text, kind="expect", contains=False, **within):
    try:
        check = Check(kind=kind, text=text, contains=contains, within=Within(**within))
        await driver.check([check], None, patient=False)
    except DeskhandError as error:
        return error.error.details["look"]
    return "holds"


async def draw(driver, html):
    await driver.page.evaluate("html => document.body.innerHTML = html", html)


async def test_a_text_beside_a_negation_is_not_shown(show):
    driver = await show("Home")
    for html, text, verdict in [
        ("Not posted: the period is closed", "Posted", "fails"),
        ("<b>Not</b> yet <i>posted</i>", "Posted", "fails"),
        ("The order could not be saved.", "Saved", "fails"),
        ("Posted: no", "Posted", "fails"),
        ("<dl><dt>Paid:<dd>No</dl>", "Paid", "fails"),
        ("Rechnung wurde nicht gebucht", "gebucht", "fails"),
        ("La facture n’a pas été enregistrée", "enregistrée", "fails"),
        ("未支付", "支付", "fails"),
        ("No se ha guardado", "guardado", "cannot_tell"),
        ("None of the 3 invoices were posted", "posted", "cannot_tell"),
        ("0 rows updated", "updated", "cannot_tell"),
        ("Order 12 wasn’t found", "Order 12", "cannot_tell"),
        ("No results for “R-1”", "R-1", "cannot_tell"),
        ("Not posted", "Not posted", "holds"),
        ("<a href=/a>No shows</a> <a href=/b>Inbox</a> <b>0</b> <a href=/c>Log out</a>", "Log out", "holds"),
        ("No errors. Posted", "Posted", "holds"),
        ("Order No 12 posted", "Posted", "holds"),
        ("The customer “No Limits” was added", "was added", "holds"),
        ("<p>Not sent</p><p>Posted</p>", "Posted", "holds"),
        ("Not sent<br>Posted <button>Not now</button>", "Posted", "holds"),
        ("<span hidden>Not</span> posted", "Posted", "holds"),
    ]:
        await draw(driver, html)
        assert await look(driver, text) == verdict, html


async def test_a_negation_that_may_be_about_something_else_shows_no_absence(show):
    driver = await show("Do not pay R-1 again")
    assert await look(driver, "R-1", "expect_no") == "cannot_tell"
    with fails(Code.CHECK_FAILED, "beside a negation"):
        await driver.act(Sees(text="R-1", timeout=AT_ONCE))
    await draw(driver, "Status: Not paid")
    assert await driver.act(Sees(text="Paid")) is False


async def test_in_a_row_the_text_is_a_whole_cell_line_or_element(show):
    driver = await show("Home")
    for cell, whole, part in [
        ("✓ Paid <button>Undo</button>", "holds", "holds"),
        ("Card<br>Paid", "holds", "holds"),
        ("<span>Paid</span> on 2 May", "holds", "holds"),
        ("Partly paid", "fails", "holds"),
        ("Not <b>paid</b>", "fails", "fails"),
    ]:
        await draw(driver, f"<table><tr><th>Ref<th>Late<th>State<tr><td>1<td>No<td>{cell}</table>")
        verdicts = [
            await look(driver, "Paid", contains=contains, row={"Ref": "1"}) for contains in (False, True)
        ]
        assert verdicts == [whole, part], cell


async def test_an_old_banner_does_not_pass_though_nothing_was_sent(show):
    driver = await show("<h1>Orders</h1><p role=status>Saved</p><button>Send</button>")
    with fails(Code.CHECK_FAILED, "from before the action"):
        await perform(driver, click("Send", checks=seen("Saved"), timeout=0.3))
    await perform(driver, expect("Orders"))


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        (f"p.append('Approved'); {POST}.then(() => setTimeout(() => p.innerText = 'Open', 200))", False),
        (
            f"p.append('Approved'); {POST}.then(() => fetch('/?delay=200')).then(() => p.innerText = '')",
            False,
        ),
        (f"p.append('Approved'); {POST}.then(() => setTimeout(() => {{}}, 200))", True),
        (f"{POST}.then(() => {{ t.append('Approved'); setTimeout(() => t.remove(), 900) }})", True),
        (f"{POST}.then(() => {{ p.append('Approved'); setTimeout(() => location = '/?next', 700) }})", True),
    ],
)
async def test_a_text_must_outlast_the_answer_to_the_write(gated, script, passes):
    driver = await gated(f'<p id=p></p><p id=t role=status></p><button onclick="{script}">Go</button>')
    await driver.act(click("Go"))
    assert (await look(driver, "Approved") == "holds") == passes


async def test_a_text_that_is_put_back_after_the_answer_is_not_gone(gated):
    script = f"p.hidden = true; {POST}.then(() => setTimeout(() => p.hidden = false, 1600))"
    driver = await gated(f'<p id=p>Order 1</p><button onclick="{script}">Delete</button>')
    await driver.act(click("Delete"))
    assert await look(driver, "Order 1", "expect_no") == "fails"


@pytest.fixture
async def seat(gated_chromium, pages):
    async with seated(gated_chromium, pages) as seat:
        yield seat


async def objection(seat, *steps):
    """The last note on an answer, after the steps and the closing drain."""
    session = seat.session
    session.answers.clear()
    for step in steps:
        await seat.attempt(lambda step=step: session.perform(step))
    await seat.attempt(lambda: session.perform(Expect(), drain=True))
    assert {answer.state for answer in session.answers} == {"answered"}
    return session.answers[-1].note


def saying(html, after=0):
    show = f"setTimeout(() => out.innerHTML = `{html}`, {after})"
    return f'<div id=out></div><button onclick="{POST}.then(() => {show})">Save</button>'


async def test_a_new_error_on_the_page_is_an_objection(seat):
    for html, words in [
        ("<p role=alert>The period is closed</p>", "The period is closed"),
        ("<div class='alert alert-danger'>Saldo insuficiente</div>", "Saldo insuficiente"),
        ("<ul class=errorlist><li>Too high</ul>", "Too high"),
        ("<div class=toast>Could not save</div>", "Could not save"),
        ("<div role=alert class='alert alert-success'>Kaikki kunnossa</div>", None),
        ("<p role=alert>Order 12 was updated</p>", None),
        ("<span class='badge bg-danger'>Failed</span><p class=text-danger>Overdue</p>", None),
        ("<p class=error hidden>Too high</p>", None),
    ]:
        await seat.show(saying(html))
        assert await objection(seat, click("Save")) == (words and f"The site says: {words}"), html


async def test_an_error_that_the_page_draws_before_it_sends_the_write_is_no_objection(seat):
    hint = "out.innerHTML = '<p class=error>Add a description</p>'"
    await seat.show(f'<div id=out></div><button onclick="{hint}; {POST}">Save</button>')
    assert await objection(seat, click("Save")) is None


async def test_an_alert_that_a_check_expects_is_no_objection(seat):
    await seat.show(saying("<p role=alert>Ticket closed</p>"))
    assert await objection(seat, click("Save"), expect("closed")) is None


async def test_an_error_that_comes_late_or_beside_a_passing_check_is_reported(seat):
    error = "<p class=error>Too high</p>"
    await seat.show(saying(error, after=300))
    assert "Too high" in await objection(seat, click("Save"))
    await seat.show(saying(f"<p>Saved</p>{error}"))
    assert "Too high" in await objection(seat, click("Save", checks=seen("Saved")))


async def test_a_check_stops_waiting_once_the_site_has_objected(seat, pages):
    async def refuse(request):
        response = web.json_response({"status": "failed"})
        response.enable_chunked_encoding()
        return response

    await seat.show(saying("<p class=error>Too high</p>", after=200))
    with fails(Code.CHECK_FAILED, "Too high"):
        await objection(seat, click("Save"), expect("Saved", timeout=3600))
    assert "Too high" in seat.session.answers[-1].note
    pages.routes["/save"] = refuse
    await seat.show(saying(""))
    with fails(Code.CHECK_FAILED):
        await objection(seat, click("Save", checks=seen("Saved"), timeout=3600))
    assert "failed" in seat.session.answers[-1].note


async def test_only_what_is_new_on_the_next_page_is_an_objection(seat, pages):
    async def redirect(_):
        raise web.HTTPSeeOther("/next")

    standing = "<p class=error>Your card has expired</p>"
    pages.routes["/save"] = redirect
    for page, words in [
        (standing, None),
        ("<p role=alert class='alert alert-warning'>Your address is not verified</p>", None),
        (f"{standing}<p class=error>Over the limit</p>", "Over the limit"),
    ]:
        pages.routes["/next"] = page
        await seat.show(f"{standing}<form method=post action=/save><button>Save</button></form>")
        assert await objection(seat, click("Save")) == (words and f"The site says: {words}"), page


async def test_what_a_later_input_or_page_complains_of_is_not_about_the_write(seat, pages):
    pages.routes["/other"] = "<p class=error>The printer is offline</p>"
    field = "<div><input title=Note oninput='e.hidden = false'><p id=e class=error hidden>Too short</p></div>"
    await seat.show(saying("Saved") + field)
    assert await objection(seat, click("Save"), fill("Note", "x"), Open(url="/other")) is None


async def test_a_refusal_in_a_passing_toast_is_read_while_it_shows(gated_chromium, pages):
    async with seated(gated_chromium, pages, rejected_when=["is taken"]) as seat:
        page = await seat.show(saying("That number is taken", after=100))
        await page.evaluate("onclick = () => { setTimeout(() => out.remove(), 3000) }; 0")
        with fails(Code.WRITE_REJECTED, "That number is taken"):
            await objection(seat, click("Save", checks=seen("Saved")))
        assert seat.session.answers[-1].state == "rejected"
