"""One key makes one refund, whatever is done to its workflow."""

import asyncio
import uuid

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest

from deskhand.core.errors import DeskhandError
from deskhand.runs.decisions import Review
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import until, write_site

pytestmark = pytest.mark.integration


async def reset(rig, run_id, execution, event_id):
    request = ResetWorkflowExecutionRequest(
        namespace="default",
        workflow_execution=WorkflowExecution(workflow_id=run_id, run_id=execution),
        workflow_task_finish_event_id=event_id,
        request_id=uuid.uuid4().hex,
    )
    await rig.runs.temporal.workflow_service.reset_workflow_execution(request)
    return await rig.runs.result(rig.runs.handle(run_id))


async def test_ten_callers_with_one_key_make_one_refund_and_share_its_result(rig, shop, playbooks, order):
    key, directive = uuid.uuid4().hex, f"Refund 5 on order {order}"
    results = await asyncio.gather(*(rig.run(playbooks, shop.url, directive, key=key) for _ in range(10)))
    later = await rig.run(
        playbooks, shop.url, playbook="refund_order", params={"order": order, "amount": "5"}, key=key
    )
    assert later.status == "succeeded" and results == [later] * 10 and refunds(shop, order) == [5]


async def test_a_key_with_other_input_is_refused_while_it_runs_and_after(rig, proxy, shop, playbooks, order):
    armed = proxy.arm("slow_answer", path=REFUND_PATH, seconds=2)
    handle = await rig.start(playbooks, proxy.url, f"Refund 5 on order {order}")
    await until(armed.fired.is_set)
    with pytest.raises(DeskhandError, match="other input"):
        await rig.start(playbooks, proxy.url, f"Refund 6 on order {order}", key=handle.id)
    first = await rig.runs.result(handle)
    refused = await rig.run(playbooks, proxy.url, f"Refund 6 on order {order}", key=handle.id)
    assert (refused.error.code, await rig.runs.get(handle.id), refunds(shop, order)) == (
        "key_conflict",
        first,
        [5],
    )


@pytest.mark.parametrize("done_when", [True, False])
async def test_a_reset_to_any_point_sends_nothing_again(rig, shop, tmp_path, order, done_when):
    folder = write_site(tmp_path, refund_order=refund_playbook(done_when=done_when))
    handle = await rig.start(folder, shop.url, f"Refund 5 on order {order}")
    first = await rig.runs.result(handle)
    events = await rig.events(handle.id)
    points = [
        event.event_id for event in events if event.HasField("workflow_task_completed_event_attributes")
    ]
    for point in points[::3]:
        assert await reset(rig, handle.id, handle.result_run_id, point) == first
    assert refunds(shop, order) == [5]


async def test_a_workflow_terminated_during_its_write_needs_review(rig, proxy, shop, playbooks, order):
    armed, directive = proxy.arm("slow_answer", path=REFUND_PATH, seconds=1), f"Refund 5 on order {order}"
    handle = await rig.start(playbooks, proxy.url, directive)
    await until(armed.fired.is_set)
    await handle.terminate()
    assert (await rig.run(playbooks, proxy.url, directive)).error.code == "locked"
    assert (await rig.run(playbooks, proxy.url, directive, key=handle.id)).status == "needs_review"
    resolving = await rig.runs.resolve(handle.id, Review(landed=True, by="ops", number=0), rig.queue)
    assert ((await rig.runs.result(resolving)).status, refunds(shop, order)) == ("succeeded", [5])
