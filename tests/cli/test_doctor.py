import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from deskhand.browser.runtime.sandbox_advice import sandbox_advice
from deskhand.browser.runtime.trial import working_browser
from deskhand.cli.commands.doctor import doctor
from deskhand.core.errors import DeskhandError
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.workers.embedded import database_fault

pytestmark = pytest.mark.integration

SITE = """
url: https://shop.example.test
login:
  steps:
    - open: /login
    - fill: Password
      with: ${secret.password}
    - click: Log in
  signed_in_when: Log out
"""


@pytest.fixture
def run(tmp_path):
    site = tmp_path / "playbooks" / "shop"
    site.mkdir(parents=True)
    (site / "site.yaml").write_text(SITE)
    (site / "look.yaml").write_text("steps:\n  - open: /\n")
    app = typer.Typer()
    app.command()(doctor)
    healthy = {
        "DESKHAND_HOME": str(tmp_path / "home"),
        "DESKHAND_PLAYBOOKS": str(site.parent),
        "DESKHAND_SECRET_SHOP_PASSWORD": "hunter2",
        "TEMPORAL_ADDRESS": None,
    }
    return lambda *flags, **env: CliRunner().invoke(app, flags, env=healthy | env, catch_exceptions=False)


def failures(result):
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"]) == (1, False)
    return {each["check"]: each["message"] for each in report["checks"] if each["state"] == "fail"}


def test_healthy_machine_passes_and_no_secret_is_shown(run):
    result = run()
    assert result.exit_code == 0, result.output
    assert "with password set" in result.output
    assert "hunter2" not in result.output


def test_every_fault_is_reported_at_once_with_its_fix(run, tmp_path):
    browser = tmp_path / "chromium"
    browser.write_text("#!/bin/sh\necho 'libnss3.so is missing' >&2; exit 127\n")
    browser.chmod(0o755)
    (tmp_path / "playbooks/shop/look.yaml").write_text("steps:\n  - clik: Save\n")
    found = failures(
        run(
            "--json",
            DESKHAND_HOME=str(browser),
            DESKHAND_BROWSER=str(browser),
            DESKHAND_TEMPORAL_CLI=str(tmp_path / "nowhere"),
            DESKHAND_SECRET_SHOP_PASSWORD=None,
        )
    )
    assert "DESKHAND_HOME" in found["home"]
    assert "libnss3.so is missing" in found["browser"]
    assert "DESKHAND_TEMPORAL_CLI" in found["temporal"]
    assert "look.yaml:2" in found["playbooks"]
    assert "DESKHAND_SECRET_SHOP_PASSWORD" in found["site"]


def test_temporal_service_that_does_not_answer_is_named(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert address in failures(run("--json", TEMPORAL_ADDRESS=address))["temporal"]


def test_a_browser_whose_sandbox_fails_is_replaced_by_one_that_works(run, tmp_path, monkeypatch):
    working, broken = find_browser(Settings()), tmp_path / "bin" / "chromium-headless-shell"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'FATAL: No usable sandbox!' >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setattr("deskhand.core.programs.BROWSER_NAMES", (str(broken), str(working)))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("DESKHAND_BROWSER", raising=False)
    with pytest.raises(DeskhandError, match="its sandbox cannot be set up"):
        working_browser(Settings(browser=broken), install=True)
    assert find_browser(Settings()) == broken
    assert working_browser(Settings(), install=True) == find_browser(Settings()) == working


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        (
            "kernel/apparmor_restrict_unprivileged_userns",
            "1",
            '"/opt/my chrome" flags=(unconfined) { userns, }',
        ),
        ("user/max_user_namespaces", "0", "user.max_user_namespaces=15000 | sudo tee"),
        ("user/max_user_namespaces", "9", "seccomp.json"),
    ],
)
def test_the_sandboxs_fix_fits_its_cause(tmp_path, setting, value, fix):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    assert fix in sandbox_advice(Path("/opt/my chrome"), tmp_path)


def test_a_damaged_temporal_database_and_an_unusable_store_are_named(run, tmp_path):
    path = tmp_path / "home" / "temporal" / "temporal.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE cluster_membership (host)")
        database.execute("CREATE TABLE history AS SELECT zeroblob(20000)")
    assert database_fault(Settings(home=tmp_path / "home")) is None
    path.write_bytes(path.read_bytes()[:-8192] + b"\xff" * 8192)
    found = failures(run("--json", DESKHAND_STORE=str(path / "store")))
    assert (f"{path} is damaged" in found["temporal"], "DESKHAND_STORE" in found["store"]) == (True, True)
