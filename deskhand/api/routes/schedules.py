"""The routes that add, list, pause, resume, trigger and remove schedules."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import ConfigDict

from deskhand.api.admission import NewRun, admit
from deskhand.api.auth.access import Reader, Runner
from deskhand.api.cron import next_times
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, Service, run_url
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Status
from deskhand.planning.plans import with_dates
from deskhand.runs.jobs import RunRequest
from deskhand.workflows.client.schedules import Schedule, Schedules, Timetable, by_reference

router = APIRouter(tags=["schedules"], responses=error_responses(404, 409))


class NewSchedule(NewRun, Timetable):
    """The fields of `POST /runs`, and when to run."""

    model_config = ConfigDict(extra="forbid", defer_build=False)


class ListedSchedule(Schedule):
    last_status: Status | None


class ScheduleList(Model):
    schedules: list[ListedSchedule]
    has_worker: bool
    """False where no worker polls Temporal, so that a run would wait."""


class CheckedSchedule(Model):
    timezone: str
    next_times: list[datetime]
    """Empty where they cannot be told beforehand, as for `@every 15m`."""


class Triggered(Model):
    run_id: str
    stream_url: str


async def _schedules(api: Api) -> Schedules:
    return Schedules(api.temporal, api.task_queue)


SchedulesClient = Annotated[Schedules, Depends(_schedules)]


@router.post("/schedules", status_code=201)
async def add_schedule(api: Api, schedules: SchedulesClient, _: Runner, body: NewSchedule) -> Schedule:
    """Check the job and add a schedule for it. The directive and the params may hold `${date.*}`."""
    return await schedules.add(body, await _checked(api, body))


@router.post("/schedules/check")
async def check_schedule(api: Api, _: Runner, body: NewSchedule) -> CheckedSchedule:
    """Check a schedule as `POST /schedules` does, and say when it would run. Nothing is added."""
    request = await _checked(api, body)
    assert request.schedule
    zone = body.timezone or request.schedule.timezone
    return CheckedSchedule(timezone=zone, next_times=next_times(body.cron, zone, datetime.now(UTC)))


async def _checked(api: Service, body: NewSchedule) -> RunRequest:
    async def prepare(dated: RunRequest) -> RunRequest:
        request = await admit(api, body.model_copy(update=dated.model_dump(include={"directive", "params"})))
        assert request.plan
        site = request.plan.site
        # A worker trusts a scheduled job's address as if the operator had listed it, so the site must be
        # known.
        if not (await api.library()).has(site):
            message = f"A schedule needs a site with a site.yaml, and {site.url} has none."
            raise DeskhandError(Code.INVALID_INPUT, message)
        uses_default_model = request.model == api.settings.model and not body.model
        return request.model_copy(
            update={"site": site.name, "model": None if uses_default_model else request.model}
        )

    job = RunRequest(directive=body.directive, params=body.params)
    if faults := body.faults():
        try:  # The job's own faults are reported in the same answer.
            await prepare(with_dates(job, datetime.now(UTC), "UTC"))
        except DeskhandError as error:
            first, params = next(iter(faults.values())), error.error.details.get("params", {})
            raise DeskhandError(Code.INVALID_INPUT, first, fields={**faults}, params=params) from None
    return await by_reference(body, job, prepare, body.credentials)


@router.get("/schedules")
async def list_schedules(api: Api, schedules: SchedulesClient, _: Reader) -> ScheduleList:
    """List the schedules, each with the status of its last run."""
    found, has_worker = await asyncio.gather(schedules.all(), schedules.has_worker())
    statuses = await asyncio.gather(*(each.how_last_went(api.runs.get) for each in found))
    listed = [
        ListedSchedule(**dict(each), last_status=last) for each, last in zip(found, statuses, strict=True)
    ]
    return ScheduleList(schedules=listed, has_worker=has_worker or api.is_worker)


@router.get("/schedules/{name}")
async def get_schedule(name: str, schedules: SchedulesClient, _: Reader) -> Schedule:
    return await schedules.get(name)


@router.post("/schedules/{name}/pause")
async def pause_schedule(name: str, schedules: SchedulesClient, caller: Runner) -> Schedule:
    return await schedules.pause(name, caller.name)


@router.post("/schedules/{name}/resume")
async def resume_schedule(name: str, schedules: SchedulesClient, caller: Runner) -> Schedule:
    return await schedules.resume(name, caller.name)


@router.post("/schedules/{name}/trigger", status_code=202)
async def trigger_schedule(name: str, schedules: SchedulesClient, _: Runner) -> Triggered:
    """Start a run now, unless the schedule's last run is still going."""
    run_id = await schedules.trigger(name)
    return Triggered(run_id=run_id, stream_url=f"{run_url(run_id)}/stream")


@router.delete("/schedules/{name}", status_code=204)
async def remove_schedule(name: str, schedules: SchedulesClient, _: Runner) -> None:
    """Remove a schedule. Its runs are kept, and one that is under way goes on."""
    await schedules.remove(name)
