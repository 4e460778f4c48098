"""A home that a release left with work under way goes on under this code. `make_home.py` makes one."""

import asyncio
import json
import tarfile
import time
from pathlib import Path

import pytest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollActivityTaskQueueRequest

from deskhand.runs.jobs import TASK_QUEUE, lease_queue
from tests.support.api import banner
from tests.support.rig import Command, clean_env, rig_at
from tests.upgrades.home_site import SECRETS, Site

pytestmark = pytest.mark.integration
HOMES = sorted(Path(__file__).parent.glob("homes/*.tar.xz"))


def unpack(archive, folder):
    """The files get today's date, since retention goes by it."""
    with tarfile.open(archive) as packed:
        packed.extractall(
            folder,
            filter=lambda member, to: tarfile.data_filter(member, to).replace(mtime=time.time(), deep=False),
        )
    return json.loads((folder / "facts.json").read_text())


def only_known(now, then):
    """Leaves out the fields that are new since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: only_known(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(only_known, now, then)]
    return now


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_the_work_in_an_old_home_goes_on_and_each_write_is_sent_once(archive, tmp_path):
    facts, home = unpack(archive, tmp_path), tmp_path / "home"
    deskhand = Command(
        home, clean_env(DESKHAND_HOME=home, DESKHAND_PLAYBOOKS=tmp_path / "playbooks", **SECRETS)
    )

    def result(*arguments):
        return deskhand(*arguments, "--json").json

    def succeeds(*arguments):
        ended = result(*arguments)
        assert ended.get("status") == "succeeded", (arguments, ended)
        return ended

    with Site(tmp_path / "site.db") as site, deskhand.serving("--port", 0, "--slots", 2) as serve:
        banner(serve)
        assert only_known(result("show", "ended"), facts["ended"]) == facts["ended"]

        assert result("show", "in-review")["status"] == "needs_review"
        [verdict] = succeeds("resolve", "in-review", "--landed", "--by", "dana")["decisions"]
        assert (verdict["verdict"], verdict["by"]) == ("landed", "dana")

        assert result("show", "waiting")["waiting"]["kind"] == "approval" and "waiting" not in site.refunds
        assert succeeds("approve", "waiting", "--by", "dana")["verified"]

        killed = result("watch", "killed")
        if killed["status"] != "succeeded":
            assert killed["status"] == "needs_review", killed
            succeeds("resolve", "killed", "--landed")

        batch = succeeds("watch", facts["batch"])
        assert (batch["data"]["done"], batch["data"]["total"]) == (4, 4)

        assert [each["name"] for each in result("schedule", "list")] == ["someday"]
        succeeds("schedule", "trigger", "someday")

        # The keys that the release gave still stand for their runs.
        succeeds("run", "--playbook", "refund", "--param", "order=ended", "--id", "ended")
        assert deskhand("batch", "refund", tmp_path / "rows.csv").code == 0

        rows = [f"row-{number}" for number in (1, 2, 3, 4)]
        assert site.refunds == ["ended", "in-review", "killed", *rows, "scheduled", "waiting"]
        assert len(site.sessions) == 1

        assert not [line for line in serve.log if "OutdatedExecution" in line]
        for run in ("waiting", "killed"):
            [line] = [line for line in serve.log if f"The run {run} was carried over" in line]
            assert json.loads(line)["level"] == "info"


async def test_a_row_that_has_been_queued_for_days_is_still_handed_to_a_worker(tmp_path):
    facts = unpack(HOMES[0], tmp_path)
    poll = PollActivityTaskQueueRequest(
        namespace="default", task_queue=TaskQueue(name=lease_queue(TASK_QUEUE))
    )
    async with rig_at(tmp_path / "home") as rig:
        await asyncio.sleep(5)  # A server that deletes idle task queues does so just after its start.
        async with asyncio.timeout(60):
            while True:
                task = await rig.runs.temporal.workflow_service.poll_activity_task_queue(poll)
                if task.workflow_execution.workflow_id.startswith(facts["batch"]):
                    break
    assert task.activity_type.name == "lease"
