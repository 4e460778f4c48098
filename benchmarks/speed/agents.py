"""The agent beside browser-use. One scripted model answers both at once, with the same four turns.

The plan's time is read from the run's history. The proof's is what a run that states one takes more.
"""

import asyncio
import json
import re
import statistics
import subprocess
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.speed.apps import end_group
from benchmarks.speed.arena import arena
from benchmarks.speed.jobs import Cancel
from benchmarks.speed.race import Target, race
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.rig import ROOT, clean_env, rig_at
from tests.support.scripted_model import ScriptedModel, call, done, plan

PEER = "browser-use==0.13.*"
VENV = ROOT / ".cache/peers"
OFFLINE = {"ANONYMIZED_TELEMETRY": "false", "BROWSER_USE_VERSION_CHECK": "false"}
TASK = "Set order {order} to Cancelled, with the note Customer request"
THEIRS, MOVES = "browser-use 0.13", "Deskhand: the same moves"
PLANNED, PROVED = "Deskhand: with the plan", "Deskhand: with the plan and the proof"


def our_turns(url, order):
    return [
        lambda r: call("open", url=f"/admin/shop/order/?q={order}"),
        lambda r: call("click", ref=r.ref(order, "link")),
        lambda r: [
            call("select", ref=r.ref("Status"), text="Cancelled"),
            call("fill", ref=r.ref("Note"), text="Customer request"),
            call("click", ref=r.ref("Save")),
        ],
        lambda r: done(),
    ]


def proving_turns(url, order):
    proof = call("done_when", url=f"/admin/shop/order/?q={order}", row={"Number": order}, expect="Cancelled")
    first, *rest = our_turns(url, order)
    return [first, lambda r: proof, *rest]


def their_turns(url, order):
    def index(request, element):
        return int(re.findall(rf"\[(\d+)\]<{element}", request.text)[-1])

    turns = [
        lambda r: [{"navigate": {"url": f"{url}/admin/shop/order/?q={order}"}}],
        lambda r: [{"click": {"index": index(r, rf"a\b[^>]*>\s*{order}\b")}}],
        lambda r: [
            {"select_dropdown": {"index": index(r, "select[^>]*name=status"), "text": "Cancelled"}},
            {"input": {"index": index(r, r"\w+[^>]*name=note"), "text": "Customer request"}},
            {"click": {"index": index(r, "input[^>]*name=_save")}},
        ],
        lambda r: [{"done": {"text": "Done.", "success": True}}],
    ]
    words = {"evaluation_previous_goal": "", "memory": "", "next_goal": ""}
    return [lambda r, turn=turn: json.dumps(words | {"action": turn(r)}) for turn in turns]


def _peer_python():
    if not (VENV / "bin/browser-use").exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", VENV], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", VENV / "bin/python", PEER], check=True)
    return VENV / "bin/python"


@asynccontextmanager
async def _browser_use(at, model):
    """Gives a function that has browser-use do a task, signed in. Its Chromium ends with the block."""
    page = await at.signed_in_page()
    await page.context.storage_state(path=(login := at.folder / "login.json"))
    await page.context.browser.close()
    peer = await asyncio.create_subprocess_exec(
        *(_peer_python(), "-P", Path(__file__).with_name("peer.py"), find_browser(Settings()), login),
        env=clean_env(XDG_CONFIG_HOME=at.folder, TMPDIR=at.folder, **OFFLINE, **model.env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )

    async def do(task):
        peer.stdin.write(task.encode() + b"\n")
        assert (answer := await peer.stdout.readline()) == b"True\n", answer

    try:
        yield do
    finally:
        peer.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(peer.wait(), 10)
        finally:
            end_group(peer)
        await peer.wait()


async def _plan_time(rig, run_id):
    """The milliseconds from the scheduling of the plan's activity to its completion."""
    events = await rig.events(run_id)
    asked = next(  # The turns are in a child workflow, and the plan comes before them in any case.
        event
        for event in events
        if event.activity_task_scheduled_event_attributes.activity_type.name == "model_turn"
    )
    [answered] = (
        event
        for event in events
        if event.activity_task_completed_event_attributes.scheduled_event_id == asked.event_id
    )
    return answered.event_time.ToMilliseconds() - asked.event_time.ToMilliseconds()


async def agents(options):
    with ScriptedModel() as model:
        async with arena(Cancel, DESKHAND_MODEL=model.name, **model.env) as at:
            notes, planned, rounds = {}, [], options.rounds or Cancel.rounds

            async def ours(task, verified):
                result = await at.client.run(task)
                ended = result.status, result.path, result.verified
                assert ended == ("succeeded", "agent", verified), result.summary
                if not verified:
                    planned.append(result.run_id)

            def contestant(name, turns, do):
                async def run(params):
                    left = turns(at.url, params["order"])
                    model.requests.clear()
                    model.plans.clear()
                    values = ["Cancelled", "Customer request"]
                    model.plan = plan(records=[params["order"]], values=values, deeds=[], labels=["Save"])
                    model.script = lambda request: left.pop(0)(request)
                    await do(TASK.format(**params))
                    texts = [
                        re.sub(r"base64,[\w+/=]+", "", each.raw) for each in (*model.plans, *model.requests)
                    ]
                    images = sum(text.count("data:image") for text in texts)
                    notes[name] = f"{sum(map(len, texts)):,} characters, {images} images"

                return name, run

            async with _browser_use(at, model) as theirs:
                contestants = (
                    contestant(THEIRS, their_turns, theirs),
                    contestant(PLANNED, our_turns, partial(ours, verified=False)),
                    contestant(PROVED, proving_turns, partial(ours, verified=True)),
                )
                result = await race(
                    "the agent, signed in", dict(contestants), rounds, at.job, options.warm_up
                )
            async with rig_at(at.folder / "home") as rig:
                plans = [await _plan_time(rig, run_id) for run_id in planned[-rounds:]]
    result.times[MOVES] = [whole - part for whole, part in zip(result.times[PLANNED], plans, strict=True)]
    beside = (
        f"the plan adds {statistics.median(plans):,.0f} ms and the proof "
        f"{result.median(PROVED) - result.median(PLANNED):,.0f} ms; "
        f"{result.median(THEIRS) / result.median(PROVED):.2f}x with both"
    )
    result.notes, result.targets = notes, [Target(MOVES, THEIRS, 5, beside)]
    yield result
