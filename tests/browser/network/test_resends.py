import asyncio
import os
import subprocess
from pathlib import Path

import playwright
import pytest
from aiohttp import web

from deskhand.playbooks.site import RequestPattern, RequestRules
from tests.browser.network.rig import Server, until

pytestmark = pytest.mark.integration
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])

WARM_SOCKETS = "Promise.all([1, 2, 3, 4, 5, 6].map(n => fetch('/read?' + n).then(r => r.text())))"
BUSY = """() => {
    const socket = new WebSocket(location.origin.replace('http', 'ws') + '/socket');
    const forever = work => work().catch(() => {}).then(() => setTimeout(forever, 20, work));
    forever(() => fetch('/closing'));
    forever(() => fetch('/poll', {method: 'POST', body: 'since=1'}));
    forever(async () => navigator.sendBeacon('/cdn-cgi/rum', 'x'));
    forever(async () => socket.send('ping'));
}"""


async def test_chromium_by_itself_resends_a_write_when_the_line_drops(driver, executable, server):
    server.routes["/write"] = server.drop
    async with await driver.chromium.launch(executable_path=executable) as browser:
        page = await browser.new_page()
        await page.goto(server.url)
        await page.evaluate("fetch('/write', {method: 'POST'}).catch(() => {})")
    assert len(server.got()) > 1


@both_schemes
@pytest.mark.parametrize("fault", ["reset", "close", "408"])
async def test_a_write_is_sent_once_when_the_line_drops_after_it(rig, server, fault):
    async def close(request):
        request.transport.close()
        return web.Response()

    server.reply("/write", status=408)
    server.routes["/write"] = {"reset": server.drop, "close": close, "408": server.routes["/write"]}[fault]
    await rig.page.evaluate(WARM_SOCKETS)
    rig.gate.open(rig.yes)
    await rig.page.click("button")
    assert (await rig.states(), len(server.got())) == (["unknown"], 1)
    assert (await rig.page.goto(server.url + "/list")).ok


@pytest.fixture
def http2_url(certificate):
    node = next((Path(playwright.__file__).parent / "driver").glob("node*"))
    command = [node, Path(__file__).with_name("h2.js"), certificate]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as site:
        yield f"https://127.0.0.1:{int(site.stdout.readline())}"


async def test_a_write_is_sent_once_over_http2(visit, http2_url):
    rig = await visit(http2_url)
    rig.gate.open(rig.yes)
    assert (await rig.post("/fine"), await rig.post()) == (200, "failed")
    assert await rig.states(2) == ["answered", "unknown"]
    assert await rig.page.evaluate("fetch('/count').then(r => r.text())") == "1"


@pytest.mark.parametrize(
    "start",
    [
        "new Worker('/worker.js')",
        "new Worker('/worker.js', {type: 'module'})",
        "new SharedWorker('/worker.js')",
        "navigator.serviceWorker.register('/worker.js')",
        "new Worker(URL.createObjectURL(await (await fetch('/worker.js')).blob()))",
    ],
)
async def test_a_workers_socket_cannot_share_an_http2_connection(visit, http2_url, start):
    rig = await visit(http2_url)
    await rig.page.evaluate("() => { tried = new Promise(r => new BroadcastChannel('t').onmessage = r) }")
    await rig.page.evaluate(f"async () => {{ {start}; await tried }}")
    assert await rig.page.evaluate("fetch('/count').then(r => r.text())") == "0"


@both_schemes
async def test_a_write_that_was_given_up_is_still_not_resent(rig, server):
    async def drop_late(request):
        await server.release.wait()
        return await server.drop(request)

    server.routes["/write"] = drop_late
    await rig.page.evaluate(WARM_SOCKETS)
    rig.gate.open(rig.yes)
    sent = asyncio.create_task(rig.post())
    await until(server.got)
    rig.gate.give_up()
    assert [answer.state for answer in rig.answers] == ["unknown"]
    server.release.set()
    assert (await sent, len(server.got()), await rig.states()) == ("failed", 1, ["unknown"])


