"""One attempt at a step of a playbook: what it may write, and what its report does to the ledger."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from deskhand.activities.messages import Report
from deskhand.agent.claims import BY_HAND, disown
from deskhand.guardrails.intents import ordered_by
from deskhand.guardrails.ledger import Actor
from deskhand.guardrails.permit import Permit
from deskhand.healing.repairs import Seek
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import roots, stored_names
from deskhand.workflows.browser import How, Next
from deskhand.workflows.clerk import Account
from deskhand.workflows.endings import Previewed
from deskhand.workflows.journal import Replay, can_go_back, rewind
from deskhand.workflows.mending import Mender
from deskhand.workflows.running import Running
from deskhand.workflows.walk import Frame

ATTEMPTS = 2
NEEDS_NO_PAGE = (s.Open, s.Request)


class Attempts:
    def __init__(self, run: Running, playbook: Playbook, mender: Mender) -> None:
        self._run, self._playbook, self._mender = run, playbook, mender
        self._progress, self._ledger, self._browser = run.progress, run.ledger, run.browser

    async def make_or_mend(self, step: s.Action, frame: Frame, rest: Sequence[s.Step]) -> Report:
        """Raises Mended where a repair is to be used: one that is remembered, or one found just now."""
        mender, last = self._mender, self._progress.failures.get(frame.key(step), 0) >= ATTEMPTS - 1
        if trouble := await self._seek(mender.look_before(step, frame), frame):
            return trouble
        report = await self.make(step, frame, self._next(step, frame, rest))
        return await self._seek(mender.look_after(step, frame, report, last=last), frame) or report

    async def make(
        self, step: s.Action, frame: Frame, then: Next | None = None, **how: Unpack[How]
    ) -> Report:
        run, progress, key = self._run, self._progress, frame.key(step)
        actor = Actor(
            step=key, key=key, round=frame.round, attempt=str(progress.attempts), repeatable=step.repeatable
        )
        how["last"] = self._is_last(step)
        permit = self.permit(frame)
        if "seek" in how:
            permit = replace(permit, rules=(), source="what a look for a lost control may write")
        report = await self._browser.perform(step, frame.values, Account(actor, permit), then=then, **how)
        halt, run.clerk.halt = run.clerk.halt, None
        if step.id:
            run.log(step, frame, report, halt.entry.note if halt else None)
        if halt and not halt.approval:
            raise Previewed(halt.entry, report.screenshot)
        if halt:
            keep = not can_go_back(progress, halt.entry.actor.key)
            await run.people.approve_write(halt, report.screenshot, keep_page=keep)
            if not rewind(progress, halt.entry.actor.key, far=True):
                progress.journal.pop(halt.entry.actor.key, None)
            raise Replay
        if isinstance(step, s.Open):
            disown(self._ledger, report.answers)
        if not isinstance(step, s.LOOKS):
            progress.verified = progress.skip_checks = False
        if not report.failure:
            self._browser.on_track |= isinstance(step, s.Open)
            if step.repeatable:
                self._ledger.supersede(key)
            if step.checks:
                self._ledger.confirm(e for e in self._ledger.in_state("answered") if e.actor.key != BY_HAND)
                progress.verified = True
        return report

    def permit(self, frame: Frame) -> Permit:
        job = self._run.job
        permit = Permit(job.plan.site, self._playbook.may_write, frame.values, job.scope, job.request.dry_run)
        permit = self._mender.bounded(permit)
        if job.plan.playbook:
            return permit
        return replace(permit, guessed=True, ordered=tuple(sorted(ordered_by(job.request.directive or ""))))

    async def _seek(self, seek: Seek | None, frame: Frame) -> Report | None:
        """Gives the report only where the look went wrong, as when the page sent a write meanwhile."""
        if not seek:
            return None
        report = await self.make(s.Expect(), frame, seek=seek)
        if report.failure:
            return report
        self._mender.heed(seek, report.value, frame)
        return None

    def _next(self, step: s.Action, frame: Frame, rest: Sequence[s.Step]) -> Next | None:
        """The step that follows, where nothing but this one's failure could change it or come between."""
        if not rest or not isinstance(then := rest[0], s.PageStep):
            return None
        progress, key = self._progress, frame.key(then)
        plain = key not in progress.journal and key not in self._mender.state.stand_ins
        plain &= not (progress.skip_checks or self._ledger.unknown() or self._mender.look_before(then, frame))
        has_page = self._browser.on_track or isinstance(step, s.Open)
        may_go_on_as_new = frame.round and isinstance(then, NEEDS_NO_PAGE)
        if not (plain and has_page) or may_go_on_as_new or stored_names([step]) & roots(then):
            return None
        return Next(then, key, self._is_last(then))

    def _is_last(self, step: s.Action) -> bool:
        playbook = self._playbook
        return (
            self._run.job.plan.playbook is playbook and not playbook.done_when and step is playbook.steps[-1]
        )
