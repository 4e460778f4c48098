"""The run behind `deskhand look`, which opens one page and returns the page map that the agent would get."""

from deskhand.activities.agent.actions import AgentActions
from deskhand.activities.agent.messages import ActionOutcome, MoveCall
from deskhand.agent.calls import Capabilities, LookCall
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.writes.ledger import Actor
from deskhand.guardrails.writes.rulings import Permission, Permit
from deskhand.runs.outcomes import Finished, Previewed
from deskhand.workflows.run.context import WorkflowContext


async def map_page(run: WorkflowContext) -> Finished | Previewed:
    """Maps the start page. The job's scope decides which controls are shown, and no scope allows a write."""
    scope = run.job.scope
    permission = Permission(actor=Actor(step="look", key="look"), permit=Permit(run.site, None, {}, "read"))
    if isinstance(attempt := await run.agent.prepare_attempt(permission), Previewed):
        return attempt
    may = Capabilities(write=scope not in ("read", "navigate"))
    call = MoveCall(attempt=attempt, move=LookCall(), may=may, restrictions=AgentRestrictions(scope=scope))
    report = await run.browser.pinned(AgentActions.agent_action, call, "look", run.browser.is_ending)
    run.browser.record(report, "look")
    run.browser.close_attempt()
    run.state.raise_if_ending()
    result = ActionOutcome.model_validate(report.value).result if report.value else None
    if not (result and result.page):
        raise DeskhandError.of(report.failure) if report.failure else _too_busy(report.url)
    run.state.data = {"map": result.page}
    return Finished(summary=f"Mapped {report.url}.")


def _too_busy(url: str) -> DeskhandError:
    return DeskhandError(Code.TIMED_OUT, f"{url} is too busy to be mapped.")
