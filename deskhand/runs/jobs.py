"""The stored types of a run: its request, its job and its record, and the names of its task queues."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue, ValidationError, model_validator

from deskhand.core.agent_modes import AgentMode, ModeOptions
from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.events import Event
from deskhand.core.job_plans import Scope
from deskhand.core.page_probes import Probe
from deskhand.core.results import Result
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.notifications import Recipient
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.steps import ForEach, Use
from deskhand.playbooks.values import walk
from deskhand.runs.decisions import Review
from deskhand.runs.migrations import from_format_1
from deskhand.runs.state import RunState

TASK_QUEUE = "deskhand"
RECORD_FORMAT = 2
LONGEST_KEY = 200
Thinking = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


def own_queue(run_id: str) -> str:
    """The task queue of a run whose worker lives only as long as the command that follows it."""
    return f"{TASK_QUEUE}-run-{digest(run_id)[:16]}"


def is_own_queue(task_queue: str) -> bool:
    return task_queue.startswith(f"{TASK_QUEUE}-run-")


def lease_queue(task_queue: str, pool: str | None = None) -> str:
    """A command that is its run's only worker stands for every pool."""
    return f"{task_queue}-browsers" + (f"-{pool}" if pool and not is_own_queue(task_queue) else "")


def model_queue(task_queue: str) -> str:
    return task_queue if is_own_queue(task_queue) else f"{task_queue}-models"


class PriorityKey(IntEnum):
    """Temporal's priority keys. workflows/run/lease_priority.py says who gets which."""

    FIRST = 1
    ALONE = 2
    USUAL = 3
    IN_LINE = 4


def run_id_for(request: "RunRequest", key: str | None) -> str:
    """The key itself, or a fresh id. A dry run uses up no key."""
    if key is not None and not (key.strip() and key.isprintable() and len(key) <= LONGEST_KEY):
        raise DeskhandError(Code.INVALID_INPUT, f"A key must be 1 to {LONGEST_KEY} printable characters.")
    if key and not request.dry_run:
        return key
    playbook = request.plan and request.plan.playbook
    name = playbook.name.rpartition("/")[2] if playbook else "run"
    stem = f"{key}-preview" if key else f"{name[:80]}-{datetime.now(UTC):%Y%m%d}"
    return f"{stem}-{secrets.token_hex(5)}"


def not_found(run_id: str) -> DeskhandError:
    return DeskhandError(Code.RUN_NOT_FOUND, f'There is no run "{run_id}". `deskhand runs` lists them.')


def key_conflict(run_id: str) -> DeskhandError:
    message = f'The key "{run_id}" belongs to a run with other input. Use another key for another job.'
    return DeskhandError(Code.KEY_CONFLICT, message)


class Audience(Model):
    """Who is told about a run."""

    site: str
    recipients: tuple[Recipient, ...]

    @classmethod
    def of(cls, plan: Plan) -> "Audience":
        own = plan.playbook.notify if plan.playbook else None
        return cls(site=plan.site.name, recipients=plan.site.notify if own is None else own)


class Scheduled(Model):
    """What a schedule adds to the request that it starts."""

    name: str
    timezone: str
    """The time zone in which `${date.*}` is worked out."""
    site_url: str | None = None
    """Where the site was when the schedule was added."""
    audience: Audience | None = None
    """Who was to be told then. They are told if the files no longer load."""


class Recording(Model):
    """The parts of a recording, for a caller who wants only one."""

    model_config = ConfigDict(extra="forbid")

    screenshots: bool = True
    trace: bool = True


class JobInput(Model):
    """What is to be done. Two requests with the same input may share a key."""

    directive: str | None = Field(default=None, max_length=20_000)
    playbook: str | None = None
    params: dict[str, JsonValue] = {}
    site: str | None = None
    start_url: str | None = None


class AgentSettings(Model):
    """The model that may work on the job, and its limits."""

    model: str | None = None
    mode: AgentMode = "dom"
    scope: Scope | None = None
    max_steps: int = Field(default=40, ge=1, le=500)
    max_cost: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """In US dollars, over all the run's model calls."""
    max_tokens: int | None = Field(default=None, gt=0)
    thinking: Thinking | None = None
    validator: str | None = None
    """A second model, which must agree to the agent's actions before they are done."""
    instructions: str | None = Field(default=None, max_length=20_000)
    output_schema: dict[str, JsonValue] | None = None
    profile: str | None = None
    """The name of a set of these settings. It is cleared once its values are in the request."""


class RunSettings(Model):
    """How the run is carried out, whether or not a model takes part."""

    timeout_seconds: float = Field(default=3600, gt=0, le=30 * 24 * 3600)
    dry_run: bool = False
    hand_off: bool = True
    """False keeps a broken step from the model."""
    remembers: bool = True
    """False neither uses what earlier runs of the playbook found, nor adds to it."""
    recording: bool | Recording = False
    webhook: str | None = Field(default=None, max_length=2000, pattern=r"^https?://[^\s/@]+(/\S*)?$")
    """The address that gets the result when the run waits, and when it ends."""
    guardrails: Guardrails = Guardrails()
    """Limits that narrow the site's, and never widen them."""


