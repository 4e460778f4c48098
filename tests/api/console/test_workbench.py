"""The workbench in the console, on the example shop, whose database is the witness of what was sent."""

import base64
import io
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from PIL import Image
from playwright.async_api import expect
from pydantic import SecretStr

from deskhand.playbooks.library.lookup import Library
from tests.support.api import api_for
from tests.support.rig import CREDENTIALS, until

pytestmark = pytest.mark.integration
KEYS = "ann:author:ann,bo:author+run+approve:bo,pat:author+publish:pat,ops:run+approve:ops"
NOTE = """<style>body, form, p {{margin: 0}} * {{box-sizing: border-box}} p, input, button {{display: block;
height: 40px; width: 300px}}</style><p>{password}</p><form method=post action=/notes><input aria-label=Note
name=note><button>Save</button></form><p>Plain words</p><table><tr><th>Name<th>Do<tr><td>Ada<td><button>Edit
</button><tr><td>Bob<td><button style="position: absolute; top: 400px; left: 0">Edit</button></table>
<p style="margin-top: 2000px">The end</p>"""
LOGIN = """login:
  steps:
    - {open: /}
    - {fill: Note, with: "${secret.password}"}
  signed_in_when: Plain words
"""
GUARDED = """steps: [click: Save]
may_write: [{request: POST /notes, approve: {by: dana}}]
"""


@pytest.fixture
def serve(rig, playbooks, monkeypatch):
    @asynccontextmanager
    async def serve(url, **settings):
        monkeypatch.setenv("SHOP_URL", url)
        for name, value in CREDENTIALS.items():
            monkeypatch.setenv(f"DESKHAND_SECRET_SHOP_{name.upper()}", value)
        async with api_for(rig, playbooks, url, api_keys=SecretStr(KEYS), **settings) as api:
            yield api

    return serve


@pytest.fixture
async def api(serve, shop):
    async with serve(shop.url, workbench_saving=True) as api:
        yield api


async def test_an_author_writes_a_playbook_in_the_console(person, api, shop, order, playbooks):
    page, step = person.page, person.page.get_by_label("Step", exact=True)
    yaml = page.get_by_label("The playbook's YAML")

    def status():
        return shop.query(f"select status from shop_order where number = '{order}'")[0][0]

    await page.set_viewport_size({"width": 1500, "height": 1000})
    await person.sign_in("admin", at="workbench")
    await person.press("button", "Open a session")
    await person.is_at("A new playbook")
    await person.tab_to(yaml)
    await page.keyboard.press("ControlOrMeta+a")
    text = "params:\n  order: text\nsteps:\n  # The list.\n  - opne: /admin/shop/order/?q=${order}\n"
    await page.keyboard.insert_text(text)
    await person.press("button", "Go to line 5")
    await person.sees('Did you mean "open"')
    await page.keyboard.insert_text("  - open: /admin/shop/order/?q=${order}")
    await person.press("button", "Next step")
    await person.sees("Give the param a value first")
    await page.get_by_label("order", exact=True).focus()
    await person.enter(str(order))
    await yaml.press("ControlOrMeta+Enter")
    await person.sees("1 of 1 steps done")

    # The one use of the mouse: a click on the order's link in the picture.
    browser = api.service.workbenches.of("admin").editor._browser.session.driver.page
    link = await browser.locator("#result_list tbody th a").bounding_box()
    scale = (await page.locator("canvas").bounding_box())["width"] / browser.viewport_size["width"]
    await page.locator("canvas").click(position={"x": (link["x"] + 9) * scale, "y": (link["y"] + 7) * scale})
    await expect(step).to_be_focused()
    await page.keyboard.press("Enter")
    await person.sees("2 of 2 steps done")
    await person.tab_to(page.get_by_label("Find a control"))
    await person.enter("select: Status")
    await person.enter("Cancelled")
    await person.sees("3 of 3 steps done")
    await person.enter("click: Save")
    await expect(page.get_by_role("heading", name="is held")).to_be_focused()
    await expect(yaml).not_to_be_editable()
    await person.sees("cancelled", within=".held")
    await person.is_accessible("workbench")
    assert status() == "open"
    await person.press("button", "Send it")
    await person.sees("4 of 4 steps done")
    assert status() == "cancelled"

    await page.get_by_label("Name", exact=True).fill("call_off")
    await person.type("Directive", f"Call off order {order}")
    async with page.expect_download() as saved:
        await person.press("button", "Download")
    downloaded = (await (await saved.value).path()).read_text()
    assert "# The list." in downloaded
    assert str(order) not in downloaded
    assert not (playbooks / "shop/call_off.yaml").exists()
    await person.press("button", "Save")
    await person.sees("Saved playbooks/shop/call_off.yaml")
    assert (playbooks / "shop/call_off.yaml").read_text() == downloaded
    plan = Library(playbooks, {"SHOP_URL": shop.url}).plan(directive="Call off order 7")
    assert [rule.request.method for rule in plan.playbook.may_write] == ["POST"]

    (playbooks / "shop/call_off.yaml").write_text(f"{downloaded}# A colleague's change.\n")
    await person.press("button", "Save")
    await person.press("button", "Replace")
    await person.sees("call_off.yaml has changed since you opened it")
    await person.press("button", "End session")
    await person.press("button", "End it")
    await person.is_at("Workbench")
    assert browser.is_closed()


