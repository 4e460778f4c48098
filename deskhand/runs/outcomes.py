"""How a step, a playbook or a run can come out. These are returned; exceptions are for faults."""

from dataclasses import dataclass

from pydantic import JsonValue

from deskhand.core.errors import Code, Error
from deskhand.core.results import File
from deskhand.guardrails.writes.ledger import Entry


@dataclass(frozen=True)
class Done:
    """The step is done, and the walk goes on."""

    value: JsonValue = None


@dataclass(frozen=True)
class GoBack:
    """The steps are to be walked again from the top, passing those that are in the journal."""


@dataclass(frozen=True)
class Finished:
    """The steps have ended, by themselves or with a `finish` that names an outcome."""

    outcome: str | None = None
    summary: str | None = None
    not_tried: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failed:
    error: Error

    @classmethod
    def of(cls, code: Code, message: str) -> "Failed":
        return cls(Error(code=code, message=message))


@dataclass(frozen=True)
class InDoubt:
    """These writes may or may not have landed, and no check can tell."""

    writes: tuple[Entry, ...]
    why: str
    cause: Error | None = None


@dataclass(frozen=True)
class Previewed:
    """A dry run has reached its first write."""

    entry: Entry
    screenshot: File | None


@dataclass(frozen=True)
class ContinueAsNew:
    """The run is to go on in a new execution, with an empty history."""


Ending = Finished | Failed | InDoubt | Previewed
Exit = Ending | GoBack | ContinueAsNew
"""Any outcome that leaves the walk over the steps."""
