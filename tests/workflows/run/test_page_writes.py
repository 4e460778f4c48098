"""Pages that write in other ways than by a form. The server's log of POSTs is the witness."""

import pytest
from aiohttp import web

from deskhand.runs.decisions import Reply, Review
from tests.support.refunds import states
from tests.support.rig import write_site
from tests.support.scripted_model import done, in_turn

pytestmark = pytest.mark.integration
SAVE = "steps:\n  - open: /\n  - click: Save\n    expect: Saved\n"
ONLY_SAVE = "may_write: [POST /save]\n"
SCRIPT = """<p id=out></p><script>
const post = (url, body = 'a=1') => fetch(url, {method: 'POST', body: new URLSearchParams(body)});
const save = () => post('/save').then(() => out.textContent = 'Saved');
</script>"""


@pytest.fixture
def job(rig, pages, tmp_path):
    async def job(html, playbook, rules="", **fields):
        pages.routes["/"] = SCRIPT + html
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}\n" + rules, job=playbook)
        return await rig.run(folder, pages.url, playbook="job", **fields)

    return job


async def test_a_rule_that_is_too_broad_never_hides_the_jobs_write(job, pages):
    async def listing(_):
        return web.Response(text=f"<p>{len(pages.posts)} tickets</p>", content_type="text/html")

    pages.routes["/list"] = listing
    form = "<form method=post action=/new><input hidden name=a value=1><button name=go value=1>Save</button>"
    steps, rule = "steps: [{open: /}, {click: Save}]\n", "[{request: POST /new, body: {a: 1}}]"
    identified = steps + "may_write: [{request: POST /new, carrying: {go: 1}}]"
    held = await job(form, identified, f"requests: {{reads: {rule}}}", dry_run=True)
    assert (held.status, pages.posts) == ("previewed", [])

    dropped = await job(form, steps + ONLY_SAVE, f"requests: {{noise: {rule}}}")
    assert "fits `{request: POST /new, body: {a: 1}}` under requests.noise" in dropped.error.message

    proved = steps + "may_write: [POST /new]\ndone_when: [{open: /list}, {expect: 1 tickets}]"
    script = "<button onclick=\"post('/new')\">Save</button>"
    passed = await job(script, proved, f"requests: {{reads: {rule}}}", dry_run=True)
    assert (passed.status, states(passed), len(pages.posts)) == ("failed", ["confirmed"], 1)
    assert "Nothing was written" not in passed.summary and "requests.reads" in passed.error.message


async def test_a_double_click_is_one_write_and_no_failure(job, pages):
    result = await job("<button onclick='save(); save()'>Save</button>", SAVE)
    assert (result.status, states(result), len(pages.posts)) == ("succeeded", ["confirmed", "blocked"], 1)


async def test_the_same_write_from_two_steps_goes_out_twice(job, pages):
    result = await job(
        "<button onclick='save()'>Add</button>", "steps: [{open: /}, {click: Add}, {click: Add}]"
    )
    assert (result.status, result.verified, len(pages.posts)) == ("succeeded", False, 2)


async def test_a_debounced_save_is_drained_before_the_run_ends(job, pages):
    html = "<label>Note <input oninput='clearTimeout(this.t); this.t = setTimeout(save, 600)'></label>"
    result = await job(html, "steps: [{open: /}, {fill: Note, with: hello}]\n" + ONLY_SAVE)
    assert (result.status, [write.step for write in result.writes], len(pages.posts)) == (
        "succeeded",
        ["2"],
        1,
    )


@pytest.mark.recorded
async def test_a_save_that_is_still_on_its_way_dies_with_its_page_before_the_retry(job, pages):
    loads = []

    async def slow_at_first(_):
        loads.append(1)
        html = f"{SCRIPT}<button onclick='setTimeout(save, {2500 if len(loads) == 1 else 0})'>Save</button>"
        return web.Response(text=html, content_type="text/html")

    pages.routes["/slow"] = slow_at_first
    playbook = (
        "steps: [{open: /slow}, {click: Save, expect: Saved, timeout: 1s}, {expect_no: Saved, timeout: 3s}]"
    )
    result = await job("", playbook)
    assert [a.outcome == "ok" for a in result.actions if a.step == "2"] == [False, True]
    assert len(pages.posts) == 1


