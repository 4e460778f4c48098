"""Finds a site's secrets in variables and files, and seals (encrypts) them before they enter Temporal."""

import base64
import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import origin_of
from deskhand.playbooks.site import Site

NAMES_AN_ACCOUNT = ("username", "email", "user")
_NONCE_BYTES = 12


def variable_for(site: str, name: str) -> str:
    """Return the name of the environment variable that holds a site's secret."""
    return re.sub(r"[^A-Z0-9]", "_", f"DESKHAND_SECRET_{site}_{name}".upper())


def missing_secrets(site: str, names: Iterable[str]) -> DeskhandError:
    names = sorted(names)
    variables = " and ".join(variable_for(site, name) for name in names)
    return DeskhandError(
        Code.MISSING_SECRET,
        f'The site "{site}" needs the secret {" and ".join(names)}. Set {variables}, '
        f"or pass --credentials, or add the file {site}/{names[0]} under DESKHAND_SECRETS_DIR.",
    )


def names_another_account(sealed: Mapping[str, str], found: Mapping[str, str]) -> bool:
    """Whether the sealed secrets and the secrets found here belong to different accounts."""
    labels = {name: encrypted.partition(".")[2] for name, encrypted in sealed.items()}
    return any(labels.get(name) not in (None, "", digest(value)) for name, value in found.items())


class Vault:
    """Looks secrets up, and seals and opens them with the seal key."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def find(self, site: str, name: str) -> str | None:
        if value := os.environ.get(variable_for(site, name)):
            return value
        if folder := self._settings.secrets_dir:
            for path in (folder / site / name, folder / f"{site}_{name}", folder / variable_for(site, name)):
                if path.is_file():
                    return path.read_text(encoding="utf-8-sig").rstrip("\r\n") or None
        return None

    def find_all(self, site: str, names: Iterable[str]) -> dict[str, str]:
        return {name: value for name in names if (value := self.find(site, name))}

    def seal(self, site: Site, value: str) -> str:
        """Encrypt a value so that it can be opened only for a site at the same origin."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = AESGCM(self._key).encrypt(nonce, value.encode(), origin_of(site.url).encode())
        return base64.b64encode(nonce + sealed).decode()

    def seal_all(self, site: Site, found: Mapping[str, str]) -> dict[str, str]:
        """Seal each secret.

        An account's name is not secret, so its hash is appended. A worker with another seal key can then
        still tell which account is meant.
        """
        return {
            name: self.seal(site, value) + (f".{digest(value)}" if name in NAMES_AN_ACCOUNT else "")
            for name, value in found.items()
        }

    def open(self, site: Site, sealed: str) -> str | None:
        """Decrypt a sealed value. Return None if it was sealed with another key or for another origin."""
        try:
            raw = base64.b64decode(sealed.partition(".")[0])
            nonce, body = raw[:_NONCE_BYTES], raw[_NONCE_BYTES:]
            return AESGCM(self._key).decrypt(nonce, body, origin_of(site.url).encode()).decode()
        except (InvalidTag, ValueError):
            return None

    def open_all(self, site: Site, sealed: Mapping[str, str]) -> dict[str, str]:
        return {
            name: value
            for name, encrypted in sealed.items()
            if (value := self.open(site, encrypted)) is not None
        }

    def fingerprint(self, text: str) -> str:
        """Return a keyed hash that tells secrets apart, and is of no use for guessing without the key."""
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()[:32]

    @cached_property
    def _key(self) -> bytes:
        given = self._settings.seal_key
        phrase = given.get_secret_value() if given else self._settings.secret_file("seal.key")
        return hashlib.sha256(phrase.encode()).digest()
