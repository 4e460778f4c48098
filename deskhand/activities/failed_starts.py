"""A scheduled run that cannot begin. No caller waits to hear of it, so it leaves a record."""

from datetime import UTC, datetime

from deskhand.activities.messages import BeginCall, Beginning
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result
from deskhand.core.telemetry.logs import log_status
from deskhand.runs.jobs import Job, Record
from deskhand.storage.store import Store


async def false_start(store: Store, call: BeginCall, why: DeskhandError) -> Beginning:
    """Raises `why` for any other run. The record has no plan, and so does not claim the key."""
    if not call.request.scheduled_for:
        raise why
    if (stored := await store.record(call.run_id)) and stored.job.request.plan:
        raise why
    request, now = call.request.model_copy(update={"plan": None, "sealed": {}}), datetime.now(UTC)
    job = Job(run_id=call.run_id, request=request, scope="read", started_at=now, task_queue=call.task_queue)
    result = Result(
        run_id=call.run_id,
        status="failed",
        directive=request.directive,
        playbook=request.playbook,
        path="playbook" if request.playbook else "agent",
        summary=str(why),
        error=why.error,
        started_at=now,
    )
    await store.save(Record(job=job, result=result))
    log_status(result)
    return Beginning(result=result)
