"""`RunContext`: the base class for the effects of a run, with its logic for outages, people and the log."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypedDict, Unpack

from pydantic import JsonValue

from deskhand.core.errors import Error
from deskhand.core.job_plans import Scope
from deskhand.core.results import ActionResult, File, Waiting, WriteResult
from deskhand.guardrails.writes.binding import Binding
from deskhand.guardrails.writes.rulings import HeldWrite, Permission
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.site import PUBLIC_WEB, Site
from deskhand.playbooks.steps import Action, Approval, Ask, ReadTable, Sees, Step
from deskhand.playbooks.values import Values, render
from deskhand.runs.decisions import Question
from deskhand.runs.healing.repairs import ControlSearch
from deskhand.runs.jobs import Job
from deskhand.runs.missing_records import as_missing_record
from deskhand.runs.outages import retry_after
from deskhand.runs.outcomes import Previewed
from deskhand.runs.page_needs import PageNeed
from deskhand.runs.reports import Mode, StepReport
from deskhand.runs.state import RunState
from deskhand.runs.status import spell_out
from deskhand.runs.walk import Frame, worded

NOT_VISIBLE = "not visible"
"""The outcome of a `when: {visible: ...}` that was false."""


@dataclass
class PageState:
    """What the run knows of the page in its browser."""

    on_track: bool = False
    """It is the one that the steps done so far led to."""
    must_close: bool = False
    """It may yet send a write that is no longer wanted."""
    at_rest: bool = False
    """The last step left nothing to drain."""
    home: str | None = None
    """Where the site put the browser after signing in."""
    need: PageNeed | None = None
    """None while no playbook's step has been tried, and while an agent is at work."""

    def abandon(self) -> None:
        self.on_track, self.must_close = False, True


class StepOptions(TypedDict, total=False):
    """The fields of a StepCall that its caller chooses."""

    mode: Mode
    reload: bool
    drain: bool
    patient: bool
    picture: bool
    aside: bool
    as_loaded: bool
    last: bool
    holds_next_page: bool
    seek: ControlSearch
    by_agent: bool
    person: str


@dataclass(frozen=True)
class AgentJob:
    """A part of a playbook that is left to the agent: its broken steps, or an `agent` step."""

    permission: Permission
    instruction: str
    table: ReadTable | None = None
    """The failed step, if it reads a table."""
    asked: str | None = None
    """The instruction without its values, which a page may have supplied. None for broken steps."""
    to_plan: str | None = None
    """The job in words that no page supplied, if a plan must say whether it changes anything."""
    purpose: str = ""
    done: tuple[str, ...] = ()
    failure: str = ""
    todo: tuple[str, ...] = ()
    writes: tuple[WriteResult, ...] = ()
    check: str | None = None
    wanted: tuple[str, ...] = ()


@dataclass(frozen=True)
class AgentResult:
    success: bool
    summary: str
    data: dict[str, JsonValue] = field(default_factory=dict)
    error: Error | None = None


def builtin_values(job: Job) -> dict[str, JsonValue]:
    """The values that every step may use: `${run.*}` and `${date.*}`."""
    zone = job.request.schedule.timezone if job.request.schedule else job.plan.site.timezone
    return {"run": {"id": job.run_id}, "date": date_values(job.request.scheduled_for or job.started_at, zone)}


