"""Runs a job that matches no playbook: the agent does it, and may call the site's playbooks."""

from pydantic_core import to_json

from deskhand.activities.messages import AgentEnd, Resume
from deskhand.agent import playbook_offers, prompts
from deskhand.agent.calls import ToolResult
from deskhand.agent.moves import only_drew
from deskhand.agent.outcomes import value_words
from deskhand.core.errors import Code, Error
from deskhand.core.results import ActionResult
from deskhand.guardrails.intent.scope import lacks
from deskhand.guardrails.writes.ledger import AGENT_KEY, Actor, intended_writes
from deskhand.guardrails.writes.rulings import Permission, Permit
from deskhand.playbooks.steps import Expect
from deskhand.runs.evidence import is_verified
from deskhand.runs.executor import follow
from deskhand.runs.outcomes import ContinueAsNew, Ending, Failed, Finished, Previewed
from deskhand.runs.recovery import place_lost
from deskhand.runs.state import PlaybookCall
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
    resume = Resume()
    if calls:  # This is a new execution after a review or a long loop, so the conversation is gone.
        if not calls[-1].done and (ended := await _follow(run, calls[-1], lock)):
            return ended
        resume = Resume(turns=calls[-1].turns, actions=calls[-1].action)
    goal = _goal(run)
    while True:
        actor = Actor(step=AGENT_KEY, key=AGENT_KEY, attempt=str(state.attempts))
        permission = Permission(
            actor=actor, permit=Permit(run.site, None, {}, job.scope, job.request.dry_run)
        )
        state.raise_if_ending()
        end = await run.agent.delegate(
            goal,
            permission,
            job.request.directive,
            output_schema=job.request.output_schema,
            playbooks=tuple(playbook_offers.heading(job.plan.used[name]) for name in job.plan.offered),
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


def _goal(run: WorkflowContext) -> str:
    request = run.job.request
    lines = [request.directive or ""]
    if request.params:
        lines.append(f"Values: {request.params}")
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

    Success needs the write or file that the job asked for.
    """
    state, ledger, calls = run.state, run.state.ledger, run.state.calls
    sole = calls[0] if len(calls) == 1 else None
    # Values that a playbook read override the model's, unless an output schema defines the data.
    state.data = end.data | (sole.data if sole and run.job.request.output_schema is None else {})
    if not end.success:
        return Failed(end.error or Error(code=Code.AGENT_GAVE_UP, message=end.summary))
    if run.has_browser():
        drained = await run.perform(Expect(), {}, permission, drain=True, last=bool(intended_writes(ledger)))
        if drained.failure and drained.failure.code in (Code.WRITE_BLOCKED, Code.WRITE_REJECTED):
            return Failed(run.error_of(Expect(), run.frame({}), drained))
    wrote = intended_writes(ledger)
    by_hand = any(entry.actor.key == AGENT_KEY for entry in wrote)
    outcomes = {call.outcome for call in calls}
    outcome = outcomes.pop() if len(outcomes) == 1 and not by_hand else None
    drew = only_drew(state.actions, ledger)
    lacking = lacks(run.job.request.directive or "", made_a_file=bool(state.files), drew=drew)
    if lacking and not wrote and not outcome:
        what = "Only the page's own writes" if ledger.binding() else "No write"
        what += " went out" + " and no file was made" * (lacking == "file")
        return Failed.of(Code.NOT_PROVEN, f"{what}, though the agent says: {end.summary}")
    return Finished(outcome, end.summary)
