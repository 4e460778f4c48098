"""Temporal's codec server routes, by which its UI and CLI read encrypted or stored payloads."""

from typing import Any

from fastapi import APIRouter
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from pydantic import BaseModel, Field, JsonValue
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from temporalio.api.common.v1 import Payload, Payloads

from deskhand.api.auth.access import Runner
from deskhand.api.service import Api
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.workflows.client.connection import Codec

MOST_PAYLOADS = 1000
router = APIRouter(prefix="/codec", tags=["codec"])


class PayloadBatch(BaseModel):
    payloads: list[dict[str, JsonValue]] = Field(default=[], max_length=MOST_PAYLOADS)
    """Each is `{metadata, data}`, with its values in base64."""

    def parsed(self) -> list[Payload]:
        try:
            return [*ParseDict(self.model_dump(), Payloads(), ignore_unknown_fields=True).payloads]
        except ParseError:
            message = 'Each payload is {"metadata": {NAME: BASE64}, "data": BASE64}.'
            raise DeskhandError(Code.INVALID_INPUT, message) from None

    @classmethod
    def of(cls, payloads: list[Payload]) -> "PayloadBatch":
        return cls(payloads=[MessageToDict(each) for each in payloads])


@router.post("/decode")
async def decode_payloads(api: Api, _: Runner, body: PayloadBatch) -> PayloadBatch:
    """Decrypt Temporal payloads, and fetch the large ones from the store."""
    return PayloadBatch.of(await Codec(api.settings, api.store).decode(body.parsed()))


@router.post("/encode")
async def encode_payloads(api: Api, _: Runner, body: PayloadBatch) -> PayloadBatch:
    """Encode Temporal payloads as the workers do."""
    return PayloadBatch.of(await Codec(api.settings, api.store).encode(body.parsed()))


class TemporalUi:
    """CORS middleware that lets these origins call the codec routes, and no others, with a session."""

    def __init__(self, app: ASGIApp, origins: str) -> None:
        self._app = app
        self._origins = {origin_of(each.strip()) for each in origins.split(",")} - {""}
        allowed: dict[str, Any] = {
            "allow_methods": ["POST"],
            "allow_headers": ["*"],
            "allow_credentials": True,
        }
        self._cors = CORSMiddleware(app, allow_origin_regex=".*", **allowed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] in ("/codec/decode", "/codec/encode"):
            request = Request(scope)
            if origin_of(request.headers.get("origin", "")) in self._origins:
                request.state.from_temporal_ui = True
                return await self._cors(scope, receive, send)
        return await self._app(scope, receive, send)
