# ruff: noqa: E501
import asyncio

import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.playbooks.site import Dismissal
from deskhand.playbooks.steps import Drag, Hover, Open, Press, Scroll
from tests.support.pages import click, expect, fails, fill, perform, seen, target, tick

pytestmark = pytest.mark.integration

SAVE = "fetch('/save', {method: 'POST', body: new URLSearchParams({by: this.textContent, trusted: event.isTrusted})})"
SAVED = [{"by": "Save", "trusted": "true"}]
BUTTON = f'<button id=save onclick="{SAVE}">Save</button>'


@pytest.mark.parametrize(
    "page",
    [
        f"<p style='height:3000px'></p>{BUTTON}<p style='position:fixed;bottom:0;height:200px;width:100%'>",
        f"{BUTTON}<script>save.disabled = true; setTimeout(() => save.disabled = false, 900)</script>",
        f"{BUTTON}<p id=c style='position:fixed;inset:0;margin:0'><script>setTimeout(() => c.remove(), 300)</script>",
        f"<p id=p>{BUTTON}</p><script>setInterval(() => p.innerHTML = p.innerHTML, 150)</script>",
        f"<style>@keyframes in {{from {{margin-left: 900px}}}} button {{animation: in .3s}}</style>{BUTTON}",
        f"<p id=p hidden>{BUTTON}</p><script>fetch('/?delay=900').then(() => p.hidden = false)</script>",
    ],
    ids=["below the fold", "disabled", "covered", "re-rendered", "moving", "loaded late"],
)
async def test_a_button_is_clicked_once_when_it_is_ready(show, pages, page):
    driver = await show(page)
    await driver.act(click("Save"))
    await driver.settle()
    assert pages.posts == SAVED


async def test_a_click_never_lands_on_what_moves_under_the_pointer(show, pages):
    driver = await show(f"""<style>button {{display: block; height: 40px}}</style>
        <button id=bad hidden style="display:none" onclick="{SAVE}">Delete</button>{BUTTON}
        <script>addEventListener('mousemove', () => bad.style.display = 'block', {{once: true}})</script>""")
    await driver.act(click("Save"))
    await driver.settle()
    assert pages.posts == SAVED


async def test_a_click_is_made_when_leaving_a_field_shifts_the_button(show, pages):
    driver = await show(f"<input id=a onblur=\"p.style.height = '90px'\"><div id=p></div>{BUTTON}")
    await driver.page.focus("#a")
    await driver.act(click("Save"))
    await driver.settle()
    assert pages.posts == SAVED


async def test_a_button_that_stays_covered_fails_and_quotes_the_cover(show):
    driver = await show(f"{BUTTON}<div style='position:fixed;inset:0'>Accept cookies?</div>")
    with fails(Code.ACTION_FAILED, 'covered by "Accept cookies?"'):
        await driver.act(click("Save"))
    assert not driver.acted


async def test_an_interruption_is_dismissed_at_any_step(show, pages):
    driver = await show(
        f"""<label>Note <input oninput="d.showModal()"></label>{BUTTON}<button>Continue</button>
        <dialog id=d>Session expiring <button onclick="d.close()">Continue</button></dialog>""",
        dismiss=[Dismissal(when="Session expiring", click=target("Continue"))],
    )
    await perform(driver, fill("Note", "x"), click("Save"))
    await driver.settle()
    assert pages.posts == SAVED


async def test_a_native_dialog_is_accepted_only_by_a_step_that_expects_it(show, pages):
    driver = await show(f"""<button onclick="confirm('Really?') && {SAVE}">Save</button>
        <button onclick="document.title = prompt('Why?')">Ask</button><button onclick="alert('All done')">Tell</button>""")
    with fails(Code.UNEXPECTED_DIALOG, '"Really?"', "confirm: true"):
        await driver.act(click("Save"))
    await perform(driver, click("Save", confirm=True), click("Ask", answer="Broken"))
    await perform(driver, click("Tell", checks=seen("done")))
    assert (pages.posts, await driver.page.title()) == (SAVED, "Broken")


async def test_unsaved_changes_stop_a_click_but_not_open_or_park(show, pages):
    pages.routes["/away"] = "Away"
    driver = await show(
        "<a href=/away>Leave</a><input title=Note><script>onbeforeunload = () => true</script>"
    )
    with fails(Code.UNEXPECTED_DIALOG, "Leave this page"):
        await perform(driver, fill("Note", "x"), click("Leave"))
    await perform(driver, Open(url="/away"), Open(url="/"), click("Note"))
    await driver.park()
    assert driver.url == "about:blank"


async def test_the_next_run_does_not_find_the_pointer_where_this_one_left_it(show):
    driver = await show(
        "<style>p:not(:hover) a {visibility: hidden}</style><p><button>Order 1</button> <a href=/x>Delete</a></p>"
    )
    await perform(driver, Hover(target=target("Order 1")), expect("Delete"))
    await driver.park()
    await perform(driver, Open(url="/"))
    with fails(Code.TARGET_NOT_FOUND, "Delete"):
        await perform(driver, expect("Order 1"), Hover(target=target("Delete")))


