"""Decides whether a new playbook gets `skip_if_done`.

A run that skips reports success with no write. So the job must be seen to set a state of one existing
record, and `done_when` must check exactly that. Words can only speak against it.
"""

from collections.abc import Sequence

from deskhand.core.job_plans import JobPlan
from deskhand.guardrails.writes.deeds import deeds_of, deeds_of_controls, is_id, segments_of
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import names, stored_names, walk
from deskhand.runs.learning.directive import whole_words
from deskhand.runs.learning.steps import BuiltStep
from deskhand.runs.learning.trail import PageSnapshot, Sent
from deskhand.runs.learning.writes import creates, writes_of

ADDED = "skip_if_done is on: if done_when holds before the job, a run sends nothing and ends as already_done."
_MAY_ADD = "the job may add a record, send something or move money"
_CREATED = 201


def not_added(why: str) -> str:
    return (
        f"skip_if_done is not set, since {why}. So a run tries the job even if it is done already. "
        "Set it only if no earlier job can make done_when hold in place of this one."
    )


def why_not_to_skip(
    playbook: Playbook, built: Sequence[BuiltStep], plan: JobPlan | None = None
) -> str | None:
    """Returns the reason against `skip_if_done`, or None if it is safe. The playbook has a `done_when`."""
    writers = [each for each in built if writes_of(each.source)]
    sent = [one for each in writers for one in writes_of(each.source)]
    if not sent:
        return "its write was not seen"
    deeds = deeds_of_controls(each.source.name for each in writers).union(
        *(deeds_of(one.write) for one in sent), (plan and plan.deeds) or ()
    )
    adds = (plan and plan.creates) or any(creates(one) or one.http_status == _CREATED for one in sent)
    if "delete" in deeds:
        return "a record whose name is mistyped would pass for one that is deleted"
    if adds or deeds:
        return _MAY_ADD
    steps = [*walk(playbook.steps)]
    if any(isinstance(step, s.ForEach | s.Use | s.Instruct | s.Download) for step in steps) or stored_names(
        step for step in steps if not isinstance(step, s.Select)
    ):
        return "the job does more than one change, or gives data that a skipped run would lack"
    finders = names([each.step for each in built if not _is_entry(each)]) & playbook.params.keys()
    # A search box may look like any field. Its text then goes on to pick the record.
    entries = [each for each in built if _is_entry(each) and not set() < names(each.step) <= finders]
    if any(not isinstance(each.step, s.Select | s.Tick) for each in entries):
        return "the job enters a text or a file, which may add something, such as a comment or a payment"
    proof = playbook.done_when
    if not (finders and isinstance(proof[0], s.Open) and names(steps) & {*playbook.params} <= names(proof)):
        return "done_when does not find the record on a page of its own, by all of the job's params"
    states = _states_in(proof, finders)
    options = {each.step.option.casefold() for each in entries if isinstance(each.step, s.Select)}
    sets_a_cell = bool(options & states) and _columns_in(proof) <= _picked_row(built).keys()
    if len(sent) > 1 or not (_updates(sent[0]) or (entries and _goes_to_a_record(sent[0])) or sets_a_cell):
        return _MAY_ADD
    ticks = [each for each in entries if isinstance(each.step, s.Tick) and not _is_radio(each)]
    if options - states or (ticks and len(entries) > 1):
        return "done_when does not check each of the job's choices by its column in in_row"
    if not (options or any(_came_with(writers[0], state, built) for state in states)):
        return "done_when does not check, by its column in in_row, a state that the job was seen to change"
    return None


def _is_entry(built: BuiltStep) -> bool:
    """Whether the step gives a value. A tick in a row only picks that row."""
    step = built.step
    return (built.source.enters and not (isinstance(step, s.Tick) and step.within.row)) or (
        isinstance(step, s.Click) and step.answer is not None
    )


def _is_radio(built: BuiltStep) -> bool:
    return bool(built.source.control and built.source.control.role == "radio")


def _updates(sent: Sent) -> bool:
    """Whether the request says by its method that it changes what is there. A form says so in `_method`."""
    [method, *_] = sent.write.fields.get("_method") or [sent.write.method]
    return method.upper() in ("PUT", "PATCH")


def _goes_to_a_record(sent: Sent) -> bool:
    return any(map(is_id, segments_of(sent.write.url)[-1:]))


def _checks(proof: Sequence[s.Step]) -> list[s.Check]:
    return [check for step in proof if isinstance(step, s.PageStep) for check in step.checks]


def _states_in(proof: Sequence[s.Step], finders: set[str]) -> set[str]:
    """The texts that the record's own row must have in a named column, apart from those that find it."""
    rows = (c for c in _checks(proof) if c.kind == "expect" and names(c.within.row) & finders)
    texts = (text for check in rows for text in check.within.row.values())
    return {text.casefold() for text in texts if text and not names(text) & finders}


def _columns_in(proof: Sequence[s.Step]) -> set[str]:
    return {column for check in _checks(proof) for column in check.within.row}


def _picked_row(built: Sequence[BuiltStep]) -> dict[str, str]:
    """The cells of the row from which the job picked its record, as they were before the write."""
    controls = (each.source.control for each in reversed(built) if each.picks)
    return next((control.row.cells for control in controls if control and control.row), {})


def _came_with(writer: BuiltStep, state: str, built: Sequence[BuiltStep]) -> bool:
    """Whether the record was seen without this state before the write."""
    if row := _picked_row(built):
        return not any(whole_words(state).search(cell) for cell in row.values())
    return _shows(writer.source.after, state) and not _shows(writer.source.before, state)


def _shows(page: PageSnapshot, state: str) -> bool:
    return any(whole_words(state).search(text) for text in (*page.headings, *page.values.values()))
