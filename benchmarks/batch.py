"""A batch of refunds on the demo shop, killed twice and started again.

    python -m benchmarks.batch [--rows 1000] [--seed 1] [--parallel 1]

A row that ends in needs_review is settled as a person would: by the database and `deskhand resolve`.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.rig import Command, write_site
from tests.support.shop import Shop

KILLS = 2
SAMPLES = 20


def count(shop):
    return shop.query("select count(*) from shop_refund")[0][0]


def attempt(deskhand, shop, arguments, memory, kill_at=None, delay=0.0):
    """The command's JSON, or None where it was killed `delay` seconds after that many refunds."""
    with tempfile.TemporaryFile("w+") as stdout:
        command = [sys.executable, "-m", "deskhand", *map(str, arguments)]
        process = psutil.Popen(command, env=deskhand.env, stdin=subprocess.DEVNULL, stdout=stdout)
        try:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    memory.setdefault(count(shop), process.memory_info().rss)
                if kill_at is not None and count(shop) >= kill_at:
                    time.sleep(delay)
                    print(f"Killed at {count(shop)} refunds.", flush=True)
                    return None
                time.sleep(0.1)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
        stdout.seek(0)
        return json.load(stdout)


def measure(folder, shop, rows, seed, parallel):
    chance, deskhand = (
        random.Random(seed),
        Command.at(folder / "home", write_site(folder / "books"), shop.url),
    )
    orders = [number for (number,) in shop.query("select number from shop_order order by id")]
    lines = [f"{orders[n % len(orders)]},{1 + n / 100:.2f}" for n in range(rows)]
    sheet, memory, reviews = folder / "refunds.csv", {}, 0
    arguments = ["batch", "refund_order", sheet, "--json", "--parallel", parallel]
    assert count(shop) == 0

    bad = rows * 9 // 10
    sheet.write_text("\n".join(["order,amount", *lines[: bad - 2], f"{orders[0]},ten", *lines[bad - 1 :]]))
    refusal = deskhand(*arguments)
    refused = refusal.code == 2 and f"row {bad}:" in refusal.stderr and count(shop) == 0
    print(f"A bad value in row {bad} is reported before anything is sent: {refused}", flush=True)

    sheet.write_text("\n".join(["order,amount", *lines]))
    began = time.monotonic()
    for moment in sorted(chance.sample(range(1, bad), KILLS)):
        attempt(deskhand, shop, arguments, memory, moment, chance.random())
    result = attempt(deskhand, shop, arguments, memory)
    for row in (row for row in result["rows"] if row["status"] == "needs_review"):
        landed = shop.query("select 1 from shop_refund where instr(reason, ?)", row["run_id"])
        deskhand("resolve", row["run_id"], "--landed" if landed else "--not-landed")
        reviews += 1
    if result["status"] != "succeeded":
        print(f"Before the last start: {result['counts']}")
        result = attempt(deskhand, shop, arguments, memory)

    distinct = len(shop.query("select distinct order_id, amount from shop_refund"))
    print(f"Rows in the file      {rows}\nRows in the database  {count(shop)}")
    print(f"Duplicates            {count(shop) - distinct}\nReviews               {reviews}")
    print(f"Reported              {result['counts']}\nSeconds               {time.monotonic() - began:.0f}")
    print("Refunds  RSS of the command, MB")
    for done in sorted(memory)[1 :: max(len(memory) // SAMPLES, 1)]:
        print(f"{done:7}  {memory[done] / 1e6:.0f}")
    return refused and count(shop) == distinct == rows and result["counts"] == {"succeeded": rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=1)
    given = parser.parse_args()
    if given.rows < 10:
        parser.error("--rows must be at least 10")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Shop(folder) as shop:
        sys.exit(0 if measure(Path(folder), shop, given.rows, given.seed, given.parallel) else 1)


if __name__ == "__main__":
    main()
