"""The examples and the blocking client each cancel an order, through one real `deskhand serve`."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from deskhand import Client, DeskhandError
from deskhand.api.server import listen, url_of
from deskhand.core.base_model import digest
from deskhand.runs.jobs import RunRequest
from tests.support.api import banner
from tests.support.rig import ROOT, Command, until, write_site

pytestmark = pytest.mark.integration
EXAMPLES = ROOT / "examples/callers"


@pytest.fixture(scope="module")
def served(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("served")
    with listen("127.0.0.1", 0) as listener:
        own = {"SERVICE_URL": url_of(listener), "DESKHAND_WEBHOOK_SECRET": "whsec_" + "A" * 32}
        deskhand = Command.at(
            folder / "home",
            write_site(folder / "books"),
            shop.url,
            DESKHAND_LISTED_ORIGINS=url_of(listener),
            **own,
        )
        with deskhand.serving("--port", 0, "--slots", 1) as process:
            facts = banner(process)
            env = deskhand.env | {"DESKHAND_URL": facts["API, console"], "DESKHAND_API_KEY": facts["API key"]}
            yield SimpleNamespace(
                env=env | {"TEMPORAL_ADDRESS": facts["Temporal"]}, home=deskhand.home, listener=listener
            )


@pytest.fixture
def cancelled(shop, order):
    yield order
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]


def output(served, *command, cwd=ROOT):
    return subprocess.run(
        command, env=served.env, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_curl(served, cancelled):
    assert json.loads(output(served, EXAMPLES / "cancel_order.sh", cancelled))["verified"]


def test_the_blocking_client_finds_the_serve_of_its_home(served, cancelled, monkeypatch):
    monkeypatch.setenv("DESKHAND_HOME", str(served.home))
    with Client() as client:
        result = client.run_sync(playbook="cancel_order", params={"order": int(cancelled)})
        assert [*client.events_sync(result.run_id)][-1].result == client.get_sync(result.run_id) == result
        with pytest.raises(DeskhandError, match="No playbook fits"):
            client.run_sync("Dance")
    with pytest.raises(DeskhandError, match="Give a key"):
        Client(served.env["SERVICE_URL"])


def test_a_parent_workflow(served, cancelled):
    said = output(served, sys.executable, "-m", "examples.callers.parent_workflow", cancelled)
    assert said == f"Order {cancelled} is cancelled.\n"


async def test_a_service_that_hears_by_webhook(served, cancelled):
    port = served.listener.fileno()
    command = [sys.executable, "-m", "uvicorn", "examples.callers.service:app", "--fd", str(port)]
    with subprocess.Popen(command, env=served.env, cwd=ROOT, pass_fds=[port]) as process:
        try:
            with httpx.Client(base_url=served.env["SERVICE_URL"], timeout=60, trust_env=False) as http:
                assert http.post(f"/orders/{cancelled}/cancellation").status_code == 202
                await until(lambda: http.get(f"/orders/{cancelled}/cancellation").json() == "succeeded")
                assert http.post("/deskhand", json={"run_id": "x", "status": "failed"}).status_code == 401
        finally:
            process.kill()


def test_typescript(served, cancelled):
    source = EXAMPLES / "typescript"
    folder = ROOT / ".cache/typescript" / digest((source / "package.json").read_text())[:12]
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    if not (folder / "node_modules/.package-lock.json").exists():  # npm writes it last.
        output(served, "npm", "install", "--no-audit", "--no-fund", cwd=folder)
    assert json.loads(output(served, "npm", "start", "--silent", cancelled, cwd=folder))["verified"]


async def test_the_api_alone_serves_a_service_and_lets_its_listeners_go_when_it_ends(rig, deskhand):
    held = await rig.runs.start("held-for-the-api", RunRequest(directive="Cancel order 1"), "unserved")
    with deskhand.serving(
        "--port", 0, command="api", TEMPORAL_ADDRESS=rig.address, DESKHAND_API_KEY="k"
    ) as api:
        facts = banner(api)
        assert "API key" not in facts and "Worker" not in facts
        url = f"{facts['API, console']}/runs/{held.id}/stream"
        with httpx.stream("GET", url, headers={"Authorization": "Bearer k"}, timeout=60) as stream:
            api.terminate()
            assert (stream.status_code, stream.read(), api.wait(60)) == (200, b"", 0)
    await held.terminate()


def test_the_client_is_light_to_import():
    heavy = ("temporalio", "playwright", "fastapi", "obstore", "yaml", "opentelemetry")
    code = f"import sys; from deskhand import Client; assert not set({heavy}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
