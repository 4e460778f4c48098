"""A worker falls silent in a wizard whose pages only a write leads to. The site's log is the witness."""

import asyncio
import signal
import uuid
from dataclasses import replace

import pytest
from aiohttp import web

from deskhand.workers.worker import running_worker
from tests.support.link import Link
from tests.support.processes import is_frozen
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration
WIZARD = """
steps:
  - open: /
  - {click: Next, expect: Saved 1}
  - {click: Next, expect: Saved 2}
  - {click: Next, expect: Saved 3}
"""


def serve_wizard(pages, folder, on_write):
    def form(number):
        return f"<form method=post action=/save><button name=part value={number}>Next</button></form>"

    async def save(_):
        on_write(number := len(pages.posts))
        return web.Response(text=f"<p>Saved {number}</p>{form(number + 1)}", content_type="text/html")

    pages.routes |= {"/": form(1), "/save": save}
    return write_site(folder, "url: ${env.SHOP_URL}", job=WIZARD)


async def times_missed(rig, handle):
    """How often the run has begun to wait for its worker."""
    scheduled = (event.activity_task_scheduled_event_attributes for event in await rig.events(handle.id))
    return sum(each.activity_type.name == "keep_lease" for each in scheduled)


async def test_a_wizard_goes_on_in_its_browser_after_its_worker_and_its_link_have_paused(
    rig, pages, tmp_path
):
    queue = uuid.uuid4().hex

    async def has_timed_out(count):
        events = await rig.events(handle.id)
        assert not events[-1].HasField("workflow_execution_failed_event_attributes"), events[-1]
        return sum(event.HasField("activity_task_timed_out_event_attributes") for event in events) >= count

    async with Link(rig.address) as link:
        with replace(rig, address=link.address).worker(queue) as worker:
            await asyncio.to_thread(worker.stdout.readline)
            pauses = {1: lambda: worker.send_signal(signal.SIGSTOP), 2: link.open.clear, 3: lambda: None}
            folder = serve_wizard(pages, tmp_path, lambda number: pauses[number]())
            handle = await rig.start(folder, pages.url, playbook="job", queue=queue, worker_wait_seconds=60)
            await until(lambda: has_timed_out(2))  # The lease and the step.
            worker.send_signal(signal.SIGCONT)
            await until(lambda: not link.open.is_set())
            await until(lambda: has_timed_out(4))
            link.open.set()
            result = await rig.runs.result(handle)
    assert (result.status, result.verified) == ("succeeded", True), result.summary
    assert pages.posts == [{"part": "1"}, {"part": "2"}, {"part": "3"}] and pages.gets.count("/") == 1
    assert await times_missed(rig, handle) >= 2


async def test_a_worker_that_was_waited_for_in_vain_sends_nothing_and_frees_its_slot(rig, pages, tmp_path):
    queue, folder = uuid.uuid4().hex, serve_wizard(pages, tmp_path, lambda _: None)
    pages.routes["/"] = pages.routes["/"].replace(
        "<button", "<button onclick=\"fetch('/first', {method: 'POST'})\""
    )
    with rig.worker(queue) as worker:
        await asyncio.to_thread(worker.stdout.readline)

        async def freeze(_):
            worker.send_signal(signal.SIGSTOP)
            return web.Response()

        pages.routes["/first"] = freeze
        handle = await rig.start(folder, pages.url, playbook="job", queue=queue, worker_wait_seconds=1)
        await until(lambda: is_frozen(worker.pid))
        async with running_worker(rig.settings, rig.runs.temporal, task_queue=queue, warm=False):
            assert (await rig.runs.result(handle)).status == "needs_review"
        worker.send_signal(signal.SIGCONT)
        write_site(tmp_path, "url: ${env.SHOP_URL}", look="steps: [{open: /}]")
        assert (await rig.run(folder, pages.url, playbook="look", queue=queue)).status == "succeeded"
    assert pages.posts == [{}] and await times_missed(rig, handle) == 1
