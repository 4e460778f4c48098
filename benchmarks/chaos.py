"""Jobs under seeded faults, with the site's database as the witness.

    python -m benchmarks.chaos [--trials 300] [--wizards 75] [--loops 75] [--scripts 75]
    python -m benchmarks.chaos [--lanes 5] [--seed 1]
    python -m benchmarks.chaos --only wizard-7 refund-12
    python -m benchmarks.chaos --default-limits

A trial is one run under one fault: a refund, a wizard of three writes, a loop of three refunds, or a refund
that a script sends. Lanes run trials side by side. Each has a Temporal server, a `deskhand api`, a
`deskhand worker` and faulty proxies of its own. A kill or a freeze comes at a random moment of a healthy
run's length. A killed worker is replaced; a frozen one wakes 5 to 20 s later, and may send before the rows
are counted.

Deskhand holds back the page that follows the script's refund. That job's faults come only from its write
on, and its histories tell how many trials held the page.

Each trial prints a line with the totals so far. Ctrl-C or SIGTERM prints the tables of what has ended.
"""

import argparse
import asyncio
import itertools
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks.chaos_trials import script_app, wizard
from benchmarks.chaos_trials.jobs import FAULTS, JOBS, ORDERS_PER_NUMBER, REFUND_EACH, Job, findings
from benchmarks.hosts import Hosts
from deskhand.core.programs import find_temporal
from deskhand.core.settings import Settings
from deskhand.workers.embedded import running_server
from tests.support.api import banner
from tests.support.faulty_proxy import FaultyProxy
from tests.support.processes import browsers_of
from tests.support.rig import CREDENTIALS, ROOT, example, rig_at, until, write_site
from tests.support.shop import Shop

KINDS = ("kill the worker", "kill the browser", "kill Temporal", "freeze the worker", "network")
ON_THE_WRITE = (
    "drop_after_commit",
    "502_after_commit",
    "504_then_commit",
    "slow_answer",
    "drop_before_commit",
    "banner_without_commit",
    "expired_login",
)
ON_A_READ = ("drop_before_commit", "502_after_commit", "expired_login")
COLUMNS = ("trials", "succeeded", "failed", "needs_review", *FAULTS)
LONGEST_RUN_SECONDS = 240
TRIALS_PER_HEALTHY_RUN = 20
TRIALS_PER_HEALTHY_HOLD = 3
"""The time after a write is short, so an outdated measure of it puts most faults after the end."""
API_KEY = "key-of-the-chaos-trials"
HEALTHY_RUNS = 40
"""Healthy runs take their numbers from this many after the last trial's, over and over."""


@dataclass
class Outcome:
    name: str
    kind: str
    job: Job
    result: dict
    struck_at: float | None
    """When the fault came, if that was before the run had ended."""
    held_at: float | None
    """When its history records that a page was held back."""

    @property
    def struck_after_hold(self):
        return bool(self.struck_at and self.held_at and self.held_at < self.struck_at)

    def rows(self):
        return {text: count() for text, count in self.job.writes.items()}

    def counts(self):
        return ["trials", self.result["status"], *findings(self.result, self.rows())]


