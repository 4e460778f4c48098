import struct

import pytest

from deskhand.browser.vision.screen import Screen
from deskhand.core.errors import Code
from deskhand.playbooks.gestures import Viewport, chord, parse_action
from tests.support.pages import fails
from tests.support.sessions import SECRETS, seated


class Eyes:
    """Stands in for a model's sight: it knows where things are, and acts only by coordinates."""

    def __init__(self, seat, viewport):
        self.seat, self.screen = seat, Screen.of(seat.session, viewport)

    async def do(self, type, **fields):
        files = {"files": ["a.png", "b.csv"], "local_copy": self._copy}
        action = parse_action({"type": type, **fields})
        return await self.seat.attempt(lambda: self.screen.perform(action, SECRETS, **files))

    async def look(self):
        return await self.seat.attempt(self.screen.look)

    async def click(self, selector, **fields):
        await self.look()
        frames = [
            each for each in self.seat.session.driver.page.frames if await each.query_selector(selector)
        ]
        box = await frames[0].locator(selector).bounding_box()
        return await self.do("click", x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2, **fields)

    async def choose(self, label):
        await self.look()
        part = next(each for each in self.screen.popup.parts if each.label == label)
        return await self.do("click", x=part.left + 20, y=part.top + 10)

    async def _copy(self, name):
        (self.folder / name).write_text("a,b")
        return str(self.folder / name)


@pytest.fixture
async def seat(gated_chromium, pages):
    async with seated(gated_chromium, pages) as seat:
        yield seat


def size_of(png):
    return struct.unpack(">II", png[16:24])


