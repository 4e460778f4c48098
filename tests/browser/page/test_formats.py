import pytest

from deskhand.browser.actions.formats import format_date, one_time_code, same_value
from deskhand.browser.checks.expect import url_fits
from deskhand.core.errors import Code
from deskhand.playbooks.addresses import resolve
from tests.support.pages import fails


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("1250", "$1,250.00"),
        ("1250.5", "1.250,50 €"),
        ("-5", "-$5.00"),
        ("12,5", "12,50"),
        ("1250.5", "١٬٢٥٠٫٥٠"),
        ("5551234567", "(555) 123-4567"),
        ("555-123-4567", "+1 (555) 123 4567"),
        ("4242424242424242", "4242 4242 4242 4242"),
        ("de89370400", "DE89 3704 00"),
        ("2027-03-04", "2027-03-04 00:00"),
    ],
)
def test_a_value_that_is_only_dressed_up_is_the_same(sent, shown):
    assert same_value(sent, shown)


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("1250", "12.50"),
        ("12.50", "1250"),
        ("12,50", "1,250"),
        ("1.250", "1,250.00"),
        ("1,250.50", "125050"),
        ("-5", "5"),
        ("5", "-5"),
        ("007", "7"),
        ("050", "0.50"),
        ("O'Neil", "ONeil"),
        ("555123", "(555) 123-____"),
        ("x", ""),
    ],
)
def test_a_value_that_means_something_else_is_not(sent, shown):
    assert not same_value(sent, shown)


def test_dates_are_formatted_and_anything_else_is_refused():
    assert format_date("2027-03-04T05:06", "D MMM YYYY, HH:mm") == "4 Mar 2027, 05:06"
    assert format_date("2027-03-04", "D MMMM YYYY", "pl-PL") == "4 marca 2027"
    with fails(Code.BAD_VALUE):
        format_date("03/04/2027", "DD/MM/YYYY")


def test_a_bad_seed_is_refused_without_quoting_it():
    with fails(Code.BAD_VALUE) as caught:
        one_time_code("not base32!")
    assert "base32!" not in str(caught.value)


@pytest.mark.parametrize(
    ("site", "address", "url"),
    [
        ("https://a.test", "/x?q=1", "https://a.test/x?q=1"),
        ("https://a.test/app", "/x", "https://a.test/app/x"),
        ("https://a.test/app/", "/app/x", "https://a.test/app/x"),
        ("https://a.test/app", "/apple", "https://a.test/app/apple"),
        ("https://a.test/app/index.php", "x", "https://a.test/app/x"),
        ("https://a.test/app/", "#/orders", "https://a.test/app/#/orders"),
        ("https://a.test/app", "https://b.test/y", "https://b.test/y"),
    ],
)
def test_a_path_goes_under_the_sites_base_path_once(site, address, url):
    assert resolve(site, address) == url


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        ("/order/*/change", True),
        ("/order/12/change/?tab=a b", True),
        ("https://a.test/order/*", True),
        ("order/12", True),
        ("order/1", False),
        ("/order/", False),
        ("/", False),
        ("/done", False),
    ],
)
def test_url_patterns(pattern, fits):
    assert url_fits(pattern, "https://a.test/order/12/change/?tab=a%20b&next=/done") == fits
