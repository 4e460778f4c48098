import uuid

import pytest

from tests.support.api import api_for


@pytest.fixture
async def api(rig, playbooks, shop):
    async with api_for(rig, playbooks, shop.url) as api:
        yield api


@pytest.fixture
async def idle_queue(rig):
    """A task queue that no worker polls, so that nothing that is started there ever runs."""
    queue = f"idle-{uuid.uuid4().hex[:8]}"
    yield queue
    query = f"TaskQueue = '{queue}' AND ExecutionStatus = 'Running'"
    async for each in rig.runs.temporal.list_workflows(query):
        await rig.runs.handle(each.id).terminate()
