import pytest

from tests.browser.network.rig import until
from tests.support.faulty_proxy import FaultyProxy

pytestmark = pytest.mark.integration


@pytest.fixture
def proxy(server):
    with FaultyProxy(server.port) as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("fault", "state", "commits"),
    [
        ("drop_before_commit", "unknown", 0),
        ("drop_after_commit", "unknown", 1),
        ("502_after_commit", "unknown", 1),
        ("504_then_commit", "unknown", 1),
        ("slow_answer", "answered", 1),
        ("banner_without_commit", "answered", 0),
    ],
)
async def test_no_fault_makes_a_second_copy(visit, server, proxy, fault, state, commits):
    rig = await visit(proxy.url)
    armed = proxy.arm(fault, path="/refund/add/", seconds=0.1)
    rig.gate.open(rig.yes)
    await rig.post("/refund/add/")
    await until(armed.done.is_set)
    assert (await rig.states(), len(server.got("/refund/add/"))) == ([state], commits)
    assert [each.fault for each in proxy.log if each.method == "POST"] == [fault]


async def test_a_false_banner_shows_on_the_list(visit, server, proxy):
    server.reply("/refund/", "<body>No refunds</body>")
    rig = await visit(proxy.url)
    proxy.arm("banner_without_commit")
    rig.gate.open(rig.yes)
    script = "fetch('/refund/add/', {method: 'POST'}).then(r => r.text())"
    assert "was added successfully" in await rig.page.evaluate(script)


async def test_an_expired_login_lasts_until_the_next_one(visit, server, proxy):
    cookies = []

    async def whoami(request):
        cookies.append(request.cookies.get("sessionid"))
        return await server.slow(request)

    server.release.set()
    server.routes["/me"] = whoami
    server.reply("/login", **{"Set-Cookie": "sessionid=1"})
    rig = await visit(proxy.url)
    proxy.arm("expired_login", method="GET", path="/expire")
    for path in ("/login", "/me", "/expire", "/me", "/login", "/me"):
        await rig.page.goto(proxy.url + path)
    assert cookies == ["1", None, "1"]
