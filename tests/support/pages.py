"""Pages that a test serves itself, and short ways to write the steps that drive them."""

import asyncio
from contextlib import contextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from deskhand.browser.network.prefetch import Prefetches
from deskhand.core.errors import DeskhandError
from deskhand.playbooks import steps
from tests.apps.ports import new_listener


class NoPrefetches(Prefetches):
    """Only a gate can keep a page that was fetched ahead."""

    has_missed = property(lambda _: True, lambda *_: None)


class Pages:
    """Serves `routes`: a path's HTML, or its aiohttp handler. `?delay=MS` makes any answer slow.

    `other` is the same server on another site. It counts the POSTs that it gets, in `posts`, and so
    stands in for the gate.
    """

    def __init__(self):
        self.routes = {}
        self.posts = []
        self.gets = []
        self.closed_frames, self.prefetches = [], NoPrefetches()
        self._writing = set()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._server = TestServer(app, host="127.0.0.1", socket_factory=new_listener)
        await self._server.start_server(shutdown_timeout=0.01)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.other = f"http://localhost:{self._server.port}"
        self.libraries = None
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    @property
    def released(self):
        return len(self.posts)

    async def settled(self):
        if self._writing:
            await asyncio.wait(self._writing)

    def note_input(self, given, *, secret=False):
        """With no gate, nothing looks for input in requests."""

    def note_encoding(self, encoding):
        """With no gate, no request is decoded."""

    def note_spelling(self, secret, shown):
        """With no gate, nothing is scrubbed."""

    def note_navigation_end(self, frame):
        """With no gate, no write waits for a page."""

    async def _answer(self, request):
        if request.path.startswith("/lib/"):
            return web.FileResponse(self.libraries / request.path.removeprefix("/lib/"))
        answered = asyncio.get_running_loop().create_future()
        if request.method == "POST":
            self.posts.append(await _fields(request))
            self._writing.add(answered)
        else:
            self.gets.append(request.path_qs)
        try:
            await asyncio.sleep(int(request.query.get("delay", 0)) / 1000)
            page = self.routes.get(request.path)
            if callable(page):
                return await page(request)
            status = 404 if page is None and request.method == "GET" else 200
            return web.Response(text=f"<!doctype html>{page or ''}", content_type="text/html", status=status)
        finally:
            answered.set_result(None)
            self._writing.discard(answered)


async def _fields(request):
    try:
        return dict(await request.post())
    except (UnicodeDecodeError, web.HTTPUnsupportedMediaType):  # The form is in another encoding than UTF-8.
        return {}


def target(*locators):
    return tuple(
        steps.Locator(name=one) if isinstance(one, str) else steps.Locator(**one) for one in locators
    )


def _step(kind, name, row=None, dialog=False, region=None, **options):
    within = steps.Within(row=row or {}, dialog=dialog, region=region)
    return kind(target=target(*name) if isinstance(name, list) else target(name), within=within, **options)


def click(name, **options):
    return _step(steps.Click, name, **options)


def fill(name, text, **options):
    return _step(steps.Fill, name, text=text, **options)


def select(name, option, **options):
    return _step(steps.Select, name, option=option, **options)


def tick(name, verb="check", **options):
    return _step(steps.Tick, name, verb=verb, **options)


def read(name, **options):
    return _step(steps.Read, name, store_as="value", **options)


def seen(text, kind="expect", **within):
    """The `checks` of a step."""
    return (steps.Check(kind=kind, text=text, within=steps.Within(**within)),)


def expect(text, kind="expect", timeout=None, **within):
    return steps.Expect(checks=seen(text, kind, **within), timeout=timeout)


async def perform(driver, *actions):
    """Does each step with its checks, and gives the last one's value."""
    for action in actions:
        value = await driver.act(action)
        await driver.check(action.checks, action.timeout)
    return value


@contextmanager
def fails(code, *words):
    with pytest.raises(DeskhandError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    for word in words:
        assert word in str(caught.value)
