"""Pages that write faster than the gate rules."""

import asyncio

import pytest
from aiohttp import web

from tests.support.rig import write_site

pytestmark = pytest.mark.integration
SAVE = "steps: [{open: /}, {click: Save, expect: Saved}]"
PAGE = """<p id=out></p>
<button onclick="fetch('/save', {method: 'POST'}).then(() => out.textContent = 'Saved')">Save</button>"""


@pytest.fixture
def start(rig, pages, tmp_path):
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", job=SAVE)
    return lambda key=None: rig.start(folder, pages.url, playbook="job", key=key)


IN_A_WORKER = "new Worker(URL.createObjectURL(new Blob([`setInterval(${poll}, 50)`])))"


@pytest.mark.parametrize(
    "timer", ["setInterval(poll, 50)", "(function again() { setTimeout(again, 50); poll() })()", IN_A_WORKER]
)
async def test_polls_that_come_faster_than_they_are_answered_do_not_stall_the_job(rig, start, pages, timer):
    async def slow(_):
        await asyncio.sleep(0.1)
        return web.json_response([])

    poll = (
        "const poll = () => fetch(origin + '/poll', {method: 'POST', body: `t=${performance.now() + 0.01}`})"
    )
    late = "<script>fetch('/ready?delay=500')</script>" if timer == IN_A_WORKER else ""
    pages.routes |= {"/": f"{PAGE}{late}<script>{poll}; {timer}</script>", "/poll": slow}
    result = await rig.runs.result(await start())
    saves = [write.state for write in result.writes if write.url.endswith("/save")]
    assert (result.status, saves) == ("succeeded", ["confirmed"]), result.summary


async def test_a_poll_that_sets_out_after_a_link_was_clicked_is_seen_through(rig, pages, tmp_path):
    poll = "setTimeout(() => fetch('/poll?delay=900', {method: 'POST'}), 100)"
    pages.routes |= {"/": f'<a href="/next?delay=700" onclick="{poll}">Next</a>', "/next": PAGE}
    job = "steps: [{open: /}, {click: Next}, {click: Save, expect: Saved}]"
    result = await rig.run(write_site(tmp_path, "url: ${env.SHOP_URL}", job=job), pages.url, playbook="job")
    assert (result.status, len(pages.posts)) == ("succeeded", 2), result.summary
