"""`Session`: one account's browser context on one site, which performs steps behind the gate."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

from playwright.async_api import BrowserContext, Page
from playwright.async_api import Error as PlaywrightError
from pydantic import JsonValue

from deskhand.browser.auth import captchas
from deskhand.browser.auth.http_auth import Challenges
from deskhand.browser.auth.login_pages import LoginPages
from deskhand.browser.auth.saved_logins import LoginState
from deskhand.browser.auth.visitor_pages import VisitorPages
from deskhand.browser.checks.looks import with_look
from deskhand.browser.checks.objections import ObjectionWatch
from deskhand.browser.checks.outages import with_outage
from deskhand.browser.checks.page_errors import with_page_error
from deskhand.browser.network.gate import Authorize, Gate, GateListeners
from deskhand.browser.page.driver import Driver, masked_screenshot
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.errors import translated
from deskhand.browser.runtime.tracing import Tracer
from deskhand.core.base_model import DEEPEST, nesting
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import (
    LOOKS,
    Action,
    Click,
    Download,
    Expect,
    Fill,
    Open,
    Press,
    ReadTable,
    Request,
    Sees,
    Typed,
)

T = TypeVar("T")
ANSWER_SECONDS = 30
"""How long a released write may go unanswered, unless its step states a longer timeout."""
_HUNG_SECONDS = 10
_ASK_PAGE_SECONDS = 3


def _checks_only_rows(step: Action) -> bool:
    """Whether the step has checks, and each of them expects text in a table row."""
    return bool(step.checks) and all(check.expects_in_row for check in step.checks)


def _may_depend_on_absence(step: Action, value: JsonValue) -> bool:
    """Whether the step's result could come from something being absent, as everything is on a login page."""
    if isinstance(step, Expect):
        return bool(step.checks) and not _checks_only_rows(step)
    is_empty = isinstance(step, ReadTable) and not value
    return is_empty or isinstance(step, Sees) or any(check.kind == "expect_no" for check in step.checks)


def _require_storable(step: Action, value: JsonValue) -> None:
    if isinstance(step, Request) and step.store_as and nesting(value) > DEEPEST:
        raise DeskhandError(Code.LIMIT_EXCEEDED, f"The answer is nested over {DEEPEST} deep.")


