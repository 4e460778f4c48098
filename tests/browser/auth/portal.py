"""A small site with a login, in the shapes that real ones have. It is the witness of what was sent."""

import asyncio
import textwrap
import uuid

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.apps.ports import new_listener
from tests.support.rig import CREDENTIALS

USERNAME = "<label>Username <input name=username></label>"
PASSWORD = "<label>Password <input name=password type=password></label>"
HOME = "<p>Log out</p><p>Orders</p><form method=post action=/pay><button>Pay</button></form>"
STEPS = """\
    - fill: Username
      with: ${secret.username}
    - fill: Password
      with: ${secret.password}
    - click: Go
"""


def html(body, **options):
    return web.Response(text=f"<!doctype html>{body}", content_type="text/html", **options)


def form(fields, action="/login"):
    return html(f"<form method=post action='{action}'>{fields}<button>Go</button></form>")


def redirect(url):
    return web.Response(status=303, headers={"Location": url})


def site_yaml(steps=STEPS, more="", signed_in_when="Log out"):
    steps = f"  steps:\n{steps}" if steps else ""
    return (
        f"url: ${{env.SHOP_URL}}\nlogin:\n{steps}  signed_in_when: {signed_in_when}\n{textwrap.dedent(more)}"
    )


class Portal:
    """A test changes how it behaves by replacing `signed_out`, `accepted` or an entry of `routes`."""

    def __init__(self, ssl=None):
        self.sessions, self.passwords, self.payments = set(), [], 0
        self.open_for_logins = asyncio.Event()
        self.open_for_logins.set()
        self.routes = {
            "GET /login": lambda request, fields: form(USERNAME + PASSWORD),
            "POST /login": self.check_password,
            "POST /pay": self.pay,
        }
        self._ssl = ssl

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._server = TestServer(app, host="127.0.0.1", socket_factory=new_listener)
        await self._server.start_server(shutdown_timeout=0.01, ssl=self._ssl)
        self.port = self._server.port
        self.url = f"http{'s' if self._ssl else ''}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _answer(self, request):
        return await self.answer(request)

    async def answer(self, request):
        fields = await request.post()
        if "password" in fields:
            self.passwords.append(fields["password"])
            await self.open_for_logins.wait()
        return self.routes.get(f"{request.method} {request.path}", self.home)(request, fields)

    def knows(self, request):
        return request.cookies.get("session") in self.sessions

    def home(self, request, fields):
        return html(HOME) if self.knows(request) else self.signed_out(request)

    def signed_out(self, request):
        return redirect("/login")

    def check_password(self, request, fields):
        return self.accepted() if fields["password"] == CREDENTIALS["password"] else form(USERNAME + PASSWORD)

    def accepted(self):
        return self.with_session(redirect("/"))

    def with_session(self, response):
        self.sessions.add(token := uuid.uuid4().hex)
        response.set_cookie("session", token, httponly=True)
        return response

    def pay(self, request, fields):
        if not self.knows(request):
            return self.signed_out(request)
        self.payments += 1
        return html("Paid")
