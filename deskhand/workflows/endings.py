"""The ways in which following the steps can end early, and the result that a run's state makes."""

from dataclasses import dataclass

from temporalio import workflow

from deskhand.errors import Code, DeskhandError, Error
from deskhand.guardrails.doubt import doubt_error, spell_out
from deskhand.guardrails.ledger import Entry
from deskhand.healing.repairs import changes_in
from deskhand.jobs import Job, Progress
from deskhand.results import File, Result, Status

_SETTLED = (Code.WRITE_REJECTED, Code.WRITE_BLOCKED, Code.APPROVAL_DENIED, Code.WAIT_EXPIRED, Code.STOPPED)
"""Failures that cast no doubt on the writes that were answered before them."""


class Doubt(Exception):
    """A write may or may not have landed, and no check can tell."""

    def __init__(self, cause: DeskhandError | None, why: str) -> None:
        self.cause, self.why = cause, why


class Previewed(Exception):
    def __init__(self, entry: Entry, screenshot: File | None) -> None:
        self.entry, self.screenshot = entry, screenshot


class HistoryFull(Exception):
    pass


@dataclass(frozen=True)
class Done:
    outcome: str | None = None
    summary: str | None = None


Ending = Done | DeskhandError | Doubt | Previewed


def result_of(job: Job, progress: Progress, ending: Ending) -> Result:
    match ending:
        case Done():
            return _succeeded(job, progress, ending.outcome, ending.summary)
        case Previewed():
            return _previewed(job, progress, ending)
        case Doubt():
            return _in_doubt(job, progress, ending)
        case DeskhandError():
            return _failed(job, progress, ending)


def snapshot(
    job: Job, progress: Progress, status: Status, summary: str = "", *, brief: bool = False, **more: object
) -> Result:
    """A `brief` one leaves out the writes, which are slow to describe by the thousand."""
    playbook = job.plan.playbook
    result = Result(
        run_id=job.run_id,
        status=status,
        directive=job.request.directive,
        playbook=playbook.name if playbook else None,
        path=progress.path,
        summary=summary,
        data=progress.data,
        files=tuple(dict.fromkeys(progress.files)),
        actions=tuple(progress.actions),
        writes=() if brief else tuple(entry.result() for entry in progress.ledger.entries),
        usage=progress.usage,
        duration_ms=max(round((workflow.now() - job.started_at).total_seconds() * 1000), 0),
        started_at=job.started_at,
        decisions=tuple(progress.decisions),
        repairs=changes_in(progress.mending),
    )
    return result.model_copy(update=more)


def _succeeded(job: Job, progress: Progress, outcome: str | None, summary: str | None = None) -> Result:
    if progress.ledger.in_state("unknown"):
        return _in_doubt(job, progress, Doubt(None, "It got no clear answer."))
    # A playbook that ends with `finish` has drawn its own conclusion from the answer.
    if job.plan.playbook and outcome is None and (objected := progress.ledger.objected()):
        for entry in objected:
            entry.state = "unknown"
        return _in_doubt(
            job, progress, Doubt(None, "The site's answer reads like a no, and no check followed.")
        )
    if summary is None:
        ended = f"Ended as {outcome}" if outcome else "Done"
        checked = ", and checked" if progress.verified and not outcome else ""
        summary = f"{ended}{checked}. {_sent(progress)}"
        if progress.skipped:
            summary += f" A page was lost, so step {', '.join(progress.skipped)} did not run."
    return snapshot(job, progress, "succeeded", summary, outcome=outcome, verified=progress.verified)


def _previewed(job: Job, progress: Progress, preview: Previewed) -> Result:
    progress.files += filter(None, [preview.screenshot])
    write = spell_out(preview.entry.result(), limit=100)
    return snapshot(
        job, progress, "previewed", f"Nothing was sent. Step {preview.entry.actor.step} would send {write}"
    )


def _failed(job: Job, progress: Progress, failure: DeskhandError) -> Result:
    """A write in doubt makes it `needs_review`, whatever else happened."""
    ledger = progress.ledger
    if ledger.unknown() or (ledger.unconfirmed() and failure.code not in _SETTLED):
        return _in_doubt(job, progress, Doubt(failure, "No check has confirmed the write."))
    error = failure.error
    cause = error.message.partition("\n")[0]
    summary = f"{cause}{'' if cause.endswith(('.', '?')) else '.'} {_sent(progress)}"
    return snapshot(
        job, progress, "stopped" if error.code == Code.STOPPED else "failed", summary, error=error
    )


def _in_doubt(job: Job, progress: Progress, doubt: Doubt) -> Result:
    for entry in progress.ledger.in_doubt():
        entry.state = "unknown"
    cause: Error | None = doubt.cause.error if doubt.cause else None
    screenshot = cause.details.get("screenshot") if cause else None
    story = "\n".join(
        filter(None, [cause.message.partition("\nScreenshot: ")[0] if cause else "", doubt.why])
    )
    error = doubt_error(job.run_id, progress.ledger, story, str(screenshot) if screenshot else None).error
    return snapshot(job, progress, "needs_review", error.message.partition("\n")[0], error=error)


def _sent(progress: Progress) -> str:
    count = sum(entry.may_have_landed and not entry.incidental for entry in progress.ledger.entries)
    return {0: "Nothing was written.", 1: "1 write went out."}.get(count, f"{count} writes went out.")
