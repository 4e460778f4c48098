# ruff: noqa: E501
"""Markup that the kits behind admin dashboards draw: utility classes, icon fonts and templated lists."""

import asyncio

import pytest

from deskhand.browser.page.targets import find
from deskhand.core.errors import Code
from deskhand.playbooks.steps import Click, Hover, Within
from deskhand.runs.learning.recorded_trail import PageEvent, TrailBuilder
from deskhand.runs.learning.trail import Control
from tests.browser.page.tables.test_tables import numbers, paged, table
from tests.browser.page.test_fields import FLATPICKR, SELECT2, form
from tests.support.pages import click, expect, fails, fill, perform, read, select, target, tick

pytestmark = pytest.mark.integration


async def test_no_data_counts_only_once_the_rows_have_had_their_chance(show, pages):
    pages.routes["/rows"] = "<tr><td>12<td>Open"
    pages.routes["/none"] = "<tr><td colspan=2>All gone"
    driver = await show(
        table([])
        + """<button onclick="load('rows')">Some</button><button onclick="load('none')">Other</button><script>
        const body = document.querySelector("tbody");
        async function load(path) {
          body.innerHTML = "<tr><td colspan=2>All gone";
          count.textContent = "0 orders";
          body.innerHTML = await (await fetch(path + "?delay=200")).text();
          count.textContent = path == "rows" ? "1 order" : "0 orders";
        }</script><p id=count>"""
    )
    for text in ("All gone", "0 orders"):
        with fails(Code.CHECK_FAILED):
            await perform(driver, click("Some"), expect(text, timeout=0.5))
    await perform(driver, click("Other"), expect("All gone"), expect("0 orders"))


async def test_page_numbers_each_in_a_plain_box_are_followed(show, pages):
    def pager(page):
        one = lambda n: f"<span>{n}</span>" if n == page else f"<a href='/?page={n}'>{n}</a>"  # noqa: E731
        return (
            "<div>" + "".join(f"<div>\n  {one(n)}\n</div>" for n in (1, 2, 3)) + "<div>- 6 orders</div></div>"
        )

    driver = await show(paged(pager))
    assert len(await numbers(driver, next="Next")) == 6


@pytest.mark.parametrize(
    ("pager", "code"),
    [
        ("<button>1</button><button>2</button>", Code.ACTION_FAILED),
        (
            "<button disabled><i class=fa-chevron-left></i></button><button><i class=fa-chevron-right></i></button>",
            Code.TARGET_NOT_FOUND,
        ),
    ],
)
async def test_a_pager_that_cannot_be_followed_is_never_taken_for_none(show, pager, code):
    driver = await show(f"{table([1, 2])}<div class='flex gap-2'>{pager}</div>")
    with fails(code, "Could not read the whole table"):
        await numbers(driver, next="Next")


async def test_a_bar_that_comes_and_goes_with_the_scrolling_is_no_new_rows(show):
    driver = await show(
        f"""{table(range(60))}<div id=bar style="height: 8px"></div><div style="height: 900px"></div>
        <script>onscroll = () => (bar.hidden = !bar.hidden)</script>"""
    )
    assert await asyncio.wait_for(numbers(driver), 15) == list(range(60))


async def test_select_follows_no_link_and_sends_no_form(show, pages):
    driver = await show("<a href=/customers>Customer</a>" + form("<button type=submit>Refund</button>"))
    for name in ("Customer", "Refund"):
        with fails(Code.TARGET_NOT_FOUND):
            await perform(driver, select(name, "Ada", timeout=0.1))
    assert "/customers" not in pages.gets and not pages.posts


async def test_a_widget_drawn_before_its_hidden_input_stands_for_it(show, pages):
    driver = await show(
        "<a href=/customers>Customer</a>"
        + form("""<label for=c>Customer</label>
        <div class=select-box><a href="javascript:void(0)" id=shown style="display: block" onclick="drop.hidden = false">Choose</a>
        <div id=drop hidden><input role=combobox aria-expanded=true><ul role=listbox>
        <li role=option onclick="c.value = 7; shown.textContent = this.textContent; drop.hidden = true">Ada</ul></div></div>
        <input type=hidden id=c name=c>""")
    )
    assert await perform(driver, select("Customer", "Ada", store_as="id")) == "7"
    assert await perform(driver, read("Customer")) == "Ada"


