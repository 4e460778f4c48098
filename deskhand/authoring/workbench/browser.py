"""`AuthorBrowser`: a signed-in browser in this process, which performs steps behind the gate."""

import asyncio
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from deskhand.activities.logins.accounts import Account, login_command
from deskhand.activities.logins.one_time_codes import with_unused_code
from deskhand.activities.logins.sign_in import SignIn
from deskhand.activities.scheduling.site_limits import SiteLimits
from deskhand.authoring.workbench.requests import RequestBook
from deskhand.browser.agent.agent_actions import identify
from deskhand.browser.auth.manual_login import windowed_browser
from deskhand.browser.authoring.targets_on_show import ReadLog
from deskhand.browser.authoring.waits import wait_until_quiet
from deskhand.browser.page.targets import KINDS
from deskhand.browser.recording import snapshots
from deskhand.browser.runtime.recycling import Lifespan
from deskhand.browser.runtime.slots import open_slots
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.guardrails.secret_links import secret_parts
from deskhand.playbooks import steps as s
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import Values, bind, literal, names, render, secret_names
from deskhand.runs.learning.trail import PageSnapshot, RecordedAction
from deskhand.runs.outcomes import Done
from deskhand.runs.steps import gives_input
from deskhand.runs.walk import Frame, walk, worded
from deskhand.storage.secrets import Vault, missing_secrets
from deskhand.storage.store import Store, safe_name

AskPerson = Callable[[str, bool], Awaitable[str]]
"""Asks the author a question. The second argument says whether the answer is a secret."""


class _NoTurns(SiteLimits):
    """Turns belong to Temporal's activities. An author's session is none, so it takes no turn."""

    def __init__(self) -> None:
        pass

    async def take(self, names: Sequence[str], holder: str) -> bool:
        return True

    async def give_back(self, name: str, holder: str) -> None:
        pass


