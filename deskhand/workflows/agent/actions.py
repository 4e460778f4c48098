"""Runs the Agent workflow's browser moves as activities, and passes the outcomes to the model and to Run."""

import asyncio
import re

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.messages import ActionOutcome, CellEnd, MoveCall
from deskhand.activities.messages import AgentProgress, AgentTask, NewAttempt
from deskhand.agent import moves, prompts, table_handoff
from deskhand.agent.calls import Call, Declaration, LookCall, Move, Perform, RunCell, ToolResult
from deskhand.agent.limits import AgentLimits
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.binding import Binding
from deskhand.guardrails.writes.ledger import AGENT_KEY
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action, Read, ReadTable
from deskhand.runs.reports import StepReport
from deskhand.workflows.activity_calls import abandon, report_of, start_pinned
from deskhand.workflows.agent.conversation import Conversation

_CONTROL = re.compile(r'\[([a-z]+\d+)(?: (\w+))?(?: ("[^"\n]*"))?')
_REFERENCE = re.compile(r"ref=([a-z]+\d+)")
_MOST_CONTROLS = 2_000


class ActionExecutor:
    """Performs each move once, under the attempt that Run last gave the agent."""

    def __init__(self, task: AgentTask, conversation: Conversation, limits: AgentLimits) -> None:
        self._task, self._conversation, self._limits, self._attempt = task, conversation, limits, task.attempt
        self._waiting, self._captions = False, Captions()
        self._acted_on: str | None = None
        """The attempt in which Run knows that the agent has acted.

        Until Run knows, it attributes a late write to an earlier step.
        """
        self.offered: NewAttempt | None = None
        """A new attempt that Run has signalled, and that is not in use yet."""
        self.actions, self.namespace = task.resume.actions, task.resume.namespace
        self.data = dict(task.resume.data)
        self.page_lost = False
        """The browser was replaced after the model's last answer."""
        self.cell_attempt: str | None = None
        """The id of the attempt in which a cell is running, or None between cells."""
        self._last_seen = ""
        self._form_urls: set[str] = set()
        self.sealed = dict(task.sealed)
        self.has_lost_a_page = False
        self.has_turned_pages = False
        """A `read_table` has clicked its pager."""

    async def look(self) -> None:
        await self._handle_report(LookCall(), await self._execute(LookCall()), None)

    async def move(self, move: Move, call: Call) -> ActionOutcome | None:
        """Performs the move, and returns its outcome, or None if it failed."""
        return await self._handle_report(move, await self._execute(move), call)

    async def run_cell(self, cell: RunCell, call: Call) -> CellEnd | None:
        """Runs a cell. If its worker is lost, the next worker runs it only if it had not begun."""
        while True:
            await self.take_new_attempt()
            self.cell_attempt = self._attempt.id
            report = await self._execute(cell)
            self.cell_attempt = None
            if report.value:
                break
            self._report_to_run(cell, report)
        outcome = await self._handle_report(cell, report, call)
        if not self._waiting:
            await self.look()
        return outcome.cell if outcome else None

    async def declare(self, declaration: Declaration, call: Call) -> bool:
        """Passes a declaration to Run, and returns whether it was taken on a page that still stands."""
        await self.take_new_attempt()
        progress = AgentProgress(declared=declaration, waits_after=self._attempt.id)
        self._conversation.progress.report(progress, urgent=True)
        await workflow.wait_condition(lambda: self.offered is not None)
        assert self.offered
        if not self.offered.same_page:
            await self._conversation.add_result(ToolResult(text=prompts.DECLARATION_CUT_OFF), call)
            return False
        offer, self._attempt, self.offered = self.offered, self.offered.attempt, None
        self.sealed |= offer.sealed
        await self._conversation.add_result(ToolResult(text=offer.note), call)
        if offer.refused:
            self._limits.failed(offer.note)
        return not offer.refused

    @property
    def binding(self) -> Binding | None:
        return self._attempt.binding

    async def take_new_attempt(self) -> None:
        """After a lost browser or a held write, waits for a new attempt from Run and looks at the page."""
        while self._waiting or self.offered:
            await workflow.wait_condition(lambda: self.offered is not None)
            assert self.offered
            self._attempt, note, self.offered = self.offered.attempt, self.offered.note, None
            self.page_lost = self.has_lost_a_page = True
            # A note lists all the writes since the model's last answer, so it replaces one of its kind.
            kind = note.partition("\n")[0]
            self._conversation.results = [
                result for result in self._conversation.results if not result.text.startswith(kind)
            ]
            await self._conversation.add_result(ToolResult(text=note))
            await self.look()

    @property
    def _step(self) -> str:
        """The number of the next action, such as `agent.3`."""
        return f"{self._task.step}.{self.actions + 1}"

    async def _execute(self, move: Move) -> StepReport:
        task = self._task
        # A cell signals Run by itself, and its signals must arrive after the earlier ones.
        await self._conversation.progress.before_action(everything=isinstance(move, RunCell))
        description = (
            self._captions.of(move.action)
            if isinstance(move, Perform) and not move.at
            else moves.verb_of(move)
        )
        step = task.step if isinstance(move, LookCall) else self._step
        attempt = self._attempt.model_copy(update={"step": step, "action": description})
        call = MoveCall(
            attempt=attempt,
            move=move,
            may=self._conversation.may,
            restrictions=task.restrictions,
            pointing=self._conversation.may.point,
            sealed=self.sealed,
            files=task.files,
            mode=task.mode,
            options=task.options,
            step=self._step,
            namespace=self.namespace,
            urls=tuple(sorted(self._limits.urls)) if isinstance(move, RunCell) else (),
            page_lost=self.page_lost,
            checked=task.step != AGENT_KEY,
        )
        handle = start_pinned(AgentActions.agent_action, call, attempt.queue, attempt.summary)
        try:
            await workflow.wait_condition(lambda: handle.done() or self.offered is not None)
        except asyncio.CancelledError:
            abandon(handle)
            raise
        return report_of(handle)

    async def _handle_report(self, move: Move, report: StepReport, call: Call | None) -> ActionOutcome | None:
        """Passes a report to Run and to the model, and applies the agent's limits."""
        verb, failure = moves.verb_of(move), report.failure
        cut_off = ActionOutcome(
            action=verb, result=ToolResult(text=f"{verb}: cut off. It may or may not have been done.")
        )
        outcome = ActionOutcome.model_validate(report.value) if report.value else cut_off
        self._captions.saw(outcome.result.page)
        self._form_urls.update(entry.write.url for entry in report.entries if entry.write.kind == "page")
        if report.url and report.url not in self._form_urls:
            self._conversation.url = report.url
        cell = outcome.cell or CellEnd()
        self.namespace = cell.namespace or self.namespace
        self._limits.urls.update(cell.urls)
        self._report_to_run(move, report, outcome, counts=bool(call))
        # A look that the model did not ask for needs no text, unless it failed.
        unasked = " ".join(filter(None, [outcome.blocked, outcome.screen_note]))
        text = outcome.result.text if call or (failure and not self._waiting) else unasked
        await self._conversation.add_result(
            outcome.result.model_copy(update={"text": text}), call, outcome.cell
        )
        fatal = failure if failure and failure.code == Code.CAPTCHA else cell.fatal
        if fatal and not (fatal.code == Code.CAPTCHA and self._waiting):
            raise DeskhandError.of(fatal)
        self._limits.visited(report.url, self._task.restrictions.max_urls)
        if isinstance(move, LookCall):
            self._last_seen = outcome.state
        if self._waiting or not call:
            return None
        if failure:
            self._limits.failed(failure.message if outcome.cell else outcome.result.text)
            return None
        if moves.only_looks(move):  # A slow page looks the same for a long time.
            return outcome
        # A cell's outcome has no page, so the page that it began on is added to detect a lack of progress.
        if self._limits.worked(outcome.action, outcome.state + self._last_seen * isinstance(move, RunCell)):
            await self._conversation.add_result(ToolResult(text=prompts.STUCK))
        return outcome

    def _report_to_run(
        self, move: Move, report: StepReport, outcome: ActionOutcome | None = None, *, counts: bool = False
    ) -> None:
        failure = report.failure
        waits_at = (*moves.PAGE_LOST, *[Code.CAPTCHA] * self._task.waits_at_captcha)
        self._waiting = report.halted or bool(failure and failure.code in waits_at)
        read: dict[str, JsonValue] = dict(outcome.cell.read) if outcome and outcome.cell else {}
        if (
            outcome
            and isinstance(move, Perform)
            and isinstance(move.action, Read)
            and not (failure or self._waiting)
        ):
            read[move.action.store_as] = outcome.value
        table = self._task.handoff.table if self._task.handoff else None
        if table and isinstance(move, Perform) and isinstance(move.action, ReadTable):
            self.has_turned_pages |= report.acted
            if outcome and not (failure or self._waiting):
                self.data[table.store_as] = table_handoff.renamed(outcome.value, move.action, table)
        self.data |= read
        action = moves.result_of(self._step, outcome.action, report) if outcome and counts else None
        self.actions += counts
        first_input = report.acted and self._acted_on != self._attempt.id
        self._acted_on = self._attempt.id if first_input else self._acted_on
        self._conversation.progress.report(
            AgentProgress(
                action=action,
                report=report.model_copy(update={"value": None}),
                waits_after=self._attempt.id if self._waiting and not self.offered else None,
                read=read,
            ),
            urgent=report.concerns_the_ledger or first_input or self._waiting,
        )


class Captions:
    """Replaces references with control names in an action's UI summary, from the page maps seen so far."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def saw(self, page: str) -> None:
        if len(self._names) > _MOST_CONTROLS:
            self._names.clear()
        for ref, role, name in _CONTROL.findall(page):
            self._names[ref] = f"{role or 'link'} {name}".strip()

    def of(self, action: Action) -> str:
        return _REFERENCE.sub(lambda ref: self._names.get(ref[1], ref[0]), describe(action))
