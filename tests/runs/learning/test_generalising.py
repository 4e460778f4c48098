"""What the compiler makes of the ways in which a model gets through an app."""

import pytest

from deskhand.authoring.draft_tests import _difference, as_written
from deskhand.core.errors import DeskhandError
from deskhand.core.job_plans import JobPlan, Proof
from deskhand.core.results import SeenRequest, WriteResult
from deskhand.guardrails.writes.ledger import Actor, Ledger
from deskhand.guardrails.writes.rulings import DROPPED, Allow, Permit, Refuse, judge
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks import steps as s
from deskhand.playbooks.params import check_params
from deskhand.runs.learning.compiler import drafts_for
from deskhand.runs.learning.drops import with_unneeded_dropped
from deskhand.runs.learning.trail import CheckedTarget, TableRow, TableSnapshot
from tests.runs.learning.test_compiler import SITE, Walk

BOARD = {"Name": "Board 5", "Status": "Draft"}


def test_a_value_inside_a_filter_is_a_param_that_cannot_change_the_filter():
    walk = Walk().open("/orders/?filters=(name:'Board%205')&pageIndex=0").edit(BOARD).save()
    draft = walk.draft('Flag "Board 5"')
    playbook = as_written(draft.playbook)
    assert not draft.faults and playbook.steps[0].url.startswith("/orders/?filters=(name:%27${name}%27)")
    check_params(playbook, {"name": "Q&A (old), 2"}, None)
    for text in ("x',owner:'y", "x!", "x\\"):
        with pytest.raises(DeskhandError):
            check_params(playbook, {"name": text}, None)


def test_an_address_is_reached_as_it_was_reached_before():
    cells = {"First name": "Cleo", "User": "cleo"}
    walk = Walk().open("/orders/").edit(cells, twins=[[]]).open("/").open("/orders/5/").save()
    text = walk.text("Lock the user cleo", plan=JobPlan(changes=True, records=("cleo",), values=()))
    assert '  - open: /orders/\n  - click: Edit\n    in_row: {User: "${user}"}\n' in text


def test_an_address_that_only_one_row_links_to_is_a_records_though_it_has_no_digit():
    table = TableSnapshot(columns=("Name",), ids={f"{SITE.url}/talks/FHBB/": ("FHBB",)})
    walk = Walk().open("/talks/", tables=(table,)).open("/talks/FHBB/edit")
    draft = walk.click("Save", post=("/talks/FHBB/edit", {})).draft('Publish "Board 5"')
    assert draft.playbook.may_write[0].request.url == "/talks/*/edit"
    assert 'the record "FHBB"' in " ".join(draft.faults)


def test_the_number_in_a_name_is_not_the_records_id():
    plan = JobPlan(changes=True, records=("Board 5",), values=())
    assert Walk().open("/orders/5/").save().draft('Publish "Board 5"', plan=plan).faults


def test_a_button_under_the_pages_title_names_no_record_when_the_job_creates_one():
    way = CheckedTarget(locator=s.Locator(name="Layer"), within=s.Within(region="Layers"))
    walk = Walk().open("/layers/").click("Layer", control={"ways": (way,), "item": ("Layers", "Layer")})
    walk.fill("Who is it?", "Fabien", field="layer[name]")
    walk.click("Add", post=("/api/layer/", {}), to="/layers/", says="Fabien a été ajouté")
    text = walk.text(
        "Ajoute Fabien", plan=JobPlan(changes=True, records=(), values=("Fabien",), creates=True)
    )
    assert "with: ${name}" in text and "expect: a été ajouté" in text


def test_a_deleted_row_is_proved_by_its_column_and_a_lone_link_keeps_its_name():
    locators = (s.Locator(name="Drop"), s.Locator(role="link"))
    row = TableRow(cells=BOARD | {"Actions": "Drop"}, twins=(("Actions",),), locators=locators)
    walk = Walk().open("/orders/")
    walk.click("Drop", control={"ways": (), "row": row}, post=("/delete/9", {}), to="/orders/")
    draft = walk.draft('Delete "Board 5"', proofs=[Proof(url=f"{SITE.url}/orders/", absent=("Board 5",))])
    assert draft.playbook.steps[1].target == locators[:1]
    assert draft.proofs[0][-1].checks[0].denies_its_row


