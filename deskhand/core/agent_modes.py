"""The agent's modes, and the options that the Python classes give them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from deskhand.core.base_model import Model

AgentMode = Literal["dom", "code", "vision"]
Upload = Annotated[str, Field(pattern=r"^uploads/[0-9a-f]{64}$")]
Viewport = tuple[Annotated[int, Field(ge=320, le=3840)], Annotated[int, Field(ge=240, le=2160)]]


class Function(Model):
    """One of the caller's own functions, as a model is told about it."""

    name: str
    signature: str
    about: str = ""
    parameters: dict[str, JsonValue] = {}
    """A JSON Schema."""
    plain: bool = False
    """It is not async, so a cell need not await it."""


class Caller(Model):
    """The program that started the run. It serves its own code as activities."""

    queue: str
    functions: Annotated[tuple[Function, ...], Field(max_length=100)] = ()
    takes_turns: bool = False
    """The model is called there."""
    extracts: bool = False
    """So is the model that reads pages for `extract`."""
    hooks: bool = False
    """It is asked before each action, and told after it."""


class ModeOptions(Model):
    model_config = ConfigDict(extra="forbid")

    viewport: Viewport | None = None
    max_failures: int | None = Field(default=None, ge=1, le=500)
    """Errors in a row."""
    max_retries: int | None = Field(default=None, ge=0, le=20)
    """Of a model call that failed in a way that may pass."""
    prompt_caching: bool = True
    secret_origins: dict[str, tuple[str, ...]] = {}
    """The only origins where a secret may be typed, by its name."""
    caller: Caller | None = None

    use_vision: bool = False
    """In `code` mode, a screenshot goes with each map."""
    max_validations: int = Field(default=0, ge=0, le=20)
    extraction_model: str | None = None
    demo: bool = False
    folder: dict[str, Upload] = {}
    """Where in the store the files are that the run's folder starts with, by name."""

    screenshot_delay: float = Field(default=0.5, ge=0, le=30)
    images: int | None = Field(default=2, ge=1)
    """In `vision` mode, how many of the latest screenshots the model is sent. None for all that are kept."""
    chat: bool = False
    """In `vision` mode, an answer with no call ends the run."""
    opening: Upload | None = None
    """Where in the store the conversation before the directive is."""
