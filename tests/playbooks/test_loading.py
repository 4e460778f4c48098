import pytest

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.describe import describe
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.steps import Locator, Within
from deskhand.playbooks.values import render, secret_names, stored_names, walk
from deskhand.runs.learning.yaml_writer import step_lines

EVERY_VERB = r"""
    params: {ids: list, scan: file, kind: {options: [a, b], default: a}}
    timeout: 20s
    on_failure: abort
    steps:
      - open: /orders   # a real comment
        timeout: 500ms
      - click: [Delete, {css: "#delete", nth: 2}]
        confirm: because
        in_dialog: true
        expect: [Deleted, 007]
      - expect_no: no
        in: Sidebar
      - {ask: Which code, as: code, secret: true}
      - {fill: Code, with: "${code}${secret.code}"}
      - {fill: Code, totp: "${secret.seed}"}
      - request: post /api
        json: {n: 1.5, ok: true, none: null, zip: 007, text: "1", ids: "${ids}"}
        as: reply
      - when: {visible: More}
        steps: [{scroll: down}, {scroll: Footer}]
        else: [{hover: Menu}]
      - for_each: ${reply.items}
        timeout: 2m
        steps: [{check: "${item.name}"}, {read: Total, as: totals}]
      - {uncheck: All}
      - {press: Enter}
      - {select: Kind, option: "${kind}"}
      - {drag: Card, to: Done}
      - {upload: Scan, file: "${scan}"}
      - {download: Export}
      - {read_table: Number, as: rows}
      - {approve: Go on, when: {value: "${totals.0}", above: 100}, by: finance, expires: 1d}
      - {use: other, params: {amount: 12.50}}
      - {finish: done}
    may_write:
      - POST /api
      - {request: "PUT /items/${item.id}", carrying: {a: {b: 1}}, times: 2, approve: true}
"""
OTHER = "params: {amount: number}\nsteps: [{fill: PIN, with: '${secret.pin}'}]"


@pytest.fixture
def plan(library):
    files = {"shop/job.yml": EVERY_VERB, "shop/other.yaml": OTHER}
    return library(files).plan(playbook="job", params={"ids": "1,2", "scan": "a.pdf"})


def test_shorthand_is_expanded(plan):
    steps = {step.id: step for step in walk(plan.playbook.steps)}
    assert [steps[n].timeout for n in ("1", "2", "8.else.1", "9.2")] == [0.5, 20, 20, 120]
    assert steps["9.1"].on_failure == "abort"
    assert steps["2"].target == (Locator(name="Delete"), Locator(css="#delete", nth=2))
    assert (steps["2"].confirm, steps["2"].answer, steps["2"].within.dialog) == (True, "because", True)
    assert [(c.text, c.within) for c in steps["2"].checks] == [("Deleted", Within()), ("007", Within())]
    assert [(c.kind, c.text, c.within.region) for c in steps["3"].checks] == [("expect_no", "no", "Sidebar")]
    assert steps["7"].json_body == {
        "n": 1.5,
        "ok": True,
        "none": None,
        "zip": "007",
        "text": "1",
        "ids": "${ids}",
    }
    assert (steps["17"].approval.by, steps["17"].approval.expires) == (("finance",), 86400)
    assert (steps["18"].playbook, steps["18"].params) == ("shop/other", {"amount": "12.50"})
    first, second = plan.playbook.may_write
    assert (first.request.method, first.request.url, first.approve) == ("POST", "/api", None)
    assert (second.request.body, second.times, bool(second.approve)) == ({"a.b": "1"}, 2, True)
    assert all(describe(step).strip() != step.verb for step in steps.values())


