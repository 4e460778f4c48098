"""The client for scheduled jobs, which are stored as Temporal schedules.

A schedule holds the job by reference. Each run takes the playbook and the secrets that its worker has then,
so a repaired playbook and a changed password apply by themselves.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

from pydantic import JsonValue
from temporalio import client as temporal
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.service import RPCError, RPCStatusCode

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result, Status
from deskhand.planning.plans import with_dates
from deskhand.playbooks.error_phrases import quoted
from deskhand.runs.jobs import TASK_QUEUE, Audience, RunRequest, Scheduled

CATCH_UP = timedelta(minutes=10)
MOST_SCHEDULES = 500
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}"
_RANGES = {
    "minute": range(60),
    "hour": range(24),
    "day": range(1, 32),
    "month": range(1, 13),
    "weekday": range(8),
}
_MEMO = "deskhand"
_SHOWN = 5
_AT_ONCE = 10
_SETTLE_SECONDS = 20
_POLL_SECONDS = 0.1
_LONG_POLL = timedelta(seconds=90)
"""A live worker asks for work at least this often. Temporal lists a dead one for minutes."""

_Found = TypeVar("_Found")


class Timetable(Model):
    """A schedule's name, and when it runs."""

    name: str
    cron: str
    timezone: str | None = None
    """Defaults to the site's time zone, or else UTC."""
    paused: bool = False

    def faults(self) -> dict[str, str]:
        """What is wrong with each field, by its name."""
        found = {"name": self._name_fault(), "cron": self._cron_fault(), "timezone": self._zone_fault()}
        return {field: fault for field, fault in found.items() if fault}

    def check(self) -> None:
        if faults := self.faults():
            raise DeskhandError(Code.INVALID_INPUT, next(iter(faults.values())), fields={**faults})

    def _name_fault(self) -> str | None:
        if re.fullmatch(NAME, self.name):
            return None
        return (
            f"{quoted(self.name)} cannot name a schedule. Use up to 80 letters, digits, dots, "
            "dashes and underscores, and begin with a letter or a digit."
        )

    def _cron_fault(self) -> str | None:
        fields = self.cron.split()
        if "TZ=" in self.cron:
            return "Give the time zone by itself, and not in the cron expression."
        # Temporal reads a sixth field as the year, and most other tools as seconds.
        shaped = self.cron.startswith("@") or len(fields) in (5, 7)
        if not (shaped and len(self.cron) <= 200 and self.cron.isascii() and self.cron.isprintable()):
            return (
                f"{quoted(self.cron)} is not a cron expression. Give minute, hour, day, month and weekday, "
                'such as "30 6 * * MON-FRI", or @hourly, @daily or "@every 15m".'
            )
        # Temporal checks these too, but only once every other field of the schedule is right.
        for field, (unit, allowed) in zip(fields if len(fields) == 5 else (), _RANGES.items(), strict=False):
            if any(int(number) not in allowed for number in re.findall(r"(?<![/\d])\d+", field)):
                return f"In {quoted(self.cron)}, the {unit} must be from {allowed[0]} to {allowed[-1]}."
        return None

    def _zone_fault(self) -> str | None:
        try:
            ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (KeyError, ValueError, OSError):
            return f"{quoted(self.timezone or '')} is not a time zone. Give one such as Europe/Berlin."
        return None


class Firing(Model):
    """One run that a schedule has started."""

    run_id: str
    scheduled_for: datetime


class Schedule(Model):
    """A schedule as the CLI and the API show it."""

    name: str
    cron: str
    timezone: str
    paused: bool
    note: str | None
    directive: str | None
    playbook: str | None
    params: dict[str, JsonValue]
    dry_run: bool
    next_times: tuple[datetime, ...]
    recent: tuple[Firing, ...]
    """The newest first."""
    started: int
    skipped: int
    """How many runs were skipped because the previous one had not ended."""
    missed: int
    """How many runs were missed because Temporal was down for longer than the catch-up window."""

    async def how_last_went(self, read: Callable[[str], Awaitable[Result]]) -> Status | None:
        with suppress(DeskhandError):
            return (await read(self.recent[0].run_id)).status if self.recent else None
        return None


