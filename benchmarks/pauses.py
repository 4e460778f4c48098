"""Wizards of three writes, each with a pause of 5 to 30 s in its worker or in the worker's link to Temporal.

    python -m benchmarks.pauses [--wizards 100] [--lanes 8] [--longest 30] [--seed 1]

In every other wizard a form's answer is the next page, and in the rest it redirects there. Each lane has a
task queue and a worker of its own, and every other lane a second worker that could take over. The pause comes
at a seeded moment of a healthy run's length. A wizard that has ended by then is not counted.
"""

import asyncio
import itertools
import random
import signal
import statistics
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace

from benchmarks.chaos import write_playbooks
from benchmarks.chaos_trials import jobs, wizard
from benchmarks.hosts import main, verdict
from tests.support.link import Link
from tests.support.rig import rig_at, until
from tests.support.shop import Shop


def add_options(parser):
    parser.add_argument("--wizards", type=int, default=100)
    parser.add_argument("--lanes", type=int, default=8)
    parser.add_argument("--longest", type=float, default=30, help="the longest pause, in seconds")
    parser.add_argument("--seed", type=int, default=1)


class Lane:
    def __init__(self, rig, queue, shop, site, playbooks, numbers):
        self.rig, self.queue, self.shop, self.site, self.playbooks = rig, queue, shop, site, playbooks
        self.numbers, self.workers, self.lengths = numbers, {}, []

    async def hire(self, stack):
        link = await stack.enter_async_context(Link(self.rig.address))
        worker = stack.enter_context(replace(self.rig, address=link.address).worker(self.queue))
        await asyncio.to_thread(worker.stdout.readline)
        self.workers[worker.pid] = worker, link

    async def start(self, redirects):
        """Returns the job, the task that gives its result, and the pid of the worker that has its browser."""
        job = jobs.wizard(self.shop, number := next(self.numbers))
        if not redirects:
            self.site.unredirected.add(f"w{number}")
        handle = await self.rig.start(self.playbooks, self.site.url, queue=self.queue, **job.request)
        ending = asyncio.create_task(self.rig.runs.result(handle))

        async def holder():
            pending = (await handle.describe()).raw_description.pending_activities
            taken = (each.last_worker_identity for each in pending if each.activity_type.name == "lease")
            return ending.done() or next((int(name.partition("@")[0]) for name in taken if name), None)

        return job, ending, await until(holder)

    async def measure(self):
        _, ending, _ = await self.start(redirects=True)
        began, result = time.monotonic(), await ending
        assert result.status == "succeeded", result.summary
        self.lengths.append(time.monotonic() - began)

    async def trial(self, dice, kind, redirects, seconds):
        while True:
            job, ending, pid = await self.start(redirects)
            began = time.monotonic()
            await asyncio.wait([ending], timeout=dice.random() * statistics.median(self.lengths[-3:]))
            if not ending.done():
                break
            self.lengths.append(time.monotonic() - began)
        worker, link = self.workers[pid]
        worker.send_signal(signal.SIGSTOP) if kind == "worker" else link.open.clear()
        await asyncio.sleep(seconds)
        worker.send_signal(signal.SIGCONT)
        link.open.set()
        return job, await ending


async def trial(options, folder):
    folder.mkdir(parents=True, exist_ok=True)
    outcomes, numbers, pending, began = [], itertools.count(), iter(range(options.wizards)), time.monotonic()

    async def work(lane, workers):
        async with AsyncExitStack() as stack:
            for _ in range(workers):
                await lane.hire(stack)
            for _ in range(3):
                await lane.measure()
            for number in pending:
                dice = random.Random(f"{options.seed}/{number}")
                kind, seconds = ("worker", "link")[number // 2 % 2], dice.uniform(5, options.longest)
                job, result = await lane.trial(dice, kind, number % 2, seconds)
                outcomes.append((kind, job, result))
                why = result.error.message.splitlines()[:3] if result.error else ""
                print(
                    f"{number}: {kind} for {seconds:.0f} s: {result.status}", result.run_id, why, flush=True
                )
            await asyncio.sleep(2)  # A worker that has just woken may yet send.

    with Shop(folder) as shop, wizard.Wizard(shop) as site:
        playbooks = write_playbooks(folder / "playbooks", site.url)
        async with rig_at(folder / "home") as rig, asyncio.TaskGroup() as lanes:
            for n in range(min(options.lanes, options.wizards)):
                lanes.create_task(work(Lane(rig, f"lane-{n}", shop, site, playbooks, numbers), 1 + n % 2))
        faults = [
            fault
            for _, job, result in outcomes
            for fault in jobs.findings(
                result.model_dump(mode="json"), {text: count() for text, count in job.writes.items()}
            )
        ]
    print(dict(Counter(f"{kind}: {result.status}" for kind, _, result in outcomes)))
    succeeded = sum(result.status == "succeeded" for *_, result in outcomes)
    print(f"{succeeded} of {len(outcomes)} succeeded, in {time.monotonic() - began:.0f} s. Faults: {faults}")
    return verdict(
        {
            "at least 98 in 100 succeeded with no person": succeeded >= 0.98 * options.wizards,
            "no write was sent twice, and no status was false": not faults,
        }
    )


if __name__ == "__main__":
    main(trial, __doc__, add_options)
