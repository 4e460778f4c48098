"""Numbers the runs of each job in the store, so that an assistant's retry of an MCP call gets the same run.

An assistant cannot be trusted to keep an idempotency key, so the job itself is the key. Each run of a job
gets a number in the store. A call belongs to the latest run, unless it gives `again_after`.
"""

from datetime import UTC, datetime, timedelta

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.planning.batches.keys import assign_run_ids
from deskhand.runs.jobs import RunRequest
from deskhand.storage.store import safe_name
from deskhand.workflows.client.runs import Runs

PREFIX = "mcp-"
REMEMBERED = timedelta(hours=24)
"""After this long, the same call starts a new run."""


async def key_for(runs: Runs, request: RunRequest, again_after: str | None) -> str:
    """Returns the id of the run that this call belongs to. Concurrent calls get the same id."""
    plan = request.plan
    assert plan
    job = " ".join((request.directive or "").split())
    if playbook := plan.playbook:  # As in a batch, 5 and 5.00 are the same amount.
        job = assign_run_ids(
            playbook.name, {1: plan.params}, playbook, plan.site.locale, send_identical=False
        )[0].run_id
    name = safe_name(plan.playbook.name.rpartition("/")[2]) if plan.playbook else "run"
    stem = f"{PREFIX}{name}-{digest(plan.site.url, job)[:16]}"
    folder = f"assistant/{stem}"
    number = max(map(int, await runs.store.names(folder)), default=0)
    if again_after and again_after not in (f"{stem}-{each}" for each in range(1, number + 1)):
        message = f"{again_after} is no earlier run of this job with these params. Leave out again_after."
        raise DeskhandError(Code.INVALID_INPUT, message)
    last = f"{stem}-{number}"
    if not number or await _needs_new_run(
        runs, request, last, f"{folder}/{number}", asked=again_after == last
    ):
        number += 1
        await runs.store.create(f"{folder}/{number}", datetime.now(UTC).isoformat().encode())
    return f"{stem}-{number}"


async def _needs_new_run(runs: Runs, request: RunRequest, run_id: str, claim: str, *, asked: bool) -> bool:
    """Whether the latest run no longer answers this call. `asked` says that `again_after` names that run."""
    if not (record := await runs.store.record(run_id)):
        since = datetime.fromisoformat((await runs.store.get(claim) or b"").decode())
        return datetime.now(UTC) - since > REMEMBERED and not await runs.queue_of(run_id)
    result = record.result
    if not result.ended or result.status == "needs_review":
        return False
    if record.frees_its_key and not record.job.request.same_job(request):
        return True
    ended_at = record.job.started_at + timedelta(milliseconds=result.duration_ms)
    return asked or datetime.now(UTC) - ended_at > REMEMBERED
