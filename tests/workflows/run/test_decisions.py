"""Verdicts, stops, answers and denials are part of a run's state."""

import asyncio
import uuid
from datetime import UTC, datetime

import pytest
from aiohttp import web

from deskhand.core.errors import DeskhandError
from deskhand.runs.decisions import Reply, Review, review_for
from deskhand.workers.worker import running_worker
from tests.support.refunds import states
from tests.support.rig import until, write_site
from tests.workflows.run.test_page_writes import LISTED, SAVE, job, page, sent

__all__ = ["job"]
pytestmark = pytest.mark.integration
YES = Reply(by="lead", approved=True)
TWO_WRITES = """
    steps: [{request: POST /a, form: {to: /a}}, {request: POST /b, form: {to: /b}}]
    done_when: [{open: /list}, {expect: Listed, timeout: 100ms}]
"""
LOOP = """
    params: {items: list}
    steps: [{for_each: "${items}", steps: [{request: POST /pay, form: {to: "${item}"}}]}]
"""


async def resolve(rig, result, **verdict):
    review = review_for(result, Review(by="dana", **verdict), seen=None)
    return await rig.runs.result(await rig.runs.resolve(result.run_id, review, rig.queue))


async def start(rig, pages, folder, playbook, **fields):
    write_site(folder, "url: ${env.SHOP_URL}", job=playbook)
    return await rig.start(folder, pages.url, playbook="job", **fields)


@pytest.mark.recorded
async def test_each_write_in_doubt_takes_its_own_verdict(rig, job, pages):
    pages.routes["/list"] = page(lambda: "Listed" if sent(pages).count("/b") == 2 else "None")
    doubted = await job("", TWO_WRITES)
    assert [write["number"] for write in doubted.error.details["writes"]] == [1, 2]
    for verdict in ({"landed": False}, {"writes": {1: True}}, {"writes": {1: True, 2: True, 3: True}}):
        with pytest.raises(DeskhandError, match="its own verdict"):
            await resolve(rig, doubted, **verdict)
    result = await resolve(rig, doubted, writes={1: True, 2: False})
    assert (result.status, result.verified, sent(pages)) == ("succeeded", False, ["/a", "/b", "/b"])
    assert "dana found that it landed (step 1)" in result.summary
    assert "dana found that it did not land (write 2 of step 2)" in result.summary
    assert [(each.write, each.verdict) for each in result.decisions] == [(1, "landed"), (2, "not_landed")]


async def test_a_missing_write_is_not_sent_again_across_one_that_landed(rig, job, pages):
    pages.routes["/list"] = "None"
    result = await resolve(rig, await job("", TWO_WRITES), writes={1: False, 2: True})
    assert (result.status, states(result), len(pages.posts)) == ("failed", ["rejected", "confirmed"], 2)


async def test_a_write_that_shows_after_a_verdict_against_it_is_not_sent_again(rig, job, pages):
    pages.routes |= {"/save": page("", 504), "/list": "None"}
    doubted = await job(
        "<button onclick='save()'>Save</button>", SAVE + LISTED.replace("}]", ", timeout: 1s}]")
    )
    pages.routes["/list"] = "Listed"
    result = await resolve(rig, doubted, landed=False)
    assert (result.status, states(result), len(pages.posts)) == ("succeeded", ["confirmed"], 1)


async def test_an_abandoned_run_sends_nothing_and_frees_its_lock(rig, job, pages):
    pages.routes["/save"] = page("", 502)
    playbook = "steps: [{request: POST /save}]"
    result = await resolve(rig, await job("", playbook), abandon=True)
    assert (result.status, result.error.code, states(result)) == ("failed", "abandoned", ["unknown"])
    assert (result.decisions[0].by, len(pages.posts)) == ("dana", 1)
    pages.routes["/save"] = "Saved"
    assert (await job("", playbook)).status == "succeeded"


