import pytest

from deskhand.guardrails.writes.patterns import differences, fits, fits_route, suggest
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.site import RequestPattern

SHOP = "https://shop.test"


def write(url="/save", fields=None, **more):
    url = SHOP + url if url.startswith("/") else url
    return Write(id="1", kind="fetch", method="POST", url=url, fields=fields or {}, digest="d", **more)


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("/order/*/change/", "/order/7/change/?next=1", True),
        ("/order/*/change/", "/order/7/8/change/", False),
        ("/order/*/change/", "/order/7/change/more", False),
        ("/order/*", "/order/7/change/", True),
        ("/order/%2A/change", "/order/7/change", False),
        ("/order/%2A/change", "/order/*/change", True),
        ("/tag/a%2Fb", "/tag/a/b", False),
        ("/café/a.b", "/caf%C3%A9/a.b", True),
        ("/a.b", "/axb", False),
        ("/do?action=delete", "/do?id=1&action=delete", True),
        ("/do?action=delete", "/do?action=delete&action=wipe", False),
        ("/do?id=*", "/do", False),
        ("/save", "https://other.test/save", False),
        ("https://*.other.test/save", "https://eu.other.test/save", True),
        ("https://*.other.test/save", "https://other.test.evil.test/save", False),
        ("/live", "wss://shop.test/live", True),
    ],
)
def test_a_url_fits_a_pattern(pattern, url, expected):
    assert fits(RequestPattern(method="POST", url=pattern), write(url), {SHOP}) is expected


def test_the_method_and_the_operation_must_fit():
    refund = write(operation="Refund")
    assert fits(RequestPattern(method="*", url="/save", operation="Refund"), refund, {SHOP})
    assert not fits(RequestPattern(method="PUT", url="/save"), refund, {SHOP})
    assert not fits(RequestPattern(method="POST", url="/save", operation="Cancel"), refund, {SHOP})


@pytest.mark.parametrize(
    ("wanted", "fields", "expected"),
    [
        ("12.5", {"id": ["12.50"]}, True),
        ("7", {"id": ["007"]}, False),
        ("1000", {"id": ["1e3"]}, False),
        ("7", {"id": ["7", "8"]}, False),
        ("7", {}, False),
        ("7", {"variables.input.id": ["7"]}, True),
        ("7", {"order[id]": ["7"]}, True),
        ("7", {"order.id": ["7"], "customer.id": ["8"]}, False),
        ("7", {"order_id": ["7"]}, False),
    ],
)
def test_every_value_of_a_carried_field_must_be_equal(wanted, fields, expected):
    pattern = RequestPattern(method="POST", url="/save", body={"id": wanted})
    assert fits(pattern, write(fields=fields), {SHOP}) is expected
    assert fits_route(pattern, write(fields=fields), {SHOP})


def test_differences_name_the_field_and_both_values():
    pattern = RequestPattern(method="POST", url="/save", body={"number": "12001", "status": "open"})
    assert differences(pattern, write(fields={"number": ["12002"]})) == [
        'number is "12002", not "12001"',
        'status is missing, and should be "open"',
    ]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/admin/order/12/change/?q=1", "/admin/order/*/change/"),
        ("/api/v2/users/0b7e7dee-87b4-4c1e-9d3a-1f2e3d4c5b6a", "/api/v2/users/*"),
        ("https://other.test/orders/ORD-1042/pay", "https://other.test/orders/*/pay"),
    ],
)
def test_the_suggested_pattern_fits_the_write(url, expected):
    assert suggest(write(url), {SHOP}) == f"POST {expected}"
    assert fits(RequestPattern(method="POST", url=expected), write(url), {SHOP})
