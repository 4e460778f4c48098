"""The routes that start, list, read and stream runs."""

import asyncio
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Header, Query, Response
from sse_starlette import EventSourceResponse

from deskhand.api.admission import NewRun, admit
from deskhand.api.auth.access import Reader, Runner
from deskhand.api.errors import error_responses
from deskhand.api.repeats import Repeat, repeated_run
from deskhand.api.service import CALL_SECONDS, Api, RunId, Service, Wait, run_url
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.events import Event
from deskhand.core.results import Result, RunPath, Status
from deskhand.runs.jobs import LONGEST_KEY, run_id_for
from deskhand.sdk.types import Started
from deskhand.storage import listing
from deskhand.storage.catalog import folded
from deskhand.storage.index import CURSOR, Filter, RunPage
from deskhand.workflows.client.runs import Handle

router = APIRouter(tags=["runs"])

Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]+$",
        max_length=LONGEST_KEY,
        description="The same key with the same input gives the same run. It becomes the run's id.",
    ),
]
_NEEDS_A_PERSON = ("waiting", "needs_review")
_PING_SECONDS = 15


class _Stream(Response):
    media_type = "text/event-stream"


class ResultWithStream(Result):
    stream_url: str


@router.post(
    "/runs",
    status_code=202,
    responses={200: {"model": ResultWithStream}, **error_responses(409, 413, 429)},
    response_model=Started,
)
async def start_run(
    api: Api,
    caller: Runner,
    body: NewRun,
    key: Key = None,
    wait: Wait = 0,
    rerun: Annotated[
        bool, Query(description="Whether to run again if this key's run did not succeed and sent no write.")
    ] = True,
) -> Response:
    """Start a run. With `wait`, the response is the run's result so far, in place of just its id."""
    if key in (".", ".."):
        raise DeskhandError(Code.INVALID_INPUT, f'"{key}" cannot be part of a URL. Use another key.')
    request = (await admit(api, body)).model_copy(update={"started_by": caller.name})
    run_id, handle = run_id_for(request, key), None
    record = await api.store.record_for(run_id, request) if run_id == key else None
    if not (record and record.result.ended and not (rerun and record.frees_its_key)):
        async with asyncio.timeout(CALL_SECONDS), api.backlog.place_for(run_id):
            handle = await api.runs.start(run_id, request, api.task_queue)
    url = run_url(run_id)
    answer: Model = Started(run_id=run_id, stream_url=f"{url}/stream")
    if wait:
        answer = ResultWithStream(
            **dict(await wait_for_run(api, run_id, wait, handle)), stream_url=f"{url}/stream"
        )
    return Response(answer.model_dump_json(), 200 if wait else 202, {"Location": url}, "application/json")


class CheckedRun(Model):
    repeats: Repeat | None
    """The newest recent run that had the same playbook and required params, and wrote or still may."""


@router.post("/runs/check", responses=error_responses(413))
async def check_run(api: Api, _: Runner, body: NewRun) -> CheckedRun:
    """Check a job as `POST /runs` does, and find the recent run that it would repeat. Nothing is started."""
    request = await admit(api, body)
    return CheckedRun(repeats=await repeated_run(api, request))


async def wait_for_run(api: Service, run_id: str, seconds: float, handle: Handle | None = None) -> Result:
    """Return the run once it ends or needs a person, or when `seconds` pass or the server shuts down."""
    if seconds:
        settled = asyncio.create_task(api.runs.settled(run_id, handle))
        closing = asyncio.create_task(api.closing.wait())
        try:
            await asyncio.wait([settled, closing], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if settled.done():
                return settled.result()
        finally:
            settled.cancel()
            closing.cancel()
    async with asyncio.timeout(CALL_SECONDS):
        return await api.runs.get(run_id)


@router.get("/runs")
async def list_runs(
    api: Api,
    _: Reader,
    status: Annotated[list[Status] | None, Query(description="Repeat it to match any of several.")] = None,
    site: str | None = None,
    playbook: Annotated[
        str | None, Query(description="The playbook's full name, or a short one that is unique.")
    ] = None,
    path: RunPath | None = None,
    since: Annotated[datetime | None, Query(description="Started at this time or later.")] = None,
    until: Annotated[datetime | None, Query(description="Started before this time.")] = None,
    waiting: Annotated[
        bool | None, Query(description="Whether the run is `waiting` or `needs_review`.")
    ] = None,
    q: Annotated[
        str, Query(max_length=300, description="Words that are all in the id, playbook, directive or params.")
    ] = "",
    order: Literal["newest", "oldest"] = "newest",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[str | None, Query(pattern=CURSOR, description="The `next` of the page before.")] = None,
) -> RunPage:
    """List the runs that match the filters, by default newest first."""
    statuses = set[str](status or ())
    if waiting is not None:
        statuses = {each for each in statuses or get_args(Status) if (each in _NEEDS_A_PERSON) == waiting}
        if not statuses:
            return RunPage(runs=[])
    if playbook and "/" not in playbook:
        names = [name for name in (await api.library()).playbooks() if name.partition("/")[2] == playbook]
        names = [f"{site}/{playbook}"] if site else names
        if names[1:]:
            raise DeskhandError(Code.INVALID_INPUT, f"The playbook could be {' or '.join(names)}. Say which.")
        playbook = names[0] if names else playbook
    wanted = Filter(frozenset(statuses), site, playbook, path, since, until, cursor)
    # A process that is the worker too begins every run at once.
    queued = (
        await api.queued_runs.rows() if not api.is_worker and (not statuses or "queued" in statuses) else []
    )
    words = folded(q).split()
    queued = [
        row
        for row in queued
        if all(w in folded(f"{row.run_id} {row.playbook} {row.directive}") for w in words)
    ]
    source = partial(api.catalog.search, query=q) if words else None
    return await listing.page(
        api.store, wanted, limit, api.runs.refreshed, queued, source=source, oldest_first=order == "oldest"
    )


@router.get("/runs/{run_id}", responses=error_responses(404))
async def read_run(api: Api, _: Reader, run_id: RunId, wait: Wait = 0) -> Result:
    """Return a run's result, or its progress so far if it has not ended."""
    return await wait_for_run(api, run_id, wait)


@router.get(
    "/runs/{run_id}/stream",
    response_class=_Stream,
    responses={
        200: {"model": Event, "description": "Server-sent events. The `data` of each is an Event."},
        204: {"description": "The run has ended, and no event follows `Last-Event-ID`."},
        **error_responses(404),
    },
)
async def stream_run(
    api: Api,
    _: Reader,
    run_id: RunId,
    last_event_id: Annotated[int | None, Header(alias="Last-Event-ID", ge=0, le=10**9)] = None,
    after: Annotated[
        int, Query(ge=0, le=10**9, description="`Last-Event-ID`, for a client that cannot set headers.")
    ] = 0,
) -> Response:
    """Stream the events after `Last-Event-ID`. The last event carries the result and ends the stream."""
    after = after if last_event_id is None else last_event_id
    async with asyncio.timeout(CALL_SECONDS):
        ended_feed = await api.feeds.ended(run_id)
    if not ended_feed:
        return EventSourceResponse(api.feeds.follow(run_id, after), ping=_PING_SECONDS, sep="\n")
    frames = ended_feed.frames[after:]
    return _Stream(b"".join(frames)) if frames else Response(status_code=204)
