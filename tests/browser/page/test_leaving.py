"""A tab can be emptied at any moment of a navigation."""

import asyncio

import pytest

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
