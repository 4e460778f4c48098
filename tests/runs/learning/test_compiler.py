"""The compiler alone, on trails that are written out."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.authoring.draft_tests import as_written
from deskhand.authoring.from_run import learn_job
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.job_plans import Bound, JobPlan, Proof
from deskhand.core.results import WriteResult
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks import steps as s
from deskhand.playbooks.library.directives import best_match
from deskhand.playbooks.loading.playbook import Heading
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.site import Site
from deskhand.playbooks.templates import literal
from deskhand.runs.handoff import may_hand_off
from deskhand.runs.learning.compiler import Demonstration, drafts_for, repair_steps
from deskhand.runs.learning.recorded_trail import may_write_by_get
from deskhand.runs.learning.sites import login_from
from deskhand.runs.learning.tidying import actions_in
from deskhand.runs.learning.trail import (
    CheckedTarget,
    Control,
    PageMessage,
    PageSnapshot,
    RecordedAction,
    Sent,
    TableRow,
    TableSnapshot,
)
from deskhand.runs.learning.writes import with_bindings, writes_of
from deskhand.runs.learning.yaml_writer import playbook_text, step_lines

SITE = Site(name="shop", url="https://shop.test")
ROW = {"Number": "7001", "Customer": "Ada Berg", "Total": "40.00"}
NOW = datetime(2030, 5, 6, tzinfo=UTC)


class Walk:
    def __init__(self, path="/", **page):
        self.page = PageSnapshot(url=SITE.url + path, document="0", state="0", tab=1, **page)
        self.trail = [RecordedAction(kind="look", before=self.page, after=self.page)]

    def do(self, action, name=None, *, to=None, post=None, says=None, page=None, control=None, **more):
        number = str(len(self.trail))
        changes = {"state": number, "messages": (PageMessage(parts=(says,)),) if says else ()} | (page or {})
        after = PageSnapshot(url=SITE.url + to, document=number, tab=1) if to else self.page
        ways = (CheckedTarget(locator=s.Locator(name=name)),)
        named = Control(**{"key": name, "name": name, "ways": ways} | (control or {})) if name else None
        if post:
            fields = {key: [text] for key, text in post[1].items()}
            write = Write(
                id=number, kind="page", method="POST", url=SITE.url + post[0], fields=fields, digest=""
            )
            more["sent"] = (Sent(write=write, state="answered", location=to and SITE.url + to),)
        before, self.page = self.page, after.model_copy(update=changes)
        self.trail.append(
            RecordedAction(action=action, control=named, before=before, after=self.page, **more)
        )
        return self

    def open(self, path, **page):
        return self.do(s.Open(url=SITE.url + path), to=path, page=page)

    def click(self, name, **options):
        return self.do(s.Click(target=()), name, **options)

    def fill(self, name, text, **control):
        return self.do(s.Fill(target=(), text=text), name, control={"field": name.lower()} | control)

    def edit(self, cells=ROW, **row):
        row = TableRow(cells=cells, locators=(s.Locator(name="Edit"),), **row)
        control = {"ways": (), "row": row, "href": f"{SITE.url}/orders/5/", "ids": ("5",)}
        return self.click("Edit", to="/orders/5/", control=control, page={"values": cells})

    def save(self, says="Order 7001 of Ada Berg was saved successfully.", **fields):
        return self.click("Save", to="/orders/", post=("/orders/5/", fields), says=says)

    def lesson(self, directive, **fields):
        return Demonstration(self.trail, SITE, NOW, directive, **fields)

    def draft(self, directive, **fields):
        return drafts_for(self.lesson(directive, **fields))[0]

    def text(self, directive, **fields):
        draft = self.draft(directive, **fields)
        assert not draft.faults
        as_written(draft.playbook)
        return playbook_text(draft.playbook)


def test_dead_ends_are_dropped_and_values_become_params():
    walk = Walk().open("/customers/").open("/orders/?q=7001").edit()
    walk.click("History", page={"dialog": True}).click("Cancel", page={"dialog": False})
    walk.fill("Note", "lat").fill("Note", "late").save(number="7001", note="late").open("/orders/?q=7001")
    assert walk.text("Flag order 7001 because late").partition("\n")[2] == (
        "directives:\n  - Flag order ${order} because ${note}\n"
        "params:\n  order: {type: text, pattern: '\\d+'}\n  note: text\n"
        "steps:\n  - open: /orders/?q=${order}\n"
        '  - click: Edit\n    in_row: {Number: "${order}"}\n'
        "  - fill: Note\n    with: ${note}\n"
        "  - click: Save\n    expect: was saved successfully\n"
        'may_write:\n  - request: POST /orders/*/\n    carrying: {number: "${order}", note: "${note}"}\n'
    )


@pytest.mark.parametrize(
    ("directive", "walk", "why"),
    [
        ("Flag the newest order", Walk("/orders/").edit().save(), 'the record "7001"'),
        ("Flag the open order", Walk("/orders/").edit().save(), 'the record "7001"'),
        ("Flag order 7001", Walk().open("/orders/5/").fill("Note", "About 7001").save(), 'the record "5"'),
        ("Flag this order", Walk("/orders/5/").save(), 'the record "5"'),
        ("Refund 5 on order 7001", Walk().open("/orders/5/").fill("Amount", "5").save(), 'the record "5"'),
        ("Flag Ada Berg", Walk("/orders/").edit(twins=[["Customer"]]).save(), 'the record "7001"'),
        ("Refund 7001 on order 7001", Walk("/orders/").edit().fill("Amount", "7001").save(), "twice"),
        ("Flag order 7001 if it is late", Walk("/orders/").edit().save(), "condition"),
        ("Flag order 7001", Walk("/orders/").edit().save("The order could not be saved."), "could not be"),
        ("Flag order 7001", Walk("/orders/").edit().do(None, kind="unnamed").save(), "coordinates"),
    ],
)
def test_what_would_not_hold_for_another_record_is_refused(directive, walk, why):
    assert all(why in " ".join(draft.faults) for draft in drafts_for(walk.lesson(directive)))


def test_a_value_from_the_page_is_read_again_and_one_from_nowhere_must_be_given():
    walk = Walk("/orders/?q=7001").edit().fill("Amount", "40.00").fill("Fee", "4.00")
    text = (
        walk.fill("Note", "Gift. Refunded.", value="Gift.")
        .fill("Day", "2030-05-06")
        .save()
        .text("Refund order 7001")
    )
    assert "- read: Total\n    as: total\n" in text and "with: ${total}" in text
    assert "as: old_note" in text and "with: ${old_note} Refunded." in text and "${date.today}" in text
    assert "  - Refund order ${order} with fee ${fee}\n" in text and "4.00" not in text


def test_the_only_result_of_a_search_is_taken_only_while_it_is_the_only_one():
    walk = Walk("/orders/?q=ada@example.org").edit(sole="tbody a").save()
    assert "- click: {css: tbody a}" in walk.text("Flag the order of ada@example.org")


def test_select_all_over_one_result_becomes_that_rows_box():
    table = TableSnapshot(columns=tuple(ROW), rows=(tuple(ROW.values()),), count=1)
    walk = Walk("/orders/?q=7001", tables=(table,)).do(s.Tick(verb="check", target=()), "Select all").save()
    assert '- check: {role: checkbox}\n    in_row: {Number: "${order}"}' in walk.text("Flag order 7001")


def test_an_answer_is_learned_only_if_a_page_showed_it():
    walk = Walk("/orders/?q=7001").edit()
    assert "read: Total" in walk.text("What is the total of order 7001?", summary="It is 40.00.")
    with pytest.raises(DeskhandError, match="No page showed the value of items"):
        walk.draft("How many items has order 7001?", data={"items": 3})


def test_a_write_that_the_site_showed_nothing_for_needs_a_proof():
    walk = Walk("/orders/?q=7001").edit().click("Save", post=("/orders/5/", {}))
    assert not walk.draft("Flag order 7001").shown


def test_with_no_directive_each_typed_text_and_each_record_is_a_param():
    draft = Walk("/orders/").edit().fill("Note", "late").save().draft("")
    assert (draft.values, draft.playbook.directives, draft.faults) == (
        {"number": "7001", "note": "late"},
        (),
        [],
    )


def test_a_repair_has_the_playbooks_values_by_name():
    walk = Walk("/orders/?q=7001").edit().fill("Remark", "late").save()
    steps = repair_steps(walk.trail, {"row": {"Number": "7001"}, "reason": "late"}, SITE)
    assert [line.strip() for step in steps for line in step_lines(step)] == [
        *("- click: Edit", 'in_row: {Number: "${row.Number}"}'),
        *("- fill: Remark", "with: ${reason}", "- click: Save"),
    ]
    with pytest.raises(DeskhandError, match="7001"):
        repair_steps(walk.trail, {"reason": "late"}, SITE)


def test_a_login_with_a_wrong_password_and_a_code_becomes_the_sites():
    walk, asks = Walk("/login?next=/orders/", password=True), {"password": True}
    for _ in range(2):
        walk.fill("Email", "ada@example.org").fill("Password", "${secret.password}", type="password")
        walk.click("Sign in", to="/login", post=("/login", {}), page=asks)
    walk.fill("Code", "123456").click("Verify", to="/orders/", page={"menu": ("Orders", "Sign out")})
    course = learn_job(walk.edit().save().lesson("Flag order 7001"), is_new=True)
    assert course.typed == {"username": "ada@example.org"}
    assert course.site_text == (
        "url: https://shop.test\nlogin:\n  steps:\n    - open: /login\n"
        "    - fill: Email\n      with: ${secret.username}\n"
        "    - fill: Password\n      with: ${secret.password}\n"
        "    - click: Sign in\n    - ask: Code?\n      as: code\n      secret: true\n"
        "    - fill: Code\n      with: ${code}\n    - click: Verify\n  signed_in_when: Sign out\n"
    )


@settings(max_examples=60, deadline=None)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("#:${}\\'\" -"), min_size=1).filter(str.strip))
def test_any_text_of_a_page_stays_that_text(text):
    text = literal(text)
    step = s.Fill(target=(s.Locator(name=text),), text=text, within=s.Within(row={"Name": text}))
    (loaded,) = as_written(Playbook(name="shop/job", steps=(step,))).steps
    assert (loaded.target, loaded.text, loaded.within) == (step.target, step.text, step.within)


def test_no_draft_takes_a_click_into_a_field_and_the_typing_for_a_dead_end():
    walk, same = Walk().open("/orders/?q=7001").edit(), {"state": "form"}
    walk.click("Details", page=same).click("Note", control={"role": "textbox"}, page=same)
    walk.do(s.Fill(target=(), text="late"), "Note", control={"role": "textbox", "field": "note"}, page=same)
    drafts = drafts_for(walk.save(note="late").lesson("Flag order 7001 because late"))
    assert all("with: ${note}" in playbook_text(each.playbook) for each in drafts)


def test_a_record_that_is_chosen_from_a_list_is_named_in_may_write():
    walk = Walk().open("/refunds/add/")
    walk.do(s.Select(target=(), option="Order 7001"), "Order", control={"field": "order"}).fill("Amount", "5")
    walk.click(
        "Save", to="/refunds/", post=("/refunds/add/", {"order": "41", "amount": "5"}), says="It was added."
    )
    text = walk.text("Refund 5 on order 7001")
    assert "    option: Order ${order}\n    as: order_id\n" in text
    assert 'carrying: {order: "${order_id}", amount: "${amount}"}' in text
    choice = as_written(walk.draft("Refund 5 on order 7001").playbook).steps[1]
    assert not may_hand_off(choice, Error(code=Code.TARGET_NOT_FOUND, message=""))


def counter(name, path, ids):
    return Walk().click(name, to=path, control={"role": "link", "href": SITE.url + path, "ids": ids})


@pytest.mark.parametrize(
    ("name", "path", "ids"),
    [("31 Pages", "/pages/3/", ("pages", "3")), ("Pages (31)", "/pages/", ("pages",))],
)
def test_a_link_with_a_count_in_its_name_is_opened_by_its_address(name, path, ids):
    walk = counter(name, path, ids).click("Add", to=f"{path}add/").fill("Title", "Opening hours")
    walk.click("Save", to=path, post=(f"{path}add/", {"title": "Opening hours"}), says="It was added.")
    text = walk.text("Add a page called Opening hours")
    assert f"steps:\n  - open: {path}" in text and "31" not in text and "request: POST /pages/" in text


def test_a_record_whose_name_looks_like_a_count_is_still_refused():
    walk = counter("12 Main Street", "/orders/5/", ("5",)).save()
    assert all(
        'the record "5"' in " ".join(each.faults) for each in drafts_for(walk.lesson("Flag the house"))
    )


@pytest.mark.parametrize(("over", "kept"), [("7001", True), ("7002", False)])
def test_a_hover_is_kept_unless_no_value_leads_to_it(over, kept):
    row = TableRow(cells={"Number": over}, locators=(s.Locator(name=over),))
    walk = Walk("/orders/?q=7001").do(s.Hover(target=()), over, control={"row": row}).edit().save()
    text = walk.text("Flag order 7001")
    assert ("  - hover: ${order}\n  - click: Edit\n" in text, "hover" in text) == (kept, kept)


def named(*names):
    return {"ways": tuple(CheckedTarget(locator=s.Locator(name=name)) for name in names)}


@pytest.mark.parametrize("invites", [True, False])
def test_a_click_that_changes_no_text_is_kept_if_the_pointer_was_a_hand(invites):
    walk = Walk("/orders/?q=7001").edit()
    walk.click("Arrow", control={"role": "text", "invites": invites}, page={"state": walk.page.state})
    assert ("click: Arrow" in walk.save().text("Flag order 7001")) == invites


@pytest.mark.parametrize(("before", "target"), [("Edit More", "Void"), ("Edit More Void", "Void ${order}")])
def test_an_item_goes_by_its_text_only_in_the_menu_that_a_value_opened(before, target):
    walk = Walk("/orders/?q=7001")
    for name, shown in (("More", before), ("Void", "Edit More Void")):
        row = TableRow(cells={"Number": "7001", "Actions": shown})
        walk.click(name, control={"row": row, **named(name, f"{name} 7001")})
    assert f"- click: More ${{order}}\n  - click: {target}\n" in walk.save().text("Void order 7001")


def test_on_a_records_own_page_a_link_goes_by_its_text():
    walk = Walk("/orders/?q=7001").edit().click("Void", control=named("Void", "Void 7001"))
    assert "- click: Void\n" in walk.save().text("Void order 7001")


def test_a_tick_box_that_is_named_after_its_record_goes_by_its_own_name_and_its_row():
    row = TableRow(cells=ROW, locators=(s.Locator(name="7001"), s.Locator(name="Select")))
    box = {"role": "checkbox", "row": row, **named("7001", "Select")}
    walk = Walk("/orders/?q=7001").do(s.Tick(verb="check", target=()), "7001", control=box).save()
    assert '- check: Select\n    in_row: {Number: "${order}"}' in walk.text("Flag order 7001")


def test_a_quoted_word_in_a_message_is_checked_as_the_value():
    walk = Walk("/groups/add/").fill("Name", "Editors")
    walk.click(
        "Add", to="/groups/", post=("/groups/add/", {"name": "Editors"}), says="Group 'Editors' created."
    )
    assert "expect: Group '${name}' created\n" in walk.text("Add a group called Editors")


def test_the_other_record_for_a_dry_run_is_one_in_the_same_state():
    rows = (("7003", "Shipped"), ("7002", "Open"), ("7001", "Open"))
    walk = Walk("/orders/", tables=(TableSnapshot(columns=("Number", "Status"), rows=rows),))
    draft = walk.edit({"Number": "7001", "Status": "Open"}).save().draft("Flag order 7001")
    assert draft.others == [{"order": "7002"}, {"order": "7003"}]


def test_a_list_and_the_search_box_in_its_popup_are_one_select():
    ways = (CheckedTarget(locator=s.Locator(name="Customer")),)
    field, search = (Control(key=key, name="Customer", ways=ways) for key in ("field", "search"))
    walk = Walk().click("Ada Berg", control={"list": field}).fill("Customer", "Jo", list=search)
    walk.click("Jo Fox", control={"option": "Jo Fox"})
    assert [(each.action, each.control) for each in actions_in(walk.trail)] == [
        (s.Select(target=(), option="Jo Fox"), field)
    ]


@pytest.mark.parametrize(
    ("name", "path", "writes"),
    [("Mark as paid", "/orders/5/pay/", True), ("Cancel", "/orders/5/", False), ("Archive", "/old/", False)],
)
def test_a_link_to_a_record_may_write_by_its_words(name, path, writes):
    url = SITE.url + path
    assert may_write_by_get(url, Control(key="a", name=name, href=url)) == writes


@pytest.mark.parametrize(
    ("query", "kept"), [("?next=/admin/", True), ("?next=/orders/5/", False), ("?state=abc", False)]
)
def test_a_login_keeps_where_it_goes_on_to_but_no_token_or_record(query, kept):
    walk = Walk(f"/login/{query}", password=True).fill("Username", "ada")
    walk.fill("Password", "${secret.password}", type="password").click("Log in", to="/admin/")
    login, _ = login_from(walk.trail, [], SITE.url)
    assert login.steps[0].url == "/login/" + query * kept


def planned(records=("7001",), values=(), **more):
    return JobPlan(changes=True, records=records, values=values, **more)


def test_the_plan_and_the_proof_give_params_and_done_when_in_any_language():
    walk = Walk().open("/orders/?q=7001").edit().fill("Note", "至急").save(note="至急")
    proof = Proof(url=f"{SITE.url}/orders/?q=7001", row=ROW, expect=["Flagged"])
    draft = walk.draft("注文7001に至急と書いて", plan=planned(values=["至急"]), proofs=[proof])
    heading = Heading("shop/job", draft.playbook.directives, draft.playbook.params)
    assert best_match("注文7002に遅延と書いて", [heading]).params == {"number": "7002", "note": "遅延"}
    assert playbook_text(draft.playbook.model_copy(update={"done_when": draft.proofs[0]})).endswith(
        'done_when:\n  - open: /orders/?q=${number}\n  - expect: Flagged\n    in_row: {Number: "${number}"}\n'
    )


def test_a_proof_on_the_records_own_page_is_reached_as_the_job_reached_it():
    walk = Walk().open("/orders/?q=7001").edit().fill("Type a value", "late").save()
    proof = Proof(url=f"{SITE.url}/orders/5/", expect=["Rush order 7001", "late", "Ada Berg"])
    draft = walk.draft("Give order 7001 the label late", plan=planned(values=["late"]), proofs=[proof])
    *way, last = draft.proofs[0]
    assert [step.verb for step in way] == ["open", "click"]
    assert [check.text for check in last.checks] == ["${order}", "${label}"]


def test_a_chosen_value_is_named_by_its_field_and_proved_and_the_rule_names_the_record():
    walk = Walk().open("/orders/5/").do(s.Select(target=(), option="Dan Dunn"), "Owner").save()
    proof = Proof(url=f"{SITE.url}/orders/?filter=1&id=5", expect=["Order 5", "Dan Dunn"])
    draft = walk.draft("Assigne la commande 5 à Dan Dunn", plan=planned(["5"], ["Dan Dunn"]), proofs=[proof])
    assert draft.playbook.may_write[0].request.url == "/orders/${commande}/"
    assert [check.text for check in draft.proofs[0][-1].checks] == ["${commande}", "${owner}"]


def test_dates_inside_a_longer_text_become_params():
    walk = Walk().open("/orders/?q=7001").edit().fill("Period", "2030-01-05 : 2030-02-05").save()
    plan = planned(values=["Jan 5, 2030", "Feb 5, 2030"])
    text = walk.text("Pause order 7001 from Jan 5, 2030 to Feb 5, 2030", plan=plan)
    assert "2030" not in text and text.count(": date") == 2


def test_a_row_is_never_found_by_a_value_of_the_plan():
    row = {"Part": "Bolt M4 (zinc)", "Num in stock": "12"}
    walk = Walk().open("/parts/").edit(row).fill("Count", "12").save()
    text = walk.text("Recount Bolt M4 as 12", plan=planned(["Bolt M4"], ["12"]))
    assert "Num in stock" not in text


@pytest.mark.parametrize(("flag", "why"), [("conditional", "a condition"), ("described", "judgement")])
def test_the_plan_tells_in_any_language_what_cannot_be_learned(flag, why):
    walk = Walk("/orders/").fill("Note", "spät").save()
    assert why in walk.draft("Notiere spät", plan=planned([], **{flag: True})).faults[0]


def test_only_the_write_that_the_plan_bound_is_the_jobs():
    walk = Walk().click("Chart", post=("/chart/data", {"id": "1"})).click("Add", post=("/todo/list", {}))
    writes = [
        WriteResult(
            step="agent",
            state="answered",
            bound=Bound(own=own),
            **each.sent[0].write.model_dump(include={"method", "url", "fields"}),
        )
        for own, each in zip((True, False), walk.trail[1:], strict=True)
    ]
    assert [len(writes_of(each)) for each in with_bindings(walk.trail, writes)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "path", "rule"),
    [
        ("sales_crm", "/links/sales_crm", "/links/${name}"),
        ("crm", "/links/crm/drop", "/links/${name}/drop"),
        ("Sales_CRM", "/links/sales_crm", "/links/*"),
    ],
)
def test_a_records_name_in_the_path_of_a_write_does_not_stay_in_the_rule(name, path, rule):
    walk = (
        Walk().open("/all/").edit({"Name": name}).click("Drop", to="/all/", post=(path, {}), says="Dropped.")
    )
    assert walk.draft(f'Drop name "{name}"').playbook.may_write[0].request.url == rule


def test_an_entered_word_that_is_a_word_of_the_path_by_chance_stays_in_the_rule():
    walk = Walk().open("/orders/?q=7001").edit().fill("Note", "flag")
    walk.click("Save", to="/orders/", post=("/orders/5/flag", {"note": "flag"}), says="Saved.")
    assert walk.draft("Mark order 7001 because flag").playbook.may_write[0].request.url == "/orders/*/flag"


@pytest.mark.parametrize(
    ("says", "check"),
    [
        ("Delete Connection Request Submitted", "expect: Delete Connection Request Submitted\n"),
        ("Delete Ada Lovelace: success", "expect: success\n"),
        ("Delete Ada Lovelace", "expect_url: /groups/\n"),
    ],
)
def test_a_check_is_no_fragment_that_an_error_or_the_button_shows_too(says, check):
    walk = Walk("/groups/add/").fill("Name", "Editors")
    walk.click("Delete", to="/groups/", post=("/groups/add/", {"name": "Editors"}), says=says)
    assert check in walk.text("Delete the group called Editors")
