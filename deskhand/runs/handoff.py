"""Handing work to the agent: a playbook's broken steps, or its `agent` step."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.results import WriteResult
from deskhand.guardrails.writes.rulings import Permission
from deskhand.playbooks import steps as s
from deskhand.playbooks.describe import describe
from deskhand.playbooks.values import bind, render, stored_names
from deskhand.runs.attempts import Attempts
from deskhand.runs.context import AgentJob, AgentResult, RunContext
from deskhand.runs.healing.healer import LAST_GOOD_RUN
from deskhand.runs.journal import UNFINISHED, Mark
from deskhand.runs.outcomes import Failed, Previewed
from deskhand.runs.reports import StepReport
from deskhand.runs.state import kind_of
from deskhand.runs.walk import Frame, worded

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
_NEVER_REPLACED = (s.Expect, s.Sees, s.Request, s.ReadTable)

Handback = s.Expect | Failed | Previewed | None
"""The check that decides whether the agent did its part, if there is one, or else why the run ends."""


def may_hand_off(step: s.Action, error: Error, *, acted: bool = False) -> bool:
    """The agent may replace actions and reads, never checks or branches. It is no help with an error page."""
    if error.outage and error.code == Code.SITE_ERROR:
        return False
    if error.details.get("look") == "broken":
        return False
    if isinstance(step, s.ReadTable):  # Once its pager was clicked, the first rows are out of sight.
        return (
            error.code == Code.TARGET_NOT_FOUND and not acted and step.on_failure not in ("abort", "person")
        )
    return error.code in _CHANGED_PAGE and not _is_kept(step)


def _is_kept(step: s.PageStep) -> bool:
    """The id that a `select` stores says which record may be written, so it cannot be the model's word."""
    pins = isinstance(step, s.Select) and step.store_as is not None
    return pins or step.on_failure in ("abort", "person") or isinstance(step, _NEVER_REPLACED)


async def hand_off(
    run: RunContext, attempts: Attempts, step: s.Action, frame: Frame, report: StepReport
) -> Handback:
    """Lets the agent do the steps from the failed one through the next check."""
    state, playbook, key = run.state, attempts.healer.playbook, frame.key(step)
    assert report.failure
    table = None
    if isinstance(step, s.ReadTable):
        # This yields no repair, which would rename the columns by which later steps use the rows.
        table = bind(step.model_copy(update={"checks": (), "done_when": ()}), frame.values)
        todo, check = through_next_check(step, (), lambda _: False)
    else:
        todo, check = through_next_check(step, frame.rest)
        attempts.healer.hand_over(todo, frame, report)
    done = [f"{a.step}. {a.action}" for a in state.actions if a.step in state.journal and a.outcome == "ok"]
    goal = run.job.request.directive or f"{playbook.description or playbook.name} {run.job.plan.params}"
    permission = _permission(attempts, step, frame)
    steps = "; ".join(map(describe, playbook.steps))
    job = AgentJob(
        permission=permission,
        to_plan=f"{goal}\nIts steps: {steps}" if permission.permit.rules is None else None,
        instruction=goal,
        done=tuple(dict.fromkeys(done))[-_STEPS_TOLD:],
        failure=f"{worded(step, frame.values)}: {report.failure.message}",
        todo=tuple(_instruction(each, frame) for each in todo),
        writes=_last_writes(run),
        check=worded(check, frame.values) if check else None,
        wanted=tuple(sorted(stored_names(todo))),
        table=table,
    )
    state.path = "handoff"
    run.page.on_track |= isinstance(step, s.Open)
    end = None
    try:
        end = await run.run_agent(job)
    finally:
        # However this ends, the steps that have led to a write must not run after all.
        if state.ledger.binding([key]) or (isinstance(end, AgentResult) and end.success):
            _mark(run, todo, frame, end if isinstance(end, AgentResult) else None)
    if isinstance(end, Previewed):
        return end
    if not end.success and not (check and state.ledger.binding([key])):
        error = run.error_of(step, frame, report, f"The agent took over and did not finish: {end.summary}")
        return Failed(error.model_copy(update={"code": end.error.code if end.error else Code.AGENT_GAVE_UP}))
    for each in todo:
        for name in stored_names([each]) - end.data.keys():
            message = f'The agent did not read "{name}" for step {each.id}.'
            return Failed(Error(code=Code.AGENT_GAVE_UP, message=message))
    state.forget_failures(key)
    return check


