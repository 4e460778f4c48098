"""A run of an evaluation has its first page set up, and its last page looked at. The model sees neither."""

from deskhand.activities.browser.probing import ProbeCall, Probing
from deskhand.core.errors import Code
from deskhand.core.page_probes import LAST_PAGE
from deskhand.guardrails.writes.authority import Permission
from deskhand.guardrails.writes.ledger import Actor
from deskhand.guardrails.writes.permit import Permit
from deskhand.runs.outcomes import ContinueAsNew, Exit, Failed
from deskhand.workflows.run.context import WorkflowContext


async def set_up_page(run: WorkflowContext) -> None:
    request = run.job.request
    if not (request.probe and request.probe.before):
        return
    await run.agent.take_seat(
        Permission(actor=Actor(step="setup", key="setup"), permit=Permit(run.site, None, {}, "read"))
    )
    run.browser.close_attempt()


async def probe_last_page(run: WorkflowContext, ending: Exit) -> None:
    probe, browser = run.job.request.probe, run.browser
    if not (probe and probe.looks) or not browser.grant or browser.lost or isinstance(ending, ContinueAsNew):
        return
    if isinstance(ending, Failed) and ending.error.code == Code.STOPPED:
        return
    call = ProbeCall(seat=browser.seat("last"), probe=probe)
    report = await browser.pinned(Probing.probe, call, "look at the last page")
    run.browser.record(report, "last", proof=True)
    if not report.failure:
        run.state.data = run.state.data | {LAST_PAGE: report.value}
