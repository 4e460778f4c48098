# ruff: noqa: E501
import pytest

from deskhand.browser.page.targets import find
from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open, Within
from tests.support.pages import click, expect, fails, fill, perform, read, target, tick

pytestmark = pytest.mark.integration

HIT = "onclick='document.title = this.id; return false'"
ORDERS = f"""<table><thead><tr><th></th><th>Number ▲</th><th>Customer</th><th>Status</th><th></th></tr></thead>
<tr><td><input type=checkbox id=box1><td>12001<td>Ada O’Neil<td>Unpaid<td><a href=/1 id=one {HIT}>Edit</a>
<tr><td><input type=checkbox id=box2><td>120010<td>Ada O’Neil<td>Paid<td><a href=/2 id=two {HIT}>Edit</a></table>"""


async def test_controls_that_read_the_same_are_listed_with_their_ids(show):
    driver = await show("<input placeholder=Filter id=offered> <input placeholder=Filter id=chosen>")
    with fails(Code.AMBIGUOUS_TARGET, '"Filter" (css: #offered)', '"Filter" (css: #chosen)'):
        await perform(driver, fill("Filter", "x"))


async def test_a_control_is_found_by_any_name_that_a_person_sees(show):
    controls = {
        "save order": f"<button id=a {HIT}>💾 Save\n ORDER</button>",
        "Send": f"<input type=submit id=b value=Send {HIT}>",
        "Remove": f"<button id=c title=Remove {HIT}><svg width=9 height=9></svg></button>",
        "Close": f"<button id=d aria-label=Close {HIT}>×</button>",
        "Print": f"<a href=# id=e {HIT}><img alt=Print width=9 height=9></a>",
        "Archive": f"<div id=f {HIT}><span>Archive</span></div>",
        "Inbox": f"<a href=/in id=g {HIT}>Inbox <span class=badge>3</span></a>",
        'O\'Neil "x" ]': f'<button id=h {HIT}>O\'Neil "x" ]</button>',
    }
    driver = await show("".join(controls.values()) + "<h1>Send</h1><button hidden>Send</button>")
    for name, hit in zip(controls, "abcdefgh", strict=True):
        await driver.act(click(name))
        assert await driver.page.title() == hit


async def test_a_field_is_found_by_its_label_placeholder_legend_or_the_caption_beside_it(show):
    driver = await show("""<label for=a>Name: *</label><input id=a><label>Town <input id=b></label>
        <input id=c placeholder="Search..."><fieldset><legend>Due</legend><input id=d></fieldset>
        <table><tr><td>Phone</td><td><input id=e></td></tr></table><div><b>Note</b><p><textarea id=f></textarea></div>""")
    for name, field in zip(("Name", "Town", "Search", "Due", "Phone", "Note"), "abcdef", strict=True):
        await driver.act(fill(name, name))
        assert await driver.page.input_value(f"#{field}") == name


async def test_a_name_that_fits_two_controls_fails_and_lists_them(show):
    driver = await show(ORDERS)
    with fails(Code.AMBIGUOUS_TARGET, 'link "Edit" in row 12001 |', "in row 120010 |", "in_row"):
        await driver.act(click("Edit"))
    assert not driver.acted


async def test_part_of_a_name_is_not_enough_and_the_near_name_is_offered(show):
    driver = await show("<h1>Save</h1><button>Save and delete</button>")
    with fails(Code.TARGET_NOT_FOUND, 'Did you mean "Save and delete"?'):
        await driver.act(click("Save"))


async def test_links_with_one_name_and_address_are_one(show, pages):
    pages.routes["/next"] = "Arrived"
    driver = await show("<a href=/next>Next</a> <a href=/next>Next</a>")
    await perform(driver, click("Next"), expect("Arrived"))


async def test_in_row_takes_the_whole_cell(show):
    driver = await show(ORDERS)
    assert await driver.act(read("Status", row={"Number": "12001"})) == "Unpaid"
    await driver.act(click("Edit", row={"Customer": "ada o'neil", "Status": "Paid"}))
    assert await driver.page.title() == "two"
    await driver.act(tick({"role": "checkbox"}, row={"Number": "12001"}))
    assert await driver.page.is_checked("#box1")


