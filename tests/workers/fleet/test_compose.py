"""The services of deploy/compose in containers, where there is an engine."""

import os
import secrets
import shutil
from pathlib import Path

import httpx
import pytest

from deskhand.workers.server_process import PORTS, is_free
from tests.support.rig import ROOT, until, write_site


def why_no_engine():
    """It connects to nothing."""
    if not shutil.which("docker"):
        return "no container engine: `docker` is not on PATH"
    if not (os.environ.get("DOCKER_HOST") or os.access(Path("/var/run/docker.sock"), os.W_OK)):
        return "no container engine: DOCKER_HOST is not set, and there is no /var/run/docker.sock to use"
    return None


pytestmark = [pytest.mark.integration, pytest.mark.timeout(1800)]
# The API's own console is a page that the browsers can reach, with no other service.
SITE = "url: http://api:8420"
PLAYBOOK = "steps:\n  - request: GET /healthz\n    as: health\n"


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    if reason := why_no_engine():
        pytest.skip(reason)
    from testcontainers.compose import DockerCompose

    folder, free = tmp_path_factory.mktemp("compose"), filter(is_free, PORTS)
    playbooks = write_site(folder / "playbooks", SITE, health=PLAYBOOK)
    keys = (
        "DESKHAND_API_KEY",
        "DESKHAND_SEAL_KEY",
        "DESKHAND_PAYLOAD_KEYS",
        "POSTGRES_PASSWORD",
        "STORE_SECRET",
    )
    values = {name: secrets.token_hex(32) for name in keys}
    values |= {f"{name}_PORT": next(free) for name in ("API", "UI", "TEMPORAL", "JAEGER")}
    values |= {"PLAYBOOKS": playbooks, "SITES_ENV": folder / "none"}
    values |= {"COMPOSE_PROJECT_NAME": f"deskhand-test-{secrets.token_hex(4)}"}
    (folder / "env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    with DockerCompose(ROOT / "deploy/compose", env_file=str(folder / "env"), build=True) as compose:
        yield compose, values


@pytest.fixture
async def http(services):
    async with httpx.AsyncClient(trust_env=False, timeout=150) as client:
        yield client


async def test_a_run_goes_through_every_service(services, http):
    _, values = services
    api, ui, jaeger = (f"http://127.0.0.1:{values[f'{name}_PORT']}" for name in ("API", "UI", "JAEGER"))
    key = {"Authorization": f"Bearer {values['DESKHAND_API_KEY']}"}
    result = (await http.post(f"{api}/runs?wait=120", json={"playbook": "shop/health"}, headers=key)).json()
    assert (result["status"], result["data"]) == ("succeeded", {"health": {"status": "ok"}})
    history = await http.get(f"{ui}/api/v1/namespaces/default/workflows/{result['run_id']}/history")
    assert history.is_success and "encryption-key-id" in history.text

    async def is_traced():
        return "deskhand" in (await http.get(f"{jaeger}/api/services")).text

    await until(is_traced)


def test_the_browsers_are_not_root_and_have_their_sandbox(services):
    compose, _ = services
    script = "id -u; cat /proc/[0-9]*/cmdline | tr '\\0' ' '"
    said, _, code = compose.exec_in_container(["sh", "-c", script], "browsers")
    assert code == 0 and said.startswith("10001\n")
    assert "--type=zygote" in said and "--no-sandbox" not in said
