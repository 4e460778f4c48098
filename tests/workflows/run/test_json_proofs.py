"""A `done_when` that checks JSON and loads no page. The server's log of requests is the witness."""

import pytest
from aiohttp import web

from tests.support.refunds import states
from tests.support.rig import write_site

pytestmark = pytest.mark.integration
APP = """<button onclick="fetch('/save', {method: 'POST', body: new URLSearchParams('name=Ada')})
  .then(() => out.textContent = 'Saved')">Save</button><p id=out role=status></p>"""
PROOF = "[{request: '/api?name=Ada', in: rows, expect_row: {name: Ada}, having: {live: true}, timeout: 1s}]"
JOB = f"steps: [{{open: /}}, {{click: Save}}]\ndone_when: {PROOF}\n"


@pytest.fixture
def job(rig, pages, tmp_path):
    async def listing(_):
        rows = [{"id": 1, "name": "Ada", "live": bool(pages.posts)}]
        return web.json_response({"count": 1, "rows": rows}, headers={"Cache-Control": "max-age=600"})

    async def job(playbook):
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n", job=playbook)
        return await rig.run(folder, pages.url, playbook="job")

    pages.routes |= {"/": APP, "/api": listing}
    return job


def asked(pages):
    return [path for path in pages.gets if path != "/favicon.ico"]


async def test_a_job_is_proved_and_then_skipped_with_no_page_but_its_own(job, pages):
    result = await job(JOB + "skip_if_done: true")
    assert (result.status, result.writes[0].evidence) == ("succeeded", "done_when")
    assert (await job(JOB + "skip_if_done: true")).outcome == "already_done"
    assert asked(pages) == ["/api?name=Ada", "/", "/api?name=Ada", "/api?name=Ada"]


async def test_a_steps_own_proof_leaves_its_page_as_it_is(job, pages):
    result = await job(f"steps: [{{open: /}}, {{click: Save, done_when: {PROOF}}}, {{expect: Saved}}]")
    assert (result.status, result.verified, asked(pages).count("/")) == ("succeeded", True, 1)


async def test_it_settles_a_write_whose_answer_was_an_error(job, pages):
    async def failing(_):
        return web.Response(status=500)

    pages.routes["/save"] = failing
    result = await job(JOB)
    assert (result.status, states(result), len(pages.posts)) == ("succeeded", ["confirmed"], 1)


async def test_a_field_that_the_rows_lack_stops_the_run_before_its_write(job, pages):
    result = await job(JOB.replace("live", "life"))
    assert (result.status, pages.posts) == ("failed", [])
    assert 'Did you mean "live"' in result.error.message


async def test_an_answer_that_is_no_json_proves_no_absence(job, pages):
    pages.routes["/api"] = "Nothing here"
    result = await job("steps: [{request: /api, expect_no_row: {name: Ada}}, {open: /}, {click: Save}]")
    assert (result.status, pages.posts) == ("failed", [])
    assert "is not JSON" in result.error.message
