import asyncio
import base64
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme
from aiohttp import encode_basic_auth

from deskhand.browser.auth.http_auth import CANCEL, Challenges
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.site import HttpLogin, Login, Site
from tests.browser.auth.portal import HOME, Portal, html
from tests.support.rig import CREDENTIALS

pytestmark = pytest.mark.integration
URL = "url: ${env.SHOP_URL}\n"
HTTP = URL + "login:\n  http:\n    username: ${secret.username}\n    password: ${secret.password}\n"
TLS = URL + "tls:\n  ca: ${secret.ca}\n  certificate: ${secret.certificate}\n  key: ${secret.key}\n"


def behind_basic_auth(portal, right):
    """Gives the list of the Authorization headers that come."""
    seen, answer, portal.knows = [], portal.answer, lambda request: True

    async def guarded(request):
        if given := request.headers.get("Authorization"):
            seen.append(given)
        if given == encode_basic_auth(right["username"], right["password"]):
            return await answer(request)
        return html("Who?", status=401, headers={"WWW-Authenticate": 'Basic realm="shop"'})

    portal.answer = guarded
    return seen


def drop_the_answer_to_payments(portal):
    def pay(request, fields):
        portal.payments += 1
        request.transport.abort()
        return html("")

    portal.routes["POST /pay"] = pay


async def test_a_write_goes_once_under_http_authentication(desk, portal):
    behind_basic_auth(portal, CREDENTIALS)
    desk.write(HTTP)
    await desk.succeeds("pay")
    assert portal.payments == 1


@pytest.mark.parametrize("realm", ["shop", "payments"])
async def test_a_write_that_is_answered_with_a_challenge_is_not_sent_again(desk, portal, realm):
    def pay(request, fields):
        portal.payments += 1
        return html("Who?", status=401, headers={"WWW-Authenticate": f'Basic realm="{realm}"'})

    behind_basic_auth(portal, CREDENTIALS)
    portal.routes["POST /pay"] = pay
    desk.write(HTTP)
    assert ((await desk.run("pay")).status, portal.payments) == ("needs_review", 1)


async def test_a_wrong_http_password_is_tried_once(desk, portal):
    seen = behind_basic_auth(portal, CREDENTIALS | {"password": "another"})
    desk.write(HTTP)
    for _ in range(2):
        handle = await desk.start()
        error = (await desk.rig.runs.result(handle)).error
        assert error.code == "login_failed" and "--retry" in error.message
        assert (await desk.activities(handle.id)).count("step") <= 1
    assert len(seen) == 1


@asynccontextmanager
async def secure_portal(desk, name="127.0.0.1"):
    """Gives the secrets that reach it."""
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert(name).configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode, client = ssl.CERT_REQUIRED, ca.issue_cert("deskhand.example")
    parts = {"ca": ca.cert_pem, "certificate": client.cert_chain_pems[0], "key": client.private_key_pem}
    async with Portal(context) as desk.portal:
        desk.portal.knows = lambda request: True
        desk.write(TLS)
        yield {name: part.bytes().decode() for name, part in parts.items()}


async def test_a_write_goes_once_with_a_private_ca_and_a_client_certificate(desk):
    async with secure_portal(desk) as secrets:
        await desk.succeeds("pay", credentials=secrets)
        drop_the_answer_to_payments(desk.portal)
        assert (await desk.run("pay", credentials=secrets)).status == "needs_review"
        assert desk.portal.payments == 2


@pytest.mark.parametrize("fault", ["another_ca", "another_name", "no_tls_key"])
async def test_the_servers_certificate_is_still_checked(desk, fault):
    async with secure_portal(desk, "other.example" if fault == "another_name" else "127.0.0.1") as secrets:
        if fault == "another_ca":
            secrets["ca"] = trustme.CA().cert_pem.bytes().decode()
        if fault == "no_tls_key":
            desk.write(URL)
        error = (await desk.run(credentials=secrets)).error
    assert error.code == "site_unreachable" and "cert" in error.message.lower()


async def test_a_key_that_is_no_pem_is_refused(desk):
    async with secure_portal(desk) as secrets:
        error = (await desk.run(credentials=secrets | {"key": "hunter2"})).error
    assert error.code == "invalid_input" and "tls.key" in error.message


@pytest.fixture
async def upstream():
    """An HTTP proxy for ada:right. Gives its site.yaml and the targets that it was asked for."""
    targets = []

    async def pump(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        targets.append(target := head.split()[1].decode())
        host, _, port = target.rpartition(":")
        if base64.b64encode(b"ada:right") not in head or host != "127.0.0.1":
            writer.write(b"HTTP/1.1 407 Who\r\n\r\n")
            return writer.close()
        from_site, to_site = await asyncio.open_connection(host, port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return await asyncio.gather(pump(reader, to_site), pump(from_site, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield URL + f"proxy:\n  server: {address}\n  username: ada\n  password: ${{secret.proxy}}\n", targets
    server.close()


async def test_an_upstream_proxy_keeps_the_fuse_and_the_address_rules(desk, portal, upstream):
    site, targets = upstream
    desk.write(site)
    portal.knows = lambda request: True
    async with Portal() as unlisted:
        portal.routes["GET /"] = lambda *_: html(f"<script src={unlisted.url}/a.js></script>{HOME}")
        await desk.succeeds("pay", credentials={"proxy": "right"})
        drop_the_answer_to_payments(portal)
        assert (await desk.run("pay", credentials={"proxy": "right"})).status == "needs_review"
    assert (portal.payments, set(targets)) == (2, {f"127.0.0.1:{portal.port}"})
    error = (await desk.run(credentials={"proxy": "wrong"})).error
    assert error.code == "site_unreachable" and "proxy.password" in error.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tls: {ca: ca.pem}", "takes a secret"),
        ("tls:\n  key: ${secret.key}", "certificate and key"),
        ("proxy: {server: 'socks5://127.0.0.1:1080'}", "HTTP proxy"),
        ("proxy: {server: 'http://proxy.example', username: ada, password: x}", "takes a secret"),
    ],
)
async def test_bad_connection_settings_are_refused_on_loading(desk, text, words):
    desk.write(URL + text)
    with pytest.raises(DeskhandError, match=words):
        await desk.start()


def test_the_http_password_goes_only_to_the_sites_origins():
    login = Login(http=HttpLogin(username="ada", password="right"))
    challenges = Challenges(Site(name="shop", url="https://shop.example", login=login))

    def answer(url):
        request = {"url": url, "method": "GET"}
        return challenges.answer({"requestId": url, "resourceType": "XHR", "request": request})

    assert answer("https://shop.example/orders")["password"] == "right"
    assert answer("http://shop.example/") == answer("https://other.example/") == CANCEL
    assert answer("https://shop.example/forbidden") != answer("https://shop.example/forbidden") == CANCEL
    assert not challenges.rejected
