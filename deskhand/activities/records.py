"""The activities that begin and finish a run, and save its record in the store."""

import asyncio
import os
from datetime import UTC, datetime

from temporalio import activity

from deskhand.activities.failures import final_errors
from deskhand.activities.mail.notifications import notices_of_failed_start
from deskhand.activities.mail.secrets import require_worker_secrets
from deskhand.activities.messages import BeginCall, Beginning
from deskhand.activities.playbook_memory import recall, remembering
from deskhand.activities.writes import marker_count, read_markers
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.core.telemetry.logs import log_status
from deskhand.planning.plans import planned, require_model, with_files
from deskhand.planning.profiles import with_profile
from deskhand.runs.decisions import Review
from deskhand.runs.jobs import RECORD_FORMAT, Job, Record, RunRequest, not_found
from deskhand.runs.migrations import with_its_rule
from deskhand.runs.outcomes import InDoubt
from deskhand.runs.state import RunState
from deskhand.runs.status import result_of
from deskhand.storage.store import Store

_CUT_OFF = "The run's workflow was reset or terminated, or Deskhand was upgraded under it."
_UNREPORTED = "an earlier execution of this run released it, and left no record of the answer"


class Records:
    def __init__(self, settings: Settings, store: Store, *, searchable: bool = False) -> None:
        self._settings, self._store, self._searchable = settings, store, searchable

    @activity.defn
    @final_errors
    async def begin(self, call: BeginCall) -> Beginning:
        """Plans the request and claims the run's key.

        Returns the stored result if the key already has one.
        """
        try:
            began = await self._begin(call)
        except DeskhandError as error:
            failed = await _record_failed_start(self._store, call, error)
            told = await asyncio.to_thread(notices_of_failed_start, call.request, failed, self._settings)
            return Beginning(result=failed, notices=tuple(told))
        if isinstance(began, Result):
            return Beginning(result=began)
        return Beginning(record=began, format=RECORD_FORMAT, searchable=self._searchable)

    async def _begin(self, call: BeginCall) -> Record | Result:
        """Returns the record to work from, or the result if there is nothing to do.

        A worker may freeze anywhere in this method, and wake after another has begun the run or even done it.
        The markers are counted first, so that no record which it then stores can disown that run's writes.
        """
        first_marker = await marker_count(self._store, call.run_id)
        stored = await self._store.record(call.run_id)
        if call.request.review:
            return await self._reopen(call, call.request.review, stored)
        if stored and stored.job.execution == call.execution:
            return stored.result if stored.result.ended else stored
        request = with_profile(call.request, self._settings)
        if request.plan is None:
            request = await asyncio.to_thread(planned, request, self._settings, os.environ)
            request = await with_files(request, self._settings, folder=None)
        is_free = stored and stored.frees_its_row and call.parent and await self._store.is_batch(call.parent)
        if stored and not is_free and (result := await self._store.result_for(call.run_id, request)):
            return result
        # An unfinished record comes from an execution that was terminated, reset or carried over.
        if stored and not stored.result.ended:
            stored = await self._take_over(stored, call)
            if stored.result.ended:
                return stored.result
            if (state := stored.state) and (
                state.ledger.released() or state.decisions or state.question or state.ending
            ):
                return stored
        record = await self._new_record(call, request, stored, first_marker)
        if stored:
            await self._store.save(record)
        elif not await self._store.save_first(record):
            return await self._begin(call)
        return record

    async def _new_record(
        self, call: BeginCall, request: RunRequest, earlier: Record | None, first_marker: int
    ) -> Record:
        request = request.model_copy(update={"model": request.model or self._settings.model})
        require_model(request, self._settings)
        assert request.plan
        require_worker_secrets(self._settings, request.plan, notifies=not request.look)
        playbook = request.plan.playbook
        healing = await recall(self._store, request.plan if request.remembers else None)
        job = Job(
            run_id=call.run_id,
            request=request,
            scope=request.scope or "interact",
            started_at=datetime.now(UTC),
            task_queue=call.task_queue,
            first_marker=first_marker,
            execution=call.execution,
        )
        denials = [each for each in (earlier.result.decisions if earlier else ()) if each.verdict == "denied"]
        state = RunState(path="playbook" if playbook else "agent", healing=healing, decisions=denials)
        state.ledger.next_marker = job.first_marker
        result = Result(
            run_id=job.run_id,
            status="running",
            directive=request.directive,
            playbook=playbook.name if playbook else None,
            path=state.path,
            started_at=job.started_at,
            decisions=tuple(denials),
        )
        return Record(job=job, result=result, state=state)

    async def _reopen(self, call: BeginCall, review: Review, stored: Record | None) -> Record | Result:
        """Returns the record that a review applies to, or the result if the review is no longer needed."""
        if not stored:
            raise not_found(call.run_id)
        if await self._store.is_batch(call.run_id):
            message = "A batch takes no verdict. Resolve its rows one by one, and run the batch again."
            raise DeskhandError(Code.INVALID_INPUT, message)
        if stored.result.ended and stored.result.status != "needs_review":
            return stored.result
        stored = await self._take_over(stored, call)
        assert stored.state
        is_taken = any(each.ends_a_review for each in stored.result.decisions[review.number :])
        if not stored.result.ended:
            if is_taken:  # The execution that took this review was cut off, so this one continues it.
                return stored
            message = f"The run was cut off with no write in doubt. Run it again with --id {call.run_id}."
            raise DeskhandError(Code.INVALID_INPUT, message)
        if is_taken:
            return stored.result
        if not review.abandon:
            review.verdicts(stored.state.under_review())
        return stored

    async def _take_over(self, stored: Record, call: BeginCall) -> Record:
        """Updates the record of a run whose execution is gone, from its markers and any stored stop."""
        record = stored.model_copy(
            update={"job": stored.job.model_copy(update={"task_queue": call.task_queue})}
        )
        if record.state and (stop := await self._store.stop_of(record.job)):
            record.state.stop(stop.by, stop.at)
        if cut_off := await self._cut_off(record):
            await self._store.save(cut_off)
        return cut_off or record

    @activity.defn
    @final_errors
    async def save(self, record: Record) -> None:
        await self._store.save(record)

    @activity.defn
    @final_errors
    async def finish(self, record: Record) -> Result:
        """Stores and returns the result.

        It becomes `needs_review` if the store has markers that the ledger lacks.
        """
        crash_point("finishing")
        async with remembering(self._store, record):
            return await self._finish(record)

    async def _finish(self, record: Record) -> Result:
        stored = await self._store.intact_record(record.job.run_id)
        if stored and stored.result.ended and not stored.frees_its_key and self._covers(stored, record):
            return stored.result  # This execution is a reset of the one that stored that result.
        record = await self._cut_off(record) or record
        if record.result.status != "needs_review":
            job = record.job.model_copy(
                update={"request": record.job.request.model_copy(update={"sealed": {}})}
            )
            record = Record(job=job, result=record.result, events=record.timeline)
        await self._store.save(record)
        return record.result

    @staticmethod
    def _covers(stored: Record, record: Record) -> bool:
        """Whether `record` has no more released writes and no more verdicts than the stored result."""

        def released(result: Result) -> int:
            return sum(write.state != "blocked" for write in result.writes)

        def verdicts(result: Result) -> int:
            return sum(decision.ends_a_review for decision in result.decisions)

        resolved = verdicts(record.result) > verdicts(stored.result)
        return not resolved and released(record.result) <= released(stored.result)

    async def _cut_off(self, record: Record) -> Record | None:
        """Returns the record as `needs_review` if an execution released writes that it never reported."""
        job, state = record.job, record.state or RunState()
        count = await marker_count(self._store, job.run_id)
        accounted = {entry.marker for entry in state.ledger.entries}
        numbers = [number for number in range(job.first_marker, count) if number not in accounted]
        known = {entry.write.id for entry in state.ledger.entries}
        unreported = [
            with_its_rule(marker, job.plan).entry(number).model_copy(update={"note": _UNREPORTED})
            for number, marker in (await read_markers(self._store, job.run_id, numbers)).items()
            if marker.write.id not in known
        ]
        state.record_markers(unreported, count)
        if not unreported:
            return None
        result = result_of(job, state, state.end(InDoubt(tuple(unreported), _CUT_OFF)), datetime.now(UTC))
        return Record(job=job, result=result, state=state)


async def _record_failed_start(store: Store, call: BeginCall, why: DeskhandError) -> Result:
    """Stores a failed record for a scheduled run that cannot begin, since no caller sees its error.

    For any other run it raises `why`. The record has no plan, so it does not claim the key.
    """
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
    return result
