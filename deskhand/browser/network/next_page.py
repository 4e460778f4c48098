"""Holds back the page to which an app goes after a job's last write, while `done_when` is asked.

A single-page app takes long to start, and a `done_when` that has come to hold outranks whatever that page
says. The site has answered the page's request, so the page is only shown later, or not at all.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

LONGEST_HOLD_SECONDS = 10.0


class NextPage:
    def __init__(self) -> None:
        self.may_hold: Callable[[str], bool] | None = None
        """If set, tells whether to hold the page that has just been answered for this frame."""
        self.held = asyncio.Event()
        self._shown: asyncio.Future[bool] | None = None

    async def is_shown(self, frame: str) -> bool:
        """Holds the frame's next page if that is wanted, and returns whether the browser gets it."""
        if not (self.may_hold and self.may_hold(frame)):
            return True
        self.may_hold, self._shown = None, asyncio.Future()
        self.held.set()
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._shown, LONGEST_HOLD_SECONDS)
        return True

    def release(self, *, show: bool) -> bool:
        """Lets a held page load, or else discards it. Returns whether one had been held."""
        shown, self._shown = self._shown, None
        self.held.clear()
        if shown and not shown.done():
            shown.set_result(show)
        return shown is not None
