"""The Agent workflow's conversation with the model: the pending results, and the model activities."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from deskhand.activities.agent.messages import CallResult, CellEnd, Extraction, HookCall, Note, Turn, TurnCall
from deskhand.activities.agent.model_turns import TURN_SECONDS, ModelTurns
from deskhand.activities.agent.notes import Notes
from deskhand.activities.failures import error_in
from deskhand.activities.messages import AgentProgress, AgentTask
from deskhand.agent import playbook_offers, prompts
from deskhand.agent.calls import Call, CallFunction, Capabilities, DoneCall, ToolResult
from deskhand.agent.limits import require_budget, require_metered
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.ledger import AGENT_KEY
from deskhand.runs.jobs import model_queue
from deskhand.workflows.activity_calls import HEARTBEAT, run_local
from deskhand.workflows.agent.caller_calls import call_caller
from deskhand.workflows.agent.progress import ProgressReporter

_TRIES = 6


class Conversation:
    """Holds the transcript, and makes every call to a model or to the caller's callbacks."""

    def __init__(self, task: AgentTask) -> None:
        self._task, self._caller, resume = task, task.options.caller, task.resume
        has_login = task.site.login and task.site.login.steps
        writes = task.scope not in ("read", "navigate")
        self.may = Capabilities(
            write=writes,
            sign_in=bool(task.secrets and not has_login),
            playbooks=bool(task.playbooks),
            point=bool(task.handoff and task.handoff.wanted and not task.handoff.table),
            declare=writes and task.attempt.binding is not None,
            ask_code=task.scope != "navigate" or bool(task.secrets or has_login),
            ask_read=not writes and task.step == AGENT_KEY,
        )
        self.history, self.turns = resume.history, resume.turns
        self.results, self._spent = list(resume.results), task.spent
        self._side_calls = self._notes = 0
        self.url = ""
        """The address of the agent's last page that can be opened again, unlike the answer to a form."""
        self.progress = ProgressReporter(task.run_id)

    async def turn(self) -> Sequence[Call]:
        """Sends the pending results to the model, and returns the calls that it asks for."""
        task = self._task
        self.turns += 1
        if self.turns == task.max_steps > 1:
            await self.add_result(
                ToolResult(text=prompts.LAST_CHAT if task.options.chat else prompts.LAST_TURN)
            )
        turn = await self._ask(task.model, f"turn {self.turns}", own=self._takes_turns)
        self.history, self.results = turn.history, []
        usage = self._spent if self.turns == 1 else turn.usage  # The first turn reports the plan's too.
        await self._note(kind="turn", turn=turn.model_copy(update={"history": "", "usage": usage}))
        return turn.calls

    async def review(self, validator: str) -> str | None:
        """Asks the validator about the last turn. Returns its reason for refusing, or None."""
        return (await self._ask(validator, f"review of turn {self.turns}", own=False, reviewing=True)).refusal

    async def judge(self, done: DoneCall) -> str | None:
        """Asks the model whether the job is really done. Returns why it is not, or None."""
        return (
            await self._side_call(self._task.model, "check of done", self._takes_turns, claim=done)
        ).refusal

    async def extract(self, asked: Extraction) -> str:
        model = self._task.options.extraction_model or self._task.model
        own = bool(self._caller and self._caller.extracts)
        return (
            await self._side_call(model, "extract", own, extraction=asked, history="", results=(), job="")
        ).said

    async def begin(self, call: Call, *, hooked: bool = True) -> Call:
        """Runs the caller's callbacks before a call, and returns the call with their changes."""
        if hooked and call.item and self._caller and self._caller.hooks:
            hook = HookCall(call=call, may=self.may)
            call = await call_caller(self._caller, "before_call", hook, Call, "a callback")
        await self._note(kind="call", call=call)
        return call

    async def add_result(
        self, result: ToolResult, call: Call | None = None, cell: CellEnd | None = None
    ) -> None:
        """Queues a result for the model's next turn, and passes it to the caller's callbacks."""
        self.results.append(result.model_copy(update={"call_id": call.id}) if call else result)
        await self._note(kind="told", call=call, told=result, cell=cell)
        if call and call.item and self._caller and self._caller.hooks:
            hook = HookCall(call=call, may=self.may, result=result)
            await call_caller(self._caller, "after_call", hook, None, "a callback")

    async def call_function(self, wanted: CallFunction) -> CallResult:
        """Calls one of the caller's functions. It is never retried, since it may have side effects."""
        assert self._caller
        try:
            returned: CallResult = await call_caller(
                self._caller, "caller_function", wanted, CallResult, f"the function {wanted.name}"
            )
        except DeskhandError as error:
            if error.code != Code.TIMED_OUT:
                raise
            return CallResult(error=str(error))
        return returned

    @property
    def _takes_turns(self) -> bool:
        return bool(self._caller and self._caller.takes_turns)

    async def _note(self, **fields: Any) -> None:
        """Stores an event for the program that started the run, if there is one."""
        if self._caller:
            self._notes += 1
            await run_local(
                Notes.note, Note(run_id=self._task.run_id, number=self._notes, url=self.url, **fields)
            )

    async def _side_call(self, model: str, summary: str, own: bool, **fields: Any) -> Turn:
        """Makes a model call that does not count as a turn."""
        self._side_calls += 1
        return await self._ask(model, summary, own=own, side_call=self._side_calls, **fields)

    async def _ask(self, model: str, summary: str, *, own: bool, **fields: Any) -> Turn:
        """Calls a model within the budget. With `own`, the caller's program makes the call."""
        task = self._task
        require_budget(self._spent, task.max_cost, task.max_tokens)
        call = TurnCall(
            run_id=task.run_id,
            number=self.turns,
            model=model,
            job=self._job(),
            may=self.may,
            history=self.history,
            results=tuple(self.results),
            thinking=task.thinking,
            priced=task.max_cost is not None,
            mode=task.mode,
            options=task.options,
        )
        self.progress.send()
        turn = await call_model(call.model_copy(update=fields), summary, own=own)
        self._spent += turn.usage
        self.progress.report(AgentProgress(usage=turn.usage, answered=not fields))
        require_metered(turn.usage, task.max_cost, task.max_tokens)
        return turn

    def _job(self) -> str:
        task, functions = self._task, self._caller.functions if self._caller else ()
        binding = task.attempt.binding
        lines = [
            prompts.job(task.goal, self.may, task.secrets, list(task.files), task.mode),
            *(prompts.plan_terms(binding.plan, task.mode) if self.may.declare and binding else []),
            *prompts.terms(
                task.instructions, list(map(playbook_offers.line, task.playbooks)), task.output_schema
            ),
            *(
                prompts.cell_terms(self.may, functions, list(task.options.folder))
                if task.mode == "code"
                else []
            ),
            *([prompts.handoff(**dict(task.handoff), mode=task.mode)] if task.handoff else []),
        ]
        return "\n".join(lines)


async def call_model(call: TurnCall, summary: str, *, own: bool) -> Turn:
    """Runs one model call as an activity. With `own`, the caller's program makes the call."""
    tries = max(_TRIES, (call.options.max_retries or 0) + 1)
    retries = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_attempts=tries)
    if own and call.options.caller:
        own_turn: Turn = await call_caller(
            call.options.caller, "model_turn", call, Turn, summary, TURN_SECONDS + 60, retries
        )
        return own_turn
    try:
        turn = await workflow.execute_activity_method(
            ModelTurns.model_turn,
            call,
            task_queue=model_queue(workflow.info().task_queue),
            start_to_close_timeout=timedelta(seconds=TURN_SECONDS + 60),
            heartbeat_timeout=2 * HEARTBEAT,
            retry_policy=retries,
            summary=summary,
        )
    except ActivityError as failed:
        if workflow.cancellation_reason() is not None:
            raise
        message = f"Cannot use the model {call.model}: {failed.cause}. See the worker's log."
        error = error_in(failed)
        raise DeskhandError.of(error) if error else DeskhandError(Code.MODEL_ERROR, message) from None
    return turn
