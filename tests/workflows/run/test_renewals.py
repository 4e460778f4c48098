"""Pages that renew their sign-in in mid-run. What the server stores is the witness."""

import pytest
from aiohttp import web

from tests.support.refunds import states
from tests.support.rig import write_site

pytestmark = pytest.mark.integration
SAVE = "steps:\n  - open: /\n  - click: Save\n    expect: Saved\nmay_write: [POST /notes]\n"
APP = """<button onclick=save()>Save</button><p id=out></p><script>
let token = 'stale';
const post = () => fetch('/notes',
  {method: 'POST', headers: {Authorization: token}, body: new URLSearchParams('a=1')});
const refresh = async url => { await fetch(url, {method: 'POST'}); token = 'fresh' };
async function save() {
  let answer = await post();
  for (let i = 0; i < 3 && !answer.ok; i++) { %s; answer = await post() }
  out.textContent = answer.ok ? 'Saved' : 'Failed';
}</script>"""


@pytest.fixture
def job(rig, pages, tmp_path):
    async def job(playbook):
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n", job=playbook)
        return await rig.run(folder, pages.url, playbook="job")

    return job


def answering(*statuses):
    """A handler that answers with these statuses in turn, and the tokens that it has seen."""
    seen = []

    async def handler(request):
        seen.append(request.headers["Authorization"])
        return web.Response(status=statuses[min(len(seen), len(statuses)) - 1])

    return handler, seen


def posting(to, name):
    field = f"<input type=hidden name={name} value=x>"
    return f"<body onload=document.forms[0].submit()><form method=post action={to}>{field}</form>"


async def test_a_write_that_got_a_401_is_sent_once_more_with_a_new_token(job, pages):
    notes, seen = answering(401, 200)
    pages.routes |= {"/": APP % "await refresh('/token')", "/token": "fresh", "/notes": notes}
    result = await job(SAVE)
    assert (result.status, result.verified, states(result)) == ("succeeded", True, ["confirmed"])
    assert (seen, result.writes[0].retried_after_401) == (["stale", "fresh"], True)


@pytest.mark.parametrize(
    ("between", "statuses", "copies", "said"),
    [
        ("", (401, 200), 1, "HTTP 401"),
        ("token = 'fresh'", (503, 200), 1, "HTTP 503"),
        ("token = 'fresh' + i", (401, 401, 200), 2, "HTTP 401"),
        ("token = 'fresh'", (401, 409), 2, "HTTP 409"),
        ("await refresh('/wake')", (401, 200), 1, "/wake. If that only renews its sign-in"),
    ],
    ids=["not renewed", "not a 401", "no third copy", "second rejected", "unknown renewal"],
)
async def test_any_other_repeat_leaves_the_write_in_doubt(
    job, pages, monkeypatch, between, statuses, copies, said
):
    monkeypatch.setattr("deskhand.browser.network.interception.RENEWAL_SECONDS", 2.0)
    notes, seen = answering(*statuses)
    pages.routes |= {"/": APP % between, "/notes": notes}
    result = await job(SAVE)
    assert (result.status, states(result)[0], len(seen)) == ("needs_review", "unknown", copies)
    assert said in result.writes[0].note


async def test_a_read_that_got_a_401_may_refresh_its_token(job, pages):
    notes, _ = answering(401, 200)
    load = """<p id=out></p><script>const get = () => fetch('/notes', {headers: {Authorization: 'a'}});
    get().then(() => fetch('/auth/refresh', {method: 'POST'})).then(get)
      .then(() => out.textContent = 'Listed')
    </script>"""
    pages.routes |= {"/": load, "/notes": notes, "/auth/refresh": "ok"}
    result = await job("steps: [{open: /}, {expect: Listed}]\nmay_write: []")
    assert (result.status, result.writes) == ("succeeded", ())


@pytest.mark.parametrize(("expires_at", "status"), [("/edit", "succeeded"), ("/notes", "needs_review")])
async def test_a_saml_round_trip_is_no_write_but_puts_a_form_in_doubt(job, pages, expires_at, status):
    form = "<form method=post action=/notes><button name=a value=1>Save</button></form>"
    expired, stored = [], []

    async def serve(request):
        if request.path == expires_at and not expired:
            expired.append(True)
            return web.Response(text=posting("/sso", "SAMLRequest"), content_type="text/html")
        if request.path == "/notes":
            stored.append(True)
        return web.Response(text="Saved" if stored else form, content_type="text/html")

    async def consume(_):
        raise web.HTTPSeeOther("/edit")

    pages.routes |= {"/": "<a href=/edit>Edit</a>", "/edit": serve, "/notes": serve}
    pages.routes |= {"/sso": posting("/acs", "SAMLResponse"), "/acs": consume}
    result = await job(SAVE.replace("- click: Save", "- click: Edit\n  - click: Save"))
    assert (result.status, len(stored)) == (status, status == "succeeded")
    assert states(result) == ["confirmed" if stored else "unknown"]