@pytest.mark.parametrize(("sent", "differs"), [("2.5", False), ("25", True)])
def test_two_spellings_of_an_amount_are_one_write(sent, differs):
    draft = Walk("/orders/").edit().fill("Hours", "2,5").save(hours="2,5").draft("Log 2,5 on order 7001")
    [write] = draft.writes
    held = WriteResult(step="4", method="POST", url=write.url, state="blocked", fields={"hours": [sent]})
    assert bool(_difference(write, held, draft)) == differs


def test_the_pages_own_requests_are_dropped_and_the_jobs_write_is_not():
    draft = Walk("/orders/").edit().click("Draft", post=("/api/5", {})).draft("Flag order 7001")

    def seen(path, by_action):
        url = SITE.url + path
        return SeenRequest(
            number=1, step="1", kind="fetch", method="POST", url=url, by_action=by_action, rule=""
        )

    unlisted = [seen("/chart/data", False), seen("/api/5", False), seen("/mail", True)]
    playbook = as_written(with_unneeded_dropped(draft.playbook, unlisted, (), draft.writes, SITE))
    assert [each.url for each in playbook.drop] == ["/chart/data", "/api/*/*"]

    def ruling(path, kind="fetch"):
        write = Write(id="1", kind=kind, method="POST", url=SITE.url + path, digest="")
        permit = Permit(SITE, playbook.may_write, {}, drop=playbook.drop)
        return judge(write, Actor(step="1", key="1"), Ledger(), permit)

    assert ruling("/chart/data") == ruling("/api/6/colors") == Refuse(DROPPED, fails_step=False)
    assert ruling("/api/6") == Allow(0)
    assert ruling("/mail").fails_step and ruling("/chart/data", "page").fails_step


def in_region(name, *regions):
    return tuple(CheckedTarget(locator=s.Locator(name=name), within=s.Within(region=r)) for r in regions)


@pytest.mark.parametrize(("heading", "kept"), [("Support #17", None), ("Issue #17", "Issue #${issue}")])
def test_a_region_keeps_no_words_that_may_be_the_records_own(heading, kept):
    walk = Walk().open("/issues/17").click("Edit", control={"ways": in_region("Edit", heading)})
    walk.fill("Note", "late").click("Save", post=("/issues/17", {}), says="Saved successfully")
    first, *rest = drafts_for(walk.lesson("Flag issue 17 because late"))
    assert not first.faults and first.playbook.steps[1].within.region == kept
    assert all("Support #" in each.notes[0] for each in rest)


@pytest.mark.parametrize("plan", [None, JobPlan(changes=True, records=(), values=("No releases",))])
def test_a_word_that_names_a_field_is_no_param(plan):
    ways = (*in_region("Shown in the list", None, "description"), *in_region("description", None))
    walk = Walk().open("/layers/").fill("Shown in the list", "No releases", ways=ways, item=("description",))
    walk.click("Add", post=("/layers/", {}), says="Added successfully")
    draft = walk.draft("Add a layer with the description No releases", plan=plan)
    assert [*draft.values.values()] == ["No releases"] and not draft.playbook.steps[1].within.region


def test_another_record_in_the_same_state_is_sought_in_the_list_without_its_filter():
    walk = Walk().open("/orders/?filters=(name:'Board%205')&view=table")
    listed = walk.edit(BOARD | {"Changed": "a day ago"}).save().draft('Publish "Board 5"').record_list
    assert listed.steps[0] == s.Open(url="/orders/?view=table")
    rows = [("Board 5", "Published", "now"), ("Board 6", "Published", "a day ago"), ("Plan", "Draft", "now")]
    data = {listed.steps[1].store_as: [dict(zip(listed.cells, row, strict=True)) for row in rows]}
    assert listed.others_read(data) == [{"name": "Plan"}, {"name": "Board 6"}]


@pytest.mark.parametrize("query", ["q={}", "filters=(name:%27{}%27)"])
def test_a_rename_is_proved_by_the_list_with_the_new_name(query):
    walk = Walk().open(f"/orders/?{query.format('Board%205')}").edit(BOARD)
    walk.fill("Title", "Sales", field="title", value="Board 5").save(title="Sales")
    stated = Proof(url=f"{SITE.url}/orders/5/", expect=("Sales",), absent=("Board 5",))
    opened, expected = walk.draft('Rename "Board 5" to Sales', proofs=[stated]).proofs[-1]
    assert opened.url == f"/orders/?{query.format('${title}')}"
    assert expected.checks[0].within.row == {"Name": "${title}"}


