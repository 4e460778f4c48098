"""The API routes that were made for the console: a run's job and question, the overview and repairs."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from pydantic import JsonValue

from deskhand.api.auth.access import Reader
from deskhand.api.console.overview import Overview, overview
from deskhand.api.console.questions import Form, Rule, form_of, places_of, rule_of
from deskhand.api.errors import error_responses
from deskhand.api.service import CALL_SECONDS, Api, RunId, Service
from deskhand.authoring.repairs import Proposal, proposals
from deskhand.core.base_model import Model
from deskhand.core.job_plans import Scope
from deskhand.core.results import Result
from deskhand.planning.batches.keys import PREVIEW, batches_named
from deskhand.playbooks.steps import Select
from deskhand.playbooks.values import walk
from deskhand.runs.decisions import Stop
from deskhand.runs.jobs import Record, not_found

router = APIRouter()
_RECORD_TRIES = 20
_RECORD_SECONDS = 0.1


class JobFacts(Model):
    playbook: str | None
    batch: bool
    """True for a batch, which has no params. Each of its rows is a run with params of its own."""
    row_of: str | None
    """The id of the batch that the run is a row of."""
    params: dict[str, JsonValue]
    site_url: str | None
    labels: dict[str, str]
    """The `label` of each param that has one."""
    option_codes: list[str]
    """The names in the run's data that hold what a form sends for a chosen option, such as a record's id."""
    scope: Scope
    model: str | None
    recording: bool
    schedule: str | None
    scheduled_for: datetime | None
    started_by: str | None
    dry_run: bool
    stop: Stop | None
    """A stop that was asked for, even if no worker has taken it yet."""


class Question(Model):
    """What a run asks of a person, in the words of its playbook."""

    run: Result
    job: JobFacts | None = None
    forms: dict[str, Form] = {}
    """The form of the approval under `waiting`, and that of each write in doubt under its number."""
    rule: Rule | None = None


class Repairs(Model):
    repairs: list[Proposal]


@router.get("/runs/{run_id}/job", tags=["runs"], responses=error_responses(404))
async def read_job(api: Api, _: Reader, run_id: RunId) -> JobFacts:
    """Return what the run was asked to do. This is available once a worker has begun the run."""
    if not (record := await api.store.record(run_id)):
        raise not_found(run_id)
    return await _facts_of(api, record)


async def _facts_of(api: Service, record: Record) -> JobFacts:
    request, plan = record.job.request, record.job.request.plan
    is_batch = await api.store.is_batch(record.job.run_id)
    declared = plan.playbook.params if plan and plan.playbook else {}
    steps = walk(plan.playbook.steps if plan and plan.playbook else ())
    return JobFacts(
        playbook=record.result.playbook,
        batch=is_batch,
        row_of=await _batch_of(api, record.job.run_id),
        params={} if is_batch else (plan or request).params,
        site_url=plan.site.url if plan else request.schedule and request.schedule.site_url,
        labels={name: param.label for name, param in declared.items() if param.label},
        option_codes=[step.store_as for step in steps if isinstance(step, Select) and step.store_as],
        scope=record.job.request.scope or (record.result.plan or record.job).scope,
        model=request.model,
        recording=bool(plan and request.recording),
        schedule=request.schedule.name if request.schedule else None,
        scheduled_for=request.scheduled_for,
        started_by=request.started_by,
        dry_run=request.dry_run,
        stop=await api.store.stop_of(record.job),
    )


async def _batch_of(api: Service, run_id: str) -> str | None:
    for batch_id in batches_named([run_id]):
        if await api.store.is_batch(batch_id):
            return batch_id + PREVIEW * run_id.endswith(PREVIEW)
    return None


@router.get("/runs/{run_id}/question", tags=["decisions"], responses=error_responses(404))
async def read_question(api: Api, _: Reader, run_id: RunId) -> Question:
    """Return the run, with the labels, the rule and the places that a person needs in order to decide."""
    async with asyncio.timeout(CALL_SECONDS):
        run = await api.runs.get(run_id)
    # A run begins to wait a moment before its record says so.
    for _try in range(_RECORD_TRIES):
        record = await api.store.intact_record(run_id)
        if record and (record.result.waiting, record.result.ended) == (run.waiting, run.ended):
            break
        await asyncio.sleep(_RECORD_SECONDS)
    else:
        return Question(run=run, job=record and await _facts_of(api, record))
    job, waiting = await _facts_of(api, record), run.waiting
    if not record.state:
        return Question(run=run, job=job)
    if waiting:
        place = (await places_of(record, {waiting.step})).get(waiting.step)
        form = form_of(record, place, waiting.write)
        return Question(run=run, job=job, forms={"waiting": form}, rule=rule_of(record, place, form))
    doubted = {str(n): write for n, write in enumerate(run.writes, 1) if write.state == "unknown"}
    places = await places_of(record, {write.step for write in doubted.values()})
    forms = {number: form_of(record, places.get(write.step), write) for number, write in doubted.items()}
    return Question(run=run, job=job, forms=forms)


@router.get("/overview", tags=["playbooks"])
async def read_overview(
    api: Api,
    _: Reader,
    days: Annotated[int, Query(ge=1, le=92)] = 28,
    timezone: Annotated[ZoneInfo | None, Query(description="Where days are counted. UTC by default.")] = None,
) -> Overview:
    """Return each playbook's figures for each of the last days, with the failing playbooks first."""
    return await overview(api.catalog, datetime.now(timezone or UTC), days)


@router.get("/repairs", tags=["playbooks"])
async def list_repairs(api: Api, _: Reader) -> Repairs:
    """List the proposed fixes for playbooks whose site has changed. `deskhand learn` applies one."""
    return Repairs(repairs=await proposals(api.settings))
