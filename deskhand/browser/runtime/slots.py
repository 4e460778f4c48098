"""Slots: a worker's browsers. Each serves one run at a time, and stays signed in between runs."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from playwright.async_api import Playwright, async_playwright
from pydantic import SecretStr

from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.recycling import MEASURE_SECONDS, Lifespan, RecyclingPolicy
from deskhand.browser.runtime.remote import RemoteChromium
from deskhand.browser.runtime.virtual_display import has_display, virtual_display
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

SESSIONS_PER_SLOT = 4
# A session is replaced after this many runs, because Playwright keeps every request of a page for as long as
# the page lives. The new session starts from the saved login.
RUNS_PER_SESSION = 50
# Garbage is collected after this many runs, because Chromium by itself frees the documents of past runs only
# once they fill hundreds of MB.
RUNS_PER_SWEEP = 10
_RUNS_PER_IDLE_SWEEP = 3
_READ_LOGIN_WITHIN = 5
SaveLogin = Callable[[SavedLogin], Coroutine[object, object, None]]
Source = Path | SecretStr
"""The path of a Chromium to launch, or the CDP URL of one that is running."""
log = logging.getLogger(__name__)


class Slot:
    """One browser, with a session for each of the accounts that used it most recently."""

    def __init__(
        self,
        playwright: Playwright,
        source: Source,
        lifespan: Lifespan,
        *,
        headed: bool = False,
        display: dict[str, str] | None = None,
        long_lived: bool = False,
    ) -> None:
        """A `long_lived` slot opens a new session in advance when it closes that of a frequent account."""
        self._lifespan, self._long_lived = lifespan, long_lived
        self._recycling: RecyclingPolicy | None = None
        self._playwright, self._source, self._headed = playwright, source, headed
        self._display = display
        self._chromium: Chromium | None = None
        self.sessions: dict[str, Session] = {}
        """The sessions by account, the most recently used last."""
        self._last_accounts: deque[str] = deque(maxlen=2)
        self.taken = False
        self.on_lost: Callable[[], None] = lambda: None
        self.cleanup: asyncio.Task[None] | None = None
        self.saving: set[asyncio.Task[None]] = set()

    @property
    def warm(self) -> bool:
        """Whether the slot's browser is running."""
        return self._chromium is not None and self._chromium.alive

    def readiness(self, account: str) -> tuple[bool, bool, bool]:
        """A sort key that is highest for the slot that can start this account's run soonest."""
        session = self.sessions.get(account)
        return bool(session and session.signed_in), bool(session), self.warm

    async def browser(self) -> Chromium:
        """The slot's browser, which is started if it is not running."""
        if self._chromium is None or not self._chromium.alive:
            await self.close()
            self._chromium = await (
                Chromium.launch(
                    self._playwright, self._source, headless=not self._headed, display=self._display
                )
                if isinstance(self._source, Path)
                else RemoteChromium.connect(self._playwright, self._source, headed=self._headed)
            )
            self._chromium.on_lost(lambda: self.on_lost())
            self._recycling = (
                RecyclingPolicy(self._chromium, self._lifespan) if isinstance(self._source, Path) else None
            )
        return self._chromium

    async def session(self, account: str, site: Site) -> Session:
        """The account's session. If the slot then has too many, closes the oldest, a signed-out one first."""
        if self.cleanup:
            await asyncio.shield(self.cleanup)
        chromium = await self.browser()
        async with chromium.until_lost():
            session = self.sessions.pop(account, None) or await Session.open(chromium, site, Scrubber({}))
            self.sessions[account] = session
            self._last_accounts.append(account)
            if len(self.sessions) > SESSIONS_PER_SLOT:
                evicted = min([*self.sessions][:-1], key=lambda other: self.sessions[other].signed_in)
                await self.sessions.pop(evicted).close()
        return session

    async def _reset_session(self, account: str, save_login: SaveLogin) -> None:
        """Saves a changed login, and keeps a signed-in session on a blank page. Closes any other session."""
        if not (session := self.sessions.get(account)):
            return
        session.signed_in &= not session.has_unsent_write
        session.gate.written_routes.clear()
        with suppress(TimeoutError):
            if session.signed_in and (
                login := await asyncio.wait_for(session.login.rotated(), _READ_LOGIN_WITHIN)
            ):
                self.saving.add(saving := asyncio.create_task(save_login(login)))
                saving.add_done_callback(self.saving.discard)
        try:
            await session.close_page()
        except DeskhandError:
            session.signed_in = False
        session.answers.clear()
        session.dropped.clear()
        session.runs += 1
        if session.signed_in and session.runs < RUNS_PER_SESSION and not session.tracer.used:
            await session.collect_garbage(after=RUNS_PER_SWEEP)
            return
        await self.sessions.pop(account).close()
        if self._long_lived and self._last_accounts.count(account) > 1 and self._chromium and self.warm:
            with suppress(DeskhandError):  # The next run tries again, and reports it.
                self.sessions[account] = await Session.open(self._chromium, session.site, Scrubber({}))

    async def recycle_if_due(self) -> None:
        """Replaces a browser that is too old or too large. Call it only between runs."""
        if self.warm and self._recycling and (why := await self._recycling.reason_to_recycle()):
            log.info("A browser is replaced, as %s.", why)
            await asyncio.gather(*self.saving)
            await self.close()
            with suppress(DeskhandError):  # The next run tries again, and reports it.
                await self.browser()

    async def clean_up_after_run(self, account: str, save_login: SaveLogin) -> None:
        if self._chromium:
            with suppress(DeskhandError):  # The next run starts a new browser.
                async with self._chromium.until_lost():
                    await self._reset_session(account, save_login)
        await self.recycle_if_due()

    async def maintain_while_idle(self) -> None:
        await asyncio.gather(
            *(each.collect_garbage(after=_RUNS_PER_IDLE_SWEEP) for each in self.sessions.values())
        )
        await self.recycle_if_due()

    async def close(self) -> None:
        chromium, self._chromium, self.on_lost = self._chromium, None, lambda: None
        self.sessions.clear()
        if chromium:
            await chromium.close()


