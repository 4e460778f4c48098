"""Jobs are recorded from real mouse and keyboard events, and replayed with other values and no edit.

usage: python -m benchmarks.recording [NAME...]     needs Xvfb, xdotool and chromium
"""

import asyncio
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.learning import APPS
from tests.runs.learning.jobs import done_again
from tests.runs.learning.person import display
from tests.runs.learning.recordings import RECORDINGS, SECRETS, record, serve_invoices
from tests.support.pages import Pages
from tests.support.rig import Command


async def trial(home, screen, folder, app, job):
    folder.mkdir()
    start = app.url + ("/" if isinstance(app, Pages) else "/admin/")
    printed = await record(job, start, screen, home, folder)
    learned = printed.json
    print(*(learned.get(key) for key in ("site_text", "text", "tested", "notes")), sep="\n")
    assert printed.code == 0, printed.stderr
    (folder / "LICENSE.txt").write_text("All rights reserved.\n")
    run = partial(Command.at(home, folder, app.url).result, "run", *SECRETS)
    await done_again(run, app, replace(job, again=job.again.replace("LICENSE", f"{folder}/LICENSE")))
    assert not isinstance(app, Pages) or app.posts == [{"id": "2"}, {"id": "3"}], app.posts


async def main(names, home):
    passed = 0
    with ExitStack() as stack:
        screen = stack.enter_context(display())
        needed = {RECORDINGS[name].app for name in names} & APPS.keys()
        apps = {name: stack.enter_context(APPS[name](home)) for name in needed}
        async with Pages() as pages:
            serve_invoices(pages)
            with Command.at(home, home / "none", "").serving("--slots", 1, "--port", 0):
                for name in names:
                    print(f"== {name}", flush=True)
                    job = RECORDINGS[name]
                    try:
                        await trial(home, screen, home / name, apps.get(job.app, pages), job)
                        passed += 1
                    except (AssertionError, TimeoutError) as error:
                        print(f"FAILED: {error!r}")
    print(f"{passed} of {len(names)} recordings ran with other values, with no edit and the right rows.")
    return passed == len(names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        sys.exit(not asyncio.run(main(sys.argv[1:] or [*RECORDINGS], Path(home))))
