import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.guardrails.scrub import Scrubber

MARK = "${secret.password}"
ENCODERS = [
    str,
    quote,
    quote_plus,
    html.escape,
    lambda text: quote(quote(text, safe="")),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(min_size=2, max_size=12))
def test_a_secret_is_scrubbed_in_every_encoding(middle):
    secret = f"pw{middle}9z"
    scrubber = Scrubber({"password": secret})
    assert {scrubber.text(f"<{encode(secret)}>") for encode in ENCODERS} == {f"<{MARK}>"}


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_scrubbed_inside_basic_authentication(user):
    header = base64.b64encode(f"{user}:correct-horse-7".encode()).decode()
    assert MARK in Scrubber({"password": "correct-horse-7"}).text(header)


def test_account_names_and_empty_secrets_are_left_alone():
    scrubber = Scrubber({"username": "admin", "email": "a@shop.test", "pin": ""})
    assert scrubber.text("/admin/ a@shop.test") == "/admin/ a@shop.test"


def test_the_longest_secret_wins_and_scrubbing_twice_changes_nothing():
    scrubber = Scrubber({"password": "secret"})
    scrubber.add("token", "secret-token")
    once = scrubber.text("secret-token secret")
    assert once == scrubber.text(once) == "${secret.token} " + MARK


def test_values_are_scrubbed_at_any_depth():
    scrubbed = Scrubber({"password": "482913"}).value({"482913": [{"pin": 482913}, None, 7]})
    assert scrubbed == {MARK: [{"pin": MARK}, None, 7]}
