"""A pager's pages are fetched ahead. The server's log of requests is the witness."""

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
        response.set_cookie("page", str(page))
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
    assert listing.asked.count(5) == 2


async def test_rows_that_a_script_fetches_are_those_of_the_page_that_is_shown(read):
    script = "<script>fetch('/rows?delay=30').then(r => r.text()).then(t => rows.innerHTML = t)</script>"
    assert await read(listing := Listing(lambda _: script)) == names(LAST)
    assert not listing.ahead
