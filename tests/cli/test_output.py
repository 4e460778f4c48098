"""How a result reads in the terminal."""

from deskhand.cli.output import print_result
from deskhand.core.results import ActionResult, Result, WriteResult


def write(url, state="blocked", note="it is not in may_write"):
    return WriteResult(step="1", method="POST", url=url, state=state, note=note)


def printed(capsys, status, **fields):
    print_result(Result(run_id="r", status=status, **fields), as_json=False, actions=True)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_what_went_out_comes_first_and_blocked_requests_get_one_line_for_each_address(capsys):
    writes = (write("/log?a"), write("/log?b"), write("/save", "unknown", None), write("/log"))
    assert printed(capsys, "needs_review", writes=writes)[1:-1] == [
        "write 3 POST /save: unknown",
        "blocked POST /log, 3 times (it is not in may_write)",
    ]


def test_a_dry_run_lists_its_write_once(capsys):
    writes = (
        write("/save", note="held back by the dry run"),
        write("/save", note="an earlier write is held"),
    )
    assert printed(capsys, "previewed", writes=writes)[1:-1] == ["write POST /save: held back by the dry run"]


def test_a_second_attempt_says_that_it_is_one(capsys):
    failed = ActionResult(step="5", action="click Draft", outcome="failed: Not there.", duration_ms=1)
    assert printed(capsys, "failed", actions=(failed, failed))[:2] == [
        "✗ 5. click Draft 1 ms Not there.",
        "✗ 5. click Draft (tried again) 1 ms It failed in the same way.",
    ]


def test_the_identical_looks_of_a_failing_done_when_are_printed_twice(capsys):
    opened = ActionResult(step="done_when.1", action="open /", outcome="ok", duration_ms=1)
    failed = ActionResult(step="done_when.2", action="expect Paid", outcome="failed: No.", duration_ms=1)
    held = failed.model_copy(update={"outcome": "ok"})
    lines = printed(capsys, "failed", actions=(*(opened, failed) * 9, opened, held))
    assert [line[0] for line in lines if "done_when" in line] == [*"✓✗✓✗✓"]
