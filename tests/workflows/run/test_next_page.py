"""The page to which an app goes after a script's write. The server's log of requests is the witness."""

import itertools

import pytest
from aiohttp import web

from tests.support.refunds import states
from tests.support.rig import write_site

pytestmark = pytest.mark.integration
# The page is left at once, so its request waits at the gate for the write's answer.
APP = """<button onclick="fetch('/save', {method: 'POST', body: new URLSearchParams('name=Ada')});
  location.href = '/next'">Save</button>"""
STARTS = "<script src=/app.js></script>"
SHOWS_FLASH = """<script>const {flash} = localStorage;
  if (flash) document.write(`<p role=alert class=error>${flash}</p>`);
  delete localStorage.flash</script>"""
JOB = "steps: [{open: /}, {click: Save}]\nmay_write: [POST /save]\n"
BY_JSON = "done_when: [{request: /api, expect_row: {name: Ada}, timeout: 1s}]\n"
BY_PAGE = "done_when: [{open: /list}, {expect: Ada, in_row: {Name: Ada}, timeout: 1s}]\n"


@pytest.fixture
def job(rig, pages, tmp_path):
    async def job(playbook, *, lands=True, lags=False, following="<p>Welcome</p>", site="", app=APP, top=""):
        def names():
            return ["Bob", *["Ada"] * ("/app.js" in pages.gets if lags else lands and bool(pages.posts))]

        async def as_json(_):
            return web.json_response([{"name": name} for name in names()])

        async def as_page(_):
            rows = "".join(f"<tr><td>{name}<td>Active" for name in names())
            table = f"<table><thead><tr><th>Name<th>State<tbody>{rows}</table>"
            return web.Response(text=top + SHOWS_FLASH + table, content_type="text/html")

        pages.routes |= {"/": top + app, "/api": as_json, "/list": as_page, "/next": STARTS + following}
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n" + site, job=playbook)
        return await rig.run(folder, pages.url, playbook="job")

    return job


@pytest.mark.parametrize("proof", [BY_JSON, BY_PAGE], ids=["json", "page"])
async def test_a_job_that_done_when_proves_does_not_start_the_next_page(job, pages, proof):
    result = await job(JOB + proof)
    assert (result.status, result.verified, len(pages.posts)) == ("succeeded", True, 1)
    assert (pages.gets.count("/next"), pages.gets.count("/app.js")) == (1, 0)


@pytest.mark.parametrize("proof", [BY_JSON, BY_PAGE], ids=["json", "page"])
async def test_the_next_pages_objection_is_read_if_done_when_does_not_hold(job, pages, proof):
    result = await job(JOB + proof, lands=False, following="<p role=alert class=error>The name is taken.</p>")
    assert (result.status, len(pages.posts), pages.gets.count("/next")) == ("needs_review", 1, 1)
    assert "The name is taken." in result.model_dump_json()


@pytest.mark.parametrize("script", ["alert('Welcome')", "location.hostname = 'localhost'"])
async def test_done_when_still_settles_the_write_if_the_next_page_fails(job, pages, script):
    result = await job(JOB + BY_JSON, lags=True, following=f"<script>{script}</script>")
    assert (result.status, states(result), len(pages.posts)) == ("succeeded", ["confirmed"], 1)


async def test_a_text_under_rejected_when_on_the_next_page_still_fails_the_run(job):
    result = await job(JOB + BY_JSON, lands=False, following="<p>No way</p>", site="rejected_when: [No way]")
    assert (result.status, states(result)) == ("failed", ["rejected"])


async def test_the_next_page_is_shown_while_may_write_allows_it_a_write(job, pages):
    sends = "<script>fetch('/confirm', {method: 'POST', body: new URLSearchParams('ok=1')})</script>"
    result = await job(JOB.replace("/save", "/save, POST /confirm") + BY_JSON, following=sends)
    assert (result.status, pages.posts) == ("succeeded", [{"name": "Ada"}, {"ok": "1"}])


async def test_the_job_does_not_go_on_in_a_tab_that_done_when_opened(job, pages):
    pages.routes["/form"] = APP + "<script>document.write(opener ? 'New tab' : 'In the first')</script>"
    pages.routes["/start"] = "<a href=/list target=_blank rel=opener>People</a>"
    result = await job(
        "steps: [{open: /form, expect: In the first}, {click: Save}]\n"
        "done_when: [{open: /start}, {click: People}, {expect: Ada}]"
    )
    assert (result.status, result.verified) == ("succeeded", True)


async def test_a_message_that_is_meant_for_the_next_page_does_not_pass_for_the_record(job):
    app = APP.replace("location.href", "localStorage.flash = 'Ada is taken.'; location.href")
    proof = "done_when: [{open: /list}, {expect: Ada, timeout: 1s}]"
    result = await job(JOB + proof, lands=False, following=SHOWS_FLASH, app=app)
    assert result.status == "needs_review"


async def test_a_message_that_is_stored_for_the_next_page_is_not_left_for_another_run(job, pages):
    app = APP.replace("fetch(", "localStorage.flash = 'Ada was added.'; fetch(")
    result = await job(JOB + BY_JSON, app=app)
    assert (result.status, pages.gets.count("/app.js")) == ("succeeded", 1)


async def test_a_token_that_has_changed_in_the_jobs_tab_costs_no_second_sign_in(job, pages):
    tokens = itertools.count(1)
    valid = ["0"]

    async def renew(request):
        valid[0] = str(next(tokens)) if request.query["token"] == valid[0] else "0"
        return web.Response(text=valid[0])

    renews = """<a href=/out>Sign out</a><script>const r = new XMLHttpRequest();
      r.open('GET', '/renew?token=' + sessionStorage.token, false); r.send();
      if ((sessionStorage.token = r.responseText) == 0) location = '/login'</script>"""
    pages.routes |= {
        "/login": "<input type=password aria-label=Password><a href=/accepted>Go</a>",
        "/accepted": "<script>sessionStorage.token = 0; location = '/'</script>",
        "/renew": renew,
    }
    steps = '[{open: /login}, {fill: Password, with: "${secret.password}"}, {click: Go}]'
    result = await job(JOB + BY_PAGE, site=f"login: {{steps: {steps}, signed_in_when: Sign out}}", top=renews)
    assert (result.status, pages.gets.count("/accepted")) == ("succeeded", 1)
