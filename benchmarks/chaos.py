"""Refunds under seeded faults, with the shop's database as the witness.

    python -m benchmarks.chaos [--trials 300] [--lanes 3] [--seed 1] [--only TRIAL]

Each lane has a Temporal server, a `deskhand worker` and a faulty proxy of its own. A trial is one
`deskhand run` under one fault. A kill or a freeze comes at a random moment of a healthy run's length. A
killed worker is replaced; a frozen one wakes 5 to 20 s later, and may send before the rows are counted.
"""

import argparse
import asyncio
import os
import random
import signal
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.hosts import Hosts
from deskhand.workers.embedded import running_server
from tests.support.faulty_proxy import FaultyProxy
from tests.support.processes import browsers_of
from tests.support.refunds import REFUND_PATH, refunds
from tests.support.rig import rig_at, until, write_site
from tests.support.shop import Shop

KINDS = ("kill the worker", "kill the browser", "kill Temporal", "freeze the worker", "network")
ON_THE_WRITE = (
    "drop_after_commit",
    "502_after_commit",
    "504_then_commit",
    "slow_answer",
    "drop_before_commit",
    "banner_without_commit",
    "expired_login",
)
ON_A_READ = ("drop_before_commit", "502_after_commit", "expired_login")
COLUMNS = ("trials", "succeeded", "failed", "needs_review", "duplicates", "false succeeded", "false failed")


class Lane:
    def __init__(self, rig, proxy, hosts):
        self.rig, self.proxy, self.hosts, self.caller = rig, proxy, hosts, hosts.caller()
        self.lengths = []
        self.worker = self.hire()

    def hire(self):
        return self.hosts.add("--slots", 1)

    async def start(self, directive):
        """Returns once the command says that the run has started, with the task that gives its result."""
        process = self.caller.start("run", directive, "--json")
        said = await asyncio.to_thread(process.stderr.readline)
        assert said.startswith("Run "), said + process.stderr.read()
        return asyncio.ensure_future(self.caller.result_of(process))

    async def healthy(self):
        """Warms the worker, and learns how long a run takes under the present load."""
        result = await (await self.start("Refund 1 on order 12004"))
        assert result.status == "succeeded", result.summary
        self.lengths.append(result.duration_ms / 1000)

    async def trial(self, kind, dice, order):
        if dice.random() < 0.75:  # Otherwise it may meet a worker that is cold.
            await self.healthy()
        armed = self._arm(dice) if kind == "network" else None
        ending = await self.start(f"Refund 5 on order {order}")
        if not armed:
            await asyncio.sleep(dice.random() * statistics.median(self.lengths[-7:]))
        struck = bool(armed) or not ending.done()
        if not armed:
            await self._strike(kind, dice, ending)
        result = await ending
        if armed and armed.fired.is_set():
            await until(armed.done.is_set)
        self.proxy.reset()
        return result, struck and (not armed or armed.fired.is_set())

    def _arm(self, dice):
        if dice.random() < 0.7:
            return self.proxy.arm(dice.choice(ON_THE_WRITE), path=REFUND_PATH)
        path = dice.choice((REFUND_PATH, "/admin/shop/refund/", "/admin/autocomplete/"))
        return self.proxy.arm(dice.choice(ON_A_READ), method="GET", path=path)

    async def _strike(self, kind, dice, ending):
        match kind:
            case "kill the worker":
                self.worker.kill()
                self.worker = self.hire()
            case "kill the browser":
                for browser in browsers_of(self.worker.pid):
                    with suppress(psutil.NoSuchProcess):
                        browser.kill()
            case "kill Temporal":
                os.kill((await until(lambda: running_server(self.rig.settings))).pid, signal.SIGKILL)
            case "freeze the worker":
                frozen = self.worker
                frozen.send_signal(signal.SIGSTOP)
                self.worker = self.hire()
                await asyncio.sleep(dice.uniform(5, 20))
                frozen.send_signal(signal.SIGCONT)
                await asyncio.wait([ending])
                await asyncio.sleep(2)
                frozen.kill()


def verdicts(result, rows):
    yield from ("trials", result.status)
    if len(rows) > 1:
        yield "duplicates"
    if result.status == "succeeded" and not rows:
        yield "false succeeded"
    if result.status == "failed" and rows:
        yield "false failed"


async def run_lane(folder, shop, trials, seed, outcomes):
    with ExitStack() as stack:
        proxy = stack.enter_context(FaultyProxy(shop.port))
        async with rig_at(folder / "home") as rig:
            hosts = Hosts.sharing_a_folder(folder, rig, write_site(folder / "playbooks"), proxy.url)
            lane = Lane(rig, proxy, stack.enter_context(hosts.ending()))
            for _ in range(3):
                await lane.healthy()
            for number in trials:
                kind, order = KINDS[number % len(KINDS)], str(12011 + number)
                dice = random.Random(f"{seed}/{number}")
                result, struck = await lane.trial(kind, dice, order)
                outcomes.append((kind, order, result, struck))
                why = result.error.message.splitlines()[:3] if result.error else ""
                print(
                    number,
                    kind,
                    result.status,
                    refunds(shop, order),
                    f"{result.duration_ms} ms",
                    why,
                    file=sys.stderr,
                )


async def chaos(options, folder):
    outcomes, trials = [], iter(options.only or range(options.trials))
    with Shop(folder, orders=max(500, options.trials + 20)) as shop:
        lanes = (
            run_lane(folder / str(n), shop, trials, options.seed, outcomes) for n in range(options.lanes)
        )
        await asyncio.gather(*lanes)
        table = defaultdict(Counter)
        for kind, order, result, _ in outcomes:  # Counted last, so that a late copy is seen.
            for row in (kind, "all"):
                table[row].update(verdicts(result, refunds(shop, order)))
    print("| fault | " + " | ".join(COLUMNS) + " |\n|---|" + "---:|" * len(COLUMNS))
    for kind in (*KINDS, "all"):
        print(f"| {kind} | " + " | ".join(str(table[kind][column]) for column in COLUMNS) + " |")
    total, struck = table["all"], [result for _, _, result, struck in outcomes if struck]
    alone = sum(result.status != "needs_review" for result in struck)
    print(f"\n{1 - total['needs_review'] / total['trials']:.1%} ended without a person.")
    print(f"The fault came in time in {len(struck)} trials; {alone / len(struck):.1%} of those did.")
    return total["duplicates"] + total["false succeeded"] + total["false failed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--lanes", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", metavar="TRIAL", help="run only these trials")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sys.exit(bool(asyncio.run(chaos(parser.parse_args(), Path(folder)))))


if __name__ == "__main__":
    main()
