"""What the Agent workflow and its activities say to each other. Add, never rename."""

from pydantic import JsonValue

from deskhand.activities.messages import Seat
from deskhand.agent.calls import Call, May, Move, Told
from deskhand.guardrails.blinders import Blinders
from deskhand.jobs import Thinking
from deskhand.model import Model
from deskhand.results import Usage


class TurnCall(Model):
    run_id: str
    number: int
    model: str
    job: str
    may: May
    history: str
    """JSON that only the turn reads. It is empty at first."""
    told: tuple[Told, ...]
    """What has happened since the last turn."""
    thinking: Thinking | None = None
    priced: bool = False
    """A model with no known price is refused."""
    reviewing: bool = False
    """The model is the validator, and judges the last answer in `history`."""


class Turn(Model):
    history: str
    calls: tuple[Call, ...]
    usage: Usage
    refusal: str | None = None
    """Why a validator said no."""


class OutputCall(Model):
    output_schema: dict[str, JsonValue]
    data: dict[str, JsonValue]


class MoveCall(Model):
    seat: Seat
    move: Move
    may: May
    blinders: Blinders = Blinders()
    pointing: bool = False
    """Texts get references too, so that the model can point at a value."""
    sealed: dict[str, str] = {}
    files: dict[str, str] = {}


class Outcome(Model):
    """The `value` of an agent action's report."""

    action: str
    """In words: `click button "Save"`."""
    told: Told
    surprise: bool = False
    """The page is not the one that the model's next action was meant for."""
    state: str = ""
    """Equal where the page looks the same."""
    value: str | bool | None = None
    """What a `read` gave."""
