import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.guardrails.scrubber import Scrubber
from tests.support.leaks import pieces_in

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


TOKEN = 'gSNnzxHP/ebRw+NaxLl&XUbbC7Wtlv%blwé zmmlxp\nbRCHjZ"Sgr'


@pytest.mark.parametrize("encode", [*ENCODERS[:7], str.upper, lambda text: " ".join(text.split())])
def test_any_piece_of_a_secret_is_scrubbed_in_any_case_and_encoding(encode):
    scrubber = Scrubber({"password": TOKEN})
    for start in range(len(TOKEN) - 10):
        scrubbed = scrubber.text(f"<{encode(TOKEN[start : start + 11])}>")
        assert MARK in scrubbed and not pieces_in(scrubbed, TOKEN)
        assert scrubber.text(scrubbed) == scrubbed


@pytest.mark.parametrize(
    ("secret", "text", "scrubbed"),
    [
        (TOKEN, "Key gSNnzxHP is bad", f"Key {MARK} is bad"),
        (TOKEN, "Key gSNn\n  zxHP/e is bad", f"Key {MARK} is bad"),
        (TOKEN, "Key gSNn…", f"Key {MARK}…"),
        (TOKEN, "Key gSNnzx... Sorry", f"Key {MARK}... Sorry"),
        (TOKEN, base64.b64encode(TOKEN.encode()).decode()[5:30], MARK),
        ("a1\nb2\n", "a1b2, A1 B2", f"{MARK}, {MARK}"),
        ("correct horse battery staple", "says Correct Horse Batt", f"says {MARK}"),
        ("Administrator-2027!", "is not administrator…", f"is not {MARK}…"),
        ("https://shop.test/hooks/Zk3pQ9vLx2Tt", "to /Zk3pQ9vLx2", f"to {MARK}"),
        ("postgres://app:Zk3pQ9vLx2@db.shop.test/main", "as Zk3pQ9vLx2.", f"as {MARK}."),
        ("P@ssw0rd-Zk3pQ9vLx2", "ssw0rd-Zk3", MARK),
    ],
)
def test_what_is_left_of_a_secret_is_scrubbed(secret, text, scrubbed):
    assert Scrubber({"password": secret}).text(text) == scrubbed


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("wrong-password", "Password: /reset-password/"),
        ("MyPassword123", "password1=&password2="),
        ("Administrator-2027!", "Site administration, by an administrator"),
        ("https://shop.test/api/v2/hooks/Zk3pQ9vLx2Tt", "https://shop.test/api/v2/orders https://other.test"),
        ("http://127.0.0.1:8000/orders/12/pay?token=Zk3pQ9vLx2", "http://127.0.0.1:8000/orders/12/pay"),
        ("postgres://app:Zk3pQ9vLx2@db.shop.test/main", "postgres://db.shop.test"),
        ("robot@example.com", "ada@example.com"),
        ("4000000000000002", "id 00000000"),
        ("open", "Open orders"),
    ],
)
def test_words_and_addresses_that_a_secret_contains_are_left_in_other_text(secret, text):
    assert Scrubber({"password": secret}).text(text) == text
