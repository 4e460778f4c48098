import subprocess
import sys

import pytest
from pydantic import ValidationError

from deskhand.core.settings import Settings


def test_arguments_win_over_variables_and_an_empty_variable_is_not_set(monkeypatch, tmp_path):
    variables = {"HOME": "", "HEADED": "1", "MODEL": "a:b", "SEAL_KEY": "hunter2", "MAX_QUEUED": "7"}
    for name, value in variables.items():
        monkeypatch.setenv(f"DESKHAND_{name}", value)
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = Settings(model=None)
    assert settings.home == tmp_path / ".deskhand"
    assert (settings.headed, settings.model, settings.max_queued) == (True, None, 7)
    assert settings.seal_key.get_secret_value() == "hunter2" and "hunter2" not in repr(settings)


def test_a_bad_variable_is_refused_by_its_name(monkeypatch):
    monkeypatch.setenv("DESKHAND_MAX_QUEUED", "-1")
    with pytest.raises(ValidationError, match="max_queued"):
        Settings()


def test_every_setting_has_a_one_line_description():
    for name, field in Settings.model_fields.items():
        assert field.description and "\n" not in field.description, name


def test_help_does_not_import_the_settings_library():
    command = [sys.executable, "-X", "importtime", "-m", "deskhand", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "deskhand.cli.main" in imported and "pydantic_settings" not in imported
