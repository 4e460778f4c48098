"""The `Playbook` type, and the `Plan` (site, playbook and params) that a run is started with."""

from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model
from deskhand.playbooks.notifications import Recipient
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Approval, Step


class Param(Model):
    type: Literal["text", "number", "date", "boolean", "choice", "list", "file"] = "text"
    default: JsonValue = None
    """None if the param is required."""
    pattern: str | None = None
    choices: tuple[str, ...] = ()
    aliases: dict[str, str] = Field(default={}, exclude_if=not_)
    """Other names for choices, each with the choice that it stands for."""
    description: str | None = None
    label: str | None = None
    example: str | None = None
    min: str | None = None
    max: str | None = None
    """The bounds of a number, as plain decimals. Both are allowed values."""


class WriteRule(Model):
    """An entry of `may_write`. Its `carrying` is the `body` of its request."""

    request: RequestPattern
    times: int = 1
    approve: Approval | None = None
    form_only: bool = False
    """Only a form submission matches. A script's request to the same URL, such as an autosave, is dropped."""


class Playbook(Model):
    name: str
    description: str = ""
    directives: tuple[str, ...] = ()
    params: dict[str, Param] = {}
    steps: tuple[Step, ...]
    may_write: tuple[WriteRule, ...] | None = None
    """None if the playbook has no `may_write`. An empty tuple allows no write."""
    drop: tuple[RequestPattern, ...] = Field(default=(), exclude_if=lambda patterns: not patterns)
    """Requests of a page's scripts that are blocked without failing a step."""
    done_when: tuple[Step, ...] = ()
    skip_if_done: bool = False
    lock: str | None = None
    notify: tuple[Recipient, ...] | None = None
    """It takes the place of the site's, unless it is None."""


class Plan(Model):
    """What a run does.

    The plan is fixed when the run starts, so later edits of the files do not affect it.
    """

    site: Site
    playbook: Playbook | None = None
    """None if the job is left to the agent."""
    params: dict[str, JsonValue] = {}
    """The validated params, with defaults filled in. Scalars are text: `12.50`, `2030-01-31`, `true`."""
    used: dict[str, Playbook] = {}
    """The playbooks that `use` steps reach, by full name."""
    offered: tuple[str, ...] = ()
    """The names of the playbooks in `used` that the agent may run, if the job is left to the agent."""
    withheld: tuple[str, ...] = ()
    """The secrets that only the offered playbooks need. The agent may not type them."""
    browses: Literal["never", "if_planned", "if_question"] = "never"
    """Where the request names no site: when the agent is to browse public pages instead of `site`."""
