"""Run's side of the agent: it starts the child workflow, and keeps it supplied with a browser."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.messages import AgentEnd, AgentNews, AgentTask, Handoff, NewSeat, Resume, Seat
from deskhand.agent import prompts
from deskhand.agent.claims import BY_HAND, disown
from deskhand.agent.limits import CELL_URLS
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.blinders import MAX_URLS, Blinders
from deskhand.playbooks.guardrails import MOST_URLS
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Open
from deskhand.playbooks.values import literal, secret_names
from deskhand.workflows.calls import cause_of
from deskhand.workflows.clerk import Account
from deskhand.workflows.endings import Previewed
from deskhand.workflows.login import LOSSES, get_ready
from deskhand.workflows.page_setup import run_page_setup
from deskhand.workflows.running import Running

_LAST_WORDS_SECONDS = 3
_PAGE_LOST = (
    "The browser was lost, and this is a new one. What you typed is gone. "
    "Look at what has been done before you go on, and repeat no write."
)
_APPROVED = (
    "A person approved the write that was held back. It has not been sent, and the page is new. "
    "Enter the same values again and submit."
)


class Brief(TypedDict, total=False):
    """The fields of an AgentTask that its caller chooses."""

    handoff: Handoff
    output_schema: dict[str, JsonValue] | None
    playbooks: tuple[Playbook, ...]
    written: tuple[str, ...]
    resume: Resume


def hear(run: Running, news: AgentNews) -> None:
    run.progress.usage += news.usage
    run.progress.actions += filter(None, [news.action])
    if news.answered:
        run.agent_knows = len(run.ledger.entries)
    if news.report:
        # A cell may write a file again.
        again = {file.name: file for file in news.report.files}
        run.progress.files[:] = [again.get(file.name, file) for file in run.progress.files]
        run.clerk.absorb(news.report, news.action.step if news.action else "agent")
        run.agent_report = news.report
        disown(run.ledger, () if news.gave_input else news.report.answers)
    if run.progress.path == "agent":
        run.progress.data |= news.read
    run.agent_waits_after = news.waits_after or run.agent_waits_after


async def delegate(
    run: Running, goal: str, account: Account, asked: str | None = None, **brief: Unpack[Brief]
) -> AgentEnd:
    """`asked` is the goal in a person's words alone, where a page may have supplied some of it."""
    request, plan, step = run.job.request, run.job.plan, account.actor.step
    assert request.model
    run.progress.verified, run.agent_knows = False, len(run.ledger.entries)
    blinders = _blinders(run, asked or goal, account, brief.get("handoff"))
    if not account.permit.guessed:
        account = replace(account, permit=replace(account.permit, ordered=blinders.ordered))
    seat = await take_seat(run, account)
    secrets = secret_names(plan) | request.sealed.keys() | run.progress.sealed.keys()
    task = AgentTask(
        run_id=run.job.run_id,
        goal=goal,
        site=run.site,
        model=request.model,
        scope=account.permit.scope,
        max_steps=request.max_steps,
        secrets=tuple(sorted(secrets.difference(plan.withheld if step == BY_HAND else ()))),
        seat=seat,
        step=step if step == BY_HAND else f"{step}.agent",
        blinders=blinders,
        sealed=run.progress.sealed,
        files=request.files,
        instructions=request.instructions,
        thinking=request.thinking,
        validator=request.validator,
        max_cost=request.max_cost,
        max_tokens=request.max_tokens,
        spent=run.progress.usage,
        mode=request.mode,
        options=request.mode_options,
        **brief,
    )
    if step != BY_HAND:
        run.handoff = step, task.handoff.failure if task.handoff else goal
    child = await workflow.start_child_workflow(
        "Agent",
        task,
        id=f"{run.job.run_id}/agent-{workflow.uuid4().hex[:8]}",
        result_type=AgentEnd,
        task_timeout=workflow.info().task_timeout,
        static_summary=f"take over at step {step}" if task.handoff else goal[:200],
    )
    try:
        losses = 0
        while True:
            await workflow.wait_condition(
                lambda: child.done() or run.browser.lost or bool(run.clerk.ending or run.agent_waits_after)
            )
            run.raise_if_ending()
            if child.done():
                break
            waits_after, run.agent_waits_after = run.agent_waits_after, None
            if waits_after != seat.attempt and not run.browser.lost:
                continue
            run.clerk.close()
            if not (approved := await _see_to_halt(run)):
                if (losses := losses + 1) > LOSSES:
                    raise DeskhandError(
                        Code.BROWSER_LOST, "The agent lost its browser or its login too often."
                    )
                await run.browser.heed(run.agent_report)
                run.agent_report = run.agent_report.model_copy(update={"failure": None})
                # What it sends from here on may be a second try at what it sent before.
                account = replace(account, actor=account.actor.model_copy(update={"attempt": seat.attempt}))
            seat = await take_seat(run, account)
            await child.signal("new_seat", NewSeat(seat=seat, note=_note(run, approved)))
    except DeskhandError:
        await _hear_out(run, child)
        raise
    else:
        await _hear_out(run, child)
        if failed := child.exception():
            raise cause_of(failed)
        end: AgentEnd = child.result()
        return end
    finally:
        run.clerk.close()
        run.handoff = None
        child.cancel()
        child.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


