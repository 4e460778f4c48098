"""The Batch workflow, which starts one child Run for each row of a sheet.

It answers the same queries as Run, so `show`, `watch` and `stop` work on a batch.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import JsonValue
from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import ApplicationError, CancelledError, FailureError, WorkflowAlreadyStartedError

from deskhand.activities.batches import Batches, WatchCall
from deskhand.activities.records import Records
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import ActionResult, Result, Status
from deskhand.planning.batches.state import (
    LONGEST_STREAK,
    PAGE_ROWS,
    BatchState,
    RowStatus,
    Task,
    TaskCall,
)
from deskhand.runs.jobs import PriorityKey, Record
from deskhand.workflows.activity_calls import run_local, wait_in_rounds

MOST_WAITING = 50
MOST_PROBLEMS = 100
_USUAL_ROW = timedelta(seconds=3)
"""A row that ends within this time is never checked for waiting, which saves an activity."""
_A_PERSONS_DOING = (Code.APPROVAL_DENIED, Code.STOPPED)

Child = workflow.ChildWorkflowHandle[Any, Any]


@workflow.defn
class Batch:
    @workflow.init
    def __init__(self, state: BatchState) -> None:
        self._state = state
        self._stopping = False
        self._busy: set[str] = set()
        self._waiting = {task.run_id: (task, row) for task, row in state.waiting}
        self._outages: dict[str, str] = {}
        """What each row that waits for the site says."""
        self._rows: list[asyncio.Task[None]] = []

    @workflow.run
    async def run(self, state: BatchState) -> Result:
        work = asyncio.create_task(self._work())
        while not work.done():
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                self._stopping = True  # The stop is passed to the rows, and each finishes its write.
                state.halted = state.halted or "It was stopped."
        return work.result()

    async def _work(self) -> Result:
        state, first = self._state, self._state.started
        await self._save(self.result())
        self._rows += [asyncio.create_task(self._follow_row(task, None)) for task, _ in state.waiting]
        while state.started < state.total and not state.halted:
            if state.started - first >= PAGE_ROWS or workflow.info().is_continue_as_new_suggested():
                await workflow.wait_condition(lambda: not self._busy)
                if not state.halted:
                    state.waiting = [*self._waiting.values()]
                    workflow.continue_as_new(state, memo=workflow.memo())
            else:
                await self._start_next()
                await workflow.wait_condition(self._has_room)
        await workflow.wait_condition(lambda: not (self._busy or self._waiting))
        faulty = state.halted or state.ended.keys() - {"succeeded", "previewed"}
        good: Status = "previewed" if state.job.request.dry_run else "succeeded"
        result = self._snapshot("stopped" if self._stopping else "failed" if faulty else good)
        await self._save(result)
        with suppress(DeskhandError):  # Leftover rows only waste space.
            await run_local(Batches.drop_tasks, state.pages)
        return result

    def _has_room(self) -> bool:
        room = len(self._busy) < self._state.parallel and len(self._waiting) < MOST_WAITING
        return room or bool(self._state.halted)

    async def _start_next(self) -> None:
        state = self._state
        try:
            task = await run_local(Batches.batch_task, TaskCall(pages=state.pages, index=state.started))
        except DeskhandError as error:
            state.halted = str(error)
            return
        if state.halted:
            return
        request, child = task.request(state.job.request), None
        with suppress(WorkflowAlreadyStartedError):  # The existing run is followed instead.
            child = await workflow.start_child_workflow(
                "Run",
                request.model_dump(mode="json", exclude_unset=True),
                id=task.run_id,
                task_timeout=request.task_timeout,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                priority=Priority(int(PriorityKey.IN_LINE), digest(state.job.run_id)),
                static_summary=f"row {task.number}",
            )
        state.started += 1
        self._busy.add(task.run_id)
        self._rows.append(asyncio.create_task(self._follow_row(task, child)))

    async def _follow_row(self, task: Task, child: Child | None) -> None:
        """Waits for a row's run to end, passes on a stop, and counts the result."""
        run_id, over = task.run_id, False

        async def pass_on_stop() -> None:
            await workflow.wait_condition(lambda: self._stopping or over)
            if not over:
                with suppress(FailureError):  # It has ended by itself.
                    await workflow.get_external_workflow_handle(run_id).cancel(
                        reason=workflow.cancellation_reason() or ""
                    )

        self._rows.append(asyncio.create_task(pass_on_stop()))
        if child:
            with suppress(TimeoutError):
                await workflow.wait_condition(child.done, timeout=_USUAL_ROW)
        row = await self._next_status(run_id, child)
        if row.status in ("waiting", "queued"):
            self._waiting[run_id] = task, row
            if not row.holds_browser:
                self._busy.discard(run_id)
            row = await self._next_status(run_id, child)
        over = True
        self._outages.pop(run_id, None)
        self._count(task, row)
        self._busy.discard(run_id)
        self._waiting.pop(run_id, None)

    async def _next_status(self, run_id: str, child: Child | None) -> RowStatus:
        """Returns when the row ends, or first waits for a person or for the lock of a row that does."""
        is_fresh = run_id not in self._waiting
        while not child or (is_fresh and not child.done()):
            call = WatchCall(
                run_id=run_id,
                or_waiting=is_fresh,
                or_locked=is_fresh and bool(self._waiting),
                site_is_down=run_id in self._outages,
            )
            try:
                seen = await wait_in_rounds(
                    Batches.watch_row, call, f"watch {run_id}"[:200], lambda: bool(child and child.done())
                )
            except DeskhandError as failed:
                seen = RowStatus(status="needs_review", note=str(failed))
            self._outages.pop(run_id, None)
            if seen and seen.status == "running":
                self._outages |= {run_id: seen.note} if seen.waits_for_site else {}
            elif seen and (not child or seen.status in ("waiting", "queued")):
                return seen
            else:
                break
        assert child
        return await _end_of(child)

    def _count(self, task: Task, row: RowStatus) -> None:
        state, status = self._state, row.status
        state.ended[status] = state.ended.get(status, 0) + 1
        if status in ("succeeded", "previewed"):
            state.streak = 0
            return
        if len(state.problems) < MOST_PROBLEMS:
            outcome = f"{status}: {row.note}"
            state.problems.append(
                ActionResult(step=f"row {task.number}", action=task.run_id, outcome=outcome, duration_ms=0)
            )
        # Rows that fail on every try would otherwise stop each rerun at the same place.
        state.streak += not (task.failed_before or row.code in _A_PERSONS_DOING)
        if row.code == Code.LOGIN_FAILED:
            state.halted = state.halted or "It stopped because the sign-in failed."
        elif state.streak >= LONGEST_STREAK:
            state.halted = state.halted or f"It stopped after {LONGEST_STREAK} failures in a row."

    async def _save(self, result: Result) -> None:
        job = self._state.job
        job = job.model_copy(update={"request": job.request.model_copy(update={"sealed": {}})})
        try:
            await run_local(Records.save, Record(job=job, result=result))
        except DeskhandError as error:
            self._state.halted = self._state.halted or str(error)

    def _snapshot(self, status: Status) -> Result:
        state = self._state
        counts = "".join(f", {count:,} {name}" for name, count in state.ended.items())
        done = sum(state.ended.values())
        waiting: list[JsonValue] = [
            f"row {task.number} waits: {s.note}" for task, s in self._waiting.values()
        ]
        waiting += dict.fromkeys(self._outages.values())
        return Result(
            run_id=state.job.run_id,
            status=status,
            playbook=state.job.request.playbook,
            summary=f"A batch: {done:,} of {state.total:,} rows ended{counts}. {state.halted or ''}".strip(),
            data={"done": done, "total": state.total, "waiting": waiting, "halted": state.halted},
            actions=tuple(state.problems),
            started_at=state.job.started_at,
            duration_ms=max(round((workflow.now() - state.job.started_at).total_seconds() * 1000), 0),
        )

    @workflow.query
    def result(self, since: int | None = None) -> Result:
        """Returns the batch's progress. The result's `actions` list the rows that did not succeed."""
        result = self._snapshot("running")
        return result.model_copy(update={"actions": result.actions[since:]})

    @workflow.query
    def same_job(self, _: object) -> bool:
        return False


async def _end_of(child: Child) -> RowStatus:
    try:
        return RowStatus.of(Result.model_validate(await child))
    except FailureError as ended:
        if isinstance(ended.cause, ApplicationError) and ended.cause.details:
            return RowStatus.of(Result.model_validate(ended.cause.details[0]))
        if isinstance(ended.cause, CancelledError):
            return RowStatus(status="stopped", code=Code.STOPPED, note="The run was stopped.")
        return RowStatus(status="needs_review", note="Its workflow was ended from outside.")
