"""Playbooks that were recorded on an app's old version, run on its newest with no model.

APPS is a folder with a script `NAME/serve PORT VERSION` for each app of versions.yaml. It serves the stock
app on loopback, over a fresh database at $TARGET_DB. Recording needs Xvfb, xdotool and chromium.
"""

import argparse
import asyncio
import os
import re
import signal
import socket
import sqlite3
import subprocess
import tempfile
from collections import Counter
from contextlib import asynccontextmanager, closing
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from tests.runs.learning.person import display
from tests.runs.learning.recordings import SECRETS, Recording, record
from tests.support.rig import CREDENTIALS, Command, until

SUITE = yaml.safe_load(Path(__file__).with_name("versions.yaml").read_text())
RECORDED = yaml.safe_load(Path(__file__).with_name("versions_recorded.yaml").read_text())
COLUMNS = ("jobs", "ran on the old", "succeeded", "steps", "unreached", "broken", "healed")
LOST = ("target_not_found", "ambiguous_target", "row_not_found")
SECONDS_FOR_A_DEED = 20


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
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in {
        "site": site,
        **{job: {"steps": steps} for job, steps in app["jobs"].items()},
    }.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True))


async def do(deeds, person, _):
    form = "document.readyState === 'complete' && [!!document.querySelector('[type=password]')]"
    if await until(lambda: person.look(form, "/admin/")) == [True]:
        await person.sign_in(**CREDENTIALS)
    for deed in deeds:
        try:
            await asyncio.wait_for(getattr(person, deed[0])(*deed[1:]), SECONDS_FOR_A_DEED)
        except TimeoutError:
            raise TimeoutError(f"The person could not {deed}.") from None


async def record_playbooks(home, books, name, jobs, url):
    """As `deskhand record` leaves them, site.yaml too. One that is in `books` already is kept."""
    books.mkdir(parents=True, exist_ok=True)
    with display() as screen:
        for job in (job for job in jobs if not (books / name / f"{job}.yaml").exists()):
            told = RECORDED[name][job]
            recording = Recording(name, told["directive"], partial(do, told["deeds"]), told["again"])
            try:
                printed = await record(
                    recording, f"{url}/admin/", screen, home, books, "--name", job, *SECRETS
                )
                fault = printed.code and (printed.json["tested"] if printed.stdout else printed.stderr)
            except TimeoutError as error:
                fault = error
            if fault:
                print(f"| {name}/{job} | | was not recorded: {' '.join(str(fault).split())} |", flush=True)


async def run(command, name, job, database, written):
    """Gives the result, and whether the job is done. Of a recorded job, the database must say so too."""
    if written:
        result = await command.result("run", "--playbook", f"{name}/{job}", *SECRETS)
        return result, result.status == "succeeded"
    result = await command.result("run", RECORDED[name][job]["again"], "--site", name, *SECRETS)
    with closing(sqlite3.connect(database)) as db:
        witnessed = db.execute(RECORDED[name][job]["witness"]).fetchone() == (1,)
    if witnessed != (result.status == "succeeded"):
        print(f"| {name}/{job} | | {result.status}, and the database says {'not ' * (not witnessed)}done |")
    return result, witnessed and result.status == "succeeded"


def follow_advice(result, site, harmless):
    """A new version may send requests of its own, which stop a run with a line to add to site.yaml.

    A user adds that line if the request changes nothing. `harmless` stands in for that judgement.
    """
    advised = result.error and re.search(r"requests:\s+reads:\s+- (.+)", result.error.message)
    if not (advised and any(fnmatch(advised[1], each) for each in harmless)):
        return None
    content = yaml.safe_load(site.read_text())
    reads = content.setdefault("requests", {}).setdefault("reads", [])
    if advised[1] in reads:
        return None
    reads.append(advised[1])
    site.write_text(yaml.safe_dump(content, sort_keys=False))
    return advised[1]


