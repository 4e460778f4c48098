"""A person's turn at a run's browser. It is one attempt, so their writes pass the gate like a step's."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from temporalio import activity

from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.messages import StepCall
from deskhand.browser.live.controls import Controls
from deskhand.browser.live.screen import LiveScreen
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.rulings import Rulings
from deskhand.runs.reports import StepReport

IDLE_SECONDS = 300.0
LONGEST_TURN_SECONDS = 3600
_LOOK_SECONDS = 0.2
_TOLD = (Code.WRITE_BLOCKED, Code.ORIGIN_BLOCKED, Code.WRITE_REJECTED)
"""The person is told of these, and keeps the browser."""


class Turn:
    def __init__(self, lease: Lease, screen: LiveScreen, call: StepCall, rulings: Rulings | None) -> None:
        self._lease, self._session, self._screen = lease, lease.session, screen
        self._signs_in, self._rulings = call.mode == "login", rulings
        self._controls = Controls(lease.session, call.person, self._press)
        self._presses = count(1)

    async def take(self) -> bool:
        """Returns once the person has handed back or gone, and says whether a sign-in is complete."""
        session, controls = self._session, self._controls
        await session.tracer.drop()  # A trace would hold what the person types.
        await session.give_input(self._begin)
        session.is_tolerated = self._tell
        try:
            async with self._screen.worked_by(controls):
                while not (self._lease.turn_is_over or await self._has_signed_in()):
                    if time.monotonic() - controls.used_at > IDLE_SECONDS:
                        message = f"{controls.person} gave no input for {IDLE_SECONDS:g} s."
                        raise DeskhandError(Code.WAIT_EXPIRED, message)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(controls.handed_back.wait(), _LOOK_SECONDS)
                        break
            with suppress(DeskhandError):  # The next step reports a page that has not loaded.
                await session.driver.settle()
                await session.driver.end_input()
        finally:
            session.is_tolerated, self._lease.turn_is_over = None, False
        return await self._has_signed_in()

    async def _begin(self) -> None:
        """From here on a write is the person's, and no longer a late one of the step before."""
        self._session.driver.begin_input()

    async def _press(self, give: Callable[[], Awaitable[None]]) -> None:
        """Each press is an action of its own, so that one check confirms only the last one's writes."""
        if await self._has_signed_in():
            self._controls.handed_back.set()
            return

        async def work() -> None:
            await self._begin()
            if self._rulings:
                self._rulings.begin_action(f"press {next(self._presses)}", opens=False)
            await give()

        await self._session.give_input(work)

    async def _has_signed_in(self) -> bool:
        """A sign-in's writes pass unrecorded, so the turn ends as soon as the site shows that it is done."""
        if not self._signs_in or self._controls.is_blocked:
            return False
        if await self._session.login_pages.says_signed_in():
            return True
        with suppress(DeskhandError):
            await self._session.login_pages.note_form(typed_into=False)
        return False

    def _tell(self, error: DeskhandError) -> bool:
        """A write that is held for an approval or by a dry run ends the turn, as it does a step."""
        if error.code not in _TOLD or (self._rulings and self._rulings.held):
            return False
        self._controls.tell(str(error).partition("\n")[0])  # The rest is advice for a playbook's author.
        return True


class Takeovers:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases

    @activity.defn
    async def end_turn(self, lease_id: str) -> StepReport:
        """Takes the browser back from the person, because the run is ending."""
        with suppress(DeskhandError):
            self._leases[lease_id].turn_is_over = True
        return StepReport()
