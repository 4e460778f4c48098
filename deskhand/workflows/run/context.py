"""Implements RunContext with Temporal, so that the pure run logic can perform steps, wait and run agents."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal, Unpack

from temporalio import workflow

from deskhand.activities.messages import Handoff
from deskhand.agent import prompts
from deskhand.core.results import Waiting
from deskhand.guardrails.writes.rulings import Permission
from deskhand.playbooks.steps import Action, Ask, Step
from deskhand.playbooks.values import Values
from deskhand.runs.context import AgentJob, AgentResult, RunContext, StepOptions
from deskhand.runs.decisions import Question, outlasts_its_page
from deskhand.runs.jobs import Job, is_own_queue
from deskhand.runs.outcomes import Previewed
from deskhand.runs.reports import StepReport
from deskhand.runs.state import RunState
from deskhand.runs.walk import Frame
from deskhand.workflows.run.agent_plan import make_plan
from deskhand.workflows.run.agent_supervisor import AgentSupervisor, TaskOptions
from deskhand.workflows.run.browser import Browser
from deskhand.workflows.run.emails import EmailWait
from deskhand.workflows.run.login import get_ready
from deskhand.workflows.run.takeover import during_turn

LONG_HISTORY = 2_000
MOST_EVENTS = 20_000


class WorkflowContext(RunContext):
    def __init__(self, job: Job, state: RunState, publish: Callable[[], Awaitable[None]]) -> None:
        super().__init__(job, state)
        self.browser = Browser(self)
        self.agent = AgentSupervisor(self, self.browser)
        self.email_wait = EmailWait(self)
        self._publish = publish

    async def get_ready(self) -> None:
        await get_ready(self, self.browser)

    async def perform(
        self,
        step: Action,
        values: Values,
        permission: Permission | None = None,
        **options: Unpack[StepOptions],
    ) -> StepReport:
        attempt = self.browser.perform(step, values, permission, **options)
        return await (during_turn(self, self.browser, attempt) if "person" in options else attempt)

    def can_be_taken_over(self) -> bool:
        """A command that is its own worker has no console."""
        return super().can_be_taken_over() and not is_own_queue(workflow.info().task_queue)

    async def before_step(self, step: Step) -> None:
        await self.email_wait.before(step)

    async def ask(self, step: Ask, frame: Frame, memo: str) -> str | None:
        if not step.email:
            return await super().ask(step, frame, memo)
        self.browser.clock.before(None)
        await self.email_wait.answer(step, frame, memo)
        return None

    async def wait_for_reply(self, question: Question, *, keep_page: bool) -> None:
        state, waiting = self.state, question.waiting
        if not keep_page:
            await self.browser.release()
        self.browser.wanted_back = None
        state.ask(question)
        try:
            await self._publish()
            self.browser.rest()
            with suppress(TimeoutError):
                while True:
                    await workflow.wait_condition(
                        lambda: not state.question or bool(state.ending) or self._can_spare_browser(waiting),
                        timeout=max(waiting.expires_at - workflow.now(), timedelta(milliseconds=1)),
                        timeout_summary=f"wait for an {waiting.kind}",
                    )
                    if not state.question or state.ending:
                        break
                    await self.browser.release()
        finally:
            state.end_wait()
        self.browser.wake()
        state.raise_if_ending()
        await self._publish()

    def _can_spare_browser(self, waiting: Waiting) -> bool:
        """Whether the worker wants the browser, and the run can come back to its page with no write."""
        grant, state = self.browser.grant, self.state
        is_wanted = grant is not None and grant.lease == self.browser.wanted_back
        return is_wanted and outlasts_its_page(waiting) and not state.journal.rests_on_a_write(state.ledger)

    async def wait_for_site(self, seconds: float, *, asked: float, keep_page: bool) -> None:
        browser = self.browser
        await browser.site_wait.report_down(asked)
        if not keep_page:
            await browser.release()
        browser.rest()
        await browser.site_wait.pause(seconds)
        if not browser.lost:
            await browser.site_wait.take_turn_in_own_browser()
        browser.wake()

    async def report_site_up(self) -> None:
        await self.browser.site_wait.report_up()

    async def run_agent(self, job: AgentJob) -> AgentResult | Previewed:
        if job.asked is None:
            fields = {name: getattr(job, name) for name in Handoff.model_fields}
            goal, options = job.instruction, TaskOptions(handoff=Handoff(**fields))
        else:
            goal = prompts.step(job.instruction, job.purpose, job.writes, job.check)
            options = TaskOptions(output_schema={"required": [*job.wanted]} if job.wanted else None)
        permission, plan = job.permission, None
        if job.to_plan:
            plan = await make_plan(self, job.to_plan)
            if not (plan and (plan.scope == "interact" or self.job.request.scope)):
                permit = replace(permission.permit, scope="read")
                permission = permission.model_copy(update={"permit": permit})
        end = await self.agent.delegate(goal, permission, plan, job.asked, **options)
        return (
            end if isinstance(end, Previewed) else AgentResult(end.success, end.summary, end.data, end.error)
        )

    async def sleep(self, seconds: float) -> None:
        if seconds:
            await workflow.sleep(seconds, summary="look again")

    def now(self) -> datetime:
        return workflow.now()

    def has_browser(self) -> bool:
        return not self.browser.lost

    def history(self) -> Literal["short", "long", "full"]:
        info = workflow.info()
        if (length := info.get_current_history_length()) > MOST_EVENTS:
            return "full"
        long = length > LONG_HISTORY or info.is_continue_as_new_suggested() or self.browser.should_move
        return "long" if long else "short"
