"""The Agent workflow on small pages, whose server is the witness."""

import os
import threading
import uuid

import pytest
from aiohttp import web

from deskhand.guardrails.allowed_hosts import AllowedHosts
from deskhand.runs.decisions import Reply
from tests.support.rig import until
from tests.support.scripted_model import call, click, done, in_turn, plan, sequence

pytestmark = pytest.mark.integration

PASSWORD = "tr0ub4dor & three"
FORM = """<form method=post action=/save><label>Note <input name=note></label><button>Save</button></form>"""


@pytest.fixture
def start(rig, tmp_path, pages, model):
    async def start(html, directive, *answers, credentials=None, **fields):
        pages.routes["/"], model.script = html, in_turn(*answers)
        fields |= {"start_url": pages.url, "model": model.name, "credentials": credentials or {}}
        return await rig.start(tmp_path / "no-playbooks", pages.url, directive, **fields)

    return start


async def test_mistakes_are_sent_back_and_done_counts_only_alone(run, pages, model):
    result = await run(
        FORM,
        "Set the note",
        "I will save it.",
        {"name": "click", "arguments": "{ref:"},
        lambda r: [
            call("fill", ref=r.ref("Note"), text="${order} $${x}"),
            call("click", ref=r.ref("Save")),
            done(),
        ],
        done("Saved."),
    )
    assert "Answer with a tool call" in model.requests[1].news
    assert "Bad call" in model.requests[2].news
    assert "Not counted" in model.requests[3].news
    assert (result.status, pages.posts) == ("succeeded", [{"note": "${order} $${x}"}])


async def test_sequence_stops_at_a_surprise_and_only_the_change_is_shown(run, pages, model):
    html = f"""<h1>A long enough page, with a heading that does not change</h1>{FORM}<p role=alert id=a></p>
        <button onclick="a.textContent='Order is locked'">Check</button>"""
    await run(
        html,
        "Set the note",
        lambda r: sequence(call("click", ref=r.ref("Check")), call("click", ref=r.ref("Save"))),
        done(success=False),
    )
    news = model.requests[1].news
    assert "A message appeared" in news and "+ ! Order is locked" in news and "were not done" in news
    assert "heading" not in news and pages.posts == []


async def test_write_in_a_read_scope_is_blocked_and_told_plainly(run, pages, model):
    await run(FORM.replace("Save", "Go"), "What is the note?", click("Go"), done(success=False))
    news = model.requests[1].news
    assert "Blocked POST" in news and "It was not sent" in news and "yaml" not in news
    assert pages.posts == []


async def test_native_dialog_is_accepted_only_on_request_and_a_write_is_not_repeated(run, pages, model):
    html = """<button onclick="confirm('Really pay?') && fetch('/pay', {method: 'POST'})">Pay</button>"""

    def confirmed(request):
        return call("click", ref=request.ref("Pay"), confirm=True)

    await run(html, "Pay the bill", click("Pay"), confirmed, confirmed, done())
    _, dismissed, sent, again = (request.news for request in model.requests)
    assert "Really pay?" in dismissed and "dismissed" in dismissed
    assert "A write was sent (POST /pay HTTP 200)" in sent
    assert "it was sent already" in again
    assert len(pages.posts) == 1


async def test_write_that_the_page_makes_while_the_model_thinks_fails_no_action(run, pages, model):
    pinged = threading.Event()

    async def note_ping(_):
        pinged.set()
        return web.Response()

    def after_the_ping(request):
        assert pinged.wait(60)
        return call("click", ref=request.ref("More"))

    pages.routes["/pinged"] = note_ping
    html = """<button onclick="this.after('Total 5')">More</button><script>setTimeout(() => {
        fetch('/ping', {method: 'POST'}).catch(() => {}); fetch('/pinged') }, 2600)</script>"""
    await run(html, "What is the total?", after_the_ping, done())
    assert "Total 5" in model.requests[1].news and "FAILED" not in model.requests[1].news
    assert pages.posts == []