def test_plan_survives_json(plan):
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_secret_answer_is_neither_data_nor_a_needed_secret(plan):
    fill = plan.playbook.steps[4]
    assert (fill.text, fill.secret) == ("${secret.code}${secret.code}", True)
    assert secret_names(plan) == {"seed", "pin"}
    assert stored_names(plan.playbook.steps) == {"reply", "totals", "rows"}


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
STEP_FAULTS = [
    ("clik: Save", 3, 'unknown verb "clik". Did you mean "click"?'),
    ("fill: A\n  wiht: b", 4, 'unknown option "wiht" on a fill step. Did you mean "with"?'),
    ("fill: A\n- with: b", 3, 'either "with"'),
    ("type: Name\n  with: Ada", 3, 'use "fill" and "with"'),
    ("click: A\n  hover: B", 4, "one verb"),
    ("click: A\n  click: B", 4, "here twice"),
    ("click Save", 3, "a verb, a colon"),
    ("expect: Order #1042", 3, 'Write "Order #1042"'),
    ("expect: Ordré #${order}", 3, "as a comment"),
    ("click:\n    css: #save", 4, 'Write "#save"'),
    ("expect: Status: Open", 3, "colon"),
    ("expect: !done", 3, "quotes"),
    ('expect: "Saved\n- click: A', 3, "not valid YAML"),
    ("click: A\n  in_row: {Number: ${order}}", 4, 'needs quotes round it: "${order}"'),
    ("click: A\n\ttimeout: 1s", 4, "tab"),
    ("click:\xa0A", 3, "no-break space"),
    ("click: A\n```", 4, "Markdown fence"),
    ("click: A\x07", 3, "control character"),
    ("click: A\n  timeout: 5000", 4, "such as 500ms"),
    ("click: ${ordr}", 3, 'Did you mean "order"?'),
    ("click: ${order", 3, "never closed"),
    ("click: ${date.last_month}", 3, 'Did you mean "date.last_month.end"?'),
    ("click: ${later}\n- {read: A, as: later}", 3, "earlier step"),
    (
        "{read_table: [Total], as: rows}\n- for_each: ${rows}\n  steps: [{click: '${item.Totl}'}]",
        5,
        "item.Total",
    ),
    ("{read_table: [Total], as: rows, pages: 2}", 3, 'next one in "next"'),
    ("{read_table: [Total], as: rows, cells: {Total: b}}", 3, '"cells" needs "css"'),
    ("{read_table: [Total], as: rows, css: li, cells: {Sum: b}}", 3, "one selector for each column"),
    ("for_each: ${order}\n  steps: [{click: A}]", 3, "not a list"),
    ("when: {value: order, is: 1}\n  steps: [{click: A}]", 3, 'Did you mean "${order}"?'),
    ("{read: A, as: order}", 3, "a param already"),
    ("open: /a?p=${secret.password}", 3, "is a secret"),
    ("{ask: Code, as: code, secret: true}\n- expect: ${code}", 4, "is a secret"),
    ("open: ${env.HOME}", 3, "only be used in site.yaml"),
    ("open: https://${order}.example.com", 3, "part of the host"),
    ("open: file:///notes.txt", 3, "neither a path"),
    ("use: job", 3, "shop/job > shop/job"),
    ("use: othr", 3, 'Did you mean "other"?'),
    ("use: other", 3, 'needs the param "amount"'),
    ("use: other\n  params: {amont: 1}", 4, 'Did you mean "amount"?'),
    ("click: A\ndone_when: [{open: /}]", 4, "no check"),
    ("click: A\ndone_when: [{finish: ok}]", 4, "cannot have a finish"),
    ("click: A\ndone_when: [{request: POST /a}]", 4, "must be a GET"),
    ("click: A\nskip_if_done: true", 4, 'needs "done_when"'),
    ("click: A\nmay_write:", 4, "has no value"),
    ("click: A\nmay_write: [PSOT /a]", 4, 'Did you mean "POST"?'),
    ("click: A\ndirectives: Cancel {order}", 4, 'Did you mean "${order}"?'),
    ("click: A\ndirectives: Cancel ${id}", 4, "not under params"),
    ("click: " + "[" * 100 + "]" * 100, 3, "nested more than"),
    ("click: A\n" + BOMB, 8, "counting each alias"),
    ("click: " + "A" * 500_000, 1, "larger than"),
]