async def run_until(end: asyncio.Future[Any], work: Awaitable[T]) -> asyncio.Future[T]:
    """Runs `work`, and cancels it if `end` comes first. Returns its task, which has ended."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task, end], return_when=asyncio.FIRST_COMPLETED)
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    return task


class Session:
    """Joins a context's driver, gate and login state.

    An attempt calls `reset` and `begin`, runs `perform` inside `guarded`, and calls `end`. A slot keeps the
    session between runs of the same account.
    """

    def __init__(self, chromium: Chromium, site: Site, context: BrowserContext, gate: Gate, driver: Driver):
        self.chromium, self.site, self.scrubber = chromium, site, gate.scrubber
        self.context, self.gate, self.driver = context, gate, driver
        self.signed_in = False
        self.home: str | None = None
        """The URL on which the sign-in ended."""
        self.login_pages = LoginPages(driver, gate.login_urls)
        self.login = LoginState(driver, self.login_pages)
        self._visitor_pages = VisitorPages(driver, gate, self.login_pages)
        self.tracer = Tracer(driver, self.login, self.scrubber)
        self.challenges = Challenges(site)
        self.checking = False
        """Whether the current step has finished its action and is on its checks."""
        self.runs = self._runs_at_last_collection = 0
        self.has_unsent_write = False
        """Whether a script's write did not go through. The page's storage may hold it for another try."""
        self.answers: list[Answer] = []
        self._objections = self._new_objection_watch()
        self.dropped: list[Write] = []
        self.is_tolerated: Callable[[DeskhandError], bool] | None = None
        """If set, it is asked about each interruption, and may let the attempt go on."""
        self._acting = False
        self.released: dict[str, Write] = {}
        """The writes that were released during the current action, by id."""
        self._answer_deadline: asyncio.TimerHandle | None = None
        self._interruption: asyncio.Future[DeskhandError] = asyncio.Future()
        self._scratch: AsyncExitStack | None = None
        self._tabs_before_proof: list[Page] = []
        self._awaits_page = False
        """Whether a page that was held back has been released, and no step has waited for it yet."""
        gate.listeners = GateListeners(
            on_answer=self._on_answer,
            on_dropped=self.dropped.append,
            on_refused_url=self._on_refused_url,
            on_blocked=self.interrupt,
            saw_401=self._saw_401,
        )

    @classmethod
    async def open(cls, chromium: Chromium, site: Site, scrubber: Scrubber) -> Self:
        challenges = Challenges(site)
        context, gate = await chromium.new_context(site, scrubber, challenges)
        session = cls(chromium, site, context, gate, await Driver.attach(context, site, gate))
        session.challenges = challenges
        return session

    def _new_objection_watch(self) -> ObjectionWatch:
        return ObjectionWatch(self.driver, self.answers.append, self.scrubber.text)

    @property
    def acted(self) -> bool:
        """Whether the current attempt has sent input or a navigation to the page."""
        return self._acting and self.driver.acted

    @property
    def follows_input(self) -> bool:
        """Whether the last input was no `open`, and the tab still shows the page that it was given to."""
        history = self.driver.history
        return not (self.gate.opening or history.opened) and history.input_place == self.driver.place

    def is_at_rest(self) -> bool:
        """Whether the page was loaded after the last input, and no write is queued or in flight."""
        return self.driver.is_untouched and self.gate.is_empty

    def take_page_as_opened(self) -> None:
        """Lets the next `open` reuse the current page, if that page was loaded after the last write.

        A form often redirects to the same list that the next step would load.
        """
        tab, history = self.driver.tab, self.driver.history
        if (
            self.is_at_rest()
            and not tab.failed_url
            and self.gate.last_page == (tab.page.url, self.gate.released)
        ):
            history.opened, history.released = (
                (tab.page.url, tab.arrived_at, tab.documents),
                self.gate.released,
            )
            history.entries.clear()

    def reset(self) -> None:
        """Clears the state of the previous attempt."""
        self.gate.opening = self.gate.requesting = False
        self._acting = self.checking = False
        self._interruption = asyncio.Future()

    def begin(self, authorize: Authorize | None, timeout: float | None = None) -> None:
        """Opens the gate for one attempt. Without `authorize`, the attempt is a sign-in."""

        async def authorize_with_deadline(write: Write) -> bool:
            assert authorize
            if released := await authorize(write):
                self.released[write.id] = write
                seconds = max(timeout or 0, ANSWER_SECONDS)
                self._answer_deadline = asyncio.get_running_loop().call_later(seconds, self.gate.give_up)
            elif write.kind == "fetch":
                self.has_unsent_write = True
            return released

        self.driver.signing_in = authorize is None
        if authorize:
            self.gate.open(authorize_with_deadline)
        else:
            self.gate.signing_in()

    async def end(self) -> DeskhandError | None:
        """Holds new writes, waits for the one in flight, and returns any interrupting error."""
        self.gate.hold()
        await self.gate.settled()
        return self._interruption.result() if self._interruption.done() else None

    def interrupt(self, error: DeskhandError) -> None:
        """Fails the current attempt with this error. Only the first error counts."""
        if not (self._interruption.done() or (self.is_tolerated and self.is_tolerated(error))):
            self._interruption.set_result(error)

    async def guarded(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work`. If the attempt is interrupted first, cancels `work` and raises that error."""
        task = await run_until(self._interruption, work())
        if self._interruption.done():
            raise self._interruption.result()
        return task.result()

    async def perform(self, step: Action, *, drain: bool = False, patient: bool = True) -> JsonValue:
        """Performs a step's action and its checks, and returns what the step read.

        With `drain`, it first waits for the work that the previous input started. Without `patient`, the
        checks wait only for the page to load.
        """
        if self.gate.no_downloads and isinstance(step, Download):
            raise DeskhandError(Code.ACTION_REFUSED, self.gate.no_downloads)
        if isinstance(step, Typed) and (step.secret or (isinstance(step, Fill) and step.totp)):
            await self.tracer.drop()
        if self._awaits_page:
            self._awaits_page = False
            with translated():
                await self.driver.end_input()
        if drain or isinstance(step, Open):
            await self.driver.settle()
        await self.gate.settled()
        if isinstance(step, Request) and step.row_check:
            return await self._check_rows(step)
        if not isinstance(step, LOOKS):
            await self._objections.look_before_input()
            if not isinstance(step, Open):
                await self._require_login_before_input()
            self.gate.form_answers.clear()
            self.gate.pressed = None
        if isinstance(step, Open):
            self._objections.stop()
        self._acting, self.checking = True, False
        self.released.clear()
        self.gate.opening, self.gate.requesting = isinstance(step, Open), isinstance(step, Request)
        try:
            value = await self.driver.act(step)
            self.gate.opening = self.gate.requesting = False
            if isinstance(step, Request):
                # The page does not see this request, so only the response can object.
                self._objections.stop()
            self.login_pages.submitted |= isinstance(step, Click | Press)
            _require_storable(step, value)
            if self.released:
                crash_point("acted")
            await self._raise_if_rejected()
            if isinstance(step, Open) and self.driver.acted:
                await self._raise_if_signed_out()
                await self.login_pages.note_visitor_page()
            self.checking = True
            objected = self._objections.has_objected
            await self.driver.check(step.checks, step.timeout, patient=patient, objected=objected)
            await self._objections.look()
            if step.checks or isinstance(step, LOOKS):
                self._objections.conclude(step.checks)
            if any(check.kind != "expect_no" for check in step.checks):
                # The check shows that this is the right page, even after a redirect.
                self.driver.history.redirect = None
            if _may_depend_on_absence(step, value):
                await self._raise_if_signed_out()  # The absence means nothing on a login page.
        except DeskhandError as error:
            self._objections.conclude()
            if (
                _checks_only_rows(step)
                and error.error.details.get("cause") == Code.CHECK_FAILED
                and not self.released
            ):
                raise  # The row is there, so this is neither a login page nor a CAPTCHA.
            raise await self._explain(error) from None
        if isinstance(step, Typed) and (step.secret or step.id.startswith("login.")) and not self.signed_in:
            await self.login_pages.note_form()
        return value

    async def _check_rows(self, step: Request) -> JsonValue:
        """Performs a request whose answer is checked. The page has no part in the verdict."""
        await self._objections.look_before_input()
        self._objections.stop()
        self.released.clear()
        try:
            value, verdict = await self.driver.check_rows(step)
        except DeskhandError as error:
            raise await with_outage(self.driver, self.gate, with_look(self.driver, error)) from None
        if any(write.method == "GET" for write in self.released.values()):
            message = "Its request is listed under requests.writes, so its answer proves nothing."
            raise DeskhandError(Code.CHECK_FAILED, message, look="broken")
        if (
            verdict.rests_on_absence
            and self.signed_in
            and await self._visitor_pages.was_answered(step, self.home)
        ):
            message = "The site answers as it does to a visitor who is not signed in."
            raise DeskhandError(Code.SIGNED_OUT, message, look="cannot_tell")
        if verdict.look == "ambiguous":
            raise DeskhandError(
                Code.CHECK_FAILED, verdict.why, look="cannot_tell", cause=Code.AMBIGUOUS_TARGET.value
            )
        if verdict.look != "holds":
            raise DeskhandError(Code.CHECK_FAILED, verdict.why, look=verdict.look)
        _require_storable(step, value)
        return value if step.store_as else None

    async def give_input(self, work: Callable[[], Awaitable[T]]) -> T:
        """Like `perform`, for input that is not a step, such as a click at a point or a script."""
        await self.gate.settled()
        await self._require_login_before_input()
        self._acting, self.checking, self.driver.acted = True, False, False
        self.gate.form_answers.clear()
        self.gate.pressed = None
        self.released.clear()
        with translated():
            value = await work()
        if self.released:
            crash_point("acted")
        await self._raise_if_rejected()
        if self.released:
            await self._objections.look()
        return value

    async def _explain(self, error: DeskhandError) -> DeskhandError:
        """Returns the failure's underlying cause if one is visible, and otherwise the failure itself.

        The causes are a rejected write, a CAPTCHA, a login page, a network error and an outage.
        """
        if error.code in (Code.CHECK_FAILED, Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND, Code.SITE_ERROR):
            try:
                await self._raise_if_rejected()
                if await self.wait_out_captcha():
                    return error  # Its page may have come with HTTP 429 or 503, and is gone now.
                await self._raise_if_signed_out(after_failure=True)
            except DeskhandError as cause:
                return with_look(self.driver, cause)
        return await with_page_error(self.driver, await with_outage(self.driver, self.gate, error))

    async def wait_out_captcha(self) -> bool:
        """Waits until no CAPTCHA shows, and returns whether one did."""
        return await captchas.wait_out(self.driver, headed=self.chromium.headed)

    async def _raise_if_rejected(self) -> None:
        """Raises if the page shows a rejection of the write that the current action sent."""
        sent = [write for write in self.released.values() if write.kind != "beacon"]
        answers = {answer.write_id: answer for answer in self.answers}
        forms = [write for write in sent if write.kind == "page"]
        # The page's message is attributed to a write only if it cannot be about another one.
        write = forms[-1] if forms else sent[0] if len(sent) == 1 else None
        answer = answers.get(write.id) if write else None
        if not sent or (answer and (answer.state != "answered" or answer.location)):
            return
        if words := await self.driver.rejection():
            if not answer:
                raise DeskhandError(Code.CHECK_FAILED, f'The site says: "{words}"')
            self._objections.stop()
            self.answers.append(answer.model_copy(update={"state": "rejected", "note": words}))
            raise DeskhandError(Code.WRITE_REJECTED, f'The site rejected the write: "{words}"')

    async def _raise_if_signed_out(self, *, after_failure: bool = False) -> None:
        if not (self.signed_in and self.site.login and self.site.login.uses_pages):
            return
        if await self.login_pages.showing(after_failure=after_failure):
            raise DeskhandError(Code.SIGNED_OUT, "The site shows its login page.", look="cannot_tell")
        await self._raise_if_visitor()

    async def _require_login_before_input(self) -> None:
        """A click may have led to a page that no `open` has looked at."""
        if self.signed_in and self._visitor_pages.is_new_page:
            await self._raise_if_visitor()

    async def _raise_if_visitor(self) -> None:
        if await self._visitor_pages.showing(self.home):
            message = "The site shows its pages as it does to a visitor who is not signed in."
            raise DeskhandError(Code.SIGNED_OUT, message, look="cannot_tell")

    def _on_answer(self, answer: Answer) -> None:
        """Records a write's answer, and interrupts the attempt if the write failed or is in doubt."""
        crash_point("answered")
        if self._answer_deadline:
            self._answer_deadline.cancel()
        self.answers.append(answer)
        write = self.released.get(answer.write_id)
        if answer.state == "answered" and not (write and write.kind == "beacon"):
            self._objections.follow(answer)
        if answer.asks_again:
            return
        if answer.state == "answered" or (write and write.kind == "beacon" and answer.state != "unknown"):
            return
        leaving = self.gate.opening or any(each.kind == "page" for each in self.released.values())
        polls = write and write.kind == "fetch" and (leaving or self.gate.is_routine(write))
        if answer.state == "blocked" and polls:
            return  # This was a poll, which was cancelled when its page was left.
        self.has_unsent_write |= write is None or write.kind == "fetch"
        why = answer.note or f"HTTP {answer.http_status}"
        why = f"{why} ({write.method} {write.url})" if write and answer.state == "rejected" else why
        match answer.state:
            case "rejected":
                self.interrupt(DeskhandError(Code.WRITE_REJECTED, f"The site rejected the write: {why}"))
            case "unknown":
                self.interrupt(DeskhandError(Code.WRITE_IN_DOUBT, f"The write got no clear answer: {why}"))
            case "blocked":
                failure = self.gate.connection_failure(write.url) if write else None
                outage = {"outage": failure.reason} if failure and failure.may_pass else {}
                message = f"The write was not sent: {why}"
                self.interrupt(DeskhandError(Code.SITE_UNREACHABLE, message, **outage))

    async def _saw_401(self) -> bool:
        # A page that waits for a synchronous request cannot answer.
        with suppress(DocumentGone, PlaywrightError, TimeoutError):
            async with asyncio.timeout(_ASK_PAGE_SECONDS):
                return any(saw for _, saw in await self.driver.call_all("saw401"))
        return False

    def _on_refused_url(self, url: str) -> None:
        message = f"{url} is outside the site. To allow it, add {origin_of(url)} to origins in site.yaml."
        self.interrupt(DeskhandError(Code.ORIGIN_BLOCKED, message))

    @property
    def in_scratch_tab(self) -> bool:
        return self._scratch is not None

    async def use_scratch_tab(self, wanted: bool) -> None:
        """Switches to a scratch tab, or with False returns to the job's page and lets a held page load."""
        if wanted and not self._scratch:
            stack = AsyncExitStack()
            if self.gate.next_page.held.is_set():  # The job's page has yet to be searched for an objection.
                stack.callback(setattr, self, "_objections", self._objections)
                self._objections = self._new_objection_watch()
            await self._objections.look_before_input()
            self._objections.stop()
            self._scratch = stack
            await stack.enter_async_context(self.driver.scratch_tab())
        elif self._scratch and not wanted:
            scratch, self._scratch = self._scratch, None
            self.gate.shut()
            await scratch.aclose()
        if not wanted:
            self._awaits_page |= self.gate.next_page.release(show=True)

    async def close_tabs_of_proof(self, step: Action, *, proving: bool) -> None:
        """Before an `open`, closes the tabs that the steps of a `done_when` have opened."""
        before, opens = self._tabs_before_proof, isinstance(step, Open)
        if self._scratch:
            return
        if before and opens and not all(page.is_closed() for page in before):
            await self.driver.close_tabs(keeping=before)
        if opens or not proving:
            self._tabs_before_proof = self.driver.pages if proving else []

    async def close_page(self) -> None:
        """Shuts the gate and leaves one blank tab. Writes that the page has not sent yet are never sent."""
        self.gate.shut()
        await self.gate.settled()
        self.gate.next_page.release(show=False)
        self._awaits_page, self._tabs_before_proof = False, []
        await self.tracer.drop()  # A sign-in or another run may come next.
        try:
            async with asyncio.timeout(_HUNG_SECONDS):
                await self.use_scratch_tab(False)
                self._objections.stop()
                await self.driver.park()
        except TimeoutError:
            raise DeskhandError(Code.BROWSER_LOST, "The page has stopped responding.") from None

    async def collect_garbage(self, *, after: int) -> None:
        """Makes Chromium free the documents of past runs, if `after` runs have passed since it last did."""
        if self.runs - self._runs_at_last_collection >= after:
            self._runs_at_last_collection = self.runs
            with suppress(PlaywrightError, TimeoutError):  # The next step reports a browser that is gone.
                async with asyncio.timeout(_HUNG_SECONDS):
                    await self.driver.collect_garbage()

    async def sign_out(self) -> None:
        """Forgets the login, so that the site shows its form whatever state the session was in."""
        self.signed_in = False
        await self.close_page()
        with suppress(PlaywrightError):  # The next step reports a browser that is gone.
            await self.context.clear_cookies()

    async def screenshot(self) -> bytes | None:
        """A screenshot with secrets masked, or None if the tab is blank or does not respond."""
        with suppress(DeskhandError, TimeoutError):
            async with asyncio.timeout(_HUNG_SECONDS):
                return (
                    None
                    if self.driver.url == "about:blank"
                    else await masked_screenshot(self.driver, self.scrubber)
                )
        return None

    async def close(self) -> None:
        self.gate.shut()
        with suppress(PlaywrightError):
            await self.context.close()
        self.tracer.delete_raw_files()
