"""The Agent workflow, which alternates model turns and browser actions until it is done or hits a limit."""

import asyncio
import re
from collections.abc import Sequence

from temporalio import workflow
from temporalio.exceptions import ActivityError

from deskhand.activities.agent.messages import CallResult, CellRequest, Extraction, OutputCall
from deskhand.activities.agent.model_turns import OutputChecks
from deskhand.activities.messages import AgentEnd, AgentTask, NewAttempt, Resume
from deskhand.agent import moves, playbook_offers, prompts, table_handoff
from deskhand.agent.calls import (
    Call,
    CallFunction,
    Declaration,
    DoneCall,
    Mistake,
    ModelRequest,
    Perform,
    RunCell,
    RunPlaybook,
    ToolResult,
)
from deskhand.agent.limits import (
    CELL_ERRORS_IN_A_ROW,
    ERRORS_IN_A_ROW,
    MOST_CELL_REQUESTS,
    AgentLimits,
    require_room,
)
from deskhand.agent.outcomes import value_words
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.guardrails.writes.binding import why_params_are_unbound
from deskhand.playbooks.steps import Fill
from deskhand.workflows.activity_calls import run_local
from deskhand.workflows.agent.actions import ActionExecutor
from deskhand.workflows.agent.conversation import Conversation

_SECRET = re.compile(r"\$\{secret\.([^}]*)\}")


