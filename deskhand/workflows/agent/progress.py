"""Agent's news for Run. A signal costs both a workflow task, so what can wait goes with the next."""

import asyncio

from temporalio import workflow

from deskhand.activities.messages import AgentNews


class ProgressReporter:
    def __init__(self, run_id: str) -> None:
        self._run = workflow.get_external_workflow_handle(run_id)
        self._untold: list[AgentNews] = []
        self._sending: asyncio.Task[None] | None = None
        self._due = self._awaited = False

    def tell(self, news: AgentNews, *, urgent: bool = False) -> None:
        """What is `urgent` changes Run's ledger, so the next action waits until Run has it."""
        self._untold.append(news)
        if urgent:
            self._awaited = True
            self.send()

    def send(self) -> None:
        """One signal is on its way at a time, which keeps their order."""
        self._due = bool(self._untold)
        if self._due and (not self._sending or self._sending.done()):
            self._sending = asyncio.create_task(self._deliver())

    async def before_action(self, *, everything: bool = False) -> None:
        if everything:
            self.send()
        if everything or self._awaited:
            await self._delivered()

    async def rest(self) -> tuple[AgentNews, ...]:
        """What is still untold when the agent ends. It goes with the result."""
        self._due = False
        await self._delivered()
        return tuple(self._untold)

    async def _delivered(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)
        self._awaited = False

    async def _deliver(self) -> None:
        while self._due:
            news, self._untold, self._due = self._untold, [], False
            await self._run.signal("agent_news", news)
