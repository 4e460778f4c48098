"""A job with no playbook: its plan, its site, and what proves it."""

import json

import pytest
from aiohttp import web

from deskhand.agent.planning import parse_plan
from deskhand.core.errors import Code
from deskhand.core.job_plans import JobPlan, Proof
from deskhand.guardrails.writes.binding import Binding
from deskhand.playbooks.library.hosts import require_planned_site
from deskhand.playbooks.site import Site
from deskhand.runs.planned_job import (
    may_gain_row,
    steps_of,
    why_not_named,
    why_plan_is_invalid,
    why_proof_is_unfit,
)
from tests.support.pages import fails
from tests.support.rig import write_site
from tests.support.scripted_model import call, cell, click, computer, done, in_turn, plan
from tests.support.sights import FORM, NOTE, SAVE

REFUND = JobPlan(changes=True, records=("12013",), values=("4,50",))
DIRECTIVE = "Erstatte 4,50 auf 12013"


def test_a_plan_is_read_from_a_call_or_from_text_and_may_invent_nothing():
    given = {"changes": True, "records": [12013], "values": ["4,50"], "count": "many"}
    assert parse_plan(json.dumps(given)) == parse_plan(f"```json\n{json.dumps(given)}\n```") == REFUND
    assert all(isinstance(parse_plan(bad), str) for bad in ("", "{}", json.dumps(given | {"changes": "no"})))
    assert why_plan_is_invalid(REFUND, DIRECTIVE) is None
    assert "12013" in why_plan_is_invalid(REFUND, "Erstatte 4,50 auf 120130")
    assert "4,50" in why_plan_is_invalid(REFUND, "Erstatte 45 auf 12013")


def test_a_proof_names_the_record_and_the_amount_and_no_other_record_can_be_named():
    binding = Binding(plan=REFUND, directive=DIRECTIVE)

    def unfit(**proof):
        return why_proof_is_unfit(Proof(url="/refunds", **proof), binding, None)

    assert unfit(row={"Order": "Order 12013"}, expect=["4.50"]) is None
    assert unfit(row={"Order": "Order 12013"}, expect=["4:30"]) is None
    assert "value" in unfit(row={"Order": "Order 12013"}, expect=["4:50"])
    assert "expects nothing" in unfit(row={"Order": "12013"})
    assert "name the record" in unfit(expect=["4.50"])
    assert "value" in unfit(expect=["12013", "45.00"])
    assert "its own records" in why_not_named("12014", binding)


@pytest.mark.parametrize(("creates", "is_fit"), [(True, True), (False, False)])
def test_a_record_that_is_added_to_another_is_proved_by_its_own_name(creates, is_fit):
    plan = JobPlan(changes=True, records=("Operations",), values=("Spring",), creates=creates)
    binding = Binding(plan=plan, directive="Add the version Spring to Operations")
    assert (why_proof_is_unfit(Proof(url="/versions", expect=["Spring"]), binding, None) is None) == is_fit
    assert why_proof_is_unfit(Proof(url="/versions", expect=["Autumn"]), binding, None)


@pytest.mark.parametrize(("url", "is_fit"), [("/o/?q=58", True), ("/o/58/edit", False), ("/o/7", False)])
def test_a_delete_is_not_proved_on_the_page_that_it_removes(url, is_fit):
    plan = JobPlan(changes=True, records=("58",), values=(), deeds=("delete",))
    unfit = why_proof_is_unfit(
        Proof(url=url, absent=["#58"]), Binding(plan=plan, directive="Delete 58"), None
    )
    assert (unfit is None) == is_fit


def test_the_texts_of_a_row_that_is_deleted_must_leave_the_whole_page():
    proof = Proof(url="/orders", row={"Number": "12013"}, absent=["Ada Berg"])
    rows = [steps_of(proof, deeds)[1].checks[0].within.row for deeds in ({"delete"}, set())]
    assert rows == [{}, {"Number": "12013"}]


@pytest.mark.parametrize(
    ("directive", "address", "values", "is_refused"),
    [
        ("Storniere 7 auf acme.ca", "acme.ca", [], True),
        ("Anula 7 en intranet:8080", "intranet:8080", [], True),
        ("Annule 7 sur https://staging.shop.test/", None, [], True),
        ("Storniere 7 auf shop.test", "shop.test", [], False),
        ("Setze die Website von 7 auf https://acme.com", None, ["https://acme.com"], False),
    ],
)
def test_an_address_in_any_language_is_used_or_refused(directive, address, values, is_refused):
    site = Site(name="shop", url="https://shop.test")
    if is_refused:
        with fails(Code.INVALID_INPUT, "may be a host"):
            require_planned_site(site, directive, address, values)
    else:
        require_planned_site(site, directive, address, values)