async def test_a_choice_drawn_from_a_template_is_read_from_the_widget(show, widgets):
    driver = await show(
        SELECT2
        + form("<label for=c>Customer</label><select id=c name=c style='width: 200px'></select>")
        + """<script>const draw = (one) => $("<span>").text(one.name ?? "");
        $(c).select2({templateResult: draw, templateSelection: draw, ajax: {
          transport: (_, done) => void done({results: [{id: 6, name: "Ada Berg"}, {id: 7, name: "Jo Fox"}]})}})</script>"""
    )
    assert await perform(driver, select("Customer", "Jo Fox", store_as="id")) == "7"
    assert await perform(driver, read("Customer")) == "Jo Fox"


async def test_a_choice_that_is_there_as_a_chip_is_not_clicked_off(show):
    driver = await show("""<label for=t>Tags</label><div><span id=chip>gift<i class=remove>×</i></span>
        <input id=t role=combobox aria-expanded=true aria-controls=list></div>
        <div><div id=list role=listbox></div><div onclick="chip.remove()">gift</div>
        <div onclick="chip.after(this.textContent)">fragile</div></div>""")
    await perform(driver, select("Tags", "gift"), select("Tags", "fragile"))
    assert await driver.page.locator("#chip").count() == 1


async def test_a_list_goes_by_its_prompt_and_a_button_without_its_count(show, pages):
    driver = await show(
        form("""<select name=a aria-label="Action to run"><option value="">Select action<option>Ship</select>
        <button name=b value=counted style="display: flex">With selected (<span>2</span>)</button>
        <button type=button onclick="out.append('plain')">Open</button><button>Open (3)</button><p id=out></p>""")
    )
    await perform(driver, click("Open"), expect("plain"), expect("With selected (2)"))
    await perform(driver, select("Select action", "Ship"), click("With selected"))
    assert pages.posts == [{"a": "Ship", "b": "counted"}]


async def test_a_date_is_given_to_a_calendar_that_writes_dates_its_own_way(show, widgets, pages):
    driver = await show(
        FLATPICKR
        + form("<label for=d>Due</label><input id=d name=d>")
        + "<script>flatpickr(d, {altInput: true, altFormat: 'F j, Y', allowInput: true})</script>"
    )
    await perform(driver, fill("Due", "2027-03-31"), click("Save"))
    assert pages.posts == [{"d": "2027-03-31"}]


async def test_the_nameless_controls_of_a_row_can_be_reached(show):
    row = """<tr><td>{0}<td><input type=checkbox><input type=checkbox><button><i class="fa fa-trash"></i></button>
        <span style="cursor: pointer; font-family: 'Material Symbols Outlined'" onclick="said.textContent = 'Really {0}?'; tip.hidden = false">more_horiz</span>"""
    driver = await show(f"""<table><tr><th>Number<th>Actions{row.format(1)}{row.format(2)}</table><button>OK</button>
        <div id=tip role=tooltip hidden><p id=said></p><button onclick="said.textContent = 'Done'">OK</button></div>""")
    two = {"Number": "2"}
    with fails(Code.TARGET_NOT_FOUND, "{role: button, nth: 1} (trash icon)"):
        await perform(driver, click("Delete", row=two, timeout=0.1))
    with fails(Code.AMBIGUOUS_TARGET, "Add nth"):
        await perform(driver, tick({"role": "checkbox"}, row=two, timeout=0.1))
    await perform(
        driver, click("...", row=two), expect("Really 2?"), click("OK", dialog=True), expect("Done")
    )


