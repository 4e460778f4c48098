"""Log formatters, for text and JSON, that add the run's id to each line."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from temporalio import activity, workflow

from deskhand.core.results import Result

log = logging.getLogger("deskhand.runs")
_AGENT_SUFFIX = re.compile(r"/agent-[0-9a-f]{8}$")


def run_id_of(workflow_id: str | None) -> str:
    """Return the id of the run that a `Run` or `Agent` workflow belongs to."""
    return _AGENT_SUFFIX.sub("", workflow_id or "")


def log_status(result: Result) -> None:
    """Log a run's status. The directive, data and summary are left out, as they may be private."""
    fields = result.model_dump(
        include={"run_id", "status", "playbook", "path", "duration_ms"}, exclude_none=True
    )
    fields |= {"error": result.error.code.value} if result.error else {}
    level = logging.WARNING if result.status in ("failed", "needs_review") else logging.INFO
    log.log(
        level, "The run %s.", "has ended" if result.ended else f"is {result.status}", extra={"about": fields}
    )


def log_fields(record: logging.LogRecord) -> dict[str, str | int]:
    """Return a log record's extra fields.

    Call this where the line is logged, because the run's id comes from the current activity or workflow.
    """
    if activity.in_activity():
        workflow_id = activity.info().workflow_id
    else:
        workflow_id = workflow.info().workflow_id if workflow.in_workflow() else None
    run: dict[str, str | int] = {"run_id": run_id_of(workflow_id)} if workflow_id else {}
    # An error's own text is left out: Playwright's may quote what was typed.
    raised = {"exception": record.exc_info[0].__name__} if record.exc_info and record.exc_info[0] else {}
    return {**run, **getattr(record, "about", {}), **raised}


def message_of(record: logging.LogRecord) -> str:
    # Temporal appends the activity's details in brackets, and they are cut off here.
    return record.getMessage().partition(" ({")[0].partition("\n")[0]


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in log_fields(record).items())
        return f"{self.formatTime(record)} {record.levelname.lower()} {message_of(record)}{fields}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps({**head, "message": message_of(record), **log_fields(record), **_trace_ids()})


def _trace_ids() -> dict[str, str]:
    if "opentelemetry.trace" not in sys.modules:
        return {}
    from opentelemetry.trace import get_current_span

    ids = get_current_span().get_span_context()
    return {"trace_id": f"{ids.trace_id:032x}", "span_id": f"{ids.span_id:016x}"} if ids.is_valid else {}
