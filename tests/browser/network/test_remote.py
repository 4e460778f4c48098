"""A browser that is reached by CDP URL, and that has another user."""

import asyncio
import socket
import traceback

import pytest
from pydantic import SecretStr

from deskhand.browser.runtime.remote import RemoteChromium
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Download, Locator
from tests.browser.network.rig import Rig, until
from tests.browser.network.test_holding import POST, SENDERS

pytestmark = pytest.mark.integration


@pytest.fixture
async def remote(driver, browser_url):
    chromium = await RemoteChromium.connect(driver, browser_url)
    yield chromium
    await chromium.close()


async def test_no_kind_of_write_goes_out_though_the_referee_says_yes(remote, server):
    server.reply("/worker.js", POST, content_type="text/javascript")
    ours, reasons = await Rig.start(remote, server.url), []
    ours.gate.listeners = ours.gate.listeners._replace(on_blocked=reasons.append)
    ours.gate.open(ours.yes)
    for count, sender in enumerate(SENDERS.values(), 1):
        await ours.page.evaluate(f"() => {{ {sender} }}")
        assert await ours.states(count) == ["blocked"] * count
    assert {reason.code for reason in reasons} == {Code.WRITE_BLOCKED}
    assert server.got() == []


async def test_a_write_is_never_left_held_for_a_lost_connection_to_release(remote, server):
    ours = await Rig.start(remote, server.url)
    ours.gate.hold()
    assert (await ours.post(), server.got()) == ("failed", [])
    ours.gate.open(ours.yes)
    assert await ours.states() == ["blocked"]


async def test_another_users_pages_work_on_and_only_our_contexts_close(
    driver, browser_url, remote, server, other
):
    async with await driver.chromium.connect_over_cdp(browser_url.get_secret_value()) as theirs:
        cdp, page = await theirs.new_browser_cdp_session(), await theirs.new_page()
        before = await cdp.send("Target.getBrowserContexts")
        ours = await Rig.start(remote, server.url)
        await ours.page.evaluate("onpagehide = () => navigator.sendBeacon('/ours', 'x'); 0")

        await page.goto(server.url)
        assert await page.evaluate(f"{POST}.then(r => r.status)") == 200
        await page.goto(other.url)
        await page.evaluate(f"() => {{ {SENDERS['frame']} }}")
        await until(other.got)

        async with page.expect_event("dialog") as shown:
            asked = asyncio.ensure_future(page.evaluate("confirm('Sure?')"))
        assert await ours.post("/ours") == "failed"
        await (await shown.value).accept()
        assert await asked

        await remote.close()
        assert await cdp.send("Target.getBrowserContexts") == before
        assert (await page.goto(other.url)).ok
    assert server.got("/ours") == []


async def test_what_needs_the_workers_own_machine_is_refused(remote, server):
    site = Site(name="shop", url=server.url)
    with pytest.raises(DeskhandError, match="sets proxy or tls"):
        await Session.open(
            remote, Site(name="shop", url=server.url, proxy={"server": server.url}), Scrubber({})
        )
    session = await Session.open(remote, site, Scrubber({}))
    with pytest.raises(DeskhandError, match="keeps its downloads"):
        await session.perform(Download(target=(Locator(name="Export"),)))


@pytest.mark.parametrize("address", ["ws://{closed}", "ws://{refusing}", "http://{refusing}", "{closed}"])
async def test_a_failure_to_connect_does_not_show_the_url(driver, server, address):
    for path in ("/s3cret", "/s3cret/json/version/"):
        server.reply(path, status=401)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed, refusing = f"127.0.0.1:{unused.getsockname()[1]}", f"127.0.0.1:{server.port}"
        url = SecretStr(address.format(closed=closed, refusing=refusing) + "/s3cret?token=s3cret")
        with pytest.raises(DeskhandError, match="DESKHAND_BROWSER_URL") as raised:
            await RemoteChromium.connect(driver, url)
    shown = "".join(traceback.format_exception(raised.value))
    assert raised.value.code == Code.NO_BROWSER
    assert "s3cret" not in shown and "127.0.0.1" not in shown
