"""Jobs are done once by a scripted model, learned, and run with other values, on three real apps.

usage: python -m benchmarks.learning [WORDS...]     only the jobs whose name or app has one of the words
"""

import asyncio
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.runs.learning.jobs import JOBS, bare_site, done_again, done_by_model
from tests.runs.learning.recordings import SECRETS
from tests.support.apps import SQLAdmin, Wagtail
from tests.support.rig import Command
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Shop

APPS = {"shop": Shop, "sqladmin": SQLAdmin, "wagtail": Wagtail}


async def trial(home, model, app, job):
    command = Command.at(home, bare_site(home / "playbooks", job.app), app.url)
    run = partial(command.result, "run", *SECRETS)
    first = await done_by_model(partial(run, "--model", model.name, **model.env), model, job)
    learned = command("learn", first.run_id, *SECRETS)
    print(learned.stdout, learned.stderr, sep="")
    assert learned.code == 0
    await done_again(run, app, job)


async def main(words, home):
    jobs = {name: job for name, job in JOBS.items() if any(word in f"{name} {job.app}" for word in words)}
    passed = 0
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        apps = {name: stack.enter_context(APPS[name](home)) for name in {job.app for job in jobs.values()}}
        with Command.at(home, home / "playbooks", "", **model.env).serving("--slots", 1, "--port", 0):
            for name, job in jobs.items():
                print(f"== {job.app}: {name}", flush=True)
                try:
                    await trial(home, model, apps[job.app], job)
                    passed += 1
                except AssertionError as error:
                    print(f"FAILED: {error}")
    print(f"{passed} of {len(jobs)} jobs ran with other values, with no model call and the right rows.")
    return passed == len(jobs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        sys.exit(not asyncio.run(main(sys.argv[1:] or [""], Path(home))))
