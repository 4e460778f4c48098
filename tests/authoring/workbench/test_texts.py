"""What an author types, and the files that a session changes."""

import pytest

from deskhand.authoring.site_rules import add_rules
from deskhand.authoring.workbench import commands as c
from deskhand.authoring.workbench.draft import Draft, DraftStep
from deskhand.authoring.workbench.lines import parse_line, parse_step
from deskhand.core.settings import Settings
from tests.support.pages import fails


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        ("fill: Note, with: ${reason}", ["- fill: Note", "  with: ${reason}"]),
        ("click: Ada's list, first", ["- click: Ada's list, first"]),
        ('fill: Note, with: "a, in: b"', ["- fill: Note", '  with: "a, in: b"']),
        ("- click: Edit, in_row: {A: 1, B: x}", ["- click: Edit", "  in_row: {A: 1, B: x}"]),
        ("{click: {name: Go, nth: 2}, confirm: true}", ["- click: {name: Go, nth: 2}", "  confirm: true"]),
        ("click: Save [draft, expect: Saved", ["- click: Save [draft", "  expect: Saved"]),
        ('request: POST /a, json: {n: 5, t: "5"}', ["- request: POST /a", '  json: {n: 5, t: "5"}']),
        ("- click: Save\n  expect: Saved", ["- click: Save", "  expect: Saved"]),
    ],
)
def test_a_step_on_one_line_is_the_playbooks_own_yaml(typed, lines):
    assert [*parse_step(typed).lines] == lines


def test_commands_are_parsed_and_mistakes_are_named():
    assert parse_line("param due:date=2030-01-31") == c.SetParam(name="due", type="date", value="2030-01-31")
    assert parse_line('save --replace close "Close 5"') == c.Save(
        name="close", directive="Close 5", replace=True
    )
    assert parse_line("reads 1, 3") == c.Reads(numbers=(1, 3))
    assert parse_line("done_when: open: /a") == c.DoneWhen(yaml="open: /a")
    assert parse_line('{"command": "run", "to": 2}') == c.Run(to=2)
    for typed, said in [
        ("click Save", "click: Save"),
        ("sned", '"send"'),
        ("run x", "run [STEP]"),
        ("send it", "again"),
    ]:
        with fails("invalid_input", said):
            parse_line(typed)


def test_a_params_value_is_replaced_only_where_it_cannot_be_chance():
    def using(typed, **values):
        step = DraftStep(parse_step(typed))
        step.use_params(values)
        return step.one_line

    assert using("open: /a/5/b?x=55", id="5") == 'open: "/a/${id}/b?x=55"'
    assert using("open: /a/1?all=1", id="1") == 'open: "/a/1?all=1"'
    assert using("click: {name: Issue 2, nth: 2}", id="2") == 'click: {name: "Issue ${id}", nth: 2}'
    assert using("fill: Count, with: 5", id="5", count="5") == "fill: Count, with: 5"


def test_an_opened_playbook_keeps_its_text_and_comments(tmp_path):
    text = "# Closes one.\nparams: {id: text}\n\nsteps:\n"
    text += "  # The list.\n  - open: /  # All.\n  - {click: Go}\nlock: a\n"
    (path := tmp_path / "job.yaml").write_text(text)
    draft = Draft.open("shop/job", path)
    assert draft.text() == text
    draft.steps.insert(1, DraftStep(parse_step("press: Enter")))
    assert draft.text() == text.replace("  - {click", "  - press: Enter\n  - {click")
    path.write_text("{steps: [{open: /}, {click: Go}], may_write: []}")
    assert Draft.open("shop/job", path).text() == "steps:\n  - open: /\n  - click: Go\nmay_write: []\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "requests:\n  reads:\n    - POST /b\n"),
        (
            "requests: {reads: [POST /a]}\nlocale: en\n",
            "requests:\n  reads:\n    - POST /a\n    - POST /b\nlocale: en\n",
        ),
        (
            "# Why.\nrequests:\n  reads:\n  # Search.\n  - POST /a\n  noise: [POST /n]\n",
            "# Why.\nrequests:\n  reads:\n    # Search.\n    - POST /a\n    - POST /b\n"
            "  noise:\n    - POST /n\n",
        ),
    ],
)
def test_rules_are_added_once_and_never_over_a_jobs_write(tmp_path, before, after):
    (folder := tmp_path / "shop").mkdir()
    (folder / "site.yaml").write_text(f"url: https://shop.example.com\n{before}")
    (folder / "job.yaml").write_text("steps: [{open: /}]\nmay_write: [POST /orders/*/cancel]")
    settings = Settings(playbooks=tmp_path)
    add_rules(settings, "shop", {"reads": ["POST /b", "POST /b"]})
    for kind in ("reads", "noise"):
        with fails("invalid_input", "may_write in shop/job"):
            add_rules(settings, "shop", {kind: ["POST /c", "POST /orders/*"]})
    assert (folder / "site.yaml").read_text() == f"url: https://shop.example.com\n{after}"
