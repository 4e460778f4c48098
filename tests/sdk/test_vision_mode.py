"""`vision` mode through the workflow's input, and against each provider's own computer tool."""

import json
import os

import pytest
from temporalio.testing import ActivityEnvironment

from deskhand.activities.agent.messages import TurnCall
from deskhand.activities.agent.model_turns import ModelTurns
from deskhand.agent.calls import Capabilities, ToolResult
from deskhand.core.settings import Settings
from deskhand.storage.store import Store
from tests.support.scripted_model import ScriptedModel, anthropic_stream, call, computer, done, in_turn, plan
from tests.support.sights import FORM, NOTE, SAVE, at, png

pytestmark = pytest.mark.integration

CANVAS = """<body style=margin:0><canvas id=c width=400 height=300></canvas><script>
    let from
    c.onmousedown = e => from = [e.offsetX, e.offsetY]
    c.onmouseup = e => confirm('Move it?') && fetch('/move',
        {method: 'POST', body: new URLSearchParams({from, to: [e.offsetX, e.offsetY]})})
    </script>"""


@pytest.mark.recorded
async def test_canvas_is_worked_by_coordinates_through_its_dialog(run, pages, model):
    drag = {"type": "drag", "path": [{"x": 20, "y": 30}, {"x": 300, "y": 200}]}
    enter = {"type": "keypress", "keys": ["ENTER"]}
    result = await run(
        "vision",
        CANVAS,
        "Move the dot",
        "Let me see.",
        computer({"type": "fly"}, drag),
        computer(drag),
        computer(enter),
        done(),
    )
    assert (result.status, pages.posts) == ("succeeded", [{"from": "20,30", "to": "300,200"}]), result.summary
    assert "not a valid action" in model.requests[2].news and "were not done" in model.requests[2].news
    assert "Move it?" in model.requests[3].news and "A write was sent" in model.requests[4].news
    assert [len(request.images) for request in model.requests] == [1, 1, 2, 3, 4]
    assert "1280x800" in model.requests[0].text and "canvas" not in model.requests[0].text


async def test_secret_is_typed_to_sign_in_and_a_read_scope_blocks_the_write(run, pages, model):
    login = f"""<form method=post action=/login><input type=password name=password {at(NOTE)}>
        <button {at(SAVE)}>Log in</button></form>"""
    pages.routes["/login"] = FORM
    result = await run(
        "vision",
        login,
        "What is the note?",
        [computer(NOTE, "${secret.password}"), call("sign_in", x=SAVE[0], y=SAVE[1]), computer(SAVE)],
        computer(SAVE),
        done("Empty."),
        credentials={"password": "tr0ub4dor & three"},
    )
    assert (result.status, pages.posts) == ("succeeded", [{"password": "tr0ub4dor & three"}]), result.summary
    assert "were not done" in model.requests[1].news and "allows no write" in model.requests[2].news
    assert not any(
        "tr0ub4dor" in text for text in (result.model_dump_json(), *(r.raw for r in model.requests))
    )


async def test_handoff_points_at_a_value_and_clicks_and_the_playbook_checks(rig, tmp_path, pages, model):
    (tmp_path / "site.yaml").write_text(f"url: {pages.url}")
    (tmp_path / "note.yaml").write_text(
        "timeout: 0.3s\nsteps: [{open: /}, {read: Sum, as: total}, {click: Store, expect: Saved}]\n"
        "may_write: [POST /save]"
    )
    pages.routes |= {"/": f"{FORM}<span {at((400, 200))}>41.50</span>", "/save": "Saved"}
    model.script = in_turn([call("read", x=400, y=200, name="total"), computer(SAVE)], done(total="1"))
    result = await rig.run(
        tmp_path, pages.url, playbook="note", model=model.name, mode="vision", credentials={}
    )
    assert (result.status, result.path, result.data) == ("succeeded", "handoff", {"total": "41.50"}), (
        result.summary
    )
    assert len(pages.posts) == 1


