"""`code` mode where Monty's program is not in its usual place."""

import pytest

from deskhand.agent.cells.sandbox import run_cell
from tests.support.scripted_model import cell


async def test_the_program_is_found_in_the_environment_that_has_its_package(tmp_path, monkeypatch):
    monkeypatch.setattr("pydantic_monty._binary._script_dirs", list)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (await run_cell("1 + 1", folder=tmp_path / "run")).value == "2"


@pytest.mark.integration
async def test_a_missing_program_ends_the_run_at_once_and_is_named(run, model, tmp_path, monkeypatch):
    monkeypatch.setenv("MONTY_BIN", str(tmp_path / "none"))
    result = await run("code", "Hi", "What shows?", cell("1"))
    assert (result.error.code, len(model.requests)) == ("internal", 1)
    assert "Reinstall pydantic-monty" in result.summary
