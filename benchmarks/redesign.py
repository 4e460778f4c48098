"""A batch meets a redesign that only a model can follow. Then the repair is applied, all by command.

usage: python -m benchmarks.redesign [ROWS]     the model is scripted, and the site's POSTs are the witness
"""

import asyncio
import re
import socket
import sys
import tempfile
from collections import Counter
from pathlib import Path

from aiohttp import web

from tests.runs.healing import note
from tests.support.pages import Pages
from tests.support.rig import Command, write_site
from tests.support.scripted_model import ScriptedModel, call, done

SLOTS = 2
JOB = note.JOB.replace("  - click", "\n  # The banner is the only sign.\n  - click") + (
    'may_write:\n  - request: POST /save\n    carrying: {number: "${order}"}\n'
)
PATCHED = JOB.replace("  - fill", "  - click: Extras\n  - fill").replace("Save", "Make it so")
BEFORE = f"{note.NOTE}<button>Save</button>"
AFTER = (
    '<button type="button" onclick="more.innerHTML = `<label>Note <textarea name=note></textarea></label>`">'
    'Extras</button><div id="more"></div><button>Make it so</button>'
)


def script(request):
    """Rows are handed off side by side, so each answer rests on its own conversation."""
    turn = sum(each["role"] == "assistant" for each in request.body["messages"])
    order = re.search(r"B-\d+", request.text)[0]
    moves = [
        ("click", "Extras", {}),
        ("fill", "Note", {"text": f"About {order}"}),
        ("click", "Make it so", {}),
    ]
    if turn >= len(moves):
        return done()
    tool, name, more = moves[turn]
    return call(tool, ref=request.ref(name), **more)


async def trial(folder, pages, model, count):
    form = BEFORE

    async def page(request):
        number = request.query["number"]
        fields = f'<input hidden name=number value="{number}">{form}'
        html = f"<h1>Order {number}</h1><form method=post action=/save>{fields}</form>"
        return web.Response(text=html, content_type="text/html")

    async def deskhand(*arguments):
        printed = await asyncio.to_thread(command, *arguments)
        assert printed.code == 0, printed
        return printed

    async def run(order):
        return (await deskhand("run", "--playbook", "note", "--param", f"order={order}", "--json")).json

    pages.routes |= {"/order": page, "/save": "Stored"}
    books = write_site(folder / "playbooks", site=f"url: {pages.url}", note=JOB)
    file, rows, orders = (
        books / "shop/note.yaml",
        folder / "rows.csv",
        [f"B-{2001 + n}" for n in range(count)],
    )
    rows.write_text("\n".join(["order", *orders, ""]))
    command = Command.at(folder / "home", books, pages.url, DESKHAND_MODEL=model.name, **model.env)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with command.serving("--slots", SLOTS, "--port", port):
        assert (await run("B-1000"))["path"] == "playbook"
        form = AFTER
        await deskhand("batch", "note", rows, "--out", folder / "out.csv")
        listed = (await deskhand("runs", "--limit", count + 1, "--json")).json
        print(f"Paths, with the run before: {dict(Counter(each['path'] for each in listed))}.")
        print(f"Model calls: {len(model.requests)}.")
        handed_off = [each["run_id"] for each in listed if each["path"] == "handoff"]
        assert sorted((each["number"], each["note"]) for each in pages.posts[1:]) == [
            (order, f"About {order}") for order in orders
        ]
        calls = len(model.requests)
        shown = await deskhand("learn", handed_off[0])
        print(shown.stdout, shown.stderr)
        assert file.read_text() == JOB and "comes after it" not in shown.stdout + shown.stderr
        await deskhand("learn", handed_off[0], "--apply")
        assert file.read_text() == PATCHED, file.read_text()
        assert (await run("B-9000"))["path"] == "playbook"
        assert (len(model.requests), len(pages.posts)) == (calls, count + 2)
        print("The patch changed the broken lines alone, and the next run followed the playbook.")
        assert len(handed_off) < count, "Every row called the model."


async def main(count):
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(script) as model:
        async with Pages() as pages:
            await trial(Path(folder), pages, model, count)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 12))
