"""The status follows from each write's own evidence. The server's log of POSTs is the witness."""

import pytest
from aiohttp import web

from tests.support.refunds import states
from tests.support.rig import write_site
from tests.workflows.run.test_page_writes import LISTED, form, job, page, sent

__all__ = ["job"]
pytestmark = pytest.mark.integration
SOON = "done_when: [{open: /list}, {expect: Listed, timeout: 1s}]\n"
TWO = """<button onclick="post('/refund', 'to=/refund')">Refund</button>
<button onclick='save()'>Note</button>"""


def listing(pages, route):
    return page(lambda: "Listed" if route in sent(pages) else "None")


async def test_a_later_check_does_not_confirm_an_earlier_write(job, pages):
    result = await job(TWO, "steps: [{open: /}, {click: Refund}, {click: Note, expect: Saved}]")
    assert (result.status, result.verified, states(result)) == ("succeeded", False, ["answered", "confirmed"])


async def test_no_write_follows_one_that_the_site_objected_to(job, pages):
    async def refuse(_):
        return web.json_response({"ok": False})

    pages.routes["/refund"] = refuse
    result = await job(TWO, "steps: [{open: /}, {click: Refund}, {click: Note, expect: Saved}]")
    assert (result.status, sent(pages), result.not_tried) == ("needs_review", ["/refund"], ("3",))


async def test_a_new_error_on_the_page_makes_a_write_with_no_check_doubtful(job, pages):
    pages.routes["/pay"] = "<div role=alert class=error>Insufficient funds</div>"
    result = await job(form("/pay", "Pay"), "steps: [{open: /}, {click: Pay}]")
    assert (result.status, "Insufficient funds" in result.error.message) == ("needs_review", True)
    assert "rejected_when" in result.error.message


@pytest.mark.parametrize(("about", "status"), [("/refund", "needs_review"), ("/save", "succeeded")])
async def test_done_when_settles_a_second_write_only_if_it_failed_after_the_first(job, pages, about, status):
    pages.routes |= {"/save": page("", 503), "/list": listing(pages, about)}
    result = await job(TWO, "steps: [{open: /}, {click: Refund}, {click: Note}]\n" + SOON)
    assert (result.status, sent(pages)) == (status, ["/refund", "/save"])


async def test_a_steps_own_done_when_settles_its_write_and_the_job_goes_on(job, pages):
    pages.routes |= {"/refund": page("", 503), "/list": listing(pages, "/refund")}
    steps = f"steps: [{{open: /}}, {{click: Refund, {LISTED}}}, {{open: /}}, {{click: Note, expect: Saved}}]"
    result = await job(TWO, steps)
    assert (result.verified, [write.evidence for write in result.writes]) == (True, ["done_when", "check"])


@pytest.mark.parametrize("dry_run", [False, True])
async def test_a_done_when_that_names_no_column_stops_the_run_before_the_write(job, pages, dry_run):
    table = "<table><tr><th>Number<th>Status<tr><td>1<td>Open</table>"
    proof = "done_when: [{open: /}, {expect: Paid, in_row: {Order number: '1'}}]"
    result = await job(table + TWO, "steps: [{open: /}, {click: Refund}]\n" + proof, dry_run=dry_run)
    assert (result.status, result.writes, "Order number" in result.summary) == ("failed", (), True)


@pytest.mark.parametrize(
    "guard",
    [
        "steps: [{open: /list}, {when: {visible: Listed}, steps: [{finish: already_done}], timeout: 1s}, %s]",
        "steps: [%s]\nskip_if_done: true\n" + LISTED,
    ],
)
async def test_a_guard_that_cannot_tell_looks_again_and_nothing_is_paid_twice(job, pages, guard):
    async def busy_at_first(_):
        status = 429 if pages.gets.count("/list") == 1 else 200
        return web.Response(
            text="Listed" if status == 200 else "Later", status=status, content_type="text/html"
        )

    pages.routes["/list"] = busy_at_first
    result = await job(TWO, guard % "{open: /}, {click: Refund}")
    assert (result.outcome, pages.posts) == ("already_done", [])


@pytest.mark.parametrize(("check", "status"), [(", expect: Saved", "succeeded"), ("", "failed")])
async def test_the_checks_decide_about_a_request_that_the_page_sends_after_the_job(job, pages, check, status):
    html = """<button onclick="save().then(() => setTimeout(post, 200, '/view-state'))">Save</button>"""
    result = await job(html, f"steps: [{{open: /}}, {{click: Save{check}}}]\nmay_write: [POST /save]")
    assert (result.status, states(result)[1:], len(pages.posts)) == (status, ["blocked"], 1)


@pytest.mark.parametrize(("step", "status"), [("Draft, timeout: 0.1", "failed"), ("Note", "succeeded")])
async def test_a_run_says_so_if_done_when_held_from_the_start(job, pages, step, status):
    pages.routes["/list"] = "Listed"
    result = await job(TWO, f"steps: [{{open: /}}, {{click: {step}}}]\n" + LISTED)
    assert result.status == status
    assert "held from the start" in result.summary and "skip_if_done" in result.summary


async def test_values_that_were_entered_and_never_sent_are_not_proven(job):
    html = "<label>Note <input></label><button>Save</button>"
    result = await job(html, "steps: [{open: /}, {fill: Note, with: hello}, {click: Save}]")
    assert result.error.code == "not_proven"


