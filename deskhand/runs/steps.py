"""What each kind of step can do to a site, which decides how careful a run must be around it."""

from collections.abc import Iterable

from deskhand.guardrails.writes.rulings import Remaining
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import walk
from deskhand.runs.healing.repairs import INSERTED
from deskhand.runs.walk import Later

NEEDS_NO_PAGE = (s.Open, s.Request)
ENTERS_A_VALUE = (s.Fill, s.TypeKeys, s.Select, s.Tick, s.Upload)
_READS = (s.Read, s.ReadTable, s.Sees, s.Download, s.Instruct, s.Use)


def is_positive_check(step: s.Step) -> bool:
    """A check that may be about the last write's banner. One for an absence is a guard."""
    return isinstance(step, s.Expect) and all(check.kind != "expect_no" for check in step.checks)


def gives_input(step: s.Step | s.PageStep) -> bool:
    """Whether the step may set off a write."""
    if isinstance(step, s.Request):
        return step.method not in ("GET", "HEAD", "OPTIONS")
    return isinstance(step, s.PageStep | s.Instruct | s.Use) and not isinstance(
        step, (*s.LOOKS, s.Open, s.ReadTable)
    )


def input_in(later: Iterable[Later]) -> bool:
    return any(map(gives_input, walk(each.step for each in later)))


def remaining_after(step: s.Step, later: Iterable[Later]) -> Remaining:
    """A page that was denied a request may show too little, which matters to steps that read it."""
    steps = list(walk(each.step for each in later if not each.passes))
    if any(map(_reads, (step, *steps))):
        return "reads"
    return "input" if any(map(gives_input, steps)) else "checks"


def _reads(step: s.Step) -> bool:
    absence = isinstance(step, s.PageStep) and step.expects_absence
    tests_the_page = isinstance(step, s.When) and isinstance(step.condition, s.Sees)
    return absence or tests_the_page or isinstance(step, _READS)


def own_step(key: str) -> str:
    """The key of the playbook's own step, for that of a step which a repair has put in its place."""
    round, slash, step = key.rpartition("/")
    return round + slash + step.partition(INSERTED)[0]
