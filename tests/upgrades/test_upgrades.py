"""What was stored or left running by an earlier version still works. docs/architecture.md has the rules."""

import gzip
import json
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import ApplicationError
from temporalio.worker import Interceptor, Replayer, UnsandboxedWorkflowRunner, WorkflowInboundInterceptor

from deskhand.core.errors import DeskhandError
from deskhand.core.settings import Settings
from deskhand.storage.store import Store, run_folder
from deskhand.workers.upgrades import Upgrades
from deskhand.workers.worker import WORKFLOWS
from deskhand.workflows.run.workflow import OutdatedExecution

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


def kind_of(path):
    return read(path)["events"][0]["workflowExecutionStartedEventAttributes"]["workflowType"]["name"]


def is_outdated(path):
    """A run of release 0.1 is carried over and not replayed. Its agent ends with it."""
    return path.name.startswith("0.1-") and kind_of(path) in ("Run", "Agent")


async def replay(path):
    """Gives the history, and what the workflow returns or raises when it is replayed."""
    endings = []

    class Inbound(WorkflowInboundInterceptor):
        async def execute_workflow(self, input):
            try:
                endings.append(await super().execute_workflow(input))
            except BaseException as raised:
                endings.append(raised)
                raise
            return endings[0]

    class Watching(Interceptor):
        def workflow_interceptor_class(self, input):
            return Inbound

    replayer = Replayer(
        workflows=WORKFLOWS,
        data_converter=pydantic_data_converter,
        workflow_runner=UnsandboxedWorkflowRunner(),
        interceptors=[Watching()],
    )
    fields = read(path)
    run_id = fields["events"][0]["workflowExecutionStartedEventAttributes"]["workflowId"]
    history = WorkflowHistory.from_json(run_id, fields)
    replayed = await replayer.replay_workflow(history, raise_on_replay_failure=False)
    return history, endings[0], replayed.replay_failure


def recorded_result(history):
    """What the workflow gave when it first ran, as JSON. None for one that did not end with a result."""
    last = history.events[-1]
    payloads = [
        *last.workflow_execution_completed_event_attributes.result.payloads,
        *last.workflow_execution_failed_event_attributes.failure.application_failure_info.details.payloads,
    ]
    return json.loads(payloads[0].data) if payloads else None


def test_there_is_a_history_of_each_workflow_that_replays():
    kinds = {kind_of(path) for path in HISTORIES if not is_outdated(path)}
    assert kinds == {each.__name__ for each in WORKFLOWS}


@pytest.mark.parametrize("path", [p for p in HISTORIES if not is_outdated(p)], ids=lambda path: path.name)
async def test_a_recorded_history_replays_to_the_same_result(path):
    history, ending, failure = await replay(path)
    assert failure is None
    if (then := recorded_result(history)) is not None:
        now = ending.details[0] if isinstance(ending, ApplicationError) else ending
        assert holds(to_jsonable_python(now), then)


@pytest.mark.parametrize(
    "path", [p for p in HISTORIES if is_outdated(p) and kind_of(p) == "Run"], ids=lambda path: path.name
)
async def test_a_run_of_an_older_release_is_found_outdated_before_it_acts(path):
    history, ending, _ = await replay(path)
    did_nothing = not any(
        event.HasField("activity_task_scheduled_event_attributes") for event in history.events
    )
    same = did_nothing and not isinstance(ending, OutdatedExecution) and recorded_result(history)
    assert isinstance(ending, OutdatedExecution) or holds(
        to_jsonable_python(ending.details[0] if isinstance(ending, ApplicationError) else ending), same
    )


async def test_an_outdated_execution_is_not_logged_as_a_failure_but_any_other_failed_task_is(
    caplog, monkeypatch
):
    def logged():
        return {record.exc_info[0] for record in caplog.records if record.exc_info}

    async def broken(*_):
        raise ZeroDivisionError

    Upgrades(client=None, store=None)
    for path in HISTORIES:
        if is_outdated(path) and kind_of(path) == "Run":
            _, ending, _ = await replay(path)
            if isinstance(ending, OutdatedExecution):
                break
    assert isinstance(ending, OutdatedExecution) and logged() == set()

    monkeypatch.setattr("deskhand.workflows.run.workflow._begin", broken)
    await replay(path)
    assert logged() == {ZeroDivisionError}


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.name)
async def test_a_stored_record_opens_whole_and_a_newer_format_is_refused(path, tmp_path):
    store, fields = Store(Settings(home=tmp_path, store=None)), read(path)
    run_id = fields["job"]["run_id"]
    await store.put(f"{run_folder(run_id)}/record.json", json.dumps(fields).encode())
    opened = (await store.record(run_id)).model_dump(mode="json")
    assert holds(opened, {name: fields[name] for name in fields.keys() - {"format", "progress"}})
    if progress := fields.get("progress"):
        assert holds(
            opened["state"], {name: progress[name] for name in ("ledger", "actions", "data", "events")}
        )
    await store.put(f"{run_folder(run_id)}/record.json", json.dumps(fields | {"format": 999}).encode())
    with pytest.raises(DeskhandError, match="newer Deskhand"):
        await store.record(run_id)
