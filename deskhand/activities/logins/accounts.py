"""An account's entries in the store: its saved login, and whether the site has rejected its password."""

import asyncio
import hashlib
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

from pydantic import JsonValue, ValidationError

from deskhand.browser.auth.saved_logins import SavedLogin
from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Typed
from deskhand.playbooks.values import bind, names, walk
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.secrets import NAMES_AN_ACCOUNT, Vault
from deskhand.storage.store import Store

_Part = TypeVar("_Part", bound=Model)


def saved_folder(site: Site) -> str:
    return f"logins/{digest(site.name, site.url)}/saved"


def rejected_folder(site: Site) -> str:
    return f"logins/{digest(site.name, site.url)}/rejected"


def login_command(site: Site) -> str:
    return f"deskhand login {shlex.quote(site.name)}"


class Account:
    """One set of credentials at one site."""

    def __init__(self, store: Store, vault: Vault, site: Site, secrets: Mapping[str, str]) -> None:
        self._store, self._vault, self._site, self._secrets = store, vault, site, secrets
        login, certificate = site.login, site.tls and site.tls.certificate
        typed = [step.text for step in walk(login.steps if login else ()) if isinstance(step, Typed)]
        typed += [login.http.username, login.http.password] if login and login.http else []
        plain = sorted(text for text in typed if not names(text))
        credentials = self._used_in([typed, certificate])
        who = [value for name, value in credentials if name in NAMES_AN_ACCOUNT]
        self.name = digest(origin_of(site.url), plain, who)
        """Identifies the account without its password or a seal key, so that all workers share its locks."""
        self.session_key = vault.fingerprint(
            repr((site.model_dump_json(), self._used_in([login, site.tls, site.proxy])))
        )
        self._credentials = repr((plain, credentials))
        self._saved = f"{saved_folder(site)}/{vault.fingerprint(self._credentials)}"

    def _used_in(self, parts: object) -> list[tuple[str, str]]:
        used = names(parts)
        return sorted(item for item in self._secrets.items() if f"secret.{item[0]}" in used)

    def site_for_browser(self) -> Site:
        """Returns the site with its connection secrets filled in. The result must not leave this process."""
        site, values = self._site, dict[str, JsonValue](secret=dict(self._secrets))

        def filled(part: _Part | None) -> _Part | None:
            return bind(part, values) if part else None

        login = site.login and site.login.model_copy(update={"http": filled(site.login.http)})
        return site.model_copy(update={"login": login, "tls": filled(site.tls), "proxy": filled(site.proxy)})

    async def saved(self) -> SavedLogin | None:
        """Returns the saved login, or None if there is none or this worker cannot decrypt it."""
        sealed = await self._store.get(self._saved)
        text = self._vault.open(self._site, sealed.decode(errors="replace")) if sealed else None
        try:
            return SavedLogin.model_validate_json(text) if text else None
        except ValidationError:
            return None

    async def save(self, login: SavedLogin) -> None:
        await self._store.put(self._saved, self._vault.seal(self._site, login.model_dump_json()).encode())

    async def save_again(self, login: SavedLogin) -> None:
        """Updates the saved login, unless it has been deleted or replaced by a later sign-in."""
        with suppress(StoreFailure):  # At worst, a later run signs in afresh.
            if (stored := await self.saved()) and stored.id == login.id:
                await self.save(login)

    async def mark_rejected(self) -> None:
        await self._store.put(f"{rejected_folder(self._site)}/{await self._rejection()}", b"")

    async def _rejection(self) -> str:
        """Returns the name that marks these credentials as rejected.

        The name uses no key, because every worker must compute the same one or it would try the password
        again. The hash is therefore slow, and too short to confirm a guessed password.
        """
        secret, salt = self._credentials.encode(), self.name.encode()
        mark = await asyncio.to_thread(hashlib.scrypt, secret, salt=salt, n=2**13, r=8, p=4, dklen=3)
        return f"{self.name}-{mark.hex()}"

    async def require_not_rejected(self) -> None:
        rejected = await self._store.names(rejected_folder(self._site))
        if any(each.startswith(self.name) for each in rejected) and await self._rejection() in rejected:
            message = f'The site "{self._site.name}" rejected this password in an earlier run.'
            raise DeskhandError(Code.LOGIN_FAILED, f"{message} {self.way_out}")

    @property
    def way_out(self) -> str:
        """The advice in an error about a rejected password."""
        return (
            "So that the account is not locked, no run tries it again. "
            f"Change the secret, or allow one more try with: {login_command(self._site)} --retry"
        )
