"""A tab can be emptied, or given another page, at any moment of a navigation."""

import asyncio

import pytest
from playwright.async_api import Error as PlaywrightError

from deskhand.playbooks.steps import Open

pytestmark = pytest.mark.integration
MOMENTS = [milliseconds / 1000 for milliseconds in range(0, 40, 2)]


async def test_a_tab_is_emptied_after_an_open_that_was_interrupted(gated, pages):
    driver = await gated("<h1>Orders</h1>")
    for seconds in MOMENTS:
        opening = asyncio.create_task(driver.act(Open(url="/")))
        await asyncio.sleep(seconds)
        opening.cancel()
        await asyncio.gather(opening, return_exceptions=True)
        await driver.park()
        assert driver.url == "about:blank"


async def test_a_tab_is_emptied_while_its_page_goes_to_another(gated, pages):
    pages.routes["/next"] = "<script>location.reload()</script>"
    driver = await gated(None)
    pages.routes["/"] = "<h1>Orders</h1>"
    for seconds in MOMENTS:
        await driver.act(Open(url="/"))
        await driver.page.evaluate("void setTimeout(() => location = '/next')")
        await asyncio.sleep(seconds)
        await driver.park()
        assert driver.url == "about:blank"


async def test_a_tab_is_emptied_while_its_page_goes_from_site_to_site(gated, pages):
    there = f"location.origin == '{pages.url}' ? '{pages.other}' : '{pages.url}'"
    pages.routes |= {"/": "<h1>Orders</h1>", "/next": f"<script>location = ({there}) + '/next'</script>"}
    driver = await gated(None, origins=(pages.other,))
    for seconds in MOMENTS[::2]:
        await driver.act(Open(url="/"))
        await driver.page.evaluate("void setTimeout(() => location = '/next')")
        await asyncio.sleep(3 * seconds)
        await driver.park()
        assert driver.url == "about:blank"


@pytest.mark.parametrize("outcome", ["no response", "aborted"])
async def test_an_open_that_the_old_page_has_crossed_ends_on_its_own_page(gated, pages, monkeypatch, outcome):
    """The race is too narrow to hit at will, so `goto` ends here as it does when the race is lost."""
    pages.routes |= {"/orders": "<h1>Orders</h1>", "/next": "<h1>Next</h1>"}
    driver = await gated("<h1>Home</h1>")
    goto = driver.page.goto

    async def crossed(url, **options):
        monkeypatch.undo()
        await goto(f"{pages.url}/next")
        if outcome == "aborted":
            raise PlaywrightError(f"Page.goto: net::ERR_ABORTED at {url}")

    monkeypatch.setattr(driver.page, "goto", crossed)
    await driver.act(Open(url="/orders"))
    assert driver.url == f"{pages.url}/orders"
