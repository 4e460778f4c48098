"""What a report concludes from its trials, and what must not count as one."""

from contextlib import nullcontext
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from deskhand.authoring.evaluation.comparing import compare, scored
from deskhand.authoring.evaluation.judging import judge_result
from deskhand.authoring.evaluation.junit import junit
from deskhand.authoring.evaluation.loading import load_suite
from deskhand.authoring.evaluation.report import Failure, Figures, SuiteReport, Trial
from deskhand.authoring.evaluation.requests import Planner
from deskhand.authoring.evaluation.suite import Case, Expectations
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from tests.support.rig import CREDENTIALS, ROOT


def report(unrun=0, **cases):
    no = (Failure(check="status", message="No."),)
    trials = [
        Trial(case=name, number=n, failures=no * (n > passed))
        for name, (passed, of) in cases.items()
        for n in range(1, of + 1)
    ]
    return SuiteReport(suite="s", started_at=datetime.now(UTC), planned=len(trials) + unrun, trials=trials)


def test_a_wrong_answer_is_a_false_success_and_no_rescue():
    case = Case("total", "s.yaml:1", {}, expect=Expectations(data={"total": "12"}))
    result = Result(run_id="r", status="succeeded", path="handoff", data={"total": 21})
    failures = tuple(judge_result(case, result, {}))
    figures = Figures.of(
        [Trial(case="total", number=1, status="succeeded", path="handoff", failures=failures)]
    )
    assert (figures.false_successes, figures.rescue.rate) == (1, 0)


def test_more_trials_of_a_hard_case_are_no_regression_and_more_of_an_easy_one_hide_none():
    same = compare(report(easy=(40, 40), hard=(0, 4)), report(easy=(40, 40), hard=(0, 40)))
    assert (same.change, same.verdict, same.reweighted) == (0, "no clear change", True)
    worse = compare(report(easy=(2, 2), hard=(10, 20)), report(easy=(80, 80), hard=(0, 20)))
    assert worse.change == pytest.approx(-0.1)


def test_the_interval_of_a_change_is_newcombes():
    change = compare(report(a=(48, 80)), report(a=(56, 70)))
    assert (round(change.low, 4), round(change.high, 4), change.reweighted) == (0.0524, 0.3339, False)


@pytest.mark.parametrize("unrun", [0, 5])
def test_junit_is_not_green_for_a_suite_that_was_cut_short(unrun):
    root = ElementTree.fromstring(junit(scored(report(unrun, a=(2, 2)))))
    assert int(root.get("errors")) == len(root.findall(".//error")) == bool(unrun)
    assert int(root.get("tests")) == len(root.findall(".//testcase"))


@pytest.mark.parametrize(
    ("case", "says"),
    [
        ("directive: Cancel order 1, expect: {command: [test, -f, x]}", '"-f" is no program'),
        ("playbook: cancel_order, dry_run: true", "Add params: {order: VALUE}"),
        ("playbook: cancel_order, params: {ordr: 1}", "ordr"),
        ("playbook: nope, params: {order: '${o}'}, setup: [{run: echo 1, as: o}]", "nope"),
        ("directive: Cancel order 1, handoff: require", "needs a model"),
        ("playbook: cancel_order, params: {order: x}, expect: {status: failed}", None),
        ("playbook: cancel_order, params: {order: 'x${o}'}, setup: [{run: echo 1, as: o}]", None),
        ("directive: Cancel order 1, setup: [sync, echo 1]", None),
    ],
)
def test_a_slip_in_the_suite_is_found_before_it_can_count_against_a_run(tmp_path, case, says):
    (path := tmp_path / "s.yaml").write_text(f"cases: [{{{case}}}]")
    settings = Settings(home=tmp_path, playbooks=ROOT / "playbooks", model=None)
    planner = Planner(settings, {"SHOP_URL": "http://shop.invalid"}, credentials=CREDENTIALS)
    with pytest.raises(DeskhandError, match=f"s.yaml:1: .*{says}") if says else nullcontext():
        planner.validate(*load_suite(path, {}).cases)
