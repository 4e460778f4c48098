"""Drives the pure run core against a model of a site, for many seeds.

usage: python -m benchmarks.simulation [RUNS] [--first SEED] [--processes N]
"""

import argparse
import gc
import os
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.runs.simulation.trial import trial

CHUNK = 2_000


def run(seeds):
    gc.set_threshold(50_000, 20, 20)
    endings, broken = Counter(), {}
    for seed in seeds:
        try:
            result = trial(random.Random(seed))
        except AssertionError as error:
            broken[seed] = str(error)
        else:
            endings[result.status + ", verified" * result.verified] += 1
    return endings, broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.runs)
    endings, broken, began = Counter(), {}, time.monotonic()
    with ProcessPoolExecutor(options.processes) as pool:
        for more, faults in pool.map(run, [seeds[at : at + CHUNK] for at in range(0, len(seeds), CHUNK)]):
            endings, broken = endings + more, broken | faults
            for seed, why in faults.items():
                print(f"seed {seed}: {why}")
            print(f"{endings.total() + len(broken):,} runs, {len(broken)} broken promises", flush=True)
    print(*(f"{count:,} {ending}" for ending, count in endings.most_common()), sep="; ")
    print(f"{time.monotonic() - began:.0f} s")
    raise SystemExit(bool(broken))


if __name__ == "__main__":
    main()
