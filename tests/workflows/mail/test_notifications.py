"""Messages about runs arrive at a real SMTP server."""

from datetime import UTC, datetime

import pytest
from aiohttp import web

from deskhand.activities.mail.notifications import notices_of_failed_start, sender_for
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.notifications import Recipient
from deskhand.runs.decisions import Reply
from deskhand.runs.jobs import Audience, RunRequest, Scheduled
from deskhand.runs.notifications import notices
from tests.support.rig import CREDENTIALS, Command, until, write_site

SITE = "url: ${env.SHOP_URL}\nnotify: ${secret.ops}\n"
FORM = "<form method=post action='/pay?token=t0k3n'><label>Pin <input name=pin></label><button>Pay</button>"
PAY = """
    params: {order: text}
    steps: [{open: /}, {fill: Pin, with: "${secret.password}"}, {click: Pay, expect: Paid, timeout: 2s}]
    may_write: [{request: POST /pay, approve: %s}]
"""
ASK = "steps: [{ask: 'Which colour?', as: colour}]"
NOW = datetime.now(UTC)


@pytest.fixture
def start(rig, pages, smtp, tmp_path, monkeypatch):
    pages.routes |= {"/": FORM, "/pay": "Paid"}
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_OPS", smtp.url("ops"))

    async def start(playbook, **fields):
        return await rig.start(write_site(tmp_path, SITE, job=playbook), pages.url, playbook="job", **fields)

    return start


async def children(rig, run_id):
    started = (
        each.start_child_workflow_execution_initiated_event_attributes for each in await rig.events(run_id)
    )
    return [each.workflow_id for each in started if each.workflow_id]


@pytest.mark.integration
@pytest.mark.recorded
async def test_an_approval_is_announced_once_and_with_no_secret_though_the_server_was_busy(rig, start, smtp):
    smtp.busy = True
    handle = await start(PAY % "true", params={"order": "12007"})
    await until(lambda: smtp.refused)
    smtp.busy = False
    (message,) = await until(lambda: smtp.to("ops"))
    text = message.get_content()
    assert message["Subject"] == "Approval needed: shop/job"
    assert "Step 3 needs approval to send POST /pay." in text and "order: 12007" in text and handle.id in text
    assert CREDENTIALS["password"] not in text and "t0k3n" not in text
    await rig.runs.reply(handle.id, Reply(by="ada", approved=True))
    assert (await rig.runs.result(handle)).status == "succeeded"
    (child,) = await children(rig, handle.id)
    history = "".join(map(str, [*await rig.events(handle.id), *await rig.events(child)]))
    assert len(smtp.messages) == 1 and "mailto" not in history


@pytest.mark.integration
async def test_a_message_about_a_wait_that_is_over_is_dropped(rig, start, smtp):
    smtp.busy = True
    handle = await start(ASK)
    await until(lambda: smtp.refused)
    await rig.runs.reply(handle.id, Reply(by="ada", answer="red"))
    await rig.runs.result(handle)
    (child,) = await children(rig, handle.id)
    assert await rig.runs.temporal.get_workflow_handle(child).result() is False


@pytest.mark.integration
async def test_a_failure_is_told_only_on_a_schedule_and_otherwise_costs_nothing(rig, start, run, smtp):
    broken = "steps: [{open: /}, {expect: Gone, timeout: 0.2s}]"
    by_hand, on_schedule = await run(broken), await run(broken, scheduled_for=NOW)
    (message,) = await until(lambda: smtp.messages)
    assert (by_hand.status, await children(rig, by_hand.run_id)) == ("failed", [])
    assert message["Subject"] == "Failed: shop/job"
    assert on_schedule.run_id in message.get_content() and "Gone" in message.get_content()


@pytest.mark.integration
async def test_a_scheduled_run_that_cannot_begin_is_told(rig, start, smtp):
    audience = Audience(site="shop", recipients=(Recipient(secret="ops"),))
    schedule = Scheduled(name="nightly", timezone="UTC", audience=audience)
    request = RunRequest(playbook="shop/removed", schedule=schedule, scheduled_for=NOW)
    await rig.runs.start(f"nightly-{smtp.port}", request, rig.queue)
    (message,) = await until(lambda: smtp.messages)
    assert message["Subject"] == "Failed: shop/removed" and "Schedule: nightly" in message.get_content()