async def test_a_session_keeps_to_roles_and_rules_and_frees_its_browser(serve, pages, playbooks, monkeypatch):

    posts, site = [], playbooks / "shop/site.yaml"

    async def answer(request):
        posts.extend([request.path] * (request.method == "POST"))
        return web.Response(text=NOTE.format(**CREDENTIALS), content_type="text/html")

    pages.routes.update(dict.fromkeys(["/", "/notes"], answer))
    site.write_text(plain := f"url: {pages.url}\n{LOGIN}")
    async with serve(pages.url, max_workbenches=1) as api:

        async def ask(key, route="", **body):
            return await api.http.post(
                f"/workbench{route}", json=body, headers={"Authorization": f"Bearer {key}"}
            )

        async def give(line, key="bo", **more):
            return await ask(key, f"/{id}/commands", line=line, **more)

        async def picked(y):
            return (await ask("bo", f"/{id}/pick", x=20, y=y)).json().get("step")

        assert (await ask("ops", site="shop")).status_code == 403
        opened = await ask("bo", site="shop")
        assert opened.status_code == 201, opened.text
        id = opened.json()["id"]
        assert "has a session already" in (await ask("bo", site="shop")).text
        assert "in use, by bo" in (await ask("ann", site="shop")).text
        assert (await give("show", key="ann")).status_code == 404

        screen = await api.http.get(f"/workbench/{id}/screen", headers={"Authorization": "Bearer bo"})
        image = Image.open(io.BytesIO(base64.b64decode(screen.json()["jpeg"]))).convert("L")
        assert all(70 < image.getpixel((x, 8)) < 100 for x in range(5, 70))
        assert [await picked(y) for y in (10, 60, 100, 130, 420)] == [
            None,
            'fill: Note, with: ""',
            "click: Save",
            "expect: Plain words",
            "click: Edit, in_row: {Name: Bob}",
        ]
        await ask("bo", f"/{id}/scroll", type="wheel", x=20, y=20, down=40)
        assert await picked(60) == "click: Save"
        assert "none of the server's secrets" in (await give("fill: Note, with: ${secret.password}")).text

        # An edit of a step that was done takes the page back to before it.
        await give("fill: Note, with: first")
        await ask("bo", f"/{id}/text", text="steps:\n- {fill: Note, with: second}\n- click: Save\n")
        held = (await give("run")).json()["held"]
        assert held["fields"] == {"note": ["second"]}
        seen = {"held": held["number"]}
        assert (await give("send", held=held["number"] + 1)).status_code == 409
        for line in ("save note", "reads", "noise"):
            assert "Saving is off" in (await give(line, **seen)).text
        site.write_text(f"{plain}approve: [{{request: POST /notes, by: dana}}]\n")
        assert "needs the approval of dana" in (await give("send", **seen)).text
        site.write_text(plain)
        (guarded := playbooks / "shop/guarded.yaml").write_text(GUARDED)
        assert "needs the approval of dana" in (await give("send", **seen)).text
        guarded.unlink()
        (profiles := playbooks.parent / "profiles").mkdir()
        (profiles / "look.yaml").write_text("scope: read\n")
        limits = {"profiles": profiles, "api_profile": "look", "workbench_saving": True}
        api.service.settings = api.service.settings.model_copy(update=limits)
        assert "allows no write" in (await give("send", **seen)).text
        assert "needs the role publish" in (await give("save note")).text

        session = api.service.workbenches.of("bo")
        browser = session.editor._browser.session.driver.page
        monkeypatch.setattr("deskhand.api.workbench.sessions.GONE_SECONDS", 0)

        async def is_freed():
            return "You were away" in str(session.reply.notes)

        await until(is_freed)
        monkeypatch.setattr("deskhand.api.workbench.sessions.GONE_SECONDS", 60)
        assert browser.is_closed()
        assert "second" in session.editor.text().text
        id = (await ask("ann", site="shop")).json()["id"]
        held = (await give("click: Save", key="ann")).json()["held"]
        assert "needs both the roles" in (await give("send", key="ann", held=held["number"])).text
    assert posts == []
