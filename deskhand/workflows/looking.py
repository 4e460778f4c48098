"""A run that only maps one page, as the agent would get it."""

from deskhand.activities.agent_messages import MoveCall, Outcome
from deskhand.agent.calls import Look, May
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.blinders import Blinders
from deskhand.guardrails.ledger import Actor
from deskhand.guardrails.permit import Permit
from deskhand.workflows.clerk import Account
from deskhand.workflows.delegate import take_seat
from deskhand.workflows.endings import Done
from deskhand.workflows.running import Running


async def look(run: Running) -> Done:
    """The job's scope chooses the controls that are shown. Whatever it is, nothing is written."""
    scope = run.job.scope
    seat = await take_seat(run, Account(Actor(step="look", key="look"), Permit(run.site, None, {}, "read")))
    may = May(write=scope not in ("read", "navigate"))
    call = MoveCall(seat=seat, move=Look(), may=may, blinders=Blinders(scope=scope))
    report = await run.browser.pinned("agent_action", call, "look", run.browser.is_ending)
    run.clerk.absorb(report, "look")
    run.raise_if_ending()
    told = Outcome.model_validate(report.value).told if report.value else None
    if not (told and told.page):
        raise DeskhandError.of(report.failure) if report.failure else _too_busy(report.url)
    run.progress.data = {"map": told.page}
    return Done(summary=f"Mapped {report.url}.")


def _too_busy(url: str) -> DeskhandError:
    return DeskhandError(Code.TIMED_OUT, f"{url} is too busy to be mapped.")
