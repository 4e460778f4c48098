"""Which failures of a step are taken for an outage of the site."""

import pytest
from aiohttp import web

from deskhand.core.errors import DeskhandError
from deskhand.playbooks.steps import Open, Request
from tests.support.pages import click
from tests.support.sessions import seated


def answer(status, text="<h1>Sorry</h1>", **headers):
    async def handle(_):
        return web.Response(status=status, text=text, content_type="text/html", headers=headers)

    return handle


async def drop(request):
    request.transport.abort()
    return web.Response()


async def test_only_what_may_pass_with_time_is_an_outage(gated_chromium, pages):
    async with seated(gated_chromium, pages) as seat:

        async def failure(*steps):
            seat.session.driver.forget_opened_page()
            with pytest.raises(DeskhandError) as caught:
                for step in steps:
                    await seat.attempt(lambda: seat.session.perform(step))  # noqa: B023
            error = caught.value.error
            return error.code, error.outage, error.details.get("retry_after")

        page, data, pay = Open(url="/page"), Request(method="GET", url="/page"), click("Pay", timeout=0.2)
        pages.routes["/"] = "<h1>Payments</h1>"
        for status in (429, 502, 503, 504):
            pages.routes["/page"] = answer(status, **{"Retry-After": "7"})
            assert await failure(page) == ("site_error", f"HTTP {status}", 7)
            assert await failure(Open(url="/"), data) == ("site_error", f"HTTP {status}", 7)
        for route, outage in [
            (answer(503, ""), "HTTP 503"),
            (drop, "the connection dropped"),
            (answer(500), None),
            (answer(404), None),
            (answer(200, "Down for maintenance"), None),
        ]:
            pages.routes["/page"] = route
            assert (await failure(page, pay))[1] == outage

        pages.routes["/page"] = answer(429)
        pages.routes["/"] = "<a href=/page>Next</a>"
        assert (await failure(Open(url="/"), click("Next"), pay))[:2] == ("site_error", "HTTP 429")
        pages.routes["/"] = "<h1>Payments</h1><script>fetch('/page')</script>"
        assert (await failure(Open(url="/"), pay))[:2] == ("site_error", "HTTP 429")
        pages.routes["/page"] = answer(503)
        assert (await failure(Open(url="/"), pay))[:2] == ("target_not_found", "HTTP 503")
        pages.routes["/page"] = answer(403)
        assert (await failure(Open(url="/"), pay))[:2] == ("target_not_found", None)
