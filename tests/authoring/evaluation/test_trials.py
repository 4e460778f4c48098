"""Suites on a real worker, with the shop's database as the witness."""

import json
import os
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from deskhand.authoring.evaluation.loading import load_suite
from deskhand.authoring.evaluation.report import Figures
from deskhand.authoring.evaluation.requests import Planner
from deskhand.authoring.evaluation.trials import Evaluation
from tests.support.rig import CREDENTIALS, ROOT, example, write_site
from tests.support.scripted_model import call, done, in_turn, sequence

pytestmark = pytest.mark.integration
SQL = f'"{sys.executable}", "{ROOT}/evals/sql.py", "${{env.DB}}"'


@pytest.fixture
def evaluate(rig, shop, playbooks, tmp_path):
    async def run(text, model=None):
        env = {**os.environ, "SHOP_URL": shop.url, "DB": str(shop.database)}
        (path := tmp_path / "suite.yaml").write_text(textwrap.dedent(text))
        settings = rig.settings.model_copy(update={"playbooks": playbooks, "model": model})
        planner = Planner(settings, env, credentials=CREDENTIALS)
        return await Evaluation(load_suite(path, env), planner, rig.runs, rig.queue).run()

    return run


def checks(trial):
    return [(failure.check, failure.kind) for failure in trial.failures]


async def test_witnesses_tell_a_success_from_a_false_one(evaluate, order):
    good, false, unmatched, unset = await evaluate(f"""
        mode: playbook_only
        values: {{order: "{order}", why: "it's late; $(touch x)"}}
        cases:
          - playbook: cancel_order
            params: {{order: "${{order}}", reason: "${{why}}"}}
            setup: [{{run: echo Open, as: was}}]
            expect:
              data: {{status: "${{was}}"}}
              url: /admin/shop/order/?q=${{order}}
              text: Cancelled
              no_text: Traceback
              script: return location.search.endsWith(values.order)
              max_steps: 20
              command:
                run: [{SQL}, "select number from shop_order where note = ?", "${{why}}"]
                prints: ${{params.order}}
          - directive: Cancel order 12004
            expect:
              text: No such words
              command: {{run: [{SQL}, "select status from shop_order where id = 4"], prints: cancelled}}
          - directive: Water the plants
          - {{name: unset, directive: Cancel order 12004, setup: "false"}}
    """)
    assert good.passed, good.reasons
    assert false.false_success and checks(false) == [("text", "witness"), ("command", "witness")]
    assert (unmatched.error, unmatched.run_id, unmatched.verdict) == ("no_playbook", None, "failed")
    assert (unset.verdict, unset.status) == ("error", None)
    assert Figures.of([good, false, unmatched, unset]).playbook_hit.rate == 2 / 3


async def test_each_trial_hands_off_afresh(evaluate, playbooks, model, order):
    write_site(playbooks, cancel_order=example("cancel_order").replace("click: Save", "click: Keep it"))
    model.script = lambda asked: call("click", ref=asked.ref("Save")) if asked.turn % 2 else done()
    trials = await evaluate(
        f"""
        setup: [[{SQL}, "update shop_order set status = 'open' where number = {order}"]]
        directive: Cancel order {order}
        cases:
          - {{name: twice, trials: 2, handoff: require}}
          - {{name: alone, mode: playbook_only, expect: {{error: target_not_found}}}}
        """,
        model.name,
    )
    assert [trial.reasons for trial in trials] == [""] * 3
    figures = Figures.of(trials)
    assert (figures.handoff.rate, figures.rescue.rate, figures.model_calls) == (2 / 3, 1, 4)


@pytest.mark.recorded
async def test_a_page_gives_the_task_and_scores_it_unseen(evaluate, model):
    model.script = in_turn(sequence(call("drag_at", text="20,30 90,35")), done())
    (trial,) = await evaluate(
        """
        cases:
          - mode: agent_only
            scope: interact
            start_url: ${env.SHOP_URL}/admin/
            page_setup: |
              document.body.innerHTML = "<canvas style='position: fixed; inset: 0'></canvas>";
              window.hiddenScore = [];
              onmousedown = onmouseup = (event) => hiddenScore.push(event.clientX);
              return `Go to the drawing of ${values.seed}`;
            directive: {from: page_setup}
            expect:
              status: any
              script: {run: return hiddenScore, returns: [20, 90]}
        """,
        model.name,
    )
    assert trial.passed, trial.reasons
    assert trial.directive == "Go to the drawing of 1"
    told = model.requests[-1].raw
    assert "Job: Go to the drawing of 1" in told and "hiddenScore" not in told and "run_playbook" not in told


def test_the_command_reports_in_every_form_and_exits_by_the_threshold(deskhand, tmp_path):
    (suite := tmp_path / "suite.yaml").write_text("cases:\n  - directive: <b>Water</b> the plants\n")
    printed = deskhand("eval", suite, "--json", "--out", out := tmp_path / "out")
    assert printed.code == 1 and "below the threshold of 100.0%" in printed.stderr
    assert printed.json == json.loads((out / "report.json").read_text())
    assert ElementTree.parse(out / "junit.xml").getroot().get("failures") == "1"
    assert "&lt;b&gt;Water" in (out / "report.html").read_text()

    again = deskhand("eval", out / "report.json", "--compare", out / "report.json", "--threshold", "0")
    assert again.code == 0 and "No clear change" in again.stdout
