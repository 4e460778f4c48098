"""A model turn against each provider's wire format, on loopback."""

import json
import socket
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from deskhand.activities.agent.messages import TurnCall
from deskhand.activities.agent.model_turns import ModelTurns
from deskhand.agent.calls import Capabilities, ToolResult
from deskhand.core.settings import Settings
from deskhand.storage.store import Store
from tests.support.scripted_model import Refusal, ScriptedModel, anthropic_stream, call, in_turn

FIRST = (ToolResult(page="first map", whole=True),)


class Anthropic(ScriptedModel):
    name = "anthropic:claude-sonnet-5-5"
    variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")

    def reply(self, request, answer):
        return anthropic_stream(request, answer["arguments"], name=answer["name"])


class Google(ScriptedModel):
    name = "google:gemini-3.5-flash-lite"
    variables = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY")

    def reply(self, request, answer):
        part = {"functionCall": {"name": answer["name"], "args": json.loads(answer["arguments"])}}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
            "modelVersion": "gemini-3.5-flash-lite",
        }


class Responses(ScriptedModel):
    name = "openai:gpt-4.1"
    variables = ("OPENAI_BASE_URL", "OPENAI_API_KEY")

    def reply(self, request, answer):
        output = {"type": "function_call", "id": "fc_1", "call_id": "c1", "status": "completed", **answer}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        head = {"id": "r", "object": "response", "created_at": 1, "status": "completed", "model": "gpt-4.1"}
        return head | {"output": [output], "usage": usage}


@pytest.fixture
def store(tmp_path):
    return Store(Settings(home=tmp_path, store=None))


@pytest.fixture
def turn(store):
    async def turn(model, number=1, history="", told=FIRST, attempt=1):
        worker = ActivityEnvironment()
        worker.info = replace(worker.info, attempt=attempt)
        fields = {
            "run_id": "run",
            "job": "Job: test",
            "may": Capabilities(write=True),
            "history": history,
            "results": told,
        }
        return await worker.run(
            ModelTurns(None, store).model_turn, TurnCall(number=number, model=model, **fields)
        )

    return turn


@pytest.mark.parametrize(
    ("provider", "result", "image"),
    [
        (Anthropic, "tool_result", '"image"'),
        (Google, "functionResponse", "inlineData"),
        (Responses, "function_call_output", "input_image"),
    ],
)
async def test_provider_gets_tools_results_and_images_in_its_own_format(
    turn, store, monkeypatch, provider, result, image
):
    await store.add_file("run", "shot.png", b"picture")
    with provider(in_turn(call("click", ref="a1"), call("look"), Refusal(401))) as fake:
        monkeypatch.setenv(provider.variables[0], fake.url)
        monkeypatch.setenv(provider.variables[1], "key")
        first = await turn(fake.name)
        told = ToolResult(
            call_id=first.calls[0].id, text="clicked", page="second map", whole=True, image="shot.png"
        )
        await turn(fake.name, 2, first.history, (told,))
        with pytest.raises(ApplicationError, match="refused the key") as refused:
            await turn(fake.name, 3)

    assert first.calls[0].wish.action.target[0].ref == "a1"
    assert (first.usage.prompt_tokens, first.usage.completion_tokens) == (100, 10) and first.usage.cost > 0
    sent = fake.requests[1].raw
    assert all(
        word in sent for word in (result, image, "execute_sequence", "clicked", "second map", "unattended")
    )
    assert refused.value.non_retryable and len(fake.requests) == 3
    if provider is Anthropic:
        job, *_ = fake.requests[1].body["messages"][0]["content"]
        assert "cache_control" in job and "cache_control" in fake.requests[1].body["system"][-1]


async def test_finished_turn_is_not_paid_for_again(turn, model):
    model.script = in_turn(call("look"))
    assert await turn(model.name) == await turn(model.name, attempt=2)
    assert len(model.requests) == 1


async def test_retry_waits_as_long_as_the_provider_asks_and_is_bounded(turn, model):
    model.script = in_turn(Refusal(429, headers={"Retry-After": "7"}))
    with pytest.raises(ApplicationError) as first:
        await turn(model.name)
    with pytest.raises(ApplicationError) as fifth:
        await turn(model.name, attempt=5)
    assert (first.value.non_retryable, first.value.next_retry_delay) == (False, timedelta(seconds=7))
    assert fifth.value.non_retryable and len(model.requests) == 2


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nobody:x", "Unknown model"),
        ("anthropic:x", "ANTHROPIC_API_KEY"),
        ("openai-chat:x", "cannot be reached"),
    ],
)
async def test_model_that_cannot_be_used_is_a_final_error(turn, monkeypatch, name, words):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with socket.socket() as deaf, pytest.raises(ApplicationError, match=words) as failed:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        await turn(name, attempt=2)
    assert (failed.value.type, failed.value.non_retryable) == ("model_error", True)


async def test_cost_limit_on_a_model_with_no_known_price_is_refused_before_any_request(store, model):
    fields = {
        "run_id": "run",
        "number": 1,
        "job": "",
        "may": Capabilities(write=True),
        "history": "",
        "results": FIRST,
    }
    with pytest.raises(ApplicationError, match="price is not known") as refused:
        await ActivityEnvironment().run(
            ModelTurns(None, store).model_turn, TurnCall(model=model.name, priced=True, **fields)
        )
    assert refused.value.non_retryable and model.requests == []


async def test_setting_that_the_model_cannot_take_is_not_retried(store, model):
    fields = {
        "run_id": "run",
        "number": 1,
        "job": "",
        "may": Capabilities(write=True),
        "history": "",
        "results": FIRST,
    }
    asked = TurnCall(model="openai-chat:gpt-6.1-sol", thinking="low", **fields)
    with pytest.raises(ApplicationError, match="cannot be used this way") as refused:
        await ActivityEnvironment().run(ModelTurns(None, store).model_turn, asked)
    assert refused.value.non_retryable
