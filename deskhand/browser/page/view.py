"""What every verb works with: the current tab, calls into it, waiting, and the bracket around an input."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from playwright.async_api import BrowserContext, Dialog, Frame, Page
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions.entered_values import EnteredValue
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import unreachable
from deskhand.browser.runtime.tabs import Tab
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import Input
from deskhand.playbooks.site import Site

T = TypeVar("T")

TIMEOUT = 10.0
LOAD_TIMEOUT = 30.0
_GIVE_UP_AFTER = 0.5
_LAST_LOOK = 3.0
_LONGEST_LOOK = 60.0


class Writes(Protocol):
    """The gate, as the driver sees it."""

    @property
    def released(self) -> int:
        """How many writes it has released so far."""

    async def settled(self) -> None:
        """Returns when no write is being judged or in flight."""

    def note_input(self, given: Input, *, secret: bool = False) -> None:
        """The run is entering this on the page."""

    def note_spelling(self, secret: str, shown: str) -> None:
        """A field shows this secret in a format of its own."""


class NotYet(DeskhandError):
    """A failure that waiting may cure."""


class ScanInProgress(NotYet):
    """The look is long and is getting on, so the wait has not begun yet."""


@dataclass
class TabHistory:
    """What the steps so far have left behind in the current tab."""

    released: int = 0
    """The gate's count just before the last input."""
    released_at_open: int = 0
    input_at: float = 0.0
    beside: bool = False
    """The checks to come stand beside the verb that gave the last input."""
    entries: dict[str, str | None] = field(default_factory=dict)
    """What each field was given since the last `open`; None for a secret."""
    opened: tuple[str, float, int] | None = None
    """The last `open`, while nothing has happened since: its URL, its time and the tab's document."""
    asked: tuple[str, str] | None = None
    """What the last `open` asked for and where the server sent it, until the page is known to be right."""
    retry_after: float | None = None
    """The seconds of the Retry-After header on the answer to the last `open`."""
    standing: list[str] = field(default_factory=list)
    """The messages that the page showed before the last click or fill."""
    glimpses: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For each check whose text came after the write's answer: the URL and the document that showed it."""
    accepts: Callable[[Dialog], bool] = lambda _: False
    answer: str | None = None
    dialogs: list[str] = field(default_factory=list)
    """The texts of the native dialogs accepted since the last input."""
    unexpected: DeskhandError | None = None


