"""What a hosted Temporal would bill for. `benchmarks.actions` counts it all at the server."""

import asyncio

import pytest
from temporalio.client import WorkflowHandle

from deskhand.runs.decisions import Reply
from tests.support.api import api_for
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration


async def test_a_run_that_waits_with_its_browser_sends_no_heartbeat_and_is_not_polled(
    rig, pages, tmp_path, monkeypatch
):
    pages.routes["/"] = "<label>Code <input></label>"
    job = "steps: [{open: /}, {ask: 'Which code?', as: code}, {fill: Code, with: '${code}'}, {expect: Code}]"
    folder, queries, query = write_site(tmp_path, "url: ${env.SHOP_URL}", job=job), [], WorkflowHandle.query
    handle = await rig.start(folder, pages.url, playbook="job")
    await rig.waiting(handle)

    async def is_quiet():
        described = (await handle.describe()).raw_description
        pending = [
            (each.activity_type.name, each.activity_options.heartbeat_timeout.seconds)
            for each in described.pending_activities
        ]
        return pending == [("keep_lease", 0)] and not described.HasField("pending_workflow_task")

    def counted(self, name, *arguments, **options):
        queries.append(name)
        return query(self, name, *arguments, **options)

    await until(is_quiet)
    monkeypatch.setattr(WorkflowHandle, "query", counted)
    async with api_for(rig, folder, pages.url) as api:
        stream = asyncio.create_task(api.events(f"/runs/{handle.id}/stream"))
        updates = []
        following = asyncio.create_task(rig.runs.follow(handle, updates.append))
        await until(lambda: len(updates) > 1)  # The second comes after 3 s with no news.
        for _ in range(5):
            assert (await rig.runs.get(handle.id)).status == "waiting"
        assert len(queries) <= 5, queries  # One each, and two for the history that they found.
        await rig.runs.reply(handle.id, Reply(by="dana", answer="42"))
        assert (await following).status == "succeeded"
        kinds = [event["type"] for event in await stream]
    assert kinds == ["started", "step", "wait", "resumed", "step", "step", "result"]
    assert pages.gets.count("/") == 1
    timers = [e for e in await rig.events(handle.id) if e.HasField("timer_started_event_attributes")]
    assert len(timers) == 1  # The question's, and none for the run's timeout.
