import pytest


@pytest.fixture(scope="session")
def shop(kiosk):
    return kiosk
