"""A repair, what the store remembers of a playbook, and what a run carries of both."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, JsonValue

from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, Error
from deskhand.core.results import Change
from deskhand.playbooks.describe import describe
from deskhand.playbooks.playbook import Playbook, WriteRule
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Action, Aimed, Expect, PageStep, Target
from deskhand.playbooks.values import walk
from deskhand.runs.healing.signals import Signals

INSERTED = ".heal."
"""In the id of a step that a repair puts before step 7: `7.heal.1`."""
LOGIN = "login."
"""The ids of a login's steps begin so."""


def login_of(site: Site) -> Playbook:
    """A site's login is remembered and patched as a playbook, under the name of its file."""
    return Playbook(name=f"{site.name}/site", steps=site.login.steps if site.login else ())


class Swap(Model):
    """A step of the playbook, and those that stand in for it."""

    print: str
    was: Action
    now: tuple[Action, ...]

    @property
    def stand_ins(self) -> tuple[Action, ...]:
        """The last has the step's id and its checks, so that a repair never changes what is checked."""
        was = self.was
        kept = {"line": was.line, "timeout": was.timeout, "on_failure": was.on_failure}
        *first, last = self.now or (Expect(),)
        if not self.now and not was.checks:
            return ()
        before = (
            each.model_copy(
                update={**kept, "id": f"{was.id}{INSERTED}{number}", "checks": (), "done_when": ()}
            )
            for number, each in enumerate(first, 1)
        )
        proofs = {"checks": was.checks, "done_when": was.done_when}
        return (*before, last.model_copy(update={**kept, **proofs, "id": was.id}))

    @property
    def changes(self) -> bool:
        return self.stand_ins != (self.was,)


class Repair(Model):
    """What to do when the first of its steps fails for `cause`."""

    by: Literal["healed", "handoff"]
    run_id: str
    cause: Code
    swaps: tuple[Swap, ...]
    why: str
    goes_on: bool = False
    """The failed step had done its part, and is the first of its own stand-ins."""
    symptom: str = ""
    """Of the failure. A dialog that asks something else is for the model to read."""
    automatic: bool = True
    """False where it leaves a value out or brings one of the model's own. Then it is only proposed."""

    @property
    def step(self) -> Action:
        return self.swaps[0].was

    @property
    def spare(self) -> Aimed | None:
        """Its first step, where a look at the page tells whether the repair is needed."""
        own, first = self.step, next(iter(self.swaps[0].stand_ins), None)
        if self.cause != Code.TARGET_NOT_FOUND or not (isinstance(own, Aimed) and isinstance(first, Aimed)):
            return None
        return first if (first.target, first.within) != (own.target, own.within) else None

    def changes(self, playbook: str) -> Iterator[Change]:
        for swap in self.swaps:
            if swap.changes:
                now = ", then ".join(map(describe, swap.stand_ins)) or "left out"
                yield Change(
                    playbook=playbook, step=swap.was.id, was=describe(swap.was), now=now, why=self.why
                )

    def placed_in(self, playbook: Playbook) -> "Repair | None":
        """With its steps as the playbook numbers them now. None once one of them has been edited."""
        by_id = fingerprints(playbook)
        steps = {by_id[step.id]: step for step in walk(playbook.steps) if step.id in by_id}
        if not all(swap.print in steps for swap in self.swaps):
            return None
        swaps = tuple(swap.model_copy(update={"was": steps[swap.print]}) for swap in self.swaps)
        block, _, first = swaps[0].was.id.rpartition(".")
        in_a_row = [f"{block}.{int(first) + n}".lstrip(".") for n in range(len(swaps))]
        return self.model_copy(update={"swaps": swaps}) if in_a_row == [s.was.id for s in swaps] else None


def gist(step: Action) -> dict[str, object]:
    """What a step does. Defaults are left out, so that a new option leaves the prints as they are."""
    said = step.model_dump(
        exclude={"id", "line", "timeout", "on_failure", "done_when"}, exclude_defaults=True
    )
    return {"verb": step.verb, **said}


def fingerprints(playbook: Playbook) -> dict[str, str]:
    """By id, a name for each step that lasts while it is not edited, wherever it moves in the file."""
    bodies = {step.id: digest(gist(step))[:16] for step in walk(playbook.steps) if isinstance(step, PageStep)}
    total, so_far, found = Counter(bodies.values()), Counter[str](), {}
    for step_id, body in bodies.items():
        so_far[body] += 1
        found[step_id] = f"{body}-{so_far[body]}/{total[body]}"
    return found


def symptom_of(error: Error) -> str:
    dialog = error.details.get("dialog")
    return digest(re.sub(r"\d+", "", str(dialog)))[:8] if dialog else ""


class PlaybookMemory(Model):
    """Of one playbook on one site's address."""

    playbook: str = ""
    signals: dict[str, Signals] = {}
    """By the steps' prints."""
    repairs: tuple[Repair, ...] = ()
    writes: tuple[WriteRule, ...] | None = None
    """Those of the last good run that wrote."""
    borrowed: bool = False
    """The writes are from the same site at another address, such as its staging copy."""


class PendingHandoff(Model):
    """A handoff, until it is known whether the run was verified."""

    key: str
    steps: tuple[Action, ...]
    """The playbook's, which the agent was to do."""
    done: tuple[Action, ...]
    """What had been done for the first of them."""
    cause: Code
    symptom: str
    goes_on: bool
    values: dict[str, JsonValue]


class HealingState(BaseModel):
    """One playbook's part of a run's progress. Steps are named by their ids."""

    repairs: dict[str, Repair] = {}
    writes: tuple[WriteRule, ...] | None = None
    borrowed: bool = False
    known: tuple[str, ...] = ()
    """The steps whose signals are in the store."""

    seen: dict[str, Signals] = {}
    used: list[str] = []
    """The repairs that the run has gone by."""
    lapsed: list[str] = []
    """Those that were not needed, or did not work."""
    stand_ins: dict[str, tuple[Action, ...]] = {}
    """By the key of the step's instance, so that a replay takes the same way."""
    handovers: dict[str, PendingHandoff] = {}
    wrote: tuple[WriteRule, ...] | None = None
    ended: Literal["verified", "unchecked"] | None = None
    """Set where the playbook came to a good end: `unchecked` if it has no checks and wrote nothing."""


class ControlSearch(Model):
    """A look for a step's control. It may open a tab or a menu, and may write nothing."""

    playbook: str
    print: str
    step: Action
    values: dict[str, JsonValue]
    spare: Action | None = None
    """Only say which of the two steps has its control on the page."""
    last: bool = False
    """The step has been tried again, so a timer on the page is no more reason to wait."""


class SearchResult(Model):
    found: Literal["own", "spare", "healed", "nothing"]
    target: Target = ()
    opener: Target = ()
    """The tab or menu that had to be opened for it, and is open now."""
    why: str = ""


def changes_in(mending: dict[str, HealingState]) -> tuple[Change, ...]:
    return tuple(
        change
        for playbook, each in mending.items()
        for step in each.used
        for change in each.repairs[step].changes(playbook)
    )
