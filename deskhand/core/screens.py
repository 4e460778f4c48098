"""What passes between a browser and the people who watch or work it. None of it is ever stored."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from deskhand.core.base_model import Model

LONGEST_LOOK_SECONDS = 10
"""How long a request for a new picture waits for the page to change."""
Pixels = Annotated[float, Field(ge=-100_000, le=100_000)]


class ScreenAddress(Model):
    """Where the API reaches a browser: the port of the process that has it, and its name there."""

    host: str
    port: int
    name: str = ""


class Prompt(Model):
    """A dialog or a list that the browser itself has opened, which no picture shows."""

    kind: Literal["alert", "confirm", "prompt", "beforeunload", "list"]
    message: str = ""
    text: str = ""
    """What a `prompt` dialog's field holds at first."""
    options: tuple[str, ...] = ()


class Picture(Model):
    """A browser's current tab, with secrets painted over."""

    tag: str
    """Changes whenever anything else here does. Send it as `after` to wait for the next picture."""
    jpeg: str | None = None
    """In base64, with one pixel for each CSS pixel. None until the page has been captured."""
    url: str = ""
    held_by: str | None = None
    """The name of the key whose input the browser takes now, if any."""
    is_free: bool = False
    """The browser takes input from the first person who gives any."""
    prompt: Prompt | None = None
    notices: tuple[str, ...] = ()
    """What became of the person's latest requests that did not go through."""


class _Input(Model):
    model_config = ConfigDict(extra="forbid")


class Pointer(_Input):
    type: Literal["move", "down", "up"]
    x: Pixels
    y: Pixels
    button: Literal["left", "right"] = "left"
    clicks: int = Field(default=1, ge=1, le=3)


class Wheel(_Input):
    type: Literal["wheel"]
    x: Pixels
    y: Pixels
    right: Pixels = 0
    down: Pixels = 0


class Key(_Input):
    type: Literal["key"]
    key: str = Field(min_length=1, max_length=20, repr=False)
    """As `KeyboardEvent.key` names it."""
    modifiers: tuple[Literal["Alt", "ControlOrMeta", "Shift"], ...] = Field(default=(), max_length=3)


class Text(_Input):
    type: Literal["text"]
    text: str = Field(max_length=20_000, repr=False)


class PromptReply(_Input):
    """Closes the open prompt. With neither `text` nor `option`, it is cancelled."""

    type: Literal["reply"]
    text: str | None = Field(default=None, max_length=20_000, repr=False)
    option: int | None = Field(default=None, ge=0)


class Command(_Input):
    type: Literal["back", "hand_back"]


Input = Annotated[Pointer | Wheel | Key | Text | PromptReply | Command, Field(discriminator="type")]
