"""A site that records what reaches it, and a page on it behind a gate."""

import asyncio
import datetime
import ssl

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deskhand.browser.network.gate import GateListeners
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

PAGE = """<!doctype html><title>Refund</title><link rel=icon href="data:,">
<form method=post action=/write><input name=amount value=5><button>Save</button></form>"""


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def make_certificate(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + certificate.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    return path


class Server:
    """Serves PAGE everywhere but at the paths in `routes`."""

    def __init__(self, certificate=None):
        self.requests = []
        self.frames = []
        self.routes = {"/socket": self._socket}
        self.release = asyncio.Event()
        self._tls = None
        if certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(certificate)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self.runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.port = self.runner.addresses[0][1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self.release.set()
        await self.runner.cleanup()

    def got(self, path="/write"):
        """The bodies of the requests that reached this path."""
        return [body for each, body in self.requests if each == path]

    def reply(self, path, text="", status=200, content_type="text/html", **headers):
        async def handler(request):
            return web.Response(text=text, status=status, content_type=content_type, headers=headers)

        self.routes[path] = handler

    async def slow(self, request):
        await self.release.wait()
        return web.Response(text="late")

    async def drop(self, request):
        request.transport.abort()
        return web.Response()

    async def _handle(self, request):
        self.requests.append((request.path, await request.read()))
        if request.path in self.routes:
            return await self.routes[request.path](request)
        return web.Response(text=PAGE, content_type="text/html")

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            self.frames.append(frame.data)
            await socket.send_str("seen")
        return socket


class Rig:
    @classmethod
    async def start(cls, chromium, url, options=None, **site):
        rig = cls()
        rig.asked, rig.answers, rig.dropped, rig.refused_urls = [], [], [], []
        rig.context, rig.gate = await chromium.new_context(
            Site(name="shop", url=url, **site),
            Scrubber({"password": "hunter2!"}),
            ignore_https_errors=True,
            **options or {},
        )
        rig.gate.listeners = GateListeners(
            on_answer=rig.answers.append,
            on_dropped=rig.dropped.append,
            on_refused_url=rig.refused_urls.append,
        )
        rig.page = await rig.context.new_page()
        await rig.page.goto(url)
        return rig

    async def yes(self, write):
        self.asked.append(write)
        return True

    async def no(self, write):
        self.asked.append(write)
        return False

    async def post(self, path="/write", body="amount=5"):
        """The status that the page sees, or "failed"."""
        script = "([path, body]) => fetch(path, {method: 'POST', body}).then(r => r.status, () => 'failed')"
        return await self.page.evaluate(script, [path, body])

    async def start_post(self, path="/write"):
        """Returns once the gate has the write, since a read sent after it has come back."""
        script = """async path => {
            window.sent = fetch(path, {method: 'POST', body: 'amount=5'}).then(r => r.status, () => 'failed');
            await fetch('/read');
        }"""
        await self.page.evaluate(script, path)

    async def states(self, count=1):
        await until(lambda: len(self.answers) >= count)
        await self.gate.settled()
        return [answer.state for answer in self.answers]
