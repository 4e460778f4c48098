"""A run of an evaluation has its first page set up, and its last page looked at. The model sees neither."""

from deskhand.activities.probing import ProbeCall
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Actor
from deskhand.guardrails.permit import Permit
from deskhand.probes import LAST_PAGE
from deskhand.workflows.clerk import Account
from deskhand.workflows.delegate import take_seat
from deskhand.workflows.endings import HistoryFull
from deskhand.workflows.running import Running


async def set_up_page(run: Running) -> None:
    request = run.job.request
    if not (request.probe and request.probe.before):
        return
    await take_seat(run, Account(Actor(step="setup", key="setup"), Permit(run.site, None, {}, "read")))
    run.clerk.close()


async def probe_last_page(run: Running, ending: object) -> None:
    probe, browser = run.job.request.probe, run.browser
    if not (probe and probe.looks) or not browser.grant or browser.lost or isinstance(ending, HistoryFull):
        return
    if isinstance(ending, DeskhandError) and ending.code == Code.STOPPED:
        return
    call = ProbeCall(seat=browser.seat("last"), probe=probe)
    report = await browser.pinned("probe", call, "look at the last page", None)
    run.clerk.absorb(report, "last", proof=True)
    if not report.failure:
        run.progress.data = run.progress.data | {LAST_PAGE: report.value}
