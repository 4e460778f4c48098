"""Many posts with one key, and many listeners that are cut at random while `serve` is killed and restarted.

    python -m benchmarks.streams [--listeners 100] [--posts 50] [--passes 200] [--seed 1]

The run reads in a loop that is long enough to continue as new, and then waits for approval of one refund.
"""

import argparse
import asyncio
import json
import random
import tempfile
import textwrap
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
from temporalio.client import Client

from deskhand.core.settings import Settings
from deskhand.workers.embedded import running_server
from tests.support.api import banner
from tests.support.refunds import refund_playbook, refunds
from tests.support.rig import Command, until, write_site
from tests.support.shop import Shop

RUN, ORDER = "trial", "12001"
LOOP = """\
- for_each: ${passes}
  item: pass
  steps:
    - open: /admin/?pass=${pass}
    - expect: Orders
"""


async def listen(http, heard, cuts, chance):
    """It drops its connection after a random number of bytes or seconds, often in the middle of an event."""
    while not heard or heard[-1]["type"] != "result":
        pending, left = b"", chance.randint(1, chance.choice([20_000, 200_000]))
        headers = {"Last-Event-ID": str(heard[-1]["id"])} if heard else {}
        try:
            async with (
                asyncio.timeout(chance.uniform(0.1, 30)),
                http.stream("GET", f"/runs/{RUN}/stream", headers=headers) as response,
            ):
                response.raise_for_status()
                async for chunk in response.aiter_bytes():
                    *frames, pending = (pending + chunk[:left]).split(b"\n\n")
                    heard += [json.loads(f.partition(b"data: ")[2]) for f in frames if f.startswith(b"id:")]
                    if (left := left - len(chunk)) <= 0:
                        break
            cuts["by the listener"] += 1
        except TimeoutError:
            cuts["by the listener"] += 1
        except httpx.HTTPError:
            cuts["server away"] += 1
            await asyncio.sleep(chance.uniform(1, 3))


async def trial(folder, shop, options):
    playbook = refund_playbook(approve="true").replace("params:\n", "params:\n  passes: list\n")
    playbook = playbook.replace("\nsteps:\n", f"\nsteps:\n{textwrap.indent(LOOP, '  ')}")
    playbook = playbook[playbook.index("params:") :]
    deskhand = Command.at(folder / "home", write_site(folder / "books", long=playbook), shop.url)
    with ExitStack() as stack:

        def start(port):
            process = stack.enter_context(deskhand.serving("--port", port, "--slots", 1))
            return process, banner(process)

        process, facts = start(0)
        url, key = facts["API, console"], {"Authorization": f"Bearer {facts['API key']}"}
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        async with httpx.AsyncClient(base_url=url, headers=key, timeout=120, limits=limits) as http:
            params = {"order": ORDER, "amount": 5, "passes": list(range(options.passes))}
            job = {"json": {"playbook": "long", "params": params}, "headers": {"Idempotency-Key": RUN}}
            posts = await asyncio.gather(*(http.post("/runs", **job) for _ in range(options.posts)))
            print(
                "Posts:", Counter((each.status_code, each.json().get("run_id")) for each in posts), flush=True
            )
            heard, cuts = [[] for _ in range(options.listeners)], Counter()
            listeners = asyncio.gather(
                *(
                    listen(http, each, cuts, random.Random(f"{options.seed}/{n}"))
                    for n, each in enumerate(heard)
                )
            )

            async def restart(when, condition):
                nonlocal process
                await until(lambda: listeners.done() or any(e and condition(e[-1]) for e in heard), 1800)
                process.kill()
                process.wait()
                print(f"Killed {when}, at event {max(map(len, heard))}.", flush=True)
                process, _ = await asyncio.to_thread(start, url.rpartition(":")[2])

            await restart("in the loop", lambda event: event["id"] > options.passes // 2)
            await restart("while the run waits", lambda event: event["type"] == "wait")
            approved = await http.post(f"/runs/{RUN}/approve")
            assert approved.is_success, (await http.get(f"/runs/{RUN}")).json()["summary"]
            await listeners
            await restart("after the end", lambda event: event["type"] == "result")
            whole = []
            await listen(http, whole, Counter(), random.Random(0))
            runs = (await http.get("/runs")).json()["runs"]
            temporal = await Client.connect(running_server(Settings(home=deskhand.home)).address)
            executions = (await temporal.count_workflows("WorkflowType = 'Run'")).count
    assert [event["id"] for event in whole] == list(range(1, len(whole) + 1))
    exact = sum(each == whole for each in heard)
    print(
        f"{len(runs)} run in {executions} executions: {whole[-1]['outcome']}, refunds {refunds(shop, ORDER)}."
    )
    print(
        f"{exact} of {len(heard)} listeners have exactly the {len(whole)} events. Reconnections: {dict(cuts)}"
    )
    return exact == len(heard) and len(runs) == 1 and refunds(shop, ORDER) == [5]


def main():
    parser = argparse.ArgumentParser()
    for name, default in {"listeners": 100, "posts": 50, "passes": 200, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Shop(folder, orders=20) as shop:
        raise SystemExit(not asyncio.run(trial(Path(folder), shop, options)))


if __name__ == "__main__":
    main()
