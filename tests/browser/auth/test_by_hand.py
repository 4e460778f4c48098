import asyncio
import shutil
import subprocess

import pytest

from tests.browser.auth.portal import PASSWORD, USERNAME, form, site_yaml
from tests.support.rig import CREDENTIALS, Command

pytestmark = pytest.mark.integration


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("chromium")):
        pytest.skip("A window needs Xvfb and the full Chromium: apt install xvfb chromium")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.fixture
def login(desk, portal, rig):
    desk.write(site_yaml(steps=""))
    command = Command.at(rig.settings.home, desk.folder, portal.url, DISPLAY="", WAYLAND_DISPLAY="")
    return lambda *options, **variables: asyncio.to_thread(command, "login", "shop", *options, **variables)


async def needs_a_person(desk):
    error = (await desk.run()).error
    assert error.code == "login_failed" and error.message.endswith("deskhand login shop")
    return error.message


async def test_a_login_made_by_hand_serves_runs_until_it_expires(desk, portal, login, display):
    assert "is missing" in await needs_a_person(desk)
    person = (
        f"<img src=/x onerror=\"form=this.closest('form'); form.password.value='{CREDENTIALS['password']}'"
    )
    portal.routes["GET /login"] = lambda *_: form(f'{USERNAME}{PASSWORD}{person}; form.submit()">')
    portal.routes["GET /x"] = lambda *_: form("")
    printed = await login(DISPLAY=display)
    assert printed.code == 0, printed.stderr
    await desk.succeeds("pay")
    portal.routes["GET /login"] = lambda *_: form(USERNAME + PASSWORD)
    portal.sessions.clear()
    desk.write(
        desk.site, look="params: {n: text}\nsteps:\n  - open: /\n  - expect: Orders\n    timeout: 1s\n"
    )
    assert "has expired" in await needs_a_person(desk)
    assert "Dropped 1" in (await login("--forget")).stdout
    assert "is missing" in await needs_a_person(desk)


async def test_with_no_display_and_no_console_it_says_so(login):
    printed = await login()
    assert printed.code == 2 and "no display" in printed.stderr
