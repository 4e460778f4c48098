"""The Run workflow, which takes one job from its request to its result."""

import asyncio
from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from deskhand.activities.agent.messages import OutputCall
from deskhand.activities.agent.model_turns import OutputChecks
from deskhand.activities.failures import failure
from deskhand.activities.messages import AgentProgress, BeginCall, Beginning, LeaseGrant
from deskhand.activities.records import Records
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.events import EVENTS_AT_ONCE, Event
from deskhand.core.results import Result
from deskhand.core.screens import ScreenAddress
from deskhand.runs.decisions import Reply, stopped_by
from deskhand.runs.executor import follow
from deskhand.runs.jobs import RECORD_FORMAT, Audience, Record, RunRequest
from deskhand.runs.notifications import notices
from deskhand.runs.outcomes import ContinueAsNew, Ending, Failed, Finished
from deskhand.runs.status import result_of, snapshot, unstored
from deskhand.workflows.activity_calls import run_local
from deskhand.workflows.notifications import send_notices
from deskhand.workflows.run.agent_job import do_agent_job
from deskhand.workflows.run.context import WorkflowContext
from deskhand.workflows.run.events import EventRecorder
from deskhand.workflows.run.locking import RunLock
from deskhand.workflows.run.page_map import map_page
from deskhand.workflows.run.probing import probe_last_page
from deskhand.workflows.run.status_display import StatusDisplay
from deskhand.workflows.webhooks import announce

_SCHEDULED_FOR = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")


class OutdatedExecution(Exception):
    """An older release began this execution, so it cannot be replayed. `workers/upgrades.py` resets it."""


