"""Workbench sessions in a real browser. The desk's `posts` show what was sent."""

import asyncio
import json
import signal
import subprocess
import sys
from base64 import b64encode
from contextlib import aclosing, asynccontextmanager, suppress

import psutil
import pytest
from aiohttp import web
from mcp import Client

from deskhand.authoring.new_site import make_site
from deskhand.authoring.workbench.lines import parse_line
from deskhand.authoring.workbench.looking import look_at
from deskhand.authoring.workbench.reply_text import reply_text
from deskhand.authoring.workbench.session import Author, Workbench
from deskhand.mcp.workbench import AssistantWorkbench
from deskhand.playbooks.library.lookup import Library
from tests.support.rig import until

pytestmark = pytest.mark.integration

SAVED = r"""description: Close ticket <ticket> saying <note>
directives:
  - Close ticket ${ticket} saying ${note}
params:
  ticket: {type: text, pattern: '\d+'}
  note: text
steps:
  - open: /tickets?q=${ticket}
  - click: Edit
    in_row: {Number: "${ticket}"}
  - fill: Note
    with: ${note}
  - select: Status
    option: Closed
  - click: Save
    expect: The ticket was saved successfully
may_write:
  - request: POST /tickets/${ticket}
    carrying: {note: "${note}", status: Closed, action: save}
done_when:
  - open: /tickets?q=${ticket}
  - expect: ${ticket}
    in_row: {Number: "${ticket}", Status: Closed}
"""
JOB = """params: {id: text}
steps:
  # The ticket's own page.
  - open: /tickets/${id}
  - click: Options
  - click: Star
may_write: [POST /tickets/71/star]
"""


@asynccontextmanager
async def session(desk, playbook=None, **author):
    bench = Workbench.on(desk.settings, None, playbook, Author(**author))

    async def do(line, *, fails=None):
        reply = await bench.execute(parse_line(line))
        assert fails in reply.error.message if fails else not reply.error, reply_text(reply)
        return reply

    try:
        await bench.start()
        yield do
    finally:
        await bench.close()


def steps_on(reply, *, new=False):
    return [each.step for each in reply.page.controls if each.new or not new]


async def test_a_job_is_written_from_the_page_and_runs_with_other_values(desk, rig):
    async with session(desk) as do:
        await do("open: /")
        [edit] = (await do("open: /tickets?q=71")).page.tables[0].controls
        assert edit.step == "click: Edit, in_row: {Number: 71}"
        ticket = await do(edit.step)
        assert {"click: Sign out", 'fill: Note, with: ""', "select: Status, option: Open"} < {
            *steps_on(ticket)
        }
        [own] = ticket.requests
        assert (own.state, own.by_action, own.rule) == ("blocked", False, "POST /presence")
        await do("noise 1")
        menu = steps_on(await do("click: More"), new=True)
        assert menu == ["click: Delete", "click: {name: Copy, nth: 1}", "click: {name: Copy, nth: 2}"]
        assert "click: Delete" not in steps_on(await do("undo"))
        await do("click: Sav", fails='Did you mean "Save"')
        await do("fill: Note, wiht: x", fails='Unknown option "wiht"')
        await do("fill: Note, with: Fixed by phone")
        await do("select: Status, option: Closed")
        await do("click: Save")
        assert "run" not in (await do("back 7", fails="has 5 step(s)")).error.message
        back = await do("back")
        assert (back.position, back.length, [each for each in back.steps if each.error]) == (5, 5, [])
        held = (await do("click: Save")).held
        assert held.fields == {"note": ["Fixed by phone"], "status": ["Closed"], "action": ["save"]}
        rule = "{request: POST /tickets/*, body: {action: save}, exactly: [note, status]}"
        assert (held.rule, desk.posts) == (rule, [])
        assert [(each.state, each.http_status) for each in (await do("send")).requests] == [("sent", 303)]
        await do("reads 3", fails="would also match the job's write")
        saved = await do("save close Close ticket 71 saying Fixed by phone")
        assert saved.text == (desk.folder / "close.yaml").read_text() == SAVED
        assert any("skip_if_done is not set, since the job enters a text" in note for note in saved.notes)
        assert 'with: "${note}"' in (await do("steps")).text
        assert (await do("save")).text.endswith(SAVED.partition("steps:")[2])
    credentials = {"username": "ada@example.com", "password": "correct-horse-7"}
    result = await rig.run(
        desk.folder.parent, desk.url, "Close ticket 72 saying Done", credentials=credentials
    )
    assert (result.status, result.verified) == ("succeeded", True), result.summary
    assert desk.posts == ["/tickets/71", "/tickets/72"]