class Slots:
    """The pool of a worker's slots."""

    def __init__(self, slots: list[Slot], new_slot: Callable[[], Slot]) -> None:
        self._slots, self._new_slot = slots, new_slot
        self._free = asyncio.Semaphore(len(slots))

    @property
    def count(self) -> int:
        return len(self._slots)

    @asynccontextmanager
    async def spare(self) -> AsyncIterator[None]:
        """Adds a slot during the block. Afterwards it closes whichever slot is free first."""
        self._slots.append(self._new_slot())
        self._free.release()
        try:
            yield
        finally:
            await self._free.acquire()
            self._slots.remove(slot := next(each for each in reversed(self._slots) if not each.taken))
            try:
                await asyncio.gather(*filter(None, [slot.cleanup]))
                await asyncio.gather(*slot.saving)
            finally:
                await slot.close()

    @asynccontextmanager
    async def take(
        self, account: str, site: Site, on_lost: Callable[[], None], save_login: SaveLogin
    ) -> AsyncIterator[Session]:
        """Waits for a free slot, and yields the account's session in it.

        `account` identifies the site and its credentials. Two accounts never share a session. After the run,
        `save_login` is called if the site has changed the login.
        """
        async with self._free:
            free = [slot for slot in self._slots if not slot.taken]
            slot = max(free, key=lambda slot: slot.readiness(account))
            slot.taken = True
            try:
                session = await slot.session(account, site)
                slot.on_lost = on_lost
                yield session
            finally:
                if account in slot.sessions:
                    slot.sessions[account].gate.shut()
                # This run does not wait for the cleanup, but the slot's next run does.
                slot.cleanup = asyncio.create_task(slot.clean_up_after_run(account, save_login))
                slot.taken = False

    async def maintain_idle_slots(self) -> None:
        while True:
            await asyncio.sleep(MEASURE_SECONDS)
            for slot in self._slots:
                if not slot.taken and (not slot.cleanup or slot.cleanup.done()):
                    slot.cleanup = asyncio.create_task(slot.maintain_while_idle())


async def _close_all(slots: list[Slot]) -> None:
    async with AsyncExitStack() as stack:
        for slot in slots:
            stack.push_async_callback(slot.close)


@asynccontextmanager
async def open_slots(
    source: Source,
    count: int,
    lifespan: Lifespan,
    *,
    warm: bool = True,
    headed: bool = False,
) -> AsyncIterator[Slots]:
    """Opens a pool of slots. With `warm`, the first browser starts at once; the rest start when needed."""
    async with AsyncExitStack() as stack:
        is_virtual = headed and isinstance(source, Path) and not has_display()
        display = await stack.enter_async_context(virtual_display()) if is_virtual else None
        playwright = await stack.enter_async_context(async_playwright())
        new_slot = partial(
            Slot, playwright, source, lifespan, headed=headed, display=display, long_lived=warm
        )
        slots = [new_slot() for _ in range(count)]
        stack.push_async_callback(_close_all, slots)
        if warm:
            await slots[0].browser()
        pool = Slots(slots, new_slot)
        maintenance = asyncio.create_task(pool.maintain_idle_slots())
        try:
            yield pool
        finally:
            maintenance.cancel()
            await asyncio.gather(*(slot.cleanup for slot in slots if slot.cleanup))
            await asyncio.gather(*(saving for slot in slots for saving in slot.saving))