async def _hear_out(run: Running, child: workflow.ChildWorkflowHandle[Any, AgentEnd]) -> None:
    """An agent that is stopped still hands over what it has done and spent."""
    run.clerk.close()
    if not child.done():
        child.cancel()
        with suppress(TimeoutError):
            await workflow.wait_condition(child.done, timeout=_LAST_WORDS_SECONDS)
    if child.done() and not child.exception():
        for news in child.result().news:
            hear(run, news)


def _note(run: Running, approved: bool) -> str:
    note = _APPROVED if approved else _PAGE_LOST
    if run.job.request.mode != "code":
        return note
    sent = [entry.result() for entry in run.ledger.entries[run.agent_knows :] if entry.state != "blocked"]
    return f"{note}\n{prompts.sent_meanwhile(sent)}"


def _blinders(run: Running, goal: str, account: Account, handoff: Handoff | None) -> Blinders:
    request, own = run.job.request, run.site.guardrails
    steps = (*handoff.done, *handoff.todo) if handoff else ()
    secrets = sorted(secret_names(run.job.plan) | request.sealed.keys())
    usual = CELL_URLS if request.mode == "code" else MAX_URLS
    most = min(own.max_urls or usual, request.guardrails.max_urls or MOST_URLS)
    return Blinders.of(goal, account.permit.scope, steps, secrets).model_copy(update={"max_urls": most})


async def _see_to_halt(run: Running) -> bool:
    halt, run.clerk.halt = run.clerk.halt, None
    if halt and not halt.approval:
        raise Previewed(halt.entry, run.agent_report.screenshot)
    if halt:
        await run.people.approve_write(halt, run.agent_report.screenshot)
    return halt is not None


async def take_seat(run: Running, account: Account) -> Seat:
    """A signed-in browser that shows a page, with an attempt open for the agent."""
    browser = run.browser
    for _ in range(LOSSES):
        await get_ready(run)
        if browser.on_track:
            seat = browser.seat(account.actor.step)
            run.clerk.open(seat.attempt, account)
            return seat
        start = run.job.request.start_url or _address_in(run) or browser.home or run.site.url
        step, frame = Open(id="0", url=literal(start)), run.frame({})
        report = await browser.perform(step, {}, account)
        disown(run.ledger, report.answers)
        run.log(step, frame, report)
        await _see_to_halt(run)
        if report.failure and report.failure.code in (Code.SITE_UNREACHABLE, Code.ORIGIN_BLOCKED):
            raise run.failed(step, frame, report)
        # An error page is still a page to start from.
        browser.on_track = not browser.lost and (not report.failure or report.failure.code != Code.SIGNED_OUT)
        await run_page_setup(run)
    raise DeskhandError(
        Code.BROWSER_LOST, "The browser or the login was lost each time the first page opened."
    )


def _address_in(run: Running) -> str | None:
    words = (run.job.request.directive or "").split() if not run.job.plan.playbook else []
    return next(
        (word.rstrip(".,;:!?)\"'") for word in words if word.startswith(("http://", "https://"))), None
    )
