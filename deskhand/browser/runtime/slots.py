"""A worker's browsers. Each serves one run at a time, and stays warm and signed in between runs."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import Playwright, async_playwright
from pydantic import SecretStr

from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.recycling import MEASURE_SECONDS, Lifespan, RecyclingPolicy
from deskhand.browser.runtime.remote import RemoteChromium
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

SESSIONS_PER_SLOT = 4
# Playwright keeps every request of a page for as long as the page lives. The saved login outlives it.
RUNS_PER_SESSION = 50
# Chromium frees the documents of past runs only once they fill hundreds of MB.
RUNS_PER_SWEEP = 10
_RUNS_PER_IDLE_SWEEP = 3
_READ_LOGIN_WITHIN = 5
Keep = Callable[[SavedLogin], Coroutine[object, object, None]]
Source = Path | SecretStr
"""A Chromium to launch, or the CDP URL of one that is running."""
log = logging.getLogger(__name__)


class Slot:
    def __init__(
        self,
        playwright: Playwright,
        source: Source,
        lifespan: Lifespan,
        *,
        headed: bool = False,
        stays: bool = False,
    ) -> None:
        """One that `stays` after its runs gets ready for the next run of an account that keeps coming."""
        self._lifespan, self._stays = lifespan, stays
        self._wear: RecyclingPolicy | None = None
        self._playwright, self._source, self._headed = playwright, source, headed
        self._chromium: Chromium | None = None
        self.sessions: dict[str, Session] = {}
        """By account, the most recently used last."""
        self._last_accounts: deque[str] = deque(maxlen=2)
        self.taken = False
        self.on_lost: Callable[[], None] = lambda: None
        self.tidying: asyncio.Task[None] | None = None
        self.saving: set[asyncio.Task[None]] = set()

    @property
    def warm(self) -> bool:
        return self._chromium is not None and self._chromium.alive

    def readiness(self, account: str) -> tuple[bool, bool, bool]:
        session = self.sessions.get(account)
        return bool(session and session.signed_in), bool(session), self.warm

    async def browser(self) -> Chromium:
        if self._chromium is None or not self._chromium.alive:
            await self.close()
            self._chromium = await (
                Chromium.launch(self._playwright, self._source, headless=not self._headed)
                if isinstance(self._source, Path)
                else RemoteChromium.connect(self._playwright, self._source, headed=self._headed)
            )
            self._chromium.on_lost(lambda: self.on_lost())
            self._wear = (
                RecyclingPolicy(self._chromium, self._lifespan) if isinstance(self._source, Path) else None
            )
        return self._chromium

    async def session(self, account: str, site: Site) -> Session:
        if self.tidying:
            await asyncio.shield(self.tidying)
        chromium = await self.browser()
        session = self.sessions.pop(account, None) or await Session.open(chromium, site, Scrubber({}))
        self.sessions[account] = session
        self._last_accounts.append(account)
        if len(self.sessions) > SESSIONS_PER_SLOT:
            least_dear = min([*self.sessions][:-1], key=lambda other: self.sessions[other].signed_in)
            await self.sessions.pop(least_dear).close()
        return session

    async def tidy(self, account: str, keep: Keep) -> None:
        """Keeps a signed-in session, on a blank page. Any other holds only what the last run left."""
        if not (session := self.sessions.get(account)):
            return
        session.signed_in &= not session.has_unsent_write
        session.gate.spent.clear()
        with suppress(TimeoutError):
            if session.signed_in and (
                login := await asyncio.wait_for(session.login.rotated(), _READ_LOGIN_WITHIN)
            ):
                self.saving.add(saving := asyncio.create_task(keep(login)))
                saving.add_done_callback(self.saving.discard)
        try:
            await session.close_page()
        except DeskhandError:
            session.signed_in = False
        session.answers.clear()
        session.dropped.clear()
        session.runs += 1
        if session.signed_in and session.runs < RUNS_PER_SESSION and not session.tracer.used:
            await session.sweep(after=RUNS_PER_SWEEP)
            return
        await self.sessions.pop(account).close()
        if self._stays and self._last_accounts.count(account) > 1 and self._chromium and self.warm:
            with suppress(DeskhandError):  # The next run tries again, and reports it.
                self.sessions[account] = await Session.open(self._chromium, session.site, Scrubber({}))

    async def renew_if_worn(self) -> None:
        """Only between runs. The accounts' saved logins outlive the browser."""
        if self.warm and self._wear and (why := await self._wear.reason_to_recycle()):
            log.info("A browser is replaced, as %s.", why)
            await asyncio.gather(*self.saving)
            await self.close()
            with suppress(DeskhandError):  # The next run tries again, and reports it.
                await self.browser()

    async def rest(self, account: str, keep: Keep) -> None:
        await self.tidy(account, keep)
        await self.renew_if_worn()

    async def idle(self) -> None:
        await asyncio.gather(*(each.sweep(after=_RUNS_PER_IDLE_SWEEP) for each in self.sessions.values()))
        await self.renew_if_worn()

    async def close(self) -> None:
        chromium, self._chromium, self.on_lost = self._chromium, None, lambda: None
        self.sessions.clear()
        if chromium:
            await chromium.close()


class Slots:
    def __init__(self, slots: list[Slot]) -> None:
        self._slots = slots
        self._free = asyncio.Semaphore(len(slots))

    @asynccontextmanager
    async def take(
        self, account: str, site: Site, on_lost: Callable[[], None], keep: Keep
    ) -> AsyncIterator[Session]:
        """`account` names the site and its credentials. Two accounts never share a session.

        Afterwards `keep` gets the login, if the site has changed it.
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
                # The run need not wait for this. The slot's next run does.
                slot.tidying = asyncio.create_task(slot.rest(account, keep))
                slot.taken = False

    async def mind_idle(self) -> None:
        while True:
            await asyncio.sleep(MEASURE_SECONDS)
            for slot in self._slots:
                if not slot.taken and (not slot.tidying or slot.tidying.done()):
                    slot.tidying = asyncio.create_task(slot.idle())


@asynccontextmanager
async def open_slots(
    source: Source,
    count: int,
    lifespan: Lifespan,
    *,
    warm: bool = True,
    headed: bool = False,
) -> AsyncIterator[Slots]:
    """With `warm` the first browser starts at once. The others start as they are needed."""
    async with AsyncExitStack() as stack:
        playwright = await stack.enter_async_context(async_playwright())
        slots = [Slot(playwright, source, lifespan, headed=headed, stays=warm) for _ in range(count)]
        for slot in slots:
            stack.push_async_callback(slot.close)
        if warm:
            await slots[0].browser()
        pool = Slots(slots)
        minding = asyncio.create_task(pool.mind_idle())
        try:
            yield pool
        finally:
            minding.cancel()
            await asyncio.gather(*(slot.tidying for slot in slots if slot.tidying))
            await asyncio.gather(*(saving for slot in slots for saving in slot.saving))