async def test_dry_run_stops_at_the_first_write(run, pages, model):
    result = await run(FORM, "Set the note", click("Save"), dry_run=True)
    assert (result.status, pages.posts, len(model.requests)) == ("previewed", [], 1)


async def test_agent_signs_in_once_in_a_read_scope_and_never_sees_the_password(rig, run, pages, model):
    pages.routes["/login"] = (
        f"<p>Your password is {PASSWORD}. The latest order is 7.</p><input aria-label=Note>"
    )
    html = """<form method=post action=/login><input name=u aria-label=User>
        <input name=p type=password aria-label=Password><button>Enter</button></form>"""
    result = await run(
        html,
        "Log in and find the latest order",
        lambda r: call("sign_in", ref=r.ref("Enter")),
        lambda r: call("fill", ref=r.ref("User"), text="${secret.password}"),
        lambda r: [
            call("fill", ref=r.ref("Password"), text="${secret.password}"),
            call("sign_in", ref=r.ref("Enter")),
        ],
        lambda r: [call("find", text="tr0ub"), call("extract"), call("sign_in", ref=r.ref("Note"))],
        done("7"),
        credentials={"password": PASSWORD},
    )
    assert (result.status, result.writes, pages.posts) == ("succeeded", (), [{"u": "", "p": PASSWORD}])
    assert "only into a password field" in model.requests[2].news
    assert "Nothing on this page matches" in model.requests[4].news
    events = await rig.events(result.run_id)
    (child,) = filter(
        None,
        (
            e.child_workflow_execution_completed_event_attributes.workflow_execution.workflow_id
            for e in events
        ),
    )
    seen = [*(request.raw for request in model.requests), *map(str, events + await rig.events(child))]
    assert not any("tr0ub4dor" in text for text in seen)


async def test_tabs_back_screenshot_request_and_tables(run, pages, model):
    pages.routes["/a"] = "<title>A</title><a href=/b>Onward</a>"
    pages.routes["/b"] = "<table><tr><th>No<th>Sum<tr><td>1<td>5</table><a href=/c>Next</a>"
    pages.routes["/c"] = "<table><tr><th>No<th>Sum<tr><td>2<td>6</table>"
    pages.routes["/api"] = '{"left": 3}'
    result = await run(
        "<a href=/a target=_blank>Report</a>",
        "What is the sum?",
        click("Report"),
        click("Onward"),
        [call("back"), call("screenshot")],
        [call("switch_tab", text=1), call("close_tab", text=2)],
        [call("open", url="/b"), call("read_table", text="No|Sum", next="Next")],
        call("request", text="GET /api"),
        done(),
    )
    assert {action.outcome for action in result.actions} == {"ok"}, result.actions
    _, opened, _, back, first, table, asked = model.requests
    assert "2 (this one)" in opened.news
    assert "Onward" in back.news and "data:image/png" in back.raw
    assert "Report" in first.news and first.images == back.images
    assert "2 rows: No | Sum\n1 | 5\n2 | 6" in table.news
    assert '"left": 3' in asked.news


async def test_only_a_file_of_the_run_can_be_uploaded(run, pages, model):
    async def export(_):
        return web.Response(text="a,b", headers={"Content-Disposition": "attachment; filename=sums.csv"})

    pages.routes["/export"] = export
    html = """<a href=/export>Export</a><form method=post enctype=multipart/form-data action=/import>
        <input type=file name=f aria-label=File><button>Import</button></form>"""
    result = await run(
        html,
        "Upload the export",
        lambda r: call("upload", ref=r.ref("File"), text=__file__),
        lambda r: call("download", ref=r.ref("Export")),
        lambda r: [call("upload", ref=r.ref("File"), text="sums.csv"), call("click", ref=r.ref("Import"))],
        done(),
    )
    assert "This run has no file" in model.requests[1].news
    assert [(file.name, file.size) for file in result.files] == [("sums.csv", 3)]
    assert [post["f"].filename for post in pages.posts] == ["sums.csv"]


