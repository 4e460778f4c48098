"""Opens a browser window in which a person does a job, and records their actions and writes as a trail."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from playwright.async_api import Dialog, Download, Page, Response
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.auth.http_auth import Challenges
from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.browser.live.workplace import Workplace
from deskhand.browser.page.driver import Driver
from deskhand.browser.recording.input_events import InputListener
from deskhand.browser.recording.snapshots import scrubbed, tab_number, words_in
from deskhand.browser.runtime.chromium import Chromium
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import BrowserRequest, classify, describe, redirect_target
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Click, Open
from deskhand.runs.learning.directive import slug
from deskhand.runs.learning.recorded_trail import PageEvent, TrailBuilder, may_write_by_get
from deskhand.runs.learning.sites import split_login
from deskhand.runs.learning.trail import RecordedAction

_LOOK_EVERY = 0.2
_FINISH_SECONDS = 15


@dataclass(frozen=True)
class RecordedJob:
    """The result of a recording."""

    trail: list[RecordedAction]
    """The recorded actions, with `${secret.NAME}` in place of each password."""
    passwords: dict[str, str]
    """The passwords that were typed, by the name of the secret that stands for each."""
    login: SavedLogin | None
    """The session that the person signed in to."""


class _PassiveDriver(Driver):
    async def _on_dialog(self, dialog: Dialog) -> None:
        """Leaves the dialog open for the person to answer."""
        if self.hold_dialog:
            self.hold_dialog(dialog)


@dataclass
class Recorder:
    """Records one job. `say` shows a message to the person."""

    site: Site
    directive: str
    say: Callable[[str], None]
    finish: asyncio.Event = field(default_factory=asyncio.Event)
    """Setting this event ends the recording, as closing the window does."""
    _notes: TrailBuilder = field(default_factory=TrailBuilder)
    _passwords: dict[str, str] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)
    _popups: set[int] = field(default_factory=set)

    async def record(
        self, workplace: Workplace, start: str, saved: SavedLogin | None, seconds: float
    ) -> RecordedJob:
        async with workplace.browser() as chromium:
            session = await self._open(chromium, start, saved)
            await self._watch(workplace, session, seconds)
            scrubber = Scrubber(self._passwords)
            trail = [
                RecordedAction(**scrubbed(each.model_dump(mode="json"), scrubber))
                for each in self._notes.trail
            ]
            login = await self._login(session, trail)
        return RecordedJob(trail, self._passwords, login)

    async def _open(self, chromium: Chromium, start: str, saved: SavedLogin | None) -> Session:
        site, scrubber = self.site, Scrubber({})
        context, gate = await chromium.new_context(site, scrubber, Challenges(site))
        session = Session(chromium, site, context, gate, await _PassiveDriver.attach(context, site, gate))
        if saved:
            await session.login.replace(saved)
        gate.listeners = gate.listeners._replace(on_answer=self._notes.answered, on_refused_url=self._refused)
        listener = InputListener(site, scrubber)
        listener.on_event = self._on_event
        await listener.follow_every_page(session, words_in(self.directive))
        context.on("page", self._follow)
        context.on("response", self._on_response)
        self._follow(session.driver.page)
        gate.open(self._release)
        session.login_pages.watch()
        await session.driver.act(Open(url=start))
        return session

    async def _watch(self, workplace: Workplace, session: Session, seconds: float) -> None:
        if not workplace.offer:
            self.say("Recording. Do the job in the window, then close it or press Ctrl-C here.")
        with suppress(TimeoutError):
            async with workplace.controls(session) as controls, asyncio.timeout(seconds):
                while session.driver.pages and not (self.finish.is_set() or self._notes.is_full):
                    await asyncio.sleep(_LOOK_EVERY)
                    if controls and controls.handed_back.is_set():
                        break
                    trail = [] if controls and controls.is_blocked else self._notes.trail
                    if trail and all(each.after.password for each in trail):
                        await session.login_pages.note_form(typed_into=False)
        with suppress(TimeoutError):
            await asyncio.wait_for(session.gate.settled(), _FINISH_SECONDS)
        session.gate.shut()

    async def _login(self, session: Session, trail: list[RecordedAction]) -> SavedLogin | None:
        """Captures the login if the person signed in.

        This may open a tab, so it is done after the recording.
        """
        signing_in, _ = split_login(trail)
        if not signing_in or (home := signing_in[-1].after).password:
            return None
        with suppress(DeskhandError, TimeoutError), translated():
            async with asyncio.timeout(_FINISH_SECONDS):
                if not session.driver.pages:
                    await session.context.new_page()
                return (await session.login.capture()).model_copy(update={"home": home.url})
        return None

    def _follow(self, tab: Page) -> None:
        tab.on("download", self._on_download)
        tab.on("popup", lambda popup: self._popups.add(tab_number(popup)))

    def _on_event(self, event: PageEvent) -> None:
        if event.secret and event.control:
            event = event.model_copy(update={"action": event.action | {"text": self._secret(event)}})
        if not self._notes.is_full:
            self._notes.add_event(event, opened_by_page=event.tab in self._popups)

    def _secret(self, event: PageEvent) -> str:
        """Stores a typed password and returns its `${secret.NAME}` template.

        The first is named `password`, for the login. A field that is filled again keeps its name.
        """
        assert event.control
        field_name = slug(event.control.name or event.control.field) or "password"
        signed_in = any(not each.after.password for each in self._notes.trail[self._first_secret() :])
        key = f"{signed_in} {field_name}"
        if key not in self._names:
            taken = self._names.values()
            self._names[key] = next(
                n for n in ("password", field_name, f"new_{field_name}") if n not in taken
            )
        self._passwords[self._names[key]] = str(event.action.get("text", ""))
        return f"${{secret.{self._names[key]}}}"

    def _first_secret(self) -> int:
        trail = self._notes.trail
        return next((at for at, each in enumerate(trail) if "${secret." in (each.text or "")), len(trail))

    async def _release(self, write: Write) -> bool:
        self._notes.wrote(write)
        return True

    def _on_download(self, download: Download) -> None:
        self._notes.downloaded(download.suggested_filename)

    def _on_response(self, response: Response) -> None:
        """Records a GET as a write if its link is named like a change, and it redirects or returns data."""
        request, trail = response.request, self._notes.trail
        clicked = trail and isinstance(trail[-1].action, Click) and not trail[-1].moved
        if not (clicked and request.method == "GET" and may_write_by_get(request.url, trail[-1].control)):
            return
        with suppress(PlaywrightError):
            location = redirect_target(request.url, response.status, response.headers.get("location"))
            answers_in_data = response.status < 300 and "html" not in response.headers.get("content-type", "")
            is_page, origins = request.resource_type == "document", site_origins(self.site)
            sent = BrowserRequest("GET", request.url, "page" if is_page else "fetch")
            unlisted = (
                origin_of(request.url) in origins and classify(sent, self.site.requests, origins) == "read"
            )
            leads_on = location and not location.startswith(request.url.partition("?")[0])
            if unlisted and (leads_on or (request.resource_type in ("xhr", "fetch") and answers_in_data)):
                write = describe(sent, uuid.uuid4().hex, Scrubber(self._passwords))
                self._notes.wrote(write, "answered", http_status=response.status, location=location)

    def _refused(self, url: str) -> None:
        origin = origin_of(url)
        self.say(f"{origin} is outside the site. If the job needs it, record again with --origin {origin}")
