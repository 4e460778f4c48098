import asyncio
import os
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.client import Schedule, ScheduleActionStartWorkflow, ScheduleSpec

from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result, WriteResult
from deskhand.core.settings import Settings
from deskhand.runs.jobs import Job, Record, RunRequest
from deskhand.storage import retention
from deskhand.storage.retention import Sweep, keep_sweeping
from deskhand.storage.store import Store, run_folder
from tests.support.rig import until
from tests.support.till import open_till

pytestmark = pytest.mark.integration
NOW = datetime.now(UTC)
LONG_AGO, A_MONTH_AGO = NOW - timedelta(days=40), NOW - timedelta(days=30)
SENT = WriteResult(step="1", method="POST", url="/pay", state="confirmed", fields={"name": ["Ada"]})


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (LONG_AGO.timestamp(),) * 2)


async def test_an_expired_key_still_never_writes_twice(rig, pages, playbooks):
    refunded = open_till(playbooks, pages)
    job, store = (playbooks, pages.url, "Refund 5 on order 1"), rig.runs.store
    first = await rig.run(*job)
    await store.add_file(first.run_id, "receipt.pdf", b"Ada")
    age(rig.settings.home / "store" / run_folder(first.run_id))
    await Sweep(store, rig.runs.temporal).clear(A_MONTH_AGO)
    assert await store.names(run_folder(first.run_id)) == ["expired", "record.json", "writes/00000000"]
    again = await rig.run(*job, key=first.run_id)
    assert (again.status, again.actions, refunded) == ("succeeded", (), [5])
    assert "expired" in again.summary
    with pytest.raises(DeskhandError, match="other input"):
        await store.result_for(first.run_id, rig.request(playbooks, pages.url, "Refund 6 on order 1"))


async def test_a_worker_clears_only_what_is_old_and_needed_by_nothing(rig, tmp_path, monkeypatch):
    store, client = Store(Settings(home=tmp_path, store=None)), rig.runs.temporal
    uses = ("ended", "review", "young", "batch", "schedule", "none")
    uploads = {use: f"uploads/{number:064x}" for number, use in enumerate(uses)}

    async def save(name, status, writes=()):
        request = RunRequest(directive=name, files={"a.pdf": uploads[name]} if name in uploads else {})
        job = Job(run_id=name, request=request, scope="interact", started_at=LONG_AGO, task_queue="none")
        await store.save(
            Record(job=job, result=Result(run_id=name, status=status, writes=writes, data={"a": 1}))
        )
        await store.add_file(name, "page.png", b"")

    await save("ended", "succeeded", [SENT])
    await save("unsent", "failed")
    for name, status in {"review": "needs_review", "waits": "waiting", "cut-off": "running"}.items():
        await save(name, status, [SENT])
    others = ["locks/a/000000000000", "batches/b/memory.json", f"{run_folder('unsent')}/writes/00000000"]
    for key in (*uploads.values(), *others, f"payloads/{0:064x}", "batches/b/abandoned/0.json"):
        await store.put(key, b"")
    age(tmp_path)
    await save("young", "succeeded", [SENT])
    await store.put("batches/b/live/0.json", uploads["batch"].encode())
    await store.put(fresh := f"payloads/{1:064x}", b"")
    action = ScheduleActionStartWorkflow(
        "Run", {"files": {"a": uploads["schedule"]}}, id="s", task_queue="none"
    )
    schedule = await client.create_schedule(uuid.uuid4().hex, Schedule(action, ScheduleSpec()))

    async def is_listed():
        return schedule.id in [each.id async for each in await client.list_schedules()]

    await until(is_listed)
    monkeypatch.setattr(retention, "_FIRST_SWEEP_SECONDS", 0)
    await store.put("sweeps/000000000000", b"")
    workers = asyncio.gather(*(keep_sweeping(store, client, timedelta(days=30)) for _ in range(2)))
    await until(lambda: not (tmp_path / "store/sweeps/000000000000").exists())
    workers.cancel()
    with suppress(asyncio.CancelledError):
        await workers
    await schedule.delete()

    whole = {
        name
        for name in ("ended", "unsent", "review", "waits", "cut-off", "young")
        if await store.file(name, "page.png") is not None
    }
    assert whole == {"review", "waits", "cut-off", "young"} and await store.record("unsent") is None
    ended = (await store.record("ended")).result
    assert (ended.status, ended.data, ended.writes[0].state, ended.writes[0].fields) == (
        "succeeded",
        {},
        "confirmed",
        {},
    )
    assert not [name for name in await store.names("index") if "!ended-" in name or "!unsent-" in name]
    assert {use for use, key in uploads.items() if await store.has(key)} == {
        "review",
        "young",
        "batch",
        "schedule",
    }
    assert [f"payloads/{name}" for name in await store.names("payloads")] == [fresh]
    assert all([await store.has(key) for key in others]) and not await store.has("batches/b/abandoned/0.json")