@pytest.mark.recorded
async def test_a_run_that_ends_early_says_what_was_written_skipped_and_never_tried(rig, pages, tmp_path):
    async def refuse_c(_):
        return web.Response(status=400 if pages.posts[-1]["n"] == "c" else 200)

    pages.routes["/save"] = refuse_c
    one = """
        params: {n: text}
        steps:
          - {when: {value: "${n}", is: b}, steps: [{finish: on_hold}]}
          - {request: POST /save, form: {n: "${n}"}}
    """
    many = """
        params: {items: list}
        steps: [{for_each: "${items}", steps: [{use: one, params: {n: "${item}"}}]}, {open: /}]
    """
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", one=one, many=many)
    result = await rig.run(folder, pages.url, playbook="many", params={"items": [*"abcde"]})
    assert (result.status, result.not_tried) == ("failed", ("1[4-5]", "2"))
    assert [(each.step, each.why) for each in result.skipped] == [
        ("1[2]/1.1", "(shop/one with n=b) ended as on_hold")
    ]
    for words in (
        "that of step 1[1]/1.1/2 was answered",
        "n=b) ended as on_hold",
        "Never tried: steps 1[4-5], 2.",
    ):
        assert words in result.summary


async def test_a_used_playbooks_rule_is_not_taken_for_the_outer_ones(rig, pages, tmp_path):
    pages.routes |= {"/": form("/pay", "Pay"), "/pay": page("", 502), "/list": listing(pages, "/pay")}
    inner = "steps: [{request: POST /note}]\nmay_write: [POST /note]"
    outer = (
        "steps: [{use: inner}, {open: /}, {click: Pay}, {click: Send}]\nmay_write: [POST /send, POST /pay]\n"
    )
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", inner=inner, outer=outer + LISTED)
    result = await rig.run(folder, pages.url, playbook="outer")
    assert (result.status, "POST /send was never sent" in result.summary) == ("failed", True)


async def test_a_fault_in_the_store_ends_the_run_as_internal(job, pages, monkeypatch):
    async def broken(*_):
        raise ValueError

    monkeypatch.setattr("deskhand.activities.failures._TRIES_AT_A_FAULT", 2)
    monkeypatch.setattr("deskhand.activities.records.Records._finish", broken)
    result = await job("", "steps: [{request: POST /save}]")
    assert (result.status, result.error.code, states(result)) == ("failed", "internal", ["answered"])


@pytest.mark.parametrize(("quota", "outcome"), [("100", None), ("200", "already_done")])
async def test_a_value_in_another_column_than_its_fields_decides_no_skip(job, pages, quota, outcome):
    pages.routes["/list"] = f"<table><tr><th>Box<th>Name<th>Quota (MB)<tr><td>a<td>200<td>{quota}</table>"
    steps = "steps: [{open: /}, {fill: Quota, with: '200'}, {click: Refund}]\nskip_if_done: true\n"
    proof = "done_when: [{open: /list}, {expect: '200', in_row: {Box: a}}]"
    result = await job(f"<input title=Quota>{TWO}", steps + proof)
    assert (result.outcome, pages.posts) == (outcome, [])
    assert outcome or 'not in the column "Quota (MB)"' in result.error.message


async def test_a_delete_that_finds_nothing_is_not_advised_to_skip(job, pages):
    pages.routes["/list"] = "Other orders"
    proof = "done_when: [{open: /list}, {expect_no: Listed}]"
    result = await job(TWO, "steps: [{open: /}, {click: Draft, timeout: 0.1}]\n" + proof)
    assert "mistyped" in result.summary and "skip_if_done" not in result.summary


async def test_the_text_under_a_refused_field_is_quoted(job, pages):
    field = "<label>Quota</label><input name=quota value=9>"
    pages.routes["/pay"] = f"<div class=has-error>{field}<span class=help-block>Too large</span></div>"
    html = f"<form method=post action=/pay>{field}<button>Pay</button></form>"
    result = await job(html, "steps: [{open: /}, {fill: Quota, with: '9'}, {click: Pay}]")
    assert (result.status, "Too large" in result.error.message) == ("failed", True)


@pytest.mark.parametrize(
    ("before", "after", "status", "writes"),
    [
        ("<td>Ops<td>HELLO<td>Open", "", "succeeded", 0),
        ("<td>Ops<td>hello<td>Open", "", "failed", 0),
        ("<td>ops<td>HELLO<td>Open", "", "failed", 0),
        ("<td>other<td>text<td>Open", "<td>ops<td>hello<td>Open", "succeeded", 1),
        ("<td>ops<td>hello<td>Draft", "<td>ops<td>hello<td>Open", "succeeded", 1),
    ],
)
async def test_a_typed_text_in_another_case_stops_the_run(job, pages, before, after, status, writes):
    head = "<table><tr><th>Name<th>Value<th>State<tr>"

    async def listing(_):
        return web.Response(
            text=f"{head}{after if pages.posts else before}</table>", content_type="text/html"
        )

    pages.routes["/list"] = listing
    steps = "steps: [{open: /}, {fill: Name, with: Ops}, {fill: Value, with: HELLO}, {click: Refund}]\n"
    checks = "{expect: [OPEN, HELLO], in_row: {Name: Ops}, timeout: 0.5}"
    proof = f"done_when: [{{open: /list}}, {checks}]\nskip_if_done: true"
    result = await job(f"<input title=Name><input title=Value>{TWO}", steps + proof)
    assert (result.status, len(pages.posts)) == (status, writes)
    assert result.verified == (status == "succeeded")
