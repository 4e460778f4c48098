"""Each parameter of CodeAgent, by its effect."""

import asyncio
import os
import threading

import nbformat
import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from deskhand import CellType, CodeAgent, Computer, DeskhandError, ExecutionStatus
from deskhand.playbooks.site import Site
from deskhand.sdk.agents.secrets import secrets_for
from tests.support.rig import until
from tests.support.scripted_model import call, cell, in_turn
from tests.support.sights import FORM, size_of

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("service")]
PRICED = "openai-chat/gpt-4.1"


def saying(*answers, asked=None):
    """A model object, which only this process can call."""
    asked = [] if asked is None else asked

    def answer(messages, info):
        if info.function_tools:  # It calls no tools, so its plan is text.
            return ModelResponse([TextPart('{"changes": false, "records": [], "values": []}')])
        asked.append(str(messages))
        return ModelResponse([TextPart(answers[min(len(asked), len(answers)) - 1])])

    return FunctionModel(answer)


@pytest.mark.recorded
async def test_own_models_functions_and_files_serve_a_session_that_exports(pages, tmp_path):
    pages.routes["/"] = "<title>Rates</title><p>The fee is nine."
    (folder := tmp_path / "work").mkdir()
    (folder / "there.txt").write_text("old")
    (folder / ".env").write_text("hidden")
    (given := tmp_path / "given.csv").write_text("7")
    loop, called, turns, extractions = asyncio.get_running_loop(), [], [], []

    async def convert(amount: int, to: str = "EUR") -> dict:
        """Converts an amount."""
        called.append((os.getpid(), asyncio.get_running_loop() is loop, agent.session.cells[-1].status))
        return {to: amount * 2}

    def broken():
        raise KeyError("no rate")

    llm = saying(
        "I will *look*.\n```js title\ndocument.title\n```\n"
        + cell("fee = await extract('The fee?')\nprint(fee)\nawait broken()"),
        cell(f"""
            import os
            from pathlib import Path
            await wait(0.2)
            rate = await convert(open({str(given)!r}).read())
            Path("sub").mkdir()
            open("sub/new file.txt", "w").write(open("there.txt").read() + fee)
            await done([rate, await evaluate(title), sorted(os.listdir("."))])"""),
        asked=turns,
    )
    async with CodeAgent(
        "What is the fee?",
        llm,
        Computer(start_url=pages.url),
        tools=[convert, broken],
        page_extraction_llm=saying("nine", asked=extractions),
        file_system=folder,
        available_file_paths=[given],
    ) as agent:
        session = await agent.run()

    assert session.result.data == {"result": [{"EUR": 14}, "Rates", ["sub", "there.txt"]]}, session.cells
    assert called == [(os.getpid(), True, ExecutionStatus.RUNNING)] and "Converts an amount." in turns[0]
    assert "The fee is nine." in extractions[0] and (len(turns), len(extractions)) == (2, 1)
    assert (folder / "sub/new file.txt").read_text() == "oldnine"
    prose, first, second = session.cells
    assert (prose.cell_type, prose.source) == (CellType.MARKDOWN, "I will *look*.")
    assert (first.status, first.output, first.execution_count) == (ExecutionStatus.ERROR, "nine", 1)
    assert "broken raised KeyError" in first.error and "The fee is nine." in first.browser_state
    assert (second.status, second.cell_type, session.execution_count) == ("SUCCESS", "CODE", 2)
    assert [len(step.cells) for step in session.history] == [2, 1] and session.usage.total_tokens > 0
    session.to_ipynb(tmp_path / "run.ipynb")
    nbformat.validate(notebook := nbformat.read(tmp_path / "run.ipynb", 4))
    assert [output.output_type for output in notebook.cells[1].outputs] == ["stream", "error"]


async def test_validator_sends_done_back_and_cost_vision_and_viewport_show(pages, model):
    pages.routes["/"] = "Two pages"
    no = call("verdict", allow=False, reason="Page 2 is missing")
    first, both = cell("await done('one')"), cell("await done('both')")
    model.script = in_turn(first, no, first, "No: it is still missing.", both, "Yes, that is all.")
    browser = Computer(start_url=pages.url, viewport="640x480")
    session = await CodeAgent(
        "List them", PRICED, browser, max_steps=1, max_validations=3, calculate_cost=True
    ).run(3)

    assert "one" in model.requests[1].text and "Page 2 is missing" in model.requests[2].news
    assert "still missing" in model.requests[4].news
    assert (session.result.summary, len(model.requests)) == ("both", 6)
    assert {size_of(image) for image in model.requests[2].images} == {(640, 480)}
    assert session.usage.total_cost == session.result.usage.cost > 0


