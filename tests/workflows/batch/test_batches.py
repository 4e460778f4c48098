"""`deskhand batch` on the demo shop, with its database as the witness."""

import asyncio
import signal
import threading
from datetime import UTC, datetime
from functools import partial

import pytest
from pydantic_core import to_json

from deskhand.planning.batches.state import PAGE_ROWS, BatchState, Task, page_key
from deskhand.runs.decisions import Reply
from deskhand.runs.jobs import Job
from deskhand.workers.worker import running_worker
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import Command, until, write_site

pytestmark = pytest.mark.integration


@pytest.fixture
def sheet(tmp_path, order):
    path = tmp_path / f"refunds-{order}.csv"

    def write(*rows):
        path.write_text("\n".join(["order,amount", *rows]))
        return path

    return write


@pytest.fixture
async def served(rig, playbooks, shop):
    """The command as the caller of a service. Its worker is in this process, so it is awaited."""
    command = Command.at(rig.settings.home, playbooks, shop.url, TEMPORAL_ADDRESS=rig.address)
    async with running_worker(rig.settings, rig.runs.temporal, slots=2, warm=False):
        yield partial(asyncio.to_thread, command)


def statuses(printed):
    return [row["status"] for row in printed.json["rows"]]


def test_a_bad_value_in_row_900_is_reported_before_row_1_is_sent(deskhand, shop, order, sheet):
    path = sheet(*(f"{order},{'ten' if number == 900 else number}" for number in range(2, 1002)))
    printed = deskhand("batch", "refund_order", path)
    assert (printed.code, refunds(shop, order)) == (2, [])
    assert "row 900" in printed.stderr and '"ten" is not a number' in printed.stderr


async def test_a_rerun_repeats_nothing_however_the_file_has_changed(served, shop, order, sheet):
    path = sheet(f"{order},1.5", "999999999,2", f"{order},1.50", f"{order},3")
    first = await served("batch", "refund_order", path, "--json", "--limit", 1)
    assert (first.code, statuses(first)) == (0, ["succeeded", "not_run", "duplicate", "not_run"])
    assert "row 4 is the same as row 2" in first.stderr

    edited = await served("batch", "refund_order", sheet(f"{order},3", f"{order},1.6"))
    assert edited.code == 2 and all(w in edited.stderr for w in ("amount=1.5", "amount=1.6", "--yes"))

    second = await served("batch", "refund_order", sheet(f"{order},3", f"{order},1.50"))
    assert second.code == 0 and "ran before: rows 3." in second.stderr
    fed_back = await served("batch", "refund_order", path.with_suffix(".result.csv"), "--json")
    assert (fed_back.code, fed_back.json["skipped"], refunds(shop, order)) == (0, 2, [1.5, 3])
    assert "1 succeeded" in (await served("show", first.json["batch_id"])).stdout


async def test_a_failed_row_runs_anew_with_a_default_that_has_changed(served, shop, tmp_path, order, sheet):
    async def batch(page):
        playbook = refund_playbook().replace(
            "params:\n", f"params:\n  page: {{type: text, default: {page}}}\n"
        )
        folder = write_site(
            tmp_path / "edited", refund_order=playbook.replace("steps:\n", "steps:\n  - open: /${page}/\n")
        )
        return await served("batch", "refund_order", sheet(f"{order},2"), "--json", DESKHAND_PLAYBOOKS=folder)

    assert statuses(await batch("gone")) == ["failed"]
    assert (statuses(await batch("admin")), refunds(shop, order)) == (["succeeded"], [2])


async def test_a_row_in_doubt_is_named_and_never_sent_again_until_it_is_resolved(
    served, playbooks, proxy, shop, order, sheet
):
    write_site(playbooks, refund_order=refund_playbook(done_when=False))
    deskhand, path = partial(served, SHOP_URL=proxy.url), sheet(f"{order},1", f"{order},2")
    proxy.arm("502_after_commit", path=REFUND_PATH)
    for _ in range(2):
        printed = await deskhand("batch", "refund_order", path, "--json")
        assert (printed.code, statuses(printed)) == (3, ["needs_review", "succeeded"])
    assert (await deskhand("resolve", printed.json["rows"][0]["run_id"], "--landed")).code == 0
    assert (await deskhand("resolve", printed.json["batch_id"], "--landed")).code == 2
    assert ((await deskhand("batch", "refund_order", path)).code, refunds(shop, order)) == (0, [1, 2])


def test_a_killed_batch_resumes_and_a_stop_sees_the_write_through(
    rig, tmp_path, playbooks, proxy, shop, order, sheet
):
    deskhand = Command.at(rig.settings.home, playbooks, proxy.url)
    rows, reached = [f"{order},{amount}" for amount in (1, 2, 3)], threading.Event()
    proxy.arm(path=REFUND_PATH, after=lambda: (killed.kill(), reached.set()))
    killed = deskhand.start("batch", "refund_order", sheet(*rows))
    assert deskhand.finish(killed).code == -signal.SIGKILL and reached.is_set()

    changed = deskhand("batch", "refund_order", sheet(*rows, f"{order},4"))
    assert changed.code == 2 and "deskhand stop refunds-" in changed.stderr

    proxy.arm(path=REFUND_PATH, before=lambda: stopped.send_signal(signal.SIGINT))
    stopped = deskhand.start("batch", "refund_order", sheet(*rows), "--json")
    printed = deskhand.finish(stopped)
    assert (printed.json["status"], refunds(shop, order)) in [("stopped", [1, 2]), ("needs_review", [1, 2])]
    assert statuses(printed)[0] == "succeeded" and (tmp_path / f"refunds-{order}.result.csv").exists()


