"""Which of the agent's writes a plan lets out."""

import pytest

from deskhand.core.job_plans import JobPlan
from deskhand.guardrails.agent_restrictions import AgentHistory, AgentRestrictions
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes import naming
from deskhand.guardrails.writes.binding import Binding, why_params_are_unbound
from deskhand.guardrails.writes.ledger import Actor, Ledger
from deskhand.guardrails.writes.rulings import Allow, NeedsApproval, Permit, Refuse, judge
from deskhand.guardrails.writes.types import Cause, Entered, Place, Write
from deskhand.playbooks.site import Site

SITE = Site(name="shop", url="https://shop.test")


def job(directive, records=("12013",), values=(), **more):
    plan = JobPlan(changes=True, records=records, values=values, **{"deeds": ()} | more)
    return Binding(plan=plan, directive=directive)


CANCEL = job("Storniere die Bestellung 12013")
REFUND = job("Reembolsa 4,50 € del pedido 12013", values=("4,50 €",), deeds=("refund",))
NEW = job("Ajoute la cliente Zoë Quinn", records=(), values=("Zoë Quinn",), creates=True)
REPO = job("Describe acme/shop as Tools", records=("acme/shop",), values=("Tools",))
NEWEST = job("Cancel the newest order", records=(), described=True)


def press(button, path="/o/13/", heading="Order 12013", rows=(), typed=None, by="press", kind="page"):
    """A write from the page at `path`. `typed` is what the agent entered, by field."""
    url, typed = SITE.url + path, typed or {}
    entered = [Entered(kind="typed", text=text, field=name, address=url) for name, text in typed.items()]
    place = Place(address=url, headings=(heading,), rows=rows)
    cause = Cause(controls=(button,), by=by, place=place, entered=entered)
    fields = {name: [text] for name, text in typed.items()}
    return Write(id="w", kind=kind, method="POST", url=url, fields=fields, digest="", cause=cause)


def ruling(binding, write):
    permit = Permit(SITE, None, {}, ordered=tuple(binding.deeds), binding=binding)
    return judge(write, Actor(step="agent", key="agent"), Ledger(), permit)


@pytest.mark.parametrize(
    ("binding", "write", "expected"),
    [
        (CANCEL, press("Stornieren"), Allow),
        (CANCEL, press("Stornieren", heading="Order 12014"), Refuse),
        (CANCEL, press("Stornieren", heading="Order 120130"), Refuse),
        (CANCEL, press("Stornieren", "/o/", "Orders", rows=[("12013", "Ada")]), Allow),
        (CANCEL, press("Stornieren", "/o/", "Orders", rows=[("12014", "Replaces 12013")]), Refuse),
        (CANCEL, press("Stornieren", "/o/", "Orders", rows=[("12013",), ("12014",)]), Refuse),
        (CANCEL, press("Löschen"), NeedsApproval),
        (CANCEL, press("Void"), NeedsApproval),
        (CANCEL, press("Issue credit"), NeedsApproval),
        (job("注文12013をキャンセルして"), press("キャンセル", heading="注文12013"), Allow),
        (job("Anula el pedido 12013", labels=("Cancel",)), press("Cancel order"), Allow),
        (REFUND, press("Refund", typed={"amount": "4.50"}), Allow),
        (REFUND, press("Refund", typed={"amount": "45.00"}), Refuse),
        (REFUND, press("Gutschreiben", typed={"betrag": "45,00"}), Refuse),
        (REFUND, press("Refund"), Refuse),
        (NEW, press("Save", "/c/add/", "Add", typed={"name": "Zoë Quinn"}), Allow),
        (NEW, press("Save", "/c/add/", "Add", typed={"name": "Ada Berg"}), Refuse),
        (NEW, press("Save", "/c/7", "Ada Berg", typed={"name": "Zoë Quinn"}), Refuse),
        (REPO, press("Update", "/acme/shop/settings", "Settings", typed={"text": "Tools"}), Allow),
        (REPO, press("Update", "/acme/shop-2/settings", "Settings", typed={"text": "Tools"}), Refuse),
        (REPO, press("Update", "/other/shop/settings", "Settings", typed={"text": "Tools"}), Refuse),
        (NEWEST, press("Cancel"), Refuse),
        (NEWEST.model_copy(update={"named": ("12013",)}), press("Cancel"), Allow),
        (
            CANCEL.model_copy(update={"asks_person": True}),
            press("Stornieren", heading="Order 7"),
            NeedsApproval,
        ),
    ],
)
def test_a_write_needs_the_plans_record_values_and_deed(binding, write, expected):
    assert isinstance(ruling(binding, write), expected)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"published": ["true"], "id": ["13"]}, Allow),
        ({"published": ["false"]}, Refuse),
        ({"archived": ["true"]}, Refuse),
        ({"published": ["true"], "archived": ["true"]}, Refuse),
    ],
)
def test_a_toggle_that_shows_its_old_state_is_known_by_the_one_field_that_it_sets(fields, expected):
    write = press("Draft", kind="fetch").model_copy(update={"fields": fields})
    assert isinstance(ruling(job("Veröffentliche 12013", labels=("Publish",)), write), expected)
    undone = ruling(job("Ziehe 12013 zurück", labels=("Unpublish",)), write)
    assert isinstance(undone, Allow if fields == {"published": ["false"]} else Refuse)


