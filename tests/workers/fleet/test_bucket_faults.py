"""What S3 and Temporal's backlog count do only now and then, from stand-ins that do it every time."""

import asyncio
from datetime import timedelta

import pytest
from aiohttp import web

from deskhand.activities.scheduling.queues import QueueStats
from deskhand.core.settings import Settings
from deskhand.storage.store import Store
from deskhand.workers import dispatch
from tests.browser.network.rig import Server

_OBJECT = {"ETag": '"1"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}


@pytest.fixture
async def s3(monkeypatch):
    async with Server() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
            monkeypatch.setenv(name, "test")
        monkeypatch.setattr("deskhand.storage.buckets._LONGEST_SILENCE", timedelta(seconds=1))
        yield server


@pytest.mark.parametrize(
    ("fault", "is_ours"), [("409 and no object", True), ("answer lost", True), ("another's object", False)]
)
async def test_a_conflict_is_anothers_claim_only_if_the_object_is(s3, tmp_path, fault, is_ours):
    stored = [{"x-amz-meta-claim": "theirs"}] if fault == "another's object" else []

    async def handle(request):
        if request.method != "PUT":
            return (
                web.Response(body=b"same", headers=_OBJECT | stored[0])
                if stored
                else web.Response(status=404)
            )
        is_first = len(s3.requests) == 1
        if stored or (is_first and fault == "409 and no object"):
            return web.Response(status=412 if stored else 409)
        stored.append({"x-amz-meta-claim": request.headers["x-amz-meta-claim"]})
        return web.Response(status=500 if is_first else 200, headers=_OBJECT)

    s3.routes["/bucket/key"] = handle
    assert await Store(Settings(home=tmp_path, store="s3://bucket")).create("key", b"same") == is_ours
    assert len(stored) == 1


async def test_a_download_may_take_longer_than_any_silence(s3, tmp_path):
    async def trickle(request):
        response = web.StreamResponse(headers=_OBJECT | {"Content-Length": "15"})
        await response.prepare(request)
        for _ in range(15):
            await response.write(b"x")
            await asyncio.sleep(0.1)
        return response

    s3.routes["/bucket/key"] = trickle
    assert await Store(Settings(home=tmp_path, store="s3://bucket")).get("key") == b"x" * 15


async def test_a_stale_backlog_starts_no_second_worker(monkeypatch):
    loop, launches, ended = asyncio.get_running_loop(), [], asyncio.Event()

    async def describe(*_):
        age = loop.time() - launches[0] if launches else 0
        if age > 0.8:
            ended.set()
        return QueueStats(int(age < 0.5), frozenset())

    async def launch(ready):
        launches.append(loop.time())
        ready()

    for name, value in {"describe_queue": describe, "LOOK_SECONDS": 0.1, "BACKLOG_AGE_SECONDS": 0.5}.items():
        monkeypatch.setattr(dispatch, name, value)
    task = asyncio.create_task(dispatch.dispatch(None, "queue", launch, most=5))
    await ended.wait()
    task.cancel()
    assert len(launches) == 1
