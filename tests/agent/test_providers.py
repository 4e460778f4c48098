"""What a provider is sent over a long run, and what is made of its refusals, names and pairs."""

import json
import struct
from itertools import accumulate

import pytest
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.test import TestModel
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from deskhand.activities.agent.messages import TurnCall
from deskhand.activities.agent.model_turns import ModelTurns
from deskhand.agent import provider
from deskhand.agent.calls import Capabilities, Mistake, ToolResult
from deskhand.agent.grounding import point_in
from deskhand.core.agent_modes import ModeOptions
from deskhand.core.base_model import digest
from deskhand.core.model_names import planner_of
from deskhand.core.settings import Settings
from deskhand.storage.store import Store
from tests.support.scripted_model import ScriptedModel, call, cell, computer, in_turn

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8) + struct.pack(">II", 1280, 800)
IMAGE_CHARACTERS = 5_500
"""A screenshot costs about 1,370 tokens, which is as much as this many characters."""


class Claude(ScriptedModel):
    """Signs its thinking with the messages before it."""

    def reply(self, request, answer):
        signature = digest([block for block, _ in blocks_of(request.body)])
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": signature}
        said = {"type": "text", "text": answer}
        if not isinstance(answer, str):
            given = json.loads(answer["arguments"])
            said = {"type": "tool_use", "id": f"t{request.turn}", "name": answer["name"], "input": given}
        usage = {"input_tokens": 100, "output_tokens": 1}
        head = {"id": "m", "role": "assistant", "model": request.body["model"], "content": [], "usage": usage}
        events = [("message_start", {"message": head})]
        for at, block in enumerate([thinking, said] if "5-5" in request.body["model"] else [said]):
            events += [
                ("content_block_start", {"index": at, "content_block": block}),
                ("content_block_stop", {"index": at}),
            ]
        events += [
            ("message_delta", {"delta": {"stop_reason": "end_turn"}, "usage": usage}),
            ("message_stop", {}),
        ]
        return "".join(f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n" for k, v in events)


def blocks_of(body):
    """Each block of the prompt, and whether it is a cache point."""
    system = body["system"] if isinstance(body["system"], list) else [{"text": body["system"]}]
    blocks = [*body.get("tools", ()), *system, *(b for each in body["messages"] for b in each["content"])]
    plain = [
        ({k: v for k, v in each.items() if k != "cache_control"}, "cache_control" in each) for each in blocks
    ]
    return [*plain[:-1], (plain[-1][0], plain[-1][1] or "cache_control" in body)]


def cached_share(requests):
    """The share of all prompts that repeats an earlier request's start, up to one of its cache points."""
    written, repeated, total = set(), 0, 0
    for request in requests:
        blocks, points = zip(*blocks_of(request.body), strict=True)
        texts = [json.dumps(block) for block in blocks]
        sizes = [*accumulate(len(text) + IMAGE_CHARACTERS * text.count('"base64"') for text in texts)]
        starts = [*accumulate(texts, digest, initial="")][1:]
        repeated += max(
            (size for size, start in zip(sizes, starts, strict=True) if start in written), default=0
        )
        total += sizes[-1]
        written |= {start for start, point in zip(starts, points, strict=True) if point}
    return repeated / total


@pytest.fixture
def talk(tmp_path):
    """Takes turns. Each action leads to a new page, with a map of 4,000 characters or a new screenshot."""
    store = Store(Settings(home=tmp_path, store=None))

    async def talk(name, mode="dom", turns=1, marks=(), **options):
        history, calls, worker = "", [], ModelTurns(None, store)
        for number in range(1, turns + 1):
            await store.add_file("run", f"{number}.png", PNG + bytes([number]))
            view = {"page": f"{number:04}" * 1000, "whole": True}
            view = {"image": f"{number}.png", "marks": marks} if mode == "vision" else view
            results = (ToolResult(call_id=calls[0].id if calls else None, text="ok", **view),)
            fields = {
                "run_id": "run",
                "job": "Job: test",
                "may": Capabilities(write=True),
                "history": history,
            }
            asked = TurnCall(
                number=number,
                model=name,
                mode=mode,
                results=results,
                options=ModeOptions(**options),
                **fields,
            )
            turn = await ActivityEnvironment().run(worker.ask, asked)
            history, calls = turn.history, turn.calls
        return turn

    return talk


@pytest.fixture
def claude(monkeypatch):
    with Claude() as fake:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
        yield fake


@pytest.mark.parametrize(
    ("mode", "name"),
    [("dom", "claude-sonnet-5-5"), ("code", "claude-haiku-4-5"), ("vision", "claude-sonnet-5-5")],
)
async def test_long_run_mostly_repeats_a_cached_start_and_sends_only_valid_thinking(talk, claude, name, mode):
    claude.script = {"dom": call("click", ref="a1"), "code": cell("x = 1"), "vision": computer((5, 5))}[mode]
    await talk(name, mode, turns=20)
    print(f"{mode}, {name}: {cached_share(claude.requests):.0%} of the prompt is cached")
    assert cached_share(claude.requests) >= 0.7
    for request in claude.requests:
        blocks = [block for block, _ in blocks_of(request.body)]
        assert all(
            each["signature"] == digest(blocks[:at]) for at, each in enumerate(blocks) if "signature" in each
        )
    assert ("signature" in claude.requests[15].raw) == ("5-5" in name)


async def test_no_cache_point_is_sent_with_caching_off(talk, claude):
    claude.script = call("click", ref="a1")
    await talk("claude-haiku-4-5", turns=3, prompt_caching=False)
    assert not any("cache_control" in request.raw for request in claude.requests)


@pytest.mark.parametrize(("reason", "words"), [("length", "cut off"), ("content_filter", "declined")])
async def test_refusal_or_cut_off_answer_is_named_and_not_carried_out(
    talk, model, monkeypatch, reason, words
):
    reply, model.script = model.reply, call("click", ref="a1")
    monkeypatch.setattr(
        model, "reply", lambda *a: json.loads(json.dumps(reply(*a)).replace('"stop"', f'"{reason}"'))
    )
    with pytest.raises(ApplicationError, match=words) as failed:
        await talk(model.name)
    assert failed.value.non_retryable


def test_names_and_points_are_read_in_their_usual_forms():
    names = ["gpt-5.5", "computer-use-preview", "omni+claude-x", "a/b+gemini/c", "ollama:gpt-oss", "other"]
    assert [*map(planner_of, names)] == [
        "openai:gpt-5.5", "openai:computer-use-preview", "anthropic:claude-x", "google:c",
        "ollama:gpt-oss", "other",
    ]  # fmt: skip
    answers = ["(10, 20)", '{"x1": 0, "y1": 0, "x2": 20, "y2": 40}', "none", "(10, 900)", "1, 2, 3"]
    assert [point_in(each, (1280, 800)) for each in answers] == [(10, 20), (10, 20), None, None, None]


async def test_planner_says_what_to_click_and_the_grounder_says_where(talk, model):
    clicks = computer(
        {"type": "click", "element": "the Save button"}, {"type": "click", "element": "a ghost"}
    )
    model.script = lambda r: (
        clicks if r.body["model"] == "scripted" else "none" if "ghost" in r.text else "(30, 40)"
    )
    turn = await talk(f"openai-chat:eyes+{model.name}", "vision")
    aimed, missed = (each.wish for each in turn.calls)
    assert (aimed.action["x"], aimed.action["y"], turn.usage.model_calls) == (30, 40, 3)
    assert isinstance(missed, Mistake) and "a ghost" in missed.why
    assert '"x"' not in model.requests[0].raw and all(request.images for request in model.requests)

    model.script = in_turn(
        computer({"type": "drag", "element": 2, "to": "1"}, {"type": "click", "element": 3})
    )
    turn = await talk(f"omni+{model.name}", "vision", marks=((1, 2), (3, 4)))
    assert turn.calls[0].wish.action["path"] == [{"x": 3, "y": 4}, {"x": 1, "y": 2}]
    assert isinstance(turn.calls[1].wish, Mistake)


def test_a_fallback_model_has_an_empty_profile():
    model = TestModel(profile={"anthropic_binds_thinking_blocks": True})
    assert provider.profile_of(model)["anthropic_binds_thinking_blocks"]
    assert provider.profile_of(FallbackModel(model, model)) == {}
