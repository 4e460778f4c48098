import asyncio
import json

import pytest
from aiohttp import web

from deskhand.playbooks.site import RequestPattern, RequestRules
from tests.browser.network.rig import until

pytestmark = pytest.mark.integration

POST = "fetch(location.origin + '/write', {method: 'POST', body: 'amount=5'})"
SENDERS = {
    "form": "document.forms[0].submit()",
    "fetch": POST,
    "xhr": "const x = new XMLHttpRequest(); x.open('PUT', '/write'); x.send('amount=5')",
    "beacon": "navigator.sendBeacon('/write', 'amount=5')",
    "blob": "fetch('/write', {method: 'POST', body: new Blob(['amount=5'])})",
    "popup": "document.forms[0].target = '_blank'; document.forms[0].submit()",
    "frame": """const f = document.createElement('iframe'); f.src = '/inner';
        f.onload = () => { f.onload = null; f.contentDocument.forms[0].submit() }; document.body.append(f)""",
    "worker": "new Worker('/worker.js')",
    "shared worker": "new SharedWorker('/worker.js')",
    "service worker": "navigator.serviceWorker.register('/worker.js')",
}


@pytest.mark.parametrize("sender", SENDERS)
async def test_a_write_is_sent_only_after_the_referee_says_yes(rig, server, sender):
    server.reply("/worker.js", POST, content_type="text/javascript")
    early = []

    async def referee(write):
        early.extend(server.got())
        return await rig.yes(write)

    rig.gate.open(referee)
    await rig.page.evaluate(f"() => {{ {SENDERS[sender]} }}")
    assert await rig.states() == ["answered"]
    assert (early, server.got(), rig.gate.released) == ([], [b"amount=5"], 1)
    assert [write.fields for write in rig.asked] == [{"amount": ["5"]}]


async def test_a_beacon_at_page_close_is_put_to_the_referee(rig, server):
    rig.gate.open(rig.no)
    await rig.page.evaluate("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'bye'))")
    await rig.page.close()
    await until(lambda: rig.asked)
    assert (rig.asked[0].kind, server.got()) == ("beacon", [])


async def test_a_refused_form_leaves_the_filled_page_showing(rig, server):
    rig.gate.open(rig.no)
    await rig.page.fill("input", "12.50")
    await rig.page.click("button")
    await until(lambda: rig.asked)
    await rig.gate.settled()
    assert await rig.page.input_value("input") == "12.50"
    assert (server.got(), rig.answers, rig.gate.released) == ([], [], 0)


async def test_a_new_gate_is_shut(rig, server):
    assert (await rig.post(), server.got()) == ("failed", [])


@pytest.mark.parametrize("error", [RuntimeError, asyncio.CancelledError])
async def test_a_write_is_aborted_when_its_referee_fails(rig, server, error):
    async def referee(write):
        raise error

    rig.gate.open(referee)
    assert (await rig.post(), server.got()) == ("failed", [])
    await rig.gate.settled()


async def test_held_writes_go_out_one_at_a_time_when_the_gate_opens(rig, server):
    rig.gate.hold()
    for _ in range(3):
        await rig.start_post()
    await rig.gate.settled()
    assert server.got() == []
    answers_known = []

    async def referee(write):
        answers_known.append(len(rig.answers))
        return True

    rig.gate.open(referee)
    await rig.gate.settled()
    assert (answers_known, len(rig.answers), len(server.got())) == ([0, 1, 2], 3, 3)


async def test_a_yes_that_comes_after_the_gate_shut_sends_nothing(rig, server):
    async def referee(write):
        rig.gate.shut()
        rig.gate.open(rig.yes)
        return True

    rig.gate.open(referee)
    assert await rig.post() == "failed"
    assert (await rig.states(), server.got(), rig.gate.released) == (["blocked"], [], 0)


async def test_a_held_write_whose_page_has_gone_is_blocked(rig, server):
    rig.gate.hold()
    await rig.start_post()
    await rig.page.goto(server.url + "/elsewhere")
    rig.gate.open(rig.yes)
    assert (await rig.states(), server.got()) == (["blocked"], [])


async def test_signing_in_passes_new_writes_but_not_those_already_held(rig, server):
    rig.gate.hold()
    await rig.start_post()
    rig.gate.signing_in()
    assert await rig.post("/login") == 200
    assert (server.got(), rig.answers, rig.gate.released) == ([], [], 0)


async def test_a_navigation_waits_for_the_write_in_flight(rig, server):
    server.routes["/write"] = server.slow
    rig.gate.open(rig.yes)
    await rig.page.evaluate(f"() => {{ {POST} }}")
    await until(server.got)
    async with rig.page.expect_request("**/next"):
        await rig.page.evaluate("() => { setTimeout(() => location = '/next') }")
    assert server.got("/next") == []
    server.release.set()
    await rig.page.wait_for_url("**/next")
    assert await rig.states() == ["answered"]


async def test_each_context_answers_to_its_own_gate(visit, server, other):
    server.reply(
        "/worker.js", f"onconnect = e => e.ports[0].onmessage = () => {POST}", 200, "text/javascript"
    )
    parked = await visit(server.url)
    in_use = await visit(other.url, origins=[server.url])
    parked.gate.open(parked.no)
    in_use.gate.open(in_use.yes)
    await parked.page.evaluate("new SharedWorker('/worker.js').port.postMessage(1)")
    await until(lambda: parked.asked or in_use.asked)
    assert (in_use.asked, server.got()) == ([], [])


