"""Which program is chosen, on a PATH and in a cache that each test lays out for itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deskhand.core import programs
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.programs import find_browser, find_temporal, install_browser
from deskhand.core.settings import Settings

SYSTEM_PATH = os.environ["PATH"]
# Its arguments are: create -qy -p PREFIX ...
CONDA = 'echo run >> "$0.calls"; mkdir -p "$4/bin"; cp "$0" "$4/bin/temporal"'


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH='{SYSTEM_PATH}'\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "playwright"))
    monkeypatch.delenv("DESKHAND_BROWSER", raising=False)
    monkeypatch.delenv("DESKHAND_TEMPORAL_CLI", raising=False)
    monkeypatch.setattr(programs, "MAC_BROWSERS", ())
    return tmp_path / "bin"


def test_headless_shell_is_preferred_and_the_setting_beats_it(path):
    chromium = program(path / "chromium")
    shell = program(path / "chromium-headless-shell")
    assert find_browser(Settings()) == shell
    assert find_browser(Settings(browser=chromium)) == chromium


@pytest.mark.parametrize("make", [lambda path: None, Path.touch, Path.mkdir], ids=["gone", "file", "folder"])
@pytest.mark.parametrize(
    ("find", "setting", "code"),
    [
        (find_browser, "browser", Code.NO_BROWSER),
        (install_browser, "browser", Code.NO_BROWSER),
        (find_temporal, "temporal_cli", Code.TEMPORAL_UNAVAILABLE),
    ],
)
def test_wrong_setting_is_an_error_though_another_program_exists(path, make, find, setting, code):
    program(path / "chromium")
    program(path / "temporal")
    make(path / "wrong")
    with pytest.raises(DeskhandError, match=f"DESKHAND_{setting.upper()} is .*wrong") as caught:
        find(Settings(**{setting: path / "wrong"}))
    assert caught.value.code == code


def test_newest_finished_download_of_playwright_is_used(tmp_path):
    def download(release):
        return program(tmp_path / f"playwright/chromium_headless_shell-{release}/linux/chrome-headless-shell")

    old, new, _unfinished = download(999), download(1200), download(1300)
    for finished in (old, new):
        (finished.parents[1] / "INSTALLATION_COMPLETE").touch()
    assert find_browser(Settings()) == new


def test_missing_browser_names_the_fix_and_installs_nothing(path):
    program(path / "apt-get", 'touch "$0.calls"')
    with pytest.raises(DeskhandError, match="deskhand doctor --install"):
        find_browser(Settings())
    assert not (path / "apt-get.calls").exists()


def test_browser_is_installed_from_the_package_that_apt_has(path):
    (path / "env").parent.mkdir()
    (path / "env").symlink_to(shutil.which("env", path=SYSTEM_PATH))
    program(path / "sudo", f'shift; PATH="{path}:$PATH" exec "$@"')
    program(path / "apt-cache", '[ "$2" = chromium ] && echo "Package: chromium"')
    program(path / "apt-get", f'case "$*" in *install*" chromium "*) cp "$0" "{path}/chromium";; esac')
    assert install_browser(Settings()) == path / "chromium"


def test_temporal_on_the_path_beats_the_cache(path):
    cached = program(programs.cache_folder() / "temporal")
    assert find_temporal(Settings()) == cached
    assert program(path / "temporal") == find_temporal(Settings())


def test_temporal_is_installed_once_when_processes_race(path):
    program(path / "micromamba", CONDA)
    code = "from deskhand.core.programs import *; print(find_temporal(Settings()))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) for _ in range(4)]
    found, said = zip(*(racer.communicate() for racer in racers), strict=True)
    assert set(found) == {f"{programs.cache_folder() / 'temporal'}\n"}
    assert "".join(said).count("Installing the Temporal CLI") == 1
    assert (path / "micromamba.calls").read_text() == "run\n"


def test_next_package_manager_is_tried_when_one_fails(path):
    program(path / "micromamba", "exit 1")
    program(path / "conda", CONDA)
    assert find_temporal(Settings()).read_text() == (path / "conda").read_text()


def test_failed_install_says_what_was_tried_and_leaves_no_program(path, monkeypatch):
    async def offline(folder):
        raise RuntimeError("no network")

    monkeypatch.setattr(programs, "_download_temporal", offline)
    program(path / "micromamba", f"{CONDA}; echo disk full; exit 1")
    with pytest.raises(DeskhandError, match=r"(?s)disk full.*no network.*DESKHAND_TEMPORAL_CLI"):
        find_temporal(Settings())
    assert programs.existing_temporal(Settings()) is None
