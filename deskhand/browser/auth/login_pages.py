"""Recognizes a site's login pages by the URLs and forms that were seen while signing in."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Response

from deskhand.browser.page.driver import Driver
from deskhand.browser.page.in_page import DocumentGone
from deskhand.core.base_model import digest
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import SAFE_METHODS
from deskhand.playbooks.steps import Check

_FORM = Path(__file__).with_name("login_form.standalone.js").read_text(encoding="utf-8")
_LOGIN_PATH = re.compile(r"(?<![a-z])(log[-_]?[io]n|sign[-_]?in|sso|authorize)(?![a-z])", re.IGNORECASE)


class _VisibleForm(NamedTuple):
    """The result of login_form.standalone.js."""

    fingerprint: str = ""
    password: bool = False
    typed: bool = False
    """Whether a password field has a value."""


def address_of(url: str) -> str:
    """The URL without its query and fragment."""
    return origin_of(url) + urlsplit(url).path if url.startswith("http") else url


def leads_to_login(url: str, logins: Iterable[str]) -> bool:
    """Whether `url` is a login page. Where pages share a path, the first parameter or the route names one."""

    def page_of(address: str) -> tuple[str, str]:
        route = re.search(r"#!?(/[^?]*)", address)
        return re.split("[?#]", address)[0], route[1] if route else ""

    for login in logins:
        if url.startswith(page_of(login)[0]) and page_of(url) == page_of(login):
            query = parse_qsl(urlsplit(login).query, keep_blank_values=True)
            naming = [(name, value) for name, value in query if "/" not in value][:1]
            given = parse_qsl(urlsplit(url).query, keep_blank_values=True)
            if set(naming) <= set(given) or _LOGIN_PATH.search(urlsplit(url).path):
                return True
    return False


class LoginPages:
    """What one session knows about the site's login pages."""

    def __init__(self, driver: Driver, urls: set[str]) -> None:
        self._driver = driver
        self.urls = urls
        """The login pages' addresses.

        The gate shares this set: a write that is redirected to one is in doubt.
        """
        self.forms: set[str] = set()
        """The fingerprints of the login forms."""
        self.form_urls: set[str] = set()
        """The whole URLs of the login forms, since a site's pages may differ only in their queries."""
        self.visitor_controls: set[str] = set()
        """The keys of the controls that were seen before the sign-in, and not on the page where it ended."""
        self.member_controls: set[str] = set()
        """The keys of the controls that look like a visitor's, but were seen while signed in."""
        self._watching = False
        self._visited: set[str] = set()
        self._before_password: set[str] | None = None
        """The login forms that had been seen when the password was typed, or None before that."""
        self._statuses: list[int] = []
        """The HTTP statuses of the writes since the password was typed."""
        self.submitted = False
        """Whether a button or a key was pressed since the password was typed."""

    def watch(self) -> None:
        """Starts following a sign-in. Response events are costly, so `arrived` stops listening to them."""
        self._before_password = None
        self._visited.clear()
        self.form_urls, self.visitor_controls, self.member_controls = set(), set(), set()
        if not self._watching:
            self._driver.context.on("response", self._on_response)
        self._watching = True

    async def note_form(self, *, typed_into: bool = True) -> None:
        """Records the current page as a login page. Without `typed_into`, it must also look like one."""
        form, address = await self._form(), address_of(self._driver.url)
        if typed_into or form.password or _LOGIN_PATH.search(urlsplit(address).path):
            self.urls.add(address)
            self.forms |= {form.fingerprint} - {""}
            self.form_urls.add(self._driver.url)
            await self.note_visitor_page()
        if form.typed:
            self._before_password, self._statuses, self.submitted = set(self.forms), [], False

    async def note_visitor_page(self) -> None:
        """Records the controls of a page that is shown during a sign-in."""
        if self._watching:
            self.visitor_controls |= {key for key, _, named in await self._controls() if named}

    async def arrived(self) -> None:
        """Records that the sign-in has ended on the current page, which is therefore not a login page."""
        if self._watching:
            self._driver.context.remove_listener("response", self._on_response)
        self._watching, home = False, self._driver.url
        own = {origin_of(home), origin_of(self._driver.site.url)}
        self.urls |= {
            url
            for url in self._visited
            if origin_of(url) not in own or _LOGIN_PATH.search(urlsplit(url).path)
        }
        self.urls.discard(address_of(home))
        controls = await self._controls()
        self.visitor_controls -= {key for key, _, _ in controls}
        self.member_controls = {key for key, url, _ in controls if leads_to_login(url, self.form_urls)}
        if not (form := await self._form()).password:
            self.forms.discard(form.fingerprint)

    async def showing(self, *, after_failure: bool) -> bool:
        """Whether the current page is a login page. With `after_failure`, weaker signs count too."""
        at_address = address_of(self._driver.url) in self.urls
        if (after_failure or at_address) and await self._driver.shows_login():
            return True
        form = await self._form() if self.forms else _VisibleForm()
        known = form.fingerprint in self.forms
        if not (known or (at_address and after_failure)):
            return False
        signed_in = await self.says_signed_in()
        return known and (form.password or at_address) if signed_in is None else not signed_in

    async def says_signed_in(self) -> bool | None:
        """Whether the page shows the site's `signed_in_when` text, or None if the site has none."""
        login = self._driver.site.login
        if not (login and login.signed_in_when):
            return None
        with suppress(DeskhandError):
            await self._driver.check([Check(kind="expect", text=login.signed_in_when)], None, patient=False)
            return True
        return False

    async def password_was_rejected(self) -> bool:
        """Whether the password was submitted, the site answered normally, and the login form is back."""
        statuses = self._statuses
        if self._before_password is None or not (self.submitted and statuses):
            return False
        if any(status >= 500 or status in (404, 405, 408, 429) for status in statuses):
            return False
        form = await self._form()
        return form.fingerprint in self._before_password or (
            address_of(self._driver.url) in self.urls and await self._driver.shows_login()
        )

    def _on_response(self, response: Response) -> None:
        request = response.request
        if origin_of(request.url) not in site_origins(self._driver.site):
            return
        if request.is_navigation_request():
            self._visited.add(address_of(request.url))
        if request.method not in SAFE_METHODS and request.resource_type != "ping":
            self._statuses.append(response.status)

    async def _controls(self) -> list[tuple[str, str, bool]]:
        with suppress(PlaywrightError, DocumentGone):  # A page that is being left shows no controls.
            return list(await self._driver.call("keyedControls"))
        return []

    async def _form(self) -> _VisibleForm:
        with suppress(PlaywrightError):  # A page that is being left shows no form.
            form = _VisibleForm(**await self._driver.page.evaluate(_FORM))
            return form._replace(fingerprint=form.fingerprint and digest(form.fingerprint))
        return _VisibleForm()