@pytest.mark.parametrize(
    ("limits", "code", "turns"),
    [
        ({"max_failures": 2}, "too_many_errors", 4),
        ({"max_steps": 1}, "max_steps", 1),
    ],
)
async def test_limits_end_the_run_and_the_session_says_so(pages, model, limits, code, turns):
    pages.routes["/"], model.script = "Hi", in_turn(cell("1 / 0"), cell("2"), cell("1 / 0"))
    session = await CodeAgent("List them", PRICED, start_url=pages.url, use_vision=False, **limits).run()
    assert (session.result.error.code, len(model.requests), session.execution_count) == (code, turns, turns)
    assert not model.requests[-1].images and session.usage.total_cost == 0 < session.usage.total_tokens


async def test_secrets_reach_only_their_domain_and_the_demo_panel_no_model(pages, model, tmp_path):
    (site := tmp_path / "playbooks/notes").mkdir(parents=True)
    (site / "site.yaml").write_text(f"url: {pages.url}\norigins: [{pages.other}]")
    watch = "new MutationObserver(() => fetch('/drawn')).observe(document.documentElement, {childList: true})"
    pages.routes["/"] = f"{FORM}<script>onload = () => {watch}</script>"
    model.script = in_turn(
        cell(f'await navigate("{pages.other}/")\nawait input_text("Note", "${{secret.token}}")'),
        cell('await input_text("Note", "${secret.alien}")'),
        cell(f"""
            await navigate("{pages.url}/")
            await input_text("Note", "${{secret.token}} ${{secret.pin}}")
            print(await evaluate("document.forms[0].note.value"), leak().upper())
            print(await get_html(), await get_text())"""),
        cell('await click("Save")\nawait done("Saved.")'),
    )
    secrets = {
        "127.0.0.1": {"token": "tok-123456"},
        "pin": "pin-654321",
        "*.example.com": {"alien": "al-000000"},
    }
    agent = CodeAgent(
        "Save the token tok-123456 as a note",
        model.name,
        tools={"leak": lambda: "pin-654321"},
        sensitive_data=secrets,
        demo_mode=True,
        site="notes",
        scope="fill_form",
    )
    session = await agent.run()

    assert pages.posts == [{"note": "tok-123456 pin-654321"}], session.cells
    assert "is typed only on" in session.cells[0].error and "no secret named" in session.cells[1].error
    assert not any(
        s in text for s in ("tok-123456", "pin-654321") for text in (repr(session), model.requests[-1].raw)
    )
    assert "${SECRET.PIN}" in session.cells[2].output
    assert "/drawn" in pages.gets and "await" not in session.cells[2].output + session.cells[2].browser_state


async def test_close_stops_a_run_and_a_key_gives_the_same_session_again(pages, model):
    pages.routes["/"], released = FORM, threading.Event()
    model.script = in_turn(
        lambda _: released.wait(60) and "Late.", cell('await click("Save")'), cell("await done('No.', False)")
    )
    agent = CodeAgent("Show the note", model.name, start_url=pages.url, use_vision=False)
    running = asyncio.create_task(agent.run())
    await until(lambda: model.requests)
    await agent.close()
    released.set()
    assert ((await running).result.status, agent.result.status) == ("stopped", "stopped")

    session = await agent.run(id=pages.url)
    assert (session.result.error.code, pages.posts) == ("agent_gave_up", [])
    assert "allows no write" in session.cells[0].error
    model.script = in_turn(cell("await done('Yes.')"))
    first, again = await agent.run(id=pages.url), await agent.run(id=pages.url)
    assert first.cells == again.cells and len(first.cells) == 1 and len(model.requests) == 4


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"max_failures": 0}, "max_failures"),
        ({"scope": "all"}, "scope"),
        ({"tools": [lambda: 1]}, "Write it with def"),
        ({"tools": {"click": print}}, 'named "click" already'),
        ({"sensitive_data": {"pin": 1234}}, "must be a text"),
        ({"browser": "chrome"}, "deskhand.Computer"),
        ({"llm": None}, "There is no model"),
        ({"llm": object()}, "Pydantic AI model"),
        ({"available_file_paths": ["missing.csv"]}, "missing.csv"),
        ({"task": " "}, "task is empty"),
    ],
)
async def test_bad_input_is_refused_before_anything_starts(given, words, pages):
    with pytest.raises(DeskhandError, match=words):
        await CodeAgent(**{"task": "Look", "llm": "a:b", "start_url": pages.url} | given).run()
    assert not pages.gets


@pytest.mark.parametrize(
    ("domain", "gets"),
    [
        *(
            (each, True)
            for each in (
                "shop.example.com",
                "*.example.com",
                "https://*.shop.example.com",
                "http*://shop.example.com:443/",
            )
        ),
        *(
            (each, False)
            for each in ("example.com", "*.ample.com", "http://shop.example.com", "shop.example.com:8443")
        ),
    ],
)
def test_a_domain_is_matched_whole(domain, gets):
    values, _ = secrets_for(Site(name="shop", url="https://shop.example.com"), {domain: {"pin": "1"}})
    assert bool(values) == gets