class AuthorBrowser:
    def __init__(
        self,
        settings: Settings,
        sign_in: SignIn,
        book: RequestBook,
        secrets: dict[str, str],
        ask: AskPerson | None,
        stack: AsyncExitStack,
    ) -> None:
        self.session: Session = sign_in.session
        self.reads = ReadLog(self.session)
        self.downloads: dict[str, Path] = {}
        self.new_files: list[Path] = []
        self._settings, self._sign_in, self._book = settings, sign_in, book
        self._secrets, self._ask, self._stack = secrets, ask, stack
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deskhand-try-")))

    @classmethod
    async def open(
        cls,
        settings: Settings,
        site: Site,
        book: RequestBook,
        credentials: Mapping[str, str],
        ask: AskPerson | None,
        guardrails: Guardrails | None = None,
    ) -> Self:
        """Starts a browser, and signs in with the saved login or else with the site's login steps."""
        vault, needed = Vault(settings), secret_names(Plan(site=site))
        secrets = vault.find_all(site.name, needed) | dict(credentials)
        if missing := needed - secrets.keys():
            raise missing_secrets(site.name, missing)
        account, lost = Account(Store(settings), vault, site, secrets), asyncio.Event()
        source = settings.browser_url or (windowed_browser if settings.headed else find_browser)(settings)
        lifespan = Lifespan(settings.browser_max_minutes, settings.browser_max_mb)
        async with AsyncExitStack() as stack:
            slots = await stack.enter_async_context(
                open_slots(source, 1, lifespan, warm=False, headed=settings.headed)
            )
            session = await stack.enter_async_context(
                slots.take(account.session_key, account.site_for_browser(), lost.set, account.save_again)
            )
            for name, value in secrets.items():
                session.scrubber.add(name, value)
            session.gate.begin_run(guardrails or Guardrails())
            sign_in = SignIn(account, session, _NoTurns(), "author", lost)
            stack.push_async_callback(sign_in.end)
            browser = cls(settings, sign_in, book, secrets, ask, stack)
            await browser.sign_in()
            browser._stack = stack.pop_all()
        return browser

    @property
    def is_lost(self) -> bool:
        return self._sign_in.lease_ended.is_set()

    @property
    def home(self) -> s.Open:
        """The step with which a run starts if its playbook opens no page."""
        return s.Open(id="0", url=literal(self.session.home or self.session.site.url))

    async def aclose(self) -> None:
        self.session.gate.shut()
        await self._stack.aclose()

    async def sign_in(self) -> None:
        """Signs in, or does so again after the site has ended the login."""
        session, login = self.session, self.session.site.login
        session.signed_in = False
        await session.close_page()
        await self._sign_in.prepare()
        if session.signed_in or not (login and login.steps):
            return

        async def perform(step: s.Step, frame: Frame) -> Done:
            if isinstance(step, s.Ask):
                return Done(await self.ask(step, frame.values))
            assert isinstance(step, s.PageStep)
            bound = await self._bound(step, frame.values)
            return Done(await self._signing_in(step, lambda: session.perform(bound)))

        start = () if isinstance(login.steps[0], s.Open) else (s.Open(url=literal(session.site.url)),)
        await walk((*start, *login.steps), Frame({}, session.site.locale), perform)
        checks = (s.Check(kind="expect", text=login.signed_in_when),) if login.signed_in_when else ()
        confirm = s.Expect(id="login", checks=checks)
        await self._signing_in(confirm, lambda: self._sign_in.require_signed_in(confirm))
        await self._sign_in.finish()
        await session.close_page()
        self.reads.take()

    async def _signing_in(self, step: s.Action, work: Callable[[], Awaitable[JsonValue]]) -> JsonValue:
        session = self.session
        session.reset()
        session.begin(None)
        try:
            async with self._sign_in.detecting_rejection(step):
                return await session.guarded(work)
        except DeskhandError as error:
            if error.code in (Code.SITE_UNREACHABLE, Code.SITE_ERROR, Code.ORIGIN_BLOCKED, Code.CAPTCHA):
                raise self.scrubbed(error) from None
            place = f"{step.id} ({worded(step, {})}): " if step.checks or step.id != "login" else ""
            message = f'Could not sign in to the site "{session.site.name}".\n{place}{error}'
            raise self.scrubbed(DeskhandError(Code.LOGIN_FAILED, message)) from None

    async def ask(self, step: s.Ask, values: Values) -> str | None:
        """Puts a step's question to the author. A secret answer joins the secrets, and is not returned."""
        question = render(step.question, values)
        if not self._ask:
            advice = f" To sign in by hand first, run: {login_command(self.session.site)}"
            message = f'Nobody is there to answer "{question}".{advice * step.id.startswith("login")}'
            raise DeskhandError(Code.INVALID_INPUT, message)
        answer = await self._ask(question, step.secret)
        if not step.secret:
            return answer
        self._secrets[step.store_as] = answer
        for part in secret_parts(answer, self.session.site):
            self.session.scrubber.add(step.store_as, part)
        return None

    async def perform(
        self, step: s.Action, values: Values, *, aside: bool = False, patient: bool = True
    ) -> tuple[JsonValue, RecordedAction, DeskhandError | None]:
        """Does a step, and waits for what it sets off. With `aside`, it is done in a scratch tab.

        While a write is held, this does not return.
        """
        session, book, words = self.session, self._book, words_of(values)
        bound = await self._bound(step, values)
        session.reset()
        await session.use_scratch_tab(aside)
        session.driver.forget_opened_page()
        book.follows_input = lambda: gives_input(step) and session.acted and session.follows_input
        session.begin(book.authorize, step.timeout)
        recorded, value, failure = await self._before(bound, words), None, None
        try:
            value = await self._act(bound, patient=patient)
            await session.guarded(self._rest)
        except DeskhandError as error:
            failure = self.scrubbed(error)
        await session.gate.settled()
        book.follows_input = bool
        self.collect()
        after = await snapshots.take_snapshot(session, words) or PageSnapshot(url=self.url)
        value = session.scrubber.value(value)
        seen = {"after": after, "value": value if isinstance(value, str) else None}
        return value, recorded.model_copy(update=seen), failure

    async def _act(self, step: s.Action, *, patient: bool) -> JsonValue:
        session, book, decisions = self.session, self._book, self._book.decisions
        try:
            return await session.guarded(lambda: session.perform(step, patient=patient))
        except DeskhandError as error:
            await session.gate.settled()
            ran_out = session.checking and error.code in (Code.CHECK_FAILED, Code.TIMED_OUT)
            if not (ran_out and session.released and book.decisions > decisions):
                raise
        # The checks' time may have run out while the author was looking at the write.
        await session.guarded(lambda: session.driver.check(step.checks, step.timeout))
        return None

    async def _rest(self) -> None:
        while True:
            decisions = self._book.decisions
            await self.session.driver.settle()
            await wait_until_quiet(self.session)
            await self.session.gate.settled()
            if decisions == self._book.decisions:
                return

    async def _before(self, step: s.Action, words: Sequence[str]) -> RecordedAction:
        """Describes the step's control and page, as the compiler needs them."""
        session, control, page = self.session, None, None
        if isinstance(step, s.Aimed):
            with suppress(DeskhandError):  # The step itself reports that.
                found = await identify(session.driver, step.target, step.model_copy(update={"timeout": 1}))
                control, page = await snapshots.control_and_page(
                    session, found, KINDS.get(step.verb, "any"), words
                )
        page = page or await snapshots.take_snapshot(session, None) or PageSnapshot()
        clean = type(step).model_validate(snapshots.scrubbed(step.model_dump(), session.scrubber))
        return RecordedAction(action=clean, control=control, before=page)

    async def _bound(self, step: s.Action, values: Values) -> s.Action:
        site = self.session.site
        wanted = {name.removeprefix("secret.") for name in names(step) if name.startswith("secret.")}
        self._secrets |= Vault(self._settings).find_all(site.name, wanted - self._secrets.keys())
        if missing := wanted - self._secrets.keys():
            raise missing_secrets(site.name, missing)
        for name in wanted:
            self.session.scrubber.add(name, self._secrets[name])
        # Keys and certificates are for the connection alone.
        secrets: dict[str, JsonValue] = {
            name: value for name, value in self._secrets.items() if f"secret.{name}" not in names(site.tls)
        }
        step = bind(step.model_copy(update={"done_when": ()}), {**values, "secret": secrets})
        if isinstance(step, s.Fill) and step.totp:
            return await with_unused_code(Store(self._settings), step)
        return step

    def collect(self) -> None:
        """Passes what the gate has seen to the book, and keeps the downloads until the session ends."""
        session = self.session
        self._book.record_answers(
            each.model_copy(update={"note": each.note and session.scrubber.text(each.note)})
            for each in session.answers
        )
        while session.dropped:
            self._book.block(session.dropped.pop(0))
        while session.driver.downloads:
            name, path = session.driver.downloads.pop(0)
            self.downloads[name] = Path(shutil.move(path, self._folder / safe_name(name)))
            self.new_files.append(self.downloads[name])

    async def screenshot(self) -> Path:
        if not (image := await self.session.screenshot()):
            raise DeskhandError(Code.ACTION_FAILED, "The tab is blank, or does not respond.")
        path = self._folder / "screenshot.png"
        path.write_bytes(image)
        return path

    @property
    def url(self) -> str:
        return self.session.scrubber.text(self.session.driver.url)

    def scrubbed(self, error: DeskhandError) -> DeskhandError:
        scrub, said = self.session.scrubber, error.error
        clean = {"message": scrub.text(said.message), "details": scrub.value(said.details)}
        return DeskhandError.of(said.model_copy(update=clean))


def words_of(values: Values) -> list[str]:
    """The texts among a job's values, by which the rows of a long table are chosen."""
    return [value.lower() for value in values.values() if isinstance(value, str) and value.strip()]
