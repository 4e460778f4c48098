"""Two API routes that the console needs: the job that a run was given, and the proposed repairs."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import JsonValue

from deskhand.api.auth.access import Reader
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, RunId
from deskhand.authoring.repairs import Proposal, proposals
from deskhand.core.base_model import Model
from deskhand.guardrails.intent.scope import Scope
from deskhand.runs.jobs import not_found

router = APIRouter()


class JobFacts(Model):
    playbook: str | None
    batch: bool
    """True for a batch, which has no params. Each of its rows is a run with params of its own."""
    params: dict[str, JsonValue]
    site_url: str | None
    scope: Scope
    model: str | None
    recording: bool
    schedule: str | None
    scheduled_for: datetime | None


class Repairs(Model):
    repairs: list[Proposal]


@router.get("/runs/{run_id}/job", tags=["runs"], responses=error_responses(404))
async def read_job(api: Api, _: Reader, run_id: RunId) -> JobFacts:
    """Return what the run was asked to do. This is available once a worker has begun the run."""
    if not (record := await api.store.record(run_id)):
        raise not_found(run_id)
    request, plan = record.job.request, record.job.request.plan
    is_batch = await api.store.is_batch(run_id)
    return JobFacts(
        playbook=record.result.playbook,
        batch=is_batch,
        params={} if is_batch else (plan or request).params,
        site_url=plan.site.url if plan else request.schedule and request.schedule.site_url,
        scope=record.job.scope,
        model=request.model,
        recording=bool(plan and request.recording),
        schedule=request.schedule.name if request.schedule else None,
        scheduled_for=request.scheduled_for,
    )


@router.get("/repairs", tags=["playbooks"])
async def list_repairs(api: Api, _: Reader) -> Repairs:
    """List the proposed fixes for playbooks whose site has changed. `deskhand learn` applies one."""
    return Repairs(repairs=await proposals(api.settings))
