"""Opens a browser window in which a person signs in, and captures the login."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import BROWSER_NAMES, MAC_BROWSERS
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open

_POLL_SECONDS = 0.2


def windowed_browser(settings: Settings) -> Path:
    """The path of a browser that can open a window. Raises NO_BROWSER if there is none, or no display."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise DeskhandError(
            Code.NO_BROWSER,
            "There is no display to open a window on. Run this on a desktop, "
            "with the workers' DESKHAND_STORE and DESKHAND_SEAL_KEY.",
        )
    mac = [Path("/Applications", app) for app in MAC_BROWSERS]
    for name in filter(None, (settings.browser, *BROWSER_NAMES, *mac)):
        if "headless" not in Path(name).name and (found := shutil.which(name)):
            return Path(found).absolute()
    raise DeskhandError(
        Code.NO_BROWSER,
        "A window needs a full Chromium or Chrome, since the headless shell has no window. "
        "Install one (apt install chromium), or set DESKHAND_BROWSER to its path.",
    )


async def sign_in_by_hand(executable: Path, site: Site, start: str, seconds: float) -> SavedLogin:
    """Opens `start` in a window, and returns the login once the page shows `signed_in_when`."""
    async with async_playwright() as playwright:
        chromium = await Chromium.launch(playwright, executable, headless=False)
        try:
            session = await Session.open(chromium, site, Scrubber({}))
            session.begin(None)
            async with asyncio.timeout(seconds):
                return await session.guarded(lambda: _wait_for_sign_in(session, start))
        except TimeoutError:
            assert site.login
            message = f'The page did not show "{site.login.signed_in_when}" within {seconds:g} s.'
            raise DeskhandError(Code.LOGIN_FAILED, f"{message} Nothing was saved.") from None
        finally:
            await chromium.close()


async def _wait_for_sign_in(session: Session, start: str) -> SavedLogin:
    pages = session.login_pages
    pages.watch()
    await session.perform(Open(url=start))
    while session.context.pages:
        if await pages.says_signed_in():
            return await session.login.capture()
        if session.context.pages:
            await pages.note_form(typed_into=False)
            await asyncio.sleep(_POLL_SECONDS)
    raise DeskhandError(
        Code.LOGIN_FAILED, "The window was closed before the sign-in ended. Nothing was saved."
    )
