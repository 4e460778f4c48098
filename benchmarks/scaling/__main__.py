"""Each verb and feature at a usual size and at ten times that, in turns, with every result checked.

python -m benchmarks.scaling [CASE ...] [--rounds 3]

The exit code is 1 if anything grows faster than its input.
"""

import argparse
import asyncio
import sys

from benchmarks.scaling import authoring, features, proofs, verbs
from benchmarks.scaling.bench import GROWTH, HEAD, bench
from tests.support.pages import Pages
from tests.support.scripted_model import ScriptedModel

CASES = verbs.CASES | features.CASES | proofs.CASES | authoring.CASES


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    options, steep = parser.parse_args(), []
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    if options.rounds < 1:
        parser.error("--rounds takes 1 or more")
    with ScriptedModel() as model:
        async with Pages() as pages, bench(pages, model, options.rounds) as at:
            print(HEAD, flush=True)
            for name in options.cases or CASES:
                async for row in CASES[name](at):
                    print(row, flush=True)
                    steep += [row.case] * (row.ratio > GROWTH)
    print(f"\nGrew faster than its input: {', '.join(steep) or 'nothing'}.")
    return bool(steep)


sys.exit(asyncio.run(main()))
