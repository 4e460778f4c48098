"""Deskhand and its peers, in turns, on the same apps. The database checks every result.

python -m benchmarks.speed targets                  the table of targets, and its plot
python -m benchmarks.speed targets --rows 200       the same, with Superset's batches at full size
python -m benchmarks.speed jobs --apps superset --latency 0 --rounds 9

`targets` stands for jobs, batch, paging and agents. The first use installs Superset and browser-use
with uv, and Redmine with apt, which needs root.
"""

import argparse
import asyncio
import signal
from contextlib import aclosing
from pathlib import Path

from benchmarks.speed.agents import agents
from benchmarks.speed.commands import commands, faults
from benchmarks.speed.jobs import JOBS
from benchmarks.speed.paging import paging
from benchmarks.speed.playbooks import batch, gate, jobs
from benchmarks.speed.plot import plot
from benchmarks.speed.targets import table

TARGETS = jobs, batch, paging, agents
ALL = *TARGETS, gate, commands, faults
SECTIONS = {"targets": TARGETS} | {each.__name__: (each,) for each in ALL}
PROOFS = ["page", "json"]


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    add("--rounds", type=positive, help="by default 5 for a target, 3 for a slow one, and otherwise 20")
    add("--warm-up", type=int, default=1, metavar="N", help="rounds of a target that are not timed (1)")
    add("--apps", nargs="+", choices=JOBS, default=list(JOBS), help="of the jobs and the batches")
    add("--proofs", nargs="+", choices=PROOFS, default=PROOFS, help="how the result is read back")
    add("--latency", nargs="+", type=int, default=[0, 50], metavar="MS", help="of a round trip (0 50)")
    add("--rows", type=positive, help="of a batch, at most 500; by default 200, and 20 on Superset")
    add("--batch-flags", default="--parallel 4", help="for `deskhand batch` (--parallel 4)")
    add("--pages", type=positive, default=50, help="of the list that `read_table` reads (50)")
    add("--plot", type=Path, default=Path(".cache/speed.svg"), metavar="FILE.svg")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    if (options.rows or 0) > 500:
        parser.error("a batch has at most 500 rows")
    return options


async def main(options):
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # The apps are then ended too.
    options.plot.parent.mkdir(parents=True, exist_ok=True)
    races = []
    try:
        for section in dict.fromkeys(
            each for name in options.sections or SECTIONS for each in SECTIONS[name]
        ):
            async with aclosing(section(options)) as results:
                async for race in results:
                    print(race, flush=True)
                    races.append(race)
                    options.plot.write_text(plot(races))
    finally:
        if races:
            print(f"\n{table(races)}\n\nThe plot is in {options.plot}.", flush=True)


asyncio.run(main(parse()))
