"""Schedules over HTTP."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import ConfigDict

from deskhand.api.admission import NewRun, admitted
from deskhand.api.auth.access import Reader, Runner
from deskhand.api.errors import refusals
from deskhand.api.service import Api, run_url
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Status
from deskhand.runs.jobs import RunRequest
from deskhand.workflows.client.schedules import Schedule, Schedules, Timetable, by_reference

router = APIRouter(tags=["schedules"], responses=refusals(404, 409))


class NewSchedule(NewRun, Timetable):
    """The fields of `POST /runs`, and when to run."""

    model_config = ConfigDict(extra="forbid", defer_build=False)


class Listed(Schedule):
    last_status: Status | None


class Listing(Model):
    schedules: list[Listed]
    has_worker: bool
    """False where no worker polls Temporal, so that a run would wait."""


class Triggered(Model):
    run_id: str
    stream_url: str


async def _schedules(api: Api) -> Schedules:
    return Schedules(api.temporal, api.task_queue)


Kept = Annotated[Schedules, Depends(_schedules)]


@router.post("/schedules", status_code=201)
async def add_schedule(api: Api, schedules: Kept, _: Runner, body: NewSchedule) -> Schedule:
    """The job is checked now. Its directive and params may hold `${date.*}`."""

    async def prepare(dated: RunRequest) -> RunRequest:
        request = await admitted(
            api, body.model_copy(update=dated.model_dump(include={"directive", "params"}))
        )
        assert request.plan
        site = request.plan.site
        # A worker would take an address in the job for one that the operator has listed.
        if not (await api.library()).has(site):
            message = f"A schedule needs a site with a site.yaml, and {site.url} has none."
            raise DeskhandError(Code.INVALID_INPUT, message)
        usual = request.model == api.settings.model and not body.model
        return request.model_copy(update={"site": site.name, "model": None if usual else request.model})

    job = RunRequest(directive=body.directive, params=body.params)
    return await schedules.add(body, await by_reference(body, job, prepare, body.credentials))


@router.get("/schedules")
async def list_schedules(api: Api, schedules: Kept, _: Reader) -> Listing:
    found, served = await asyncio.gather(schedules.all(), schedules.has_worker())
    statuses = await asyncio.gather(*(each.how_last_went(api.runs.get) for each in found))
    listed = [Listed(**dict(each), last_status=last) for each, last in zip(found, statuses, strict=True)]
    return Listing(schedules=listed, has_worker=served or api.is_worker)


@router.get("/schedules/{name}")
async def get_schedule(name: str, schedules: Kept, _: Reader) -> Schedule:
    return await schedules.get(name)


@router.post("/schedules/{name}/pause")
async def pause_schedule(name: str, schedules: Kept, caller: Runner) -> Schedule:
    return await schedules.pause(name, caller.name)


@router.post("/schedules/{name}/resume")
async def resume_schedule(name: str, schedules: Kept, caller: Runner) -> Schedule:
    return await schedules.resume(name, caller.name)


@router.post("/schedules/{name}/trigger", status_code=202)
async def trigger_schedule(name: str, schedules: Kept, _: Runner) -> Triggered:
    """Starts a run now, unless the schedule's last one has not ended."""
    run_id = await schedules.trigger(name)
    return Triggered(run_id=run_id, stream_url=f"{run_url(run_id)}/stream")


@router.delete("/schedules/{name}", status_code=204)
async def remove_schedule(name: str, schedules: Kept, _: Runner) -> None:
    await schedules.remove(name)
