"""Stored runs that never ran, for the list."""

from datetime import UTC, datetime, timedelta

from deskhand.core.results import Result
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import Site
from deskhand.runs.jobs import Job, Record, RunRequest

FIRST = datetime(2026, 1, 1, tzinfo=UTC)


def stored_run(run_id, hours, status, site="a", playbook="one", path="playbook", like=None, params=None):
    """It began that many hours after FIRST. `like` is a real record, to give it a real one's size."""
    began, name = FIRST + timedelta(hours=hours), playbook and f"{site}/{playbook}"
    if not like:
        request = RunRequest(plan=Plan(site=Site(name=site, url="https://site.invalid")))
        job = Job(run_id=run_id, request=request, scope="read", started_at=began, task_queue="none")
        like = Record(job=job, result=Result(run_id=run_id, status=status))
    plan = like.job.plan.model_copy(update={"site": like.job.plan.site.model_copy(update={"name": site})})
    plan = plan.model_copy(update={"params": params or plan.params})
    request = like.job.request.model_copy(update={"plan": plan})
    job = like.job.model_copy(update={"run_id": run_id, "started_at": began, "request": request})
    facts = {"run_id": run_id, "status": status, "playbook": name, "path": path, "started_at": began}
    return like.model_copy(update={"job": job, "result": like.result.model_copy(update=facts)})