async def test_a_form_that_the_browser_will_not_send_fails_with_its_message(show, pages):
    driver = await show(
        "<form method=post><label>Email <input type=email name=e></label><button>Send</button></form>"
    )
    await driver.act(fill("Email", "nobody"))
    for step in (click("Send"), Press(key="Enter")):
        with fails(Code.ACTION_FAILED, '"Email"', "@"):
            await driver.act(step)
    await perform(driver, fill("Email", "a@b.c"), Press(key="enter"))
    assert pages.posts == [{"e": "a@b.c"}]


async def test_a_click_returns_once_the_slow_next_page_is_there(show, pages):
    pages.routes["/done"] = "Done"
    driver = await show("<form method=post action='/done?delay=500'><button>Send</button></form>")
    await driver.act(click("Send", timeout=0.2))
    assert driver.url.endswith("/done?delay=500")


async def test_a_tab_that_opens_is_the_page_until_it_closes(show, pages):
    pages.routes["/pick"] = (
        "<button onclick=\"opener.document.body.append(' Chose Ada'); window.close()\">Ada</button>"
    )
    pages.routes["/help"] = "Manual"
    driver = await show("""<button onclick="window.open('/pick?delay=200', 'p', 'popup')">Pick</button>
        <a href=/help target=_blank>Help</a>""")
    await perform(driver, click("Pick"), click("Ada"), expect("Chose Ada"), click("Help"))
    assert driver.url.endswith("/help")
    await driver.park()
    assert [page.url for page in driver.context.pages] == ["about:blank"]


async def test_boxes_are_ticked_only_when_needed_and_read_back(show):
    driver = await show("""<label><input type=checkbox id=a checked>Paid</label>
        <input type=checkbox id=b hidden><label for=b>Gift</label>
        <button role=switch aria-checked=false id=c onclick="this.ariaChecked = true">Live</button>
        <label><input type=checkbox onclick="return false">Locked</label>""")
    await driver.act(tick("Paid"))
    assert not driver.acted
    await perform(driver, tick("Paid", "uncheck"), tick("Gift"), tick("Live"))
    assert await driver.page.evaluate("[a.checked, b.checked, c.ariaChecked]") == [False, True, "true"]
    with fails(Code.ACTION_FAILED, "still unchecked"):
        await driver.act(tick("Locked", timeout=0.1))


async def test_hover_and_scroll_reveal_more(show):
    driver = await show("""<style>nav a {display: none} nav:hover a {display: inline}</style>
        <nav><span>Menu</span> <a href=#>Reports</a></nav><p style="height:3000px"></p><p>End</p>
        <script>onscroll = () => scrollY > 2000 && document.body.append(' More ')</script>""")
    await perform(driver, Hover(target=target("Menu")), click("Reports"), Scroll(to="bottom"), expect("More"))
    await driver.act(Scroll(to=target("Menu")))
    assert await driver.page.evaluate("scrollY") < 100


async def test_a_card_is_dragged_to_another_list(show, widgets):
    driver = await show("""<script src=/lib/sortablejs/Sortable.min.js></script>
        <ul id=a><li>Task</ul><ul id=b aria-label=Done style="height:80px"></ul>
        <script>for (const list of [a, b]) Sortable.create(list, {group: 'all'})</script>""")
    await driver.act(Drag(target=target("Task"), to=target("Done")))
    assert await driver.page.inner_text("#b") == "Task"


async def test_the_driver_works_on_after_a_cancelled_click(show, pages):
    arrived = asyncio.Event()

    async def hang(_):
        arrived.set()
        await asyncio.Event().wait()

    pages.routes |= {"/hang": hang, "/other": "Other"}
    driver = await show("<a href=/hang>Go</a>")
    clicking = asyncio.create_task(driver.act(click("Go")))
    await arrived.wait()
    clicking.cancel()
    assert driver.acted
    async with driver.scratch_tab():
        await perform(driver, Open(url="/other"), expect("Other"))
    await perform(driver, Open(url="/other"), expect("Other"))


async def test_a_link_that_leads_to_no_page_does_not_hold_the_step(show, pages):
    async def report(_):
        return web.Response(text="a,b", headers={"Content-Disposition": "attachment"})

    async def nothing(_):
        return web.Response(status=204)

    pages.routes |= {"/report": report, "/nothing": nothing}
    driver = await show("""<a href=/report>Here</a> <a href=/report target=_blank>There</a>
        <a href=/nothing>Empty</a> <a href=#top>Top</a> <a href="javascript:void 0">Script</a>""")
    await perform(driver, *map(click, ("Here", "There", "Empty", "Top", "Script")), expect("Here"))
