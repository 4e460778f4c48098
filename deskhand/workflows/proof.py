"""`done_when`: it runs signed in, with writes blocked, and holds, fails or cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Literal

from pydantic import JsonValue
from temporalio import workflow

from deskhand.activities.messages import Report
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.playbooks import values
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Action, Expect, Open, PageStep, Request, Step
from deskhand.workflows.login import LOSSES, get_ready
from deskhand.workflows.running import Running, words
from deskhand.workflows.walk import Frame, walk

POLL_SECONDS = 10
POLL_PAUSE_SECONDS = 0.5
_NOT_THERE = (Code.CHECK_FAILED, Code.ROW_NOT_FOUND, Code.TARGET_NOT_FOUND)

Verdict = Literal["holds", "fails", "cannot tell"]


@dataclass(frozen=True)
class Proof:
    verdict: Verdict
    why: str = ""

    def __str__(self) -> str:
        return f"done_when {self.verdict}. {self.why}"


class _Stumbled(Exception):
    def __init__(self, step: Action, report: Report) -> None:
        self.step, self.report = step, report


def opens_own_page(playbook: Playbook) -> bool:
    pages = (step for step in values.walk(playbook.done_when) if isinstance(step, PageStep))
    return isinstance(next(pages, None), Open | Request)


def needs_the_steps(playbook: Playbook) -> bool:
    produced = values.stored_names(playbook.steps) - values.stored_names(playbook.done_when)
    return bool(produced & values.roots(playbook.done_when))


def _stated_seconds(playbook: Playbook) -> float:
    return max((step.timeout or 0 for step in values.walk(playbook.done_when)), default=0)


def _rests_on_rows(playbook: Playbook) -> bool:
    """Then the banner that a form leaves on its next page cannot pass for the record."""
    first, *rest = playbook.done_when
    checks = [check for step in playbook.done_when if isinstance(step, PageStep) for check in step.checks]
    plain = isinstance(first, Open) and all(isinstance(step, Expect) for step in rest)
    return plain and bool(checks) and all(check.kind == "expect" and check.within.row for check in checks)


async def poll(
    run: Running, playbook: Playbook, frame: Frame, *, aside: bool, decides: bool = False
) -> Proof:
    """Looks until it holds or its time is up, since a list can lag behind a write.

    Where it alone `decides` about a write, it waits no longer for a page than the first look did.
    Otherwise an old record that is slow to show, and so was missed then, could confirm the write now.
    """
    stated = _stated_seconds(playbook)
    await get_ready(run)
    deadline = workflow.now() + timedelta(seconds=stated or POLL_SECONDS)
    again = partial(look, run, playbook, frame, aside=aside, patient=not decides)
    proof = await again(ends_job=not decides and run.job.plan.playbook is playbook)
    while proof.verdict != "holds" and workflow.now() < deadline and run.ledger.released():
        await workflow.sleep(POLL_PAUSE_SECONDS, summary="look again")
        proof = await again(reload=True)
    if proof.verdict != "holds" and stated and not decides:
        proof = await again(reload=True, in_full=True)
    return proof


async def look(
    run: Running,
    playbook: Playbook,
    frame: Frame,
    *,
    aside: bool = False,
    first: bool = False,
    patient: bool = False,
    in_full: bool = False,
    reload: bool = False,
    ends_job: bool = False,
) -> Proof:
    """Runs `done_when` once. A page does not reload itself, so stated timeouts count only `in_full`."""
    patient = patient or bool(_stated_seconds(playbook))
    browser, own_page = run.browser, opens_own_page(playbook)
    denied, as_loaded = False, ends_job and _rests_on_rows(playbook)

    async def leaf(step: Step, frame: Frame, _: Sequence[Step]) -> JsonValue:
        nonlocal denied
        assert isinstance(step, PageStep)
        last = ends_job and step is playbook.done_when[-1] and not _rests_on_absence(playbook)
        step = step if in_full else step.model_copy(update={"timeout": None})
        report = await browser.perform(
            step,
            frame.values,
            mode="proof",
            aside=aside,
            patient=patient,
            reload=reload,
            as_loaded=as_loaded and isinstance(step, Open),
            last=last,
        )
        denied |= any(write.kind != "beacon" and _is_the_sites(run, write.url) for write in report.dropped)
        before = report.failure and first and report.failure.code in _NOT_THERE
        run.log(step, frame, report, "not done yet" if before else None)
        if report.failure:
            raise _Stumbled(step, report)
        return report.value

    for _ in range(LOSSES):
        await get_ready(run)
        if not own_page and not browser.on_track:
            return Proof("cannot tell", "It opens no page of its own, and the job's page is gone.")
        aside = aside and own_page and browser.on_track
        browser.on_track &= aside or not own_page
        try:
            await walk(playbook.done_when, replace(frame, given=frame.values, stored={}), leaf)
        except _Stumbled as stumbled:
            error = stumbled.report.failure
            assert error
            if error.code in (Code.BROWSER_LOST, Code.SIGNED_OUT):
                continue
            looked = error.details.get("cause") not in (Code.TIMED_OUT, Code.AMBIGUOUS_TARGET)
            absent = (error.code in _NOT_THERE and looked) or error.details.get("status") == 404
            why = f"{words(stumbled.step, frame)}: {error.message}"
            if denied:
                why += (
                    "\nThe page was denied a request, since done_when may not write. "
                    "If it only reads, list it under requests.reads in site.yaml."
                )
            return Proof("fails" if absent and not denied else "cannot tell", why)
        except DeskhandError as error:
            if error.code != Code.BAD_VALUE:
                raise
            return Proof("cannot tell", str(error))
        if denied and _rests_on_absence(playbook):
            return Proof(
                "cannot tell", "The page was denied a request, so it may not show all that it should."
            )
        return Proof("holds")
    return Proof("cannot tell", "The browser or the login was lost each time.")


def _is_the_sites(run: Running, url: str) -> bool:
    return origin_of(url) in site_origins(run.site)


def _rests_on_absence(playbook: Playbook) -> bool:
    steps = (step for step in values.walk(playbook.done_when) if isinstance(step, PageStep))
    return any(check.kind == "expect_no" for step in steps for check in step.checks)