@dataclass(frozen=True)
class Schedules:
    client: temporal.Client
    task_queue: str = TASK_QUEUE

    async def add(self, timetable: Timetable, request: RunRequest) -> Schedule:
        """`request` comes from `by_reference`. Adding the very same schedule again changes nothing."""
        assert request.schedule
        name, zone = timetable.name, timetable.timezone or request.schedule.timezone
        fields = request.model_dump(
            mode="json",
            exclude_unset=True,
            exclude={"plan", "outage_minutes", "takeover_minutes", "worker_wait_seconds"},
        )
        if len(names := await self._names()) >= MOST_SCHEDULES and name not in names:
            message = f"There are {MOST_SCHEDULES} schedules, which is the limit. Remove one, or use a batch."
            raise DeskhandError(Code.LIMIT_EXCEEDED, message)
        schedule = temporal.Schedule(
            action=temporal.ScheduleActionStartWorkflow(
                "Run",
                fields,
                id=name,
                task_queue=self.task_queue,
                task_timeout=request.task_timeout,
                static_summary=(request.directive or request.playbook or name)[:200],
            ),
            spec=temporal.ScheduleSpec(cron_expressions=[timetable.cron], time_zone_name=zone),
            policy=temporal.SchedulePolicy(temporal.ScheduleOverlapPolicy.SKIP, catchup_window=CATCH_UP),
            state=temporal.ScheduleState(paused=timetable.paused),
        )
        try:
            # Temporal keeps the calendar that an expression stands for, and not its text.
            handle = await self.client.create_schedule(name, schedule, memo={_MEMO: timetable.cron})
        except temporal.ScheduleAlreadyRunningError:
            return await self._same_as(timetable, zone, fields)
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            raise _invalid_cron(f"Temporal refuses {quoted(timetable.cron)}: {error.message}.") from None
        added = await self.get(name)
        if not (added.next_times or added.paused):
            await handle.delete()
            raise _invalid_cron(f"The time {quoted(timetable.cron)} never comes. Check its day and month.")

        async def listed() -> bool:
            return name in await self._names()

        await _settled(listed)  # Temporal's list lags behind.
        return added

    async def _same_as(self, timetable: Timetable, zone: str, fields: dict[str, JsonValue]) -> Schedule:
        with suppress(DeskhandError):
            described = await self._describe(timetable.name)
            there = await _view(described)
            if (there.cron, there.timezone, await _fields(described)) == (timetable.cron, zone, fields):
                return there
        message = f'There is another schedule "{timetable.name}". Remove it first, or choose another name.'
        raise DeskhandError(Code.KEY_CONFLICT, message, fields={"name": message})

    async def get(self, name: str) -> Schedule:
        return await _view(await self._describe(name))

    async def all(self) -> list[Schedule]:
        turns = asyncio.Semaphore(_AT_ONCE)

        async def one(name: str) -> Schedule | None:
            async with turns:
                with suppress(DeskhandError):  # It was removed meanwhile.
                    return await self.get(name)
            return None

        return [each for each in await asyncio.gather(*map(one, await self._names())) if each]

    async def pause(self, name: str, by: str) -> Schedule:
        await (await self._handle(name)).pause(note=f"Paused by {by}")
        return await self.get(name)

    async def resume(self, name: str, by: str) -> Schedule:
        """Resumes the schedule. Runs that were due during the pause are not started."""
        await (await self._handle(name)).unpause(note=f"Resumed by {by}")
        return await self.get(name)

    async def remove(self, name: str) -> None:
        """Deletes the schedule. A run that it has already started continues."""
        handle = await self._handle(name)
        with _known(name):
            await handle.delete()

    async def trigger(self, name: str) -> str:
        """Starts a run now, even if the schedule is paused, and returns the run's id."""
        before = await self.get(name)
        await self.client.get_schedule_handle(name).trigger()

        async def changed() -> Schedule | None:
            now = await self.get(name)
            return now if (now.started, now.skipped) != (before.started, before.skipped) else None

        if not (after := await _settled(changed)):
            message = (
                f'Temporal has not started "{name}" yet, and still may. Look before you trigger it again.'
            )
            raise DeskhandError(Code.TEMPORAL_UNAVAILABLE, message)
        run_id = after.recent[0].run_id
        if after.started == before.started:
            message = f'The run {run_id} of "{name}" has not ended, and a schedule has one run at a time.'
            raise DeskhandError(Code.LOCKED, message, run_id=run_id)
        return run_id

    async def has_worker(self) -> bool:
        described = await self.client.workflow_service.describe_task_queue(
            DescribeTaskQueueRequest(
                namespace=self.client.namespace,
                task_queue=TaskQueue(name=self.task_queue),
                task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
            )
        )
        since = datetime.now(UTC) - _LONG_POLL
        return any(poller.last_access_time.ToDatetime(UTC) > since for poller in described.pollers)

    async def _names(self) -> list[str]:
        return sorted(
            [each.id async for each in await self.client.list_schedules() if await each.memo_value(_MEMO, "")]
        )

    async def _handle(self, name: str) -> temporal.ScheduleHandle:
        return self.client.get_schedule_handle((await self._describe(name)).id)

    async def _describe(self, name: str) -> temporal.ScheduleDescription:
        """Describes one of Deskhand's schedules. Those of other programs count as not found."""
        if not re.fullmatch(NAME, name):
            raise _not_found(name)
        with _known(name):
            described = await self.client.get_schedule_handle(name).describe()
        if not await described.memo_value(_MEMO, ""):
            raise _not_found(name)
        return described