async def test_a_missing_row_a_missing_column_and_two_rows_are_told_apart(show, pages):
    driver = await show(ORDERS)
    with fails(Code.ROW_NOT_FOUND, 'No row has Number "99999"'):
        await driver.act(read("Status", row={"Number": "99999"}, timeout=0.1))
    with fails(Code.TARGET_NOT_FOUND, '"Code"', '"Customer"'):
        await driver.act(read("Status", row={"Code": "12001"}, timeout=0.1))
    with fails(Code.AMBIGUOUS_TARGET, "2 rows have Customer"):
        await driver.act(read("Status", row={"Customer": "Ada O'Neil"}, timeout=0.1))
    pages.routes["/empty"] = "0 orders"
    with fails(Code.ROW_NOT_FOUND):
        await perform(driver, Open(url="/empty"), read("Status", row={"Number": "1"}, timeout=0.1))


async def test_rows_are_read_across_spans_split_headers_and_aria_grids(show):
    driver = await show("""<table><tr><th rowspan=2>Team<th colspan=2>Score<tr><th>Home<th>Away
        <tr><td rowspan=2>Reds<td>1<td>2<tr><td>3<td>4</table>
        <table><thead><tr><th>Sku<th>Stock</table><table><tr><td>A<td>5<tr><td>B<td>6</table>
        <div role=grid><div role=row><i role=columnheader>Id</i> <i role=columnheader>Owner</i></div>
        <div role=row><i role=gridcell>7</i> <i role=gridcell>Gus</i></div></div>""")
    assert await driver.act(read("Away", row={"Team": "Reds", "Home": "3"})) == "4"
    assert await driver.act(read("Stock", row={"Sku": "A"})) == "5"
    assert await driver.act(read("Owner", row={"Id": "7"})) == "Gus"


async def test_a_region_or_a_dialog_narrows_a_step(show):
    driver = await show(f"""<fieldset><legend>Billing</legend><button id=a {HIT}>Edit</button></fieldset>
        <h2>Shipping</h2><p><button id=b {HIT}>Edit</button><h2>Other</h2><button>Edit</button>
        <div role=dialog><button id=c {HIT}>Edit</button></div>""")
    for options, hit in ({"region": "Billing"}, "a"), ({"region": "Shipping"}, "b"), ({"dialog": True}, "c"):
        await driver.act(click("Edit", **options))
        assert await driver.page.title() == hit


async def test_what_is_behind_a_modal_with_no_role_is_no_rival(show):
    driver = await show(f"""<button>Delete</button><div style="position:fixed;inset:0;background:#0008">
        <div style="margin:20vh auto;width:300px;height:50vh"><button id=sure {HIT}>Delete</button></div></div>""")
    await driver.act(click("Delete"))
    assert await driver.page.title() == "sure"


async def test_explicit_targets_and_fallbacks(show):
    driver = await show(f"<button id=a {HIT}>Go</button><button id=b data-testid='x y' {HIT}>Go</button>")
    for locator, hit in [
        ({"css": "#a"}, "a"),
        ({"test_id": "x y"}, "b"),
        ({"role": "button", "name": "go", "nth": 1}, "a"),
        (["Gone", {"name": "Go", "nth": 2}], "b"),
    ]:
        await driver.act(click(locator))
        assert await driver.page.title() == hit
    with fails(Code.BAD_VALUE, "not a valid CSS selector"):
        await driver.act(click({"css": "a["}))


async def test_read_gives_the_value_that_a_caption_introduces(show):
    driver = await show("""<dl><dt>Total</dt><dd>12.50</dd></dl><table><tr><th>State<td>Open</table>
        <p><b>Owner:</b> Ada</p><p>Balance: 7.00</p><div><label>Code:</label><div>X1</div></div>
        <label>Kind <select><option>A<option selected>B</select></label><label><input type=checkbox checked>Paid</label>""")
    values = {
        "Total": "12.50",
        "State": "Open",
        "Owner": "Ada",
        "Balance": "7.00",
        "Code": "X1",
        "Kind": "B",
        "Paid": True,
    }
    assert {name: await driver.act(read(name)) for name in values} == values


async def test_controls_in_shadow_roots_and_nested_cross_site_frames_are_reached(show, pages):
    pages.routes["/outer"] = f"<p style='height:900px'></p><iframe src={pages.url}/inner></iframe>"
    pages.routes["/inner"] = """<form method=post action=/done><label>Amount <input name=amount></label>
        <x-pay><template shadowrootmode=open><button type=button onclick="document.forms[0].submit()"><slot></slot>
        </button></template>Pay</x-pay></form>"""
    pages.routes["/done"] = "Thanks"
    driver = await show(f"""<p style='height:1500px'></p><iframe src={pages.other}/outer width=500 height=400
        style='border:9px solid;padding:20px'></iframe><iframe src=/inner style='visibility:hidden'></iframe>""")
    await perform(driver, fill("Amount", "5"), click("Pay"), expect("Thanks"))
    assert pages.posts == [{"amount": "5"}]


