import io
import json
import tempfile
import uuid
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web

from deskhand.browser.runtime.tracing_scrub import TraceScrubber
from deskhand.guardrails.scrubber import Scrubber
from deskhand.runs.decisions import Reply
from deskhand.storage.recordings import read_manifest, read_trace
from tests.browser.auth.portal import HOME, Portal, html, site_yaml
from tests.support.leaks import holding, members
from tests.support.processes import browsers_of
from tests.support.rig import CREDENTIALS, until, write_site

PIN, TOKEN = 'p"in&<é>77', "tok4en5value6x"
JOB = """
    steps:
      - open: /
      - open: /expiring
      - open: /card
      - fill: PIN
        with: ${secret.pin}
      - click: Check
        expect: You typed
      - open: /
      - click: Pay
        expect: Paid
    may_write:
      - {request: POST /pay, approve: true}
"""


async def recording_of(rig, run_id):
    record, file = await rig.runs.store.record(run_id), io.BytesIO()
    trace = members(file.getvalue()) if await read_trace(rig.runs.store, record, file) else {}
    return await read_manifest(rig.runs.store, record), trace


@pytest.fixture
async def portal():
    async with Portal() as portal:
        yield portal


@pytest.mark.integration
async def test_a_recording_spans_an_approval_and_a_second_sign_in_and_holds_no_secret(rig, portal, tmp_path):
    cookies = set()

    def expiring(request, fields):
        if len(portal.passwords) == 1:
            cookies.update(portal.sessions)
            portal.sessions.clear()
        return portal.home(request, fields)

    def card(request, fields):
        cookies.update(portal.sessions)
        script = "fetch('/grant').then(r => r.json()).then(a => fetch('/me?t=' + a.access_token))"
        form = "<form action=/echo><label>PIN <input name=pin></label><button>Check</button></form>"
        return html(f"{form}Session {request.cookies['session']}<script>{script}</script>")

    portal.routes |= {
        "GET /expiring": expiring,
        "GET /card": card,
        "GET /grant": lambda *_: web.json_response({"access_token": TOKEN}),
        "GET /echo": lambda request, _: html(f"You typed <xmp>{request.query['pin']}</xmp>"),
        "GET /other": lambda *_: html(f"{HOME} The next job"),
    }
    folder = write_site(tmp_path, site_yaml(), job=JOB, other="steps: [{open: /other}]")
    secrets = {"credentials": CREDENTIALS | {"pin": PIN}}
    handle = await rig.start(folder, portal.url, playbook="job", recording=True, **secrets)
    await rig.waiting(handle)
    so_far, _ = await recording_of(rig, handle.id)
    assert (so_far.complete, so_far.steps[-1].outcome) == (False, "held")
    await rig.runs.reply(handle.id, Reply(by="lead", approved=True))
    result = await rig.runs.result(handle)
    assert (result.status, portal.payments, len(portal.passwords)) == ("succeeded", 1, 2)

    manifest, trace = await recording_of(rig, handle.id)
    steps = [step for step in manifest.steps if step.step]
    done = [(each.step, each.action) for each in result.actions if not each.step.startswith("login")]
    assert [(step.step, step.action) for step in steps] == done
    assert manifest.complete and {step.browser for step in steps} == {1, 2}
    assert {step.action for step in steps if not step.traced} == {"open /expiring", "fill PIN", "click Check"}
    for step in steps:
        assert (await rig.runs.store.file(handle.id, step.screenshot)).startswith(b"\x89PNG")
    whole = b"\n".join(trace.values()).decode()
    assert all(
        text in whole for text in ("7. click Pay", "Paid", "/echo?pin=${secret.pin}", "Session [hidden]")
    )
    for private in (CREDENTIALS["password"], TOKEN, quote(PIN), "in&<", "name=password", "/login", *cookies):
        assert private not in whole
    assert len(cookies) == 2 and holding(rig.settings.home, CREDENTIALS["password"]) == []

    other = await rig.run(folder, portal.url, playbook="other", recording={"screenshots": False}, **secrets)
    manifest, trace = await recording_of(rig, other.run_id)
    whole = b"\n".join(trace.values())
    assert b"The next job" in whole and b"Paid" not in whole and b"/card" not in whole
    assert not any(step.screenshot for step in manifest.steps)
    raw = Path(tempfile.gettempdir()).glob
    await until(
        lambda: not any(holding(each, token) for each in raw("playwright-artifacts-*") for token in cookies),
        20,
    )


