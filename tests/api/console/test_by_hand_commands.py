"""On a server with no display, `login` and `record` show their browser in the console."""

import asyncio
import shutil

import psutil
import pytest
from aiohttp import web

from tests.support.challenge import FIELD, PAY, VERIFY, at, click_in_picture
from tests.support.rig import Command, until, write_site

pytestmark = pytest.mark.integration


@pytest.fixture
async def offered(person, api, rig, playbooks, pages):
    """Starts a command, and opens the address that it prints. Gives the command's process."""
    variables = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "DESKHAND_CONSOLE_URL": api.url}
    command, started = Command.at(rig.settings.home, playbooks, pages.url, **variables), []

    async def offered(*arguments, **more):
        started.append(process := command.start(*arguments, **more))
        said = [await asyncio.to_thread(process.stderr.readline) for _ in range(2)]
        assert said[1].startswith(f"{api.url}/#/screens/"), said
        await person.sign_in("dana", at=said[1].strip().partition("#/")[2])
        await person.sees("You have the mouse and keys.")
        return process

    yield offered
    for process in started:
        process.kill()


async def test_login_saves_a_sign_in_and_headed_starts_its_own_display(
    person, offered, rig, playbooks, pages
):
    async def home(request):
        form = f"<form method=post action=/in><input type=password name=p {at(FIELD)}></form>"
        return web.Response(text="Log out" if request.cookies.get("in") else form, content_type="text/html")

    async def sign_in(request):
        assert "Headless" not in request.headers["User-Agent"] or not headed
        return web.Response(status=303, headers={"Location": "/", "Set-Cookie": "in=1"})

    headed = bool(shutil.which("Xvfb") and shutil.which("chromium"))
    pages.routes |= {"/": home, "/in": sign_in}
    site = "url: ${env.SHOP_URL}\nlogin: {signed_in_when: Log out}"
    write_site(playbooks, site, look="steps: [{open: /, expect: Log out}]")
    process = await offered("login", "shop", DESKHAND_HEADED=int(headed))
    displays = [
        each for each in psutil.Process(process.pid).children(recursive=True) if each.name() == "Xvfb"
    ]
    assert len(displays) == headed
    await click_in_picture(person.page, FIELD)
    await person.enter("typed-by-dana")
    printed = await asyncio.to_thread(Command.finish, process)
    assert (printed.code, pages.posts) == (0, [{"p": "typed-by-dana"}]), printed.stderr
    await person.sees("The browser has closed.")
    assert not any(each.is_running() for each in displays)
    assert (await rig.run(playbooks, pages.url, playbook="look")).status == "succeeded"


async def test_record_writes_the_playbook_of_a_job_done_in_the_console(person, offered, playbooks, pages):
    pages.routes[
        "/"
    ] = f"""<h1>New note</h1><form method=post action=/save onsubmit="return confirm('Sure?')">
        <input name=text aria-label=Text {at(FIELD)}>
        <select name=colour aria-label=Colour {at(VERIFY)}><option>Red<option>Green</select>
        <button {at(PAY)}>Save</button></form>"""
    pages.routes["/save"] = "<p role=status>The note was added.</p>"
    write_site(playbooks, "url: ${env.SHOP_URL}")
    process = await offered("record", "Add the note Milk in Green", "--site", "shop", "--name", "add_note")
    page = person.page
    await click_in_picture(page, FIELD)
    await page.keyboard.type("Milk")
    await click_in_picture(page, VERIFY)
    await page.get_by_role("listbox").select_option("Green")
    await page.get_by_role("button", name="OK").click()
    await page.get_by_role("listbox").wait_for(state="detached")
    await click_in_picture(page, PAY)
    await person.sees("Sure?")
    await person.is_accessible("record")
    await page.get_by_role("button", name="OK").click()
    await until(lambda: pages.posts)
    await person.sees("/save")
    await page.get_by_role("button", name="Finish").click()
    printed = await asyncio.to_thread(Command.finish, process)
    assert (printed.code, pages.posts) == (0, [{"text": "Milk", "colour": "Green"}]), printed
    written = (playbooks / "shop/add_note.yaml").read_text()
    assert all(line in written for line in ("fill: Text", "select: Colour", "click: Save", "confirm: true"))
