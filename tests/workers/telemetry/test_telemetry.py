import json
import logging
import subprocess
import sys
import uuid
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from deskhand.core.errors import DeskhandError
from deskhand.core.events import Event
from deskhand.core.results import Result
from deskhand.core.telemetry.context import (
    TraceContextMiddleware,
    caller_context,
    continue_trace,
    valid_context,
)
from deskhand.core.telemetry.exporting import exporters, is_exporting
from deskhand.core.telemetry.logs import JsonLines, log_status
from deskhand.storage.recordings import read_manifest
from deskhand.workers import worker
from deskhand.workers.telemetry.metrics import Metrics
from tests.support.api import api_for
from tests.support.leaks import holding
from tests.support.otlp import Receiver, attributes
from tests.support.rig import CREDENTIALS, clean_env, write_site
from tests.support.scripted_model import call, done, in_turn

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"
RENAMED = """
directives: [Cancel order]
steps:
  - open: /pin
  - {fill: PIN, with: "${secret.password}"}
  - open: /
  - {click: Store, expect: Saved, timeout: 1s}
may_write: [{request: POST /save}]
"""


@pytest.mark.integration
async def test_a_handoff_over_http_is_one_stream_and_one_connected_trace_though_it_is_replayed(
    rig, pages, tmp_path, model, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "deskhand")
    pages.routes |= {"/pin": "<label>PIN <input></label>", "/save": "Saved"}
    pages.routes["/"] = "<form method=post action=/save><button>Save</button></form>"
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", cancel_order=RENAMED)
    model.script = in_turn(lambda request: call("click", ref=request.ref("Save")), done())
    queue, client = uuid.uuid4().hex, rig.runs.temporal
    # With no cache, every workflow task is a replay.
    monkeypatch.setattr(
        worker, "Worker", lambda *a, **options: Worker(*a, **options | {"max_cached_workflows": 0})
    )
    with Receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        monkeypatch.setenv("OTEL_SERVICE_NAME", "back-office")
        monkeypatch.setattr("deskhand.workers.background.LAST_EXPORT_SECONDS", 60)
        async with (
            worker.running_worker(rig.settings, client, task_queue=queue),
            api_for(rig, folder, pages.url, queue=queue) as api,
        ):
            api.http.headers["traceparent"] = TRACEPARENT
            run = await api.start("Cancel order", model=model.name, recording=True, wait=140)
            events = await api.events(run["stream_url"])
            result = await rig.runs.handle(run["run_id"]).query("result", result_type=Result)
    assert (result.status, result.path) == ("succeeded", "handoff")
    kinds = [event["type"] for event in events if event["type"] != "step"]
    assert kinds == ["started", "handoff", "write", "action", "handback", "result"]

    spans = {span.span_id.hex(): span for span in receiver.spans}
    assert len(spans) == len(receiver.spans) and {s.trace_id.hex() for s in receiver.spans} == {TRACE}
    names = {id: span.name for id, span in spans.items()} | {CALLER: "caller"}
    edges = Counter((names[span.parent_span_id.hex()], span.name) for span in receiver.spans)
    run, agent = "Run shop/cancel_order", "invoke_agent deskhand"
    assert [edges["caller", run], edges[run, agent], edges[run, "hold a browser"]] == [1, 1, 1]
    assert [edges[agent, "chat scripted"], edges[agent, "action click"]] == [2, 1]
    failed = [attributes(span) for span in receiver.spans if span.name == "step click" and span.status.code]
    assert {(each["deskhand.action"], each["error.type"]) for each in failed} == {
        ("click Store", "target_not_found")
    }
    chats = [attributes(span) for span in receiver.spans if span.name == "chat scripted"]
    assert {(each["gen_ai.provider.name"], each["gen_ai.operation.name"]) for each in chats} == {
        ("openai", "chat")
    }
    assert sum(each["gen_ai.usage.input_tokens"] for each in chats) == result.usage.prompt_tokens > 0
    assert receiver.resources[0]["service.name"] == "back-office"

    total = receiver.total
    assert [total("deskhand.runs", status="succeeded", path="handoff"), total("deskhand.handoffs")] == [1, 1]
    assert [total(f"deskhand.{name}") for name in ("writes", "writes.blocked", "heals")] == [1, 0, 0]
    assert [total("deskhand.slots"), total("deskhand.slots.busy")] == [1, 0]
    assert total("gen_ai.client.token.usage") == result.usage.total_tokens
    assert total("deskhand.model.cost") == result.usage.cost
    assert total("deskhand.queue.wait") < total("deskhand.run.duration") == result.duration_ms / 1000
    ended = [attributes(log) for log in receiver.logs if log.body.string_value == "The run has ended."]
    assert [(each["deskhand.run_id"], each["deskhand.status"]) for each in ended] == [
        (result.run_id, "succeeded")
    ]

    manifest = await read_manifest(rig.runs.store, await rig.runs.store.record(result.run_id))
    (click,) = [step for step in manifest.steps if step.step.endswith(".agent.1")]
    assert (click.action, click.traced, bool(click.screenshot)) == ('click button "Save"', True, True)
    assert CREDENTIALS["password"].encode() not in receiver.raw and b"Cancel order" not in receiver.raw
    assert holding(rig.settings.home, CREDENTIALS["password"]) == []


