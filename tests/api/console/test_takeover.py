"""A person takes over a run's browser: at a CAPTCHA, at a step that says so, and at a sign-in."""

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support import challenge
from tests.support.api import bearer
from tests.support.challenge import DELETE, FIELD, PAY, PAY_INVOICE, SITE, VERIFY, WORD, at, click_in_picture
from tests.support.rig import until, write_site
from tests.support.scripted_model import done, in_turn
from tests.support.widgets import install_widgets

pytestmark = pytest.mark.integration
BY_HAND = PAY_INVOICE.replace("click: Pay", "click: Settle\n    on_failure: person\n    timeout: 0.2s")


@pytest.fixture
def start(rig, api, playbooks, pages, monkeypatch):
    monkeypatch.setattr("deskhand.browser.auth.captchas.ALONE_SECONDS", 0.2)
    challenge.serve_challenge(pages)

    async def start(playbook, site=SITE, **fields):
        write_site(playbooks, site, pay=playbook)
        handle = await rig.start(playbooks, pages.url, playbook="pay", takeover_minutes=5, **fields)
        assert (await rig.waiting(handle)).kind == "intervention"
        return handle

    return start


async def take_over(api, handle):
    """Gives a function that sends dana's input. A pair of numbers is a click."""
    path = f"/runs/{handle.id}"
    assert (await api.http.post(f"{path}/take_over", headers=bearer("dana"))).is_success

    async def has_it():
        return (await api.http.get(f"{path}/screen")).json().get("held_by") == "dana"

    async def give(*given, name="dana"):
        events = [
            event
            for each in given
            for event in (
                [each]
                if isinstance(each, dict)
                else [{"type": k, "x": each[0], "y": each[1]} for k in ("down", "up")]
            )
        ]
        return await api.http.post(f"{path}/screen/input", json={"events": events}, headers=bearer(name))

    await until(has_it)
    return give


async def test_a_person_solves_a_captcha_in_the_console_and_the_run_ends_verified(
    person, api, rig, start, pages
):
    install_widgets()  # A first install would stall the worker in the middle of the turn.
    handle = await start(PAY_INVOICE)
    page, path = person.page, f"/runs/{handle.id}"
    assert (await api.http.get(f"{path}/screen", headers=bearer("viewer"))).json()["url"].endswith("/invoice")
    assert (await api.http.post(f"{path}/approve")).status_code == 409
    await person.sign_in("dana", at="inbox")
    await person.press("button", "Take over")
    await person.sees("You have the mouse and keys.")
    for name, status in (("viewer", 403), ("admin", 409)):
        body = {"events": [{"type": "hand_back"}]}
        assert (
            await api.http.post(f"{path}/screen/input", json=body, headers=bearer(name))
        ).status_code == status

    await click_in_picture(page, DELETE)
    await person.sees("/delete: it is not in may_write", within=".screen")
    await person.is_accessible("takeover")
    await click_in_picture(page, FIELD)
    await page.keyboard.type(WORD)
    await click_in_picture(page, VERIFY)
    await until(lambda: pages.gets.count("/invoice") > 1)
    await page.keyboard.press("Shift+Escape")
    await expect(page.get_by_role("button", name="Hand back")).to_be_focused()
    await page.keyboard.press("Enter")

    result = await rig.runs.result(handle)
    assert (result.status, result.verified, pages.posts) == ("succeeded", True, [{"word": WORD}, {}])
    assert [(w.state, w.by) for w in result.writes] == [("blocked", "dana"), ("confirmed", None)]
    assert [(each.by, each.verdict) for each in result.decisions] == [("dana", "took_over")]
    await expect(page.get_by_role("img", name="The browser's page")).to_be_hidden()
    history = b"".join(event.SerializeToString() for event in await rig.events(handle.id))
    assert WORD.encode() not in history and b"/9j/" not in history
    assert (await api.http.get(f"{path}/screen")).status_code == 404


async def test_a_persons_write_is_theirs_and_the_steps_check_decides(api, rig, start, pages):
    pages.routes["/invoice"] = challenge.INVOICE
    give = await take_over(api, handle := await start(BY_HAND))
    await give(PAY, {"type": "hand_back"})
    result = await rig.runs.result(handle)
    assert (result.verified, [(w.state, w.by) for w in result.writes]) == (True, [("confirmed", "dana")])

    give = await take_over(api, handle := await start(BY_HAND.replace("0.2s", "0.3s")))
    await give({"type": "hand_back"})
    result = await rig.runs.result(handle)
    assert (result.error.code, len(pages.posts)) == ("check_failed", 1)


async def test_a_stop_takes_the_browser_back_and_a_dry_run_sends_nothing(api, rig, start, pages):
    pages.routes["/invoice"] = challenge.INVOICE
    give = await take_over(api, handle := await start(BY_HAND, dry_run=True))
    await give(PAY)
    assert ((await rig.runs.result(handle)).status, pages.posts) == ("previewed", [])

    give = await take_over(api, handle := await start(BY_HAND))
    await give(PAY)
    await until(lambda: pages.posts)
    await api.http.post(f"/runs/{handle.id}/stop")
    result = await rig.runs.result(handle)
    assert ([(w.state, w.by) for w in result.writes], len(pages.posts)) == ([("confirmed", "dana")], 1)


async def test_the_agent_goes_on_after_a_person_has_solved_its_captcha(
    api, rig, start, playbooks, pages, model
):
    write_site(playbooks, SITE)
    challenge.serve_challenge(pages, whole_page=True)
    model.script, asked = in_turn(done()), {"start_url": f"{pages.url}/invoice", "model": model.name}
    handle = await rig.start(playbooks, pages.url, "What is the number?", takeover_minutes=5, **asked)
    await rig.waiting(handle)
    give = await take_over(api, handle)
    await give(VERIFY)
    await until(lambda: pages.gets.count("/invoice") > 1)
    await give({"type": "hand_back"})
    assert (await rig.runs.result(handle)).status == "succeeded"
    assert "Invoice 7" in model.requests[-1].text


@pytest.mark.parametrize("steps", ["", "steps: [{click: Continue}],"], ids=["no steps", "captcha"])
async def test_a_sign_in_by_hand_ends_by_itself_and_is_saved(api, rig, start, playbooks, pages, steps):
    async def home(request):
        form = f"""<title>Just a moment...</title>
            <div class=h-captcha style="width: 99px; height: 65px"></div>
            <form method=post action=/in><input type=password name=p {at(FIELD)}></form>"""
        return web.Response(text="Log out" if request.cookies.get("in") else form, content_type="text/html")

    async def sign_in(_):
        return web.Response(status=303, headers={"Location": "/", "Set-Cookie": "in=1"})

    pages.routes |= {"/": home, "/in": sign_in}
    site = f"url: ${{env.SHOP_URL}}\nlogin: {{{steps} signed_in_when: Log out}}"
    give = await take_over(api, handle := await start("steps: [{open: /, expect: Log out}]", site))
    await give(FIELD, {"type": "text", "text": "typed-by-dana"}, {"type": "key", "key": "Enter"})
    result = await rig.runs.result(handle)
    assert (result.status, result.writes, pages.posts) == ("succeeded", (), [{"p": "typed-by-dana"}])
    assert (await rig.run(playbooks, pages.url, playbook="pay")).status == "succeeded"