def test_a_record_that_is_typed_into_a_plain_filter_box_picks_its_row():
    walk = Walk().open("/orders/").fill("Type a value", "Board 5", field="name").edit(BOARD)
    walk.fill("Description", "Net of returns", role="textbox", field="")
    walk.save(name="Board 5", description="Net of returns")
    plan = JobPlan(changes=True, records=("Board 5",), values=("Net of returns",))
    draft = walk.draft("Set the description of the chart Board 5 to Net of returns", plan=plan)
    assert not draft.faults and draft.playbook.steps[2].within.row == {"Name": "${chart}"}
    assert draft.playbook.may_write[0].request.body == {"name": "${chart}", "description": "${description}"}


@pytest.mark.parametrize(("css", "refused"), [('[data-issue="17"]', True), ("li:nth-child(17)", False)])
def test_a_target_that_spells_out_the_record_is_refused(css, refused):
    ways = (CheckedTarget(locator=s.Locator(css=css)),)
    walk = Walk().open("/issues/17").click("Flag", control={"ways": ways}, post=("/issues/17", {}))
    for draft in drafts_for(walk.lesson("Flag issue 17")):
        assert ('looks for "17"' in " ".join(draft.faults)) == refused


@pytest.mark.parametrize("other", [s.Locator(name="Comment"), s.Locator(css="#send")])
@pytest.mark.parametrize(("page", "kept"), [("/issues/13", None), ("/issues/", "#${issue} - Wishlist fails")])
def test_a_region_with_the_records_title_is_kept_only_where_it_picks_the_record(other, page, kept):
    ways = (*in_region("Comment", "Preview", "#13 - Wishlist fails"), CheckedTarget(locator=other))
    control = {"ways": ways, "item": ("Preview", "Comment") + ("#13 - Wishlist fails",) * bool(kept)}
    walk = Walk().open(page).click("Comment", control=control, post=("/issues/13/comments", {}))
    for draft in drafts_for(walk.lesson("Comment on issue 13")):
        step = draft.playbook.steps[-1]
        assert not draft.faults and step.within.region == kept and (kept or step.target == (other,))


@pytest.mark.parametrize(
    ("said", "labels", "meant", "refused"),
    [
        ("High", ("2. High", "4. Low", "5. Very Low"), {"low": "4. Low", "Very Low": "5. Very Low"}, "Very"),
        ("carol", ("Carol Osei", "Dave Lin", "Ann Berg", "Ann de Wit"), {"dave": "Dave Lin"}, "Ann"),
        ("urgent", ("Very urgent", "Not billable"), {"Not billable": "Not billable"}, "billable"),
    ],
)
def test_a_part_of_an_option_is_a_choice_that_names_one_option_or_none(said, labels, meant, refused):
    walk = Walk().open("/orders/5/")
    walk.do(s.Select(target=(), option=labels[0]), "Level", control={"field": "level", "labels": labels})
    plan = JobPlan(changes=True, records=("5",), values=(said,))
    playbook = as_written(walk.save(level="2").draft(f"Set order 5 to {said}", plan=plan).playbook)
    assert playbook.directives == ("Set order ${order} to ${level}",)
    assert playbook.may_write[0].request.body == {"level": "${level_id}"}
    for text, label in (meant | {said: labels[0]}).items():
        assert check_params(playbook, {"order": "6", "level": text}, None)["level"] == label
    with pytest.raises(DeskhandError):
        check_params(playbook, {"order": "6", "level": refused}, None)


def test_a_record_that_was_opened_by_its_number_has_others_in_the_links_of_a_list():
    links = {f"{SITE.url}/customers/3/": "Ada", f"{SITE.url}/orders/8/": "8", f"{SITE.url}/orders/new/": "+"}
    walk = Walk(tables=(TableSnapshot(columns=("Order",), links=links),)).open("/orders/5/").save()
    assert walk.draft("Delete order 5").linked == [{"order": "8"}]