class Prepared(Model):
    """What Deskhand's own callers add to a request. The HTTP API must take none of these from a user."""

    plan: Plan | None = None
    """Set by a caller that has the playbooks. Otherwise the worker looks in its own."""
    sealed: dict[str, str] = {}
    """The caller's secrets, encrypted."""
    files: dict[str, str] = {}
    """Where in the store the caller's files are, by the path that names each."""
    mode_options: ModeOptions = ModeOptions()
    """Set by the Python classes. It names task queues and keys of the store."""
    probe: Probe | None = None
    """Set by an evaluation. It holds scripts for the page."""
    look: bool = False
    """Only map `start_url`, into `data.map`."""
    started_by: str | None = None
    """The name of the API key with which the run was started."""
    outage_minutes: float | None = Field(default=None, ge=0, le=1440)
    """How long the run waits for a site that is down. Whoever plans the run takes it from the settings."""
    worker_wait_seconds: float | None = Field(default=None, ge=0, le=600)
    """How long the run waits for a silent worker whose page it needs. It comes from the settings too."""
    takeover_minutes: float | None = Field(default=None, ge=0, le=1440)
    """How long the run waits for a person to take over its browser. It comes from the settings too."""
    schedule: Scheduled | None = None
    scheduled_for: datetime | None = None
    """The time that `${date.*}` counts from, where a Temporal schedule started the run."""


class RunRequest(Prepared, RunSettings, AgentSettings, JobInput):
    """The input of the Run workflow. On the wire it is one flat object."""

    # A misspelt `dry_run` must not become a real run.
    model_config = ConfigDict(extra="forbid")

    review: Review | None = None
    """Set alone, to go on with a run that ended in `needs_review`."""
    resumed: "Record | None" = None
    """Set alone, where a long run continues as a new execution."""

    @classmethod
    def parse(cls, fields: object) -> "RunRequest":
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc'])) or 'input'}: {e['msg']}" for e in error.errors()]
            raise DeskhandError(Code.INVALID_INPUT, f"Bad input. {'; '.join(faults)}.") from None

    @property
    def task_timeout(self) -> timedelta:
        """The workflow task timeout. A dead worker delays the run this long, and a replay must fit in it."""
        playbook = self.plan and self.plan.playbook
        loops = not playbook or any(isinstance(step, ForEach | Use) for step in walk(playbook.steps))
        return timedelta(seconds=20 if loops or self.max_steps > 100 else 4)

    def same_job(self, other: "RunRequest") -> bool:
        """Whether one key may stand for both. How the job is done (model, limits) does not count."""
        planned = self.plan is not None and other.plan is not None
        return self._identity(planned) == other._identity(planned)

    def fingerprints(self) -> list[str]:
        """Digests of the job's input: one without its plan, and one with it if there is a plan."""
        ways = (False, True) if self.plan else (False,)
        return [digest(json.dumps(self._identity(planned), sort_keys=True)) for planned in ways]

    def _identity(self, planned: bool) -> object:
        if not (planned and self.plan):
            return self.directive, self.playbook, self.params, self.site, self.start_url
        if self.plan.playbook:
            return self.plan.site.url, self.plan.playbook.name, self.plan.params
        return self.plan.site.url, self.directive, self.start_url, self.params


class Job(Model):
    """What is fixed when a run starts."""

    run_id: str
    request: RunRequest
    scope: Scope
    """The widest scope. With no playbook and none from the caller, the plan narrows it."""
    started_at: datetime
    task_queue: str
    first_marker: int = 0
    """Markers below this belong to an earlier use of the key, which released nothing."""
    execution: str | None = None
    """Temporal's run id of the execution that began the job."""

    @property
    def plan(self) -> Plan:
        assert self.request.plan is not None
        return self.request.plan


class Record(Model):
    """What the store keeps of a run, at `runs/ID/record.json`."""

    format: int = RECORD_FORMAT
    job: Job
    result: Result
    state: RunState | None = None
    """Kept while the run may still go on."""
    events: list[Event] = []
    """Those of the state, once that is dropped."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        return from_format_1(fields) if isinstance(fields, dict) and fields.get("format") == 1 else fields

    @property
    def timeline(self) -> list[Event]:
        return self.state.events if self.state else self.events

    @property
    def may_have_written(self) -> bool:
        """Whether the run has released a write, or still may."""
        return not self.result.ended or any(write.state != "blocked" for write in self.result.writes)

    @property
    def frees_its_key(self) -> bool:
        """Whether the same key may start a new run: this one did not succeed, and released no write."""
        result = self.result
        wrote = any(write.state != "blocked" for write in result.writes)
        return result.status in ("failed", "stopped", "previewed") and not wrote

    @property
    def frees_its_row(self) -> bool:
        """Whether a batch may run this row anew, even with its params spelled differently."""
        return self.frees_its_key or (self.result.ended and self.job.request.dry_run)
