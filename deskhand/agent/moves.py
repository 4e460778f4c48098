"""What kind of thing each wish is, for the rules that treat them differently."""

from typing import Protocol

from deskhand.agent import calls as c
from deskhand.core.errors import Code, Error
from deskhand.core.results import ActionResult
from deskhand.playbooks.steps import Expect, Hover, Open, Read, ReadTable, Request, Scroll

SEAT_GONE = (Code.BROWSER_LOST, Code.SIGNED_OUT)


class _Reported(Protocol):
    @property
    def failure(self) -> Error | None: ...
    @property
    def duration_ms(self) -> int: ...


def verb_of(move: c.Move) -> str:
    if isinstance(move, c.Gesture):
        return str(move.action.get("type"))[:40]
    return move.action.verb if isinstance(move, c.Perform) else move.kind


def result_of(step: str, words: str, report: _Reported) -> ActionResult:
    outcome = report.failure.code.value if report.failure else "ok"
    return ActionResult(step=step, action=words, outcome=outcome, duration_ms=report.duration_ms)


def only_looks(wish: c.ModelRequest) -> bool:
    return isinstance(wish, c.Gesture) and verb_of(wish) in ("screenshot", "wait", "zoom", "cursor_position")


def gives_input(wish: c.ModelRequest) -> bool:
    if isinstance(wish, c.Gesture):
        return not only_looks(wish) and verb_of(wish) not in ("move", "scroll")
    if isinstance(wish, c.Perform):
        return not isinstance(wish.action, Open | Expect | Read | ReadTable | Scroll | Hover)
    return isinstance(wish, c.Evaluate)


def is_risky(wish: c.ModelRequest) -> bool:
    """No one knows beforehand which input writes, and a site may take an address for a write."""
    if isinstance(wish, c.Perform):
        pages = isinstance(wish.action, ReadTable) and bool(wish.action.next)
        return gives_input(wish) or isinstance(wish.action, Open) or pages
    return gives_input(wish) or isinstance(wish, c.RunPlaybook | c.SignInCall | c.RunCell | c.CallFunction)


def needs_the_same_page(wish: c.ModelRequest) -> bool:
    if isinstance(wish, c.Perform):
        return not isinstance(wish.action, Open | Expect | ReadTable)
    return isinstance(wish, c.SignInCall) or (isinstance(wish, c.Gesture) and not only_looks(wish))


def opens(move: c.Move) -> bool:
    """Whether it means the same whatever page is showing."""
    return isinstance(move, c.Perform) and isinstance(move.action, Open | Request)
