import pytest
from playwright.async_api import Error

from tests.browser.network.rig import until

pytestmark = pytest.mark.integration

CONNECT = """() => new Promise(done => {
    self.socket = new WebSocket(location.origin.replace('http', 'ws') + '/socket');
    socket.onopen = () => done('open');
    socket.onclose = () => done('closed');
})"""


@pytest.mark.parametrize("way", ["link", "redirect", "form", "popup"])
async def test_a_page_cannot_navigate_outside_the_site(rig, server, other, way):
    server.reply("/away", status=302, Location=other.url + "/")
    script = {
        "link": "url => { location = url }",
        "redirect": "url => { location = '/away' }",
        "form": "url => { document.forms[0].action = url; document.forms[0].submit() }",
        "popup": "url => { open(url) }",
    }
    rig.gate.open(rig.yes)
    await rig.page.evaluate(script[way], other.url + "/")
    await until(lambda: rig.refused_urls)
    assert (rig.refused_urls, other.requests, rig.asked) == ([other.url + "/"], [], [])
    assert await rig.page.text_content("title") == "Refund"


async def test_a_private_address_is_reached_only_if_it_is_listed(visit, server, other):
    read = "url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
    rig = await visit(server.url)
    assert (await rig.page.evaluate(read, other.url), other.requests) == (False, [])
    failure = rig.gate.connection_failure(other.url)
    assert "private address" in failure.reason and not failure.may_pass
    with pytest.raises(Error):
        await rig.page.goto(other.url)
    rig = await visit(server.url, origins=[other.url])
    assert await rig.page.evaluate(read, other.url)


async def test_a_background_write_to_a_third_party_is_dropped_and_listed(rig, other):
    rig.gate.signing_in()
    assert await rig.post(other.url + "/collect", "p=hunter2%21") == "failed"
    assert [write.fields for write in rig.dropped] == [{"p": ["${secret.password}"]}]
    assert other.requests == []


async def test_a_307_does_not_carry_a_write_outside_the_site(rig, server, other):
    server.reply("/write", status=307, Location=other.url)
    rig.gate.open(rig.yes)
    assert (await rig.post(), await rig.states(), other.requests) == ("failed", ["unknown"], [])


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_socket_frames_go_through_the_gate_but_heartbeats_pass(rig, server):
    async def referee(write):
        return write.fields["order"] == ["2"]

    assert await rig.page.evaluate(CONNECT) == "open"
    rig.gate.hold()
    await rig.page.evaluate(
        "for (const order of [1, 2]) socket.send(JSON.stringify({order})); socket.send('ping')"
    )
    await until(lambda: server.frames)
    await rig.page.evaluate("socket.close()")
    rig.gate.open(referee)
    await until(lambda: len(server.frames) == 2)
    assert (server.frames, await rig.states()) == (["ping", '{"order":2}'], ["answered"])


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_workers_socket_is_refused(rig, server):
    worker = f"({CONNECT.replace('location.origin', repr(server.url))})().then(postMessage)"
    assert await rig.page.evaluate(CONNECT) == "open"
    start = "js => new Promise(r => new Worker('data:,' + escape(js)).onmessage = e => r(e.data))"
    assert (await rig.page.evaluate(start, worker), len(server.got("/socket"))) == ("closed", 1)