async def test_a_page_that_retries_after_a_502_is_held_back(job, pages):
    async def broken(_):
        return web.Response(status=502)

    pages.routes["/save"] = broken
    html = "<button onclick=\"post('/save').finally(() => post('/save', 'a=1&try=2'))\">Save</button>"
    result = await job(html, SAVE)
    assert (result.status, len(pages.posts)) == ("needs_review", 1)


async def test_only_a_repeatable_step_is_sent_again(job, pages):
    async def broken_once(_):
        return web.Response(status=502 if len(pages.posts) == 1 else 200)

    pages.routes["/save"] = broken_once
    result = await job("<button onclick='save()'>Save</button>", SAVE + "    repeatable: true\n" + ONLY_SAVE)
    assert (result.status, len(pages.posts)) == ("succeeded", 2)


@pytest.mark.parametrize("kind", ["reads", "noise"])
async def test_a_background_post_fails_the_step_until_the_printed_line_is_added(job, pages, kind):
    html = "<script>post('/sessions/41/ping')</script><button onclick='save()'>Save</button>"
    blocked = await job(html, SAVE + ONLY_SAVE)
    assert (blocked.error.code, pages.posts) == ("write_blocked", [])
    assert (
        "reads:\n      - {request: POST /sessions/*/ping, exactly: [a], script_only: true}"
        in blocked.error.message
    )
    result = await job(html, SAVE + ONLY_SAVE, f"requests: {{{kind}: [POST /sessions/*/ping]}}")
    assert (result.status, states(result), len(pages.posts)) == (
        "succeeded",
        ["confirmed"],
        1 + (kind == "reads"),
    )


async def test_a_listed_get_is_a_write(job, pages):
    pages.routes["/act/cancel"] = "Saved"
    html, rules = "<a href='/act/cancel?pks=7'>Save</a>", "requests: {writes: [GET /act/*]}"
    assert (await job(html, SAVE, rules, dry_run=True)).status == "previewed"
    wrong = await job(html, SAVE + "may_write: [{request: GET /act/cancel, carrying: {pks: 8}}]", rules)
    assert (wrong.error.code, "/act/cancel?pks=7" in pages.gets) == ("write_blocked", False)
    assert states(await job(html, SAVE, rules)) == ["confirmed"]


async def test_a_graphql_mutation_is_allowed_by_its_operation(job, pages):
    html = """<script>const send = query => fetch('/graphql', {method: 'POST', body: JSON.stringify({query}),
        headers: {'Content-Type': 'application/json'}}); send('query Orders { orders }')</script>
        <button onclick="send('mutation Refund { r }').then(() => out.append('Saved'))">Save</button>"""
    rule = "may_write: [{request: POST /graphql, operation: %s}]"
    assert (await job(html, SAVE + rule % "Cancel")).error.code == "write_blocked"
    result = await job(html, SAVE + rule % "Refund")
    assert (result.status, [write.operation for write in result.writes]) == ("succeeded", ["Refund"])


async def test_writes_to_third_parties_and_unlisted_beacons_are_dropped_and_listed(job, pages):
    html = (
        f"<button onclick=\"post('{pages.other}/t'); navigator.sendBeacon('/stats'); save()\">Save</button>"
    )
    result = await job(html, SAVE + ONLY_SAVE)
    assert (result.status, sorted(states(result)), len(pages.posts)) == (
        "succeeded",
        ["blocked", "blocked", "confirmed"],
        1,
    )


async def test_a_file_goes_up_from_the_caller_and_one_comes_down_to_the_store(rig, job, pages, tmp_path):
    async def echo(request):
        file = (await request.post())["doc"]
        headers = {"Content-Disposition": f'attachment; filename="copy of {file.filename}"'}
        return web.Response(body=file.file.read(), headers=headers)

    pages.routes["/echo"] = echo
    (source := tmp_path / "Invoice 7.txt").write_text("seven")
    html = """<form method=post action=/echo enctype=multipart/form-data>
        <label>Document <input type=file name=doc></label><button>Send</button></form>"""
    playbook = "params: {doc: file}\nsteps: [{open: /}, {upload: Document, file: '${doc}'}, {download: Send}]"
    result = await job(html, playbook, params={"doc": str(source)})
    assert [file.name for file in result.files] == ["copy-of-Invoice-7.txt"]
    assert await rig.runs.store.file(result.run_id, result.files[0].name) == b"seven"


