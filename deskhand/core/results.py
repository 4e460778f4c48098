"""The result of a run: one shape from every interface."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Error

Status = Literal[
    "queued", "running", "waiting", "succeeded", "failed", "stopped", "previewed", "needs_review"
]
LIVE = ("queued", "running", "waiting")
RunPath = Literal["playbook", "healed", "handoff", "agent"]
WriteState = Literal["blocked", "rejected", "answered", "confirmed", "unknown"]
Evidence = Literal["check", "done_when", "person"]


class ActionResult(Model):
    step: str
    action: str
    outcome: str
    duration_ms: int


class WriteResult(Model):
    step: str
    method: str
    url: str
    state: WriteState
    evidence: Evidence | None = None
    """What confirmed it, or showed that it did not land."""
    http_status: int | None = None
    operation: str | None = None
    fields: dict[str, list[str]] = {}
    note: str | None = None


class Usage(Model):
    model_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    cost: float = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class File(Model):
    name: str
    location: str
    """Its path, or its address in the store."""
    size: int


class Waiting(Model):
    """What a run wants from a person."""

    kind: Literal["approval", "answer"]
    step: str
    question: str
    write: WriteResult | None = None
    screenshot: str | None = None
    by: tuple[str, ...] = ()
    secret: bool = False
    expires_at: datetime


class Decision(Model):
    step: str
    verdict: Literal["approved", "denied", "answered", "stopped", "landed", "not_landed", "abandoned"]
    by: str
    at: datetime
    write: int | None = None
    """For a verdict on a write, its place among the result's `writes`, from 1."""

    @property
    def ends_a_review(self) -> bool:
        return self.verdict in ("landed", "not_landed", "abandoned")


class Skipped(Model):
    """A step that did not run, or a used playbook that ended with `finish`."""

    step: str
    why: str


class Change(Model):
    """A step that was not done as its playbook has it."""

    playbook: str
    step: str
    was: str
    now: str
    why: str


class Result(Model):
    run_id: str
    status: Status
    outcome: str | None = None
    verified: bool = False
    directive: str | None = None
    playbook: str | None = None
    path: RunPath = "playbook"
    summary: str = ""
    data: dict[str, JsonValue] = {}
    files: tuple[File, ...] = ()
    actions: tuple[ActionResult, ...] = ()
    writes: tuple[WriteResult, ...] = ()
    usage: Usage = Usage()
    duration_ms: int = 0
    error: Error | None = None
    started_at: datetime | None = None
    waiting: Waiting | None = None
    decisions: tuple[Decision, ...] = ()
    repairs: tuple[Change, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    not_tried: tuple[str, ...] = ()
    """The steps that the run ended before. `2[4-9]` stands for passes 4 to 9 of the loop at step 2."""

    @property
    def ended(self) -> bool:
        return self.status not in LIVE