@pytest.mark.integration
async def test_a_run_whose_messages_could_reach_no_one_does_not_begin(run, pages, monkeypatch):
    monkeypatch.delenv("DESKHAND_SECRET_SHOP_OPS")
    result = await run(PAY % "true", params={"order": "1"})
    assert (result.error.code, pages.gets) == ("missing_secret", [])
    assert "DESKHAND_SECRET_SHOP_OPS" in result.error.message


@pytest.mark.integration
async def test_a_command_with_no_serve_tells_of_a_review_before_it_exits(rig, pages, smtp, tmp_path):
    chat = []

    async def broken(_):
        return web.Response(status=500)

    async def room(request):
        chat.append(await request.json())
        return web.Response()

    pages.routes |= {"/": FORM, "/pay": broken, "/chat": room}
    playbook = (
        PAY % "false" + "    notify: ['${secret.finance}', {to: '${secret.chat}', when: needs_review}]\n"
    )
    command = Command.at(rig.settings.home, write_site(tmp_path, SITE, job=playbook), pages.url)
    result = await command.result(
        *("run", "--playbook", "job", "--param", "order=7", "--id", f"pay #{smtp.port}"),
        DESKHAND_SECRET_SHOP_OPS=smtp.url("ops"),
        DESKHAND_SECRET_SHOP_FINANCE=smtp.url("finance"),
        DESKHAND_SECRET_SHOP_CHAT=pages.url.replace("http", "json") + "/chat",
        DESKHAND_CONSOLE_URL="https://deskhand.example.com/",
    )
    (message,), link = smtp.messages, f"https://deskhand.example.com/#/runs/pay%20%23{smtp.port}"
    assert (result.status, message["To"]) == ("needs_review", "finance@example.com")
    assert message["Subject"] == chat[0]["title"] == "Review needed: shop/job"
    assert link in message.get_content() and link in chat[0]["message"]


def test_a_value_cannot_add_a_line_and_a_recipient_gets_one_message():
    recipients = (
        Recipient(secret="ops"),
        Recipient(secret="ops", when=("failed",)),
        Recipient(secret="b", when=("succeeded",)),
    )
    request = RunRequest(params={"note": "a\nRun: other" + "x" * 999}, scheduled_for=NOW)
    (notice,) = notices(
        Audience(site="shop", recipients=recipients), request, Result(run_id="r", status="failed")
    )
    assert [line for line in notice.body(None).splitlines() if line.startswith("Run:")] == ["Run: r"]
    assert notice.body(None).endswith("deskhand show r") and len(notice.body(None)) < 200


@pytest.mark.parametrize(
    ("playbook", "told"),
    [
        (ASK, ["ops"]),
        (ASK + "\nnotify: ${secret.own}", ["own"]),
        (ASK + "\nnotify: []", []),
        ("steps: 1", ["old"]),
    ],
)
def test_who_is_told_of_a_failed_start(tmp_path, monkeypatch, playbook, told):
    monkeypatch.setenv("SHOP_URL", "https://shop.example.com")
    audience = Audience(site="shop", recipients=(Recipient(secret="old"),))
    schedule = Scheduled(name="nightly", timezone="UTC", audience=audience)
    request = RunRequest(playbook="shop/job", schedule=schedule, scheduled_for=NOW)
    settings = Settings(playbooks=write_site(tmp_path, SITE, job=playbook))
    found = notices_of_failed_start(request, Result(run_id="r", status="failed"), settings)
    assert [each.secret for each in found] == told


@pytest.mark.parametrize(
    ("notify", "fault"),
    [
        ("slack://hunter2/b/c", "takes a secret"),
        ("{to: '${secret.a}', when: wating}", '"waiting"'),
        ("{when: failed}", '"to" is missing'),
    ],
)
def test_a_faulty_notify_is_refused_and_no_url_is_quoted(tmp_path, notify, fault):
    (error,) = Library(write_site(tmp_path, job=f"{ASK}\nnotify: {notify}"), {}).check()
    assert fault in error.message and "hunter2" not in error.message


def test_a_secret_that_is_no_apprise_url_is_named_and_not_quoted(monkeypatch):
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_OPS", "hunter2@example.com")
    with pytest.raises(DeskhandError, match=r"secret ops .* not an Apprise URL") as refused:
        sender_for(Settings(), "shop", "ops")
    assert "hunter2" not in str(refused.value)
