"""The agent's side of the browser: each move, tried once, on whatever seat Run gives it."""

import asyncio

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.messages import ActionOutcome, CellEnd, MoveCall
from deskhand.activities.messages import AgentNews, AgentTask, NewSeat
from deskhand.agent import moves, prompts
from deskhand.agent.calls import Call, LookCall, Move, Perform, RunCell, ToolResult
from deskhand.agent.limits import AgentLimits
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.attribution import BY_HAND
from deskhand.playbooks.steps import Read
from deskhand.runs.reports import StepReport
from deskhand.workflows.activity_calls import abandon, report_of, start_pinned
from deskhand.workflows.agent.conversation import Conversation
from deskhand.workflows.summaries import Captions


class ActionExecutor:
    def __init__(self, task: AgentTask, talk: Conversation, limits: AgentLimits) -> None:
        self._task, self._talk, self._limits, self._seat = task, talk, limits, task.seat
        self._waiting, self._captions = False, Captions()
        self._acted_on: str | None = None
        """The attempt in which Run knows that it has acted. Until then a late write is an earlier step's."""
        self.offer: NewSeat | None = None
        self.actions, self.namespace = task.resume.actions, task.resume.namespace
        self.data = dict(task.resume.data)
        self.page_lost = False
        """The browser is not the one that the model's last answer was meant for."""
        self.cell_attempt: str | None = None
        """Set while a cell runs."""
        self._last_seen = ""

    async def look(self) -> None:
        await self._take_in(LookCall(), await self._attempt(LookCall()), None)

    async def move(self, move: Move, call: Call) -> ActionOutcome | None:
        """It gives the outcome, unless the action failed."""
        return await self._take_in(move, await self._attempt(move), call)

    async def run_cell(self, cell: RunCell, call: Call) -> CellEnd | None:
        """A cell whose worker was lost is offered to the next, which runs it only if it was never begun."""
        while True:
            await self.change_seats()
            self.cell_attempt = self._seat.attempt
            report = await self._attempt(cell)
            self.cell_attempt = None
            if report.value:
                break
            self._tell_run(cell, report)
        outcome = await self._take_in(cell, report, call)
        if not self._waiting:
            await self.look()
        return outcome.cell if outcome else None

    async def change_seats(self) -> None:
        """Where the browser is gone or a write is held back, waits for Run to give another."""
        while self._waiting or self.offer:
            await workflow.wait_condition(lambda: self.offer is not None)
            assert self.offer
            self._seat, note, self.offer = self.offer.seat, self.offer.note, None
            self.page_lost = True
            # A note lists all the writes since the model's last answer, so it replaces one of its kind.
            kind = note.partition("\n")[0]
            self._talk.told = [told for told in self._talk.told if not told.text.startswith(kind)]
            await self._talk.say(ToolResult(text=note))
            await self.look()

    @property
    def _step(self) -> str:
        """That of the next action."""
        return f"{self._task.step}.{self.actions + 1}"

    async def _attempt(self, move: Move) -> StepReport:
        task = self._task
        # A cell sends news of its own, which must come after this.
        await self._talk.courier.before_action(everything=isinstance(move, RunCell))
        words = (
            self._captions.of(move.action)
            if isinstance(move, Perform) and not move.at
            else moves.verb_of(move)
        )
        step = task.step if isinstance(move, LookCall) else self._step
        seat = self._seat.model_copy(update={"step": step, "action": words})
        call = MoveCall(
            seat=seat,
            move=move,
            may=self._talk.may,
            blinders=task.blinders,
            pointing=self._talk.may.point,
            sealed=task.sealed,
            files=task.files,
            mode=task.mode,
            options=task.options,
            step=self._step,
            namespace=self.namespace,
            urls=tuple(sorted(self._limits.urls)) if isinstance(move, RunCell) else (),
            page_lost=self.page_lost,
            checked=task.step != BY_HAND,
        )
        handle = start_pinned(AgentActions.agent_action, call, seat.queue, seat.summary)
        try:
            await workflow.wait_condition(lambda: handle.done() or self.offer is not None)
        except asyncio.CancelledError:
            abandon(handle)
            raise
        return report_of(handle)

    async def _take_in(self, move: Move, report: StepReport, call: Call | None) -> ActionOutcome | None:
        verb, failure = moves.verb_of(move), report.failure
        cut_off = ActionOutcome(
            action=verb, told=ToolResult(text=f"{verb}: cut off. It may or may not have been done.")
        )
        outcome = ActionOutcome.model_validate(report.value) if report.value else cut_off
        self._captions.saw(outcome.told.page)
        cell = outcome.cell or CellEnd()
        self.namespace = cell.namespace or self.namespace
        self._limits.urls.update(cell.urls)
        self._tell_run(move, report, outcome, counts=bool(call))
        # A look that the model did not ask for needs no words, unless it failed.
        text = outcome.told.text if call or (failure and not self._waiting) else outcome.sight
        await self._talk.say(outcome.told.model_copy(update={"text": text}), call, outcome.cell)
        if fatal := failure if failure and failure.code == Code.CAPTCHA else cell.fatal:
            raise DeskhandError.of(fatal)
        self._limits.visited(report.url, self._task.blinders.max_urls)
        if isinstance(move, LookCall):
            self._last_seen = outcome.state
        if self._waiting or not call:
            return None
        if failure:
            self._limits.failed(failure.message if outcome.cell else outcome.told.text)
            return None
        if moves.only_looks(move):  # A slow page looks the same for a long time.
            return outcome
        # A cell's outcome does not hold the page, so the one that it began on tells whether it gets anywhere.
        if self._limits.worked(outcome.action, outcome.state + self._last_seen * isinstance(move, RunCell)):
            await self._talk.say(ToolResult(text=prompts.STUCK))
        return outcome

    def _tell_run(
        self, move: Move, report: StepReport, outcome: ActionOutcome | None = None, *, counts: bool = False
    ) -> None:
        failure = report.failure
        self._waiting = report.halted or bool(failure and failure.code in moves.SEAT_GONE)
        read: dict[str, JsonValue] = dict(outcome.cell.read) if outcome and outcome.cell else {}
        if (
            outcome
            and isinstance(move, Perform)
            and isinstance(move.action, Read)
            and not (failure or self._waiting)
        ):
            read[move.action.store_as] = outcome.value
        self.data |= read
        action = moves.result_of(self._step, outcome.action, report) if outcome and counts else None
        self.actions += counts
        first_input = report.acted and self._acted_on != self._seat.attempt
        self._acted_on = self._seat.attempt if first_input else self._acted_on
        self._talk.courier.tell(
            AgentNews(
                action=action,
                report=report.model_copy(update={"value": None}),
                waits_after=self._seat.attempt if self._waiting and not self.offer else None,
                read=read,
            ),
            urgent=report.concerns_the_ledger or first_input or self._waiting,
        )
