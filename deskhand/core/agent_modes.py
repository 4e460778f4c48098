"""The agent's three modes, and the options that `CodeAgent` and `ComputerAgent` send with a run."""

from operator import not_
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from deskhand.core.base_model import Model

AgentMode = Literal["dom", "code", "vision"]
Upload = Annotated[str, Field(pattern=r"^uploads/[0-9a-f]{64}$")]
Viewport = tuple[Annotated[int, Field(ge=320, le=3840)], Annotated[int, Field(ge=240, le=2160)]]


class Function(Model):
    """A Python function of the caller's that the model may call, as it is described to the model."""

    name: str
    signature: str
    about: str = ""
    parameters: dict[str, JsonValue] = {}
    """The JSON Schema of the function's arguments."""
    plain: bool = False
    """True if the function is not async, so a code cell need not await it."""


class Caller(Model):
    """The program that started the run, which serves its own code as activities on `queue`."""

    queue: str
    functions: Annotated[tuple[Function, ...], Field(max_length=100)] = ()
    takes_turns: bool = False
    """True if the agent's model is called in the caller's process."""
    extracts: bool = False
    """True if the model that reads pages for `extract` is called in the caller's process."""
    hooks: bool = False
    """True if the caller is asked before each action and notified after it."""


class ModeOptions(Model):
    """Options of the agent's loop that only `CodeAgent` and `ComputerAgent` set."""

    model_config = ConfigDict(extra="forbid")

    viewport: Viewport | None = None
    max_failures: int | None = Field(default=None, ge=1, le=500)
    """How many errors in a row end the run."""
    max_retries: int | None = Field(default=None, ge=0, le=20)
    """How often a model call is retried after a temporary failure."""
    prompt_caching: bool = True
    secret_origins: dict[str, tuple[str, ...]] = {}
    """For each secret's name, the only origins where that secret may be typed."""
    caller: Caller | None = None

    use_vision: bool = False
    """In `code` mode, whether a screenshot is sent with each page map."""
    max_validations: int = Field(default=0, ge=0, le=20)
    extraction_model: str | None = None
    demo: bool = False
    folder: dict[str, Upload] = {}
    """The files that the run's folder starts with: each file's name, and its key in the store."""

    screenshot_delay: float = Field(default=0.5, ge=0, le=30)
    images: int | None = Field(default=2, ge=1)
    """In `vision` mode, how many of the latest screenshots pruning leaves. None for one of each turn."""
    marks: bool = Field(default=False, exclude_if=not_)
    """In `vision` mode, whether the page's controls are numbered on each screenshot."""
    chat: bool = False
    """In `vision` mode, whether a reply with no tool call ends the run."""
    opening: Upload | None = None
    """The store key of the conversation that came before the directive."""