@workflow.defn
class Run:
    _events: EventRecorder
    _lock: RunLock

    def __init__(self) -> None:
        self._webhook: str | None = None
        self._run: WorkflowContext | None = None
        self._stopping = False
        self._result: Result | None = None

    @workflow.run
    async def run(self, fields: Any = None) -> Result:
        job = asyncio.create_task(self._job(fields))
        while not job.done():
            try:
                await asyncio.shield(job)
            except asyncio.CancelledError:
                self._stop()  # A stop must not interrupt a write, so the job is only asked to end.
        result = job.result()
        if result.status == "stopped" and self._stopping:
            workflow.upsert_memo({"result": result})  # A cancelled workflow cannot return a result.
            raise asyncio.CancelledError
        if result.error:
            raise failure(result.error, result)
        return result

    async def _job(self, fields: object) -> Result:
        try:
            request = RunRequest.parse(fields)
            self._webhook = request.webhook
            began = await _begin(request, fields)
        except DeskhandError as error:
            run_id = workflow.info().workflow_id
            began = Beginning(
                result=Result(run_id=run_id, status="failed", summary=str(error), error=error.error)
            )
        result = self._result = began.result or await self._work(request, began)
        await announce(self._webhook, result)
        await send_notices(began.notices, result)
        await self._notify(result)
        return result

    async def _notify(self, result: Result) -> None:
        if self._run and not (job := self._run.job).request.look:
            await send_notices(notices(Audience.of(job.plan), job.request, result), result)

    async def _work(self, request: RunRequest, began: Beginning) -> Result:
        assert began.record and began.record.state
        run = self._run = WorkflowContext(began.record.job, began.record.state, self._publish)
        self._events, self._lock = EventRecorder(run, began.record.result), RunLock(run)
        self._webhook = run.job.request.webhook
        if self._stopping:
            self._stop()
        display = StatusDisplay(run, self._lock, began.searchable)
        try:
            ended = await self._prepare(run, request, began.record.result) or await self._do(run)
        except DeskhandError as error:
            ended = Failed(error.error)
        ended = await self._give_back_browser(run, ended)
        if isinstance(ended, ContinueAsNew):
            self._events.close()
            running = Result(run_id=run.job.run_id, status="running")
            workflow.continue_as_new(RunRequest(resumed=Record(job=run.job, result=running, state=run.state)))
        result = await self._finish(run, ended)
        display.close(result)
        await run.browser.until_slot_is_free()
        return result

    async def _prepare(self, run: WorkflowContext, request: RunRequest, stored: Result) -> Failed | None:
        """Applies a review's verdicts, or else takes the lock.

        Then resumes any wait that the record holds.
        """
        state, plan = run.state, run.job.plan
        if request.review and stored.status == "needs_review":
            if ended := state.take_review(request.review, workflow.now()):
                return ended
            await self._publish()
        elif not request.resumed:
            if plan.playbook:  # Otherwise the model's plan decides whether a lock is needed.
                await self._lock.take(plan.playbook, plan.params)
            await run.agent.set_up_page()
        if question := state.question_to_resume():
            await run.wait_for_reply(question, keep_page=False)
        return None

    async def _do(self, run: WorkflowContext) -> Ending | ContinueAsNew:
        """Does the job: it maps a page, runs the agent, or follows the playbook."""
        job, plan = run.job, run.job.plan
        if job.request.look:
            return await map_page(run)
        if not plan.playbook:
            return await do_agent_job(run, self._lock)
        ended = await follow(run, plan.playbook, plan.params)
        schema = job.request.output_schema  # An agent's data is checked earlier, while it can still fix it.
        if schema is None or not isinstance(ended, Finished):
            return ended
        if faults := await run_local(
            OutputChecks.check_output, OutputCall(output_schema=schema, data=run.state.data)
        ):
            message = f"The playbook has ended, but its data does not fit the output schema: {faults}."
            return Failed.of(Code.OUTPUT_INVALID, message)
        return ended

    async def _give_back_browser(
        self, run: WorkflowContext, ended: Ending | ContinueAsNew
    ) -> Ending | ContinueAsNew:
        await run.browser.take_last_screenshot(ended)
        await probe_last_page(run, run.browser, ended)
        try:
            await run.browser.release()  # The answers that come with the release may still change the status.
        except DeskhandError as error:
            return Failed(error.error)
        return Failed(run.state.ending) if run.state.ending and isinstance(ended, ContinueAsNew) else ended

    async def _finish(self, run: WorkflowContext, ended: Ending) -> Result:
        result = result_of(run.job, run.state, run.state.end(ended), workflow.now())
        self._events.close()
        try:
            return await run_local(Records.finish, Record(job=run.job, result=result, state=run.state))
        except DeskhandError as error:
            return unstored(result, error.error, fenced=not run.browser.has_open_attempt)

    async def _publish(self) -> None:
        """Saves the record and sends the webhook and messages, when the run starts or stops waiting."""
        assert self._run
        self._events.update()
        result = self._snapshot(self._run)
        await run_local(Records.save, Record(job=self._run.job, result=result, state=self._run.state))
        await announce(self._webhook, result)
        await self._notify(result)

    def _snapshot(self, run: WorkflowContext, *, brief: bool = False) -> Result:
        result = snapshot(run.job, run.state, workflow.now(), "running", brief=brief)
        if question := run.state.question:
            waiting = question.waiting
            return result.model_copy(
                update={"status": "waiting", "summary": waiting.question, "waiting": waiting}
            )
        if holder := self._lock.holder:
            why = f"Waiting for the run {holder}, which holds the same lock."
            return result.model_copy(update={"status": "queued", "summary": why})
        if reason := run.browser.site_wait.reason:
            return result.model_copy(update={"status": "queued", "summary": reason})
        if reason := run.email_wait.reason:
            return result.model_copy(update={"summary": reason})
        if reason := run.browser.waits_for:
            return result.model_copy(update={"status": "queued", "summary": reason})
        return result

    def _stop(self) -> None:
        self._stopping = True
        if self._run:
            self._run.state.stop(stopped_by(workflow.cancellation_reason()), workflow.now())

    @workflow.signal
    def granted(self, grant: LeaseGrant) -> None:
        if self._run:
            self._run.browser.granted(grant)

    @workflow.signal
    def worker_drains(self, lease: str) -> None:
        if self._run:
            self._run.browser.worker_drains(lease)

    @workflow.signal
    def browser_wanted(self, lease: str) -> None:
        if self._run:
            self._run.browser.wanted_back = lease

    @workflow.signal
    def agent_news(self, updates: list[AgentProgress]) -> None:
        if self._run:
            for each in updates:
                self._run.agent.record_progress(each)
                self._events.update()

    @workflow.update
    async def reply(self, reply: Reply) -> Error | None:
        """Takes an approval or an answer. Returns an error if the reply is refused."""
        # The run may be about to resume a wait.
        await workflow.wait_condition(lambda: bool(self._run or self._result))
        try:
            if not self._run:
                raise DeskhandError(Code.CONFLICT, "The run is not waiting.")
            self._run.state.take_reply(reply, workflow.now())
        except DeskhandError as error:
            return error.error
        return None

    @workflow.query
    def result(self, since: int | None = None) -> Result:
        """Returns the current result.

        With `since`, it has only the status and the actions after that many.
        """
        queued = Result(run_id=workflow.info().workflow_id, status="queued")
        result = self._result or (self._snapshot(self._run, brief=since is not None) if self._run else queued)
        updates = {"actions": result.actions[since:], "writes": (), "data": {}}
        return result if since is None else result.model_copy(update=updates)

    @workflow.query
    def events(self, after: int = 0) -> list[Event]:
        return self._run.state.events[after : after + EVENTS_AT_ONCE] if self._run else []

    @workflow.query
    def screen(self, _: None = None) -> ScreenAddress | None:
        """Returns where the run's browser can be watched, if it has one."""
        browser = self._run and self._run.browser
        return browser.grant.screen if browser and browser.grant and not browser.lost else None

    @workflow.query
    def same_job(self, request: RunRequest) -> bool | None:
        """Whether the request has the same input as this run.

        None until this execution has claimed its key.
        """
        return self._run.job.request.same_job(request) if self._run else None


async def _begin(request: RunRequest, fields: Any) -> Beginning:
    info = workflow.info()
    if request.resumed:
        # With input of an older format, only an execution that this release began has the patch.
        if fields["resumed"]["format"] < RECORD_FORMAT and not workflow.patched(f"format-{RECORD_FORMAT}"):
            raise OutdatedExecution
        return Beginning(record=request.resumed)
    if due := info.typed_search_attributes.get(_SCHEDULED_FOR):
        request = request.model_copy(update={"scheduled_for": due})
    call = BeginCall(
        run_id=info.workflow_id,
        execution=info.run_id,
        parent=info.parent.workflow_id if info.parent else None,
        request=request,
        task_queue=info.task_queue,
    )
    began = await run_local(Records.begin, call)
    if began.record and began.format < RECORD_FORMAT:
        raise OutdatedExecution
    return began