async def test_a_frameset_is_driven_across_its_frames(show, pages):
    pages.routes |= {"/menu": "<a href=/list target=main>Orders</a>", "/home": "Hello", "/list": ORDERS}
    driver = await show("<frameset cols='20%,*'><frame src=/menu><frame src=/home name=main></frameset>")
    assert await perform(driver, click("Orders"), read("Status", row={"Number": "120010"})) == "Paid"


async def test_a_reference_never_comes_to_mean_another_element(show):
    driver = await show(f"<button id=a {HIT}>Go</button>")

    async def reference():
        return (await driver.until(lambda: find(driver, target("Go"), "click", Within()), None)).ref

    first = await reference()
    await driver.act(click({"ref": first}))
    assert (await driver.page.title(), await reference()) == ("a", first)
    await driver.act(Open(url="/"))
    assert await reference() != first
    with fails(Code.TARGET_NOT_FOUND, "no longer on the page"):
        await driver.act(click({"ref": first}))


ITEMS = {
    "list": "<li><div class=title><span>{}</span></div><div class=actions>{}</div></li>",
    "cards": "<div class=tile><div class=head><a href=/x>{}</a></div><div class=foot>{}</div></div>",
    "bare": "<div><b>{}</b> 3 open {}</div>",
}


@pytest.mark.parametrize("kind", ITEMS)
async def test_in_narrows_to_the_item_with_that_text_and_never_to_its_neighbour(show, kind):
    def page(*items):
        return f"<div class=row>{''.join(ITEMS[kind].format(*item) for item in items)}</div>"

    def delete(hit):
        return f"<button id={hit} {HIT}>Delete</button>"

    driver = await show(page(("bug 2", delete("a")), ("bug", delete("b")), ("bug 2", delete("c"))))
    await driver.act(click("Delete", region="bug"))
    assert await driver.page.title() == "b"
    with fails(Code.AMBIGUOUS_TARGET, "2 controls"):
        await driver.act(click("Delete", region="bug 2"))
    driver = await show(page(("locked", "<button>View</button>"), ("bug", delete("b"))))
    with fails(Code.TARGET_NOT_FOUND, '"Delete" in "locked"'):
        await driver.act(click("Delete", region="locked"))


async def test_the_menus_link_to_the_page_on_show_is_no_rival_to_its_forms_button(show):
    form = f"<form><button id=a {HIT}>Sign in</button><button>Join</button></form>"
    driver = await show(f"<nav><a href=/>Sign in</a> <a href=/join>Join</a></nav>{form}")
    await driver.act(click("Sign in"))
    assert await driver.page.title() == "a"
    with fails(Code.AMBIGUOUS_TARGET, "2 controls"):
        await driver.act(click("Join"))


async def test_a_rows_heading_names_its_one_text_field_beyond_a_list_or_a_remark(show):
    how = "<select><option>NULL<option>SQL</select>"
    driver = await show(f"""<table><tr><th>id<td>Auto Increment<td><input id=a>
        <tr><th>city<td>{how}<td><textarea id=b></textarea><tr><th>size<td>{how}<td><input> <input></table>""")
    await perform(driver, fill("id", "7"), fill("city", "Graz"))
    assert await driver.page.evaluate("[a.value, b.value]") == ["7", "Graz"]
    assert await driver.act(read("city")) == "Graz"
    with fails(Code.TARGET_NOT_FOUND):
        await driver.act(fill("size", "3"))


async def test_a_caption_in_a_dialog_waits_for_what_the_dialog_has_yet_to_draw(show):
    driver = await show("""<button onclick="box.showModal(); setTimeout(draw, 300)">New</button>
        <dialog id=box><div><div>Name</div><input id=loose></div></dialog><script>
        const draw = () => box.insertAdjacentHTML('beforeend', '<label>Name <input id=exact></label>')
        </script>""")
    await perform(driver, click("New"), fill("Name", "Ada"))
    assert await driver.page.evaluate("[loose.value, exact.value]") == ["", "Ada"]
