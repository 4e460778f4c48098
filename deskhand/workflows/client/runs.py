"""The client for runs: it starts, follows, stops and replies to Run workflows through Temporal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowQueryFailedError,
)
from temporalio.exceptions import ApplicationError, CancelledError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.scheduling.queues import priority_of_start, status_of, with_waiting_reason
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.events import Event
from deskhand.core.results import LIVE, Result
from deskhand.core.screens import ScreenAddress
from deskhand.core.settings import Settings
from deskhand.runs.decisions import (
    Reply,
    Review,
    Stop,
    checked_answer,
    reason_for_stop,
    require_upheld,
    review_for,
)
from deskhand.runs.jobs import TASK_QUEUE, Record, RunRequest, key_conflict, not_found
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import RunRow
from deskhand.storage.secrets import Vault
from deskhand.storage.store import Store, run_folder
from deskhand.workflows.client.progress import IdleResults, Progress, progress_of

POLL_SECONDS = 0.2
SLOWEST_POLL_SECONDS = 1
_GLANCE_SECONDS = 2
_EXPLAIN_SECONDS = 3
_CARRY_OVER_SECONDS = 20
_BETWEEN_EXECUTIONS = (RPCStatusCode.NOT_FOUND, RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.ABORTED)
_LONGEST_ID = 1000
_QUERY = timedelta(seconds=3)
_OUTAGE = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.UNKNOWN,
)

Handle = WorkflowHandle[object, Result]
_Listed = TypeVar("_Listed", Result, RunRow)


@dataclass(frozen=True)
class Runs:
    temporal: Client
    store: Store
    query_seconds: float = POLL_SECONDS
    """The least time between two queries of a run that is followed."""
    _idle: IdleResults = field(default_factory=IdleResults, init=False, compare=False)

    def handle(self, run_id: str) -> Handle:
        return self.temporal.get_workflow_handle(run_id, result_type=Result)

    async def start(self, run_id: str, request: RunRequest, task_queue: str = TASK_QUEUE) -> Handle:
        """Starts the run, or joins the one that has this key and the same input."""
        while True:
            try:
                return await self._start(run_id, request, task_queue)
            except WorkflowAlreadyStartedError as running:
                handle = self.temporal.get_workflow_handle(run_id, run_id=running.run_id, result_type=Result)
            same = await self._is_same(handle, request)
            if same is False:
                raise key_conflict(run_id)
            if same:
                return handle
            await asyncio.sleep(POLL_SECONDS)

    async def _is_same(self, handle: Handle, request: RunRequest) -> object:
        """Whether the open run has the same input, or None if that is not known yet.

        The memo answers this with no worker. A run that was started without the memo is queried.
        """
        described = await handle.describe()
        if described.workflow_type != "Run":
            return False
        if theirs := await described.memo_value("job", None):
            return [a == b for a, b in zip(theirs, request.fingerprints(), strict=False)][-1]
        return await self._query(handle, "same_job", request, bool | None)

    async def _start(self, run_id: str, request: RunRequest, task_queue: str) -> Handle:
        return await self.temporal.start_workflow(
            "Run",
            request.model_dump(mode="json", exclude_unset=True),
            id=run_id,
            task_queue=task_queue,
            result_type=Result,
            task_timeout=request.task_timeout,
            static_summary=(request.directive or request.playbook or "resolve")[:200],
            memo=None if request.review else {"job": request.fingerprints(), "listed_as": _about(request)},
            request_eager_start=True,
            priority=priority_of_start(),
        )

    async def result(self, handle: Handle) -> Result:
        """Waits for the run's result, and retries through any outage of the server."""
        while True:
            try:
                return await handle.result()
            except WorkflowFailureError as ended:
                return await self._result_in(handle, ended.cause)
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    raise not_found(handle.id) from None
                if error.status not in _OUTAGE:
                    raise
                await asyncio.sleep(POLL_SECONDS)

    async def _result_in(self, handle: Handle, cause: BaseException) -> Result:
        if isinstance(cause, ApplicationError) and cause.details:
            return Result.model_validate(cause.details[0])
        described = await self.handle(handle.id).describe()
        if described.status == WorkflowExecutionStatus.RUNNING:  # It was reset.
            return await self.result(self.handle(handle.id))
        if isinstance(cause, CancelledError) and (stopped := await described.memo_value("result", None)):
            return Result.model_validate(stopped)
        if described.status in (WorkflowExecutionStatus.COMPLETED, WorkflowExecutionStatus.FAILED) and (
            described.run_id != handle.result_run_id
        ):
            return await self.result(
                self.temporal.get_workflow_handle(handle.id, run_id=described.run_id, result_type=Result)
            )
        message = (
            f"The workflow was ended from outside ({cause}), so it may have left a write in doubt. "
            f"Run it again with --id {handle.id} to learn how it stands."
        )
        error = Error(code=Code.WRITE_IN_DOUBT, message=message)
        return Result(run_id=handle.id, status="needs_review", summary=message, error=error)

    async def follow(
        self, handle: Handle, on_progress: Callable[[Result], None], *, leave_at_wait: bool = False
    ) -> Result:
        """Waits for the result. Meanwhile `on_progress` gets the run's status and its new actions."""
        reported = 0

        async def report(progress: Progress) -> Result:
            nonlocal reported
            quiet_since, pause, known = time.monotonic(), self.query_seconds, None
            while True:
                await asyncio.sleep(pause)
                pause = min(pause * 1.2, SLOWEST_POLL_SECONDS)  # Each query costs the run's worker time.
                answer = None
                if progress.take():
                    answer = await self._query(self.handle(handle.id), "result", reported, Result)
                    known = answer.model_copy(update={"actions": ()}) if isinstance(answer, Result) else None
                    if not known:
                        progress.note_no_answer()
                if isinstance(answer, Result) and answer.actions:
                    quiet_since, pause = time.monotonic(), self.query_seconds
                elif time.monotonic() - quiet_since > _EXPLAIN_SECONDS:
                    answer = await self._explained(handle.id, known)
                    quiet_since = time.monotonic()
                if isinstance(answer, Result) and not answer.ended:
                    reported += len(answer.actions)
                    on_progress(answer)
                    if answer.waiting and leave_at_wait:
                        return await self.get(handle.id)

        with progress_of(self.handle(handle.id)) as progress:
            result = await _first(self.result(handle), report(progress))
        on_progress(result.model_copy(update={"actions": result.actions[reported:]}))
        return result

    async def get(self, run_id: str) -> Result:
        """Returns the run's current result: from its workflow while that is open, else from the store."""
        record = await self.record(run_id)
        if ended := await self._ended(run_id, record):
            return ended
        described = await self.describe(run_id)
        if not (live := self._idle.get(described)):
            answer = await self._query(self.handle(run_id), "result", None, Result)
            live = self._idle.keep(described, answer) if isinstance(answer, Result) else None
        stored = record.result if record and not record.result.ended else None
        return await self._explained(run_id, live, stored)

    async def _explained(self, run_id: str, answer: object, stored: Result | None = None) -> Result:
        """Returns an open run's result, with the reason if it is waiting for a worker or for the store."""
        result = await with_waiting_reason(self.temporal, run_id, answer, stored, self.store)
        if result.status in ("queued", "running") and (fault := await self.store.write_fault()):
            summary = f"{fault} The run goes on when the store takes writes again."
            return result.model_copy(update={"status": "queued", "summary": summary})
        return result

    async def record(self, run_id: str) -> Record | None:
        """Returns the run's record. An open run does without a damaged one, and replaces it when it ends."""
        try:
            return await self.store.record(run_id)
        except DamagedObject:
            if await self.queue_of(run_id):
                return None
            return await self.store.record(run_id)  # The run may have ended meanwhile.

    async def ended(self, run_id: str) -> Result | None:
        """Returns the final result, or None while the run is open."""
        return await self._ended(run_id, await self.record(run_id))

    async def _ended(self, run_id: str, record: Record | None) -> Result | None:
        if record and record.result.ended:
            # A verdict or a rerun of its key may have restarted the run before the record says so.
            if record.result.status == "needs_review" or record.frees_its_key:
                with suppress(RPCError, TimeoutError):
                    if await asyncio.wait_for(self.queue_of(run_id), _GLANCE_SECONDS):
                        return None
            return record.result
        if described := await self.describe(run_id):
            is_running = described.status == WorkflowExecutionStatus.RUNNING
            return None if is_running else await self.result(self.handle(run_id))
        if record:
            return record.result
        raise not_found(run_id)

    async def refreshed(self, listed: _Listed) -> _Listed:
        """Bring a run in a list up to date, or return it unchanged if Temporal does not answer in time.

        A stored record cannot show that a run is queued, or that its workflow was ended from outside.
        """
        if listed.status not in LIVE:
            return listed
        with suppress(RPCError, TimeoutError, DamagedObject):
            async with asyncio.timeout(_GLANCE_SECONDS):
                described = await self.describe(listed.run_id)
                if described and described.status != WorkflowExecutionStatus.RUNNING:
                    result = await self.get(listed.run_id)
                    known = (result.model_fields_set | {"waiting"}) - {"started_at"}
                    shared = known & type(listed).model_fields.keys()
                    return listed.model_copy(update={name: getattr(result, name) for name in shared})
                if described and not listed.waiting:
                    return listed.model_copy(update={"status": status_of(described)})
        return listed

    async def settled(self, run_id: str, handle: Handle | None = None) -> Result:
        """Waits until the run ends or waits for a person. Pass `handle` if the run has just been started."""

        async def waiting() -> Result:
            pause = POLL_SECONDS
            await asyncio.sleep(pause if handle else 0)
            while True:
                # A query would cost the run's worker time. The record is stored whenever a run waits.
                with suppress(DamagedObject):
                    row = await self.store.row_in(run_folder(run_id))
                    if row and row.waiting and (now := await self.get(run_id)).waiting:
                        return now
                await asyncio.sleep(pause := min(pause * 1.02, SLOWEST_POLL_SECONDS))

        if not handle and (ended := await self.ended(run_id)):
            return ended
        return await _first(self.result(handle or self.handle(run_id)), waiting())

    async def events(self, run_id: str, after: int) -> list[Event] | None:
        """Returns an open run's events after the given id, or None if no worker answers."""
        answer = await self._query(self.handle(run_id), "events", after, list[Event])
        return answer if isinstance(answer, list) else None

    async def screen(self, run_id: str) -> ScreenAddress | None:
        """Returns where an open run's browser can be watched, if it has one."""
        answer = await self._query(self.handle(run_id), "screen", None, ScreenAddress | None)
        return answer if isinstance(answer, ScreenAddress) else None

    async def status(self, run_id: str) -> WorkflowExecutionStatus | None:
        described = await self.describe(run_id)
        return described.status if described else None

    async def queue_of(self, run_id: str) -> str | None:
        """The task queue of the run, if it is running."""
        described = await self.describe(run_id)
        return (
            described.task_queue
            if described and described.status == WorkflowExecutionStatus.RUNNING
            else None
        )

    async def describe(self, run_id: str) -> WorkflowExecutionDescription | None:
        """Returns None if there is no such workflow, or if it is neither a Run nor a Batch."""
        if not run_id or len(run_id.encode()) > _LONGEST_ID:
            return None
        try:
            described = await self.handle(run_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        return described if described.workflow_type in ("Run", "Batch") else None

    async def stop(self, run_id: str, by: str | None = None) -> None:
        """Cancels the run. A run in review has no open workflow, so its stop is stored until the verdict."""
        cancelled = await self._cancel(run_id, by)
        read = self.store.intact_record if cancelled else self.store.record
        if (record := await read(run_id)) and record.state:
            await self.store.note_stop(record.job, Stop(by=by, at=datetime.now(UTC)))
            if not cancelled:  # A verdict may have started an execution before the stop was stored.
                await self._cancel(run_id, by)

    async def _cancel(self, run_id: str, by: str | None) -> bool:
        if not await self.queue_of(run_id):
            return False
        try:
            await self.handle(run_id).cancel(reason=reason_for_stop(by))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # It has ended by itself.
                raise
            return False
        return True

    async def reply_to(self, run_id: str, reply: Reply, settings: Settings) -> None:
        """Reply to the run's open question, unless the reply names another. A secret answer is sealed."""
        now = await self.get(run_id)
        if not now.waiting:
            message = f'The run "{now.run_id}" is not waiting. Its status is {now.status}.'
            raise DeskhandError(Code.CONFLICT, message)
        if reply.asked not in (None, now.waiting.expires_at):
            raise DeskhandError(Code.CONFLICT, "The run has gone on to another question. Look at it again.")
        answer = None if reply.answer is None else checked_answer(now.waiting, reply.answer)
        if answer is not None and now.waiting.secret:
            if not (record := await self.store.record(now.run_id)):
                raise DeskhandError(
                    Code.INVALID_INPUT, "A secret answer needs the workers' store and seal key."
                )
            answer = Vault(settings).seal(record.job.plan.site, answer)
        await self.reply(
            now.run_id, reply.model_copy(update={"answer": answer, "asked": now.waiting.expires_at})
        )

    async def reply(self, run_id: str, reply: Reply) -> None:
        """Sends the reply. It retries while a worker carries the run over from an older release."""
        deadline = time.monotonic() + _CARRY_OVER_SECONDS
        while True:
            try:
                refused = await self.handle(run_id).execute_update("reply", reply)
                break
            except RPCError as error:
                if error.status not in _BETWEEN_EXECUTIONS or time.monotonic() > deadline:
                    raise
                if not await self.queue_of(run_id):
                    raise DeskhandError(Code.CONFLICT, f'The run "{run_id}" has ended.') from None
                await asyncio.sleep(POLL_SECONDS)
        if refused:
            raise DeskhandError.of(Error.model_validate(refused))

    async def submit_review(
        self, run_id: str, given: Review, send: Callable[[Review], Awaitable[Result]], *, seen: int | None
    ) -> Result:
        """Check a person's verdicts, `send` them unless the run has them, and raise if another's won.

        `send` calls `resolve`, and waits at least until the run has taken a verdict. `seen` is how many
        decisions the person saw, if they said so.
        """
        result = await self.get(run_id)
        if review := review_for(result, given, seen=seen):
            result = await send(review)
            require_upheld(result, review)
        return result

    async def resolve(self, run_id: str, review: Review, task_queue: str) -> Handle:
        """Restarts a run in `needs_review` with a verdict. If two verdicts arrive, the first one wins."""
        while True:
            with suppress(WorkflowAlreadyStartedError):
                return await self._start(run_id, RunRequest(review=review), task_queue)
            # The open execution has either another verdict, or is the original and has not closed yet.
            if await self._with_verdict(run_id, review):
                return self.handle(run_id)
            await asyncio.sleep(POLL_SECONDS)

    async def reviewed(self, run_id: str, review: Review) -> Result:
        """Waits until the run has accepted a verdict for this review, from anyone."""
        while not (result := await self._with_verdict(run_id, review) or await self.ended(run_id)):
            await asyncio.sleep(POLL_SECONDS / 10)
        return result

    async def _with_verdict(self, run_id: str, review: Review) -> Result | None:
        record = await self.store.record(run_id)
        taken = record and any(each.ends_a_review for each in record.result.decisions[review.number :])
        return record.result if record and taken else None

    @staticmethod
    async def _query(handle: Handle, name: str, argument: object, result_type: Any) -> object:
        """Queries the workflow, and returns None if no worker answers."""
        try:
            return await handle.query(name, argument, result_type=result_type, rpc_timeout=_QUERY)
        except (RPCError, WorkflowQueryFailedError):
            return None


def _about(request: RunRequest) -> dict[str, str | bool | None]:
    """Returns the memo fields that describe the run in a listing until it has a record."""
    plan = request.plan
    playbook = plan.playbook.name if plan and plan.playbook else request.playbook
    return {
        "directive": request.directive and request.directive[:200],
        "playbook": playbook,
        "site": plan.site.name if plan else request.site,
        "path": "agent" if plan and not playbook else "playbook",
        "dry_run": request.dry_run,
        "started_by": request.started_by,
    }


async def _first(*ways: Coroutine[None, None, Result]) -> Result:
    """Returns the result of whichever coroutine ends first, and cancels the others."""
    tasks = [asyncio.create_task(way) for way in ways]
    try:
        return await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
