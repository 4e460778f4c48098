"""Refunds on three hosts that share only Temporal and S3, while workers come and go and the store is down.

    python -m benchmarks.fleet [--refunds 500] [--outage 10] [--seed 1]

It needs SeaweedFS's `weed` on PATH. The runs start all at once, with no plan and no secrets, as from another
language. No host has another's home or seal key. As the runs end, evenly spread: workers are killed or
drained by turns, each replaced by a new host; a fourth host is added; and halfway the S3 server is killed,
and started again after the outage. The shop's rows are counted last.
"""

import asyncio
import os
import random
import sys
import time
from collections import Counter

from benchmarks.hosts import Hosts, main, verdict
from deskhand.core.settings import Settings
from deskhand.runs.jobs import RunRequest
from deskhand.storage.store import Store
from deskhand.workflows.client.runs import Runs
from tests.support.refunds import refunds
from tests.support.rig import rig_at, until, write_site
from tests.support.seaweed import Seaweed
from tests.support.shop import Shop

ROUND = ("kill", "drain")


async def misfortunes(options, hosts, s3, results):
    dice, drains = random.Random(options.seed), []
    working = [hosts.add("--slots", options.slots) for _ in range(3)]
    half = [*ROUND] * max(options.refunds // 150, 1)
    events = [*half, "outage", "add", *half]
    for number, event in enumerate(events, 1):
        due = options.refunds * number // (len(events) + 1)
        await until(lambda due=due: len(results) >= due, 3600)
        await asyncio.sleep(dice.random())
        print(f"{len(results)} ended: {event}", file=sys.stderr)
        if event == "outage":
            s3.kill()
            await asyncio.sleep(options.outage)
            await s3.start()
            continue
        if event != "add":
            worker = await hosts.ready(working.pop(0))
            worker.kill() if event == "kill" else drains.append(asyncio.create_task(hosts.drain(worker)))
        working.append(hosts.add("--slots", options.slots))
    return await asyncio.gather(*drains)


async def trial(options, folder):
    if not Seaweed.program:
        sys.exit(
            "`weed` is not on PATH. conda-forge has it: micromamba create -p DIR -c conda-forge seaweedfs"
        )
    folder.mkdir(parents=True, exist_ok=True)
    orders, results = [str(12011 + number) for number in range(options.refunds)], {}
    with Shop(folder, orders=options.refunds + 20) as shop:
        async with Seaweed(folder / "s3") as s3, rig_at(folder / "temporal") as rig:
            os.environ.update(s3.env)
            runs = Runs(rig.runs.temporal, Store(Settings(home=folder / "caller")))

            async def refund(order):
                request = RunRequest(directive=f"Refund 5 on order {order}")
                result = results[order] = await runs.result(await runs.start(f"refund-{order}", request))
                if result.status != "succeeded":
                    print(result.run_id, result.status, refunds(shop, order), result.summary, file=sys.stderr)

            hosts = Hosts(folder, rig, write_site(folder / "playbooks"), shop.url, **s3.env)
            with hosts.ending():
                began = time.monotonic()
                drains, *_ = await asyncio.gather(
                    misfortunes(options, hosts, s3, results), *map(refund, orders)
                )
                seconds = time.monotonic() - began
            stored = {order: await runs.store.record(f"refund-{order}") for order in orders}
        rows = {order: len(refunds(shop, order)) for order in orders}
    statuses = Counter(result.status for result in results.values())
    print(f"{len(orders)} refunds in {seconds:.0f} s on {len(hosts.all)} hosts in all: {dict(statuses)}")
    print(f"{sum(rows.values())} rows")
    claims = {
        "no duplicate": max(rows.values()) <= 1,
        "each missing row is a run that says so": all(
            rows[order] or result.status in ("failed", "needs_review") for order, result in results.items()
        ),
        "no run that failed left a row": not any(
            rows[order] for order, result in results.items() if result.status == "failed"
        ),
        "the store has each run's result": all(
            stored[order] and stored[order].result.status == result.status
            for order, result in results.items()
        ),
        "each drained worker ended by itself, with 0": all(drains),
    }
    return verdict(claims)


def add_options(parser):
    parser.add_argument("--refunds", type=int, default=500)
    parser.add_argument("--slots", type=int, default=1, help="of each worker")
    parser.add_argument("--outage", type=float, default=10, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=1)


if __name__ == "__main__":
    main(trial, __doc__, add_options)
