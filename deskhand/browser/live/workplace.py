"""`Workplace`: the browser in which a person signs in or records a job, and how they reach it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.browser.live.controls import Controls
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.virtual_display import has_display, virtual_display
from deskhand.browser.session import Session


@dataclass(frozen=True)
class Workplace:
    executable: Path
    offer: Callable[[Session], AbstractAsyncContextManager[Controls]] | None = None
    """Shows a session in the console. Without it, the person uses the browser's window."""
    headed: bool = True

    @asynccontextmanager
    async def browser(self) -> AsyncIterator[Chromium]:
        is_virtual = self.headed and not has_display()
        async with (
            virtual_display() if is_virtual else nullcontext() as display,
            async_playwright() as playwright,
        ):
            chromium = await Chromium.launch(
                playwright, self.executable, headless=not self.headed, display=display
            )
            try:
                yield chromium
            finally:
                await chromium.close()

    def controls(self, session: Session) -> AbstractAsyncContextManager[Controls | None]:
        return self.offer(session) if self.offer else nullcontext()
