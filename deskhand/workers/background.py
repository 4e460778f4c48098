"""A worker's background services: exporting telemetry, registering search attributes, deleting old runs."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Interceptor

from deskhand.core.settings import Settings
from deskhand.core.telemetry.exporting import is_exporting
from deskhand.storage.retention import keep_sweeping
from deskhand.storage.store import Store
from deskhand.workflows.run.status_display import ATTRIBUTES

log = logging.getLogger(__name__)
LAST_EXPORT_SECONDS = 3
_ASKING = timedelta(seconds=5)


@dataclass(frozen=True)
class WorkerServices:
    interceptors: Sequence[Interceptor]
    searchable: bool


@asynccontextmanager
async def worker_services(
    settings: Settings, client: Client, store: Store, name: str, slots: int, *, runs: bool
) -> AsyncIterator[WorkerServices]:
    """Runs the services during the block. Search attributes and retention need the `runs` role."""
    async with AsyncExitStack() as stack:
        interceptors: list[Interceptor] = []
        if is_exporting():
            from deskhand.workers.telemetry.sdk import Telemetry
            from deskhand.workers.telemetry.spans import Spans

            telemetry = Telemetry(name)
            telemetry.metrics.slots.add(slots)
            telemetry.metrics.busy_slots.add(0)
            stack.push_async_callback(lambda: asyncio.to_thread(_close, telemetry.closers()))
            interceptors.append(Spans(telemetry))
        if runs and settings.retention_days:
            sweeping = asyncio.create_task(
                keep_sweeping(store, client, timedelta(days=settings.retention_days))
            )
            stack.push_async_callback(asyncio.wait, [sweeping])
            stack.callback(sweeping.cancel)
        yield WorkerServices(
            interceptors, runs and await is_searchable(client, register=not settings.uses_service)
        )


async def is_searchable(client: Client, *, register: bool) -> bool:
    """Whether the namespace has Deskhand's search attributes. With `register`, adds them if it does not.

    Only the embedded server is changed, since a shared namespace allows only a few custom attributes.
    """
    # A query needs no operator's rights, and fails on a name that is not registered.
    query = " AND ".join(f"{key.name} = '-'" for key in ATTRIBUTES) + " AND WorkflowId = '-'"
    with suppress(RPCError):
        await client.count_workflows(query, rpc_timeout=_ASKING)
        return True
    if not register:
        log.info(
            "Runs get no search attributes, as %s are not registered.", ", ".join(k.name for k in ATTRIBUTES)
        )
        return False
    kinds = {key.name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD for key in ATTRIBUTES}
    with suppress(RPCError):  # Another worker may be doing the same.
        request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=kinds)
        await client.operator_service.add_search_attributes(request, timeout=_ASKING)
    return await is_searchable(client, register=False)


def _close(closers: list[Callable[[], object]]) -> None:
    """Flushes the exporters with a deadline, so that a dead collector cannot delay a command's exit."""
    threads = [threading.Thread(target=closer, daemon=True) for closer in closers]
    deadline = time.monotonic() + LAST_EXPORT_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if any(thread.is_alive() for thread in threads):
        log.warning("Some telemetry was not delivered. Check OTEL_EXPORTER_OTLP_ENDPOINT.")