class View:
    def __init__(self, context: BrowserContext, site: Site, writes: Writes) -> None:
        self.context = context
        self.site = site
        self.writes = writes
        self.acted = False
        self.signing_in = False
        self.watched: object = None
        """A target. When it is found, the signals of its control are put in `sighted`."""
        self.sighted: dict[str, Any] | None = None
        self.is_replaced: Callable[[], Awaitable[bool]] | None = None
        """Whether another control has taken the watched target's place, so that waiting is in vain."""
        self.veil = asyncio.Lock()
        """Held while a model looks at the page, when nothing may be drawn on it."""
        self.downloads: list[tuple[str, Path]] = []
        """Each file's name and its temporary path. Whoever takes one from here deletes the file."""
        self.trail = TabHistory(released=writes.released)
        self.entries: dict[str, EnteredValue] = {}
        """The fields whose values are read again before they are sent, by reference."""
        self.lent = AsyncExitStack()
        """Undoes what an agent has set up in the browser, such as its viewport."""
        self.hold_dialog: Callable[[Dialog], None] | None = None
        """Takes each dialog that no step expects, and answers it later."""
        self._tabs = [Tab(page) for page in context.pages]
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)

    @property
    def tab(self) -> Tab:
        """The newest tab that is still open. One that only began a download has no address."""
        self._tabs = [tab for tab in self._tabs if not tab.page.is_closed()] or self._tabs[:1]
        return next((tab for tab in reversed(self._tabs) if tab.page.url), self._tabs[0])

    def switch_to(self, page: Page) -> None:
        self._tabs.sort(key=lambda tab: tab.page is page)

    @property
    def page(self) -> Page:
        return self.tab.page

    @property
    def url(self) -> str:
        return self.tab.failed_url or self.page.url

    @property
    def frames(self) -> list[Frame]:
        """The main frame, then the inner ones that have a document."""
        return [frame for frame in self.page.frames if frame.url or not frame.parent_frame]

    async def call(self, function: str, *args: object) -> Any:
        """The result of an in-page function in the main frame. It may raise DocumentGone."""
        return await in_page.call(self.page.main_frame, function, *args)

    async def call_all(self, function: str, *args: object) -> list[tuple[Frame, Any]]:
        """Its result in every frame that shows, the main frame first. It may raise DocumentGone."""
        frames = self.frames
        shown = await asyncio.gather(*map(_shows, frames[1:]))
        inner = [frame for frame, shows in zip(frames[1:], shown, strict=True) if shows]
        return await in_page.call_each([frames[0], *inner], function, *args)

    async def is_loaded(self) -> bool:
        """Whether every frame has its data. It may raise DocumentGone."""
        return all(loaded for _, loaded in await self.call_all("isLoaded")) and not self.tab.loading

    async def call_others(self, frame: Frame, function: str) -> None:
        await in_page.call_each([other for other in self.frames if other is not frame], function)

    async def until(
        self, look: Callable[[], Awaitable[T]], timeout: float | None, *, dialogs: bool = True
    ) -> T:
        """The result of `look`, tried whenever the page changes for as long as it raises NotYet.

        With no timeout stated, it gives up early on a page where nothing more is going to happen.
        An unexpected native dialog ends the wait, unless `dialogs` is false.
        """
        first = start = time.monotonic()
        patience = TIMEOUT if timeout is None else timeout
        failure = DeskhandError(Code.TIMED_OUT, f"The page did not answer within {patience:g}s.")
        with suppress(TimeoutError):
            async with asyncio.timeout(patience + _LAST_LOOK) as limit:
                last = False
                while True:
                    if dialogs:
                        self.raise_unexpected()
                    began = time.monotonic()
                    try:
                        return await look()
                    except NotYet as reason:
                        failure = DeskhandError.of(reason.error)
                        if isinstance(reason, ScanInProgress) and began - first < _LONGEST_LOOK:
                            start, last = began, False
                            limit.reschedule(asyncio.get_running_loop().time() + patience + _LAST_LOOK)
                            continue
                    except DocumentGone:
                        last = False
                    if last or time.monotonic() - start >= patience:
                        break
                    # A page that never rests must not be searched without pause.
                    await asyncio.sleep(min(time.monotonic() - began, (began - start) / 10, 0.1))
                    with suppress(DocumentGone):
                        await self.call("nextStir", 50)
                        waited = time.monotonic() - start >= _GIVE_UP_AFTER
                        last = timeout is None and waited and await self._is_idle()
        raise failure

    def begin_input(self) -> None:
        """To be called just before an input event or a navigation is sent."""
        trail = self.trail
        if not self.acted:
            trail.released, trail.beside, trail.dialogs = self.writes.released, True, []
        trail.input_at = time.monotonic()
        trail.opened = trail.asked = trail.retry_after = None
        trail.glimpses.clear()
        self.acted = True

    async def end_input(self, timeout: float | None = None) -> None:
        """Waits until what the input set off has been answered, and any new document is usable."""
        await self.writes.settled()
        patience = max(timeout or 0, LOAD_TIMEOUT)
        try:
            async with asyncio.timeout(patience):
                await self.arrive()
        except TimeoutError:
            self.tab.stop_opening()
            raise unreachable(self.url, f"the next page did not come within {patience:g}s") from None
        await self.writes.settled()
        self.raise_unexpected()
        if url := self.tab.failed_url:
            raise unreachable(url, "the browser shows an error page")

    async def arrive(self) -> None:
        while True:
            tab = self.tab
            await tab.landed(self.trail.input_at)
            if tab is not self.tab:
                continue
            if tab.parsed == tab.documents:
                return
            with suppress(DocumentGone):
                await tab.watch()
                documents = tab.documents
                if (await self.call("arrival"))["parsed"]:
                    tab.parsed = documents

    def raise_unexpected(self) -> None:
        error, self.trail.unexpected = self.trail.unexpected, None
        if error:
            raise error

    async def _is_idle(self) -> bool:
        await self.writes.settled()
        # A tab that a page has opened blank is about to be given its address.
        if self.url == "about:blank" and len(self._tabs) > 1:
            return False
        idle = min(milliseconds for _, milliseconds in await self.call_all("idleFor"))
        if self.tab.loading:
            return False
        return bool(
            idle >= _GIVE_UP_AFTER * 1000 or (self.watched and self.is_replaced and await self.is_replaced())
        )

    def _on_page(self, page: Page) -> None:
        for tab in self._tabs:
            tab.stop_opening()
        self._tabs.append(Tab(page))

    async def _on_dialog(self, dialog: Dialog) -> None:
        trail = self.trail
        accepted = trail.accepts(dialog)
        if self.hold_dialog and not accepted:
            self.hold_dialog(dialog)
            return
        if accepted:
            trail.dialogs.append(dialog.message)
        else:
            text = dialog.message or "Leave this page? Changes may not be saved."
            trail.unexpected = DeskhandError(
                Code.UNEXPECTED_DIALOG,
                f'The page opened a dialog that the step did not expect: "{text}". '
                "Add confirm: true to accept it.",
                dialog=text,
            )
        # Its page may have closed meanwhile.
        with suppress(PlaywrightError):
            answer = dialog.default_value if trail.answer is None else trail.answer
            await (dialog.accept(answer) if accepted else dialog.dismiss())


async def _shows(frame: Frame) -> bool:
    if frame.parent_frame is None:
        return True
    try:
        element = await in_page.element_of(frame)
        return bool(await in_page.call(frame.parent_frame, "isVisible", element=element))
    except DocumentGone:
        return False
