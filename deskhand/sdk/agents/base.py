"""The base class of CodeAgent and ComputerAgent, which allows one run at a time and cleans up after it."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.runs.jobs import RunRequest
from deskhand.sdk.agents.caller_activities import CallerActivities
from deskhand.sdk.agents.computer import Computer
from deskhand.sdk.agents.launch import Launch

log = logging.getLogger(__name__)


class BaseAgent:
    result: Result | None = None
    """The result of the last run, in the same form as from the CLI or the API."""
    _launch: Launch | None = None

    async def close(self) -> None:
        """Stops the run that is under way, if there is one, and waits for its browser and server to end."""
        if launch := self._launch:
            result = await launch.close()
            if self._launch is launch:
                self.result, self._launch = result, None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @asynccontextmanager
    async def _running(
        self,
        settings: Settings,
        run_id: str,
        request: RunRequest,
        caller_activities: CallerActivities,
        computer: Computer,
    ) -> AsyncIterator[Launch]:
        if self._launch and not self._launch.ending:
            raise DeskhandError(
                Code.INVALID_INPUT, "This agent has a run under way. Close it, or make another."
            )
        await self.close()  # If the caller left an earlier loop, that run may still be stopping.
        self.result = None
        launch = self._launch = Launch(settings, run_id, request, caller_activities.activities())
        try:
            yield launch
            result = await launch.result()
        finally:
            computer.left_at(request, launch.url)
            if self._launch is launch:
                await self.close()
        if caller_activities.raised:
            raise caller_activities.raised
        if result.status not in ("succeeded", "stopped"):
            log.warning("The run %s ended as %s: %s", run_id, result.status, result.summary)
