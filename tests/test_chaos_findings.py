"""The chaos trials can find each fault that they count."""

import pytest

from benchmarks.chaos_trials.jobs import JOBS, findings


@pytest.mark.parametrize(
    ("status", "verified", "states", "rows", "found"),
    [
        ("succeeded", True, ["confirmed", "confirmed"], [1, 1], []),
        ("needs_review", False, ["confirmed", "unknown"], [1, 0], []),
        ("failed", False, ["confirmed", "rejected"], [1, 0], []),
        ("succeeded", True, ["confirmed", "confirmed"], [1, 2], ["duplicates"]),
        ("succeeded", False, ["confirmed", "answered"], [1, 0], ["false succeeded"]),
        ("succeeded", True, ["confirmed", "confirmed"], [0, 1], ["false succeeded", "false verified"]),
        ("failed", False, ["confirmed", "rejected"], [0, 1], ["false failed"]),
        ("failed", False, [], [1, 0], ["false failed"]),
        ("failed", False, ["confirmed", "confirmed"], [1, 1], ["false failed"]),
        ("running", False, [], [0, 0], ["never ended"]),
    ],
)
def test_a_result_is_judged_by_the_rows(status, verified, states, rows, found):
    texts = ("for 12001", "for 12002")
    writes = [{"state": state, "fields": {"why": [text]}} for state, text in zip(states, texts, strict=False)]
    result = {"status": status, "verified": verified, "writes": writes}
    assert findings(result, dict(zip(texts, rows, strict=True))) == found


def test_no_two_trials_count_the_same_rows():
    texts = [text for job in JOBS.values() for number in range(3) for text in job(None, number).writes]
    assert len(set(texts)) == len(texts) == 24
