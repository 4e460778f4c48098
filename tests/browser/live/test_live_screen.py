"""What a watcher sees of a page, what a person's input does to it, and who may connect."""

import asyncio
import base64
import io

import pytest
from PIL import Image
from playwright.async_api import async_playwright
from pydantic import SecretStr, TypeAdapter

from deskhand.activities.live.channel import ScreenRequest, ask
from deskhand.activities.live.host import ScreenHost
from deskhand.browser.live.controls import Controls
from deskhand.browser.live.screen import LiveScreen
from deskhand.browser.runtime.chromium import Chromium
from deskhand.core.programs import find_browser
from deskhand.core.screens import Input
from deskhand.core.settings import Settings
from deskhand.storage.secrets import Vault
from tests.support.challenge import at
from tests.support.pages import fails
from tests.support.sessions import SECRETS, seated

pytestmark = pytest.mark.integration
EVENTS = TypeAdapter(list[Input])


@pytest.fixture(scope="module")
async def chromium():
    async with async_playwright() as playwright:
        browser = await Chromium.launch(playwright, find_browser(Settings()))
        yield browser
        await browser.close()


@pytest.fixture
async def seat(chromium, pages):
    async with seated(chromium, pages) as seat:
        yield seat


async def image_of(screen):
    picture = await screen.picture()
    while not picture.jpeg:
        picture = await screen.picture(picture.tag)
    return picture, Image.open(io.BytesIO(base64.b64decode(picture.jpeg))).convert("L")


async def test_secrets_are_painted_over_and_the_page_is_left_as_it_is(seat, pages):
    key = SECRETS["api_key"]
    pages.routes["/inner"] = f"<body style='margin: 0'>{key}"
    page = await seat.show(
        f"""<p {at((0, 30))}>Key: {key}</p><input value={key} {at((0, 110))}>
        <iframe src="{pages.url}/inner" {at((0, 160))}></iframe><div {at((0, 260))}>Nothing to hide here</div>
        <script>changes = 0;
        new MutationObserver(() => changes++).observe(document, {{subtree: true, attributes: true}});
        history.replaceState(null, "", "?key={key}")</script>"""
    )
    await page.frames[1].wait_for_load_state()
    screen = LiveScreen(seat.session)
    picture, image = await image_of(screen)

    def contrast(top):
        darkest, lightest = image.crop((26, top + 2, 130, top + 14)).getextrema()
        return lightest - darkest

    assert [contrast(top) < 30 for top in (31, 102, 147, 245)] == [True, True, True, False]
    assert (key in picture.url, await page.evaluate("changes")) == (False, 0)

    waiting = asyncio.create_task(screen.picture(picture.tag))
    await page.evaluate("document.body.style.background = 'red'")
    assert (await waiting).jpeg != picture.jpeg
    screen.close()
    with fails("not_found"):
        await screen.picture()


async def test_one_person_types_chooses_and_answers_dialogs(seat):
    page = await seat.show(
        f"""<input id=note {at((0, 30))}><input type=password {at((0, 80))}>
        <select id=list {at((0, 130))}><option>One<option disabled>Two<option>Three</select>
        <button {at((0, 180))} onclick="this.textContent = prompt('Why?')">Ask</button>"""
    )
    screen = LiveScreen(seat.session)

    async def give(*events, person="dana"):
        await screen.give(person, EVENTS.validate_python(events))

    def click(y):
        return ({"type": kind, "x": 50, "y": y} for kind in ("down", "up"))

    def keys(*names, modifiers=()):
        return ({"type": "key", "key": name, "modifiers": modifiers} for name in names)

    with fails("conflict", "Take over"):
        await give(*click(30))
    async with screen.worked_by(controls := Controls(seat.session, press=seat.session.give_input)):
        await give(
            *click(30), *keys("x"), *keys("a", modifiers=["ControlOrMeta"]), *keys("Z", "é", " ", "+", "q")
        )
        await give(*keys("Backspace", "NoSuchKey"), {"type": "text", "text": "東京"})
        with fails("conflict", "dana has"):
            await give(*keys("y"), person="eve")
        await give(*click(80), {"type": "text", "text": "my-own-password"}, *click(130))
        assert (await screen.picture()).prompt.options == ("One", "Three")
        await give({"type": "reply", "option": 1}, *click(180))
        assert (await screen.picture()).prompt.message == "Why?"
        await give({"type": "reply", "text": "Because"}, {"type": "hand_back"})
        assert controls.handed_back.is_set()
    shown = await page.evaluate("[note.value, list.value, document.querySelector('button').textContent]")
    assert shown == ["Zé +東京", "Three", "Because"]
    assert seat.session.scrubber.text("my-own-password") == "${secret.typed_password}"


async def test_only_a_holder_of_the_seal_key_gets_a_picture(seat):
    await seat.show("Hello")
    ours, theirs = (Settings(seal_key=SecretStr(key)) for key in ("ours", "theirs"))
    host, request = ScreenHost(ours), ScreenRequest(name="one")
    async with host.listening():
        async with host.showing("one", seat.session) as address:
            assert (await ask(Vault(ours), address, request)).url == f"{seat.pages.url}/"
            with fails("conflict", "DESKHAND_SEAL_KEY"):
                await ask(Vault(theirs), address, request)
        with fails("not_found"):
            await ask(Vault(ours), address, request)