def test_actions_and_keys_are_understood_as_each_provider_words_them():
    pairs = [
        (
            {"action": "triple_click", "coordinate": [1, 2], "text": "shift"},
            {"type": "click", "x": 1, "y": 2, "count": 3, "keys": ["shift"]},
        ),
        (
            {"action": "left_click_drag", "start_coordinate": [1, 2], "coordinate": [3, 4]},
            {"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]},
        ),
        (
            {"action": "scroll", "scroll_direction": "up", "scroll_amount": 2},
            {"type": "scroll", "scroll_y": -200},
        ),
        ({"action": "key", "text": "ctrl+a"}, {"type": "press_keys", "keys": ["ctrl+a"]}),
        ({"action": "wait", "duration": 2}, {"type": "wait", "ms": 2000}),
    ]
    for one, other in pairs:
        assert parse_action(one) == parse_action(other)
    for bad in (
        {},
        {"type": "fly"},
        {"type": "drag"},
        {"type": "move", "x": "nan", "y": 1},
        {"type": "wait", "seconds": 999},
    ):
        with fails(Code.BAD_VALUE, "not a valid action"):
            parse_action(bad)
    assert chord(("A", "CTRL")) == chord(("Control_L+a",)) == ("Control", "a")
    assert chord(("Page_Down", "ARROWLEFT", "Return", "ctrl++")) == (
        "Control",
        "PageDown",
        "ArrowLeft",
        "Enter",
        "+",
    )
    with fails(Code.BAD_VALUE, 'no key "hello"'):
        chord(("hello",))


async def test_a_canvas_gets_trusted_input_at_the_pixel_that_the_image_shows(seat):
    page = await seat.show("""<body style="margin: 0"><canvas width=1900 height=3000 tabindex=0></canvas>
      <script>seen = [];
      for (const type of ["click", "dblclick", "contextmenu", "pointerdown", "pointerup", "keydown"])
        addEventListener(type, (e) =>
          e.isTrusted && seen.push([type, e.key ?? [e.x | 0, e.y | 0], e.shiftKey].join()))</script>""")
    before, eyes = page.viewport_size, Eyes(seat, Viewport(width=1920, height=1080))
    assert size_of((await eyes.look()).png) == (1429, 804)
    assert (
        await eyes.do("double_click", x=1000, y=600, keys=["SHIFT"])
        == "SHIFT double click (1000, 600) on canvas"
    )
    await eyes.do("click", x=0, y=803, button="right")
    await eyes.do("drag", path=[[100, 100], [200, 300], [714, 402]])
    await eyes.do("type", text="a\n")
    await eyes.do("scroll", scroll_y=300)
    wanted = {"dblclick,1343,806,true", "contextmenu,0,1078,false", "pointerdown,134,134,false"}
    wanted |= {"pointerup,959,540,false", "keydown,a,false", "keydown,Enter,false"}
    assert wanted <= set(await page.evaluate("seen"))
    assert await page.evaluate("scrollY") == 403
    with fails(Code.BAD_VALUE, "1429 by 804"):
        await eyes.do("click", x=1429, y=5)
    await eyes.do("zoom", region=[0, 0, 402, 402])
    assert size_of((await eyes.look()).png) == (804, 804)
    await seat.session.close_page()
    assert page.viewport_size == before


async def test_native_lists_pickers_and_dialogs_are_seen_and_used_and_the_write_goes_once(
    seat, pages, tmp_path
):
    pages.routes["/form"] = f"""<form method=post action=/save enctype=multipart/form-data target=_top>
      <select name=n aria-label=Number>{"".join(f"<option>{n}" for n in range(60))}</select>
      <select name=status aria-label=Status><option>Open<option>&lt;b>Cancelled</select>
      <input type=date name=day aria-label=Day><input type=file name=file accept=.csv>
      <input type=hidden name=why>
      <button onclick="return confirm('Refund it?') && (why.value = prompt('Why?', 'none'))">Refund</button>
      </form>"""
    await seat.show("<h1>Order</h1><iframe src=/form style='margin: 40px; width: 700px'></iframe>")
    eyes = Eyes(seat, Viewport(width=900, height=600))
    eyes.folder = tmp_path
    await eyes.click("[name=n]")
    await eyes.do("scroll", scroll_y=600)
    await eyes.choose("30")
    await eyes.click("[name=status]")
    await eyes.do("type", text="cancel\n")
    await eyes.click("[name=day]")
    assert "YYYY-MM-DD" in (await eyes.look()).note
    await eyes.do("type", text="2030-02-03")
    await eyes.click("[name=file]")
    assert await eyes.choose("b.csv") == 'click (240, 162) in the file chooser: chose "b.csv"'
    assert 'on button "Refund"' in await eyes.click("button")
    assert eyes.screen.blocked
    assert '"Refund it?"' in (await eyes.look()).note
    await eyes.choose("Cancel")
    assert not pages.posts
    await eyes.click("button")
    assert "not done" in await eyes.do("keypress", keys=["ENTER"])
    await eyes.look()
    await eyes.do("keypress", keys=["ENTER"])
    await eyes.look()
    await eyes.do("type", text="late")
    await eyes.choose("OK")
    assert (await eyes.look()).url.endswith("/save")
    (post,) = pages.posts
    assert post.pop("file").filename == "b.csv"
    assert post == {"n": "30", "status": "<b>Cancelled", "day": "2030-02-03", "why": "late"}
    assert (seat.writes[0].cause.controls, seat.writes[0].cause.filled) == (("Refund",), True)


async def test_secrets_are_typed_only_where_they_belong_and_never_seen(seat):
    page = await seat.show(f"""<style>* {{ font: 16px monospace }}</style><input id=note aria-label=Note>
      <input id=pass type=password><p>{SECRETS["api_key"]}</p>
      <iframe sandbox=allow-scripts srcdoc="<input id=far type=password>"></iframe>""")
    eyes = Eyes(seat, Viewport(width=640, height=480))
    await eyes.click("#note")
    with fails(Code.BAD_VALUE, "only into a password field"):
        await eyes.do("type", text="${secret.password}")
    with fails(Code.ACTION_FAILED, "clipboard"):
        await eyes.do("keypress", keys=["CMD", "V"])
    assert "${secret.api_key}" in await eyes.do("type", text="${secret.api_key}")
    assert await page.input_value("#note") == SECRETS["api_key"]
    shown, other = (await eyes.look()).png, "x" * len(SECRETS["api_key"])
    seat.session.scrubber.add("other", other)
    await page.evaluate("x => (note.value = document.querySelector('p').textContent = x)", other)
    assert (await eyes.look()).png == shown
    await eyes.click("#pass")
    await eyes.do("type", text="${secret.password}")
    assert await page.input_value("#pass") == SECRETS["password"]
    await eyes.click("#far")
    with fails(Code.ORIGIN_BLOCKED):
        await eyes.do("type", text="${secret.password}")


async def test_tabs_downloads_the_browsers_keys_and_a_refused_write(seat, pages):
    pages.routes["/two"] = (
        "<title>Two</title><form method=post><input><input type=submit value=Delete></form>"
    )
    pages.routes["/rows"] = "a,b"
    await seat.show(
        "<title>One</title><a href=/two target=_blank>Open</a> <a href=/rows download=r.csv>Get</a>"
    )
    eyes = Eyes(seat, Viewport(width=640, height=480))
    async with seat.session.driver.page.expect_download():
        await eyes.click("[download]")
    await eyes.click("[target]")
    assert [name for name, _ in seat.session.driver.downloads] == ["r.csv"]
    sight = await eyes.look()
    assert (sight.title, size_of(sight.png), "tab 2 of 2" in sight.note) == ("Two", (640, 480), True)
    seat.refusing = True
    await eyes.click("input:not([type])")
    with fails(Code.WRITE_BLOCKED):
        await eyes.do("keypress", keys=["Return"])
    assert (seat.writes[0].cause.controls, seat.writes[0].cause.filled, pages.posts) == (
        ("Delete",),
        False,
        [],
    )
    assert seat.session.acted
    for keys, title in (("ctrl+w", "One"), ("ctrl+l", "One"), (None, "Two"), ("alt+Left", "One")):
        await (eyes.do("keypress", keys=[keys]) if keys else eyes.do("type", text="/two\n"))
        assert (await eyes.look()).title == title
    await seat.session.driver.page.evaluate("setTimeout(() => alert('Late'))")
    assert '"Late"' in (await eyes.look()).note
    await seat.session.close_page()
    assert seat.session.driver.url == "about:blank"


async def test_a_typed_value_that_the_page_changes_is_not_sent_until_it_is_typed_again(seat, pages):
    await seat.show("""<form method=post action=/save><p><input name=amount id=amount
        onchange="value = Math.min(value, 100)"></p><p><button>Save</button></form>""")
    eyes = Eyes(seat, Viewport())
    await eyes.click("#amount")
    await eyes.do("type", text="250")
    with fails(Code.BAD_VALUE, 'from "250" to "100"'):
        await eyes.click("button")
    await eyes.click("#amount")
    await eyes.do("keypress", keys=["ctrl", "a"])
    await eyes.do("type", text="90")
    await eyes.click("button")
    assert pages.posts == [{"amount": "90"}]