@pytest.mark.parametrize(("is_its_form", "expected"), [(True, Allow), (False, NeedsApproval)])
def test_a_form_with_a_cleared_box_saves_that_choice(is_its_form, expected):
    write = press("Save")
    cleared = Entered(kind="chosen", text="Is active", field="active", address=write.url)
    cause = write.cause.model_copy(update={"entered": (cleared,), "filled": is_its_form})
    assert isinstance(ruling(job("Deactivate 12013"), write.model_copy(update={"cause": cause})), expected)


def test_a_redraw_goes_out_as_the_pages_own():
    binding = job("Set the tracker of issue 12013 to Support", values=("Support",))
    redraw = press("", typed={"tracker": "Support"}, by="input", kind="fetch")
    assert ruling(binding, redraw).bound.own
    assert not ruling(binding, press("Submit", typed={"tracker": "Support"})).bound.own


@pytest.mark.parametrize(
    ("path", "is_refused"),
    [("/o/12013/cancel", False), ("/o/12014/cancel", True), ("/o/12013/archive", True), ("/o/12014/", False)],
)
def test_a_link_that_looks_like_a_change_must_fit_the_plan(path, is_refused):
    history = AgentHistory(AgentRestrictions(), job("Anula el pedido 12013", labels=("Cancel",)))
    assert bool(history.read_refusal(BrowserRequest("GET", SITE.url + path))) == is_refused


def test_a_playbook_is_run_only_for_the_plans_record_and_amount():
    assert why_params_are_unbound({"order": "12013", "amount": 4.5}, REFUND) is None
    assert "record" in why_params_are_unbound({"order": "12014", "amount": 4.5}, REFUND)
    assert '"45"' in why_params_are_unbound({"order": "12013", "amount": 45}, REFUND)


@pytest.mark.parametrize(
    ("text", "says"),
    [("Order #12", True), ("注文12を", True), ("12.50", False), ("A-12", False), ("120", False)],
)
def test_a_record_is_named_only_by_a_whole_word(text, says):
    assert naming.says(text, "12") == says


@pytest.mark.parametrize(("deed", "expected"), [("accept", Allow), ("withdraw", NeedsApproval)])
def test_a_confirmation_is_named_by_the_rows_link_although_the_id_has_no_digit(deed, expected):
    binding = job("Accept the proposal Caching", records=("Caching",), labels=("Accept",))
    write = press("Do it", f"/talks/FHBBXY/{deed}?next=/talks/", heading="Caching")
    row = Place(address=f"{SITE.url}/talks/", link=write.url, rows=(("Caching", "submitted"),))
    cause = write.cause.model_copy(update={"earlier": (row,)})
    assert isinstance(ruling(binding, write.model_copy(update={"cause": cause})), expected)
    assert isinstance(ruling(binding, write), NeedsApproval)


def test_the_page_on_which_a_record_is_added_stands_for_its_place():
    binding = job("Add the issue Renew to Ops team", records=(), values=("Ops team", "Renew"), creates=True)
    cases = ("Ops team", {"Ops team", "Renew"}), ("Sales", {"Renew"}), ("Ask the Ops team", {"Renew"})
    for heading, values in cases:
        write = press("Create", "/issues/new", heading, typed={"subject": "Renew"})
        assert set(ruling(binding, write).bound.values) == values


def test_a_blank_record_is_in_no_address():
    assert not naming.is_in_path(" ", SITE.url)
