"""Connects to Temporal, with the codec that encrypts payloads and moves large ones to the store."""

import asyncio
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
)
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.core.telemetry.headers import CallerContext
from deskhand.storage.encryption import Encryption
from deskhand.storage.store import Store

CONNECT_SECONDS = 5
LARGEST_PAYLOAD = 512 * 1024
_STORED = b"deskhand/stored"
_STORED_KEY = re.compile(rb"payloads/[0-9a-f]{64}")


class ClaimCheck(PayloadCodec):
    """Replaces a large payload with its key in the store, since Temporal refuses payloads over 2 MiB."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [await self._put(each) if len(each.data) > LARGEST_PAYLOAD else each for each in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            await self._get(each) if each.metadata.get("encoding") == _STORED else each for each in payloads
        ]

    async def _put(self, payload: Payload) -> Payload:
        content = payload.SerializeToString()
        key = f"payloads/{hashlib.sha256(content).hexdigest()}"
        await self._store.put(key, content)
        return Payload(metadata={"encoding": _STORED}, data=key.encode())

    async def _get(self, payload: Payload) -> Payload:
        if not _STORED_KEY.fullmatch(payload.data):
            raise DeskhandError(Code.INVALID_INPUT, "A payload names something that is no stored payload.")
        if (content := await self._store.get(payload.data.decode())) is None:
            message = (
                f"{payload.data.decode()} is not in the store. Callers and workers must share DESKHAND_STORE."
            )
            raise DeskhandError(Code.INVALID_INPUT, message)
        return Payload.FromString(content)


class Codec(PayloadCodec):
    """Encrypts a payload before the claim check, so that large payloads are encrypted in the store too."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._encryption, self._claim_check = Encryption(settings.payload_keys), ClaimCheck(store)

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._claim_check.encode(await self._encryption.encode(payloads))

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._encryption.decode(await self._claim_check.decode(payloads))


def data_converter(settings: Settings) -> DataConverter:
    converter = replace(pydantic_data_converter, payload_codec=Codec(settings, Store(settings)))
    if not settings.payload_keys:
        return converter
    # A failure's message and stack trace are encrypted only if they are encoded as a payload.
    return replace(converter, failure_converter_class=DefaultFailureConverterWithEncodedAttributes)


async def connect(settings: Settings, address: str | None = None) -> Client:
    """Connects to the embedded server at `address`, or else to the service in the TEMPORAL_* variables."""
    converter = data_converter(settings)
    if address:
        return await Client.connect(address, data_converter=converter, interceptors=[CallerContext()])
    target = os.environ.get("TEMPORAL_ADDRESS") or f"the profile {os.environ.get('TEMPORAL_PROFILE')}"
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            client = await Client.connect(
                **ClientConfig.load_client_connect_config(),
                data_converter=converter,
                interceptors=[CallerContext()],
            )
            await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace)
            )
    except (RuntimeError, ValueError, OSError, RPCError) as error:
        raise DeskhandError(
            Code.TEMPORAL_UNAVAILABLE,
            f"Cannot use Temporal at {target}: {_reason(error)}. "
            "Check the TEMPORAL_* settings, or unset TEMPORAL_ADDRESS to use the embedded server.",
        ) from None
    return client


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer in {CONNECT_SECONDS} s"
    # The SDK's text has nested Rust errors, and the innermost message is the useful one.
    quoted: list[str] = re.findall(r'"([^"]+)"', str(error))
    return (quoted[-1] if quoted and not isinstance(error, RPCError) else str(error)).rstrip(".")
