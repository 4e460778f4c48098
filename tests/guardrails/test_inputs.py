import json

import pytest

from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.requests.inputs import Input, carried_by, pages_own_passwords
from deskhand.guardrails.scrubber import Scrubber


@pytest.mark.parametrize(
    ("value", "body", "carried"),
    [
        ("Ada Lovelace", {"html": "<p>ada\n lovelace</p>"}, True),
        ("Ada", {"first": "Ada"}, True),
        ("Ada", {"country": "Canada", "title": "Edit Ada"}, False),
        ("12042", {"id": 12042}, True),
        ("120420", {"at": 1771204209}, False),
        ("1", {"v": 1, "seq": "1"}, False),
        ("1", {"line": {"unitCount": 1}}, True),
        ("true", {"visible": True}, False),
        ("ada@example.com", {"page": "https://shop.test/users?q=ada@example.com"}, False),
        ("https://ada.test/", {"site": "https://ada.test/"}, True),
    ],
)
def test_the_shorter_a_value_is_the_closer_a_request_must_match_it(value, body, carried):
    given = Input((value,), lambda: True, names=("Unit count",))
    request = BrowserRequest("POST", "https://other.test/", body=json.dumps(body).encode())
    assert bool(carried_by(request, [given])) == carried


def test_a_value_counts_only_while_its_page_is_there():
    request = BrowserRequest("POST", "https://other.test/", body=b"name=Lovelace")
    assert not carried_by(request, [Input(("Lovelace",), lambda: False)])


def test_a_password_that_the_page_made_up_is_told_from_entered_ones_and_from_other_fields():
    body = b"pass1=7Jgx3MsOE&user[password_confirmation]=7Jgx3MsOE&passport=C01X00T47&send_password=1"
    body += b"&pwd=typed-by-the-run&old_password=a-known-secret"
    request = BrowserRequest(
        "POST", "https://shop.test/users", body=body, content_type="x-www-form-urlencoded"
    )
    inputs, scrubber = [Input(("typed-by-the-run",), lambda: True)], Scrubber({"old": "a-known-secret"})
    assert pages_own_passwords(request, inputs, scrubber) == ["pass1", "user[password_confirmation]"]
