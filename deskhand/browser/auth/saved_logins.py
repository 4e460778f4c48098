"""Saved logins: captures a context's cookies and storage, and restores them in another context."""

import asyncio
import json
import uuid
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Any, cast

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import StorageState

from deskhand.browser.auth.login_pages import LoginPages
from deskhand.browser.page.driver import Driver
from deskhand.browser.runtime.errors import translated
from deskhand.core.base_model import Model
from deskhand.guardrails.origins import origin_of, site_origins

_RESTORE_SESSION_STORAGE = (
    Path(__file__).with_name("session_storage.standalone.js").read_text(encoding="utf-8")
)
_ITEMS = "name => Object.entries(window[name])"
_Items = list[tuple[str, str]]


class SavedLogin(Model):
    """Everything needed to be signed in without the login form. This is a stored format."""

    id: str
    """Identifies the sign-in. It stays the same when the site rotates its cookies."""
    cookies: list[dict[str, Any]]
    origins: dict[str, dict[str, Any]]
    """Local storage and IndexedDB."""
    session_storage: dict[str, _Items]
    login_urls: list[str]
    forms: list[str]
    home: str
    form_urls: list[str] = []
    visitor_controls: list[str] = []
    member_controls: list[str] = []


class LoginState:
    """Captures and replaces the login of one browser context."""

    def __init__(self, driver: Driver, pages: LoginPages) -> None:
        self._driver, self._context, self._pages = driver, driver.context, pages
        self.saved: SavedLogin | None = None
        """The login that the context was last known to hold."""
        self._init_script: AbstractAsyncContextManager[object] | None = None

    async def capture(self) -> SavedLogin:
        """Captures the login. Call it on the page where a sign-in has ended."""
        await self._pages.arrived()
        with translated():
            saved = SavedLogin(
                id=uuid.uuid4().hex,
                **await self._storage_state(),
                session_storage=await self._page_storage("sessionStorage"),
                login_urls=sorted(self._pages.urls),
                forms=sorted(self._pages.forms),
                home=self._driver.url,
                form_urls=sorted(self._pages.form_urls),
                visitor_controls=sorted(self._pages.visitor_controls),
                member_controls=sorted(self._pages.member_controls),
            )
            await self._set_saved(saved)
        return saved

    async def rotated(self) -> SavedLogin | None:
        """The current login if the site has changed it since it was saved, and otherwise None."""
        if not (before := self.saved):
            return None
        with suppress(PlaywrightError):
            cookies, local, session = await asyncio.gather(
                self._context.cookies(),
                self._page_storage("localStorage"),
                self._page_storage("sessionStorage"),
            )
            origins = before.origins | {
                origin: {"origin": origin, "localStorage": [{"name": k, "value": v} for k, v in items]}
                for origin, items in local.items()
            }
            # Reading everything may take a second tab, so only a site that uses IndexedDB pays for it.
            indexed = any(each.get("indexedDB") for each in before.origins.values())
            now = await self._storage_state() if indexed else {"cookies": cookies, "origins": origins}
            after = before.model_copy(update=now | {"session_storage": before.session_storage | session})
            if _comparison_key(after) != _comparison_key(before):
                await self._set_saved(after)
                return after
        return None

    async def reaches_new_tabs(self) -> bool:
        """Whether the session storage that a new tab is given is still that of the current tab."""
        if not (self.saved and any(self.saved.session_storage.values())):
            return True
        with suppress(PlaywrightError):
            now, given = await self._page_storage("sessionStorage"), self.saved.session_storage
            return all(set(given.get(origin, ())) <= set(items) for origin, items in now.items())
        return False

    async def replace(self, saved: SavedLogin | None) -> None:
        """Replaces the context's cookies and storage with this login. With None, clears them."""
        with translated():
            if self.saved:  # Session storage is cleared only by closing its tab.
                old = self._context.pages
                await self._context.new_page()
                await asyncio.gather(self._driver.tab.watch(), *(page.close() for page in old))
            origins = [each for each in saved.origins.values() if _has_data(each)] if saved else []
            state = {"cookies": saved.cookies if saved else [], "origins": origins}
            await self._context.set_storage_state(cast(StorageState, state))
            await self._set_saved(saved)
        if saved:
            self._pages.urls.update(saved.login_urls)
            self._pages.forms.update(saved.forms)
            self._pages.form_urls = set(saved.form_urls)
            self._pages.visitor_controls = set(saved.visitor_controls)
            self._pages.member_controls = set(saved.member_controls)

    async def _set_saved(self, saved: SavedLogin | None) -> None:
        """Remembers the login, and installs the script that gives new tabs its session storage."""
        self.saved = saved
        if self._init_script:
            await self._init_script.__aexit__(None, None, None)
        self._init_script = None
        if saved and any(saved.session_storage.values()):
            self._init_script = await self._context.add_init_script(
                f"({_RESTORE_SESSION_STORAGE})({json.dumps(saved.session_storage)})"
            )

    async def _storage_state(self) -> dict[str, Any]:
        state, ours = await self._context.storage_state(indexed_db=True), site_origins(self._driver.site)
        origins = {each["origin"]: each for each in state["origins"] if each["origin"] in ours}
        return {"cookies": state["cookies"], "origins": origins}

    async def _page_storage(self, storage: str) -> dict[str, _Items]:
        if (origin := origin_of(self._driver.url)) not in site_origins(self._driver.site):
            return {}
        return {
            origin: sorted((name, value) for name, value in await self._driver.page.evaluate(_ITEMS, storage))
        }


def _has_data(origin: dict[str, Any]) -> bool:
    return bool(origin["localStorage"] or origin.get("indexedDB"))


def _comparison_key(saved: SavedLogin) -> object:
    """The parts of a login whose change is worth saving. A cookie's expiry is compared in whole minutes."""
    return (
        sorted((c["domain"], c["path"], c["name"], c["value"], c["expires"] // 60) for c in saved.cookies),
        {
            origin: (
                sorted((i["name"], i["value"]) for i in each["localStorage"]),
                each.get("indexedDB") or [],
            )
            for origin, each in saved.origins.items()
            if _has_data(each)
        },
        {origin: items for origin, items in saved.session_storage.items() if items},
    )
