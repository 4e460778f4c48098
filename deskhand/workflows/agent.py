"""The agent: a model turn, its browser actions, and again, until it is done or meets a limit."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import JsonValue
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from deskhand.activities.agent_messages import MoveCall, Outcome, Turn, TurnCall
from deskhand.activities.failures import error_in
from deskhand.activities.messages import AgentEnd, AgentNews, AgentTask, NewSeat, Report
from deskhand.activities.model import TURN_SECONDS
from deskhand.agent import prompts
from deskhand.agent.calls import Call, Done, Look, May, Mistake, Move, Perform, SignIn, Told
from deskhand.agent.limits import Limits, require_room
from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.steps import Expect, Open, Read, ReadTable
from deskhand.results import ActionResult
from deskhand.workflows.calls import HEARTBEAT, abandon, report_of, start_pinned

_TURN_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_attempts=6)
_SEAT_GONE = (Code.BROWSER_LOST, Code.SIGNED_OUT)


@workflow.defn
class Agent:
    @workflow.init
    def __init__(self, task: AgentTask) -> None:
        self._task, self._seat = task, task.seat
        has_login = task.site.login and task.site.login.steps
        self._may = May(
            write=task.scope not in ("read", "navigate"), sign_in=bool(task.secrets and not has_login)
        )
        self._wanted = task.handoff.wanted if task.handoff else ()
        self._offer: NewSeat | None = None
        self._waiting = False
        self._history = ""
        self._told: list[Told] = []
        self._data: dict[str, JsonValue] = {}
        self._limits = Limits()
        self._actions = 0

    @workflow.signal
    def new_seat(self, offer: NewSeat) -> None:
        self._offer = offer

    @workflow.run
    async def run(self, task: AgentTask) -> AgentEnd:
        try:
            await self._move(Look())
            for number in range(1, task.max_steps + 1):
                require_room(
                    workflow.info().get_current_history_length(), workflow.info().get_current_history_size()
                )
                await self._change_seats()
                if end := await self._carry_out(await self._turn(number)):
                    return end
            message = f"The agent did not finish in {task.max_steps} steps. To allow more, raise --max-steps."
            raise DeskhandError(Code.MAX_STEPS, message)
        except DeskhandError as error:
            return AgentEnd(success=False, summary=str(error), data=self._data, error=error.error)

    async def _turn(self, number: int) -> Sequence[Call]:
        task = self._task
        job = prompts.job(task.goal, self._may, task.secrets, list(task.files))
        if task.handoff:
            job += f"\n{prompts.handoff(**dict(task.handoff))}"
        if number == task.max_steps > 1:
            self._told.append(Told(text=prompts.LAST_TURN))
        call = TurnCall(
            run_id=task.run_id,
            number=number,
            model=task.model,
            job=job,
            may=self._may,
            history=self._history,
            told=tuple(self._told),
        )
        try:
            turn: Turn = await workflow.execute_activity(
                "model_turn",
                call,
                result_type=Turn,
                start_to_close_timeout=timedelta(seconds=TURN_SECONDS + 60),
                heartbeat_timeout=2 * HEARTBEAT,
                retry_policy=_TURN_RETRIES,
                summary=f"turn {number}",
            )
        except ActivityError as failed:
            if workflow.cancellation_reason() is not None:
                raise
            message = f"Cannot use the model {task.model}: {failed.cause}. See the worker's log."
            error = error_in(failed)
            raise DeskhandError.of(error) if error else DeskhandError(Code.MODEL_ERROR, message) from None
        self._history, self._told = turn.history, []
        await self._tell(AgentNews(usage=turn.usage))
        return turn.calls

    async def _carry_out(self, calls: Sequence[Call]) -> AgentEnd | None:
        """Does a turn's calls in order. An error stops the rest, and a surprise those that are blind."""
        failed = surprised = False
        for call in calls:
            wish = self._admit(call, alone=len(calls) == 1)
            if isinstance(wish, Done):
                return AgentEnd(success=wish.success, summary=wish.summary, data=wish.data | self._data)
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

    def _admit(self, call: Call, alone: bool) -> Move | Done | Mistake:
        if isinstance(call.wish, Done):
            if not alone:
                return Mistake(why=prompts.DONE_TOO_SOON)
            if call.wish.success and (unread := [name for name in self._wanted if name not in self._data]):
                return Mistake(why=prompts.unread(unread))
        return call.wish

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
            )
        )
        if self._waiting or not call_id:
            return None
        if failure:
            self._limits.failed(outcome.told.text)
            return None
        if isinstance(move, Perform) and isinstance(move.action, Read):
            self._data[move.action.store_as] = outcome.value
        if self._limits.worked(outcome.action, outcome.state):
            self._told.append(Told(text=prompts.STUCK))
        return outcome

    async def _attempt(self, move: Move) -> Report:
        call = MoveCall(
            seat=self._seat,
            move=move,
            may=self._may,
            pointing=bool(self._wanted),
            sealed=self._task.sealed,
            files=self._task.files,
        )
        summary = move.action.verb if isinstance(move, Perform) else move.kind
        handle = start_pinned("agent_action", call, self._seat.queue, summary)
        try:
            await workflow.wait_condition(lambda: handle.done() or self._offer is not None)
        except BaseException:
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


def _needs_the_same_page(wish: Move | Mistake) -> bool:
    if isinstance(wish, Perform):
        return not isinstance(wish.action, Open | Expect | ReadTable)
    return isinstance(wish, SignIn)