class Lane:
    def __init__(self, rig, proxies, hosts, http, healthy_job):
        self.rig, self.proxies, self.hosts, self.http, self.healthy_job = (
            rig,
            proxies,
            hosts,
            http,
            healthy_job,
        )
        self.lengths, self.trials = defaultdict(list), Counter()
        self.worker = self.hire()

    def hire(self):
        return self.hosts.add("--slots", 1)

    async def start(self, job):
        """Returns once the run has started, with the task that gives its result."""
        started = await self.http.post("/runs", json=job.request | {"credentials": CREDENTIALS})
        assert started.is_success, started.text
        return asyncio.create_task(self._result(started.headers["Location"]))

    async def _result(self, url):
        """The run as it stands once it has ended, or when it should have long since."""
        deadline = time.monotonic() + LONGEST_RUN_SECONDS
        while True:
            answer, is_late = await self.http.get(url, params={"wait": 30}), time.monotonic() > deadline
            if answer.is_success and (is_late or answer.json()["status"] not in ("queued", "running")):
                return answer.json()
            assert answer.is_success or (answer.status_code == 503 and not is_late), answer.text
            await asyncio.sleep(0.2)

    async def _start_until_exposed(self, job):
        """Starts the run, and returns at the first moment at which a kill or a freeze may come."""
        if not job.holds_a_page:
            return await self.start(job)
        loop, written = asyncio.get_running_loop(), asyncio.Event()
        self.proxies[job.site].arm(path=job.write_path, before=lambda: loop.call_soon_threadsafe(written.set))
        ending = await self.start(job)
        ending.add_done_callback(lambda _: written.set())
        await written.wait()
        return ending

    async def measure(self, name):
        """Learns how long this job is exposed to a kill or a freeze, under the present load."""
        job = self.healthy_job(name)
        ending = await self._start_until_exposed(job)
        exposed = time.monotonic()
        result = await ending
        if result["status"] == "succeeded":
            seconds = time.monotonic() - exposed if job.holds_a_page else result["duration_ms"] / 1000
            self.lengths[name].append(seconds)
        assert self.lengths[name], result["summary"]

    async def trial(self, name, job, kind, dice):
        await self.hosts.ready(self.worker)
        await until(self._is_up)
        if not self.trials[name]:  # The first run signs in, and so takes longer.
            await self.measure(name)
            self.lengths[name].clear()
        if self.trials[name] % (TRIALS_PER_HEALTHY_HOLD if job.holds_a_page else TRIALS_PER_HEALTHY_RUN) == 0:
            await self.measure(name)
        self.trials[name] += 1
        proxy = self.proxies[job.site]
        if kind == "network":
            result, struck_at = await self._run_on_bad_network(proxy, job, dice)
        else:
            ending = await self._start_until_exposed(job)
            typical = min if job.holds_a_page else statistics.median
            await asyncio.sleep(dice.random() * typical(self.lengths[name][-3:]))
            struck_at = None if ending.done() else time.time()
            await self._strike(kind, dice, ending)
            result = await ending
        proxy.reset()
        if not job.holds_a_page:
            return result, struck_at, None
        await until(self._is_up)
        return result, struck_at, await script_app.page_held_at(self.rig.runs, result["run_id"])

    async def _run_on_bad_network(self, proxy, job, dice):
        """Gives the result, and the time at which a request met the fault, if one did."""
        armed, met = [], []

        def arm(fault, **request):
            armed.append(proxy.arm(fault, **request, before=lambda: met.append(time.time())))

        if is_on_write := dice.random() < 0.7:
            fault, request = dice.choice(ON_THE_WRITE), {"path": job.write_path}
        else:
            fault, request = dice.choice(ON_A_READ), {"method": "GET", "path": dice.choice(job.read_paths)}
        for _ in range(dice.randrange(len(job.writes))):  # These pass, so that the fault may meet any write.
            proxy.arm(**request)
        if job.holds_a_page and not is_on_write:
            proxy.arm(path=job.write_path, before=lambda: arm(fault, **request))
        else:
            arm(fault, **request)
        result = await (await self.start(job))
        if met:
            await until(armed[0].done.is_set)
        return result, min(met, default=None)

    async def _is_up(self):
        return (await self.http.get("/healthz", params={"ready": True})).is_success

    async def _strike(self, kind, dice, ending):
        match kind:
            case "kill the worker":
                self.worker.kill()
                self.worker = self.hire()
            case "kill the browser":
                for browser in browsers_of(self.worker.pid):
                    with suppress(psutil.NoSuchProcess):
                        browser.kill()
            case "kill Temporal":
                os.kill((await until(lambda: running_server(self.rig.settings))).pid, signal.SIGKILL)
            case "freeze the worker":
                frozen = self.worker
                frozen.send_signal(signal.SIGSTOP)
                self.worker = self.hire()
                await asyncio.sleep(dice.uniform(5, 20))
                frozen.send_signal(signal.SIGCONT)
                await asyncio.wait([ending])
                await asyncio.sleep(2)
                frozen.kill()


def write_playbooks(folder, wizard_url):
    write_site(folder, refund_each=REFUND_EACH)
    (folder / "wizard").mkdir()
    (folder / "wizard/site.yaml").write_text(example("site").replace("${env.SHOP_URL}", wizard_url))
    (folder / "wizard/apply.yaml").write_text(wizard.PLAYBOOK)
    return folder


def untuned_temporal(folder):
    """Returns a program that runs Temporal without the dynamic config that Deskhand gives its server."""
    program = folder / "temporal"
    program.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        "kept = [a for a in sys.argv if not a.startswith('--dynamic-config') or 'httpAllowedHosts' in a]\n"
        f"os.execv({str(find_temporal(Settings()))!r}, kept)\n"
    )
    program.chmod(0o755)
    return program


