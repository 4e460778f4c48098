import pytest

from deskhand.guardrails.origins import address_refusal, is_listed, origin_of, site_origins
from deskhand.playbooks.site import Site


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTPS://Shop.Test:443/a?b", "https://shop.test"),
        ("wss://shop.test:8443/live", "https://shop.test:8443"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
        ("https://shop.test@evil.test/", "https://evil.test"),
        ("https://evil.test\\@shop.test/", "https://evil.test"),
        ("https://bücher.test", "https://xn--bcher-kva.test"),
        ("file:///etc/hosts", ""),
        ("http://shop.test:port/", ""),
        ("about:blank", ""),
    ],
)
def test_an_origin_is_read_as_a_browser_reads_it(url, origin):
    assert origin_of(url) == origin


def test_a_host_is_listed_only_with_its_port():
    origins = site_origins(
        Site(name="shop", url="http://localhost:8000/admin/", origins=("https://sso.test",))
    )
    assert is_listed("localhost", 8000, origins) and is_listed("sso.test", 443, origins)
    assert not is_listed("localhost", 8001, origins) and not is_listed("sso.test", 80, origins)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_a_public_address_is_allowed(address):
    assert address_refusal(address, listed=False) is None


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "10.1.2.3", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "::ffff:10.0.0.1"]
)
def test_a_private_address_must_be_listed(address):
    assert "private" in address_refusal(address, listed=False)
    assert address_refusal(address, listed=True) is None


@pytest.mark.parametrize("address", ["169.254.1.1", "fe80::1", "::ffff:169.254.1.1", "64:ff9b::a9fe:101"])
def test_a_link_local_address_is_refused_even_if_listed(address):
    assert "link-local" in address_refusal(address, listed=True)
