import asyncio
import base64
import os

import pyotp
import pytest

from deskhand.runs.decisions import Reply
from deskhand.storage.secrets import Vault
from tests.browser.auth.portal import STEPS, form, html, site_yaml
from tests.support.rig import CREDENTIALS, Command, until

pytestmark = pytest.mark.integration
WRONG = CREDENTIALS | {"password": "not-the-password"}
CODE = "<label>Code <input name=code></label>"
ASKING = "params: {n: text}\nsteps:\n  - open: /\n  - ask: Go on?\n    as: word\n  - expect: Orders\n"


def ask_for_code(portal):
    codes = []
    portal.accepted = lambda: form(CODE, "/code")
    portal.routes["POST /code"] = lambda _, fields: (
        codes.append(fields["code"]) or portal.with_session(html("Log out"))
    )
    return codes


async def test_runs_that_start_together_sign_in_once(desk, portal):
    await asyncio.gather(*(desk.succeeds() for _ in range(3)))
    assert len(portal.passwords) == 1


async def test_a_worker_that_dies_while_signing_in_does_not_block_the_account(desk, portal, rig):
    portal.open_for_logins.clear()
    with rig.worker("dying-login") as worker:
        doomed = await desk.start(queue="dying-login")
        await until(lambda: portal.passwords, 120)
        second = await desk.start()
        worker.kill()
    portal.open_for_logins.set()
    assert (await rig.runs.result(second)).status == "succeeded"
    await doomed.terminate()


async def test_a_run_beyond_sessions_is_queued_holds_no_slot_and_can_be_stopped(desk, rig):
    desk.write(site_yaml(more="sessions: 1\n"), asking=ASKING)
    first = await desk.start("asking")
    await rig.waiting(first)
    stopped, patient = await desk.start(), await desk.start()

    async def both_wait():
        return all(["wait_for_turn" in await desk.activities(run.id) for run in (stopped, patient)])

    await until(both_wait)
    assert (await rig.runs.get(patient.id)).status == "queued"
    await desk.succeeds(credentials=CREDENTIALS | {"username": "another"})
    await rig.runs.stop(stopped.id)
    assert (await rig.runs.result(stopped)).status == "stopped"
    await rig.runs.reply(first.id, Reply(by="ada", answer="yes"))
    assert [(await rig.runs.result(run)).status for run in (first, patient)] == ["succeeded"] * 2


async def test_a_rejected_password_is_tried_once_until_it_changes_or_a_person_says_so(desk, portal, rig):
    desk.write(site_yaml(STEPS + "      expect: Log out\n      timeout: 1s\n"))
    for result in await asyncio.gather(*(desk.run(credentials=WRONG) for _ in range(3))):
        assert result.error.code == "login_failed" and "deskhand login shop --retry" in result.error.message
    assert len(portal.passwords) == 1
    command = Command.at(rig.settings.home, desk.folder, portal.url)
    assert "tries the password again" in (await asyncio.to_thread(command, "login", "shop", "--retry")).stdout
    await desk.run(credentials=WRONG)
    await desk.succeeds()
    assert len(portal.passwords) == 3


async def test_a_password_that_a_request_step_sent_is_tried_once(desk, portal):
    portal.routes["POST /login"] = lambda *_: html("No", status=401)
    desk.write(site_yaml("    - request: POST /login\n      form:\n        password: ${secret.password}\n"))
    assert [(await desk.run()).error.code for _ in range(2)] == ["login_failed"] * 2
    assert len(portal.passwords) == 1


@pytest.mark.parametrize("fault", ["bad_gateway", "renamed_button", "wrong_check"])
async def test_other_failures_do_not_count_as_a_rejection(desk, portal, fault):
    steps, routes = STEPS + "      expect: Log out\n      timeout: 1s\n", dict(portal.routes)
    page = routes["GET /login"](None, None).text
    if fault == "renamed_button":
        chatter = "<script>oninput = () => fetch('/typing', {method: 'POST'})</script>"
        portal.routes["GET /login"] = lambda *_: html(page + chatter)
    if fault == "bad_gateway":
        portal.routes["POST /login"] = lambda *_: html(page, status=502)
    changes = {"renamed_button": ("click: Go", "click: Enter"), "wrong_check": ("Log out", "Sign off")}
    desk.write(site_yaml(steps.replace(*changes.get(fault, ("", "")))))
    failed = await desk.run()
    assert failed.status == "failed" and "--retry" not in failed.error.message
    portal.routes = routes
    desk.write(site_yaml())
    await desk.succeeds()


async def test_no_one_time_code_is_used_twice(desk, portal):
    codes, seed = ask_for_code(portal), base64.b32encode(os.urandom(20)).decode()
    desk.write(site_yaml(STEPS + "    - fill: Code\n      totp: ${secret.seed}\n    - click: Go\n"))
    secrets = CREDENTIALS | {"seed": f"otpauth://totp/shop?secret={seed}&period=3"}
    await asyncio.gather(*(desk.succeeds(credentials=secrets | {"username": name}) for name in "ab"))
    assert len(set(codes)) == 2
    assert all(pyotp.TOTP(seed, interval=3).verify(code, valid_window=60) for code in codes)


async def test_an_emailed_code_is_asked_for_and_kept_out_of_the_history(desk, portal, rig):
    codes, code = ask_for_code(portal), "mail-4711-code"
    asking = "    - ask: The emailed code?\n      as: code\n      secret: true\n"
    desk.write(site_yaml(STEPS + asking + "    - fill: Code\n      with: ${code}\n    - click: Go\n"))
    run = await desk.start()
    assert (await rig.waiting(run)).secret
    site = (await rig.runs.store.record(run.id)).job.plan.site
    await rig.runs.reply(run.id, Reply(by="ada", answer=Vault(rig.settings).seal(site, code)))
    result = await rig.runs.result(run)
    assert (result.status, codes) == ("succeeded", [code])
    assert code not in result.model_dump_json()
    assert not any(code.encode() in event.SerializeToString() for event in await rig.events(run.id))
