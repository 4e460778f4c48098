"""A CodeAgent's files, where it was given no folder."""

from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.sdk.agents.folders import add_files
from deskhand.storage.store import Store


async def test_files_are_added_once_and_overwrite_nothing(tmp_path):
    store, folder = Store(Settings(home=tmp_path / "home", store=None)), tmp_path / "here"
    files = [await store.add_file("run", name, b"new") for name in ("a.csv", "b.csv", "step-agent-2.png")]
    folder.mkdir()
    (folder / "a.csv").write_text("mine")
    for _ in range(2):
        await add_files(store, Result(run_id="run", status="succeeded", files=files), {}, folder)
    found = {path.name: path.read_text() for path in folder.iterdir()}
    assert found == {"a.csv": "mine", "a-2.csv": "new", "b.csv": "new"}