def tally(job, steps, new, done):
    """Prints a row for each broken target. One that has come to fit several controls is broken too."""
    own = [a for a in new.actions if not a.step.startswith(("login", "done"))]
    broken = {a.step: a.action for a in own if "No visible" in a.outcome}
    if new.error and new.error.code in LOST and own and own[-1].outcome != "ok":
        broken.setdefault(own[-1].step, own[-1].action)
    healed = {each.step: each.now for each in new.repairs if each.step in broken}
    for step, action in broken.items():
        print(f"| {job} | {action} | {healed.get(step, 'refused')} |", flush=True)
    if not done:
        told = new.error.message if new.error else new.summary
        print(f"| {job} | | {new.status}: {' '.join(told.split())} |", flush=True)
    unreached = steps - len({a.step for a in own if a.step.isdigit()})
    counts = (0, 1, done, steps, unreached, len(broken), len(healed))
    return dict(zip(COLUMNS, counts, strict=True))


def port_for(site):
    if site.exists():
        return urlsplit(yaml.safe_load(site.read_text())["url"]).port
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


async def measure(command, books, given, name, jobs, scratch):
    port, (old, new) = port_for(books / name / "site.yaml"), SUITE[name]["versions"]
    rows = {job: name + ", held out" * ("held_out" in RECORDED[name].get(job, ())) for job in jobs}
    counts = {row: Counter(jobs=count) for row, count in Counter(rows.values()).items()}
    url, script, sound = f"http://127.0.0.1:{port}", given.apps / name / "serve", []
    harmless = [line for kind in ("reads", "noise") for line in SUITE[name].get("requests", {}).get(kind, ())]
    async with serving(script, port, old, scratch):
        if given.written:
            write_playbooks(books / name, SUITE[name], url)
        else:
            await record_playbooks(command.home, books, name, jobs, url)
        for job in (job for job in jobs if (books / name / f"{job}.yaml").exists()):
            result, done = await run(command, name, job, scratch / f"{old}.db", given.written)
            if done and result.path == "playbook":
                sound.append(job)
            else:
                print(f"| {name}/{job} | | does not run on the old version: {result.summary} |", flush=True)
    async with serving(script, port, new, scratch):
        for job in sound:
            steps = len(yaml.safe_load((books / name / f"{job}.yaml").read_text())["steps"])
            again = partial(run, command, name, job, scratch / f"{new}.db", given.written)
            ended = await again()
            while line := follow_advice(ended[0], books / name / "site.yaml", harmless):
                print(
                    f"| {name}/{job} | | stopped; ran again with `{line}` in site.yaml, as its error said |"
                )
                ended = await again()
            counts[rows[job]].update(tally(f"{name}/{job}", steps, *ended))
    return counts


async def main(given):
    totals, wanted = {}, {*given.jobs}
    print("| job | broken step | healed as |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        books = given.keep or Path(folder, "playbooks")
        command = Command.at(Path(folder, "home"), books, "")
        with command.serving("--slots", 1, "--port", 0):
            for name, app in SUITE.items():
                known = app["jobs"] if given.written else RECORDED[name]
                if jobs := [job for job in known if not wanted or {name, f"{name}/{job}"} & wanted]:
                    Path(folder, name).mkdir()
                    totals |= await measure(command, books, given, name, jobs, Path(folder, name))
    print(f"\n| app | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for name, counts in {**totals, "all": sum(totals.values(), Counter())}.items():
        print(f"| {name} | {' | '.join(str(int(counts[column])) for column in COLUMNS)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.versions", description=__doc__)
    parser.add_argument("apps", metavar="APPS", type=Path)
    parser.add_argument("jobs", metavar="APP[/JOB]", nargs="*")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--written", action="store_true", help="run the written playbooks of versions.yaml")
    source.add_argument(
        "--keep", metavar="DIR", type=Path, help="keep the recorded playbooks, and reuse them"
    )
    asyncio.run(main(parser.parse_intermixed_args()))
