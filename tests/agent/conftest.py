import pytest

from tests.support.pages import Pages
from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def model(monkeypatch):
    """The model that the worker in this process reaches. Set its `script`."""
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
async def pages():
    async with Pages() as pages:
        yield pages