@pytest.fixture
def start(rig, tmp_path, pages, model):
    """Order 7 has a note, which `/list` shows once it has been saved."""

    async def listing(_):
        notes = " ".join(post["note"] for post in pages.posts)
        return web.Response(text=f"<h1>Order 7</h1><p>Note: {notes}", content_type="text/html")

    pages.routes |= {"/": f"<title>Order 7</title>{FORM}", "/save": "Gespeichert", "/list": listing}
    model.plan = plan(records=["7"], values=["Anrufen"], deeds=[])

    async def start(*answers, directive="Notiere Anrufen bei Bestellung 7", **fields):
        model.script = in_turn(*answers)
        folder = write_site(tmp_path, "url: ${env.SHOP_URL}")
        for playbook in folder.glob("shop/*_*.yaml"):
            playbook.unlink()
        return await rig.start(folder, pages.url, directive, model=model.name, **fields)

    return start


PROOF = call("done_when", url="/list", expect=["Order 7", "Anrufen"])
TYPE_AND_SAVE = [computer(NOTE, "Anrufen"), computer(SAVE), done()]


@pytest.mark.integration
@pytest.mark.parametrize(
    ("mode", "answers"),
    [
        ("vision", [TYPE_AND_SAVE[0], PROOF, *TYPE_AND_SAVE[1:]]),
        (
            "code",
            [
                cell('await done_when("/list", ["Order 7", "Anrufen"])'),
                cell('await input_text("Note", "Anrufen")\nawait click("Save")\nawait done("Saved.")'),
            ],
        ),
    ],
)
async def test_a_proof_verifies_the_job_in_each_mode(run, pages, mode, answers):
    result = await run(*answers, mode=mode)
    assert (result.status, result.verified, pages.posts) == ("succeeded", True, [{"note": "Anrufen"}]), (
        result.summary
    )


@pytest.mark.integration
async def test_a_proof_that_never_holds_is_no_success(run, monkeypatch):
    monkeypatch.setattr("deskhand.runs.proof.done_when.POLL_SECONDS", 0)
    proof = call("done_when", url="/list", expect=["Order 7", "Erledigt"])
    assert (await run(proof, *TYPE_AND_SAVE, mode="vision")).status == "needs_review"


@pytest.mark.integration
async def test_an_autosave_that_comes_as_a_menu_opens_is_not_the_job(run, pages):
    pages.routes["/"] = """<h1>Order 7</h1><input id=note aria-label=Note><button aria-expanded=false
        onclick="fetch('/7', {method: 'POST', body: new URLSearchParams({note: note.value})})"
        >More</button>"""
    result = await run(lambda r: call("fill", ref=r.ref("Note"), text="Anrufen"), click("More"), done())
    assert (result.status, [each.bound.own for each in result.writes]) == ("needs_review", [True])


@pytest.mark.integration
async def test_with_no_valid_plan_nothing_is_written(run, pages, model):
    model.plan = plan(records=["8"])
    result = await run(*TYPE_AND_SAVE, mode="vision", scope="interact")
    assert (result.error.code, pages.posts, len(model.plans)) == ("not_proven", [], 2)
    assert 'the record "8" is not in the job' in model.plans[1].text


@pytest.mark.integration
async def test_only_a_question_runs_with_no_site_at_all(rig, tmp_path, model):
    model.script = in_turn(done("330 m"))
    asked = await rig.run(tmp_path, "", "How high is the Eiffel Tower?", model=model.name)
    ordered = await rig.run(tmp_path, "", "Cancel order 7", model=model.name)
    assert (asked.status, ordered.error.code) == ("succeeded", "no_playbook")


def test_a_date_in_a_proof_may_show_in_the_formats_of_the_sites_locale():
    def spellings(locale):
        return set(steps_of(Proof(url="/", expect=("2027-02-08",)), set(), locale)[1].checks[0].spellings)

    assert {"02/08/2027", "2/8/2027", "Feb 8, 2027"} <= spellings("en-US")
    assert {"08.02.2027", "8. Februar 2027"} <= spellings("de-DE")
    assert "08/02/2027" not in spellings("en-US") and not any("/" in each for each in spellings(None))


@pytest.mark.parametrize(
    ("more", "row", "expected"),
    [
        ({}, {"Order": "Order 7"}, False),
        ({}, {"Order": "7", "Status": "Paid"}, True),
        ({"creates": True}, {"Order": "7"}, True),
        ({"deeds": ("refund",)}, {"Order": "Order 7"}, True),
    ],
)
def test_a_proofs_row_may_be_missing_only_if_the_job_could_add_it(more, row, expected):
    binding = Binding(
        plan=JobPlan(changes=True, records=("7",), values=(), **{"deeds": ()} | more), directive=""
    )
    assert may_gain_row(Proof(url="/", row=row, expect=("4.50",)), binding) == expected
