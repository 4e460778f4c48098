"""Stores the home that a release leaves when its `serve` is killed in the middle of its work.

    python -m tests.upgrades.make_home RELEASE/bin/deskhand tests/upgrades/homes/NAME.tar.xz

The home must behave the same however old it gets. So the approval expires, and the schedule is due, only
after decades. What cannot be put off has happened already: Temporal has forgotten the closed workflows, and
the killed run's timeout has passed.
"""

import argparse
import asyncio
import fcntl
import json
import re
import sqlite3
import subprocess
import tarfile
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client

from tests.support.rig import clean_env, until
from tests.upgrades.home_site import SECRETS, URL, Site

SITE = f"""\
url: {URL}
login:
  steps:
    - open: /login
    - fill: Username
      with: ${{secret.username}}
    - fill: Password
      with: ${{secret.password}}
    - click: Log in
  signed_in_when: Log out
"""
REFUND = """\
params: {order: text}
steps:
  - open: /refund
  - fill: Order
    with: ${order}
  - click: Save
    expect: The refund was saved
may_write:
  - request: POST /refund
    carrying: {order: "${order}"}
"""
PROOF = """\
done_when:
  - open: /
  - expect: Refunded
    in_row: {Order: "${order}"}
"""
PLAYBOOKS = {
    "site": SITE,
    "refund": REFUND + PROOF,
    "refund_unproved": REFUND,
    "refund_approved": REFUND + "    approve: {expires: 365d}\n" + PROOF,
}
# A playbook may ask for 365 days at most. This runs the release's command with days 50 times as long.
WITH_LONG_DAYS = """
from deskhand.cli.main import main
from deskhand.playbooks.loading import yaml_nodes
yaml_nodes._SECONDS["d"] *= 50
main()
"""
KILLED_RUNS_TIMEOUT = 30


class Release:
    def __init__(self, command, folder, stack):
        self._command, self._folder, self._stack = command, folder, stack
        self._env = clean_env(
            DESKHAND_HOME=folder / "home", DESKHAND_PLAYBOOKS=folder / "playbooks", **SECRETS
        )

    def start(self, *arguments, program=None, stderr=None):
        command = [*(program or [self._command]), *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        process = subprocess.Popen(command, env=self._env, cwd=self._folder, text=True, **streams)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def json(self, *arguments, **options):
        return json.loads(self.start(*arguments, "--json", **options).communicate(timeout=120)[0])

    def run(self, playbook, order, *more, **options):
        """The run's id is its order."""
        return self.json(
            "run", "--playbook", playbook, f"--param=order={order}", "--id", order, *more, **options
        )


async def leave_work(release, site, folder, python):
    """Gives what the test needs to know. The one browser goes from row 2 of the batch to the killed run."""
    next_is_queued, never = threading.Event(), threading.Event()
    holds = {"row-2": next_is_queued, "killed": never}

    def after_commit(order):
        if order in holds:
            holds[order].wait(120)
        return 502 if order == "in-review" else None

    site.after_commit = after_commit
    serve = release.start("serve", "--port", 0, "--slots", 1)
    assert "Ready.\n" in serve.stdout
    assert release.run("refund", "ended")["status"] == "succeeded"
    assert release.run("refund_unproved", "in-review")["status"] == "needs_review"
    release.run("refund_approved", "waiting", "--detach", program=[python, "-P", "-c", WITH_LONG_DAYS])
    await until(lambda: release.json("show", "waiting")["status"] == "waiting")
    job = ("--playbook", "refund", "--param", "order=scheduled")
    release.json("schedule", "add", "someday", "--cron", "0 0 0 1 1 * 2075", *job)
    await forget(folder, "ended", "in-review")

    batching = release.start("batch", "refund", "rows.csv", stderr=subprocess.PIPE)
    batch_id = re.search(r"rows-[0-9a-f]{6}", batching.stderr.readline())[0]
    await until(lambda: "row-2" in site.refunds)
    release.run("refund", "killed", "--detach", "--timeout", KILLED_RUNS_TIMEOUT)
    await until(lambda: "browser" in release.json("show", "killed")["summary"])
    next_is_queued.set()
    await until(lambda: "killed" in site.refunds)
    await until(lambda: release.json("show", batch_id)["data"].get("done") == 2)
    facts = {"batch": batch_id, "ended": release.json("show", "ended")}
    assert release.json("show", "killed")["status"] == "running"
    batching.kill()
    serve.kill()
    assert site.refunds == ["ended", "in-review", "killed", "row-1", "row-2"] and len(site.sessions) == 1
    return facts


async def forget(folder, *run_ids):
    """As Temporal does by itself a day after a workflow has closed."""
    port = json.loads((folder / "home/temporal/server.json").read_text())["port"]
    client = await Client.connect(f"127.0.0.1:{port}")
    for run_id in run_ids:
        execution = WorkflowExecution(workflow_id=run_id)
        await client.workflow_service.delete_workflow_execution(
            DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=execution)
        )

    async def are_gone():
        return not [each async for each in client.list_workflows() if each.id in run_ids]

    await until(are_gone)


def pack(folder, archive, installation):
    temporal = folder / "home/temporal"
    with (temporal / "keeper.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The server holds it until it has ended.
    with closing(sqlite3.connect(temporal / "temporal.db")) as database:
        database.executescript("vacuum; pragma wal_checkpoint(truncate)")
    # The histories hold tracebacks with the release's path. Text of the same length keeps the file valid.
    content, path = (temporal / "temporal.db").read_bytes(), bytes(installation)
    if len(path) > len("/release"):
        (temporal / "temporal.db").write_bytes(content.replace(path, b"/release".ljust(len(path), b"_")))

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    archive.parent.mkdir(exist_ok=True)
    kept = ("home/store", "home/seal.key", "home/temporal/temporal.db")
    with tarfile.open(archive, "x:xz") as packed:
        for name in (*kept, "playbooks", "rows.csv", "site.db", "facts.json"):
            packed.add(folder / name, name, filter=anonymous)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("command", type=Path, help="the release's `deskhand`, in its virtual environment")
    parser.add_argument("archive", type=Path, help="the file to make; one that exists is never replaced")
    options = parser.parse_args()
    command = options.command.absolute()
    with tempfile.TemporaryDirectory(prefix="deskhand-home-") as name:
        folder = Path(name)
        (folder / "playbooks/till").mkdir(parents=True)
        for playbook, text in PLAYBOOKS.items():
            (folder / f"playbooks/till/{playbook}.yaml").write_text(text)
        (folder / "rows.csv").write_text("order\nrow-1\nrow-2\nrow-3\nrow-4\n")
        with Site(folder / "site.db") as site, ExitStack() as stack:
            release = Release(command, folder, stack)
            facts = asyncio.run(leave_work(release, site, folder, command.with_name("python")))
        (folder / "facts.json").write_text(json.dumps(facts))
        time.sleep(KILLED_RUNS_TIMEOUT)
        pack(folder, options.archive, command.parents[2])


if __name__ == "__main__":
    main()
