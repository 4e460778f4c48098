"""`read_table` over a paged list in the Django admin, at one size and at ten times that.

python -m benchmarks.tables [--rows 500 5000] [--rounds 3]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.rig import rig_at, write_site
from tests.support.shop import Shop

PLAYBOOK = (
    "steps: [{open: /admin/shop/order/}, {read_table: [Number, Customer, Total], next: Next, as: rows}]"
)


async def measure(sizes, rounds, folder):
    playbooks, times = write_site(folder / "playbooks", read_all=PLAYBOOK), {size: [] for size in sizes}
    with ExitStack() as stack:
        shops = {size: stack.enter_context(Shop(tempfile.mkdtemp(dir=folder), orders=size)) for size in sizes}
        async with rig_at(folder / "home") as rig:
            stack.enter_context(rig.worker(rig.queue))
            for _ in range(rounds + 1):
                for size, shop in shops.items():
                    began = time.perf_counter()
                    result = await rig.run(playbooks, shop.url, playbook="read_all")
                    times[size].append(time.perf_counter() - began)
                    assert result.status == "succeeded", result.summary
                    read = sorted((row["Number"],) for row in result.data["rows"])
                    assert read == sorted(shop.query("select number from shop_order"))
    medians = {size: statistics.median(each[1:]) for size, each in times.items()}  # The first signs in.
    for size, median in medians.items():
        print(f"{size:7,} rows, each exactly once: {median:6.2f} s, {median / medians[sizes[0]]:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(measure(options.rows, options.rounds, Path(folder)))
