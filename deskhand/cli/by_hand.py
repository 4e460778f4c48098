"""Chooses where a person works the browser of `login` or `record`: in a window, or in the console."""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from deskhand.activities.live.host import ScreenHost
from deskhand.browser.auth.manual_login import windowed_browser
from deskhand.browser.live.controls import Controls
from deskhand.browser.live.workplace import Workplace
from deskhand.browser.runtime.virtual_display import has_display
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.sdk.types import URL_FILE
from deskhand.storage.offered_screens import OfferedScreen, offering
from deskhand.storage.store import Store


def workplace_for(
    settings: Settings, title: str, instruction: str, say: Callable[[str], None], *, console: bool
) -> Workplace:
    """A window where there is a display, unless `console` is set."""
    if has_display() and not console:
        return Workplace(windowed_browser(settings))
    url = _console_url(settings)

    @asynccontextmanager
    async def offer(session: Session) -> AsyncIterator[Controls]:
        host, name = ScreenHost(settings), secrets.token_hex(16)
        async with host.listening(), host.showing(name, session) as address:
            assert address
            screen = OfferedScreen(address=address, title=title, instruction=instruction)
            async with offering(Store(settings), screen), host[name].worked_by(controls := Controls(session)):
                say(f"{instruction} Use a key with the role approve, at:\n{url}/#/screens/{name}")
                yield controls

    return Workplace(
        windowed_browser(settings) if settings.headed else find_browser(settings), offer, settings.headed
    )


def _console_url(settings: Settings) -> str:
    url = settings.console_url
    with suppress(OSError):
        url = url or (settings.home / URL_FILE).read_text().strip()
    if not url:
        raise DeskhandError(
            Code.NO_BROWSER,
            "With no display, or with --console, the browser is shown in the console. Start `deskhand "
            "serve`, or set DESKHAND_CONSOLE_URL, and that console's DESKHAND_STORE and DESKHAND_SEAL_KEY.",
        )
    return url.rstrip("/")