async def test_a_table_past_temporals_payload_limit_comes_back_whole(job):
    rows = "".join(f"<tr><td>{number}<td>{'x' * 500}" for number in range(5000))
    result = await job(
        f"<table><tr><th>N<th>Text{rows}</table>", "steps: [{open: /}, {read_table: [N, Text], as: rows}]"
    )
    assert [row["N"] for row in result.data["rows"]] == [str(number) for number in range(5000)]


async def test_a_long_loop_continues_as_new_and_sends_each_write_once(rig, job, pages, monkeypatch):
    monkeypatch.setattr("deskhand.workflows.run.context.LONG_HISTORY", 40)
    playbook = """
        params: {items: list}
        steps: [{for_each: "${items}", steps: [{request: POST /save, form: {n: "${item}"}}]}]
        may_write: [{request: POST /save, carrying: {n: "${item}"}}]
    """
    items = [str(number) for number in range(8)]
    result = await job("", playbook, params={"items": items})
    assert (result.status, [post["n"] for post in pages.posts]) == ("succeeded", items)
    assert (await rig.events(result.run_id))[
        0
    ].workflow_execution_started_event_attributes.continued_execution_run_id


def page(text, status=200, **headers):
    """A handler. `text` may be a function, for a page that shows what has been posted."""

    async def handler(_):
        html = text() if callable(text) else text
        return web.Response(text=html, content_type="text/html", status=status, headers=headers)

    return handler


def form(to, label):
    return (
        f"<form method=post action={to}><input type=hidden name=to value={to}><button>{label}</button></form>"
    )


def sent(pages):
    return [post.get("to", "/save") for post in pages.posts]


LISTED = "done_when: [{open: /list}, {expect: Listed}]\n"


async def test_a_reload_of_a_forms_result_does_not_send_the_form_again(job, pages):
    pages.routes["/pay"] = "<button onclick='location.reload()'>Refresh</button>"
    result = await job(form("/pay", "Pay"), "steps: [{open: /}, {click: Pay}, {click: Refresh}]")
    assert (result.error.code, sent(pages)) == ("write_blocked", ["/pay"])


async def test_a_write_that_the_page_kept_does_not_go_out_while_signing_in(job, pages):
    flush = "<script>const flush = () => localStorage.kept && save(); flush()</script>Log out"
    signed_out = []

    async def expire(_):
        signed_out.append(True)
        return web.Response(status=401)

    async def sign_in(_):
        signed_out.clear()
        raise web.HTTPSeeOther("/")

    async def listing(_):
        if signed_out:
            raise web.HTTPSeeOther("/login")
        return web.Response(text="Listed" if "/save" in sent(pages) else "None", content_type="text/html")

    login = "<input type=password>" + form("/session", "Log in")
    pages.routes |= {"/login": login, "/session": sign_in, "/save": expire, "/list": listing}
    rules = "login: {steps: [{open: /login}, {click: Log in}], signed_in_when: Log out}"
    html = flush + "<button onclick='localStorage.kept = 1; flush()'>Save</button>"
    assert (await job(html, SAVE + LISTED, rules)).status == "succeeded"
    assert (await job(html, "steps: [{open: /}]", rules)).writes == ()
    assert sent(pages).count("/save") == 1


@pytest.mark.recorded
async def test_after_a_lost_answer_the_later_writes_still_go_out(job, pages):
    listing = page(lambda: "Listed" if pages.posts else "None")
    pages.routes |= {"/pay": page("", 502), "/mail": form("/send", "Send"), "/list": listing}
    steps = "steps: [{open: /}, {click: Pay}, {read: Receipt, as: receipt}, {open: /mail}, {click: Send}]\n"
    result = await job(form("/pay", "Pay"), steps + LISTED)
    assert (result.status, result.data, sent(pages)) == ("succeeded", {"receipt": None}, ["/pay", "/send"])
    assert "step 3 did not run" in result.summary


async def test_a_write_that_went_with_the_lost_page_is_no_success(job, pages):
    pages.routes |= {"/pay": page("", 502), "/list": page(lambda: "Listed" if pages.posts else "None")}
    steps = "steps: [{open: /}, {click: Pay}, {click: Send}]\nmay_write: [POST /pay, POST /send]\n"
    result = await job(form("/pay", "Pay"), steps + LISTED)
    assert (result.status, states(result)) == ("failed", ["confirmed"])
    assert "POST /send was never sent" in result.summary


