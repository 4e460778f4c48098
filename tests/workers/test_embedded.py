import asyncio
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.workers import server_process
from deskhand.workers.embedded import Embedded, embedded_server, is_served, running_server, serving

pytestmark = pytest.mark.integration

USER = """
import asyncio, sys
from deskhand.core.settings import Settings
from deskhand.workers.embedded import Embedded
with Embedded(Settings()) as embedded:
    print(asyncio.run(embedded.ready()).pid, flush=True)
    sys.stdin.read()
"""
SERVE = """
import sys
from deskhand.core.settings import Settings
from deskhand.workers.embedded import serving
with serving(Settings()):
    print("serving", flush=True)
    sys.stdin.read()
"""


@workflow.defn
class Collect:
    def __init__(self):
        self.words = []

    @workflow.run
    async def run(self) -> list[str]:
        await workflow.wait_condition(lambda: "end" in self.words)
        return self.words

    @workflow.signal
    def say(self, word: str):
        self.words.append(word)


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "a home")


@contextmanager
def process(code, settings):
    environment = {**os.environ, "DESKHAND_HOME": str(settings.home), "DESKHAND_SECRET_A_B": "hunter2"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


async def successor(settings, server):
    return await until(lambda: (now := running_server(settings)) and now.pid != server.pid and now)


async def begin(server):
    client = await Client.connect(server.address)
    await client.start_workflow(
        Collect.run, id="job", task_queue="q", start_signal="say", start_signal_args=["before"]
    )
    return client


async def finish(client):
    async with Worker(
        client, task_queue="q", workflows=[Collect], workflow_runner=UnsandboxedWorkflowRunner()
    ):
        await client.get_workflow_handle("job").signal("say", "end")
        return await client.get_workflow_handle("job").result()


async def test_server_runs_workflows_and_shows_its_ui_until_its_user_leaves(settings):
    assert running_server(settings) is None
    assert not settings.home.exists()
    async with embedded_server(settings) as server:
        assert running_server(settings) == server
        assert await finish(await begin(server)) == ["before", "end"]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.ui_url) as page:
            assert page.status == 200
    await until(lambda: not is_alive(server.pid))
    assert running_server(settings) is None


async def test_ten_processes_share_one_server_which_ends_when_all_are_killed(settings):
    with ExitStack() as stack:
        users = [stack.enter_context(process(USER, settings)) for _ in range(10)]
        (pid,) = {int(user.stdout.readline()) for user in users}
        for user in users[1:]:
            user.kill()
            user.communicate()  # Returns only if the keeper holds none of the user's pipes.
        assert await finish(await begin(running_server(settings))) == ["before", "end"]
        assert running_server(settings).pid == pid
    await until(lambda: not is_alive(pid))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_server_gets_no_secrets(settings):
    with process(USER, settings) as user:
        pid = int(user.stdout.readline())
        for each in (pid, os.getpgid(pid)):
            assert b"hunter2" not in Path(f"/proc/{each}/environ").read_bytes()


@pytest.mark.parametrize("victim", [lambda pid: pid, os.getpgid], ids=["server", "keeper"])
async def test_workflow_goes_on_at_the_same_address_after_a_kill(settings, victim):
    async with embedded_server(settings) as first:
        client = await begin(first)
        os.kill(victim(first.pid), signal.SIGKILL)
        second = await successor(settings, first)
        assert not is_alive(first.pid)
        assert (second.address, second.ui_url) == (first.address, first.ui_url)
        assert await finish(client) == ["before", "end"]


async def test_workflow_goes_on_after_a_restart_on_other_ports(settings):
    async with embedded_server(settings) as first:
        await begin(first)
        port = next(filter(server_process.is_free, range(19000, 20000)))
    async with embedded_server(settings, port=port) as second:
        assert second.address == f"127.0.0.1:{port}"
        assert await finish(await Client.connect(second.address)) == ["before", "end"]


async def test_user_who_arrives_during_a_shutdown_gets_a_working_server(settings):
    for turn in range(6):
        async with embedded_server(settings) as server:
            client = await Client.connect(server.address)
            await client.start_workflow(Collect.run, id=str(turn), task_queue="q")
        await asyncio.sleep(turn / 2000)  # Spreads the arrivals over the shutdown.


async def test_database_whose_set_up_was_cut_short_is_made_again(settings):
    (settings.folder("temporal") / server_process.UNFINISHED).touch()
    (settings.folder("temporal") / server_process.DATABASE).touch()
    async with embedded_server(settings) as server:
        assert await finish(await begin(server)) == ["before", "end"]


async def test_damaged_database_is_reported_and_kept(settings):
    database = settings.folder("temporal") / server_process.DATABASE
    database.write_text("not a database" * 100)
    with pytest.raises(DeskhandError, match=r"did not start: .*not a database"):
        async with embedded_server(settings):
            pass
    assert database.read_text() == "not a database" * 100


async def test_program_that_fails_is_quoted(settings, tmp_path):
    program = tmp_path / "temporal"
    program.write_text("#!/bin/sh\necho 'out of luck' >&2; exit 1\n")
    program.chmod(0o755)
    with pytest.raises(DeskhandError, match="did not start: out of luck") as caught:
        async with embedded_server(Settings(home=settings.home, temporal_cli=program)):
            pass
    assert caught.value.code == Code.TEMPORAL_UNAVAILABLE


@pytest.mark.parametrize("option", ["port", "ui_port"])
def test_taken_port_is_named(settings, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(DeskhandError, match=f"Port {port} is taken"),
            Embedded(settings, **{option: port}),
        ):
            pass


async def test_asking_for_another_port_than_the_running_servers_is_an_error(settings):
    async with embedded_server(settings) as server:
        with pytest.raises(DeskhandError, match=f"already in use at {server.address}"):
            async with embedded_server(settings, port=server.port + 1):
                pass
        assert running_server(settings) == server


def test_home_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DeskhandError, match="DESKHAND_HOME"), Embedded(Settings(home=tmp_path / "file")):
        pass


def test_home_is_served_by_one_process_and_only_while_it_lives(settings):
    assert not is_served(settings)
    with process(SERVE, settings) as serve:
        assert serve.stdout.readline() == "serving\n"
        assert is_served(settings)
        with pytest.raises(DeskhandError, match="Another `deskhand serve`"), serving(settings):
            pass
        assert is_served(settings)
    assert not is_served(settings)
