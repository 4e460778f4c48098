"""The actions that a hosted Temporal would bill, from the `action` metric of the server itself.

    python -m benchmarks.actions [--cancels 20] [--minutes 60]

A cancel is the demo shop's `cancel_order`, signed in already. Each kind of wait has a server of its own, and
they all wait at the same time. Each has an event stream open. A wait for a person is also followed as by
`deskhand watch`, and fetched every 2 s.
"""

import asyncio
import re
import shlex
import socket
import statistics
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

import httpx

from benchmarks.hosts import main, verdict
from deskhand.core.programs import find_temporal
from deskhand.core.settings import Settings
from deskhand.runs.jobs import TASK_QUEUE
from deskhand.workers.worker import running_worker
from tests.support.api import api_for
from tests.support.pages import Pages
from tests.support.rig import Command, rig_at, until, write_site
from tests.support.shop import Shop

MOST_FOR_A_CANCEL, MOST_FOR_AN_HOUR = 15, 20
APPROVE = "steps: [{open: /}, {approve: 'Go on?'}]"
ASK = "steps: [{open: /}, {ask: 'Which code?', as: code, expires: 1d}]"
LOCKED = "lock: one\n" + APPROVE
ACTION = re.compile(r'^(?:temporal_)?action\{.*action_type="([^"]+)".*namespace="default".*\} (\S+)$', re.M)


def add_options(parser):
    parser.add_argument("--cancels", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=60, help="the length of each wait")


@asynccontextmanager
async def counted_rig(folder):
    """Yields the rig, and a function that gives the actions so far by their kind."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder.mkdir(parents=True, exist_ok=True)
    path, program = folder / "temporal", shlex.quote(str(find_temporal(Settings())))
    path.write_text(f'#!/bin/sh\nexec {program} "$@" --metrics-port={port}\n')
    path.chmod(0o755)
    async with rig_at(folder / "home", temporal_cli=path) as rig, httpx.AsyncClient(trust_env=False) as http:

        async def actions():
            await asyncio.sleep(1.5)  # The server brings its metrics up to date once a second.
            counts = Counter()
            for kind, count in ACTION.findall((await http.get(f"http://127.0.0.1:{port}/metrics")).text):
                counts[kind.removeprefix("command_").removeprefix("grpc_")] += round(float(count))
            return counts

        yield rig, actions


@asynccontextmanager
async def served(folder):
    async with counted_rig(folder) as (rig, actions), running_worker(rig.settings, rig.runs.temporal):
        yield rig, actions


async def cancels(folder, count):
    """Returns the actions of the median cancel, for each way to start one."""
    folder.mkdir(parents=True)
    playbooks, medians = write_site(folder / "playbooks"), {}
    with Shop(folder) as shop:
        orders = (number for (number,) in shop.query("select number from shop_order where status = 'open'"))
        async with served(folder) as (rig, actions), api_for(rig, playbooks, shop.url) as api:
            command = Command.at(rig.settings.home, playbooks, shop.url, TEMPORAL_ADDRESS=rig.address)

            async def by_api(directive):
                return (await api.start(directive, wait=60))["status"]

            async def by_command(directive):
                return (await command.result("run", directive)).status

            await by_api(f"Cancel order {next(orders)}")
            for name, start in {"POST /runs?wait": by_api, "deskhand run": by_command}.items():
                costs = []
                for _ in range(count):
                    before = await actions()
                    assert await start(f"Cancel order {next(orders)}") == "succeeded"
                    costs.append(await actions() - before)
                medians[name] = sorted(costs, key=Counter.total)[count // 2]
                spread = [each.total() for each in costs]
                print(f"A cancel by {name}: {statistics.median(spread):g} ({min(spread)} to {max(spread)})")
                print(f"  {dict(medians[name])}", flush=True)
    return medians


async def poll(api, run_id):
    while (await api.http.get(f"/runs/{run_id}")).json()["status"] == "waiting":
        await asyncio.sleep(2)


async def wait(folder, name, seconds, *, job, site="", behind_another=False):
    """Returns the actions of one run's wait with a stream open. A wait for a person has more watchers."""
    async with served(folder) as (rig, actions), Pages() as pages:
        pages.routes["/"] = "Hello"
        playbooks = write_site(folder / "playbooks", f"url: ${{env.SHOP_URL}}\n{site}", job=job)
        start = partial(rig.start, playbooks, pages.url, playbook="job", queue=TASK_QUEUE)
        if behind_another:
            await rig.waiting(await start())
        before, handle = await actions(), await start()

        async def waits():
            result = await rig.runs.get(handle.id)
            return result.waiting or "lock" in result.summary or "rate" in result.summary

        await until(waits)
        began = await actions()
        async with api_for(rig, playbooks, pages.url) as api:
            watchers = [asyncio.create_task(api.http.get(f"/runs/{handle.id}/stream", timeout=None))]
            if not behind_another:
                watchers.append(asyncio.create_task(rig.runs.follow(handle, lambda _: None)))
                watchers.append(asyncio.create_task(poll(api, handle.id)))
            await asyncio.sleep(seconds)
            assert not any(each.done() for each in watchers)
            now = await actions()
            for each in watchers:
                each.cancel()
    cost = now - began
    print(f"{name}: {cost.total()}, and {(now - before).total()} from its start\n  {dict(cost)}", flush=True)
    return cost


async def trial(options, folder):
    medians = await cancels(folder / "cancels", options.cancels) if options.cancels else {}
    kinds = {
        "An approval": {"job": APPROVE},
        "A question, with the browser kept": {"job": ASK},
        "Behind a lock": {"job": LOCKED, "behind_another": True},
        "Behind a rate": {"job": APPROVE, "site": "rate: 1/day", "behind_another": True},
    }
    waits = [
        wait(folder / str(number), f"{name}, for {options.minutes:g} min", 60 * options.minutes, **kind)
        for number, (name, kind) in enumerate(kinds.items())
        if options.minutes
    ]
    costs = await asyncio.gather(*waits)
    claims = {
        f"a cancel by {name} is at most 15": (cost, MOST_FOR_A_CANCEL) for name, cost in medians.items()
    }
    claims |= {f"{name}: at most 20": (c, MOST_FOR_AN_HOUR) for name, c in zip(kinds, costs, strict=False)}
    return verdict({claim: cost.total() <= most for claim, (cost, most) in claims.items()})


if __name__ == "__main__":
    main(trial, __doc__, add_options)
