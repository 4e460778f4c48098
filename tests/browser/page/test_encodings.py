"""Values reach an old site in its own encoding, or the step fails before they are sent."""

import base64
from urllib.parse import parse_qsl, quote

import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.guardrails.requests.classification import BrowserRequest, describe
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.patterns import fits
from deskhand.playbooks.site import RequestPattern, RequestRules
from deskhand.playbooks.steps import Open, Request
from deskhand.playbooks.values import bind
from tests.support.pages import click, fails, fill, perform, seen

# The GBK bytes of this name are valid UTF-8 too.
NAMES = [("iso-8859-1", "cp1252", "Müller €"), ("shift_jis", "cp932", "髙橋ソ"), ("gbk", "gbk", "陆茅")]
FORM = "<form action=/save {}><label>Name <input name=name></label><button>Send</button></form>"


def serve(pages, charset, html="<p>Hello"):
    """Serves pages in this encoding, and returns the list of the raw queries that reach /save."""
    queries, pages.bodies = [], []

    async def page(request):
        if request.path == "/save":
            queries.append(request.raw_path.partition("?")[2])
        if request.method == "POST":
            pages.bodies.append(await request.read())
        body = f"<!doctype html>{html if request.path == '/' else '<p>Saved'}"
        return web.Response(body=body.encode(), headers={"Content-Type": f"text/html; charset={charset}"})

    pages.routes |= {"/": page, "/save": page}
    return queries


def carries(write, pages, name):
    return fits(RequestPattern(method="*", url="/save", body={"name": name}), write, [pages.url])


@pytest.mark.parametrize(("charset", "codec", "name"), NAMES)
async def test_carrying_reads_a_form_and_a_request_in_the_pages_encoding(gated, pages, charset, codec, name):
    serve(pages, charset, FORM.format("method=post"))
    driver = await gated(None)
    await perform(driver, Request(method="POST", url="/save", form={"name": name}))
    await perform(driver, Open(url="/"), fill("Name", name), click("Send"))
    assert [parse_qsl(body.decode(), encoding=codec) for body in pages.bodies] == [[("name", name)]] * 2
    assert carries(gated.asked[0], pages, name)
    assert carries(gated.asked[1], pages, name) and gated.asked[1].carries_input
    assert not carries(gated.asked[1], pages, name[1:])


async def test_a_forms_own_encoding_outranks_the_pages(gated, pages):
    serve(pages, "utf-8", FORM.format("method=post accept-charset=koi8-r"))
    await perform(await gated(None), Open(url="/"), fill("Name", "Иван"), click("Send"))
    assert carries(gated.asked[0], pages, "Иван")


@pytest.mark.parametrize(("charset", "codec", "name"), [*NAMES, ("utf-8", "utf-8", "Łukasz & Co")])
async def test_a_value_in_an_address_is_sent_in_the_sites_encoding(gated, pages, charset, codec, name):
    queries, driver = serve(pages, charset), await gated(None)
    await perform(driver, bind(Open(url="/save?q=${name}"), {"name": name}))
    await perform(driver, bind(Request(method="GET", url="/save?q=${name}"), {"name": name}))
    assert [parse_qsl(query, encoding=codec) for query in queries[-2:]] == [[("q", name)]] * 2
    assert len(queries) == (2 if charset == "utf-8" else 3)


async def test_a_write_by_get_is_sent_once_and_fits_its_pattern(gated, pages):
    queries = serve(pages, "iso-8859-1")
    rule = bind(RequestPattern(method="GET", url="/save?q=${name}"), {"name": "Müller"})
    driver = await gated(None, requests=RequestRules(writes=(rule,)))
    await perform(driver, Open(url="/save?q=Müller", checks=seen("/save?q=M%C3%BCller", "expect_url")))
    assert queries == ["q=M%FCller"]
    assert fits(rule, gated.asked[0], [pages.url])


async def test_the_sites_stated_encoding_decides(gated, pages):
    queries = serve(pages, "iso-8859-1")
    await perform(await gated(None, encoding="utf-8"), Open(url="/save?q=ü&as=%FC"))
    assert queries == ["q=%C3%BC&as=%FC"]


@pytest.mark.parametrize("method", ["post", "get"])
async def test_a_form_with_a_value_that_its_encoding_lacks_is_not_sent(gated, pages, method):
    queries, driver = serve(pages, "iso-8859-1", FORM.format(f"method={method}")), await gated(None)
    gate, errors = driver.writes, []
    gate.listeners = gate.listeners._replace(on_blocked=errors.append)
    await perform(driver, Open(url="/"), fill("Name", "Łukasz"), click("Send"))
    assert not queries
    assert "windows-1252, cannot hold" in str(errors[0])


async def test_a_step_with_a_value_that_the_encoding_lacks_fails(gated, pages):
    serve(pages, "iso-8859-1")
    driver = await gated(None)
    for step in (Request(method="POST", url="/save", form={"name": "Łukasz"}), Open(url="/save?q=Łukasz")):
        with fails(Code.BAD_VALUE, "cannot hold"):
            await perform(driver, step)
    assert not pages.posts


@pytest.mark.parametrize("codec", ["cp1252", "cp932", "gbk", "cp1251", "iso2022_jp"])
@pytest.mark.parametrize("secret", ["größe-ü1", "パスワード表7", "пароль9"])
def test_a_secret_is_scrubbed_in_any_encoding(secret, codec):
    scrubber, raw = Scrubber({"key": secret}), secret.encode(codec, "xmlcharrefreplace")
    for text in (quote(raw), quote(quote(raw)), base64.b64encode(raw).decode()):
        assert scrubber.text(f"a={text}&b") == "a=${secret.key}&b"
    sent = BrowserRequest("POST", "https://a.test/", body=f"a={quote(raw)}".encode())
    assert describe(sent, "", scrubber).fields == {"a": ["${secret.key}"]}
