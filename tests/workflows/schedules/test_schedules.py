"""Schedules on a real Temporal, with the shop's database as the witness."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from temporalio import client as temporal

from deskhand.core.errors import DeskhandError
from deskhand.runs.jobs import TASK_QUEUE
from deskhand.workers.worker import running_worker
from deskhand.workflows.client.schedules import CATCH_UP, Timetable
from tests.support.api import api_for, bearer
from tests.support.rig import CREDENTIALS, Command, until, write_site

NEW_YEAR = "30 0 1 1 *"
DATED = """
params: {since: date}
steps:
  - approve: From ${since} to ${date.today}?
"""


@pytest.fixture(scope="module")
async def api(rig, shop, tmp_path_factory):
    """With a worker that has playbooks of its own, as a schedule's runs need."""
    playbooks = write_site(tmp_path_factory.mktemp("playbooks"), dated=DATED)
    settings = rig.settings.model_copy(update={"playbooks": playbooks})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_URL", shop.url)
        async with (
            running_worker(settings, rig.runs.temporal),
            api_for(rig, playbooks, shop.url, queue=TASK_QUEUE) as api,
        ):
            yield api


async def listed(api):
    listing = (await api.http.get("/schedules")).json()
    assert listing["has_worker"]
    return {each["name"]: each for each in listing["schedules"]}


async def fired(api, name):
    async def newest():
        return (await api.http.get(f"/schedules/{name}")).json()["recent"]

    return (await until(newest))[-1]["run_id"]


@pytest.mark.integration
async def test_a_schedule_cancels_a_real_order_when_its_time_comes(api, rig, shop, order):
    job = {"directive": f"Cancel order {order}", "credentials": CREDENTIALS}
    added = await api.http.post("/schedules", json={"name": "soon", "cron": "@every 2s", **job})
    assert (added.status_code, added.json()["playbook"]) == (201, "shop/cancel_order")
    run_id = await fired(api, "soon")
    paused = (await api.http.post("/schedules/soon/pause", headers=bearer("backend"))).json()
    assert (paused["note"], paused["next_times"]) == ("Paused by backend", [])

    result = await rig.runs.result(rig.runs.handle(run_id))
    assert result.status == "succeeded", result.summary
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]
    described = await rig.runs.temporal.get_schedule_handle("soon").describe()
    assert CREDENTIALS["password"].encode() not in described.raw_description.SerializeToString()
    assert described.schedule.policy.catchup_window == CATCH_UP
    assert (await api.http.delete("/schedules/soon")).status_code == 204
    assert (await api.http.post("/schedules/soon/resume")).status_code == 404


@pytest.mark.integration
@pytest.mark.recorded
async def test_dates_come_from_the_scheduled_time_and_an_overlap_is_skipped(api, rig):
    job = {"playbook": "dated", "params": {"since": "${date.last_month.start}"}, "credentials": CREDENTIALS}
    body = {"name": "yearly", "cron": NEW_YEAR, "timezone": "Asia/Tokyo", **job}
    assert (await api.http.post("/schedules", json=body)).status_code == 201
    due = datetime(2020, 12, 31, 15, 30, tzinfo=UTC)
    past = temporal.ScheduleBackfill(due - timedelta(minutes=1), due + timedelta(minutes=1))
    await rig.runs.temporal.get_schedule_handle("yearly").backfill(past)
    run = rig.runs.handle(await fired(api, "yearly"))
    assert (await rig.waiting(run)).question == "From 2020-12-01 to 2021-01-01?"

    overlap = await api.http.post("/schedules/yearly/trigger")
    assert (overlap.status_code, overlap.json()["error"]["details"]) == (409, {"run_id": run.id})
    yearly = (await listed(api))["yearly"]
    assert (yearly["started"], yearly["skipped"], yearly["last_status"]) == (1, 1, "waiting")
    await api.http.delete("/schedules/yearly")
    await rig.runs.stop(run.id)
    assert (await rig.runs.result(run)).status == "stopped"