def _mark(run: RunContext, todo: Sequence[s.Action], frame: Frame, end: AgentResult | None) -> None:
    actions = {entry.actor.action for entry in run.state.ledger.binding([frame.key(todo[0])])}
    presses = [each for each in todo if isinstance(each, s.Click | s.Press)]
    # Each press may be one that writes, so only as many writes show that an agent cut short got through.
    unfinished = not (end and end.success) and len(presses) > len(actions)
    for each in todo:
        [value] = [end.data.get(name) if end else None for name in stored_names([each])] or [None]
        # The run cannot start again from a later `open`: the agent may have written before it.
        kind = kind_of(each) if each is todo[0] or not isinstance(each, s.Open) else "act"
        skipped = UNFINISHED if unfinished and each is presses[-1] else None
        run.state.mark(frame.key(each), Mark(kind=kind, value=value, loaded=True, skipped=skipped))


async def instruct(run: RunContext, attempts: Attempts, step: s.Instruct, frame: Frame) -> Handback:
    """Lets the agent do an `agent` step."""
    state, playbook, key, name = run.state, attempts.healer.playbook, frame.key(step), step.store_as
    check = s.Expect(id=step.id, checks=step.checks, timeout=step.timeout) if step.checks else None
    job = AgentJob(
        permission=(permission := _permission(attempts, step, frame)),
        to_plan=step.instruction if permission.permit.rules is None else None,
        instruction=render(step.instruction, frame.values),
        asked=step.instruction,
        purpose=playbook.description or playbook.name,
        writes=_last_writes(run),
        check=worded(check, frame.values) if check else None,
        wanted=(name,) if name else (),
    )
    state.path, end = "handoff", None
    try:
        end = await run.run_agent(job)
    finally:
        result = end if isinstance(end, AgentResult) and end.success else None
        if result or state.ledger.binding([key]):  # However this ends, the step must not run again.
            value = result.data[name] if result and name else None
            state.mark(
                key, Mark(kind="act", value=value, loaded=True, skipped=None if result else UNFINISHED)
            )
    if isinstance(end, Previewed):
        return end
    if not end.success and (name or not (check and state.ledger.binding([key]))):
        code = end.error.code if end.error else Code.AGENT_GAVE_UP
        return Failed(
            Error(code=code, message=f"Step {key} (agent) failed. {end.summary}", details={"step": key})
        )
    return check


def _last_writes(run: RunContext) -> tuple[WriteResult, ...]:
    return tuple(entry.result() for entry in run.state.ledger.released()[-_STEPS_TOLD:])


def through_next_check(
    step: s.Action, rest: Sequence[s.Step], is_kept: Callable[[s.PageStep], bool] = _is_kept
) -> tuple[list[s.Action], s.Expect | None]:
    """A step with its own `done_when` is handed over alone, since that speaks only of its own writes."""
    todo: list[s.Action] = []
    for each in (step, *rest):
        if isinstance(each, s.Expect):
            return todo, each
        if not isinstance(each, s.PageStep) or is_kept(each) or (todo and (each.done_when or step.done_when)):
            break
        todo.append(each)
        if each.checks:
            return todo, s.Expect(id=each.id, checks=each.checks, timeout=each.timeout)
    return todo, None


def _instruction(step: s.Action, frame: Frame) -> str:
    told = worded(step, frame.values)
    if isinstance(step, s.Typed):
        try:
            return f"{told} with {render(step.text, frame.values)!r}"
        except DeskhandError:  # A secret, which the model knows by name, or a value yet to be read.
            return f"{told} with {step.text}"
    return "".join([told, *(f" as {name}" for name in stored_names([step]))])


def _permission(attempts: Attempts, step: s.Step, frame: Frame) -> Permission:
    """`may_write`; else the writes of the last good run; else no rules, and a plan sets the scope."""
    permit, known = attempts.permit(frame), attempts.healer.state
    if permit.rules is None and known.writes is not None and not known.borrowed:
        permit = replace(permit, rules=known.writes, source=LAST_GOOD_RUN)
    return Permission(actor=attempts.actor(step, frame).model_copy(update={"handoff": True}), permit=permit)