async def test_a_verdict_on_half_of_a_steps_writes_is_no_success(rig, job, pages):
    pages.routes["/draft"] = page("", 502)
    html = "<button onclick=\"post('/draft').then(answer => answer.ok && save())\">Save</button>"
    doubted = await job(html, SAVE + "may_write: [POST /draft, POST /save]")
    resolving = await rig.runs.resolve(doubted.run_id, Review(landed=True, by="ops", number=0), rig.queue)
    assert (await rig.runs.result(resolving)).error.code == "not_proven"


async def test_a_rejected_afterthought_does_not_fail_a_write_that_landed(job, pages):
    pages.routes |= {"/track": page("", 404), "/list": page(lambda: "Listed" if pages.posts else "None")}
    result = await job(
        "<button onclick=\"post('/save').then(() => post('/track'))\">Save</button>", SAVE + LISTED
    )
    assert (result.status, states(result)) == ("succeeded", ["confirmed", "rejected"])


async def test_an_old_record_that_is_slow_to_show_confirms_nothing(job, pages):
    late = "Refunds<script>setTimeout(() => document.body.append(' Listed'), 3500)</script>"
    pages.routes |= {"/pay": page("", 503), "/list": late}
    proof = "done_when: [{open: /list}, {expect: Listed, timeout: 5s}]"
    result = await job(form("/pay", "Pay"), "steps: [{open: /}, {click: Pay}]\n" + proof)
    assert result.status == "needs_review"


@pytest.mark.parametrize("redirects", [True, False])
async def test_a_wizards_last_write_waits_for_approval_with_its_guard(rig, pages, tmp_path, redirects):
    holds = []
    last_page = page(lambda: "Drafted " + "".join(holds) + form("/pay", "Pay"))
    pages.routes |= {"/": form("/next", "Next"), "/last": last_page}
    pages.routes["/next"] = page("", 303, Location="/last") if redirects else last_page
    playbook = """
        steps: [{open: /}, {click: Next}, {expect: Drafted}, {expect_no: Fraud hold}, {click: Pay}]
        may_write: [POST /next, {request: POST /pay, approve: true}]
    """
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", job=playbook)
    await rig.waiting(handle := await rig.start(folder, pages.url, playbook="job"))
    holds += ["Fraud hold"] * redirects
    await rig.runs.reply(handle.id, Reply(by="lead", approved=True))
    expected = ("failed", ["/next"]) if redirects else ("succeeded", ["/next", "/pay"])
    assert ((await rig.runs.result(handle)).status, sent(pages)) == expected


async def test_the_timeout_cuts_into_a_step_after_a_confirmed_write(job):
    playbook = SAVE + "  - {expect: Never, timeout: 10m}\n"
    result = await job("<button onclick='save()'>Save</button>", playbook, timeout_seconds=5)
    assert result.error.code == "timed_out"


@pytest.mark.parametrize("more", ["]", ", {when: {visible: Oops}, steps: [{finish: odd}]}]\n" + ONLY_SAVE])
async def test_a_bare_claim_is_no_success_where_the_playbook_has_no_check(job, model, more):
    model.script = in_turn(done())
    result = await job("<button>Store</button>", "steps: [{open: /}, {click: Save}" + more, model=model.name)
    assert result.error.code == "not_proven"


async def test_beacons_that_come_faster_than_they_are_answered_do_not_hold_up_the_job(job, pages):
    beacons = "<script>setInterval(() => navigator.sendBeacon('/stats?delay=200', Date.now()), 50)</script>"
    result = await job(beacons + "<button onclick='setTimeout(save, 1000)'>Save</button>", SAVE)
    assert (result.status, pages.posts.count({"a": "1"})) == ("succeeded", 1)


async def test_a_list_that_submits_itself_still_tells_the_id_that_it_sends(job, pages):
    options = "<option>None<option value=7>Order 12007"
    html = f"<form action=/next><select name=o title=Order onchange=form.submit()>{options}</select></form>"
    pages.routes["/next"] = "Chosen"
    result = await job(html, "steps: [{open: /}, {select: Order, option: Order 12007, as: id}]")
    assert (result.status, result.data) == ("succeeded", {"id": "7"})


async def test_a_write_whose_marker_the_store_refuses_is_known_to_be_unsent(job, pages, monkeypatch):
    async def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("deskhand.activities.writes.claim_marker", refuse)
    result = await job("<button onclick='save()'>Save</button>", SAVE)
    assert (result.status, set(states(result)), pages.posts) == ("failed", {"blocked"}, [])
    assert "the store did not take its marker" in result.summary
