"""Deskhand and its peers, in turns, on the same apps. The database checks every result.

python -m benchmarks.speed [SECTION ...] [--rounds 20] [--plot FILE.svg]
"""

import argparse
import asyncio
from pathlib import Path

from benchmarks.speed.agents import agents
from benchmarks.speed.commands import commands, faults
from benchmarks.speed.jobs import JOBS
from benchmarks.speed.playbooks import batch, flows, gate
from benchmarks.speed.plot import plot

SECTIONS = {each.__name__: each for each in (flows, gate, agents, batch, commands, faults)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--apps", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--latency", nargs="+", type=int, default=[0, 50], metavar="MS")
    parser.add_argument("--rows", type=int, default=500, help="of the batch; at most 500")
    parser.add_argument("--batch-flags", default="--parallel 4")
    parser.add_argument("--plot", type=Path, default=Path(".cache/speed.svg"))
    options, races = parser.parse_args(), []
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    options.plot.parent.mkdir(parents=True, exist_ok=True)
    for name in options.sections or SECTIONS:
        async for race in SECTIONS[name](options):
            print(race, flush=True)
            races.append(race)
            options.plot.write_text(plot(races))
    print(f"\nThe plot is in {options.plot}.")


asyncio.run(main())
