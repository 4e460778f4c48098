"""Opens a browser in which a person signs in, and captures the login."""

import asyncio
import shutil
from pathlib import Path

from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.live.workplace import Workplace
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import BROWSER_NAMES, MAC_BROWSERS
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open

_POLL_SECONDS = 0.2


def windowed_browser(settings: Settings) -> Path:
    """The path of a browser that can open a window. Raises NO_BROWSER if there is none."""
    mac = [Path("/Applications", app) for app in MAC_BROWSERS]
    for name in filter(None, (settings.browser, *BROWSER_NAMES, *mac)):
        if "headless" not in Path(name).name and (found := shutil.which(name)):
            return Path(found).absolute()
    raise DeskhandError(
        Code.NO_BROWSER,
        "A window needs a full Chromium or Chrome, since the headless shell has no window. "
        "Install one (apt install chromium), or set DESKHAND_BROWSER to its path.",
    )


async def sign_in_by_hand(workplace: Workplace, site: Site, start: str, seconds: float) -> SavedLogin:
    """Opens `start` for a person, and returns the login once the page shows `signed_in_when`."""
    async with workplace.browser() as chromium:
        try:
            session = await Session.open(chromium, site, Scrubber({}))
            session.begin(None)
            async with asyncio.timeout(seconds):
                return await session.guarded(lambda: _wait_for_sign_in(workplace, session, start))
        except TimeoutError:
            assert site.login
            message = f'The page did not show "{site.login.signed_in_when}" within {seconds:g} s.'
            raise DeskhandError(Code.LOGIN_FAILED, f"{message} Nothing was saved.") from None


async def _wait_for_sign_in(workplace: Workplace, session: Session, start: str) -> SavedLogin:
    pages = session.login_pages
    pages.watch()
    await session.perform(Open(url=start))
    async with workplace.controls(session) as controls:
        while session.driver.pages:
            has_left = controls and controls.handed_back.is_set()
            if not (controls and controls.is_blocked):
                if await pages.says_signed_in():
                    return await session.login.capture()
                if session.driver.pages:
                    await pages.note_form(typed_into=False)
            if has_left:
                break
            await asyncio.sleep(_POLL_SECONDS)
    raise DeskhandError(
        Code.LOGIN_FAILED, "The browser was closed before the sign-in ended. Nothing was saved."
    )
