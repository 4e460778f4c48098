"""A write costs the run core the same, however many have gone before it."""

import random
import sys
from pathlib import Path

import pytest

import deskhand
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import Site
from deskhand.runs.executor import follow
from deskhand.runs.jobs import Job, RunRequest
from deskhand.runs.outcomes import Finished
from deskhand.runs.state import RunState
from tests.runs.simulation.jobs import URL, Form, _playbook, _steps_of
from tests.runs.simulation.trial import _ALL_THE_LUCK, _complete
from tests.runs.simulation.world import START, Truth, World

SOURCE = str(Path(deskhand.__file__).parent)


class OneExecution(World):
    def history(self):
        return "short"


def lines_for_each_write(passes, check, seed):
    """Counts the lines of source that are executed, which a busy machine does not change."""
    rng, lines = random.Random(seed), 0
    form = Form("w0", "page", check, guard="none", approval="none", double=False, looped=True)
    loop = s.ForEach(items="${items}", steps=tuple(_steps_of(form)))
    playbook = _playbook(rng, "job", [loop], [form], [form], inner=False)
    items = [*map(str, range(passes - 1)), "c"]
    plan = Plan(site=Site(name="shop", url=URL), playbook=playbook, params={"items": items})
    job = Job(run_id="r", request=RunRequest(plan=plan), scope="interact", started_at=START, task_queue="q")
    truth = Truth({"w0": form}, luck=_ALL_THE_LUCK, old_rows=set(), holds=set())

    def trace(frame, event, _):
        nonlocal lines
        lines += event == "line"
        return trace if frame.f_code.co_filename.startswith(SOURCE) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        ended = _complete(follow(OneExecution(job, RunState(), truth, rng), playbook, plan.params))
    finally:
        sys.settrace(before)
    assert isinstance(ended, Finished) and len(truth.landed()) == passes
    return lines / passes


@pytest.mark.parametrize("check", ["own", "alone", "none", "done_when"])
@pytest.mark.parametrize("seed", range(2))
def test_a_write_costs_no_more_in_a_long_loop(check, seed):
    assert lines_for_each_write(60, check, seed) < 1.05 * lines_for_each_write(10, check, seed)
