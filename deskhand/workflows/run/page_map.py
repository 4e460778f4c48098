"""A run that only maps one page, as the agent would get it."""

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.messages import ActionOutcome, MoveCall
from deskhand.agent.calls import Capabilities, LookCall
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.writes.authority import Permission
from deskhand.guardrails.writes.ledger import Actor
from deskhand.guardrails.writes.permit import Permit
from deskhand.runs.outcomes import Finished, Previewed
from deskhand.workflows.run.context import WorkflowContext


async def look(run: WorkflowContext) -> Finished | Previewed:
    """The job's scope chooses the controls that are shown. Whatever it is, nothing is written."""
    scope = run.job.scope
    permission = Permission(actor=Actor(step="look", key="look"), permit=Permit(run.site, None, {}, "read"))
    if isinstance(seat := await run.agent.take_seat(permission), Previewed):
        return seat
    may = Capabilities(write=scope not in ("read", "navigate"))
    call = MoveCall(seat=seat, move=LookCall(), may=may, blinders=AgentRestrictions(scope=scope))
    report = await run.browser.pinned(AgentActions.agent_action, call, "look", run.browser.is_ending)
    run.browser.record(report, "look")
    run.browser.close_attempt()
    run.state.raise_if_ending()
    told = ActionOutcome.model_validate(report.value).told if report.value else None
    if not (told and told.page):
        raise DeskhandError.of(report.failure) if report.failure else _too_busy(report.url)
    run.state.data = {"map": told.page}
    return Finished(summary=f"Mapped {report.url}.")


def _too_busy(url: str) -> DeskhandError:
    return DeskhandError(Code.TIMED_OUT, f"{url} is too busy to be mapped.")