async def test_a_long_run_adds_little_to_its_history_with_each_turn(rig, run, model):
    """At this rate 100 turns are far from Temporal's limits. VISION_TURNS=100 runs them all."""
    turns = int(os.environ.get("VISION_TURNS", 10))
    noisy = """<body style=margin:0><canvas id=c width=320 height=240></canvas><script>c.onclick = () => {
        const image = new ImageData(120, 120)
        crypto.getRandomValues(image.data)
        c.getContext('2d').putImageData(image, 0, 0)}</script>"""
    stroke = {"type": "drag", "path": [{"x": 1, "y": 9}, {"x": 9, "y": 9}]}
    clicks = [computer((1, 9), stroke), *(computer((turn, 9)) for turn in range(2, turns))]
    options = {"screenshot_delay": 0, "viewport": (320, 240)}
    model.plan = plan(changes=False, in_page=True)
    result = await run(
        "vision", noisy, "Paint the canvas", *clicks, done(), max_steps=turns, mode_options=options
    )

    assert (result.status, result.usage.model_calls) == ("succeeded", turns + 1), result.summary
    started = (e.child_workflow_execution_started_event_attributes for e in await rig.events(result.run_id))
    (child,) = filter(None, (each.workflow_execution.workflow_id for each in started))
    sizes = [event.ByteSize() for event in await rig.events(child)]
    print(f"{len(sizes)} events, {sum(sizes)} bytes, the largest {max(sizes)}")
    assert len(sizes) / turns < 50 and sum(sizes) / turns < 50_000
    assert max(sizes) < len(model.requests[-1].images[-1])
    assert max(len(request.images) for request in model.requests) <= 10
    assert not (result.verified or result.writes) and " on canvas" in result.actions[2].action


class Anthropic(ScriptedModel):
    name, variables = "anthropic/claude-sonnet-5-5", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
    offers, answers = '"computer_toolset_20260801"', '"toolset_name":"computer"'

    def reply(self, request, answer):
        arguments = '{"coordinate": [160, 120]}'
        return anthropic_stream(request, arguments, name="double_click", toolset_name="computer")


class OpenAI(ScriptedModel):
    name, variables = "openai/gpt-5.5", ("OPENAI_BASE_URL", "OPENAI_API_KEY")
    offers, answers = '{"type":"computer"}', '"computer_call_output"'

    def reply(self, request, answer):
        actions = [{"type": "double_click", "x": 160, "y": 120}]
        output = {
            "type": "computer_call",
            "id": "cu_1",
            "call_id": "c1",
            "status": "completed",
            "actions": actions,
        }
        head = {"id": "r", "object": "response", "created_at": 1, "status": "completed", "model": "gpt-5.5"}
        return head | {
            "output": [output],
            "usage": {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10},
        }


@pytest.mark.parametrize("provider", [Anthropic, OpenAI])
async def test_provider_gets_its_own_computer_tool_and_its_result(provider, tmp_path, monkeypatch):
    settings = Settings(home=tmp_path, store=None)
    store = Store(settings)
    await store.add_file("run", "page.png", png(320, 240))

    async def turn(number, history, told):
        asked = {
            "run_id": "run",
            "job": "Look",
            "may": Capabilities(write=True),
            "mode": "vision",
            "model": model.name,
        }
        call = TurnCall(number=number, history=history, results=(told,), **asked)
        return await ActivityEnvironment().run(ModelTurns(settings, store).model_turn, call)

    with provider(lambda _: None) as model:
        monkeypatch.setenv(provider.variables[0], model.url)
        monkeypatch.setenv(provider.variables[1], "scripted")
        first = await turn(1, "", ToolResult(image="page.png"))
        (double,) = first.calls
        await turn(
            2, first.history, ToolResult(call_id=double.id, text="A write was sent.", image="page.png")
        )

    assert double.wish.action.items() >= {"type": "double_click", "x": 160, "y": 120}.items()
    offered, answered = (json.dumps(request.body, separators=(",", ":")) for request in model.requests)
    assert provider.offers in offered and provider.answers in answered and "A write was sent." in answered
    assert answered.count("iVBORw0KGgo") == 2


async def test_an_action_marked_as_unsupported_is_refused_and_the_model_is_told_why(run, pages, model):
    over_save = {"type": "move", "x": SAVE[0], "y": SAVE[1]}
    result = await run(
        "vision",
        FORM,
        "Save the note",
        computer(over_save, {"type": "click", "unsupported_fields": ["pressure"]}, SAVE),
        computer({"type": "click", "unsupported_fields": []}),
        call("give_up", reason="It cannot be clicked."),
    )
    assert (result.status, pages.posts) == ("failed", [])
    assert "not supported (['pressure'])" in model.requests[1].news
    assert "not supported" in model.requests[2].news
