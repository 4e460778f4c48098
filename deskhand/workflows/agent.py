"""The agent: a model turn, its browser actions, and again, until it is done or meets a limit."""

import asyncio
import re
from collections.abc import Sequence
from datetime import timedelta

from pydantic import JsonValue
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from deskhand.activities.agent_messages import MoveCall, Outcome, OutputCall, Turn, TurnCall
from deskhand.activities.failures import error_in
from deskhand.activities.messages import AgentEnd, AgentNews, AgentTask, NewSeat, Report, Resume
from deskhand.activities.model import TURN_SECONDS
from deskhand.agent import offers, prompts
from deskhand.agent.calls import (
    Call,
    Done,
    Look,
    May,
    Mistake,
    Move,
    Perform,
    RunPlaybook,
    SignIn,
    Told,
    Wish,
)
from deskhand.agent.limits import Limits, require_budget, require_metered, require_room
from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.steps import Expect, Fill, Hover, Open, Read, ReadTable, Scroll
from deskhand.results import ActionResult
from deskhand.workflows.calls import HEARTBEAT, abandon, in_store, report_of, start_pinned

_TURN_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_attempts=6)
_SEAT_GONE = (Code.BROWSER_LOST, Code.SIGNED_OUT)
_SECRET = re.compile(r"\$\{secret\.([^}]*)\}")


