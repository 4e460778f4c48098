"""Temporal interceptors that emit spans and metrics for workflows, steps and model calls."""

import asyncio
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from opentelemetry import context, trace
from temporalio import activity, worker, workflow
from temporalio.exceptions import ApplicationError, FailureError

from deskhand.activities.agent.messages import Turn, TurnCall
from deskhand.activities.messages import AgentEnd, Attempt, BeginCall, LeaseCall
from deskhand.core.results import Result
from deskhand.core.telemetry.headers import context_in, with_context
from deskhand.core.telemetry.logs import run_id_of
from deskhand.runs.jobs import Record
from deskhand.runs.reports import StepReport
from deskhand.workers.telemetry.sdk import Attributes, LastingSpan, Telemetry, context_of, mark

_PROVIDERS = {
    "openai": "openai",
    "google-vertex": "gcp.vertex_ai",
    "google-cloud": "gcp.vertex_ai",
    "google": "gcp.gemini",
    "bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "mistral": "mistral_ai",
}
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Spans(worker.Interceptor):
    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry

    def intercept_activity(
        self, next: worker.ActivityInboundInterceptor
    ) -> worker.ActivityInboundInterceptor:
        return _Activities(next, self._telemetry)

    def workflow_interceptor_class(self, input: object) -> type[worker.WorkflowInboundInterceptor]:
        return type("Workflows", (_Workflows,), {"telemetry": self._telemetry})


class _Workflows(worker.WorkflowInboundInterceptor):
    """Traces a workflow. It adds only headers and no commands, so a history replays with or without it."""

    telemetry: Telemetry
    span: LastingSpan
    asked_for_browser: tuple[float, str] | None = None

    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        info = outbound.info()
        self.span = LastingSpan(
            self.telemetry, context_in(info.headers), info.run_id, info.first_execution_run_id
        )
        super().init(_Calls(outbound, self))

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        try:
            ended = await super().execute_workflow(input)
        except FailureError as failed:
            details = failed.details if isinstance(failed, ApplicationError) else ()
            self.end(details[0] if details else None, _kind_of(failed))
            raise
        except asyncio.CancelledError:
            self.end(None, None, {"deskhand.status": "stopped"})
            raise
        self.end(ended, ended.error.code.value if isinstance(ended, AgentEnd) and ended.error else None)
        return ended

    async def handle_signal(self, input: worker.HandleSignalInput) -> None:
        if input.signal == "granted" and self.asked_for_browser:
            (since, site), self.asked_for_browser = self.asked_for_browser, None
            if not workflow.unsafe.is_replaying():
                self.telemetry.metrics.queue_wait.record(
                    max(workflow.time() - since, 0), {"deskhand.site": site}
                )
        await super().handle_signal(input)

    def end(self, ended: object, error: str | None, more: Attributes | None = None) -> None:
        if workflow.unsafe.is_replaying():  # Also while the workflow is dropped from the worker's cache.
            return
        info = workflow.info()
        name, attributes = (
            info.workflow_type,
            {"deskhand.run_id": run_id_of(info.workflow_id), **(more or {})},
        )
        if isinstance(ended, Result):
            name = f"{name} {ended.playbook or ''}".strip()
            known = ended.model_dump(include={"status", "path", "playbook", "verified"}, exclude_none=True)
            attributes |= {f"deskhand.{field}": value for field, value in known.items()}
        elif name == "Agent":
            name = "invoke_agent deskhand"
            attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "deskhand"}
        attributes |= {"temporalWorkflowID": info.workflow_id, "temporalRunID": info.run_id}
        self.span.emit(name, info.workflow_start_time.timestamp(), attributes, error)


class _Calls(worker.WorkflowOutboundInterceptor):
    def __init__(self, next: worker.WorkflowOutboundInterceptor, inbound: _Workflows) -> None:
        super().__init__(next)
        self._inbound = inbound

    def _carrying(self, input: Any) -> Any:
        input.headers = with_context(input.headers, self._inbound.span.carrier)
        return input

    def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
        if input.activity == "lease" and not self._inbound.asked_for_browser:
            self._inbound.asked_for_browser = workflow.time(), input.args[0].site.name
        return super().start_activity(self._carrying(input))

    def start_local_activity(self, input: worker.StartLocalActivityInput) -> workflow.ActivityHandle[Any]:
        return super().start_local_activity(self._carrying(input))

    async def start_child_workflow(
        self, input: worker.StartChildWorkflowInput
    ) -> workflow.ChildWorkflowHandle[Any, Any]:
        return await super().start_child_workflow(self._carrying(input))

    def continue_as_new(self, input: worker.ContinueAsNewInput) -> NoReturn:
        self._inbound.end(None, None, {"deskhand.status": "running"})
        super().continue_as_new(self._carrying(input))


