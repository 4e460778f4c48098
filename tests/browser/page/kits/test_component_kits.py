# ruff: noqa: E501
"""What component kits draw and do: lists inside labels, icon words, ripples, toasts and sockets."""

import asyncio

import pytest
from aiohttp import web

from deskhand.core.errors import Code
from tests.browser.page.tables.test_tables import numbers, paged, table
from tests.support.pages import click, fails, fill, perform, read, seen, select

pytestmark = pytest.mark.integration


async def test_a_list_whose_field_is_a_speck_is_opened_by_its_label(show):
    driver = await show("""<label style="display:block;width:200px" onclick="menu.hidden = false">
        <div style="pointer-events:none">Status</div><span id=shown>open</span>
        <input id=field role=combobox aria-label=Status readonly value=open
          style="position:absolute;width:1px;height:1px;padding:0;border:0;opacity:0"></label>
        <div id=menu hidden onclick="field.value = shown.textContent = event.target.textContent; this.hidden = true">
        <div role=option>open</div><div role=option>shipped</div></div>""")
    assert await perform(driver, select("Status", "shipped"), read("Status")) == "shipped"


async def test_a_list_is_named_by_the_choice_that_begins_its_line(show):
    line = "<div><input type=radio name=do id={0}><label for={0}>{0} as</label> <select name={0}><option>-<option>Late</select></div>"
    driver = await show(
        f"<form method=post>{line.format('Ship')}{line.format('Pay')}<button>Go</button></form>"
    )
    await perform(driver, select("Pay as", "Late"), click("Go"))
    assert driver.writes.posts == [{"Ship": "-", "Pay": "Late"}]


async def test_a_heading_reads_its_cell_only_in_a_table_of_one_row(show):
    assert await perform(await show(table([12])), read("Number")) == "12"
    with fails(Code.TARGET_NOT_FOUND):
        await perform(await show(table([12, 13])), read("Number"))


@pytest.mark.parametrize("named", ["aria-label='Go to next page'>", "class=pager>"])
async def test_an_arrow_drawn_by_an_icon_font_is_next(show, named):
    def pager(page):
        icon = "<i style='font-family:Material Icons'>chevron_right</i>"
        return f"<button {'disabled' * (page == 3)} onclick=\"location = '?page={page + 1}'\" {named}{icon}</button>"

    assert await numbers(await show(paged(pager)), next="Next") == list(range(6))


async def test_a_rippling_button_that_is_redrawn_under_the_press_is_clicked_again(show, pages):
    driver = await show("""<div id=box></div><script>
        function draw(again) {
          box.innerHTML = "<button>Delete</button>";
          box.firstChild.addEventListener("click", () => fetch("/delete", {method: "POST"}));
          box.firstChild.addEventListener("pointerdown", () => again && draw(false));
        }
        draw(true)</script>""")
    await perform(driver, click("Delete"))
    assert len(pages.posts) == 1


async def test_a_stopped_click_is_made_again_although_the_page_wrote_meanwhile(show, pages):
    driver = await show("""<div id=box><button onpointerover="redraw()">Delete</button></div><script>
        function redraw() {
          box.innerHTML = "<button onclick=\\"box.append('Deleted')\\">Delete</button>";
          fetch("/seen", {method: "POST"});
        }</script>""")
    await perform(driver, click("Delete", checks=seen("Deleted")))


async def test_a_rejection_quotes_the_error_beside_its_field(show):
    driver = await show("""<p class=alert id=top1></p><div><label>Code <input id=code></label><span class=error-block id=why></span></div>
        <button onclick="code.className = 'is-invalid'; top1.append('Oops'); why.append('It exists')">Save</button>""")
    await perform(driver, fill("Code", "A"), click("Save"))
    assert await driver.rejection() == 'textbox "Code": It exists'


async def test_nothing_is_typed_before_a_sockets_greeting_is_answered(gated, pages):
    async def serve(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str("0{}")
        await socket.receive()
        await asyncio.sleep(int(request.query["lag"]) / 1000)
        await socket.send_str("40{}")
        await socket.receive()
        return socket

    pages.routes["/live"] = serve
    driver = await gated("""<input id=field aria-label=Number><script>
        const socket = new WebSocket(`ws://${location.host}/live?EIO=4&lag=400`);
        socket.onmessage = ({data}) => data == "0{}" ? socket.send("40") : setTimeout(() => (field.value = "", field.after("Joined")), 50);
        </script>""")
    assert await perform(driver, fill("Number", "5002", checks=seen("Joined")), read("Number")) == "5002"