@workflow.defn
class Agent:
    @workflow.init
    def __init__(self, task: AgentTask) -> None:
        self._task, self._seat = task, task.seat
        has_login = task.site.login and task.site.login.steps
        self._may = May(
            write=task.scope not in ("read", "navigate"),
            sign_in=bool(task.secrets and not has_login),
            playbooks=bool(task.playbooks),
        )
        self._wanted = task.handoff.wanted if task.handoff else ()
        self._offer: NewSeat | None = None
        self._waiting = False
        resume = task.resume
        self._history, self._told, self._data = resume.history, list(resume.told), dict(resume.data)
        self._turns, self._actions = resume.turns, resume.actions
        self._limits, self._spent = Limits(refusals=resume.refusals, urls=set(resume.urls)), task.spent

    @workflow.signal
    def new_seat(self, offer: NewSeat) -> None:
        self._offer = offer

    @workflow.run
    async def run(self, task: AgentTask) -> AgentEnd:
        try:
            await self._move(Look())
            while self._turns < task.max_steps:
                require_room(
                    workflow.info().get_current_history_length(), workflow.info().get_current_history_size()
                )
                await self._change_seats()
                if end := await self._carry_out(await self._turn()):
                    return end
            message = f"The agent did not finish in {task.max_steps} steps. To allow more, raise --max-steps."
            raise DeskhandError(Code.MAX_STEPS, message)
        except DeskhandError as error:
            return AgentEnd(success=False, summary=str(error), data=self._data, error=error.error)

    async def _turn(self) -> Sequence[Call]:
        task = self._task
        self._turns += 1
        if self._turns == task.max_steps > 1:
            self._told.append(Told(text=prompts.LAST_TURN))
        turn = await self._ask(task.model)
        self._history, self._told = turn.history, []
        return turn.calls

    async def _ask(self, model: str, *, reviewing: bool = False) -> Turn:
        task = self._task
        require_budget(self._spent, task.max_cost, task.max_tokens)
        job = [
            prompts.job(task.goal, self._may, task.secrets, list(task.files)),
            *prompts.terms(task.instructions, list(map(offers.line, task.playbooks)), task.output_schema),
            *([prompts.handoff(**dict(task.handoff))] if task.handoff else []),
        ]
        call = TurnCall(
            run_id=task.run_id,
            number=self._turns,
            model=model,
            job="\n".join(job),
            may=self._may,
            history=self._history,
            told=tuple(self._told),
            thinking=task.thinking,
            priced=task.max_cost is not None,
            reviewing=reviewing,
        )
        try:
            turn: Turn = await workflow.execute_activity(
                "model_turn",
                call,
                result_type=Turn,
                start_to_close_timeout=timedelta(seconds=TURN_SECONDS + 60),
                heartbeat_timeout=2 * HEARTBEAT,
                retry_policy=_TURN_RETRIES,
                summary=f"{'review of ' * reviewing}turn {self._turns}",
            )
        except ActivityError as failed:
            if workflow.cancellation_reason() is not None:
                raise
            message = f"Cannot use the model {model}: {failed.cause}. See the worker's log."
            error = error_in(failed)
            raise DeskhandError.of(error) if error else DeskhandError(Code.MODEL_ERROR, message) from None
        self._spent += turn.usage
        await self._tell(AgentNews(usage=turn.usage))
        require_metered(turn.usage, task.max_cost, task.max_tokens)
        return turn

    async def _is_refused(self, calls: Sequence[Call], wishes: Sequence[Wish]) -> bool:
        """Asks the validator, about a whole turn at once."""
        if not (self._task.validator and self._may.write and any(map(_is_risky, wishes))):
            return False
        if why := (await self._ask(self._task.validator, reviewing=True)).refusal:
            self._limits.refused(why)
            text = f"Not done. A reviewer refused this turn: {why}"
            self._told += [Told(call_id=each, text=text) for each in dict.fromkeys(c.id for c in calls)]
        return bool(why)

    async def _carry_out(self, calls: Sequence[Call]) -> AgentEnd | None:
        """Does a turn's calls in order. An error stops the rest, and a surprise those that are blind."""
        failed = surprised = False
        wishes = [self._admit(call.wish, alone=len(calls) == 1) for call in calls]
        if await self._is_refused(calls, wishes):
            return None
        for call, wish in zip(calls, wishes, strict=True):
            if isinstance(wish, Done):
                return await self._end(wish, call.id)
            if isinstance(wish, RunPlaybook):
                return self._pause(wish, call.id)
            if failed or self._offer or (surprised and _needs_the_same_page(wish)):
                failed = True
                self._told.append(Told(call_id=call.id, text=prompts.SKIPPED))
            elif isinstance(wish, Mistake):
                failed = True
                self._told.append(Told(call_id=call.id, text=wish.why))
                self._limits.failed(wish.why)
            elif outcome := await self._move(wish, call.id):
                surprised |= outcome.surprise
            else:
                failed = True
        return None

    def _admit(self, wish: Wish, alone: bool) -> Wish:
        task = self._task
        match wish:
            case Done() if not alone:
                return Mistake(why=prompts.DONE_TOO_SOON)
            case Done(success=True) if unread := [name for name in self._wanted if name not in self._data]:
                return Mistake(why=prompts.unread(unread, "dom"))
            case RunPlaybook() if not alone or self._turns == task.max_steps:
                return Mistake(why=prompts.LAST_TURN if alone else prompts.PLAYBOOK_ALONE)
            case RunPlaybook():
                return offers.admit(wish, task.playbooks, task.written, task.site.locale)
            case Perform(action=Fill(text=text)) if alien := set(_SECRET.findall(text)) - set(task.secrets):
                return Mistake(why=f'There is no secret named "{min(alien)[:100]}".')
        return wish

    async def _end(self, done: Done, call_id: str | None) -> AgentEnd | None:
        schema = self._task.output_schema
        if schema is None or not done.success:
            return AgentEnd(success=done.success, summary=done.summary, data=done.data | self._data)
        # What was read is text, and the schema may want a number in its place.
        required = schema.get("required")
        read = {k: v for k, v in self._data.items() if isinstance(required, list) and k in required}
        data = read | done.data
        if faults := await in_store("check_output", OutputCall(output_schema=schema, data=data)):
            self._limits.misfitted(faults, last_turn=self._turns == self._task.max_steps)
            self._told.append(Told(call_id=call_id, text=prompts.misfit(faults)))
            return None
        return AgentEnd(success=True, summary=done.summary, data=data)

    def _pause(self, playbook: RunPlaybook, call_id: str | None) -> AgentEnd:
        resume = Resume(
            history=self._history,
            turns=self._turns,
            actions=self._actions + 1,
            refusals=self._limits.refusals,
            urls=tuple(sorted(self._limits.urls)),
            data=self._data,
        )
        return AgentEnd(success=False, summary="", playbook=playbook, call_id=call_id, resume=resume)

    async def _move(self, move: Move, call_id: str | None = None) -> Outcome | None:
        """One action, tried once. It gives the outcome, unless the action failed."""
        report = await self._attempt(move)
        verb = move.action.verb if isinstance(move, Perform) else move.kind
        cut_off = Outcome(action=verb, told=Told(text=f"{verb}: cut off. It may or may not have been done."))
        outcome = Outcome.model_validate(report.value) if report.value else cut_off
        failure = report.failure
        self._waiting = report.halted or bool(failure and failure.code in _SEAT_GONE)
        # A look that the model did not ask for needs no words, unless it failed.
        text = outcome.told.text if call_id or (failure and not self._waiting) else ""
        self._told.append(outcome.told.model_copy(update={"call_id": call_id, "text": text}))
        self._actions += bool(call_id)
        read: dict[str, JsonValue] = {}
        if isinstance(move, Perform) and isinstance(move.action, Read) and not (failure or self._waiting):
            self._data[move.action.store_as] = read[move.action.store_as] = outcome.value
        action = ActionResult(
            step=f"{self._task.step}.{self._actions}",
            action=outcome.action,
            outcome=failure.code.value if failure else "ok",
            duration_ms=report.duration_ms,
        )
        await self._tell(
            AgentNews(
                action=action if call_id else None,
                report=report.model_copy(update={"value": None}),
                waits_after=self._seat.attempt if self._waiting and not self._offer else None,
                gave_input=_gives_input(move),
                read=read,
            )
        )
        if failure and failure.code == Code.CAPTCHA:
            raise DeskhandError.of(failure)
        self._limits.visited(report.url, self._task.blinders.max_urls)
        if self._waiting or not call_id:
            return None
        if failure:
            self._limits.failed(outcome.told.text)
            return None
        if self._limits.worked(outcome.action, outcome.state):
            self._told.append(Told(text=prompts.STUCK))
        return outcome

    async def _attempt(self, move: Move) -> Report:
        call = MoveCall(
            seat=self._seat,
            move=move,
            may=self._may,
            blinders=self._task.blinders,
            pointing=bool(self._wanted),
            sealed=self._task.sealed,
            files=self._task.files,
        )
        summary = move.action.verb if isinstance(move, Perform) else move.kind
        handle = start_pinned("agent_action", call, self._seat.queue, summary)
        try:
            await workflow.wait_condition(lambda: handle.done() or self._offer is not None)
        except asyncio.CancelledError:
            abandon(handle)
            raise
        return report_of(handle)

    async def _change_seats(self) -> None:
        """Where the browser is gone or a write is held back, waits for Run to give another."""
        while self._waiting or self._offer:
            await workflow.wait_condition(lambda: self._offer is not None)
            assert self._offer
            self._seat, note, self._offer = self._offer.seat, self._offer.note, None
            self._told.append(Told(text=note))
            await self._move(Look())

    async def _tell(self, news: AgentNews) -> None:
        # Run must know what became of one write before it rules on the next.
        await workflow.get_external_workflow_handle(self._task.run_id).signal("agent_news", news)


def _gives_input(wish: Wish) -> bool:
    looks = Open | Expect | Read | ReadTable | Scroll | Hover
    return isinstance(wish, Perform) and not isinstance(wish.action, looks)


def _is_risky(wish: Wish) -> bool:
    """No one knows beforehand which input writes, and a site may take an address for a write."""
    if isinstance(wish, Perform):
        pages = isinstance(wish.action, ReadTable) and bool(wish.action.next)
        return _gives_input(wish) or isinstance(wish.action, Open) or pages
    return isinstance(wish, RunPlaybook | SignIn)


def _needs_the_same_page(wish: Move | Mistake) -> bool:
    if isinstance(wish, Perform):
        return not isinstance(wish.action, Open | Expect | ReadTable)
    return isinstance(wish, SignIn)
