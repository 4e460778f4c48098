"""Gets a lease signed in: it reuses a saved login, or takes the account's lock so that one run signs in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from deskhand.activities.logins.accounts import Account, login_command
from deskhand.activities.scheduling.site_limits import AwaitedTurn, SiteLimits, must_wait
from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.checks.outages import require_available, with_outage
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Action, Request
from deskhand.playbooks.values import names

_LOOK_EVERY = 0.25
_NOT_THE_PASSWORD = (
    Code.BROWSER_LOST,
    Code.SITE_UNREACHABLE,
    Code.SITE_ERROR,
    Code.ORIGIN_BLOCKED,
    Code.CAPTCHA,
)


@dataclass(frozen=True)
class SignIn:
    """The sign-in state of one lease. `holder` identifies the lease in the account's sign-in lock."""

    account: Account
    session: Session
    limits: SiteLimits
    holder: str
    lease_ended: asyncio.Event
    by_hand: bool = False
    """The run can ask a person to sign in."""

    @property
    def _turn(self) -> str:
        return f"sign-in-{self.account.name}"

    async def prepare(self) -> None:
        """Returns with the session signed in, or else holding the account's turn to sign in."""
        session, login = self.session, self.session.site.login
        session.challenges.on_rejected = lambda: session.interrupt(self._wrong_http_password())
        if session.signed_in or not login:
            return
        if login.http:
            await self.account.require_not_rejected()
        if not login.uses_pages:
            session.signed_in = True
            return
        saved = await self._untried()
        if not (saved or login.steps or self.by_hand):
            state = "has expired" if session.login.saved else "is missing"
            message = f'The saved login of the site "{session.site.name}" {state}. To sign in by hand, run:'
            raise DeskhandError(Code.LOGIN_FAILED, f"{message} {login_command(session.site)}")
        saved = saved or await self._wait_for_turn()
        if saved or session.login.saved:
            async with session.chromium.until_lost():
                await session.login.replace(saved)
        if saved:
            session.signed_in, session.home = True, saved.home
        else:
            session.login_pages.watch()

    async def _untried(self) -> SavedLogin | None:
        """Returns the saved login, unless this session has already tried it."""
        saved = await self.account.saved()
        return None if saved == self.session.login.saved else saved

    async def _wait_for_turn(self) -> SavedLogin | None:
        """Waits for the turn to sign in. Returns the login that another run saved meanwhile, if any.

        If that run waits for a person, this one raises, so that it waits with no browser.
        """
        while not await self.limits.take([self._turn], self.holder):
            if self.lease_ended.is_set():
                raise DeskhandError(Code.BROWSER_LOST, "The browser is gone.")
            if asking := await self.limits.holder_that_waits(self._turn, self.holder):
                why = f"Waiting for the run {asking} to sign in, for which it needs a person's answer."
                raise must_wait(why, AwaitedTurn(sessions=(self._turn,)))
            await asyncio.sleep(_LOOK_EVERY)
        if saved := await self._untried():
            await self.limits.give_back(self._turn, self.holder)
        else:
            await self.account.require_not_rejected()
        return saved

    async def require_signed_in(self, step: Action, *, again: bool = False) -> None:
        """Raises unless the step's checks hold, or with no checks, unless the login page has gone."""
        session = self.session
        try:
            await session.driver.check(step.checks, step.timeout)
            if not step.checks:
                await session.driver.settle()
                await require_available(session.driver, session.gate)
                if await session.login_pages.showing(after_failure=True):
                    raise DeskhandError(Code.CHECK_FAILED, "The site still shows its login page.")
        except DeskhandError as error:
            # A form that comes back with a CAPTCHA says nothing about the password.
            if not again and await session.wait_out_captcha():
                await self.require_signed_in(step, again=True)
                return
            raise await with_outage(session.driver, session.gate, error) from None

    async def finish(self) -> None:
        """Saves the new login and gives up the turn to sign in."""
        saved = await self.session.login.capture()
        await self.account.save(saved)
        await self.limits.give_back(self._turn, self.holder)
        self.session.signed_in, self.session.home = True, saved.home

    async def end(self) -> None:
        """Marks the account as rejected if the site refused its HTTP credentials during the lease."""
        if self.session.challenges.rejected:
            self.session.signed_in = False
            await self.account.mark_rejected()

    def _wrong_http_password(self) -> DeskhandError:
        message = f'The site "{self.session.site.name}" rejected the username or the password of login.http.'
        return DeskhandError(Code.LOGIN_FAILED, f"{message} {self.account.way_out}")

    @asynccontextmanager
    async def detecting_rejection(self, step: Action) -> AsyncIterator[None]:
        """Wraps a login step, and marks the account if the step fails because of a wrong password."""
        try:
            yield
        except DeskhandError as error:
            if not await self._is_rejection(step, error):
                raise
            await self.account.mark_rejected()
            message = f"{error}\nThe site rejected the username or the password. {self.account.way_out}"
            raise DeskhandError(Code.LOGIN_FAILED, message, **error.error.details) from None

    async def _is_rejection(self, step: Action, error: DeskhandError) -> bool:
        if isinstance(step, Request):
            sent_a_secret = any(name.startswith("secret.") for name in names(step))
            return sent_a_secret and error.error.details.get("status") == 401
        if error.error.outage:
            return False
        return error.code not in _NOT_THE_PASSWORD and await self.session.login_pages.password_was_rejected()
