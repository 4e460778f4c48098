"""`code` mode through the workflow's input. The site is the witness."""

import threading
import uuid

import pytest
from aiohttp import web

from deskhand.agent.cells.limits import CellLimits
from deskhand.runs.decisions import Reply
from deskhand.workers.worker import running_worker
from tests.support.rig import example, until, write_site
from tests.support.scripted_model import cell, in_turn
from tests.support.sights import FORM

pytestmark = pytest.mark.integration


def saving(note):
    return f'await navigate("/")\nawait input_text("Note", "{note}")\nawait click("Save")\n'


async def test_same_cell_is_not_stuck_while_it_scrolls_a_pane(run, model):
    html = '<div id=p style="height:100px;overflow:auto"><p style="height:2000px">Terms</div>'
    cells = [cell('await scroll("down", index="css=#p")')] * 3
    result = await run("code", html, "What do the terms say?", *cells, cell('await done("Little.")'))
    assert result.status == "succeeded" and "Try another way" not in model.requests[-1].text
    assert {action.outcome for action in result.actions} == {"ok"}


@pytest.mark.recorded
async def test_each_function_of_a_cell_acts_on_the_page(run, pages, model):
    async def report(request):
        return web.Response(text="a,b\n1,2\n", headers={"Content-Disposition": "attachment; filename=r.csv"})

    async def receive(request):
        return web.json_response({"got": (await request.post())["doc"].file.read().decode()})

    pages.routes |= {"/other": "<title>Other</title>", "/report": report, "/up": receive}
    html = """<title>Home</title><p id=p>Hello <b>you</b></p><a href=/report>Report</a>
        <a href=/other target=_blank>New tab</a><label>Name <input class=f></label>
        <label><input type=checkbox class=f> Gift</label>
        <label>Size <select class=f><option>S<option>L</select></label><div style="height:5000px"></div>
        <form method=post action=/up enctype=multipart/form-data>
        <label>Doc <input type=file name=doc></label><button>Send</button></form>"""
    result = await run(
        "code",
        html,
        "Send the document",
        lambda r: (
            "```js values\n[...document.querySelectorAll('.f')].map(f => f.checked || f.value)\n```\n"
            "```bash\necho hi\n```\n"
            + cell(f"""
            await input_text({r.ref("Name").lstrip("abcdefghijklmnopqrstuvwxyz")}, "Ada")
            await click("{r.ref("Name")}")
            await press("End")
            await type_text(" L")
            await check("Gift")
            await select("Size", "L")
            seen = [await evaluate(values), bash.strip(), await get_title(), await get_text("css=#p")]
            seen += ["<b>you</b>" in await get_html(), await evaluate("(a, b) => a + b", 1, 2)]
            await scroll("down", 300)
            seen += [await evaluate("scrollY"), [e["name"] for e in (await get_state())["elements"]][:1]]
            await refresh()
            seen += [await get_text("Name")]
            await navigate("/other")
            await back()
            await click("New tab")
            seen += [await get_title()]
            await close_tab(2)
            seen += [open(await download("Report")).read()]""")
        ),
        cell("""
            open("made.txt", "w").write("mine")
            await upload("Doc", "made.txt")
            await click("Send")
            await done({"seen": seen, "answer": await get_text()})"""),
    )
    assert result.status == "succeeded", model.requests[1].news
    assert result.data["seen"] == [
        *(["Ada L", True, "L"], "echo hi", "Home", "Hello you", True, 3, 300, ["Report"]),
        *("", "Other", "a,b\n1,2\n"),
    ]
    assert "mine" in result.data["answer"] and [file.name for file in result.files] == ["r.csv", "made.txt"]
    assert "tools" not in model.requests[0].body and not model.requests[1].images
    assert [action.step for action in result.actions[-3:]] == ["agent.2.2", "agent.2.3", "agent.2"]


async def test_a_cell_is_kept_in_its_sandbox_and_in_the_scope(run, pages, model, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "deskhand.activities.agent.cells.LIMITS", CellLimits(seconds=1, memory_bytes=32 * 2**20)
    )
    monkeypatch.setenv("CANARY", "canary-value")
    (outside := tmp_path / "outside.txt").write_text("canary-value")
    post = "fetch('/save', {method: 'POST', body: 'a=1'}).then(r => r.status)"
    result = await run(
        "code",
        FORM,
        "What is the note?",
        cell("kept = 42\nimport os\nprint(os.getenv('CANARY'))"),
        cell(f"print(open({str(outside)!r}).read())"),
        cell("import socket"),
        cell("while True:\n    pass"),
        cell("big = []\nwhile True:\n    big.append('x' * 50_000_000 + str(len(big)))"),
        cell(f'await evaluate("{post}")'),
        cell(f'try:\n    await evaluate("{post}")\nexcept RuntimeError:\n    await done("Fine.")'),
        cell("kept"),
        "It is 42.",
        cell("await done(kept)"),
        scope="read",
    )
    errors = [
        "read the environment",
        "out of reach",
        "no network",
        "TimeoutError",
        "MemoryError",
        "allows no write",
    ]
    for request, words in zip(
        model.requests[1:], [*errors, "not counted", "\n42\n", "Nothing was run"], strict=True
    ):
        assert words in request.news
    assert (result.status, result.data, pages.posts) == ("succeeded", {"result": 42}, [])
    assert {write.state for write in result.writes} == {"blocked"}
    assert not any("canary-value" in request.raw for request in model.requests)


