import pytest

from deskhand.activities.logins.accounts import saved_folder
from deskhand.playbooks.site import Site
from tests.browser.auth.portal import HOME, PASSWORD, STEPS, USERNAME, Portal, form, html, redirect, site_yaml
from tests.support.rig import CREDENTIALS, until

pytestmark = pytest.mark.integration


async def stored(desk):
    store, folder = desk.rig.runs.store, saved_folder(Site(name="shop", url=desk.portal.url))
    return {f"{folder}/{name}": await store.get(f"{folder}/{name}") for name in await store.names(folder)}


async def test_a_cold_run_reuses_the_sealed_login_with_no_more_activities(desk, portal):
    await desk.succeeds()
    warm = await desk.succeeds()
    desk.go_cold()
    cold = await desk.succeeds()
    assert len(portal.passwords) == 1
    assert await desk.activities(cold.run_id) == await desk.activities(warm.run_id)
    assert set(await desk.activities(warm.run_id)) == {"lease", "step"}
    files = [path.read_bytes() for path in desk.rig.settings.home.rglob("*") if path.is_file()]
    for secret in (*portal.sessions, CREDENTIALS["password"]):
        assert not any(secret.encode() in content for content in files)


async def test_a_login_that_cannot_be_opened_is_replaced(desk, portal):
    await desk.succeeds()
    for key in await stored(desk):
        await desk.rig.runs.store.put(key, b"sealed with another key")
    desk.go_cold()
    await desk.succeeds()
    assert len(portal.passwords) == 2


async def test_a_newer_saved_login_is_tried_before_the_password(desk, portal):
    await desk.succeeds()
    first = desk.site
    portal.sessions.clear()
    desk.go_cold()
    await desk.succeeds()
    desk.write(first)
    await desk.succeeds("pay")
    assert (len(portal.passwords), portal.payments) == (2, 1)


async def test_a_login_that_expires_in_the_middle_of_a_run_is_renewed(desk, portal):
    portal.routes["GET /last"] = lambda *_: portal.sessions.clear() or html(HOME)
    steps = "  - open: /last\n  - open: /\n  - click: Pay\n    expect: Paid\n"
    desk.write(desk.site, pay=f"params: {{n: text}}\nsteps:\n{steps}")
    await desk.succeeds("pay")
    assert (len(portal.passwords), portal.payments) == (2, 1)


async def test_a_rotated_cookie_is_saved_again(desk, portal):
    def rotate(request, fields):
        if not portal.knows(request):
            return redirect("/login")
        portal.sessions.clear()
        return portal.with_session(html(HOME))

    await desk.succeeds()
    before, portal.routes["GET /"] = await stored(desk), rotate
    await desk.succeeds()

    async def changed():
        return await stored(desk) != before

    await until(changed)
    desk.go_cold()
    await desk.succeeds()
    assert len(portal.passwords) == 1


async def test_local_storage_session_storage_and_indexeddb_are_restored(desk, portal):
    database = (
        "const db = indexedDB.open('app'); db.onupgradeneeded = () => db.result.createObjectStore('s');"
    )
    portal.accepted = lambda: html(f"""<script>{database} localStorage.a = sessionStorage.b = 1;
        db.onsuccess = () => {{ const t = db.result.transaction('s', 'readwrite');
          t.objectStore('s').put(1, 'c'); t.oncomplete = () => location = '/' }}</script>""")
    portal.routes["GET /"] = lambda *_: html(f"""<body><script>{database}
        db.onsuccess = () => db.result.transaction('s').objectStore('s').get('c').onsuccess = (got) => {{
          if (got.target.result && localStorage.a && sessionStorage.b) document.body.innerHTML = '{HOME}';
          else location = '/login' }}</script>""")
    await desk.succeeds()
    desk.go_cold()
    await desk.succeeds()
    assert len(portal.passwords) == 1


@pytest.mark.parametrize("shape", ["form_at_any_address", "two_pages"])
async def test_a_restored_login_is_seen_to_have_expired_on_open(desk, portal, shape):
    if shape == "two_pages":
        portal.routes["GET /login"] = lambda *_: form(USERNAME, "/password")
        portal.routes["POST /password"] = lambda *_: form(PASSWORD)
        desk.write(site_yaml(STEPS.replace("    - fill: Password", "    - click: Go\n    - fill: Password")))
    else:
        portal.signed_out = lambda request: form(USERNAME + PASSWORD)
    desk.write(
        desk.site, pay="params: {n: text}\nsteps:\n  - open: /orders\n  - click: Pay\n    expect: Paid\n"
    )
    await desk.succeeds()
    portal.sessions.clear()
    desk.go_cold()
    result = await desk.succeeds("pay")
    assert (result.actions[0].action, result.actions[0].outcome[:7]) == ("open /orders", "failed:")
    assert (len(portal.passwords), portal.payments) == (2, 1)


async def test_a_write_that_is_sent_on_to_the_identity_provider_is_in_doubt(desk, portal):
    async with Portal() as provider:
        elsewhere = f"http://localhost:{provider.port}"
        portal.signed_out = lambda request: redirect(f"{elsewhere}/start")
        portal.routes["GET /back"] = lambda *_: portal.with_session(redirect("/"))
        provider.accepted = lambda: redirect(f"{portal.url}/back")
        desk.write(site_yaml(more=f"origins: [{elsewhere}]\n"))
        await desk.succeeds()
        desk.go_cold()
        portal.routes["POST /pay"] = lambda request, fields: portal.signed_out(request)
        result = await desk.run("pay")
    assert (result.status, [write.state for write in result.writes]) == ("needs_review", ["unknown"])
    assert "login page" in result.writes[0].note and len(provider.passwords) == 1
