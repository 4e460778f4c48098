"""The cancel flow through a warm worker, beside two plain Playwright scripts.

    python -m benchmarks.cancel [--rounds 30] [--url URL --database FILE]

Each round runs every contestant once, in a shuffled order, on a fresh order, and checks the database.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.programs import find_browser
from deskhand.settings import Settings
from tests.support.rig import CREDENTIALS, ROOT, Command, rig_at, write_site
from tests.support.shop import Shop

WARM_UP = 2
LAUNCHING, OPEN_PAGE = "script: launch, sign in, do the job", "script: on an open, signed-in page"
DESKHAND, NO_PROOF, NO_GATE = (
    "Deskhand, warm",
    "Deskhand, no done_when",
    "Deskhand, gate and ledger taken out",
)


async def sign_in(page, url):
    await page.goto(f"{url}/admin/login/")
    await page.get_by_label("Username").fill(CREDENTIALS["username"])
    await page.get_by_label("Password").fill(CREDENTIALS["password"])
    await page.get_by_role("button", name="Log in").click()
    await page.get_by_text("Log out").wait_for()


async def cancel(page, url, order):
    await page.goto(f"{url}/admin/shop/order/?q={order}")
    await page.get_by_role("link", name=order, exact=True).click()
    await page.get_by_label("Status").select_option(label="Cancelled")
    await page.get_by_label("Note").fill("Customer request")
    await page.get_by_role("button", name="Save", exact=True).click()
    await page.get_by_text("was changed successfully").wait_for()


async def measure(url, query, rounds, folder):
    playbooks, executable = write_site(folder / "playbooks"), find_browser(Settings())
    example = (ROOT / "playbooks/shop/cancel_order.yaml").read_text()
    unproved = write_site(folder / "unproved", cancel_order=example.partition("done_when:")[0])
    times, spent = defaultdict(list), defaultdict(list)
    with Command.at(folder / "home", playbooks, url).serving():
        async with rig_at(folder / "home") as rig, async_playwright() as playwright:
            page = await (await playwright.chromium.launch(executable_path=executable)).new_page()
            await sign_in(page, url)

            async def launching(order):
                browser = await playwright.chromium.launch(executable_path=executable)
                fresh = await browser.new_page()
                await sign_in(fresh, url)
                await cancel(fresh, url, order)
                await browser.close()

            async def deskhand(order, playbooks=playbooks, queue=None):
                result = await rig.run(playbooks, url, f"Cancel order {order}", queue=queue)
                assert result.status == "succeeded" and result.verified, result.summary
                return result

            contestants = {
                LAUNCHING: launching,
                OPEN_PAGE: lambda order: cancel(page, url, order),
                DESKHAND: deskhand,
                NO_PROOF: lambda order: deskhand(order, unproved),
                NO_GATE: lambda order: deskhand(order, queue="ungated"),
            }
            orders = iter(query("select number from shop_order where status = 'open' order by id"))
            shuffle = random.Random(1).shuffle
            with rig.worker("ungated", module="benchmarks.ungated"):
                for round in range(-WARM_UP, rounds):
                    shuffle(turns := list(contestants))
                    for name in turns:
                        (order,) = next(orders)
                        await asyncio.sleep(0.2)  # The last contestant's tidying is not this one's time.
                        began = time.perf_counter()
                        result = await contestants[name](order)
                        took = (time.perf_counter() - began) * 1000
                        assert query("select status from shop_order where number = ?", order) == [
                            ("cancelled",)
                        ]
                        if round >= 0:
                            times[name].append(took)
                            for part, ms in parts(result, took) if name == DESKHAND else ():
                                spent[part].append(ms)
    return times, spent


def parts(result, took):
    seen = set()
    for action in result.actions:
        when = (
            ""
            if not action.step.startswith("done_when")
            else " (after)"
            if action.step in seen
            else " (before)"
        )
        seen.add(action.step)
        yield f"{action.step}. {action.action.split()[0]}{when}", action.duration_ms
    yield (
        "the rest: lookup, Temporal, lease, drain, record",
        took - sum(a.duration_ms for a in result.actions),
    )


def report(times, spent):
    median = {name: statistics.median(each) for name, each in times.items()}
    print(f"{'':40}{'median':>8}{'p95':>8}   speed against the script that launches")
    for name in (LAUNCHING, OPEN_PAGE, DESKHAND, NO_PROOF, NO_GATE):
        p95 = statistics.quantiles(times[name], n=20, method="inclusive")[-1]
        print(f"{name:40}{median[name]:5.0f} ms{p95:5.0f} ms   {median[LAUNCHING] / median[name]:.2f}x")
    print(f"\nThe gate and the ledger add {median[DESKHAND] / median[NO_GATE] - 1:.0%}.")
    print("\nWhere Deskhand's time goes (medians):")
    for part, each in spent.items():
        print(f"  {part:52}{statistics.median(each):5.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--url", help="a shop that is running already")
    parser.add_argument("--database", help="its SQLite file")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        shop = None if options.url else stack.enter_context(Shop(folder))

        def query(sql, *values):
            with closing(sqlite3.connect(shop.database if shop else options.database)) as database:
                return database.execute(sql, values).fetchall()

        report(*asyncio.run(measure(shop.url if shop else options.url, query, options.rounds, folder)))


if __name__ == "__main__":
    main()