@workflow.defn
class Agent:
    @workflow.init
    def __init__(self, task: AgentTask) -> None:
        self._task = task
        errors = task.options.max_failures or (
            CELL_ERRORS_IN_A_ROW if task.mode == "code" else ERRORS_IN_A_ROW
        )
        self._limits = AgentLimits(errors, refusals=task.resume.refusals, urls=set(task.resume.urls))
        self._conversation = Conversation(task)
        self._executor = ActionExecutor(task, self._conversation, self._limits)
        self._validations = self._cell_requests = 0

    @workflow.signal(name="new_seat")
    def new_attempt(self, offer: NewAttempt) -> None:
        self._executor.offered = offer

    @workflow.update(name="errand", unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def cell_request(self, request: CellRequest) -> CallResult:
        """Calls a model or one of the caller's functions for a running cell, which cannot do so itself."""
        self._cell_requests += 1
        try:
            if request.attempt != self._executor.cell_attempt:
                return CallResult(error="Its cell is over.")
            if self._cell_requests > MOST_CELL_REQUESTS:
                return CallResult(
                    error=f"A run may call extract and its own functions {MOST_CELL_REQUESTS:,} times."
                )
            _require_room()
            if isinstance(request.wanted, Extraction):
                return CallResult(value=await self._conversation.extract(request.wanted))
            return await self._conversation.call_function(request.wanted)
        except DeskhandError as error:
            return CallResult(error=str(error))

    @workflow.run
    async def run(self, task: AgentTask) -> AgentEnd:
        try:
            end = await self._work(task)
        except (asyncio.CancelledError, ActivityError):
            if workflow.cancellation_reason() is None:
                raise
            stopped = Error(code=Code.STOPPED, message="The agent was stopped.")
            end = AgentEnd(success=False, summary=stopped.message, error=stopped)
        return end.model_copy(update={"unreported": await self._conversation.progress.take_unreported()})

    async def _work(self, task: AgentTask) -> AgentEnd:
        conversation, executor = self._conversation, self._executor
        try:
            await executor.look()
            while conversation.turns < task.max_steps:
                _require_room()
                await executor.take_new_attempt()
                executor.page_lost = False
                if end := await self._carry_out(await conversation.turn()):
                    return end
            message = f"The agent did not finish in {task.max_steps} steps. To allow more, raise --max-steps."
            raise DeskhandError(Code.MAX_STEPS, message)
        except DeskhandError as error:
            return AgentEnd(success=False, summary=str(error), data=executor.data, error=error.error)

    async def _is_refused(self, calls: Sequence[Call], requests: Sequence[ModelRequest]) -> bool:
        """Has the validator review a turn with a risky call, and returns whether it refused the turn."""
        validator = self._task.validator
        if not (validator and self._conversation.may.write and any(map(moves.is_risky, requests))):
            return False
        if why := await self._conversation.review(validator):
            self._limits.refused(why)
            for call in {each.id: each for each in calls}.values():
                await self._conversation.add_result(
                    ToolResult(text=f"Not done. A reviewer refused this turn: {why}"), call
                )
        return bool(why)

    async def _carry_out(self, calls: Sequence[Call]) -> AgentEnd | None:
        """Performs a turn's calls in order, and returns a result if one of them ends the agent.

        A failure skips the remaining calls. So does an unexpected page change before a call that needs the
        old page.
        """
        conversation, executor, alone = self._conversation, self._executor, len(calls) == 1
        failed = surprised = False
        if await self._is_refused(calls, [self._admit(call.wish, alone) for call in calls]):
            return None
        for call in calls:
            browser_changed = executor.offered and not isinstance(call.wish, RunCell | DoneCall | RunPlaybook)
            if failed or browser_changed or (surprised and moves.needs_the_same_page(call.wish)):
                failed = True
                await conversation.add_result(ToolResult(text=prompts.SKIPPED), call)
                continue
            call = await conversation.begin(call)
            request = self._admit(call.wish, alone)
            if isinstance(request, RunCell):
                ended = await executor.run_cell(request, call)
                if not (ended and ended.wish):
                    failed = not ended
                    continue
                # The cell's call already has its result, so later results belong to no call.
                call = Call(id=None, wish=ended.wish)
                request = self._admit(ended.wish, alone=True)
            if isinstance(request, DoneCall):
                return await self._end(request, call)
            if isinstance(request, RunPlaybook):
                return self._pause(request, call.id)
            if isinstance(request, Mistake):
                failed = True
                await conversation.add_result(ToolResult(text=request.why), call)
                self._limits.failed(request.why)
            elif isinstance(request, Declaration):
                failed = not await executor.declare(request, call)
            elif isinstance(request, CallFunction):
                failed = not await self._call(request, call)
            elif outcome := await executor.move(request, call):
                surprised |= outcome.surprise
            else:
                failed = True
        return None

    def _admit(self, request: ModelRequest, alone: bool) -> ModelRequest:
        """Returns the model's request, or a Mistake that explains why it is not allowed now."""
        task, wanted = self._task, self._task.handoff.wanted if self._task.handoff else ()
        if table := task.handoff.table if task.handoff else None:
            # A new browser is not on the page that the playbook had come to.
            turned = self._executor.has_turned_pages or self._executor.has_lost_a_page
            request = table_handoff.admit(request, table, turned=turned)
        secrets = {*task.secrets, *self._executor.sealed}
        match request:
            case DoneCall() if not alone:
                return Mistake(why=prompts.DONE_TOO_SOON)
            case DoneCall(success=True) if unread := [
                name for name in wanted if name not in self._executor.data
            ]:
                return Mistake(why=prompts.point_at(table) if table else prompts.unread(unread, task.mode))
            case RunPlaybook() if not alone or self._conversation.turns == task.max_steps:
                return Mistake(why=prompts.LAST_TURN if alone else prompts.PLAYBOOK_ALONE)
            case RunPlaybook():
                return self._admit_playbook(request)
            case Perform(action=Fill(text=text)) if unknown := set(_SECRET.findall(text)) - secrets:
                return Mistake(why=f'There is no secret named "{min(unknown)[:100]}".')
        return request

    def _admit_playbook(self, request: RunPlaybook) -> RunPlaybook | Mistake:
        task, binding = self._task, self._executor.binding
        call = playbook_offers.admit(request, task.playbooks, task.written, task.site.locale)
        if isinstance(call, Mistake) or not binding or call.name not in task.writing:
            return call
        why = why_params_are_unbound(request.params, binding)
        return Mistake(why=f"Not run: {why}.") if why else call

    async def _call(self, function: CallFunction, call: Call) -> bool:
        returned = await self._conversation.call_function(function)
        text = f"FAILED. {returned.error}" if returned.error else value_words(returned.value)
        await self._conversation.add_result(ToolResult(text=text), call)
        if returned.error:
            self._limits.failed(returned.error)
        else:
            self._limits.errors = 0
        return not returned.error

    async def _end(self, done: DoneCall, call: Call) -> AgentEnd | None:
        """Accepts the model's `done`, or returns None after telling the model what is still wrong."""
        task, conversation, known = self._task, self._conversation, self._executor.data
        if done.success and self._validations < task.options.max_validations:
            self._validations += 1
            if why := await conversation.judge(done):
                await conversation.add_result(ToolResult(text=prompts.unfinished(why)), call)
                return None
        if (schema := task.output_schema) is None or not done.success:
            return AgentEnd(success=done.success, summary=done.summary, data=done.data | known)
        # A value that was read is text, and the schema may need a number, so the model's value wins.
        required = schema.get("required")
        data = {k: v for k, v in known.items() if isinstance(required, list) and k in required} | done.data
        if faults := await run_local(OutputChecks.check_output, OutputCall(output_schema=schema, data=data)):
            self._limits.output_invalid(faults, last_turn=conversation.turns == task.max_steps)
            await conversation.add_result(ToolResult(text=prompts.misfit(faults)), call)
            return None
        return AgentEnd(success=True, summary=done.summary, data=data)

    def _pause(self, playbook: RunPlaybook, call_id: str | None) -> AgentEnd:
        """Ends this workflow so that Run can run a playbook. The result says where to resume."""
        resume = Resume(
            history=self._conversation.history,
            results=self._conversation.results,
            turns=self._conversation.turns,
            actions=self._executor.actions + 1,
            refusals=self._limits.refusals,
            urls=tuple(sorted(self._limits.urls)),
            data=self._executor.data,
            namespace=self._executor.namespace,
        )
        return AgentEnd(success=False, summary="", playbook=playbook, call_id=call_id, resume=resume)


def _require_room() -> None:
    """Raises if the workflow's history is close to Temporal's limits."""
    require_room(workflow.info().get_current_history_length(), workflow.info().get_current_history_size())
