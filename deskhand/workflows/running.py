"""What the parts of a run share."""

from collections.abc import Awaitable, Callable

from pydantic import JsonValue

from deskhand.activities.messages import Report
from deskhand.errors import DeskhandError, Error
from deskhand.jobs import Job, Progress
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.steps import Action
from deskhand.results import ActionResult
from deskhand.workflows.browser import Browser
from deskhand.workflows.clerk import Clerk
from deskhand.workflows.people import People
from deskhand.workflows.visibility import worded
from deskhand.workflows.walk import Frame


class Running:
    def __init__(self, job: Job, progress: Progress, publish: Callable[[], Awaitable[None]]) -> None:
        self.job, self.progress, self.ledger = job, progress, progress.ledger
        self.site = job.plan.site
        self.clerk = Clerk(progress)
        self.browser = Browser(job, progress, self.clerk)
        self.people = People(progress, self.clerk, self.browser, publish)
        self.agent_waits_after: str | None = None
        self.handoff: tuple[str, str] | None = None
        """The step that the agent is standing in for, and why."""
        self.agent_report = Report()
        self.agent_knows = 0
        """How many entries the ledger had when the model last answered."""
        zone = job.request.schedule.timezone if job.request.schedule else self.site.timezone
        self._builtins: dict[str, JsonValue] = {
            "run": {"id": job.run_id},
            "date": date_values(job.request.scheduled_for or job.started_at, zone),
        }

    def frame(self, params: dict[str, JsonValue], round: str = "") -> Frame:
        return Frame(self._builtins | params, self.site.locale, round=round)

    def log(self, step: Action, frame: Frame, report: Report, outcome: str | None = None) -> None:
        outcome = outcome or (f"failed: {report.failure.message}" if report.failure else "ok")
        self.progress.actions.append(
            ActionResult(
                step=frame.key(step),
                action=words(step, frame),
                outcome=outcome.partition("\n")[0],
                duration_ms=report.duration_ms,
            )
        )

    def failed(self, step: Action, frame: Frame, report: Report, advice: str = "") -> DeskhandError:
        """The error that ends the run for this report. Its screenshot is kept and named."""
        error: Error | None = report.failure
        assert error
        place = f"Step {frame.key(step)} ({words(step, frame)}) failed. " if step.id else ""
        details = {**error.details, "step": frame.key(step), "url": report.url}
        message = f"{place}{error.message}{advice and chr(10) + advice}"
        if report.screenshot:
            self.progress.files.append(report.screenshot)
            details["screenshot"] = report.screenshot.location
            message += f"\nScreenshot: {report.screenshot.location}"
        return DeskhandError(error.code, message, **details)

    def raise_if_ending(self) -> None:
        if self.clerk.ending:
            raise self.clerk.ending


def words(step: Action, frame: Frame) -> str:
    return worded(step, frame.values)
