"""Handing work to the agent: a playbook's broken steps, or its `agent` step."""

from collections.abc import Sequence
from dataclasses import replace

from deskhand.activities.messages import Handoff, Report
from deskhand.agent import prompts
from deskhand.errors import Code, DeskhandError, Error
from deskhand.guardrails.ledger import Actor
from deskhand.guardrails.permit import Permit
from deskhand.guardrails.scope import scope_of
from deskhand.jobs import Mark
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import (
    Action,
    Expect,
    Fill,
    Instruct,
    Open,
    PageStep,
    ReadTable,
    Request,
    Sees,
    Select,
    Step,
)
from deskhand.playbooks.values import render, stored_names
from deskhand.workflows.clerk import Account
from deskhand.workflows.delegate import delegate
from deskhand.workflows.mending import LAST_GOOD_RUN, Mender
from deskhand.workflows.running import Running, words
from deskhand.workflows.walk import Frame

_STEPS_TOLD = 15
# Not an ambiguous name or a missing row: there the agent could only guess which record is meant.
_CHANGED_PAGE = (
    Code.TARGET_NOT_FOUND,
    Code.ACTION_FAILED,
    Code.UNEXPECTED_DIALOG,
    Code.SITE_ERROR,
    Code.CHECK_FAILED,
    Code.WRITE_REJECTED,
)
_NEVER_REPLACED = (Expect, Sees, Request, ReadTable)


def may_hand_off(step: Action, error: Error) -> bool:
    """The agent may replace actions and reads, never checks or branches."""
    return error.code in _CHANGED_PAGE and not _is_kept(step)


def _is_kept(step: PageStep) -> bool:
    """The id that a `select` stores says which record may be written, so it cannot be the model's word."""
    pins = isinstance(step, Select) and step.store_as is not None
    return pins or step.on_failure == "abort" or isinstance(step, _NEVER_REPLACED)


async def hand_off(
    run: Running,
    mender: Mender,
    step: Action,
    frame: Frame,
    rest: Sequence[Step],
    report: Report,
    permit: Permit,
) -> Expect | None:
    """Lets the agent do the steps from the failed one through the next check, and gives that check."""
    progress, playbook, key = run.progress, mender.playbook, frame.key(step)
    assert report.failure
    todo, check = _through_next_check(step, rest)
    mender.hand_over(todo, frame, report)
    done = [
        f"{a.step}. {a.action}" for a in progress.actions if a.step in progress.journal and a.outcome == "ok"
    ]
    handoff = Handoff(
        done=tuple(dict.fromkeys(done))[-_STEPS_TOLD:],
        failure=f"{words(step, frame)}: {report.failure.message}",
        writes=tuple(entry.result() for entry in run.ledger.released()[-_STEPS_TOLD:]),
        todo=tuple(_instruction(each, frame) for each in todo),
        check=words(check, frame) if check else None,
        wanted=tuple(sorted(stored_names(todo))),
    )
    goal = run.job.request.directive or f"{playbook.description or playbook.name} {run.job.plan.params}"
    actor = Actor(step=key, key=key, round=frame.round, attempt=str(progress.attempts), handoff=True)
    progress.path = "handoff"
    run.browser.on_track |= isinstance(step, Open)
    marks = {frame.key(each): Mark(opens=each is step and isinstance(step, Open)) for each in todo}
    try:
        account = Account(actor, _bounds(run, playbook, goal, permit))
        end = await delegate(run, goal, account, handoff=handoff)
    finally:
        if run.ledger.binding([key]):
            progress.journal |= marks  # However this ends, those steps must not run after all.
    if not end.success and not (check and run.ledger.binding([key])):
        code = end.error.code if end.error else Code.AGENT_GAVE_UP
        error = run.failed(
            step, frame, report, f"The agent took over and did not finish: {end.summary}"
        ).error
        raise DeskhandError(code, error.message, **error.details)
    for each in todo:
        for name in stored_names([each]):
            if name not in end.data:
                raise DeskhandError(
                    Code.AGENT_GAVE_UP, f'The agent did not read "{name}" for step {each.id}.'
                )
            marks[frame.key(each)] = Mark(value=end.data[name])
    progress.journal |= marks
    progress.failures.pop(key, None)
    return check


async def instruct(
    run: Running, playbook: Playbook, step: Instruct, frame: Frame, permit: Permit
) -> Expect | None:
    """Lets the agent do an `agent` step, and gives the check that decides."""
    progress, key, name = run.progress, frame.key(step), step.store_as
    check = Expect(id=step.id, checks=step.checks, timeout=step.timeout) if step.checks else None
    goal = prompts.step(
        render(step.instruction, frame.values),
        playbook.description or playbook.name,
        [entry.result() for entry in run.ledger.released()[-_STEPS_TOLD:]],
        words(check, frame) if check else None,
    )
    actor = Actor(step=key, key=key, round=frame.round, attempt=str(progress.attempts), handoff=True)
    progress.path, progress.skip_checks = "handoff", False
    try:
        # The scope comes from the instruction without its values, which a page may have supplied.
        account = Account(actor, _bounds(run, playbook, step.instruction, permit))
        end = await delegate(
            run, goal, account, step.instruction, output_schema={"required": [name]} if name else None
        )
    finally:
        if run.ledger.binding([key]):
            progress.journal[key] = Mark()  # However this ends, the step must not run again.
    if not end.success and (name or not (check and run.ledger.binding([key]))):
        code = end.error.code if end.error else Code.AGENT_GAVE_UP
        raise DeskhandError(code, f"Step {key} (agent) failed. {end.summary}", step=key)
    progress.journal[key] = Mark(value=end.data[name] if name else None)
    return check


def _through_next_check(step: Action, rest: Sequence[Step]) -> tuple[list[Action], Expect | None]:
    todo: list[Action] = []
    for each in (step, *rest):
        if isinstance(each, Expect):
            return todo, each
        if not isinstance(each, PageStep) or _is_kept(each):
            break
        todo.append(each)
        if each.checks:
            return todo, Expect(id=each.id, checks=each.checks, timeout=each.timeout)
    return todo, None


def _instruction(step: Action, frame: Frame) -> str:
    told = words(step, frame)
    if isinstance(step, Fill):
        try:
            return f"{told} with {render(step.text, frame.values)!r}"
        except DeskhandError:  # A secret, which the model knows by name, or a value yet to be read.
            return f"{told} with {step.text}"
    return "".join([told, *(f" as {name}" for name in stored_names([step]))])


def _bounds(run: Running, playbook: Playbook, goal: str, permit: Permit) -> Permit:
    """`may_write`; else the writes of the last good run; else the rules for a run with no playbook."""
    if permit.rules is not None:
        return permit
    known = run.progress.mending[playbook.name]
    if known.writes is not None and not known.borrowed:
        return replace(permit, rules=known.writes, source=LAST_GOOD_RUN)
    if run.job.request.scope or permit.scope != "interact":
        return permit
    return replace(permit, scope=scope_of(goal))
