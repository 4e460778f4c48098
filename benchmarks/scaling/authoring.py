"""The workbench on a large page, and a dry run that lists many requests."""

import asyncio
import json
import subprocess
import sys

from benchmarks.scaling import pages
from benchmarks.scaling.bench import CLI, HTTP


async def workbench(at):
    async def prepare(size):
        number = pages.orders(size)[-1]["Number"]
        lines = f"open: {at.page(pages.table(size))}\nclick: Edit, in_row: {{Number: '{number}'}}\n"
        command = [sys.executable, "-m", "deskhand", "try", "--site", at.arena.site.name, "--json"]

        async def job():
            options = {"env": at.arena.command.env, "input": lines, "text": True, "capture_output": True}
            ended = await asyncio.to_thread(subprocess.run, command, check=True, **options)
            assert f"/seen/{number}" in at.pages.gets, [*map(json.loads, ended.stdout.splitlines())]

        return job

    yield await at.compare("`deskhand try`, from its start to a click", CLI, 500, "rows", prepare)


async def dry_run(at):
    async def prepare(size):
        asks = "".join(
            f"fetch('/widgets/{chr(97 + n // 26)}{chr(97 + n % 26)}', {{method: 'POST'}});"
            for n in range(size)
        )
        page = at.page(f"{pages.DESK}<script>{asks}</script>")
        steps = {"open": page}, {"fill": "Note", "with": "Late"}, {"click": "Save"}
        name = at.playbook(*steps, may_write=["POST /notes/*"])

        async def job():
            result = await at.run(HTTP, "failed", playbook=name, dry_run=True)
            assert (len(result.requests), at.pages.posts) == (size, [])

        return job

    yield await at.compare("a dry run's list of requests", HTTP, 4, "requests", prepare)


CASES = {each.__name__: each for each in (workbench, dry_run)}
