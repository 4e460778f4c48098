"""Names that a page shows with more text, or only a moment late, and what an error then suggests."""

import pytest

from deskhand.browser.page.view import View
from deskhand.core.errors import Code
from deskhand.playbooks.steps import Locator, Tick
from tests.support.pages import click, expect, fails, fill, perform, read

pytestmark = pytest.mark.integration

AT_ONCE = 0.01


def cards(*titles):
    """A `|` in a title ends a text node, as a script's template does."""
    card = (
        "<div class=pool><div><p>{}</p><button onclick=\"said.append('Edited {}')\">Edit</button></div></div>"
    )
    drawn = (card.format(title.replace("|", "<!---->"), at) for at, title in enumerate(titles, 1))
    return f"<main>{''.join(drawn)}</main><p id=said></p>"


async def test_a_card_is_named_without_the_remarks_that_a_script_adds(show):
    driver = await show(cards("hr_etl_2| (|7| Slots)", "hr_etl| (|7| Slots)| (Ops)", "old hr_etl| (1 Slot)"))
    await perform(driver, click("Edit", region="hr_etl"), expect("Edited 2"))


@pytest.mark.parametrize(
    ("titles", "advice"),
    [
        (["hr_etl_2| (7 Slots)", "other| (1 Slot)"], ""),
        (["hr_etl (copy)| (7 Slots)", "other| (1 Slot)"], 'Did you mean "hr_etl (copy) (7 Slots)"?'),
        (["hr_etl| (7 Slots)", "hr_etl| (1 Slot)"], '"hr_etl (1 Slot)"'),
    ],
)
async def test_a_card_that_may_be_another_records_is_only_suggested(show, titles, advice):
    driver = await show(cards(*titles))
    with fails(Code.TARGET_NOT_FOUND, "No part of the page is named", advice):
        await perform(driver, click("Edit", region="hr_etl", timeout=AT_ONCE))
    if advice:
        title = advice.split('"')[1]
        await perform(driver, click("Edit", region=title), expect("Edited"))


async def test_a_control_that_is_drawn_during_the_last_look_is_used(show, monkeypatch):
    driver = await show("<p id=said>Pools</p>")
    call_all = View.call_all

    async def drawing(view, function, *args):
        if function == "availableNames":
            button = "<button onclick=\"said.append(' Added')\">Add Pool</button>"
            await view.page.evaluate("(html) => said.insertAdjacentHTML('afterend', html)", button)
        return await call_all(view, function, *args)

    monkeypatch.setattr(View, "call_all", drawing)
    await perform(driver, click("Add Pool", timeout=0.001), expect("Added"))


async def test_an_error_never_suggests_the_name_that_was_asked_for(show):
    driver = await show("<button>Add Pool</button>")
    with fails(Code.TARGET_NOT_FOUND, "The page has that name") as caught:
        await perform(driver, click({"name": "Add Pool", "role": "link"}, timeout=AT_ONCE))
    assert "Did you mean" not in str(caught.value)


async def test_a_box_in_an_empty_label_has_the_caption_beside_it(show):
    box = "<div><label> <input type=checkbox name=welcome checked> </label></div>"
    driver = await show(f"<div><label for=lost>Send a welcome mail</label>{box}</div>")
    await driver.act(Tick(verb="uncheck", target=(Locator(name="Send a welcome mail"),)))
    assert not await driver.page.is_checked("input")


async def test_a_marker_inside_a_label_may_be_left_out_of_the_name(show):
    labels = ["Seats <span>Optional</span>", "Name <i>of the host</i>", "Name", "Line <b>2</b>"]
    driver = await show(
        "".join(f"<label>{text} <input value={at}></label>" for at, text in enumerate(labels))
    )
    assert [await driver.act(read(name)) for name in ("Seats", "Seats Optional", "Name")] == ["0", "0", "2"]
    await perform(driver, fill("Seats", "120"))
    with fails(Code.TARGET_NOT_FOUND):
        await perform(driver, fill("Line", "x", timeout=AT_ONCE))


@pytest.mark.parametrize(
    ("first", "second", "is_one"), [("1", "1", True), ("1", "2", False), ("this.id", "this.id", False)]
)
async def test_links_with_one_address_and_one_handler_are_one_control(show, first, second, is_one):
    link = "<p><a href=/edit onclick=\"said.append('Opened ' + {}); return false\">Edit</a>"
    driver = await show(f"{link.format(first)}{link.format(second)}<p id=said></p>")
    if is_one:
        await perform(driver, click("Edit"), expect("Opened 1"))
    else:
        with fails(Code.AMBIGUOUS_TARGET):
            await perform(driver, click("Edit", timeout=AT_ONCE))
