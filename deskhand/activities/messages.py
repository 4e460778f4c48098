"""The messages between the Run workflow, its activities and the Agent workflow.

Running workflows hold these messages, so add fields with defaults and never rename one.
"""

from pydantic import JsonValue

from deskhand.agent.calls import Declaration, RunPlaybook, ToolResult
from deskhand.core.agent_modes import AgentMode, ModeOptions
from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.job_plans import Scope
from deskhand.core.results import ActionResult, Result, Usage, WriteResult
from deskhand.core.screens import ScreenAddress
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.writes.binding import Binding
from deskhand.guardrails.writes.rulings import Authority
from deskhand.guardrails.writes.types import Route
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Action, ReadTable
from deskhand.runs.healing.repairs import ControlSearch
from deskhand.runs.jobs import Record, RunRequest, Thinking
from deskhand.runs.notifications import Notice
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.recordings import RecordingOptions


class Beginning(Model):
    """The result of the `begin` activity: the record to work from, or a finished result."""

    searchable: bool = False
    """The Temporal namespace has Deskhand's search attributes."""
    record: Record | None = None
    format: int = 1
    """The record format of the release that ran the activity. A replay stops if it finds an older one."""
    result: Result | None = None
    """Set in place of `record` if the run's key already has a result."""
    notices: tuple[Notice, ...] = ()
    """The messages to send about `result`, if that is a scheduled run's failure to begin."""


class BeginCall(Model):
    run_id: str
    execution: str
    """Temporal's run id."""
    parent: str | None = None
    """The id of the workflow that started this one."""
    request: RunRequest
    task_queue: str


class LockCall(Model):
    run_id: str
    name: str


class LeaseCall(Model):
    """A run's request for a browser."""

    id: str
    run_id: str
    site: Site
    secrets: tuple[str, ...]
    sealed: dict[str, str]
    guardrails: Guardrails = Guardrails()
    again: bool = False
    """The run has had a browser before."""
    waits_for_site: bool = False
    """If the site is known to be down, the run waits for its turn to try it."""
    worker_wait_seconds: float = 0
    asks_to_sign_in: bool = False
    """A person can be asked to sign in, if the site has no login steps."""


class LeaseGrant(Model):
    """The worker's signal that a lease has a browser. `queue` is that worker's private task queue."""

    lease: str
    queue: str
    signed_in: bool
    home: str | None = None
    """The page that the site showed after the sign-in."""
    outage: str | None = None
    """Set if the site is known to be down, and this run is the one to try it: how it has failed."""
    activity: str = ""
    """The id of the lease's activity. The id of an activity that keeps the lease begins with it."""
    screen: ScreenAddress | None = None
    """Where the API gets pictures of the browser."""


class Attempt(Model):
    """One attempt at a step, or one stretch of the agent's work: where it runs and what it may write."""

    queue: str
    """The private task queue of the worker that holds the lease."""
    lease: str
    id: str
    """The lease's id and the attempt's number. Markers and fences name the attempt by this."""
    label: str
    """The name for the attempt's screenshot, such as `step-7-12`."""
    step: str = ""
    action: str = ""
    """The action in words, with no secret, such as `click Save`."""
    recording: RecordingOptions | None = None
    authority: Authority | None = None
    """What the attempt may write. None if it may write nothing."""
    reads: tuple[RequestPattern, ...] = ()
    """The requests that a person has allowed as reads for this run."""

    @property
    def binding(self) -> Binding | None:
        return self.authority.current.permit.binding if self.authority else None

    @property
    def summary(self) -> str:
        return f"{self.step}. {self.action}" if self.step else self.action


class PagePreparation(Model):
    """What the worker does to the page before it performs a step."""

    close_page: bool = False
    """Close the current page first, with the gate shut."""
    scratch_tab: bool = False
    """Use a scratch tab, which stays open until a step comes that does not ask for it."""
    reload: bool = False
    """An `open` must load its page, even if the browser already shows that address."""
    as_loaded: bool = False
    """An `open` need not load the page that the site itself has just navigated to."""
    drain: bool = False
    """Let the page send the requests that the last input set off, such as a debounced save."""
    written_routes: tuple[Route, ...] = ()
    """The routes that the run has written to. A page may resend such a write after a new sign-in."""
    by_agent: AgentRestrictions | None = None
    """Set if a model wrote the step. These restrictions then apply to it."""


