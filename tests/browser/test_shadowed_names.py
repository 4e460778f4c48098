"""A form's fields hide the form's own properties, and named images hide the document's."""

import json
import re

import pytest

from deskhand.browser.agent.page_map import PageMapper
from deskhand.browser.healing import search
from deskhand.browser.page.targets import find
from deskhand.core.errors import Code
from deskhand.playbooks.steps import ReadTable
from deskhand.runs.healing.signals import Signals
from tests.browser.page.conftest import chromium, pages, show  # noqa: F401
from tests.support.pages import click, expect, fails, fill, perform, select, target, tick

pytestmark = pytest.mark.integration

PROPERTIES = """kind => {
  const names = [];
  for (let at = window[kind].prototype; at; at = Object.getPrototypeOf(at))
    names.push(...Object.getOwnPropertyNames(at));
  return [...new Set(names)];
}"""
# Deskhand asks any element for these, though a form has none of them.
OF_OTHER_ELEMENTS = ["value", "type", "checked", "href", "host", "control", "form", "alt", "open", "disabled"]


def order_page(fields, images):
    return f"""<title>Orders</title>{"".join(f"<img hidden name={name}>" for name in images)}
        <form method=post action=/save aria-label=Order>
        {"".join(f"<input type=hidden name={name}>" for name in fields)}
        <p>Payment is overdue</p>
        <p><label>Note <input name=note></label> <label><input type=checkbox name=rush> Rush</label>
        <p><label>Carrier <select name=carrier><option>Post<option>Courier</select></label>
        <table><tr><th>No<th>State<tr><td>7<td>Open<tr><td>8<td>Paid</table>
        <button id=save>Save order</button></form>"""


async def work_on(driver, pages):  # noqa: F811
    """Uses the form, and returns what the agent and the recorder are told about it."""
    await perform(driver, expect("Payment is overdue", region="Order"))
    with fails(Code.CHECK_FAILED):
        await perform(driver, expect("Payment is overdue", "expect_no", timeout=0.01))
    rows = await driver.act(ReadTable(columns=("No", "State"), store_as="rows"))
    assert rows == [{"No": "7", "State": "Open"}, {"No": "8", "State": "Paid"}]
    drawn = re.sub(r"\[[a-z]+\d+", "[", (await PageMapper(driver, str).map()).text)

    await driver.page.evaluate("window.heard = []; window.__deskhandEmit = (m) => { heard.push(m); }; 0")
    await driver.call("startRecording", [], False)
    await perform(driver, fill("Note", "Fragile"), select("Carrier", "Courier"), tick("Rush"))
    events = map(json.loads, await driver.page.evaluate("heard"))
    recorded = {json.dumps(event["control"] | {"key": None}) for event in events if "control" in event}
    assert len(recorded) >= 3

    step = click("Save order")
    driver.watched = step.target
    await find(driver, step.target, "click", step.within)
    signals = Signals.of(search.scrubbed(driver.watched_signals, str), {})
    await driver.page.evaluate("save.textContent = 'Save the order'")
    healed = await search.HealingSearch(driver, step, {}, signals, str, driver.act).heal(last=True)
    assert healed.target == target("Save the order")

    pages.posts.clear()
    await perform(driver, click("Save the order"))
    [sent] = pages.posts
    assert (sent["note"], sent["carrier"], sent["rush"]) == ("Fragile", "Courier", "on")
    return drawn, recorded


async def test_no_name_of_a_field_or_an_image_changes_what_deskhand_does(show, pages):  # noqa: F811
    driver = await show(order_page([], []))
    fields = await driver.page.evaluate(PROPERTIES, "HTMLFormElement") + OF_OTHER_ELEMENTS
    images = await driver.page.evaluate(PROPERTIES, "HTMLDocument") + OF_OTHER_ELEMENTS
    assert {"matches", "closest", "parentElement"} <= set(fields)
    usual = await work_on(driver, pages)
    assert await work_on(await show(order_page(fields, images)), pages) == usual


async def test_the_page_still_finds_its_fields_by_name(show):  # noqa: F811
    driver = await show("""<form name=title><label>Matches <input name=matches></label>
        <button type=button onclick="said.append('Found ', document.title.matches.value)">Count</button>
        </form><p id=said></p>""")
    await perform(driver, fill("Matches", "12"), click("Count"), expect("Found 12"))
