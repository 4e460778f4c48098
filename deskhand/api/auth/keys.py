"""The API's keys, their roles, and the signed sessions that stand for them in a browser."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass, field
from typing import Literal, cast, get_args

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.sdk.types import KEY_FILE

Role = Literal["read", "run", "approve", "author", "publish"]
ROLES: tuple[Role, ...] = get_args(Role)
ADMIN = "admin"
SESSION_SECONDS = 12 * 3600
SHORTEST_GOOD_KEY = 16
_SECRET = re.compile(r"[!-~]+")
_SESSION = re.compile(r"(\d{1,12})\.([0-9a-f]{32})\.[0-9a-f]{64}", re.ASCII)


@dataclass(frozen=True)
class ApiKey:
    name: str
    roles: frozenset[Role]
    secret: str = field(repr=False)

    def session(self, host: str, expires: int, nonce: str | None = None) -> str:
        """Return a session cookie signed with this key, so it is valid on any replica while the key is.

        The nonce makes each sign-in a session of its own, which can be revoked without the others.
        """
        nonce = nonce or secrets.token_hex(16)
        return f"{expires}.{nonce}.{self._sign('session', host, expires, nonce)}"

    def token(self, session: str) -> str:
        """Return the session's CSRF token.

        A browser sends a cookie to every port of a host, but only the console's own origin can read the
        token.
        """
        return self._sign("token", session)

    def _sign(self, *parts: object) -> str:
        return hmac.new(self.secret.encode(), repr(parts).encode(), "sha256").hexdigest()


class Keys:
    """The configured API keys, which are looked up by their secret or by a session cookie."""

    def __init__(self, settings: Settings) -> None:
        callers = _parse_keys(settings.api_keys.get_secret_value()) if settings.api_keys else []
        self.generated: str | None = None
        """The generated key in the home, which is used only if no key is configured."""
        if settings.api_key:
            callers.append(ApiKey(ADMIN, frozenset(ROLES), settings.api_key.get_secret_value().strip()))
        elif not callers:
            self.generated = settings.secret_file(KEY_FILE)
            callers.append(ApiKey(ADMIN, frozenset(ROLES), self.generated))
        for caller in callers:
            if not _SECRET.fullmatch(caller.secret):
                raise _invalid(f'The API key "{caller.name}" must be printable ASCII, with no space.')
        # Keys are looked up by digest, so that the time of a lookup says nothing about a key.
        self._callers = {_hashed(caller.secret): caller for caller in callers}
        if len(self._callers) < len(callers):
            raise _invalid("Two API keys are the same, so no one could tell who approved. Change one.")

    @property
    def weak(self) -> list[str]:
        """The names of the keys that are short enough to guess."""
        return [each.name for each in self._callers.values() if len(each.secret) < SHORTEST_GOOD_KEY]

    def by_secret(self, secret: str) -> ApiKey | None:
        return self._callers.get(_hashed(secret))

    def by_session(self, session: str, host: str) -> ApiKey | None:
        if not (parts := _SESSION.fullmatch(session)) or (expires := int(parts[1])) < time.time():
            return None
        for caller in self._callers.values():
            if hmac.compare_digest(caller.session(host, expires, parts[2]), session):
                return caller
        return None


def _parse_keys(text: str) -> list[ApiKey]:
    callers = []
    for number, entry in enumerate(filter(str.strip, re.split(r"[,\n]", text)), 1):
        name, roles, secret, *_ = (*map(str.strip, entry.split(":", 2)), "", "")
        wanted = {role.strip() for role in roles.split("+")}
        if not (name and name.isprintable() and secret and wanted <= set(ROLES)):
            raise _invalid(  # The entry is not quoted, as any part of it may be the key.
                f"Entry {number} of DESKHAND_API_KEYS is not NAME:ROLES:KEY, such as dana:run+approve:KEY. "
                f"The roles are {', '.join(ROLES)}."
            )
        callers.append(ApiKey(name, cast(frozenset[Role], frozenset(wanted | {"read"})), secret))
    return callers


def _hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _invalid(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message)
