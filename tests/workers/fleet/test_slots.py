"""What a browser keeps between runs."""

import asyncio
import os
import signal
from contextlib import suppress

import pytest

from deskhand.browser.runtime.recycling import Lifespan
from deskhand.browser.runtime.slots import RUNS_PER_SWEEP, open_slots
from deskhand.core.errors import DeskhandError
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from tests.support.rig import until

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


async def test_a_browser_that_dies_while_a_session_opens_frees_its_slot(take):
    """Playwright's `new_page` never returns if the browser dies while the new tab's renderer starts."""
    async with take("a") as session:
        session.signed_in, chromium = True, session.chromium
    browser, *_ = await chromium.process_ids()
    later = asyncio.get_running_loop().call_later
    chromium._cdp.once("Target.targetCreated", lambda _: later(0.02, os.kill, browser, signal.SIGKILL))
    with suppress(DeskhandError):
        async with asyncio.timeout(30), take("b"):
            pass
    await until(lambda: not chromium.alive)
    async with take("b") as session:
        await session.driver.act(Open(url="/"))
    assert session.chromium is not chromium
