"""Waits for a page's own requests, which an author must see. A run does not wait for them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from deskhand.browser.page.targets import still_loading
from deskhand.browser.page.view import TIMEOUT
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError

_QUIET_MS = 400
_LONGEST_WAIT_FOR_QUIET = 2.0


async def wait_until_loaded(session: Session) -> None:
    """Waits until the page has its data, or the time is up."""
    await _wait(session, session.driver.is_loaded, TIMEOUT)


async def wait_until_quiet(session: Session) -> None:
    """Waits until the page has its data and has been idle for a moment. Some pages never are."""

    async def is_quiet() -> bool:
        return all(idle >= _QUIET_MS for _, idle in await session.driver.call_all("idleFor"))

    await wait_until_loaded(session)
    await _wait(session, is_quiet, _LONGEST_WAIT_FOR_QUIET)
    await wait_until_loaded(session)


async def _wait(session: Session, holds: Callable[[], Awaitable[bool]], seconds: float) -> None:
    async def look() -> None:
        if not await holds():
            raise still_loading()

    # The next step reports a browser that is gone.
    with suppress(DeskhandError, TimeoutError), translated():
        async with asyncio.timeout(seconds):
            await session.driver.until(look, seconds, dialogs=False)
