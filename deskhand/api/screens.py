"""Finds the process that has a run's browser, and passes requests for pictures and input on to it."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from deskhand.activities.live.channel import ScreenRequest, ask
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import Input, Picture, ScreenAddress
from deskhand.storage.secrets import Vault
from deskhand.workflows.client.runs import Runs

_REMEMBERED = 1000
_ADDRESS_SECONDS = 60


class Screens:
    def __init__(self, runs: Runs, vault: Vault, closing: asyncio.Event) -> None:
        self._runs, self._vault, self._closing = runs, vault, closing
        self._addresses: dict[str, tuple[ScreenAddress, float]] = {}
        """The address of each watched run, so that the run is not asked for it before each picture."""

    async def ask(
        self, address: ScreenAddress, after: str = "", person: str | None = None, events: Sequence[Input] = ()
    ) -> Picture | None:
        request = ScreenRequest(name=address.name, after=after, person=person, events=tuple(events))
        asking = asyncio.ensure_future(ask(self._vault, address, request))
        either: list[asyncio.Future[Any]] = [asking, asyncio.ensure_future(self._closing.wait())]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise DeskhandError(Code.UNAVAILABLE, "The server is ending. Try again.")
            return asking.result()
        finally:
            for each in either:
                each.cancel()

    async def ask_run(
        self, run_id: str, after: str = "", person: str | None = None, events: Sequence[Input] = ()
    ) -> Picture | None:
        address, found_at = self._addresses.get(run_id, (None, 0))
        if not address or time.monotonic() - found_at > _ADDRESS_SECONDS:
            address = await self._find(run_id)
        try:
            return await self.ask(address, after, person, events)
        except DeskhandError:
            self._addresses.pop(run_id, None)
            raise

    async def _find(self, run_id: str) -> ScreenAddress:
        async with asyncio.timeout(10):
            if await self._runs.ended(run_id) or not (address := await self._runs.screen(run_id)):
                raise DeskhandError(Code.NOT_FOUND, "The run has no browser now.")
        if len(self._addresses) >= _REMEMBERED:
            self._addresses.clear()
        self._addresses[run_id] = address, time.monotonic()
        return address
