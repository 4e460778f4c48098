"""The HTTP API on a port of its own, in the test's process, before the rig's Temporal and worker."""

import json
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from pydantic import SecretStr

from deskhand.api.auth.keys import Keys
from deskhand.api.server import listen, serving_api, url_of
from deskhand.api.service import Service
from tests.support.rig import CREDENTIALS

KEYS = {"admin": "admin-key-0123456789", "dana": "dana-key", "backend": "backend-key", "viewer": "viewer-key"}
_NAMED = "dana:approve:dana-key,backend:run:backend-key,viewer:read:viewer-key"


def bearer(name):
    return {"Authorization": f"Bearer {KEYS[name]}"}


@dataclass
class Served:
    url: str
    http: httpx.AsyncClient
    service: Service

    async def start(self, directive=None, *, key=None, wait=None, **fields):
        """Posts a run with the shop's credentials, and gives the answer's body."""
        response = await self.http.post(
            "/runs",
            json={"directive": directive, "credentials": CREDENTIALS, **fields},
            params={"wait": wait} if wait else {},
            headers={"Idempotency-Key": key} if key else {},
        )
        assert response.is_success, response.text
        return response.json()

    async def events(self, stream_url, **headers):
        """All of a stream, which must close by itself."""
        text = (await self.http.get(stream_url, headers=headers)).text
        return [json.loads(line[5:]) for line in text.split("\n") if line.startswith("data:")]


@asynccontextmanager
async def api_for(rig, playbooks, url, *, queue=None, port=0, **settings):
    """`url` is the shop's. The API has no secrets of its own, unless a test puts them in the environment."""
    keyed = {"api_key": SecretStr(KEYS["admin"]), "api_keys": SecretStr(_NAMED), "playbooks": playbooks}
    settings = rig.settings.model_copy(update=keyed | settings)
    service = Service(settings, rig.runs, task_queue=queue or rig.queue, env={"SHOP_URL": url})
    with listen("127.0.0.1", port) as listener:
        base = url_of(listener)
        limits = httpx.Limits(max_connections=None)
        async with (
            serving_api(service, Keys(settings), listener),
            httpx.AsyncClient(
                base_url=base, headers=bearer("admin"), timeout=150, limits=limits, trust_env=False
            ) as http,
        ):
            yield Served(base, http, service)


def banner(process):
    """What a `serve` or an `api` has printed, by heading. Its log is read on, so that it never blocks."""
    process.log = []
    threading.Thread(target=lambda: process.log.extend(process.stderr), daemon=True).start()
    return {line[:13].strip(): line[13:].split()[0] for line in process.banner.splitlines()}
