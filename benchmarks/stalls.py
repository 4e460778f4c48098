"""Sends `serve` inputs that could stall it, and times each answer, and `/healthz` meanwhile.

    python -m benchmarks.stalls [--port 0] [--only WORD]

It fails unless each answer has the right words and takes under 1 s, and `/healthz` under 200 ms. Use an idle
machine. The processor time, which load affects less, is that of `serve` and of its readers of sheets.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from tests.support import stalls
from tests.support.api import banner
from tests.support.rig import Command, write_site

ANSWER_SECONDS, HEALTH_SECONDS = 1.0, 0.2


def bodies():
    """Each is a name, a route, a body, how many are sent at once, and words of the answer."""

    def job(**params):
        return {"playbook": "look_up", "params": params}

    def batch(rows, **params):
        return {"playbook": "look_up", "rows": rows, "params": params}

    directive, fields = f"Look up {stalls.LONG_NAME}", dict.fromkeys(map(str, range(90_000)), 0)
    yield "(\\w+ ?)+ on a name", "/runs", job(company=stalls.NAME), 20, "does not fit"
    yield "(\\w+ ?)+ on 15,000 letters", "/runs", job(company=stalls.LONG_NAME), 1, "too long"
    yield "(a|aa)+ in small bodies", "/runs", job(company="a", codes=["a" * 60 + "b"]), 10, "too long"
    yield "(\\w+ ?)+ in a directive", "/runs", {"directive": directive, "site": "shop"}, 1, "too long"
    yield "10,000 slow items", "/runs", job(company="a", codes=["a" * 30 + "b"] * 10_000), 1, "too long"
    yield "1,000 slow rows", "/batches", batch([{"company": "a" * 900 + "!"}] * 1000), 1, "not fit|too long"
    yield "330,000 {}", "/runs", job(company=[{}] * 330_000), 20, "values"
    yield "500,000 numbers", "/runs", job(company=[0] * 500_000), 20, "values"
    yield "19,000 {}, within the limit", "/runs", job(company=[[{}] * 9500] * 2), 10, "one value"
    yield "99,000 numbers, within the limit", "/runs", job(company=[[0] * 9900] * 10), 1, "one value"
    yield "90,000 unknown fields", "/runs", fields, 1, "fields"
    yield (
        "90,000 wrong secrets",
        "/runs",
        {"credentials": fields},
        1,
        "fields",
    )
    yield "90,000 wrong rows", "/batches", batch([0] * 90_000), 1, "items"
    yield "10,000 wrong domains", "/runs", {"guardrails": {"allowed_domains": [0] * 10_000}}, 1, "guardrails"
    yield "10,000 rows with a wrong param", "/batches", batch([{"compan": "a"}] * 10_000), 1, "no param"
    yield (
        "90 kB for each of 10,000 rows",
        "/batches",
        batch([{"company": "a"}] * 10_000, note="x" * 90_000),
        1,
        "100 MB",
    )
    yield "1,000,000 [", "/runs", "[" * 1_000_000, 20, "values"
    yield "10,000 [", "/runs", "[" * 10_000, 20, "not JSON"
    yield "a number of 1,000,000 digits", "/runs", f'{{"max_steps": {"9" * 10**6}}}', 20, "not JSON"
    yield "5,000,000 {} for the codec", "/codec/decode", {"payloads": [{}] * 5_000_000}, 1, "values"
    for name, (schema, words) in stalls.schemas().items():
        yield f"schema: {name}", "/runs", {**job(company="a"), "output_schema": schema}, 5, words
    for number, (name, (_, words)) in enumerate(stalls.yaml_files().items()):
        yield f"YAML: {name}", "/runs", {"playbook": f"bad/file{number}"}, 1, words


async def timed(http, server, name, route, body, count, words):
    content = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    content, waits = content.encode(), []

    async def post():
        began = time.monotonic()
        answer = await http.post(route, content=content, headers={"Idempotency-Key": "stall"})
        return time.monotonic() - began, answer

    before = sum(server.cpu_times()[:4])
    posts = asyncio.gather(*(post() for _ in range(count)))
    while not (posts.done() and waits):
        began = time.monotonic()
        (await http.get("/healthz")).raise_for_status()
        waits.append(time.monotonic() - began)
        await asyncio.sleep(0.01)
    used, slowest = sum(server.cpu_times()[:4]) - before, max(seconds for seconds, _ in await posts)
    wrong = [each for _, each in await posts if not (each.is_client_error and re.search(words, each.text))]
    is_quick = slowest < ANSWER_SECONDS and max(waits) < HEALTH_SECONDS
    verdict = (
        f"WRONG: {wrong[0].status_code} {wrong[0].text[:200]}" if wrong else "ok" if is_quick else "SLOW"
    )
    print(f"{name:46}{count:3}{slowest:9.2f}{max(waits):9.3f}{used:7.2f}  {verdict}", flush=True)
    return verdict == "ok"


async def trial(folder, options):
    books = write_site(folder / "books", look_up=stalls.PLAYBOOK)
    deskhand = Command.at(folder / "home", books, "https://shop.invalid")
    (books / "bad").mkdir()
    (books / "bad/site.yaml").write_text("url: ${env.SHOP_URL}")
    for number, (text, _) in enumerate(stalls.yaml_files().values()):
        (books / f"bad/file{number}.yaml").write_text(text)
    with deskhand.serving("--port", options.port, "--slots", 1) as process:
        facts, server = banner(process), psutil.Process(process.pid)
        key = {"Authorization": f"Bearer {facts['API key']}"}
        async with httpx.AsyncClient(base_url=facts["API, console"], headers=key, timeout=120) as http:
            inputs = [*bodies()]
            for name, (content, words) in stalls.sheets().items():
                file = (await http.post("/uploads", params={"name": name}, content=content)).json()["file"]
                inputs.append((f"sheet: {name}", "/batches", {"playbook": "look_up", "file": file}, 1, words))
            await http.post("/runs", json={"playbook": "look_up", "output_schema": {}})  # The first imports.
            print(f"{'input':42}at once answer s healthz s  CPU s")
            passed = [await timed(http, server, *each) for each in inputs if options.only in each[0]]
        print(f"{sum(passed)} of {len(passed)} passed. serve has {server.memory_info().rss / 1e6:.0f} MB.")
        process.terminate()
        process.wait()
    return all(passed)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--only", default="", help="Send only the inputs whose names have this text.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        raise SystemExit(not asyncio.run(trial(Path(folder), options)))


if __name__ == "__main__":
    main()
