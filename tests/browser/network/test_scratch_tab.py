"""The tab in which `done_when` looks beside the job's page is kept, and must be like a new one."""

import pytest

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open
from tests.support.pages import click, expect, fails
from tests.support.sessions import seated

pytestmark = pytest.mark.integration
SHOWS = "<script>document.write(sessionStorage.list || name || 'Fresh'); %s</script><button>Sort</button>"


@pytest.fixture
async def seat(gated_chromium, pages):
    async with seated(gated_chromium, pages, origins=(pages.other,)) as seat:
        seat.session.gate.agent_history.restrictions = None
        await seat.show("<p>Job</p>")
        yield seat


async def look(seat, *steps):
    """Returns the scratch tab, and the first word that the first step's page showed."""
    session, words = seat.session, []
    await session.use_scratch_tab(True)
    for step in steps:
        await seat.attempt(lambda step=step: session.perform(step))
        words += (await session.driver.page.inner_text("body")).replace("Sort", "").split()
    page = session.driver.page
    await session.use_scratch_tab(False)
    assert session.driver.pages == [session.driver.page] != [page]
    return page, words[0]


@pytest.mark.parametrize("event", ["beforeunload", "pagehide", "visibilitychange", "unload"])
async def test_the_tab_is_used_again_and_keeps_nothing_that_its_page_saved_on_leaving(seat, pages, event):
    saves = "sessionStorage.list = name = 'Old'; navigator.sendBeacon('/save', 'a'); e.preventDefault()"
    pages.routes["/list"] = SHOWS % f"addEventListener('{event}', (e) => {{ {saves} }})"
    first = await look(seat, Open(url="/list"), click("Sort"))
    await seat.show("<p>Job</p>")
    assert await look(seat, Open(url="/list")) == first
    assert (pages.posts, seat.writes) == ([], [])


async def test_a_look_keeps_nothing_of_an_origin_that_the_last_look_had_left(seat, pages):
    pages.routes |= {"/list": SHOWS % "sessionStorage.list = 'Old'", "/report": "<p>Report</p>"}
    await look(seat, Open(url="/list"), Open(url=f"{pages.other}/report"))
    assert (await look(seat, Open(url="/list")))[1] == "Fresh"


async def test_the_browser_is_lost_with_its_last_tab_in_sight(seat):
    await look(seat, Open(url="/"))
    await seat.session.driver.page.close()
    with fails(Code.BROWSER_LOST):
        await seat.attempt(lambda: seat.session.perform(expect("Job")))


async def test_the_spare_tab_sends_no_write_however_many_tabs_have_closed_since(seat):
    driver, closed = seat.session.driver, seat.session.gate.closed_frames
    await driver.spare_tab()
    closed.extend(f"popup {number}" for number in range(closed.maxlen))
    assert (await driver.spare_tab()).main_frame in closed
