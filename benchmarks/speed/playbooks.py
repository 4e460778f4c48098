"""A playbook through a warm `serve`, and a batch, beside the scripts."""

import asyncio
import time
from functools import partial

import psutil

from benchmarks.speed.arena import LAUNCHING, OPEN_PAGE, arena
from benchmarks.speed.jobs import JOBS, Cancel
from benchmarks.speed.race import Race, race
from tests.support.rig import rig_at

BATCH_PARTS = 5


async def flows(options):
    for kind in (JOBS[name] for name in options.apps):
        for latency in options.latency:
            async with arena(kind, latency=latency) as at:
                unproved = at.unproved()
                contestants = {
                    LAUNCHING: at.launching,
                    OPEN_PAGE: await at.on_an_open_page(),
                    "Deskhand: the same steps": lambda params, at=at, name=unproved: at.run(params, name),
                    "Deskhand: with `done_when`": at.run,
                }
                title = kind.title + f", {latency} ms away" * bool(latency)
                yield await race(title, contestants, options.rounds // kind.weight, at.job)


async def gate(options):
    """What the gate and the ledger cost. With no `done_when`, which the gate spares a page load."""
    async with arena(Cancel, serve=False) as at, rig_at(at.folder / "home") as rig:
        playbook = at.unproved()

        async def run(queue, params):
            result = await rig.run(at.site.parent, at.url, playbook=playbook, params=params, queue=queue)
            assert result.status == "succeeded", result.summary

        with rig.worker("gated"), rig.worker("ungated", module="benchmarks.ungated"):
            contestants = {"as it is": partial(run, "gated"), "with both cut out": partial(run, "ungated")}
            yield await race("Deskhand's gate and ledger", contestants, options.rounds, at.job)


async def batch(options):
    """The scripts do a sample of the rows, before and after the batch."""
    async with arena(Cancel) as at:
        job, result = at.job, Race(f"a row of a batch of {options.rows}")
        scripts = {LAUNCHING: at.launching, OPEN_PAGE: await at.on_an_open_page()}

        async def sample():
            for name, times in (await race("", scripts, options.rounds // 2 + 1, job)).times.items():
                result.times[name] += times

        await at.run(job.next())
        await sample()
        rows, memory = [job.next() for _ in range(options.rows)], []
        (sheet := at.folder / "rows.csv").write_text("\n".join(["order", *(row["order"] for row in rows)]))
        began, worker = time.perf_counter(), psutil.Process(at.serve.pid)
        command = at.command.start("batch", job.playbook, sheet, "--json", *options.batch_flags.split())
        ended = asyncio.create_task(asyncio.to_thread(command.communicate))
        while not (await asyncio.wait([ended], timeout=1))[0]:
            memory.append(worker.memory_info().rss / 2**20)
        took = (time.perf_counter() - began) * 1000
        assert command.returncode == 0 and all(map(job.is_done, rows)), ended.result()[1][-2000:]
        await sample()
        result.times["Deskhand"].append(took / len(rows))
        at_parts = (memory[(len(memory) - 1) * part // BATCH_PARTS] for part in range(1, BATCH_PARTS + 1))
        result.notes["Deskhand"] = f"`serve` had {', '.join(f'{mb:.0f}' for mb in at_parts)} MB along the way"
        yield result
