"""The arguments and results of the Agent workflow's activities.

Running workflows and the store hold these messages, so add fields with defaults and never rename one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from deskhand.activities.messages import Attempt
from deskhand.agent.calls import (
    Call,
    CallFunction,
    Capabilities,
    CellEnding,
    DoneCall,
    Item,
    Move,
    ToolResult,
)
from deskhand.core.agent_modes import AgentMode, ModeOptions
from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.job_plans import JobPlan
from deskhand.core.results import Usage
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.runs.jobs import Thinking
from deskhand.runs.reports import StepReport


class Extraction(Model):
    """A question about a page's text, for a model that is given no other context."""

    query: str
    page: str
    """The store key of the page's text."""


class TurnCall(Model):
    """The argument of one model call: a turn, a review, a check of `done`, or an extraction."""

    run_id: str
    number: int
    model: str
    job: str
    may: Capabilities
    history: str
    """The transcript as JSON, which only the activity parses. It is empty on the first turn."""
    results: tuple[ToolResult, ...]
    """The results of the actions since the last turn."""
    thinking: Thinking | None = None
    priced: bool = False
    """If true, a model with no known price is refused."""
    reviewing: bool = False
    """The model is the validator, and judges the last answer in `history`."""
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()
    planning: bool = False
    """The model reads `job` into a plan, and is shown no page."""
    claim: DoneCall | None = None
    """If set, the model judges whether this claim that the job is done is true."""
    extraction: Extraction | None = None
    side_call: int = 0
    """Numbers the checks of `done` and the extractions, since one turn can have several. 0 for a turn."""


class Turn(Model):
    """A model's answer: the calls that it asks for, and the transcript with that answer added."""

    history: str
    calls: tuple[Call, ...]
    usage: Usage
    refusal: str | None = None
    """The reason, if the model was reviewing and refused, or if its plan is invalid."""
    plan: JobPlan | None = None
    said: str = ""
    items: tuple[Item, ...] = ()


class OutputCall(Model):
    """Data to validate, and the JSON Schema that it must match."""

    output_schema: dict[str, JsonValue]
    data: dict[str, JsonValue]


class MoveCall(Model):
    """The argument of the `agent_action` activity: one browser move or one code cell."""

    attempt: Attempt
    move: Move
    may: Capabilities
    restrictions: AgentRestrictions = AgentRestrictions()
    pointing: bool = False
    """If true, texts get references in the page map too, so that the model can point at a value."""
    sealed: dict[str, str] = {}
    files: dict[str, str] = {}
    mode: AgentMode = "dom"
    options: ModeOptions = ModeOptions()
    step: str = ""
    """The prefix of the numbers of a cell's actions."""
    namespace: str | None = None
    """The store key prefix of the variables that earlier cells left."""
    urls: tuple[str, ...] = ()
    """The URLs already visited, which a cell may revisit without counting against `max_urls`."""
    page_lost: bool = False
    """The browser was replaced after the model chose this move."""
    checked: bool = False
    """The agent is working inside a playbook, which checks the page afterwards."""


class CellEnd(Model):
    """How a code cell ended, and what it left for the next."""

    output: str = ""
    error: str | None = None
    namespace: str | None = None
    wish: CellEnding | None = None
    """The call with which the cell ended, if any."""
    read: dict[str, JsonValue] = {}
    urls: tuple[str, ...] = ()
    files: dict[str, str] = {}
    """The stored name of each path that the cells have written so far."""
    fatal: Error | None = None
    """An error that ends the whole run."""


class ActionOutcome(Model):
    """The `value` of an agent action's report."""

    action: str
    """The action in words, such as `click button "Save"`."""
    result: ToolResult
    surprise: bool = False
    """The page changed in a way that the model's remaining calls in this turn did not expect."""
    state: str = ""
    """A digest of the page's appearance, for noticing an agent that makes no progress."""
    value: JsonValue = None
    """The value that a `read` returned, or the rows of a `read_table` that are to be stored."""
    blocked: str = ""
    """The page's requests that were not sent, in words."""
    cell: CellEnd | None = None
    screen_note: str = ""
    """Facts that a screenshot does not show, such as the page's URL."""


@dataclass(frozen=True)
class CellActionResult:
    """The result of one action, for the code cell that called it. It never leaves the worker."""

    report: StepReport
    outcome: ActionOutcome | None = None
    """None if the browser was gone."""
    events: Sequence[str] = ()
    """The action's writes, downloads and dialogs, in words."""
    result: JsonValue = None


class CellRequest(Model):
    """A running cell's request to the Agent workflow, since only a workflow can start an activity."""

    attempt: str
    wanted: CallFunction | Extraction


class CallResult(Model):
    """The return value or the error of an extraction or of one of the caller's functions."""

    value: JsonValue = None
    error: str | None = None


class HookCall(Model):
    """The argument of the caller's callbacks. `result` is None before the call and set after it."""

    call: Call
    may: Capabilities
    result: ToolResult | None = None


class Note(Model):
    """One event of a run, which the program that started it reads from the store."""

    run_id: str
    number: int
    kind: Literal["turn", "call", "told"]
    turn: Turn | None = None
    call: Call | None = None
    told: ToolResult | None = None
    url: str = ""
    """The address of the agent's page."""
    cell: CellEnd | None = None
