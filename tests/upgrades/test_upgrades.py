"""What was stored or left running by an earlier version still works. docs/architecture.md has the rules."""

import gzip
import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from deskhand.errors import DeskhandError
from deskhand.settings import Settings
from deskhand.store import Store, run_folder
from deskhand.workers.worker import WORKFLOWS

HERE = Path(__file__).parent
HISTORIES, RECORDS = sorted(HERE.glob("histories/*")), sorted(HERE.glob("records/*"))


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def holds(now, then):
    """Whether all that was stored is still there. New fields may have come."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_there_is_a_history_of_each_workflow():
    started = (read(path)["events"][0]["workflowExecutionStartedEventAttributes"] for path in HISTORIES)
    assert {each["workflowType"]["name"] for each in started} == {each.__name__ for each in WORKFLOWS}


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.name)
async def test_a_recorded_history_replays(path):
    replayer = Replayer(
        workflows=WORKFLOWS,
        data_converter=pydantic_data_converter,
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    fields = read(path)
    run_id = fields["events"][0]["workflowExecutionStartedEventAttributes"]["workflowId"]
    assert (await replayer.replay_workflow(WorkflowHistory.from_json(run_id, fields))).replay_failure is None


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.name)
async def test_a_stored_record_opens_whole_and_a_newer_format_is_refused(path, tmp_path):
    store, fields = Store(Settings(home=tmp_path, store=None)), read(path)
    run_id = fields["job"]["run_id"]
    await store.put(f"{run_folder(run_id)}/record.json", json.dumps(fields).encode())
    assert holds((await store.record(run_id)).model_dump(mode="json"), fields)
    await store.put(f"{run_folder(run_id)}/record.json", json.dumps(fields | {"format": 999}).encode())
    with pytest.raises(DeskhandError, match="newer Deskhand"):
        await store.record(run_id)
