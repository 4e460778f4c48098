"""The agent beside browser-use. One scripted model answers both at once, with the same four turns."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

from benchmarks.speed.arena import arena
from benchmarks.speed.jobs import Cancel
from benchmarks.speed.race import race
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.rig import ROOT, clean_env
from tests.support.scripted_model import ScriptedModel, call, done, plan

PEER = "browser-use==0.13.*"
VENV = ROOT / ".cache/peers"
OFFLINE = {"ANONYMIZED_TELEMETRY": "false", "BROWSER_USE_VERSION_CHECK": "false"}
TASK = "Set order {order} to Cancelled, with the note Customer request"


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


async def agents(options):
    with ScriptedModel() as model:
        async with arena(Cancel, DESKHAND_MODEL=model.name, **model.env) as at:
            page = await (await at.launch()).new_page()
            await at.job.sign_in(page, at.url)
            await page.context.storage_state(path=(login := at.folder / "login.json"))
            await page.close()
            peer = await asyncio.create_subprocess_exec(
                *(_peer_python(), "-P", Path(__file__).with_name("peer.py"), find_browser(Settings()), login),
                env=clean_env(XDG_CONFIG_HOME=at.folder, **OFFLINE, **model.env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            notes = {}

            async def theirs(task):
                peer.stdin.write(task.encode() + b"\n")
                assert await peer.stdout.readline() == b"True\n"

            async def ours(task):
                result = await at.client.run(task)
                assert (result.status, result.path) == ("succeeded", "agent"), result.summary

            def contestant(name, turns, do):
                async def run(params):
                    left = turns(at.url, params["order"])
                    model.requests.clear()
                    model.plans.clear()
                    model.plan = plan(
                        records=[params["order"]], values=["Cancelled", "Customer request"], deeds=[]
                    )
                    model.script = lambda request: left.pop(0)(request)
                    await do(TASK.format(**params))
                    texts = [
                        re.sub(r"base64,[\w+/=]+", "", each.raw) for each in (*model.plans, *model.requests)
                    ]
                    images = sum(text.count("data:image") for text in texts)
                    notes[name] = f"{sum(map(len, texts)):,} characters, {images} images"

                return name, run

            both = (
                contestant("browser-use 0.13", their_turns, theirs),
                contestant("Deskhand", our_turns, ours),
            )
            try:
                result = await race("the agent, signed in", dict(both), options.rounds, at.job)
            finally:
                peer.stdin.close()
                await peer.wait()
            result.notes = notes
            yield result
