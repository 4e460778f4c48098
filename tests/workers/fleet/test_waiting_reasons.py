"""What is said of an open run whose worker did not answer a query."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from temporalio.api.enums.v1 import PendingWorkflowTaskState as State
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionResponse

from deskhand.activities.scheduling.queues import _unanswered


@pytest.mark.parametrize(
    ("events", "state", "waited", "status"),
    [
        (2, State.PENDING_WORKFLOW_TASK_STATE_SCHEDULED, 0, "queued"),
        (40, State.PENDING_WORKFLOW_TASK_STATE_SCHEDULED, 60, "queued"),
        (40, State.PENDING_WORKFLOW_TASK_STATE_SCHEDULED, 0, "running"),
        (3, State.PENDING_WORKFLOW_TASK_STATE_STARTED, 60, "running"),
        (40, State.PENDING_WORKFLOW_TASK_STATE_UNSPECIFIED, 60, "running"),
    ],
)
def test_no_worker_has_a_run_only_while_its_task_lies_untaken(events, state, waited, status):
    described = DescribeWorkflowExecutionResponse()
    described.pending_workflow_task.state = state
    described.pending_workflow_task.scheduled_time.FromDatetime(datetime.now(UTC) - timedelta(seconds=waited))
    result = _unanswered(SimpleNamespace(id="r", history_length=events, raw_description=described))
    assert (result.status, "No worker" in result.summary) == (status, status == "queued")
