"""A job that no playbook's pattern fits. The agent does it, by hand or with the site's playbooks."""

from collections.abc import Awaitable, Callable

from pydantic import JsonValue
from pydantic_core import to_json

from deskhand.activities.messages import AgentEnd, Resume
from deskhand.agent import offers, prompts
from deskhand.agent.calls import Told
from deskhand.agent.claims import BY_HAND, meant, only_drew
from deskhand.agent.outcomes import value_words
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Actor
from deskhand.guardrails.permit import Permit
from deskhand.guardrails.scope import lacks
from deskhand.jobs import PlaybookCall
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Expect
from deskhand.results import ActionResult
from deskhand.workflows.clerk import Account
from deskhand.workflows.delegate import delegate
from deskhand.workflows.endings import Done
from deskhand.workflows.journal import Replay
from deskhand.workflows.playbook import Following
from deskhand.workflows.running import Running

TakeLock = Callable[[Playbook, dict[str, JsonValue]], Awaitable[None]]


async def improvise(run: Running, take_lock: TakeLock) -> Done:
    """An agent ends when it asks for a playbook. Another goes on with its conversation afterwards."""
    job, progress, calls = run.job, run.progress, run.progress.calls
    resume = Resume()
    if calls:  # A new execution, after a review or a long loop. The conversation is gone.
        if not calls[-1].done:
            await _follow(run, calls[-1], take_lock)
        resume = Resume(turns=calls[-1].turns, actions=calls[-1].action)
    goal = _goal(run)
    while True:
        actor = Actor(step=BY_HAND, key=BY_HAND, attempt=str(progress.attempts))
        account = Account(actor, Permit(run.site, None, {}, job.scope, job.request.dry_run))
        end = await delegate(
            run,
            goal,
            account,
            job.request.directive,
            output_schema=job.request.output_schema,
            playbooks=tuple(offers.heading(job.plan.used[name]) for name in job.plan.offered),
            written=tuple(_subject(run, call) for call in calls if _wrote(run, call)),
            resume=resume,
        )
        if not (end.playbook and end.resume):
            return await _conclude(run, end, account)
        call = PlaybookCall(
            name=end.playbook.name,
            params=end.playbook.params,
            turns=end.resume.turns,
            action=end.resume.actions,
        )
        calls.append(call)
        progress.actions.append(
            ActionResult(step=call.step, action=f"run_playbook {call.name}", outcome="ok", duration_ms=0)
        )
        # It starts as it would by itself: with no page, and nothing to go back to.
        progress.journal.clear()
        progress.proved = progress.skip_checks = progress.after_person = False
        run.browser.on_track, run.browser.must_close = False, True
        await _follow(run, call, take_lock)
        told = Told(
            call_id=end.call_id, text=_story(run, call), content=value_words(call.data) if call.data else ""
        )
        resume = end.resume.model_copy(update={"told": (*end.resume.told, told)})


def _goal(run: Running) -> str:
    request = run.job.request
    lines = [request.directive or ""]
    if request.params:
        lines.append(f"Values: {request.params}")
    if sent := [entry.write for entry in run.ledger.binding()]:
        lines.append(f"These writes have landed already: {[f'{each.method} {each.url}' for each in sent]}")
    lines += [_story(run, call) for call in run.progress.calls if call.done]
    return "\n".join(lines)


async def _follow(run: Running, call: PlaybookCall, take_lock: TakeLock) -> None:
    """As a `use` step would. Its failure ends the run: the agent never works round a playbook's no."""
    playbook, progress = run.job.plan.used[call.name], run.progress
    await take_lock(playbook, call.params)
    while not call.done:
        frame = run.frame(call.params, f"{call.step}/")
        progress.data = frame.stored
        try:
            call.outcome = await Following(run, playbook, frame).follow()
        except Replay:
            continue
        call.done, call.verified, call.data = True, progress.verified, dict(frame.stored)
    progress.path = "agent"


def _wrote(run: Running, call: PlaybookCall) -> bool:
    return any(entry.actor.key.startswith(f"{call.step}/") for entry in run.ledger.binding())


def _subject(run: Running, call: PlaybookCall) -> str:
    return offers.subject(run.job.plan.used[call.name], call.params)


def _story(run: Running, call: PlaybookCall) -> str:
    named = f"{call.name} {to_json(call.params).decode()[:300]}"
    return prompts.ran(named, call.outcome, wrote=_wrote(run, call), checked=call.verified)


async def _conclude(run: Running, end: AgentEnd, account: Account) -> Done:
    progress, calls = run.progress, run.progress.calls
    sole = calls[0] if len(calls) == 1 else None
    # What a playbook read from the page goes before the model's word, unless a schema says what data is.
    progress.data = end.data | (sole.data if sole and run.job.request.output_schema is None else {})
    if not end.success:
        raise DeskhandError.of(end.error) if end.error else DeskhandError(Code.AGENT_GAVE_UP, end.summary)
    if not run.browser.lost:
        drained = await run.browser.perform(Expect(), {}, account, drain=True, last=bool(meant(run.ledger)))
        if drained.failure and drained.failure.code in (Code.WRITE_BLOCKED, Code.WRITE_REJECTED):
            raise run.failed(Expect(), run.frame({}), drained)
    wrote = meant(run.ledger)
    by_hand = any(entry.actor.key == BY_HAND for entry in wrote)
    outcomes = {call.outcome for call in calls}
    outcome = outcomes.pop() if len(outcomes) == 1 and not by_hand else None
    drew = only_drew(progress.actions, run.ledger)
    lacking = lacks(run.job.request.directive or "", made_a_file=bool(progress.files), drew=drew)
    if lacking and not wrote and not outcome:
        what = "Only the page's own writes" if run.ledger.binding() else "No write"
        what += " went out" + " and no file was made" * (lacking == "file")
        raise DeskhandError(Code.NOT_PROVEN, f"{what}, though the agent says: {end.summary}")
    checked = all(call.verified for call in calls if _wrote(run, call))
    progress.verified = bool(wrote) and checked and not run.ledger.binding([BY_HAND])
    return Done(outcome=outcome, summary=end.summary)
