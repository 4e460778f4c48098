"""Sets up the OpenTelemetry SDK for a worker that exports, without touching the global providers."""

import logging
import sys
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from deskhand.core.base_model import digest
from deskhand.core.telemetry.context import Carrier
from deskhand.core.telemetry.exporting import exporters
from deskhand.core.telemetry.logs import log_fields, message_of
from deskhand.workers.telemetry.metrics import Metrics

Attributes = Mapping[str, str | int | float | bool]
_NAME = "deskhand"
_REMEMBERED_SPANS = 1_000
_W3C = TraceContextTextMapPropagator()
_fixed: ContextVar[trace.SpanContext | None] = ContextVar("fixed_ids", default=None)


class _Ids(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return fixed.span_id if (fixed := _fixed.get()) else super().generate_span_id()

    def generate_trace_id(self) -> int:
        return fixed.trace_id if (fixed := _fixed.get()) else super().generate_trace_id()


class Telemetry:
    """One worker's providers of traces, metrics and logs."""

    def __init__(self, instance: str) -> None:
        ours = {"service.name": _NAME, "service.instance.id": instance}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        spans, readings, records = exporters("traces"), exporters("metrics"), exporters("logs")
        self._traces = TracerProvider(resource=resource, id_generator=_Ids(), shutdown_on_exit=False)
        for kind in spans:
            self._traces.add_span_processor(BatchSpanProcessor(_made(kind)))
        readers = [_made(kind) for kind in readings]
        readers = [r if isinstance(r, MetricReader) else PeriodicExportingMetricReader(r) for r in readers]
        self._meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        self._logs = LoggerProvider(resource, shutdown_on_exit=False)
        for kind in records:
            self._logs.add_log_record_processor(BatchLogRecordProcessor(_made(kind)))
        self.emitted: deque[int] = deque(maxlen=_REMEMBERED_SPANS)
        self._handler = _Exported(self._logs)
        # A process may have several workers, and each log line must be exported only once.
        if records and not any(isinstance(each, _Exported) for each in logging.getLogger(_NAME).handlers):
            logging.getLogger(_NAME).addHandler(self._handler)
        self.tracer, self.metrics = self._traces.get_tracer(_NAME), Metrics(self._meters.get_meter(_NAME))

    def closers(self) -> list[Any]:
        """Returns blocking functions that flush and shut down the three providers."""
        logging.getLogger(_NAME).removeHandler(self._handler)
        return [self._traces.shutdown, self._meters.shutdown, self._logs.shutdown]


class LastingSpan:
    """A workflow's span, which survives replays and changes of worker.

    Its ids are derived from the execution's, so any worker can use it as a parent. The span itself is emitted
    only when the workflow ends.
    """

    def __init__(self, telemetry: Telemetry, parent: Carrier, execution: str, chain: str) -> None:
        self._tracer, self._emitted, self._parent = telemetry.tracer, telemetry.emitted, context_of(parent)
        above = trace.get_current_span(self._parent).get_span_context()
        trace_id = above.trace_id if above.is_valid else int(digest("trace", chain), 16)
        sampling = telemetry._traces.sampler.should_sample(self._parent, trace_id, _NAME)
        flags = trace.TraceFlags(sampling.decision == Decision.RECORD_AND_SAMPLE)
        self._ids = trace.SpanContext(
            trace_id, int(digest(execution)[:16], 16), False, flags, above.trace_state
        )
        self.carrier: Carrier = {}
        _W3C.inject(self.carrier, trace.set_span_in_context(trace.NonRecordingSpan(self._ids), Context()))

    def emit(self, name: str, began: float, attributes: Attributes, error: str | None) -> None:
        if self._ids.span_id in self._emitted:  # A last workflow task that timed out is run again.
            return
        self._emitted.append(self._ids.span_id)
        token = _fixed.set(self._ids)
        span = self._tracer.start_span(
            name, self._parent, trace.SpanKind.SERVER, attributes, start_time=int(began * 1e9)
        )
        _fixed.reset(token)
        mark(span, error)
        span.end()


def context_of(carrier: Carrier) -> Context:
    return _W3C.extract(carrier, Context())


def mark(span: trace.Span, error: str | None) -> None:
    """Marks a span as failed with only the error's code, since the message may quote a page or a prompt."""
    if error:
        span.set_attribute("error.type", error)
        span.set_status(trace.StatusCode.ERROR, error)


def _made(kind: Any) -> Any:
    # With `--json`, stdout holds the result alone.
    return kind(out=sys.stderr) if kind.__name__.startswith("Console") else kind()


class _Exported(logging.Handler):
    def __init__(self, provider: LoggerProvider) -> None:
        super().__init__()
        self._provider = provider

    def emit(self, record: logging.LogRecord) -> None:
        severity = {"WARNING": "WARN", "CRITICAL": "FATAL"}.get(record.levelname, record.levelname)
        self._provider.get_logger(record.name).emit(
            timestamp=int(record.created * 1e9),
            severity_text=severity,
            severity_number=SeverityNumber.__members__.get(severity),
            body=message_of(record),
            attributes={f"deskhand.{name}": value for name, value in log_fields(record).items()},
        )