@pytest.mark.parametrize(
    ("answer", "steps", "code", "turns"),
    [
        (call("look"), 2, "max_steps", 2),
        (call("look"), 40, "agent_stuck", 5),
        (call("click", ref="gone1"), 40, "too_many_errors", 5),
    ],
)
async def test_each_limit_ends_the_run_with_its_code_and_the_work_so_far(
    run, model, answer, steps, code, turns
):
    result = await run("<p>Nothing here</p>", "What is the total?", answer, max_steps=steps)
    assert (result.status, result.error.code, result.usage.model_calls) == ("failed", code, turns + 1)
    assert len([action for action in result.actions if action.step.startswith("agent.")]) == turns
    assert ("Try another way" in model.requests[-1].text) == (code == "agent_stuck")


async def test_scrolling_a_pane_is_progress_until_its_end(run, model):
    html = """<div style="height:100px;overflow:auto"><p style="height:550px;margin:0">Terms</div>
        <p style="height:3000px">A page that scrolls too"""

    def down(request):
        return call("scroll", ref=request.ref("", role="pane"), text="down")

    result = await run(html, "What do the terms say?", *[down] * 6, done())
    assert result.status == "succeeded" and "Try another way" not in model.requests[-1].text
    assert "Scrolled to 20%" in model.requests[1].news and "its end" in model.requests[5].news
    assert "Nothing moved" in model.requests[6].news


async def test_killed_worker_repeats_no_write_and_no_turn(rig, start, pages, model):
    queue = f"kill-{uuid.uuid4().hex}"
    with rig.worker(queue, DESKHAND_CRASH_AT="acted", **model.env) as doomed:
        handle = await start(FORM, "Set the note", click("Save"), click("Save"), done(), queue=queue)
        await until(lambda: doomed.poll() is not None)
    with rig.worker(queue, **model.env):
        result = await rig.runs.result(handle)

    assert "The browser was lost" in model.requests[1].news
    assert "Blocked POST" in model.requests[2].news
    assert (len(pages.posts), result.usage.model_calls, len(model.requests)) == (1, 4, 3)
    assert result.status == "needs_review"


async def test_write_that_waits_for_approval_goes_out_once_after_the_yes(rig, tmp_path, pages, model):
    def save(request):
        return [call("fill", ref=request.ref("Note"), text="Hi"), click("Save")(request)]

    (tmp_path / "site.yaml").write_text(f"url: {pages.url}\napprove: [POST /save]")
    pages.routes["/"], model.script = FORM, in_turn(save, save, done())
    handle = await rig.start(tmp_path, pages.url, "Set the note", model=model.name, credentials={})
    assert (await rig.waiting(handle)).write.fields == {"note": ["Hi"]} and pages.posts == []
    await rig.runs.reply(handle.id, Reply(by="lead", approved=True))
    result = await rig.runs.result(handle)
    assert (result.status, pages.posts) == ("succeeded", [{"note": "Hi"}]), result.summary


async def test_pings_of_the_page_do_not_prove_a_claim_of_success(run, pages):
    html = """<button onclick="ping()">More</button><script>
        const ping = () => fetch('/ping', {method: 'POST', body: new URLSearchParams({at: Math.random()})})
        ping()</script>"""
    result = await run(html, "Publish the page", click("More"), done("Published."))
    assert (result.status, result.error.code, pages.posts) == ("failed", "not_proven", [])


async def test_data_that_misses_the_schema_is_sent_back_and_then_fails(run, model):
    schema = {"properties": {"total": {"type": "number"}}, "required": ["total"]}
    mended = await run("5", "What is the total?", done(total="5"), done(total=5), output_schema=schema)
    assert (mended.status, mended.data) == ("succeeded", {"total": 5})
    assert '"required":["total"]' in model.requests[0].text
    assert "data.total: '5' is not of type 'number'" in model.requests[1].news
    never = await run("5", "What is the total?", done(), output_schema=schema)
    assert (never.error.code, never.usage.model_calls) == ("output_invalid", 4)


