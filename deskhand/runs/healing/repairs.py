"""The models of healing: a repair, a playbook's stored memory, and a run's healing state."""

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
"""Part of the id of a step that a repair inserts: `7.heal.1` comes before step 7."""
LOGIN = "login."
"""The prefix of the ids of a login's steps."""


def login_of(site: Site) -> Playbook:
    """A site's login is remembered and patched as a playbook, under the name of its file."""
    return Playbook(name=f"{site.name}/site", steps=site.login.steps if site.login else ())


class Swap(Model):
    """A step of the playbook, and the steps that replace it."""

    print: str
    """The fingerprint of the replaced step."""
    was: Action
    now: tuple[Action, ...]

    @property
    def stand_ins(self) -> tuple[Action, ...]:
        """The replacement steps. The last keeps the old id and checks, so a repair never changes a check."""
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
    """The swaps to apply when the step of the first swap fails for `cause`."""

    by: Literal["healed", "handoff"]
    run_id: str
    cause: Code
    swaps: tuple[Swap, ...]
    why: str
    goes_on: bool = False
    """Whether the failed step had already acted, and so is the first of its own replacements."""
    symptom: str = ""
    """A digest of the failure's dialog text. The repair does not apply to a different dialog."""
    automatic: bool = True
    """False if the repair drops a value or adds one that the model chose. Then it is only proposed."""

    @property
    def step(self) -> Action:
        return self.swaps[0].was

    @property
    def spare(self) -> Aimed | None:
        """The first replacement step, if a look for its control can tell whether the repair is needed."""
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
        """This repair with the playbook's current step ids, or None if one of its steps was edited."""
        by_id = fingerprints(playbook)
        steps = {by_id[step.id]: step for step in walk(playbook.steps) if step.id in by_id}
        if not all(swap.print in steps for swap in self.swaps):
            return None
        swaps = tuple(swap.model_copy(update={"was": steps[swap.print]}) for swap in self.swaps)
        block, _, first = swaps[0].was.id.rpartition(".")
        in_a_row = [f"{block}.{int(first) + n}".lstrip(".") for n in range(len(swaps))]
        return self.model_copy(update={"swaps": swaps}) if in_a_row == [s.was.id for s in swaps] else None


def gist(step: Action) -> dict[str, object]:
    """The fields that say what a step does. Defaults are left out, so a new option keeps fingerprints."""
    said = step.model_dump(
        exclude={"id", "line", "timeout", "on_failure", "done_when"}, exclude_defaults=True
    )
    return {"verb": step.verb, **said}


def fingerprints(playbook: Playbook) -> dict[str, str]:
    """Each step's fingerprint, by id. A fingerprint survives moving the step, but not editing it."""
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
    """What the store remembers about one playbook at one site URL."""

    playbook: str = ""
    signals: dict[str, Signals] = {}
    """The signals of each step's control, by the step's fingerprint."""
    repairs: tuple[Repair, ...] = ()
    writes: tuple[WriteRule, ...] | None = None
    """Rules that describe the writes of the last good run that wrote."""
    borrowed: bool = False
    """The writes are from the same site at another address, such as its staging copy."""


class PendingHandoff(Model):
    """A handoff that may become a repair, if the run ends verified."""

    key: str
    steps: tuple[Action, ...]
    """The playbook's steps that the agent took over."""
    done: tuple[Action, ...]
    """The actions that had already been performed for the first of those steps."""
    cause: Code
    symptom: str
    goes_on: bool
    values: dict[str, JsonValue]


class HealingState(BaseModel):
    """The healing state of one playbook in a run. Steps are named by their ids."""

    repairs: dict[str, Repair] = {}
    writes: tuple[WriteRule, ...] | None = None
    borrowed: bool = False
    known: tuple[str, ...] = ()
    """The steps whose signals are in the store."""

    seen: dict[str, Signals] = {}
    used: list[str] = []
    """The steps whose repairs the run has applied."""
    lapsed: list[str] = []
    """The steps whose repairs were not needed or did not work."""
    stand_ins: dict[str, tuple[Action, ...]] = {}
    """The replacement steps, by the key of the step's instance, so that a replay repeats them."""
    handovers: dict[str, PendingHandoff] = {}
    wrote: tuple[WriteRule, ...] | None = None
    ended: Literal["verified", "unchecked"] | None = None
    """Set where the playbook came to a good end: `unchecked` if it has no checks and wrote nothing."""


class ControlSearch(Model):
    """A request to search for a step's control. The search may open a tab or menu, but not write."""

    playbook: str
    print: str
    step: Action
    values: dict[str, JsonValue]
    spare: Action | None = None
    """If set, the search only reports whether this step's control or that of `step` is present."""
    last: bool = False
    """Whether the step was already retried, so that the search need not wait for a page's timer."""


class SearchResult(Model):
    found: Literal["own", "spare", "healed", "nothing"]
    target: Target = ()
    opener: Target = ()
    """The tab or menu that the search opened to reveal the control. It is still open."""
    why: str = ""


def changes_in(healing: dict[str, HealingState]) -> tuple[Change, ...]:
    """The changes that a run's applied repairs made, for its result."""
    return tuple(
        change
        for playbook, each in healing.items()
        for step in each.used
        for change in each.repairs[step].changes(playbook)
    )
