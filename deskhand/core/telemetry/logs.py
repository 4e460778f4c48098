"""Log lines that name their run, as text or as JSON."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from temporalio import activity, workflow

from deskhand.core.results import Result

log = logging.getLogger("deskhand.runs")
_AGENTS_PART = re.compile(r"/agent-[0-9a-f]{8}$")


def run_id_of(workflow_id: str | None) -> str:
    return _AGENTS_PART.sub("", workflow_id or "")


def log_status(result: Result) -> None:
    """Without its directive, data and summary, which are a user's or a page's words."""
    fields = result.model_dump(
        include={"run_id", "status", "playbook", "path", "duration_ms"}, exclude_none=True
    )
    fields |= {"error": result.error.code.value} if result.error else {}
    level = logging.WARNING if result.status in ("failed", "needs_review") else logging.INFO
    log.log(
        level, "The run %s.", "has ended" if result.ended else f"is {result.status}", extra={"about": fields}
    )


def about(record: logging.LogRecord) -> dict[str, str | int]:
    """Call it where the line is logged: the run is that of the activity or the workflow in hand."""
    if activity.in_activity():
        workflow_id = activity.info().workflow_id
    else:
        workflow_id = workflow.info().workflow_id if workflow.in_workflow() else None
    run: dict[str, str | int] = {"run_id": run_id_of(workflow_id)} if workflow_id else {}
    # An error's own text is left out: Playwright's may quote what was typed.
    raised = {"exception": record.exc_info[0].__name__} if record.exc_info and record.exc_info[0] else {}
    return {**run, **getattr(record, "about", {}), **raised}


def message_of(record: logging.LogRecord) -> str:
    # Temporal adds all that it knows of an activity, in brackets.
    return record.getMessage().partition(" ({")[0].partition("\n")[0]


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in about(record).items())
        return f"{self.formatTime(record)} {record.levelname.lower()} {message_of(record)}{fields}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps({**head, "message": message_of(record), **about(record), **_trace_ids()})


def _trace_ids() -> dict[str, str]:
    if "opentelemetry.trace" not in sys.modules:
        return {}
    from opentelemetry.trace import get_current_span

    ids = get_current_span().get_span_context()
    return {"trace_id": f"{ids.trace_id:032x}", "span_id": f"{ids.span_id:016x}"} if ids.is_valid else {}
