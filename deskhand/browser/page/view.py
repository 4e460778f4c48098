"""`View`, which every verb works with: the context's tabs, calls into the current one, and waiting."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from playwright.async_api import BrowserContext, Dialog, Frame, Page
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions.entered_values import EnteredValue
from deskhand.browser.network.prefetch import Prefetches
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.tab import Tab, make_blank
from deskhand.browser.runtime.errors import translated, unreachable
from deskhand.core.encodings import UTF8, form_encoding
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.requests.inputs import Input
from deskhand.playbooks.site import Site

T = TypeVar("T")

TIMEOUT = 10.0
LOAD_TIMEOUT = 30.0
# A wait with no stated timeout ends once the page has been idle for this many seconds.
_GIVE_UP_AFTER = 0.5
# A look that is under way when the timeout ends gets this many seconds more.
_LAST_LOOK = 3.0
# A scan restarts the timeout for at most this many seconds.
_LONGEST_LOOK = 60.0
_PUT_ASIDE_TIMEOUT = 1.0


class GateView(Protocol):
    """The part of `Gate` that actions use."""

    pressed: str | None
    """The name of the submit button that the last input pressed."""
    closed_frames: deque[str]
    """The frames whose writes are refused."""
    prefetches: Prefetches

    @property
    def released(self) -> int:
        """How many writes have been released so far."""

    async def settled(self) -> None:
        """Waits until no write is being authorized or is in flight."""

    def note_input(self, given: Input, *, secret: bool = False) -> None:
        """Records a value or file that the run is entering on the page."""

    def note_encoding(self, encoding: str) -> None:
        """Records the encoding in which the page that has just loaded sends its forms."""

    def note_spelling(self, secret: str, shown: str) -> None:
        """Records that a field shows this secret in another format."""

    def note_navigation_end(self, frame: str) -> None:
        """Records that the frame shows its next page, or that its navigation has ended without one."""


class NotYet(DeskhandError):
    """A failure that may go away with time. `View.until` retries the look that raises it."""


class ScanInProgress(NotYet):
    """A long scan is still making progress, so `View.until` restarts its timeout."""


@dataclass
class TabHistory:
    """What later steps and checks need to know about the earlier steps in the current tab."""

    released: int = 0
    """The gate's count of released writes just before the last input."""
    released_at_open: int = 0
    input_at: float = 0.0
    input_place: tuple[str, int] | None = None
    """The value of `View.place` at the last input."""
    checks_follow_input: bool = False
    """Whether the coming checks belong to the same step as the last input."""
    entries: dict[str, str | None] = field(default_factory=dict)
    """The value that each field was given since the last `open`, or None for a secret."""
    opened: tuple[str, float, int] | None = None
    """The URL, time and document number of the last `open`. Any input clears it."""
    redirect: tuple[str, str] | None = None
    """The URL that the last `open` asked for and the one it was redirected to, until a check holds."""
    retry_after: float | None = None
    """The seconds of the Retry-After header on the answer to the last `open`."""
    earlier_messages: list[str] = field(default_factory=list)
    """The messages that the page showed before the last click or fill."""
    seen_after_write: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The URL and document number where each check's text showed after the write's answer."""
    accepts: Callable[[Dialog], bool] = lambda _: False
    """Tells whether the current step expects this native dialog."""
    answer: str | None = None
    """The text to type into a `prompt` dialog."""
    dialogs: list[str] = field(default_factory=list)
    """The texts of the native dialogs accepted since the last input."""
    unexpected: DeskhandError | None = None
    """The error for a native dialog that no step expected, until it is raised."""


class View:
    """The tabs of one browser context.

    A verb finds its control inside `until`, and sends input between `begin_input` and `end_input`.
    """

    def __init__(self, context: BrowserContext, site: Site, writes: GateView) -> None:
        self.context = context
        self.site = site
        self.writes = writes
        self.acted = False
        """Whether the current step has sent input or a navigation."""
        self.note = ""
        """What the current step has to say about its result, such as how the end of a list was proved."""
        self.signing_in = False
        self.watched: object = None
        """The target to collect healing signals for. When it is found, they are put in `watched_signals`."""
        self.watched_signals: dict[str, Any] | None = None
        self.is_replaced: Callable[[], Awaitable[bool]] | None = None
        """Tells whether another control has replaced the watched target, so that waiting can end early."""
        self.capture_lock = asyncio.Lock()
        """Held while the page is captured for a screenshot or a model. Nothing may be drawn on it then."""
        self.downloads: list[tuple[str, Path]] = []
        """Each file's name and its temporary path. Whoever takes one from here deletes the file."""
        self.history = TabHistory(released=writes.released)
        self.entries: dict[str, EnteredValue] = {}
        """The fields whose values are read again before they are sent, by reference."""
        self.encodings: dict[str, str] = {}
        """The encoding of each origin that has been asked for it."""
        self.agent_cleanup = AsyncExitStack()
        """The cleanup for what an agent has set up in the browser, such as its viewport."""
        self.hold_dialog: Callable[[Dialog], None] | None = None
        """If set, receives each dialog that no step expects, and must answer it later."""
        self._tabs = [Tab(page, writes.note_navigation_end) for page in context.pages]
        self._spare: Tab | None = None
        """The last scratch tab, blank and out of sight. A new one would take a process and cold caches."""
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)

    @property
    def tab(self) -> Tab:
        """The newest open tab. A tab that only began a download has no URL, and is skipped."""
        self._tabs = [tab for tab in self._tabs if not tab.page.is_closed()] or self._tabs[:1]
        return next((tab for tab in reversed(self._tabs) if tab.page.url), self._tabs[0])

    @property
    def pages(self) -> list[Page]:
        """The open tabs, in the order in which they were opened."""
        return [page for page in self.context.pages if not (self._spare and page is self._spare.page)]

    def switch_to(self, page: Page) -> None:
        self._tabs.sort(key=lambda tab: tab.page is page)

    @property
    def page(self) -> Page:
        return self.tab.page

    @property
    def url(self) -> str:
        tab = self.tab
        return tab.failed_url or ("about:blank" if tab.page.url == tab.stand_in else tab.page.url)

    @property
    def place(self) -> tuple[str, int]:
        """Identifies the page, also in an app that changes pages without loading a document."""
        return self.url.partition("?")[0], self.tab.documents

    @property
    def frames(self) -> list[Frame]:
        """The main frame, then the inner ones that have a document."""
        return [frame for frame in self.page.frames if frame.url or not frame.parent_frame]

    @asynccontextmanager
    async def scratch_tab(self) -> AsyncIterator[None]:
        """Inside the block, steps run in a blank scratch tab. The earlier tab is left as it is."""
        pages, history, acted = self.pages, self.history, self.acted
        self.history, scratch = TabHistory(released=self.writes.released), None
        try:
            scratch = await self._open_scratch_tab()
            yield
        finally:
            try:
                if scratch and not self._spare:
                    await self._put_aside(scratch)
            finally:
                self.history, self.acted = history, acted
                await self.close_tabs(keeping=pages)

    async def _open_scratch_tab(self) -> Tab:
        spare, self._spare = self._spare, None
        with translated():
            if spare and not spare.page.is_closed():
                self._tabs.append(spare)
                with suppress(ValueError):
                    self.writes.closed_frames.remove(spare.main_frame)
                await spare.page.bring_to_front()
            else:
                await self.context.new_page()
            self.tab.is_scratch = True
            await self.tab.watch()
        return self.tab

    async def _put_aside(self, scratch: Tab) -> None:
        """Makes the scratch tab like a new one, and keeps it as the spare, where that can be done."""
        self.writes.closed_frames.append(scratch.main_frame)
        if any(scratch.origins - {origin_of(frame.url) for frame in scratch.page.frames}):
            return  # Only a page of an origin can empty that origin's storage.
        self.history = TabHistory(accepts=asks_to_leave)
        with suppress(PlaywrightError, DocumentGone, TimeoutError):
            async with asyncio.timeout(_PUT_ASIDE_TIMEOUT):
                await in_page.call_each(scratch.page.frames, "forgetOnLeaving")
                await make_blank(scratch)
            scratch.origins.clear()
            self._spare, self._tabs = scratch, [tab for tab in self._tabs if tab is not scratch]

    async def close_tabs(self, *, keeping: Sequence[Page]) -> None:
        """Closes the other tabs. No write that comes from one of them afterwards is sent."""
        closing = [page for page in self.pages if page not in keeping]
        frames = {tab.main_frame for tab in self._tabs if tab.page in closing and tab.main_frame}
        self.writes.closed_frames.extend(frames.difference(self.writes.closed_frames))
        with suppress(PlaywrightError):
            await asyncio.gather(*(page.close() for page in closing))
            if self._spare:
                await self.page.bring_to_front()

    async def spare_tab(self) -> Tab | None:
        """Returns the blank tab that is out of sight, and opens it if need be. It can send no write."""
        if not self._spare or self._spare.page.is_closed():
            async with self.scratch_tab():
                pass
        if self._spare and self._spare.main_frame not in self.writes.closed_frames:
            self.writes.closed_frames.append(self._spare.main_frame)  # Later tabs have pushed it out.
        return self._spare

    async def call(self, function: str, *args: object) -> Any:
        """Calls an in-page function in the main frame. It may raise `DocumentGone`."""
        return await in_page.call(self.page.main_frame, function, *args)

    async def call_all(self, function: str, *args: object) -> list[tuple[Frame, Any]]:
        """Calls an in-page function in every visible frame, the main one first.

        It may raise `DocumentGone`.
        """
        frames = self.frames
        shown = await asyncio.gather(*map(_is_visible, frames[1:]))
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
        """Retries `look` whenever the page changes, until it stops raising `NotYet`, and returns its result.

        With no `timeout`, the wait ends early once the page is idle. An unexpected native dialog also ends
        the wait, unless `dialogs` is false.
        """
        first = start = time.monotonic()
        seconds = TIMEOUT if timeout is None else timeout
        failure = DeskhandError(Code.TIMED_OUT, f"The page did not answer within {seconds:g}s.")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds + _LAST_LOOK) as limit:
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
                            limit.reschedule(asyncio.get_running_loop().time() + seconds + _LAST_LOOK)
                            continue
                    except DocumentGone:
                        last = False
                    if last or time.monotonic() - start >= seconds:
                        break
                    # This pause keeps a page that changes constantly from being searched in a tight loop.
                    await asyncio.sleep(min(time.monotonic() - began, (began - start) / 10, 0.1))
                    with suppress(DocumentGone):
                        await self.call("nextActivity", 50)
                        waited = time.monotonic() - start >= _GIVE_UP_AFTER
                        last = timeout is None and waited and await self._is_idle()
        raise failure

    def begin_input(self) -> None:
        """Records that the step acts. Call it just before sending an input event or a navigation."""
        history = self.history
        if not self.acted:
            history.released, history.checks_follow_input, history.dialogs = self.writes.released, True, []
        history.input_at, history.input_place = time.monotonic(), self.place
        history.opened = history.redirect = history.retry_after = None
        history.seen_after_write.clear()
        self.acted = True

    async def end_input(self, timeout: float | None = None) -> None:
        """Waits until the writes that the input caused are answered, and any new document is parsed."""
        await self.writes.settled()
        seconds = max(timeout or 0, LOAD_TIMEOUT)
        try:
            async with asyncio.timeout(seconds):
                await self.arrive()
        except TimeoutError:
            self.tab.stop_opening()
            raise unreachable(self.url, f"the next page did not come within {seconds:g}s") from None
        await self.writes.settled()
        self.raise_unexpected()
        if url := self.tab.failed_url:
            raise unreachable(url, "the browser shows an error page")

    async def arrive(self) -> None:
        """Waits until the current tab has no navigation under way and its document is parsed."""
        while True:
            tab = self.tab
            await tab.landed(self.history.input_at)
            if tab is not self.tab:
                continue
            if tab.parsed == tab.documents:
                return
            with suppress(DocumentGone):
                await tab.watch()
                documents = tab.documents
                if (arrival := await self.call("arrival"))["parsed"]:
                    tab.parsed, tab.encoding = documents, form_encoding(arrival["encoding"]) or UTF8
                    self.writes.note_encoding(tab.encoding)

    def raise_unexpected(self) -> None:
        """Raises UNEXPECTED_DIALOG if the page has opened a dialog that no step expected."""
        error, self.history.unexpected = self.history.unexpected, None
        if error:
            raise error

    async def _is_idle(self) -> bool:
        """Whether more waiting is pointless, because the page is idle or the target has been replaced."""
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
        self._tabs.append(Tab(page, self.writes.note_navigation_end))
        page.on("close", self._close_lone_spare)

    async def _close_lone_spare(self, _: Page) -> None:
        """The browser counts as lost once its context has no tab."""
        if self._spare and not self.pages:
            with suppress(PlaywrightError):
                await self._spare.page.close()

    async def _on_dialog(self, dialog: Dialog) -> None:
        history = self.history
        accepted = history.accepts(dialog)
        if self.hold_dialog and not accepted:
            self.hold_dialog(dialog)
            return
        if accepted:
            history.dialogs.append(dialog.message)
        else:
            text = dialog.message or "Leave this page? Changes may not be saved."
            history.unexpected = DeskhandError(
                Code.UNEXPECTED_DIALOG,
                f'The page opened a dialog that the step did not expect: "{text}". '
                "Add confirm: true to accept it.",
                dialog=text,
            )
        # Its page may have closed meanwhile.
        with suppress(PlaywrightError):
            answer = dialog.default_value if history.answer is None else history.answer
            await (dialog.accept(answer) if accepted else dialog.dismiss())


def asks_to_leave(dialog: Dialog) -> bool:
    return dialog.type == "beforeunload"


async def _is_visible(frame: Frame) -> bool:
    if frame.parent_frame is None:
        return True
    try:
        element = await in_page.element_of(frame)
        return bool(await in_page.call(frame.parent_frame, "isVisible", element=element))
    except DocumentGone:
        return False
