"""Whether a run should wait for a silent worker, since it could not go on in another browser."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import walk
from deskhand.runs.state import RunState
from deskhand.runs.steps import is_positive_check


@dataclass(frozen=True)
class PageNeed:
    """What the latest step, and those after it, need of the browser that the run has."""

    rest: tuple[s.Step, ...]
    """The steps that follow, and then the playbook's `done_when`."""
    used: Mapping[str, Playbook]
    provable: bool
    """A `done_when` could settle the step's write from any browser."""
    step: s.Step | None
    """The step, until it has gone through."""

    def is_worth_a_wait(self, state: RunState, *, on_track: bool, writes: int) -> bool:
        """The attempt under way has released this many `writes`, whose answers only the worker knows."""
        if writes:
            return writes > 1 or not self.provable or bool(self._on_this_page(self.rest))
        steps = self._on_this_page([*filter(None, [self.step]), *self.rest])
        if not (on_track and steps):
            return False
        checks_a_write = isinstance(steps[0], s.Expect) and bool(state.ledger.awaiting_check())
        return checks_a_write or not state.journal.can_go_back("", state.ledger)

    def _on_this_page(self, steps: Iterable[s.Step]) -> list[s.Step]:
        """The steps before the next `open` that need a page, unless `done_when` makes up for them all."""
        ahead = takewhile(lambda step: not isinstance(step, s.Open), self._in_order(steps))
        found: list[s.Step] = [
            step
            for step in ahead
            if (isinstance(step, s.PageStep | s.Instruct) and not isinstance(step, s.Request))
            or (isinstance(step, s.When) and isinstance(step.condition, s.Sees))
        ]
        return [] if self.provable and all(map(is_positive_check, found)) else found

    def _in_order(self, steps: Iterable[s.Step]) -> Iterator[s.Step]:
        for step in walk(steps):
            yield from self._in_order(self.used[step.playbook].steps) if isinstance(step, s.Use) else [step]
