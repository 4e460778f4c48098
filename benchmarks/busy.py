"""Healthy runs on a page that never rests, with no `requests` rules. Every one must succeed, once.

    python -m benchmarks.busy [--runs 200]

The page sends beacons, polls, and keeps a WebSocket alive. Half the runs have a `may_write`; in the
other half, which have none, the page polls by POST as well.
"""

import argparse
import asyncio
import sys
import tempfile
from collections import Counter
from pathlib import Path

from aiohttp import web

from tests.support.pages import Pages
from tests.support.rig import Command, write_site

NOISE = """<script>
const socket = new WebSocket(`ws://${location.host}/live`);
setInterval(() => socket.readyState === 1 && socket.send('{"type":"ping"}'), 100);
setInterval(() => navigator.sendBeacon('/stats', `t=${Date.now()}`), 150);
addEventListener('pagehide', () => navigator.sendBeacon('/stats', `left=${Date.now()}`));
setInterval(() => fetch(`/poll?t=${Date.now()}`), 100);
if (location.search.includes('post=yes'))
  setInterval(() => fetch('/poll', {method: 'POST', body: `t=${Date.now()}`}), 250);
</script>"""
PLAYBOOK = """
params: {number: text, post: text}
steps:
  - open: /form?post=${post}
  - fill: Number
    with: ${number}
  - click: Refund
    expect: Refunded ${number}
done_when:
  - open: /list?post=${post}
  - expect: Refunded ${number}
"""
MAY_WRITE = "may_write: [{request: POST /refund, carrying: {number: '${number}'}}]"


def serve_busy_pages(pages, rows):
    async def refund(request):
        rows.append((await request.post())["number"])
        raise web.HTTPSeeOther(f"/list?{request.headers['Referer'].partition('?')[2]}")

    async def listing(_):
        items = "".join(f"<li>Refunded {number}" for number in rows)
        return web.Response(text=f"<ul>{items}</ul>{NOISE}", content_type="text/html")

    async def poll(_):
        return web.json_response([], headers={"Connection": "close"})

    async def live(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for _ in socket:
            await socket.send_json({"type": "pong"})
        return socket

    form = "<form method=post action=/refund><input name=number title=Number><button>Refund</button></form>"
    pages.routes |= {"/form": form + NOISE, "/refund": refund, "/list": listing, "/poll": poll, "/live": live}


async def busy(runs, folder):
    playbooks = write_site(
        folder / "playbooks", "url: ${env.SHOP_URL}", yes=PLAYBOOK, no=PLAYBOOK + MAY_WRITE
    )
    rows, statuses = [], Counter()
    async with Pages() as pages:
        serve_busy_pages(pages, rows)
        command = Command.at(folder / "home", playbooks, pages.url)
        with command.serving("--slots", 1, "--port", 0):
            for number in range(runs):
                post = "yes" if number % 2 else "no"
                params = ("--param", f"number=N{number}", "--param", f"post={post}")
                result = await command.result("run", "--playbook", post, *params)
                statuses[result.status] += 1
                if result.error:
                    print(number, result.error.message, file=sys.stderr)
    print(f"{dict(statuses)}; {len(rows)} rows, {len(set(rows))} distinct.")
    return statuses["succeeded"] == len(rows) == len(set(rows)) == runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sys.exit(not asyncio.run(busy(parser.parse_args().runs, Path(folder))))
