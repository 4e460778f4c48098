"""Middleware that checks each request's host name, its key or session, and the limits on its body."""

import hmac
import time
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskhand.api.auth.keys import ApiKey, Keys
from deskhand.api.auth.revocations import is_revoked
from deskhand.api.bodies import BodyReader
from deskhand.api.errors import error_response
from deskhand.core.errors import Code, DeskhandError
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.store import Store

TOKEN_HEADER = "X-Deskhand-Token"
_SAFE_METHODS = ("GET", "HEAD")
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def cookie_name(request: Request) -> str:
    """A browser shares cookies between ports, so two servers of one machine need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"deskhand-{port}" if port.isascii() and port.isdecimal() else "deskhand"


class AuthMiddleware:
    def __init__(self, app: ASGIApp, keys: Keys, store: Store, hosts: Collection[str] | None) -> None:
        """`hosts` are the accepted host names besides localhost and IP addresses. None accepts any."""
        self._app, self._keys, self._store, self._hosts = app, keys, store, hosts
        self._bodies = BodyReader()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        began = time.thread_time()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                if message["status"] == 422:
                    self._bodies.note_refusal(time.thread_time() - began)
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        scope["path"] = path = _routing_path(scope)
        request = Request(scope, receive)
        try:
            if path != "/healthz":
                self._check_host(request)
            if not (
                request.method in _SAFE_METHODS
                and (path in ("/healthz", "/") or path.startswith("/console/"))
            ):
                request.state.caller = await self._caller(request)
            if request.method not in _SAFE_METHODS and path != "/uploads":
                receive = await self._bodies.read(request)
        except DeskhandError as refused:
            return await error_response(refused.error)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None
        return await self._app(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Refuse an unknown Host header, which defeats DNS rebinding."""
        if self._hosts is None:
            return
        host = request.headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ip_address(name)
        except ValueError:
            if name != "localhost" and name not in self._hosts:
                message = f'This server does not answer to "{name[:100]}". Add it to DESKHAND_API_HOSTS.'
                raise DeskhandError(Code.FORBIDDEN, message) from None

    async def _caller(self, request: Request) -> ApiKey:
        """Return the caller's key, or raise.

        This also sets `request.state.session` to the cookie's session, if its signature is valid.
        """
        headers = request.headers
        session, host = request.cookies.get(cookie_name(request), ""), headers.get("host", "")
        signer = self._keys.by_session(session, host)
        request.state.session = session if signer else None
        if given := headers.get("authorization"):
            scheme, _, secret = given.partition(" ")
            if scheme.lower() == "bearer" and (caller := self._keys.by_secret(secret.strip())):
                return caller
            raise DeskhandError(Code.UNAUTHORIZED, "The key is not known. Send Authorization: Bearer KEY.")
        if not (caller := signer):
            raise DeskhandError(Code.UNAUTHORIZED, "This needs a key. Send Authorization: Bearer KEY.")
        await self._require_not_revoked(session)
        if getattr(request.state, "from_temporal_ui", False):
            return caller
        if site := headers.get("sec-fetch-site"):
            is_same_origin = site in ("same-origin", "none")
        else:
            is_same_origin = headers.get("origin", f"//{host}").partition("//")[2] == host
        token = headers.get(TOKEN_HEADER, "").encode()
        if not (
            is_same_origin
            and (
                request.method in _SAFE_METHODS or hmac.compare_digest(token, caller.token(session).encode())
            )
        ):
            raise DeskhandError(
                Code.FORBIDDEN, "A session serves only the console's own page. Sign in again."
            )
        return caller

    async def _require_not_revoked(self, session: str) -> None:
        try:
            revoked = await is_revoked(self._store, session)
        except (StoreFailure, OSError):
            message = "The store does not answer, so the session cannot be checked. Try again."
            raise DeskhandError(Code.UNAVAILABLE, message) from None
        if revoked:
            raise DeskhandError(Code.UNAUTHORIZED, "This session was signed out. Sign in again.")


def _routing_path(scope: Scope) -> str:
    """Decode the path but keep `%2F`, since a run's id may hold a slash. `RunId` decodes the rest."""
    raw: str = scope["raw_path"].decode("latin-1") if scope.get("raw_path") else scope["path"]
    return "/".join(unquote(part).replace("%", "%25").replace("/", "%2F") for part in raw.split("/"))
