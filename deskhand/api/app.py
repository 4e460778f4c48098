"""Builds the FastAPI application from the routes and the middleware, and serves `/healthz`."""

import asyncio
from collections.abc import Collection
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import APIRouter, FastAPI, Query

from deskhand.activities.webhooks import signing_secret
from deskhand.api import console
from deskhand.api.auth import access
from deskhand.api.auth.access import Runner
from deskhand.api.auth.keys import Keys
from deskhand.api.auth.middleware import AuthMiddleware
from deskhand.api.errors import error_responses, handle_errors
from deskhand.api.routes import (
    batches,
    codec,
    decisions,
    files,
    playbooks,
    recordings,
    runs,
    schedules,
    screens,
)
from deskhand.api.service import Api, Service
from deskhand.api.workbench import routes as workbench
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.telemetry.context import TraceContextMiddleware

_READY_SECONDS = 3
_service_router = APIRouter(tags=["service"])


class Health(Model):
    status: Literal["ok"] = "ok"


class WebhookSecret(Model):
    secret: str


@_service_router.get("/healthz", openapi_extra={"security": []})
async def health(
    api: Api,
    ready: Annotated[bool, Query(description="Also check Temporal, and write to the store.")] = False,
) -> Health:
    """Report that the server is up. This route needs no key."""
    if ready:
        async with asyncio.timeout(_READY_SECONDS):
            _, fault = await asyncio.gather(api.runs.describe("healthz"), api.store.write_fault())
        if fault:
            raise DeskhandError(Code.UNAVAILABLE, fault)
    return Health()


@_service_router.get("/webhooks/secret")
async def webhook_secret(api: Api, _: Runner) -> WebhookSecret:
    """Return the secret with which a receiver verifies a webhook's signature."""
    return WebhookSecret(secret=signing_secret(api.settings))


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add what no route can declare: the bearer key, and the format of a server-sent event."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        data = {
            "contentMediaType": "application/json",
            "contentSchema": {"$ref": "#/components/schemas/Event"},
        }
        frame = {"id": {"type": "string"}, "event": {"type": "string"}, "data": {"type": "string", **data}}
        stream = schema["paths"]["/runs/{run_id}/stream"]["get"]["responses"]["200"]
        stream["content"] = {"text/event-stream": {"schema": {"type": "object", "properties": frame}}}
        return schema


def create_app(service: Service, keys: Keys, hosts: Collection[str] | None = None) -> FastAPI:
    app = _App(
        title="Deskhand",
        version=version("deskhand"),
        # FastAPI's documentation pages are off, because they load scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=error_responses(401, 403, 422, 503),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    handle_errors(app, service.settings)
    for part in (runs, decisions, files, recordings, playbooks, batches, schedules, access, console):
        app.include_router(part.router)
    app.include_router(screens.router)
    app.include_router(codec.router)
    app.include_router(workbench.router)
    app.include_router(_service_router)
    app.add_middleware(TraceContextMiddleware)
    app.add_middleware(AuthMiddleware, keys=keys, store=service.store, hosts=hosts)
    app.add_middleware(codec.TemporalUi, origins=service.settings.codec_origins)
    return app
