"""Compiles a trail into draft playbooks, or into the steps of a repair."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import JobPlan
from deskhand.core.job_plans import Proof as StatedProof
from deskhand.core.results import WriteResult
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks import steps as s
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.playbook import Param, Playbook, WriteRule
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import names
from deskhand.runs.learning import shortcuts, sources
from deskhand.runs.learning.addresses import Addresses, keep_text_in_expressions
from deskhand.runs.learning.checks import feedback_for
from deskhand.runs.learning.directive import Directive, Value, looks_like_data, param_for
from deskhand.runs.learning.done_when import Proof, TableProbe, proofs_for
from deskhand.runs.learning.headings import name_for, patterns_for, require_followed
from deskhand.runs.learning.may_write import rules_for
from deskhand.runs.learning.other_records import (
    RecordList,
    linked_records,
    other_records,
    record_list,
    renamed_record,
)
from deskhand.runs.learning.params import find_values, take_all_entries
from deskhand.runs.learning.stated_proofs import done_when_from
from deskhand.runs.learning.steps import (
    BuiltStep,
    StepBuilder,
    require_no_literal_record,
    require_unbound,
    shows,
)
from deskhand.runs.learning.tidying import actions_in, without_dead_ends
from deskhand.runs.learning.trail import LONGEST_TRAIL, RecordedAction, opening
from deskhand.runs.learning.writes import deliberate, has_effect, standing_messages, writes_of

Style = Literal["searching", "short", "as done"]
"""How far a draft departs from the recorded actions. If one style fails its test, the next is tried."""
_STYLES: tuple[Style, ...] = ("searching", "short", "as done")


@dataclass(frozen=True)
class Demonstration:
    """A job that the agent or a person did once, with its trail, its inputs and its answer."""

    trail: Sequence[RecordedAction]
    site: Site
    at: datetime
    directive: str = ""
    params: Mapping[str, JsonValue] = field(default_factory=dict)
    data: Mapping[str, JsonValue] = field(default_factory=dict)
    summary: str = ""
    plan: JobPlan | None = None
    """The plan of the agent's run. A person's recording has none."""
    proofs: Sequence[StatedProof] = ()
    """What the agent stated as `done_when`, if that verified the run."""
    blocked: Sequence[WriteResult] = ()
    """The requests that were blocked in the agent's run, which did the job without them."""


@dataclass(frozen=True)
class Draft:
    """An untested playbook, with the facts from the trail that are needed to test it."""

    playbook: Playbook
    values: dict[str, str]
    """The param values of the demonstrated job."""
    others: list[dict[str, str]]
    """Param values for other records in the trail, on which the draft is tested too."""
    renamed: dict[str, str] | None
    """Param values that find the job's record now, if the job changed the name that it is found by."""
    writes: list[Write]
    own: list[Write]
    """The writes that pages sent by themselves, such as autosaves."""
    blocked: Sequence[WriteResult]
    fields: set[str]
    """The form fields that were edited, including those in actions that were dropped."""
    data: dict[str, str]
    proofs: list[Proof | TableProbe]
    """The candidates for `done_when`."""
    at: datetime
    shown: bool
    """Whether the site showed that it accepted the last write."""
    notes: list[str]
    faults: list[str]
    """The reasons why this draft must not be offered."""
    built: Sequence[BuiltStep] = ()
    """The steps, each with the action that it came from."""
    plan: JobPlan | None = None
    record_list: RecordList | None = None
    """The list from which the job picked its record, in which a test can find further records."""
    linked: Sequence[dict[str, str]] = ()
    """Param values for records that lists link to, for a test when the job's own record is gone."""


def drafts_for(demo: Demonstration) -> list[Draft]:
    """One draft for each distinct style, the best first. Drafts with faults come last."""
    if len(demo.trail) > LONGEST_TRAIL:
        raise _refusal(f"The job took over {LONGEST_TRAIL:,} actions. Split it into smaller ones.")
    drafts = [_draft(demo, style) for style in _STYLES]
    unique = [
        each for at, each in enumerate(drafts) if each.playbook not in [d.playbook for d in drafts[:at]]
    ]
    return sorted(unique, key=lambda each: bool(each.faults))


def repair_steps(
    trail: Sequence[RecordedAction], values: Mapping[str, JsonValue], site: Site
) -> tuple[s.Action, ...]:
    """Turns the agent's actions in a handoff into steps that use the playbook's values by name."""
    actions = actions_in(trail)
    typed = {each.text for each in actions if each.enters and not isinstance(each.action, s.Select)}
    leaves = [(name, text) for name, text in _leaves(values, "") if text.strip()]
    directive = Directive(
        values=[Value(name, text, span=(0, 0), entered=text in typed) for name, text in leaves]
    )
    addresses = _addresses(trail, site, directive)
    built = StepBuilder(addresses, may_add_params=False).make(without_dead_ends(actions))
    require_unbound(built, directive, [])
    steps = tuple(each.step for each in built)
    if twice := next(
        (v for v in directive.values if v.name in names(steps) and _has_twin(v, directive)), None
    ):
        directive.faults.append(f'"{twice.text}" is the value of {twice.name} and of another name too.')
    if directive.faults:
        raise _refusal(directive.faults[0])
    return steps


