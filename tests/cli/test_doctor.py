import json
import socket

import pytest
import typer
from typer.testing import CliRunner

from deskhand.cli.commands.doctor import doctor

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
