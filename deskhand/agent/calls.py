"""The types of the agent's tool calls and of their results.

Workflow histories and the store hold these values, so a field may be added but never renamed.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model
from deskhand.core.job_plans import Proof
from deskhand.playbooks.steps import Action, Target

Item = dict[str, JsonValue]
"""One item of a conversation in `vision` mode, shaped as in OpenAI's Responses API."""


class Capabilities(Model):
    """What the job allows, and so which tools and controls the model is offered."""

    write: bool
    sign_in: bool = False
    """The site has no login steps, and the job has secrets."""
    playbooks: bool = False
    point: bool = False
    """The agent replaces a `read` step, so it must point at the value on the page."""
    declare: bool = False
    """The job's writes are bound to a plan, so the agent may state a proof, name a record or ask a person."""
    ask_code: bool = False
    """The agent may ask a person for a one-time code."""
    ask_read: bool = False
    """The job only reads, and a person can be asked to let a blocked request pass as a read."""


class Perform(Model):
    """Performs a playbook action. Its texts are literal, except for `${secret.NAME}` in a fill."""

    kind: Literal["perform"] = "perform"
    action: Action
    at: tuple[int, int] | None = None
    """A point of the screenshot. The element there is the target."""
    table: Target = ()
    """For `read_table`, the table to read."""
    new_tab: bool = False
    """For `open`, whether a new tab is opened for it."""


class SignInCall(Model):
    """Clicks the button that submits a login form. The request does not count as a write."""

    kind: Literal["sign_in"] = "sign_in"
    target: Target
    at: tuple[int, int] | None = None


class LookCall(Model):
    """Returns the whole page map, with no action."""

    kind: Literal["look"] = "look"


class ScreenshotCall(Model):
    kind: Literal["screenshot"] = "screenshot"


class Find(Model):
    """Searches the page for a text, including the parts that the page map leaves out."""

    kind: Literal["find"] = "find"
    text: str


class Extract(Model):
    """Returns the full text of a table, a list or the page, one numbered part at a time."""

    kind: Literal["extract"] = "extract"
    ref: str | None = None
    part: int = Field(default=1, ge=1)


class Back(Model):
    kind: Literal["back"] = "back"


class UseTab(Model):
    kind: Literal["switch_tab", "close_tab"]
    number: int = Field(ge=1)


class Gesture(Model):
    """Mouse or keyboard input, by the coordinates of a screenshot."""

    kind: Literal["gesture"] = "gesture"
    action: dict[str, JsonValue]


class Evaluate(Model):
    """Runs the model's JavaScript on the page."""

    kind: Literal["evaluate"] = "evaluate"
    source: str
    args: tuple[JsonValue, ...] = ()
    confirm: bool = False


class Get(Model):
    """Returns the HTML, text, title or state of the page, or of the element `of`."""

    kind: Literal["get_html", "get_text", "get_title", "get_state"]
    of: Target | None = None


class Refresh(Model):
    kind: Literal["refresh"] = "refresh"


class RunCell(Model):
    """Runs a cell of Python in the sandbox."""

    kind: Literal["cell"] = "cell"
    source: str
    variables: dict[str, str] = {}


class CallFunction(Model):
    """Calls a function that the SDK's caller gave to the agent."""

    kind: Literal["function"] = "function"
    name: str
    args: tuple[JsonValue, ...] = ()
    named: dict[str, JsonValue] = {}


class DoneCall(Model):
    """Ends the job, with the model's claim of success or failure."""

    kind: Literal["done"] = "done"
    success: bool
    summary: str
    data: dict[str, JsonValue] = {}


class RunPlaybook(Model):
    kind: Literal["run_playbook"] = "run_playbook"
    name: str
    params: dict[str, JsonValue] = {}


class Declaration(Model):
    """What the model states before a write, or asks of a person. Run takes or refuses it."""

    kind: Literal["declaration"] = "declaration"
    proof: Proof | None = None
    record: str | None = Field(default=None, min_length=1, max_length=200)
    """The record that the directive only describes."""
    ask_person: bool = False
    ask_code: str | None = Field(default=None, min_length=1, max_length=300)
    """Which one-time code a person is to give."""
    allow_read: str | None = Field(default=None, min_length=1, max_length=2000)
    """The address of a blocked request, which a person is to allow as a read."""


class Mistake(Model):
    """A call that cannot be carried out, with the explanation for the model."""

    kind: Literal["mistake"] = "mistake"
    why: str


CellEnding = DoneCall | RunPlaybook | Declaration
"""A call that ends a cell, since only the workflow can carry it out."""
_Move = (
    Perform
    | SignInCall
    | LookCall
    | ScreenshotCall
    | Find
    | Extract
    | Back
    | UseTab
    | Gesture
    | Evaluate
    | Get
    | Refresh
    | RunCell
)
Move = Annotated[_Move, Field(discriminator="kind")]
"""A call that a worker carries out with the run's browser."""
ModelRequest = Annotated[
    _Move | DoneCall | RunPlaybook | Declaration | CallFunction | Mistake, Field(discriminator="kind")
]
"""Anything that the model can ask for."""


class Call(Model):
    """One thing that the model asked for in its answer."""

    id: str | None
    """The provider's id of the tool call. The actions of a sequence share one, and plain text has none."""
    wish: ModelRequest
    """What the model asked for."""
    item: Item | None = None
    """The call in the form that the caller's callbacks receive."""


class ToolResult(Model):
    """The result of one call, for the model. With no `call_id`, it is a message about the run."""

    call_id: str | None = None
    text: str = ""
    content: str = ""
    """Text that was read from the page. It stays in the transcript after the page has changed."""
    page: str = ""
    """The page map, or the lines of it that changed."""
    whole: bool = False
    """`page` is a whole page map, so all earlier maps can be dropped."""
    image: str | None = None
    """The name of the screenshot among the run's files."""
    marks: tuple[tuple[int, int], ...] = ()
    """Where to click each control that is numbered on the screenshot, from number 1."""
