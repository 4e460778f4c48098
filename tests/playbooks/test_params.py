from datetime import UTC, datetime

import pytest

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Param, Playbook
from deskhand.playbooks.steps import Condition
from tests.support.rig import write_site


def check(kind, given, locale=None):
    param = Param(type=kind, choices=("Open", "Closed") if kind == "choice" else ())
    return check_params(Playbook(name="shop/job", steps=(), params={"amount": param}), given, locale)


@pytest.mark.parametrize(
    ("kind", "value", "locale", "expected"),
    [
        ("text", "007", None, "007"),
        ("text", 12001.0, None, "12001"),
        ("number", "12.50", "de-DE", "12.50"),
        ("number", "$1,234.50", None, "1234.50"),
        ("number", "1.234,50\u00a0€", None, "1234.50"),
        ("number", "CHF 1’234.50", None, "1234.50"),
        ("number", "₹1,23,456", None, "123456"),
        ("number", "(12.00)", None, "-12.00"),
        ("number", "0.125", None, "0.125"),
        ("number", "1,234", "en-US", "1234"),
        ("number", "1.234", "de-DE", "1234"),
        ("number", "1,234", "de-DE", "1.2340"),
        ("number", 1.234, None, "1.2340"),
        ("number", "١٬٢٣٤٫٥٠", "ar-EG", "1234.50"),
        ("number", "\u200f١٢٫٥٠\u00a0ج.م.\u200f", "ar-EG", "12.50"),
        ("number", "۱۲٫۳۴۵", None, "12.3450"),
        ("number", "￥１，２３４", "ja-JP", "1234"),
        ("number", "१,२३,४५६", "hi-IN", "123456"),
        ("number", "1 234,50 лв.", "bg-BG", "1234.50"),
        ("number", "Rs.12", None, "12"),
        ("number", "7,05E+00", None, "7.05"),
        ("date", "٤\u200f/٣\u200f/٢٠٢٧", "ar-EG", "2027-03-04"),
        ("date", "2027年3月4日", "ja-JP", "2027-03-04"),
        ("date", "2027. 3. 4.", "ko-KR", "2027-03-04"),
        ("date", "4 de marzo de 2027", "es-ES", "2027-03-04"),
        ("date", "4 марта 2027 г.", "ru-RU", "2027-03-04"),
        ("date", "Donnerstag, 4. März 2027", "de-DE", "2027-03-04"),
        ("date", "03/04/2027", "en-US", "2027-03-04"),
        ("date", "03/04/2027", "en-GB", "2027-04-03"),
        ("date", "13.04.2027", None, "2027-04-13"),
        ("date", "March 4th, 2027", None, "2027-03-04"),
        ("date", "4. März 2027", "de-DE", "2027-03-04"),
        ("boolean", "No", None, "false"),
        ("boolean", True, None, "true"),
        ("choice", " open", None, "Open"),
        ("list", 'a, "b, c",007', None, ["a", "b, c", "007"]),
        ("list", '[12.50, {"a": true}]', None, ["12.50", {"a": "true"}]),
        ("file", "in/a b.pdf", None, "in/a b.pdf"),
    ],
)
def test_param_has_one_form_that_a_second_check_keeps(kind, value, locale, expected):
    checked = check(kind, {"amount": value}, locale)
    assert checked == {"amount": expected}
    assert check(kind, checked, locale) == checked


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        ("text", {"amont": "1"}, 'Did you mean "amount"?'),
        ("text", {"amount": " "}, 'needs the param "amount"'),
        ("text", {"amount": ["a"]}, "not a list"),
        ("text", {"amount": "a\0"}, "control character"),
        ("text", {"amount": "a" * 100_001}, "longer than"),
        ("number", {"amount": "1,234"}, "could be 1234 or 1.234"),
        *(("number", {"amount": v}, "not a number") for v in ("5k", "1e3", "1,2,3", "--1", "ORD 12", True)),
        ("number", {"amount": float("nan")}, "not a number"),
        ("date", {"amount": "03/04/2027"}, "could be 2027-03-04 or 2027-04-03"),
        ("date", {"amount": "2027-02-30"}, "not a date"),
        *(("date", {"amount": v}, "not a date") for v in ("24/03/2570", "۱۴۰۵/۱۲/۱۳")),
        ("boolean", {"amount": "maybe"}, "neither"),
        ("choice", {"amount": "Opn"}, 'Did you mean "Open"?'),
        ("list", {"amount": "[" * 50_000}, "not a JSON list"),
        ("list", {"amount": ["a" * 90_000] * 6}, "500,000 bytes"),
    ],
)
def test_bad_param_is_refused_with_the_cause(kind, given, cause):
    with pytest.raises(DeskhandError) as caught:
        check(kind, given)
    assert caught.value.code == Code.INVALID_PARAM
    assert cause in str(caught.value)


