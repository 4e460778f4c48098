"""A playbook through a warm `serve`, and a batch, beside scripts that also read the result back."""

import asyncio
import csv
import time
from functools import partial

import psutil

from benchmarks.speed.arena import LAUNCHING, OPEN_PAGE, arena
from benchmarks.speed.jobs import JOBS, Cancel
from benchmarks.speed.race import ROUNDS, Race, Target, race
from tests.support.rig import rig_at

BATCH_PARTS, TARGET_ROWS = 5, 200
LOOP = "loop on one open page"


async def jobs(options):
    for kind in (JOBS[name] for name in options.apps):
        for latency in options.latency:
            async with arena(kind, latency=latency) as at:
                page, contestants, targets = await at.signed_in_page(), {}, []
                for proof in at.proofs(options.proofs):
                    launching, open_page, ours = map(proof.label, (LAUNCHING, OPEN_PAGE, "Deskhand"))
                    contestants[launching] = partial(at.launching, proof)
                    contestants[open_page] = partial(at.script, page, proof)
                    if at.has_playbook(proof):
                        contestants[ours] = partial(at.proved, proof)
                    targets += [Target(ours, launching, 2), Target(ours, open_page, 1)]
                if contestants:
                    title, rounds = f"a job on {kind.title}, {latency} ms", options.rounds or kind.rounds
                    result = await race(title, contestants, rounds, at.job, options.warm_up)
                    result.targets = targets
                    yield result


async def gate(options):
    """What the gate and the ledger cost. With no `done_when`, which the gate spares a page load."""
    async with arena(Cancel, serve=False) as at, rig_at(at.folder / "home") as rig:
        playbook = at.unproved()

        async def run(queue, params):
            result = await rig.run(at.site.parent, at.url, playbook=playbook, params=params, queue=queue)
            assert result.status == "succeeded", result.summary

        with rig.worker("gated"), rig.worker("ungated", module="benchmarks.ungated"):
            contestants = {"as it is": partial(run, "gated"), "with both cut out": partial(run, "ungated")}
            yield await race("Deskhand's gate and ledger", contestants, options.rounds or ROUNDS, at.job)


async def batch(options):
    """The loop does a sample of the rows, before and after the batch. The times are those of one row."""
    for kind in (JOBS[name] for name in options.apps if JOBS[name].batch_rows):
        rows, sample = options.rows or kind.batch_rows, options.rounds or kind.rounds
        note = f"the target is for {TARGET_ROWS} rows" if rows < TARGET_ROWS else ""
        for latency in options.latency:
            async with arena(kind, latency=latency) as at:
                page = await at.signed_in_page()
                result = Race(f"a row of a batch of {rows} on {kind.title}, {latency} ms")
                for proof in at.proofs(options.proofs):
                    loop, ours = map(proof.label, (LOOP, "Deskhand"))
                    result.targets.append(Target(ours, loop, 2 if latency else 1, note))
                    if not at.has_playbook(proof):
                        continue
                    for _ in range(options.warm_up):
                        await at.proved(proof, at.job.next())
                        await _loop(at, page, proof, 1)
                    result.times[loop].append(await _loop(at, page, proof, sample))
                    took, result.notes[ours] = await _batch(at, proof, rows, options.batch_flags.split())
                    result.times[ours].append(took)
                    result.times[loop].append(await _loop(at, page, proof, sample))
                if result.times:
                    yield result


async def _loop(at, page, proof, count):
    rows = [at.job.next() for _ in range(count)]
    began = time.perf_counter()
    for row in rows:
        await at.script(page, proof, row)
    took = (time.perf_counter() - began) * 1000
    assert all(map(at.job.is_done, rows)), f"The loop did not do the job on all of {rows}."
    return took / count


async def _batch(at, proof, count, flags):
    """Gives the time of a row, with the command's start, and a note on the memory of `serve`."""
    rows, sheet = [at.job.next() for _ in range(count)], at.folder / f"{proof.playbook}.csv"
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    worker = psutil.Process(at.serve.pid)
    memory, began = [worker.memory_info().rss], time.perf_counter()
    command = at.command.start("batch", proof.playbook, sheet, "--json", *flags)
    try:
        ended = asyncio.create_task(asyncio.to_thread(command.communicate))
        while not (await asyncio.wait([ended], timeout=1))[0]:
            memory.append(worker.memory_info().rss)
    finally:
        command.kill()
    took = (time.perf_counter() - began) * 1000
    assert command.returncode == 0 and all(map(at.job.is_done, rows)), ended.result()[1][-2000:]
    at_parts = (memory[(len(memory) - 1) * part // BATCH_PARTS] for part in range(1, BATCH_PARTS + 1))
    return (
        took / count,
        f"`serve` had {', '.join(f'{size / 2**20:.0f}' for size in at_parts)} MB along the way",
    )
