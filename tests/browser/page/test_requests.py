import pytest
from aiohttp import web

from deskhand.browser.actions import requests
from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open, Request, RowCheck
from tests.support.pages import fails, fill

pytestmark = pytest.mark.integration

TEXT = 'O\'Neil "x" & y/../z é'


def send(line, **options):
    method, url = line.split()
    return Request(method=method, url=url, **options)


def answering(status=200, text="", **headers):
    async def handler(request):
        return web.Response(status=status, text=text, headers=headers)

    return handler


@pytest.fixture(autouse=True)
def echo(pages):
    async def handler(request):
        body = dict(await request.post()) or await request.text()
        headers = {name.lower(): value for name, value in request.headers.items()}
        tokens = {name: value for name, value in headers.items() if "srf" in name}
        return web.json_response({"body": body, "session": request.cookies.get("session"), "tokens": tokens})

    pages.routes["/echo"] = handler


async def sign_in(driver, url):
    cookies = {"session": "s1", "csrftoken": "django", "XSRF-TOKEN": "a%3D"}
    jar = [
        {"name": name, "value": value, "url": url, "sameSite": "Strict"} for name, value in cookies.items()
    ]
    await driver.context.add_cookies(jar)


async def test_a_write_carries_the_session_and_the_tokens_and_passes_the_gate_once(gated, pages):
    driver = await gated("<meta name=csrf-token content=rails>")
    await sign_in(driver, pages.url)
    assert await driver.act(send("POST /echo", form={"note": TEXT})) == {
        "body": {"note": TEXT},
        "session": "s1",
        "tokens": {"x-csrftoken": "django", "x-xsrf-token": "a=", "x-csrf-token": "rails"},
    }
    assert driver.acted and len(gated.asked) == len(pages.posts) == 1
    assert (await driver.act(send("PUT /echo", json_body={"n": 2**70})))["body"] == f'{{"n": {2**70}}}'


async def test_a_write_that_the_gate_refuses_is_not_sent(gated, pages):
    driver = await gated("")
    driver.writes.shut()
    with fails(Code.SITE_UNREACHABLE):
        await driver.act(send("POST /echo"))
    assert not pages.posts


async def test_from_a_blank_page_the_site_gets_the_request_and_nothing_else(gated, pages):
    driver = await gated(None)
    await sign_in(driver, pages.url)
    assert (await driver.act(send("POST /echo")))["session"] == "s1"
    assert (pages.gets, len(gated.asked), driver.url) == ([], 1, "about:blank")


async def test_a_page_on_another_origin_is_left_as_it_is_and_keeps_its_token(gated, pages):
    driver = await gated(
        "<meta name=csrf-token content=other><input aria-label=Note>", origins=(pages.other,)
    )
    await driver.act(Open(url=pages.other))
    await driver.act(fill("Note", "kept"))
    assert (await driver.act(send("POST /echo")))["tokens"] == {}
    assert await driver.page.input_value("input") == "kept"
    assert len(driver.context.pages) == 1


async def test_only_the_sites_origins_are_asked_even_by_a_redirect(gated, pages):
    pages.routes["/away"] = answering(302, Location=f"{pages.other}/echo")
    driver = await gated("")
    with fails(Code.ORIGIN_BLOCKED, pages.other):
        await driver.act(send(f"GET {pages.other}/echo"))
    assert not driver.acted
    with fails(Code.ORIGIN_BLOCKED, pages.other):
        await driver.act(send("GET /away"))
    assert "/echo" not in pages.gets


async def test_a_redirect_to_another_of_its_origins_is_followed_without_the_tokens(gated, pages):
    pages.routes["/away"] = answering(303, Location=f"{pages.other}/echo")
    driver = await gated("<meta name=csrf-token content=rails>", origins=(pages.other,))
    assert await driver.act(send("POST /away", form={"a": "1"})) == {
        "body": "",
        "session": None,
        "tokens": {},
    }
    assert len(pages.posts) == 1


async def test_an_answer_is_text_unless_it_is_json_and_an_error_is_quoted(gated, pages, monkeypatch):
    pages.routes |= {"/text": answering(text="007"), "/bad": answering(422, "No such\n order")}
    driver = await gated("")
    assert await driver.act(send("GET /text")) == "007"
    with fails(Code.SITE_ERROR, "HTTP 422: No such order") as caught:
        await driver.act(send("GET /bad"))
    assert caught.value.error.details["status"] == 422
    monkeypatch.setattr(requests, "MOST_BYTES", 2)
    with fails(Code.LIMIT_EXCEEDED):
        await driver.act(send("GET /text"))


async def test_a_401_or_a_redirect_to_a_login_form_means_signed_out(gated, pages):
    pages.routes |= {
        "/401": answering(401),
        "/here": answering(302, Location="/door"),
        "/sso": answering(302, Location=f"{pages.other}/door"),
        "/door": "<input name=p type='password'>",
    }
    driver = await gated("", origins=(pages.other,))
    for path in ("/401", "/here", "/sso"):
        with fails(Code.SIGNED_OUT):
            await driver.act(send(f"GET {path}"))


async def test_a_row_check_is_answered_by_the_site_and_not_by_its_service_worker(gated, pages):
    stale = (
        "self.onactivate = () => clients.claim(); self.onfetch = e => e.respondWith(Response.json([{n: 1}]))"
    )
    pages.routes["/worker.js"] = answering(text=stale, **{"Content-Type": "text/javascript"})
    pages.routes["/rows"] = answering(text="[]")
    driver = await gated("<script>navigator.serviceWorker.register('/worker.js')</script>")
    await driver.page.wait_for_function("navigator.serviceWorker.controller")
    step = send("GET /rows", row_check=RowCheck(kind="expect_row", row={"n": "1"}))
    assert (await driver.check_rows(step))[1].look == "fails"
    assert await driver.act(send("GET /rows")) == [{"n": 1}]
    await driver.park()
    assert (await driver.check_rows(step))[1].look == "fails"
    assert (len(driver.context.pages), driver.url) == (1, "about:blank")
