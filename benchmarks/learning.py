"""Jobs are done once by a scripted model, learned, and run with other values, on three real apps.

usage: python -m benchmarks.learning [WORDS...]     only the jobs whose name or app has one of the words
"""

import asyncio
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from deskhand.errors import DeskhandError
from deskhand.workers.worker import running_worker
from tests.learning.jobs import JOBS, bare_site, done_again, done_by_model, learn
from tests.support.apps import SQLAdmin, Wagtail
from tests.support.rig import rig_at
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Shop

APPS = {"shop": Shop, "sqladmin": SQLAdmin, "wagtail": Wagtail}


async def trial(rig, model, folder, app, job):
    os.environ["SHOP_URL"] = app.url
    first = await done_by_model(rig, model, bare_site(folder, job.app), app.url, job)
    learned = await learn(rig, folder, first.run_id)
    print(learned.text, learned.tested, *learned.notes, sep="\n")
    assert learned.passed
    await done_again(rig, folder, app, job)


async def main(words, home):
    jobs = {name: job for name, job in JOBS.items() if any(word in f"{name} {job.app}" for word in words)}
    passed = 0
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        os.environ.update(model.env)
        apps = {name: stack.enter_context(APPS[name](home)) for name in {job.app for job in jobs.values()}}
        async with rig_at(home) as rig, running_worker(rig.settings, rig.runs.temporal, slots=1):
            for name, job in jobs.items():
                print(f"== {job.app}: {name}", flush=True)
                try:
                    await trial(rig, model, home / "playbooks", apps[job.app], job)
                    passed += 1
                except (AssertionError, DeskhandError) as error:
                    print(f"FAILED: {error}")
    print(f"{passed} of {len(jobs)} jobs ran with other values, with no model call and the right rows.")
    return passed == len(jobs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        sys.exit(not asyncio.run(main(sys.argv[1:] or [""], Path(home))))
