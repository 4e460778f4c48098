"""The cancel flow, timed in turns on this installation and on another.

    python -m benchmarks.releases OTHER/bin/deskhand [--rounds 40] [--other-playbooks FOLDER]

Each has its own `serve` and home, and both work on one shop. A time counts only if the database shows that
the order was cancelled by exactly one change. The exit code is 1 if this one is over a tenth slower.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.support.forks import INSTALLED
from tests.support.rig import ROOT, Command
from tests.support.shop import Shop

WARM_UP_ROUNDS = 3
MOST_RATIO = 1.1
API_KEY = "key-of-the-releases-benchmark"
_CHANGES = """select status from shop_order o join django_admin_log on object_id = cast(o.id as text)
    where number = ?"""


@contextmanager
def serving(command, home, playbooks, shop):
    """Gives the ways to do a job on this installation. Each takes a directive, and gives the result."""
    env = Command.at(home, playbooks, shop.url, DESKHAND_API_KEY=API_KEY).env
    home.mkdir()
    with ExitStack() as stack:
        log = stack.enter_context((home / "log").open("w"))
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log, "text": True}
        serve = stack.enter_context(subprocess.Popen([command, "serve", "--port=0"], env=env, **streams))
        stack.callback(serve.terminate)
        said = [*iter(lambda: serve.stdout.readline() or "Ready.\n", "Ready.\n")]
        assert serve.poll() is None, (home / "log").read_text()
        url = next(line.split()[-1] for line in said if line.startswith("API, console"))
        headers = {"Authorization": f"Bearer {API_KEY}"}
        http = stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=150, trust_env=False))

        def by_http(directive):
            return http.post("/runs?wait=120", json={"directive": directive}).json()

        def by_command(directive):
            ran = subprocess.run([command, "run", directive, "--json"], env=env, check=False, **streams)
            return json.loads(ran.stdout)

        yield {"by HTTP": by_http, "`deskhand run`": by_command}


def timed(run, shop, order):
    began = time.perf_counter()
    result = run(f"Cancel order {order}")
    took = (time.perf_counter() - began) * 1000
    assert result.get("status") == "succeeded" and result["verified"], result
    assert shop.query(_CHANGES, order) == [("cancelled",)], order
    return took


def compare(options, folder):
    times, rounds = defaultdict(lambda: defaultdict(list)), WARM_UP_ROUNDS + options.rounds
    with Shop(folder, orders=max(500, 16 * rounds)) as shop, ExitStack() as stack:
        orders = iter(shop.query("select number from shop_order where status = 'open' order by id"))
        installations = {
            "this": (INSTALLED, ROOT / "playbooks"),
            "other": (options.other.absolute(), options.other_playbooks.absolute()),
        }
        ways = {
            name: stack.enter_context(serving(command, folder / name, playbooks, shop))
            for name, (command, playbooks) in installations.items()
        }
        for number in range(rounds):
            for way in ways["this"]:
                for name in sorted(ways, reverse=bool(number % 2)):  # Neither always goes first.
                    took = timed(ways[name][way], shop, next(orders)[0])
                    if number >= WARM_UP_ROUNDS:
                        times[way][name].append(took)
    return times


def report(times):
    """Gives the largest ratio of the medians."""
    print("| cancel an order | runs of each | this, median | other, median | ratio | its quartiles |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    for way, took in times.items():
        this, other = statistics.median(took["this"]), statistics.median(took["other"])
        low, _, high = statistics.quantiles(a / b for a, b in zip(took["this"], took["other"], strict=True))
        ratios.append(this / other)
        figures = f"{this:.0f} ms | {other:.0f} ms | {this / other:.3f} | {low:.2f} to {high:.2f}"
        print(f"| {way} | {len(took['this'])} | {figures} |")
    return max(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", type=Path, help="the other installation's `deskhand` command")
    parser.add_argument("--rounds", type=int, default=40, help="at least 2")
    parser.add_argument(
        "--other-playbooks", type=Path, default=ROOT / "playbooks", help="if it cannot read today's examples"
    )
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sys.exit(report(compare(options, Path(folder))) > MOST_RATIO)


if __name__ == "__main__":
    main()
