"""A batch of refunds and a schedule on the demo shop, through an outage of the site.

    python -m benchmarks.outage [--rows 200] [--seconds 180] [--parallel 3] [--answer 503]

The site goes down when a quarter of the rows are done. The schedule refunds once every 30 s.
"""

import asyncio
import json
import time
from collections import Counter
from contextlib import ExitStack
from urllib.parse import unquote_plus

from benchmarks.hosts import Hosts, main, verdict
from tests.support.faulty_proxy import FaultyProxy
from tests.support.refunds import REFUND_PATH
from tests.support.rig import rig_at, until, write_site
from tests.support.shop import Shop

SCHEDULED = "Refund 1 on order 12001 because it is time"
EVERY_SECONDS = 30
WINDOW_SECONDS = 10


def add_options(parser):
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=180, help="the length of the outage")
    parser.add_argument("--parallel", type=int, default=3)
    parser.add_argument("--answer", choices=("429", "502", "503", "504", "drop"), default="503")


async def trial(options, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        shop = stack.enter_context(Shop(folder))
        proxy = stack.enter_context(FaultyProxy(shop.port))
        async with rig_at(folder / "home") as rig:
            hosts = Hosts.sharing_a_folder(folder, rig, write_site(folder / "playbooks"), proxy.url)
            with hosts.ending():
                await hosts.ready(hosts.add("--slots", options.parallel))
                return await through_the_outage(options, folder, rig, shop, proxy, hosts.caller())


async def through_the_outage(options, folder, rig, shop, proxy, deskhand):
    orders = [number for (number,) in shop.query("select number from shop_order order by id")]
    sheet = folder / "refunds.csv"
    lines = [f"{orders[n % len(orders)]},{2 + n / 100:.2f}" for n in range(options.rows)]
    sheet.write_text("\n".join(["order,amount", *lines]))
    added = await asyncio.to_thread(
        deskhand, "schedule", "add", "timed", SCHEDULED, "--cron", f"@every {EVERY_SECONDS}s"
    )
    assert added.code == 0, added
    began = time.monotonic()
    process = deskhand.start("batch", "refund_order", sheet, "--json", "--parallel", options.parallel)
    batch = asyncio.create_task(asyncio.to_thread(process.communicate))
    try:
        await until(lambda: shop.query("select count(*) from shop_refund")[0][0] >= options.rows // 4, 600)
        proxy.down = int(options.answer) if options.answer.isdigit() else options.answer
        print(f"The site is down for {options.seconds:g} s.", flush=True)
        await asyncio.sleep(options.seconds)
        proxy.down, back = None, time.monotonic()
        rows = json.loads((await batch)[0])["rows"]
    finally:
        process.kill()
    await rig.runs.temporal.get_schedule_handle("timed").pause()
    listed = rig.runs.temporal.list_workflows('TemporalScheduledById = "timed"')
    fired = {each.id async for each in listed}
    timed = [await rig.runs.result(rig.runs.handle(run_id)) for run_id in fired]
    statuses = {row["run_id"]: row["status"] for row in rows} | {each.run_id: each.status for each in timed}

    refused = [each for each in proxy.log if each.fault == "down"]
    lost = [unquote_plus(e.body.decode()) for e in refused if (e.method, e.path) == ("POST", REFUND_PATH)]
    reasons = [reason for (reason,) in shop.query("select reason from shop_refund")]
    landed = {run_id: sum(f"({run_id})" in reason for reason in reasons) for run_id in statuses}
    on_the_wire = {run_id for run_id in statuses if any(f"({run_id})" in body for body in lost)}
    others = statuses.keys() - on_the_wire
    # Requests that were under way when the site went down are left out.
    windows = Counter(int((each.at - refused[0].at - 2) // WINDOW_SECONDS) for each in refused)
    busiest = max((count for window, count in windows.items() if window >= 0), default=0) / WINDOW_SECONDS
    resumed = next(each.at for each in proxy.log if each.at > back and not each.fault) - back
    print(f"Rows            {dict(Counter(row['status'] for row in rows))}")
    print(f"Scheduled runs  {dict(Counter(each.status for each in timed))}")
    print(f"Writes that the site received while it was down  {len(on_the_wire)}")
    print(f"Requests while it was down  {len(refused)}, or {len(refused) / options.seconds:.2f} a second")
    print(f"  in the busiest {WINDOW_SECONDS} s  {busiest:.1f} a second")
    print(f"Work went on {resumed:.0f} s after the outage. All took {time.monotonic() - began:.0f} s.")
    waited = [each for each in timed if each.duration_ms > 1000 * (options.seconds - EVERY_SECONDS)]
    is_unique = len(reasons) == len(set(reasons))
    once = all((statuses[run_id], landed[run_id]) == ("succeeded", 1) for run_id in others)
    return verdict(
        {
            "every row was run, and no refund made twice": len(rows) == options.rows and is_unique,
            "each row and scheduled run succeeded once, but for writes lost on the wire": once,
            "those went to a person": all(statuses[run_id] == "needs_review" for run_id in on_the_wire),
            "a scheduled run waited the outage out": bool(waited),
            "at most one request a second while it was down": len(refused) <= options.seconds
            and busiest <= 1,
        }
    )


if __name__ == "__main__":
    main(trial, __doc__, add_options)
