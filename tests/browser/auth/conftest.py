import itertools
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.browser.auth.portal import Portal, site_yaml
from tests.support.rig import Rig

PLAYBOOKS = {
    "look": "params: {n: text}\nsteps:\n  - open: /\n  - expect: Orders\n",
    "pay": "params: {n: text}\nsteps:\n  - open: /\n  - click: Pay\n    expect: Paid\n",
}


@dataclass
class Desk:
    """Runs on the portal."""

    rig: Rig
    portal: Portal
    folder: Path
    numbers = itertools.count()

    def write(self, site, **playbooks):
        (self.folder / "shop").mkdir(exist_ok=True)
        self.site = site
        for name, text in {"site": site, **playbooks}.items():
            (self.folder / f"shop/{name}.yaml").write_text(text)

    def go_cold(self):
        """Edits site.yaml in a way that has nothing to do with the login. No slot has a session for it."""
        kept = self.site.partition("rejected_when")[0]
        self.write(f"{kept}rejected_when: No way {next(self.numbers)}\n")

    async def start(self, playbook="look", **fields):
        params = {"n": str(next(self.numbers))}
        return await self.rig.start(self.folder, self.portal.url, playbook=playbook, params=params, **fields)

    async def run(self, playbook="look", **fields):
        return await self.rig.runs.result(await self.start(playbook, **fields))

    async def succeeds(self, playbook="look", **fields):
        result = await self.run(playbook, **fields)
        assert result.status == "succeeded", result.summary
        return result

    async def activities(self, run_id):
        scheduled = [e.activity_task_scheduled_event_attributes for e in await self.rig.events(run_id)]
        return [each.activity_type.name for each in scheduled if each.activity_type.name]


@pytest.fixture
async def portal():
    async with Portal() as portal:
        yield portal


@pytest.fixture
def desk(rig, portal, tmp_path):
    desk = Desk(rig, portal, tmp_path)
    desk.write(site_yaml(), **PLAYBOOKS)
    return desk
