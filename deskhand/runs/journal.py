"""The steps that are done. A run goes back by dropping the journal's end and walking the steps again."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel, JsonValue

from deskhand.core.base_model import Model
from deskhand.guardrails.writes.ledger import Entry, Ledger

Kind = Literal["open", "enter", "act", "read", "check", "settled", "note"]
"""`enter` put a value in a field, and `act` gave other input. `settled` says that `done_when` or a person
has confirmed the write before it. A `note` did nothing to the page."""
PAGE_LOST = "did not run, since its page was lost"
VALUE_LOST = "ran, but lost what it read"
UNFINISHED = "was left to the agent, which did not finish"


class Mark(Model):
    kind: Kind = "note"
    value: JsonValue = None
    checked: bool = False
    """Its checks held."""
    confirms: bool = False
    """It is the check of the write before it, whose banner shows only once."""
    loaded: bool = False
    """It sent a write, loaded a page or fetched something."""
    skipped: str | None = None
    """Why the step did not run, or did not run to its end."""


class Journal(BaseModel):
    marks: dict[str, Mark] = {}
    """By the key of each step's instance, in the order in which they were done."""

    def __contains__(self, key: str) -> bool:
        return key in self.marks

    def get(self, key: str) -> Mark | None:
        return self.marks.get(key)

    def newest_first(self) -> Iterator[Mark]:
        return reversed(self.marks.values())

    @property
    def has_opened(self) -> bool:
        return any(mark.kind == "open" for mark in self.newest_first())

    def add(self, key: str, mark: Mark) -> None:
        self.marks.setdefault(key, mark)

    def replace(self, key: str, mark: Mark) -> None:
        self.marks[key] = mark

    def drop_from(self, key: str) -> None:
        if key in self.marks:
            self._keep(list(self.marks).index(key))

    def rewind(self, key: str, ledger: Ledger, *, far: bool = False) -> bool:
        """Goes back to the last `open`, unless that would cross a write. `key` is the step that is next.

        `far` goes to the first `open` after the last write, so that every guard since is judged again.
        """
        starts = [0] if far and not ledger.last_binding() else self._opens_since_last_write(key, ledger)
        if starts:
            self._keep(starts[0 if far else -1])
        return bool(starts)

    def rewind_to_redirect(self, ledger: Ledger) -> str | None:
        """Goes back to just after the last write and its check, and gives the page that it redirected to."""
        if not (write := self._redirected(ledger)):
            return None
        after = list(self.marks).index(write.actor.key) + 1
        following = list(self.marks.values())[after:]
        self._keep(after + len(list(takewhile(lambda mark: mark.confirms, following))))
        return write.location

    def can_go_back(self, key: str, ledger: Ledger) -> bool:
        """Whether the page before this step could be built up again with no write."""
        return not ledger.last_binding() or bool(
            self._opens_since_last_write(key, ledger) or self._redirected(ledger)
        )

    def rests_on_a_write(self, ledger: Ledger) -> bool:
        """Whether a write has led to the page, with no `open` since."""
        if not ledger.last_binding():
            return False
        for key, mark in reversed(self.marks.items()):
            if ledger.binding([key]):
                return True
            if mark.kind == "open":
                return False
        return True

    def _opens_since_last_write(self, key: str, ledger: Ledger) -> list[int]:
        wrote = {entry.actor.key for entry in ledger.binding()}
        opens: list[int] = []
        for index, (done, mark) in enumerate(self.marks.items()):
            if done in wrote:
                opens.clear()
            elif mark.kind == "open":
                opens.append(index)
        return [] if key in wrote else opens

    def _redirected(self, ledger: Ledger) -> Entry | None:
        last = ledger.last_binding()
        return last if last and last.location and last.actor.key in self.marks else None

    def _keep(self, count: int) -> None:
        for key in list(self.marks)[count:]:
            del self.marks[key]
