"""The agent: a model turn, its browser actions, and again, until it is done or meets a limit."""

import asyncio
import re
from collections.abc import Sequence

from temporalio import workflow
from temporalio.exceptions import ActivityError

from deskhand.activities.agent.messages import CallResult, CellRequest, Extraction, OutputCall
from deskhand.activities.agent.model_turns import Outputs
from deskhand.activities.messages import AgentEnd, AgentTask, NewSeat, Resume
from deskhand.agent import moves, playbook_offers, prompts
from deskhand.agent.calls import (
    Call,
    CallFunction,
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
    MOST_ERRANDS,
    AgentLimits,
    require_room,
)
from deskhand.agent.outcomes import value_words
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.playbooks.steps import Fill
from deskhand.workflows.activity_calls import in_store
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
        self._talk = Conversation(task)
        self._hands = ActionExecutor(task, self._talk, self._limits)
        self._validations = self._errands = 0

    @workflow.signal
    def new_seat(self, offer: NewSeat) -> None:
        self._hands.offer = offer

    @workflow.update(unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def errand(self, errand: CellRequest) -> CallResult:
        """What a cell cannot do by itself: call a model, or a function of the caller's."""
        self._errands += 1
        try:
            if errand.attempt != self._hands.cell_attempt:
                return CallResult(error="Its cell is over.")
            if self._errands > MOST_ERRANDS:
                return CallResult(
                    error=f"A run may call extract and its own functions {MOST_ERRANDS:,} times."
                )
            _require_room()
            if isinstance(errand.wanted, Extraction):
                return CallResult(value=await self._talk.extract(errand.wanted))
            return await self._talk.call_function(errand.wanted)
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
        return end.model_copy(update={"news": await self._talk.courier.rest()})

    async def _work(self, task: AgentTask) -> AgentEnd:
        talk, hands = self._talk, self._hands
        try:
            await hands.look()
            while talk.turns < task.max_steps:
                _require_room()
                await hands.change_seats()
                hands.page_lost = False
                if end := await self._carry_out(await talk.turn()):
                    return end
            message = f"The agent did not finish in {task.max_steps} steps. To allow more, raise --max-steps."
            raise DeskhandError(Code.MAX_STEPS, message)
        except DeskhandError as error:
            return AgentEnd(success=False, summary=str(error), data=hands.data, error=error.error)

    async def _is_refused(self, calls: Sequence[Call], wishes: Sequence[ModelRequest]) -> bool:
        """Asks the validator, about a whole turn at once."""
        validator = self._task.validator
        if not (validator and self._talk.may.write and any(map(moves.is_risky, wishes))):
            return False
        if why := await self._talk.review(validator):
            self._limits.refused(why)
            for call in {each.id: each for each in calls}.values():
                await self._talk.say(ToolResult(text=f"Not done. A reviewer refused this turn: {why}"), call)
        return bool(why)

    async def _carry_out(self, calls: Sequence[Call]) -> AgentEnd | None:
        """Does a turn's calls in order. An error stops the rest, and a surprise those that are blind."""
        talk, hands, alone = self._talk, self._hands, len(calls) == 1
        failed = surprised = False
        if await self._is_refused(calls, [self._admit(call.wish, alone) for call in calls]):
            return None
        for call in calls:
            seatless = hands.offer and not isinstance(call.wish, RunCell | DoneCall | RunPlaybook)
            if failed or seatless or (surprised and moves.needs_the_same_page(call.wish)):
                failed = True
                await talk.say(ToolResult(text=prompts.SKIPPED), call)
                continue
            call = await talk.begin(call)
            wish = self._admit(call.wish, alone)
            if isinstance(wish, RunCell):
                ended = await hands.run_cell(wish, call)
                if not (ended and ended.wish):
                    failed = not ended
                    continue
                # The cell has had its outcome, so what is said from here on belongs to no call.
                call = Call(id=None, wish=ended.wish)
                wish = self._admit(ended.wish, alone=True)
            if isinstance(wish, DoneCall):
                return await self._end(wish, call)
            if isinstance(wish, RunPlaybook):
                return self._pause(wish, call.id)
            if isinstance(wish, Mistake):
                failed = True
                await talk.say(ToolResult(text=wish.why), call)
                self._limits.failed(wish.why)
            elif isinstance(wish, CallFunction):
                failed = not await self._call(wish, call)
            elif outcome := await hands.move(wish, call):
                surprised |= outcome.surprise
            else:
                failed = True
        return None

    def _admit(self, wish: ModelRequest, alone: bool) -> ModelRequest:
        task, wanted = self._task, self._task.handoff.wanted if self._task.handoff else ()
        match wish:
            case DoneCall() if not alone:
                return Mistake(why=prompts.DONE_TOO_SOON)
            case DoneCall(success=True) if unread := [
                name for name in wanted if name not in self._hands.data
            ]:
                return Mistake(why=prompts.unread(unread, task.mode))
            case RunPlaybook() if not alone or self._talk.turns == task.max_steps:
                return Mistake(why=prompts.LAST_TURN if alone else prompts.PLAYBOOK_ALONE)
            case RunPlaybook():
                return playbook_offers.admit(wish, task.playbooks, task.written, task.site.locale)
            case Perform(action=Fill(text=text)) if alien := set(_SECRET.findall(text)) - set(task.secrets):
                return Mistake(why=f'There is no secret named "{min(alien)[:100]}".')
        return wish

    async def _call(self, function: CallFunction, call: Call) -> bool:
        returned = await self._talk.call_function(function)
        text = f"FAILED. {returned.error}" if returned.error else value_words(returned.value)
        await self._talk.say(ToolResult(text=text), call)
        if returned.error:
            self._limits.failed(returned.error)
        else:
            self._limits.errors = 0
        return not returned.error

    async def _end(self, done: DoneCall, call: Call) -> AgentEnd | None:
        task, talk, known = self._task, self._talk, self._hands.data
        if done.success and self._validations < task.options.max_validations:
            self._validations += 1
            if why := await talk.judge(done):
                await talk.say(ToolResult(text=prompts.unfinished(why)), call)
                return None
        if (schema := task.output_schema) is None or not done.success:
            return AgentEnd(success=done.success, summary=done.summary, data=done.data | known)
        # What was read is text, and the schema may want a number in its place.
        required = schema.get("required")
        data = {k: v for k, v in known.items() if isinstance(required, list) and k in required} | done.data
        if faults := await in_store(Outputs.check_output, OutputCall(output_schema=schema, data=data)):
            self._limits.misfitted(faults, last_turn=talk.turns == task.max_steps)
            await talk.say(ToolResult(text=prompts.misfit(faults)), call)
            return None
        return AgentEnd(success=True, summary=done.summary, data=data)

    def _pause(self, playbook: RunPlaybook, call_id: str | None) -> AgentEnd:
        resume = Resume(
            history=self._talk.history,
            told=self._talk.told,
            turns=self._talk.turns,
            actions=self._hands.actions + 1,
            refusals=self._limits.refusals,
            urls=tuple(sorted(self._limits.urls)),
            data=self._hands.data,
            namespace=self._hands.namespace,
        )
        return AgentEnd(success=False, summary="", playbook=playbook, call_id=call_id, resume=resume)


def _require_room() -> None:
    require_room(workflow.info().get_current_history_length(), workflow.info().get_current_history_size())
