"""Real runs on the shop, over HTTP."""

import asyncio
import json
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from aiohttp import web
from standardwebhooks.webhooks import Webhook

from deskhand import Client, DeskhandError
from tests.support.api import KEYS, api_for, bearer
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import CREDENTIALS, until, write_site
from tests.support.till import open_till

pytestmark = pytest.mark.integration


def kinds(events):
    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    return [event["type"] for event in events if event["type"] != "step"]


@pytest.fixture
async def till(rig, pages, tmp_path):
    refunded = open_till(tmp_path, pages)
    async with api_for(rig, tmp_path, pages.url) as api:
        yield api, refunded


async def test_fifty_posts_with_one_key_make_one_run_which_every_listener_sees_whole(rig, till):
    api, refunded, order = *till, 1
    key, job = f"refunds/{order} 100%", f"Refund 7 on order {order}"
    answers = await asyncio.gather(*(api.start(job, key=key) for _ in range(50)))
    url = f"/runs/{quote(key, safe='')}"
    assert answers == [{"run_id": key, "stream_url": f"{url}/stream"}] * 50
    heard = await asyncio.gather(*(api.events(f"{url}/stream") for _ in range(5)))
    await until(lambda: not api.service.feeds.live)
    events, result = await api.events(f"{url}/stream"), (await api.http.get(url)).json()
    assert heard == [events] * 5 and refunded == [7]
    assert kinds(events) == ["started", "write", "result"] and events[-1]["result"] == result
    steps = [(e["step"], e["summary"], e["duration_ms"]) for e in events if e["type"] == "step"]
    assert steps == [(each["step"], each["action"], each["duration_ms"]) for each in result["actions"]]

    assert await api.events(f"{url}/stream", **{"Last-Event-ID": "3"}) == events[3:]
    assert (await api.http.get(f"{url}/stream?after={len(events)}")).status_code == 204
    assert await api.start(job, key=key, wait=5) == result | answers[0]
    other = {"directive": f"Refund 8 on order {order}", "credentials": CREDENTIALS}
    assert (await api.http.post("/runs", json=other, headers={"Idempotency-Key": key})).status_code == 409
    [row, *_] = (await api.http.get("/runs?playbook=refund_order&status=succeeded")).json()["runs"]
    assert (row["run_id"], row["site"], row["params"]["amount"]) == (key, "shop", "7")
    history = "".join(map(str, await rig.events(key)))
    assert CREDENTIALS["password"] not in history + json.dumps(events)


@pytest.mark.recorded
async def test_the_keys_name_approves_and_signed_webhooks_outlast_a_failing_receiver(rig, pages, tmp_path):
    calls = []

    async def receive(request):
        calls.append((await request.read(), dict(request.headers)))
        return web.Response(status=500 if len(calls) == 1 else 204)

    pages.routes["/hook"] = receive
    refunded = open_till(tmp_path, pages, approve="{by: dana}")
    async with api_for(rig, tmp_path, pages.url, listed_origins=pages.url) as api:
        object.__setattr__(rig.settings, "listed_origins", pages.url)  # The worker's own.
        try:
            run = await api.start("Refund 9 on order 2", webhook=f"{pages.url}/hook", wait=120)
            url, seen = f"/runs/{run['run_id']}", {"asked": run["waiting"]["expires_at"]}
            await until(lambda: len(calls) == 2)
            inbox = (await api.http.get("/runs?waiting=true")).json()["runs"]
            assert (inbox[0]["run_id"], inbox[0]["waiting"]) == (run["run_id"], run["waiting"])
            picture = await api.http.get(f"{url}/files/{run['files'][0]['name']}")
            assert (picture.headers["content-type"], picture.content[1:4]) == ("image/png", b"PNG")

            async def decide(name, verb, body):
                return await api.http.post(f"{url}/{verb}?wait=120", json=body, headers=bearer(name))

            assert (await decide("backend", "approve", seen)).status_code == 403
            assert "Only dana" in (await decide("admin", "approve", seen)).json()["error"]["message"]
            assert (await decide("admin", "approve", {"by": "dana"})).status_code == 422
            assert (
                await decide("dana", "approve", {"asked": datetime.now(UTC).isoformat()})
            ).status_code == 409
            assert (await decide("dana", "answer", {"value": "yes"})).status_code == 409
            assert refunded == []
            result = (await decide("dana", "approve", seen)).json()
            assert (await decide("dana", "deny", seen)).status_code == 409
            await until(lambda: len(calls) == 3)
        finally:
            object.__setattr__(rig.settings, "listed_origins", "")
        assert (result["status"], result["decisions"][0]["by"], refunded) == (
            "succeeded",
            "dana",
            [9],
        )
        verifier = Webhook((await api.http.get("/webhooks/secret")).json()["secret"])
        first, again, last = (verifier.verify(*each) for each in calls)
        assert (first["status"], again, last) == ("waiting", first, result)
        assert calls[0][1]["webhook-id"] == calls[1][1]["webhook-id"] != calls[2][1]["webhook-id"]
        events = await api.events(run["stream_url"])
        assert kinds(events) == ["started", "write", "wait", "resumed", "write", "result"]


