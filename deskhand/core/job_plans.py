"""The plan of an agent's job, the proof that the agent states, and what ties a write to the plan."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from deskhand.core.base_model import Model

Scope = Literal["read", "navigate", "fill_form", "interact"]
Deed = Literal["delete", "pay", "send", "transfer", "refund", "sign_out", "billing", "account"]
Texts = Annotated[tuple[str, ...], Field(max_length=500)]


class JobPlan(Model):
    """What a directive asks for, as a model read it before it saw any page."""

    changes: StrictBool
    """The job changes data on the site."""
    records: Texts
    """The numbers or names by which the directive identifies the records to change."""
    values: Texts
    """The values that the directive gives for them."""
    address: str | None = None
    """Where the directive says to work."""
    deeds: tuple[Deed, ...] | None = None
    """The risky deeds that the directive asks for. None if the model did not say."""
    labels: Texts = ()
    """What the button or option that does the job may be called."""
    count: int | None = Field(default=None, ge=1)
    """How many records may change."""
    creates: bool = False
    described: bool = False
    """The directive only describes its records, so the agent must name each before it writes."""
    derives: bool = False
    """The agent must look up, work out or compose a value that the directive does not give."""
    file: bool = False
    """The job must leave a file."""
    in_page: bool = False
    """The job works the page itself, as in drawing, and saves nothing."""
    conditional: bool = False
    """What is to be done depends on a condition, so one run cannot be learned as a playbook."""
    web: bool = False
    """The job asks to search the public web, and not a site of the caller's."""

    @property
    def scope(self) -> Scope:
        return "interact" if self.changes or self.in_page else "read"


class Proof(Model):
    """The agent's `done_when`: what a page will show once the job is done, and does not show before."""

    url: str = Field(min_length=1, max_length=2000)
    expect: Texts = ()
    absent: Texts = ()
    row: dict[str, str] = {}
    """If given, the texts are looked for in the table row that has these cells, by column."""


class Bound(Model):
    """What ties one of the agent's writes to the plan."""

    records: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """The plan's values that the write carries, or that its button or a chosen option stands for."""
    own: bool = False
    """The page sent it by itself or on input, so it may be only a redraw. Only a proof makes it the job."""