async def start(rig, playbooks, shop, key, rows, **fields):
    """A batch of (run id, order, amount) on the suite's worker."""
    request = rig.request(playbooks, shop.url, f"Refund 1 on order {rows[0][1]}", **fields)
    tasks = [
        Task(number=n, run_id=run_id, params=request.plan.params | {"order": order, "amount": amount})
        for n, (run_id, order, amount) in enumerate(rows)
    ]
    for at in range(0, len(tasks), PAGE_ROWS):
        await rig.runs.store.put(page_key(f"batches/{key}", at), to_json(tasks[at : at + PAGE_ROWS]))
    job = Job(
        run_id=key, request=request, scope="interact", started_at=datetime.now(UTC), task_queue=rig.queue
    )
    state = BatchState(job=job, pages=f"batches/{key}", total=len(tasks))
    await rig.runs.temporal.start_workflow("Batch", state, id=key, task_queue=rig.queue)
    return rig.runs.handle(key)


async def test_a_row_that_waits_holds_up_no_other_and_outlives_a_new_execution(
    rig, shop, tmp_path, order, monkeypatch
):
    monkeypatch.setattr("deskhand.workflows.batch.PAGE_ROWS", 2)
    playbook = refund_playbook(approve="{when: {field: amount, above: 100}}")
    guarded, key = write_site(tmp_path / "guarded", refund_order=playbook), f"batch-{order}"
    rows = [(f"{key}-large", order, "250"), *[(f"{key}-small", order, "1")] * 2]
    handle = await start(rig, guarded, shop, key, rows)

    async def the_rest_is_done():
        now = await rig.runs.get(key)
        return now if now.data.get("done") == 2 else None

    assert f"deskhand approve {key}-large" in (await until(the_rest_is_done)).data["waiting"][0]
    assert (await rig.events(key))[0].workflow_execution_started_event_attributes.continued_execution_run_id
    await rig.runs.reply(f"{key}-large", Reply(by="lead", approved=True))
    assert (await rig.runs.result(handle)).status == "succeeded" and refunds(shop, order) == [1, 250]


@pytest.mark.recorded
async def test_five_failures_in_a_row_stop_a_batch(rig, shop, tmp_path, order):
    playbook = refund_playbook().replace(
        "steps:\n", "steps:\n  - open: /admin/\n  - expect: Nowhere\n    timeout: 0.1s\n"
    )
    broken, key = write_site(tmp_path / "broken", refund_order=playbook), f"batch-{order}"
    rows = [(f"{key}-{n}", order, str(n)) for n in range(1, 9)]
    result = await rig.runs.result(await start(rig, broken, shop, key, rows))
    assert (result.status, result.data["done"]) == ("failed", 5) and "5 failures in a row" in result.summary


async def test_a_rejected_password_stops_a_batch_at_once(rig, shop, playbooks, order):
    key, wrong = f"batch-{order}", {"username": "nobody", "password": "wrong-password"}
    rows = [(f"{key}-{n}", order, str(n)) for n in range(1, 4)]
    result = await rig.runs.result(await start(rig, playbooks, shop, key, rows, credentials=wrong))
    assert (result.status, result.data["done"]) == ("failed", 1) and "sign-in failed" in result.summary


async def test_a_batch_on_a_service_is_previewed_and_then_stopped_by_its_id(
    rig, tmp_path, shop, order, sheet
):
    playbook = refund_playbook(approve="{when: {field: amount, above: 100}}")
    guarded = write_site(tmp_path / "guarded", refund_order=playbook)
    deskhand = Command.at(rig.settings.home, guarded, shop.url, TEMPORAL_ADDRESS=rig.address)
    arguments = "batch", "refund_order", sheet(f"{order},250", f"{order},1"), "--json", "--id", order
    async with running_worker(rig.settings, rig.runs.temporal, slots=2):
        preview = await asyncio.to_thread(deskhand, *arguments, "--dry-run", "--parallel", 2)
        assert (preview.code, statuses(preview), refunds(shop, order)) == (0, ["previewed"] * 2, [])
        batch_id, process = preview.json["batch_id"].removesuffix("-preview"), deskhand.start(*arguments)
        await until(lambda: refunds(shop, order))
        asked = await asyncio.to_thread(next, (line for line in process.stderr if " waits" in line), "")
        stop = await asyncio.to_thread(deskhand, "stop", batch_id, "--json")
        printed = await asyncio.to_thread(deskhand.finish, process)
    assert (stop.json["status"], statuses(printed)[0], refunds(shop, order)) == ("stopped", "stopped", [1])
    assert "row 2 waits" in asked and "deskhand approve" in asked
