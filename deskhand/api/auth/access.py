"""The role checks that routes depend on, and the `/session` routes that sign the console in and out."""

import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from deskhand.api.auth.keys import ROLES, SESSION_SECONDS, ApiKey, Role
from deskhand.api.auth.middleware import cookie_name
from deskhand.api.auth.revocations import revoke
from deskhand.api.service import Api, Service
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError


def _require_role(role: Role) -> Callable[[Request], Awaitable[ApiKey]]:
    async def caller_of(request: Request) -> ApiKey:
        caller: ApiKey = request.state.caller
        if role not in caller.roles:
            raise DeskhandError(Code.FORBIDDEN, f'This needs the role {role}, which "{caller.name}" lacks.')
        return caller

    return caller_of


Reader = Annotated[ApiKey, Depends(_require_role("read"))]
Runner = Annotated[ApiKey, Depends(_require_role("run"))]
Approver = Annotated[ApiKey, Depends(_require_role("approve"))]
Author = Annotated[ApiKey, Depends(_require_role("author"))]

router = APIRouter(tags=["session"])


class SessionInfo(Model):
    name: str
    roles: list[Role]
    token: str | None = None
    """The value for the header X-Deskhand-Token. It is returned only at sign-in."""
    temporal_ui: str | None
    model: bool
    """Whether this server has a default model for the runs that name none."""


def _session(api: Service, caller: ApiKey, token: str | None = None) -> SessionInfo:
    roles = [role for role in ROLES if role in caller.roles]
    ui = api.temporal_ui and f"{api.temporal_ui.rstrip('/')}/namespaces/{api.temporal.namespace}"
    return SessionInfo(
        name=caller.name, roles=roles, token=token, temporal_ui=ui, model=bool(api.settings.model)
    )


@router.get("/session")
async def read_session(api: Api, caller: Reader) -> SessionInfo:
    """Return the name and the roles of the caller's key."""
    return _session(api, caller)


@router.post("/session")
async def sign_in(api: Api, caller: Reader, request: Request, response: Response) -> SessionInfo:
    """Exchange an API key for a session cookie, so that a browser need not keep the key."""
    if "authorization" not in request.headers:
        raise DeskhandError(Code.UNAUTHORIZED, "A session cannot renew itself. Send the key.")
    # The new cookie replaces the old session, which the browser could then never sign out.
    if replaced := request.state.session:
        await revoke(api.store, replaced)
    session = caller.session(request.headers.get("host", ""), int(time.time()) + SESSION_SECONDS)
    secure = "https" in (request.scope["scheme"], request.headers.get("origin", "").partition(":")[0])
    name = cookie_name(request)
    response.set_cookie(name, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict")
    return _session(api, caller, caller.token(session))


@router.delete("/session", status_code=204)
async def sign_out(api: Api, _: Reader, request: Request, response: Response) -> None:
    """End the session on every replica, so that a copy of its cookie is refused too."""
    if session := request.state.session:
        await revoke(api.store, session)
    response.delete_cookie(cookie_name(request), httponly=True, samesite="strict")
