"""A trace context in Temporal's headers, and the client interceptor that adds it to each start."""

import json
from collections.abc import Mapping
from typing import Any

from temporalio import client
from temporalio.api.common.v1 import Payload

from deskhand.core.telemetry.context import HEADER, Carrier, caller_context, decode_context

Headers = Mapping[str, Payload]


def context_in(headers: Headers) -> Carrier:
    return decode_context(headers[HEADER].data) if HEADER in headers else {}


def with_context(headers: Headers, carrier: Carrier) -> Headers:
    if not carrier or HEADER in headers:
        return headers
    return {
        **headers,
        HEADER: Payload(metadata={"encoding": b"json/plain"}, data=json.dumps(carrier).encode()),
    }


class CallerContext(client.Interceptor):
    """A Temporal interceptor that adds the caller's trace context to each workflow that is started."""

    def intercept_client(self, next: client.OutboundInterceptor) -> client.OutboundInterceptor:
        return _StartInterceptor(next)


class _StartInterceptor(client.OutboundInterceptor):
    async def start_workflow(self, input: client.StartWorkflowInput) -> client.WorkflowHandle[Any, Any]:
        input.headers = with_context(input.headers, caller_context())
        return await super().start_workflow(input)