@pytest.mark.parametrize(("step", "line", "cause"), STEP_FAULTS, ids=[each[0][:30] for each in STEP_FAULTS])
def test_fault_has_its_file_line_and_cause(library, tmp_path, step, line, cause):
    files = {"shop/job.yaml": f"params: {{order: text}}\nsteps:\n- {step}\n", "shop/other.yaml": OTHER}
    (error,) = library(files).check()
    assert error.code == Code.INVALID_PLAYBOOK
    assert error.message.startswith(f"{tmp_path}/shop/job.yaml:{line}: ")
    assert cause in error.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("origins: [sso.example.com]", "with http:// or https://"),
        ("origins: ['https://me:hunter2@a.test']", "user name or password"),
        ("locale: xx-YY", "unknown locale"),
        ("timezone: Europe/Berln", 'Did you mean "Europe/Berlin"?'),
        ("requests: {read: [POST /a]}", 'Did you mean "reads"?'),
        ("rejected_when: ${secret.password}", "cannot be used here"),
        ("rejected_when: {id: errors}", "unknown"),
        ("login: {steps: [{fill: A, with: '${env.PASSWORD}'}]}", "Use ${secret.NAME}"),
    ],
)
def test_site_is_checked_even_with_its_variables_unset(library, text, cause):
    (error,) = library({"shop/site.yaml": "url: ${env.URL}\n" + text}).check()
    assert "site.yaml:2: " in error.message
    assert cause in error.message
    assert "hunter2" not in error.message


def test_variable_is_data_and_is_needed_only_by_its_site(library):
    files = {"crm/site.yaml": "url: https://crm.test\nlogin: {steps: [{fill: Team, with: '${env.TEAM}'}]}"}
    fill = library(files, {"TEAM": "a: #b ${secret.password}"}).site("crm").login.steps[0]
    assert (render(fill.text, {}), fill.secret) == ("a: #b ${secret.password}", False)
    assert library(files).site("shop").url == "https://shop.example.com"
    with pytest.raises(DeskhandError, match="TEAM is not set"):
        library(files).site("crm")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_from_windows_loads_the_same(library, encoding):
    text = "steps:\r\n  - click: Löschen  # why\r\n".encode(encoding)
    step = library({"shop/job.yaml": text}).playbook("job").steps[0]
    assert (step.target[0].name, step.line) == ("Löschen", 2)


def test_check_lists_every_broken_file(library):
    errors = library({"shop/a.yaml": "", "shop/b.yaml": b"\xe9: a", "loose.yaml": "steps: []"}).check()
    causes = ["beside a site.yaml", "is empty", "not UTF-8"]
    assert all(cause in error.message for cause, error in zip(causes, errors, strict=True))


def test_clicks_keys_and_rejection_elements_load_and_are_written_back(library):
    steps = ["double_click: Cell", "right_click: Row", "type: ${secret.pin}"]
    files = {
        "shop/site.yaml": "url: https://shop.test\nrejected_when: [Denied, {css: '#errors'}]",
        "shop/job.yaml": "steps:" + "".join(f"\n- {step}" for step in steps),
    }
    plan = library(files).plan(playbook="shop/job")
    assert [step_lines(step) for step in plan.playbook.steps] == [[f"  - {step}"] for step in steps]
    assert plan.playbook.steps[2].secret and secret_names(plan) == {"pin"}
    assert (plan.site.rejected_when, plan.site.rejected_elements) == (("Denied",), ("#errors",))
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_an_expect_may_ask_for_a_part_of_a_cell(library):
    text = "steps: [{expect: [Paid, {contains: by card}], in_row: {Ref: a}}]"
    step = library({"shop/job.yaml": text}).plan(playbook="shop/job").playbook.steps[0]
    assert [(check.text, check.contains) for check in step.checks] == [("Paid", False), ("by card", True)]
    assert "expect {contains: by card}" in describe(step)
    assert step_lines(step)[0] == "  - expect: [Paid, {contains: by card}]"
    assert "contains" not in step.checks[0].model_dump()
    with pytest.raises(DeskhandError, match="expect_no already looks for a part"):
        library({"shop/job.yaml": "steps: [{expect_no: {contains: Paid}}]"}).plan(playbook="shop/job")


def test_a_table_may_state_its_rows_and_its_end(library):
    text = (
        "steps: [{read_table: N, as: rows, css: li, cells: {N: b}, nth: 2, limit: 9, pages: 1, until: End}]"
    )
    step = library({"shop/job.yaml": text}).plan(playbook="shop/job").playbook.steps[0]
    assert (step.css, step.cells, step.nth, step.limit, step.pages) == ("li", {"N": "b"}, 2, 9, 1)
    assert step.until == (Locator(name="End"),)
