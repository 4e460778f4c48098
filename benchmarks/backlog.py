"""A long line of runs on one worker with 2 slots: a single run behind them, and the worker's memory.

    python -m benchmarks.backlog [--runs 2000] [--first 100] [--batch]

The worker first does `--first` runs, and is weighed. Then `--runs` are started as fast as they can be, one
by one or as a batch, and straight after them a single run of the same playbook from the same client. A second
single run comes a quarter of the way through. A run has begun when its first step has. When all have ended,
the worker is weighed again, and drained.
"""

import asyncio
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
from temporalio.api.enums.v1 import EventType

from benchmarks.hosts import Hosts, main, verdict
from deskhand.browser.runtime.recycling import MEASURE_SECONDS, own_bytes
from deskhand.runs.jobs import RunRequest
from tests.support.forks import INSTALLED
from tests.support.processes import has_ended
from tests.support.rig import rig_at, until, write_site
from tests.support.shop import Shop

PLAYBOOK = """
params: {n: text}
steps:
  - open: /admin/shop/order/?q=${n}
  - expect: Select order to change
"""
SLOTS = 2
BEGINS_WITHIN = 5
GROWTH = 0.2
WEIGHINGS = 10


def request(number):
    return RunRequest(playbook="shop/look_up", params={"n": f"n{number}"})


def weigh(worker, site_port):
    """Memory is in MB: resident, without the pages of files, whose share depends on other processes.

    A connection that a browser keeps open to the site is two sockets of the worker's proxy.
    """
    top, found = psutil.Process(worker.pid), Counter()
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.Error):
            part = "python" if process == top else "chromium" if "chrom" in process.exe() else "driver"
            size = own_bytes(process.pid) / 2**20
            found.update({part: size, "all": size, "processes": 1})
    sockets = top.net_connections("all")
    kept = sum(each.status == "ESTABLISHED" and each.raddr.port == site_port for each in sockets)
    found["kept connections"], found["other sockets"] = kept, len(sockets) - 2 * kept
    found["other descriptors"] = top.num_fds() - len(sockets)
    found["temporary files"] = sum(1 for _ in (worker.home / "tmp").rglob("*"))
    return found


async def at_rest(worker, site_port):
    """By then each idle slot has been tidied once."""
    await asyncio.sleep(MEASURE_SECONDS + 2)
    return weigh(worker, site_port)


async def single(runs, name):
    """Gives its status, and the seconds from the call that starts it until its first step began."""
    asked = time.time()
    handle = await runs.start(name, request(name))
    result = await runs.result(handle)
    steps = set()
    async for event in handle.fetch_history_events():
        if event.activity_task_scheduled_event_attributes.activity_type.name == "step":
            steps.add(event.event_id)
        if event.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_STARTED and (
            event.activity_task_started_event_attributes.scheduled_event_id in steps
        ):
            return result.status, event.event_time.ToMilliseconds() / 1000 - asked
    return result.status, float("inf")


class Line:
    def __init__(self, runs):
        self._runs = runs

    async def start(self, numbers):
        self._handles = [await self._runs.start(f"look-{number}", request(number)) for number in numbers]

    async def ended(self):
        counted = await self._runs.temporal.count_workflows(
            "WorkflowType='Run' AND ExecutionStatus!='Running'"
        )
        return counted.count

    async def statuses(self):
        return Counter([(await self._runs.result(handle)).status for handle in self._handles])


class BatchLine(Line):
    def __init__(self, runs, folder, command):
        super().__init__(runs)
        self._rows, self._command = folder / "rows.csv", command

    async def start(self, numbers):
        self._rows.write_text("n\n" + "".join(f"n{number}\n" for number in numbers))
        before = await self.ended()
        command = [INSTALLED, "batch", "shop/look_up", self._rows, "--id", "rows"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": self._rows.parent}
        self._process = await asyncio.create_subprocess_exec(*command, env=self._command.env, **quiet)

        async def is_under_way():
            assert self._process.returncode is None, "The batch did not start."
            return await self.ended() > before

        await until(is_under_way)

    async def statuses(self):
        await self._process.wait()
        listed = self._runs.temporal.list_workflows("WorkflowType='Run' AND WorkflowId STARTS_WITH 'rows-'")
        return Counter([(await self._runs.get(row.id)).status async for row in listed])


async def trial(options, folder):
    playbooks = write_site(folder / "playbooks", look_up=PLAYBOOK)
    with Shop(folder) as shop:
        async with rig_at(folder / "temporal") as rig:
            with Hosts.sharing_a_folder(folder, rig, playbooks, shop.url).ending() as hosts:
                worker, line = await hosts.ready(hosts.add("--slots", SLOTS)), Line(rig.runs)
                await line.start(range(options.first))
                await line.statuses()
                weights = {f"{options.first}, at rest": (before := await at_rest(worker, shop.port))}
                if options.batch:
                    line = BatchLine(rig.runs, folder, hosts.caller())
                began = time.monotonic()
                await line.start(range(options.first, options.first + options.runs))
                print(f"Started in {time.monotonic() - began:.1f} s.", file=sys.stderr)
                singles = [await single(rig.runs, "straight-after")]
                for part in range(1, WEIGHINGS):
                    while (ended := await line.ended()) < options.first + options.runs * part / WEIGHINGS:
                        assert worker.poll() is None, "The worker has ended."
                        await asyncio.sleep(1)
                    weights[str(ended)] = weigh(worker, shop.port)
                    print(f"{ended} ended, {weights[str(ended)]['all']:.0f} MB", file=sys.stderr)
                    if part == WEIGHINGS // 4:
                        singles.append(await single(rig.runs, "midway"))
                statuses, seconds = await line.statuses(), time.monotonic() - began
                weights["all, at rest"] = after = await at_rest(worker, shop.port)
                family = psutil.Process(worker.pid).children(recursive=True)
                drained = await hosts.drain(worker)
                with suppress(TimeoutError):
                    await until(lambda: all(map(has_ended, family)), 5)
                left = [*(each for each in family if not has_ended(each)), *(worker.home / "tmp").iterdir()]
    print("| runs | " + " | ".join(before) + " |\n|---|" + "---:|" * len(before))
    for name, weight in weights.items():
        print(f"| {name} | " + " | ".join(f"{weight[column]:.0f}" for column in before) + " |")
    claims = {
        f"all {options.runs} finish: {dict(statuses)} in {seconds:.0f} s": statuses
        == {"succeeded": options.runs}
    }
    for when, (status, wait) in zip(("straight after them", "midway"), singles, strict=True):
        claims[f"a single run {when} begins within 5 s: {wait:.1f} s"] = (
            status == "succeeded" and wait <= BEGINS_WITHIN
        )
    for part, name in (("python", "the worker's process"), ("all", "the worker with its browsers")):
        growth = after[part] / before[part] - 1
        claims[f"the memory of {name} is within 20%: {growth:+.1%}"] = growth <= GROWTH
    for kind in ("processes", "other sockets", "other descriptors", "temporary files"):
        claims[f"no more {kind} are left: {before[kind]}, then {after[kind]}"] = after[kind] <= before[kind]
    kept = after["kept connections"]
    claims[f"no browser keeps over Chromium's 6 connections to the site: {kept} in all"] = kept <= 6 * SLOTS
    claims[f"once drained, it has left no process and no file: {left}"] = drained and not left
    return verdict(claims)


def add_options(parser):
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--first", type=int, default=100, help="runs before the first weighing")
    parser.add_argument("--batch", action="store_true", help="queue them with `deskhand batch`")


if __name__ == "__main__":
    main(trial, __doc__, add_options)
