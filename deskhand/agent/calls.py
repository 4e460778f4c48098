"""What a model can ask for, and what it is told back. Running workflows hold these: add, never rename."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from deskhand.model import Model
from deskhand.playbooks.steps import Action, Target


class May(Model):
    """What the job allows, and so which tools and controls the model is offered."""

    write: bool
    sign_in: bool = False
    """The site has no login steps, and the job has secrets."""
    playbooks: bool = False


class Perform(Model):
    """A playbook's action. Its texts are literal, but for `${secret.NAME}` in a fill."""

    kind: Literal["perform"] = "perform"
    action: Action


class SignIn(Model):
    """A click that sends a login form, which is not a write."""

    kind: Literal["sign_in"] = "sign_in"
    target: Target


class Look(Model):
    """The whole map, with no action."""

    kind: Literal["look"] = "look"


class Screenshot(Model):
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


class Done(Model):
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


_Move = Perform | SignIn | Look | Screenshot | Find | Extract | Back | UseTab
Move = Annotated[_Move, Field(discriminator="kind")]
Wish = Annotated[_Move | Done | RunPlaybook | Mistake, Field(discriminator="kind")]


class Call(Model):
    id: str | None
    """The tool call that it belongs to. The actions of a sequence share one, and bare text has none."""
    wish: Wish


class Told(Model):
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
