"""A worker freezes while it begins a run, and wakes when another worker has done the job."""

import asyncio
import uuid

import pytest

from deskhand.activities.messages import BeginCall
from deskhand.activities.records import Records
from deskhand.storage.store import Store, run_folder
from deskhand.workers.worker import running_worker
from tests.support.refunds import refund_playbook, refunds
from tests.support.rig import write_site

pytestmark = pytest.mark.integration


class FreezingStore(Store):
    """Freezes once it has read a record so many times."""

    def __init__(self, settings, reads):
        super().__init__(settings)
        self.reads = reads
        self.frozen, self.woken = asyncio.Event(), asyncio.Event()

    async def record(self, run_id):
        record = await super().record(run_id)
        self.reads -= 1
        if not self.reads:
            self.frozen.set()
            await self.woken.wait()
        return record


@pytest.mark.parametrize(
    ("failed_before", "reads", "then"),
    [(False, 1, "succeeded"), (True, 1, "succeeded"), (True, 2, "needs_review")],
)
async def test_a_late_beginning_never_frees_the_key(rig, shop, tmp_path, order, failed_before, reads, then):
    key, queue, store = uuid.uuid4().hex, uuid.uuid4().hex, FreezingStore(rig.settings, reads)
    job = tmp_path, shop.url, f"Refund 5 on order {order}"
    playbook = refund_playbook(done_when=False)
    if failed_before:
        write_site(tmp_path, refund_order=playbook.replace("open: ", "open: /gone", 1))
        assert (await rig.run(*job, key=key)).status == "failed"
    write_site(tmp_path, refund_order=playbook)
    handle = await rig.start(*job, key=key, queue=queue)
    execution = (await handle.describe()).run_id
    call = BeginCall(run_id=key, execution=execution, request=rig.request(*job), task_queue=queue)
    late = asyncio.create_task(Records(rig.settings, store).begin(call))
    await store.frozen.wait()
    async with running_worker(rig.settings, rig.runs.temporal, task_queue=queue, warm=False):
        assert (await rig.runs.result(handle)).status == "succeeded"
    store.woken.set()
    await late
    assert ((await rig.run(*job, key=key)).status, refunds(shop, order)) == (then, [5])


async def test_a_late_beginning_does_not_put_its_own_run_in_doubt(rig, shop, tmp_path, order):
    write_site(tmp_path, refund_order=refund_playbook(done_when=False))
    job, key, store = (tmp_path, shop.url, f"Refund 5 on order {order}"), uuid.uuid4().hex, rig.runs.store
    records = Records(rig.settings, store)
    call = BeginCall(run_id=key, execution="first", request=rig.request(*job), task_queue=rig.queue)
    began = await records.begin(call)
    other = await rig.run(*job)
    marker = await store.get(f"{run_folder(other.run_id)}/writes/00000000")
    await store.put(f"{run_folder(key)}/writes/00000000", marker)

    assert (await records.begin(call)).record == began.record == await store.record(key)
    after_a_reset = await records.begin(call.model_copy(update={"execution": "second"}))
    assert after_a_reset.result.status == "needs_review"
