"""`deskhand.Client`: the Python client of the HTTP API."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self, Unpack
from urllib.parse import quote

from pydantic_core import from_json, to_json

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.events import Event
from deskhand.core.results import Result, RunPath, Status
from deskhand.sdk.blocking import blocking, blocking_iterator
from deskhand.sdk.transport import Outage, Transport, data_lines, read
from deskhand.sdk.types import Options, Started, run_url
from deskhand.storage.index import RunPage

_HOLD_SECONDS = 50
"""The longest that one request waits. Proxies commonly close a request that is idle for a minute."""


class Client:
    """A client of the HTTP API. Each method has a blocking version, whose name ends in `_sync`.

    A refused request raises DeskhandError. A run that fails does not: look at its `status`.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 60) -> None:
        """By default, this uses DESKHAND_URL and DESKHAND_API_KEY, or else the local `deskhand serve`.

        `patience` is the number of seconds for which an unreachable server is retried.
        """
        self._transport = Transport(url, api_key, patience)

    async def run(
        self,
        directive: str | None = None,
        *,
        key: str | None = None,
        credentials: Mapping[str, str] | None = None,
        wait: float | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Starts a run and returns its result when it ends.

        With `wait`, this returns after at most that many seconds, or as soon as the run waits for a person.
        """
        began, hold = (
            time.monotonic(),
            _HOLD_SECONDS if wait is None else min(max(wait, 0.001), _HOLD_SECONDS),
        )
        result = Result.model_validate_json(await self._start(directive, key, credentials, options, hold))
        if wait is not None:
            left = wait - (time.monotonic() - began)
            return (
                result
                if result.ended or result.waiting or left <= 0
                else await self.get(result.run_id, wait=left)
            )
        if not result.ended:
            async for event in self.events(result.run_id):
                result = event.result or result
        return result if result.ended else await self.get(result.run_id)

    async def start(
        self,
        directive: str | None = None,
        *,
        key: str | None = None,
        credentials: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> Started:
        """Starts a run and returns at once.

        The same `key` with the same input gives the same run. A param that is a Path is uploaded first.
        """
        return Started.model_validate_json(await self._start(directive, key, credentials, options, None))

    async def _start(
        self,
        directive: str | None,
        key: str | None,
        credentials: Mapping[str, str] | None,
        options: Options,
        wait: float | None,
    ) -> bytes:
        if key is None:  # With a key, a request whose answer was lost can be sent again.
            name = re.sub(
                r"[^\w-]+", "-", (options.get("playbook") or "run").rpartition("/")[2], flags=re.ASCII
            )
            key = f"{name[:80]}-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(8)}"
        if not (key and key.isascii() and key.isprintable() and key == key.strip()):
            raise DeskhandError(
                Code.INVALID_INPUT, "A key must be printable ASCII, with no space at its ends."
            )
        params = {
            name: await self.upload(value) if isinstance(value, Path) else value
            for name, value in (options.get("params") or {}).items()
        }
        fields = {**options, "directive": directive, "credentials": credentials, "params": params}
        body = to_json({name: value for name, value in fields.items() if value is not None}, fallback=dict)
        since = None
        while True:
            # A retry must not restart a run that was stopped after the first try.
            query = {"wait": wait, "rerun": None if since is None else "false"}
            try:
                return await read(
                    await self._transport.open("POST", "/runs", query, {"Idempotency-Key": key}, body)
                )
            except Outage as outage:
                await self._transport.wait_to_retry(outage, since := since or time.monotonic(), run_id=key)

    async def get(self, run_id: str, *, wait: float = 0) -> Result:
        """Returns a run's result.

        With `wait`, this waits up to that many seconds for the run to end or to need a person.
        """
        deadline = time.monotonic() + wait
        while True:
            left = max(deadline - time.monotonic(), 0)
            result = Result.model_validate_json(
                await self._get(run_url(run_id), wait=min(left, _HOLD_SECONDS))
            )
            if result.ended or result.waiting or time.monotonic() >= deadline:
                return result

    async def events(self, run_id: str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Yields each event once and in order, across reconnections. The last event has the `result`."""
        since = None
        while True:
            try:
                response = await self._transport.open("GET", f"{run_url(run_id)}/stream", {"after": after})
                async with aclosing(response):
                    if response.status_code == 204:
                        return
                    since = None
                    async for data in data_lines(response):
                        event = Event.model_validate_json(data)
                        after = event.id
                        yield event
                        if event.result:
                            return
                raise Outage("the stream closed")
            except Outage as outage:
                await self._transport.wait_to_retry(outage, since := since or time.monotonic(), run_id=run_id)

    async def runs(
        self,
        *,
        status: Status | Sequence[Status] | None = None,
        site: str | None = None,
        playbook: str | None = None,
        path: RunPath | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        waiting: bool | None = None,
        q: str | None = None,
        order: Literal["newest", "oldest"] = "newest",
        limit: int = 50,
        cursor: str | None = None,
    ) -> RunPage:
        """Lists the matching runs, which `q` searches. Pass a page's `next` as `cursor` for the next page."""
        times = {
            "since": since and since.astimezone().isoformat(),
            "until": until and until.astimezone().isoformat(),
        }
        named = {"status": status, "site": site, "playbook": playbook, "path": path, "waiting": waiting}
        return RunPage.model_validate_json(
            await self._get("/runs", q=q, order=order, limit=limit, cursor=cursor, **named, **times)
        )

    async def file(self, run_id: str, name: str) -> bytes:
        """The content of one of the result's `files`."""
        return await self._get(f"{run_url(run_id)}/files/{quote(name, safe='')}")

    async def upload(self, path: Path | str) -> str:
        """Uploads a file, and returns the value to give to a `file` param."""
        content = await asyncio.to_thread(Path(path).read_bytes)
        return str(from_json(await self._post("/uploads", content, name=Path(path).name))["file"])

    async def stop(self, run_id: str, *, wait: float = 0) -> Result:
        return await self._decide(run_id, "stop", wait)

    async def approve(self, run_id: str, *, asked: datetime | None = None, wait: float = 0) -> Result:
        """Approves what the run is waiting for.

        `asked` is the `waiting.expires_at` that the person saw, which keeps the approval from applying to a
        later question.
        """
        return await self._decide(run_id, "approve", wait, asked=asked)

    async def deny(self, run_id: str, *, asked: datetime | None = None, wait: float = 0) -> Result:
        return await self._decide(run_id, "deny", wait, asked=asked)

    async def answer(
        self, run_id: str, value: str, *, asked: datetime | None = None, wait: float = 0
    ) -> Result:
        return await self._decide(run_id, "answer", wait, value=value, asked=asked)

    async def resolve(
        self,
        run_id: str,
        *,
        landed: bool | None = None,
        writes: dict[int, bool] | None = None,
        abandon: bool = False,
        number: int | None = None,
        wait: float = 0,
    ) -> Result:
        """Settles a review: give `landed` for one write, `writes` (by number) for several, or `abandon`.

        `number` is how many `decisions` the person saw, which keeps the verdict from applying to a later
        review.
        """
        verdicts = {"landed": landed, "writes": writes or {}, "abandon": abandon}
        return await self._decide(run_id, "resolve", wait, **verdicts, number=number)

    async def _decide(self, run_id: str, verb: str, wait: float, **fields: object) -> Result:
        result = Result.model_validate_json(await self._post(f"{run_url(run_id)}/{verb}", to_json(fields)))
        return await self.get(run_id, wait=wait) if wait and not result.ended else result

    async def _get(self, url: str, **query: Any) -> bytes:
        since = None
        while True:
            try:
                return await read(await self._transport.open("GET", url, query))
            except Outage as outage:
                await self._transport.wait_to_retry(outage, since := since or time.monotonic())

    async def _post(self, url: str, content: bytes, **query: Any) -> bytes:
        """Sends a request with no retry, since a repeated approval could apply to a later question."""
        try:
            return await read(await self._transport.open("POST", url, query, content=content))
        except Outage as outage:
            raise self._transport.unanswered(outage) from None

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_sync()

    run_sync, start_sync, get_sync = blocking(run), blocking(start), blocking(get)
    events_sync = blocking_iterator(events)
    runs_sync, file_sync, upload_sync = blocking(runs), blocking(file), blocking(upload)
    stop_sync, approve_sync, deny_sync = blocking(stop), blocking(approve), blocking(deny)
    answer_sync, resolve_sync, close_sync = blocking(answer), blocking(resolve), blocking(close)
