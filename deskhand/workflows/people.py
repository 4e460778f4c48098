"""Waiting for a person's yes or answer."""

from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio import workflow

from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.doubt import spell_out
from deskhand.guardrails.ledger import Approved
from deskhand.jobs import Progress, Reply
from deskhand.playbooks.steps import Approval, Ask
from deskhand.playbooks.values import Values, render
from deskhand.results import Decision, File, Waiting, WriteResult
from deskhand.workflows.browser import Browser
from deskhand.workflows.clerk import Clerk, Halt


class People:
    def __init__(
        self, progress: Progress, clerk: Clerk, browser: Browser, publish: Callable[[], Awaitable[None]]
    ) -> None:
        self._progress, self._clerk, self._browser, self._publish = progress, clerk, browser, publish
        self.waiting: Waiting | None = None
        self._reply: Reply | None = None

    def take(self, reply: Reply) -> None:
        waiting = self.waiting
        if not waiting or self._reply or reply.asked not in (None, waiting.expires_at):
            raise DeskhandError(Code.CONFLICT, "The run is not waiting for this any more.")
        if (reply.approved if waiting.kind == "approval" else reply.answer) is None:
            raise DeskhandError(Code.CONFLICT, f"The run is waiting for an {waiting.kind}.")
        if waiting.by and reply.by.casefold() not in (name.casefold() for name in waiting.by):
            raise DeskhandError(Code.FORBIDDEN, f"Only {' or '.join(waiting.by)} may decide, not {reply.by}.")
        self._reply = reply

    async def approve_write(self, halt: Halt, screenshot: File | None, *, keep_page: bool = False) -> None:
        """Returns once a person has approved. The ledger then releases only a write that matches."""
        entry, approval = halt.entry, halt.approval
        assert approval
        question = f"Send {spell_out(entry.result())}?"
        await self.approve(
            entry.actor.step, question, approval, entry.result(), screenshot, keep_page=keep_page
        )
        ledger = self._progress.ledger
        ledger.entries.remove(entry)
        ledger.approved.append(Approved(key=entry.actor.key, write=entry.write, ignoring=approval.ignoring))

    async def approve(
        self,
        step: str,
        question: str,
        approval: Approval,
        write: WriteResult | None = None,
        screenshot: File | None = None,
        *,
        keep_page: bool = False,
    ) -> None:
        """The slot is given back, unless only a write leads to the page that the run needs afterwards."""
        self._progress.files += filter(None, [screenshot])
        if not keep_page:
            await self._browser.release()
        reply = await self._wait(
            Waiting(
                kind="approval",
                step=step,
                question=question,
                write=write,
                screenshot=screenshot.location if screenshot else None,
                by=approval.by,
                expires_at=workflow.now() + timedelta(seconds=approval.expires),
            )
        )
        self._progress.decisions.append(
            Decision(
                step=step, verdict="approved" if reply.approved else "denied", by=reply.by, at=workflow.now()
            )
        )
        if not reply.approved:
            raise DeskhandError(Code.APPROVAL_DENIED, f"{reply.by} denied step {step}: {question}")
        self._progress.after_person = True

    async def ask(self, step: Ask, values: Values) -> str | None:
        """The browser is kept, since the page that wants the answer cannot be had again."""
        expires_at = workflow.now() + timedelta(seconds=step.expires)
        question = render(step.question, values)
        reply = await self._wait(
            Waiting(kind="answer", step=step.id, question=question, secret=step.secret, expires_at=expires_at)
        )
        if step.secret:
            self._progress.sealed[step.store_as] = reply.answer or ""
        return None if step.secret else reply.answer

    async def _wait(self, waiting: Waiting) -> Reply:
        self.waiting = waiting
        self._browser.stop_clock()
        try:
            await self._publish()
            await workflow.wait_condition(
                lambda: bool(self._reply or self._clerk.ending),
                timeout=max(waiting.expires_at - workflow.now(), timedelta(milliseconds=1)),
                timeout_summary=f"wait for an {waiting.kind}",
            )
        except TimeoutError:
            message = f"No {waiting.kind} came in time for step {waiting.step}: {waiting.question}"
            raise DeskhandError(Code.WAIT_EXPIRED, message) from None
        finally:
            reply, self._reply, self.waiting = self._reply, None, None
        if self._clerk.ending:
            raise self._clerk.ending
        assert reply
        self._browser.start_clock()
        await self._publish()
        return reply
