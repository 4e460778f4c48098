"""Contestants that take turns, in a shuffled order, so that all meet the same machine."""

import asyncio
import random
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field

WARM_UP, ROUNDS = 2, 20


@dataclass(frozen=True)
class Target:
    """The contestant `ours` is to be at least `ratio` times as fast as `theirs`."""

    ours: str
    theirs: str
    ratio: float
    note: str = ""


@dataclass
class Race:
    title: str
    times: dict = field(default_factory=lambda: defaultdict(list))
    """In milliseconds, by contestant. The first is the one that the others are compared with."""
    notes: dict = field(default_factory=dict)
    targets: list = field(default_factory=list)

    def median(self, name):
        return statistics.median(self.times[name])

    def p95(self, name):
        times = self.times[name]
        return statistics.quantiles(times, n=20, method="inclusive")[-1] if times[1:] else times[0]

    def __str__(self):
        base = self.median(next(iter(self.times)))
        rows = (
            f"| {name} | {self.median(name):,.0f} ms | {self.p95(name):,.0f} ms "
            f"| {base / self.median(name):.2f}x | {self.notes.get(name, '')} |"
            for name in self.times
        )
        return "\n".join([f"\n| {self.title} | median | p95 | speed | |", "|---|---:|---:|---:|---|", *rows])


async def race(title, contestants, rounds, job, warm_up=WARM_UP):
    """`job.next()` readies a record, a contestant does the job on it, and `job.is_done` asks the database."""
    result, shuffle = Race(title), random.Random(1).shuffle
    for name in contestants:
        result.times[name] = []
    for round in range(-warm_up, rounds):
        shuffle(turns := list(contestants))
        for name in turns:
            params = job.next()
            await asyncio.sleep(0.2)  # The last contestant's tidying is not this one's time.
            began = time.perf_counter()
            await contestants[name](params)
            took = (time.perf_counter() - began) * 1000
            assert job.is_done(params), f"{name} did not do the job on {params}."
            if round >= 0:
                result.times[name].append(took)
    return result
