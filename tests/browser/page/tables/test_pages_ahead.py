"""A pager's pages are fetched ahead. The server's log of requests is the witness."""

import asyncio

import pytest
from aiohttp import web

from deskhand.playbooks.steps import Open, ReadTable
from tests.support.pages import target
from tests.support.sessions import seated

pytestmark = pytest.mark.integration
LAST = 7


def rows_of(page):
    return "".join(f"<tr><td>山田 {page}-{row}<td>{row}" for row in range(3))


def names(pages):
    return [f"山田 {page}-{row}" for page in range(1, pages + 1) for row in range(3)]


class Listing:
    def __init__(self, body=rows_of):
        self.body, self.asked, self.ahead, self.busy_once = body, [], [], set()

    async def page(self, request):
        page = int(request.query["p"])
        self.asked.append(page)
        if request.headers.get("Referer", "").endswith(f"p={page - 2}"):
            self.ahead.append(page)
        if page in self.busy_once:
            self.busy_once.remove(page)
            return web.Response(status=503)
        links = (
            f"<b class=current>{n}</b> " if n == page else f"<a href='?p={n}'>{n}</a> "
            for n in range(1, LAST + 1)
        )
        table = f"<table><thead><tr><th>Name<th>Row<tbody id=rows>{self.body(page)}</table>"
        html = f"<!doctype html>{table}<p class=pagination>{''.join(links)}</p>"
        response = web.Response(text=html, content_type="text/html", charset="shift_jis")
        response.enable_compression()
        response.set_cookie("page", str(page), httponly=True)
        return response

    async def rows_of_last_page(self, _):
        return web.Response(text=rows_of(self.asked[-1]))


@pytest.fixture
async def read(gated_chromium, pages):
    async def read(listing, **options):
        pages.routes |= {"/list": listing.page, "/rows": listing.rows_of_last_page}
        await seat.attempt(lambda: seat.session.perform(Open(url="/list?p=1")))
        step = ReadTable(columns=("Name",), next=target("Next"), store_as="rows", **options)
        return [row["Name"] for row in await seat.attempt(lambda: seat.session.perform(step))]

    async with seated(gated_chromium, pages) as seat:
        seat.session.gate.agent_history.restrictions = None
        read.seat = seat
        yield read


async def test_each_page_is_asked_for_once_and_in_order(read):
    assert await read(listing := Listing()) == names(LAST)
    assert (listing.asked, listing.ahead) == ([1, 2, 3, 4, 5, 6, 7], [4, 5, 6, 7])


@pytest.mark.parametrize("end", [{"pages": 4}, {"limit": 12}])
async def test_no_page_is_fetched_beyond_the_stated_end(read, end):
    assert await read(listing := Listing(), **end) == names(4)
    assert listing.asked == [1, 2, 3, 4]


async def test_a_page_that_could_not_be_fetched_ahead_is_loaded_by_its_click(read):
    listing = Listing()
    listing.busy_once = {5}
    assert await read(listing) == names(LAST)
    assert listing.asked == [1, 2, 3, 4, 5, 5, 6, 7]


async def test_rows_that_a_script_fetches_are_those_of_the_page_that_is_shown(read):
    script = "<script>fetch('/rows?delay=30').then(r => r.text()).then(t => rows.innerHTML = t)</script>"
    assert await read(listing := Listing(lambda _: script)) == names(LAST)
    assert not listing.ahead


class OneTimeLinks(Listing):
    """Each page's links carry a token that the next request uses up."""

    async def page(self, request):
        if self.asked and request.query.get("token") != str(len(self.asked)):
            self.asked.append(None)
            return web.Response(status=403)
        html = (await super().page(request)).text.replace("?p=", f"?token={len(self.asked)}&p=")
        return web.Response(text=html, content_type="text/html")


async def test_links_that_change_from_page_to_page_are_not_fetched_ahead(read):
    assert await read(listing := OneTimeLinks()) == names(LAST)
    assert listing.asked == [1, 2, 3, 4, 5, 6, 7]


class ScriptedCursor(Listing):
    """The rows are those after the page that a script has noted in a cookie."""

    async def page(self, request):
        rows = rows_of(int(request.cookies.get("seen", 0)) + 1)
        self.body = lambda page: f"{rows}<script>document.cookie = 'seen={page}'</script>"
        return await super().page(request)


