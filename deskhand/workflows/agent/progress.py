"""Signals the Agent workflow's progress to Run, in batches, since each signal costs both a workflow task."""

import asyncio

from temporalio import workflow

from deskhand.activities.messages import AgentProgress


class ProgressReporter:
    def __init__(self, run_id: str) -> None:
        self._run = workflow.get_external_workflow_handle(run_id)
        self._unreported: list[AgentProgress] = []
        self._sending: asyncio.Task[None] | None = None
        self._due = self._awaited = False

    def report(self, progress: AgentProgress, *, urgent: bool = False) -> None:
        """Queues progress. `urgent` progress changes Run's ledger, so it is sent before the next action."""
        self._unreported.append(progress)
        if urgent:
            self._awaited = True
            self.send()

    def send(self) -> None:
        """Starts to send the queue. Only one signal is in flight at a time, which keeps their order."""
        self._due = bool(self._unreported)
        if self._due and (not self._sending or self._sending.done()):
            self._sending = asyncio.create_task(self._deliver())

    async def before_action(self, *, everything: bool = False) -> None:
        """Waits until Run has the urgent progress, or all of it with `everything`."""
        if everything:
            self.send()
        if everything or self._awaited:
            await self._delivered()

    async def take_unreported(self) -> tuple[AgentProgress, ...]:
        """Returns the progress that is still queued when the agent ends, for the workflow's result."""
        self._due = False
        await self._delivered()
        return tuple(self._unreported)

    async def _delivered(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)
        self._awaited = False

    async def _deliver(self) -> None:
        while self._due:
            progress, self._unreported, self._due = self._unreported, [], False
            await self._run.signal("agent_news", progress)
