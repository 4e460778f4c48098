"""The run core against a model of a site that knows the truth. `benchmarks.simulation` runs many more."""

import random
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deskhand.guardrails.writes.ledger import Entry
from deskhand.runs.context import RunContext
from deskhand.runs.proof import done_when
from deskhand.runs.state import RunState
from tests.runs.simulation.trial import trial


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=False))
def test_the_status_is_true_and_no_write_lands_twice(rng):
    trial(rng)


def test_a_late_commit_of_a_reviewed_write_does_not_settle_the_next_one():
    trial(random.Random(12385), bad_days=False)


@pytest.mark.parametrize("seed", [27539, 28449, 32782])
def test_a_script_that_was_cut_short_needs_done_when_to_hold_after_a_review(seed):
    trial(random.Random(seed), bad_days=False)


def test_a_worker_that_only_pauses_sends_no_job_to_a_person(monkeypatch):
    def trials():
        for seed in range(200):
            trial(random.Random(seed), only_pauses=True)

    trials()
    monkeypatch.setattr(RunContext, "is_worth_waiting_for_worker", lambda *_, **__: False)
    with pytest.raises(AssertionError, match="A pause"):
        trials()


def test_seeded_jobs_end_in_every_way():
    results = [trial(random.Random(seed)) for seed in range(400)]
    codes = {result.error.code for result in results if result.error}
    assert {(each.status, each.verified) for each in results} == {
        ("succeeded", True),
        ("succeeded", False),
        ("failed", False),
        ("stopped", False),
    }
    assert codes >= {"abandoned", "approval_denied", "browser_lost", "not_proven", "write_rejected"}


def a_check_outranks_the_sites_no(patch):
    patch.setattr(Entry, "objected", False)


def done_when_settles_any_write(patch):
    patch.setattr(done_when, "why_it_cannot_settle", lambda *_: None)


def an_error_page_shows_an_absence(patch):
    finding = done_when.finding_for
    patch.setattr(
        done_when, "finding_for", lambda *a, **k: replace(finding(*a, **k), verdict="fails", pause=None)
    )


def a_review_forgets_the_stop(patch):
    take_review = RunState.take_review

    def forgetting(state, review, now):
        state.ending = None
        return take_review(state, review, now)

    patch.setattr(RunState, "take_review", forgetting)


def an_outage_is_not_waited_out(patch):
    patch.setattr(RunContext, "patience", lambda _: 0)


@pytest.mark.parametrize(
    ("fault", "broken"),
    [
        (a_check_outranks_the_sites_no, "It succeeded without"),
        (done_when_settles_any_write, "It succeeded without"),
        (an_error_page_shows_an_absence, "It succeeded without"),
        (a_review_forgets_the_stop, "released after the stop"),
        (an_outage_is_not_waited_out, "gave up on a short outage"),
    ],
)
def test_the_simulation_finds_a_fault_that_is_put_back(fault, broken, monkeypatch):
    fault(monkeypatch)
    with pytest.raises(AssertionError, match=broken):
        for seed in range(20_000):
            trial(random.Random(seed), bad_days=fault is an_outage_is_not_waited_out)
