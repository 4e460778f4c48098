"""Answers an `ask` step from the site's mailbox, with no person."""

from datetime import timedelta

from temporalio import workflow

from deskhand.activities.mail.mailboxes import AwaitedEmail, Mailboxes, MailboxMark
from deskhand.core.base_model import digest
from deskhand.core.results import ActionResult
from deskhand.playbooks.steps import Ask, Step
from deskhand.playbooks.values import bind
from deskhand.runs.context import RunContext
from deskhand.runs.emails import sending_steps
from deskhand.runs.walk import Frame
from deskhand.workflows.activity_calls import run_local, wait_in_rounds


class EmailWait:
    def __init__(self, run: RunContext) -> None:
        self._run, self._senders = run, sending_steps(run.job.plan)
        self._marks: dict[bool, MailboxMark] = {}
        """The latest mark of the sign-in (True), and that of the job."""
        self._read_after: dict[str, MailboxMark] = {}
        self.reason: str | None = None
        """What the run says while it waits."""

    async def before(self, step: Step) -> None:
        """Notes the end of the mailbox, if this step may make the site send the email."""
        if step in self._senders:
            if not _signs_in(step):
                await self._run.get_ready()  # The wait for a browser may be long.
            await self._mark(step)

    async def _mark(self, step: Step) -> MailboxMark:
        mark = self._marks[_signs_in(step)] = await run_local(Mailboxes.mark_mailbox, self._run.site)
        return mark

    async def answer(self, step: Ask, frame: Frame, memo: str) -> None:
        """Stores the code or the link as a secret. It is read anew if the site has been asked for it anew."""
        assert step.email
        state, began, mark = self._run.state, workflow.now(), self._marks.get(_signs_in(step))
        if memo in state.replies and mark == self._read_after.get(memo):
            return
        mark, wanted = mark or await self._mark(step), bind(step.email, frame.values)
        call = AwaitedEmail(
            site=self._run.site,
            wanted=wanted,
            pattern=step.pattern,
            after=mark,
            until=began + timedelta(seconds=step.expires),
            step=frame.key(step),
            asker=digest(workflow.info().run_id, memo, mark),
        )
        email = f"an email from {' or '.join(wanted.senders)}"
        self.reason = f"Waiting for {email}."
        try:
            sealed = await wait_in_rounds(
                Mailboxes.wait_for_email, call, "wait for an email", lambda: bool(state.ending)
            )
        finally:
            self.reason = None
        state.raise_if_ending()
        assert sealed
        self._read_after[memo] = mark
        took = round((workflow.now() - began).total_seconds() * 1000)
        action = f"take the {'link' if wanted.link else 'code'} in {email}"
        state.take_emailed(
            memo,
            step.store_as,
            sealed,
            ActionResult(step=call.step, action=action, outcome="ok", duration_ms=took),
        )


def _signs_in(step: Step) -> bool:
    return step.id.startswith("login.")
