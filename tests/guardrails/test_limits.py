"""The guardrails on honest jobs: what they let through, and where they end a run."""

from unittest.mock import AsyncMock

import pytest

from deskhand.cli.commands import look
from tests.support.rig import write_site
from tests.support.scripted_model import call, click, done, in_turn, plan

pytestmark = pytest.mark.integration

SITE = "url: ${env.SHOP_URL}\n"
WIDGET = '<div class=cf-turnstile style="width:300px;height:65px"></div>'
BADGE = '<div class=grecaptcha-badge><iframe src="/recaptcha/api2/anchor?size=invisible"></iframe></div>'
DELETE = "<form method=post action=/orders/7><button>Delete</button></form>"


@pytest.fixture
def start(rig, tmp_path, pages, model):
    async def start(html, directive, *answers, site=SITE, **fields):
        pages.routes["/"], model.script = html, in_turn(*answers, done())
        fields = {"site": "shop", "model": model.name, "credentials": {}} | fields
        (tmp_path / "shop").mkdir(exist_ok=True)
        (tmp_path / "shop/site.yaml").write_text(site)
        return await rig.start(tmp_path, pages.url, directive, **fields)

    return start


async def test_only_the_risky_control_that_was_asked_for_is_shown_and_it_works(run, pages, model):
    others = "<a href=/a>Billing</a> <a href=/b>Account settings</a> <button>Sign out</button>"
    result = await run(DELETE + others, "Delete order 7", click("Delete"))
    assert (result.status, len(pages.posts)) == ("succeeded", 1)
    assert not any(name in model.requests[0].text for name in ("Billing", "Account settings", "Sign out"))


async def test_unasked_risky_write_goes_out_once_after_approval(rig, start, pages):
    html = DELETE.replace("Delete", "Close and refund")
    handle = await start(html, "Close order 7", click("Close and refund"), click("Close and refund"))
    await rig.waiting(handle)
    assert pages.posts == []
    await handle.execute_update("reply", {"by": "lead", "approved": True})
    assert ((await rig.runs.result(handle)).status, len(pages.posts)) == ("succeeded", 1)


async def test_an_unasked_write_from_a_nameless_trash_icon_waits_for_a_person(rig, start, pages):
    html = DELETE.replace("Delete", '<i class="fa fa-trash" style="padding: 9px"></i>')
    # The map hides it, as it does a button named Delete, but the keyboard still gets there.
    handle = await start(html, "Close order 7", call("press", key="Tab"), call("press", key="Enter"))
    await rig.waiting(handle)
    assert pages.posts == []
    await rig.runs.stop(handle.id)


async def test_fill_form_sends_the_form_that_was_filled(run, pages):
    html = "<form method=post action=/note><input name=action aria-label=Note><button>Save</button></form>"

    def fill(request):
        return call("fill", ref=request.ref("Note"), text="Late")

    await run(html, "Set the note", fill, click("Save"), scope="fill_form")
    assert pages.posts == [{"action": "Late"}]


@pytest.mark.parametrize(
    ("fields", "reached"),
    [
        ({}, True),
        ({"credentials": {"key": "s3cret-value"}}, False),
        ({"guardrails": {"blocked_domains": ["outside.localhost"]}}, False),
    ],
)
async def test_navigate_follows_public_links_only_with_no_secrets(run, outside, fields, reached):
    await run(f"<a href={outside.url}/a>Docs</a>", "Read the docs", click("Docs"), scope="navigate", **fields)
    assert ("/a" in outside.gets) == reached


async def test_a_question_for_the_web_leaves_the_only_site_and_its_secrets(
    rig, playbooks, pages, outside, model
):
    model.plan, outside.routes["/"] = plan(changes=False, web=True), DELETE.replace("Delete", "Go")
    model.script = in_turn(call("open", url=f"{outside.url}/?q=tower"), click("Go"), done())
    result = await rig.run(playbooks, pages.url, "Suche im Web die Höhe des Eiffelturms", model=model.name)
    assert "/?q=tower" in outside.gets, result.summary
    assert pages.gets == outside.posts == [] and "secret." not in model.requests[0].text


async def test_sites_allowed_domains_bind_subresources(run, outside):
    other = outside.url.replace("outside", "cdn")
    html = f"<script src={other}/good></script><script src={outside.url}/bad></script>"
    await run(html, "What is here?", site=SITE + "guardrails: {allowed_domains: cdn.localhost}")
    assert outside.gets == ["/good"]


async def test_too_many_urls_end_the_run_and_a_caller_cannot_raise_the_limit(run):
    opens = [call("open", url=f"/?page={number}") for number in range(4)]
    site = SITE + "guardrails: {max_urls: 2}"
    result = await run("Hello", "What is here?", *opens, site=site, guardrails={"max_urls": 9})
    assert (result.error.code, result.usage.model_calls) == ("too_many_urls", 3)


async def test_interstitial_that_clears_is_waited_out_and_a_badge_is_no_captcha(run, pages, model):
    pages.routes["/in"] = f"<p>Total 5</p>{BADGE}"
    html = """<title>Just a moment...</title><script>fetch("/cdn-cgi/challenge-platform/a?delay=1500",
        {method: "POST"}).then(() => location = "/in")</script>"""
    result = await run(html, "What is the total?")
    assert (result.status, result.writes) == ("succeeded", ())
    assert "Total 5" in model.requests[0].text


async def test_captcha_that_stays_ends_the_agents_run_with_nothing_sent(run, pages, monkeypatch):
    monkeypatch.setattr("deskhand.browser.auth.captchas.ALONE_SECONDS", 0.2)
    html = f"<form method=post><input aria-label=Note>{WIDGET}<button>Save</button></form>"
    result = await run(html, "Set the note", click("Save"))
    assert (result.error.code, result.usage.model_calls, pages.posts) == ("captcha", 2, [])


async def test_captcha_that_stays_fails_a_playbook_with_its_own_code(rig, tmp_path, pages, monkeypatch):
    monkeypatch.setattr("deskhand.browser.auth.captchas.ALONE_SECONDS", 0.2)
    pages.routes["/"] = f"<h1>One more step</h1>{WIDGET}"
    folder = write_site(tmp_path, SITE, total="steps: [{open: /}, {click: Orders}]")
    result = await rig.run(folder, pages.url, playbook="total")
    assert result.error.code == "captcha"


def test_look_signs_in_and_prints_the_map(housemate):
    printed = housemate("look", "/admin/shop/order/1/change/", "--site", "shop", "--scope", "interact")
    assert printed.code == 0, printed.stderr
    assert '"Save"' in printed.stdout and "Log out" not in printed.stdout


def test_look_puts_a_path_under_the_sites_own_path(tmp_path, monkeypatch):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk/site.yaml").write_text("url: https://desk.example.test/tracker/")
    monkeypatch.setenv("DESKHAND_PLAYBOOKS", str(tmp_path))
    monkeypatch.setattr(look, "_for_an_author", opened := AsyncMock())
    look.look("/issue5", site="desk")
    assert opened.await_args.args[2] == "https://desk.example.test/tracker/issue5"


async def test_look_sends_none_of_the_pages_writes(rig, tmp_path, pages):
    pages.routes["/"] = "<h1>Inbox</h1><script>fetch('/seen', {method: 'POST'})</script>"
    result = await rig.run(tmp_path, pages.url, "Look", start_url=pages.url, look=True, scope="interact")
    assert ("# Inbox" in result.data["map"], pages.posts) == (True, [])