async def run_lane(folder, sites, trials, healthy_job, seed, report):
    with ExitStack() as stack:
        proxies = {name: stack.enter_context(FaultyProxy(site.port)) for name, site in sites.items()}
        playbooks = write_playbooks(folder / "playbooks", proxies["wizard"].url)
        script_app.write_playbooks(playbooks, proxies["script"].url)
        async with rig_at(folder / "home") as rig:
            hosts = Hosts.sharing_a_folder(folder, rig, playbooks, proxies["shop"].url)
            stack.enter_context(hosts.ending())
            serving = hosts.caller().serving("--port", 0, command="api", DESKHAND_API_KEY=API_KEY)
            url = banner(await asyncio.to_thread(stack.enter_context, serving))["API, console"]
            headers = {"Authorization": f"Bearer {API_KEY}"}
            async with httpx.AsyncClient(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                lane = Lane(rig, proxies, hosts, http, healthy_job)
                for name, number in trials:
                    kind, job = KINDS[number % len(KINDS)], JOBS[name](sites["shop"], number)
                    dice = random.Random(f"{seed}/{name}/{number}")
                    report(number, Outcome(name, kind, job, *await lane.trial(name, job, kind, dice)))


def chosen_trials(options):
    """The jobs are mixed evenly, so that a run that is cut short has its share of each."""
    if options.only:
        return [(name, int(number)) for name, number in (each.split("-") for each in options.only)]
    counts = {
        "refund": options.trials,
        "wizard": options.wizards,
        "loop": options.loops,
        "script": options.scripts,
    }
    trials = [(name, number) for name, count in counts.items() for number in range(count)]
    return sorted(trials, key=lambda trial: trial[1] / counts[trial[0]])


def print_tables(outcomes):
    """Gives the number of faults. The rows are counted anew, so that a late copy is seen."""
    faults = 0
    for name in JOBS:
        if not (own := [each for each in outcomes if each.name == name]):
            continue
        table = defaultdict(Counter)
        for each in own:
            for row in (each.kind, "all"):
                table[row].update(each.counts())
        print(f"\n| {name} | " + " | ".join(COLUMNS) + " |\n|---|" + "---:|" * len(COLUMNS))
        for kind in (*KINDS, "all"):
            print(f"| {kind} | " + " | ".join(str(table[kind][column]) for column in COLUMNS) + " |")
        print(f"\nWithout a person: {_alone(own)} of all trials,", end=" ")
        print(f"and {_alone([each for each in own if each.struck_at])} of those whose fault came in time.")
        if own[0].job.holds_a_page:
            held = [each for each in own if each.held_at]
            print(f"By their histories, {len(held)}/{len(own)} trials held a page.", end=" ")
            print(f"In {sum(each.struck_after_hold for each in held)} of those the fault came after that.")
        faults += sum(table["all"][fault] for fault in FAULTS)
    return faults


def _alone(outcomes):
    alone = sum(each.result["status"] in ("succeeded", "failed") for each in outcomes)
    return f"{alone}/{len(outcomes)} ({alone / max(len(outcomes), 1):.1%})"


async def chaos(options, folder):
    trials, outcomes, totals, began = chosen_trials(options), [], Counter(), time.monotonic()
    spare = 1 + max(number for _, number in trials)
    spares = itertools.cycle(range(spare, spare + HEALTHY_RUNS))
    wizards = itertools.count(spare)  # A wizard's `done_when` must not hold before its run.

    def healthy_job(name):
        return JOBS[name](shop, next(wizards if name == "wizard" else spares))

    def report(number, outcome):
        outcomes.append(outcome)
        totals.update(counts := outcome.counts())
        result, faults = outcome.result, sum(totals[fault] for fault in FAULTS)
        why = result["error"]["message"].splitlines()[:2] if result["error"] else ""
        print(
            f"[{len(outcomes)}/{len(trials)} in {time.monotonic() - began:.0f} s: {totals['duplicates']} "
            f"duplicates, {faults - totals['duplicates']} false, {totals['needs_review']} reviews]",
            f"{outcome.name}-{number}, {outcome.kind}: {', '.join(counts[1:])}",
            [*outcome.rows().values()],
            *["held a page"] * bool(outcome.held_at),
            why,
            flush=True,
        )

    if options.default_limits:
        os.environ["DESKHAND_TEMPORAL_CLI"] = str(untuned_temporal(folder))
    orders = 20 + ORDERS_PER_NUMBER * (spare + HEALTHY_RUNS)
    with Shop(folder, orders=orders) as shop, wizard.Wizard(shop) as pages, script_app.ScriptApp(shop) as app:
        sites, pending = {"shop": shop, "wizard": pages, "script": app}, iter(trials)
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, asyncio.current_task().cancel)
        try:
            with suppress(asyncio.CancelledError):
                async with asyncio.TaskGroup() as lanes:
                    for n in range(min(options.lanes, len(trials))):
                        lanes.create_task(
                            run_lane(folder / str(n), sites, pending, healthy_job, options.seed, report)
                        )
        finally:
            faults = print_tables(outcomes)
    return faults or len(outcomes) < len(trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=300, help="of a single refund")
    parser.add_argument("--wizards", type=int, default=75, help="trials of the wizard")
    parser.add_argument("--loops", type=int, default=75, help="trials of the loop")
    parser.add_argument("--scripts", type=int, default=75, help="trials of the refund that a script sends")
    parser.add_argument("--lanes", type=int, default=5, help="how many trials run at once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="JOB-N", help="run only these trials, such as loop-7")
    parser.add_argument("--default-limits", action="store_true", help="do not tune the Temporal server")
    # Two trials in five start a worker, which would compile its Python and Playwright's driver each time.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("NODE_COMPILE_CACHE", str(ROOT / ".cache/node-compiled"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sys.exit(bool(asyncio.run(chaos(parser.parse_args(), Path(folder)))))


if __name__ == "__main__":
    main()