async def test_a_failed_check_says_that_the_page_is_an_error(show):
    driver = await show("<a href=/gone>Go</a>")
    with fails(Code.CHECK_FAILED, "/gone with HTTP 404"):
        await perform(driver, click("Go"), expect("Orders", timeout=0.1))


async def test_a_trail_knows_an_option_with_no_role_and_the_choice_on_show(show):
    driver = await show("""<label for=t>Customer</label><div><span id=shown>Ada</span>
        <input id=t role=combobox aria-expanded=true aria-controls=list autofocus></div>
        <div><div id=list role=listbox></div><div class=item-option id=jo>Jo Fox</div></div>""")
    await driver.page.focus("#t")

    async def control(css):
        found = await find(driver, target({"css": css}), "any", Within())
        return (await driver.call("trailBefore", found.ref, "click", []))["control"]

    assert (await control("#jo"))["option"] == "Jo Fox"
    assert (await control("#shown"))["list"]["name"] == "Customer"


async def test_a_trail_ties_a_button_that_shows_under_the_pointer_to_its_row(show):
    row = "<tr><td class=who>{0} <span>(x1)</span><td><button onclick=\"out.textContent='{0}'\">Edit</button>"
    driver = await show(f"""<style>tr:not(:hover) button {{visibility: hidden}}</style>
        <aside><table>{row.format("Ada")}{row.format("Bob")}</table></aside>
        <ul><li><b>Ada</b> <a href=/bill>Edit</a></ul><p>Chosen: <b id=out></b>""")
    await driver.page.hover(".who")
    found = await find(driver, target({"css": "tr:hover button"}), "any", Within())
    control = Control(**(await driver.call("trailBefore", found.ref, "click", ["ada"]))["control"])
    hover, press = (
        next(way.locator for way in each.ways if way.within.region == "Ada")
        for each in (control.revealed_by, control)
    )
    bobs = Within(region="Bob")
    steps = Hover(target=(hover,), within=bobs), Click(target=(press,), within=bobs), read("Chosen")
    assert await perform(driver, *steps) == "Bob"


async def test_the_recorder_knows_a_double_click_and_a_right_click_that_the_page_answers(show):
    driver = await show("<p id=a>Plain</p><p id=b oncontextmenu='return false'>Menu</p><p id=c>Cell</p>")
    await driver.page.evaluate("window.said = []; window.__deskhandEmit = (text) => said.push(text); 0")
    await driver.call("startRecording", [], False)
    await driver.page.click("#a", button="right")
    await driver.page.click("#b", button="right")
    await driver.page.wait_for_function("said.length")
    await driver.page.dblclick("#c")
    notes = TrailBuilder()
    for text in await driver.page.evaluate("said"):
        notes.add_event(PageEvent.model_validate_json(text))
    assert [(each.action.verb, each.name) for each in notes.trail] == [
        ("right_click", "Menu"),
        ("double_click", "Cell"),
    ]


async def test_a_page_that_draws_in_slices_is_busy_until_the_last_has_run(show):
    driver = await show("""<button onclick="channel.port2.postMessage(null)">Go</button><p>State: <b id=out>Draft</b></p><script>
        const channel = new MessageChannel();
        let left = 300;
        channel.port1.onmessage = () => (--left ? channel.port2.postMessage(null) : (out.textContent = "Sent"));
        </script>""")
    assert await perform(driver, click("Go"), read("State")) == "Sent"


async def test_a_widget_around_a_hidden_list_stores_the_value_that_the_list_sends(show):
    driver = await show("""<label for=track>Track</label>
      <div class=choices role=combobox onclick="menu.hidden = !menu.hidden">
        <select id=track name=track hidden><option value=2>Cloned<option value=1>Automated</select>
        <div class=choices__list id=face>Cloned</div>
        <div id=menu role=listbox hidden>
          <div role=option onclick="track.value = 1; face.innerText = this.innerText">Automated</div>
        </div></div>""")
    assert await perform(driver, select("Track", "Cloned", store_as="id")) == "2"
    assert await perform(driver, select({"css": ".choices"}, "Automated", store_as="id")) == "1"
