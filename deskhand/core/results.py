"""`Result`, which the command line, the HTTP API and the SDK all return for a run, and its parts."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.job_plans import Bound, JobPlan, Proof

Status = Literal[
    "queued", "running", "waiting", "succeeded", "failed", "stopped", "previewed", "needs_review"
]
LIVE = ("queued", "running", "waiting")
RunPath = Literal["playbook", "healed", "handoff", "agent"]
WriteState = Literal["blocked", "rejected", "answered", "confirmed", "unknown"]
Evidence = Literal["check", "done_when", "person"]


class ActionResult(Model):
    """One step or agent action that the run performed."""

    step: str
    action: str
    outcome: str
    duration_ms: int
    note: str = Field(default="", exclude_if=lambda note: not note)
    """For `read_table`, how the end of the list was proved."""


class WriteResult(Model):
    """One write that the run sent or blocked, and what is known of its outcome."""

    step: str
    method: str
    url: str
    state: WriteState
    evidence: Evidence | None = None
    """What confirmed the write, or showed that it did not land."""
    http_status: int | None = None
    operation: str | None = None
    fields: dict[str, list[str]] = {}
    note: str | None = None
    retried_after_401: bool = Field(default=False, exclude_if=lambda retried: not retried)
    """The site refused the write with 401, and the page sent it once more with a renewed sign-in."""
    bound: Bound | None = None
    """For a write of the agent's own, what ties it to the plan."""
    by: str | None = Field(default=None, exclude_if=lambda by: not by)
    """The person who had taken over the browser when the write came."""


class SeenRequest(Model):
    """A request that the gate took for a write, with the rule that would match it."""

    number: int
    step: str
    kind: str
    """`page` for a form, `fetch`, `beacon` or `socket`."""
    method: str
    url: str
    operation: str | None = None
    fields: dict[str, list[str]] = {}
    by_action: bool
    """An action set it off. Otherwise the page sent it by itself."""
    times: int = 1
    rule: str
    """The narrowest entry for `requests` in site.yaml."""
    may_write: str | None = None
    """The entry for `may_write`, if an action set the request off."""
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
    """A download or a screenshot that the run stored."""

    name: str
    location: str
    """The file's path, or its address in the store."""
    size: int


class Waiting(Model):
    """The approval or the answer that a run is waiting for, or the person who is to take over its browser."""

    kind: Literal["approval", "answer", "intervention"]
    step: str
    question: str
    write: WriteResult | None = None
    screenshot: str | None = None
    by: tuple[str, ...] = ()
    secret: bool = False
    # A webhook's id is a digest of this model, so a newer field is left out unless it is set.
    pattern: str | None = Field(default=None, exclude_if=not_)
    choices: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """What an answer must fit, as for a param."""
    expires_at: datetime


class Decision(Model):
    """A person's approval, denial, answer, stop or verdict."""

    step: str
    verdict: Literal[
        "approved", "denied", "answered", "took_over", "stopped", "landed", "not_landed", "abandoned"
    ]
    by: str
    at: datetime
    write: int | None = None
    """For a verdict on a write, that write's position in the result's `writes`, from 1."""

    @property
    def ends_a_review(self) -> bool:
        return self.verdict in ("landed", "not_landed", "abandoned")


class Skipped(Model):
    """A step that did not run, or a used playbook that ended with `finish`."""

    step: str
    why: str


class Change(Model):
    """A repair: a step that was done differently from how its playbook describes it."""

    playbook: str
    step: str
    was: str
    now: str
    why: str


class Result(Model):
    """A run's status, and everything that the run did and read."""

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
    """The steps that the run never reached. `2[4-9]` means passes 4 to 9 of the loop at step 2."""
    plan: JobPlan | None = None
    """For a job with no playbook, what the model read from the directive."""
    named_records: tuple[str, ...] = ()
    """The records that the agent named, where the directive only describes them."""
    done_when: tuple[Proof, ...] = ()
    """The proofs that the agent stated, and that were seen to fail before its writes."""
    requests: tuple[SeenRequest, ...] = ()
    """For a dry run, the requests that no rule covers."""
    allowed_reads: tuple[str, ...] = ()
    """The requests that a person allowed as reads, each as an item for `requests.reads` in site.yaml."""

    @property
    def ended(self) -> bool:
        return self.status not in LIVE
