"""Sites whose HTTP status does not say what became of a write."""

import pytest
from aiohttp import web

from deskhand.runs.decisions import Review
from tests.support.refunds import states
from tests.workflows.run.test_page_writes import LISTED, SAVE, form, job, page

__all__ = ["job"]
pytestmark = pytest.mark.integration
NO = "rejected_when: Not allowed"


def answers(*bodies):
    left = list(bodies)

    async def handler(_):
        return web.json_response(left.pop(0))

    return handler


@pytest.mark.recorded
async def test_a_no_under_http_200_is_no_success_and_can_be_sent_again(rig, job, pages):
    pages.routes["/save"] = answers({"ok": False, "why": "Over the limit"}, {"ok": True})
    doubted = await job("", "steps: [{request: POST /save, form: {a: 1}}]")
    assert (doubted.status, "Over the limit" in doubted.error.message) == ("needs_review", True)
    resolving = await rig.runs.resolve(doubted.run_id, Review(landed=False, by="ops", number=0), rig.queue)
    result = await rig.runs.result(resolving)
    assert (result.status, states(result)) == ("succeeded", ["rejected", "answered"])


@pytest.mark.parametrize(("proof", "status"), [("", "needs_review"), (LISTED, "succeeded")])
async def test_a_redirect_to_the_sites_no_outranks_a_check_and_not_done_when(job, pages, proof, status):
    pages.routes["/list"] = page(lambda: "Listed" if pages.posts else "None")
    pages.routes |= {"/pay": page("", 303, Location="/after"), "/after": "<p>Paid</p><p>Not allowed</p>"}
    result = await job(form("/pay", "Pay"), "steps: [{open: /}, {click: Pay}, {expect: Paid}]\n" + proof, NO)
    assert result.status == status


@pytest.mark.recorded
async def test_done_when_finds_a_write_that_landed_behind_a_4xx(job, pages):
    pages.routes |= {"/save": page("", 409), "/list": page(lambda: "Listed" if pages.posts else "None")}
    result = await job("<button onclick='save()'>Save</button>", SAVE + LISTED)
    assert (result.status, states(result), len(pages.posts)) == ("succeeded", ["confirmed"], 1)


async def test_an_earlier_write_does_not_excuse_a_rejected_one(job, pages):
    pages.routes |= {"/mail": page("", 400), "/list": page(lambda: "Listed" if pages.posts else "None")}
    result = await job("", "steps: [{request: POST /save}, {request: POST /mail}]\n" + LISTED)
    assert (result.status, states(result)) == ("failed", ["confirmed", "rejected"])


async def test_a_persisted_mutation_that_the_server_wants_in_full_goes_on(job, pages):
    pages.routes["/graphql"] = answers(
        {"errors": [{"message": "PersistedQueryNotFound"}]}, {"data": {"r": 1}}
    )
    html = """<script>const send = more => fetch('/graphql', {method: 'POST', body: JSON.stringify({
        operationName: 'Refund', extensions: {persistedQuery: {sha256Hash: 'f00'}}, ...more})})
        .then(answer => answer.json())</script>
        <button onclick="send().then(() => send({query: 'mutation Refund { r }'}))
            .then(() => out.append('Saved'))">Save</button>"""
    result = await job(html, SAVE + "may_write: [{request: POST /graphql, operation: Refund}]")
    assert (result.status, states(result)) == ("succeeded", ["rejected", "confirmed"])


async def test_two_actions_that_differ_only_in_a_header_both_go_out(job, pages):
    html = """<script>
        const act = id => fetch('/', {method: 'POST', body: '[7]', headers: {'Next-Action': id}})</script>
        <button onclick="act('a1').then(() => act('b2')).then(() => out.append('Saved'))">Save</button>"""
    result = await job(html, SAVE)
    assert [write.fields["next-action"] for write in result.writes] == [["a1"], ["b2"]]
    assert (result.status, len(pages.posts)) == ("succeeded", 2)