def _has_twin(value: Value, directive: Directive) -> bool:
    return any(
        each.text == value.text and "." not in each.name and each is not value for each in directive.values
    )


def _leaves(value: JsonValue | Mapping[str, JsonValue], path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, each in sorted(value.items(), key=lambda item: isinstance(item[1], Mapping)):
            yield from _leaves(each, f"{path}.{name}" if path else name)
    elif isinstance(value, str | int | float):
        yield path, str(value)


def _refusal(why: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, why)


def _addresses(trail: Sequence[RecordedAction], site: Site, directive: Directive) -> Addresses:
    return Addresses(site.url, directive, shortcuts.record_ids(trail, directive))


def _directive(demo: Demonstration) -> Directive:
    directive = Directive(" ".join(demo.directive.split()), demo.site.locale, plan=demo.plan)
    typed = {each.text for each in demo.trail if each.enters}
    for name, text in _leaves(demo.params, ""):
        value = directive.add(
            name, text, Param() if text in typed else param_for(text), entered=text in typed
        )
        directive.place(value)
    dates = date_values(demo.at, demo.site.timezone)
    for name, day in _leaves(dates, "date"):
        words = name.split(".")[1].replace("_", " ")
        if day not in directive.text and (words == "today" or directive.says(words)):
            directive.values.append(Value(name, day, entered=True))
    return directive


def _path(demo: Demonstration, style: Style, addresses: Addresses) -> list[RecordedAction]:
    """The recorded actions that the playbook needs, with shortcuts applied as far as `style` allows."""
    directive = addresses.directive
    first = demo.trail[0]
    actions = actions_in([opening(first.after if first.kind == "look" else first.before), *demo.trail])
    wrote = any(writes_of(each) and not isinstance(each.action, s.Download) for each in actions)
    answers = {str(each) for each in demo.data.values()}
    reads = (each for each in actions if isinstance(each.action, s.Read | s.ReadTable))
    asks = not (directive.text and demo.plan and demo.plan.changes) or any(r.value in answers for r in reads)
    actions = [
        each for at, each in enumerate(actions) if _is_wanted(each, actions[at + 1 :], asks or not wrote)
    ]
    actions = sources.with_reads_for_entries(shortcuts.with_earlier_ways(actions, addresses), directive)
    if not any(isinstance(each.action, s.Download) for each in actions) and (asks or not wrote):
        actions, missing = sources.with_reads_for_answer(actions, demo.data, demo.summary, directive)
        if missing and not wrote:
            directive.faults.append(
                f"No page showed the value of {' or '.join(missing)} in the answer, so only the model's word "
                "stands for it. A playbook can give only what it reads."
            )
    legs = shortcuts.legs(without_dead_ends(actions, cautious=style == "as done"))
    legs = [shortcuts.with_row_hovers(leg) for leg in legs]
    legs = [shortcuts.with_counters_opened(leg, directive) for leg in legs]
    pages = [each.after for each in demo.trail]
    if not directive.text:
        take_all_entries([each for leg in legs for each in leg], directive)
    if style == "searching":
        legs = [shortcuts.with_search(leg, pages, addresses) for leg in legs]
    legs = [shortcuts.with_own_box(leg, directive) for leg in legs]
    find_values([each for leg in legs for each in leg], directive)
    if style != "as done":
        legs = [shortcuts.with_shortcuts(leg, addresses) for leg in legs]
    return [each for leg in legs for each in leg]


def _is_wanted(recorded: RecordedAction, later: Sequence[RecordedAction], answers: bool) -> bool:
    """Whether to keep an action. A job that only writes keeps a read only if its value is entered later."""
    action, text = recorded.action, recorded.value or ""
    if writes_of(recorded) or not (isinstance(action, s.Read | s.ReadTable | s.Request)):
        return True
    if isinstance(action, s.Read) and len(text) > 3 and (looks_like_data(text) or " " in text):
        return answers or any(text in (each.text or "") for each in later)
    again = isinstance(action, s.ReadTable) and any(isinstance(each.action, s.ReadTable) for each in later)
    return answers and not again


def _draft(demo: Demonstration, style: Style) -> Draft:
    directive = _directive(demo)
    addresses = _addresses(demo.trail, demo.site, directive)
    path = _path(demo, style, addresses) if demo.trail else []
    if directive.faults and not path:
        raise _refusal(directive.faults[0])
    _require_a_job(demo, path)
    builder = StepBuilder(addresses, may_drop_regions=style != "as done")
    built = builder.make(path)
    require_unbound(built, directive, builder.notes)
    kept = {sent.write.id for each in path for sent in each.sent}
    own = (sent for each in actions_in(demo.trail) for sent in each.sent if sent not in deliberate(each))
    left = [sent for sent in own if sent.landed and sent.write.id not in kept and sent.write.kind != "beacon"]
    rules = rules_for(built, left, addresses)
    steps, shown = _checked(built, rules, demo, addresses)
    stated = done_when_from(demo.proofs, built, addresses)
    proofs: list[Proof | TableProbe] = [*stated]
    proofs += [each for each in proofs_for(built, demo.trail, addresses) if each not in stated]
    proving = (step for each in proofs for step in (each.steps if isinstance(each, TableProbe) else each))
    keep_text_in_expressions([*steps, *proving], directive)
    used = names([steps, rules])
    values = [value for value in directive.values if value.param and value.name in used]
    values.sort(key=lambda value: value.span or (len(directive.text), 0))
    require_followed(directive, used, built)
    require_no_literal_record(built, values, directive)
    pattern = directive.pattern(used)
    playbook = Playbook(
        name=f"{demo.site.name}/{name_for(pattern, path)}",
        description=re.sub(r"\$\{(\w+)\}", r"<\1>", pattern),
        directives=patterns_for(pattern, values),
        params={value.name: value.param for value in values if value.param},
        steps=steps,
        may_write=rules,
    )
    given = {
        value.name: value.given if value.kind == "file" and value.given else value.text for value in values
    }
    listed = record_list(built, given, directive)
    return Draft(
        playbook=playbook,
        values=given,
        others=other_records(listed, demo.trail),
        renamed=renamed_record(built, given, directive),
        writes=[sent.write for each in path for sent in writes_of(each)],
        own=[sent.write for each in path for sent in each.sent if sent not in deliberate(each)],
        blocked=demo.blocked,
        fields={each.control.field for each in demo.trail if each.enters and each.control},
        data={each.step.store_as: each.source.value or "" for each in built if isinstance(each.step, s.Read)},
        proofs=proofs,
        at=demo.at,
        shown=shown,
        notes=builder.notes,
        faults=list(dict.fromkeys(directive.faults)),
        built=built,
        plan=demo.plan,
        record_list=listed,
        linked=linked_records(built, given, demo.trail),
    )


def _require_a_job(demo: Demonstration, path: Sequence[RecordedAction]) -> None:
    if any(sent.state == "unknown" for each in demo.trail for sent in deliberate(each)):
        raise _refusal("A write got no clear answer, so it is not known what did the job.")
    changes = demo.plan.changes if demo.plan else any(each.enters for each in demo.trail)
    if changes and not any(map(writes_of, path)) and not any(map(has_effect, path)):
        raise _refusal(
            "No write was seen, though the directive asks for a change. If the site writes with a GET, "
            "list it under requests.writes in site.yaml."
        )
    if not path:
        raise _refusal("Nothing was written, downloaded or read from a page, so there is no job to learn.")


def _checked(
    built: Sequence[BuiltStep], rules: Sequence[WriteRule], demo: Demonstration, addresses: Addresses
) -> tuple[tuple[s.Step, ...], bool]:
    """The steps with their checks added, and whether the site showed that it accepted the last write."""
    directive, standing = addresses.directive, standing_messages(demo.trail)
    chosen = [
        each.step
        for each in built
        if (each.picks and not isinstance(each.step, s.Open)) or each.source.enters
    ]
    anchored, steps, shown = names([chosen, rules]), list[s.Step](), True
    for at, each in enumerate(built):
        source, more = each.source, any(writes_of(one.source) for one in built[at + 1 :])
        checks: tuple[s.Check, ...] = ()
        # A field that saves itself does so when its timer fires, which may be a step later next time.
        if writes_of(source) and not (
            isinstance(each.step, s.Download) or (more and isinstance(each.step, s.Fill))
        ):
            outcome = feedback_for(source, [one.source for one in built[:at]], standing, addresses)
            checks, shown = outcome.checks, outcome.shown
            if outcome.complaint:
                directive.faults.append(f'After step {at + 1} the site said: "{outcome.complaint}"')
        elif source.moved:
            # A search or an address may lead to another record than the one that it was given.
            loose = names([one.step for one in built[: at + 1]]) - anchored
            seen = [v for v in directive.values if v.name in loose and v.param and shows(source.after, v)]
            checks = tuple(s.Check(kind="expect", text=f"${{{value.name}}}") for value in seen)
            anchored |= {value.name for value in seen}
        steps.append(each.step.model_copy(update={"checks": checks}))
    return tuple(steps), shown
