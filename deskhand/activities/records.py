"""The activities that begin and end a run, and keep its record."""

import asyncio
import os
from datetime import UTC, datetime

from temporalio import activity

from deskhand.activities.failures import final_errors
from deskhand.activities.false_starts import false_start
from deskhand.activities.markers import marker_count, markers
from deskhand.activities.memory import recall, remembering
from deskhand.activities.messages import BeginCall, Beginning
from deskhand.crashpoints import crash_point
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.doubt import doubt_error
from deskhand.guardrails.ledger import Entry
from deskhand.guardrails.scope import scope_of
from deskhand.jobs import Job, Progress, Record, RunRequest, not_found
from deskhand.planning import planned, require_model, with_files
from deskhand.profiles import with_profile
from deskhand.results import Result
from deskhand.settings import Settings
from deskhand.store import Store


class Records:
    def __init__(self, settings: Settings, store: Store, *, searchable: bool = False) -> None:
        self._settings, self._store, self._searchable = settings, store, searchable

    @activity.defn
    @final_errors
    async def begin(self, call: BeginCall) -> Beginning:
        """Finds the playbook, and claims the key."""
        try:
            return await self._begin(call)
        except DeskhandError as error:
            return await false_start(self._store, call, error)

    async def _begin(self, call: BeginCall) -> Beginning:
        stored = await self._store.record(call.run_id)
        if call.request.review:
            return await self._reopen(call, stored)
        request = with_profile(call.request, self._settings)
        if request.plan is None:
            request = await asyncio.to_thread(planned, request, self._settings, os.environ)
            request = await with_files(request, self._settings, folder=None)
        if stored and (result := await self._store.result_for(call.run_id, request)):
            return Beginning(result=result)
        # A record that has not ended is that of a workflow that was terminated, reset or forgotten.
        if stored and not stored.result.ended and (cut_off := await self._cut_off(stored)):
            await self._store.save(cut_off)
            return Beginning(result=cut_off.result)
        record = await self._new_record(call, request)
        await self._store.save(record)
        return Beginning(record=record, searchable=self._searchable)

    async def _new_record(self, call: BeginCall, request: RunRequest) -> Record:
        request = request.model_copy(update={"model": request.model or self._settings.model})
        require_model(request, self._settings)
        assert request.plan
        playbook = request.plan.playbook
        first_marker, mending = await asyncio.gather(
            marker_count(self._store, call.run_id),
            recall(self._store, request.plan if request.remembers else None),
        )
        job = Job(
            run_id=call.run_id,
            request=request,
            scope=request.scope or ("interact" if playbook else scope_of(request.directive or "")),
            started_at=datetime.now(UTC),
            task_queue=call.task_queue,
            first_marker=first_marker,
        )
        progress = Progress(path="playbook" if playbook else "agent", mending=mending)
        progress.ledger.next_marker = job.first_marker
        result = Result(
            run_id=job.run_id,
            status="running",
            directive=request.directive,
            playbook=playbook.name if playbook else None,
            path=progress.path,
            started_at=job.started_at,
        )
        return Record(job=job, result=result, progress=progress)

    async def _reopen(self, call: BeginCall, stored: Record | None) -> Beginning:
        assert call.request.review
        if not stored:
            raise not_found(call.run_id)
        result = stored.result
        if not result.ended and (cut_off := await self._cut_off(stored)):
            stored, result = cut_off, cut_off.result
        if result.status != "needs_review" or len(result.decisions) != call.request.review.number:
            if not result.ended:
                message = f"The run was cut off before it wrote. Run it again with --id {call.run_id}."
                raise DeskhandError(Code.INVALID_INPUT, message)
            return Beginning(result=result)
        job = stored.job.model_copy(update={"task_queue": call.task_queue})
        return Beginning(record=stored.model_copy(update={"job": job}), searchable=self._searchable)

    @activity.defn
    async def save(self, record: Record) -> None:
        await self._store.save(record)

    @activity.defn
    async def finish(self, record: Record) -> Result:
        """Stores the result, unless the store knows of writes that this execution does not."""
        crash_point("finishing")
        async with remembering(self._store, record):
            return await self._finish(record)

    async def _finish(self, record: Record) -> Result:
        stored = await self._store.record(record.job.run_id)
        assert record.progress
        if stored and stored.result.ended and not stored.frees_its_key and self._covers(stored, record):
            return stored.result  # This execution is a reset of the one that ended so.
        record = await self._cut_off(record, ended=True) or record
        if record.result.status != "needs_review":
            job = record.job.model_copy(
                update={"request": record.job.request.model_copy(update={"sealed": {}})}
            )
            record = Record(job=job, result=record.result, events=record.timeline)
        await self._store.save(record)
        return record.result

    @staticmethod
    def _covers(stored: Record, record: Record) -> bool:
        def released(result: Result) -> int:
            return sum(write.state != "blocked" for write in result.writes)

        resolved = len(record.result.decisions) > len(stored.result.decisions)
        return not resolved and released(record.result) <= released(stored.result)

    async def _cut_off(self, record: Record, *, ended: bool = False) -> Record | None:
        """The record as `needs_review`, where an execution released writes and never reported them."""
        job, progress = record.job, record.progress or Progress()
        ledger = progress.ledger
        count = await marker_count(self._store, job.run_id)
        accounted = {entry.marker for entry in ledger.released()}
        numbers = [number for number in range(job.first_marker, count) if number not in accounted]
        known = {entry.write.id for entry in ledger.entries}
        strangers = [
            Entry(
                write=marker.write,
                actor=marker.actor,
                marker=number,
                state="unknown",
                note="an earlier execution of this run released it, and left no record of the answer",
            )
            for number, marker in (await markers(self._store, job.run_id, numbers)).items()
            if marker.write.id not in known
        ]
        if not strangers and (ended or not ledger.binding()):
            return None
        progress = progress.model_copy(deep=True)
        ledger = progress.ledger
        ledger.entries += strangers
        ledger.next_marker = count
        progress.place_lost = True
        for entry in ledger.in_doubt():
            entry.state = "unknown"
        error = doubt_error(job.run_id, ledger, "The run's workflow was reset or terminated.", None).error
        result = record.result.model_copy(
            update={
                "status": "needs_review",
                "outcome": None,
                "verified": False,
                "waiting": None,
                "error": error,
                "summary": error.message,
                "writes": tuple(entry.result() for entry in ledger.entries),
            }
        )
        return Record(job=job, result=result, progress=progress)
