"""A worker dies or freezes at each named point of a refund, and another takes over."""

import asyncio
import os
import signal
import uuid

import pytest

from deskhand.browser.session import Session
from deskhand.workers.worker import running_worker
from tests.support.processes import browsers_of, has_ended, is_frozen
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration

ENDINGS = {
    "leased": ("succeeded", [5]),
    "proving": ("succeeded", [5]),
    "held": ("succeeded", [5]),
    "accepted": ("succeeded", [5]),
    "marked": ("needs_review", []),
    "answered": ("succeeded", [5]),
    "acted": ("succeeded", [5]),
    "finishing": ("succeeded", [5]),
}


async def rescue(rig, handle, queue):
    async with running_worker(rig.settings, rig.runs.temporal, task_queue=queue, warm=False):
        return (await rig.runs.result(handle)).status


@pytest.mark.timeout(480)
async def test_a_refund_is_sent_at_most_once_wherever_the_worker_dies(rig, shop, tmp_path, open_orders):
    folder, rescues = write_site(tmp_path, refund_order=refund_playbook(seconds=1)), {}
    # The next worker goes to its death while the last one's silence is waited out.
    async with asyncio.TaskGroup() as group:
        for point in ENDINGS:
            queue, order = uuid.uuid4().hex, next(open_orders)
            with rig.worker(queue, DESKHAND_CRASH_AT=point) as doomed:
                handle = await rig.start(folder, shop.url, f"Refund 5 on order {order}", queue=queue)
                await until(lambda: doomed.poll() == -signal.SIGKILL)
            rescues[point] = group.create_task(rescue(rig, handle, queue)), order
    assert {
        point: (task.result(), refunds(shop, order)) for point, (task, order) in rescues.items()
    } == ENDINGS


async def test_a_frozen_worker_that_wakes_late_sends_nothing(rig, shop, playbooks, order):
    queue = uuid.uuid4().hex
    with rig.worker(queue, DESKHAND_CRASH_AT="held:SIGSTOP") as frozen:
        handle = await rig.start(playbooks, shop.url, f"Refund 5 on order {order}", queue=queue)
        await until(lambda: is_frozen(frozen.pid))
        assert await rescue(rig, handle, queue) == "succeeded"
        frozen.send_signal(signal.SIGCONT)
        assert (await rig.run(playbooks, shop.url, "Cancel order 12004", queue=queue)).status == "succeeded"
    assert refunds(shop, order) == [5]


async def test_a_run_outlives_its_browser_and_no_browser_outlives_its_worker(
    rig, proxy, shop, playbooks, open_orders
):
    queue = uuid.uuid4().hex
    with rig.worker(queue) as worker:
        for method in ("GET", "POST"):
            order = next(open_orders)
            armed = proxy.arm(
                method=method, path=REFUND_PATH, after=lambda: browsers_of(worker.pid)[0].kill()
            )
            result = await rig.run(playbooks, proxy.url, f"Refund 5 on order {order}", queue=queue)
            assert (armed.fired.is_set(), result.status, refunds(shop, order)) == (True, "succeeded", [5]), (
                method
            )
        browsers = await asyncio.to_thread(browsers_of, worker.pid)
    assert browsers and await until(lambda: all(map(has_ended, browsers)))


async def test_a_browser_that_dies_while_a_tab_is_made_ready_is_not_waited_for(
    rig, shop, playbooks, order, monkeypatch
):
    use_scratch_tab, killed, queue = Session.use_scratch_tab, [], uuid.uuid4().hex

    async def dies_after_the_refund(session, wanted):
        if refunds(shop, order) and not killed:
            killed.extend(await session.chromium.process_ids())
            os.kill(killed[0], signal.SIGKILL)
            await asyncio.Future()  # Playwright never answers some calls that were under way.
        await use_scratch_tab(session, wanted)

    monkeypatch.setattr(Session, "use_scratch_tab", dies_after_the_refund)
    monkeypatch.setattr("deskhand.activities.browser.steps._HUNG_SECONDS", 3600)
    async with running_worker(rig.settings, rig.runs.temporal, task_queue=queue, slots=1, warm=False):
        result = await rig.run(playbooks, shop.url, f"Refund 5 on order {order}", queue=queue)
    assert (bool(killed), result.status, refunds(shop, order)) == (True, "succeeded", [5])
