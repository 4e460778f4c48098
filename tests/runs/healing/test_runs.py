"""A site is redesigned under a playbook. Its POSTs are the witness."""

import asyncio
import json

import pytest
from aiohttp import web

from deskhand.authoring import drift, repairs
from deskhand.authoring.dry_runs import DryRunner
from deskhand.cli.commands.show import runs
from deskhand.playbooks.library.lookup import Library
from deskhand.workers.hosting import Host
from tests.runs.healing.note import JOB, NOTE
from tests.support.rig import write_site
from tests.support.scripted_model import call, done, in_turn

pytestmark = pytest.mark.integration

SAVE = '<button name="save">Save</button>'


class Desk:
    def __init__(self, rig, pages, folder):
        self.rig, self.pages = rig, pages
        self.folder = write_site(folder, site=f"url: {pages.url}", note=JOB)
        self.file = self.folder / "shop/note.yaml"
        self.settings = rig.settings.model_copy(update={"playbooks": self.folder})
        self.stage = DryRunner(Host(self.settings, rig.runs, None), queue=rig.queue)
        self.form = NOTE + SAVE
        pages.routes |= {"/order": self._page, "/save": "Stored", "/erase": "Stored"}

    async def _page(self, request):
        number = request.query["number"]
        html = f'<h1>Order {number}</h1><form method="post" action="/save">{self.form}</form>'
        return web.Response(text=html, content_type="text/html")

    async def run(self, order, **fields):
        params = {"order": order}
        return await self.rig.run(self.folder, self.pages.url, playbook="note", params=params, **fields)

    async def learn(self, result, **options):
        record = await self.rig.runs.store.record(result.run_id)
        return await repairs.try_patches(
            self.stage, record, await repairs.patches_of(self.settings, record), **options
        )

    async def check(self):
        playbooks = drift.chosen(Library(self.folder, {}), ["note"], {})
        return await anext(drift.findings(self.stage, playbooks, {}))

    def memory(self):
        files = (self.rig.settings.home / "store/playbooks").glob("*/*")
        return {path: (path.stat().st_mtime_ns, path.read_text()) for path in files}


@pytest.fixture
def desk(rig, pages, tmp_path):
    return Desk(rig, pages, tmp_path)


def failures(result):
    return [action.step for action in result.actions if action.outcome != "ok"]


@pytest.mark.recorded
async def test_a_redesign_is_healed_remembered_and_patched(desk, monkeypatch, capsys):
    assert (await desk.check()).state == "untested"
    assert (await desk.run("A-1001")).path == "playbook"
    memory = desk.memory()
    assert (await desk.run("A-1002")).repairs == () and desk.memory() == memory
    assert "A-1001" not in str(memory) and (await desk.check()).state == "ok"

    desk.form = (
        NOTE.replace("Note", "Remarks") + '<button name="rm">Delete</button>' + SAVE.replace("Save", "Submit")
    )
    assert (await desk.check()).state == "drifted" and desk.memory() == memory
    healed = await desk.run("A-1003")
    assert (healed.status, healed.verified, healed.path, failures(healed)) == (
        "succeeded",
        True,
        "healed",
        ["2", "3"],
    )
    assert [(each.was, each.now) for each in healed.repairs] == [
        ("fill Note", "fill Remarks"),
        ("click Save", "click Submit"),
    ]
    later = await desk.run("A-1004")
    assert (later.path, failures(later), later.repairs) == ("healed", [], healed.repairs)
    assert desk.pages.posts[2:] == [{"note": f"About A-100{n}", "save": ""} for n in (3, 4)]

    [listed] = await repairs.proposals(desk.settings)
    assert (listed.run_id, listed.passed, desk.file.read_text()) == (healed.run_id, None, JOB)
    proposal = await desk.learn(later, apply=True)
    assert (
        proposal.applied
        and "matches the one that succeeded" in proposal.tested
        and len(desk.pages.posts) == 4
    )
    assert desk.file.read_text() == JOB.replace("Note", "Remarks").replace("Save", "Submit")
    assert (await desk.run("A-1005")).path == "playbook" and not await repairs.proposals(desk.settings)

    monkeypatch.setenv("DESKHAND_HOME", str(desk.settings.home))
    await asyncio.to_thread(runs, limit=9, shares=True, as_json=True)
    shares = {"playbook": "shop/note", "runs": 5, "plain": 3, "healed": 2, "handed_off": 0, "failed": 0}
    assert shares in json.loads(capsys.readouterr().out)


