"""What the routes share. All of it can be lost without harm."""

import asyncio
import os
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Query, Request
from pydantic import AfterValidator

from deskhand.api.backlog import Backlog
from deskhand.api.event_streams import Feeds
from deskhand.api.queued_runs import QueuedRuns
from deskhand.core.settings import Settings
from deskhand.playbooks.library.cache import KeptLibrary, LibraryCache
from deskhand.runs.jobs import TASK_QUEUE
from deskhand.sdk.types import run_url as run_url
from deskhand.workflows.client.runs import Runs

CALL_SECONDS = 15
"""How long a request waits for Temporal or a worker to take it."""
LONGEST_WAIT = 3600


class Service:
    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        *,
        task_queue: str = TASK_QUEUE,
        temporal_ui: str | None = None,
        is_worker: bool = False,
        env: Mapping[str, str] = os.environ,
    ) -> None:
        self.settings, self.runs, self.task_queue, self.env = settings, runs, task_queue, env
        self.temporal, self.store = runs.temporal, runs.store
        self.temporal_ui = settings.temporal_ui or temporal_ui
        self.is_worker = is_worker
        """A secret or a model that this process lacks, no worker has either."""
        self.closing = asyncio.Event()
        """Set when the server is to end, so that streams and waits let go."""
        self.feeds = Feeds(runs)
        self.backlog = Backlog(runs, task_queue, settings.max_queued)
        self.unbegun = QueuedRuns(runs, task_queue)
        self._shelf, self._reading = LibraryCache(settings.playbooks, env), asyncio.Lock()

    async def library(self) -> KeptLibrary:
        """The playbooks as they are on disk now."""
        async with self._reading:
            library = self._shelf.library()
            if not library.is_read:
                await asyncio.to_thread(library.read_headings)
            return library


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _unquoted(text: str) -> str:
    return unquote(text)


Api = Annotated[Service, Depends(_service)]
RunId = Annotated[str, AfterValidator(_unquoted)]
Wait = Annotated[
    float,
    Query(
        ge=0,
        le=LONGEST_WAIT,
        description="Hold the answer this many seconds, or until the run ends or waits.",
    ),
]
