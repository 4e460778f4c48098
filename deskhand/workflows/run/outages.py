"""Makes a run wait for a site that is down, in step with the site's other runs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio import workflow

from deskhand.activities.scheduling.outages import OutageReport, Outages, outage_name, waiting_for
from deskhand.activities.scheduling.site_limits import AwaitedTurn, SiteLimits
from deskhand.core.errors import Code, DeskhandError
from deskhand.runs.context import RunContext
from deskhand.workflows.activity_calls import run_local, wait_in_rounds


class SiteWait:
    def __init__(self, run: RunContext) -> None:
        self._run, self._state, self._name = run, run.state, outage_name(run.site)
        self.reason: str | None = None
        """What the run says while it waits for the site."""

    async def report_down(self, retry_after: float) -> None:
        assert self._state.outage
        report = OutageReport(name=self._name, cause=self._state.outage.cause, retry_after=retry_after)
        await run_local(Outages.site_is_down, report)

    async def report_up(self) -> None:
        await run_local(Outages.site_is_up, self._name)

    async def pause(self, seconds: float) -> None:
        with self._showing(), suppress(TimeoutError):
            await workflow.wait_condition(
                self._is_ending, timeout=max(seconds, 0.001), timeout_summary="wait for the site"
            )

    async def take_turn_in_own_browser(self) -> None:
        """A run whose time is up has its last try with no turn, since it has a write to account for."""
        await self._wait_for_turn(AwaitedTurn(outage=self._name, has_browser=True))

    async def wait_in_line(self, cause: str) -> None:
        """Returns when the run may ask for a browser again. Raises if its time to wait runs out first."""
        run = self._run
        self._state.meet_outage(cause, run.now())
        in_time = await self._wait_for_turn(AwaitedTurn(outage=self._name))
        self._state.wait_for_site_until(run.now())
        self._state.raise_if_ending()
        if not in_time:
            code = Code.SITE_ERROR if cause.startswith("HTTP") else Code.SITE_UNREACHABLE
            message = f"The site {run.site.url} is unavailable: {cause}.\n{run.waited_in_vain()}"
            raise DeskhandError(code, message, outage=cause)

    async def _wait_for_turn(self, wanted: AwaitedTurn) -> bool:
        if not (left := self._run.patience()) or self._is_ending():
            return False
        self._state.wait_for_site_until(self._run.now() + timedelta(seconds=left))
        turn = wait_in_rounds(SiteLimits.wait_for_turn, wanted, "wait for the site", self._is_ending)
        with self._showing(), suppress(TimeoutError):
            return bool(await asyncio.wait_for(turn, left))
        return False

    def _is_ending(self) -> bool:
        return self._state.ending is not None

    @contextmanager
    def _showing(self) -> Iterator[None]:
        assert self._state.outage
        self.reason = waiting_for(self._run.job, self._state.outage.cause)
        try:
            yield
        finally:
            self.reason = None
