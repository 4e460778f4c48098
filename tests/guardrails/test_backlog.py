import pytest

from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.requests.polls import Polls, flood_in, gist_of
from tests.guardrails.test_permit import SITE, write

NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (f"at={NOW}001", f"at={NOW}052", True),
        ("t=10.5", "t=60.5", True),
        ("t=10", "t=11", False),
        ("amount=10.5", "amount=60.5", False),
        ("order=1234567890123", "order=1234567890124", False),
    ],
)
def test_only_the_time_may_differ_between_copies(one, other, same):
    gists = {gist_of(BrowserRequest("POST", SITE.url, body=body.encode()), NOW) for body in (one, other)}
    assert (len(gists) == 1) == same


def test_a_burst_is_no_poll_and_a_poll_rests():
    polls = Polls()
    assert not any(polls.is_surplus("burst", tick / 1000, behind_a_copy=True) for tick in range(500))
    assert [polls.is_surplus("poll", at, behind_a_copy=True) for at in (0, 0.5, 1)] == [False, False, True]
    polls.ended("poll", 2)
    assert [polls.is_surplus("poll", at, behind_a_copy=False) for at in (2.5, 3)] == [True, False]


def test_a_flood_names_the_line_to_add_and_a_long_batch_is_none():
    def waiting(times):
        return [write("/poll", n=str(at)).model_copy(update={"at": NOW + at}) for at in times]

    assert "reads:\n      - POST /poll" in flood_in(waiting(at / 10 for at in range(160)), {SITE.url})
    assert flood_in(waiting([*[0] * 500, 20]), {SITE.url}) is None