@both_schemes
@pytest.mark.parametrize("end", ["page aborts", "page closes", "context closes"])
async def test_a_write_that_is_cancelled_in_flight_is_unknown(rig, server, end):
    server.routes["/write"] = server.slow
    rig.gate.open(rig.yes)
    await rig.page.evaluate("window.x = new XMLHttpRequest(); x.open('POST', '/write'); x.send('a=1')")
    await until(server.got)
    if end == "page aborts":
        await rig.page.evaluate("x.abort()")
    else:
        await (rig.page if end == "page closes" else rig.context).close()
    assert (await rig.states(), len(server.got())) == (["unknown"], 1)


async def test_a_write_to_a_server_that_is_down_is_blocked(visit, server):
    async with Server() as gone:
        rig = await visit(server.url, origins=[gone.url])
    rig.gate.open(rig.yes)
    await rig.post(gone.url + "/write")
    assert await rig.states() == ["blocked"]
    assert rig.gate.connection_failure(gone.url) == ("connection refused", True)


@both_schemes
@pytest.mark.parametrize("drop_every", [0, 10])
async def test_a_busy_page_causes_neither_doubt_nor_copies(visit, server, drop_every):
    """Set GATE_STRESS to a number of writes to run this at length."""
    count = int(os.environ.get("GATE_STRESS", 10))
    dropped = range(0, count, drop_every) if drop_every else ()

    async def closing(request):
        response = web.Response(text="news")
        response.force_close()
        return response

    async def write(request):
        number = int(await request.text())
        return await (server.drop if number in dropped else closing if number % 2 else server.slow)(request)

    server.release.set()
    server.routes |= {"/closing": closing, "/write": write}
    rig = await visit(server.url, requests=RequestRules(reads=[RequestPattern(method="POST", url="/poll")]))
    rig.gate.open(rig.yes)
    await rig.page.evaluate(BUSY)
    await until(lambda: server.frames)
    for number in range(count):
        await rig.post(body=str(number))
    assert await rig.states(count) == ["unknown" if each in dropped else "answered" for each in range(count)]
    assert server.got() == [str(number).encode() for number in range(count)]


@both_schemes
async def test_other_connections_closing_do_not_put_a_slow_write_in_doubt(rig, server):
    server.routes |= {"/write": server.slow, "/broken.png": server.drop}
    await rig.page.evaluate(WARM_SOCKETS)
    rig.gate.open(rig.yes)
    sent = asyncio.create_task(rig.post())
    await until(server.got)
    await rig.page.evaluate(
        "new Promise(done => Object.assign(new Image(), {onerror: done, src: '/broken.png'}))"
    )
    server.release.set()
    assert (await sent, await rig.states()) == (200, ["answered"])


@both_schemes
async def test_a_write_goes_out_after_the_server_has_closed_its_idle_connections(rig, server):
    await rig.page.evaluate(WARM_SOCKETS)

    async def referee(write):
        for connection in server.runner.server.connections:
            connection.transport.abort()
        await until(lambda: not server.runner.server.connections)
        return True

    rig.gate.open(referee)
    assert (await rig.post(), await rig.states(), len(server.got())) == (200, ["answered"], 1)


async def test_a_write_behind_http_authentication_is_taken_once(visit, server):
    taken = []

    async def guarded(request):
        if "Authorization" not in request.headers:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="shop"'})
        taken.append(request.method)
        return web.Response(text="ok", content_type="text/html")

    server.routes |= {"/": guarded, "/write": guarded}
    rig = await visit(server.url, options={"http_credentials": {"username": "a", "password": "b"}})
    rig.gate.open(rig.yes)
    assert (await rig.post(), await rig.states(), taken) == (200, ["answered"], ["GET", "POST"])
