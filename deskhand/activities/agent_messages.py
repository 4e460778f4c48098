"""What the Agent workflow and its activities say to each other. Add, never rename."""

from deskhand.activities.messages import Seat
from deskhand.agent.calls import Call, May, Move, Told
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


class Turn(Model):
    history: str
    calls: tuple[Call, ...]
    usage: Usage


class MoveCall(Model):
    seat: Seat
    move: Move
    may: May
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