async def test_a_heal_may_not_write_elsewhere_nor_take_a_look_alike_for_a_late_control(desk):
    desk.file.write_text(f"{JOB}on_failure: abort\n")
    await desk.run("1")
    desk.form = NOTE + """<button name="save" onclick="form.action = '/erase'">Submit</button>"""
    blocked = await desk.run("2")
    assert (blocked.error.code, blocked.path) == ("write_blocked", "healed")
    assert "last good run" in blocked.error.message and len(desk.pages.posts) == 1

    add = f"document.forms[0].insertAdjacentHTML('beforeend', '{SAVE}')"
    late = f"<script>setTimeout(() => {add}, 1600)</script>"
    desk.form = f"{NOTE}<button>Submit</button>{late}"
    assert (await desk.run("3")).path == "playbook" and "save" in desk.pages.posts[-1]

    desk.form = f"<details><summary>Extras</summary>{NOTE}</details>{SAVE}"
    assert [each.now for each in (await desk.run("5")).repairs] == ["click Extras, then fill Note"]
    assert desk.pages.posts[-1]["note"] == "About 5"

    desk.form = NOTE + SAVE.replace("Save", "Submit changes")
    desk.file.write_text(JOB.replace("click: Save", "click: Store\n    timeout: 100ms"))
    assert (await desk.run("4")).error.code == "target_not_found", "an edited step kept its signals"


@pytest.mark.recorded
async def test_a_redesigned_login_is_healed_and_patched(desk):
    site, door = desk.folder / "shop/site.yaml", '<form method="post" action="/in">{}</form>'.format
    form = '<label>Password <input type="password" name="key"></label><button>Log in</button>'
    steps = "    - open: /door\n    - fill: Password\n      with: ${secret.password}\n    - click: Log in\n"
    site.write_text(before := f"url: {desk.pages.url}\nlogin:\n  steps:\n{steps}")
    desk.stage.credentials = {"password": "the-third-one"}
    desk.pages.routes |= {"/door": door(form), "/in": "Welcome"}
    assert (await desk.run("1", credentials={"password": "the-first-one"})).path == "playbook"

    desk.pages.routes["/door"] = door(form.replace("Password", "Passphrase").replace("Log in", "Sign in"))
    healed = await desk.run("2", credentials={"password": "the-second-one"})
    assert (healed.status, healed.path) == ("succeeded", "healed"), healed.summary
    assert desk.pages.posts.count({"key": "the-second-one"}) == 1 and "-one" not in str(desk.memory())
    proposal = await desk.learn(healed, apply=True)
    assert proposal.applied and proposal.diff.startswith("--- shop/site.yaml\n"), proposal.tested
    assert site.read_text() == before.replace("Password", "Passphrase").replace("Log in", "Sign in")


@pytest.mark.recorded
async def test_later_rows_go_by_what_the_model_did_for_the_first(desk, model):
    def use(tool, name, **more):
        return lambda request: call(tool, ref=request.ref(name), **more)

    desk.form = f"<details><summary>Extras</summary>{NOTE}</details>{SAVE}"
    model.script = in_turn(
        use("click", "Extras"), use("fill", "Note", text="About B-2001"), use("click", "Save"), done()
    )
    first = await desk.run("B-2001", model=model.name)
    second = await desk.run("B-2002", model=model.name)
    assert (first.path, second.path, second.usage.model_calls, failures(second)) == (
        "handoff",
        "healed",
        0,
        [],
    )
    assert second.verified and desk.pages.posts[-1]["note"] == "About B-2002"

    form, desk.form = desk.form, desk.form + '<input type="hidden" name="urgent" value="1">'
    refused = await desk.learn(first, apply=True)
    assert (refused.passed, desk.file.read_text()) == (False, JOB) and "urgent" in refused.tested
    desk.form = form
    assert (await desk.learn(first, apply=True)).applied
    assert desk.file.read_text() == JOB.replace("  - fill", "  - click: Extras\n  - fill")


async def test_a_step_whose_write_only_done_when_proved_can_heal_later(desk):
    async def notes(_):
        return web.Response(text=f"Notes: {[each['note'] for each in desk.pages.posts]}")

    async def fail(_):
        return web.Response(status=502)

    desk.pages.routes |= {"/notes": notes, "/save": fail}
    desk.file.write_text(JOB + "done_when:\n  - open: /notes\n  - expect: About ${order}\n")
    assert (await desk.run("A-1001")).verified
    desk.form = NOTE + SAVE.replace("Save", "Submit")
    assert (await desk.check()).state == "drifted"
