"""Passes a caller's W3C trace context to the runs that it starts, without importing OpenTelemetry."""

import json
import os
import re
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

HEADER = "_tracer-data"
"""The Temporal header in which the OpenTelemetry interceptors of every Temporal SDK carry a context."""
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{1,512}")

Carrier = dict[str, str]
_given: ContextVar[Carrier | None] = ContextVar("trace_context", default=None)


def valid_context(headers: Mapping[str, object]) -> Carrier:
    """Return the W3C trace context in the headers. A malformed one counts as none, as the standard says."""
    parent, state = str(headers.get("traceparent")).strip(), headers.get("tracestate")
    if not _TRACEPARENT.fullmatch(parent):
        return {}
    keeps_state = isinstance(state, str) and _TRACESTATE.fullmatch(state)
    return {"traceparent": parent} | ({"tracestate": str(state)} if keeps_state else {})


def decode_context(content: bytes) -> Carrier:
    """Return the trace context in the JSON of a Temporal header, or an empty one."""
    with suppress(ValueError):
        if isinstance(fields := json.loads(content), dict):
            return valid_context(fields)
    return {}


@contextmanager
def continue_trace(headers: Mapping[str, object]) -> Iterator[None]:
    """Attach the runs started inside the block to the trace that the headers name, or to a new trace."""
    token = _given.set(valid_context(headers))
    try:
        yield
    finally:
        _given.reset(token)


def caller_context() -> Carrier:
    """Return the trace headers of the request being served, else the current span, else TRACEPARENT."""
    if (given := _given.get()) is not None:
        return given
    current: Carrier = {}
    if "opentelemetry.trace" in sys.modules:  # Otherwise the program has no span.
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(current)
    return current or valid_context(
        {name: os.environ.get(name.upper()) for name in ("traceparent", "tracestate")}
    )


class TraceContextMiddleware:
    """ASGI middleware that attaches the runs which a request starts to that request's trace."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: MutableMapping[str, Any], receive: Any, send: Any) -> None:
        headers = scope.get("headers", ())
        with continue_trace({name.decode("latin-1"): value.decode("latin-1") for name, value in headers}):
            await self._app(scope, receive, send)
