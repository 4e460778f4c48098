"""Loading, choosing and scoring, with no browser."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from pydantic import ValidationError

from deskhand.api.admission import NewRun
from deskhand.authoring.evaluation.commands import CommandOutput, arguments, run_command
from deskhand.authoring.evaluation.comparing import scored
from deskhand.authoring.evaluation.html_report import page
from deskhand.authoring.evaluation.judging import differences, judge_command, judge_result
from deskhand.authoring.evaluation.junit import junit
from deskhand.authoring.evaluation.loading import load_suite
from deskhand.authoring.evaluation.report import Failure, Figures, Rate, SuiteReport, Trial, merged
from deskhand.authoring.evaluation.requests import Planner
from deskhand.authoring.evaluation.suite import CaseSelection, Command, chosen
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result, Usage
from deskhand.core.settings import Settings
from evals.mistakes import SCRIPTS
from tests.support.rig import CREDENTIALS, ROOT


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "suite.yaml").write_text(text)
        return load_suite(path, {})

    return load


def shipped(name):
    text = (path := ROOT / f"evals/{name}.yaml").read_text()
    return load_suite(path, dict.fromkeys(re.findall(r"env\.(\w+)", text), "x"))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("expcet: {}", 'Did you mean "expect"'),
        ("mode: agent", 'Did you mean "agent_only"'),
        ("trials: 0", "whole number"),
        ("max_steps: 9999", "max_steps"),
        ("start_url: ${env.NOPE}", "NOPE is not set"),
        ("expect: {text: '${oder}'}", "has no value"),
        ("expect: {max_cost: cheap}", "takes a number"),
        ("setup: cat a | wc", "no shell"),
        ("setup: ${trial} x", "starts with its program"),
        ("each: {n: []}", "from 1 to"),
    ],
)
def test_a_fault_names_its_line(load, line, says):
    with pytest.raises(DeskhandError, match=rf"suite.yaml:3: .*{re.escape(says)}"):
        load(f"cases:\n  - directive: Do it\n    {line}\n")


def test_cases_inherit_multiply_and_keep_their_text(load):
    first, second = load(
        "trials: 2\nexpect: {max_time: 1m}\ncases:\n"
        "  - {directive: 'Cancel ${n}', each: {n: [007, no]}, expect: {status: failed}}\n"
    ).cases
    assert (first.name, second.values, second.trials) == ("Cancel 007", {"n": "no"}, 2)
    assert (first.expect.status, first.expect.limits) == (("failed",), {"max_time": 60})


def test_a_sample_is_fixed_by_its_seed_and_its_shards_cover_it():
    suite = shipped("miniwob")

    def names(**choice):
        return [case.name for case in chosen(suite, CaseSelection(sample=40, **choice)).cases]

    assert len(suite.cases) == 130
    assert names(seed=3) == names(seed=3) != names(seed=4)
    assert sorted(name for at in (1, 2, 3) for name in names(shard=(at, 3))) == names()


@pytest.mark.parametrize("mode", ["playbook_only", "agent_only"])
def test_each_case_for_the_apps_has_a_playbook_unless_it_is_the_agents(tmp_path, mode):
    suite = chosen(shipped("apps"), CaseSelection(mode=mode))
    env = defaultdict(str, {f"{app}_URL": "http://127.0.0.1:1" for app in ("SHOP", "SQLADMIN", "WAGTAIL")})
    planner = Planner(Settings(home=tmp_path, playbooks=suite.playbooks, model="a:b"), env, 1, CREDENTIALS)
    for case in suite.cases:
        plan = planner.request(case, planner.values(case, 1, "id")).plan
        assert (bool(plan.playbook), plan.offered) == (mode == "playbook_only", ())


@pytest.mark.parametrize("value", ["a b", "x'; drop table t", "$(id)", "../up", "a\nb"])
def test_a_value_is_a_whole_argument_or_is_refused(value):
    assert arguments(Command(("x", "${v}", "--to=${v}")), {"v": value}) == ["x", value, f"--to={value}"]
    with pytest.raises(DeskhandError, match="argument of its own"):
        arguments(Command(("sh", "-c", "echo ${v}")), {"v": value})


def test_a_value_is_no_option():
    with pytest.raises(DeskhandError, match="read as an option"):
        arguments(Command(("x", "${v}")), {"v": "--force"})
    assert arguments(Command(("x", "--", "${v}")), {"v": "--force"})[-1] == "--force"


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (Command(("sleep", "60"), timeout=0.05), "did not end"),
        (Command(("head", "-c", "2000000", "/dev/zero")), "more than 1 MB"),
        (Command(("no-such-program",)), "cannot be run"),
    ],
)
async def test_a_command_that_gives_no_answer_is_an_error(tmp_path, command, says):
    with pytest.raises(DeskhandError, match=says):
        await run_command(command, {}, tmp_path)


def test_a_witness_that_crashes_before_it_prints_has_said_nothing():
    crashed = CommandOutput(1, "", "no such table")
    assert [f.kind for f in judge_command(Command(("x",), prints="1"), crashed, {})] == ["error"]
    assert [f.kind for f in judge_command(Command(("x",)), crashed, {})] == ["witness"]


def test_data_is_compared_by_what_was_found():
    found = {"n": 7, "ok": True, "code": "7", "rows": [{"a": "1", "b": "2"}]}
    assert not [
        *differences("data", {"n": "7.0", "ok": "true", "rows": {"length": "1", "0": {"a": "1"}}}, found)
    ]
    assert [*differences("data", {"code": "007", "rows": [], "x": "1"}, found)] == [
        'data.code is "7", not "007".',
        "data.rows has 1 item(s), not 0.",
        "data.x is missing.",
    ]


def test_a_handoff_and_limits_fail_a_run_that_succeeded(load):
    (case,) = load("cases: [{directive: x, handoff: forbid, expect: {max_time: 1s, max_cost: 0.01}}]").cases
    result = Result(run_id="r", status="succeeded", path="handoff", duration_ms=1001, usage=Usage(cost=0.02))
    assert [each.check for each in judge_result(case, result, {})] == ["handoff", "max_time", "max_cost"]


def test_a_dry_run_passes_by_its_preview_unless_a_status_is_given(load):
    cases = load("dry_run: true\ncases: [{directive: x}, {directive: y, expect: {status: succeeded}}]").cases
    result = Result(run_id="r", status="previewed")
    assert [len([*judge_result(case, result, {})]) for case in cases] == [0, 1]


def report(**passes):
    no = (Failure(check="command", message="<script>\x00", kind="witness"),)
    trials = [
        Trial(
            case=name,
            number=n,
            run_id=f"{name}{n}",
            status="succeeded",
            duration_ms=n,
            failures=no * (n > good),
        )
        for name, good in passes.items()
        for n in range(1, 21)
    ]
    return SuiteReport(
        suite="s", started_at=datetime.now(UTC), planned=len(trials), threshold=0.5, trials=trials
    )


def test_the_figures():
    rate = Rate.among([True] * 81 + [False] * 182)
    assert (round(rate.low, 4), round(rate.high, 4)) == (0.2553, 0.3662)
    figures = Figures.of(report(a=18).trials)
    assert (figures.p50_ms, figures.p95_ms, figures.false_successes, figures.rescue.rate) == (10, 19, 2, None)


def test_a_new_case_does_not_hide_a_regression():
    final = scored(report(a=8, easy=20), report(a=20, gone=0), max_drop=0.1)
    comparison = final.comparison
    assert (comparison.verdict, comparison.added, comparison.removed) == ("worse", ("easy",), ("gone",))
    assert final.shortfalls == ("The pass rate fell by 60.0 points, and the limit is 10.",)
    assert "<script" not in page(final)
    assert len(ElementTree.fromstring(junit(final)).findall(".//failure")) == 12


def test_shards_join_once():
    assert merged([report(a=20), report(b=0)]).summary.passed.rate == 0.5
    with pytest.raises(DeskhandError, match="same run"):
        merged([report(a=20), report(a=20)])


def test_an_http_caller_cannot_send_a_script():
    with pytest.raises(ValidationError, match="probe"):
        NewRun.model_validate({"directive": "x", "probe": {"before": {"source": "return 1"}}})


def test_the_suite_of_mistakes_runs_each_script_in_five_languages():
    scripts = Counter(case.name.rpartition(": ")[0] for case in shipped("mistakes").cases)
    assert scripts == dict.fromkeys(SCRIPTS, 5)
