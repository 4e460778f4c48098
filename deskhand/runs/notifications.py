"""Who is told about a run, and in which words. See docs/operations/notifications.md."""

import shlex
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from deskhand.core.base_model import Model
from deskhand.core.errors import Code
from deskhand.core.results import Result, Waiting
from deskhand.playbooks.values import render
from deskhand.runs.jobs import Audience, RunRequest

_LONGEST_LINE = 300
_LONGEST_VALUE = 60
_MOST_PARAMS = 10
_HEADLINES = {"needs_review": "Review needed", "failed": "Failed", "succeeded": "Succeeded"}
_ABOUT_A_QUESTION = {
    Code.WAIT_EXPIRED: "The approval or answer that it waited for did not come in time.",
    Code.APPROVAL_DENIED: "A person declined it.",
}
"""These errors quote the question, which for a write has all of the form's fields."""


class Notice(Model):
    """One message for one recipient."""

    run_id: str
    site: str
    secret: str
    title: str
    lines: tuple[str, ...]
    expires_at: datetime | None = None
    """That of the question, if the message is about a wait."""

    def body(self, console_url: str | None) -> str:
        if console_url:
            way = f"{console_url.rstrip('/')}/#/runs/{quote(self.run_id, safe='')}"
        else:
            way = f"See it with: deskhand show {shlex.quote(self.run_id)}"
        return "\n".join([*self.lines, "", way])


def notices(audience: Audience, request: RunRequest, result: Result) -> list[Notice]:
    """The messages that this result calls for. Most results call for none."""
    occasions: set[str] = {result.status}
    if result.status == "failed" and request.scheduled_for:
        occasions.add("failed_on_schedule")
    wanted = dict.fromkeys(each.secret for each in audience.recipients if occasions.intersection(each.when))
    if not wanted:
        return []
    waiting = result.waiting
    headline = f"{waiting.kind.capitalize()} needed" if waiting else _HEADLINES[result.status]
    title = _cut(f"{headline}: {result.playbook or f'a job on {audience.site}'}", _LONGEST_LINE)
    lines = [*(_question(waiting) if waiting else _ending(result)), "", *_job(request, result)]
    return [
        Notice(
            run_id=result.run_id,
            site=audience.site,
            secret=secret,
            title=title,
            lines=tuple(_cut(line, _LONGEST_LINE) for line in lines),
            expires_at=waiting.expires_at if waiting else None,
        )
        for secret in wanted
    ]


def _question(waiting: Waiting) -> list[str]:
    """A write's fields and query are left out, since they may hold the site's own tokens."""
    write = waiting.write
    return [
        f"Step {waiting.step} needs approval to send {write.method} {urlsplit(write.url).path}."
        if write
        else waiting.question,
        *([f"Only {' or '.join(waiting.by)} may decide."] if waiting.by else []),
        f"The run waits until {waiting.expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC.",
    ]


def _ending(result: Result) -> list[str]:
    cause = _ABOUT_A_QUESTION.get(result.error.code) if result.error else None
    sent = sum(write.state not in ("blocked", "rejected") for write in result.writes)
    return [f"{cause} {sent} write(s) went out." if cause else result.summary]


def _job(request: RunRequest, result: Result) -> list[str]:
    params = request.plan.params if request.plan else request.params
    lines = [f"Job: {request.directive}"] if request.directive else []
    for name, value in [*params.items()][:_MOST_PARAMS]:
        lines.append(f"{name}: {_cut(render('${value}', {'value': value}), _LONGEST_VALUE)}")
    if request.schedule:
        lines.append(f"Schedule: {request.schedule.name}")
    elif request.started_by:
        lines.append(f"Started by: {request.started_by}")
    return [*lines, f"{'Dry run' if request.dry_run else 'Run'}: {result.run_id}"]


def _cut(text: str, most: int) -> str:
    """Folds the text into one line, so that a value cannot pass for another line of the message."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"
