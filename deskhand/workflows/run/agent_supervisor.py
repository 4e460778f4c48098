"""Starts the Agent child workflow for a run, records its progress, and replaces its browser when needed."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict, Unpack
from urllib.parse import urljoin

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.messages import (
    AgentEnd,
    AgentProgress,
    AgentTask,
    Attempt,
    Handoff,
    NewAttempt,
    Resume,
)
from deskhand.agent import prompts
from deskhand.agent.calls import Declaration
from deskhand.agent.limits import CELL_URLS, MOST_SIGNALS, TOO_MUCH
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import JobPlan
from deskhand.core.model_names import OMNI, grounder_of
from deskhand.guardrails.agent_restrictions import ASKED_CODE, MAX_URLS, AgentRestrictions
from deskhand.guardrails.writes.ledger import AGENT_KEY, Actor
from deskhand.guardrails.writes.rulings import Permission, Permit
from deskhand.playbooks.addresses import fit
from deskhand.playbooks.library.hosts import mentions_in
from deskhand.playbooks.limits import MOST_URLS
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Ask, Open
from deskhand.playbooks.values import literal, secret_names
from deskhand.runs.blocked_reads import ask_to_allow
from deskhand.runs.context import RunContext
from deskhand.runs.outcomes import Previewed
from deskhand.runs.planned_job import take_proof, why_not_named
from deskhand.runs.reports import StepReport
from deskhand.runs.state import LOSSES
from deskhand.runs.takeover import clear_captcha_for_agent
from deskhand.workflows.activity_calls import cause_of
from deskhand.workflows.agent.workflow import Agent
from deskhand.workflows.run.browser import Browser
from deskhand.workflows.run.probing import run_page_setup

Child = workflow.ChildWorkflowHandle[Any, AgentEnd]
_STOP_SECONDS = 3
_PAGE_LOST = (
    "The browser was lost, and this is a new one. What you typed is gone. "
    "Look at what has been done before you go on, and repeat no write."
)
_SOLVED = "A person has dealt with the CAPTCHA. Look at what has been done before you go on."
_APPROVED = (
    "A person approved the write that was held back. It has not been sent, and the page is new. "
    "Enter the same values again and submit."
)


class TaskOptions(TypedDict, total=False):
    """The fields of an AgentTask that the caller of `delegate` chooses."""

    handoff: Handoff
    output_schema: dict[str, JsonValue] | None
    playbooks: tuple[Playbook, ...]
    writing: tuple[str, ...]
    written: tuple[str, ...]
    resume: Resume


class AgentSupervisor:
    def __init__(self, run: RunContext, browser: Browser) -> None:
        self._run, self._state, self._browser = run, run.state, browser
        self.handoff: tuple[str, str] | None = None
        """The step that the agent has taken over, and the reason."""
        self._waits_after: str | None = None
        self._declared: Declaration | None = None
        self._report = StepReport()
        self._signals = 0
        self._entries_known = 0
        """How many entries the ledger had when the model last answered."""

    def record_progress(self, progress: AgentProgress) -> None:
        """Adds the agent's usage, actions, writes and values to the run's state."""
        state = self._state
        self._signals += 1
        state.usage += progress.usage
        state.actions += filter(None, [progress.action])
        if progress.answered:
            self._entries_known = len(state.ledger.entries)
        if progress.report:
            # A cell may write a file again.
            again = {file.name: file for file in progress.report.files}
            state.files[:] = [again.get(file.name, file) for file in state.files]
            self._browser.record(progress.report, progress.action.step if progress.action else "agent")
            self._report = progress.report
        if state.path == "agent":
            state.data |= progress.read
        self._waits_after = progress.waits_after or self._waits_after
        self._declared = progress.declared or self._declared

    async def delegate(
        self,
        goal: str,
        permission: Permission,
        plan: JobPlan | None,
        asked: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> AgentEnd | Previewed:
        """Runs an agent until it ends. `asked` is the goal without any values that came from a page."""
        self._entries_known, step = len(self._state.ledger.entries), permission.actor.step
        if (handoff := options.get("handoff")) and handoff.table:
            await self._run.get_ready()
            if not self._run.page.on_track:  # The agent would begin on another page, with other rows.
                raise DeskhandError(Code.BROWSER_LOST, "The page with the table was lost.")
        restrictions = self._restrictions(asked or goal, permission, plan, handoff)
        self._browser.restrictions = restrictions
        if not permission.permit.guessed:
            permit = replace(permission.permit, ordered=restrictions.ordered)
            permission = permission.model_copy(update={"permit": permit})
        if isinstance(attempt := await self.prepare_attempt(permission), Previewed):
            return attempt
        self._run.page.need = None
        self._browser.clock.before(None)
        task = self._task(goal, permission, attempt, restrictions, options)
        if step != AGENT_KEY:
            self.handoff = step, task.handoff.failure if task.handoff else goal
        child = await workflow.start_child_workflow(
            Agent.run,
            task,
            id=f"{task.run_id}/agent-{workflow.uuid4().hex[:8]}",
            task_timeout=workflow.info().task_timeout,
            static_summary=f"take over at step {step}" if task.handoff else goal[:200],
        )
        try:
            previewed = await self._supply(child, attempt, permission)
        finally:
            await self._end(child)
        if previewed:
            return previewed
        if failed := child.exception():
            raise cause_of(failed)
        return child.result()

    async def _supply(self, child: Child, attempt: Attempt, permission: Permission) -> Previewed | None:
        """Gives the agent a new attempt after each lost browser or approval, until the agent ends."""
        state, browser, losses = self._state, self._browser, 0
        while True:
            await workflow.wait_condition(
                lambda: (
                    child.done() or browser.lost or bool(state.ending or self._waits_after) or self._is_full()
                )
            )
            state.raise_if_ending()
            if child.done():
                return None
            if self._is_full():
                raise DeskhandError(Code.LIMIT_EXCEEDED, TOO_MUCH)
            waits_after, self._waits_after = self._waits_after, None
            if waits_after != attempt.id and not browser.lost:
                continue
            await browser.fence()
            declared, self._declared = self._declared, None
            if declared and not (browser.lost or state.held):
                lease, (refusal, permission) = attempt.lease, await self._take(declared, permission)
                if self._run.page.on_track and browser.grant and browser.grant.lease == lease:
                    attempt = browser.new_attempt(permission.actor.step, permission=permission)
                    note = prompts.declared(declared, refusal)
                    offer = NewAttempt(attempt=attempt, note=note, same_page=True, refused=bool(refusal))
                    offer = offer.model_copy(update={"sealed": state.sealed}) if declared.ask_code else offer
                    await child.signal(Agent.new_attempt, offer)
                    continue
            solved = await self._ask_to_solve_captcha(permission)
            if held := state.held:
                if previewed := await self._run.approve_write(held, self._report.screenshot, by_agent=True):
                    return previewed
            elif (losses := losses + (not solved)) > LOSSES:
                raise DeskhandError(Code.BROWSER_LOST, "The agent lost its browser or its login too often.")
            else:
                await browser.handle_loss(self._report)
                self._report = self._report.model_copy(update={"failure": None})
                # From here on, a write may be a retry of one that the agent sent before.
                actor = permission.actor.model_copy(update={"attempt": attempt.id})
                permission = permission.model_copy(update={"actor": actor})
            if isinstance(replacement := await self.prepare_attempt(permission), Previewed):
                return replacement
            attempt = replacement
            note = _SOLVED if solved else self._note(approved=bool(held))
            await child.signal(Agent.new_attempt, NewAttempt(attempt=attempt, note=note))

    async def _ask_to_solve_captcha(self, permission: Permission) -> bool:
        """Returns whether the agent has met a CAPTCHA, and a person has had its page."""
        error = self._report.failure
        if not (error and error.code == Code.CAPTCHA) or self._browser.lost:
            return False
        self._report = await clear_captcha_for_agent(self._run, self._report, permission)
        return not self._browser.lost

    def _is_full(self) -> bool:
        """Each write of the agent is a signal, and Temporal would refuse those past its limit."""
        return self._signals >= MOST_SIGNALS

    async def _take(self, declared: Declaration, permission: Permission) -> tuple[str | None, Permission]:
        """Applies what the model has stated. Returns why it is refused, if it is, and the new permission."""
        run, before, refusal = self._run, permission.permit.binding, None
        if declared.allow_read:
            return await ask_to_allow(run, declared.allow_read), permission
        if declared.ask_code:
            question = f"The agent needs a one-time code for {run.site.url}. It says: {declared.ask_code}"
            step = Ask(id=permission.actor.step, question=literal(question), store_as=ASKED_CODE, secret=True)
            await run.ask(step, run.frame({}), f"{ASKED_CODE} {len(self._state.decisions)}")
            return None, permission
        assert before
        if declared.record and not (refusal := why_not_named(declared.record, before)):
            self._state.name_record(declared.record)
        if proof := declared.proof:
            with suppress(ValueError):  # A model means an address relative to its page.
                proof = proof.model_copy(update={"url": urljoin(self._report.url, proof.url)})
            why = await take_proof(run, proof)
            refusal = why if why is None or isinstance(why, str) else prompts.check_gave(str(why))
        named, asks = tuple(self._state.named_records), before.asks_person or declared.ask_person
        binding = before.model_copy(update={"named": named, "asks_person": asks})
        return refusal, permission.model_copy(update={"permit": replace(permission.permit, binding=binding)})

    async def _end(self, child: Child) -> None:
        """Stops the agent if it still runs, records its last progress, and closes or fences its attempt."""
        if not child.done():
            await self._browser.fence()
            child.cancel()
            with suppress(TimeoutError):
                await workflow.wait_condition(child.done, timeout=_STOP_SECONDS)
        end = child.result() if child.done() and not child.exception() else None
        for progress in end.unreported if end else ():
            self.record_progress(progress)
        if end and (end.success or end.playbook) and not self._waits_after:
            self._browser.close_attempt()  # Each of its actions has been reported.
        await self._browser.fence()
        self.handoff = self._waits_after = self._declared = None
        child.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    async def prepare_attempt(self, permission: Permission) -> Attempt | Previewed:
        """Gets a signed-in browser that shows a page, and opens an attempt for the agent."""
        run, browser, page = self._run, self._browser, self._run.page
        for _ in range(LOSSES):
            await run.get_ready()
            page.on_track |= run.browses  # Such a job starts from a blank page.
            if page.on_track:
                return browser.new_attempt(permission.actor.step, permission=permission)
            start = run.job.request.start_url or self._address_in_directive() or page.home or run.site.url
            step, frame = Open(id="0", url=literal(start)), run.frame({})
            opening = permission.actor.model_copy(update={"opens": True})
            report = await browser.perform(step, {}, permission.model_copy(update={"actor": opening}))
            run.log(step, frame, report)
            held = self._state.held
            if held and (previewed := await run.approve_write(held, report.screenshot, by_agent=True)):
                return previewed
            if await run.wait_out(step.id, report.failure):
                return await self.prepare_attempt(permission)
            if not (report.failure and report.failure.outage):
                await run.note_answer(step.id)
            if report.failure and report.failure.code in (Code.SITE_UNREACHABLE, Code.ORIGIN_BLOCKED):
                raise DeskhandError.of(run.error_of(step, frame, report))
            # An error page is still a page to start from.
            page.on_track = not browser.lost and (
                not report.failure or report.failure.code != Code.SIGNED_OUT
            )
            await run_page_setup(run, browser)
        raise DeskhandError(
            Code.BROWSER_LOST, "The browser or the login was lost each time the first page opened."
        )

    async def set_up_page(self) -> None:
        """Opens the first page and runs an evaluation's set-up script on it, if the run has one."""
        probe = self._run.job.request.probe
        if probe and probe.before:
            permit = Permit(self._run.site, None, {}, "read")
            await self.prepare_attempt(Permission(actor=Actor(step="setup", key="setup"), permit=permit))
            self._browser.close_attempt()

    def _task(
        self,
        goal: str,
        permission: Permission,
        attempt: Attempt,
        restrictions: AgentRestrictions,
        options: TaskOptions,
    ) -> AgentTask:
        job, state, step = self._run.job, self._state, permission.actor.step
        request, plan = job.request, job.plan
        assert request.model
        handoff = options.get("handoff")
        secrets = secret_names(plan) | request.sealed.keys() | state.sealed.keys()
        secrets = set() if self._run.browses else secrets
        return AgentTask(
            run_id=job.run_id,
            goal=goal,
            site=self._run.site,
            model=request.model,
            scope=permission.permit.scope,
            max_steps=request.max_steps,
            secrets=tuple(sorted(secrets.difference(plan.withheld if step == AGENT_KEY else ()))),
            attempt=attempt,
            step=step if step == AGENT_KEY else f"{step}.agent",
            restrictions=restrictions,
            sealed=state.sealed,
            files=request.files,
            instructions=request.instructions,
            thinking=request.thinking,
            validator=request.validator,
            max_cost=request.max_cost,
            max_tokens=request.max_tokens,
            spent=state.usage,
            waits_at_captcha=self._run.can_be_taken_over(),
            mode="dom" if handoff and handoff.table else request.mode,
            options=request.mode_options.model_copy(update={"marks": grounder_of(request.model) == OMNI}),
            **options,
        )

    def _note(self, *, approved: bool) -> str:
        """Tells the model why it has a new page."""
        note = _APPROVED if approved else _PAGE_LOST
        if self._run.job.request.mode != "code":
            return note
        unseen = self._state.ledger.entries[self._entries_known :]
        sent = [entry.result() for entry in unseen if entry.state != "blocked"]
        return f"{note}\n{prompts.sent_meanwhile(sent)}"

    def _restrictions(
        self, goal: str, permission: Permission, plan: JobPlan | None, handoff: Handoff | None
    ) -> AgentRestrictions:
        job, own = self._run.job, self._run.site.guardrails
        steps = (*handoff.done, *handoff.todo) if handoff else ()
        secrets = sorted(secret_names(job.plan) | job.request.sealed.keys())
        usual = CELL_URLS if job.request.mode == "code" else MAX_URLS
        most = min(own.max_urls or usual, job.request.guardrails.max_urls or MOST_URLS)
        deeds = plan.deeds if plan else None
        return AgentRestrictions.of(goal, permission.permit.scope, deeds, steps, secrets).model_copy(
            update={"max_urls": most}
        )

    def _address_in_directive(self) -> str | None:
        job = self._run.job
        mentions = [] if job.plan.playbook else mentions_in(job.request.directive or "", [job.plan.site])
        urls = [each.url for each in mentions if each.text == each.url and fit(job.plan.site, each.url)]
        planned = self._state.plan and self._state.plan.address
        return planned if planned in urls else next(iter(urls), None)