class _Activities(worker.ActivityInboundInterceptor):
    """Traces leases, steps and model calls. Store calls and polling get no span, to keep traces readable."""

    def __init__(self, next: worker.ActivityInboundInterceptor, telemetry: Telemetry) -> None:
        super().__init__(next)
        self._tracer, self._metrics = telemetry.tracer, telemetry.metrics

    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        call = input.args[0] if input.args else None
        token = context.attach(context_of(context_in(input.headers)))
        try:
            if isinstance(call, TurnCall):
                return await self._model_call(input, call)
            if isinstance(call, LeaseCall):
                return await self._lease(input, call)
            if isinstance(attempt := getattr(call, "attempt", None), Attempt):
                return await self._step(input, attempt)
            result = await super().execute_activity(input)
            if isinstance(call, Record) and activity.info().activity_type == "finish":
                self._metrics.run_ended(call, result)
            ended = result.result if isinstance(call, BeginCall) and call.request.scheduled_for else None
            if ended and ended.status == "failed" and not ended.actions:
                self._metrics.failed_start(ended)
            return result
        finally:
            context.detach(token)

    async def _lease(self, input: worker.ExecuteActivityInput, call: LeaseCall) -> Any:
        self._metrics.busy_slots.add(1)
        try:
            with self._span("hold a browser", {"deskhand.site": call.site.name}):
                return await super().execute_activity(input)
        finally:
            self._metrics.busy_slots.add(-1)

    async def _step(self, input: worker.ExecuteActivityInput, attempt: Attempt) -> Any:
        began = time.time()
        try:
            report = await super().execute_activity(input)
        except BaseException as failed:
            self._step_ended(attempt, began, _kind_of(failed))
            raise
        if isinstance(report, StepReport):
            # A worker may begin a step before its activity comes.
            began = min(began, time.time() - report.duration_ms / 1000)
            error = report.failure.code.value if report.failure else None
            self._step_ended(attempt, began, error, [answer.state for answer in report.answers])
        elif report is not None or not activity.info().is_local:  # Else the browser is on another worker.
            self._step_ended(attempt, began, None)
        return report

    def _step_ended(
        self, attempt: Attempt, began: float, error: str | None, writes: Sequence[str] = ()
    ) -> None:
        info, kind = activity.info(), "action" if "agent" in attempt.step else "step"
        verb = {"deskhand.verb": attempt.action.partition(" ")[0] or info.activity_type}
        about = verb | {"deskhand.step": attempt.step, "deskhand.action": attempt.action}
        about["deskhand.run_id"] = run_id_of(info.workflow_id)
        span = self._tracer.start_span(
            f"{kind} {verb['deskhand.verb']}", attributes=about, start_time=int(began * 1e9)
        )
        mark(span, error)
        for state in writes:
            span.add_event("write", {"deskhand.write.state": state})
        span.end()
        seconds = max(time.time() - began, 0)
        self._metrics.step_duration.record(seconds, verb | ({"error.type": error} if error else {}))

    async def _model_call(self, input: worker.ExecuteActivityInput, call: TurnCall) -> Turn:
        prefix, _, name = call.model.partition(":")
        provider = next((known for start, known in _PROVIDERS.items() if prefix.startswith(start)), prefix)
        model = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": name or prefix,
        }
        about: Attributes = {**model, "gen_ai.conversation.id": call.run_id, "deskhand.turn": call.number}
        timing = self._metrics.model_duration, model
        with self._span(f"chat {name or prefix}", about, timing, trace.SpanKind.CLIENT) as span:
            turn: Turn = await super().execute_activity(input)
            span.set_attribute("gen_ai.usage.input_tokens", turn.usage.prompt_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", turn.usage.completion_tokens)
            span.set_attribute("deskhand.cost", turn.usage.cost)
            if os.environ.get(_CAPTURE, "").lower() in ("true", "span_only"):
                inputs = [text for each in call.results for text in (each.text, each.content, each.page)]
                answer = [
                    turn.said,
                    *(each.wish.model_dump_json(exclude_defaults=True) for each in turn.calls),
                ]
                span.set_attribute("gen_ai.input.messages", _message("user", [call.job, *inputs]))
                span.set_attribute("gen_ai.output.messages", _message("assistant", answer))
            self._metrics.model_answered(turn.usage, model)
            return turn

    @contextmanager
    def _span(
        self,
        name: str,
        attributes: Attributes,
        timing: tuple[Any, Attributes] | None = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> Iterator[trace.Span]:
        attributes = {"deskhand.run_id": run_id_of(activity.info().workflow_id), **attributes}
        began, error = time.monotonic(), None
        with self._tracer.start_as_current_span(
            name, kind=kind, attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except BaseException as failed:
                mark(span, error := _kind_of(failed))
                raise
            finally:
                if timing:
                    timing[0].record(
                        time.monotonic() - began, {**timing[1], **({"error.type": error} if error else {})}
                    )


def _kind_of(failed: BaseException) -> str:
    return (isinstance(failed, ApplicationError) and failed.type) or type(failed).__name__


def _message(role: str, texts: list[str]) -> str:
    return json.dumps(
        [{"role": role, "parts": [{"type": "text", "content": text} for text in texts if text]}]
    )
