"""The Webhook workflow, which tells a caller that a run has ended or waits, and may outlive that run."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from deskhand.activities.webhooks import ANSWER_SECONDS, Delivery, Webhooks
from deskhand.core.base_model import digest
from deskhand.core.results import Result

_BACKING_OFF = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(hours=1))
_GIVING_UP = timedelta(days=3)


@workflow.defn
class Webhook:
    @workflow.run
    async def run(self, delivery: Delivery) -> int:
        return await workflow.execute_activity_method(
            Webhooks.deliver_webhook,
            delivery,
            start_to_close_timeout=timedelta(seconds=ANSWER_SECONDS + 5),
            schedule_to_close_timeout=_GIVING_UP,
            retry_policy=_BACKING_OFF,
            summary=f"tell the caller: {delivery.result.status}",
        )


async def announce(url: str | None, result: Result) -> None:
    """Starts a Webhook workflow for the result, unless one has already been started for the same status
    change.
    """
    if not url or not (result.ended or result.waiting):
        return
    began, waiting = result.started_at or workflow.info().run_id, result.waiting
    change = digest(result.run_id, began, result.status, len(result.decisions), waiting)
    with suppress(WorkflowAlreadyStartedError):
        await workflow.start_child_workflow(
            Webhook.run,
            Delivery(id=f"msg_{change}", url=url, result=result),
            id=f"{result.run_id}/webhook-{change[:12]}",
            id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            static_summary=f"webhook: {result.status}",
        )
