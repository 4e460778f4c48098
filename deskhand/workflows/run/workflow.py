"""The Run workflow: one job, from its directive to its result."""

import asyncio
from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from deskhand.activities.agent.messages import OutputCall
from deskhand.activities.agent.model_turns import Outputs
from deskhand.activities.failures import failure
from deskhand.activities.messages import AgentNews, BeginCall, Beginning, LeaseGrant
from deskhand.activities.records import Records
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.events import Event
from deskhand.core.results import Result
from deskhand.runs.decisions import Reply, stopped_by
from deskhand.runs.executor import follow
from deskhand.runs.jobs import RECORD_FORMAT, Record, RunRequest
from deskhand.runs.outcomes import ContinueAsNew, Ending, Failed, Finished
from deskhand.runs.status import result_of, snapshot, unstored
from deskhand.workflows.activity_calls import in_store
from deskhand.workflows.run.agent_job import improvise
from deskhand.workflows.run.context import WorkflowContext
from deskhand.workflows.run.events import Observer
from deskhand.workflows.run.last_screenshot import take_last_screenshot
from deskhand.workflows.run.locking import Lock
from deskhand.workflows.run.page_map import look
from deskhand.workflows.run.probing import probe_last_page, set_up_page
from deskhand.workflows.run.status_display import StatusDisplay
from deskhand.workflows.webhooks import announce

_SCHEDULED_FOR = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")
_EVENTS_AT_ONCE = 500


class OutdatedExecution(Exception):
    """An older release began this execution, so it cannot be replayed. The worker carries it over."""


@workflow.defn
class Run:
    _observer: Observer
    _lock: Lock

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
                self._stop()  # A stop may not cut into a write, so the job ends itself.
        result = job.result()
        if result.status == "stopped" and self._stopping:
            workflow.upsert_memo({"result": result})  # A cancelled workflow has nowhere else to put it.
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
        return result

    async def _work(self, request: RunRequest, began: Beginning) -> Result:
        assert began.record and began.record.state
        run = self._run = WorkflowContext(began.record.job, began.record.state, self._publish)
        self._observer, self._lock = Observer(run, began.record.result), Lock(run)
        self._webhook = run.job.request.webhook
        if self._stopping:
            self._stop()
        board = StatusDisplay(run, self._lock, began.searchable)
        try:
            ended = await self._prepare(run, request, began.record.result) or await self._do(run)
        except DeskhandError as error:
            ended = Failed(error.error)
        ended = await self._give_back_browser(run, ended)
        if isinstance(ended, ContinueAsNew):
            self._observer.close()
            running = Result(run_id=run.job.run_id, status="running")
            workflow.continue_as_new(RunRequest(resumed=Record(job=run.job, result=running, state=run.state)))
        result = await self._finish(run, ended)
        board.close(result)
        return result

    async def _prepare(self, run: WorkflowContext, request: RunRequest, stored: Result) -> Failed | None:
        """Takes a person's verdicts, or else the lock. Then goes on with any wait that the record holds."""
        state, plan = run.state, run.job.plan
        if request.review and stored.status == "needs_review":
            if ended := state.take_review(request.review, workflow.now()):
                return ended
            await self._publish()
        elif not request.resumed:
            await self._lock.take(plan.playbook, plan.params)
            await set_up_page(run)
        if question := state.question_to_resume():
            await run.wait_for_reply(question, keep_page=False)
        return None

    async def _do(self, run: WorkflowContext) -> Ending | ContinueAsNew:
        job, plan = run.job, run.job.plan
        if job.request.look:
            return await look(run)
        if not plan.playbook:
            return await improvise(run, self._lock)
        ended = await follow(run, plan.playbook, plan.params)
        schema = job.request.output_schema  # The agent is held to it while it can still mend its data.
        if schema is None or not isinstance(ended, Finished):
            return ended
        if faults := await in_store(
            Outputs.check_output, OutputCall(output_schema=schema, data=run.state.data)
        ):
            message = f"The playbook has ended, but its data does not fit the output schema: {faults}."
            return Failed.of(Code.OUTPUT_INVALID, message)
        return ended

    async def _give_back_browser(
        self, run: WorkflowContext, ended: Ending | ContinueAsNew
    ) -> Ending | ContinueAsNew:
        await take_last_screenshot(run, ended)
        await probe_last_page(run, ended)
        try:
            await run.browser.release()  # Its last answers may yet change the status.
        except DeskhandError as error:
            return Failed(error.error)
        return Failed(run.state.ending) if run.state.ending and isinstance(ended, ContinueAsNew) else ended

    async def _finish(self, run: WorkflowContext, ended: Ending) -> Result:
        result = result_of(run.job, run.state, run.state.end(ended), workflow.now())
        self._observer.close()
        try:
            return await in_store(Records.finish, Record(job=run.job, result=result, state=run.state))
        except DeskhandError as error:
            return unstored(result, error.error, fenced=not run.browser.has_open_attempt)

    async def _publish(self) -> None:
        assert self._run
        self._observer.look()
        result = self._snapshot(self._run)
        await in_store(Records.save, Record(job=self._run.job, result=result, state=self._run.state))
        await announce(self._webhook, result)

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
        if not run.browser.grant and not run.state.actions:
            return result.model_copy(update={"status": "queued", "summary": run.browser.waits_for})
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
    def agent_news(self, news: list[AgentNews]) -> None:
        if self._run:
            for each in news:
                self._run.agent.hear(each)
                self._observer.look()

    @workflow.update
    async def reply(self, reply: Reply) -> Error | None:
        """Gives the reason where the reply is not taken."""
        await workflow.wait_condition(lambda: bool(self._run or self._result))  # It may be resuming a wait.
        try:
            if not self._run:
                raise DeskhandError(Code.CONFLICT, "The run is not waiting.")
            self._run.state.take_reply(reply, workflow.now())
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
        return self._run.state.events[after : after + _EVENTS_AT_ONCE] if self._run else []

    @workflow.query
    def same_job(self, request: RunRequest) -> bool | None:
        """None until this execution has claimed its key."""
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
    call = BeginCall(run_id=info.workflow_id, request=request, task_queue=info.task_queue)
    began = await in_store(Records.begin, call)
    if began.record and began.format < RECORD_FORMAT:
        raise OutdatedExecution
    return began