async def test_variables_outlive_a_worker_and_a_cut_off_cell_repeats_no_write(rig, start, pages, model):
    queue, asked, killed = f"kill-{uuid.uuid4().hex}", threading.Event(), threading.Event()

    def between_cells(_):
        asked.set()
        killed.wait(120)
        return cell("pass")

    inside = cell(f'print(n)\nn = 2\n{saving("one")}await navigate("/marker")\nawait wait(30)')
    answers = cell("n = 1\nopen('n.txt', 'w').write('1')"), between_cells, inside, cell(saving("one"))
    pages.routes["/marker"] = "Reached"
    with rig.worker(queue, **model.env):
        last = cell("await done([n, open('n.txt').read()])")
        handle = await start("code", FORM, "Set the note", *answers, last, queue=queue)
        await until(asked.is_set)
    killed.set()
    with rig.worker(queue, **model.env):
        await until(lambda: "/marker" in pages.gets)
    async with running_worker(rig.settings, rig.runs.temporal, task_queue=queue):
        result = await rig.runs.result(handle)

    assert model.requests[3].news.count("The browser was lost") == 1
    assert "cut off part way" in model.requests[3].news
    assert f"POST {pages.url}/save: answered" in model.requests[3].news
    assert "Blocked POST" in model.requests[4].news
    assert (pages.posts, pages.gets.count("/marker")) == ([{"note": "one"}], 1)
    assert (result.status, result.data) == ("succeeded", {"result": [1, "1"]}), result.summary


async def test_write_of_a_cell_waits_for_approval_and_the_cell_cannot_catch_that(rig, start, pages, model):
    stubborn = (
        "n = 1\ntry:\n    "
        + saving("Hi").replace("\n", "\n    ")
        + "\nexcept Exception:\n    await navigate('/on')"
    )
    answers = cell(stubborn), cell(saving("Hi") + "await done(n)")
    handle = await start("code", FORM, "Set the note", *answers, site="approve: [POST /save]")
    assert (await rig.waiting(handle)).write.fields == {"note": ["Hi"]} and pages.posts == []
    await rig.runs.reply(handle.id, Reply(by="someone", approved=True))
    result = await rig.runs.result(handle)
    assert (result.status, result.data, pages.posts) == ("succeeded", {"result": 1}, [{"note": "Hi"}])
    assert "/on" not in pages.gets and "A person approved" in model.requests[1].news


async def test_a_loop_cannot_pass_the_limit_on_urls(run, pages):
    loop = """
        for n in range(9):
            try:
                await navigate(f"/?p={n}")
            except Exception:
                pass"""
    result = await run("code", FORM, "List the notes", cell(loop), guardrails={"max_urls": 3})
    assert result.error.code == "too_many_urls" and "/?p=3" not in pages.gets


async def test_handoff_reads_and_clicks_from_a_cell(rig, tmp_path, shop, order, model):
    broken = (
        example("cancel_order").replace("read: Status", "read: State").replace("click: Save", "click: Store")
    )
    model.script = in_turn(
        cell("await done('Read.', data={'status': 'Open'})"),
        cell(f"""
            await read("Status", "status", in_row={{"Number": "{order}"}})
            await done("Read.")"""),
        cell("await evaluate(\"document.body.append('was changed successfully')\")\nawait done('Saved.')"),
        cell('await click("Save")\nawait done("Saved.")'),
    )
    playbooks = write_site(tmp_path / "drifted", cancel_order=f"timeout: 1s\n{broken}")
    result = await rig.run(playbooks, shop.url, f"Cancel order {order}", model=model.name, mode="code")

    assert "read(index, name)" in model.requests[1].news and "not edit it" in model.requests[3].news
    assert (result.status, result.path, result.verified) == ("succeeded", "handoff", True), result.summary
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]


async def test_a_cell_runs_a_playbook_and_keeps_its_variables(rig, playbooks, shop, order, model):
    model.script = in_turn(
        cell(f"n = 7\nawait run_playbook('cancel_order', {{'order': '{order}'}})"), cell("await done(n)")
    )
    result = await rig.run(
        playbooks, shop.url, f"Set order {order} to Cancelled", model=model.name, mode="code"
    )
    assert (result.status, result.verified, result.data["result"]) == ("succeeded", True, 7), result.summary
    assert "is done, and checked" in model.requests[1].news
