"""`Service`, the clients and caches that all routes share, and the routes' common parameter types."""

import asyncio
import os
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Query, Request
from pydantic import AfterValidator

from deskhand.api.backlog import Backlog
from deskhand.api.batches.counts import BatchCounts
from deskhand.api.batches.progress import Sheets
from deskhand.api.event_streams import Feeds
from deskhand.api.queued_runs import QueuedRuns
from deskhand.api.screens import Screens
from deskhand.api.workbench.sessions import Workbenches
from deskhand.core.settings import Settings
from deskhand.playbooks.library.cache import CachedLibrary, LibraryCache
from deskhand.runs.jobs import TASK_QUEUE
from deskhand.sdk.types import run_url as run_url
from deskhand.storage.catalog import Catalog
from deskhand.storage.secrets import Vault
from deskhand.workflows.client.runs import Runs

CALL_SECONDS = 15
"""How long a request waits for Temporal or a worker to accept it."""
LONGEST_WAIT = 3600


class Service:
    """The clients and caches of one API process. Nothing here is lost for good when the process ends."""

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
        """True if this process is also the worker, so a secret or a model that it lacks is an error."""
        self.closing = asyncio.Event()
        """Set when the server is to end, so that open streams and waiting requests return."""
        self.feeds = Feeds(runs)
        self.screens = Screens(runs, Vault(settings), self.closing)
        self.backlog = Backlog(runs, task_queue, settings.max_queued)
        self.queued_runs = QueuedRuns(runs, task_queue)
        self.workbenches = Workbenches(settings)
        self.sheets = Sheets(self.store)
        self.batch_counts = BatchCounts(runs, self.sheets)
        self.catalog = Catalog(self.store)
        self.batch_checks = asyncio.Semaphore(2)
        """Limits how many batches are checked at once, and so the memory that they take."""
        self.schema_check = asyncio.Lock()
        self._library_cache, self._library_lock = LibraryCache(settings.playbooks, env), asyncio.Lock()

    async def library(self) -> CachedLibrary:
        """The playbooks as they are on disk now."""
        async with self._library_lock:
            library = self._library_cache.library()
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
        description="Wait up to this many seconds for the run to end or to need a person.",
    ),
]