@pytest.mark.integration
async def test_the_steps_of_a_lost_browser_stay_recorded_and_a_failure_has_its_last_screenshot(
    rig, portal, tmp_path
):
    killed = []

    def fatal(*_):
        if not killed:
            killed.extend(browsers_of(worker.pid))
            for browser in killed:
                browser.kill()
        return html("Second")

    portal.routes |= {"GET /first": lambda *_: html("First"), "GET /fatal": fatal}
    job = "steps: [{open: /first}, {open: /fatal}]\nmay_write: [{request: POST /pay}]"
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", job=job)
    with rig.worker(queue := uuid.uuid4().hex) as worker:
        result = await rig.run(folder, portal.url, playbook="job", recording=True, queue=queue)
    manifest, trace = await recording_of(rig, result.run_id)
    story = [(step.step, step.browser, step.outcome, step.traced) for step in manifest.steps]
    assert story[0] == ("1", 1, "ok", True) and ("2", 2, "ok", True) in story
    assert all(text in b"".join(trace.values()) for text in (b"First", b"Second"))
    assert result.error.code == "not_proven" and result.files[-1].name.startswith("step-last")


def test_every_member_of_a_trace_is_scrubbed_or_left_out(tmp_path):
    secret, cookie, stored = "hunter/2 é", "c00kie-value-1", "st0red.token.77"
    headers = [{"name": "Authorization", "value": f"Bearer {TOKEN}"}, {"name": "Cookie", "value": "s=ab"}]
    request = {
        "url": f"/a?p={quote(secret)}",
        "headers": headers,
        "cookies": [{"name": "s", "value": cookie}],
    }
    entry = {"request": request, "response": {"content": {"_file": "resources/guessable.json"}}}
    field = ["INPUT", {"type": "password", "__playwright_value_": "typed"}]
    logs = {
        "trace.trace": [
            {"wallTime": 5000, "monotonicTime": 10},
            {"startTime": 11, "params": json.dumps([secret]), "stack": ["/srv/app.py"]},
            {"snapshot": {"timestamp": 12, "html": ["P", f"{TOKEN} {cookie} {stored} Europe/Berlin", field]}},
        ],
        "trace.network": [{"snapshot": entry | {"time": 3, "_monotonicTime": 13}}],
    }
    with zipfile.ZipFile(tmp_path / "raw.zip", "w") as raw:
        for name, events in logs.items():
            raw.writestr(name, "\n".join(map(json.dumps, events)))
        raw.writestr("trace.stacks", "/srv/app.py")
        raw.writestr("resources/guessable.json", json.dumps({"echo": secret}))
        raw.writestr("resources/sheet.xlsx", b"PK\0compressed")
        raw.writestr("resources/leaky.png", b"\x89PNG\0" + secret.encode())
        raw.writestr("resources/logo.png", b"\x89PNG\0logo")
    state = {"cookies": [{"value": "Europe/Berlin"}], "session_storage": {"origin": [("key", stored)]}}
    clean = members(TraceScrubber(Scrubber({"password": secret})).clean(tmp_path / "raw.zip", state))
    whole = b"\n".join([*clean.values(), *map(str.encode, clean)]).decode(errors="replace")
    for private in ("hunter", cookie, TOKEN, stored, "s=ab", "typed", "/srv", "guessable", "compressed"):
        assert private not in whole
    assert "Europe/Berlin" in whole and clean["resources/logo.png"] == b"\x89PNG\0logo"
    network = json.loads(clean["trace.network"])["snapshot"]
    assert json.loads(clean[network["response"]["content"]["_file"]]) == {"echo": "${secret.password}"}
    assert (network["time"], network["_monotonicTime"]) == (3, 5003)
