import pytest

from tests.support.pages import Pages


@pytest.fixture
async def outside(monkeypatch):
    """A third party. It is on loopback, so the address rules, which would refuse it, are set aside."""
    monkeypatch.setattr("deskhand.browser.network.proxy.address_refusal", lambda address, listed: None)
    async with Pages() as outside:
        outside.url = outside.url.replace("127.0.0.1", "outside.localhost")
        yield outside
