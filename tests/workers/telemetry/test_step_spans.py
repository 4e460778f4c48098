from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.testing import ActivityEnvironment

from deskhand.activities.messages import Attempt
from deskhand.core.errors import Code, Error
from deskhand.runs.reports import StepReport
from deskhand.workers.telemetry.spans import Spans


async def watched(report):
    exporter, provider, metrics = InMemorySpanExporter(), TracerProvider(), Mock()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    spans = Spans(SimpleNamespace(tracer=provider.get_tracer("test"), metrics=metrics))
    inbound = spans.intercept_activity(SimpleNamespace(execute_activity=AsyncMock(return_value=report)))
    call = SimpleNamespace(attempt=Attempt.model_construct(step="3", action="click Save"))
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, is_local=True)
    await environment.run(inbound.execute_activity, SimpleNamespace(args=[call], headers={}))
    return exporter.get_finished_spans(), [each.args for each in metrics.step_duration.record.mock_calls]


async def test_a_step_that_was_begun_ahead_counts_whole_and_by_its_error():
    failure = Error(code=Code.TARGET_NOT_FOUND, message="No.")
    (span,), ((seconds, by),) = await watched(StepReport(duration_ms=60_000, failure=failure))
    assert [(span.end_time - span.start_time) / 1e9, seconds] == pytest.approx([60, 60], abs=5)
    assert by == {"deskhand.verb": "click", "error.type": "target_not_found"}


async def test_a_proof_whose_browser_is_on_another_worker_is_no_step_here():
    assert await watched(None) == ((), [])
