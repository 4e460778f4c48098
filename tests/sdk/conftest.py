import pytest

from deskhand.workers.worker import running_worker
from tests.support.scripted_model import in_turn


@pytest.fixture
def start(rig, tmp_path, pages, model):
    """Starts a run on a page of the test's own, with the model's answers in turn."""

    async def start(mode, html, directive, *answers, credentials=None, site=None, **fields):
        pages.routes["/"], model.script = html, in_turn(*answers)
        if site:
            (tmp_path / "site.yaml").write_text(f"url: {pages.url}\n{site}")
        fields = {"mode_options": {"screenshot_delay": 0}, "credentials": credentials or {}} | fields
        return await rig.start(
            tmp_path, pages.url, directive, mode=mode, start_url=pages.url, model=model.name, **fields
        )

    return start


@pytest.fixture(scope="module")
async def warm_worker(rig):
    async with running_worker(rig.settings, rig.runs.temporal):
        yield


@pytest.fixture
def service(rig, warm_worker, tmp_path, monkeypatch):
    """The classes find a Temporal service that has a worker, and so start neither."""
    monkeypatch.setenv("TEMPORAL_ADDRESS", rig.address)
    monkeypatch.setenv("DESKHAND_HOME", str(rig.settings.home))
    monkeypatch.setenv("DESKHAND_PLAYBOOKS", str(tmp_path / "playbooks"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DESKHAND_MODEL", raising=False)