async def test_no_page_is_fetched_before_a_script_has_set_its_cookie(read):
    assert await read(ScriptedCursor()) == names(LAST)


@pytest.mark.parametrize("first", [1, 4])
async def test_rows_that_depend_on_a_background_request_are_not_fetched_before_it(read, pages, first):
    """From the page `first` on, the rows are those after the page that a script has reported as seen."""
    seen = []

    async def note(request):
        seen.append(int(request.query["p"]))
        return web.Response()

    def body(page):
        report = f"const r = new XMLHttpRequest(); r.open('GET', '/seen?p={page}', false); r.send()"
        shown = page if page <= first else max(seen, default=0) + 1
        return rows_of(shown) + f"<script>{report}</script>" * (page >= first)

    pages.routes["/seen"] = note
    assert await read(listing := Listing(body)) == names(LAST)
    assert first > 1 or not listing.ahead


@pytest.mark.parametrize(
    "report",
    [
        "<img src='/seen?p=PAGE'>",
        "<script src='/seen?p=PAGE'></script>",
        "<script>new WebSocket(`ws://${location.host}/seen?p=PAGE`)</script>",
    ],
    ids=["image", "script", "socket"],
)
async def test_rows_that_depend_on_what_a_page_loads_are_not_fetched_before_it(read, pages, report):
    seen = {page: asyncio.Event() for page in range(1, LAST + 1)}

    async def note(request):
        seen[int(request.query["p"])].set()
        return web.Response()

    async def wait_until_noted(request):
        await seen[int(request.headers["Referer"][-1])].wait()
        return web.Response(headers={"Cache-Control": "no-store"})

    def body(page):
        rows = rows_of(sum(each.is_set() for each in seen.values()) + 1)
        return rows + report.replace("PAGE", str(page)) + "<script src=/wait></script>"

    pages.routes |= {"/seen": note, "/wait": wait_until_noted}
    assert await read(Listing(body)) == names(LAST)


async def test_images_and_scripts_that_every_page_has_do_not_end_the_fetching_ahead(read):
    listing = Listing(lambda page: rows_of(page) + "<img src=/logo.png><script src=/app.js></script>")
    assert await read(listing) == names(LAST)
    assert listing.ahead == [4, 5, 6, 7]


async def test_a_page_that_was_fetched_before_a_write_is_loaded_again(read):
    save = "<script>const r = new XMLHttpRequest(); r.open('POST', '/seen', false); r.send()</script>"
    assert await read(listing := Listing(lambda page: rows_of(page) + save * (page == 3))) == names(LAST)
    assert listing.ahead in ([], [4]) and listing.asked.count(4) == 1 + len(listing.ahead)


async def test_cookies_that_the_site_rotates_do_not_end_the_fetching_ahead(read):
    class Rotating(Listing):
        async def page(self, request):
            assert request.cookies.get("page") == (str(self.asked[-1]) if self.asked else None)
            response = await super().page(request)
            response.set_cookie("token", f"a/{len(self.asked)}=", httponly=True, samesite="Strict")
            return response

    assert await read(listing := Rotating()) == names(LAST)
    assert listing.ahead == [4, 5, 6, 7]


async def test_nothing_is_fetched_ahead_past_a_service_worker(read, pages):
    async def worker(_):
        code = "onactivate = () => clients.claim(); onfetch = (e) => e.respondWith(fetch(e.request))"
        return web.Response(text=code, content_type="text/javascript")

    pages.routes["/worker.js"] = worker
    page = await read.seat.show("<script>navigator.serviceWorker.register('/worker.js')</script>")
    await page.wait_for_function("navigator.serviceWorker.controller")
    assert await read(listing := Listing()) == names(LAST)
    assert listing.asked == [1, 2, 3, 4, 5, 6, 7]


async def test_a_read_that_is_cancelled_leaves_no_page_for_the_next_read(read):
    class Stuck(Listing):
        async def page(self, request):
            if request.query["p"] == "5":
                reading.cancel()
                await asyncio.Event().wait()
            return await super().page(request)

    reading = asyncio.create_task(read(Stuck(lambda page: rows_of(page + 10))))
    await asyncio.wait([reading])
    read.seat.session.driver.forget_opened_page()
    assert await read(Listing()) == names(LAST)
