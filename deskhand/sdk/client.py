"""`deskhand.Client`: the HTTP API from Python."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, Unpack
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
"""Less than the minute for which proxies commonly let a request be idle."""


class Client:
    """Each method has a blocking twin, named with `_sync`.

    A refused request raises DeskhandError. A run that fails does not: look at its `status`.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 60) -> None:
        """By default DESKHAND_URL and DESKHAND_API_KEY, or else the `deskhand serve` of this home.

        `patience` is for how many seconds a server that has gone away is tried again.
        """
        self._wire = Transport(url, api_key, patience)

    async def run(
        self,
        directive: str | None = None,
        *,
        key: str | None = None,
        credentials: Mapping[str, str] | None = None,
        wait: float | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Gives the result. With `wait`, it returns after that long at most, or once a person is needed."""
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
        """The same `key` with the same input gives the same run. A param that is a Path is uploaded first."""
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
            # A second try must not start anew a run that has been stopped since the first.
            query = {"wait": wait, "rerun": None if since is None else "false"}
            try:
                return await read(
                    await self._wire.open("POST", "/runs", query, {"Idempotency-Key": key}, body)
                )
            except Outage as outage:
                await self._wire.sit_out(outage, since := since or time.monotonic(), run_id=key)

    async def get(self, run_id: str, *, wait: float = 0) -> Result:
        """With `wait`, it holds for up to that many seconds, until the run ends or waits for a person."""
        deadline = time.monotonic() + wait
        while True:
            left = max(deadline - time.monotonic(), 0)
            result = Result.model_validate_json(
                await self._get(run_url(run_id), wait=min(left, _HOLD_SECONDS))
            )
            if result.ended or result.waiting or time.monotonic() >= deadline:
                return result

    async def events(self, run_id: str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Each event once and in order, through lost connections and restarts. The last has the `result`."""
        since = None
        while True:
            try:
                response = await self._wire.open("GET", f"{run_url(run_id)}/stream", {"after": after})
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
                await self._wire.sit_out(outage, since := since or time.monotonic(), run_id=run_id)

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
        limit: int = 50,
        cursor: str | None = None,
    ) -> RunPage:
        """The newest runs that fit. The page's `next` is the `cursor` of the one after it."""
        times = {
            "since": since and since.astimezone().isoformat(),
            "until": until and until.astimezone().isoformat(),
        }
        named = {"status": status, "site": site, "playbook": playbook, "path": path, "waiting": waiting}
        return RunPage.model_validate_json(
            await self._get("/runs", limit=limit, cursor=cursor, **named, **times)
        )

    async def file(self, run_id: str, name: str) -> bytes:
        """The content of one of the result's `files`."""
        return await self._get(f"{run_url(run_id)}/files/{quote(name, safe='')}")

    async def upload(self, path: Path | str) -> str:
        """Gives the value for a `file` param."""
        content = await asyncio.to_thread(Path(path).read_bytes)
        return str(from_json(await self._post("/uploads", content, name=Path(path).name))["file"])

    async def stop(self, run_id: str, *, wait: float = 0) -> Result:
        return await self._decide(run_id, "stop", wait)

    async def approve(self, run_id: str, *, asked: datetime | None = None, wait: float = 0) -> Result:
        """`asked` is the `waiting.expires_at` that the person saw. No later question gets this yes."""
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
        """Give `landed` for one write in doubt, `writes` for several (by their numbers), or `abandon`.

        `number` is how many `decisions` the person saw, so that no later doubt gets this verdict.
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
                return await read(await self._wire.open("GET", url, query))
            except Outage as outage:
                await self._wire.sit_out(outage, since := since or time.monotonic())

    async def _post(self, url: str, content: bytes, **query: Any) -> bytes:
        """It is sent once: a second yes could meet another question."""
        try:
            return await read(await self._wire.open("POST", url, query, content=content))
        except Outage as outage:
            raise self._wire.unanswered(outage) from None

    async def close(self) -> None:
        await self._wire.close()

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
