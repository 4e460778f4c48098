"""What a worker reports of one attempt at a step."""

from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Error
from deskhand.core.job_plans import Bound
from deskhand.core.results import File
from deskhand.guardrails.requests.exemptions import Exemption
from deskhand.guardrails.writes.ledger import Actor, Entry
from deskhand.guardrails.writes.rulings import HeldWrite
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.runs.healing.signals import Signals

Mode = Literal["job", "proof", "login"]
"""What becomes of a write: it is ruled on and recorded; it is refused; it passes unrecorded."""


class StepReport(Model):
    failure: Error | None = None
    acted: bool = False
    checking: bool = False
    """The action was over, and the failure is that of the step's check."""
    loaded: bool = False
    """The step led to another document or address."""
    holds_next_page: bool = False
    """The step's write led to another page, which loads only if a further step uses the job's tab."""
    halted: bool = False
    """A write was held back for an approval, a dry run or a stop."""
    at_rest: bool = False
    """The step has looked at a page that has had no input, so no write can be on its way."""
    lease_ended: bool = False
    superseded: bool = False
    """A write's marker was taken: the workflow was reset, and its first execution had come further."""
    value: JsonValue = None
    note: str = ""
    """How the end of a list was proved. It holds no text of the page."""
    url: str = ""
    entries: tuple[Entry, ...] = ()
    """The rulings on its writes."""
    held: HeldWrite | None = None
    answers: tuple[Answer, ...] = ()
    dropped: tuple[Write, ...] = ()
    """Writes that the gate refused with no ruling: those to third parties, and any during a proof."""
    exemptions: tuple[Exemption, ...] = ()
    files: tuple[File, ...] = ()
    screenshot: File | None = None
    signals: Signals | None = None
    """Of the control that the step found."""
    duration_ms: int = 0

    @property
    def sent_a_write(self) -> bool:
        return any(entry.marker is not None and not entry.incidental for entry in self.entries)

    @property
    def concerns_the_ledger(self) -> bool:
        return bool(self.entries or self.answers or self.dropped or self.exemptions or self.halted)


class Marker(Model):
    """The write-ahead record of one write. It is in the store before the write leaves the browser."""

    actor: Actor
    write: Write
    rule: int | None = None
    approved: bool = False
    unprompted: bool = False
    bound: Bound | None = None
    attempt: str = ""
    """The lease and the attempt that sent it."""
    answers: tuple[Answer, ...] = ()
    """To that attempt's earlier writes, which would be lost with its worker."""

    @classmethod
    def of(cls, entry: Entry, attempt: str, answers: tuple[Answer, ...]) -> "Marker":
        return cls(**dict(entry), attempt=attempt, answers=answers)

    def entry(self, number: int) -> Entry:
        return Entry(**dict(self), state="unknown", marker=number)


class Fence(Model):
    """What a run found when it took the next marker itself, so that its worker can release no more writes."""

    markers: dict[int, Marker] = {}
    """Of the writes that were released before it, and that the run had not heard of."""
    next_marker: int