@pytest.mark.integration
async def test_a_bad_schedule_is_refused_and_another_programs_is_left_alone(api, rig):
    good = {"name": "bad", "cron": NEW_YEAR, "directive": "Cancel order 1"}
    for fault, says in [
        ({"cron": "61 * * * *"}, "the minute must be from 0 to 59"),
        ({"cron": "1 * * * FUN"}, "Temporal refuses"),
        ({"cron": "0 0 30 2 *"}, "never comes"),
        ({"directive": "Cancel order ${order}"}, "fills in only"),
        ({"directive": None, "playbook": "refund_order", "params": {"order": "1"}}, "amount"),
        ({"directive": "Read https://elsewhere.example/"}, "site.yaml"),
        ({"schedule": {"name": "x", "timezone": "UTC"}}, "schedule"),
    ]:
        refused = await api.http.post("/schedules", json=good | fault)
        assert (refused.status_code, says in refused.text) == (422, True), refused.text
    assert (await api.http.post("/schedules", json=good, headers=bearer("viewer"))).status_code == 403

    action = temporal.ScheduleActionStartWorkflow("Payroll", id="payroll", task_queue="theirs")
    theirs = await rig.runs.temporal.create_schedule(
        "bad", temporal.Schedule(action, temporal.ScheduleSpec())
    )
    assert (await api.http.post("/schedules", json=good)).status_code == 409
    assert (await api.http.delete("/schedules/bad")).status_code == 404
    assert "bad" not in await listed(api)
    await theirs.delete()


@pytest.mark.integration
async def test_a_day_and_a_weekday_must_both_fit_and_adding_again_changes_nothing(api):
    body = {"name": "monthly", "cron": "0 0 9 1-7 * MON 2090", "directive": "Cancel order 1"}
    first, again = [(await api.http.post("/schedules", json=body)).json() for _ in range(2)]
    assert first["next_times"][:2] == ["2090-01-02T09:00:00Z", "2090-02-06T09:00:00Z"]
    assert again == first
    await api.http.delete("/schedules/monthly")


@pytest.mark.integration
async def test_the_command_says_when_nothing_serves_and_staging_never_reaches_production(api, rig):
    deskhand = Command.at(rig.settings.home, api.service.settings.playbooks, "https://staging.example")

    def schedule(*arguments, **variables):
        return asyncio.to_thread(deskhand, "schedule", *arguments, **variables)

    added = await schedule("add", "staged", "Cancel order 1", "--cron", NEW_YEAR)
    assert (added.code, "No `deskhand serve` is up" in added.stderr) == (0, True)
    assert "01-01 00:30:00" in added.stdout
    same = {"name": "staged", "cron": NEW_YEAR, "directive": "Cancel order 2"}
    assert (await api.http.post("/schedules", json=same)).status_code == 409

    ran = await schedule("trigger", "staged", "--json", TEMPORAL_ADDRESS=rig.address)
    assert (ran.code, "was added for https://staging.example" in ran.json["summary"]) == (2, True)
    assert (await listed(api))["staged"]["last_status"] == "failed"
    [row] = (await api.http.get("/runs?status=failed&site=shop&limit=1")).json()["runs"]
    assert (row["run_id"], row["summary"]) == (ran.json["run_id"], ran.json["summary"])
    job = (await api.http.get(f"/runs/{row['run_id']}/job")).json()
    assert (job["schedule"], job["site_url"]) == ("staged", "https://staging.example")
    await api.http.delete("/schedules/staged")


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"name": "a/b"}, "cannot name a schedule"),
        ({"cron": "*/5 * * * * *"}, "not a cron expression"),
        ({"cron": ""}, "not a cron expression"),
        ({"cron": "CRON_TZ=Asia/Tokyo 0 6 * * *"}, "time zone by itself"),
        ({"timezone": "Berlin"}, "not a time zone"),
        ({"timezone": "../UTC"}, "not a time zone"),
    ],
)
def test_a_bad_timetable_is_refused(fields, says):
    with pytest.raises(DeskhandError, match=says):
        Timetable(**{"name": "nightly", "cron": "@daily"} | fields).check()
