"""Runs a job that matches no playbook: the agent does it, and may call the site's playbooks."""

from pydantic_core import to_json

from deskhand.activities.messages import AgentEnd, Resume
from deskhand.agent import playbook_offers, prompts
from deskhand.agent.calls import ToolResult
from deskhand.agent.outcomes import value_words
from deskhand.core.errors import Code, Error
from deskhand.core.results import ActionResult
from deskhand.guardrails.writes.ledger import AGENT_KEY, Actor, intended_writes
from deskhand.guardrails.writes.rulings import Permission, Permit
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.steps import Expect, Use
from deskhand.playbooks.values import walk
from deskhand.runs.blocked_reads import advice_on_blocked
from deskhand.runs.executor import follow
from deskhand.runs.outcomes import ContinueAsNew, Ending, Failed, Finished, Previewed
from deskhand.runs.planned_job import prove, require_right_site, what_is_lacking
from deskhand.runs.proof.evidence import is_verified
from deskhand.runs.recovery import place_lost
from deskhand.runs.state import PlaybookCall
from deskhand.workflows.run.agent_plan import make_plan
from deskhand.workflows.run.context import WorkflowContext
from deskhand.workflows.run.locking import RunLock


async def do_agent_job(run: WorkflowContext, lock: RunLock) -> Ending | ContinueAsNew:
    """Runs agents until the job ends.

    An agent ends when it asks for a playbook, and after the playbook has run, a new agent continues the
    conversation.
    """
    job, state, calls = run.job, run.state, run.state.calls
    if state.place_lost:
        return place_lost(state.step_of_last_write())
    if state.is_to_be_sent_again(AGENT_KEY):
        state.go_back_to_send_again()
    if not state.plan:
        await _plan(run, lock)
    resume = Resume()
    if calls:  # This is a new execution after a review or a long loop, so the conversation is gone.
        if not calls[-1].done and (ended := await _follow(run, calls[-1], lock)):
            return ended
        resume = Resume(turns=calls[-1].turns, actions=calls[-1].action)
    goal, reads = _goal(run), run.scope in ("read", "navigate")
    writing = [name for name in job.plan.offered if _lists_a_write(job.plan, name)]
    offered = [name for name in job.plan.offered if not (run.browses or (reads and name in writing))]
    while True:
        actor = Actor(step=AGENT_KEY, key=AGENT_KEY, attempt=str(state.attempts))
        permit = Permit(run.site, None, {}, run.scope, job.request.dry_run, binding=run.binding)
        permission = Permission(actor=actor, permit=permit)
        state.raise_if_ending()
        end = await run.agent.delegate(
            goal,
            permission,
            state.plan,
            job.request.directive,
            output_schema=job.request.output_schema,
            playbooks=tuple(playbook_offers.heading(job.plan.used[name]) for name in offered),
            writing=tuple(
                name for name in offered if name in writing or job.plan.used[name].may_write is None
            ),
            written=tuple(_subject(run, call) for call in calls if _wrote(run, call)),
            resume=resume,
        )
        if isinstance(end, Previewed):
            return end
        if not (end.playbook and end.resume):
            return await _conclude(run, end, permission)
        call = PlaybookCall(
            name=end.playbook.name,
            params=end.playbook.params,
            turns=end.resume.turns,
            action=end.resume.actions,
        )
        state.begin_playbook_call(call)
        state.actions.append(
            ActionResult(step=call.step, action=f"run_playbook {call.name}", outcome="ok", duration_ms=0)
        )
        run.page.abandon()
        if ended := await _follow(run, call, lock):
            return ended
        result = ToolResult(
            call_id=end.call_id,
            text=_describe_call(run, call),
            content=value_words(call.data) if call.data else "",
        )
        resume = end.resume.model_copy(update={"results": (*end.resume.results, result)})


