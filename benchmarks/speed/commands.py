"""The command line, warm and cold, and how soon a run goes on after a fault."""

import asyncio
import time

import psutil

from benchmarks.speed.arena import arena
from benchmarks.speed.jobs import Cancel
from benchmarks.speed.race import ROUNDS, Race, race
from tests.support.rig import rig_at

KILLED = "a killed worker, until the next step elsewhere"


class NoJob:
    def next(self):
        return {}

    def is_done(self, params):
        return True


def command(at, *arguments):
    async def run(params):
        printed = await asyncio.to_thread(at.command, *(each.format(**params) for each in arguments))
        assert printed.code == 0, printed.stderr

    return run


async def commands(options):
    cancel = "run", "Cancel order {order}", "--json"
    async with arena(Cancel) as at:
        contestants = {"by HTTP": at.run, "`deskhand run`": command(at, *cancel)}
        yield await race("with a `serve` up", contestants, options.rounds or ROUNDS, at.job)
    async with arena(Cancel, serve=False) as at:
        quick = {f"`deskhand {word}`": command(at, word) for word in ("--help", "check")}
        result = await race("with nothing up", quick, options.rounds or ROUNDS, NoJob())
        result.times |= (await race("", {"`deskhand run`": command(at, *cancel)}, 5, at.job)).times
        yield result


async def faults(options):
    result = Race("after a fault")
    async with arena(Cancel) as at:
        for number in range(5):
            name = at.variant(f"drifted{number}", lambda text: text.replace("click: Save", "click: Store"))
            began = time.perf_counter()
            failed = await at.client.run(playbook=name, params=at.job.next())
            assert failed.error.code == "target_not_found", failed.summary
            before = sum(each.duration_ms for each in failed.actions if not each.outcome.startswith("failed"))
            took = (time.perf_counter() - began) * 1000 - before
            result.times["a broken target, until it is given up"].append(took)
        async with rig_at(at.folder / "home") as rig:
            for number in range(3):
                took, memory = await _kill_a_worker(at, rig, f"kill-{number}")
                result.times[KILLED].append(took)
        result.notes[KILLED] = f"the other worker then had {memory:.0f} MB"
    yield result


async def _kill_a_worker(at, rig, queue):
    """Kills the one of two workers that has the run's browser, as its first step begins."""
    with rig.worker(queue) as one, rig.worker(queue) as other:
        workers = {each.stdout.readline().strip(): each for each in (one, other)}
        params, killed_at = at.job.next(), None
        handle = await rig.start(at.site.parent, at.url, playbook=at.job.playbook, params=params, queue=queue)
        async for event in handle.fetch_history_events(wait_new_event=True):
            if worker := workers.pop(event.activity_task_scheduled_event_attributes.task_queue.name, None):
                if killed_at:
                    break
                worker.kill()
                killed_at = time.perf_counter()
        took = (time.perf_counter() - killed_at) * 1000
        assert (await rig.runs.result(handle)).status == "succeeded" and at.job.is_done(params)
        return took, psutil.Process(worker.pid).memory_info().rss / 2**20