async def test_site_rules_decide_what_is_a_write(visit, server):
    def rule(method, url):
        return [RequestPattern(method=method, url=url)]

    rules = RequestRules(
        reads=rule("POST", "/search"), noise=rule("POST", "/ping"), writes=rule("GET", "/act/*")
    )
    rig = await visit(server.url, requests=rules)
    rig.gate.open(rig.no)
    assert (await rig.post("/search"), await rig.post("/ping")) == (200, 204)
    await rig.page.evaluate("new Image().src = '/act/1'; location = '/act/2'")
    await until(lambda: len(rig.asked) == 2)
    assert [path for path, _ in server.requests] == ["/", "/search"]


async def test_speculation_rules_cannot_send_a_write_by_get(visit, server):
    rules = json.dumps({kind: [{"urls": [f"/act/{kind}"]}] for kind in ("prefetch", "prerender")})
    page = f"<script type=speculationrules>{rules}</script><link rel=prefetch href=/act/link>"
    server.reply("/eager", page, **{"Speculation-Rules": '"/rules"'})
    server.reply("/rules", rules, content_type="application/speculationrules+json")
    rig = await visit(server.url, requests=RequestRules(writes=[RequestPattern(method="GET", url="/act/*")]))
    await rig.page.goto(server.url + "/eager")
    await rig.page.evaluate("async () => { for (let i = 0; i < 30; i++) await fetch('/read') }")
    assert [path for path, _ in server.requests if "act" in path] == []


@pytest.mark.parametrize(
    ("status", "location", "state"),
    [(303, "/list", "answered"), (302, "/login?next=/", "unknown"), (307, "/login", "unknown"),
     (401, "", "unknown"), (422, "", "rejected"), (502, "", "unknown")],
)  # fmt: skip
async def test_only_the_writes_own_answer_counts(rig, server, status, location, state):
    server.reply("/write", status=status, Location=location)
    server.reply("/list", status=500)
    rig.gate.login_urls.add(server.url + "/login")
    rig.gate.open(rig.yes)
    await rig.post()
    assert (await rig.states(), rig.gate.last_answer.http_status) == ([state], status)
    assert b"amount=5" not in server.got("/login")


@pytest.mark.parametrize("sender", ["form", "fetch"])
async def test_a_307_is_the_same_write_going_on(rig, server, sender):
    server.reply("/write", status=307, Location="/moved")
    server.reply("/moved", status=308, Location="/final")
    server.reply("/final", "no", status=409)
    rig.gate.open(rig.yes)
    await rig.page.evaluate(f"() => {{ {SENDERS[sender]} }}")
    assert (await rig.states(), len(rig.asked), server.got("/final")) == (["rejected"], 1, [b"amount=5"])


async def test_graphql_is_judged_by_its_operation_and_its_errors(rig, server):
    refusal = {"data": None, "errors": [{"message": "Wrong password hunter2!"}]}
    server.reply("/graphql", json.dumps(refusal), content_type="application/json")
    rig.gate.open(rig.yes)
    await rig.post("/graphql", json.dumps({"query": "query Orders { orders { id } }"}))
    script = "body => fetch('/graphql', {method: 'POST', body}).then(r => r.json())"
    assert await rig.page.evaluate(script, json.dumps({"query": "mutation Refund { refund }"})) == refusal
    assert (await rig.states(), [write.operation for write in rig.asked]) == (["rejected"], ["Refund"])
    assert rig.gate.last_answer.note == "Wrong password ${secret.password}"


async def test_an_upload_arrives_whole_and_its_answer_downloads(rig, server, tmp_path):
    content = bytes(range(256)) * 20_000
    (tmp_path / "scan.bin").write_bytes(content)
    form = "<input name=order value=7><input type=file name=scan><button>Go</button>"
    server.reply("/upload", f"<form method=post action=/write enctype=multipart/form-data>{form}</form>")
    server.reply("/write", "a,b", **{"Content-Disposition": "attachment; filename=out.csv"})
    await rig.page.goto(server.url + "/upload")
    await rig.page.set_input_files("[type=file]", tmp_path / "scan.bin")
    rig.gate.open(rig.yes)
    async with rig.page.expect_download() as download:
        await rig.page.click("button")
    assert (await (await download.value).path()).read_text() == "a,b"
    assert await rig.states() == ["answered"]
    assert content in server.got()[0]
    assert (rig.asked[0].fields["order"], rig.asked[0].fields["scan"]) == (["7"], ["scan.bin"])


async def test_a_streamed_answer_reaches_the_page_as_it_comes(rig, server):
    async def stream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"first")
        await server.release.wait()
        return response

    server.routes["/write"] = stream
    rig.gate.open(rig.yes)
    read = f"{POST}.then(r => r.body.getReader().read()).then(part => new TextDecoder().decode(part.value))"
    assert await rig.page.evaluate(read) == "first"


async def test_the_http_cache_stays_on(rig, server):
    server.reply("/app.js", content_type="text/javascript", **{"Cache-Control": "max-age=600"})
    for path in ("/a", "/b"):
        server.reply(path, "<script src=/app.js></script>")
        await rig.page.goto(server.url + path)
    assert len(server.got("/app.js")) == 1