async def _plan(run: WorkflowContext, lock: RunLock) -> None:
    """Has the model read the directive, and takes the lock if the job may write."""
    run.state.record_plan(await make_plan(run, run.directive))
    require_right_site(run)
    await lock.take(None, run.job.plan.params)


def _lists_a_write(plan: Plan, name: str) -> bool:
    playbook = plan.used[name]
    used = (step.playbook for step in walk(playbook.steps) if isinstance(step, Use))
    return bool(playbook.may_write) or any(_lists_a_write(plan, each) for each in used)


def _goal(run: WorkflowContext) -> str:
    lines = [run.directive, *[prompts.NO_SITE] * run.browses]
    if sent := [entry.write for entry in run.state.ledger.binding()]:
        lines.append(f"These writes have landed already: {[f'{each.method} {each.url}' for each in sent]}")
    lines += [_describe_call(run, call) for call in run.state.calls if call.done]
    return "\n".join(lines)


async def _follow(run: WorkflowContext, call: PlaybookCall, lock: RunLock) -> Ending | ContinueAsNew | None:
    """Runs a playbook for the agent.

    A failure ends the run, so that the agent cannot work around a refusal.
    """
    playbook, state, round = run.job.plan.used[call.name], run.state, f"{call.step}/"
    await lock.take(playbook, call.params)
    if not isinstance(ended := await follow(run, playbook, call.params, round), Finished):
        return ended
    call.done, call.outcome, call.data = True, ended.outcome, dict(state.data)
    call.verified, state.path = is_verified(state.ledger, state.journal, round), "agent"
    return None


def _wrote(run: WorkflowContext, call: PlaybookCall) -> bool:
    return any(entry.actor.key.startswith(f"{call.step}/") for entry in run.state.ledger.binding())


def _subject(run: WorkflowContext, call: PlaybookCall) -> str:
    return playbook_offers.subject(run.job.plan.used[call.name], call.params)


def _describe_call(run: WorkflowContext, call: PlaybookCall) -> str:
    """Tells the model which playbook ran, and how it ended."""
    named = f"{call.name} {to_json(call.params).decode()[:300]}"
    return prompts.ran(named, call.outcome, wrote=_wrote(run, call), checked=call.verified)


async def _conclude(run: WorkflowContext, end: AgentEnd, permission: Permission) -> Ending:
    """Turns the agent's claim into the run's ending.

    Success needs the bound writes or the file that the plan asks for, and each stated proof must hold.
    """
    state, ledger, calls = run.state, run.state.ledger, run.state.calls
    sole = calls[0] if len(calls) == 1 else None
    # Values that a playbook read override the model's, unless an output schema defines the data.
    state.data = end.data | (sole.data if sole and run.job.request.output_schema is None else {})
    if not end.success:
        error = end.error or Error(code=Code.AGENT_GAVE_UP, message=end.summary)
        return Failed(error.model_copy(update={"message": error.message + advice_on_blocked(run)}))
    if run.has_browser():
        last = bool(intended_writes(ledger)) and not state.proofs
        drained = await run.perform(Expect(), {}, permission, drain=True, last=last)
        if drained.failure and drained.failure.code in (Code.WRITE_BLOCKED, Code.WRITE_REJECTED):
            return Failed(run.error_of(Expect(), run.frame({}), drained))
    if doubt := await prove(run):
        return doubt
    wrote = intended_writes(ledger)
    by_hand = any(entry.actor.key == AGENT_KEY for entry in wrote)
    outcomes = {call.outcome for call in calls}
    outcome = outcomes.pop() if len(outcomes) == 1 and not by_hand else None
    if run.binding:
        lacking = what_is_lacking(state, run.binding)
    else:
        only_reads = run.job.request.scope in ("read", "navigate")
        lacking = None if only_reads else "The model gave no valid plan, so the run could only read"
    if lacking:
        return Failed.of(Code.NOT_PROVEN, f"{lacking}, though the agent says: {end.summary}")
    return Finished(outcome, end.summary)
