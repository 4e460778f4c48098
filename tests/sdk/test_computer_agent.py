"""Each parameter of ComputerAgent, by its effect."""

import json
import logging
import threading
import time

import pytest

from deskhand import BudgetExceededException, Computer, ComputerAgent, DeskhandError, ImageRetentionCallback
from tests.support.scripted_model import Refusal, action, call, computer, in_turn, plan
from tests.support.sights import FORM, NOTE, SAVE, size_of

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("service")]
PRICED = "openai-chat/gpt-4.1"
LOOK = computer({"type": "screenshot"})


@pytest.fixture
def agent(pages):
    def agent(model=PRICED, *functions, browser=None, **options):
        pages.routes.setdefault("/", FORM)
        browser = Computer(start_url=pages.url, **{"viewport": (400, 300)} | (browser or {}))
        return ComputerAgent(model, [browser, *functions], **{"screenshot_delay": 0} | options)

    return agent


async def chunks(run):
    return [chunk async for chunk in run]


def kinds(chunks):
    return [[item["type"] for item in chunk["output"]] for chunk in chunks]


async def test_turns_come_as_items_and_a_function_runs_here(agent, pages, model):
    def greeting(name: str, times: int = 1) -> str:
        """Words a greeting."""
        return f"Hi {name}" * times

    model.script = in_turn(call("greeting", name="Ada"), computer(NOTE, "Hi Ada", SAVE), "It is saved.")
    saver = agent(PRICED, greeting, instructions="Be brief.")
    first, second, last = turns = await chunks(saver.run("Save a greeting as the note"))

    assert (saver.result.status, pages.posts) == ("succeeded", [{"note": "Hi Ada"}])
    assert kinds(turns) == [
        ["function_call", "function_call_output"],
        ["computer_call"] * 3 + ["computer_call_output"] * 3,
        ["message"],
    ]
    assert first["output"][1]["output"] == "Hi Ada" and "Hi Ada" in model.requests[1].news
    assert "Words a greeting." in model.requests[0].raw and "Be brief." in model.requests[0].text
    click, shown = second["output"][0], second["output"][3]
    assert click["action"] == {"type": "click", "button": "left", "x": 100, "y": 50}
    assert click["call_id"] == shown["call_id"] and size_of(shown["output"]["image_url"]) == (400, 300)
    assert last["output"][0]["content"] == [{"type": "output_text", "text": "It is saved."}]
    assert sum(turn["usage"]["total_tokens"] for turn in turns) == saver.result.usage.total_tokens
    assert last["usage"].keys() == {"prompt_tokens", "completion_tokens", "total_tokens", "response_cost"}

    earlier = [
        {"role": "user", "content": "Save a greeting"},
        *(item for turn in turns for item in turn["output"]),
    ]
    await chunks(saver.run([*earlier, {"role": "user", "content": "What did you type?"}]))
    assert "It is saved." in model.requests[-1].text and "Job: What did you type?" in model.requests[-1].news


async def test_stream_gives_an_item_before_the_next_happens_and_leaving_stops_the_run(agent, pages, model):
    streamed = threading.Event()

    def hold() -> bool:
        return streamed.wait(60)

    model.script = in_turn([LOOK, call("hold"), computer(SAVE)])
    seen = []
    async with agent(PRICED, hold) as streaming:
        async for chunk in streaming.run("Save the note", stream=True):
            if len(seen := [*seen, chunk]) == 2:
                break
    streamed.set()
    assert kinds(seen) == [["computer_call", "function_call", "computer_call"], ["computer_call_output"]]
    assert (streaming.result.status, pages.posts) == ("stopped", [])


@pytest.mark.recorded
async def test_callbacks_hear_all_and_change_what_is_sent_and_done(agent, pages, model, tmp_path, caplog):
    heard = []

    class Meddler:
        def __getattr__(self, name):
            return lambda *_: heard.append(name)

        async def on_llm_start(self, messages):
            return [*messages, {"role": "user", "content": "A word from the callback."}]

        def on_llm_end(self, output):
            return json.loads(json.dumps(output).replace("draft", "final"))

        async def on_computer_call_start(self, item):
            if item["action"]["type"] == "move":
                return False
            return item | {"action": action(SAVE)} if item["action"].get("x") == 1 else None

    model.script = in_turn(
        computer(NOTE, "draft"), computer({"type": "move", "x": 5, "y": 5}), computer((1, 1)), "Saved."
    )
    options = {"only_n_most_recent_images": 2, "trajectory_dir": tmp_path / "kept", "verbosity": logging.INFO}
    await chunks(agent(callbacks=[Meddler()], temperature=0.25, **options).run("Save the note"))

    assert pages.posts == [{"note": "final"}] and "refused it" in model.requests[2].news
    assert "A word from the callback." in model.plans[0].text
    assert (
        model.requests[-1].text.count("A word from the callback.") == 1
        and "draft" not in model.requests[-1].raw
    )
    assert [len(r.images) for r in model.requests] == [1, 2, 2, 2] and model.requests[0].body[
        "temperature"
    ] == 0.25
    hooks = [
        "run_start",
        "run_continue",
        "api_start",
        "api_end",
        "usage",
        "responses",
        "screenshot",
        "computer_call_end",
    ]
    assert heard[:8] == [f"on_{name}" for name in hooks]
    assert heard[-2:] == ["on_text", "on_run_end"]
    (kept,) = (tmp_path / "kept").iterdir()
    assert json.loads((kept / "metadata.json").read_text())["result"]["status"] == "succeeded"
    _, output = json.loads((kept / "turn_003/call_01.json").read_text())
    assert (kept / output["output"]["image_url"]).read_bytes().startswith(b"\x89PNG")
    assert "A word from the callback." in (kept / "turn_004/request.json").read_text()
    assert "Model: Saved." in caplog.text and "Doing {" not in caplog.text


