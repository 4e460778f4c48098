import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from deskhand.browser.runtime.chromium import Chromium
from deskhand.core.errors import Code, DeskhandError
from tests.browser.network.rig import until

pytestmark = pytest.mark.integration


def living():
    """Each process as pid: (parent, command)."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(None, 3) for line in listing.splitlines()]
    return {int(row[0]): (int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")}


def descendants(pid, processes):
    for child, (parent, command) in processes.items():
        if parent == pid:
            yield child, command
            yield from descendants(child, processes)


@pytest.fixture
async def holder(executable, server):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tests.browser.network.holder", executable, server.url),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[3],
        start_new_session=True,
    )
    assert await process.stdout.readline() == b"holding\n"
    process.family = dict(descendants(process.pid, living()))
    yield process
    if process.returncode is None:
        process.kill()
    await process.wait()


@pytest.mark.parametrize(
    ("victim", "blow"),
    [("python", signal.SIGKILL), ("driver", signal.SIGKILL), ("driver", signal.SIGTERM),
     ("browser", signal.SIGKILL), ("browser", signal.SIGTERM)],
)  # fmt: skip
async def test_a_death_lets_no_held_write_out_and_leaves_no_chromium(holder, server, victim, blow):
    browsers = [
        pid for pid, line in holder.family.items() if "debugging-pipe" in line and "--type=" not in line
    ]
    pids = {"python": holder.pid, "driver": next(iter(holder.family)), "browser": browsers[-1]}
    os.kill(pids[victim], blow)
    if victim != "python":
        assert await holder.stdout.readline() == b"lost\n"
        await until(lambda: not living().keys() & browsers)
        holder.send_signal(signal.SIGINT)
        assert await holder.wait() == 0
    await until(lambda: not living().keys() & holder.family.keys())
    assert server.got() == []


async def test_ctrl_c_leaves_the_browser_to_be_closed_by_its_owner(holder, server):
    os.killpg(holder.pid, signal.SIGINT)
    assert (await holder.stdout.read(), await holder.wait()) == (b"200\n", 0)
    await until(lambda: not living().keys() & holder.family.keys())
    assert server.got() == []


async def test_a_program_that_is_no_browser_is_reported(driver):
    with pytest.raises(DeskhandError, match="DESKHAND_BROWSER") as raised:
        await Chromium.launch(driver, Path(sys.executable))
    assert raised.value.code is Code.NO_BROWSER
