"""Runs that wait for a person hold up no other run, or else that run says so."""

import uuid

import psutil
import pytest
from aiohttp import web

from deskhand.runs.decisions import Reply
from deskhand.workers.worker import running_worker
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration
FORM = "<form method=post action=/save><label>Note <input name=note></label><button>Save</button></form>"
SAVE = "{fill: Note, with: '${note}'}, {click: Save, expect: Saved}]\n"
ASK = "{ask: Which, as: note}, " + SAVE
PLAYBOOKS = {
    "asks": "steps: [{open: /}, " + ASK,
    "writes_and_asks": "params: {n: text}\nsteps: [{open: /}, {click: Save, expect: Saved}, " + ASK,
    "approved": "params: {note: text}\nsteps: [{open: /}, "
    + SAVE
    + "may_write: [{request: POST /save, approve: true}]",
    "reads": "params: {n: {default: x}}\nsteps: [{open: /, expect: Note}]",
}
LOGIN = """
login:
  steps: [{open: /login}, {ask: Code, as: note}, {fill: Note, with: '${note}'}, {click: Save}]
  signed_in_when: Saved
"""


@pytest.fixture
def worker(rig):
    """A worker with one slot, on a queue of the test's own."""
    queue = f"waits-{uuid.uuid4().hex[:8]}"
    return queue, running_worker(rig.settings, rig.runs.temporal, task_queue=queue, warm=False)


@pytest.fixture
def start(rig, pages, worker, tmp_path):
    pages.routes |= {"/": FORM, "/login": FORM, "/save": f"<p>Saved</p>{FORM}"}

    async def start(playbook, login="", **params):
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n" + login, **PLAYBOOKS)
        return await rig.start(folder, pages.url, playbook=playbook, params=params, queue=worker[0])

    return start


async def says(rig, handle, text):
    async def look():
        result = await rig.runs.get(handle.id)
        return text in result.summary and result

    return await until(look, 30)


async def answered(rig, handle, answer):
    await rig.runs.reply(handle.id, Reply(by="ada", answer=answer))
    return (await rig.runs.result(handle)).status


def browsers():
    return {each.pid for each in psutil.Process().children(recursive=True) if is_browser(each)}


def is_browser(process):
    try:
        words = " ".join(process.cmdline())
    except psutil.Error:
        return False
    return "--remote-debugging" in words and "--type=" not in words


async def test_a_run_that_can_load_its_page_again_gives_its_browser_back(rig, worker, start, pages):
    async with worker[1]:
        await rig.waiting(asking := await start("asks"))
        before = browsers()
        assert (await rig.runs.result(await start("reads"))).status == "succeeded"
        assert browsers() == before and (await rig.runs.get(asking.id)).status == "waiting"
        assert await answered(rig, asking, "red") == "succeeded"
    assert pages.posts == [{"note": "red"}]


async def test_pages_that_a_write_led_to_are_kept_and_a_spare_slot_does_the_work(rig, worker, start, pages):
    async with worker[1]:
        await rig.waiting(approved := await start("approved", note="refund"))
        await rig.waiting(first := await start("writes_and_asks", n="1"))
        before = browsers()
        await rig.waiting(second := await start("writes_and_asks", n="2"))
        assert browsers() > before
        await rig.runs.reply(approved.id, Reply(by="ada", approved=True))
        stalled = await says(rig, approved, f"Answer or stop one: {first.id}, {second.id}.")
        assert stalled.status == "queued" and stalled.summary.startswith("Waiting for a free browser.")
        assert await answered(rig, second, "two") == "succeeded"
        assert (await rig.runs.result(approved)).status == "succeeded"
        assert await answered(rig, first, "one") == "succeeded"
        await until(lambda: len(browsers()) == len(before))
        assert (await rig.runs.result(await start("reads"))).status == "succeeded"
    assert [each["note"] for each in pages.posts] == ["", "", "two", "refund", "one"]


@pytest.mark.parametrize("expired", [False, True])
async def test_runs_wait_with_no_browser_for_a_sign_in_that_needs_a_person(
    rig, start, pages, tmp_path, expired
):
    folder, session = write_site(tmp_path, "url: ${env.SHOP_URL}\n" + LOGIN, **PLAYBOOKS), ["1"]

    async def sign_in(_):
        return web.Response(text="Saved", content_type="text/html", headers={"Set-Cookie": f"s={session[0]}"})

    async def home(request):
        if request.cookies.get("s") != session[0]:
            raise web.HTTPFound("/login")
        return web.Response(text="Saved: Note", content_type="text/html")

    async def read(n):
        return await rig.start(folder, pages.url, playbook="reads", params={"n": n})

    pages.routes |= {"/save": sign_in, "/": home}
    if expired:
        await rig.waiting(earlier := await read("0"))
        assert await answered(rig, earlier, "0") == "succeeded"
        session[0] = "2"
    await rig.waiting(first := await read("1"))
    others = [await read("2"), await read("3")]
    for other in others:
        assert (await says(rig, other, f"Waiting for the run {first.id} to sign in")).status == "queued"
    assert await answered(rig, first, "123") == "succeeded"
    assert [(await rig.runs.result(other)).status for other in others] == ["succeeded"] * 2
    assert len(pages.posts) == 1 + expired
