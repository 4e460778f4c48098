"""Playbooks that were written on an app's old version, run on its newest with no model.

python -m benchmarks.versions APPS [APP[/JOB]...]

APPS is a folder with a script `NAME/serve PORT VERSION` for each app of versions.yaml. It serves the stock
app on loopback, over a fresh database at $TARGET_DB.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from deskhand.workers.worker import running_worker
from tests.support.rig import rig_at, until

SUITE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())


@asynccontextmanager
async def serving(script, port, version, folder):
    def answers():
        assert process.poll() is None, f"{script} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    env = os.environ | {"TARGET_DB": str(folder / f"{version}.db")}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([script, str(port), version], env=env, start_new_session=True, **quiet) as process:
        try:
            await until(answers, 600)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def write_playbooks(folder, app, url):
    door = app["sign_in"]
    secrets = [{"fill": name, "with": f"${{secret.{name.lower()}}}"} for name in ("Username", "Password")]
    login = {
        "steps": [{"open": door["path"]}, *secrets, {"click": door["button"]}],
        "signed_in_when": door["then"],
    }
    site = {"url": url, "login": login} | ({"requests": app["requests"]} if "requests" in app else {})
    folder.mkdir(parents=True)
    for name, content in {
        "site": site,
        **{job: {"steps": steps} for job, steps in app["jobs"].items()},
    }.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True))


async def measure(rig, script, name, jobs, scratch):
    """Prints a row for each broken target, and gives the counts."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, books, counts, passes = f"http://127.0.0.1:{port}", scratch / "playbooks", Counter(), []
    write_playbooks(books / name, SUITE[name], url)
    for version in SUITE[name]["versions"]:
        async with serving(script, port, version, scratch):
            passes.append({job: await rig.run(books, url, playbook=f"{name}/{job}") for job in jobs})
    for job, old, new in zip(jobs, *(each.values() for each in passes), strict=True):
        if (old.status, old.path) != ("succeeded", "playbook"):
            print(f"| {name}/{job} | | does not run on the old version: {old.summary} |")
            continue
        steps = {a.step: a for a in new.actions if not a.step.startswith("login")}
        broken = {a.step: a.action for a in new.actions if "No visible" in a.outcome and a.step in steps}
        healed = {each.step: each.now for each in new.repairs}
        for step, action in broken.items():
            print(f"| {name}/{job} | {action} | {healed.get(step, 'refused')} |", flush=True)
        if new.status != "succeeded" and broken.keys() <= healed.keys():
            print(f"| {name}/{job} | | failed: {new.summary} |")
        unreached = len(SUITE[name]["jobs"][job]) - sum(step.isdigit() for step in steps)
        counts.update(jobs=1, succeeded=new.status == "succeeded", steps=len(SUITE[name]["jobs"][job]))
        counts.update(broken=len(broken), healed=len(healed), unreached=unreached)
    return counts


async def main(apps, *wanted):
    totals = {}
    print("| job | broken step | healed as |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        async with (
            rig_at(Path(folder, "home")) as rig,
            running_worker(rig.settings, rig.runs.temporal, task_queue=rig.queue),
        ):
            for name, app in SUITE.items():
                if jobs := [job for job in app["jobs"] if not wanted or {name, f"{name}/{job}"} & {*wanted}]:
                    totals[name] = await measure(
                        rig, Path(apps, name, "serve"), name, jobs, Path(folder, name)
                    )
    columns = ("jobs", "succeeded", "steps", "unreached", "broken", "healed")
    print(f"\n| app | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, counts in {**totals, "all": sum(totals.values(), Counter())}.items():
        print(f"| {name} | {' | '.join(str(int(counts[column])) for column in columns)} |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