@pytest.mark.parametrize("during", ["the write", "the review"])
async def test_a_stop_outlives_a_review(rig, pages, tmp_path, during):
    answer = asyncio.Event()

    async def lost(_):
        await answer.wait()
        return web.Response(status=502)

    pages.routes["/pay"] = lost
    handle = await start(rig, pages, tmp_path, LOOP, params={"items": [*"abc"]})
    await until(lambda: pages.posts)
    if during == "the write":
        await rig.runs.stop(handle.id, "ops")
    answer.set()
    doubted = await rig.runs.result(handle)
    if during == "the review":
        await rig.runs.stop(handle.id, "ops")
    result = await resolve(rig, doubted, landed=True)
    assert (result.status, sent(pages), result.not_tried) == ("stopped", ["a"], ("1[2]/1.1", "1[3]"))
    events = (await rig.runs.store.record(handle.id)).timeline
    assert [event.decision.by for event in events if event.type == "stop"] == ["ops"]


@pytest.mark.recorded
async def test_an_answer_outlives_an_approval_and_each_event_names_its_own_decision(rig, pages, tmp_path):
    playbook = """
        steps: [{ask: "Why?", as: why}, {request: POST /save, form: {to: "${why}"}}]
        may_write: [{request: POST /save, approve: true}]
    """
    handle = await start(rig, pages, tmp_path, playbook)
    await rig.waiting(handle)
    await rig.runs.reply(handle.id, Reply(by="ops", answer="Fraud"))
    assert (await rig.waiting(handle)).kind == "approval"
    await rig.runs.reply(handle.id, YES)
    assert ((await rig.runs.result(handle)).status, sent(pages)) == ("succeeded", ["Fraud"])
    events = (await rig.runs.store.record(handle.id)).timeline
    assert [event.summary for event in events if event.type == "resumed"] == [
        "ops: answered",
        "lead: approved",
    ]


async def test_an_answer_and_a_wait_for_approval_outlive_their_execution(rig, pages, tmp_path):
    playbook = (
        'steps: [{ask: "Why?", as: why}, {approve: "Go?"}, {request: POST /save, form: {to: "${why}"}}]'
    )
    handle = await start(rig, pages, tmp_path, playbook)
    await rig.waiting(handle)
    await rig.runs.reply(handle.id, Reply(by="ops", answer="Fraud"))
    await until(lambda: stored_wait(rig, handle.id, "approval"))
    await handle.terminate()
    again = await start(rig, pages, tmp_path, playbook, key=handle.id)
    await rig.runs.reply(handle.id, YES)
    assert ((await rig.runs.result(again)).status, sent(pages)) == ("succeeded", ["Fraud"])


async def stored_wait(rig, run_id, kind):
    record = await rig.runs.store.record(run_id)
    return record and (waiting := record.result.waiting) and waiting.kind == kind and waiting


async def test_an_approval_past_its_time_is_refused_by_a_worker_that_has_just_come_back(rig, pages, tmp_path):
    queue = uuid.uuid4().hex
    worker = {"task_queue": queue, "warm": False}
    async with running_worker(rig.settings, rig.runs.temporal, **worker):
        playbook = 'steps: [{approve: "Go?", expires: 3s}, {request: POST /save}]'
        handle = await start(rig, pages, tmp_path, playbook, queue=queue)
        waiting = await until(lambda: stored_wait(rig, handle.id, "approval"))
    await until(lambda: datetime.now(UTC) > waiting.expires_at)
    late = asyncio.create_task(rig.runs.reply(handle.id, YES))
    async with running_worker(rig.settings, rig.runs.temporal, **worker):
        with pytest.raises(DeskhandError, match=r"expired|not waiting|has ended"):
            await late
        assert ((await rig.runs.result(handle)).error.code, pages.posts) == ("wait_expired", [])


async def test_a_denial_stays_in_the_record_when_its_key_runs_again(rig, pages, tmp_path):
    playbook, key = 'steps: [{approve: "Go?"}, {request: POST /save}]', uuid.uuid4().hex
    for reply in (Reply(by="lead", approved=False), Reply(by="chief", approved=True)):
        await rig.waiting(handle := await start(rig, pages, tmp_path, playbook, key=key))
        await rig.runs.reply(key, reply)
        result = await rig.runs.result(handle)
    assert [(each.verdict, each.by) for each in result.decisions] == [
        ("denied", "lead"),
        ("approved", "chief"),
    ]