class RunContext(ABC):
    """A run's job and state, and the effects that its steps need."""

    def __init__(self, job: Job, state: RunState) -> None:
        self.job, self.state, self.page = job, state, PageState()
        self._builtins = builtin_values(job)

    @property
    def browses(self) -> bool:
        """Whether the job is a question for public pages, with no site, secrets, playbooks or writes."""
        plan, when = self.state.plan, self.job.plan.browses
        return bool(
            plan and plan.scope == "read" and (when == "if_question" or (when == "if_planned" and plan.web))
        )

    @property
    def site(self) -> Site:
        return PUBLIC_WEB if self.browses else self.job.plan.site

    @property
    def scope(self) -> Scope:
        """The caller's scope, or else the plan's. A job with no playbook and no plan may only read."""
        job, plan = self.job, self.state.plan
        if self.browses:
            return "navigate"
        if job.plan.playbook or job.request.scope or job.scope != "interact":
            return job.scope if plan or job.plan.playbook or job.scope == "navigate" else "read"
        return plan.scope if plan else "read"

    @property
    def directive(self) -> str:
        """The directive, with the params that the caller gave beside it."""
        request = self.job.request
        return (request.directive or "") + (f"\nValues: {request.params}" if request.params else "")

    @property
    def binding(self) -> Binding | None:
        plan = self.state.plan
        return (
            Binding(plan=plan, directive=self.directive, named=tuple(self.state.named_records))
            if plan
            else None
        )

    @abstractmethod
    async def get_ready(self) -> None:
        """Returns with a browser that is signed in."""

    @abstractmethod
    async def perform(
        self,
        step: Action,
        values: Values,
        permission: Permission | None = None,
        **options: Unpack[StepOptions],
    ) -> StepReport:
        """One attempt at a step. The report has been recorded, and the attempt can send nothing more."""

    @abstractmethod
    async def wait_for_reply(self, question: Question, *, keep_page: bool) -> None:
        """Returns once the question has a reply that lets the run go on."""

    @abstractmethod
    async def wait_for_site(self, seconds: float, *, asked: float, keep_page: bool) -> None:
        """Tells the site's other runs of the outage and of the seconds that it `asked` for, and pauses."""

    @abstractmethod
    async def report_site_up(self) -> None:
        """Tells the site's other runs that the outage is over."""

    @abstractmethod
    async def run_agent(self, job: AgentJob) -> AgentResult | Previewed: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def now(self) -> datetime: ...

    @abstractmethod
    def has_browser(self) -> bool: ...

    @abstractmethod
    def history(self) -> Literal["short", "long", "full"]:
        """A `long` run should continue as new where that loses no page, and a `full` one must."""

    async def before_step(self, step: Step) -> None:  # noqa: B027 (only a run with a mailbox needs it)
        """Called before a step is done, whether as it is written or by a repair."""

    def frame(self, params: dict[str, JsonValue], round: str = "") -> Frame:
        return Frame(self._builtins | params, self.site.locale, round=round)

    def is_worth_waiting_for_worker(self, writes: int = 0) -> bool:
        """The worker that has the browser is silent, and has released this many unreported `writes`."""
        need = self.page.need
        return bool(need and need.is_worth_a_wait(self.state, on_track=self.page.on_track, writes=writes))

    def can_be_taken_over(self) -> bool:
        """Whether the run may wait for a person to take over its browser."""
        return bool(self.job.request.takeover_minutes)

    def patience(self) -> float:
        """How many more seconds the run may wait for its site."""
        outage, now = self.state.outage, self.now()
        used = (now - outage.since).total_seconds() if outage and outage.is_current(now) else 0
        return max(60 * (self.job.request.outage_minutes or 0) - used, 0)

    async def wait_out(self, step: str, error: Error | None, *, keep_page: bool = False) -> bool:
        """Waits if the error comes from an outage and time is left. Says whether to try the step again."""
        if not (error and error.outage and (left := self.patience())) or self.state.ending:
            return False
        pause = self.state.meet_outage(error.outage, self.now(), step).pause(error, self.now())
        pause = min(pause, left)
        self.state.wait_for_site_until(self.now() + timedelta(seconds=pause))
        await self.wait_for_site(pause, asked=min(retry_after(error), left), keep_page=keep_page)
        self.state.wait_for_site_until(self.now())
        self.state.raise_if_ending()
        return True

    async def note_answer(self, step: str, *, conclusive: bool = True) -> None:
        """The site has answered the step. That is `conclusive` if the step has seen some of its data."""
        if self.state.pass_outage(step, conclusive=conclusive):
            await self.report_site_up()

    def waited_in_vain(self) -> str:
        """The sentence for an error, if the run's time to wait for its site has run out."""
        minutes = self.job.request.outage_minutes
        if not minutes or self.patience():
            return ""
        return f"The run waited {minutes:g} min for the site. DESKHAND_OUTAGE_MINUTES sets that time."

    def log(self, step: Action, frame: Frame, report: StepReport, outcome: str | None = None) -> None:
        if failure := not outcome and report.failure:
            outcome = f"failed: {(as_missing_record(step, failure, frame.values) or failure).message}"
        if isinstance(step, Sees) and not (report.failure or report.value):
            outcome = outcome or NOT_VISIBLE
        outcome = outcome or "ok"
        self.state.actions.append(
            ActionResult(
                step=frame.key(step),
                action=worded(step, frame.values),
                outcome=outcome.partition("\n")[0],
                duration_ms=report.duration_ms,
                note=report.note,
            )
        )

    def error_of(self, step: Action, frame: Frame, report: StepReport, advice: str = "") -> Error:
        """The error that ends the run for this report. Its screenshot is kept and named."""
        error = report.failure
        assert error
        place = f"Step {frame.key(step)} ({worded(step, frame.values)}) failed. " if step.id else ""
        details = {**error.details, "step": frame.key(step), "url": report.url}
        advice = self.waited_in_vain() if error.outage else advice
        message = f"{place}{error.message}{advice and chr(10) + advice}"
        if report.screenshot:
            self.state.files.append(report.screenshot)
            details["screenshot"] = report.screenshot.location
            message += f"\nScreenshot: {report.screenshot.location}"
        return Error(code=error.code, message=message, details=details)

    async def ask(self, step: Ask, frame: Frame, memo: str) -> str | None:
        """The browser is kept while no other run lacks one, since the answer may be for this very page."""
        if memo not in self.state.replies:
            waiting = Waiting(
                kind="answer",
                step=frame.key(step),
                question=render(step.question, frame.values),
                secret=step.secret,
                pattern=step.pattern,
                choices=step.choices,
                expires_at=self.now() + timedelta(seconds=step.expires),
            )
            secret_name = step.store_as if step.secret else None
            question = Question(waiting=waiting, memo=memo, secret_name=secret_name)
            await self.wait_for_reply(question, keep_page=True)
        return self.state.replies[memo]

    async def approve_step(
        self, key: str, question: str, memo: str, approval: Approval, screenshot: File | None
    ) -> None:
        waiting = self._approval(key, question, approval, screenshot)
        keep_page = not self.state.journal.can_go_back(key, self.state.ledger)
        await self.wait_for_reply(Question(waiting=waiting, memo=memo), keep_page=keep_page)

    async def approve_write(
        self, held: HeldWrite, screenshot: File | None, *, by_agent: bool = False
    ) -> Previewed | None:
        """Returns None once a person has approved. Only a write that matches is then released."""
        state, actor, write = self.state, held.entry.actor, held.entry.result()
        if not held.approval:
            state.files += filter(None, [screenshot])
            return Previewed(held.entry, screenshot)
        waiting = self._approval(actor.step, f"Send {spell_out(write)}?", held.approval, screenshot, write)
        # The browser is given back, unless only a write leads to the page that the run needs afterwards.
        keep_page = not (by_agent or state.journal.can_go_back(actor.key, state.ledger))
        await self.wait_for_reply(
            Question(waiting=waiting, held=held, agent_goes_on=by_agent), keep_page=keep_page
        )
        return None

    def _approval(
        self,
        step: str,
        question: str,
        approval: Approval,
        screenshot: File | None,
        write: WriteResult | None = None,
    ) -> Waiting:
        self.state.files += filter(None, [screenshot])
        return Waiting(
            kind="approval",
            step=step,
            question=question,
            write=write,
            screenshot=screenshot.location if screenshot else None,
            by=approval.by,
            expires_at=self.now() + timedelta(seconds=approval.expires),
        )