@pytest.mark.parametrize("limit", [{"max_cost": 0.0012}, {"max_tokens": 700}])
async def test_cost_limit_ends_the_run_before_another_turn(run, model, limit):
    """Each limit is above what the plan takes."""
    model.name = "openai-chat:gpt-5.2"
    fields = {"thinking": "low", "instructions": "Be brief.", **limit}
    result = await run("<p>Nothing here</p>", "What is the total?", call("look"), **fields)
    assert (result.error.code, result.actions[-1].step, len(model.requests)) == ("max_cost", "agent.1", 1)
    assert model.requests[0].body["reasoning_effort"] == "low" and "Be brief." in model.requests[0].text


async def test_timeout_ends_the_run_in_the_middle_of_a_turn_with_the_work_so_far(run, model):
    over = threading.Event()

    def read(request):
        return call("read", ref=request.ref("Total"), text="total")

    html = "<input aria-label=Total value=5>"
    try:
        result = await run(html, "What is it?", read, lambda _: over.wait(99) and done(), timeout_seconds=4)
    finally:
        over.set()
    assert (result.status, result.error.code) == ("failed", "timed_out")
    # On a slow machine the time may be up before the read.
    assert len(model.requests) < 2 or (result.data, result.usage.model_calls) == ({"total": "5"}, 2)


async def test_validator_is_asked_first_and_only_its_clear_yes_counts(run, pages, model):
    no, yes = call("verdict", allow=False, reason="Wrong note"), call("verdict", allow=True)
    save = click("Save")
    answers = call("look"), save, no, save, "Fine by me.", save, yes, done()
    result = await run(FORM, "Set the note", *answers, validator="openai-chat:second")

    assert (result.status, len(pages.posts), result.usage.model_calls) == ("succeeded", 1, 9)
    asked = model.requests[2]
    assert asked.body["model"] == "second" and "Set the note" in asked.text and '"Save"' in asked.text
    assert "refused this turn: Wrong note" in model.requests[3].news


async def test_long_run_stays_within_the_limits_of_temporal(rig, run, pages, model):
    """DESKHAND_TEST_TURNS=100 runs it at full length."""
    turns = int(os.environ.get("DESKHAND_TEST_TURNS", "6"))
    rows = "".join(f"<p>Line {n}: {'lorem ipsum dolor sit amet ' * 8}</p>" for n in range(60))
    html = f"<button onclick='n.textContent++'>More</button><h1 id=n>0</h1>{rows}"
    answers = [lambda r: [click("More")(r), call("extract")]] * (turns - 1)
    result = await run(html, "What is the count?", *answers, done(), max_steps=turns)

    assert (result.status, result.usage.model_calls) == ("succeeded", turns + 1), result.summary
    own = await rig.events(result.run_id)
    started = (e.child_workflow_execution_started_event_attributes.workflow_execution for e in own)
    for events in own, await rig.events(next(each.workflow_id for each in started if each.workflow_id)):
        sizes = [event.ByteSize() for event in events]
        print(f"{len(sizes)} events, {sum(sizes)} bytes, the largest {max(sizes)}")
        assert len(sizes) < 100 * turns and sum(sizes) < 200_000 * turns and max(sizes) < 256_000


async def test_a_form_with_a_fresh_timestamp_is_still_the_same_write(run, pages):
    stamp = "<input type=hidden name=at id=at><iframe name=sink></iframe>"
    html = f"<form method=post target=sink onsubmit='at.value = Date.now()'>{stamp}<button>Save</button>"
    result = await run(html, "Save the order", click("Save"), click("Save"), done())
    assert ([write.state for write in result.writes], len(pages.posts)) == (["answered", "blocked"], 1)


async def test_a_pager_is_no_way_round_an_approval(rig, start, pages):
    html = "<table><tr><th>Number<tr><td>7</table><form method=post action=/rpc><button>Refund</button>"
    handle = await start(html, "Set the note", sequence(call("read_table", text="Number", next="Refund")))
    assert (await rig.waiting(handle)).kind == "approval" and pages.posts == []
    await rig.runs.stop(handle.id)


