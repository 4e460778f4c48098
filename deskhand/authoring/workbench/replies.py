"""What a workbench session answers to a command."""

from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.results import SeenRequest
from deskhand.runs.proof.evidence import Verdict

RequestState = Literal["held", "sent", "kept", "blocked", "reads", "noise"]


class RequestReport(SeenRequest):
    state: RequestState
    """`kept` is part of the job and was not sent. With `reads` and `noise`, site.yaml now has its rule."""
    http_status: int | None = None


class StepOutcome(Model):
    step: str
    action: str
    error: Error | None = None
    value: JsonValue = None
    """What the step read."""


class ControlReport(Model):
    step: str
    """A step that works the control, on one line."""
    detail: str = ""
    new: bool = True
    """The last reply that showed a page did not have this control."""


class TableReport(Model):
    step: str
    """A step that reads the table."""
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    """A few rows. Those that have a param's value come first."""
    count: int
    controls: tuple[ControlReport, ...]
    """The controls of the first of `rows`."""
    new: bool = True


class PageReport(Model):
    url: str
    headings: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    dialog: bool = False
    controls: tuple[ControlReport, ...] = ()
    tables: tuple[TableReport, ...] = ()
    more: int = 0
    """How many controls are not listed."""


class CheckedText(Model):
    """A playbook's text as its author has it, with its first error."""

    text: str
    error: str | None = None
    error_line: int | None = None
    step_lines: tuple[int, ...] = ()
    """The line on which each step begins."""
    done: int = 0
    """How many of these steps have been done."""


class Reply(Model):
    error: Error | None = None
    """Why the command was refused, or why its step failed."""
    steps: tuple[StepOutcome, ...] = ()
    requests: tuple[RequestReport, ...] = ()
    """The requests that have come or changed since the last reply, except the held one."""
    held: RequestReport | None = None
    """The write that waits for the author's word. Its step waits too."""
    gets: tuple[str, ...] = ()
    """The pages and data that were fetched by GET, which the gate lets pass."""
    done_when: Verdict | None = None
    page: PageReport | None = None
    text: str = ""
    """The page's text, or the playbook's."""
    file: str | None = None
    """The playbook or the picture that was written."""
    notes: tuple[str, ...] = ()
    position: int = 0
    """How many of the playbook's steps have been done."""
    length: int = 0
    """How many steps the playbook has."""

    @property
    def has_unsorted_requests(self) -> bool:
        """Whether a request was blocked that needs a rule. One that needs none has a note."""
        return any(each.state == "blocked" and not each.note for each in self.requests)
