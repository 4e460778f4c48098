"""The events in a run's timeline, which the HTTP API streams."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from deskhand.core.base_model import Model
from deskhand.core.results import Decision, Result, Waiting, WriteResult

EVENTS_AT_ONCE = 500
"""The most that one query returns."""
EventType = Literal[
    "started",
    "step",
    "action",
    "write",
    "healed",
    "handoff",
    "handback",
    "outage",
    "wait",
    "resumed",
    "review",
    "stop",
    "result",
]


class Event(Model):
    id: int
    """The event's position in the run, from 1."""
    type: EventType
    at: datetime
    step: str | None = None
    summary: str = ""
    duration_ms: int = 0
    outcome: str | None = None
    write: WriteResult | None = None
    waiting: Waiting | None = None
    decision: Decision | None = None
    files: tuple[str, ...] = ()
    """The names of the files that the run has stored since the previous event."""
    cost: float | None = None
    """The run's model cost so far, if it has used a model."""
    result: Result | None = None

    def as_json(self) -> str:
        """Serialize the event without its empty top-level fields. Nested values keep all of theirs."""
        return self.model_dump_json(exclude={name for name, value in self if value in (None, ())})


def last_event(earlier: Sequence[Event], result: Result) -> Event:
    """Build the final `result` event. This event is never stored, because the result is."""
    began = result.started_at
    return Event(
        id=len(earlier) + 1,
        type="result",
        at=began + timedelta(milliseconds=result.duration_ms) if began else datetime.now(UTC),
        summary=result.summary,
        duration_ms=result.duration_ms,
        outcome=result.status,
        result=result,
    )
