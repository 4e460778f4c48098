"""What a browser keeps between runs."""

import pytest

from deskhand.browser.runtime.recycling import Lifespan
from deskhand.browser.runtime.slots import RUNS_PER_SWEEP, open_slots
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open

pytestmark = pytest.mark.integration


@pytest.fixture
async def take(pages):
    async def keep(_):
        pass

    pages.routes["/"] = "<p>Hello</p>" * 100
    async with open_slots(find_browser(Settings()), 1, Lifespan()) as slots:
        yield lambda account: slots.take(account, Site(name="shop", url=pages.url), lambda: None, keep)


async def test_the_pages_of_past_runs_are_freed(take):
    for number in range(RUNS_PER_SWEEP):
        async with take("a") as session:
            session.signed_in = True
            await session.driver.act(Open(url=f"/?n={number}"))
    async with take("a") as session:
        counted = await (await session.driver.tab.watch()).send("Memory.getDOMCounters")
    assert counted["nodes"] < 200


async def test_a_session_that_is_made_ready_holds_nothing_and_pushes_no_login_out(take):
    async with take("signed in") as first:
        first.signed_in = True
    for account in "aabbccdd":
        async with take(account) as session:
            assert await session.context.cookies() == []
            await session.context.add_cookies([{"name": "seen", "value": "1", "url": session.site.url}])
    async with take("signed in") as again:
        assert again is first