async def test_custom_loop_stands_for_the_model_and_the_screenshot_waits(agent, pages):
    times = []

    async def loop(messages, tools, max_retries, stream, flavour):
        if tools[0]["name"] == "plan":
            return [{"type": "function_call", "name": "plan", "arguments": plan()["arguments"]}]
        times.append(time.monotonic())
        assert (flavour, tools[0]["name"], max_retries, stream) == ("mint", "computer", 3, False)
        if len(times) == 3:
            return "No."
        click = {"type": "computer_call", "action": action(SAVE if len(times) == 1 else (5, 5))}
        return {"output": [click], "usage": {"prompt_tokens": 5, "response_cost": 0.5}}

    looping = agent(None, custom_loop=loop, flavour="mint", browser={"scope": "read"}, screenshot_delay=2)
    first, *_ = await chunks(looping.run("Save the note"))
    assert "allows no write" in first["output"][1]["text"] and pages.posts == []
    assert (first["usage"]["total_tokens"], looping.result.usage.cost) == (5, 1)
    assert looping.result.error.code == "not_proven" and times[2] - times[1] >= 2


async def test_budget_raises_or_only_stops_and_needs_a_price(agent, model):
    model.script = in_turn(LOOK)
    with pytest.raises(BudgetExceededException, match="of the budget"):
        await chunks(agent(max_trajectory_budget=1e-6).run("What shows?"))
    quiet = agent(max_trajectory_budget={"max_budget": 1e-6, "raise_error": False})
    assert len(await chunks(quiet.run("What shows?"))) == 1 and quiet.result.status == "stopped"
    with pytest.raises(DeskhandError, match="budget cannot be kept"):
        await chunks(agent(model.name, max_trajectory_budget=5).run("What shows?"))
    assert len(model.requests) == 3


@pytest.mark.parametrize(("retries", "caching"), [(0, False), (1, True)])
async def test_retries_prompt_caching_and_the_callers_key_reach_the_provider(agent, model, retries, caching):
    model.plan = Refusal(503, headers={"Retry-After": "0.01"})
    options = {"max_retries": retries, "use_prompt_caching": caching, "api_base": model.url, "api_key": "own"}
    with pytest.raises(DeskhandError, match="kept failing"):
        await chunks(agent("anthropic/claude-sonnet-5-5", **options).run("What shows?"))
    assert (len(model.plans), "cache_control" in model.plans[0].raw) == (retries + 1, caching)


async def test_retention_keeps_the_calls_and_the_latest_images():
    def output(number):
        return {"type": "computer_call_output", "output": {"type": "input_image", "image_url": str(number)}}

    kept = await ImageRetentionCallback(1).on_llm_start([output(1), output(2)])
    assert [item["output"].get("image_url") for item in kept] == [None, "2"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"only_n_most_recent_images": 0}, "1 or more"),
        ({"max_trajectory_budget": {"budget": 1}}, "max_trajectory_budget is"),
        ({"max_retries": -1}, "max_retries"),
        ({"verbosity": "loud"}, "level of logging"),
        ({"custom_loop": 3}, "must be a function"),
        ({"browser": {"viewport": "wide"}}, "viewport"),
        ({"temprature": 1}, 'Did you mean "temperature"'),
    ],
)
async def test_bad_input_names_its_parameter(agent, model, given, words):
    with pytest.raises(DeskhandError, match=words):
        await chunks(agent(**given).run("What shows?"))


async def test_omni_clicks_by_number_and_a_follow_up_begins_where_the_last_run_ended(agent, pages, model):
    pages.routes |= {"/": "<input hidden><button>Stay</button> <a href=/next>On</a>", "/next": "<p>Here"}
    model.script = in_turn(computer({"type": "click", "element": 2}), "I went on.")
    reader = agent(f"omni+{PRICED}")
    await chunks(reader.run("What is on the next page?"))
    await chunks(reader.run("What else is there?"))
    assert f"The page is {pages.url}/next" in model.requests[2].news