class StepCompletion(Model):
    """What the worker does after it has performed a step."""

    screenshot: bool = False
    """Take a screenshot even if the step succeeded."""
    ends_lease: bool = False
    """End the lease with this step, provided that the step leaves nothing to drain."""
    holds_next_page: bool = False
    """If a script's write leads to another page, hold that page back and end the step."""


class StepCall(Model):
    """The argument of the activity that performs one step."""

    attempt: Attempt
    step: Action
    values: dict[str, JsonValue] = {}
    sealed: dict[str, str] = {}
    files: dict[str, str] = {}
    mode: Mode = "job"
    preparation: PagePreparation = PagePreparation()
    patient: bool = True
    """If false, the step's checks wait only for the page to load, and not for their whole timeout."""
    completion: StepCompletion = StepCompletion()
    seek: ControlSearch | None = None
    """If set, the worker searches for this lost control instead of performing the step."""
    person: str | None = None
    """If set, this person gets the mouse and keys until they hand back, and no step is performed."""


class Handoff(Model):
    """What the agent is told when it takes over a playbook's failed steps."""

    done: tuple[str, ...]
    failure: str
    writes: tuple[WriteResult, ...]
    todo: tuple[str, ...]
    check: str | None
    """What the playbook will check after the agent has finished."""
    wanted: tuple[str, ...]
    """The names that the replaced `read` steps store. The agent gives them in `data`."""
    table: ReadTable | None = None
    """The failed step, if it reads a table."""


class Resume(Model):
    """The state of an agent that paused to have a playbook run, from which the next agent continues."""

    history: str = ""
    results: tuple[ToolResult, ...] = ()
    turns: int = 0
    actions: int = 0
    refusals: int = 0
    urls: tuple[str, ...] = ()
    namespace: str | None = None
    """The store key prefix of the variables that its cells left."""
    data: dict[str, JsonValue] = {}


class AgentTask(Model):
    """The input of the Agent workflow."""

    run_id: str
    goal: str
    site: Site
    model: str
    scope: Scope
    max_steps: int
    secrets: tuple[str, ...]
    attempt: Attempt
    step: str
    """The prefix of the agent's action numbers, as in `agent.1`, or `7.agent.1` in a handoff."""
    handoff: Handoff | None = None
    restrictions: AgentRestrictions = AgentRestrictions()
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
    """The usage of the run's earlier agents."""
    output_schema: dict[str, JsonValue] | None = None
    playbooks: tuple[Playbook, ...] = ()
    """The playbooks that the agent may run, without their steps."""
    writing: tuple[str, ...] = ()
    """The names of those that may write."""
    written: tuple[str, ...] = ()
    """The subjects of the playbook calls that have written."""
    waits_at_captcha: bool = False
    """The run can ask a person to solve one, and then gives the agent a new attempt."""
    resume: Resume = Resume()
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()


class AgentProgress(Model):
    """What Agent reports to Run after each turn and each action."""

    usage: Usage = Usage()
    action: ActionResult | None = None
    report: StepReport | None = None
    answered: bool = False
    """The model has just given a turn's answer."""
    waits_after: str | None = None
    """The id of an attempt that Agent cannot continue. Agent is waiting for a new one."""
    read: dict[str, JsonValue] = {}
    declared: Declaration | None = None
    """What the model has stated. Run answers it with the new attempt."""


class NewAttempt(Model):
    """Run's signal to Agent that it has a new attempt, after a lost browser or an approval."""

    attempt: Attempt
    note: str
    """Tells the model what happened to its page."""
    same_page: bool = False
    """The note answers a declaration, and the page is as the model left it."""
    refused: bool = False
    sealed: dict[str, str] = {}
    """The secret answers so far, if the agent has just asked for one."""


class AgentEnd(Model):
    """The result of the Agent workflow."""

    success: bool
    summary: str
    data: dict[str, JsonValue] = {}
    error: Error | None = None
    """Set if the loop was ended by a limit, a stop or an unreachable model."""
    playbook: RunPlaybook | None = None
    """Set, with `call_id` and `resume`, if the agent has paused so that Run runs this playbook."""
    call_id: str | None = None
    resume: Resume | None = None
    unreported: tuple[AgentProgress, ...] = ()
    """The progress that has not been signalled to Run yet."""