BOUNDED = """
directives: ["Pay ${amount} to ${code}"]
params:
  amount: {type: number, min: 0.01, max: 5000, pattern: '[-.0-9]+'}
  code: {pattern: '[A-Z]+', example: AB}
steps: [{open: /}]
"""


def test_a_number_has_bounds_and_every_fault_is_reported(tmp_path):
    write_site(tmp_path, "url: https://shop.example", pay=BOUNDED)
    library = Library(tmp_path, {})
    playbook = library.playbook("pay")
    for amount in ("0.01", "5,000.00"):
        check_params(playbook, {"amount": amount, "code": "A"}, None)
    for amount, cause in (
        ("0", "less than 0.01"),
        ("(5.00)", "less than 0.01"),
        ("5000.01", "more than 5000"),
    ):
        with pytest.raises(DeskhandError, match=cause) as caught:
            check_params(playbook, {"amount": amount, "code": "1"}, None)
        assert 'as "AB" does' in caught.value.error.details["params"]["code"]
    with pytest.raises(DeskhandError, match="less than"):  # The job is refused, and not left to the agent.
        library.plan(directive="Pay -5 to AB", playbook=None, params={}, site=None, start_url=None)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("min: 0.01", "min: 6000", "no value would fit"),
        ("max: 5000", "max: 5k", "takes a plain number"),
        ("type: number", "type: text", "only for a param with type: number"),
        ("example: AB", "example: 12", "the example does not fit"),
    ],
)
def test_bad_bounds_and_examples_are_refused_on_loading(tmp_path, right, wrong, cause):
    write_site(tmp_path, "url: https://shop.example", pay=BOUNDED.replace(right, wrong))
    with pytest.raises(DeskhandError, match=cause):
        Library(tmp_path, {}).playbook("pay")


@pytest.mark.parametrize(
    ("actual", "test", "operand", "holds"),
    [
        (" In  Transit", "is", "in transit", True),
        ("$12.50", "is", "12.5", True),
        ("$10", "is", "€10", False),
        ("007", "is", "7", False),
        ("INV 12", "is_not", "12", True),
        ("1,234", "is", "5", False),
        ("1.234,50 €", "above", "1000", True),
        ("(12.00)", "below", "0", True),
        ("100.00", "above", "100", False),
        ("2027-01-31", "below", "2027-02-01", True),
    ],
)
def test_condition_compares_as_a_person_would(actual, test, operand, holds):
    assert compare(actual, Condition(test=test, operand=operand), None) is holds


@pytest.mark.parametrize(
    ("actual", "test"), [("1,234", "above"), ("1,234", "is"), ("", "below"), ("n/a", "above")]
)
def test_condition_never_guesses(actual, test):
    with pytest.raises(DeskhandError) as caught:
        compare(actual, Condition(test=test, operand="1234"), None)
    assert caught.value.code == Code.BAD_VALUE


@pytest.mark.parametrize(
    ("shown", "test", "operand", "locale", "holds"),
    [
        ("١٬٢٣٤٫٥٠", "above", "1000", "ar-EG", True),
        ("٠٠٧", "is", "7", "ar-EG", False),
        ("04.03.2027", "is", "2027-03-04", "de-DE", True),
        ("04.03.2027", "is", "2027-04-03", "de-DE", False),
        ("4 mars 2027", "below", "2027-03-05", "fr-FR", True),
    ],
)
def test_what_a_page_shows_is_compared_in_its_locale(shown, test, operand, locale, holds):
    assert compare(shown, Condition(test=test, operand=operand), locale) == holds


def test_dates_are_those_of_the_site():
    dates = date_values(datetime(2028, 2, 29, 23, tzinfo=UTC), "Asia/Tokyo")
    assert (dates["yesterday"], dates["today"]) == ("2028-02-29", "2028-03-01")
    assert dates["last_week"] == {"start": "2028-02-21", "end": "2028-02-27"}
    assert dates["last_month"] == {"start": "2028-02-01", "end": "2028-02-29"}
    assert dates["last_quarter"] == {"start": "2027-10-01", "end": "2027-12-31"}
    assert dates["this_year"] == {"start": "2028-01-01", "end": "2028-12-31"}
