"""The Run workflow: one job, from its directive to its result."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import JsonValue
from temporalio import workflow
from temporalio.common import SearchAttributeKey
from temporalio.exceptions import ActivityError

from deskhand.activities.agent_messages import OutputCall
from deskhand.activities.failures import failure
from deskhand.activities.messages import AgentNews, BeginCall, Beginning, Claim, Grant, LockCall, Ruling
from deskhand.errors import Code, DeskhandError, Error
from deskhand.events import Event
from deskhand.jobs import Record, Reply, Review, RunRequest
from deskhand.model import digest
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import LOOKS, Instruct, PageStep, Use
from deskhand.playbooks.values import render, walk
from deskhand.results import Decision, Result
from deskhand.workflows import endings
from deskhand.workflows.board import Board
from deskhand.workflows.calls import abandon, cause_of, in_store, start_lock_wait
from deskhand.workflows.delegate import hear
from deskhand.workflows.events import Observer
from deskhand.workflows.improvising import improvise
from deskhand.workflows.journal import Replay, accept_review
from deskhand.workflows.last_look import take_last_look
from deskhand.workflows.looking import look
from deskhand.workflows.playbook import Following
from deskhand.workflows.probing import probe_last_page, set_up_page
from deskhand.workflows.running import Running
from deskhand.workflows.webhooks import announce

_SCHEDULED_FOR = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")
_EVENTS_AT_ONCE = 500
_SECOND_LOCK_SECONDS = 120
"""Two runs that each hold what the other wants would otherwise wait for ever."""


@workflow.defn
class Run:
    _observer: Observer

    def __init__(self) -> None:
        self._webhook: str | None = None
        self._run: Running | None = None
        self._stopping = False
        self._behind: str | None = None
        self._result: Result | None = None

    @workflow.run
    async def run(self, fields: Any = None) -> Result:
        job = asyncio.create_task(self._announced(fields))
        while not job.done():
            try:
                await asyncio.shield(job)
            except asyncio.CancelledError:
                self._stop()  # A stop may not cut into a write, so the job ends itself.
        result = self._result = job.result()
        if result.status == "stopped" and self._stopping:
            workflow.upsert_memo({"result": result})  # A cancelled workflow has nowhere else to put it.
            raise asyncio.CancelledError
        if result.error:
            raise failure(result.error, result)
        return result

    async def _announced(self, fields: object) -> Result:
        result = await self._job(fields)
        await announce(self._webhook, result)
        return result

    async def _job(self, fields: object) -> Result:
        info = workflow.info()
        try:
            request = RunRequest.parse(fields)
            self._webhook = request.webhook
            if due := info.typed_search_attributes.get(_SCHEDULED_FOR):
                request = request.model_copy(update={"scheduled_for": due})
            call = BeginCall(run_id=info.workflow_id, request=request, task_queue=info.task_queue)
            began = (
                Beginning(record=request.resumed)
                if request.resumed
                else await in_store("begin", call, Beginning)
            )
        except DeskhandError as error:
            return Result(run_id=info.workflow_id, status="failed", summary=str(error), error=error.error)
        if began.result:
            return began.result
        assert began.record and began.record.progress
        run = self._run = Running(began.record.job, began.record.progress, self._publish)
        self._observer, self._webhook = Observer(run, began.record.result), run.job.request.webhook
        if self._stopping:
            self._stop()
        board = Board(run, lambda: self._behind, began.searchable)
        result = await self._work(run, request)
        self._observer.close()
        final: Result = await in_store(
            "finish", Record(job=run.job, result=result, progress=run.progress), Result
        )
        board.close(final)
        return final

    async def _work(self, run: Running, request: RunRequest) -> Result:
        ended: endings.Ending | endings.HistoryFull
        try:
            if request.review:
                await self._resume_after(run, request.review)
            elif not request.resumed:
                await self._take_lock(run, run.job.plan.playbook, run.job.plan.params)
                await set_up_page(run)
            ended = await self._do(run)
            await _check_output(run)
        except (DeskhandError, endings.Doubt, endings.Previewed, endings.HistoryFull) as early:
            ended = early
        await take_last_look(run, ended)
        await probe_last_page(run, ended)
        await run.browser.release()  # Its last answers may yet change the status.
        if isinstance(ended, endings.HistoryFull):
            if not run.clerk.ending:
                running = Result(run_id=run.job.run_id, status="running")
                self._observer.close()
                workflow.continue_as_new(
                    RunRequest(resumed=Record(job=run.job, result=running, progress=run.progress))
                )
            ended = run.clerk.ending
        return endings.result_of(run.job, run.progress, ended)

    async def _do(self, run: Running) -> endings.Done:
        plan = run.job.plan
        if run.progress.place_lost:
            return endings.Done(summary=_end_without_place(run))
        if run.job.request.look:
            return await look(run)
        if not plan.playbook:
            return await improvise(run, partial(self._take_lock, run))
        while True:
            frame = run.frame(plan.params)
            run.progress.data = frame.stored
            try:
                return endings.Done(outcome=await Following(run, plan.playbook, frame).follow())
            except Replay:
                continue

    async def _take_lock(self, run: Running, playbook: Playbook | None, params: dict[str, JsonValue]) -> None:
        job = run.job
        if job.request.dry_run or job.request.look or job.scope in ("read", "navigate"):
            return
        if playbook and playbook.lock:
            subject: object = render(playbook.lock, run.frame(params).values)
        else:
            subject = playbook.name if playbook else job.request.directive, sorted(params.items())
        call = LockCall(run_id=job.run_id, name=digest(run.site.url, subject))
        self._behind = await in_store("try_lock", call)
        if holder := self._behind:
            await run.browser.release()  # The holder may be waiting for it.
            waiting = start_lock_wait(call)
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: waiting.done() or bool(run.clerk.ending),
                    timeout=_SECOND_LOCK_SECONDS if len(run.progress.calls) > 1 else None,
                )
            self._behind = None
            if not waiting.done():
                abandon(waiting)
                message = f"The run {holder} has the same lock. Do the rest of the job when it has ended."
                raise run.clerk.ending or DeskhandError(Code.LOCKED, message, run_id=holder)
            run.raise_if_ending()
            try:
                await waiting
            except ActivityError as refused:
                raise cause_of(refused) from None

    async def _resume_after(self, run: Running, review: Review) -> None:
        progress = run.progress
        step = accept_review(progress, review.landed, review.by)
        progress.decisions.append(
            Decision(
                step=step,
                verdict="landed" if review.landed else "not_landed",
                by=review.by,
                at=workflow.now(),
            )
        )
        if progress.place_lost and not run.ledger.binding():
            progress.place_lost = False
            progress.journal.clear()
        await self._publish()

    async def _publish(self) -> None:
        assert self._run
        self._observer.look()
        result = self._snapshot(self._run)
        await in_store("save", Record(job=self._run.job, result=result, progress=self._run.progress))
        await announce(self._webhook, result)

    def _snapshot(self, run: Running, *, brief: bool = False) -> Result:
        snapshot = partial(endings.snapshot, run.job, run.progress, brief=brief)
        if waiting := run.people.waiting:
            return snapshot("waiting", waiting.question, waiting=waiting)
        if self._behind:
            why = f"Waiting for the run {self._behind}, which holds the same lock."
            return snapshot("queued", why)
        if not run.browser.grant and not run.progress.actions:
            return snapshot("queued", run.browser.waits_for)
        return snapshot("running")

    def _stop(self) -> None:
        self._stopping = True
        if self._run and not self._run.clerk.ending:
            self._run.clerk.ending = DeskhandError(Code.STOPPED, "The run was stopped.")

    @workflow.signal
    def granted(self, grant: Grant) -> None:
        if self._run:
            self._run.browser.granted(grant)

    @workflow.signal
    def worker_drains(self, lease: str) -> None:
        if self._run:
            self._run.browser.worker_drains(lease)

    @workflow.signal
    def agent_news(self, news: list[AgentNews]) -> None:
        if self._run:
            for each in news:
                hear(self._run, each)
                self._observer.look()

    @workflow.update
    def write(self, claim: Claim) -> Ruling:
        return (
            self._run.clerk.rule(claim) if self._run else Ruling(refusal="its step is over", fails_step=True)
        )

    @workflow.update
    def reply(self, reply: Reply) -> Error | None:
        """Gives the reason where the reply is not taken."""
        try:
            if not self._run:
                raise DeskhandError(Code.INVALID_INPUT, "The run is not waiting.")
            self._run.people.take(reply)
        except DeskhandError as error:
            return error.error
        return None

    @workflow.query
    def result(self, since: int | None = None) -> Result:
        """The run as it stands. With `since`, only its status and the actions after that many."""
        queued = Result(run_id=workflow.info().workflow_id, status="queued")
        result = self._result or (self._snapshot(self._run, brief=since is not None) if self._run else queued)
        news = {"actions": result.actions[since:], "writes": (), "data": {}}
        return result if since is None else result.model_copy(update=news)

    @workflow.query
    def events(self, after: int = 0) -> list[Event]:
        return self._run.progress.events[after : after + _EVENTS_AT_ONCE] if self._run else []

    @workflow.query
    def same_job(self, request: RunRequest) -> bool | None:
        """None until this execution has claimed its key."""
        return self._run.job.request.same_job(request) if self._run else None


async def _check_output(run: Running) -> None:
    """A playbook's data is held to the schema too. The agent's has been checked, where it could be mended."""
    if (schema := run.job.request.output_schema) is not None and run.job.plan.playbook:
        call = OutputCall(output_schema=schema, data=run.progress.data)
        if faults := await in_store("check_output", call):
            message = f"The playbook has ended, but its data does not fit the output schema: {faults}."
            raise DeskhandError(Code.OUTPUT_INVALID, message)


def _end_without_place(run: Running) -> str:
    """A person has vouched for a write of an execution whose journal is gone."""
    playbook, last = run.job.plan.playbook, run.ledger.binding()[-1].actor.key
    acting = [
        s.id for s in walk(playbook.steps if playbook else ()) if isinstance(s, PageStep | Use | Instruct)
    ]
    looks = {s.id for s in walk(playbook.steps if playbook else ()) if isinstance(s, LOOKS)}
    if last in acting and set(acting[acting.index(last) + 1 :]) <= looks:
        return "Done: a person found that its last write landed."
    message = f"The write of step {last} landed, but the run lost its place. The rest is left to do by hand."
    raise DeskhandError(Code.BROWSER_LOST, message)