@workflow.defn
class Caller:
    @workflow.run
    async def run(self, queue: str) -> None:
        await workflow.execute_child_workflow("Run", {"playbook": "none"}, task_queue=queue)


@pytest.mark.integration
async def test_a_parent_workflow_with_temporals_own_interceptor_is_the_runs_parent(rig, monkeypatch):
    queue, client = uuid.uuid4().hex, rig.runs.temporal
    theirs = {"interceptors": [TracingInterceptor(TracerProvider().get_tracer("caller"))]}
    theirs |= {"workflows": [Caller], "workflow_runner": UnsandboxedWorkflowRunner()}
    with Receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{receiver.url}/v1/traces")
        monkeypatch.setattr("deskhand.workers.background.LAST_EXPORT_SECONDS", 60)
        async with (
            worker.running_worker(
                rig.settings, client, task_queue=queue, roles=worker.WorkerRoles(browsers=False)
            ),
            Worker(client, task_queue=f"{queue}-caller", **theirs),
        ):
            with continue_trace({"traceparent": TRACEPARENT}), pytest.raises(WorkflowFailureError):
                await client.execute_workflow(Caller.run, queue, id=queue, task_queue=f"{queue}-caller")
    (span,) = receiver.spans
    assert span.trace_id.hex() == TRACE and span.parent_span_id.hex() not in ("", CALLER)
    assert attributes(span)["deskhand.status"] == "failed" and attributes(span)["error.type"]


async def test_the_callers_context_is_its_request_or_else_its_span_or_else_its_environment(monkeypatch):
    assert caller_context() == {}
    monkeypatch.setenv("TRACEPARENT", TRACEPARENT)
    assert caller_context() == {"traceparent": TRACEPARENT}
    seen = []

    async def app(*_):
        seen.append(caller_context())

    with TracerProvider().get_tracer("caller").start_as_current_span("work") as span:
        assert f"{span.get_span_context().span_id:016x}" in caller_context()["traceparent"]
        other = TRACEPARENT.replace("4bf", "abc")
        await TraceContextMiddleware(app)({"headers": [(b"traceparent", other.encode())]}, None, None)
        await TraceContextMiddleware(app)({"headers": []}, None, None)
    assert seen == [{"traceparent": other}, {}]


@pytest.mark.parametrize(
    "bad", ["", "00-abc", TRACEPARENT.replace(TRACE, "0" * 32), f"{TRACEPARENT}\nx: y", 7]
)
def test_a_malformed_traceparent_counts_as_none(bad):
    assert valid_context({"traceparent": bad, "tracestate": "a=b"}) == {}


def test_the_standard_variables_choose_the_exporters(monkeypatch):
    assert not is_exporting()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:1/v1/traces")
    assert [len(exporters(signal)) for signal in ("traces", "metrics", "logs")] == [1, 0, 0]
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    with pytest.raises(DeskhandError, match=r"OTEL_EXPORTER_OTLP_PROTOCOL.*grpc, http/protobuf"):
        exporters("traces")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert not is_exporting()


def test_a_worker_that_exports_nothing_does_not_import_the_sdk():
    code = "import sys, deskhand.workers.worker; print('opentelemetry.sdk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], env=clean_env(), text=True) == "False\n"


def test_a_log_line_is_json_with_the_run_id_and_none_of_the_users_words(caplog):
    log_status(Result(run_id="r-1", status="needs_review", directive="Refund Ada", summary="Ada"))
    line = JsonLines().format(caplog.records[0])
    assert json.loads(line).items() >= {"level": "warning", "run_id": "r-1", "status": "needs_review"}.items()
    assert "Ada" not in line


def test_what_was_counted_before_a_review_is_not_counted_again():
    before = [
        ("step", "1", "ok"),
        ("write", "1", "blocked"),
        ("handoff", "2", None),
        ("write", "2", "unknown"),
    ]
    after = [
        ("review", None, None),
        ("step", "3", "ok"),
        ("write", "3", "blocked"),
        ("write", "3", "blocked"),
    ]
    events = [
        Event(id=number, type=kind, at=datetime.now(UTC), step=step, outcome=outcome)
        for number, (kind, step, outcome) in enumerate(before + after, 1)
    ]
    repairs = [
        {"playbook": "p", "step": step, "was": "Save", "now": "Store", "why": "its id"} for step in ("1", "3")
    ]
    job = SimpleNamespace(plan=SimpleNamespace(site=SimpleNamespace(name="shop")))
    reader = InMemoryMetricReader()
    Metrics(MeterProvider([reader]).get_meter("test")).run_ended(
        SimpleNamespace(job=job, state=SimpleNamespace(events=events)),
        Result(run_id="r", status="succeeded", repairs=repairs),
    )
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    counts = {each.name: getattr(each.data.data_points[0], "value", None) for each in metrics}
    names = ("heals", "handoffs", "writes.blocked", "writes")
    assert [counts[f"deskhand.{name}"] for name in names] == [1, 0, 2, 0]