async def test_a_playbook_is_stepped_through_and_mended_and_each_write_needs_its_word(desk):
    (desk.folder / "star.yaml").write_text(JOB)
    async with session(desk, "star") as do:
        await do("run", fails="param id=VALUE")
        await do("param id=72")
        assert (await do("run", fails='fits "Options"')).position == 1
        await do("reads 1")
        await do("delete 2")
        await do("click: More")
        assert "not in may_write" in (await do("run")).held.note
        await do("delete 9", fails="no step 9")
        await do("send", fails="No write is held")
        await do("click: Star, expect: Starred")
        await do("noise 9", fails="no request 9")
        await do("send", fails="Type show")
        assert (await do("show")).held and desk.posts == ["/presence"]
        await do("send")
        await do("undo")
        await do("click: Star")
        await do("send", fails="send again")
        await do("drop")
        await do("undo")
        await do("done_when open: /tickets")
        assert (await do("done_when expect: Closed, in_row: {Number: 72}")).done_when == "fails"
        desk.statuses["72"] = "Closed"
        assert (await do("done_when")).done_when == "holds"
        text = (await do("save")).text
    assert text.startswith(JOB.replace("Options", "More").partition("may_write")[0])
    assert desk.posts.count("/tickets/72/star") == 1


async def test_save_adds_skip_if_done_to_a_change_of_state_and_warns_of_a_step_that_it_lacks(desk):
    async with session(desk) as do:
        await do("open: /tickets?q=71")
        await do("skip_if_done: true", fails="needs a done_when")
        await do("click: Edit, in_row: {Number: 71}, expect: Nothing, timeout: 0.1", fails="Nothing")
        await do("select: Status, option: Closed")
        await do("click: Save")
        await do("keep")
        notes = (await do("save close Close ticket 71")).notes
        assert any("Step 2 was done on a page" in note and "click: Edit" in note for note in notes)
        await do("back 1")
        await do("click: Edit, in_row: {Number: 71}")
        await do("run")
        await do("send")
        saved = await do("save")
        assert saved.text.endswith("skip_if_done: true\n") and "not saved" not in " ".join(saved.notes)
        await do("done_when open: /tickets?q=71")
        await do("done_when expect: Closed, in_row: {Number: 71}")
        await do("skip_if_done false")
        assert (await do("save")).text.endswith("skip_if_done: false\n")


async def test_an_idle_session_closes_its_browser_and_named_approvers_are_not_passed_over(desk):
    with (desk.folder / "site.yaml").open("a") as site:
        site.write("approve: [{request: POST /tickets/*/star, by: [finance]}]\n")
    before = set(psutil.Process().children())
    async with session(desk, idle_seconds=1) as do:
        await do("open: /tickets/71")
        await do("click: Star")
        await do("send", fails="approval of finance")
        await do("show")
        await do("reads", fails="approval of finance")
        await until(lambda: set(psutil.Process().children()) <= before)
        reply = await do("send", fails="No write is held")
        assert ("idle" in reply.notes[-1], reply.length, desk.posts) == (True, 1, [])


