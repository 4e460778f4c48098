"""Options of the classes and of their callbacks, each by its effect."""

import base64
import json
import logging

import pytest

from deskhand import (
    BudgetManagerCallback,
    CodeAgent,
    Computer,
    ComputerAgent,
    DeskhandError,
    LoggingCallback,
    TrajectorySaverCallback,
)
from tests.support.scripted_model import cell, in_turn
from tests.support.sights import FORM, png, size_of


@pytest.mark.parametrize("saved", [True, False])
async def test_trajectory_holds_screenshots_only_if_asked(tmp_path, saved):
    saver = TrajectorySaverCallback(tmp_path, save_screenshots=saved)
    await saver.on_run_start({"run_id": "run"}, [])
    await saver.on_llm_start([{"image_url": f"data:image/png;base64,{base64.b64encode(png(2, 2)).decode()}"}])

    (sent,) = json.loads((tmp_path / "run/turn_001/request.json").read_text())
    assert [path.read_bytes() for path in tmp_path.rglob("*.png")] == [png(2, 2)] * saved
    assert (sent["image_url"] is not None) == saved


@pytest.mark.parametrize("reset", [True, False])
async def test_budget_starts_anew_with_each_run_unless_told_not_to(reset):
    budget = BudgetManagerCallback(1, raise_error=False, reset_after_each_run=reset)
    await budget.on_usage({"response_cost": 1})
    await budget.on_run_start({}, [])
    assert await budget.on_run_continue({}, [], []) == reset


@pytest.mark.parametrize(("verbosity", "told"), [("debug", True), (logging.INFO, False)])
async def test_verbosity_decides_what_is_logged(caplog, verbosity, told):
    (logger,) = ComputerAgent(verbosity=verbosity).callbacks
    await logger.on_usage({"total_tokens": 7, "response_cost": 0})
    assert ("Used 7 tokens" in caplog.text) == told


async def test_logging_goes_to_the_callers_logger(caplog):
    caplog.set_level(logging.INFO, "mine")
    await LoggingCallback(logging.getLogger("mine")).on_text({"content": "Hello\nyou"})
    assert caplog.record_tuples == [("mine", logging.INFO, "Model: Hello you")]


@pytest.mark.integration
async def test_a_class_is_a_custom_loop_and_max_steps_ends_it(service, pages):
    class Looker:
        async def predict_step(self, messages, **_):
            return [{"type": "computer_call", "action": {"type": "screenshot"}}]

    pages.routes["/"] = "Hi"
    browser = Computer(start_url=pages.url, viewport={"width": 320, "height": 240})
    agent = ComputerAgent(tools=[browser], custom_loop=Looker, max_steps=1)
    run = agent.run("What shows?")
    assert size_of((await anext(run))["output"][1]["output"]["image_url"]) == (320, 240)
    with pytest.raises(DeskhandError, match="did not finish in 1 steps"):
        await anext(run)


@pytest.mark.integration
async def test_the_scope_of_a_code_agent_goes_before_its_browsers_and_the_tasks(service, pages, model):
    pages.routes["/"], model.script = FORM, in_turn(cell('await click("Save")'))
    browser = Computer(start_url=pages.url, scope="interact")
    session = await CodeAgent("Save the note", model.name, browser, scope="read", use_vision=False).run(1)
    assert "allows no write" in session.cells[0].error and pages.posts == []
