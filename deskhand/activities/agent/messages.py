"""What the Agent workflow and its activities say to each other. Add, never rename."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from deskhand.activities.messages import Seat
from deskhand.agent.calls import (
    Call,
    CallFunction,
    Capabilities,
    DoneCall,
    Item,
    Move,
    RunPlaybook,
    ToolResult,
)
from deskhand.core.agent_modes import AgentMode, ModeOptions
from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.results import Usage
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.runs.jobs import Thinking
from deskhand.runs.reports import StepReport


class Extraction(Model):
    """A question about a page, for a model that is told nothing else."""

    query: str
    page: str
    """Where in the store its text is."""


class TurnCall(Model):
    run_id: str
    number: int
    model: str
    job: str
    may: Capabilities
    history: str
    """JSON that only the turn reads. It is empty at first."""
    told: tuple[ToolResult, ...]
    """What has happened since the last turn."""
    thinking: Thinking | None = None
    priced: bool = False
    """A model with no known price is refused."""
    reviewing: bool = False
    """The model is the validator, and judges the last answer in `history`."""
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()
    claim: DoneCall | None = None
    """The model judges whether the job is done, as this says."""
    extraction: Extraction | None = None
    aside: int = 0
    """Numbers the judgements and extractions, of which a turn can have many."""


class Turn(Model):
    history: str
    calls: tuple[Call, ...]
    usage: Usage
    refusal: str | None = None
    """Why a validator said no."""
    said: str = ""
    items: tuple[Item, ...] = ()


class OutputCall(Model):
    output_schema: dict[str, JsonValue]
    data: dict[str, JsonValue]


class MoveCall(Model):
    seat: Seat
    move: Move
    may: Capabilities
    blinders: AgentRestrictions = AgentRestrictions()
    pointing: bool = False
    """Texts get references too, so that the model can point at a value."""
    sealed: dict[str, str] = {}
    files: dict[str, str] = {}
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()
    step: str = ""
    """A cell's actions are numbered after this."""
    namespace: str | None = None
    """Where in the store a cell's variables are."""
    urls: tuple[str, ...] = ()
    """Those that a cell may visit again for free."""
    page_lost: bool = False
    """The browser is not the one that the move was meant for."""
    checked: bool = False
    """The agent stands in for a playbook, which reads the page afterwards."""


class CellEnd(Model):
    output: str = ""
    error: str | None = None
    namespace: str | None = None
    wish: DoneCall | RunPlaybook | None = None
    read: dict[str, JsonValue] = {}
    urls: tuple[str, ...] = ()
    files: dict[str, str] = {}
    """The names in the store of all that the cells so far have written, by path."""
    fatal: Error | None = None
    """It ends the run."""


class ActionOutcome(Model):
    """The `value` of an agent action's report."""

    action: str
    """In words: `click button "Save"`."""
    told: ToolResult
    surprise: bool = False
    """The page is not the one that the model's next action was meant for."""
    state: str = ""
    """Equal where the page looks the same."""
    value: str | bool | None = None
    """What a `read` gave."""
    cell: CellEnd | None = None
    sight: str = ""
    """What a screenshot cannot say, such as the page's address."""


@dataclass(frozen=True)
class CellActionResult:
    """An action as a cell sees it. It never leaves the worker."""

    report: StepReport
    outcome: ActionOutcome | None = None
    """None where the browser was gone."""
    events: Sequence[str] = ()
    """Its writes, downloads and dialogs, in words."""
    result: JsonValue = None


class CellRequest(Model):
    """From a running cell to Agent, which alone can start an activity."""

    attempt: str
    wanted: CallFunction | Extraction


class CallResult(Model):
    value: JsonValue = None
    error: str | None = None


class HookCall(Model):
    """For the caller's callbacks: before a call, or with `told` after it."""

    call: Call
    may: Capabilities
    told: ToolResult | None = None


class Note(Model):
    """One event of a run, which the program that started it reads from the store."""

    run_id: str
    number: int
    kind: Literal["turn", "call", "told"]
    turn: Turn | None = None
    call: Call | None = None
    told: ToolResult | None = None
    cell: CellEnd | None = None
