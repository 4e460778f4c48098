"""A playbook, and the plan that a run keeps from its start to its end."""

from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Approval, Step


class Param(Model):
    type: Literal["text", "number", "date", "boolean", "choice", "list", "file"] = "text"
    default: JsonValue = None
    """None where the param is required."""
    pattern: str | None = None
    choices: tuple[str, ...] = ()
    description: str | None = None


class WriteRule(Model):
    """An entry of `may_write`. Its `carrying` is the `body` of its request."""

    request: RequestPattern
    times: int = 1
    approve: Approval | None = None
    form_only: bool = False
    """What a script sends to its address, such as an autosave, is dropped."""


class Playbook(Model):
    name: str
    description: str = ""
    directives: tuple[str, ...] = ()
    params: dict[str, Param] = {}
    steps: tuple[Step, ...]
    may_write: tuple[WriteRule, ...] | None = None
    """None where the playbook does not say; empty where it may write nothing."""
    done_when: tuple[Step, ...] = ()
    skip_if_done: bool = False
    lock: str | None = None


class Plan(Model):
    site: Site
    playbook: Playbook | None = None
    """None where the job is left to the agent."""
    params: dict[str, JsonValue] = {}
    """Checked, with defaults filled in. Scalars are text: `12.50`, `2030-01-31`, `true`."""
    used: dict[str, Playbook] = {}
    """The playbooks that `use` steps reach, by full name."""
    offered: tuple[str, ...] = ()
    """Those of `used` that the agent may run, where the job is left to it."""
    withheld: tuple[str, ...] = ()
    """The secrets that only those need. The agent may not type them."""