async def test_a_verdict_names_its_doubt_and_the_stream_goes_on_from_where_it_closed(
    rig, proxy, shop, tmp_path, order
):
    folder = write_site(tmp_path, refund_order=refund_playbook(done_when=False))
    async with api_for(rig, folder, proxy.url) as api, Client(api.url, KEYS["admin"]) as client:
        proxy.arm("drop_before_commit", path=REFUND_PATH)
        doubt = await client.run(f"Refund 5 on order {order}", credentials=CREDENTIALS)
        run_id = doubt.run_id
        before = await api.events(f"/runs/{run_id}/stream")
        proxy.arm("502_after_commit", path=REFUND_PATH)
        again = await client.resolve(run_id, landed=False, number=0, wait=120)
        assert (doubt.status, again.status, refunds(shop, order)) == ("needs_review", "needs_review", [5])
        # The same verdict, sent twice, is about the first doubt. It must not send a second refund.
        assert await client.resolve(run_id, landed=False, number=0) == again
        for number in (0, 7):
            with pytest.raises(DeskhandError, match=r"first verdict stands|another doubt"):
                await client.resolve(run_id, landed=True, number=number)
        result = await client.resolve(run_id, landed=True, number=1, wait=120)
        assert (result.status, result.decisions[1].by, refunds(shop, order)) == ("succeeded", "admin", [5])
        events = await api.events(f"/runs/{run_id}/stream")
        assert events[: len(before) - 1] == before[:-1] and events[len(before) - 1]["type"] == "review"
        assert kinds(events) == ["started", *["write", "review", "resumed"] * 2, "result"]
        assert run_id not in [row.run_id for row in (await client.runs(waiting=True)).runs]


async def test_the_client_uploads_answers_and_stops(rig, pages, tmp_path):
    pages.routes["/"] = """<form method=post enctype=multipart/form-data action=/keep>
        <label>Paper <input type=file name=paper></label>
        <label>Code <input name=code></label><button>Send</button>"""
    pages.routes["/keep"] = "Kept"
    playbook = """
        params: {paper: file}
        steps:
          - open: /
          - {upload: Paper, file: "${paper}"}
          - {ask: "The code\\u2028please?", as: code, secret: true}
          - {fill: Code, with: "${secret.code}"}
          - {click: Send, expect: Kept}
    """
    paper = tmp_path / "Résumé 1.txt"
    paper.write_text("content")
    folder = write_site(tmp_path / "books", "url: ${env.SHOP_URL}", send=playbook)
    async with api_for(rig, folder, pages.url) as api, Client(api.url, KEYS["admin"]) as client:
        asking = await client.run(playbook="send", params={"paper": paper}, wait=120)
        assert (await client.stop(asking.run_id, wait=120)).status == "stopped"
        fields = {"playbook": "send", "params": {"paper": await client.upload(paper)}}
        retried = await api.http.post(
            "/runs?rerun=false&wait=5", json=fields, headers={"Idempotency-Key": asking.run_id}
        )
        assert retried.json()["status"] == "stopped"

        started = await client.start(key=asking.run_id, **fields)
        async for event in client.events(started.run_id):
            if event.waiting:
                await client.answer(started.run_id, "s3cret-42", asked=event.waiting.expires_at)
    [sent] = pages.posts
    assert (event.result.status, sent["code"], sent["paper"].filename) == (
        "succeeded",
        "s3cret-42",
        paper.name,
    )
    assert "s3cret-42" not in "".join(map(str, await rig.events(started.run_id)))


async def test_a_batch_takes_rows_or_a_sheet_and_repeats_nothing(till):
    api, refunded, order = *till, "3"
    body = {"playbook": "refund_order", "params": {"order": order}, "credentials": CREDENTIALS}

    async def post(**fields):
        return await api.http.post("/batches", json=body | fields, headers={"Idempotency-Key": f"b{order}"})

    async def finished(response):
        assert response.status_code == 202, response.text
        result = (await api.http.get(f"/runs/{response.json()['batch_id']}?wait=120")).json()
        assert result["status"] == "succeeded"
        return [row["skipped"] for row in response.json()["rows"]]

    assert "row 2" in (await post(rows=[{"amount": 1}, {"amount": "x"}])).json()["error"]["message"]
    assert await finished(await post(rows=[{"amount": 1}])) == [False]
    assert (await post(rows=[{"amount": 3}])).status_code == 409
    sheet = (await api.http.post("/uploads?name=refunds.csv", content="Amount\n1\n2\n")).json()["file"]
    assert await finished(await post(file=sheet)) == [True, False]
    assert refunded == [1, 2]
