"""The Notification workflow, which delivers one message about a run, and may outlive that run."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from deskhand.activities.mail.notifications import SEND_SECONDS, Notifications
from deskhand.core.base_model import digest
from deskhand.core.results import Result
from deskhand.runs.jobs import is_own_queue
from deskhand.runs.notifications import Notice

_BACKING_OFF = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=5))
_GIVING_UP = timedelta(days=3)
_COMMAND_WAITS_SECONDS = 20


@workflow.defn
class Notification:
    @workflow.run
    async def run(self, notice: Notice) -> bool:
        return await workflow.execute_activity_method(
            Notifications.send_notice,
            notice,
            start_to_close_timeout=timedelta(seconds=SEND_SECONDS),
            retry_policy=_BACKING_OFF,
            summary=f"send to {notice.secret}",
        )


async def send_notices(notices: Iterable[Notice], result: Result) -> None:
    """Starts a Notification for each message about this result, unless one has been started for it before."""
    sending = []
    for notice in notices:
        change = digest(
            result.started_at, result.status, len(result.decisions), result.waiting, notice.secret
        )
        with suppress(WorkflowAlreadyStartedError):
            child = await workflow.start_child_workflow(
                Notification.run,
                notice,
                id=f"{result.run_id}/notification-{change[:12]}",
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                execution_timeout=_GIVING_UP,
                static_summary=f"notification: {result.status}",
            )
            sending.append(child)
    if sending and result.ended and is_own_queue(workflow.info().task_queue):
        # The queue's only worker is a command, which ends when the run does.
        sent = asyncio.gather(*sending, return_exceptions=True)
        with suppress(TimeoutError):
            await workflow.wait_condition(sent.done, timeout=_COMMAND_WAITS_SECONDS)
