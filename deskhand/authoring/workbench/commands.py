"""The commands of a workbench session. A command's docstring is its help."""

from typing import Annotated, Literal

from pydantic import Field

from deskhand.core.base_model import Model

Numbers = Annotated[tuple[int, ...], Field(description="The requests' numbers. By default, the held one.")]


class DoStep(Model):
    """Do one step on the page, and add it to the playbook if it works."""

    command: Literal["step"] = "step"
    yaml: str = Field(description="A step as in a playbook, or on one line: fill: Note, with: ${reason}")


class Show(Model):
    """List all the controls and tables on the page, or those that have this text."""

    command: Literal["show"] = "show"
    text: str = ""


class PageText(Model):
    """Print the page's text. With all, long lists and tables are not cut short."""

    command: Literal["text"] = "text"
    all: bool = False


class Screenshot(Model):
    """Take a picture of the page, with secrets masked."""

    command: Literal["screenshot"] = "screenshot"


class SetParam(Model):
    """Declare a param, or change its value. Steps use it as ${name}."""

    command: Literal["param"] = "param"
    name: str
    value: str
    type: Literal["text", "number", "date", "boolean", "list", "file"] | None = None


class Send(Model):
    """Send the held write, and list it in may_write."""

    command: Literal["send"] = "send"
    again: bool = False


class Keep(Model):
    """List the held write in may_write, and do not send it."""

    command: Literal["keep"] = "keep"


class Drop(Model):
    """Do not send the held request. It is no part of the job."""

    command: Literal["drop"] = "drop"


class Reads(Model):
    """These requests change nothing: add their rules to requests.reads in site.yaml."""

    command: Literal["reads"] = "reads"
    numbers: Numbers = ()


class Noise(Model):
    """The page can do without these requests: add their rules to requests.noise in site.yaml."""

    command: Literal["noise"] = "noise"
    numbers: Numbers = ()


class Hold(Model):
    """These blocked requests are part of the job: hold them the next time that they come."""

    command: Literal["hold"] = "hold"
    numbers: tuple[int, ...]


class ListRequests(Model):
    """List the session's requests, with all their fields."""

    command: Literal["requests"] = "requests"


class Run(Model):
    """Do the playbook's next steps: all of them, or up to and including this one."""

    command: Literal["run"] = "run"
    to: int | None = Field(default=None, ge=1)


class Skip(Model):
    """Pass over the playbook's next step."""

    command: Literal["skip"] = "skip"


class Back(Model):
    """Go back one step, or to just after this one. 0 is the start. The steps stay in the playbook."""

    command: Literal["back"] = "back"
    to: int | None = Field(default=None, ge=0)


class Undo(Model):
    """Remove the step that was added last, and go back to before it."""

    command: Literal["undo"] = "undo"


class Delete(Model):
    """Remove steps from the playbook, such as 3 or done_when.2. The page stays as it is."""

    command: Literal["delete"] = "delete"
    steps: tuple[str, ...]


class DoneWhen(Model):
    """Do one step with writes blocked and add it to done_when. With no step, run done_when alone."""

    command: Literal["done_when"] = "done_when"
    yaml: str = Field(default="", description="A step, such as: open: /orders/${id}")


class SkipIfDone(Model):
    """Say whether a run ends as already_done, with no write, if done_when holds before the job."""

    command: Literal["skip_if_done"] = "skip_if_done"
    on: bool = True


class ListSteps(Model):
    """Print the playbook so far, with its steps numbered."""

    command: Literal["steps"] = "steps"


class Reload(Model):
    """Read site.yaml and the playbook's file again, and go back to the start."""

    command: Literal["reload"] = "reload"


class Save(Model):
    """Write the playbook, with its params, may_write and done_when."""

    command: Literal["save"] = "save"
    name: str = Field(default="", description="Such as close_issue. By default, the playbook's own.")
    directive: str = Field(default="", description="The job with this session's values: Close issue 5")
    replace: bool = Field(default=False, description="Overwrite another playbook that has this name.")


AnyCommand = (
    DoStep
    | Show
    | PageText
    | Screenshot
    | SetParam
    | Send
    | Keep
    | Drop
    | Reads
    | Noise
    | Hold
    | ListRequests
    | Run
    | Skip
    | Back
    | Undo
    | Delete
    | DoneWhen
    | SkipIfDone
    | ListSteps
    | Reload
    | Save
)
Command = Annotated[AnyCommand, Field(discriminator="command")]
BY_NAME: dict[str, type[AnyCommand]] = {
    kind.model_fields["command"].default: kind for kind in AnyCommand.__args__
}
FOR_A_PERSON = (Send, Reads)
"""The commands that let a request out, which only a person may give."""
