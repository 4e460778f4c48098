"""Notices an expired login on a site that shows its pages to visitors too, and so shows no login form."""

from contextlib import suppress
from urllib.parse import urlsplit

from deskhand.browser.auth.login_pages import LoginPages, leads_to_login
from deskhand.browser.network.gate import Gate
from deskhand.browser.page.driver import Driver
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.steps import Open, Request


class VisitorPages:
    """Tells whether a page is one that a visitor gets.

    A visitor's control on a page without `signed_in_when` is only a suspicion, since that text may be on
    some pages only. The page on which the sign-in ended decides, because the text was seen there.
    """

    def __init__(self, driver: Driver, gate: Gate, pages: LoginPages) -> None:
        self._driver, self._gate, self._pages = driver, gate, pages
        self._looked_at: int | None = None
        self._for_members: dict[str, bool] = {}
        """Whether the site refuses a visitor's request, by the address without its query."""

    @property
    def is_new_page(self) -> bool:
        return self._looked_at != self._driver.tab.documents

    async def showing(self, home: str | None) -> bool:
        login = self._driver.site.login
        if not (login and login.uses_pages and login.signed_in_when):
            return False
        self._looked_at = self._driver.tab.documents
        signs = await self._signs()
        if not signs or await self._pages.says_signed_in():
            return False
        if await self._has_expired(home):
            return True
        self._pages.member_controls |= signs
        return False

    async def was_answered(self, step: Request, home: str | None) -> bool:
        """Whether the answer to this request was a visitor's. JSON has no controls that would show it."""
        login, address = self._driver.site.login, step.url.partition("?")[0]
        if not (login and login.uses_pages and login.signed_in_when):
            return False
        if address not in self._for_members:
            self._for_members[address] = await self._driver.refuses_visitors(step)
        return not self._for_members[address] and await self._has_expired(home)

    async def _signs(self) -> set[str]:
        """The page's controls that lead to the login page, or were seen only before the sign-in."""
        pages = self._pages
        with translated(), suppress(DocumentGone):
            controls, logins = await self._driver.call("keyedControls"), self._addresses()
            keys = {
                key
                for key, url, _ in controls
                if key in pages.visitor_controls or leads_to_login(url, logins)
            }
            return keys - pages.member_controls
        self._looked_at = None
        return set()

    def _addresses(self) -> list[str]:
        """The login pages. A saved login of an older version has their paths, but not their queries."""
        site = self._driver.site
        if self._pages.form_urls or not site.login:
            return [*self._pages.form_urls]
        opened = [resolve(site.url, step.url) for step in site.login.steps[:1] if isinstance(step, Open)]
        return [*self._pages.urls, *(url for url in opened if urlsplit(url).query)]

    async def _has_expired(self, home: str | None) -> bool:
        """Looks in a scratch tab. The site's first page is asked too, since `home` may work only once."""
        driver, gate, expired = self._driver, self._gate, False
        urls = dict.fromkeys(filter(None, (home, driver.site.url)))
        opening, note = gate.opening, driver.note
        try:
            async with driver.scratch_tab():
                for url in urls:
                    gate.opening = True
                    try:
                        await driver.act(Open(url=url))
                    except DeskhandError as error:
                        if error.code == Code.SITE_ERROR and error.error.details.get("status") == 404:
                            continue
                        raise
                    if await self._pages.says_signed_in():
                        return False
                    expired = expired or bool(await self._signs()) or await driver.shows_login()
        finally:
            gate.opening, driver.note = opening, note
        return expired