async def by_reference(
    timetable: Timetable,
    request: RunRequest,
    prepare: Callable[[RunRequest], Awaitable[RunRequest]],
    credentials: Collection[str],
) -> RunRequest:
    """Returns the request to store in a schedule, after `prepare` has checked it as it would for a run.

    The playbook's name and the site's URL are pinned, so that rewording the playbook never hands the job to a
    model. Of the secrets, only the `credentials` that were given for this schedule are kept.
    """
    timetable.check()
    scheduled = Scheduled(name=timetable.name, timezone=timetable.timezone or "UTC")
    checked = await prepare(with_dates(request, datetime.now(UTC), scheduled.timezone))
    kept: dict[str, object] = {"directive": request.directive, "params": request.params}
    if plan := checked.plan:
        zone = plan.site.timezone or scheduled.timezone
        scheduled = Scheduled(
            name=timetable.name, timezone=zone, site_url=plan.site.url, audience=Audience.of(plan)
        )
        kept["playbook"] = plan.playbook and plan.playbook.name
    sealed = {name: box for name, box in checked.sealed.items() if name in credentials}
    return checked.model_copy(update=kept | {"schedule": scheduled, "sealed": sealed})


async def _fields(described: temporal.ScheduleDescription) -> dict[str, JsonValue]:
    action = described.schedule.action
    assert isinstance(action, temporal.ScheduleActionStartWorkflow)
    fields: dict[str, JsonValue] = (await described.data_converter.decode(action.args))[0]
    return fields


async def _view(described: temporal.ScheduleDescription) -> Schedule:
    request = RunRequest.parse(await _fields(described))
    info, state = described.info, described.schedule.state
    return Schedule(
        name=described.id,
        cron=await described.memo_value(_MEMO),
        timezone=described.schedule.spec.time_zone_name or "UTC",
        paused=state.paused,
        note=state.note,
        directive=request.directive,
        playbook=request.playbook,
        params=request.params,
        dry_run=request.dry_run,
        next_times=() if state.paused else tuple(info.next_action_times[:_SHOWN]),
        recent=tuple(
            Firing(run_id=each.action.workflow_id, scheduled_for=each.scheduled_at)
            for each in reversed(info.recent_actions[-_SHOWN:])
            if isinstance(each.action, temporal.ScheduleActionExecutionStartWorkflow)
        ),
        started=info.num_actions,
        skipped=info.num_actions_skipped_overlap,
        missed=info.num_actions_missed_catchup_window,
    )


async def _settled(look: Callable[[], Awaitable[_Found]]) -> _Found | None:
    """Polls `look` until it returns a true value, or returns None after a timeout."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLE_SECONDS):
            while not (found := await look()):
                await asyncio.sleep(_POLL_SECONDS)
            return found
    return None


@contextmanager
def _known(name: str) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        raise _not_found(name) from None


def _not_found(name: str) -> DeskhandError:
    message = f"There is no schedule {quoted(name)}. `deskhand schedule list` lists them."
    return DeskhandError(Code.SCHEDULE_NOT_FOUND, message)


def _invalid_cron(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message, fields={"cron": message})
