"""How long the HTTP API takes to read a run and a page of the list, with many runs stored.

    python -m benchmarks.reads [--runs 10000] [--rounds 20] [--s3]

The stored runs are copies of one real cancellation. `--s3` keeps them in a SeaweedFS on loopback.
"""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path

import httpx
import psutil

from deskhand.core.settings import Settings
from deskhand.storage.index import keys_of, row_of
from deskhand.storage.store import Store, run_folder
from tests.support.api import banner
from tests.support.records import FIRST, stored_run
from tests.support.rig import Command, write_site
from tests.support.seaweed import Seaweed
from tests.support.shop import Shop

HOURS = 20
"""All the runs began within one day, which is the worst case for a folder."""
ODDS = {"succeeded": 940, "failed": 50, "stopped": 8, "needs_review": 2}


async def fill(store, folder, like, count):
    """Writes what `Store.save` would. Into a `folder` it does so directly, as 60,000 puts take a minute."""
    chance, made = random.Random(1), set()
    for first in range(0, count, 20):
        records = [
            stored_run(
                f"run-{number}",
                HOURS * number / count,
                *chance.choices([*ODDS], ODDS.values()),
                site=f"site{chance.randrange(5)}",
                playbook=f"job{int(chance.paretovariate(0.7)) % 40}",
                path=chance.choices(["playbook", "healed", "handoff"], [95, 3, 2])[0],
                like=like,
            )
            for number in range(first, min(first + 20, count))
        ]
        if not folder:
            await asyncio.gather(*map(store.save, records))
            continue
        for record in records:
            job, own = record.job, run_folder(record.job.run_id)
            (folder / own).mkdir()
            (folder / own / "record.json").write_text(record.model_dump_json())
            for key in keys_of(row_of(record.result, job.started_at, job.plan.site.name), own):
                if (part := key.rpartition("/")[0]) not in made:
                    made.add(part)
                    (folder / part).mkdir(parents=True, exist_ok=True)
                os.close(os.open(f"{folder}/{key}", os.O_CREAT | os.O_WRONLY, 0o600))


async def measure(http, server, name, urls):
    times, before = [], sum(server.cpu_times()[:2])
    for url in urls:
        began = time.perf_counter()
        response = (await http.get(url)).raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
    cpu = (sum(server.cpu_times()[:2]) - before) * 1000 / len(urls)
    rows = len(response.json().get("runs", [None]))
    print(f"| {name} | {rows} | {statistics.median(times):.1f} | {max(times):.1f} | {cpu:.1f} |", flush=True)


async def trial(folder, shop, options):
    async with AsyncExitStack() as stack:
        if options.s3:
            os.environ.update((await stack.enter_async_context(Seaweed(folder / "s3"))).env)
        where = {"DESKHAND_STORE": os.environ["DESKHAND_STORE"]} if options.s3 else {}
        deskhand = Command.at(folder / "home", write_site(folder / "books"), shop.url, **where)
        process = stack.enter_context(deskhand.serving("--port", 0, "--slots", 1))
        facts, server = banner(process), psutil.Process(process.pid)
        key = {"Authorization": f"Bearer {facts['API key']}"}
        http = await stack.enter_async_context(
            httpx.AsyncClient(base_url=facts["API, console"], headers=key, timeout=300)
        )
        [(order,)] = shop.query("select number from shop_order where status = 'open' limit 1")
        real = (await http.post("/runs?wait=280", json={"directive": f"Cancel order {order}"})).json()
        assert real["status"] == "succeeded", real
        store = Store(Settings(home=deskhand.home, store=where.get("DESKHAND_STORE")))
        began, like = time.perf_counter(), await store.record(real["run_id"])
        await fill(store, None if options.s3 else deskhand.home / "store", like, options.runs)
        print(f"Stored {options.runs:,} runs in {time.perf_counter() - began:.1f} s.\n", flush=True)

        middle = f"{FIRST + timedelta(hours=HOURS / 2):%Y-%m-%dT%H:%M:%SZ}"
        cursor = (await http.get("/runs", params={"until": middle})).json()["next"]
        print("| request | rows | median ms | worst ms | the server's CPU ms |\n|---|---:|---:|---:|---:|")
        await measure(
            http, server, "a run", [f"/runs/run-{n}" for n in random.sample(range(options.runs), 200)]
        )
        for query in (
            *("", f"cursor={cursor}", f"until={middle}", "status=failed", "waiting=true", "site=site1"),
            *("playbook=site1/job30", "path=handoff", "status=failed&playbook=site1/job30"),
        ):
            await measure(http, server, f"`/runs?{query}`", [f"/runs?{query}"] * options.rounds)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--s3", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Shop(folder, orders=20) as shop:
        asyncio.run(trial(Path(folder), shop, options))


if __name__ == "__main__":
    main()
