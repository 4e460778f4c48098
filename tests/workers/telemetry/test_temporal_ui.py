import json
import uuid

import pytest
from google.protobuf.duration_pb2 import Duration
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from deskhand.playbooks.steps import Click, Locator
from deskhand.runs.decisions import Reply
from deskhand.workers.worker import running_worker
from deskhand.workflows.activity_calls import one_line
from deskhand.workflows.agent.actions import Captions
from deskhand.workflows.client.runs import Runs
from tests.support.rig import CREDENTIALS, until, write_site


@pytest.mark.integration
async def test_summaries_details_and_search_attributes_tell_the_story(rig, pages, tmp_path):
    pages.routes["/"] = "<form method=post action=/><label>PIN <input name=pin></label><button>Save</button>"
    job = """
        params: {order: text}
        steps: [{open: "/?q=${order}"}, {fill: PIN, with: "${secret.password}"}, {click: Save}]
        may_write: [{request: POST /, approve: true}]
    """
    folder, order = write_site(tmp_path, "url: ${env.SHOP_URL}", refund_order=job), "12001"
    handle = await rig.start(folder, pages.url, playbook="refund_order", params={"order": order})

    async def found(status):
        query = (
            "DeskhandSite = 'shop' AND DeskhandPlaybook = 'shop/refund_order' AND DeskhandPath = 'playbook'"
        )
        query += f" AND DeskhandStatus = '{status}' AND WorkflowId = '{handle.id}'"
        return (await rig.runs.temporal.count_workflows(query)).count

    await until(lambda: found("waiting"))
    metadata = await handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    assert "waiting for an approval: Send POST" in metadata.current_details
    await rig.runs.reply(handle.id, Reply(by="lead", approved=True))
    await until(lambda: found("succeeded"))
    scheduled = [
        e for e in await rig.events(handle.id) if e.HasField("activity_task_scheduled_event_attributes")
    ]
    summaries = [json.loads(event.user_metadata.summary.data) for event in scheduled]
    assert all(summaries) and any(each[0].isdigit() and each.endswith(". click Save") for each in summaries)
    assert any(order in each for each in summaries)
    assert not any("${" in each or CREDENTIALS["password"] in each for each in summaries)


@pytest.mark.integration
async def test_a_service_with_no_search_attributes_works_and_is_left_as_it_is(
    rig, tmp_path, pages, monkeypatch
):
    name, ours = uuid.uuid4().hex, rig.runs.temporal
    await ours.workflow_service.register_namespace(
        RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=Duration(seconds=86_400))
    )
    monkeypatch.setenv("TEMPORAL_ADDRESS", rig.address)
    client = await Client.connect(rig.address, namespace=name, data_converter=ours.data_converter)
    pages.routes["/"] = "Hello"
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", job="steps: [{open: /, expect: Hello}]")
    async with running_worker(rig.settings, client):
        runs = Runs(client, rig.runs.store)
        handle = await runs.start(name, rig.request(folder, pages.url, playbook="job"))
        assert (await runs.result(handle)).status == "succeeded"
    assert not [
        pair for pair in (await handle.describe()).typed_search_attributes if "Deskhand" in pair.key.name
    ]


def test_an_agents_reference_is_named_and_a_summary_is_one_short_line():
    captions = Captions()
    captions.saw('[a1 "Orders"] [a2 button "Save"]')
    said = [captions.of(Click(target=(Locator(ref=ref),))) for ref in ("a1", "a2", "b9")]
    assert said == ['click link "Orders"', 'click button "Save"', "click ref=b9"]
    assert one_line("a\nb") == "a b" and one_line("注" * 500) == "注" * 66