@pytest.mark.parametrize("leaving", [None, signal.SIGKILL])
async def test_a_session_whose_author_has_gone_frees_its_browser_and_has_sent_nothing(desk, leaving):
    command = [sys.executable, "-m", "deskhand", "try", "--json"]
    process = await asyncio.create_subprocess_exec(
        *command, env=desk.command.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdin.write(b"open: /tickets/71\n- click: Save\n  expect: saved\n\n")
    replies = [json.loads(await process.stdout.readline()) for _ in range(3)]
    assert replies[-1]["held"]["method"] == "POST"
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(leaving) if leaving else process.stdin.close()
    assert await process.wait() == -(leaving or 0)

    def is_gone(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    await until(lambda: all(map(is_gone, children)))
    assert len(children) > 1 and desk.posts == []


async def test_an_assistant_writes_a_playbook_and_can_release_nothing(desk):
    (desk.folder / "star.yaml").write_text(JOB)
    async with aclosing(AssistantWorkbench(desk.settings, None)) as bench, Client(bench.server) as client:

        async def call(tool, *, fails=False, **arguments):
            answer = await client.call_tool(tool, arguments)
            assert answer.is_error == fails, answer.content
            return answer.content[0].text

        assert not {"send", "reads", "run_directive"} & {t.name for t in (await client.list_tools()).tools}
        await call("start")
        await call("param", name="id", value="73")
        assert "rule: POST /presence" in await call("step", yaml="open: /tickets/73")
        assert "secret" in await call("step", yaml="fill: Note, with: ${secret.password}", fails=True)
        assert "Uploads are off" in await call("step", yaml="upload: Note, file: site.yaml", fails=True)
        assert "HELD" in await call("step", yaml="click: Save, expect: was saved")
        for tool in ("send", "reads"):
            assert "Only a person" in await call(tool, fails=True)
        await call("keep")
        assert "there already" in await call("save", name="star", fails=True)
        said = await call("save", name="touch", directive="Save ticket 73")
        assert "expect: was saved\nmay_write:\n  - request: POST /tickets/${id}" in said
        assert "blocked requests 1" in said and "was not sent" in said
    assert desk.posts == [] and Library(desk.folder.parent, {}).check() == []


async def test_init_recognises_an_http_challenge_behind_the_sign_in_link(desk, pages):
    async def login(request):
        if request.headers.get("Authorization") != f"Basic {b64encode(b'ada:correct-horse-7').decode()}":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="Ops"'})
        return web.Response(text="<nav><a href=/out>Logout</a></nav>", content_type="text/html")

    pages.routes |= {"/": "<a href=/login>Login</a>", "/login": login}
    credentials = {"username": "ada", "password": "correct-horse-7"}
    made = await make_site(desk.settings, f"{pages.url}/", "basic", [], credentials, None)
    assert made.login == "works" and Library(desk.folder.parent, {}).site("basic").login.http


async def test_init_finds_and_tries_the_login_and_look_hides_nothing(desk):
    credentials = {"username": "ada@example.com", "password": "correct-horse-7"}
    made = await make_site(desk.settings, f"{desk.url}/", "desk", [], credentials, None)
    assert made.login == "works" and "DESKHAND_SECRET_DESK_PASSWORD" in made.notes[-2]
    assert made.text.endswith("${secret.password}\n    - click: Enter\n  signed_in_when: Sign out\n")
    site = Library(desk.folder.parent, {}).site("desk")
    seen = reply_text(await look_at(desk.settings, site, f"{desk.url}/tickets/71", credentials, None))
    assert all(
        text in seen for text in ("click: Sign out", "fill: Find", "# Ticket 71", "/presence: blocked")
    )
    assert desk.posts == []


@pytest.mark.parametrize("others", [(), ("KWPZ", "MMTR")])
async def test_save_knows_an_id_with_no_digit_by_its_row(desk, pages, others):
    def row(code, title, more=""):
        return f"<tr><td>{title}{more}<td><a href=/talks/{code}/edit>Change</a> <a href=/talks/{code}>See</a>"

    rows = row("FHBB", "Caching", " <a href=/people/ada/card></a>") + "".join(row(c, c[0]) for c in others)
    pages.routes["/talks"] = f"<table><tr><th>Title<th>{rows}</table>"
    pages.routes["/talks/FHBB/edit"] = "<form method=post><button>Save</button></form>"
    async with session(desk) as do:
        for line in ("open: /talks", "click: Change, in_row: {Title: Caching}", "click: Save", "keep"):
            await do(line)
        assert "- POST /talks/*/edit\n" in (await do("save touch Touch the talk Caching")).text


async def test_save_names_a_failed_step_and_the_param_that_nothing_uses(desk):
    async with session(desk) as do:
        await do("param hours:number=3")
        await do("open: /tickets/71")
        await do("fill: Hours, with: 3, timeout: 0.1", fails="Hours")
        await do("click: Save")
        await do("keep")
        notes = "\n".join((await do("save log Log hours on ticket 71")).notes)
        assert "failed, so they are left out: fill: Hours" in notes
        assert 'No step uses the param "hours", so its value has no effect' in notes


async def test_init_finds_a_login_that_has_only_a_password(desk, pages):
    pages.routes["/"] = "<form method=post><input type=password title=Key><button>Login</button></form>"
    made = await make_site(desk.settings, f"{pages.url}/", "keyed", [], {}, None)
    assert made.login == "untried" and "${secret.password}" in made.text
    assert "username" not in f"{made.text} {made.notes}".lower()


async def test_reads_with_no_number_and_no_held_write_asks_for_numbers(desk):
    async with session(desk) as do:
        await do("reads", fails="give the numbers")
