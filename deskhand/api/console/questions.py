"""Explains what a run asks of a person in the playbook's words: the form, the rule and the place to look."""

from contextlib import suppress
from dataclasses import dataclass

from deskhand.core.base_model import Model
from deskhand.core.errors import DeskhandError
from deskhand.core.results import WriteResult
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.playbooks import steps as s
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.describe import describe_target
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import Values, bind, evaluate, render
from deskhand.runs.context import builtin_values
from deskhand.runs.jobs import Record
from deskhand.runs.journal import Mark
from deskhand.runs.outcomes import Done
from deskhand.runs.state import RunState
from deskhand.runs.walk import Frame, walk


class Entered(Model):
    """A value that a step put into the form."""

    label: str
    text: str
    field: str | None = None
    """The field of the request that was seen to carry the value."""
    is_option: bool = False
    sent_as: str | None = None
    """What the form sends for the option, where that is not its text but a code of the site's own."""


class Form(Model):
    """How a step came to send its write, or to ask."""

    entered: list[Entered] = []
    button: str | None = None
    look_at: str | None = None
    """An address of the site at which the change would show."""


class Rule(Model):
    """The condition under which an approval is needed: `subject` `test` `operand`."""

    subject: str
    test: str
    operand: str


@dataclass
class Place:
    """Where the playbook stood when it came to a step."""

    step: s.Step
    playbook: Playbook
    values: Values
    url: str | None
    entered: list[tuple[Entered, str | None]]
    """Each value, with the one that the form sends for it if that is another."""


async def places_of(record: Record, keys: set[str]) -> dict[str, Place]:
    """Walk the steps with the values in the journal, as the run did, until each of these has been met."""
    state, plan = record.state or RunState(), record.job.plan
    builtins, found = builtin_values(record.job), dict[str, Place]()
    wrote = {entry.actor.key for entry in state.ledger.released()}
    entered: dict[str, tuple[Entered, str | None]] = {}
    url: str | None = None

    async def through(playbook: Playbook, top: Frame) -> object:
        async def visit(step: s.Step, frame: Frame) -> Done | bool:
            nonlocal url
            key = frame.key(step)
            if isinstance(step, s.Use):
                used = plan.used[step.playbook]
                given = {name: evaluate(value, frame.values) for name, value in step.params.items()}
                inner = Frame(builtins | check_params(used, given, top.locale), top.locale, round=f"{key}/")
                return await through(used, inner) is True or Done()
            mark = state.journal.get(key) or Mark()
            if not mark.skipped and (value := _entered(step, frame.values)):
                entered[value.label] = value, mark.value if isinstance(mark.value, str) else None
            if key in keys:
                found[key] = Place(step, playbook, frame.values, url, [*entered.values()])
            if isinstance(step, s.Open):
                url = _address(record, step, frame.values)
            if isinstance(step, s.Open) or key in wrote:
                entered.clear()
            return found.keys() == keys or Done(mark.value)

        return await walk(playbook.steps, top, visit)

    if plan.playbook and keys and not state.place_lost:
        with suppress(DeskhandError):  # The steps that were met before a missing value are still explained.
            await through(plan.playbook, Frame(builtins | plan.params, plan.site.locale))
    return found


def _entered(step: s.Step, values: Values) -> Entered | None:
    match step:
        case s.Fill():
            text = "(a secret)" if step.secret or step.totp else render(step.text, values)
        case s.Select():
            text = render(step.option, values)
        case s.Tick():
            text = "Yes" if step.verb == "check" else "No"
        case s.Upload():
            text = render(step.file, values).rpartition("/")[2]
        case _:
            return None
    row = ", ".join(render(each, values) for each in step.within.row.values())
    places = ", ".join(filter(None, (row, step.within.region and render(step.within.region, values))))
    label = _label(step.target, values) + f" ({places})" * bool(places)
    return Entered(label=label, text=text, is_option=isinstance(step, s.Select))


def _label(target: s.Target, values: Values) -> str:
    locator = bind(target[0], values)
    return locator.name or describe_target((locator,))


def _address(record: Record, step: s.Open, values: Values) -> str | None:
    with suppress(DeskhandError):
        return resolve(record.job.plan.site.url, bind(s.Open(url=step.url), values).url)
    return None


def form_of(record: Record, place: Place | None, write: WriteResult | None) -> Form:
    site, path = record.job.plan.site, record.result.path
    if not place:
        return Form(look_at=site.url)
    sent = dict(write.fields if write else {})

    def with_its_field(value: Entered, other: str | None) -> Entered:
        same = s.Condition(test="is", operand=other or value.text)
        for name, texts in sent.items():
            with suppress(DeskhandError):
                if len(texts) == 1 and compare(texts[0], same, site.locale):
                    del sent[name]
                    is_code = value.is_option and texts[0].casefold() != value.text.casefold()
                    return value.model_copy(update={"field": name, "sent_as": texts[0] if is_code else None})
        return value

    entered = [with_its_field(*each) for each in place.entered]
    if path == "handoff":  # The agent may have entered other values than the playbook's.
        entered = [each for each in entered if each.field]
    proof = (isinstance(place.step, s.PageStep) and place.step.done_when) or place.playbook.done_when
    opened = [_address(record, step, place.values) for step in proof if isinstance(step, s.Open)]
    address = next(filter(None, [*opened, place.url]), site.url)
    return Form(
        entered=entered,
        button=_label(place.step.target, place.values) if isinstance(place.step, s.Click) else None,
        look_at=address if origin_of(address) in site_origins(site) else site.url,
    )


def rule_of(record: Record, place: Place | None, form: Form) -> Rule | None:
    """The condition of the approval that the run waits for, if it has one."""
    question = record.state.question if record.state else None
    approval = question.held.approval if question and question.held else None
    if not approval and place and isinstance(place.step, s.Approve):
        approval = place.step.approval
    if not (approval and (when := approval.when)):
        return None
    labels = {each.field: each.label for each in form.entered if each.field}
    subject = (
        labels.get(when.field or "") or when.field or (when.value or "").replace("${", "").replace("}", "")
    )
    operand = when.operand
    with suppress(DeskhandError):
        operand = render(operand, place.values if place else {})
    return Rule(subject=subject, test=when.test, operand=operand)