def login(action):
    return (
        f"<form method=post action={action}><input type=password name=pw title=Password><button>Go</button>"
    )


def fill_password(request):
    return call("fill", ref=request.ref("Password"), text="${secret.password}")


async def test_sign_in_sends_no_form_of_a_record(run, pages):
    answers = fill_password, lambda request: call("sign_in", ref=request.ref("Go")), done()
    await run(login("/orders/7/approve"), "What is due?", *answers, credentials={"password": PASSWORD})
    assert pages.posts == []


async def test_a_login_proves_no_change(run):
    answers = fill_password, click("Go"), done()
    result = await run(
        login("/login"), "Log in and cancel order 7", *answers, credentials={"password": PASSWORD}
    )
    assert result.status != "succeeded"


async def test_data_nested_too_deep_is_sent_back(run, model):
    deep = {
        "name": "done",
        "arguments": '{"success": true, "summary": "", "data": {"a": ' + "[" * 190 + "]" * 190 + "}}",
    }
    assert (await run(FORM, "What is the note?", deep, done())).status == "succeeded"
    assert "nested over" in model.requests[1].news


async def test_three_refusals_of_the_validator_end_the_run(run, pages):
    answers = [click("Save"), call("verdict", allow=False, reason="No")] * 3
    result = await run(FORM, "Set the note", *answers, validator="openai-chat:second")
    assert (result.error.code, result.usage.model_calls, pages.posts) == ("action_refused", 7, [])


async def test_a_stop_during_a_write_keeps_its_answer_and_the_work_so_far(rig, start, pages):
    async def stops(_):
        await rig.runs.stop(handle.id)
        return web.Response(text="Saved", content_type="text/html")

    def fill_and_save(request):
        fill = call("fill", ref=request.ref("Note"), text="late")
        return [fill, fill, call("click", ref=request.ref("Save"))]

    pages.routes["/save"] = stops
    handle = await start(FORM, "Set the note", fill_and_save, done())
    result = await rig.runs.result(handle)
    assert [write.http_status for write in result.writes] == [200]
    assert sum(each.action.startswith("fill") for each in result.actions) == 2 and result.usage.model_calls


async def test_a_copy_that_the_page_sends_in_the_same_click_is_not_reported(run, pages, model):
    html = """<button onclick="[1, 2].map(() => fetch('/pay', {method: 'POST'}))">Pay</button>"""
    await run(html, "Pay the bill", click("Pay"), done())
    news = model.requests[1].news
    assert "A write was sent" in news and "Not sent" not in news and len(pages.posts) == 1


async def test_a_third_party_is_named_only_when_an_action_gets_nowhere(run, model, monkeypatch):
    monkeypatch.setattr(AllowedHosts, "newly_withheld", lambda _: ["maps.test"])
    html = "<input aria-label=Town><button type=button>Map</button>"
    typed = lambda request: call("fill", ref=request.ref("Town"), text="Oslo")  # noqa: E731
    await run(html, "What is on the map of Oslo?", typed, click("Map"), done())
    _, filled, clicked, *_ = (request.news for request in model.requests)
    assert ": ok" in filled and "maps.test" not in filled
    assert "Nothing changed" in clicked and "may not reach maps.test" in clicked


async def test_only_a_refusal_that_may_quote_the_page_is_marked_as_the_pages_text(run, pages, model):
    pages.routes["/list"] = "<table><tr><th>Order<th>Total<tr><td>7001<td>5<tr><td>7001<td>6</table>"
    model.plan = plan(True, ["7001"])
    unfit = call("done_when", url="/list", expect="Paid")
    unclear = call("done_when", url="/list", row={"Order": "7001"}, expect="Paid")
    await run(FORM, "Pay order 7001", unfit, unclear, done(success=False))
    assert "done_when was refused: it must name the record" in model.requests[1].news
    assert "checking it gave this:\n<page>\ndone_when " in model.requests[2].news
