from collections import Counter
from contextlib import suppress
from itertools import islice

import pytest

from benchmarks.mutations.pages import SCRIPT, TUNED, changes
from deskhand.browser.healing import search
from deskhand.browser.page.targets import find
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.steps import Open
from deskhand.runs.healing.signals import Signals
from tests.support.pages import click, read, seen, target

pytestmark = pytest.mark.integration


async def signals_of(driver, step):
    driver.watched = step.target
    await driver.until(lambda: find(driver, step.target, search.kind_of(step), step.within), 30)
    return Signals.of(search.scrubbed(driver.watched_signals, str), {})


async def test_no_seeded_change_leads_to_a_wrong_control(show):
    counts = Counter()
    for page, controls in TUNED.items():
        driver = await show(page)
        await driver.page.wait_for_load_state()
        signals = [await signals_of(driver, control.step) for control in controls]
        await driver.page.evaluate(SCRIPT)
        for change in islice(changes(controls, seed=7), 35):
            await driver.page.evaluate("a => mutations.apply(...a)", change.arguments)
            driver.entries.clear()  # The page is drawn anew, without what the last trial entered.
            step, known = change.control.step, signals[controls.index(change.control)]
            sought = await search.HealingSearch(driver, step, {}, known, str, driver.act).heal(last=False)
            counts[sought.found if sought.found in ("healed", "own") else "refused"] += 1
            if sought.found == "healed":
                with suppress(DeskhandError):
                    await driver.act(step.model_copy(update={"target": sought.target}))
                assert await driver.page.evaluate("mutations.verdict()") == "right", change.story
    assert counts["healed"] >= 15 and counts["refused"] >= 15


async def test_a_renamed_column_is_read_and_a_dropped_one_is_not_taken_for_its_neighbour(show, pages):
    def table(*columns):
        cells = "".join(f'<td class="field-{field}">{field}' for _, field in columns)
        heads = "".join(f"<th>{name}" for name, _ in columns)
        return f"<table><thead><tr><th>No{heads}<tbody><tr><td>7{cells}</table>"

    step = read("Total", row={"No": "7"})
    driver = await show(table(("Total", "total"), ("Amount", "paid")))
    driver.watched = step.target
    assert await driver.act(step) == "total"
    signals = Signals.of(search.scrubbed(driver.watched_signals, str), {})
    for columns, wanted in [
        ([("Amount", "paid"), ("Gross", "total")], target("Gross")),
        ([("Amount", "paid")], ()),
    ]:
        pages.routes["/"] = table(*columns)
        driver.forget_opened_page()
        await driver.act(Open(url="/"))
        await driver.check(seen("No"), None)
        assert (
            await search.HealingSearch(driver, step, {}, signals, str, driver.act).heal(last=True)
        ).target == wanted


@pytest.mark.parametrize(
    "menu",
    [
        "<details role=menu><summary>{}</summary><a role=menuitem href=/set>{}</a></details>",
        "<button aria-expanded=false onclick='m.hidden = false'>{}</button>"
        "<div id=m hidden><button>{}</button></div>",
    ],
)
async def test_an_item_of_a_menu_is_not_taken_for_the_button_of_one(show, pages, menu):
    table = f"<table><thead><tr><th>No<th>State<tbody><tr><td>7<td>{menu}</table>"
    step = click("submitted", row={"No": "7"})
    driver = await show(table.format("submitted", "confirmed"))
    signals = await signals_of(driver, step)
    pages.routes["/"] = table.format("confirmed", "submitted")
    driver.forget_opened_page()
    await driver.act(Open(url="/"))
    await driver.check(seen("confirmed"), None)
    sought = await search.HealingSearch(driver, step, {}, signals, str, driver.act).heal(last=False)
    assert sought.found == "nothing"
