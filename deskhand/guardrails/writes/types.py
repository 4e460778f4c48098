"""The types of a write: the request (`Write`), what the agent did to cause it, and the site's `Answer`."""

from typing import Literal

from pydantic import Field

from deskhand.core.base_model import Model
from deskhand.core.encodings import UTF8

Route = tuple[str, str, str | None]
"""A write's method, its URL without the query, and its operation."""


class Place(Model):
    """Where on a page the agent acted."""

    address: str = ""
    link: str = ""
    """The address that the control links to."""
    rows: tuple[tuple[str, ...], ...] = ()
    """The cells of the control's row, or else of each row that is ticked."""
    headings: tuple[str, ...] = ()
    """The page's title, the headings above the control, its card, and the options chosen in its form."""
    submits: Literal["", "default", "other"] = ""
    """Whether the control is its form's default button, or another one that sends the form."""


class Entered(Model):
    """A value that the agent has entered in a field."""

    kind: Literal["typed", "chosen", "search"]
    text: str
    field: str = ""
    """The name under which a form sends the field."""
    before: str = ""
    """What the field held before the agent first touched it."""
    options: tuple[str, ...] = ()
    address: str = ""


class Cause(Model):
    """What the agent did that led to a write."""

    controls: tuple[str, ...] = ()
    """The name of the control that the agent pressed. For a confirmation, the control before it is first."""
    filled: bool = False
    """The write submits a form that the agent filled."""
    leaks: bool = False
    """The write has a password in its URL, or in a field that is not for a password."""
    by: Literal["press", "script", "input"] = "press"
    """`input` is any action that is not meant to send: entering a value, or opening a page."""
    place: Place = Place()
    earlier: tuple[Place, ...] = ()
    """The places of the presses before."""
    entered: tuple[Entered, ...] = ()


class Write(Model):
    """A request that may change the site, as the ledger records it."""

    id: str
    """A new id for each request that the gate holds."""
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
    """When the gate received the request, in seconds since the epoch."""
    carries_input: bool = False
    """The request carries a file, or a value that the run entered."""
    query_encoding: str = UTF8
    """The encoding of the escapes in the URL's query."""
    like_a_form: bool = Field(default=False, exclude_if=lambda flag: not flag)
    """A script sent it in a form's encoding, or to its page's own address."""
    button: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """For a form, the field of the button that sent it. It is empty for no field, and None if not known."""

    @property
    def route(self) -> Route:
        return self.method, self.url.partition("?")[0], self.operation


class Answer(Model):
    """The outcome of a released write, as far as the network shows it."""

    write_id: str
    state: Literal["answered", "rejected", "unknown", "blocked"]
    """`blocked` means that the write provably never left the browser."""
    http_status: int | None = None
    location: str | None = None
    """The URL to which the site redirected."""
    note: str | None = None
    """Why the write is not `answered`, in the site's words if there are any.

    For an `answered` write, this is the site's objection, which puts the write in doubt.
    """
    asks_again: bool = False
    """The server only asked for the full text of a persisted GraphQL query, and the page will send that."""
    retried_after_401: bool = False
    """The site refused the write with 401. This answers the page's copy with a renewed sign-in."""
