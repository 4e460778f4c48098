"""A write as the gate describes it to the ledger, and what became of it."""

from typing import Literal

from deskhand.core.base_model import Model

Route = tuple[str, str, str | None]
"""A write's method, its URL without the query, and its operation."""


class Cause(Model):
    """What the agent did that led to a write."""

    controls: tuple[str, ...] = ()
    """The name of the control that it pressed, after the one that this confirms."""
    filled: bool = False
    """It sends a form that the agent filled."""
    leaks: bool = False
    """It has a password in its URL, or in a field that is not for one."""


class Write(Model):
    id: str
    """Fresh for each request that the gate holds."""
    kind: Literal["page", "fetch", "beacon", "socket"]
    method: str
    """`WS` for a WebSocket frame."""
    url: str
    operation: str | None = None
    """The GraphQL operation's name."""
    fields: dict[str, list[str]] = {}
    """The query and the body, flattened, with no anti-forgery token and no secret."""
    digest: str
    """Equal for two writes that differ only in anti-forgery tokens and multipart boundaries."""
    cause: Cause | None = None
    at: float | None = None
    """When the gate met it, in seconds since the epoch."""
    carries_input: bool = False
    """It carries a file, or a value that the run entered."""

    @property
    def route(self) -> Route:
        return self.method, self.url.partition("?")[0], self.operation


class Answer(Model):
    """What came back for a released write."""

    write_id: str
    state: Literal["answered", "rejected", "unknown", "blocked"]
    """`blocked` where it provably never left the browser."""
    http_status: int | None = None
    location: str | None = None
    """Where it redirected to."""
    note: str | None = None
    """Why it is not `answered`, in the site's words where there are any. On one that is, the site's
    objection: words that sound like a no, and stand unless a check holds."""
    asks_again: bool = False
    """It is `rejected` only in that the server wants it in full, which the page sends by itself."""
