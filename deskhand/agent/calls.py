"""What a model can ask for, and what it is told back. Running workflows hold these: add, never rename."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model
from deskhand.playbooks.steps import Action, Target

Item = dict[str, JsonValue]
"""A part of a conversation in `vision` mode, shaped as in OpenAI's Responses API."""


class Capabilities(Model):
    """What the job allows, and so which tools and controls the model is offered."""

    write: bool
    sign_in: bool = False
    """The site has no login steps, and the job has secrets."""
    playbooks: bool = False
    point: bool = False
    """It replaces a `read` step, so it must point at the value on the page."""


class Perform(Model):
    """A playbook's action. Its texts are literal, but for `${secret.NAME}` in a fill."""

    kind: Literal["perform"] = "perform"
    action: Action
    at: tuple[int, int] | None = None
    """A point of the screenshot. The element there is the target."""


class SignInCall(Model):
    """A click that sends a login form, which is not a write."""

    kind: Literal["sign_in"] = "sign_in"
    target: Target
    at: tuple[int, int] | None = None


class LookCall(Model):
    """The whole map, with no action."""

    kind: Literal["look"] = "look"


class ScreenshotCall(Model):
    kind: Literal["screenshot"] = "screenshot"


class Find(Model):
    kind: Literal["find"] = "find"
    text: str


class Extract(Model):
    kind: Literal["extract"] = "extract"
    ref: str | None = None
    part: int = Field(default=1, ge=1)


class Back(Model):
    kind: Literal["back"] = "back"


class UseTab(Model):
    kind: Literal["switch_tab", "close_tab"]
    number: int = Field(ge=1)


class Gesture(Model):
    """Input by the coordinates of a screenshot."""

    kind: Literal["gesture"] = "gesture"
    action: dict[str, JsonValue]


class Evaluate(Model):
    kind: Literal["evaluate"] = "evaluate"
    source: str
    args: tuple[JsonValue, ...] = ()
    confirm: bool = False


class Get(Model):
    kind: Literal["get_html", "get_text", "get_title", "get_state"]
    of: Target | None = None


class Refresh(Model):
    kind: Literal["refresh"] = "refresh"


class RunCell(Model):
    kind: Literal["cell"] = "cell"
    source: str
    variables: dict[str, str] = {}


class CallFunction(Model):
    """One of the caller's own."""

    kind: Literal["function"] = "function"
    name: str
    args: tuple[JsonValue, ...] = ()
    named: dict[str, JsonValue] = {}


class DoneCall(Model):
    kind: Literal["done"] = "done"
    success: bool
    summary: str
    data: dict[str, JsonValue] = {}


class RunPlaybook(Model):
    kind: Literal["run_playbook"] = "run_playbook"
    name: str
    params: dict[str, JsonValue] = {}


class Mistake(Model):
    """An answer that cannot be carried out, and what the model is told about it."""

    kind: Literal["mistake"] = "mistake"
    why: str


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
ModelRequest = Annotated[_Move | DoneCall | RunPlaybook | CallFunction | Mistake, Field(discriminator="kind")]


class Call(Model):
    id: str | None
    """The tool call that it belongs to. The actions of a sequence share one, and bare text has none."""
    wish: ModelRequest
    item: Item | None = None
    """The call as the caller's callbacks know it."""


class ToolResult(Model):
    """What the model is told about one call, or with no `call_id` about the run."""

    call_id: str | None = None
    text: str = ""
    content: str = ""
    """What was read from the page. It outlasts the page."""
    page: str = ""
    """The map, or what changed in it."""
    whole: bool = False
    """`page` is the whole map, so all earlier ones can go."""
    image: str | None = None
    """The name of a file of the run."""
