"""Classifies the agent's tool calls: which only look, which give input, and which may write."""

from typing import Protocol

from deskhand.agent import calls as c
from deskhand.core.errors import Code, Error
from deskhand.core.results import ActionResult
from deskhand.playbooks.steps import Expect, Hover, Open, Read, ReadTable, Request, Scroll

PAGE_LOST = (Code.BROWSER_LOST, Code.SIGNED_OUT)
"""The errors after which the agent's page is gone, so that it needs a new browser or a new login."""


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
    """Builds the entry of the run's `actions` for one action of the agent."""
    outcome = report.failure.code.value if report.failure else "ok"
    return ActionResult(step=step, action=words, outcome=outcome, duration_ms=report.duration_ms)


def only_looks(request: c.ModelRequest) -> bool:
    """Whether the call is a gesture that leaves the page untouched, such as a screenshot."""
    return isinstance(request, c.Gesture) and verb_of(request) in (
        "screenshot",
        "wait",
        "zoom",
        "cursor_position",
    )


def gives_input(request: c.ModelRequest) -> bool:
    """Whether the call clicks, types or runs a script on the page."""
    if isinstance(request, c.Gesture):
        return not only_looks(request) and verb_of(request) not in ("move", "scroll")
    if isinstance(request, c.Perform):
        return not isinstance(request.action, Open | Expect | Read | ReadTable | Scroll | Hover)
    return isinstance(request, c.Evaluate)


def is_risky(request: c.ModelRequest) -> bool:
    """Whether the call could cause a write. Any input could, and on some sites so could opening a URL."""
    if isinstance(request, c.Perform):
        pages = isinstance(request.action, ReadTable) and bool(request.action.next)
        return gives_input(request) or isinstance(request.action, Open) or pages
    return gives_input(request) or isinstance(
        request, c.RunPlaybook | c.SignInCall | c.RunCell | c.CallFunction
    )


def needs_the_same_page(request: c.ModelRequest) -> bool:
    """Whether the call is valid only on the page that the model last saw."""
    if isinstance(request, c.Perform):
        return not isinstance(request.action, Open | Expect | ReadTable)
    return isinstance(request, c.SignInCall) or (isinstance(request, c.Gesture) and not only_looks(request))


def opens(move: c.Move) -> bool:
    """Whether the call goes to a URL, and so does not depend on the current page."""
    return isinstance(move, c.Perform) and isinstance(move.action, Open | Request)
