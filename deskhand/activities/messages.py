"""What workflows and activities say to each other. Running workflows hold these: add, never rename."""

from pydantic import JsonValue

from deskhand.agent.calls import RunPlaybook, ToolResult
from deskhand.core.agent_modes import AgentMode, ModeOptions
from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.results import ActionResult, Result, Usage, WriteResult
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.intent.scope import Scope
from deskhand.guardrails.writes.authority import Authority
from deskhand.guardrails.writes.types import Route
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Action
from deskhand.runs.healing.repairs import ControlSearch
from deskhand.runs.jobs import Record, RunRequest, Thinking
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.recordings import RecordingOptions


class Beginning(Model):
    searchable: bool = False
    """The service has Deskhand's search attributes."""
    record: Record | None = None
    format: int = 1
    """That of the release which ran the activity. A replay that finds an older one cannot go on."""
    result: Result | None = None
    """Set instead where the key has a result already."""


class BeginCall(Model):
    run_id: str
    request: RunRequest
    task_queue: str


class LockCall(Model):
    run_id: str
    name: str


class LeaseCall(Model):
    id: str
    run_id: str
    site: Site
    secrets: tuple[str, ...]
    sealed: dict[str, str]
    guardrails: Guardrails = Guardrails()
    again: bool = False
    """The run has had a browser before."""


class LeaseGrant(Model):
    lease: str
    queue: str
    signed_in: bool
    home: str | None = None
    """Where the site put the browser after signing in."""


class Seat(Model):
    """Where an action goes, and the attempt under which its writes are accepted."""

    queue: str
    lease: str
    attempt: str
    label: str
    """Names a screenshot: `step-7-attempt-12`."""
    step: str = ""
    action: str = ""
    """In words, with no secret: `click Save`."""
    take: RecordingOptions | None = None
    authority: Authority | None = None
    """What may be written in this attempt."""

    @property
    def summary(self) -> str:
        return f"{self.step}. {self.action}" if self.step else self.action


class StepCall(Model):
    seat: Seat
    step: Action
    values: dict[str, JsonValue] = {}
    sealed: dict[str, str] = {}
    files: dict[str, str] = {}
    mode: Mode = "job"
    spent: tuple[Route, ...] = ()
    """Where the run has written. A page may keep such a write and send it again once signed in."""
    close_page: bool = False
    """First close what is showing, with the gate shut."""
    reload: bool = False
    drain: bool = False
    """First let the page send what the last input set off."""
    patient: bool = True
    picture: bool = False
    """Take a screenshot, though nothing failed."""
    aside: bool = False
    """In a scratch tab, which lasts until a step comes that is not aside."""
    as_loaded: bool = False
    """An `open` need not load the page that the site itself has just led to."""
    last: bool = False
    """Where the step leaves nothing to drain, the lease ends with it."""
    seek: ControlSearch | None = None
    """Look for a lost control, in place of the step."""


class Handoff(Model):
    done: tuple[str, ...]
    failure: str
    writes: tuple[WriteResult, ...]
    todo: tuple[str, ...]
    check: str | None
    """What the playbook will look for afterwards."""
    wanted: tuple[str, ...]
    """The names that the replaced `read` steps store. The agent gives them in `data`."""


class Resume(Model):
    """Where an agent had got to when it asked for a playbook."""

    history: str = ""
    told: tuple[ToolResult, ...] = ()
    turns: int = 0
    actions: int = 0
    refusals: int = 0
    urls: tuple[str, ...] = ()
    namespace: str | None = None
    """Where in the store the variables of its cells are."""
    data: dict[str, JsonValue] = {}


class AgentTask(Model):
    run_id: str
    goal: str
    site: Site
    model: str
    scope: Scope
    max_steps: int
    secrets: tuple[str, ...]
    seat: Seat
    step: str
    """Its actions are numbered after this: `agent.1`, or `7.agent.1` in a handoff."""
    handoff: Handoff | None = None
    blinders: AgentRestrictions = AgentRestrictions()
    sealed: dict[str, str] = {}
    """The answers to secret `ask` steps."""
    files: dict[str, str] = {}
    """The caller's files to upload, as in the request."""
    instructions: str | None = None
    thinking: Thinking | None = None
    validator: str | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    spent: Usage = Usage()
    """By the run's earlier agents."""
    output_schema: dict[str, JsonValue] | None = None
    playbooks: tuple[Playbook, ...] = ()
    """Those that it may run, without their steps."""
    written: tuple[str, ...] = ()
    """The subjects of the playbook calls that have written."""
    resume: Resume = Resume()
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()


class AgentNews(Model):
    """From Agent to Run, after each turn and each action."""

    usage: Usage = Usage()
    action: ActionResult | None = None
    report: StepReport | None = None
    answered: bool = False
    """The model has just given a turn's answer."""
    waits_after: str | None = None
    """The attempt that Agent cannot go on with. It waits for a new seat."""
    read: dict[str, JsonValue] = {}


class NewSeat(Model):
    """From Run to Agent."""

    seat: Seat
    note: str
    """For the model: what happened to its page."""


class AgentEnd(Model):
    success: bool
    summary: str
    data: dict[str, JsonValue] = {}
    error: Error | None = None
    """Set where the loop ended by itself: a limit, or a model that cannot be reached."""
    playbook: RunPlaybook | None = None
    """Set, with `call_id` and `resume`, where the agent is not done, and wants Run to follow this."""
    call_id: str | None = None
    resume: Resume | None = None
    news: tuple[AgentNews, ...] = ()
    """What Run has not been told yet."""
