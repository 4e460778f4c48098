"""Run's side of the agent: it starts the child workflow, and keeps it supplied with a browser."""

from dataclasses import replace

from temporalio import workflow

from deskhand.activities.messages import AgentEnd, AgentNews, AgentTask, Handoff, NewSeat, Seat
from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.steps import Open
from deskhand.playbooks.values import literal, secret_names
from deskhand.workflows.calls import cause_of
from deskhand.workflows.clerk import Account
from deskhand.workflows.endings import Previewed
from deskhand.workflows.login import LOSSES, get_ready
from deskhand.workflows.running import Running

_PAGE_LOST = (
    "The browser was lost, and this is a new one. What you typed is gone. "
    "Look at what has been done before you go on, and repeat no write."
)
_APPROVED = (
    "A person approved the write that was held back. It has not been sent, and the page is new. "
    "Enter the same values again and submit."
)


def hear(run: Running, news: AgentNews) -> None:
    run.progress.usage += news.usage
    run.progress.actions += filter(None, [news.action])
    if news.report:
        run.clerk.absorb(news.report, news.action.step if news.action else "agent")
        run.agent_report = news.report
    run.agent_waits_after = news.waits_after or run.agent_waits_after


async def delegate(run: Running, goal: str, account: Account, handoff: Handoff | None = None) -> AgentEnd:
    request = run.job.request
    assert request.model
    run.progress.verified = False
    seat = await _seat(run, account)
    task = AgentTask(
        run_id=run.job.run_id,
        goal=goal,
        site=run.site,
        model=request.model,
        scope=account.permit.scope,
        max_steps=request.max_steps,
        secrets=tuple(sorted(secret_names(run.job.plan) | request.sealed.keys())),
        seat=seat,
        step=f"{account.actor.step}.agent" if handoff else "agent",
        handoff=handoff,
    )
    child = await workflow.start_child_workflow(
        "Agent",
        task,
        id=f"{run.job.run_id}/agent-{workflow.uuid4().hex[:8]}",
        result_type=AgentEnd,
        task_timeout=workflow.info().task_timeout,
        static_summary=f"take over at step {account.actor.step}" if handoff else goal[:200],
    )
    try:
        losses = 0
        while True:
            await workflow.wait_condition(
                lambda: child.done() or run.browser.lost or bool(run.clerk.ending or run.agent_waits_after)
            )
            run.raise_if_ending()
            if child.done():
                if failed := child.exception():
                    raise cause_of(failed)
                end: AgentEnd = child.result()
                return end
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
            seat = await _seat(run, account)
            await child.signal("new_seat", NewSeat(seat=seat, note=_APPROVED if approved else _PAGE_LOST))
    finally:
        run.clerk.close()
        child.cancel()
        child.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


async def _see_to_halt(run: Running) -> bool:
    halt, run.clerk.halt = run.clerk.halt, None
    if halt and not halt.approval:
        raise Previewed(halt.entry, run.agent_report.screenshot)
    if halt:
        await run.people.approve_write(halt, run.agent_report.screenshot)
    return halt is not None


async def _seat(run: Running, account: Account) -> Seat:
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
        run.log(step, frame, report)
        await _see_to_halt(run)
        if report.failure and report.failure.code in (Code.SITE_UNREACHABLE, Code.ORIGIN_BLOCKED):
            raise run.failed(step, frame, report)
        # An error page is still a page to start from.
        browser.on_track = not browser.lost and (not report.failure or report.failure.code != Code.SIGNED_OUT)
    raise DeskhandError(
        Code.BROWSER_LOST, "The browser or the login was lost each time the first page opened."
    )


def _address_in(run: Running) -> str | None:
    words = (run.job.request.directive or "").split() if not run.job.plan.playbook else []
    return next(
        (word.rstrip(".,;:!?)\"'") for word in words if word.startswith(("http://", "https://"))), None
    )
