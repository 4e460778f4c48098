import pytest

from deskhand.browser.healing import search
from deskhand.playbooks.steps import Open
from deskhand.runs.healing.signals import Signals
from tests.support.pages import click, seen, target

pytestmark = pytest.mark.integration


async def test_a_rows_link_is_found_in_the_menu_that_names_its_record(show, pages):
    def table(cell):
        return "<table><thead><tr><th>Actions<tbody>" + "".join(f"<tr><td>{cell.format(n)}" for n in (70, 71))

    step, values = click("Edit ${order}"), {"order": "71"}
    driver = await show(table('<a href="/{0}/edit" aria-label="Edit {0}">Edit</a>'))
    found = await driver.call("candidatesFor", "click", step.within.model_dump())
    signals = Signals.of(search.scrubbed(found["candidates"][1], str), values)
    for deed, wanted in [("edit", (target("More for ${order}"), target("Edit"))), ("other", ((), ()))]:
        menu = f'<summary>More for {{0}}</summary><a href="/{{0}}/{deed}">Edit</a>'
        pages.routes["/"] = table(f"<details>{menu}</details>")
        driver.forget_opened_page()
        await driver.act(Open(url="/"))
        await driver.check(seen("Actions"), None)
        sought = await search.HealingSearch(driver, step, values, signals, str, driver.act).heal(last=False)
        assert (sought.opener, sought.target) == wanted
