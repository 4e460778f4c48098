"""Schemathesis against every route of the HTTP API. It fails on a 5xx, or an answer off its schema.

    python -m benchmarks.fuzz [OPTIONS OF `schemathesis run`]

No worker is up, so no run opens a page and no webhook is sent, whatever addresses it makes up.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.api import KEYS, api_for
from tests.support.records import stored_run
from tests.support.rig import rig_at, write_site

# Half-real requests get past the first checks. Nothing would end a wait.
CONFIG = """
[parameters]
"query.wait" = 0

[dictionaries]
runs = { values = ["succeeded", "failed"] }
playbooks = { values = ["shop/list_open_orders", "cancel_order", "refund_order"] }
directives = { values = ["Cancel order 1", "Refund 5 on order 1", "Read the page"] }

[parameters."path.run_id"]
dictionary = "runs"
probability = 0.5

[parameters."body.playbook"]
dictionary = "playbooks"
probability = 0.6

[parameters."body.directive"]
dictionary = "directives"
probability = 0.6
"""


async def trial(folder):
    (folder / "schemathesis.toml").write_text(CONFIG)
    async with (
        rig_at(folder / "home", "unserved") as rig,
        api_for(rig, write_site(folder / "books"), "http://shop.invalid", max_queued=10**6) as api,
    ):
        for status in ("succeeded", "failed"):
            await rig.runs.store.save(stored_run(status, 0, status))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {KEYS['admin']}", "--request-timeout", "60"]
        command += [
            "--checks",
            "not_a_server_error,response_schema_conformance",
            "--suppress-health-check",
            "all",
        ]
        return await asyncio.to_thread(subprocess.call, [*command, *sys.argv[1:]], cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(asyncio.run(trial(Path(scratch))))
