"""`Driver`: runs a step's verb and checks, waits for the page, reads its rejections, and manages its tabs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from playwright.async_api import BrowserContext, Dialog
from pydantic import JsonValue

from deskhand.browser.actions import downloads, fields, keys, lists, navigation, pointer, requests, uploads
from deskhand.browser.checks import expect
from deskhand.browser.checks.looks import with_look
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.tab import make_blank
from deskhand.browser.page.targets import still_loading
from deskhand.browser.page.view import TIMEOUT, GateView, TabHistory, View, asks_to_leave
from deskhand.browser.runtime.errors import translated
from deskhand.browser.tables import read_table
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.objections import Message
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import LOOKS, Action, Check, Click, Download, Expect, Open, Press, Request, Sees
from deskhand.runs.proof.json_rows import RowVerdict

VERBS: dict[str, Callable[[View, Any], Awaitable[JsonValue]]] = {
    "open": navigation.open_url,
    "click": pointer.click,
    "double_click": pointer.double_click,
    "right_click": pointer.right_click,
    "check": pointer.tick,
    "uncheck": pointer.tick,
    "press": pointer.press,
    "hover": pointer.hover,
    "scroll": pointer.scroll,
    "drag": pointer.drag,
    "fill": fields.fill,
    "type": keys.type_keys,
    "read": fields.read,
    "select": lists.select,
    "sees": expect.sees,
    "read_table": read_table.read_table,
    "upload": uploads.upload,
    "download": downloads.download,
    "request": requests.request,
}
"""The function that performs each verb. docs/architecture.md lists all that a new verb needs."""

_MISSING = (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND, Code.SITE_ERROR)
_SETTLE_TIMEOUT = 3.0
_UNDO_TIMEOUT = 30.0


class Driver(View):
    """Performs steps in one browser context.

    Any call may be cancelled, and the driver stays usable. Every failure is a `DeskhandError`.
    """

    @classmethod
    async def attach(cls, context: BrowserContext, site: Site, writes: GateView) -> Self:
        """Installs the in-page code in the context, and returns a driver with one tab."""
        with translated():
            await context.add_init_script(in_page.script())
            driver = cls(context, site, writes)
            if not context.pages:
                await context.new_page()
            await driver.tab.watch()
        return driver

    async def act(self, step: Action) -> JsonValue:
        """Performs the step's action without its checks, and returns what the action read."""
        self.acted = self.history.checks_follow_input = False
        self.note = ""
        if isinstance(step, Expect):
            return None
        if not isinstance(step, LOOKS):
            self.history.accepts = lambda dialog: _expects_dialog(step, dialog)
            self.history.answer = step.answer if isinstance(step, Click) else None
        if isinstance(step, Open):
            self.history.unexpected = None
            await self._require_valid_selectors()
        with translated():
            try:
                return await VERBS[step.verb](self, step)
            except DocumentGone:
                raise DeskhandError(Code.ACTION_FAILED, "The page was replaced during the step.") from None
            except DeskhandError as error:
                raise (
                    with_look(self, error) if isinstance(step, Sees) or error.code in _MISSING else error
                ) from None

    async def check(
        self,
        checks: Sequence[Check],
        timeout: float | None,
        *,
        patient: bool = True,
        objected: expect.Objected | None = None,
    ) -> None:
        """Raises CHECK_FAILED unless all checks hold. Without `patient`, waits only for the page to load."""
        if not checks:
            return
        try:
            with translated():
                await expect.check(self, checks, timeout, patient=patient, objected=objected)
        except DeskhandError as error:
            raise with_look(self, error) from None

    async def check_rows(self, step: Request) -> tuple[JsonValue, RowVerdict]:
        """Returns the answer to a request that has a row check, and the verdict on it."""
        self.acted = self.history.checks_follow_input = False
        self.note = ""
        with translated():
            try:
                return await requests.check_rows(self, step)
            except DocumentGone:
                return None, RowVerdict("cannot_tell", "The page was replaced during the request.")

    async def refuses_visitors(self, step: Request) -> bool:
        """Whether the site is seen to refuse this request to someone who is not signed in."""
        with translated(), suppress(DocumentGone):
            return await requests.refuses_visitors(self, step)
        return False

    async def rejection(self) -> str | None:
        """The site's message, if it has shown a rejection since the last input."""
        answers = await self._call_frames("rejection", self._rejection_signs, self.history.entries)
        return self._first_rejection(answers)

    async def new_messages(self, *, of_fields: bool) -> tuple[str | None, list[Message]]:
        """The result of `rejection`, and every new message. Invalid fields count only with `of_fields`."""
        entries = self.history.entries if of_fields else {}
        answers = await self._call_frames("newMessages", self._rejection_signs, entries)
        messages = [Message(**message) for answer in answers for message in answer["messages"]]
        return self._first_rejection([answer["rejected"] for answer in answers]), messages

    @property
    def _rejection_signs(self) -> dict[str, Sequence[str]]:
        return {"texts": self.site.rejected_when, "selectors": self.site.rejected_elements}

    async def _require_valid_selectors(self) -> None:
        """Only the browser can parse a selector, and a wrong one must be found before any write."""
        for css in self.site.rejected_elements:
            if not all(await self._call_frames("isSelector", css)):
                message = f'"{css}" under rejected_when in site.yaml is not a valid CSS selector.'
                raise DeskhandError(Code.BAD_VALUE, message)

    def _first_rejection(self, on_page: Sequence[str | None]) -> str | None:
        said = [d for d in self.history.dialogs if any(expect.says(d, no) for no in self.site.rejected_when)]
        return next(filter(None, (*on_page, *said)), None)

    async def shows_login(self) -> bool:
        """Whether the page shows a password field, and does not show the site's `signed_in_when` text."""
        if not any(await self._call_frames("showsPasswordField")):
            return False
        signed_in = self.site.login and self.site.login.signed_in_when
        return not (signed_in and any(await self._call_frames("showing", [signed_in])))

    @property
    def is_untouched(self) -> bool:
        """Whether there is one tab, and its document was loaded and parsed after the last input."""
        tab = self.tab
        arrived = tab.arrived_at > self.history.input_at and tab.parsed == tab.documents
        return arrived and len(self.pages) == 1 and not tab.loading

    async def settle(self) -> None:
        """Waits briefly for the requests and timers that the last input started, such as a debounced save.

        If the page delays a save while it offers Undo, the wait lasts until the offer ends.
        """
        if not self.history.input_at or self.is_untouched:
            return
        clock = asyncio.get_running_loop().time
        wrote, end = self.writes.released > self.history.released, clock() + _UNDO_TIMEOUT
        offered = moved = False

        async def look() -> None:
            nonlocal offered, moved
            states = [state for _, state in await self.call_all("settleState", wrote)]
            offered = any(state["offer"] and (state["counting"] or not moved) for state in states)
            if offered:
                limit.reschedule(min(clock(), end) + _SETTLE_TIMEOUT)
            if offered and not moved:
                # A toast pauses its countdown while the pointer is over it.
                await self.page.mouse.move(-1, -1)
                await self.call("nextFrame")
                moved = True
            if offered or not all(state["settled"] for state in states) or self.tab.navigating:
                raise still_loading()

        with translated(), suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_TIMEOUT) as limit:
                await self.until(look, _UNDO_TIMEOUT + TIMEOUT, dialogs=False)
        if offered and self.writes.released == self.history.released_at_open:
            raise DeskhandError(
                Code.ACTION_FAILED,
                f"The page still offers Undo after {_UNDO_TIMEOUT:g}s, and has sent no write. "
                "Add a step that closes that message, so that the page saves.",
            )

    async def screenshot(self) -> bytes:
        """A PNG of the viewport, with the fields that hold a secret masked."""
        async with self.masking_secret_fields():
            with translated():
                return await self.page.screenshot(timeout=TIMEOUT * 1000)

    @asynccontextmanager
    async def masking_secret_fields(self) -> AsyncIterator[None]:
        """Inside the block the fields that hold a secret are masked, and the log panel is off the page."""
        async with self.capture_lock:
            await self._call_frames("maskSecrets", True)
            yield
            await self._call_frames("maskSecrets", False)

    def forget_opened_page(self) -> None:
        """Makes the next `open` load its page, even if it has just been loaded."""
        self.history.opened = None

    async def park(self) -> None:
        """Leaves one blank tab, and discards the run's downloads and history."""
        await self.agent_cleanup.aclose()
        while self.downloads:
            self.downloads.pop()[1].unlink(missing_ok=True)
        self.history = TabHistory(accepts=asks_to_leave)
        await self.close_tabs(keeping=self.pages[:1])
        with translated():
            await make_blank(self.tab)
        self.history, self.acted = TabHistory(released=self.writes.released), False

    async def collect_garbage(self) -> None:
        for tab in filter(None, (self.tab, self._spare)):
            await (await tab.watch()).send("HeapProfiler.collectGarbage")

    async def _call_frames(self, function: str, *args: object) -> list[Any]:
        with translated():
            answers = await self.until(lambda: self.call_all(function, *args), TIMEOUT, dialogs=False)
        return [answer for _, answer in answers]


def _expects_dialog(step: Action, dialog: Dialog) -> bool:
    if isinstance(step, Open) and asks_to_leave(dialog):
        return True
    if isinstance(step, Click | Press | Download) and step.confirm:
        return True
    if isinstance(step, Click) and step.answer is not None and dialog.type == "prompt":
        return True
    awaited = [check.text for check in step.checks if check.kind == "expect"]
    return dialog.type == "alert" and any(expect.says(dialog.message, text) for text in awaited)


async def masked_screenshot(view: Driver, scrubber: Scrubber) -> bytes:
    """A screenshot in which every secret is masked, even one that the page prints as text."""
    masked = []

    async def mask() -> None:
        for frame, texts in await view.call_all("shownTexts"):
            if secret := [at for at, text in enumerate(texts) if scrubber.text(text) != text]:
                masked.append(frame)
                await in_page.call(frame, "maskShown", secret)

    with translated():
        if scrubber.patterns():
            await view.until(mask, None, dialogs=False)
        picture = await view.screenshot()
        with suppress(DocumentGone):
            await in_page.call_each(masked, "maskShown", [])
    return picture
